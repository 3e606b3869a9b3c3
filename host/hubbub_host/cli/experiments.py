"""The commands that run experiments."""

from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import Progress, TimeElapsedColumn

from hubbub_host.base.platforms import Platform
from hubbub_host.cli.options import PortOption, ReportOption, RunArgument, ScenarioArgument
from hubbub_host.cli.terminal import console, fresh_folder, print_summary, progress_bars

DEMOS = ("average", "regression")


def demo(
    out: Annotated[Path | None, typer.Option(help="The demo's folder. By default, a new one under runs/.")] = None,
) -> None:
    """Have an emulated network find an average and a regression, and write a report."""
    from importlib.resources import files

    from hubbub_host.base.files import write_text
    from hubbub_host.cli.running import print_results_path, print_verdict, run_watched
    from hubbub_host.fleets.emulated import open_emulator
    from hubbub_host.planning.load import load_scenario
    from hubbub_host.planning.plan import make_plan
    from hubbub_host.report.page import write_report
    from hubbub_host.report.results import write_results
    from hubbub_host.runlog.log import REPORT_NAME, refuse_earlier_run

    folder = out or fresh_folder("demo")
    for place in (folder, *(folder / name for name in DEMOS)):
        refuse_earlier_run(place)
    outcomes = []
    for name in DEMOS:
        scenario = load_scenario(Path(str(files("hubbub_host") / "demo" / f"{name}.toml")))
        if not run_watched(make_plan(scenario), folder / name, open_emulator):
            raise typer.Exit(1)
        write_text(folder / name / f"{name}.toml", scenario.source.text)
        outcomes.append(write_results(folder / name, report=False))
        print_verdict(outcomes[-1])
    write_report(folder / REPORT_NAME, outcomes)
    print_results_path(folder)
    console.print(f"To try your own, edit {folder / DEMOS[0] / DEMOS[0]}.toml and give it to `hubbub run`.")


def run(
    scenario: ScenarioArgument,
    on: Annotated[Platform, typer.Option(help="The emulator, virtual boards or real ones.")] = Platform.SIM,
    port: PortOption = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Use this seed, and not the scenario's.")] = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default, a new one under runs/.")] = None,
    live: Annotated[bool, typer.Option("--live", help="Watch and disturb the run in a browser.")] = False,
    report: ReportOption = True,
) -> None:
    """Run one scenario."""
    from hubbub_host.cli.running import print_results, run_watched
    from hubbub_host.fleets.preflight import check
    from hubbub_host.fleets.runner import fleet_for, kept_fleet_for
    from hubbub_host.planning.load import load_scenario
    from hubbub_host.planning.plan import Plan, make_plan
    from hubbub_host.runlog.log import refuse_earlier_run

    open_fleet = fleet_for(on, port or [])
    folder = out or fresh_folder(scenario.stem)
    refuse_earlier_run(folder)
    printed: set[str] = set()

    def prepare() -> Plan:
        plan = make_plan(load_scenario(scenario, {} if seed is None else {"seed": seed}), live)
        lines = [*plan.problem.notes, *check(plan, on)]
        for line in lines:
            if line not in printed or line.startswith("Warning"):
                console.print(line)
        printed.update(lines)
        return plan

    if live:
        from hubbub_host.cli.live_runs import LiveRuns
        from hubbub_host.live.server import open_server

        with open_server() as server, kept_fleet_for(on, port or []) as open_kept:
            raise typer.Exit(LiveRuns(server, scenario, prepare, folder, report).serve(open_kept))
    plan = prepare()
    finished = run_watched(plan, folder, open_fleet)
    print_results(plan, folder, report, finished)
    if not finished:
        raise typer.Exit(1)


class Paper(StrEnum):
    GOSSIP = "gossip"
    LMS = "lms"


def paper(
    which: Annotated[Paper | None, typer.Argument(help="One paper. By default, both.")] = None,
    out: Annotated[Path | None, typer.Option(help="The figures' folder. By default, a new one under runs/.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Short runs and rough figures; no claim is judged.")] = False,
    workers: Annotated[int | None, typer.Option(min=1, help="How many processes. By default, one a core.")] = None,
) -> None:
    """Reproduce the papers' figures with the firmware in the emulator, and test their claims."""
    from hubbub_host.studies.paper.reproduce import PAGE_NAME, reproduce

    folder = out or fresh_folder("paper")
    with progress_bars(*Progress.get_default_columns(), TimeElapsedColumn()) as progress:
        task = progress.add_task("Emulating", total=1)

        def advance(share: float) -> None:
            tenths = int(10 * progress.tasks[0].completed + 1e-9)
            progress.advance(task, share)
            if progress.disable and int(10 * progress.tasks[0].completed + 1e-9) > tenths:
                progress.console.print(f"Emulating: {progress.tasks[0].completed:.0%}", highlight=False)

        found = reproduce([each.value for each in ([which] if which else Paper)], folder, quick, workers, advance)
    for result in found.values():
        verdicts = Counter(claim.verdict for claim in result.claims)
        counts = ", ".join(f"{verdict}: {count}" for verdict, count in verdicts.most_common())
        console.print(f"{result.title}: {len(result.figures)} figures, {len(result.claims)} claims ({counts}).")
    console.print(f"Figures as PNG, PDF and CSV: {folder}")
    console.print(f"Claims beside measurements: {folder / PAGE_NAME}")


def replay(
    folder: RunArgument,
    out: Annotated[Path | None, typer.Option(help="The replay's folder. By default, a new one under runs/.")] = None,
    scenario: Annotated[
        bool, typer.Option("--scenario", help="Instead, write the run's links and readings as a scenario.")
    ] = False,
    report: ReportOption = True,
) -> None:
    """Drive the node code with a run's recorded inputs, and compare all that comes out, bit for bit."""
    from hubbub_host.cli.running import print_results_path
    from hubbub_host.replay.replaying import replay_run
    from hubbub_host.replay.scenario import write_scenario
    from hubbub_host.report.results import write_new_results
    from hubbub_host.runlog.log import open_log

    if scenario:
        path = write_scenario(folder, out or fresh_folder(f"{folder.resolve().name}-scenario"))
        console.print(f"Wrote {path}. Change its [algorithm], and give it to `hubbub run`.")
        return
    out = out or fresh_folder(f"{folder.resolve().name}-replay")
    finding = replay_run(folder, out)
    with open_log(out) as log:
        print_summary(*finding.lines(log.names), is_bad=bool(finding.differences))
    write_new_results(out, report)
    print_results_path(out, report)
    raise typer.Exit(1 if finding.differences else 0)
