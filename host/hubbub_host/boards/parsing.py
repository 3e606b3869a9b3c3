"""Preparing the firmware only once, since that takes seconds.

Boards are served in threads, but Python 3.11's `ast.parse` can fail when two threads are in it at once.
"""

import hashlib
import marshal
import sys
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from platformdirs import user_cache_path

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PARSING = threading.RLock()
_RESULTS_KEPT = 1500
_TOOLS = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).digest()


def parsed_once(function: Callable[[], Result]) -> Callable[[], Result]:
    """As `functools.cache`, but other threads wait for the first call's result."""
    cached = cache(function)

    @wraps(function)
    def locked() -> Result:
        with PARSING:
            return cached()

    return locked


def kept_on_disk(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function of plain data whose result follows from its arguments, its own file and this package's code."""
    code = sys.version, _TOOLS, Path(function.__code__.co_filename).read_bytes(), function.__name__
    digest = hashlib.sha256(repr(code).encode()).digest()

    @wraps(function)
    def kept(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        name = hashlib.sha256(digest + repr((arguments, keywords)).encode()).hexdigest()[:32]
        path = user_cache_path("hubbub") / "prepared" / name
        with suppress(OSError, zlib.error):  # zlib's checksum also refuses a file that is half written.
            return cast(Result, marshal.loads(zlib.decompress(path.read_bytes())))
        with PARSING:
            result: Any = function(*arguments, **keywords)
        with suppress(OSError):
            _make_room(path.parent)
            path.write_bytes(zlib.compress(marshal.dumps(result), 1))
        return cast(Result, result)

    return kept


@cache
def _make_room(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for old in sorted(folder.iterdir(), key=lambda each: each.stat().st_mtime)[:-_RESULTS_KEPT]:
        old.unlink()
