"""`machine`: resets, the watchdog, sleep, the RTC, pins and the ADC."""

from . import link, messages, repl, time, waiting
from .link import clock, state
from .messages import DEEPSLEEP_RESET, HARD_RESET, PWRON_RESET, SOFT_RESET, WDT_RESET  # noqa: F401
from .native import Any
from .signals import Signal  # noqa: F401

TIMER_WAKE = 4

_RTC_MEMORY_BYTES = 2048
_ADC_FULL_SCALE_UV = 3100000
_ADC_LOWEST_UV = 142000  # What an ESP32's calibration makes of a conversion that gave 0.
_ENODEV = 19
_FIRST_INPUT_ONLY = 34
soft_reset = repl.soft_reset


def reset() -> None:
    link.end("reset")


def reset_cause() -> int:
    return int(state["reset_cause"])


def wake_reason() -> int:
    return TIMER_WAKE if state["reset_cause"] == DEEPSLEEP_RESET or state["slept"] else 0


def unique_id() -> bytes:
    return bytes.fromhex(state["mac"])


def freq(hertz: "int | None" = None) -> "int | None":
    if hertz is None:
        return int(state["cpu_hz"])
    link.set_state("cpu_hz", hertz)
    return None


def idle() -> None:
    waiting.note_empty_poll()
    waiting.sleep_ms(0)


def lightsleep(duration_ms: "int | None" = None) -> None:
    state["asleep"] = state["slept"] = True
    link.call("lightsleep", duration_ms)
    while state["asleep"]:
        link.receive(link.WAIT_MS_MAX)
    clock.now_ms()
    clock.advance(state["sleep_error_us"])


def deepsleep(duration_ms: "int | None" = None) -> None:
    link.end("deepsleep", duration_ms)


class _Registers:
    """Only the USB controller's frame number is there. A host begins a frame every millisecond."""

    def __getitem__(self, address: int) -> int:
        waiting.catch_up()
        return clock.now_ms() & 0x7FF if state["usb_host"] and address == state["usb_frame_register"] else 0


mem32 = _Registers()


class WDT:
    def __init__(self, id: int = 0, timeout: int = 5000) -> None:
        if id != 0:
            raise ValueError(None)
        if timeout <= 0:
            raise ValueError("WDT timeout too short")
        state["watchdog_ms"] = timeout
        link.call("start_watchdog", timeout)
        self._fed_at_ms = clock.now_ms()

    def feed(self) -> None:
        if clock.now_ms() - self._fed_at_ms >= state["watchdog_ms"] // messages.FEEDS_PER_TIMEOUT:
            self._fed_at_ms = clock.elapsed_ms
            link.post(messages.FEED)


