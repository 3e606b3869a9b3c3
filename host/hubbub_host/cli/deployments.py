"""The steps of `hubbub deploy` and `hubbub collect`, and what they print."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.base.wording import listed, printable
from hubbub_host.boards.discovery import ASLEEP_ON_NATIVE_USB
from hubbub_host.boards.listing import exit_status
from hubbub_host.boards.parallel import on_each
from hubbub_host.cli.running import print_results_path, print_verdict
from hubbub_host.cli.terminal import console, port_bars
from hubbub_host.field.added_nodes import START_AFRESH
from hubbub_host.field.attached import await_ports
from hubbub_host.field.fetching import Fetched, NotDeployedError, OtherRunError, fetch
from hubbub_host.field.listing import listed_changes, still_to_do
from hubbub_host.field.loading import Loaded, SpareError, load_boards
from hubbub_host.field.merge.merging import NothingLoggedError, collected_in, merge
from hubbub_host.field.package import Package
from hubbub_host.field.rehearsal import Rehearsal
from hubbub_host.field.roster import (
    Deployment,
    all_deployments,
    find_deployment,
    latest_deployment,
    named_deployment,
    only_command,
)
from hubbub_host.field.under_way import Edited, as_edited, other_protocol
from hubbub_host.fleets import preflight
from hubbub_host.fleets.memory import memory_note
from hubbub_host.fleets.own_checks import check_for_boards
from hubbub_host.inputs.names import node_number
from hubbub_host.planning.load import CheckedScenario, load_scenario
from hubbub_host.planning.plan import Plan, make_plan
from hubbub_host.planning.told import require_measured_links
from hubbub_host.report.parts import REHEARSAL
from hubbub_host.report.results import write_new_results
from hubbub_host.runlog.log import REPORT_NAME, refuse_earlier_run


def deploy_boards(scenario: Path, port_names: list[str], node: str | None, hold: bool, new: bool) -> int:
    """Add the attached boards to the scenario's open deployment, or to a new one. Return the exit status."""
    checked = load_scenario(scenario)
    with only_command():
        earlier = latest_deployment(scenario)
        if earlier and (edited := _going_on(earlier, checked, hold, new)):
            return _load(edited, earlier, port_names, node, new)
        plan = _checked_plan(checked)
        package = Package(plan, hold)
        for line in _notes_before_loading(plan, package):
            console.print(line)
        return _load(Edited(package, []), None, port_names, node, new)


def _going_on(deployment: Deployment, scenario: CheckedScenario, hold: bool, new: bool) -> Edited | None:
    """None if a new deployment is to begin."""
    # --new is repeated for each handful of boards, so it ends only a deployment that is complete or has changed.
    if deployment.is_over or (new and len(deployment.boards) == len(deployment.names)):
        return None
    may_end = new or not deployment.roster.started  # Or a deploy was killed before any board ran.
    try:
        if hold and not deployment.is_held:
            raise InputError("--hold", "the run's first boards were not held.", f"Leave it out, or {START_AFRESH}")
        edited = as_edited(deployment, scenario)
    except InputError:
        if may_end:
            return None
        raise
    return None if may_end and (edited.changes or other_protocol(deployment, edited.package)) else edited


def rehearse_deployment(scenario: Path, folder: Path) -> None:
    plan = _checked_plan(load_scenario(scenario))
    package = Package(plan)
    refuse_earlier_run(folder)
    for line in (REHEARSAL, *plan.problem.notes, package.budget.sentence()):
        console.print(line)
    with TemporaryDirectory() as scratch:
        rehearsal = Rehearsal(plan, package, Path(scratch))
        deployment = rehearsal.run()
        console.print(f"The largest log took {max(store.size() for store in rehearsal.stores) / 1000:,.0f} kB.")
        if note := memory_note(plan):
            console.print(note)
        merge_logs(deployment, folder, whole=True, report=True)


def _checked_plan(scenario: CheckedScenario) -> Plan:
    plan = make_plan(scenario)
    check_for_boards(plan)
    require_measured_links(plan)
    return plan


def _load(edited: Edited, deployment: Deployment | None, port_names: list[str], node: str | None, new: bool) -> int:
    package, changes = edited
    ports = await_ports(port_names, [deployment] if deployment else [], console.print)
    number = None if node is None else node_number(node, package.plan.problem.names, (), "--node")
    if node is not None and len(ports) > 1:
        raise InputError("--node", f"{len(ports)} boards are attached.", "Name the one that you mean with --port.")
    deployment = deployment or Deployment.create(package)
    if changes:
        deployment.revise(package, changes)
        console.print(f"The run goes on, with these changes: {listed_changes(changes)}.")
    erased = _erased_counts()
    try:
        with port_bars(ports) as progress:
            outcomes = load_boards(package, deployment, ports, number, new, progress)
    finally:
        deployment.save()
        deployment.discard_if_unused()
    loaded = {port: outcome for port, outcome in outcomes.items() if isinstance(outcome, Loaded)}
    for port, (board, note) in loaded.items():
        note = f", and {note}" if note else ""
        console.print(f"{port}: board {board.mac} is node {deployment.names[board.node]}{note}.")
    for port, spare in [*outcomes.items()]:
        if loaded and isinstance(spare, SpareError):  # No failure: the gateway may well be attached too.
            console.print(f"{port}: {spare.cause} {spare.mend}")
            del outcomes[port]
    for label, count in _erased_counts().items():
        if count > erased.get(label, 0) and label != deployment.label:
            command = f"`hubbub collect {printable(label)} --no-boards` merges them."
            console.print(f"The logs of the boards' earlier run are kept as {printable(label)}. {command}")
    status = exit_status(outcomes)
    if deployment.roster.started:
        console.print(still_to_do(deployment, can_load=not other_protocol(deployment, package)))
    return status


