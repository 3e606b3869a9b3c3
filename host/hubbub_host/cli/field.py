"""The commands for boards that run on their own."""

from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.base.limits import CHANNEL_MAX
from hubbub_host.cli.options import PortOption, ReportOption, ScenarioArgument
from hubbub_host.cli.terminal import console, fresh_folder


def survey(
    scenario: Annotated[Path | None, typer.Argument(help="A deployed scenario, to survey through a gateway.")] = None,
    gateway: Annotated[bool, typer.Option("--gateway", help="Survey the latest deployment through a gateway.")] = False,
    port: PortOption = None,
    out: Annotated[Path | None, typer.Option(help="The survey's folder. By default, a new one under runs/.")] = None,
    probes: Annotated[int, typer.Option(min=10, max=2000, help="How many frames each node sends.")] = 100,
    channel: Annotated[
        int | None, typer.Option(min=1, max=CHANNEL_MAX, help="By cable: the Wi-Fi channel. Default: 1.")
    ] = None,
    tx_power: Annotated[float | None, typer.Option(min=2, max=21, help="By cable: the power in dBm.")] = None,
) -> None:
    """Measure delivery and signal strength of every link: between the attached boards, or of a deployed run."""
    from hubbub_host.base.files import check_writable, together, whole, write_csv
    from hubbub_host.field.roster import find_running_deployment
    from hubbub_host.field.survey import by_cable, through_gateway
    from hubbub_host.report.survey import survey_figure
    from hubbub_host.scenario.keys import BoardsKeys

    if (scenario or gateway) and (channel or tx_power):
        raise InputError("--channel, --tx-power", "deployed nodes keep their scenario's settings.", "Leave them out.")
    deployed = find_running_deployment(scenario) if scenario or gateway else None
    folder = out or fresh_folder("survey")
    if folder.is_file():
        raise InputError(folder, "this is a file, not a folder.", "Name another folder with --out.")
    is_new = not folder.exists()
    check_writable(folder)
    for name in ("links.csv", "links.png", "boards.csv"):
        if (folder / name).exists():
            raise InputError(folder, f"it already holds {name}.", "Name another folder with --out.")
    macs: list[str] = []
    try:
        if deployed:
            counts = through_gateway(deployed, port or [], probes, console.print)
        else:
            radio = BoardsKeys(channel=channel or 1, tx_power_dbm=tx_power)
            counts, macs = by_cable(port or [], radio, probes, console.print)
        if len(counts.heard) < 2:
            raise HubbubError("survey", "Fewer than two nodes gave their counts.", "Try again, nearer to the nodes.")
    except BaseException:
        if is_new:
            folder.rmdir()
        raise
    for line in counts.summary():
        console.print(line)
    with together():
        counts.write(folder / "links.csv")
        with whole(folder / "links.png") as draft:
            survey_figure(counts).save(draft, "png", 170)
        if macs:
            write_csv(folder / "boards.csv", ["node", "mac"], zip(counts.names, macs, strict=True))
    if macs:
        console.print(f"Boards are named from 1 in the order of their MACs: {folder / 'boards.csv'}")
    console.print(f"Links: {folder / 'links.csv'}\nPicture: {folder / 'links.png'}")
    if len(counts.heard) < len(counts.names):
        raise typer.Exit(1)


def deploy(
    scenario: ScenarioArgument,
    port: PortOption = None,
    node: Annotated[str | None, typer.Option(metavar="NAME", help="Make the one attached board this node.")] = None,
    hold: Annotated[bool, typer.Option("--hold", help="The nodes wait until a gateway starts them.")] = False,
    new: Annotated[bool, typer.Option("--new", help="Take over boards of an earlier run, saving their logs.")] = False,
    roster: Annotated[bool, typer.Option("--list", help="Only show the roster.")] = False,
    blink: Annotated[str | None, typer.Option(metavar="NAME", help='Only blink this node, or "all" in turn.')] = None,
    rehearse: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Touch no board: deploy and collect in the emulator.")
    ] = None,
) -> None:
    """Load the attached boards with a scenario's nodes. Repeat it until every node has a board."""
    from hubbub_host.cli.deployments import deploy_boards, rehearse_deployment
    from hubbub_host.field.blinking import blink_boards
    from hubbub_host.field.listing import roster_table
    from hubbub_host.field.roster import find_deployment

    modes = {"--list": roster, "--blink": blink, "--rehearse": rehearse}
    given = [name for name, value in (modes | {"--node": node, "--hold": hold, "--new": new}).items() if value]
    if len(given) > 1 and given[0] in modes:
        raise InputError(given[0], f"it loads no board, and does not go with {given[1]}.", "Leave one of them out.")
    if roster:
        console.print(roster_table(find_deployment(scenario)))
    elif blink is not None:
        blink_boards(find_deployment(scenario), blink, port or [], console.print)
    elif rehearse:
        rehearse_deployment(scenario, rehearse)
    else:
        raise typer.Exit(deploy_boards(scenario, port or [], node, hold, new))


