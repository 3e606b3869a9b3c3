"""The tables of what went into the nodes: their `samples`, and on boards all their `inputs` in order."""

import json
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.runlog.table import ONE_OF, Table


class Change(NamedTuple):
    time_s: float
    node: int
    before: float | None  # None for the node's first reading.
    value: float | None  # None once it has expired.


class SampleTable(Table[tuple[Any, ...]]):
    """A row is time_s, node and value, and then any further quantities or regressors. NULL is no reading."""

    def set_times(self, times_s: Floats) -> None:
        """Give each row a new time. Rows whose time is infinite are removed."""
        rows = [(time_s, number) for number, time_s in enumerate(times_s.tolist(), 1)]
        self._db.executemany("UPDATE samples SET time_s = ? WHERE rowid = ?", rows)
        self._rows("DELETE FROM samples WHERE time_s = ?", np.inf)

    @property
    def planned(self) -> int:
        """How many rows came from the scenario. Those after them were typed in during a live run."""
        return self.last_number - int(self._value("SELECT count(*) FROM events WHERE kind = 'reading'"))

    def nodes(self) -> set[int]:
        return {node for (node,) in self._rows("SELECT DISTINCT node FROM samples")}

    def extent(self) -> tuple[float, float]:
        """The lowest and the highest value; zeros where there is none."""
        low, high = self._rows("SELECT min(value), max(value) FROM samples").fetchone()
        return low or 0.0, high or 0.0

    def mean_square(self) -> float:
        return float(self._value(f"SELECT avg(value * value) FROM {self._name}") or 0)

    def outside(self, low: float, high: float) -> tuple[int, float, int, float]:
        """How many values lie outside a range; and the time, node and value of the first."""
        query = "SELECT count(*), min(time_s), node, value FROM samples WHERE value NOT BETWEEN ? AND ?"
        count, time_s, node, value = self._rows(query, low, high).fetchone()
        return count, time_s, node, value

    def of_node(self, node: int) -> Floats:
        """Its rows, in time order."""
        return self._array("SELECT * FROM samples WHERE node = ? ORDER BY time_s, rowid", node)

    def latest(self, to_s: float) -> Floats:
        """Rows of node and value: each node's reading at that time."""
        return self._array("SELECT node, value, max(time_s) FROM samples WHERE time_s <= ? GROUP BY node", to_s)[:, :2]

    def readings_at(self, node: int, to_s: float, count: int) -> list[float | None]:
        """A node's readings at that time, of `count` quantities."""
        query = "SELECT * FROM samples WHERE node = ? AND time_s <= ? ORDER BY time_s DESC, rowid DESC LIMIT 1"
        row = self._rows(query, node, to_s).fetchone()
        return list(row[2:]) if row else [None] * count

    def lapses(self, quantity: int, to_s: float) -> list[tuple[int, float | None, float]]:
        """The node, start and end of each time in which it had no reading. One before its first starts at None."""
        column = f"value{quantity + 1 if quantity else ''}"
        query = (
            f"SELECT node, time_s, lacks, before FROM (SELECT node, time_s, {column} IS NULL AS lacks,"
            f" lag({column} IS NULL) OVER (PARTITION BY node ORDER BY time_s, rowid) AS before FROM samples"
            f" WHERE time_s <= ? AND node IN (SELECT node FROM samples WHERE {column} IS NULL))"
            " WHERE lacks != ifnull(before, 0)"
        )
        found: list[tuple[int, float | None, float]] = []
        for node, time_s, lacks, before in self._rows(query, to_s):
            if lacks:
                found.append((node, None if before is None else time_s, np.inf))
            else:
                found[-1] = (*found[-1][:2], time_s)
        return found

    def any_changed(self, to_s: float) -> bool:
        query = "SELECT 1 FROM samples WHERE time_s <= ? GROUP BY node HAVING min(value) < max(value)"
        return bool(self._rows(query, to_s).fetchall())

    def changes(self, quantities: int, to_s: float) -> Floats:
        """Rows of a time at which some node's reading differed from its last, and each quantity's largest step then."""
        columns = ["value", *(f"value{place + 1}" for place in range(1, quantities))]
        befores = ", ".join(f"{column}, lag({column}, 1, {column}) OVER own AS {column}_was" for column in columns)
        steps = ", ".join(f"coalesce(max(abs({column} - {column}_was)), 0)" for column in columns)
        differs = " OR ".join(f"{column} IS NOT {column}_was" for column in columns)
        query = (
            f"SELECT time_s, {steps} FROM (SELECT time_s, {befores} FROM samples WHERE time_s <= ?"
            f" WINDOW own AS (PARTITION BY node ORDER BY time_s, rowid)) WHERE {differs} GROUP BY 1 ORDER BY 1"
        )
        return self._array(query, to_s)

    def counts_by_time(self, after_s: float, to_s: float) -> Floats:
        """Rows of a time, and how many samples came then."""
        query = "SELECT time_s, count(*) FROM samples WHERE time_s > ? AND time_s <= ? GROUP BY time_s ORDER BY time_s"
        return self._array(query, after_s, to_s)

    def count_at(self, nodes: list[int], after_s: float, to_s: float) -> int:
        query = f"SELECT count(*) FROM samples WHERE time_s > ? AND time_s <= ? AND node {ONE_OF}"
        return int(self._value(query, after_s, to_s, json.dumps(nodes)))

    def changes_at(self, nodes: list[int], after_s: float, to_s: float) -> tuple[int, Change]:
        """How often the readings of these nodes changed, and the largest change. An expiry is larger than any."""
        query = (
            "SELECT count(*), max(coalesce(abs(value - before), iif(value IS NULL, 9e999, 0))),"
            " time_s, node, before, value FROM ("
            " SELECT time_s, node, value, lag(value) OVER (PARTITION BY node ORDER BY time_s, rowid) AS before"
            f" FROM samples WHERE time_s <= ?) WHERE time_s > ? AND node {ONE_OF} AND value IS NOT before"
        )
        count, _, *largest = self._rows(query, to_s, after_s, json.dumps(nodes)).fetchone()
        return count, Change(*largest)

    def picked(self, numbers: Sequence[int]) -> Floats:
        return self._array(f"SELECT * FROM {self._name} WHERE rowid {ONE_OF}", json.dumps(numbers))

    def first_unlike(self, regressor: int, value: float) -> Floats:
        """The first row, if any, in which a regressor (counted from 1) has another value."""
        return self._array(f"SELECT * FROM {self._name} WHERE u{regressor} != ? LIMIT 1", value)

    def thinned(self, stride: int) -> Floats:
        """About one row in `stride`, picked by a hash of its number, and each node's first row."""
        firsts = "OR rowid IN (SELECT min(rowid) FROM samples GROUP BY node)" * (stride > 1)
        return self._array(f"SELECT * FROM samples WHERE (rowid * 2654435761 >> 16) % ? = 0 {firsts}", stride)


