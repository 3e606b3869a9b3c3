"""A deployed node's samples: taken at their times, and logged as 32-bit floats in the user's units."""

from math import isfinite
from struct import pack

from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.core.port import Config
from hubbub_node.field.log_records import COLUMN, CORE, FAILED, SAMPLE, SAMPLING
from hubbub_node.field.sampler import Sampler

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from hubbub_node.field.logging_node import LoggingNode

_TEXT_BYTES = const(80)


class Sensor:
    """Each boot logs its own settings and the names of its columns, so the host can read it without the others."""

    def __init__(self, layer: "LoggingNode", settings: Config, read: "Callable[[], Any]") -> None:
        self._layer = layer
        self._settings = settings
        self._due_ms = -1
        self._last_failure = b""
        self._failures = self._named = 0
        self._owed_bytes = 0.0
        self.sampler = layer.sampler = Sampler(settings, read)
        layer.flash_log.add(CORE, SAMPLING, (settings["every_ms"],))

    def want(self, total: int) -> None:
        """A sensor is read at its own times, whatever the node asks for."""

    def set_interval(self, every_ms: int) -> None:
        self._settings["every_ms"], self._due_ms = every_ms, -1
        self._layer.flash_log.add(CORE, SAMPLING, (every_ms,))

    def serve(self, run_ms: int) -> int:
        """Give the node what is due, and return the ms until more is."""
        if run_ms >= self._due_ms:
            every_ms = self._settings["every_ms"]
            self._due_ms = (run_ms // every_ms + 1) * every_ms
            row = self.sampler.sample()
            self.sampler.taken_ms = self._layer.flash_log.up_ms()
            self._log_news()
            self.take(row)
        return self._due_ms - run_ms

    def take(self, row: list[int] | None) -> None:
        self._layer.input_log.before_input()
        self.log_values(SAMPLE)
        if row:
            self._layer.on_sample(row)

    def log_values(self, kind: int) -> None:
        """The log was budgeted without the columns that have no range, so they come as often as it has room."""
        values, ranged = self.sampler.values, len(self._settings["columns"])
        count = ranged if self._owed_bytes > 0 else len(values)
        while count and not isfinite(values[count - 1]):
            count -= 1
        spare_bytes = self._layer.config["deployed"]["spare_bytes_a_s"] * self._settings["every_ms"] / 1000
        self._owed_bytes = max(0, self._owed_bytes + 4 * max(0, count - ranged) - spare_bytes)
        self._layer.flash_log.add_bytes(CORE, kind, bytes(values[:count]))

    def _log_news(self) -> None:
        layer, sampler, columns = self._layer, self.sampler, self._settings["columns"]
        while self._named < len(sampler.names):
            at = self._named
            calibration = pack("<ff", *columns[at][1:3]) if at < len(columns) else pack("<ff", 1, 0)
            layer.flash_log.add_bytes(CORE, COLUMN, calibration + sampler.names[at].encode()[:_TEXT_BYTES], at)
            self._named += 1
        if sampler.failure:
            self._failures += 1
            text = sampler.failure[:_TEXT_BYTES]
            if text != self._last_failure and layer.log_event(FAILED, text):
                self._last_failure = text
        layer.board_health[1] = self._failures


SOURCE = Sensor
