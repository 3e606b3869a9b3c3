"""One node's board through a run: setting it up, noticing when it fails, and bringing it back into the run."""

import math
import struct
from collections import Counter
from collections.abc import Callable, Iterator

from hubbub_board import protocol
from hubbub_host.boards.console import Diagnosis, diagnose, diagnose_sharing
from hubbub_host.boards.installed import in_source_terms
from hubbub_host.boards.repl import RESTART
from hubbub_host.boards.wire import PROMPT, About, LogLine, Text, message
from hubbub_host.fleets.desk.connection import Arrival, Connection
from hubbub_host.fleets.desk.console_text import ConsoleText
from hubbub_host.fleets.desk.pauses import host_time_s
from hubbub_host.fleets.desk.reader import LATE_S, Reader
from hubbub_host.fleets.desk.session import Session
from hubbub_host.fleets.desk.setup import BoardSetup, DeskLinks, sample_messages
from hubbub_host.fleets.desk.transcript import Transcript
from hubbub_host.fleets.feeder import Feeder, Sample
from hubbub_node.maths.fixed import COUNTER_MASK

SILENT_S = 5.0  # Longer than the 2 s for which a send can block, with room for a busy computer.
RESTART_EVERY_S = 3.0
SEEK_SHARING_EVERY_S = 5.0
BANNER_END = 'Type "help()"'
RESET_CAUSES = {1: "power on or brown-out", 2: "hard reset or crash", 3: "watchdog", 4: "deep sleep", 5: "soft reset"}


