"""The scenario's [sleep] and [battery] tables."""

from typing import Self

from pydantic import Field, model_validator

from hubbub_host.section import Section
from hubbub_node.port import Config

_LEAST_SHARE_OF_DRIFT = 1 / 8


class SleepKeys(Section):
    every_s: float = Field(default=300, ge=1, le=86_400)
    awake_s: float = Field(default=4, ge=0.2)
    drift_ppm: float = Field(default=5000, ge=0, le=50_000)  # The most that a sleep clock is off.

    @model_validator(mode="after")
    def _leaves_time_to_sleep(self) -> Self:
        if self.awake_s > self.every_s / 2:
            raise ValueError(f"Make awake_s, now {self.awake_s:g}, at most half of every_s, now {self.every_s:g}")
        least_s = _LEAST_SHARE_OF_DRIFT * self.for_nodes()["apart_ms"] / 1000
        if self.awake_s < least_s:
            raise ValueError(
                f"Make awake_s {least_s * 1.05:.2g} or more: clocks that drift this far miss a shorter window"
            )
        return self

    def for_nodes(self) -> Config:
        apart_s = 2 * self.drift_ppm / 1e6 * (self.every_s - self.awake_s)
        seconds = {"every_ms": self.every_s, "awake_ms": self.awake_s, "apart_ms": apart_s}
        return {key: round(1000 * value) for key, value in seconds.items()}


class BatteryKeys(Section):
    """The defaults are a bare ESP32 module's."""

    capacity_mah: float = Field(default=2500, gt=0)
    awake_ma: float = Field(default=100, gt=0)
    send_ma: float = Field(default=240, gt=0)
    sleep_ma: float = Field(default=0.8, ge=0)
    wake_ms: float = Field(default=60, ge=0, le=10_000)  # What the radio takes to start. Boards measure their own.


def field_config(sleep: SleepKeys | None, held: bool = False) -> Config:
    """A node's config["field"]. A `held` node waits for a gateway to start it."""
    return {"sleep": sleep and sleep.for_nodes(), "order": int(not held)}
