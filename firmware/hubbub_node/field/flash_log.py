"""The log in flash, for board and host alike: blocks of records. Each block stands alone and carries a checksum."""

from binascii import crc32
from struct import pack, pack_into, unpack_from

from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.core.layout import Layout, copy
from hubbub_node.core.port import Frame, Values
from hubbub_node.field.log_records import CLOSED, CORE, FULL
from hubbub_node.maths.fixed import COUNTER_MASK

if TYPE_CHECKING:
    from collections.abc import Iterator

    from hubbub_node.field.port import FieldPort, FlashStore

MARK = b"HB\x01"  # The last byte is the format's version.
HEAD = "<3sHHiqqiii"  # Mark, size, boot, number, ms since boot, run time in ms, and the bytes spent of three quotas.
HEAD_BYTES = const(39)
TAIL_BYTES = const(6)  # The size again, so that a boot finds the last block at once, and the CRC-32.
BLOCK_BYTES = const(1024)
_READ_BYTES_MAX = const(2048)  # Version 0.1.0 wrote blocks so long.
RECORD_HEAD_BYTES = const(5)  # The body's size, the kind, and three bytes of ms since the block began.
_CLOSED_BYTES = const(6)  # Of the record that marks the log as full.
_PIECE_BYTES = const(256)  # A heap in use may have no gap left for a whole block.


class FlashLog:
    """Gathers records in RAM, and writes them a block at a time. `spent` holds the bytes charged to each quota.

    It also keeps the run time, which goes on from the last block's, and so stands still while the power is off.
    """

    def __init__(self, store: "FlashStore", port: "FieldPort", limit_bytes: int) -> None:
        self.store = store
        self.boot = 0
        self.size = store.size()
        self.is_full = False
        at = block_before(store, self.size)
        head = unpack_from(HEAD, store.read(at, HEAD_BYTES)) if at >= 0 else (0, 0, 0, -1, 0, 0, 0, 0, 0)
        self.run_at_boot_ms: int = head[5]
        self.spent = [0, head[6], head[7], head[8]]
        self._number = head[3] + 1
        self._port = port
        self._limit_bytes = limit_bytes
        self._buffer = bytearray(BLOCK_BYTES)
        self._end = HEAD_BYTES
        self._read_at = port.now_ms()
        self._up_ms = self._began_ms = 0

    def up_ms(self) -> int:
        """Since boot. After 12 days it takes a few bytes of heap, but it never wraps."""
        now = self._port.now_ms()
        self._up_ms += (now - self._read_at) & COUNTER_MASK
        self._read_at = now
        return self._up_ms

    def run_ms(self) -> int:
        return self.run_at_boot_ms + self.up_ms()

    def add(self, quota: int, record: Layout, fields: Values, vector: Values = ()) -> None:
        if self._begin(quota, record.kind, record.fixed_bytes + record.item_bytes * len(vector)):
            self._end = record.write(self._buffer, self._end + RECORD_HEAD_BYTES, fields, vector, len(vector))

    def add_bytes(self, quota: int, kind: int, body: Frame, first: int = -1) -> None:
        """With `first`, if given, before the body."""
        size = len(body)
        if self._begin(quota, kind, size + (first >= 0)):
            at = self._end + RECORD_HEAD_BYTES
            if first >= 0:
                self._buffer[at] = first
                at += 1
            self._end = copy(self._buffer, at, body, 0, size)

    def flush(self) -> None:
        buffer, spent, size = self._buffer, self.spent, self._end + TAIL_BYTES
        if self._end == HEAD_BYTES:
            return
        times = self._began_ms, self.run_ms()
        pack_into(HEAD, buffer, 0, MARK, size, self.boot, self._number, times[0], times[1], *spent[1:])
        pack_into("<H", buffer, self._end, size)
        pack_into("<I", buffer, size - 4, crc32(memoryview(buffer)[: size - 4]))
        try:
            self.store.append(memoryview(buffer)[:size])
            self.size += size
        except OSError:  # The node is still of use to its neighbours. The host sees that a block is missing.
            self.size = self.store.size()
        self._end, self._number = HEAD_BYTES, self._number + 1

    def _begin(self, quota: int, kind: int, size: int) -> bool:
        needed = RECORD_HEAD_BYTES + size + _CLOSED_BYTES + TAIL_BYTES
        if self._end + needed > BLOCK_BYTES:
            self.flush()
        if self.is_full or size > 255:
            return False
        # Keep room for one more block, which marks the log as full.
        if self.size + self._end + needed + HEAD_BYTES + _CLOSED_BYTES + TAIL_BYTES > self._limit_bytes:
            self.is_full = True
            if self.size + self._end + _CLOSED_BYTES + TAIL_BYTES <= self._limit_bytes:
                self._put_head(CORE, CLOSED.kind, 1)
                self._end = CLOSED.write(self._buffer, self._end + RECORD_HEAD_BYTES, (FULL,))
                self.flush()
            return False
        self._put_head(quota, kind, size)
        return True

    def _put_head(self, quota: int, kind: int, size: int) -> None:
        """The record counts only once its body is written too, so Ctrl-C cannot leave half of one."""
        if self._end == HEAD_BYTES:
            self._began_ms = self.up_ms()
        later_ms = self.up_ms() - self._began_ms
        pack_into("<BBHB", self._buffer, self._end, size, kind, later_ms & 0xFFFF, later_ms >> 16)
        self.spent[quota] += RECORD_HEAD_BYTES + size


def block_size_at(store: "FlashStore", at: int) -> int:
    """0 unless a whole block begins there."""
    head = store.read(at, 5)
    size = head[3] | head[4] << 8 if len(head) == 5 and head[:3] == MARK else 0
    if not HEAD_BYTES + TAIL_BYTES <= size <= _READ_BYTES_MAX:
        return 0
    crc, crc_at = 0, at + size - 4
    for start in range(at, crc_at, _PIECE_BYTES):
        crc = crc32(store.read(start, min(_PIECE_BYTES, crc_at - start)), crc)
    return size if store.read(crc_at, 4) == pack("<I", crc) else 0


def block_before(store: "FlashStore", limit: int) -> int:
    """Where the last whole block below `limit` begins, or -1."""
    for end in range(limit, HEAD_BYTES, -1):
        size = unpack_from("<H", store.read(end - TAIL_BYTES, 2))[0]
        if 0 < size <= min(end, _READ_BYTES_MAX) and block_size_at(store, end - size) == size:
            return int(end - size)
    return -1


def blocks_in(store: "FlashStore") -> "Iterator[bytes]":  # Host only.
    """The blocks that are whole. One that a power cut has torn is skipped."""
    at, end = 0, store.size()
    while at < end:
        if size := block_size_at(store, at):
            yield store.read(at, size)
        at += size or 1


def records_in(block: bytes) -> "Iterator[tuple[int, int, bytes]]":  # Host only.
    """The kind, the ms since the block began, and the body."""
    at = HEAD_BYTES
    while at < len(block) - TAIL_BYTES:
        end = at + RECORD_HEAD_BYTES + block[at]
        yield block[at + 1], block[at + 2] | block[at + 3] << 8 | block[at + 4] << 16, block[at + 5 : end]
        at = end
