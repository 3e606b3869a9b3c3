"""Replaying a run on boards: each node is driven with its own inputs, in the order in which it took them.

The run's key is in no log. So frames are tagged afresh under a key of zeros, and compared without their tags.
"""

import json
from collections import defaultdict
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC

from hubbub_host.replay.finding import Difference, Finding, shown
from hubbub_host.replay.state import OtherNodeCodeError, UnknownStateError, restore_state
from hubbub_host.runlog.inputs import Input
from hubbub_host.runlog.log import RunLog
from hubbub_host.runlog.records import header_of
from hubbub_node.core.frames import HEADER, KIND_AT, TAG_BYTES
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Frame, Values
from hubbub_node.core.records import ESTIMATE, NO_RESULT
from hubbub_node.field.clocks import CLOCK
from hubbub_node.field.frames import FIELD_FRAMES

_KEY = bytes(16)
_NO_SECRETS = {"key": _KEY.hex(), "run": 0}
_NOT_THE_NODES = {layout.kind for layout in (CLOCK, *FIELD_FRAMES)}
_SAMPLE_STEPS = 2


class _Outputs:
    """The node's Port."""

    def __init__(self, boot: int) -> None:
        self.boot = boot - 1
        self.frames: dict[tuple[int, int], bytes] = {}
        self.estimate: tuple[int, ...] | None = None  # Empty for no result.

    def send(self, receiver: int, frame: Frame) -> None:
        self.frames[_number_of(frame)] = bytes(frame[:-TAG_BYTES])

    def log(self, record: Layout, fields: Values, vector: Values = ()) -> None:
        if record is ESTIMATE or record is NO_RESULT:
            self.estimate = tuple(vector)

    def next_boot(self) -> int:
        self.boot += 1
        return self.boot

    def set_timer(self, timer: int, delay_ms: int) -> None:
        """The log says when it fired."""

    def want_rows(self, total: int) -> None:
        """The log says which came."""


class _DifferenceError(Exception):
    pass


