"""Reading an ADC pin or the user's own sensor. What fails to start is tried again at the next read."""

import sys

import machine

from hubbub_node.compat import TYPE_CHECKING, const

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_ADC_READS = const(16)  # One alone is noisy.


def reader(pin: "int | None") -> "Callable[[], Any]":
    def volts() -> float:
        adc = machine.ADC(machine.Pin(pin), atten=machine.ADC.ATTN_11DB)
        if not adc.read_u16():
            return 0.0  # Calibration would make up to 0.14 V of it, and hide a dead sensor from the check of its range.
        return sum(adc.read_uv() for _ in range(_ADC_READS)) / _ADC_READS / 1e6

    return _users_own if pin is None else volts


def _users_own() -> "Any":
    if "/hubbub_field" not in sys.path:
        sys.path.insert(0, "/hubbub_field")
    return __import__("hubbub_sensor").read()
