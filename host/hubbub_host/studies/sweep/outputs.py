"""What a sweep leaves in its folder, and a figure that a user asks for by name."""

import json
from pathlib import Path
from typing import Any

from hubbub_host.base.errors import InputError
from hubbub_host.base.files import as_text, together, whole, write_csv
from hubbub_host.base.wording import quoted
from hubbub_host.report.chart import Chart
from hubbub_host.report.drawing import short_name
from hubbub_host.report.print_chart import print_chart
from hubbub_host.report.print_style import PAGE_WIDTH_IN, Drawing
from hubbub_host.runlog.log import REPORT_NAME
from hubbub_host.studies.sweep.charts import SweepFigure, curves_chart, figures_of
from hubbub_host.studies.sweep.curves import AXES
from hubbub_host.studies.sweep.page import write_sweep_page
from hubbub_host.studies.sweep.ranking import Answer
from hubbub_host.studies.sweep.tables import ROWS, table_of


def write_outputs(answer: Answer) -> None:
    folder = answer.results.folder
    with together():
        for name in ROWS:
            headings, rows = table_of(answer, name)
            write_csv(folder / name, headings, ([_cell(row.get(heading)) for heading in headings] for row in rows))
        write_sweep_page(folder / REPORT_NAME, answer)
        for axis in AXES:
            _plot(folder / f"curves-{axis.removesuffix('_s')}", curves_chart(answer, axis))


def draw_sweep(answer: Answer, name: str, width_in: float) -> tuple[Drawing, Chart]:
    """By its title on the page. A measure's name or key gives its first figure, also where the page has none."""
    measures = dict.fromkeys([*answer.shown, *(ranking.measure for ranking in answer.rankings.values())])
    figures: dict[str, SweepFigure] = {}
    for figure in figures_of(answer, list(measures)):
        for known in (figure.title, *figure.names):
            figures.setdefault(short_name(known), figure)
    figures["time"] = figures["converged_s"]
    chosen = figures.get(short_name(name))
    if chart := chosen and chosen.describe():
        return print_chart(chart, width_in), chart
    titles = [short_name(figure.title) for figure in figures_of(answer, answer.shown) if figure.describe()]
    cause = f"this sweep has {'nothing to show in the' if chosen else 'no'} figure {quoted(name)}."
    raise InputError("--name", cause, f"Choose from {', '.join(titles)}." if titles else "See the sweep's report.")


def _cell(value: Any) -> Any:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str)
    return as_text(value) if isinstance(value, str) else value


def _plot(stem: Path, chart: Chart | None) -> None:
    if chart:
        drawing = print_chart(chart, PAGE_WIDTH_IN)
        for form in ("png", "pdf"):
            with whole(stem.with_suffix(f".{form}")) as draft:
                drawing.save(draft, form, dpi=200)
