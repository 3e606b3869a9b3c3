"""One board's flash log as rows of the run log."""

import json
import math
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.field.merge.boots import MISSING, Boot
from hubbub_host.field.merge.samples import SENSOR_KINDS, SampleReader, Sensed
from hubbub_host.planning.plan import Plan
from hubbub_host.runlog.inputs import Input
from hubbub_host.runlog.records import LAYOUTS, BoardRows, parts_off, radio_counts, radio_restart, unpack
from hubbub_node.core.records import ESTIMATE, NO_RESULT
from hubbub_node.field import log_records as records
from hubbub_node.links.tokens import TOKEN_STATE

ESTIMATE_KINDS = (ESTIMATE.kind, NO_RESULT.kind, records.ASKED.kind)
_AFTER_MOMENT_S = 1e-4


class Replaced(NamedTuple):
    at_s: float  # When another board took this one's node.
    node: int  # Under which its later samples stand.


class CollectedRows(BoardRows):
    """Samples and receptions are numbered here as they will be in the log."""

    def __init__(self, plan: Plan, in_source_terms: Callable[[str], str]) -> None:
        super().__init__()
        self.in_source_terms = in_source_terms
        self.plan = plan
        self.is_sensed = "columns" in plan.configs[0]["source"]
        self.sensed = Sensed(plan.problem.intercept)
        self.given_s = np.full(len(plan.samples), np.inf)  # When each stored row first reached its node.