class TrueValueTable(SampleTable):
    """Only some runs have this table, and with it `true_trend`, the part of the value that all nodes share."""

    def create(self) -> None:
        self._rows("CREATE TABLE true_values AS SELECT * FROM samples WHERE 0")
        self._rows("CREATE TABLE true_trend (time_s REAL, value REAL)")


class SensedTable(Table[tuple[Any, ...]]):
    """What real sensors gave: time_s, node, and a value or NULL for each of meta.sensor_columns."""

    def create(self, columns: int) -> None:
        values = "".join(f", c{index + 1} REAL" for index in range(columns))
        self._rows(f"CREATE TABLE sensed (time_s REAL, node INTEGER{values})")


class Input(StrEnum):
    BOOT = "boot"  # A span begins with a fresh node. `number` is the boot's.
    STATE = "state"  # Or with the node in the state that `data` holds.
    TIMER = "timer"  # `number` is the timer's.
    FRAME = "frame"  # `number` is a rowid of `receptions`.
    SAMPLE = "sample"  # `data` holds the node's words, and `number` is their rowid in `samples`, if they have one.
    ASK = "ask"  # For the estimate of this `time_s`.
    END = "end"  # What the node did from here on is not all known.


InputRow = tuple[float, int, Input, int | None, str | None]


class NodeInputTable(Table[InputRow]):
    def create(self) -> None:
        self._rows("CREATE TABLE inputs (time_s REAL, node INTEGER, kind TEXT, number INTEGER, data TEXT)")
