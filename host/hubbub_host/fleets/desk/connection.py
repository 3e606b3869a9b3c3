"""One open port, and the thread that reads it, so that neither a slow disk nor another board delays it."""

import threading
from queue import Queue
from typing import NamedTuple

from hubbub_host.boards.console import close_serial, open_serial
from hubbub_host.boards.discovery import Port
from hubbub_host.boards.sharing import PortReader
from hubbub_host.boards.wire import PROBE, About, Item, LogLine, Splitter
from hubbub_host.fleets.desk.pauses import host_time_s
from hubbub_host.fleets.desk.session import Session

PROBE_EVERY_S = 0.3


class Arrival(NamedTuple):
    connection: "Connection"
    at_s: float  # By `host_time_s`.
    item: Item | None  # None when the port has failed.


class Connection:
    """Queues all that the board prints as arrivals. While `wants_about` is set, it also probes the board."""

    def __init__(self, port: Port, arrivals: Queue[Arrival]) -> None:
        self.port = port
        self._arrivals = arrivals
        self._arrivals_lock = threading.Lock()
        self.session: Session | None = None
        self.wants_about = True
        self._serial = open_serial(port.name)
        self.reader = PortReader(self._serial)
        self._lock = threading.Lock()
        self._probed_at = -PROBE_EVERY_S
        self._ended = False
        self._thread = threading.Thread(target=self._serve, name=port.name, daemon=True)
        self._thread.start()

    def pump(self) -> None:
        """Write the probe or the session's command, if one is due."""
        now_s, session = host_time_s(), self.session
        if self.wants_about and now_s - self._probed_at > PROBE_EVERY_S:
            self._probed_at = now_s
            self.write(PROBE)
        if session and (line := session.due(now_s)):
            self.write(line)

    def write(self, data: bytes) -> None:
        with self._lock:
            try:
                if not self._ended:
                    self._serial.write(data)
            except OSError:
                self._ended = True

    def redirect(self, arrivals: Queue[Arrival]) -> None:
        with self._arrivals_lock:
            while not self._arrivals.empty():
                arrivals.put(self._arrivals.get())
            self._arrivals = arrivals

    def close(self) -> None:
        self._ended = True
        self._thread.join()

    def _report(self, arrival: Arrival) -> None:
        with self._arrivals_lock:
            self._arrivals.put(arrival)

    def _serve(self) -> None:
        splitter = Splitter()
        try:
            while not self._ended:
                self.pump()
                data = self.reader.read()
                at_s = host_time_s()
                for item in splitter.feed(data):
                    session = self.session
                    if isinstance(item, About):
                        self.wants_about = False
                    # Queue before acknowledging, so that a settled session has all its lines in the queue.
                    self._report(Arrival(self, at_s, item))
                    if isinstance(item, LogLine) and session and item.session == session.number:
                        session.acknowledge(item.done)
        except OSError:
            pass
        finally:
            with self._lock:
                self._ended = True
                close_serial(self._serial)
            for rest in (*splitter.close(), None):
                self._report(Arrival(self, host_time_s(), rest))
