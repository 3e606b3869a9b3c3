"""One session's log lines: counting what is missing, timing each record, and putting it where it belongs."""

import math
import struct
from collections import deque
from collections.abc import Callable
from typing import Any

from hubbub_board import protocol
from hubbub_host.boards.wire import TICKS_PERIOD_MS, LogLine, Record
from hubbub_host.fleets.desk.transcript import Transcript
from hubbub_host.runlog.inputs import Input
from hubbub_host.runlog.records import LAYOUTS, failure_text, radio_counts, radio_restart, unpack
from hubbub_node.core import records
from hubbub_node.core.layout import Layout
from hubbub_node.maths.fixed import COUNTER_MASK
from hubbub_node.outputs.records import OUTPUT_FAILED

WINDOW_S = 10.0  # Crystals that are 50 ppm apart differ by half a millisecond over this.
RECEIPT_S = 24 / 11520  # A receipt's own time on the line.
LATE_S = 1.0
STALE_S = 0.5  # For so long after a pause, a receipt may be one that waited in the port.


class BoardClock:
    """Converts a board's ticks. A line can be late but never early, so the least delayed recent receipt counts."""

    def __init__(self) -> None:
        self._ticks_ms = 0
        self._elapsed_ms = 0
        self._least_delayed: deque[tuple[float, float]] = deque()  # (arrival, offset), with rising offsets.

    def observe(self, ticks_ms: int, arrived_s: float, awake_s: float = WINDOW_S) -> None:
        """`awake_s` is the time since the host last paused. The board's clock may have stopped meanwhile, or not."""
        self._elapsed_ms, self._ticks_ms = self._unwrapped_ms(ticks_ms), ticks_ms
        if awake_s < STALE_S:
            return
        offset_s = arrived_s - RECEIPT_S - self._elapsed_ms / 1000
        while self._least_delayed and self._least_delayed[-1][1] >= offset_s:
            self._least_delayed.pop()
        self._least_delayed.append((arrived_s, offset_s))
        while self._least_delayed[0][0] < arrived_s - min(WINDOW_S, awake_s):
            self._least_delayed.popleft()

    def host_time_s(self, ticks_ms: int, arrived_s: float) -> float:
        if not self._least_delayed:
            return arrived_s
        return min(self._unwrapped_ms(ticks_ms) / 1000 + self._least_delayed[0][1], arrived_s)

    def _unwrapped_ms(self, ticks_ms: int) -> int:
        half = TICKS_PERIOD_MS // 2
        return self._elapsed_ms + (ticks_ms - self._ticks_ms + half) % TICKS_PERIOD_MS - half


