"""The weights of a linear model: the least-squares fit of a group's rows so far.

For a filter that tracks, the target is the true weights instead, where those are known.
"""

import math
from typing import Any

import numpy as np

from hubbub_host.base.wording import nodes_named, rounded, rounded_up
from hubbub_host.judging.curves import Curves
from hubbub_host.judging.fit_targets import FitTargets
from hubbub_host.judging.predictions import score_predictions
from hubbub_host.questions.question import Ending, ErrorAxis, Question
from hubbub_host.questions.tracking import FOLLOWS, by_deviation, by_prediction, drift_in_words, progress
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
        self._true_msd = math.nan  # Of a fit, whose target is not the truth.

    @staticmethod
    def columns(regressors: int) -> list[str]:
        return [f"w{index + 1}" for index in range(regressors)]

    @property
    def labels(self) -> list[str]:
        return self.meta.regressor_names

    @property
    def answer_text(self) -> str:
        return "least-squares fit"

    def finish(self, log: RunLog, curves: Curves) -> None:
        if self.meta.timed and self.targets.groups.members:
            self.predictions = score_predictions(log, self.targets.groups.members[0], curves.end_s)
        if self.targets.has_true_weights and not self.targets.follows_truth:
            truth, late = log.true_weights.array(), curves.time_s > curves.end_s / 2
            weights = truth[np.searchsorted(truth[:, 0], curves.time_s[late], side="right") - 1, 1:]
            squares = np.square(curves.estimate[late] - weights[:, None, : self.targets.width]).sum(axis=2)
            self._true_msd = float(np.mean(squares[~np.isnan(squares)])) if not np.isnan(squares).all() else math.nan

    @property
    def _drift(self) -> tuple[float, float] | None:
        """A sensor's fault also contradicts earlier rows, but has its own words."""
        has_faults = self.meta.truth and self.meta.truth.faults
        return self.predictions.drift if self.predictions and not has_faults else None

    def summary(self, curves: Curves, misfit: float | None, diverged: bool) -> dict[str, float | None]:
        late_msd = float(curves.mean_square_deviation(curves.end_s / 2))
        summary = {
            "mse_ratio": None if misfit is None else self._mse_ratio(curves, misfit),
            "msd_db": None if diverged else _decibels(late_msd),
        }
        if self.targets.has_true_weights:
            true_msd = late_msd if self.targets.follows_truth else self._true_msd
            summary["true_msd_db"] = None if diverged else _decibels(true_msd)
        if found := self.predictions:
            nodes = found.late_mse(found.nodes)
            summary |= {
                "prediction_mse": nodes if math.isfinite(nodes) and not diverged else None,
                "central_prediction_mse": found.late_mse(found.central[:, found.best]),
                "central_forgetting": float(found.forgetting[found.best]),
                "drifts": bool(self._drift),
            }
        return summary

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

    def follows(self, curves: Curves) -> bool:
        if self.predictions and not self.targets.follows_truth:
            return self.predictions.is_close
        return progress(curves, self._target_power, self.predictions) == FOLLOWS

    @property
    def _target_power(self) -> float:
        return float(np.sum(self.targets.target[-1, 0] ** 2))

    def verdict(self, ending: Ending) -> list[str]:
        goal = (
            "the true weights" if self.targets.follows_truth else f"the least-squares fit of the rows of {ending.who}"
        )
        if self.meta.tracks and self.predictions and not self.targets.follows_truth:
            return by_prediction(self.predictions)
        if self.meta.tracks and ending.summary["msd_db"] is not None:
            return [*by_deviation(ending, goal, self._target_power, self.predictions), self._worst(ending)]
        headline, *rest = self._fitting(ending, goal)
        if (true_db := ending.summary.get("true_msd_db")) is not None and not self.meta.model:
            rest.append(f"In the second half, the mean square deviation from the true weights is {true_db:.1f} dB.")
        if not self._drift:
            return [headline, *rest]
        if not self.meta.truth:  # Otherwise the headline goes on to speak of the truth.
            joint = "and" if ending.summary["converged_s"] is None else "but"
            headline = f"{headline.replace('Converged to', 'Agreed on').removesuffix('.')}, {joint} the data drift."
        return [headline, *rest, drift_in_words(self._drift, bool(self.meta.own))]

    def _fitting(self, ending: Ending, goal: str) -> list[str]:
        if self.meta.algorithm.get("walk") == "learned" and ending.summary["converged_s"] is None:
            return [*self._noise_weighted(ending), self._worst(ending)]
        return [ending.headline(goal), *ending.when, self._worst(ending)]

    def _worst(self, ending: Ending) -> str:
        curves, floor = ending.curves, "the noise" if self.targets.follows_truth else "the least possible"
        ratio = ending.summary["mse_ratio"]
        mse = "" if ratio is None else f"the worst node's mean square error is {_above(ratio - 1)} {floor}, and "
        text = f"At the end {mse}no weight is off by more than {rounded_up(ending.summary['error']):.2g}."
        if self.targets.is_exact[np.nanargmax(curves.final_misfit)]:
            text += " The rows fit almost exactly, so the tolerance goes by 1e-8 of the usual values' variance."
        if excused := np.flatnonzero(curves.excused).tolist():
            text += f" These figures leave out {nodes_named(ending.names, excused)}, where there is no result."
        return text

    def _noise_weighted(self, ending: Ending) -> list[str]:
        excess = self.targets.noise_weighted_misfit(ending.curves.final_estimate)
        return [
            f"{'Near' if excess <= _NEAR_WEIGHTED else 'Not near'} the noise-weighted fit of the rows of {ending.who}.",
            "The learned walk aims at that fit, which trusts quiet nodes more, and not at the plain least-squares one.",
            f"The worst node's weighted mean square error is {_above(excess)} the least possible.",
            "All other figures, the target and the error among them, are against the plain fit.",
        ]


def _decibels(square: float) -> float | None:
    return 10 * math.log10(square) if 0 < square < math.inf else None


def _above(excess: float) -> str:
    if excess >= 1:
        return f"{rounded(1 + excess)} times"
    return f"{100 * excess:.2g}% above" if excess >= 1e-5 else "less than 0.001% above"


QUESTION = Fit
