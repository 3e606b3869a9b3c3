"""What the boards' sensors gave, and the rows that their nodes took from that."""

import math
import struct
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.base.digits import as_read
from hubbub_host.field.merge.stuck import find_stuck
from hubbub_host.planning.sensing import as_sample
from hubbub_host.runlog.log import RunLog
from hubbub_host.runlog.records import BoardRows, unpack
from hubbub_node.core.layout import Layout
from hubbub_node.core.port import Config
from hubbub_node.field import log_records as records
from hubbub_node.field.sampler import BATTERY, Sampler, row_of
from hubbub_node.maths.floats import bits_of

# Version 0.1.0 logged only the columns of the node's row, each in steps of a grid.
_STEPS = Layout("sensed", 33, "", "step:i")
_WAITING_STEPS, _REPEATED_STEPS = 42, 43

SENSOR_KINDS = (
    *(records.SAMPLING.kind, records.COLUMN, records.SAMPLE, records.WAITING, records.FAILED),
    *(records.STORED.kind, records.RECALLED.kind, _STEPS.kind, _WAITING_STEPS, _REPEATED_STEPS),
)

Given = tuple[int, list[int]]  # A row's number in the table `samples`, and the words that the node had of it.


class Column(NamedTuple):
    name: str
    gain: float = 1.0
    offset: float = 0.0


class Sensed:
    """All reads of all boards. `samples` has what the nodes then held, where that changed."""

    def __init__(self, intercept: bool) -> None:
        self.intercept = intercept
        self.samples: list[tuple[float, ...]] = []
        self.reads: dict[tuple[Column, ...], list[tuple[float, ...]]] = defaultdict(list)  # Time, node and values.
        self.settings: dict[int, dict[str, Any]] = {}  # Each node's, in its last boot so far.
        self.has_sampled: set[int] = set()

    def move_to(self, log: RunLog) -> None:
        meta = log.meta
        names, rows = self._table([*meta.quantities, *meta.regressor_names[meta.intercept :]])
        log.samples.add(self.samples)
        log.sensed.create(len(names))
        log.sensed.add_array(rows)
        log.set_meta(sensor_columns=names)
        for name, values in zip(names, rows[:, 2:].T, strict=True):
            for stuck in find_stuck(rows[:, 0], rows[:, 1], values) if name != BATTERY else ():
                log.events.log(stuck.from_s, stuck.node, "stuck", column=name, value=stuck.value, until_s=stuck.until_s)

    def _table(self, first: list[str]) -> tuple[list[str], Floats]:
        """The columns' names, with these first; and in time order, rows of time, node and a value for each name."""
        names = list(dict.fromkeys([*first, *(column.name for columns in self.reads for column in columns)]))
        parts = [np.empty((0, 2 + len(names)))]
        for columns, reads in self.reads.items():
            own, part = np.array(reads), np.full((len(reads), 2 + len(names)), np.nan)
            part[:, :2] = own[:, :2]
            places = [2 + names.index(column.name) for column in columns]
            part[:, places] = as_read(own[:, 2:], [column.offset for column in columns])
            parts.append(part)
        rows = np.concatenate(parts)
        return names, rows[np.lexsort((rows[:, 1], rows[:, 0]))]


