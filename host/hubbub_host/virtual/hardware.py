"""One virtual board as the hub sees it: power, resets, clocks, and all that outlives its interpreter."""

import asyncio
import dataclasses
import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hubbub_host.virtual import banners
from hubbub_host.virtual.air import VirtualAir
from hubbub_host.virtual.chip import messages
from hubbub_host.virtual.conditions import Conditions
from hubbub_host.virtual.line import SerialLine
from hubbub_host.virtual.process import Interpreter, Link
from hubbub_host.virtual.radio import Radio
from hubbub_host.virtual.usb import UsbCable

CTRL_C_TIMEOUT_S = 2.0
PRINT_PERIOD_S = 0.2

# What each kind of reset clears. Each also clears what the lesser ones do; NVS and the flash outlive them all.
_AFTER_SOFT_RESET = {"ctrl_c_interrupts": True, "ring_out_of_step": False, "stall_ms": 0, "slept": False}
_AFTER_HARD_RESET = {
    "wifi_initialised": False,
    "interfaces": [False, False],
    "joined": False,
    "channel": 1,
    "pm": 1,
    "txpower": 19.5,
    "protocol": 7,
    "reconnects": -1,
    "out_of_memory": False,
    "asleep": False,
    "raw_repl": False,
    "watchdog_ms": 0,
    "cpu_hz": 160_000_000,
    "pins": {},
    "held_pins": [],
    "duties": {},
    "pixels": {},
}
_AFTER_POWER_CUT = {"rtc_memory": "", "rtc_offset_us": 0}