class Action(StrEnum):
    STATUS = "status"
    START = "start"
    STOP = "stop"


def gateway(
    action: Annotated[Action, typer.Argument(help="Only ask the nodes, or start or stop the run.")] = Action.STATUS,
    scenario: Annotated[Path | None, typer.Argument(help="The deployed scenario. By default, the latest.")] = None,
    port: PortOption = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep running, and print each round's table.")] = False,
    live: Annotated[bool, typer.Option("--live", help="Keep running, and show the network in a browser.")] = False,
    mqtt: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Keep running, and publish to mqtt://USER@HOST or mqtts://USER@HOST, for Home Assistant too."
            " The password comes from HUBBUB_MQTT_PASSWORD.",
        ),
    ] = None,
    mqtt_ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The certificate that signed the broker's, if it is your own.")
    ] = None,
    discovery_prefix: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="Home Assistant's. Default: homeassistant.")
    ] = None,
) -> None:
    """Reach a deployed run through one spare, attached board: see readings, estimates and health, start or stop."""
    from hubbub_host.field.gateway.service import Outlet, ask_once, keep_serving, serving
    from hubbub_host.field.roster import find_running_deployment

    if mqtt is None and (mqtt_ca or discovery_prefix is not None):
        raise InputError("--mqtt-ca, --discovery-prefix", "they apply only with --mqtt.", "Name the broker too.")
    run = None if action == Action.STATUS else action == Action.START
    with serving(find_running_deployment(scenario), console.print) as network, ExitStack() as stack:
        outlets: list[Outlet] = []
        if mqtt is not None:
            from hubbub_host.field.gateway.broker_address import BrokerAddress
            from hubbub_host.field.gateway.topics import publishing

            address = BrokerAddress.parse(mqtt, mqtt_ca, discovery_prefix)
            outlets.append(stack.enter_context(publishing(network, address, console.print)))
        if live:
            from hubbub_host.live.deployed import showing

            outlets.append(stack.enter_context(showing(network)))
        if watch or outlets:
            keep_serving(network, port or [], run, watch, outlets, console.print)
        elif not ask_once(network, port or [], run, console.print):
            raise typer.Exit(1)


def deployments(
    name: Annotated[Path | None, typer.Argument(help="Show this one's boards and changes.")] = None,
) -> None:
    """List this computer's deployments. `collect`, `gateway` and `survey` take their names in place of a scenario."""
    from hubbub_host.field.listing import deployments_table, roster_table
    from hubbub_host.field.roster import find_deployment

    console.print(roster_table(find_deployment(name)) if name else deployments_table())


def collect(
    scenario: Annotated[Path | None, typer.Argument(help="Take only this scenario's or deployment's boards.")] = None,
    port: PortOption = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default, one under runs/.")] = None,
    erase: Annotated[bool, typer.Option("--erase", help="Then end these boards' run, and free them.")] = False,
    boards: Annotated[bool, typer.Option(help="With --no-boards, only merge what was fetched earlier.")] = True,
    whole: Annotated[bool, typer.Option("--whole", help="Keep the time in which boards were gathered up.")] = False,
    report: ReportOption = True,
) -> None:
    """Fetch the attached boards' logs, and merge all that have been fetched into one run. It is safe to repeat."""
    from hubbub_host.cli.deployments import fetch_logs, merge_logs
    from hubbub_host.field.roster import find_deployment, only_command

    if not boards and (erase or port):
        raise InputError("--no-boards", "it touches no board, so --erase and --port do not apply.", "Leave one out.")
    with only_command():
        if boards:
            status, deployments = fetch_logs(scenario, port or [], out, erase)
        else:
            status, deployments = 0, [find_deployment(scenario)]
        if out and len(deployments) > 1:
            cause = f"the boards are of {len(deployments)} different runs. Their logs are safe."
            labels = ", ".join(deployment.label for deployment in deployments)
            raise InputError("--out", cause, f"Run `hubbub collect NAME --no-boards --out DIR` for each: {labels}.")
        for deployment in deployments:
            folder = out or Path("runs", f"{deployment.name}-{deployment.roster.created.astimezone():%Y%m%d-%H%M%S}")
            merge_logs(deployment, folder, whole, report)
    raise typer.Exit(status)
