"""`hubbub collect`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hubbub_host.cli.boards import PortOption
from hubbub_host.errors import InputError

if TYPE_CHECKING:
    from hubbub_host.field.roster import Deployment


def collect(
    scenario: Annotated[Path | None, typer.Argument(help="Take only this scenario's boards.")] = None,
    port: PortOption = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default, one under runs/.")] = None,
    erase: Annotated[bool, typer.Option("--erase", help="Then end these boards' run, and free them.")] = False,
    boards: Annotated[bool, typer.Option(help="With --no-boards, only merge what was fetched earlier.")] = True,
    whole: Annotated[bool, typer.Option("--whole", help="Keep the time in which boards were gathered up.")] = False,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
) -> None:
    """Fetch the attached boards' logs, and merge all that have been fetched into one run. It is safe to repeat."""
    from hubbub_host.field.roster import find_deployment, only_command

    with only_command():
        status, deployments = _fetch(scenario, port or [], erase) if boards else (0, [find_deployment(scenario)])
        if out and len(deployments) > 1:
            cause = f"the boards are of {len(deployments)} different runs. Their logs are safe."
            raise InputError("--out", cause, "Run `hubbub collect SCENARIO --no-boards --out DIR` for each.")
        for deployment in deployments:
            folder = out or Path("runs", f"{deployment.name}-{deployment.roster.created.astimezone():%Y%m%d-%H%M%S}")
            merge_and_tell(deployment, folder, whole, report)
    raise typer.Exit(status)


def _fetch(scenario: Path | None, names: list[str], erase: bool) -> "tuple[int, list[Deployment]]":
    from hubbub_host.boards.discovery import find_ports
    from hubbub_host.boards.listing import exit_status
    from hubbub_host.boards.parallel import on_each
    from hubbub_host.cli.bars import port_bars
    from hubbub_host.cli.console import console
    from hubbub_host.field.fetching import Fetched, NotDeployedError, fetch
    from hubbub_host.field.roster import all_deployments, find_deployment

    wanted = scenario and find_deployment(scenario)
    known = {found.roster.id: found for found in all_deployments()}
    if wanted:
        known = {key: found for key, found in known.items() if found.roster.scenario == wanted.roster.scenario}
        known[wanted.roster.id] = wanted
    ports = find_ports(names)
    with port_bars(ports) as progress:
        outcomes = on_each(ports, lambda port, cancelled: fetch(port, known, erase, progress, cancelled))
    fetched = {port: outcome for port, outcome in outcomes.items() if isinstance(outcome, Fetched)}
    for port, (deployment, board, new_bytes) in fetched.items():
        then = "It is erased and free." if erase else "It runs on."
        console.print(
            f"{port}: node {deployment.names[board.node]} had {new_bytes / 1000:,.1f} kB that were new. {then}"
        )
    if fetched and not names:  # A gateway may well be attached too.
        outcomes = {port: outcome for port, outcome in outcomes.items() if not isinstance(outcome, NotDeployedError)}
    return exit_status(outcomes), list(dict.fromkeys(outcome.deployment for outcome in fetched.values()))


def merge_and_tell(deployment: "Deployment", folder: Path, whole: bool, report: bool) -> None:
    from hubbub_host.analysis.words import listed
    from hubbub_host.cli.console import console, tell
    from hubbub_host.field.merging import NothingLoggedError, merge
    from hubbub_host.run.results import REPORT_NAME, write_results

    try:
        merged = merge(deployment, folder, whole)
    except NothingLoggedError as error:
        console.print(f"{error.cause} {error.mend}")
        return
    (folder / REPORT_NAME).unlink(missing_ok=True)
    outcome = write_results(folder, report)
    if merged.missing:
        console.print(f"Still to collect: {listed(merged.missing)}. Plug them in and run this again.")
    else:
        tell(outcome)
        for note in merged.notes:
            console.print("  " + note)
    console.print(f"Report: {folder / REPORT_NAME}" if report else f"Results: {folder}")
