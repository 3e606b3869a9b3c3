"""The gateway's board: starting its program, taking its rounds, and finding it again when it is lost."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, Queue
from typing import NamedTuple, Self

from hubbub_board import protocol
from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.base.wording import duration, printable
from hubbub_host.boards.discovery import Port, candidate_ports, find_ports
from hubbub_host.boards.wire import About, LogLine, message
from hubbub_host.field.roster import Deployment
from hubbub_host.fleets.desk.connecting import ConnectedBoard, PortSearch, connect_all
from hubbub_host.fleets.desk.connection import Arrival
from hubbub_host.fleets.desk.pauses import Pauses, host_time_s
from hubbub_host.fleets.desk.session import Session
from hubbub_host.fleets.desk.setup import config_messages
from hubbub_host.planning.plan import gateway_config
from hubbub_host.runlog.records import Status, Statuses, unpack
from hubbub_host.scenario.keys import BoardsKeys
from hubbub_node.core.layout import Layout
from hubbub_node.core.port import Config, Values
from hubbub_node.field.gateway import GATEWAY_RECORDS, PART, ROUND, TIME
from hubbub_node.maths.fixed import ONE

SILENT_S = 20.0
_RELEASE_S = 3.0
_LAYOUTS = {layout.kind: layout for layout in GATEWAY_RECORDS}
_QUIET_S = 4.0  # With no status for this long, a round counts as over.
_SILENT_ROUNDS = 3
_POLL_S = 0.2

Notify = Callable[[str], None]  # Shows the user a line.


class Arrived(NamedTuple):
    status: Status
    unix_s: float


@contextmanager
def free_boards(ports: Sequence[str]) -> Iterator[list[ConnectedBoard]]:
    """The boards that hold no deployed run, in the order of their MACs. There is at least one."""
    with ExitStack() as stack:
        boards, failures = connect_all(find_ports(ports), stack)
        if failures and (ports or not boards):
            raise failures[0]
        yield sorted(boards, key=lambda board: board.about.mac)


class AttachedBoards:
    """Runs a gateway, or a survey by cable, in place of an algorithm. On exit it switches the boards' radios off."""

    def __init__(self, boards: Sequence[ConnectedBoard], configs: Sequence[Config], radio: BoardsKeys) -> None:
        self._arrivals: Queue[Arrival] = Queue()
        self._sessions = {board.connection: Session(unlike=board.about.session) for board in boards}
        self._answered_at = dict.fromkeys(self._sessions, host_time_s())
        self._pauses = Pauses()
        self._have_answered: set[object] = set()
        for board, config in zip(boards, configs, strict=True):
            # No board's address is known, so the desk's link filter lets every frame through.
            setup = {"macs": "00" * 6 * config["nodes"], "led_pin": None, "sample_words": 1, "burst_ms": 0}
            setup |= {"channel": radio.channel, "tx_power_dbm": radio.tx_power_dbm}
            session = board.connection.session = self._sessions[board.connection]
            session.send(config_messages(config | {"board": setup}) + message(protocol.PREPARE, b"\1"))
            board.connection.redirect(self._arrivals)

    def __enter__(self) -> "AttachedBoards":
        try:
            while not all(session.is_settled for session in self._sessions.values()):
                self.take(0.05)
        except BaseException:
            self._pauses.close()
            raise
        for session in self._sessions.values():
            session.send(message(protocol.GO))
        return self

    def __exit__(self, *exception: object) -> None:
        self._pauses.close()
        for session in self._sessions.values():
            session.send(message(protocol.RELEASE))
        deadline = time.monotonic() + _RELEASE_S
        while time.monotonic() < deadline and not all(session.is_settled for session in self._sessions.values()):
            time.sleep(0.02)

    def take(self, timeout_s: float) -> list[tuple[Layout, Values, Values]]:
        """The layout, fields and vector of each record in the next line, if one comes within this time."""
        with suppress(Empty):
            connection, _, item = self._arrivals.get(timeout=timeout_s)
            number = self._sessions[connection].number
            if item is None:
                raise HubbubError(connection.port, "The board was unplugged.", "Plug it in, and try again.")
            if isinstance(item, About) and item.session != number and connection in self._have_answered:
                raise HubbubError(connection.port, "The board was reset.", "Run `hubbub doctor`, and try again.")
            if isinstance(item, LogLine) and item.session == number:
                self._answered_at[connection] = host_time_s()
                self._have_answered.add(connection)
                known = [(_LAYOUTS[record.kind], record.body) for record in item.records if record.kind in _LAYOUTS]
                return [(layout, *unpack(layout, body)) for layout, body in known]
        for connection, answered_at in self._answered_at.items():
            if self._pauses.awake_s(answered_at) > SILENT_S:
                raise HubbubError(connection.port, "The board stopped answering.", "Run `hubbub doctor`.")
        return []


