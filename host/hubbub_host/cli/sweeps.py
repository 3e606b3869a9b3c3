"""The `sweep` command, and a sweep's answer in the terminal."""

import textwrap
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.cells import cell_len
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from hubbub_host.cli.options import RankOption
from hubbub_host.cli.terminal import console, print_summary, progress_bars

if TYPE_CHECKING:
    from hubbub_host.report.parts import TextTable
    from hubbub_host.studies.sweep.ranking import Answer

_ROWS_MAX = 30
_GAP = 2
_HEADING_WIDTH = 12


def sweep(
    scenario: Annotated[Path, typer.Argument(help="The scenario's TOML file, with any variants.")],
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=A,B,...", help="A key to sweep; repeat for more.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds, counted from the scenario's.")] = 1,
    by: RankOption = None,
    out: Annotated[Path | None, typer.Option(help="The sweep's folder. By default, one under runs/.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes. By default, one for each core.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
) -> None:
    """Run a scenario for many settings and seeds, and rank them. The same command resumes an interrupted sweep."""
    from hubbub_host.studies.sweep.design import make_design
    from hubbub_host.studies.sweep.measures import check_measure
    from hubbub_host.studies.sweep.store import open_store
    from hubbub_host.studies.sweep.workers import run_trials, trials_left

    check_measure(by)
    design = make_design(scenario, settings or [], seeds)
    folder = out or Path("runs", f"{scenario.stem}-sweep-{design.fingerprint[:8]}")
    with open_store(folder, design) as store:
        trials, total = trials_left(design, store.done()), len(design.cells) * seeds
        done = total - len(trials)
        console.print(f"{total:,} run{'s' * (total > 1)}" + (f", of which {done:,} are done." if done else "."))
        progress = progress_bars(*Progress.get_default_columns(), MofNCompleteColumn())
        task = progress.add_task("Sweep", total=total, completed=done)
        try:
            with progress, closing(run_trials(trials, workers, scheduler)) as results:
                for trial, result in results:
                    store.add(trial, result)
                    progress.advance(task)
        except KeyboardInterrupt:
            console.print(f"Interrupted. What is done is kept in {folder}; give the same command to go on.")
            raise typer.Exit(1) from None
    if report_sweep(folder, by).results.statuses["failed"]:
        raise typer.Exit(1)


def report_sweep(folder: Path, by: str | None) -> "Answer":
    """Write its files, and print its answer."""
    from hubbub_host.runlog.log import REPORT_NAME
    from hubbub_host.studies.sweep import words
    from hubbub_host.studies.sweep.outputs import write_outputs
    from hubbub_host.studies.sweep.ranking import answer_of
    from hubbub_host.studies.sweep.results import read_sweep

    answer = answer_of(read_sweep(folder), by)
    write_outputs(answer)
    results, settings = answer.results, answer.order[:_ROWS_MAX]
    has_intervals = len(results.seeds) > 1
    if results.counted:
        title = f"Means over {len(results.seeds):,} seeds ± half their 95% intervals" if has_intervals else "One seed"
        some = f"the best {len(settings)} of {len(answer.order):,}" if len(answer.order) > _ROWS_MAX else "best first"
        table = words.means_table(answer, settings, answer.shown)
        if len(answer.deciding.ranked) > 1:
            behind = ["", *(words.difference_text(answer.deciding, other, settings[0]) for other in settings[1:])]
            table.headings = [*table.headings[:2], "Minus the first", *table.headings[2:]]
            table.rows = [[*row[:2], cell, *row[2:]] for row, cell in zip(table.rows, behind, strict=True)]
        _print_table(f"{title}, {some}:", table)
        if any("≈" in row[2] or "×" in row[2] for row in table.rows if len(row) > 2):
            console.print(words.MARKS)
    failing = [setting for setting in answer.order[_ROWS_MAX:] if setting.count("failed")][:3]
    if lines := [*words.remarks([*settings, *failing]), *words.cautions(results)]:
        console.print("", *lines, sep="\n")
    console.print()
    print_summary(*words.verdict(answer), is_bad=words.standing(answer) == "bad")
    console.print(f"Report: {folder / REPORT_NAME}\nTables: {folder / 'settings.csv'} and {folder / 'sweep.csv'}")
    return answer


def _print_table(title: str, text: "TextTable") -> None:
    """A table that is too wide goes on below, so that no number is broken. A heading may take two lines."""
    console.print(f"\n{title}")
    widths = [max(map(cell_len, cells)) for cells in zip(*text.rows, strict=True)]
    headings = [
        "\n".join(textwrap.wrap(heading, max(width, _HEADING_WIDTH), break_long_words=False))
        for heading, width in zip(text.headings, widths, strict=True)
    ]
    widths = [max(width, *map(cell_len, heading.split("\n"))) for heading, width in zip(headings, widths, strict=True)]
    for part, columns in enumerate(_columns_that_fit(widths)):
        table = Table(box=None, pad_edge=False)
        table.add_column(Text(headings[0]), overflow="fold")
        for column in columns:
            table.add_column(Text(headings[column]), justify="right", no_wrap=True)
        for row in text.rows:
            table.add_row(*(Text(row[column]) for column in (0, *columns)))
        console.print(*[""] * bool(part), table, soft_wrap=False)


def _columns_that_fit(widths: list[int]) -> Iterator[list[int]]:
    """Beside the first, which may be folded."""
    room, columns = console.width - min(widths[0], console.width * 2 // 3), list[int]()
    for column in range(1, len(widths)):
        if columns and sum(widths[at] + _GAP for at in (*columns, column)) > room:
            yield columns
            columns = []
        columns.append(column)
    yield columns
