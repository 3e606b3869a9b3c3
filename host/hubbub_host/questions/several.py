"""The base of every question with several answers from readings: one or more for each quantity."""

from typing import Any

import numpy as np

from hubbub_host.base.arrays import Floats, finite
from hubbub_host.base.limits import STATISTICS_MAX
from hubbub_host.base.wording import printable, to_digits
from hubbub_host.judging.curves import Curves
from hubbub_host.judging.tracking import Tracking
from hubbub_host.questions.question import Ending, ErrorAxis
from hubbub_host.questions.readings import ReadingsQuestion
from hubbub_host.runlog.meta import Meta

_WORDS = {"trimmed_mean": "trimmed mean"}


class SeveralAnswers(ReadingsQuestion):
    """A subclass gives `name`, and sets `statistics` and `targets`."""

    noun = "statistics"
    is_vector = True
    tolerance_text = f"{ReadingsQuestion.tolerance:g} of the spread in each statistic"
    misfit_text = "over its quantity's spread"
    components_drawn = STATISTICS_MAX
    worst_error_text = "Worst error of any statistic"
    statistics: list[str]  # What is asked of each quantity.

    @classmethod
    def target_columns(cls, meta: Meta) -> list[str]:
        return [f"target_{name}" for name in meta.columns]

    @property
    def labels(self) -> list[str]:
        return [f"{quantity} {_WORDS.get(name, name)}" for quantity in self.meta.quantities for name in self.statistics]

    @property
    def answer_text(self) -> str:
        *most, last = (_WORDS.get(name, name) for name in self.statistics)
        return f"{', '.join(most)} and {last}" if most else last

    def summary(self, curves: Curves, misfit: float | None, diverged: bool) -> dict[str, Any]:
        errors = np.fmax.reduce(np.abs(curves.final_estimate - self.targets.of_node), axis=0)
        statistics = {
            column: {"target": finite(target), "error": finite(error)}
            for column, target, error in zip(self.meta.columns, self.targets.aim[-1, 0], errors, strict=False)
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
        tracking = ending.tracking
        return [
            ending.headline(f"the {self.answer_text} of {ending.who}", labels=self.labels),
            *ending.while_tracking("that target"),
            *(self._in_words(index, tracking) for index in range(len(self.meta.quantities))),
            *ending.when,
            f"At the end {ending.worst} {off}{ending.beyond(self.tolerance) * (error is not None)}.",
        ]

    def error_axis(self, quantity: str) -> ErrorAxis:
        return ErrorAxis("Worst error / spread", True, 10, self.tolerance, f"tolerance, {self.tolerance:g}")

    def _final_misfits(self, curves: Curves) -> Floats:
        nodes = np.arange(self.targets.count)
        deviations = self.targets.deviations(curves.final_estimate, self.targets.target[-1, self.targets.groups.label])
        return np.nan_to_num(self.targets.misfits(nodes, deviations))

    def _in_words(self, index: int, tracking: Tracking | None) -> str:
        quantity, count = printable(self.meta.quantities[index]), len(self.statistics)
        targets = self.targets.target[-1, 0, index * count : (index + 1) * count].tolist()
        spread = self.targets.spreads[index]
        if np.isnan(spread):
            return f"No node has a reading of {quantity}."
        parts = [
            f"{_WORDS.get(name, name)} {f'{target:,.0f}' if name == 'count' else to_digits(target, spread * 1e-4)}"
            for name, target in zip(self.statistics, targets, strict=True)
        ]
        lead = f"Of {'the readings' if quantity == 'value' else quantity}"
        if not tracking:
            return f"{lead}: {', '.join(parts)}."
        errors = ", ".join(f"{error:.2g}" for error in tracking.rms[index * count : (index + 1) * count])
        return f"{lead} at the end: {', '.join(parts)}. RMS error{'s' * (count > 1)} while tracking: {errors}."