class Gateway:
    """A free board that serves as the gateway. `run` is the order to give, if any; with `probes`, nodes survey.

    `poll` raises a HubbubError when the board is lost. After `detach`, it looks for that board instead.
    """

    def __init__(
        self, deployed: Deployment, ports: Sequence[str], notify: Notify, run: bool | None = None, probes: int = 0
    ) -> None:
        self.deployed, self._ports, self._notify, self._run, self._probes = deployed, ports, notify, run, probes
        self._sleep = deployed.meta.configs[0]["field"]["sleep"]
        self.round_s: float = (self._sleep["every_ms"] if self._sleep else self._config()["period_ms"]) / 1000
        self.survey = 0  # Its number, once the gateway has begun one.
        self.port: Port | None = None  # None while the board is lost.
        self._attached = ExitStack()
        self._search: PortSearch | None = None
        self._fresh: dict[int, Arrived] = {}
        self._heard_at, self._has_heard_time = time.monotonic(), False

    def __enter__(self) -> Self:
        try:
            first, *others = self._attached.enter_context(free_boards(self._ports))
            for other in others:
                other.connection.close()
            self._attach(first)
        except BaseException:
            self.__exit__()
            raise
        self._notify(f"Board {self._mac} on {self.port} is the gateway to {printable(self.deployed.name)}.")
        if self._sleep:
            self._notify(f"The nodes wake every {duration(self.round_s)}. Waiting for their next window.")
        return self

    def __exit__(self, *exception: object) -> None:
        self._attached.close()
        if self._search:
            self._search.close()

    def detach(self) -> None:
        self._attached.close()
        self.port = None
        if self._search:
            self._search.missing = [self._mac]

    def follow(self, deployed: Deployment) -> None:
        """With more nodes, the board's program begins again, so that it waits for them too."""
        has_grown, self.deployed = len(deployed.names) > len(self.deployed.names), deployed
        if has_grown and self.port:
            self._program.close()
            self._start_program()

    def poll(self) -> dict[int, Arrived]:
        """Wait a moment. If a round has ended in it, return its statuses by node."""
        if self.port is None:
            self._look_for_the_board()
            return self.take_fresh()
        ended: dict[int, Arrived] = {}
        for layout, fields, vector in self._board.take(_POLL_S):
            if layout is TIME and not self._has_heard_time:
                self._has_heard_time, phase_ms = True, fields[1]
                if phase_ms > self._sleep["awake_ms"] and (wait_s := round(self.round_s - phase_ms / 1000)) > 10:
                    self._notify(f"By one node's clock, the next window opens in {duration(wait_s)}.")
            elif layout is ROUND:
                self.survey = fields[2]
                ended |= self.take_fresh()
            elif layout is PART:
                self._heard_at = time.monotonic()
                if status := self._statuses.take(fields, vector):
                    self._fresh[status.node] = Arrived(status, time.time())
        is_over = len(self._fresh) >= len(self.deployed.names) or time.monotonic() - self._heard_at > _QUIET_S
        return ended or (self.take_fresh() if is_over else {})

    def take_fresh(self) -> dict[int, Arrived]:
        """The statuses of the round that is under way."""
        fresh, self._fresh = self._fresh, {}
        return fresh

    def rounds(self) -> Iterator[dict[int, Arrived]]:
        """They never end, but this raises if no node answers for some."""
        while True:
            if fresh := self.poll():
                yield fresh
            elif (quiet_s := time.monotonic() - self._heard_at) > self.patience_s:
                mend = "Move it nearer to a node, and see that the nodes have power and hold this very run."
                raise HubbubError("the gateway", f"No node has answered for {duration(round(quiet_s))}.", mend)

    @property
    def patience_s(self) -> float:
        """After this long without a status, a node counts as silent."""
        return _SILENT_ROUNDS * self.round_s + 2 * _QUIET_S

    def _config(self) -> Config:
        # Round numbers must exceed an earlier gateway's. The Unix time does, since a round takes over a second.
        node_config = self.deployed.meta.configs[0] | self.deployed.secrets | {"planned": len(self.deployed.names)}
        return gateway_config(node_config, self._run, self._probes, int(time.time()) % ONE, secrets.randbelow(ONE))

    def _attach(self, board: ConnectedBoard) -> None:
        port, self._mac = board.connection.port, board.about.mac
        self._attached.callback(board.connection.close)
        if self._search:
            self._search.close()
        self._search = PortSearch(candidate_ports, [port])
        self._connected, self._program = board, self._attached.enter_context(ExitStack())
        self._start_program()
        self.port = port

    def _start_program(self) -> None:
        program = AttachedBoards([self._connected], [self._config()], self.deployed.boards_keys)
        self._board = self._program.enter_context(program)
        self._statuses, self._heard_at = Statuses(), time.monotonic()

    def _look_for_the_board(self) -> None:
        """Only that very board: any other may have been plugged in for another purpose."""
        assert self._search
        with suppress(Empty):
            board = self._search.found.get(timeout=_POLL_S)
            if board.about.deployed:
                board.connection.close()
                cause = f"Board {self._mac} was the gateway, but is now deployed in a field run."
                raise InputError(board.connection.port, cause, "Attach a spare board, and start the gateway again.")
            self._attach(board)
