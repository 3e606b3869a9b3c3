"""Several statistics of a group's latest readings, for each of one or more quantities."""

from typing import Any

import numpy as np

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.limits import STATISTICS_MAX
from hubbub_host.base.statistics import share_of
from hubbub_host.base.wording import listed, to_digits
from hubbub_host.judging.curves import Curves
from hubbub_host.questions.question import Ending, ErrorAxis
from hubbub_host.questions.readings import ReadingsQuestion, ReadingTargets
from hubbub_host.runlog.log import RunLog
from hubbub_host.runlog.meta import Meta
from hubbub_node.algorithms.statistics.percentile import WHOLE

_WORDS = {"trimmed_mean": "trimmed mean"}


class Statistics(ReadingsQuestion):
    name = goal = "statistics"
    noun = "statistics"
    is_vector = True
    tolerance_text = f"{ReadingsQuestion.tolerance:g} of the spread in each statistic"
    misfit_text = "over its quantity's spread"
    components_drawn = STATISTICS_MAX
    worst_error_text = "Worst error of any statistic"

    def __init__(self, log: RunLog) -> None:
        super().__init__(log)
        self.statistics: list[str] = log.meta.algorithm["statistics"]
        self.targets = StatisticsTargets(log, self.tolerance, self.statistics)

    @classmethod
    def target_columns(cls, meta: Meta) -> list[str]:
        return [f"target_{name}" for name in meta.columns]

    @property
    def labels(self) -> list[str]:
        return [f"{quantity} {_WORDS.get(name, name)}" for quantity in self.meta.quantities for name in self.statistics]

    @property
    def answer_text(self) -> str:
        return listed([_WORDS.get(name, name) for name in self.statistics])

    def summary(self, curves: Curves, misfit: float | None, diverged: bool) -> dict[str, Any]:
        errors = np.fmax.reduce(np.abs(curves.final_estimate - self.targets.of_node), axis=0)
        statistics = {
            column: {"target": _number(target), "error": _number(error)}
            for column, target, error in zip(self.meta.columns, self.targets.aim[-1, 0], errors, strict=True)
        }
        return super().summary(curves, misfit, diverged) | {"statistics": statistics}

    def key_figure(self, summary: dict[str, Any]) -> tuple[str, str | None]:
        share = summary["error_over_spread"]
        return "Error over spread", None if share is None else f"{share:.2g}"

    def verdict(self, ending: Ending) -> list[str]:
        summary = ending.summary
        worst = int(np.nanargmax(np.fmax.reduce(self._final_misfits(ending.curves), axis=0)))
        error = summary["statistics"][self.meta.columns[worst]]["error"]
        label, is_count = self.labels[worst], self.statistics[worst % len(self.statistics)] == "count"
        share = "" if is_count else f" ({summary['error_over_spread']:.2g} of the spread)"
        off = f"has no {label} yet" if error is None else f"is off by {error:.2g} in {label}{share}"
        return [
            ending.headline(f"the {self.answer_text} of {ending.who}"),
            *(self._in_words(index) for index in range(len(self.meta.quantities))),
            *ending.when,
            f"At the end the worst node {off}.",
        ]

    def error_axis(self, quantity: str) -> ErrorAxis:
        return ErrorAxis("Worst statistic's error over the spread", True, 10, self.tolerance, f"{self.tolerance:g}")

    def _final_misfits(self, curves: Curves) -> Floats:
        nodes = np.arange(self.targets.count)
        deviations = self.targets.deviations(curves.final_estimate, self.targets.target[-1, self.targets.groups.label])
        return np.nan_to_num(self.targets.misfits(nodes, deviations))

    def _in_words(self, index: int) -> str:
        quantity, count = self.meta.quantities[index], len(self.statistics)
        targets = self.targets.target[-1, 0, index * count : (index + 1) * count].tolist()
        spread = self.targets.spreads[index]
        if np.isnan(spread):
            return f"No node has a reading of {quantity}."
        parts = [
            f"{_WORDS.get(name, name)} {f'{target:,.0f}' if name == 'count' else to_digits(target, spread * 1e-4)}"
            for name, target in zip(self.statistics, targets, strict=True)
        ]
        return f"Of {'the readings' if quantity == 'value' else quantity}: {', '.join(parts)}."


class StatisticsTargets(ReadingTargets):
    def __init__(self, log: RunLog, tolerance: float, statistics: list[str]) -> None:
        super().__init__(log, tolerance, len(statistics))
        self._statistics = statistics
        self._is_count = np.tile([name == "count" for name in statistics], len(log.meta.quantities))

    def has_result(self, estimates: Floats) -> np.ndarray:
        return np.asarray(~np.isnan(estimates).all(axis=1))

    def deviations(self, estimates: Floats, targets: Floats) -> Floats:
        """Where a group has no reading of a quantity, no number is the right answer."""
        is_right = np.isnan(estimates) & np.isnan(targets) & self.has_result(estimates)[:, None]
        return np.where(is_right, 0, estimates - targets)

    def misfits(self, nodes: Ints, deviations: Floats, moments: Ints | int = -1) -> Floats:
        """A count is off by its own error. To have a number where there is none, or the reverse, is to be off by 1."""
        misfits = np.where(self._is_count, np.abs(deviations), super().misfits(nodes, deviations, moments))
        lacks = np.isnan(deviations)
        return np.where(lacks & ~lacks.all(axis=1, keepdims=True), 1, np.where(deviations == 0, 0, misfits))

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


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


QUESTION = Statistics
