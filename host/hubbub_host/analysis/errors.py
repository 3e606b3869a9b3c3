"""Judging every estimate against its target, in one pass over the log and in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hubbub_host.analysis.targets import Targets
from hubbub_host.run.log import RunLog
from hubbub_host.tables import Floats, Ints

BINS_MAX = 600


@dataclass
class Judged:
    """Estimates over a stretch of time in which no target moved. NaN where saturation left no result."""

    time_s: Floats
    node: Ints
    columns: Floats  # The estimate, and then any further columns that the algorithm logs.
    target: Floats
    deviation: Floats
    misfit: Floats


def judge(log: RunLog, targets: Targets) -> Iterator[Judged]:
    """Leaves `targets` at the run's end."""
    width = targets.of_node.shape[1]
    for rows in log.arrays("SELECT * FROM estimates ORDER BY time_s, node"):
        times = np.ascontiguousarray(rows[:, 0])
        start = 0
        while start < len(rows):
            targets.advance(times[start])
            end = int(np.searchsorted(times, targets.next_change_s))
            node = rows[start:end, 1].astype(int)
            columns = np.where(targets.unsound[node, None], np.nan, rows[start:end, 2:])
            target = targets.of_node[node]
            deviation = columns[:, :width] - target
            yield Judged(times[start:end], node, columns, target, deviation, targets.misfit(node, deviation))
            start = end
    targets.advance(log.end_s())


class Curves:
    """Each node's course over at most BINS_MAX stretches of time, and its state at the end. NaN where unknown."""

    def __init__(self, log: RunLog, width: int, tolerance: float) -> None:
        meta, count = log.meta(), len(log.names())
        self.end_s = log.end_s()
        every_s = meta["scenario"].get("log", {}).get("every_ms", 1000) / 1000
        self._bin_s = every_s * max(1, np.ceil(self.end_s / every_s / BINS_MAX))
        bins = max(1, int(np.ceil(self.end_s / self._bin_s - 1e-9)))
        self.time_s = np.minimum(self._bin_s * np.arange(1, bins + 1), self.end_s)
        self.error = np.full((bins, count), np.nan)  # The worst in the bin, of the worst component.
        self.misfit = np.full((bins, count), np.nan)
        self.estimate = np.full((bins, count, width), np.nan)  # The last in the bin.
        self.target = np.full((bins, count, width), np.nan)
        self._squares = np.zeros(bins)
        self._counts = np.zeros(bins)
        self.final_error = np.full(count, np.nan)
        self.final_misfit = np.full(count, np.nan)
        self.final_spoiled = np.zeros(count, dtype=bool)
        self.first_spoiled_s: float | None = None
        self._tolerance = tolerance
        self._last_off_s = 0.0
        self._on_since_s = np.full(count, np.inf)

    def add(self, judged: Judged) -> None:
        time_s, node = judged.time_s, judged.node
        bins = np.clip(np.ceil(time_s / self._bin_s - 1e-9).astype(int) - 1, 0, len(self.time_s) - 1)
        error = np.abs(judged.deviation).max(axis=1)
        np.fmax.at(self.error, (bins, node), error)
        np.fmax.at(self.misfit, (bins, node), judged.misfit)
        self.estimate[bins, node] = judged.columns[:, : judged.target.shape[1]]
        self.target[bins, node] = judged.target
        known = ~np.isnan(error)
        np.add.at(self._squares, bins[known], np.square(judged.deviation[known]).sum(axis=1))
        np.add.at(self._counts, bins[known], 1)
        spoiled = np.isnan(judged.columns[:, 0])
        if self.first_spoiled_s is None and spoiled.any():
            self.first_spoiled_s = float(time_s[spoiled][0])
        off = spoiled | (judged.misfit > self._tolerance)
        if off.any():
            self._last_off_s = float(time_s[off][-1])
            self._on_since_s[:] = np.inf
        on = time_s > self._last_off_s
        np.minimum.at(self._on_since_s, node[on], time_s[on])
        last = time_s >= self.end_s
        self.final_error[node[last]] = error[last]
        self.final_misfit[node[last]] = judged.misfit[last]
        self.final_spoiled[node[last]] = spoiled[last]

    def mean_square_deviation(self, since_s: float | None = None) -> Floats:
        """Over nodes, for each bin; or as one number, over all bins after a time."""
        late = self.time_s > (since_s or 0)
        squares, counts = (
            (self._squares, self._counts) if since_s is None else (self._squares[late].sum(), self._counts[late].sum())
        )
        return np.asarray(squares / np.where(counts > 0, counts, np.nan))

    def converged_s(self, nodes: list[int]) -> float | None:
        """From when on all these nodes had an estimate, and no node's was beyond the tolerance."""
        since_s = float(self._on_since_s[nodes].max()) if nodes else np.inf
        return since_s if np.isfinite(since_s) else None
