"""What the boards report, on its way into the run log."""

import json
import logging
import math
import struct
from bisect import bisect_right
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from hubbub_host.fleets.desk.hearing import Hearing
from hubbub_host.fleets.desk.pauses import Pause, Pauses, host_time_s
from hubbub_host.fleets.desk.setup import DeskLinks
from hubbub_host.fleets.feeder import Sample
from hubbub_host.planning.plan import Plan
from hubbub_host.runlog.inputs import Input, InputRow
from hubbub_host.runlog.log import RunLog
from hubbub_host.runlog.records import BoardRows, header_of, rssi_dbm

MATCH_WITHIN_S = 10.0  # A frame's reception may be reported this long before or after its sending.
FIELD_SEQ = 1 << 29  # From here on a frame is the field layer's, which receivers may sleep through.

_PAUSED = "the computer paused"
_SILENCES = {
    "deaf": "hears nobody, although its neighbours are sending",
    "unheard": "is unheard: it is sending, but none of its neighbours hears it",
}
_RECEPTION = struct.Struct("<HHiB")
FrameId = tuple[int, int, int]  # Sender, boot, seq.

notices = logging.getLogger("hubbub.desk")


class NodeInputs:
    """The order of one node's inputs, for a replay. To spare the line, a board only says that it took the next row."""

    def __init__(self, plan: Plan, node: int, rows: list[InputRow]) -> None:
        self._plan = plan
        self._node = node
        self._rows = rows
        self._on_the_way: dict[int, deque[Sample]] = {}  # By the number of the PREPARE that booted the node.
        self._last_row = 0
        self._is_whole = False

    def expect(self, prepare_number: int, samples: Iterable[Sample], is_first: bool = False) -> Iterator[Sample]:
        """Pass on rows as the line draws them."""
        if is_first:
            self._on_the_way[prepare_number] = deque()
        waiting = self._on_the_way[prepare_number]

        def drawn() -> Iterator[Sample]:
            for sample in samples:
                waiting.append(sample)
                yield sample

        return drawn()

    def begin(self, time_s: float, boot: int) -> None:
        self._is_whole = True
        self.add(time_s, Input.BOOT, boot)

    def add(self, time_s: float, kind: Input, number: int | None = None, data: str | None = None) -> None:
        if self._is_whole:
            self._rows.append((time_s, self._node, kind, number, data))

    def took_row(self, time_s: float, prepare_number: int) -> None:
        if waiting := self._on_the_way.get(prepare_number):
            sample = waiting.popleft()
            rowids = self._rowids.get(tuple(sample))
            if rowids:
                self._last_row = rowids[bisect_right(rowids, self._last_row) % len(rowids)]
            self.add(time_s, Input.SAMPLE, self._last_row if rowids else None, json.dumps(sample))

    def end(self, time_s: float) -> None:
        self.add(time_s, Input.END)
        self._is_whole = False

    @cached_property
    def _rowids(self) -> dict[tuple[int, ...], list[int]]:
        rows = np.flatnonzero(self._plan.problem.node == self._node)
        rowids = defaultdict(list)
        for row, sample in zip(rows.tolist(), self._plan.samples[rows].tolist(), strict=True):
            rowids[tuple(sample)].append(row + 1)
        return rowids