class Reader:
    def __init__(
        self,
        node: int,
        log: Transcript,
        on_wanted: Callable[[int, int], None],
        on_crash: Callable[[bytes], None],
        on_sensed: Callable[[bytes], None],
    ) -> None:
        self._node = node
        self._log = log
        self._inputs = log.inputs_of[node]
        self._on_wanted = on_wanted
        self._on_crash = on_crash
        self._on_sensed = on_sensed
        self._clock = BoardClock()
        self._next = 0
        self._dropped: tuple[int, ...] = (0, 0, 0)
        self._answering_s: float | None = None
        self._answered_s = -1.0
        self._is_late = False
        self.asks: dict[int, float] = {}  # The run's time of each request for an estimate that is still open.
        self.time_s = 0.0  # Of the latest record. It never runs backwards.
        self.lost = 0
        self.boot: int | None = None
        self.radio_counts: dict[str, int] = {}

    def read(self, line: LogLine, arrived_s: float) -> None:
        if line.ticks_ms is not None:
            pauses = [pause for pause in self._log.pauses.ended_after(arrived_s - WINDOW_S) if pause.from_s < arrived_s]
            self._clock.observe(line.ticks_ms, arrived_s, arrived_s - pauses[-1].to_s if pauses else WINDOW_S)
        if missing := (line.first - self._next) & COUNTER_MASK:
            self._lose(missing)
        self._next = (line.first + len(line.records)) & COUNTER_MASK
        for record in line.records:
            time_s = self._log.run_time_s(self._clock.host_time_s(record.ticks_ms, arrived_s))
            self.time_s = max(self.time_s, time_s)
            self._take(record)
        self._log.logged_up_to(self._node, self._log.run_time_s(arrived_s) if line.is_drained else self.time_s)

    def _lose(self, count: int) -> None:
        self.lost += count
        self._inputs.end(self.time_s)
        self._answering_s = None
        self._log.gap(self.time_s, self._node, "lost on the line", count)

    def _take(self, record: Record) -> None:
        log, node, time_s = self._log, self._node, self.time_s
        if record.kind == protocol.HEARD:
            log.heard(time_s, node, record.body)
        elif record.kind == protocol.SENT:
            log.sent(time_s, node, record.body)
        elif record.kind == protocol.FIRED:
            self._inputs.add(time_s, Input.TIMER, record.body[0])
        elif record.kind == protocol.TOOK:
            self._inputs.took_row(time_s, record.body[0])
        elif record.kind == protocol.BROKEN:
            self._inputs.end(time_s)
        elif record.kind == protocol.SENSED:
            self._on_sensed(record.body)
        elif record.kind == protocol.CRASHED:
            self._on_crash(record.body)
        elif protocol.ASKED <= record.kind <= protocol.STOPPED:
            self._take_from_driver(record.kind, struct.unpack(f"<{len(record.body) // 4}i", record.body))
        elif record.kind in LAYOUTS:
            self._take_from_node(LAYOUTS[record.kind], *unpack(LAYOUTS[record.kind], record.body))
        else:
            log.unknown(time_s, node, record.kind, record.body)

    def _take_from_driver(self, kind: int, words: tuple[int, ...]) -> None:
        if kind == protocol.ASKED:
            self._begin_answer(words[0])
        elif kind == protocol.WANTED:
            self._on_wanted(*words)
        elif kind == protocol.DROPPED:
            self._count_dropped(words)
        elif kind == protocol.RESTARTED:
            self._report_restart(*radio_restart(words[0]))
        else:
            self.radio_counts = radio_counts(words)

    def _report_restart(self, kind: str, detail: dict[str, Any]) -> None:
        if kind == "wrong_channel":
            fate = "went back to" if detail["returned"] else "cannot get back to"
            text = f"was moved to Wi-Fi channel {detail['channel']}, and {fate} the run's"
        else:
            text = f"restarted its radio after {detail['cause']}"
        self._log.notice(self.time_s, self._node, kind, text, **detail)

    def _take_from_node(self, layout: Layout, fields: tuple[int, ...], vector: tuple[int, ...]) -> None:
        if layout is records.BOOT:
            self.boot = fields[0]
            self._inputs.begin(self.time_s, self.boot)
        if layout is OUTPUT_FAILED:
            where = f", in line {fields[0]}" * bool(fields[0])
            self._log.warn(self.time_s, self._node, f"met an exception in its outputs{where}: {failure_text(vector)}")
        if layout is not records.ESTIMATE and layout is not records.NO_RESULT:
            self._log.records.append((self.time_s, self._node, layout, fields, vector))
        elif self._answering_s is None:
            self._lose(1)  # The record that gave its time was lost.
        elif self._answering_s > self._answered_s:
            self._log.records.append((self._answering_s, self._node, layout, fields, vector))
            self._answered_s = self._answering_s

    def _begin_answer(self, ask: int) -> None:
        self._answering_s = asked_s = self.asks.pop(ask, None)
        if asked_s is None:
            return
        late_s = round(self.time_s - asked_s, 3)
        if late_s > LATE_S and self._log.is_disturbed(self.time_s):
            self._answering_s = -math.inf  # The request waited out a pause, so its time would be wrong. Leave it out.
            return
        self._inputs.add(asked_s, Input.ASK)
        was_late, self._is_late = self._is_late, late_s > LATE_S
        if self._is_late and not was_late:
            self._log.notice(asked_s, self._node, "late", f"gave its estimate {late_s} s late", by_s=late_s)

    def _count_dropped(self, totals: tuple[int, ...]) -> None:
        heard, sent, others = ((now - before) & COUNTER_MASK for now, before in zip(totals, self._dropped, strict=True))
        self._dropped = totals
        if count := heard + sent + others:
            self._log.gap(self.time_s, self._node, "the line was full", count, heard=heard, sent=sent)