class FlashLogReader:
    def __init__(self, collected: CollectedRows, node: int, end_s: float, replaced: Replaced | None = None) -> None:
        """After `end_s`, or once the board has been replaced, only its samples are taken."""
        self._collected = collected
        self._node = node
        self._replaced = replaced
        self.has_set_apart = False  # Some sample stands under the node for a replaced board.
        self._end_s = min(end_s, replaced.at_s) if replaced else end_s
        self._config = collected.plan.configs[node]
        self._stored = np.flatnonzero(collected.plan.problem.node == node)
        self._samples = SampleReader(collected.sensed, collected)
        self._given_rows = 0
        self._in_detail = False
        self._state: bytes | None = None

    def read(self, boot: Boot, times_s: Floats) -> None:
        """`times_s` has each record's, and for an estimate its moment's."""
        self._in_detail = False
        self._boot, latest_s = boot, 0.0
        if self._collected.is_sensed:
            self._samples.begin_boot(self._config["source"])
        estimates = [at for at, (_, kind, _) in enumerate(boot.records) if kind in ESTIMATE_KINDS]
        last_estimate = max((at for at in estimates if times_s[at] <= self._end_s), default=0)
        for at, (time_s, (_, kind, body)) in enumerate(zip(times_s.tolist(), boot.records, strict=True)):
            if kind in ESTIMATE_KINDS:
                latest_s = time_s + _AFTER_MOMENT_S
            else:  # An estimate has not seen what was logged after it.
                time_s = max(time_s, latest_s)
            if at < last_estimate:  # It has seen them, though it may stand a few ms before its true time.
                time_s = min(time_s, self._end_s)
            if time_s <= self._end_s:
                self._take(round(time_s, 4), kind, body)
            elif kind not in ESTIMATE_KINDS:
                self._end_span(self._end_s)
                if kind in SENSOR_KINDS and (self._collected.is_sensed or not self._is_replaced(time_s)):
                    self._take(round(time_s, 4), kind, body)
        self._end_span(min(boot.to_s, self._end_s))
        if boot.to_s < self._end_s and not boot.is_closed:
            self._count_unflushed(boot)

    def _sampler(self, time_s: float) -> int:
        """The node under which a sample of this time stands."""
        if not (self._replaced and self._is_replaced(time_s)):
            return self._node
        self.has_set_apart = True
        return self._replaced.node

    def _is_replaced(self, time_s: float) -> bool:
        return self._replaced is not None and time_s >= self._replaced.at_s

    def _count_unflushed(self, boot: Boot) -> None:
        """It flushed up to its last record, and would have done so again at the latest one gap later."""
        settings = self._config["deployed"]
        flush_ms, last_s = settings["flush_ms"], float(boot.time_s(boot.records[-1][0] if boot.records else 0))
        most = {"estimates_at_most": math.ceil(flush_ms / settings["estimate_ms"])}
        most |= {"samples_at_most": math.ceil(flush_ms / self._samples.every_ms)} if self._collected.is_sensed else {}
        detail = {"cause": "power cut or reset", "records": None, "at_most_s": flush_ms / 1000} | most
        self._collected.event(last_s, self._node, "log_gap", **detail)

    def _take(self, time_s: float, kind: int, body: bytes) -> None:
        if self._state is not None and kind != records.STATE:
            self._in_detail = True
            self._input(time_s, Input.STATE, self._boot.number, self._state.decode(errors="replace"))
            self._state = None
        if layout := LAYOUTS.get(kind):
            if layout is not TOKEN_STATE:  # Those of different moments would not add up to a count of tokens.
                self._collected.records.append((time_s, self._node, layout, *unpack(layout, body)))
        elif kind == records.STORED.kind and not self._collected.is_sensed:
            self._take_stored_rows(time_s, *unpack(records.STORED, body)[0])
        elif kind in SENSOR_KINDS:
            self._take_samples(time_s, kind, body)
        elif not self._take_detail(time_s, kind, body):
            self._take_event(time_s, kind, body)

    def _take_detail(self, time_s: float, kind: int, body: bytes) -> bool:
        rows, node = self._collected, self._node
        if kind == records.TIMER.kind:
            self._input(time_s, Input.TIMER, body[0])
        elif kind == records.ASKED.kind:
            self._input(time_s, Input.ASK)
        elif kind == records.SENT:
            rows.sent(time_s, node, body)
        elif kind == records.HEARD:
            rows.received(time_s, node, body[1:], body[0])
            self._input(time_s, Input.FRAME, len(rows.receptions))
        elif kind == records.STATE:
            self._state = (self._state or b"") + body
        elif kind == records.DETAIL.kind:
            self._end_span(time_s)
            self._in_detail = body[0] == records.AFTER_BOOTS
            self._input(time_s, Input.BOOT, self._boot.number)
        else:
            return False
        return True

    def _take_stored_rows(self, time_s: float, first: int, count: int) -> None:
        collected = self._collected
        rows = given = self._stored.take(range(first, first + count), mode="wrap")
        if self._config["source"]["feed"] == "all":  # After a boot, only the last slice of rows may be logged.
            given, self._given_rows = self._stored[self._given_rows : first + count], first + count
        collected.given_s[given] = np.minimum(collected.given_s[given], time_s)
        for row in rows.tolist() if self._in_detail else ():
            self._input(time_s, Input.SAMPLE, row + 1, json.dumps(collected.plan.samples[row].tolist()))

    def _take_samples(self, time_s: float, kind: int, body: bytes) -> None:
        given = self._samples.take(time_s, self._sampler(time_s), kind, body)
        if given is None:
            self._end_span(time_s)
        for rowid, row in given if given and self._in_detail else ():
            self._input(time_s, Input.SAMPLE, rowid, json.dumps(row))

    def _take_event(self, time_s: float, kind: int, body: bytes) -> None:
        def event(name: str, **detail: Any) -> None:
            self._collected.event(time_s, self._node, name, **detail)

        if kind == records.CRASHED:
            event("crash", traceback=self._collected.in_source_terms(body.decode(errors="replace")))
        elif kind == records.BACKED_OFF.kind:
            off, pause_s = unpack(records.BACKED_OFF, body)[0]
            event("backed_off", off=parts_off(off), for_s=pause_s)
        elif kind == records.RADIO_RESTARTED:
            name, detail = radio_restart(*struct.unpack("<i", body))
            event(name, **detail)
        elif kind == records.RADIO_COUNTS:
            event("radio", **radio_counts(struct.unpack("<4i", body)))
        elif kind == records.DROPPED.kind:
            event("log_gap", cause="too many events", records=unpack(records.DROPPED, body)[0][0])
        elif kind == records.CLOSED.kind:
            if body[0] == records.FULL:
                event("log_gap", cause="the log was full", records=None)
        elif kind == MISSING:
            self._end_span(time_s)
            event("log_gap", cause="damaged flash", records=None, blocks=int(body))
        else:
            self._collected.unknown(time_s, self._node, kind, body)

    def _input(self, time_s: float, kind: Input, number: int | None = None, data: str | None = None) -> None:
        if self._in_detail:
            self._collected.inputs.append((time_s, self._node, kind, number, data))

    def _end_span(self, time_s: float) -> None:
        self._input(time_s, Input.END)
        self._in_detail, self._state = False, None
