"""Logging `stop` and `start` events for a node that was down although the scenario did not stop it."""

from hubbub_host.fleets.desk.board import DeskBoard
from hubbub_host.fleets.desk.transcript import Transcript
from hubbub_host.runlog.log import RunLog

_ALIVE_WITHIN_BEACONS = 8
_ALIVE_WITHIN_S = 2.0


class Outages:
    """A board with no line may run on a battery. So a `stop` moves on while others hear the node, and is withdrawn
    if the board returns with its RAM."""

    def __init__(self, log: RunLog, transcript: Transcript) -> None:
        self._log = log
        self._transcript = transcript
        self._stops: dict[int, tuple[int, float, int | None]] = {}  # By node: the event's row, its time, the boot.
        self._started_s: dict[int, float] = {}

    def on_planned(self, node: int, time_s: float) -> None:
        """The scenario's own stop or start overrides what was logged before it."""
        self._stops.pop(node, None)
        self._started_s[node] = time_s

    def update(self, board: DeskBoard) -> None:
        node = board.node
        if node not in self._stops:
            if board.wanted and board.down_since_s is not None:
                time_s = max(board.down_since_s, self._started_s.get(node, 0.0))
                self._log.events.log(time_s, None, "stop", nodes=[node], planned=False)
                self._stops[node] = self._log.events.last_number, time_s, board.last_boot
            return
        row, stopped_s, boot = self._stops[node]
        heard_s, heard_boot = self._transcript.last_heard_of.get(node, (0.0, None))
        if heard_boot == boot and heard_s > stopped_s:
            self._stops[node] = row, heard_s, boot
            self._log.events.move(row, heard_s)
        if board.down_since_s is None:
            if board.has_lost_ram:
                self._started_s[node] = time_s = max(self._transcript.run_time_s(), self._stops.pop(node)[1])
                self._log.events.log(time_s, None, "start", nodes=[node], planned=False)
            else:
                self._withdraw(node)

    def finish(self, board: DeskBoard, end_s: float) -> None:
        if board.node in self._stops and board.down_since_s is not None and not board.has_lost_ram:
            beacon_s = self._transcript.plan.beacon_ms / 1000
            heard_s = self._stops[board.node][1]
            outlived_its_line = heard_s > board.down_since_s + _ALIVE_WITHIN_S
            if outlived_its_line and end_s - heard_s < max(_ALIVE_WITHIN_S, _ALIVE_WITHIN_BEACONS * beacon_s):
                self._withdraw(board.node)

    def _withdraw(self, node: int) -> None:
        self._log.events.remove(self._stops.pop(node)[0])
