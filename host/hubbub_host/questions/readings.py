"""The base of every question whose answer is worked out from the latest readings of a group."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.outliers import sound_range
from hubbub_host.base.wide import STEP_SHARE
from hubbub_host.base.wording import to_digits
from hubbub_host.judging.curves import Curves
from hubbub_host.judging.targets import DIVERGED_ABOVE, Targets
from hubbub_host.judging.timed_rows import held_values
from hubbub_host.judging.truth import TrueValues
from hubbub_host.questions.question import Ending, ErrorAxis, Question
from hubbub_host.runlog.log import RunLog
from hubbub_node.maths.wide import LINEAR

_ROUNDING_STEPS = 2000  # Of the nodes' integers. It stands in for the spread where all readings are equal.


class ReadingTargets(Targets):
    """The misfit is the error over the spread: a group's highest reading less its lowest, wild ones apart.

    The target has `each` numbers for each quantity.
    """

    def __init__(self, log: RunLog, tolerance: float, each: int = 1) -> None:
        quantities = len(log.meta.quantities)
        self._each, self._quantities = each, quantities
        super().__init__(log, quantities * each, tolerance)
        self._scaling, (low, high) = log.meta.scaling, log.samples.extent()
        self._extent = high - low or abs(high) or 1.0
        self._least_spreads = _ROUNDING_STEPS / np.diag(self._scaling.encoder)
        self._least_spreads[0] = min(self._least_spreads[0], self._extent)
        self._is_robust = log.meta.has_robust_spread
        self._latest = np.full((self.count, quantities), np.nan)
        self._true_values = TrueValues(log) if self.hidden else None

    @property
    def spreads(self) -> Floats:
        """Of the largest group, for each quantity."""
        return np.asarray(self._spreads[-1, 0]) if self.groups.members else np.zeros(self._quantities)

    @property
    def spread(self) -> float:
        return float(self.spreads[0])

    def catch_up(self, log: RunLog) -> None:
        super().catch_up(log)
        if self._true_values:
            self._true_values.rows.catch_up(log.true_values)

    def misfit(self, nodes: Ints, deviations: Floats, moments: Ints | int = -1) -> Floats:
        return np.asarray(self.misfits(nodes, deviations, moments).max(axis=1))

    def misfits(self, nodes: Ints, deviations: Floats, moments: Ints | int = -1) -> Floats:
        """For each number of each estimate. To have one where there is none, or the reverse, is to be off by 1."""
        misfits = np.abs(deviations) / self._divisors[moments, self.groups.label[nodes]]
        if self.width == 1:
            return np.asarray(misfits)
        lacks = np.isnan(deviations)
        return np.where(lacks & ~lacks.all(axis=1, keepdims=True), 1, np.where(deviations == 0, 0, misfits))

    def has_result(self, estimates: Floats) -> np.ndarray:
        return np.asarray(~(np.isnan(estimates).all(axis=1) | np.isinf(estimates).any(axis=1)))

    def deviations(self, estimates: Floats, targets: Floats) -> Floats:
        """Where a group has no reading of a quantity, no number is the right answer."""
        is_right = np.isnan(estimates) & np.isnan(targets) & self.has_result(estimates)[:, None]
        return np.where(is_right, 0, estimates - targets)

    def beyond_data(self, errors: Floats, misfits: Floats) -> bool:
        is_far = errors > DIVERGED_ABOVE * self._extent  # The extent is the first quantity's.
        return bool(np.any(is_far & (misfits > DIVERGED_ABOVE) if self._quantities > 1 else is_far))

    @abstractmethod
    def _answers(self, held: Floats, lowest: Floats) -> Floats:
        """One quantity's targets, by moment and group. `held` has the readings by moment and node, NaN for none."""

    def _clear(self, moments: int) -> None:
        super()._clear(moments)
        self._spreads = np.full((*self._size.shape, self._quantities), np.nan)
        self._divisors = self.target.copy()

    def _solve(self, moments_s: Floats, arrivals: Iterator[tuple[Ints, Floats]]) -> None:
        held, firsts, latest = held_values(self._latest, len(moments_s), arrivals)
        self._latest = held[-1].copy()
        spans_s = np.column_stack([moments_s[firsts], moments_s[np.r_[firsts[1:], 0] - 1]])
        for quantity in range(self._quantities if len(self._order) else 0):
            own, columns = held[:, :, quantity], slice(quantity * self._each, (quantity + 1) * self._each)
            low, high = (extreme.reduceat(own[:, self._order], self._starts, axis=1) for extreme in (np.fmin, np.fmax))
            target = self._answers(own, low).reshape(*low.shape, self._each)
            spread = self._spread(*self._sound_ranges(quantity, spans_s, own, low, high), target[:, :, 0])
            divisors = spread[:, :, None]
            if (spread == 0).any():  # Such as a lone node's. The whole network's spread serves for it.
                overall = (
                    np.subtract(*sound_range(own)[::-1])
                    if self._is_robust
                    else np.fmax.reduce(high, axis=1) - np.fmin.reduce(low, axis=1)
                )
                overall = np.where(overall > 0, overall, self._least_spreads[quantity])
                divisors = np.where(divisors > 0, divisors, overall[:, None, None])
            if self._scaling.wide:  # What a wild reading enters cannot be finer than its word.
                size = self._magnitudes(low, high, target, self._scaling.centre[quantity])
                is_wild = size * self._scaling.encoder[quantity, quantity] > LINEAR
                divisors = np.maximum(divisors, np.where(is_wild, size * STEP_SHARE * _ROUNDING_STEPS, 0))
            self.target[:, :-1, columns], self._divisors[:, :-1, columns] = target[latest], divisors[latest]
            self._spreads[:, :-1, quantity] = spread[latest]
            least, most = self._scaling.range_of(quantity)
            self.clipped[:, :-1] |= ((low < least) | (high > most))[latest]

    def _sound_ranges(
        self, quantity: int, spans_s: Floats, held: Floats, low: Floats, high: Floats
    ) -> tuple[Floats, Floats]:
        """`low` and `high` without the wild readings, which are noted."""
        low, high = low.copy(), high.copy()
        for label, group in enumerate(self.groups.members):
            if len(group) > 2:
                own = held[:, group]
                least, most = sound_range(own)
                if (least > low[:, label]).any() or (most < high[:, label]).any():
                    self.wild.add(quantity, group, spans_s, own, least, most)
                    is_apart = (most > least) & self._is_robust  # Otherwise there would be no spread to judge by.
                    low[is_apart, label], high[is_apart, label] = least[is_apart], most[is_apart]
        return low, high

    def _solve_truth(self, moments_s: Floats) -> None:
        """The same question, of the true values at the group's healthy nodes."""
        assert self._true_values
        true = np.where(self.healthy[:, :, None], self._true_values.at(moments_s), np.nan)
        for quantity in range(self._quantities if len(self._order) else 0):
            own = true[:, :, quantity]
            low = np.fmin.reduceat(own[:, self._order], self._starts, axis=1)
            columns = slice(quantity * self._each, (quantity + 1) * self._each)
            self.truth[:, :-1, columns] = self._answers(own, low).reshape(*low.shape, self._each)

    def _spread(self, low: Floats, high: Floats, target: Floats) -> Floats:
        return high - low

    def _magnitudes(self, low: Floats, high: Floats, targets: Floats, centre: float) -> Floats:
        """How far from the centre of the scale the readings lie that enter each target."""
        return np.asarray(np.maximum(high - centre, centre - low)[:, :, None])


