"""A node's status in the user's names and units."""

import math
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from hubbub_host.base.arrays import Floats
from hubbub_host.base.digits import as_read
from hubbub_host.base.wording import printable
from hubbub_host.field.gateway.board import Arrived
from hubbub_host.field.health import troubles_in
from hubbub_host.field.roster import BOOTS_PER_BOARD, Deployment
from hubbub_host.runlog.log import open_log
from hubbub_host.runlog.records import Status
from hubbub_node.field.sampler import BATTERY, MISSED_MAX
from hubbub_node.maths.fixed import COUNTER_MASK

_SAMPLE_HEAD = struct.Struct("<HiiB")
_WRAP_MS = COUNTER_MASK + 1  # Of the time at which a sample was taken: 12 days.
_SENSOR_DIGITS, _FILE_DIGITS = 7, 12


@dataclass(frozen=True)
class Sample:
    id: str  # No other sample of the deployment has it.
    unix_s: float | None  # When it was read. A stored row has no such time.
    values: dict[str, float | None]  # By column. None where the read failed.
    silent: list[str] = field(default_factory=list)  # The columns whose readings have expired.
    failure: str = ""


@dataclass
class Report:
    status: Status
    name: str
    unix_s: float
    estimate: list[float | None]  # One for each of the run's columns.
    sample: Sample | None
    replaced_heard: str = ""  # A node whose replaced board this one has heard.
    is_new: bool = False  # The gateway has not brought its sample before.
    faults: list[str] = field(default_factory=list)  # Of its sensor.

    @property
    def readings(self) -> dict[str, float | None]:
        return self.sample.values if self.sample else {}

    @property
    def own_trouble(self) -> str:
        """What the counters of its health do not show."""
        failure = self.sample.failure if self.sample else ""
        replaced = self.replaced_heard and f"has heard the replaced board of node {printable(self.replaced_heard)}"
        return ", ".join(
            filter(None, [self.status.trouble, *self.faults, failure and f"last read: {failure}", replaced])
        )

    @property
    def trouble(self) -> str:
        return ", ".join(filter(None, [self.own_trouble, *troubles_in(self.status.health)]))


class ReportReader:
    def __init__(self, deployed: Deployment) -> None:
        self._names, self._meta = deployed.names, deployed.meta
        meta, source = self._meta, self._meta.configs[0]["source"]
        self._first_boots = {
            board.node: deployed.generation_of(number) * BOOTS_PER_BOARD % (1 << 16)
            for number, board in enumerate(deployed.roster.boards)
            if board.is_loaded
        }
        self._is_sensed = "columns" in source
        self._rows: list[Floats] = []  # By node: its stored rows, less their times and the node.
        if self._is_sensed:
            self.columns: list[str] = [column[0] for column in source["columns"]]
            self.columns += [BATTERY] * bool(source.get("battery"))
            return
        self.columns = [*meta.quantities, *meta.regressor_names[meta.intercept :]]
        with open_log(deployed.plan_folder) as log:
            rows = log.samples.array(log.samples.planned)
        kept = [at for at in range(2, rows.shape[1]) if not (meta.intercept and at == 2 + len(meta.quantities))]
        self._rows = [rows[rows[:, 1] == node][:, kept] for node in range(len(self._names))]

    def read(self, arrived: Arrived) -> Report:
        status, digits = arrived.status, _SENSOR_DIGITS if self._is_sensed else _FILE_DIGITS
        words = status.estimate(self._meta.scaling) or []
        if len(words) != len(self._meta.columns):
            words = [math.nan] * len(self._meta.columns)
        estimate = _numbers(float(f"{value:.{digits}g}") for value in words)
        sample = (self._sensed(arrived) if self._is_sensed else self._stored(status)) if status.sample else None
        heard = int.from_bytes(status.sample[:2], "little")
        replaced = self._names[heard - 1] if 0 < heard <= len(self._names) else ""
        return Report(status, self._names[status.node], arrived.unix_s, estimate, sample, replaced)

    def is_of_a_node(self, status: Status) -> bool:
        """A spare number is none, and nor is a replaced board that has not been told so yet."""
        return status.node < len(self._names) and status.health["boot"] >= self._first_boots.get(status.node, 0)

    def _stored(self, status: Status) -> Sample | None:
        rows, given = self._rows[status.node], int.from_bytes(status.sample[2:6], "little")
        if not 0 < given <= len(rows):
            return None
        values = dict(zip(self.columns, _numbers(rows[given - 1].tolist()), strict=False))
        return Sample(f"n{status.node}-r{given}x", None, values)

    def _sensed(self, arrived: Arrived) -> Sample | None:
        status, data = arrived.status, arrived.status.sample
        try:
            _, taken_ms, age_ms, count = _SAMPLE_HEAD.unpack_from(data)
            *floats, missed = struct.unpack_from(f"<{count}f{count}s", data, _SAMPLE_HEAD.size)
        except struct.error:
            return None
        failure, *further = data[_SAMPLE_HEAD.size + 5 * count :].decode(errors="replace").split("\0")
        names = [*self.columns, *further[: len(further) - 1]][:count]
        known = self._meta.configs[min(status.node, len(self._meta.configs) - 1)]["source"]["columns"]
        offsets = [known[at][2] if at < len(known) else 0.0 for at in range(count)]
        numbers = _numbers(as_read(floats, offsets).tolist())
        values = {name: number for name, number in zip(names, numbers, strict=False) if name}
        silent = [name for name, times in zip(names[: len(known)], missed, strict=False) if times >= MISSED_MAX]
        wraps = round((1000 * status.health["up_s"] - age_ms - taken_ms) / _WRAP_MS)
        taken_ms += max(0, wraps) * _WRAP_MS
        identity = f"n{status.node}-b{status.health['boot']}t{taken_ms}x"
        return Sample(identity, arrived.unix_s - age_ms / 1000, values, silent, printable(failure))


def _numbers(values: Iterable[float]) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values]


def utc(unix_s: float | None) -> str | None:
    return None if unix_s is None else datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="seconds")
