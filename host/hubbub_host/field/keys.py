"""The scenario's [sensor] and [field] tables."""

from typing import Annotated

from pydantic import AfterValidator, Field

from hubbub_host.section import Section

WINDOWS_MAX = 64


def _rising(pair: list[float]) -> list[float]:
    if len(pair) != 2 or pair[0] >= pair[1]:
        raise ValueError("Make it two numbers, the lower first, such as [0, 60]")
    return pair


Span = Annotated[list[float], AfterValidator(_rising)]


class Calibration(Section):
    """A column's value is gain * reading + offset."""

    gain: float = 1.0
    offset: float = 0.0


class SensorKeys(Section):
    pin: int | None = Field(default=None, ge=0, le=48)
    file: str | None = None
    every_ms: float | None = Field(default=None, ge=10, le=86_400_000)
    ranges: dict[str, Span] = Field(default_factory=dict)  # By column, after calibration.
    pilot: str | None = None  # An earlier run's folder.
    gain: float = 1.0  # Of an ADC pin's volts, on every node.
    offset: float = 0.0
    calibration: dict[str, dict[str, Calibration]] = Field(default_factory=dict)  # By node, then by column.


class FieldKeys(Section):
    log_kb: int = Field(default=1400, ge=32, le=16_000)
    flush_s: float | None = Field(default=None, ge=0.1, le=3600)
    frames: list[Span] = Field(default_factory=list, max_length=WINDOWS_MAX)  # In seconds of run time.
