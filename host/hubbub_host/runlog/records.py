"""Decoding what nodes, boards and gateways log. The emulator, a desk and a collect all use it."""

import json
import math
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hubbub_board import protocol
from hubbub_host.base.scaling import Scaling
from hubbub_host.base.wording import counted, printable
from hubbub_host.runlog.events import OWN_PREFIX, EventRow, event_row
from hubbub_host.runlog.inputs import InputRow
from hubbub_host.runlog.log import RunLog
from hubbub_host.runlog.radio import FrameRow
from hubbub_node.core.frames import EVERYONE, HEADER
from hubbub_node.core.layout import Layout
from hubbub_node.core.port import Config, Values
from hubbub_node.core.records import COUNTERS, COUNTS, ESTIMATE, NO_RESULT, RECORDS, VISIT
from hubbub_node.field.frames import FIELD_RECORDS, HEALTH
from hubbub_node.field.log_records import NO_ALGORITHM, NO_NODE, NO_RADIO, NO_SENSOR
from hubbub_node.links.tokens import TOKEN_RECORDS
from hubbub_node.outputs.records import AGREED, HIGH, OUTPUT, OUTPUT_FAILED, OUTPUT_RECORDS
from hubbub_node.user_bridge import OWN_EVENT
from hubbub_sim.emulator import Record

LAYOUTS = {layout.kind: layout for layout in (*RECORDS, *TOKEN_RECORDS, *FIELD_RECORDS, *OUTPUT_RECORDS, OWN_EVENT)}

_PARTS = {NO_SENSOR: "sensor", NO_ALGORITHM: "algorithm", NO_RADIO: "radio", NO_NODE: "log"}
_HEADER = struct.Struct("<" + HEADER.codes)
_RADIO_COUNTS = ("unsent", "refused", "unacknowledged", "overruns")
_ESPNOW_ERRORS = ("NOT_INIT", "ARG", "NO_MEM", "FULL", "NOT_FOUND", "INTERNAL", "EXIST", "IF", "CHAN")
_RADIO_ERRORS = {
    protocol.NO_COMPLETION: "a send that never completed",
    protocol.RING_OUT_OF_STEP: "a receive ring out of step",
    **{-12389 - index: f"ESP_ERR_ESPNOW_{name}" for index, name in enumerate(_ESPNOW_ERRORS)},
}
_CHANNEL_NUMBERS = protocol.STUCK_ON_CHANNEL - protocol.BACK_FROM_CHANNEL
_HEALTH = HEALTH.split()


class Header(NamedTuple):
    format: int
    kind: int
    run: int
    sender: int
    receiver: int
    boot: int
    seq: int


def header_of(frame: bytes) -> Header:
    return Header(*_HEADER.unpack_from(frame))


def without_run(frame: bytes) -> bytes:
    """The run's number is one of a board's secrets, so the log has 0 in its place."""
    return _HEADER.pack(*header_of(frame)._replace(run=0)) + frame[_HEADER.size :]


def unpack(layout: Layout, body: bytes) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The fields and the vector."""
    fixed = struct.unpack_from("<" + layout.codes, body)
    if not layout.vector:
        return fixed, ()
    return fixed[:-1], struct.unpack_from(f"<{fixed[-1]}{layout.vector[-1]}", body, layout.fixed_bytes)


def rssi_dbm(loss_db: int) -> int:
    """A board logs minus the RSSI, in one byte."""
    return (128 - loss_db) % 256 - 128


def radio_restart(number: int) -> tuple[str, dict[str, Any]]:
    """The kind and the detail of the event for a board's restart of its radio."""
    for first, returned in ((protocol.STUCK_ON_CHANNEL, False), (protocol.BACK_FROM_CHANNEL, True)):
        if first <= number < first + _CHANNEL_NUMBERS:
            return "wrong_channel", {"channel": number - first, "returned": returned}
    return "radio_restart", {"cause": _RADIO_ERRORS.get(number, f"error {number}")}


def radio_counts(words: Iterable[int]) -> dict[str, int]:
    return dict(zip(_RADIO_COUNTS, words, strict=True))


