"""One figure as a user asks for it: by name, for chosen nodes and times."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from hubbub_host.analysis.clock import Clock
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.errors import InputError
from hubbub_host.base.files import as_text, write_csv
from hubbub_host.base.wording import quoted
from hubbub_host.inputs.names import node_number
from hubbub_host.report.chart import Chart, View
from hubbub_host.report.comparison import OVERLAYS, check_comparable
from hubbub_host.report.figures import FIGURES
from hubbub_host.report.print_chart import print_chart
from hubbub_host.report.print_style import COLUMN_WIDTH_IN, Drawing, is_narrow
from hubbub_host.runlog.log import open_log


def short_name(title: str) -> str:
    return "-".join(title.lower().split())


def draw(
    name: str,
    folders: Sequence[Path],
    nodes: Sequence[str] | None = None,
    start: str | None = None,
    end: str | None = None,
    width_in: float = COLUMN_WIDTH_IN,
) -> tuple[Drawing, Chart]:
    """Of one run, or of several overlaid: the figure for print, and what it shows."""
    several = len(folders) > 1
    figures = {short_name(title): figure for title, figure in (OVERLAYS if several else FIGURES).items()}
    if (figure := figures.get(short_name(name))) is None:
        cause = f"there is no figure {quoted(name)}{' of several runs' * several}."
        raise InputError("--name", cause, f"Choose from {', '.join(figures)}.")
    outcomes = [_analyse_part(folder, start, end) for folder in folders]
    check_comparable(outcomes)
    first = outcomes[0]
    if nodes and any(outcome.names != first.names for outcome in outcomes):
        raise InputError("--nodes", "these runs do not have the same nodes.", "Leave it out.")
    view = View(_numbers(nodes, first) if nodes else None, is_narrow(width_in))
    chart = figure.describe(outcomes if several else first, view)
    if chart is None:
        why = "it diverged, and has no result" if first.diverged else "it holds nothing that this figure shows"
        raise InputError(folders[0], f"there is no figure {quoted(name)} of this run: {why}.", "Choose another.")
    if start is not None or end is not None:
        for panel in chart.panels:
            panel.x.busy_until = None
    return print_chart(chart, width_in), chart


def write_numbers(chart: Chart, path: Path) -> None:
    headings, columns = zip(*chart.columns(), strict=True)
    write_csv(path, headings, zip_longest(*(map(_cell, column) for column in columns), fillvalue=""))


def _analyse_part(folder: Path, start: str | None, end: str | None) -> Outcome:
    with open_log(folder) as log:
        clock = Clock.of(log.meta.clock, log.end_s)
        from_s = 0.0 if start is None else clock.parse(start, "--from")
        to_s = None if end is None else clock.parse(end, "--to")
        if to_s is not None and to_s <= from_s:
            raise InputError("--to", "the figure would end before it starts.", "Make it later than --from.")
        return Outcome(log, from_s=from_s, to_s=to_s)


def _numbers(given: Sequence[str], outcome: Outcome) -> list[int]:
    """Commas part names, unless the whole is a name."""
    names = (name for text in given for name in ([text] if text in outcome.names else text.split(",")))
    return list(dict.fromkeys(node_number(name, outcome.names, outcome.meta.left_out, "--nodes") for name in names))


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return as_text(value)
    return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
