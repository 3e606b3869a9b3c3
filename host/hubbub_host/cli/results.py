"""The commands that read finished runs."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from hubbub_host.base.errors import InputError
from hubbub_host.cli.options import RankOption, RunArgument
from hubbub_host.cli.sweeps import report_sweep
from hubbub_host.cli.terminal import console, print_summary

_TIMES = "Run time (90, 15min, 2h) or the readings' own (12:00)."
_FORMS = (".pdf", ".svg", ".png")


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run, of several runs or of a sweep.")],
    by: RankOption = None,
) -> None:
    """Write report.html and the tables again, from a run's log or a sweep's store. Salvage a damaged log."""
    from hubbub_host.analysis.outputs import runs_in
    from hubbub_host.base.files import together
    from hubbub_host.cli.running import print_results_path, print_verdict
    from hubbub_host.report.page import write_report
    from hubbub_host.report.parts import REHEARSAL
    from hubbub_host.report.results import write_results
    from hubbub_host.runlog.damage import DamagedLogError
    from hubbub_host.runlog.log import REPORT_NAME, is_sweep

    if is_sweep(folder):
        report_sweep(folder, by)
        return
    if by is not None:
        raise InputError("--by", f"it ranks the settings of a sweep, and {folder} holds none.", "Leave it out.")
    try:
        with together():
            outcomes = [write_results(run, report=False) for run in runs_in(folder)]
            write_report(folder / REPORT_NAME, outcomes)
    except DamagedLogError as damage:
        from hubbub_host.report.salvaged import salvage

        raise salvage(damage) from None
    for outcome in outcomes:
        if outcome.meta.is_rehearsal:
            console.print(REHEARSAL)
        print_verdict(outcome)
    print_results_path(folder)


def why(
    folder: RunArgument,
    node: Annotated[str, typer.Argument(help="The node's name.")],
    time: Annotated[
        str | None, typer.Argument(help="Run time (90, 15min, 2h) or the readings' own (12:00). By default, the end.")
    ] = None,
) -> None:
    """Explain one node's state at one moment, and what led to it."""
    from hubbub_host.analysis.clock import Clock
    from hubbub_host.analysis.why import explain
    from hubbub_host.inputs.names import node_number
    from hubbub_host.runlog.log import open_log

    with open_log(folder) as log:
        end_s = log.end_s
        time_s = end_s if time is None else Clock.of(log.meta.clock, end_s).parse(time, "TIME")
        print_summary(*explain(log, node_number(node, log.names, log.meta.left_out, "NODE"), time_s))


def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="The runs' folders, or a folder of runs.")],
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("comparison.html"),
) -> None:
    """Overlay runs: two algorithms, say, or the emulator against boards."""
    from hubbub_host.analysis.outcome import Outcome
    from hubbub_host.analysis.outputs import check_outputs, runs_in
    from hubbub_host.base.drafts import is_standard_output
    from hubbub_host.base.wording import printable
    from hubbub_host.report.comparison import check_comparable, labels_of, results_table, unlike, write_comparison
    from hubbub_host.report.differences import cheaper
    from hubbub_host.runlog.log import open_log

    outcomes = []
    for folder in (folder for named in runs for folder in runs_in(named)):
        with open_log(folder) as log:
            check_outputs([out], [(folder, log.meta)])
            outcomes.append(Outcome(log))
    if len(outcomes) < 2:
        raise InputError(runs[0], "this is only one run.", "Name two or more.")
    check_comparable(outcomes)
    write_comparison(out, outcomes)
    if is_standard_output(out):
        return
    results = results_table(outcomes)
    table = Table(box=None, pad_edge=False)
    for index, heading in enumerate(results.headings):
        table.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in results.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console.print(table, soft_wrap=False)
    print_summary(*map(printable, cheaper(outcomes, labels_of(outcomes))))
    for note in unlike(outcomes):
        console.print(note)
    console.print(f"Comparison: {out}")


