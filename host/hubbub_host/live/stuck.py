"""Getting a live run out of an endless loop in the user's code, so that their next save is not waited for in vain."""

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_stack

from hubbub_host.base.errors import HubbubError, InputError

STUCK_S = 8.0  # For one call. A board's watchdog allows 15 s, and a board is far slower.
_LOOKS = 16


@contextmanager
def ending_endless_calls(files: list[Path]) -> Iterator[None]:
    """Raises InputError if this thread stays in one call of a function in these files."""
    thread, names, has_ended = threading.get_ident(), set(map(str, files)), threading.Event()
    found: list[InputError] = []

    def watch() -> None:
        call, looks = None, 0
        while not has_ended.wait(STUCK_S / _LOOKS):
            stack = [each for each in walk_stack(sys._current_frames()[thread]) if each[0].f_code.co_filename in names]
            outermost = stack[-1][0] if stack else None
            call, looks = outermost, looks + 1 if outermost and outermost is call else 0
            if looks == _LOOKS:
                code, line = stack[0][0].f_code, stack[0][1] or stack[0][0].f_code.co_firstlineno
                cause = f"{code.co_name} has not returned for {STUCK_S:g} s."
                found.append(InputError(f"{code.co_filename}, line {line}", cause, "Look for a loop that never ends."))
                # As Ctrl-C would, but past the handler that only asks the run to end.
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))
                return

    if files:
        threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except (HubbubError, KeyboardInterrupt):
        if found:
            raise found[0] from None
        raise
    finally:
        has_ended.set()
