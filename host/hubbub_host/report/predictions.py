"""The error of predicting each row before it is used."""

import numpy as np

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.names import short
from hubbub_host.base.units import with_unit
from hubbub_host.report.chart import PAGE, Axis, Chart, Layer, Line, View
from hubbub_host.report.layers import decades
from hubbub_host.report.style import COLOURS, INK, MUTED
from hubbub_host.report.time_axis import over_time, time_columns

_POINTS_MAX = 100
_ROWS_A_POINT = 20


def prediction_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    found = outcome.question.predictions
    if found is None or outcome.diverged or not (outcome.meta.tracks or found.drift):
        return None
    rows = np.cumsum(found.rows) - found.rows
    starts = np.unique(rows // max(_ROWS_A_POINT, found.rows.sum() / _POINTS_MAX), return_index=True)[1]
    time_s = found.time_s[np.append(starts[1:], len(rows)) - 1]
    nodes, best, whole = (
        np.sqrt(np.add.reduceat(errors, starts) / np.add.reduceat(found.rows, starts))
        for errors in (found.nodes, found.central[:, found.best], found.central[:, -1])
    )
    layers: list[Layer] = [
        Line(time_s, whole, colour=MUTED, dash=":", width=1.5, label="fit of all rows so far"),
        Line(time_s, nodes, colour=COLOURS[0], width=1.2, label="nodes"),
        Line(time_s, best, colour=INK, dash="--", label="best central filter"),
    ]
    axis = Axis(
        f"RMS error in {short(with_unit(outcome.meta.value_name), 32)}", decades(np.r_[nodes, best, whole]), log=True
    )
    return Chart(
        [over_time(outcome, axis, layers)],
        lambda: [*time_columns(outcome, time_s), ("nodes", nodes), ("best_central", best), ("fit_of_all", whole)],
        height_in=2.1 if view.narrow else 2.4,
    )
