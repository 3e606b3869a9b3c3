"""What the nodes' outputs did."""

import numpy as np

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.output_history import AGREES, FRESH, OutputHistory, output_history
from hubbub_host.base.names import short
from hubbub_host.base.wording import counted, duration
from hubbub_host.report.chart import PAGE, Chart, Columns, Heat, Panel, View, node_axis
from hubbub_host.report.parts import UNKNOWN, TextSection, TextTable
from hubbub_host.report.style import COLOURS
from hubbub_host.report.time_axis import fault_marks, time_axis, time_columns

_BINS = 600
_CELLS_MAX = 60_000
_PANELS_MAX = 8
_TITLES = {FRESH: "Has a fresh estimate", AGREES: "Agrees with its neighbours"}
_LOW_COLOUR = "#dfe3e8"


def _history(outcome: Outcome) -> OutputHistory | None:
    with outcome.read() as log:
        return output_history(log)


def outputs_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    history = _history(outcome)
    nodes = [node for node in view.chosen(outcome) if history and node in history.time_s]
    if history is None or not nodes:
        return None
    axis = time_axis(outcome)
    edges_s = np.linspace(*axis.limits, min(_BINS, _CELLS_MAX // len(nodes)) + 1)  # type: ignore[arg-type]
    order = [*range(history.pins_at, len(history.columns)), *range(history.pins_at)][-_PANELS_MAX:]
    panels, numbers = [], Columns()
    for column in order:
        name, is_pin = history.columns[column], column >= history.pins_at
        having = [node for node in nodes if not np.isnan(history.values[node][:, column]).all()]
        if having:
            names = [outcome.names[node] for node in having]
            means = np.array([history.mean_over(node, column, edges_s) for node in having])
            colours = [_LOW_COLOUR, COLOURS[1] if is_pin else COLOURS[0]]
            layers = [
                Heat(edges_s, np.linspace(-0.5, len(having) - 0.5, len(having) + 1), means, colours, (0, 1)),
                *fault_marks(outcome),
            ]
            panels.append(Panel(axis, node_axis(names), layers, f"Pin {short(name)}" if is_pin else _TITLES[name]))
            numbers += [(f"{name} at {node}", row) for node, row in zip(names, means, strict=True)]
    height_in = min(2.1, 0.6 + 0.15 * len(nodes))
    return Chart(panels, lambda: [*time_columns(outcome, edges_s[:-1]), *numbers], height_in)


def outputs_section(outcome: Outcome) -> TextSection | None:
    history = _history(outcome)
    if history is None:
        return None
    rows = []
    for node, values in history.values.items():
        held_s = history.held_s(node)
        cells = [outcome.names[node], duration(round(float(held_s[values[:, 0] == 0].sum()), 1))]
        for levels in values[held_s > 0, history.pins_at :].T:
            known = ~np.isnan(levels)
            share = np.average(levels[known], weights=held_s[held_s > 0][known]) if known.any() else None
            changes = counted(int(np.count_nonzero(np.diff(levels[known]))), "change")
            cells.append(UNKNOWN if share is None else f"{share:.1%}, {changes}")
        rows.append(cells)
    headings = ["Node", "Without a fresh estimate", *(f"{pin} high" for pin in history.columns[history.pins_at :])]
    return TextSection("Each node's outputs", table=TextTable(headings, rows), folded=len(rows) > 8)
