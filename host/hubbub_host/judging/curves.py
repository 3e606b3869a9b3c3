"""A run over time: each node's estimate and error in a bounded number of bins, and when some node was wrong."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hubbub_host.base.arrays import Floats
from hubbub_host.judging.errors import Judged
from hubbub_host.judging.targets import Targets

INTERVALS_KEPT = 20
BINS_MAX = 600
_EARLY_BINS = 80  # However long the run, its first convergence stays visible on a logarithmic axis.
_CELLS_MAX = 2_000_000


@dataclass
class Interval:
    after_s: float  # The last moment before it at which all was well; 0 for the run's start.
    from_s: float
    until_s: float | None = None  # The first moment at which all was well again.
    peak: float = 0.0  # The largest error in it, whose that was, and when.
    node: int | None = None
    peak_s: float = 0.0
    new_groups: int = 0  # How many more groups there were at its start than just before.
    is_unseen: bool = False  # It lay between two logged moments.


class WrongIntervals:
    def __init__(self) -> None:
        self.count = 0
        self.moments = 0
        self.moments_off = 0
        self.first_on_s: float | None = None
        self.on_since_s: float | None = None
        self._intervals: list[Interval] = []
        self._last_s = 0.0
        self._groups = 0

    @property
    def kept(self) -> list[Interval]:
        """The first, the last and the longest, in time order."""
        if len(self._intervals) > INTERVALS_KEPT:
            first, *middle, last = self._intervals
            middle.sort(key=lambda interval: interval.from_s - (interval.until_s or 0))
            self._intervals = [first, *sorted(middle[: INTERVALS_KEPT - 2], key=lambda interval: interval.from_s), last]
        return self._intervals

    def add(self, judged: Judged, off: np.ndarray, groups: int) -> None:
        """`off` says for each moment whether any node was."""
        self.moments += len(off)
        self.moments_off += int(off.sum())
        errors = np.nan_to_num(judged.error)
        turns = np.r_[0, np.flatnonzero(off[1:] != off[:-1]) + 1]
        bounds = [*judged.starts[turns].tolist(), len(errors)]
        for is_off, start, end in zip(off[turns].tolist(), bounds, bounds[1:], strict=False):
            if is_off:
                interval = self.open(float(judged.time_s[start]), groups - self._groups)
                row = start + int(errors[start:end].argmax())
                if errors[row] > interval.peak:
                    interval.peak, interval.node = float(errors[row]), int(judged.node[row])
                    interval.peak_s = float(judged.time_s[row])
            elif self.on_since_s is None:
                self._close(float(judged.time_s[start]))
            self._last_s, self._groups = float(judged.time_s[end - 1]), groups
        self._intervals = self.kept

    def open(self, time_s: float, new_groups: int = 0) -> Interval:
        if not self._intervals or self._intervals[-1].until_s is not None:
            self._intervals.append(Interval(self._last_s, time_s, new_groups=new_groups))
            self.count += 1
            self.on_since_s = None
        return self._intervals[-1]

    def end(self, time_s: float, is_off: bool) -> None:
        """The final estimates have the last word: a wrong node may have stopped since, or a right one fallen silent."""
        if is_off:
            self.open(time_s)
        elif self.on_since_s is None:
            self._close(time_s)

    def add_unseen(self, after_s: float, from_s: float, until_s: float) -> None:
        self._intervals.append(Interval(after_s, from_s, until_s, is_unseen=True))
        self.count += 1
        self.on_since_s = until_s

    def _close(self, time_s: float) -> None:
        self.on_since_s = time_s
        if self.first_on_s is None:
            self.first_on_s = time_s
        if self._intervals:
            self._intervals[-1].until_s = time_s


class Curves:
    """Arrays go by bin and node, and hold NaN where nothing is known. A bin ends at its `time_s`."""

    def __init__(self, targets: Targets, every_s: float, from_s: float, end_s: float, of_truth: bool = False) -> None:
        count, width = targets.count, targets.width
        self.from_s, self.end_s, self.every_s = from_s, end_s, every_s
        self.time_s = _bin_ends(every_s, from_s, end_s, min(max(_CELLS_MAX // (count * width), 50), BINS_MAX))
        if targets.is_logged_at_start and not from_s and end_s:
            self.time_s = np.r_[0.0, self.time_s]
        bins = len(self.time_s)
        self.error = np.full((bins, count), np.nan)  # The worst in the bin, of the worst component.
        self.misfit = np.full((bins, count), np.nan)
        self.estimate = np.full((bins, count, width), np.nan)  # The last in the bin.
        self.target = np.full((bins, count, width), np.nan)
        self.spoiled = np.zeros((bins, count), dtype=bool)
        self.group_count = np.zeros(bins, dtype=np.int64)  # The most in the bin.
        self.squares = np.zeros((bins, count))  # Of the deviations, summed over `rows` estimates.
        self.rows = np.zeros((bins, count))
        self.final_s = np.full(count, -np.inf)  # When each node logged its last estimate.
        self.final_estimate = np.full((count, width), np.nan)
        self.final_error = np.full(count, np.nan)
        self.final_misfit = np.full(count, np.nan)
        self.final_spoiled = np.zeros(count, dtype=bool)
        self.final_beyond_reach = np.zeros(count, dtype=bool)  # Spoiled, and the scaling is why.
        self.beyond_reach = np.zeros((bins, count), dtype=bool)
        self.first_spoiled_s: float | None = None  # For any other reason.
        self.intervals = WrongIntervals()
        self.final_unhealthy = np.zeros(count, dtype=bool)  # Neither the truth nor a score judges such a node.
        # Where the run has a hidden truth: the curves against what was read, and against the truth. This is one.
        self.both: tuple[Curves, Curves] | None = None
        self._targets, self._tolerance = targets, 1.0 if of_truth else targets.tolerance
        self._spares_unhealthy = of_truth or bool(targets.scores)
        self._is_off = np.zeros(count, dtype=bool)  # At each node's latest estimate.

    def add(self, judged: Judged) -> None:
        time_s, node, error, targets = judged.time_s, judged.node, judged.error, self._targets
        bins = np.minimum(np.searchsorted(self.time_s, time_s - 1e-7), len(self.time_s) - 1)
        cells, known = bins * targets.count + node, ~np.isnan(error)
        estimate, spoiled = judged.columns[:, : targets.width], np.isnan(judged.columns[:, : targets.width]).all(axis=1)
        np.fmax.at(self.error.ravel(), cells, error)
        np.fmax.at(self.misfit.ravel(), cells, judged.misfit)
        np.add.at(self.squares.ravel(), cells[known], np.nansum(judged.deviation**2, axis=1)[known])
        np.add.at(self.rows.ravel(), cells[known], 1.0)
        np.maximum.at(self.group_count, bins[judged.starts], len(targets.groups.members))
        self.estimate[bins, node], self.target[bins, node] = estimate, judged.target
        beyond = judged.beyond_reach
        self.spoiled[bins[spoiled], node[spoiled]] = self.beyond_reach[bins[beyond], node[beyond]] = True
        if self.first_spoiled_s is None and (saturated := spoiled & ~beyond).any():
            self.first_spoiled_s = float(time_s[saturated][0])
        excused = beyond & (targets.groups.label[node] > 0)  # The verdict is then the largest group's.
        off = self._any_off(judged, spoiled & ~excused | (judged.misfit > self._tolerance))
        self.intervals.add(
            judged, off | (time_s[judged.starts] < self._all_heard_s(judged)), len(targets.groups.members)
        )
        self.final_s[node], self.final_estimate[node], self.final_spoiled[node] = time_s, estimate, spoiled
        self.final_error[node], self.final_misfit[node] = error, judged.misfit
        self.final_beyond_reach[node] = beyond

    def finish(self, grace_s: float) -> None:
        """An estimate is final if its node still runs and logged it within `grace_s` of the end."""
        groups = self._targets.groups
        stopped = groups.label == len(groups.members)
        stale = stopped | (self.final_s < np.maximum(groups.started_s, self.end_s - grace_s))
        self.final_estimate[stale] = self.final_error[stale] = self.final_misfit[stale] = np.nan
        self.final_spoiled[stale] = self.final_beyond_reach[stale] = False
        self.final_unhealthy = ~self._targets.healthy[-1] & self._spares_unhealthy
        is_off = np.isnan(self.final_error).all() or self.lacking.any() or (self.final_misfit > self._tolerance).any()
        self.intervals.end(self.end_s, bool(is_off))

    @property
    def lacking(self) -> np.ndarray:
        """The running nodes that end without a result, though one is due. None is where a group has no reading."""
        targets = self._targets
        is_due = targets.groups.label < len(targets.groups.members)
        if not targets.scores:
            is_due &= ~np.isnan(targets.of_node).all(axis=1) | self.final_spoiled
        return np.asarray(is_due & np.isnan(self.final_error) & ~self.excused)

    @property
    def excused(self) -> np.ndarray:
        """The nodes outside the largest group that end without a result, and those that are not judged.

        They do not void the others' results.
        """
        return np.asarray(self.final_beyond_reach & (self._targets.groups.label > 0) | self.final_unhealthy)

    @property
    def edges_s(self) -> Floats:
        """For drawing the bins. Each starts at its first estimates, so that no effect is shown before its cause."""
        inner = np.minimum(self.time_s[:-1] + self.every_s, (self.time_s[:-1] + self.end_s) / 2)
        return np.concatenate([[self.from_s], inner, [self.end_s]])

    def spans_s(self, holds: ArrayLike) -> Floats:
        """Rows of start and end, for the runs of bins in which something holds."""
        return self.edges_s[np.flatnonzero(np.diff(holds, prepend=False, append=False))].reshape(-1, 2)

    @property
    def worst_error(self) -> Floats:
        """For each bin; NaN where any node had no result."""
        return np.where(self.spoiled.any(axis=1), np.nan, np.fmax.reduce(self.error, axis=1))

    def mean_square_deviation(self, since_s: float | None = None) -> Floats:
        """Over nodes, for each bin; or as one number, over all bins after a time."""
        if since_s is None:
            return _ratio(self.squares.sum(axis=1), self.rows.sum(axis=1))
        late = self.time_s > since_s
        return _ratio(self.squares[late].sum(), self.rows[late].sum())

    def node_deviation(self, since_s: float) -> Floats:
        """Each node's mean square deviation over all bins after a time."""
        late = self.time_s > since_s
        return _ratio(self.squares[late].sum(axis=0), self.rows[late].sum(axis=0))

    def _any_off(self, judged: Judged, is_off: np.ndarray) -> np.ndarray:
        """For each moment. Boards do not all log at every moment, so a node stays wrong until it logs a right one."""
        groups = self._targets.groups
        self._is_off &= groups.label < len(groups.members)
        order = np.argsort(judged.node, kind="stable")
        nodes, before = judged.node[order], np.empty(len(order), dtype=np.int64)
        before[order] = np.where(np.diff(nodes, prepend=-1) > 0, self._is_off[nodes], np.roll(is_off[order], 1))
        counts = self._is_off.sum() + np.cumsum(is_off - before)
        self._is_off[judged.node] = is_off
        return np.asarray(counts[np.r_[judged.starts[1:], 0] - 1] > 0)

    def _all_heard_s(self, judged: Judged) -> float:
        """From when on each running node has had an estimate since its start."""
        groups = self._targets.groups
        awaited = (groups.label < len(groups.members)) & (self.final_s < groups.started_s)
        if not awaited.any():
            return -math.inf
        first_s = np.full(len(awaited), np.inf)
        np.minimum.at(first_s, judged.node, judged.time_s)
        return float(first_s[awaited].max())


def _bin_ends(every_s: float, from_s: float, end_s: float, most: int) -> Floats:
    first = max(1, math.ceil(from_s / every_s - 1e-9))
    moments = max(1, math.ceil(end_s / every_s - 1e-9) - first + 1)
    stride = math.ceil(moments / most)
    early = np.rint(np.geomspace(1, min(moments, 20 * stride), _EARLY_BINS))
    steps = np.unique(np.r_[early, np.arange(stride, moments, stride), moments])
    return np.asarray(np.minimum(np.round((first - 1 + steps) * every_s, 9), end_s))


def _ratio(sums: Floats, counts: Floats) -> Floats:
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))