class Hardware:
    def __init__(self, mac: bytes, conditions: Conditions, executable: str, flash_file: Path, air: VirtualAir) -> None:
        self.mac = mac
        self.conditions = conditions
        self.state: dict[str, Any] = {"nvs": {}, "reset_cause": messages.PWRON_RESET, "usb_host": False}
        self.state |= _AFTER_SOFT_RESET | _AFTER_HARD_RESET | _AFTER_POWER_CUT
        self.interpreter: Interpreter | None = None
        self.powered = False
        self.boots = 0
        self._executable = executable
        self.flash_file = flash_file
        self._random = random.Random(mac[-2:])
        self._loop = asyncio.get_running_loop()
        self._link: Link | None = None
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._rtc_s = self._booted_rtc_s = 0.0  # The board's own time since power-on, as of `_rtc_read_at`.
        self._rtc_read_at = self._loop.time()
        self._losing_line: bool | None = None
        self.radio = Radio(self, air, self._random)
        self.line = SerialLine(self._on_input, self.press_reset)
        self.line.watch_opening(conditions.reboot_on_open)
        self.usb = UsbCable(self)

    # What is done to the board.

    def set(self, conditions: Conditions) -> None:
        self._read_rtc_s()
        self.conditions = conditions
        self.line.watch_opening(conditions.reboot_on_open)
        self.send_to_chip(messages.UPDATE, json.dumps(dataclasses.asdict(conditions)).encode())

    def update(self, **changes: object) -> None:
        self.state |= changes
        self.send_to_chip(messages.UPDATE, json.dumps(changes).encode())

    def send_to_chip(self, kind: int, body: bytes = b"") -> None:
        if self._link:
            self._link.send(kind, body)

    def cut_power(self) -> None:
        self._halt()
        self.powered = False
        self.state |= _AFTER_POWER_CUT
        self.line.to_host.waiting.clear()
        self.usb.on_power_cut()

    def restore_power(self) -> None:
        if not self.powered:
            self.powered = True
            self._rtc_s, self._rtc_read_at = 0.0, self._loop.time()
            self._boot(messages.PWRON_RESET, banners.POWER_ON)

    def press_reset(self) -> None:
        if self.powered:
            self.cut_power()
            self.restore_power()

    def expire_watchdog(self) -> None:
        if "watchdog" in self._timers:
            self._on_watchdog_timeout()

    def status(self) -> dict[str, Any]:
        return self.state | {
            "powered": self.powered,
            "pins": self._driven_pins(),
            "boots": self.boots,
            "channel": self.radio.channel,
            "frames_sent": self.radio.sent,
            "pid": self.interpreter and self.interpreter.pid,
        }

    def _driven_pins(self) -> dict[str, int]:
        """In light sleep, the chips after the S2 let go of each pin that is not held."""
        lets_go = self.state["asleep"] and self.conditions.chip not in ("esp32", "esp32s2")
        return {
            pin: level for pin, level in self.state["pins"].items() if not lets_go or pin in self.state["held_pins"]
        }

    # What the stand-ins call.

    def set_state(self, key: str, value: object) -> None:
        self.state[key] = value

    def reset(self) -> None:
        self._boot(messages.HARD_RESET, banners.SOFTWARE)

    def soft_reset(self, unread: list[int]) -> None:
        self.state["reset_cause"] = messages.SOFT_RESET
        self._start_interpreter(unread=unread)

    def panic(self) -> None:
        if self.powered:
            self._boot(messages.HARD_RESET, banners.SOFTWARE, banners.PANIC)

    def brown_out(self) -> None:
        self._boot(messages.PWRON_RESET, banners.SOFTWARE, banners.BROWNOUT)

    def start_watchdog(self, timeout_ms: int) -> None:
        self.state["watchdog_ms"] = timeout_ms
        self._feed_watchdog()

    def lightsleep(self, duration_ms: int | None) -> None:
        self.state["asleep"] = True
        self._cancel("watchdog")  # Its timer stops with the CPU's clock.
        self.usb.on_sleep()
        self._sleep(duration_ms, self._wake)

    def deepsleep(self, duration_ms: int | None) -> None:
        self._halt()
        self.usb.on_power_cut()
        self._sleep(duration_ms, lambda _: self._boot(messages.DEEPSLEEP_RESET, banners.DEEP_SLEEP))

    # Resets.

    def _halt(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
        self._timers.clear()
        self._stop_interpreter()
        self._close_link()
        self.state |= _AFTER_SOFT_RESET | _AFTER_HARD_RESET
        self.line.to_board.put()

    def _stop_interpreter(self) -> None:
        if self.interpreter:
            self.interpreter.kill()
            self.interpreter = None

    def _close_link(self) -> None:
        if self._link:
            self._link.close()
            self._link = None

    def _boot(self, cause: int, reason: str, crash_text: bytes = b"") -> None:
        self._halt()
        self.usb.on_boot()
        self.boots += 1
        self.state["reset_cause"] = cause
        self._booted_rtc_s = self._read_rtc_s()
        self.line.to_host.put(crash_text + banners.boot(self.conditions.chip, reason, self.conditions.program))
        printing_s = len(self.line.to_host.waiting) / messages.BYTES_PER_S
        self._after("boot", max(self.conditions.boot_s, printing_s), self._start_program)

    def _start_program(self) -> None:
        program = self.conditions.program
        if self.conditions.brownout == "boot":
            self.brown_out()
        elif program == "micropython":
            self._start_interpreter()
        elif program != "loader":
            self.line.to_host.put(banners.INVALID_HEADER if program == "none" else banners.OTHER_PROGRAM)
            self._after("boot", PRINT_PERIOD_S, self._start_program)

    def _start_interpreter(self, was_interrupted: bool = False, unread: list[int] | None = None) -> None:
        self._stop_interpreter()
        self._link = self._link or Link(self._on_message)
        self.state |= _AFTER_SOFT_RESET
        chip, rtc_s = self.conditions.chip, self._read_rtc_s()
        start = {
            "mac": self.mac.hex(),
            "machine": f"Virtual board with {chip.upper()}",
            "room_kb": self.conditions.room_kb,
            "pin_count": banners.PIN_COUNTS[chip],
            "adc_pins": banners.ADC_PINS[chip],
            "usb_frame_register": banners.USB_FRAME_REGISTERS.get(chip),
            "flash_file": str(self.flash_file),
            "ticks_us": self.conditions.ticks_start_ms * 1000 + round((rtc_s - self._booted_rtc_s) * 1e6),
            "rtc_us": round(rtc_s * 1e6),
            "was_interrupted": was_interrupted,
            "unread": unread or [],
        }
        state = dataclasses.asdict(self.conditions) | self.state | start
        self.interpreter = Interpreter(self._executable, self._link, state, self._on_direct_output)

    def _interrupt_by_force(self) -> None:
        """Stop a loop that calls no stand-in. SIGINT would be gentler, but now and then it leaves the heap locked."""
        if self.state["ctrl_c_interrupts"]:
            self._close_link()
            self._start_interpreter(was_interrupted=True)
        self.line.to_board.put()

    # Time.

    def _read_rtc_s(self) -> float:
        now = self._loop.time()
        self._rtc_s += (now - self._rtc_read_at) * (1 + self.conditions.drift_ppm / 1e6)
        self._rtc_read_at = now
        return self._rtc_s

    def _sleep(self, duration_ms: int | None, wake: Callable[[float], None]) -> None:
        if not duration_ms:
            return
        real_s = duration_ms / 1000 / (1 + self.conditions.sleep_drift_ppm / 1e6)
        error_s = real_s * (self.conditions.sleep_drift_ppm - self.conditions.drift_ppm) / 1e6
        self._rtc_s += error_s
        self._after("sleep", real_s, lambda: wake(error_s))

    def _wake(self, error_s: float) -> None:
        self.update(asleep=False, sleep_error_us=round(error_s * 1e6))
        self.line.to_board.restart()
        self.usb.on_wake()
        self._feed_watchdog()

    def _feed_watchdog(self) -> None:
        if timeout_ms := self.state["watchdog_ms"]:
            self._after("watchdog", timeout_ms / 1000 * (1 + 1 / messages.FEEDS_PER_TIMEOUT), self._on_watchdog_timeout)

    def _on_watchdog_timeout(self) -> None:
        uptime_ms = round((self._read_rtc_s() - self._booted_rtc_s) * 1000)
        self._boot(messages.WDT_RESET, banners.SOFTWARE, banners.watchdog(uptime_ms))

    def _after(self, name: str, delay_s: float, action: Callable[[], None]) -> None:
        def fire() -> None:
            del self._timers[name]
            action()

        self._cancel(name)
        self._timers[name] = self._loop.call_later(delay_s, fire)

    def _cancel(self, name: str) -> None:
        if timer := self._timers.pop(name, None):
            timer.cancel()

    # The serial line and the interpreter.

    def _on_input(self, data: bytes) -> int:
        if self.interpreter is None or self.state["asleep"]:
            return len(data)
        if "ctrl_c" in self._timers:
            return 0  # What follows a Ctrl-C waits, in case the interpreter has to be replaced.
        before, ctrl_c, _ = data.partition(b"\x03")
        if before:
            self.send_to_chip(messages.INPUT, before)
        if ctrl_c:
            self.send_to_chip(messages.CTRL_C)
            self._after("ctrl_c", CTRL_C_TIMEOUT_S, self._interrupt_by_force)
        return len(before) + len(ctrl_c)

    def _on_message(self, kind: int, body: bytes) -> None:
        match kind:
            case messages.SEND:
                self.radio.send(body)
            case messages.TEXT:
                self._print(body.replace(b"\n", b"\r\n"))
            case messages.OUTPUT:
                self._print(body)
            case messages.FEED:
                self._feed_watchdog()
            case messages.CTRL_C_SEEN:
                self._cancel("ctrl_c")
                self.line.to_board.put()
            case messages.CALL:
                name, *arguments = json.loads(body)
                getattr(self, name)(*arguments)

    def _on_direct_output(self, data: bytes) -> None:
        if data:
            self._print(data.replace(b"\n", b"\r\n"))
        else:
            self.panic()

    def _print(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        for part in [line + b"\n" for line in lines] + [rest] * bool(rest):
            if self._losing_line is None:
                self._losing_line = self._random.random() < self.conditions.line_loss
            if not self._losing_line:
                self.line.to_host.put(part)
            if part.endswith(b"\n"):
                self._losing_line = None
