"""The right answer for each node at each moment, from the logged samples. Each question says how to work it out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.judging.groups import Groups
from hubbub_host.judging.scores import Scores
from hubbub_host.judging.timed_rows import TimedRows
from hubbub_host.judging.truth import Health
from hubbub_host.judging.wild import WildReadings
from hubbub_host.runlog.log import RunLog

DIVERGED_ABOVE = 10  # Times the size of the data themselves.
_CELLS_AT_ONCE = 1_000_000


class Targets(ABC):
    """Moves forward in time only, a batch of moments at once. Its properties are those of the last moment.

    The arrays of a batch go by moment and group. One further group, which has no target, holds the stopped nodes.
    `target` is the answer from what was read. Where the run has a hidden truth, `truth` is the answer from that.
    """

    follows_truth = False  # Whether `target` is the truth itself.

    def __init__(self, log: RunLog, width: int, tolerance: float, groups: Groups | None = None) -> None:
        self.tolerance = tolerance  # Of the misfit.
        self.groups = groups or Groups(log)
        self.is_logged_at_start = log.meta.is_in_rounds  # So time 0 needs a bin of its own.
        self.hidden = log.meta.truth
        self.health = Health(log.meta)
        self.scores: Scores | None = None  # Where the user's own score replaces the error and the misfit.
        self.wild = WildReadings()
        self.count, self.width = len(log.names), width
        self.moments_max = max(1, _CELLS_AT_ONCE // (self.count * width**2))  # In one batch.
        self._samples = TimedRows(log.samples)
        self._members: list[list[int]] | None = None
        self.healthy = np.ones((1, self.count), dtype=bool)  # By moment and node: its sensor has no fault.
        self._clear(1)

    @property
    def next_change_s(self) -> float:
        return min(self._samples.next_s, self.groups.next_change_s)

    @property
    def aim(self) -> Floats:
        """What the run is judged against: `target` or `truth`."""
        return self.truth if self.hidden and self.hidden.is_target else self.target

    @property
    def of_node(self) -> Floats:
        """A row for each node, NaN where it has no target."""
        return np.asarray(self.aim[-1, self.groups.label])

    @property
    def unsound(self) -> np.ndarray:
        """For each node: a clipped reading is at work in its group."""
        return np.asarray(self.clipped[-1, self.groups.label])

    def at(self, time_s: float) -> Floats:
        """As `of_node`, for one of the moments of the last batch."""
        return np.asarray(self.aim[np.searchsorted(self._moments_s, time_s), self.groups.label])

    def truth_at(self, time_s: float) -> Floats:
        return np.asarray(self.truth[np.searchsorted(self._moments_s, time_s), self.groups.label])

    def catch_up(self, log: RunLog) -> None:
        """For a log that is still growing: take in all its rows so far, and leave no query open."""
        self.groups.catch_up(log)
        self._samples.catch_up(log.samples)
        if self.scores:
            self.scores.catch_up(log)

    def advance(self, time_s: float) -> None:
        self.solve(np.array([time_s], dtype=float))

    def batches(self, moments_s: Floats) -> Iterator[slice]:
        """Solve these rising times a batch at once, and give each batch's place among them."""
        first = 0
        while first < len(moments_s):
            self.groups.advance(moments_s[first])
            last = min(int(np.searchsorted(moments_s, self.groups.next_change_s)), first + self.moments_max)
            self.solve(moments_s[first:last])
            yield slice(first, last)
            first = last

    def solve(self, moments_s: Floats) -> None:
        """Work out the targets at these rising times, between which the groups must not change."""
        self.groups.advance(moments_s[0])
        self._moments_s = moments_s
        self._clear(len(moments_s))
        if self.groups.members is not self._members:
            self._members = self.groups.members
            self._order = np.array([node for group in self._members for node in group], dtype=np.int64)
            self._starts = np.flatnonzero(np.diff(self.groups.label[self._order], prepend=-1))
            self._regrouped()
        self._solve(moments_s, self._samples.by_moment(moments_s))
        if self.hidden:
            self.healthy = self.health.at(moments_s)
            self._solve_truth(moments_s)

    @abstractmethod
    def misfit(self, nodes: Ints, deviations: Floats, moments: Ints | int = -1) -> Floats:
        """Each estimate's error as a plain number, comparable between runs."""

    def has_result(self, estimates: Floats) -> np.ndarray:
        return np.asarray(np.isfinite(estimates).all(axis=1))

    def deviations(self, estimates: Floats, targets: Floats) -> Floats:
        return estimates - targets

    def determined(self, nodes: Ints, deviations: Floats, moments: Ints) -> Floats:
        """The deviations, less any part that the data leave open."""
        return deviations

    def beyond_reach(self, nodes: Ints, misfits: Floats, moments: Ints) -> np.ndarray:
        """Whether the nodes' arithmetic, as it is scaled, explains these misfits. NaN is a saturated estimate's."""
        return np.zeros(len(nodes), dtype=bool)

    @abstractmethod
    def beyond_data(self, errors: Floats, misfits: Floats) -> bool:
        """Whether any of these estimates, one for each node, is far outside all that the data could explain."""

    def _regrouped(self) -> None:  # noqa: B027
        """Called when the groups have changed."""

    @abstractmethod
    def _solve(self, moments_s: Floats, arrivals: Iterator[tuple[Ints, Floats]]) -> None:
        """`arrivals` are samples, each with the first moment at which it counts."""

    @abstractmethod
    def _solve_truth(self, moments_s: Floats) -> None:
        """Fill `truth`."""

    def _clear(self, moments: int) -> None:
        shape = moments, len(self.groups.members) + 1
        self.target = np.full((*shape, self.width), np.nan)
        self.truth = self.target.copy() if self.hidden else self.target[:0]
        self.clipped = np.zeros(shape, dtype=bool)
        self._size = np.full(shape, np.nan)  # The spread, or the target's own mean square error.
