"""Which of its rows each node gets, and when."""

from collections.abc import Iterator

import numpy as np

from hubbub_host.planning.plan import Plan
from hubbub_node.maths.fixed import COUNTER_MASK, ONE

Sample = list[int]
_ROWS_AT_ONCE = 10_000


class Feeder:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        count = len(plan.problem.names)
        sizes = np.bincount(plan.problem.node, minlength=count)
        self._rows = np.split(np.argsort(plan.problem.node, kind="stable"), np.cumsum(sizes)[:-1])
        self._arrived: list[int] = [0] * count if plan.problem.time_s is not None else sizes.tolist()
        self._given = [0] * count  # Since the node's boot.
        self._next = [0] * count
        self._typed: dict[int, Sample] = {}
        self._sensed: dict[int, list[Sample]] = {}

    def timed_rows(self) -> Iterator[tuple[float, int, Sample]]:
        """(time_s, node, sample) for rows that have times. Call `arrive` when each one's time has come."""
        problem = self._plan.problem
        if problem.time_s is not None:
            for start in range(0, len(problem.time_s), _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                columns = problem.time_s[rows], problem.node[rows], self._plan.samples[rows]
                yield from zip(*(column.tolist() for column in columns), strict=True)

    def arrive(self, node: int) -> None:
        self._arrived[node] += 1
        self._typed.pop(node, None)

    def add_row(self, node: int, sample: Sample) -> None:
        """A row that a real sensor has just given."""
        self._typed.pop(node, None)
        if self._plan.setup.feed == "all":
            self._sensed.setdefault(node, []).append(sample)
        elif self._plan.setup.feed == "latest":
            self._sensed[node] = [sample]

    def replace_reading(self, node: int, sample: Sample) -> None:
        """A reading from outside the plan, which holds until the node's next row."""
        self._typed[node] = sample

    def rows_at_boot(self, node: int) -> Iterator[Sample]:
        """What a node with empty RAM needs: its current reading, or for a fit all its rows so far."""
        self._given[node] = 0
        if node in self._typed:
            return iter([self._typed[node]])
        if node in self._sensed:
            return iter(self._sensed[node][:])
        feed, end = self._plan.setup.feed, self._arrived[node]
        first = {"all": 0, "latest": max(0, end - 1), "asked": end}[feed]
        return (self._plan.samples[row].tolist() for row in self._rows[node][first:end])

    def rows_wanted(self, node: int, total: int) -> list[Sample]:
        """The node's next rows, starting over at the end, up to `total` since its boot."""
        count = (total - self._given[node]) & COUNTER_MASK
        if count >= ONE:  # An old request, repeated.
            return []
        rows = self._rows[node].take(range(self._next[node], self._next[node] + count), mode="wrap")
        self._given[node], self._next[node] = total, (self._next[node] + count) % len(self._rows[node])
        samples: list[Sample] = self._plan.samples[rows].tolist()
        return samples
