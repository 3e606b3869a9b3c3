"""What both drivers share: the radio and timer loop, the board's description, and most of the node's port."""

import gc
import json
import sys
from time import sleep_ms, ticks_add, ticks_diff, ticks_ms

import machine
import network

from hubbub_board import chip
from hubbub_node.compat import TYPE_CHECKING, const

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

UNSET = const(-1)  # As a timer's deadline.
_RESET_AFTER_MS = const(500)
_LOOK_MS = const(1000)
_NEAR_BYTES = const(128)
_FRAME_WORDS = const(22)
_GAP_BLOCKS_MAX = const(1000)  # At one time, which takes about 5 ms.


class Driver:
    """Drives one node, and is its port. DeskDriver and DeployedDriver each add `step`, `on_frame` and `line`."""

    step: "Callable[..., None]"  # One pass of the main loop.
    on_frame: "Callable[..., None]"  # Gives the node a frame. It is also passed the ticks.
    line: "Any"  # The serial line.
    serial_log: "Any" = None  # Only on a desk.
    outputs: "Any" = None  # While a node that has any runs.
    deployed: "Any" = None  # For `about`: the deployment, its place in the roster, the ms since boot, its crashes.
    watchdog_at_prompt_ms = chip.AT_REST_MS

    def __init__(self) -> None:
        self.radio: Any = None
        self.node: Any = None
        self.watchdog: Any = None
        self.deadlines: list[Any] = []  # By timer, in ticks.
        self.look_at: Any = ticks_ms()  # No timer is due before this.
        self.running = False
        self._checked_second = -1
        self.prepared_at: Any = 0  # While the node is not running, its timers count from here.
        self.next_boot, self.now_ms = chip.next_boot, ticks_ms

    def run(self) -> None:
        while True:
            self.step()

    def run_node(self) -> bool:
        """At most one frame in, one timer and one frame out, so that none starves. Return whether there was work."""
        radio = self.radio
        frame = radio.receive()
        worked = frame is not None
        if not self.running or self.node is None:
            self.watchdog.feed()
            return worked
        now = ticks_ms()
        if worked:
            self.on_frame(frame, now)
        if ticks_diff(now, self.look_at) >= 0 and self._fire_timer(now):
            worked = True
        return (radio.is_busy and radio.transmit()) or worked

    def _fire_timer(self, now: "Any") -> bool:
        """Called at least once a second. Fire the timer that is most overdue, if any is. Return whether one was."""
        if now >> 10 != self._checked_second:  # The ticks in units of 1.024 s.
            self._checked_second = now >> 10
            self.watchdog.feed()
            self.radio.keep_channel()
            self.skip_gaps()
        first_ms = second_ms = self.outputs.serve(now) if self.outputs else _LOOK_MS
        for deadline in self.deadlines:
            left_ms = _LOOK_MS if deadline == UNSET else ticks_diff(deadline, now)
            if left_ms < second_ms:
                second_ms = left_ms
                if left_ms < first_ms:
                    first_ms, second_ms = left_ms, first_ms
        self.look_at = ticks_add(now, first_ms if first_ms > 0 else second_ms)
        if first_ms > 0:
            return False
        timer = self.deadlines.index(ticks_add(now, first_ms))
        self.deadlines[timer] = UNSET
        self.node.on_timer(timer)
        return True

    def skip_gaps(self) -> None:
        """Keep the allocator's cursor in a wide gap of the heap.

        MicroPython takes each call frame of over 11 words from the heap, and searches for room from that cursor on. A
        garbage collection puts it back to the start, and only an allocation of one block moves it on. So see where
        something as large lands, and fill the narrow gaps before it with garbage. Otherwise those searches are half of
        all the work.
        """
        wide = 0
        for _ in range(_GAP_BLOCKS_MAX):
            cursor = id(object())
            if cursor > wide:
                wide = id((None,) * _FRAME_WORDS)
                if wide - cursor < _NEAR_BYTES:
                    return

    def release(self) -> None:
        """Leave the board quiet, and give a host at the prompt more time before the watchdog resets it."""
        if self.watchdog:
            chip.watchdog(self.watchdog_at_prompt_ms)
        radio, self.radio, self.node = self.radio, None, None
        if radio:
            radio.switch_off()

    # The node's port.

    def set_timer(self, timer: int, delay_ms: int) -> None:
        while len(self.deadlines) <= timer:
            self.deadlines.append(UNSET)
        self.deadlines[timer] = deadline = ticks_add(ticks_ms() if self.running else self.prepared_at, delay_ms)
        if ticks_diff(deadline, self.look_at) < 0:
            self.look_at = deadline

    def set_radio(self, on: bool) -> None:
        self.radio.set_power(on)

    def rssi(self) -> "Any":
        return self.radio.heard[2]

    # What the serial line calls.

    def about(self) -> bytes:
        try:
            with open("/hubbub_firmware.json") as file:
                firmware = json.load(file)["digest"]
        except (OSError, ValueError, KeyError):
            firmware = None
        about = {
            "session": self.line.session,
            "mac": network.WLAN(network.STA_IF).config("mac").hex(":"),
            "firmware": firmware,
            "micropython": sys.implementation.version[:3],
            "mpy": getattr(sys.implementation, "_mpy", 0),
            "reset": machine.reset_cause(),
            "channel": self.radio and self.radio.channel(),
            "deployed": self.deployed,
        }
        return json.dumps(about).encode()


def serve(driver: Driver) -> None:
    """Run until Ctrl-C. After a crash, keep and print its traceback, and reset."""
    try:
        driver.run()
    except Exception as error:
        try:
            driver.node = None  # There may be no other memory left.
            gc.collect()
            from hubbub_board.crash import report

            report(driver, error)
        except Exception:
            sys.stdout.write("\nCrashed. ")
            sys.print_exception(error)  # This needs no memory.
        sleep_ms(_RESET_AFTER_MS)  # Lets Ctrl-C in, should every start crash.
        machine.reset()
    finally:
        driver.release()