class FunctionTargets(ReadingTargets):
    """Any function of the list of a group's readings. It may lie outside them, so the spread takes it in too."""

    def __init__(self, log: RunLog, tolerance: float, function: Callable[[list[float]], float]) -> None:
        super().__init__(log, tolerance)
        self._function = function

    def beyond_data(self, errors: Floats, misfits: Floats) -> bool:
        return super().beyond_data(errors, misfits) and bool(np.any(misfits > DIVERGED_ABOVE))

    def _answers(self, held: Floats, lowest: Floats) -> Floats:
        answers = np.empty_like(lowest)
        for label, group in enumerate(self.groups.members):
            own = held[:, group]
            is_new = np.r_[True, ~((own[1:] == own[:-1]) | np.isnan(own[1:]) & np.isnan(own[:-1])).all(axis=1)]
            known = (readings[~np.isnan(readings)].tolist() for readings in own[is_new])
            found = np.array([self._function(readings) if readings else np.nan for readings in known])
            answers[:, label] = found[np.cumsum(is_new) - 1]
        return answers

    def _spread(self, low: Floats, high: Floats, target: Floats) -> Floats:
        return np.asarray(np.fmax(high, target) - np.fmin(low, target))


class ReadingsQuestion(Question):
    """A subclass gives `name`, and sets `goal` and `targets`."""

    noun = "an average"
    takes_rows = is_vector = False
    sample_noun = "reading"
    tolerance = 1e-3
    tolerance_text = f"{tolerance:g} of the spread"
    misfit_text = "over the readings' spread"
    misfit_column = "error_over_spread"
    worst_error_text = "Worst error"
    component_text = "{}"
    compared_by = "worst_error"
    goal: str  # As in "the mean of 20 nodes".
    targets: ReadingTargets

    @staticmethod
    def columns(regressors: int) -> list[str]:
        return ["estimate"]

    @property
    def labels(self) -> list[str]:
        return [self.meta.value_name]

    @property
    def answer_text(self) -> str:
        return self.goal

    def summary(self, curves: Curves, misfit: float | None, diverged: bool) -> dict[str, float | None]:
        return {"error_over_spread": misfit}

    def key_figure(self, summary: dict[str, Any]) -> tuple[str, str | None]:
        return "Target", None if summary["target"] is None else to_digits(summary["target"], summary["error"] or 0)

    def verdict(self, ending: Ending) -> list[str]:
        summary, spread, groups = ending.summary, self.targets.spread, self.targets.groups.members
        has_value = summary["target"] is not None and (len(groups[0]) > 1 or len(groups) == 1)
        value = to_digits(summary["target"], spread * 1e-4) if has_value else None
        share = f" ({summary['error_over_spread']:.2g} of the spread)" if spread else ""
        tracked = ending.while_tracking(f"the {self.goal}")
        final = f"the {self.goal} is {value}, and " if tracked and value else ""
        return [
            ending.headline(f"the {self.goal} of {ending.who}", value),
            *tracked,
            *ending.when,
            f"At the end {final}{ending.worst} is off by {summary['error']:.2g}{share}{ending.beyond(self.tolerance)}.",
        ]

    def error_axis(self, quantity: str) -> ErrorAxis:
        label = "Error" if quantity == "value" else f"Error in {quantity}"
        tolerance_label = f"{self.tolerance:g} × {'final ' * self.meta.timed}spread"
        return ErrorAxis(label, False, 10, self.tolerance * self.targets.spread, tolerance_label)