class Transcript(BoardRows):
    """Holds rows until `flush`, since boards report before the log exists and before the run's time begins."""

    def __init__(self, plan: Plan, links: DeskLinks, pauses: Pauses) -> None:
        super().__init__()
        self.plan = plan
        self.began_s = math.inf  # On the host's clock.
        self.end_s = math.inf
        self.heard_counts: Counter[tuple[int, int]] = Counter()
        self.last_heard_of: dict[int, tuple[float, int]] = {}  # By sender: when, and under which boot number.
        self.pauses = pauses
        self.inputs_of = [NodeInputs(plan, node, self.inputs) for node in range(len(plan.configs))]
        self._reception_count = 0
        self._hearing = Hearing(plan.scenario.keys, len(plan.configs), links)
        self._payloads: OrderedDict[FrameId, tuple[float, bytes]] = OrderedDict()
        self._unmatched: deque[tuple[float, FrameId, int, int]] = deque()

    @property
    def has_begun(self) -> bool:
        return self.began_s < math.inf

    def run_time_s(self, host_s: float | None = None) -> float:
        elapsed_s = (host_time_s() if host_s is None else host_s) - self.began_s
        return min(round(max(elapsed_s, 0.0), 6), self.end_s)

    def notice(self, time_s: float, node: int, kind: str, text: str, **detail: Any) -> None:
        """An event that the user should hear of at once."""
        self.event(time_s, node, kind, **detail)
        self.warn(time_s, node, text)

    def warn(self, time_s: float, node: int, text: str) -> None:
        notices.warning("At %.1f s, node %s %s.", time_s, self.plan.problem.names[node], text)

    def set_listening(self, node: int, listening: bool) -> None:
        self._hearing.set_listening(node, listening, self.run_time_s())

    def is_disturbed(self, time_s: float) -> bool:
        """Whether the computer was paused at this time of the run, or still catching up."""
        return self.has_begun and self.pauses.disturbed(self.began_s + time_s)

    def paused(self, pause: Pause, nodes: Iterable[int]) -> None:
        """Log a pause, and a gap for each of these nodes, since nobody asked for their estimates."""
        time_s, for_s = self.run_time_s(pause.from_s), round(pause.to_s - pause.from_s, 3)
        self.event(time_s, None, "host_paused", for_s=for_s)
        notices.warning("At %.1f s, this computer paused for %.1f s.", time_s, for_s)
        for node in nodes:
            self.event(time_s, node, "log_gap", cause=_PAUSED, records=None, for_s=for_s)

    def gap(self, time_s: float, node: int, cause: str, records: int, **counts: int) -> None:
        """Records that a board dropped or its line lost. `counts` has their kinds, if they are known."""
        cause = _PAUSED if self.is_disturbed(time_s) else cause
        self.event(time_s, node, "log_gap", cause=cause, records=records, **counts)
        self._hearing.lost_records(node, counts.get("heard", records))

    def logged_up_to(self, node: int, time_s: float) -> None:
        for kind, failing, silence in self._hearing.failures(node, time_s):
            self.notice(silence.first_s, failing, kind, _SILENCES[kind], missed=round(silence.missed))

    def sent(self, time_s: float, node: int, frame: bytes) -> None:
        super().sent(time_s, node, frame)
        *_, receiver, boot, seq = header_of(frame)
        self._payloads[node, boot, seq] = time_s, self.frames[-1][-1]
        if seq < FIELD_SEQ and not self.is_disturbed(time_s):
            self._hearing.sent(time_s, node, receiver)

    def heard(self, time_s: float, node: int, body: bytes) -> None:
        sender, boot, seq, loss_db = _RECEPTION.unpack(body)
        self._unmatched.append((time_s, (sender, boot, seq), node, rssi_dbm(loss_db)))
        self._reception_count += 1
        self.inputs_of[node].add(time_s, Input.FRAME, self._reception_count)
        self.heard_counts[sender, node] += seq < FIELD_SEQ
        self.last_heard_of[sender] = time_s, boot
        self._hearing.heard(time_s, sender, node)

    def flush(self, log: RunLog, last: bool = False) -> None:
        self._match_receptions(last)
        self.move_to(log, self.plan.setup.scaling)

    def _match_receptions(self, last: bool) -> None:
        """To spare the line, a board only names a frame that it hears. The bytes are in its sender's log."""
        oldest_s = math.inf if last else self.run_time_s() - MATCH_WITHIN_S
        while self._unmatched and (self._unmatched[0][1] in self._payloads or self._unmatched[0][0] < oldest_s):
            time_s, frame, receiver, rssi = self._unmatched.popleft()
            self.receptions.append((time_s, frame[0], receiver, self._payloads.get(frame, (0, None))[1], rssi))
        while self._payloads and next(iter(self._payloads.values()))[0] < oldest_s - MATCH_WITHIN_S:
            self._payloads.popitem(last=False)
