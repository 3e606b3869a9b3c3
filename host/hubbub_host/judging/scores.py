"""A user's own score of each estimate. It is worked out while their file is loaded, and the log keeps the numbers."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.judging.timed_rows import TimedRows, held_values
from hubbub_host.judging.truth import Health, TrueValues
from hubbub_host.runlog.log import RunLog
from hubbub_node.user import Group

if TYPE_CHECKING:
    from hubbub_host.judging.targets import Targets


Score = Callable[[int, Any, Group], float]  # Of a node's id, its estimate and its group.


class Scores:
    """Like the targets, it moves forward in time only. Without a function it gives what the log has stored."""

    def __init__(self, log: RunLog, function: Score | None, is_vector: bool) -> None:
        meta = log.meta
        self._function, self._is_vector = function, is_vector
        self._stored = TimedRows(log.own_scores) if log.own_scores.exists else None
        self._health = Health(meta)
        self._samples = None if meta.regressor_names or not function else TimedRows(log.samples)
        self._latest = np.full((len(log.names), len(meta.quantities)), np.nan)
        self._true_values = TrueValues(log) if self._samples and meta.truth else None
        self._true_weights = log.true_weights.array()
        self._positions, self._tracks = log.positions(), log.tracks.read()
        self._totals: list[tuple[float, float, int]] = []  # By moment: its time, the sum of its scores, their number.

    def catch_up(self, log: RunLog) -> None:
        if self._samples:
            self._samples.catch_up(log.samples)
        if self._true_values:
            self._true_values.rows.catch_up(log.true_values)

    def mean_after(self, time_s: float) -> float | None:
        late = [(total, count) for at_s, total, count in self._totals if at_s > time_s and count]
        return sum(total for total, _ in late) / sum(count for _, count in late) if late else None

    def of(self, time_s: Floats, node: Ints, estimates: Floats, targets: "Targets") -> Floats:
        """For some whole moments of the last batch. A node that is not healthy has no score."""
        moments_s, starts, moment = np.unique(time_s, return_index=True, return_inverse=True)
        is_judged = self._health.at(moments_s)[moment, node]
        scores = np.full(len(node), np.nan)
        if self._stored:
            rows = np.concatenate([np.empty((0, 3)), *self._stored.until(moments_s[-1])])
            if len(rows := rows[rows[:, 0] >= moments_s[0]]) == len(scores):
                scores = rows[:, 2].copy()
        elif self._function:
            for at_s, part in zip(moments_s.tolist(), np.split(np.arange(len(node)), starts[1:]), strict=True):
                scores[part] = self._worked_out(self._function, at_s, node[part].tolist(), estimates[part], targets)
        counts = is_judged & ~np.isnan(scores)
        sums = np.add.reduceat(np.where(counts, scores, 0), starts), np.add.reduceat(counts * 1, starts)
        self._totals += zip(moments_s.tolist(), sums[0].tolist(), sums[1].tolist(), strict=True)
        return np.where(is_judged, scores, np.nan)

    def _worked_out(
        self, function: Score, time_s: float, nodes: list[int], estimates: Floats, targets: "Targets"
    ) -> list[float]:
        moment, given = np.array([time_s]), dict(zip(nodes, estimates, strict=True))
        is_healthy, right = self._health.at(moment)[0], targets.at(time_s)
        readings = truth = np.empty((0, 1))
        if self._samples:
            readings = self._latest = held_values(self._latest, 1, self._samples.by_moment(moment))[0][-1]
        if self._true_values:
            truth = self._true_values.at(moment)[0]
        elif len(self._true_weights):
            row = np.searchsorted(self._true_weights[:, 0], time_s, side="right") - 1
            truth = np.tile(self._true_weights[row, 1:], (targets.count, 1))
        places = dict(enumerate(map(tuple, self._tracks.at(time_s).tolist()))) if self._tracks else self._positions
        scores: dict[int, float] = {}
        for members in targets.groups.members:
            known = {node: given[node] for node in members if node in given and not np.isnan(given[node]).all()}
            group = Group()
            group.time_s, group.nodes = time_s, list(members)
            group.healthy = [node for node in members if is_healthy[node]]
            group.estimates = {node: _plain(estimate, self._is_vector) for node, estimate in known.items()}
            group.readings = _by_node(readings, members, readings.shape[1] > 1)
            group.truth = _by_node(truth, members, truth.shape[1] > 1 or bool(len(self._true_weights)))
            group.positions = {node: places[node] for node in members if node in self._positions}
            group.target = _plain(right[members[0]], self._is_vector)
            scores |= {node: function(node, group.estimates[node], group) for node in group.healthy if node in known}
        return [scores.get(node, np.nan) for node in nodes]


def _by_node(values: Floats, members: list[int], is_list: bool) -> dict[int, Any]:
    known = (node for node in members if node < len(values) and not np.isnan(values[node]).all())
    return {node: _plain(values[node], is_list) for node in known}


def _plain(numbers: Floats, is_list: bool) -> Any:
    plain = [None if number != number else number for number in numbers.tolist()]
    return plain if is_list else plain[0]
