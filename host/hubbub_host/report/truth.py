"""How far the nodes are from a hidden truth, beside how far they are from what they read."""

import numpy as np

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.arrays import Floats
from hubbub_host.judging.curves import Curves
from hubbub_host.report.chart import PAGE, Axis, Chart, Layer, Level, Line, View
from hubbub_host.report.layers import decades
from hubbub_host.report.style import MUTED, TRUTH_COLOUR
from hubbub_host.report.time_axis import over_time, time_columns

_DECADES = 4


def truth_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    if not outcome.curves.both or not outcome.meta.truth or outcome.diverged:
        return None
    time_s, tolerance = outcome.curves.time_s, outcome.meta.truth.tolerance
    read, true = (_rms(curves, view.chosen(outcome)) for curves in outcome.curves.both)
    if np.isnan(true).all():
        return None
    layers: list[Layer] = [Line(time_s, true, colour=TRUTH_COLOUR, width=1.5, label="from the truth")]
    if not (outcome.targets.follows_truth or outcome.targets.scores):
        label = f"from the {outcome.question.answer_text} of what was read"
        layers.insert(0, Line(time_s, read, opacity=0.6, width=0.8, label=label))
        layers.append(Level(tolerance, colour=MUTED, dash=":", width=1.5, label=f"tolerance, {tolerance:.3g}"))
    tolerance *= len(layers) > 1
    y = Axis(
        "RMS distance", decades(np.r_[true, np.fmax(read, np.nanmin(true) / 10)], tolerance, most=_DECADES), log=True
    )
    return Chart(
        [over_time(outcome, y, layers)],
        lambda: [*time_columns(outcome, time_s), ("truth_rms_error", true), ("agreement_rms_error", read)],
        caption="The distance from the truth, over the healthy nodes." * (len(layers) == 1),
    )


def _rms(curves: Curves, nodes: list[int]) -> Floats:
    rows = curves.rows[:, nodes].sum(axis=1)
    return np.asarray(np.sqrt(curves.squares[:, nodes].sum(axis=1) / np.where(rows > 0, rows, np.nan)))
