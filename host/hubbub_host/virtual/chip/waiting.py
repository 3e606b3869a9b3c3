"""Every way in which a program waits, and so every place where Ctrl-C and callbacks take effect.

A chip polls for nothing; here that would take a core a board. So a program that has just polled in vain sleeps longer
than it asked to: NAP_MS_MIN at first, and NAP_MS_MAX after a long quiet. Anything that arrives wakes it at once.
"""

from . import link, messages
from .link import clock, state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

NAP_MS_MIN = 4
NAP_MS_MAX = 20
RTOS_TICK_MS = 10
SPIN_POLLS = 8  # So many vain polls within a millisecond or so are a loop that only spins.
SCHEDULER_DEPTH = 8

interrupted = False
_scheduled: "list[tuple[Callable[[Any], object], Any]]" = []
_in_callback = False
_vain_polls = 0
_first_vain_poll_ms = 0


def schedule(function: "Callable[[Any], object]", argument: object) -> bool:
    if len(_scheduled) == SCHEDULER_DEPTH:
        return False
    _scheduled.append((function, argument))
    return True


def run_pending() -> None:
    global interrupted, _in_callback
    if state["stall_ms"]:
        stall_ms, state["stall_ms"] = state["stall_ms"], 0
        block(stall_ms)
    if interrupted:
        interrupted = False
        raise KeyboardInterrupt
    while _scheduled and not _in_callback:
        function, argument = _scheduled.pop(0)
        _in_callback = True
        try:
            function(argument)
        finally:
            _in_callback = False


def catch_up() -> None:
    while link.receive(0):
        pass
    run_pending()


def block(duration_ms: int) -> None:
    """Wait inside a driver: the rings fill, but Ctrl-C has no effect until afterwards."""
    end_ms = clock.now_ms() + duration_ms
    while clock.now_ms() < end_ms:
        link.receive(end_ms - clock.elapsed_ms)


def sleep_ms(duration_ms: int) -> None:
    global _vain_polls
    end_ms = clock.now_ms() + duration_ms
    end_part_us = clock.part_us
    if _vain_polls:
        _vain_polls = 0
        if duration_ms < _nap_ms():
            link.receive(_nap_ms())
    catch_up()
    while True:
        left_ms = end_ms - clock.now_ms() + (clock.part_us < end_part_us)
        if left_ms <= 0:
            return
        link.receive(left_ms)
        run_pending()


def until(ready: "Callable[[], object]", timeout_ms: int) -> bool:
    """Wait as `recv` and `poll` do: serial input wakes the program, but a frame waits for the next RTOS tick."""
    catch_up()
    if ready():
        return True
    if timeout_ms == 0:
        polled_in_vain()
        return False
    end_ms = clock.now_ms() + max(timeout_ms, _nap_ms())
    end_ms += -end_ms % RTOS_TICK_MS
    earliest_end_ms = clock.elapsed_ms + timeout_ms
    while timeout_ms < 0 or clock.now_ms() < end_ms:
        kind = link.receive(link.WAIT_MS_MAX if timeout_ms < 0 else end_ms - clock.elapsed_ms)
        if kind == messages.FRAME or kind == messages.COMPLETION:
            _finish_tick()
        catch_up()
        if ready():
            return True
        if kind and timeout_ms > 0 and clock.now_ms() >= earliest_end_ms:
            break
    return False


def polled_in_vain() -> None:
    global _vain_polls, _first_vain_poll_ms
    now_ms = clock.now_ms()
    if not _vain_polls or now_ms - _first_vain_poll_ms > 1 or link.active_at_ms > _first_vain_poll_ms:
        _vain_polls = 0
        _first_vain_poll_ms = now_ms
    _vain_polls += 1
    if _vain_polls > SPIN_POLLS:
        _vain_polls = 0
        link.receive(_nap_ms())


def found_work() -> None:
    global _vain_polls
    _vain_polls = 0


def _nap_ms() -> int:
    return min(NAP_MS_MIN + (clock.elapsed_ms - link.active_at_ms) // 16, NAP_MS_MAX)


def _finish_tick() -> None:
    tick_ms = clock.now_ms() + -clock.elapsed_ms % RTOS_TICK_MS
    while clock.now_ms() < tick_ms and link.receive(tick_ms - clock.elapsed_ms) != messages.INPUT:
        pass
