"""Connecting to the firmware on a port, at the start of a run and when a board comes back."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from queue import Empty, Queue
from threading import Event
from typing import NamedTuple

from hubbub_host.base.errors import HubbubError
from hubbub_host.boards.console import CancelledError, SerialConsole, diagnose, diagnose_sharing, traceback_in
from hubbub_host.boards.discovery import Port
from hubbub_host.boards.firmware import firmware_digest
from hubbub_host.boards.flash import ensure_firmware
from hubbub_host.boards.identity import NotABoardError, identify, probe, require_signs_of_a_board
from hubbub_host.boards.parallel import on_each
from hubbub_host.boards.wire import PROMPT, About, Text
from hubbub_host.fleets.desk.connection import Arrival, Connection
from hubbub_host.fleets.desk.pauses import host_time_s

FIRST_ANSWER_S = 3.0
ANSWER_S = 15.0
SEARCH_EVERY_S = 0.3


class ConnectedBoard(NamedTuple):
    connection: Connection
    about: About
    earlier: list[Arrival]  # What it printed before it answered.

    def redirect(self, arrivals: Queue[Arrival]) -> None:
        for arrival in self.earlier:
            arrivals.put(arrival)
        self.connection.redirect(arrivals)


def connect_all(ports: Sequence[Port], stack: ExitStack) -> tuple[list[ConnectedBoard], list[HubbubError]]:
    """The boards that answer, and why the others do not. `stack` closes the connections."""

    def connect(port: Port, cancelled: Event) -> ConnectedBoard:
        board = _connect(port, cancelled)
        stack.callback(board.connection.close)
        return board

    outcomes = on_each(ports, connect).values()
    failures = [outcome for outcome in outcomes if isinstance(outcome, HubbubError)]
    return [outcome for outcome in outcomes if isinstance(outcome, ConnectedBoard)], failures


def greet_again(connections: Sequence[Connection]) -> list[ConnectedBoard]:
    """The boards of an earlier run that still answer. What they printed since then is dropped."""
    began_s, boards = host_time_s(), []
    queues = [Queue[Arrival]() for _ in connections]
    for connection, arrivals in zip(connections, queues, strict=True):
        connection.redirect(arrivals)
        connection.wants_about = True
        connection.pump()
    for connection, arrivals in zip(connections, queues, strict=True):
        with suppress(Empty):
            while item := (arrival := arrivals.get(timeout=max(0, began_s + FIRST_ANSWER_S - host_time_s()))).item:
                if isinstance(item, About) and arrival.at_s >= began_s:
                    boards.append(ConnectedBoard(connection, item, []))
                    break
    return boards


def _connect(port: Port, cancelled: Event) -> ConnectedBoard:
    """Start the firmware if it was left stopped, and update it if it is an older hubbub's."""
    _require_a_board(port, cancelled)
    found = _await_about(port, FIRST_ANSWER_S, cancelled)
    if found is None:  # It may be asleep in a field run, which stopping its program would disturb.
        with SerialConsole(port.confirmed(), cancelled) as console:
            _refuse_deployed(port, probe(console))
    elif not found.about.deployed and found.about.firmware == firmware_digest():
        return found
    else:
        found.connection.close()
        _refuse_deployed(port, found.about)
    board = identify(port.confirmed(), cancelled)
    if board.installed_digest is None:
        raise HubbubError(port, f"Board {board.mac} does not have hubbub's firmware.", "Run `hubbub flash`.")
    if board.installed_digest != firmware_digest():
        ensure_firmware([port.name])
    if found := _await_about(port, ANSWER_S, cancelled):
        if found.about.deployed:
            found.connection.close()
            _refuse_deployed(port, found.about)
        return found
    raise HubbubError(port, f"The firmware on board {board.mac} does not answer.", "Run `hubbub doctor`.")


def _refuse_deployed(port: Port, about: About | None) -> None:
    if about and about.deployed:
        cause = f"Board {about.mac} is deployed in a field run."
        raise HubbubError(port, cause, "Use another board, or free this one with `hubbub collect --erase`.")


def _require_a_board(port: Port, cancelled: Event) -> None:
    if port.is_guess:
        with SerialConsole(port, cancelled) as console:
            require_signs_of_a_board(console)


def _await_about(port: Port, timeout_s: float, cancelled: Event) -> ConnectedBoard | None:
    arrivals: Queue[Arrival] = Queue()
    connection = Connection(port, arrivals)
    earlier: list[Arrival] = []
    output = b""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline and not cancelled.is_set() and output.count(b"Brownout") < 3:
        with suppress(Empty):
            arrival = arrivals.get(timeout=0.1)
            if isinstance(arrival.item, About):
                return ConnectedBoard(connection, arrival.item, earlier)
            if arrival.item is None:
                break
            if isinstance(arrival.item, Text):
                earlier.append(arrival)
                output += arrival.item.text + b"\n"
                if PROMPT in output and timeout_s == FIRST_ANSWER_S:
                    break
    connection.close()
    if cancelled.is_set():
        raise CancelledError
    if diagnosis := diagnose(output) or diagnose_sharing(port, connection.reader.has_lost_bytes):
        raise HubbubError(port, diagnosis.cause, diagnosis.mend)
    if timeout_s != FIRST_ANSWER_S and (traceback := traceback_in(output)):
        raise HubbubError(port, f"The firmware does not start:\n{traceback}", "Run `hubbub flash`.")
    return None


class PortSearch:
    """While boards are missing, a thread tries the run's own ports and any new ones. It opens no others."""

    def __init__(self, list_ports: Callable[[], Collection[Port]], run_ports: Collection[Port]) -> None:
        self.found: Queue[ConnectedBoard] = Queue()
        self.missing: Collection[str] = ()  # MACs.
        self.in_use: Collection[str] = ()  # Port names.
        self._list_ports = list_ports
        self._run_ports = {port.name: port.confirmed() for port in run_ports}
        self._other_devices = {port.name for port in list_ports()} - set(self._run_ports)
        self._attempts: dict[str, threading.Thread] = {}
        self._ended = Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._ended.set()
        self._thread.join()
        for attempt in self._attempts.values():
            attempt.join()
        while not self.found.empty():
            self.found.get().connection.close()

    def _serve(self) -> None:
        while not self._ended.wait(SEARCH_EVERY_S):
            if not self.missing:
                continue
            ports = {port.name: port for port in self._list_ports()}
            self._other_devices.intersection_update(ports)
            for name, port in (ports | self._run_ports).items():
                is_tried = name in self._attempts and self._attempts[name].is_alive()
                if not is_tried and name not in self._other_devices and name not in self.in_use:
                    self._attempts[name] = threading.Thread(target=self._try, args=(port,), daemon=True)
                    self._attempts[name].start()

    def _try(self, port: Port) -> None:
        try:
            _require_a_board(port, self._ended)
            found = _await_about(port, ANSWER_S, self._ended)
        except NotABoardError:
            found = None
        except (HubbubError, CancelledError):  # A new port is often busy, or lacks its permissions, for a moment.
            return
        if found and found.about.mac in self.missing:
            self.found.put(found)
        elif found:
            found.connection.close()
            self._other_devices.add(port.name)
        elif port.is_guess:
            self._other_devices.add(port.name)
