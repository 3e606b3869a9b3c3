"""An estimate that is a list of any meaning, whose target the user works out from all of a group's readings or rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.limits import STATISTICS_MAX
from hubbub_host.base.wording import to_digits
from hubbub_host.judging.curves import Curves
from hubbub_host.judging.targets import Targets
from hubbub_host.judging.timed_rows import TimedRows, held_values
from hubbub_host.judging.truth import TrueValues
from hubbub_host.questions.own.answers import Answers
from hubbub_host.questions.question import Ending, ErrorAxis, Question
from hubbub_host.runlog.log import RunLog
from hubbub_host.runlog.meta import Meta

_SHOWN_MAX = 6
_DIVERGED_ABOVE = 1e6  # Times the target's size. An algorithm may well start far from it.


class OwnList(Question):
    name = "own_list"
    noun = "a list of its own"
    takes_rows, is_vector = False, True
    sample_noun = "reading"
    tolerance = 1e-3
    tolerance_text = f"{tolerance:g} of the target's largest number"
    misfit_text = "over the target's largest number"
    misfit_column = "error_over_target"
    worst_error_text = "Worst error"
    component_text = "{}"
    components_drawn = STATISTICS_MAX // 4
    compared_by = "worst_error"

    def __init__(self, log: RunLog) -> None:
        super().__init__(log)
        self.answers = Answers(log, len(log.meta.columns))
        self.targets = (_RowTargets if self.takes_rows else _ReadingTargets)(log, self.tolerance, self.answers)

    @staticmethod
    def columns(regressors: int) -> list[str]:
        return [f"w{index + 1}" for index in range(regressors)]

    @classmethod
    def target_columns(cls, meta: Meta) -> list[str]:
        return [f"target_{name}" for name in meta.columns]

    @property
    def labels(self) -> list[str]:
        is_weights = self.meta.columns == self.columns(len(self.meta.regressor_names))
        return self.meta.regressor_names if is_weights else self.meta.columns

    @property
    def answer_text(self) -> str:
        return "target"

    def summary(self, curves: Curves, misfit: float | None, diverged: bool) -> dict[str, float | None]:
        return {self.misfit_column: misfit}

    def key_figure(self, summary: dict[str, Any]) -> tuple[str, str | None]:
        share = summary[self.misfit_column]
        return "Error over target", None if share is None else f"{share:.2g}"

    def verdict(self, ending: Ending) -> list[str]:
        summary = ending.summary
        numbers = zip(self.labels, self.targets.target[-1, 0, :_SHOWN_MAX].tolist(), strict=False)
        shown = ", ".join(f"{label} {to_digits(number, 0)}" for label, number in numbers)
        tracked = ending.while_tracking("its target")
        off = f"{summary['error']:.2g} in its worst number{ending.beyond(self.tolerance)}"
        return [
            ending.headline(f"the target of {ending.who}", labels=self.labels),
            *tracked,
            f"{'At the end the target' if tracked else 'That'} is {shown}{', ..' * (self.targets.width > _SHOWN_MAX)}.",
            *ending.when,
            f"At the end {ending.worst} is off by {off}.",
        ]

    def error_axis(self, quantity: str) -> ErrorAxis:
        return ErrorAxis("Worst error / target", True, 10, self.tolerance, f"tolerance, {self.tolerance:g}")


class OwnFit(OwnList):
    name = "own_fit"
    noun = "a fit of its own"
    takes_rows = True
    sample_noun = "row"


class _ListTargets(Targets):
    def __init__(self, log: RunLog, tolerance: float, answers: Answers) -> None:
        super().__init__(log, len(log.meta.columns), tolerance)
        self._answers = answers

    def misfit(self, nodes: Ints, deviations: Floats, moments: Ints | int = -1) -> Floats:
        size = np.abs(self.target[moments, self.groups.label[nodes]]).max(axis=1)
        return np.asarray(np.abs(deviations).max(axis=1) / np.where(size > 0, size, 1))

    def beyond_data(self, errors: Floats, misfits: Floats) -> bool:
        return bool(np.any(misfits > _DIVERGED_ABOVE))


class _ReadingTargets(_ListTargets):
    def __init__(self, log: RunLog, tolerance: float, answers: Answers) -> None:
        super().__init__(log, tolerance, answers)
        self._latest = np.full((self.count, len(log.meta.quantities)), np.nan)
        self._true_values = TrueValues(log) if self.hidden else None

    def catch_up(self, log: RunLog) -> None:
        super().catch_up(log)
        if self._true_values:
            self._true_values.rows.catch_up(log.true_values)

    def _solve(self, moments_s: Floats, arrivals: Iterator[tuple[Ints, Floats]]) -> None:
        held, _, latest = held_values(self._latest, len(moments_s), arrivals)
        self._latest = held[-1].copy()
        self.target[:, :-1] = self._of_groups(held)[latest]

    def _solve_truth(self, moments_s: Floats) -> None:
        assert self._true_values
        self.truth[:, :-1] = self._of_groups(
            np.where(self.healthy[:, :, None], self._true_values.at(moments_s), np.nan)
        )

    def _of_groups(self, held: Floats) -> Floats:
        found = [[self._of(state[group]) for group in self.groups.members] for state in held]
        return np.reshape(found, (len(held), len(self.groups.members), self.width))

    def _of(self, readings: Floats) -> list[float]:
        known = readings[~np.isnan(readings).all(axis=1)]

        def arguments() -> tuple[list[Any]]:
            rows = [[None if number != number else number for number in row] for row in known.tolist()]
            return (rows if known.shape[1] > 1 else [row[0] for row in rows],)

        return self._answers.of(known, arguments) if len(known) else [np.nan] * self.width


class _RowTargets(_ListTargets):
    """The function sees every row, so all are kept."""

    def __init__(self, log: RunLog, tolerance: float, answers: Answers) -> None:
        super().__init__(log, tolerance, answers)
        self._rows = [np.empty((0, 3 + len(log.meta.regressor_names)))] * 2  # As read, and without the sensors' faults.
        self._true_rows = TimedRows(log.true_values) if self.hidden and not log.meta.model else None
        self._true_weights = log.true_weights.array() if self.width == len(log.meta.regressor_names) else np.empty(0)

    def _solve(self, moments_s: Floats, arrivals: Iterator[tuple[Ints, Floats]]) -> None:
        self._fill(self.target, 0, moments_s, [rows for _, rows in arrivals])

    def _solve_truth(self, moments_s: Floats) -> None:
        if self._true_rows:
            self._fill(self.truth, 1, moments_s, list(self._true_rows.until(moments_s[-1])))
        elif len(self._true_weights):
            latest = np.searchsorted(self._true_weights[:, 0], moments_s, side="right") - 1
            self.truth[:, :-1] = self._true_weights[latest, None, 1:]

    def _fill(self, targets: Floats, which: int, moments_s: Floats, new: list[Floats]) -> None:
        self._rows[which] = rows = np.concatenate([self._rows[which], *new]) if new else self._rows[which]
        for label, group in enumerate(self.groups.members):
            own = rows[np.isin(rows[:, 1], group)]
            counts, latest = np.unique(np.searchsorted(own[:, 0], moments_s, side="right"), return_inverse=True)
            targets[:, label] = np.array([self._of(own[:count], [which, count, *group]) for count in counts])[latest]

    def _of(self, rows: Floats, case: list[int]) -> list[float]:
        if not len(rows):
            return [np.nan] * self.width
        return self._answers.of(np.array(case, dtype=float), lambda: (rows[:, 3:].copy(), rows[:, 2].copy()))