def _erased_counts() -> dict[str, int]:
    return {found.label: sum(board.is_erased for board in found.roster.boards) for found in all_deployments()}


def _notes_before_loading(plan: Plan, package: Package) -> Iterator[str]:
    """What a user should know before the first board is loaded. The checks may refuse the run."""
    sensor = plan.scenario.keys.sensor
    yield from [] if sensor else plan.problem.notes
    yield from preflight.check(plan, "field", package.budget.awake_ms_a_cycle)
    yield package.budget.sentence()
    if plan.problem.sensor_faults and not sensor:
        yield "The rows that the boards store have the scenario's faults of sensors in them."
    if plan.faults or (sensor and plan.problem.sensor_faults):
        yield "The scenario's faults happen only in the emulator and on a desk."


def fetch_logs(scenario: Path | None, names: list[str], out: Path | None, erase: bool) -> tuple[int, list[Deployment]]:
    """Return the exit status, and the deployments to merge. A board whose run cannot go to `out` is not stopped."""
    asked = known = {found.roster.id: found for found in all_deployments()}
    if scenario:
        named = find_deployment(scenario)
        known[named.roster.id] = named
        asked = {key: found for key, found in known.items() if found.roster.scenario == named.roster.scenario}
        if named_deployment(scenario):
            asked = {named.roster.id: named}
    wanted = asked
    if out and (earlier := collected_in(out)) in asked:
        wanted = {earlier: asked[earlier]}
    elif out:
        refuse_earlier_run(out)
    ports = await_ports(names, wanted.values(), console.print)
    with port_bars(ports) as progress:
        outcomes = on_each(ports, lambda port, cancelled: fetch(port, known, wanted, erase, progress, cancelled))

    fetched = {port: outcome for port, outcome in outcomes.items() if isinstance(outcome, Fetched)}
    for port, (deployment, board, new_bytes, crash, is_replaced) in fetched.items():
        name, then = deployment.names[board.node], "It is erased and free." if erase else "It runs on."
        who = f"the replaced board of node {name}" if is_replaced else f"node {name}"
        then += " `--erase` frees it." * (is_replaced and not erase)
        console.print(f"{port}: {who} had {new_bytes / 1000:,.1f} kB that were new. {then}")
        if crash:
            console.print(f"Node {name} has crashed, last with:\n{crash}")
    deployments = list(dict.fromkeys(outcome.deployment for outcome in fetched.values()))
    others = {port: outcome for port, outcome in outcomes.items() if isinstance(outcome, OtherRunError)}
    if out and not fetched and any(other.deployment.roster.id in asked for other in others.values()):
        refuse_earlier_run(out)
    free = {port: outcome for port, outcome in outcomes.items() if isinstance(outcome, NotDeployedError)}
    if wanted and not fetched:  # An earlier `--erase` may have been interrupted before it had merged.
        latest, macs = [*wanted.values()][-1], {outcome.mac for outcome in free.values()}
        if any(board.is_erased and board.mac in macs for board in latest.roster.boards):
            console.print(f"These boards were erased already. Their logs of {latest.name} are safe, and merged again.")
            deployments = [latest]
    if deployments:  # Then other boards are no failure: a gateway may well be attached too.
        for port, skipped in {**free, **others}.items():
            del outcomes[port]
            if fetched:
                console.print(f"{port}: {skipped.cause} It was left as it is.")
    return exit_status(outcomes) if outcomes else 0, deployments


def merge_logs(deployment: Deployment, folder: Path, whole: bool, report: bool) -> None:
    try:
        merged = merge(deployment, folder, whole)
    except NothingLoggedError as error:
        console.print(f"{error.cause} {error.mend}")
        return
    outcome = write_new_results(folder, report)
    if not report:  # It would be that of an earlier collection.
        (folder / REPORT_NAME).unlink(missing_ok=True)
    if merged.missing:
        console.print(f"Still to collect: {listed(merged.missing)}. Plug them in and run this again.")
        if deployment.sleep_keys:
            console.print(ASLEEP_ON_NATIVE_USB)
    else:
        print_verdict(outcome)
        for note in merged.notes:
            console.print("  " + note)
    print_results_path(folder, report)
    if merged.damage:
        mend = "Collect those boards again, or restore the files from the folder logs of an earlier collection."
        raise HubbubError(folder, " ".join([*merged.damage, "This run has only what is left."]), mend)