class DeskBoard:
    """`wanted` is true while the scenario has the node running. `down_since_s` is set while the board is down."""

    def __init__(
        self, node: int, connection: Connection, about: About, setup: BoardSetup, links: DeskLinks, log: Transcript
    ) -> None:
        self.node = node
        self.about = about
        self.port = connection.port
        self.connection: Connection | None = connection
        self.console = ConsoleText()
        self.console.keep_secret([setup.key.encode()])
        self.feeder: Feeder | None = None
        self.on_sensed: Callable[[bytes], None] = lambda piece: None
        self.wanted = False
        self.is_held = True  # Until all start together.
        self.is_released = False
        self.down_since_s: float | None = None
        self.has_lost_ram = False
        self.last_boot: int | None = None  # The node's boot number when the board went down.
        self.resets = 0
        self.crash: tuple[float, str] | None = None  # The latest, with its time.
        self.radio_counts: Counter[str] = Counter()
        self.answered_at = host_time_s()
        self._setup = setup
        self._links = links
        self._log = log
        self._inputs = log.inputs_of[node]
        self._prepare_number = 0  # Counts the node's boots, so that a request from an earlier one is ignored.
        self._asks = 0
        self._rows_late_s = 0.0
        self._has_reported_late = False
        self._restarted_at = self._sought_sharing_at = -math.inf
        self._sharing: Diagnosis | None = None  # Set once another program is known to have the port open.
        self._has_reported_crash = self._may_be_at_prompt = False
        self._open_session()

    # What the scenario does.

    def start(self) -> None:
        self.stop()
        self.wanted = True
        self._boot_node()

    def stop(self) -> None:
        if self.wanted:
            self.wanted = False
            self.session.drop_rows()
            self.send(message(protocol.STOP))
            self._log.set_listening(self.node, False)

    def stop_for_good(self) -> None:
        """Unlike after `stop`, the node still counts as running at the run's end."""
        self.is_held = True
        self.session.drop_rows()
        self.send(message(protocol.STOP))

    def is_drained(self) -> bool:
        """The board has carried out every message, and its log is empty."""
        return self.session.is_settled and self._drained_after == self.session.busy_commands

    def go(self) -> None:
        self.is_held = False
        if self.wanted:
            self.send(message(protocol.GO))
            self._log.set_listening(self.node, self.down_since_s is None)

    def inject(self, samples: list[Sample]) -> None:
        if self.wanted:
            expected = self._inputs.expect(self._prepare_number, samples)
            self.session.send_rows(self._messages_timing_delay(expected, host_time_s()))
            self.send(b"")

    def ask(self, time_s: float) -> None:
        self._asks = (self._asks + 1) & COUNTER_MASK
        self.reader.asks[self._asks] = time_s
        self.send(message(protocol.ASK, struct.pack("<i", self._asks)))

    def send(self, messages: bytes) -> None:
        self.session.send(messages)
        if self.connection:
            self.connection.pump()

    # What the board does.

    def on_arrival(self, arrival: Arrival) -> None:
        item = arrival.item
        if item is None:
            self.connection = self._sharing = None
            self._report_down("unplugged", "lost its port", port=self.port.name)
        elif isinstance(item, Text):
            self._on_text(item, self._log.run_time_s(arrival.at_s))
        elif isinstance(item, About):
            self._on_about(item)
        elif item.session == self.session.number:
            self._on_line(item, arrival.at_s)

    def reconnect(self, connection: Connection, about: About) -> None:
        self.connection, self.port = connection, connection.port
        self._log.notice(self._log.run_time_s(), self.node, "replugged", f"is back on {self.port}", port=self.port.name)
        self._on_about(about)
        connection.session = self.session

    def watch(self) -> None:
        late_s = round(max(self._rows_late_s, 0), 3)
        if late_s > LATE_S and not self._has_reported_late:
            self._log.notice(self._log.run_time_s(), self.node, "late", f"got a row {late_s} s late", by_s=late_s)
        self._has_reported_late = late_s > LATE_S
        if self.connection and self._log.pauses.awake_s(self.answered_at) > SILENT_S:
            self._seek_sharing()
            self._report_down("silent", "does not answer")
            if self._may_be_at_prompt:
                self._restart()

    def diagnosis(self) -> tuple[str, str] | None:
        found = diagnose(b"\n".join(self.console.recent)) or self._sharing
        return found and (found.cause, found.mend)

    def _seek_sharing(self) -> None:
        """When the line loses something, see whether another program took it. That is slow, so it is done seldom."""
        if not self.connection or self._sharing:
            return
        has_lost_bytes = self.connection.reader.has_lost_bytes
        if has_lost_bytes or host_time_s() - self._sought_sharing_at > SEEK_SHARING_EVERY_S:
            self._sought_sharing_at, self._sharing = host_time_s(), diagnose_sharing(self.port, has_lost_bytes)
        if self._sharing:
            cause = self._sharing.cause
            text = f"loses output on {self.port}. {cause} Close it"
            self._log.notice(self._log.run_time_s(), self.node, "shared_port", text, cause=cause)

    def _messages_timing_delay(self, samples: Iterator[Sample], queued_s: float) -> Iterator[bytes]:
        is_catching_up = self._log.pauses.disturbed(queued_s)
        self._rows_late_s = 0.0 if is_catching_up else self._log.pauses.awake_s(max(queued_s, self._log.began_s))
        yield from sample_messages(samples)

    def _on_line(self, line: LogLine, arrived_s: float) -> None:
        self.answered_at = arrived_s
        self._has_answered, self._may_be_at_prompt = True, False
        lost = self.reader.lost
        self.reader.read(line, arrived_s)
        if self.reader.lost > lost:
            self._seek_sharing()
        if line.is_drained and (count := self.session.busy_commands_up_to(line.done)) is not None:
            self._drained_after = count
        if self.down_since_s is None:
            return
        if not self.has_lost_ram or self.reader.boot is not None or self.session.is_settled:
            self.down_since_s = None
            self._log.set_listening(self.node, self.wanted and not self.is_held)

    def _on_about(self, about: About) -> None:
        self.about = about
        if about.session == self.session.number or not self._has_answered or self.is_released:
            return
        time_s, cause = self._log.run_time_s(), RESET_CAUSES.get(about.reset, "unknown")
        if any(b"Brownout detector" in line for line in self.console.recent):
            cause = "brown-out"
        self._mark_down()
        self.resets += 1
        self._inputs.end(self.reader.time_s)
        self.has_lost_ram = True
        self._log.notice(time_s, self.node, "reset", f"was reset ({cause})", cause=cause)
        if self._log.has_begun:
            self._log.event(self.reader.time_s, self.node, "log_gap", cause="reset", records=None)
            self.console.recent.clear()
        self.radio_counts.update(self.reader.radio_counts)
        self._open_session()
        if self.wanted:
            self._boot_node()

    def _on_text(self, item: Text, time_s: float) -> None:
        if item.damaged:
            self._log.event(time_s, self.node, "damaged", lines=item.damaged)
            self._seek_sharing()
        self.console.keep_secret(self.session.secret_lines)
        text = self.console.clean(item.text)
        if text.strip("> "):
            self._log.event(time_s, self.node, "console", text=text)
        if traceback := self.console.traceback_ending_with(text):
            self._on_traceback(traceback, time_s)
        self._may_be_at_prompt |= PROMPT in item.text or text.startswith(BANNER_END)
        if text.startswith(BANNER_END):
            self._report_down("interrupted", "stopped at MicroPython's prompt, and is restarted")
            self._restart()

    def _on_traceback(self, traceback: str, time_s: float) -> None:
        traceback = in_source_terms(traceback)
        last_line = traceback.rstrip().rpartition("\n")[2]
        self.crash, self._has_reported_crash = (time_s, traceback), True
        self._log.notice(time_s, self.node, "crash", f"crashed: {last_line}", traceback=traceback)

    def _on_stored_crash(self, end_of_traceback: bytes) -> None:
        traceback = "\n".join(map(self.console.clean, end_of_traceback.splitlines()))
        if not self.resets:
            self._log.event(0.0, self.node, "earlier_crash", traceback=in_source_terms(traceback))
        elif not self._has_reported_crash:
            self._on_traceback(traceback, self.down_since_s or self._log.run_time_s())
        self._has_reported_crash = False

    def _on_wanted(self, prepare_number: int, total: int) -> None:
        if prepare_number == self._prepare_number and self.feeder and self.wanted:
            self.inject(self.feeder.rows_wanted(self.node, total))

    def _report_down(self, kind: str, text: str, **detail: str) -> None:
        """Warn the user once for each outage, and always when the board is unplugged."""
        if self.is_released:
            return
        if kind == "unplugged" or self.down_since_s is None:
            if diagnosis := self.diagnosis():
                text, detail = f"{text}. {diagnosis[0]} {diagnosis[1].rstrip('.')}", detail | {"cause": diagnosis[0]}
            self._log.notice(self._log.run_time_s(), self.node, kind, text, **detail)
        self._mark_down()

    def _mark_down(self) -> None:
        if self.down_since_s is None:
            self.down_since_s, self.has_lost_ram = self._log.run_time_s(self.answered_at), False
            self.last_boot = self.reader.boot
            self._log.set_listening(self.node, False)

    def _restart(self) -> None:
        if self.connection and host_time_s() - self._restarted_at > RESTART_EVERY_S:
            self._restarted_at = host_time_s()
            self.connection.write(RESTART)

    def _open_session(self) -> None:
        if self.resets:
            self.console.keep_secret(self.session.secret_lines)
        self.session: Session = Session(unlike=self.about.session)
        self.reader: Reader = Reader(
            self.node, self._log, self._on_wanted, self._on_stored_crash, lambda piece: self.on_sensed(piece)
        )
        self._has_answered = False
        self._drained_after = -1
        self.session.send(self._setup.module(self.about.mpy))
        self.session.send(self._setup.config(self.node), secret=True)
        self.session.send(b"".join(self._links.messages_to(self.node)))
        if self.connection:
            self.connection.session = self.session

    def _boot_node(self) -> None:
        assert self.feeder is not None
        self._prepare_number = self._prepare_number + 1 if self._prepare_number < 255 else 2  # Only the first is 1.
        self.session.send(message(protocol.PREPARE, bytes([self._prepare_number])))
        expected = self._inputs.expect(self._prepare_number, self.feeder.rows_at_boot(self.node), is_first=True)
        self.session.send_rows(sample_messages(expected))
        if not self.is_held:
            self.go()