class RTC:
    def memory(self, data: "Any" = None) -> "bytes | None":
        if data is None:
            return bytes.fromhex(state["rtc_memory"])
        if len(data) > _RTC_MEMORY_BYTES:
            raise ValueError("buffer too long")
        link.set_state("rtc_memory", bytes(memoryview(data)).hex())
        return None

    def datetime(self, date: "tuple[int, ...] | None" = None) -> "tuple[int, ...] | None":
        now_us = time.time_ns() // 1000
        if date is None:
            year, month, day, hour, minute, second, weekday, _ = time.gmtime(now_us // 1000000)
            return year, month, day, weekday, hour, minute, second, now_us % 1000000
        wanted_us = time.mktime(date[:3] + date[4:7] + (0, 0)) * 1000000 + date[7]
        link.set_state("rtc_offset_us", state["rtc_offset_us"] + wanted_us - now_us)
        return None


class Pin:
    IN, OUT, OPEN_DRAIN = 1, 3, 7
    PULL_DOWN, PULL_UP = 1, 2

    def __init__(self, number: int, mode: int = -1, pull: "int | None" = None, **more: object) -> None:
        if not isinstance(number, int) or not 0 <= number < state["pin_count"]:
            raise ValueError("invalid pin")
        self.number = str(number)
        self.init(mode, pull, **more)

    def __repr__(self) -> str:
        return "Pin(" + self.number + ")"

    def init(
        self, mode: int = -1, pull: "int | None" = None, value: object = None, hold: object = None, drive: object = None
    ) -> None:
        if mode > Pin.IN and state["chip"] == "esp32" and int(self.number) >= _FIRST_INPUT_ONLY:
            raise ValueError("pin can only be input")
        if hold is not None:
            others = [number for number in state["held_pins"] if number != self.number]
            link.set_state("held_pins", others + [self.number] * bool(hold))
        if value is not None or pull == Pin.PULL_UP:
            self.value(value is None or value)

    def value(self, *level: object) -> "int | None":
        pins = state["pins"]
        if not level:
            return int(pins.get(self.number, 0))
        if pins.get(self.number) != int(bool(*level)):
            pins[self.number] = int(bool(*level))
            link.set_state("pins", pins)
        return None

    __call__ = value

    def on(self) -> None:
        self.value(1)

    def off(self) -> None:
        self.value(0)

    def toggle(self) -> None:
        self.value(not self.value())


class PWM:
    def __init__(self, pin: "Pin | int", freq: int = 5000, duty_u16: int = 32768, duty: "int | None" = None) -> None:
        self._number, self._hertz = (pin if isinstance(pin, Pin) else Pin(pin)).number, freq
        self.duty_u16(duty_u16 if duty is None else duty * 0xFFFF // 1023)

    def freq(self, hertz: "int | None" = None) -> int:
        self._hertz = hertz or self._hertz
        return self._hertz

    def duty(self, duty: "int | None" = None) -> int:
        return self.duty_u16(duty and duty * 0xFFFF // 1023) * 1023 // 0xFFFF

    def duty_u16(self, duty: "int | None" = None) -> int:
        if duty is not None:
            if not 0 <= duty | 0 <= 0xFFFF:  # A float is a TypeError.
                raise ValueError("duty_u16 must be from 0 to 65535")
            state["duties"][self._number] = duty
            link.set_state("duties", state["duties"])
        return int(state["duties"][self._number])


def bitstream(pin: Pin, encoding: int, timing: "tuple[int, ...]", data: bytes) -> None:
    state["pixels"][pin.number] = list(data)
    link.set_state("pixels", state["pixels"])


class ADC:
    ATTN_0DB, ATTN_2_5DB, ATTN_6DB, ATTN_11DB = 0, 1, 2, 3
    WIDTH_12BIT = 12

    def __init__(self, pin: "Pin | int", atten: int = ATTN_11DB) -> None:
        self._number = (pin if isinstance(pin, Pin) else Pin(pin)).number
        self._is_adc2 = int(self._number) in state["adc_pins"][1]
        if not self._is_adc2 and int(self._number) not in state["adc_pins"][0]:
            raise ValueError("invalid pin")

    def atten(self, attenuation: int) -> None:
        pass

    def width(self, bits: int) -> None:
        pass

    def read_uv(self) -> int:
        microvolts = self._convert()
        return _ADC_LOWEST_UV if microvolts is None else microvolts

    def read(self) -> int:
        return (self._convert() or 0) // 1000 * 4095 // (_ADC_FULL_SCALE_UV // 1000)

    def read_u16(self) -> int:
        raw = self.read()
        return raw << 4 | raw >> 8

    def _convert(self) -> "int | None":
        """None if the read fails silently. Wi-Fi takes ADC2 for itself."""
        waiting.catch_up()
        microvolts = state["adc_uv"].get(self._number, 0)
        if microvolts is not None and not (self._is_adc2 and any(state["interfaces"])):
            return int(min(max(microvolts, 0), _ADC_FULL_SCALE_UV))
        if not state["adc_fails_silently"]:
            raise OSError(116)
        return None


class I2C:
    """A bus whose devices answer every read with the bytes that they were given, and accept any write."""

    def __init__(self, *bus: int, **pins: object) -> None:
        pass

    def scan(self) -> "list[int]":
        return sorted(int(address) for address in state["i2c"])

    def readfrom(self, address: int, length: int) -> bytes:
        return self.readfrom_mem(address, 0, length)

    def readfrom_into(self, address: int, buffer: bytearray) -> None:
        self.readfrom_mem_into(address, 0, buffer)

    def readfrom_mem(self, address: int, register: int, length: int) -> bytes:
        waiting.catch_up()
        if str(address) not in state["i2c"]:
            raise OSError(_ENODEV)
        data = bytes(state["i2c"][str(address)][register : register + length])
        return data + b"\xff" * (length - len(data))

    def readfrom_mem_into(self, address: int, register: int, buffer: bytearray) -> None:
        buffer[:] = self.readfrom_mem(address, register, len(buffer))

    def writeto(self, address: int, data: bytes) -> int:
        self.readfrom(address, 0)
        return len(data)

    def writeto_mem(self, address: int, register: int, data: bytes) -> None:
        self.readfrom(address, 0)


SoftI2C = I2C
