"""What each node's sensor read: its range, and its course over time. The log is read once, in pieces."""

from dataclasses import dataclass

import numpy as np

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.runlog.log import RunLog

COLUMNS_MAX = 8
_BINS_MAX = 350
_CELLS_MAX = 1_000_000
_MISSED_MAX = 3  # Of a node's usual intervals. After that, a sensor's line has a gap.


@dataclass
class Readings:
    """Arrays go by node and column, and hold NaN where there was no reading."""

    columns: list[str]
    columns_left_out: int
    count: Floats
    low: Floats
    high: Floats
    mean: Floats
    last: Floats
    time_s: Floats  # Of the corners of the nodes' lines. It is empty if all readings came at once.
    course: Floats  # By time, node and column.
    is_binned: bool  # The lines then go through the lowest and the highest reading of each bin.


def read_readings(log: RunLog, from_s: float, to_s: float) -> Readings:
    meta, nodes = log.meta, len(log.names)
    is_sensed = log.sensed.exists
    table = log.sensed if is_sensed else log.samples
    names = meta.sensor_columns if is_sensed else [*meta.quantities, *meta.regressor_names]
    constant = len(meta.quantities) if meta.intercept and not is_sensed else None
    places = [place for place in range(1 if meta.model else len(names)) if place != constant]
    shown = places[:COLUMNS_MAX]
    holds = not (is_sensed or meta.regressor_names)  # A node keeps such a reading until its next.

    most = int(np.clip(_CELLS_MAX // (nodes * len(shown)), 20, _BINS_MAX))
    last_s = max(from_s, table.last_time_s(to_s) or 0.0)
    times_s = table.distinct_times_s(from_s, to_s, most)
    is_binned = len(times_s) >= most
    # The first bin takes all that came up to the start, of which only the latest counts.
    ends_s = np.linspace(from_s, last_s, most) if is_binned else np.r_[from_s, times_s]
    bins = _Bins(ends_s, nodes, len(shown))
    for rows in (rows[rows[:, 0] <= to_s] for rows in table.arrays_by_time()):
        bins.add(rows[:, 0], rows[:, 1].astype(int), rows[:, 2:][:, shown], rows[:, 0] >= (from_s or -np.inf))

    count = bins.count.sum(axis=0)
    low, high = np.fmin.reduce(bins.low), np.fmax.reduce(bins.high)
    held = bins.held(None if holds else _MISSED_MAX * (last_s - from_s) / np.maximum(count - 1, 1))
    if is_binned:
        is_rising = bins.last - bins.low >= bins.high - bins.last
        pair = np.where(is_rising, bins.low, bins.high), np.where(is_rising, bins.high, bins.low)
        course = _alternate(*(np.where(bins.count > 0, one, held) for one in pair))[1:]
        time_s = np.r_[np.linspace(from_s, last_s, len(course)), [to_s] * holds]
        course = np.concatenate([course, held[-1:]]) if holds else course
    elif holds:
        time_s, course = np.r_[ends_s, to_s].repeat(2)[1:-1], held.repeat(2, axis=0)
    else:
        time_s, course = ends_s, held
    if not len(times_s):
        time_s, course = time_s[:0], course[:0]
    last = bins.held(None, skips_lapses=True)[-1]
    return Readings(
        [names[place] for place in shown],
        len(places) - len(shown),
        count,
        np.where(count > 0, low, last),
        np.where(count > 0, high, last),
        np.where(count > 0, bins.total / np.maximum(count, 1), last),
        last,
        time_s,
        course,
        is_binned,
    )


class _Bins:
    """Arrays go by bin, node and column."""

    def __init__(self, ends_s: Floats, nodes: int, columns: int) -> None:
        self._ends_s, shape = ends_s, (len(ends_s), nodes, columns)
        self.low, self.high, self.last, self._last_known = np.full((4, *shape), np.nan)
        self.count, self.total = np.zeros(shape), np.zeros(shape[1:])
        self._last_s = np.full(shape, np.nan)  # When `last` came. That is NaN for a reading that failed or expired.

    def add(self, time_s: Floats, node: Ints, values: Floats, counts: np.ndarray) -> None:
        """Rows come in time order. Those that do not `count` are only held."""
        _, nodes, columns = self.low.shape
        bins = np.minimum(np.searchsorted(self._ends_s, time_s), len(self._ends_s) - 1)
        cells = ((bins * nodes + node) * columns)[:, None] + np.arange(columns)
        known = ~np.isnan(values)
        self.last.ravel()[cells], self._last_s.ravel()[cells] = values, time_s[:, None]
        self._last_known.ravel()[cells[known]] = values[known]
        cells, values = cells[known & counts[:, None]], values[known & counts[:, None]]
        np.fmin.at(self.low.ravel(), cells, values)
        np.fmax.at(self.high.ravel(), cells, values)
        np.add.at(self.count.ravel(), cells, 1.0)
        np.add.at(self.total.ravel(), cells % self.total.size, values)

    def held(self, longest_s: Floats | None, skips_lapses: bool = False) -> Floats:
        """The latest reading at the end of each bin, unless it is older than `longest_s`."""
        values = self._last_known if skips_lapses else self.last
        has_news = ~np.isnan(values if skips_lapses else self._last_s)
        latest = np.maximum.accumulate(has_news * np.arange(len(values))[:, None, None], axis=0)
        held = np.take_along_axis(values, latest, axis=0)
        if longest_s is not None:
            held[self._ends_s[:, None, None] - np.take_along_axis(self._last_s, latest, axis=0) > longest_s] = np.nan
        return held


def _alternate(first: Floats, second: Floats) -> Floats:
    return np.stack([first, second], axis=1).reshape(-1, *first.shape[1:])
