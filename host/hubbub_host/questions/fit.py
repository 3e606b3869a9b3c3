"""The weights of a linear model: the least-squares fit of a group's rows so far.

For a filter that tracks generated data, the target is the true weights instead.
"""

import math
from typing import Any

import numpy as np

from hubbub_host.base.wording import nodes_named, rounded
from hubbub_host.judging.curves import Curves
from hubbub_host.judging.fit_targets import FitTargets
from hubbub_host.questions.question import Ending, ErrorAxis, Question
from hubbub_host.runlog.log import RunLog

_NEAR_WEIGHTED = 0.05  # Nodes judge their noise on a few rows, so their weights are rough.


class Fit(Question):
    name = "fit"
    noun = "a fit"
    takes_rows = is_vector = True
    sample_noun = "row"
    tolerance = 1e-2
    tolerance_text = f"{tolerance:.0%} of the target's mean square error"
    misfit_text = "excess mean square"
    misfit_column = "excess_mse_share"
    worst_error_text = "Worst weight error"
    component_text = "Weight of {}"
    compared_by = "msd_db"
    targets: FitTargets

    def __init__(self, log: RunLog) -> None:
        super().__init__(log)
        self.targets = FitTargets(log, self.tolerance)

    @staticmethod
    def columns(regressors: int) -> list[str]:
        return [f"w{index + 1}" for index in range(regressors)]

    @property
    def labels(self) -> list[str]:
        return self.meta.regressor_names

    @property
    def answer_text(self) -> str:
        return "least-squares fit"

    def summary(self, curves: Curves, misfit: float | None, diverged: bool) -> dict[str, float | None]:
        late_msd = float(curves.mean_square_deviation(curves.end_s / 2))
        return {
            "mse_ratio": None if misfit is None else self._mse_ratio(curves, misfit),
            "msd_db": 10 * math.log10(late_msd) if 0 < late_msd < math.inf and not diverged else None,
        }

    def _mse_ratio(self, curves: Curves, misfit: float) -> float | None:
        judged = ~np.isnan(curves.final_error)
        if not self.targets.is_exact[judged].any():
            return 1 + misfit
        worst = np.fmax.reduce(self.targets.mse_ratios(curves.final_estimate)[judged])
        return None if np.isnan(worst) else float(worst)

    def key_figure(self, summary: dict[str, Any]) -> tuple[str, str | None]:
        return "Late MSD (dB)", None if summary["msd_db"] is None else f"{summary['msd_db']:.1f}"

    def error_axis(self, quantity: str) -> ErrorAxis:
        """This error is a square, so it spans more decades. A filter that tracks is not meant to meet the tolerance."""
        tolerance = 0.0 if self.meta.tracks else self.tolerance
        return ErrorAxis("Added MSE / target's MSE", True, 16, tolerance, f"tolerance, {self.tolerance:.0%}")

    def show_misfit(self, misfit: float) -> str:
        return f"{100 * misfit:g}%"

    def verdict(self, ending: Ending) -> list[str]:
        goal = (
            "the true weights" if self.targets.follows_truth else f"the least-squares fit of the rows of {ending.who}"
        )
        if self.meta.tracks and ending.summary["msd_db"] is not None:
            return [*self._tracking(ending, goal), self._worst(ending)]
        if self.meta.algorithm.get("walk") == "learned" and ending.summary["converged_s"] is None:
            return [*self._noise_weighted(ending), self._worst(ending)]
        return [ending.headline(goal), *ending.when, self._worst(ending)]

    def _worst(self, ending: Ending) -> str:
        curves, floor = ending.curves, "the noise" if self.targets.follows_truth else "the least possible"
        ratio = ending.summary["mse_ratio"]
        mse = "" if ratio is None else f"the worst node's mean square error is {_above(ratio - 1)} {floor}, and "
        text = f"At the end {mse}no weight is off by more than {_rounded_up(ending.summary['error'])}."
        if self.targets.is_exact[np.nanargmax(curves.final_misfit)]:
            text += " The rows fit almost exactly, so the tolerance goes by 1e-8 of the usual values' variance."
        if excused := np.flatnonzero(curves.excused).tolist():
            text += f" These figures leave out {nodes_named(ending.names, excused)}, where there is no result."
        return text

    def _tracking(self, ending: Ending, goal: str) -> list[str]:
        curves, msd_db = ending.curves, ending.summary["msd_db"]
        late_msd = 10 ** (msd_db / 10)
        if curves.mean_square_deviation(0.75 * curves.end_s) < 0.4 * late_msd:
            progress = "Still approaching"
        else:
            progress = "Not close to" if late_msd > 0.1 * np.sum(self.targets.target[-1, 0] ** 2) > 0 else "Follows"
        near_s = float(curves.time_s[(curves.mean_square_deviation() <= 2 * late_msd).argmax()])
        return [
            f"{progress} {goal}, with a mean square deviation of {msd_db:.1f} dB.",
            "That is over the second half of the run.",
            f"It was first within 3 dB of that at {ending.time_and_cost(near_s)}.",
        ]

    def _noise_weighted(self, ending: Ending) -> list[str]:
        excess = self.targets.noise_weighted_misfit(ending.curves.final_estimate)
        return [
            f"{'Near' if excess <= _NEAR_WEIGHTED else 'Not near'} the noise-weighted fit of the rows of {ending.who}.",
            "The learned walk aims at that fit, which trusts quiet nodes more, and not at the plain least-squares one.",
            f"The worst node's weighted mean square error is {_above(excess)} the least possible.",
            "All other figures, the target and the error among them, are against the plain fit.",
        ]


def _above(excess: float) -> str:
    if excess >= 1:
        return f"{rounded(1 + excess)} times"
    return f"{100 * excess:.2g}% above" if excess >= 1e-5 else "less than 0.001% above"


def _rounded_up(value: float) -> str:
    unit = 10.0 ** (math.floor(math.log10(value)) - 1) if value else 1.0
    return f"{math.ceil(value / unit) * unit:.2g}"


QUESTION = Fit