class SampleReader:
    """Of one board. It puts the logged values through the node's own Sampler, and so finds the same rows."""

    def __init__(self, sensed: Sensed, rows: BoardRows) -> None:
        self._sensed, self._rows = sensed, rows
        self._given: list[Given] = []  # In all boots so far.
        self._names: dict[int, str] = {}  # By place. If damage has cost a boot its names, it takes the last one's.
        self._failure = "unknown"

    def begin_boot(self, source: Config) -> None:
        self._source, self.every_ms = source, source["every_ms"]
        self._is_in_steps = "expires" not in source
        self._columns = tuple(Column(*column[:3]) for column in source["columns"])
        self._sampler = None if self._is_in_steps else Sampler(source, None)
        self._is_first = True

    def take(self, time_s: float, node: int, kind: int, body: bytes) -> list[Given] | None:
        """Return the rows that the node was given at this record, or None if damage has cost some of them."""
        first, count = len(self._given), 0
        if kind in (records.SAMPLE, records.WAITING):
            count = self._take_values(time_s, node, struct.unpack(f"<{len(body) // 4}f", body))
            count *= kind == records.SAMPLE
        elif kind in (_STEPS.kind, _WAITING_STEPS):
            self._take_steps(time_s, node, unpack(_STEPS, body)[1])
            count = kind == _STEPS.kind
        elif kind == records.STORED.kind:
            first, count = unpack(records.STORED, body)[0]
        elif kind == records.RECALLED.kind:
            (count,) = unpack(records.RECALLED, body)[0]
            first -= count
        elif kind == records.SAMPLING.kind:
            (self.every_ms,) = unpack(records.SAMPLING, body)[0]
            if not self._is_first:  # A new interval has come by radio.
                self._note_settings(time_s, node)
        elif kind == records.COLUMN:
            self._names[body[0]] = name = body[9:].decode(errors="replace")
            self._widen(body[0] + 1)
            name = self._columns[body[0]].name if body[0] < len(self._source["columns"]) else name
            column = Column(name, *as_read(struct.unpack_from("<ff", body, 1)).tolist())
            self._columns = (*self._columns[: body[0]], column, *self._columns[body[0] + 1 :])
        elif kind == records.FAILED:
            self._failure = body.decode(errors="replace") or self._failure
            if self._is_in_steps:
                self._rows.event(time_s, node, "failed_read", cause=self._failure)
        return self._given[first : first + count] if 0 <= first <= len(self._given) - count else None

    def _take_values(self, time_s: float, node: int, values: tuple[float, ...]) -> bool:
        """Return whether they gave the node a row."""
        sampler, sensed = self._sampler, self._sensed
        assert sampler is not None
        if values:
            self._widen(len(values))
            sensed.reads[self._columns[: len(values)]].append((time_s, node, *values))
        row = sampler.row_for(values)
        missed = sampler.missed[: len(self._source["columns"])]
        if any(missed):
            lacking = [name for name, count in zip(sampler.names, missed, strict=False) if count]
            self._rows.event(time_s, node, "failed_read", cause=self._failure, columns=lacking)
        if row:
            self._give(time_s, node, sampler.held, row)
        elif self._is_first and self._source["expires"] and node in sensed.has_sampled:  # The reset lost its reading.
            sensed.samples.append((time_s, node, *sampler.held))
        if self._is_first:
            self._is_first = False
            self._note_settings(time_s, node)
        return bool(row)

    def _take_steps(self, time_s: float, node: int, steps: tuple[int, ...]) -> None:
        columns, matrix = self._source["columns"], self._source["matrix"]
        values = [centre + step * at for (*_, centre, step), at in zip(columns, steps, strict=True)]
        # The board's rounding was that of the range's larger end.
        known = tuple(Column(name, 1.0, max(abs(low), abs(high))) for name, _, _, low, high, *_ in columns)
        self._sensed.reads[known].append((time_s, node, *values))
        ones = [1.0] * self._sensed.intercept
        row = list(map(bits_of, ones + values)) if self._source["floats"] else row_of(steps, matrix)
        self._give(time_s, node, values, row)

    def _give(self, time_s: float, node: int, held: list[float], row: list[int]) -> None:
        sensed = self._sensed
        sensed.samples.append((time_s, node, *as_sample(held, not self._source.get("expires"), sensed.intercept)))
        sensed.has_sampled.add(node)
        self._given.append((len(sensed.samples), row))

    def _widen(self, count: int) -> None:
        for at in range(len(self._columns), count):
            name = self._names.get(at, "")
            is_free = name and all(name != column.name for column in self._columns)
            self._columns += (Column(name if is_free else f"column_{at + 1}"),)

    def _note_settings(self, time_s: float, node: int) -> None:
        ranged = self._columns[: len(self._source["columns"])]
        now = {f"{column.name}_{key}": getattr(column, key) for column in ranged for key in ("gain", "offset")}
        now["every_ms"] = self.every_ms
        before = self._sensed.settings.get(node, now)
        if changed := {key: now[key] for key in now if not math.isclose(now[key], before[key], rel_tol=1e-6)}:
            self._rows.event(time_s, node, "sensor_changed", **changed)
        self._sensed.settings[node] = now