def export(
    folder: RunArgument,
    frames: Annotated[Path | None, typer.Option(help="Write a CSV with a row for each frame sent.")] = None,
    pcap: Annotated[Path | None, typer.Option(help="Write a pcapng capture, and its dissector beside it.")] = None,
    samples: Annotated[Path | None, typer.Option(help="Write a CSV of the rows that the nodes were given.")] = None,
    estimates: Annotated[Path | None, typer.Option(help="Write a CSV of estimates, targets and errors.")] = None,
    events: Annotated[Path | None, typer.Option(help="Write a CSV of faults, boots, link changes and so on.")] = None,
    links: Annotated[Path | None, typer.Option(help="Write a CSV of the links' deliveries and signals.")] = None,
    positions: Annotated[Path | None, typer.Option(help="Write a CSV of where the nodes were.")] = None,
    outputs: Annotated[Path | None, typer.Option(help="Write a CSV of each change of the outputs.")] = None,
) -> None:
    """Export a run's radio traffic, samples, estimates, events, links, positions or outputs."""
    from hubbub_host.analysis import capture, exports
    from hubbub_host.analysis.output_history import export_outputs
    from hubbub_host.analysis.outputs import check_outputs
    from hubbub_host.base.drafts import is_standard_output
    from hubbub_host.base.files import together
    from hubbub_host.runlog.log import open_log

    offered = (
        ("Frames", frames, exports.export_frames),
        ("Capture", pcap, capture.export_capture),
        ("Dissector", pcap and capture.dissector_path(pcap), capture.export_dissector),
        ("Samples", samples, exports.export_samples),
        ("Estimates", estimates, exports.export_estimates),
        ("Events", events, exports.export_events),
        ("Links", links, exports.export_links),
        ("Positions", positions, exports.export_positions),
        ("Outputs", outputs, export_outputs),
    )
    asked = [(title, path, write) for title, path, write in offered if path is not None]
    if not asked:
        mend = "Add --frames, --samples, --estimates, --events, --links, --positions, --outputs or --pcap, and a file."
        raise InputError("export", "nothing to export was named.", mend)
    with open_log(folder) as log:
        check_outputs([path for _, path, _ in asked], [(folder, log.meta)])
        with together():
            for _, path, write in asked:
                write(log, path)
        lacks_frames = log.meta.is_collected and bool(frames or pcap)
    if not any(is_standard_output(path) for _, path, _ in asked):
        for title, path, _ in asked:
            print(f"{title}: {path}")
    if lacks_frames:
        print("The frames are partial: deployed nodes log them only after a boot and in field.frames.", file=sys.stderr)


def figure(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="A run's or a sweep's folder. Runs are overlaid.")
    ],
    name: Annotated[
        str, typer.Option(help="A figure's title in the report, such as error, estimates, network or token-visits.")
    ] = "error",
    nodes: Annotated[list[str] | None, typer.Option(help="Show only these nodes, such as 3,7.")] = None,
    start: Annotated[str | None, typer.Option("--from", help=_TIMES)] = None,
    end: Annotated[str | None, typer.Option("--to", help=_TIMES)] = None,
    width: Annotated[float, typer.Option(min=2.5, max=20, help="In inches. The default is one column.")] = 3.5,
    out: Annotated[Path | None, typer.Option(help="A PDF, SVG or PNG file. By default, NAME.pdf.")] = None,
    by: RankOption = None,
) -> None:
    """Write a figure of the report for print, with its numbers as CSV beside it."""
    from hubbub_host.analysis.outputs import check_outputs, runs_in
    from hubbub_host.base.files import together, whole
    from hubbub_host.report.drawing import draw, short_name, write_numbers
    from hubbub_host.runlog.log import is_sweep, open_log

    path = out or Path(f"{short_name(name)}.pdf")
    if path.suffix.lower() not in _FORMS:
        raise InputError(path, "its ending names no kind of picture.", f"End it with {', '.join(_FORMS)}.")
    numbers = path.with_suffix(".csv")
    if sweep := next(filter(is_sweep, runs), None):
        from hubbub_host.studies.sweep.outputs import draw_sweep
        from hubbub_host.studies.sweep.ranking import answer_of
        from hubbub_host.studies.sweep.results import read_sweep

        if len(runs) > 1 or nodes or start or end:
            cause = "a sweep's figure is of all its runs, nodes and times."
            raise InputError(sweep, cause, "Name this folder alone, without --nodes, --from and --to.")
        check_outputs([path, numbers], [])
        drawing, chart = draw_sweep(answer_of(read_sweep(sweep), by), name, width)
    elif by is not None:
        raise InputError("--by", f"it ranks the settings of a sweep, and {runs[0]} holds none.", "Leave it out.")
    else:
        folders = [folder for named in runs for folder in runs_in(named)]
        for folder in folders:
            with open_log(folder) as log:
                check_outputs([path, numbers], [(folder, log.meta)])
        drawing, chart = draw(name, folders, nodes, start, end, width)
    with together(), whole(path) as draft:
        drawing.save(draft, path.suffix[1:].lower())
        write_numbers(chart, numbers)
    print(f"Figure: {path}\nNumbers: {numbers}")


def play(
    folder: RunArgument,
    http_port: Annotated[
        int, typer.Option(min=0, max=65535, show_default=False, help="Serve on this port. By default, any free one.")
    ] = 0,
) -> None:
    """Play a finished run back in the browser, with a time slider."""
    from hubbub_host.live.session import play_back
    from hubbub_host.runlog.log import LOG_NAME

    if not (folder / LOG_NAME).exists() and (inside := sorted(folder.glob(f"*/{LOG_NAME}"))):
        raise InputError(folder, "this is a folder of runs.", f"Name one of them, such as {inside[0].parent}.")
    with suppress(KeyboardInterrupt):
        play_back(folder, http_port)
