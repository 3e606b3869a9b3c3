"""Following a table of the log through time."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.runlog.table import Table


class TimedRows:
    """A table's rows in time order, handed out as their time comes."""

    def __init__(self, table: Table[Any]) -> None:
        self._last_row = table.last_number
        self._chunks = table.arrays_by_time(0, self._last_row)
        self._rows = next(self._chunks)

    def catch_up(self, table: Table[Any]) -> None:
        known, self._last_row = self._last_row, table.last_number
        if more := [*self._chunks, *filter(len, table.arrays_by_time(known, self._last_row))]:
            rows = np.concatenate([self._rows, *more])
            self._rows = rows[np.argsort(rows[:, 0], kind="stable")]

    @property
    def next_s(self) -> float:
        return float(self._rows[0, 0]) if len(self._rows) else math.inf

    def until(self, time_s: float) -> Iterator[Floats]:
        while len(self._rows) and self.next_s <= time_s:
            end = int(np.searchsorted(self._rows[:, 0], time_s, side="right"))
            due, self._rows = self._rows[:end], self._rows[end:]
            if not len(self._rows):
                self._rows = next(self._chunks, self._rows)
            yield due

    def by_moment(self, moments_s: Floats) -> Iterator[tuple[Ints, Floats]]:
        """The rows that are due by the last of these rising times, each with the first moment at which it counts."""
        return ((np.searchsorted(moments_s, rows[:, 0]), rows) for rows in self.until(moments_s[-1]))


def held_values(before: Floats, moments: int, arrivals: Iterable[tuple[Ints, Floats]]) -> tuple[Floats, Ints, Ints]:
    """Each node's latest values, from rows of time, node and values. NaN in a row ends that value.

    The first array goes by state, node and value: a state lasts until more rows come. The second gives each state's
    first moment, and the third each moment's state.
    """
    held = np.empty((moments, *before.shape))
    came = np.zeros(held.shape[:2], dtype=bool)
    held[0], came[0] = before, True
    for at, rows in arrivals:
        nodes = rows[:, 1].astype(int)
        held[at, nodes], came[at, nodes] = rows[:, 2 : 2 + before.shape[1]], True
    firsts = np.flatnonzero(is_first := came.any(axis=1))
    latest = np.maximum.accumulate(came[firsts] * firsts[:, None], axis=0)
    return held[latest, np.arange(len(before))], firsts, np.cumsum(is_first) - 1
