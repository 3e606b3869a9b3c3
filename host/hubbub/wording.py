"""Messages are written for the command line. A caller in Python has arguments in place of its options."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from hubbub_host.base.errors import HubbubError

_ARGUMENTS = {"port": "ports", "out": "out", "name": "name", "nodes": "nodes", "from": "start_s", "to": "end_s"}
_ARGUMENTS |= {"set": "settings", "seeds": "seeds", "by": "by", "scheduler": "scheduler"}
_OPTION = re.compile(rf"(?<![\w-])--(?:on (\w+)|({'|'.join(_ARGUMENTS)})\b)")


@contextmanager
def naming_arguments() -> Iterator[None]:
    try:
        yield
    except HubbubError as error:
        is_about_option = bool(_OPTION.fullmatch(error.place))  # Any other cause may quote the user's own text.
        if is_about_option:
            error.place, error.cause = _reworded(error.place), _reworded(error.cause)
        if "`hubbub " not in error.mend:
            error.mend = _reworded(error.mend)
        error.args = error.place, error.cause, error.mend
        raise


def _reworded(text: str) -> str:
    return _OPTION.sub(lambda found: f'on="{found[1]}"' if found[1] else _ARGUMENTS[found[2]], text)
