"""What the sensors read, node by node."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.readings import Readings, read_readings
from hubbub_host.base.names import short
from hubbub_host.base.units import name_and_unit, with_unit
from hubbub_host.base.wording import counted, to_digits
from hubbub_host.report.chart import PAGE, Axis, Bars, Chart, Columns, Dots, Layer, Panel, View, node_axis
from hubbub_host.report.layers import node_lines, suspects
from hubbub_host.report.parts import UNKNOWN, TextSection, TextTable
from hubbub_host.report.style import COLOURS
from hubbub_host.report.time_axis import fault_marks, time_axis, time_columns

_ROWS_MAX = 4000


@lru_cache(maxsize=1)  # The figure and the table both ask.
def _readings(outcome: Outcome) -> Readings:
    with outcome.read() as log:
        return read_readings(log, outcome.curves.from_s, outcome.curves.end_s)


def readings_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    """Over time, unless all readings came at once."""
    readings, nodes, names = _readings(outcome), view.chosen(outcome), view.names(outcome)
    if not len(readings.time_s):
        return _by_node(outcome, view)
    shown, panels = _columns_read(readings, nodes), []
    for place, column in shown:
        lines = node_lines(readings.time_s, readings.course[:, nodes, place], names, suspects(outcome, column))
        panels.append(Panel(time_axis(outcome), _axis(column), lines + fault_marks(outcome, named=len(shown) == 1)))

    def numbers() -> Columns:
        return [
            *time_columns(outcome, readings.time_s.repeat(len(nodes))),
            ("node", names * len(readings.time_s)),
            *((column, readings.course[:, nodes, place].ravel()) for place, column in shown),
        ]

    caption = "What each node's sensor gave. Each line passes through the extremes of every short interval."
    return _chart(readings, panels, numbers, caption * readings.is_binned)


def ranges_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    return _by_node(outcome, view) if len(_readings(outcome).time_s) else None


def _by_node(outcome: Outcome, view: View) -> Chart | None:
    readings, nodes, names = _readings(outcome), view.chosen(outcome), view.names(outcome)
    shown = _columns_read(readings, nodes)
    panels = [Panel(node_axis(names, margin=0.7), _axis(name), _ranges(readings, nodes, at)) for at, name in shown]
    figures = {"count": readings.count, "lowest": readings.low, "mean": readings.mean, "highest": readings.high}
    each = [(f"{name}_{word}", values[nodes, place]) for place, name in shown for word, values in figures.items()]
    return _chart(readings, panels, lambda: [("node", names), *each])


def _columns_read(readings: Readings, nodes: list[int]) -> list[tuple[int, str]]:
    return [
        (place, name) for place, name in enumerate(readings.columns) if not np.isnan(readings.last[nodes, place]).all()
    ]


def _axis(column: str) -> Axis:
    return Axis(short(with_unit(column), 32))


def _chart(readings: Readings, panels: list[Panel], numbers: Callable[[], Columns], caption: str = "") -> Chart | None:
    more = readings.columns_left_out
    note = f"`hubbub export --samples` writes the other {counted(more, 'column')}." * bool(more)
    across = 3 if len(panels) in (3, 5, 6) else 2
    return Chart(panels, numbers, 1.9, across, note=note, caption=caption) if panels else None


def _ranges(readings: Readings, nodes: list[int], place: int) -> list[Layer]:
    low, high, mean = (values[nodes, place] for values in (readings.low, readings.high, readings.mean))
    places, size = np.arange(len(nodes), dtype=float), 4.0 if len(nodes) < 60 else 2.0
    if not (high > low).any():
        return [Dots(places, mean, size, label="reading")]
    bars = Bars(
        places - 0.3, places + 0.3, low, high, is_range=True, colour=COLOURS[4], opacity=0.5, label="lowest to highest"
    )
    return [bars, Dots(places, mean, size, label="mean")]


def readings_section(outcome: Outcome) -> TextSection | None:
    readings, names = _readings(outcome), outcome.names
    if not readings.count.any():
        return None
    columns = readings.columns[: max(1, _ROWS_MAX // len(names))]
    notes = [f"This table is partial: it has {len(columns)} of the columns. `hubbub export --samples` writes all."]
    notes *= len(columns) < len(readings.columns)

    def cell(node: int, place: int, values: np.ndarray) -> str:
        value, unit = float(values[node, place]), name_and_unit(columns[place])[1]
        return UNKNOWN if np.isnan(value) else f"{to_digits(value, resolutions[place])} {unit}".strip()

    resolutions = (np.fmax.reduce(readings.high) - np.fmin.reduce(readings.low)) / 1000
    if readings.count.max() == 1:
        headings = [name_and_unit(column)[0] for column in columns]
        rows = [
            [name, *(cell(node, place, readings.last) for place in range(len(columns)))]
            for node, name in enumerate(names)
        ]
        return TextSection("What each node read", notes, table=TextTable(["Node", *headings], rows), folded=True)
    figures = {"Lowest": readings.low, "Mean": readings.mean, "Highest": readings.high, "Last": readings.last}
    rows = [
        [name, name_and_unit(column)[0], f"{readings.count[node, place]:,.0f}"]
        + [cell(node, place, values) for values in figures.values()]
        for node, name in enumerate(names)
        for place, column in enumerate(columns)
    ]
    return TextSection(
        "What each node read",
        notes,
        table=TextTable(["Node", "Quantity", "Readings", *figures], rows, (0, 1)),
        folded=True,
    )
