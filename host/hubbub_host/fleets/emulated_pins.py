"""Running a board's file on this computer, with stand-ins for MicroPython's modules."""

import builtins
from collections.abc import Callable
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

from hubbub_host.planning.board_files import BoardFile
from hubbub_host.virtual.chip.signals import Signal
from hubbub_node.maths.fixed import COUNTER_MASK
from hubbub_node.outputs.records import HIGH

_DEVICES = ("esp", "esp32", "network", "espnow", "neopixel", "dht", "onewire", "ds18x20", "apa106", "framebuf")


class Pin:
    IN, OUT, OPEN_DRAIN = 1, 3, 7
    PULL_DOWN, PULL_UP = 1, 2
    IRQ_RISING, IRQ_FALLING = 1, 2
    DRIVE_0, DRIVE_1, DRIVE_2, DRIVE_3 = range(4)

    def __init__(self, id: int, *arguments: Any, **keywords: Any) -> None:
        self._level = 0
        self.init(*arguments, **keywords)

    def init(self, mode: int = -1, pull: int | None = None, *, value: object = None, **_: object) -> None:
        if value is not None or pull == Pin.PULL_UP:
            self.value(value is None or value)

    def value(self, *level: object) -> int | None:
        if not level:
            return self._level
        self._level = int(bool(*level))
        return None

    __call__ = value

    def on(self) -> None:
        self._level = 1

    def off(self) -> None:
        self._level = 0

    def toggle(self) -> None:
        self._level ^= 1

    def irq(self, *_: object, **__: object) -> None:
        """Nothing ever changes an input here."""


class PWM:
    """As an ESP32's, which starts at 5 kHz and half."""

    def __init__(self, pin: Pin | int, freq: int = 5000, **duties: int) -> None:
        self._hertz, self._duty = freq, 1 << 15
        self.init(**duties)

    def init(self, **settings: int) -> None:
        for name in [name for name in ("freq", "duty", "duty_u16", "duty_ns") if name in settings]:
            getattr(self, name)(settings[name])

    def deinit(self) -> None:
        self._duty = 0

    def freq(self, hertz: int | None = None) -> int:
        self._hertz = hertz or self._hertz
        return self._hertz

    def duty_u16(self, duty: int | None = None) -> int:
        return self._scaled(duty, HIGH)

    def duty(self, duty: int | None = None) -> int:
        return self._scaled(duty, 1023)

    def duty_ns(self, duty: int | None = None) -> int:
        return self._scaled(duty, 10**9 // self._hertz)

    def _scaled(self, duty: int | None, full: int) -> int:
        if duty is not None:
            if not isinstance(duty, int):
                raise TypeError(f"can't convert {type(duty).__name__} to int")
            if not 0 <= duty <= full:
                raise ValueError(f"duty must be from 0 to {full}")
            self._duty = duty * HIGH // full
        return self._duty * full // HIGH


def run_board_file(file: BoardFile, now_ms: Callable[[], int]) -> dict[str, Any]:
    """Return its globals. Buses and other devices take any call, and waits take no time."""

    def importing(name: str, *arguments: Any, **keywords: Any) -> Any:
        plain = (
            name[1:] if name[:1] == "u" and (name[1:] == "machine" or not find_spec(name.partition(".")[0])) else name
        )
        if plain == "machine":
            machine = MagicMock(Pin=Pin, PWM=PWM, Signal=Signal)
            machine.__all__ = ["Pin", "PWM", "Signal", "ADC", "DAC", "I2C", "SoftI2C", "SPI", "SoftSPI", "UART"]
            return machine
        if plain == "time":
            return _time(now_ms)
        if plain == "micropython":
            return SimpleNamespace(const=_same, viper=_same, native=_same)
        return MagicMock() if name in _DEVICES else __import__(plain, *arguments, **keywords)

    own = {"__import__": importing, "const": _same}
    names = {"__name__": file.module, "__builtins__": vars(builtins) | own}
    exec(compile(file.source, str(file.path), "exec", dont_inherit=True), names)
    return names


def _same(value: object) -> object:
    return value


def _time(now_ms: Callable[[], int]) -> SimpleNamespace:
    half = COUNTER_MASK // 2 + 1
    return SimpleNamespace(
        **dict.fromkeys(("sleep", "sleep_ms", "sleep_us"), lambda _: None),
        time=lambda: now_ms() // 1000,
        ticks_ms=lambda: now_ms() & COUNTER_MASK,
        ticks_us=lambda: 1000 * now_ms() & COUNTER_MASK,
        ticks_add=lambda ticks, delta: ticks + delta & COUNTER_MASK,
        ticks_diff=lambda later, earlier: (later - earlier + half & COUNTER_MASK) - half,
    )