class BoardRows:
    """What boards have logged, on its way into the run log."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.events: list[EventRow] = []
        self.frames: list[FrameRow] = []
        self.receptions: list[tuple[float, int, int, bytes | None, int | None]] = []
        self.inputs: list[InputRow] = []

    def event(self, time_s: float, node: int | None, kind: str, /, **detail: Any) -> None:
        self.events.append(event_row(time_s, node, kind, **detail))

    def unknown(self, time_s: float, node: int, kind: int, body: bytes) -> None:
        """A record of a kind that this version does not know is kept as it is."""
        self.event(time_s, node, "record", number=kind, body=body.hex())

    def sent(self, time_s: float, node: int, frame: bytes) -> None:
        receiver = header_of(frame).receiver
        self.frames.append((time_s, node, None if receiver == EVERYONE else receiver, None, None, without_run(frame)))

    def received(self, time_s: float, node: int, frame: bytes, loss_db: int) -> None:
        self.receptions.append((time_s, header_of(frame).sender, node, without_run(frame), rssi_dbm(loss_db) or None))

    def move_to(self, log: RunLog, scaling: Scaling) -> None:
        log.events.add(self.events)
        add_records(log, scaling, self.records)
        log.frames.add(self.frames)
        log.receptions.add(self.receptions)
        log.inputs.add(self.inputs)
        for rows in (self.events, self.records, self.frames, self.receptions, self.inputs):
            rows.clear()


def add_records(log: RunLog, scaling: Scaling, records: Iterable[Record]) -> None:
    """Estimates and visits go in the user's units, with NULL for what saturation spoiled. The rest are events."""
    # Flat lists of the rows' first columns and of their vectors, which numpy takes faster than a tuple for each.
    estimates: list[float] = []
    estimated: list[float] = []
    visits: list[float] = []
    weights: list[float] = []
    events = []
    spoiled = (math.nan,) * (len(log.meta.columns) + scaling.further_words)
    for time_s, node, layout, fields, vector in records:
        if layout is ESTIMATE or layout is NO_RESULT:
            estimates += time_s, node
            estimated += vector or spoiled
        elif layout is VISIT:
            visits += time_s, node, *fields
            weights += vector or spoiled
        elif layout is OUTPUT:
            events.append(event_row(time_s, node, layout.name, **_output(log.meta.configs[node], fields[0], vector)))
        elif layout is OUTPUT_FAILED:
            events.append(event_row(time_s, node, layout.name, line=fields[0] or None, cause=failure_text(vector)))
        elif layout.kind == OWN_EVENT.kind:
            name, detail = json.loads(bytes(vector))
            events.append((time_s, node, OWN_PREFIX + name, json.dumps(detail, sort_keys=True)))
        else:
            events.append((time_s, node, layout.name, _detail(layout, vector if layout is COUNTS else fields)))
    log.events.add(events)
    for table, heads, vectors, width in ((log.estimates, estimates, estimated, 2), (log.visits, visits, weights, 5)):
        if count := len(heads) // width:
            first, words = (np.fromiter(flat, float, len(flat)).reshape(count, -1) for flat in (heads, vectors))
            table.add_array(np.hstack([first, scaling.decode(words)]))


def failure_text(vector: Values) -> str:
    return printable(bytes(vector).decode(errors="ignore"))


def _output(config: Config, state: int, levels: Values) -> dict[str, Any]:
    settings = config["outputs"]
    pins = {name: round(level / HIGH, 5) for name, level in zip(settings["pins"], levels, strict=False)}
    return {"fresh": bool(state), **({"agrees": state == AGREED} if "within" in settings else {}), "pins": pins}


@lru_cache(maxsize=1 << 14)  # Links come and go with the same few details.
def _detail(layout: Layout, values: tuple[int, ...]) -> str:
    return json.dumps(dict(zip(COUNTERS.split() if layout is COUNTS else layout.names(), values, strict=True)))


@dataclass(frozen=True)
class Status:
    node: int
    round: int
    hops: int
    health: dict[str, int]  # By the names in HEALTH; -1 where the board does not know.
    raw_estimate: list[int]
    survey: list[int]  # As Survey.describe gives it.
    trouble: str = ""  # Its crashes, their last cause, and what it does without.
    sample: bytes = b""  # As the relay describes the node's latest.

    @property
    def is_running(self) -> bool:
        return bool(self.health["order"] & 1)

    def estimate(self, scaling: Scaling) -> list[float] | None:
        """In the user's units. None if there is none yet, or saturation has spoiled it."""
        words = scaling.decoder.shape[1] + scaling.further_words
        if not self.raw_estimate or (words > 1 and len(self.raw_estimate) != words):
            return None
        values: list[float] = scaling.decode([self.raw_estimate])[0].tolist()
        return values


class Statuses:
    def __init__(self) -> None:
        self._parts: dict[int, tuple[int, int, list[int]]] = {}  # By node: round, parts, words.

    def take(self, head: Values, words: Values) -> Status | None:
        """Take a PART record, and return the status that it completes."""
        number, node, hops, part, parts = head
        held = (number, 0, []) if part == 0 else self._parts.pop(node, None)
        if held is None or held[:2] != (number, part):
            return None
        whole = [*held[2], *words]
        if part + 1 < parts:
            self._parts[node] = (number, part + 1, whole)
            return None
        if len(whole) < len(_HEALTH):
            return None
        health = dict(zip(_HEALTH, whole, strict=False))
        end = len(_HEALTH) + max(0, health["width"])
        trouble_words = max(0, health["log_percent"]) >> 8
        health["log_percent"] -= trouble_words << 8
        sample_words, health["heard"] = divmod(health["heard"], 1 << 16)
        trouble, rest = _trouble_text(whole[end : end + trouble_words]), whole[end + trouble_words :]
        sample, survey = np.array(rest[:sample_words], dtype="<i4").tobytes(), rest[sample_words:]
        return Status(node, number, hops, health, whole[len(_HEALTH) : end], survey, trouble, sample)


def parts_off(off: int) -> list[str]:
    """What a board does without after crashes."""
    return [name for bit, name in _PARTS.items() if off & bit]


def _trouble_text(words: list[int]) -> str:
    if len(words) < 2:
        return ""
    cause = b"".join((word & 0xFFFFFF).to_bytes(3, "little") for word in words[2:]).rstrip(b"\0")
    text = f"crashed {counted(words[0], 'time')} ({printable(cause.decode(errors='replace'))})"
    return ", ".join([text, *(f"{part} off for now" for part in parts_off(words[1]))])
