"""`hubbub run`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Target(StrEnum):
    SIM = "sim"


def run(
    scenario: Annotated[Path, typer.Argument(help="The scenario's TOML file.")],
    on: Annotated[Target, typer.Option(help="Where the nodes run.")] = Target.SIM,
    seed: Annotated[int | None, typer.Option(min=0, help="Use this seed, and not the scenario's.")] = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default, a new one under runs/.")] = None,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
) -> None:
    """Run one scenario."""
    from hubbub_host.cli.console import console, fresh_folder, run_watched, tell
    from hubbub_host.run.emulated import open_emulator
    from hubbub_host.run.log import refuse_earlier_run
    from hubbub_host.run.results import REPORT_NAME, write_results
    from hubbub_host.scenario.load import load_scenario
    from hubbub_host.scenario.plan import make_plan

    loaded = load_scenario(scenario, {} if seed is None else {"seed": seed})
    folder = out or fresh_folder(scenario.stem)
    refuse_earlier_run(folder)
    finished = run_watched(make_plan(loaded), folder, open_emulator)
    tell(write_results(folder, report))
    console.print(f"Report: {folder / REPORT_NAME}" if report else f"Results: {folder}")
    if not finished:
        raise typer.Exit(1)