class BoardReplay:
    """After `run`, `estimates` holds the rows that the replay gives, up to each node's first difference."""

    def __init__(self, log: RunLog) -> None:
        self._log = log
        self._meta = log.meta
        self._scaling = self._meta.scaling
        self.finding = Finding(spans=0)
        self.estimates: list[tuple[Any, ...]] = []
        self._sent: dict[int, list[tuple[int, int, int, float, bytes]]] = defaultdict(list)
        self._payloads: dict[tuple[int, ...], tuple[int, bytes]] = {}
        for rowid, (time_s, sender, _, _, _, payload) in log.frames.numbered():
            if not _is_frame(payload):
                self.finding.differences.append(Difference(time_s, sender, f"frames row {rowid}", "it is no frame."))
            elif payload[KIND_AT] not in _NOT_THE_NODES:
                boot, seq = _number_of(payload)
                self._sent[sender].append((boot, seq, rowid, time_s, payload[:-TAG_BYTES]))
                self._payloads[sender, boot, seq] = rowid, payload

    def run(self) -> Finding:
        log = self._log
        self.finding.recorded_estimates = log.estimates.count()
        for node in range(len(self._meta.configs)):
            rows = log.estimates.numbered(node)
            self._recorded: dict[float, tuple[int | None, tuple[Any, ...]]] = {
                row[0]: (rowid, row[2:]) for rowid, row in rows
            }
            span: list[tuple[Any, ...]] = []
            inputs = ((rowid, row[0], *row[2:]) for rowid, row in log.inputs.numbered(node))
            for row in [*inputs, (0, 0.0, Input.BOOT)]:
                if row[2] in (Input.BOOT, Input.STATE):
                    if span:
                        self._replay(node, span)
                    span = []
                span.append(row)
        return self.finding

    def _replay(self, number: int, span: list[tuple[Any, ...]]) -> None:
        rowid, time_s, first_kind, boot, state = span[0]
        found = self.finding.differences
        if first_kind not in (Input.BOOT, Input.STATE) or not isinstance(boot, int):
            found.append(Difference(time_s, number, f"inputs row {rowid}", "no boot comes before it."))
            return
        outputs = _Outputs(boot)
        node = Node(self._meta.configs[number] | self._meta.protection | _NO_SECRETS, outputs)
        node.start()
        if first_kind == Input.STATE:
            try:
                restore_state(node, state, self._meta.attributes, self._meta.aliases)
            except OtherNodeCodeError:
                self.finding.spans_of_other_code += 1
                return
            except UnknownStateError as error:
                note = f"A window cannot be replayed, since the node's state at its start holds {error}."
                self.finding.notes += [note] * (note not in self.finding.notes)
                return
            outputs.frames.clear()
        self.finding.spans = (self.finding.spans or 0) + 1
        first_seq, is_whole = node.seq if first_kind == Input.STATE else 0, self._meta.ended_s is not None
        for index, (rowid, time_s, kind, item, data) in enumerate(span[1:], 1):
            is_last = index + 1 == len(span) or span[index + 1][2] == Input.END
            try:
                if kind == Input.END or not self._give(node, outputs, time_s, kind, item, data, is_last):
                    is_whole = False
                    break
            except Exception as error:
                blamed = error.args if isinstance(error, _DifferenceError) else None
                record, what = blamed or (f"inputs row {rowid}", f"the node cannot take it ({error!r}).")
                found.append(Difference(time_s, number, record, what))
                is_whole = False
                break
        self._compare_frames(node, outputs, first_seq, is_whole)

    def _give(self, node: Node, outputs: _Outputs, time_s: float, kind: str, item: Any, data: Any, last: bool) -> bool:
        """Return whether the input is known."""
        if kind == Input.TIMER:
            node.on_timer(item)
        elif kind == Input.SAMPLE:
            node.on_sample(self._sample(node.id, item, json.loads(data)))
        elif Input(kind) == Input.ASK:
            outputs.estimate = None
            node.log_estimate()
            self._compare_estimate(node.id, time_s, outputs.estimate, last)
        elif (frame := self._reception(node.id, item)) is None:
            return False
        else:
            node.receive(_retagged(frame))
        return True

    def _sample(self, node: int, rowid: int | None, words: list[int]) -> list[int]:
        if rowid is not None:
            row = self._log.samples.row(rowid)
            if row is None or row[1] != node or None in row[:2]:
                raise _DifferenceError(f"samples row {rowid}", "the node was given it, but the log does not have it.")
            encoded = self._scaling.encode(*self._log.meta.parts_of(np.array([row], dtype=float)))[0]
            if np.abs(encoded.astype(np.int64) - words).max() > _SAMPLE_STEPS:
                what = f"its {shown(row[2:])} is {shown(encoded.tolist())} to a node, which was given {shown(words)}."
                raise _DifferenceError(f"samples row {rowid}", what)
        return words

    def _reception(self, node: int, rowid: int) -> bytes | None:
        """None where its sender's record was lost, or a run that was killed had not written it yet."""
        logged, record = self._log.receptions.row(rowid), f"receptions row {rowid}"
        row: Any = logged and logged[1:]
        if (row is None and self._meta.ended_s is None) or (row and row[2] is None):
            return None
        if row is None or row[1] != node or not _is_frame(row[2]):
            raise _DifferenceError(record, "the node heard a frame, but the log does not have it.")
        sent_row, sent = self._payloads.get((row[0], *_number_of(row[2])), (0, row[2]))
        if sent != row[2] and row[2][KIND_AT] not in _NOT_THE_NODES:
            raise _DifferenceError(record, f"it has {shown(row[2])}, but frames row {sent_row} has {shown(sent)}.")
        return bytes(row[2])

    def _compare_estimate(self, node: int, time_s: float, words: tuple[int, ...] | None, is_last: bool) -> None:
        rowid, recorded = self._recorded.get(time_s, (0, ()))
        if rowid is None or (not rowid and (words is None or is_last)):  # Asked twice, or lost with what followed.
            return
        scaling, width = self._scaling, len(self._meta.columns)
        replayed: tuple[float | None, ...] = () if words is None else (None,) * width
        if words:
            replayed = tuple(None if value != value else value for value in scaling.decode([words])[0].tolist())
        if not scaling.decodes_alike(recorded, replayed):
            self.estimates += [(time_s, node, *replayed)] * bool(replayed)
            record = f"estimates row {rowid}" if rowid else "a missing row of estimates"
            raise _DifferenceError(record, f"the log has {shown(recorded)}, but the replay gives {shown(replayed)}.")
        self.estimates.append((time_s, node, *recorded))
        self.finding.estimates += 1
        self._recorded[time_s] = None, ()

    def _compare_frames(self, node: Node, outputs: _Outputs, first_seq: int, is_whole: bool) -> None:
        """The node may have made more than were logged: a full queue drops some."""
        for boot, seq, rowid, time_s, payload in self._sent[node.id]:
            if boot == node.boot and first_seq < seq and (is_whole or seq <= node.seq):
                if (replayed := outputs.frames.get((boot, seq))) != payload:
                    what = f"the log has {shown(payload)}, but the replay gives {shown(replayed)}."
                    self.finding.differences.append(Difference(time_s, node.id, f"frames row {rowid}", what))
                    return
                self.finding.frames += 1


def _number_of(frame: Frame) -> tuple[int, int]:
    header = header_of(bytes(frame))
    return header.boot, header.seq


def _retagged(frame: bytes) -> bytes:
    cmac = CMAC(AES(_KEY))
    cmac.update(frame[:-TAG_BYTES])
    return frame[:-TAG_BYTES] + cmac.finalize()[:TAG_BYTES]


def _is_frame(payload: object) -> bool:
    return isinstance(payload, bytes) and len(payload) >= HEADER.fixed_bytes + TAG_BYTES
