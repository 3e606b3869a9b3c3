"""`hubbub gateway`: asking the nodes once, or serving until it is ended."""

import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime

from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.base.wording import listed, printable
from hubbub_host.boards.listing import table
from hubbub_host.field.gateway.board import Arrived, Gateway, Notify
from hubbub_host.field.gateway.claim import note_port, only_gateway
from hubbub_host.field.gateway.journal import Journal
from hubbub_host.field.gateway.network import Network, News
from hubbub_host.field.gateway.reports import Report
from hubbub_host.field.health import HEALTH_HEADINGS, health_cells
from hubbub_host.field.roster import Deployment

ROUNDS_MAX = 4
_STEP_S_MAX = 1.0  # In a longer step the computer was paused, and listened to nobody.

Outlet = Callable[[News], None]  # Passes news on. The Network already holds them.


@contextmanager
def serving(deployed: Deployment, notify: Notify) -> Iterator[Network]:
    """Inside this, SIGTERM does as Ctrl-C, and either ends the gateway in good order."""
    with (
        suppress(KeyboardInterrupt),
        _handling([signal.SIGTERM], signal.default_int_handler),
        only_gateway(deployed.folder),
    ):
        yield Network(deployed, Journal(deployed.folder, deployed.meta.columns, notify))


def ask_once(network: Network, ports: Sequence[str], run: bool | None, notify: Notify) -> bool:
    """Return whether every node answered and, if `run` orders a start or a stop, obeyed."""
    latest, names = network.latest, network.names

    def pending() -> list[str]:
        done = {node for node, report in latest.items() if run is None or report.status.is_running == run}
        return [name for node, name in enumerate(names) if node not in done]

    with suppress(KeyboardInterrupt), Gateway(network.deployed, ports, notify, run) as gateway:
        note_port(network.deployed.folder, gateway.port)
        for count, fresh in enumerate(gateway.rounds(), 1):
            news, known = News(), len(latest)
            network.take(fresh.values(), news)
            network.journal.add_reports(news.reports, names, network.columns)
            notify(f"{datetime.now():%H:%M:%S}  {len(news.reports)} of {len(names)} nodes answered.")
            if not pending() or (count >= ROUNDS_MAX and len(latest) == known):
                break
    if latest:
        notify(_table(network))
        network.journal.check_written()
        notify(f"Every status is kept in {network.journal.path}")
    if not pending():
        notify(f"All {len(names)} nodes {'answered' if run is None else 'are running' if run else 'have stopped'}.")
    elif run is None:
        notify(f"No answer from: {listed(pending())}.")
    else:
        passed_on = " They will get the order from any node that has it." * (len(pending()) < len(names))
        notify(f"Not confirmed by: {listed(pending())}.{passed_on}")
    return not pending()


def keep_serving(
    network: Network, ports: Sequence[str], run: bool | None, watch: bool, outlets: Sequence[Outlet], notify: Notify
) -> None:
    """Until Ctrl-C or SIGTERM, or until all boards have been erased. With `watch`, it prints each round's table."""
    signals: list[int] = []
    with (
        Gateway(network.deployed, ports, notify, run) as gateway,
        _handling([signal.SIGINT, signal.SIGTERM], lambda number, _: signals.append(number)),  # Never in mid-write.
    ):
        notify(f"Every status is kept in {network.journal.path}\nCtrl-C ends the gateway.")
        service = Service(network, gateway, watch, outlets, notify)
        while not (signals or network.deployed.is_over):
            service.step()
        service.end()
    network.journal.check_written()


class Service:
    def __init__(
        self, network: Network, gateway: Gateway, watch: bool, outlets: Sequence[Outlet], notify: Notify
    ) -> None:
        self._network, self._gateway = network, gateway
        self._watch, self._outlets, self._notify = watch, outlets, notify
        self._stepped_at = time.monotonic()
        self._has_begun = False

    def step(self) -> None:
        network, gateway, news = self._network, self._gateway, News()
        fresh: dict[int, Arrived] = {}
        try:
            fresh = gateway.poll()
            network.follow_roster(news)
            gateway.follow(network.deployed)
        except InputError:
            raise
        except HubbubError as error:
            gateway.detach()
            if network.is_attached:
                network.is_attached = False
                note_port(network.deployed.folder, None)
                news.tell("gateway_lost", [], "The gateway is lost", f"{error.cause} Waiting for it on any port.")
        if gateway.port and not network.is_attached:
            network.attach()
            note_port(network.deployed.folder, gateway.port)
            kind, text = ("gateway_back", "is back") if self._has_begun else ("gateway_started", "has started")
            news.tell(kind, [], f"The gateway {text}, on {gateway.port}")
            self._has_begun = True
        network.take(fresh.values(), news)
        before, self._stepped_at = self._stepped_at, time.monotonic()
        if gateway.port:
            network.listen(min(self._stepped_at - before, _STEP_S_MAX), gateway.patience_s, news)
        self._pass_on(news)

    def end(self) -> None:
        network, news = self._network, News()
        network.take(self._gateway.take_fresh().values(), news)
        network.is_attached = False
        why = "The run is over: all its boards have been collected and erased." * network.deployed.is_over
        news.tell("gateway_ended", [], "The gateway has ended", why)
        self._pass_on(news)

    def _pass_on(self, news: News) -> None:
        network = self._network
        if not (news.reports or news.events):
            return
        network.journal.add_reports(news.reports, network.names, network.columns)
        for event in news.events:
            network.journal.add_event(event.unix_s, event.kind, event.nodes, network.names, event.text)
        for outlet in self._outlets:
            outlet(news)
        now = f"{datetime.now():%Y-%m-%d %H:%M:%S}"
        for event in news.events:
            self._notify(f"{now}  {event.text}")
        if self._watch and news.reports:
            self._notify(f"{now}  {len(news.reports)} of {len(network.names)} nodes answered.")
            self._notify(_table(network, {report.status.node for report in news.reports}) + "\n")


def _table(network: Network, fresh: set[int] | None = None) -> str:
    """Every node has a row. One that is not among the `fresh` shows what it said last, and when."""
    rows = []
    for node, name in enumerate(network.names):
        report = network.latest.get(node)
        cells = _cells(report) if report else dict.fromkeys(("State", "Readings", *HEALTH_HEADINGS), "")
        if report is None:
            cells["State"] = "no answer" if network.deployed.board_of(node) else "no board"
        elif fresh is not None and node not in fresh:
            state = "silent since" if node in network.silent else "last heard"
            cells["State"] = f"{state} {datetime.fromtimestamp(report.unix_s):%b %d %H:%M}"
        rows.append({"Node": printable(name)} | cells)
    return table(rows)


def _cells(report: Report) -> dict[str, str]:
    status = report.status
    estimate = None if all(value is None for value in report.estimate) else report.estimate
    cells = health_cells(estimate, status.hops, status.health, report.own_trouble)
    readings = (f"{printable(name)} {'none' if it is None else f'{it:.7g}'}" for name, it in report.readings.items())
    return {"State": "", "Readings": ", ".join(readings)} | dict(zip(HEALTH_HEADINGS, cells, strict=True))


@contextmanager
def _handling(numbers: Iterable[signal.Signals], handler: Callable[..., object]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in numbers if is_main}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
