"""Several statistics of a group's latest readings, for each of one or more quantities."""

import numpy as np

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.statistics import share_of
from hubbub_host.questions.readings import ReadingTargets
from hubbub_host.questions.several import SeveralAnswers
from hubbub_host.runlog.log import RunLog
from hubbub_node.algorithms.statistics.percentile import WHOLE


class Statistics(SeveralAnswers):
    name = "statistics"

    def __init__(self, log: RunLog) -> None:
        super().__init__(log)
        self.statistics = log.meta.algorithm["statistics"]
        self.targets = StatisticsTargets(log, self.tolerance, self.statistics)


class StatisticsTargets(ReadingTargets):
    def __init__(self, log: RunLog, tolerance: float, statistics: list[str]) -> None:
        super().__init__(log, tolerance, len(statistics))
        self._statistics = statistics
        self._is_count = np.tile([name == "count" for name in statistics], len(log.meta.quantities))

    def misfits(self, nodes: Ints, deviations: Floats, moments: Ints | int = -1) -> Floats:
        """A count is off by its own error."""
        return np.where(self._is_count, np.abs(deviations), super().misfits(nodes, deviations, moments))

    def beyond_data(self, errors: Floats, misfits: Floats) -> bool:
        return False  # Statistics of a table cannot diverge.

    def _answers(self, held: Floats, lowest: Floats) -> Floats:
        answers = np.empty((*lowest.shape, len(self._statistics)))
        for label, group in enumerate(self.groups.members):
            ordered = np.sort(held[:, group], axis=1)
            count = np.count_nonzero(~np.isnan(ordered), axis=1)
            answers[:, label] = np.column_stack([_statistic(name, ordered, count) for name in self._statistics])
        return answers

    def _magnitudes(self, low: Floats, high: Floats, targets: Floats, centre: float) -> Floats:
        """A rank's answer is as coarse as the readings next to it, whatever the others are."""
        is_summed = [name in ("mean", "std") for name in self._statistics]
        return np.where(is_summed, super()._magnitudes(low, high, targets, centre), 2 * np.abs(targets - centre))


def _statistic(name: str, ordered: Floats, count: Ints) -> Floats:
    """For each row of rising readings, whose first `count` are numbers."""
    if name == "count":
        return count.astype(float)
    rows, last = np.arange(len(ordered)), np.maximum(count - 1, 0)
    share = {"min": 0, "max": WHOLE}.get(name, share_of(name))
    if share is not None:
        place, rest = np.divmod(last * share, WHOLE)
        below, above = ordered[rows, place], ordered[rows, place + (rest > 0)]
        return np.asarray(below + (above - below) * rest / WHOLE)
    cut, places = (count // 10 * (name == "trimmed_mean"))[:, None], np.arange(ordered.shape[1])
    is_used = (cut <= places) & (places < count[:, None] - cut)
    middle, used = ordered[rows, last // 2], np.maximum(is_used.sum(axis=1), 1)
    apart = np.where(is_used, ordered - middle[:, None], 0)  # Keeps a large offset exact.
    mean = apart.sum(axis=1) / used
    if name == "std":
        variance = np.where(is_used, (apart - mean[:, None]) ** 2, 0).sum(axis=1) / used
        return np.where(count > 0, np.sqrt(variance), np.nan)
    return np.asarray(middle + mean)


QUESTION = Statistics
