"""A board's flash log, boot by boot. Each boot has a clock of its own, which starts at 0."""

import struct
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hubbub_host.base.arrays import Floats
from hubbub_host.base.errors import InputError
from hubbub_node.field.flash_log import HEAD, MARK, blocks_in, records_in
from hubbub_node.field.log_records import ANCHOR, CLOSED, CONTACT, CRASHED, REPLACED_HEARD

MISSING = -1  # As a record's kind: blocks are missing here, and the body says how many.

_CONTACT = np.dtype([(name, "<" + code) for name, code in zip(CONTACT.names(), CONTACT.codes, strict=True)])


class MemoryStore:
    def __init__(self, data: bytes = b"") -> None:
        self.data = bytearray(data)

    def size(self) -> int:
        return len(self.data)

    def read(self, at: int, count: int) -> bytes:
        return bytes(self.data[at : at + count])

    def append(self, data: memoryview) -> None:
        self.data += data


@dataclass(eq=False)
class Boot:
    node: int
    number: int  # The node counts its boots.
    board: int = -1  # Its place in the roster. -1 where only its neighbours' logs show this boot.
    records: list[tuple[int, int, bytes]] = field(default_factory=list)  # The ms since boot, the kind and the body.
    contacts_ms: list[int] = field(default_factory=list)
    contact_bodies: list[bytes] = field(default_factory=list)
    anchors: list[tuple[int, float]] = field(default_factory=list)  # The ms since boot, and the run time in seconds.
    replaced_heard: list[tuple[int, int, int]] = field(default_factory=list)  # The ms, and that board's node and boot.
    last_ms: int = 0  # The last sign of it, in any log.
    knots_ms: Floats = field(default_factory=lambda: np.zeros(0))
    offsets_ms: Floats = field(default_factory=lambda: np.zeros(0))  # Run time less its own, at the knots.

    @property
    def contacts(self) -> np.ndarray:
        return np.frombuffer(b"".join(self.contact_bodies), _CONTACT)

    @property
    def is_closed(self) -> bool:
        """Otherwise it ended in a power cut or a reset, and lost what it had not flushed."""
        return any(kind == CLOSED.kind for _, kind, _ in self.records[-2:])

    @property
    def from_s(self) -> float:
        return float(self.time_s(0))

    @property
    def to_s(self) -> float:
        return float(self.time_s(self.last_ms))

    def time_s(self, up_ms: ArrayLike) -> Floats:
        own_ms = np.asarray(up_ms, dtype=float)
        return np.asarray(np.maximum(own_ms + np.interp(own_ms, self.knots_ms, self.offsets_ms), 0).round(1) / 1000)


def read_boots(path: Path, node: int, board: int) -> list[Boot]:
    data = path.read_bytes()
    if data[:2] == MARK[:2] and data[2:3] > MARK[2:] and MARK not in data:
        cause = f"its format is version {data[2]}, but this hubbub reads up to {MARK[2]}."
        raise InputError(path, cause, "Upgrade hubbub.")
    # Ctrl-C during a write has the board write the same block again, with more in it.
    blocks = {struct.unpack_from(HEAD, block)[2:4]: block for block in blocks_in(MemoryStore(data))}
    boots: list[Boot] = []
    expected = 0
    for (boot_number, number), block in blocks.items():
        began_ms = struct.unpack_from(HEAD, block)[4]
        if not boots or boots[-1].number != boot_number:
            boots.append(Boot(node, boot_number, board))
        boot = boots[-1]
        if number > expected:
            boot.records.append((boot.last_ms, MISSING, str(number - expected).encode()))
        expected = number + 1
        for kind, later_ms, body in records_in(block):
            boot.last_ms = up_ms = began_ms + later_ms
            if kind == CONTACT.kind:
                boot.contacts_ms.append(up_ms)
                boot.contact_bodies.append(body)
            elif kind == ANCHOR.kind:
                seconds, ms = struct.unpack("<" + ANCHOR.codes, body)
                boot.anchors.append((up_ms, seconds + ms / 1000))
            elif kind == REPLACED_HEARD:
                boot.replaced_heard.append((up_ms, *struct.unpack("<HH", body)))
            elif kind == CRASHED and boot.records and boot.records[-1][1] == CRASHED:  # The traceback goes on.
                boot.records[-1] = (up_ms, kind, boot.records[-1][2] + body)
            else:
                boot.records.append((up_ms, kind, body))
    return boots


@dataclass
class HeardClocks:
    """What one boot logged of another's clock frames."""

    sender: Boot
    receiver: Boot
    sent_ms: Floats  # On the sender's clock.
    heard_ms: Floats
    contacts: np.ndarray


def find_heard_clocks(boots: list[Boot]) -> list[HeardClocks]:
    """Adds to `boots` those that were heard, but whose logs are not here."""
    by_boot = {(boot.node, boot.number): boot for boot in boots}
    heard_clocks = []
    for receiver in list(boots):
        contacts, heard_ms = receiver.contacts, np.array(receiver.contacts_ms, dtype=float)
        senders = contacts["sender"].astype(np.int64) << 16 | contacts["boot"]
        for code in np.unique(senders).tolist():
            key, own = divmod(code, 1 << 16), contacts[senders == code]
            if key not in by_boot:
                by_boot[key] = Boot(*key)
                boots.append(by_boot[key])
            sender, sent_ms = by_boot[key], 1000.0 * own["up_s"] + own["up_ms"]
            sender.last_ms = max(sender.last_ms, int(sent_ms.max()))
            heard_clocks.append(HeardClocks(sender, receiver, sent_ms, heard_ms[senders == code], own))
    return heard_clocks
