"""The measures by which runs are drawn and compared, and their axes."""

from typing import NamedTuple

import numpy as np

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.arrays import Floats
from hubbub_host.base.names import short
from hubbub_host.base.units import with_unit
from hubbub_host.questions.question import ErrorAxis
from hubbub_host.report.chart import PAGE, Axis, View
from hubbub_host.report.layers import decades


class Measure(NamedTuple):
    """The one number by which runs of a question are compared. The question's `compared_by` is its column."""

    column: str
    theory_column: str
    line_label: str
    is_msd: bool  # The mean square deviation, drawn in decibels; or else the worst node's error.

    def drawn(self, values: Floats) -> Floats:
        return decibels(values) if self.is_msd else values


_MEASURES = (Measure("worst_error", "theory", "worst node", False), Measure("msd_db", "theory_db", "measured", True))


def measure_of(outcome: Outcome) -> Measure:
    return next(measure for measure in _MEASURES if measure.column == outcome.question.compared_by)


def error_axis(outcome: Outcome) -> ErrorAxis:
    return outcome.question.error_axis(short(with_unit(outcome.meta.value_name), 32))


def headline(outcome: Outcome, view: View = PAGE) -> Floats:
    """For each bin, the run's measure, not yet in decibels."""
    curves, nodes = outcome.curves, view.chosen(outcome)
    if measure_of(outcome).is_msd:
        rows = curves.rows[:, nodes].sum(axis=1)
        values = curves.squares[:, nodes].sum(axis=1) / np.where(rows > 0, rows, np.nan)
    else:
        values = np.fmax.reduce((curves.misfit if error_axis(outcome).shows_misfit else curves.error)[:, nodes], axis=1)
    return np.where(curves.spoiled[:, nodes].any(axis=1), np.nan, values)


def headline_axis(outcome: Outcome, values: Floats, *also: float) -> Axis:
    if measure_of(outcome).is_msd:
        return Axis("Mean square deviation (dB)")
    return Axis(error_axis(outcome).label, decades(values, *also), log=True)


def airtime_axis(airtime_s: Floats) -> Axis:
    low, high = (float(airtime_s.min()), float(airtime_s.max())) if airtime_s.size else (0.1, 1.0)
    return Axis("Airtime of all nodes so far (s)", (low / 1.1, high * 1.1), log=True)


def airtime_spent(outcome: Outcome) -> Floats:
    """By the end of each bin."""
    traffic = outcome.traffic
    return np.asarray(traffic.airtime_by_s[np.searchsorted(traffic.marks_s, outcome.curves.time_s)])


def decibels(values: Floats) -> Floats:
    return 10 * np.log10(np.where(values > 0, values, np.nan))


def theory_line(outcome: Outcome) -> Floats | None:
    """What theory says of the headline, at the ends of the bins."""
    curve = outcome.prediction.msd_curve if measure_of(outcome).is_msd else outcome.prediction.error_curve
    if curve is None or not len(curve[0]) or outcome.diverged:
        return None
    logs = np.interp(outcome.curves.time_s, curve[0], np.log(np.maximum(curve[1], 1e-300)), left=np.nan, right=np.nan)
    return np.asarray(np.exp(logs))
