"""Boards behind serial ports as a fleet."""

import contextlib
import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from queue import Empty, Queue

from hubbub_board import protocol
from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.boards.wire import message
from hubbub_host.fleets.desk.board import DeskBoard
from hubbub_host.fleets.desk.connecting import ConnectedBoard, PortSearch
from hubbub_host.fleets.desk.connection import Arrival
from hubbub_host.fleets.desk.outages import Outages
from hubbub_host.fleets.desk.pauses import Pauses, host_time_s
from hubbub_host.fleets.desk.sensors import DeskSensors
from hubbub_host.fleets.desk.setup import BoardSetup, DeskLinks
from hubbub_host.fleets.desk.transcript import Transcript
from hubbub_host.fleets.feeder import Feeder, Sample
from hubbub_host.fleets.own_errors import fault_on_board
from hubbub_host.planning.plan import Plan
from hubbub_host.runlog.log import RunLog

WATCH_EVERY_S = 0.05
READY_SILENCE_S = 20.0
READY_RESETS_MAX = 2
LAST_STATE_S = 10.0
LAST_STATE_TRIES = 6
RELEASE_S = 3.0


class BoardFleet:
    """`connected` is in the order of the nodes. Only the caller's thread touches the boards, the feeder and the log."""

    def __init__(self, plan: Plan, connected: Sequence[ConnectedBoard], search: PortSearch, platform: str) -> None:
        self.platform = platform
        self.plan = plan
        self._keys = plan.scenario.keys.boards
        self._search = search
        self._arrivals: Queue[Arrival] = Queue()
        self._links = DeskLinks(plan.problem.delivery)
        self._pauses = Pauses()
        self._resumed_s = math.inf  # On the host's clock: the run's start, or the end of the last logged pause.
        self._transcript = Transcript(plan, self._links, self._pauses)
        self._sensors = DeskSensors(plan, self._transcript) if plan.scenario.keys.sensor else None
        self._first_rows: dict[int, Sample] = {}
        self._time_s = 0.0
        starts = (fault for fault in plan.faults if fault.kind == "start")
        self._planned_starts = sorted(starts, key=lambda fault: -fault.at_s)  # The next is last.
        self._asked_s: float | None = None
        self._watched_at = 0.0
        self._is_ending = False
        setup = BoardSetup(plan, [board.about.mac for board in connected])
        self.boards = [
            DeskBoard(node, board.connection, board.about, setup, self._links, self._transcript)
            for node, board in enumerate(connected)
        ]
        for board in self.boards if self._sensors else ():
            board.on_sensed = partial(self._on_sensed, board)
        for each in connected:
            each.redirect(self._arrivals)

    def check(self) -> None:
        """Wait until every board is set up, and see that all are on the run's channel."""
        self._await_ready()
        for board in self.boards:
            board.about = board.about._replace(channel=None)
        self._await_ready(self._has_told_channel)
        for board in self.boards:
            if board.about.channel != self._keys.channel:
                cause = f"It stays on Wi-Fi channel {board.about.channel}, but the run is on {self._keys.channel}."
                mend = "See that its boot.py joins no access point, or set boards.channel to one that it may use."
                raise HubbubError(self._place(board), cause, mend)
        if sensors := self._sensors:
            self._await_ready(self._has_sensed)
            sensors.check([board.about.mac for board in self.boards], self.platform == "virtual")

    def attach(self, log: RunLog, feeder: Feeder) -> None:
        self._log = log
        log.inputs.create()
        self._outages = Outages(log, self._transcript)
        described = []
        for board in self.boards:
            board.feeder, about = feeder, board.about
            versions = {"micropython": ".".join(map(str, about.micropython)), "firmware": about.firmware}
            described.append({"mac": about.mac, "port": board.port.name, "channel": about.channel} | versions)
        log.set_meta(boards=described)
        if self._sensors:
            self._sensors.attach(log)
        for node, row in self._first_rows.items():
            feeder.add_row(node, row)

    def advance(self, time_s: float) -> float:
        if not self._transcript.has_begun:
            self._begin()
        while self._planned_starts and self._planned_starts[-1].at_s <= self._time_s:
            for node in self._planned_starts.pop().nodes:  # Logged even for a node that should be running.
                self._outages.on_planned(node, self._time_s)
        while self._sensors and (sense_s := self._sensors.due_s) < time_s:
            self._wait_until(sense_s)
            self._sense(self._sensors)
        self._wait_until(time_s)
        self._log_pauses()
        self._time_s = max(time_s, round(self._transcript.run_time_s(self._resumed_s), 3))
        return self._time_s

    def start(self, node: int) -> None:
        self._outages.on_planned(node, self._time_s)
        self.boards[node].start()

    def stop(self, node: int) -> None:
        self._outages.on_planned(node, self._time_s)
        self.boards[node].stop()

    def set_cut(self, nodes: Collection[int], cut: bool) -> None:
        for sender, receiver in self._links.set_cut(set(nodes), cut):
            self.boards[receiver].send(self._links.message(sender, receiver))

    def set_delivery(self, sender: int, receiver: int, delivery: float) -> None:
        self._links.delivery[sender, receiver] = delivery
        self.boards[receiver].send(self._links.message(sender, receiver))

    def inject(self, node: int, sample: Sample) -> None:
        self.boards[node].inject([sample])

    def log_estimates(self) -> None:
        self._asked_s = self._time_s
        for board in self.boards:
            if board.wanted and board.down_since_s is None:
                board.ask(self._time_s)

    def flush(self, last: bool = False) -> None:
        if self._sensors:
            self._sensors.flush(self._log)
        self._transcript.flush(self._log, last)

    def finish(self) -> None:
        transcript = self._transcript
        self._is_ending, transcript.end_s = True, self._time_s
        self._collect_last_state()
        self._log_pauses()
        for board in self.boards:
            self._outages.update(board)
            self._outages.finish(board, self._time_s)
            board.radio_counts.update(board.reader.radio_counts)
            transcript.event(self._time_s, board.node, "radio", **board.radio_counts)
            if board.down_since_s is not None:
                transcript.inputs_of[board.node].end(board.reader.time_s)
                transcript.event(board.reader.time_s, board.node, "log_gap", cause="it never returned", records=None)
        self.flush(last=True)
        self._log.links.set_heard([(transcript.heard_counts[pair], *pair) for pair in self._links.delivery])
        self._raise_users_crash()

    def close(self) -> None:
        """Switch the radios off. The ports stay open."""
        self._is_ending = True
        try:
            for board in self.boards:
                board.is_released = True
                board.session.drop_rows()
                board.send(message(protocol.RELEASE))
            reachable = [board for board in self.boards if board.down_since_s is None]
            self._serve_until(lambda: all(b.session.is_settled for b in reachable), RELEASE_S)
        finally:
            self._pauses.close()
            for board in self.boards:
                if board.connection:
                    board.connection.session = None

    def _begin(self) -> None:
        """Time 0 comes once every node has its first rows."""
        self._await_ready(DeskBoard.is_drained)
        self._transcript.began_s = self._resumed_s = host_time_s()
        for board in self.boards:
            board.go()

    def _wait_until(self, time_s: float) -> None:
        due_s = self._transcript.began_s + time_s
        self._serve_until(lambda: host_time_s() >= due_s, max(0.0, due_s - host_time_s()))

    def _sense(self, sensors: DeskSensors) -> None:
        """The sensor of a stopped node is read too, so that it starts with a present reading."""
        sensors.plan_next()
        for board in self.boards:
            if board.down_since_s is None:
                board.send(sensors.request(board.node))
            else:
                self._give(board, sensors.miss(board.node))

    def _has_sensed(self, board: DeskBoard) -> bool:
        assert self._sensors
        if not (has_answered := bool(self._sensors.sensors[board.node].answer)):
            board.send(self._sensors.request(board.node))
        return has_answered

    def _on_sensed(self, board: DeskBoard, piece: bytes) -> None:
        if self._sensors and not self._is_ending:
            self._give(board, self._sensors.take(board.node, piece))

    def _give(self, board: DeskBoard, row: Sample | None) -> None:
        if row and board.feeder:
            board.feeder.add_row(board.node, row)
            board.inject([row])
        elif row:
            self._first_rows[board.node] = row

    def _has_told_channel(self, board: DeskBoard) -> bool:
        if board.connection and board.about.channel is None:
            board.connection.wants_about = True
        return board.about.channel is not None

    def _await_ready(self, also: Callable[[DeskBoard], bool] = lambda _: True) -> None:
        began_s = host_time_s()

        def all_are_ready() -> bool:
            self._raise_users_crash()
            for board in self.boards:
                silent_s = self._pauses.awake_s(max(board.answered_at, began_s))
                if board.crash or board.resets > READY_RESETS_MAX or silent_s > READY_SILENCE_S:
                    raise self._unfit(board)
            return all([b.down_since_s is None and b.session.is_settled and also(b) for b in self.boards])

        self._serve_until(all_are_ready, math.inf)

    def _unfit(self, board: DeskBoard) -> HubbubError:
        place = self._place(board)
        if board.crash is None:
            fallback = "It keeps resetting." if board.resets else "It stopped answering.", "Run `hubbub doctor`."
            return HubbubError(place, *(board.diagnosis() or fallback))
        if fault := self._users_fault(board.node, *board.crash):
            return fault
        traceback = board.crash[1]
        if "invalid pin" in traceback or "pin can only be input" in traceback:
            cause = f"{place} cannot drive pin {self._keys.led_pin}."
            return self.plan.scenario.source.error("boards.led_pin", cause, "Name its LED's pin, or remove the key.")
        mend = "Use fewer nodes or weights." if "MemoryError" in traceback else "Run `hubbub doctor`."
        return HubbubError(place, f"It crashed while it was set up:\n{traceback}", mend)

    def _collect_last_state(self) -> None:
        """Stop all nodes, and ask again where the line lost some of the answer."""
        was_running = {board.node for board in self.boards if board.wanted}
        waiting = self.boards
        for attempt in range(LAST_STATE_TRIES):
            before = {board.node: board.reader.lost for board in waiting}
            for board in waiting:
                if attempt and board.node in was_running and self._asked_s == self._time_s:
                    board.ask(self._time_s)
                board.stop_for_good()
            self._serve_until(
                lambda: all(b.down_since_s is not None or b.is_drained() for b in self.boards), LAST_STATE_S
            )
            waiting = [b for b in waiting if b.down_since_s is None and b.reader.lost > before[b.node]]

    def _serve_until(self, is_done: Callable[[], bool], at_most_s: float) -> None:
        """After a pause, the boards get `at_most_s` again."""
        began_s = host_time_s()
        while True:
            left_s = at_most_s - self._pauses.awake_s(began_s)
            with contextlib.suppress(Empty):
                self._dispatch(self._arrivals.get(timeout=max(0.0, min(left_s, WATCH_EVERY_S))))
            for _ in range(self._arrivals.qsize()):
                self._dispatch(self._arrivals.get())
            if host_time_s() - self._watched_at > WATCH_EVERY_S:
                self._watch()
            if self._pauses.awake_s(began_s) >= at_most_s or is_done():
                return

    def _dispatch(self, arrival: Arrival) -> None:
        for board in self.boards:
            if board.connection is arrival.connection:
                board.on_arrival(arrival)
                self._log_outage(board)

    def _watch(self) -> None:
        self._watched_at = host_time_s()
        self._log_pauses()
        while not self._search.found.empty():
            self._take_back(self._search.found.get())
        for board in self.boards:
            board.watch()
            self._log_outage(board)
        self._search.in_use = {board.port.name for board in self.boards if board.connection}
        self._search.missing = {board.about.mac for board in self.boards if not board.connection}
        if not self._is_ending:
            self._raise_users_crash()

    def _take_back(self, found: ConnectedBoard) -> None:
        for board in self.boards:
            if board.about.mac == found.about.mac and not board.connection:
                board.reconnect(found.connection, found.about)
                found.redirect(self._arrivals)
                return
        found.connection.close()

    def _raise_users_crash(self) -> None:
        """A fault in the user's own algorithm would only recur, so it ends the run."""
        for board in self.boards:
            if board.crash and (fault := self._users_fault(board.node, *board.crash)):
                board.crash = None
                raise fault

    def _users_fault(self, node: int, time_s: float, traceback: str) -> InputError | None:
        """Their code need not be in the traceback: it may have returned something unfit."""
        plan = self.plan
        fault = fault_on_board(plan, node, time_s, traceback)
        is_the_boards = "hubbub_board/radio." in traceback or "in configure" in traceback
        if fault or is_the_boards or plan.setup.module_source is None:
            return fault
        cause = f"on node {plan.problem.names[node]} at {time_s:.3f} s it led to an exception:\n{traceback}"
        return InputError(plan.scenario.algorithm.name, cause, "See what its methods return.")

    def _log_pauses(self) -> None:
        for pause in self._pauses.ended_after(self._resumed_s):
            self._resumed_s = pause.to_s
            self._transcript.paused(pause, [board.node for board in self.boards if board.wanted and not board.is_held])

    def _log_outage(self, board: DeskBoard) -> None:
        if self._transcript.has_begun and not board.is_released:
            self._outages.update(board)

    def _place(self, board: DeskBoard) -> str:
        return f"node {self.plan.problem.names[board.node]} (board {board.about.mac} on {board.port})"
