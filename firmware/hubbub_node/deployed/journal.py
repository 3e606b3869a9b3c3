"""Writing the log: records gather in RAM, and go to flash a block at a time."""

from binascii import crc32
from struct import pack_into, unpack_from

from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.deployed.blocks import BLOCK_BYTES, HEAD, HEAD_BYTES, MARK, RECORD_HEAD_BYTES, TAIL_BYTES, last_block
from hubbub_node.deployed.records import CLOSED, CORE, FULL

if TYPE_CHECKING:
    from hubbub_node.deployed.port import Store
    from hubbub_node.field.port import FieldPort
    from hubbub_node.layout import Layout
    from hubbub_node.port import Frame, Values

_TICKS_MASK = const((1 << 30) - 1)
_LAST_WORDS_BYTES = const(6)


class Journal:
    """It also keeps the time. The run time goes on from the last block's, so it stands still while the power is off."""

    def __init__(self, store: "Store", port: "FieldPort", limit_bytes: int) -> None:
        self.store = store
        self.boot = 0
        self.size = store.size()
        self.is_full = False
        last = last_block(store)
        head = unpack_from(HEAD, last) if last else (0, 0, 0, -1, 0, 0, 0, 0, 0)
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
        self._up_ms += (now - self._read_at) & _TICKS_MASK
        self._read_at = now
        return self._up_ms

    def run_ms(self) -> int:
        return self.run_at_boot_ms + self.up_ms()

    def add(self, purse: int, record: "Layout", fields: "Values", vector: "Values" = ()) -> None:
        if self._begin(purse, record.kind, record.fixed_bytes + record.item_bytes * len(vector)):
            self._end = record.write(self._buffer, self._end + RECORD_HEAD_BYTES, fields, vector, len(vector))

    def add_bytes(self, purse: int, kind: int, body: "Frame", first: int = -1) -> None:
        """With `first`, if given, before the body."""
        if self._begin(purse, kind, len(body) + (first >= 0)):
            buffer, at = self._buffer, self._end + RECORD_HEAD_BYTES
            if first >= 0:
                buffer[at] = first
                at += 1
            for index in range(len(body)):
                buffer[at + index] = body[index]
            self._end = at + len(body)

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

    def _begin(self, purse: int, kind: int, size: int) -> bool:
        needed = RECORD_HEAD_BYTES + size + _LAST_WORDS_BYTES + TAIL_BYTES
        if self._end + needed > BLOCK_BYTES:
            self.flush()
        if self.is_full or size > 255:
            return False
        # Keeps the room for one more block, which says that the log is full.
        if self.size + self._end + needed + HEAD_BYTES + _LAST_WORDS_BYTES + TAIL_BYTES > self._limit_bytes:
            self.is_full = True
            if self.size + self._end + _LAST_WORDS_BYTES + TAIL_BYTES <= self._limit_bytes:
                self._put_head(CORE, CLOSED.kind, 1)
                self._end = CLOSED.write(self._buffer, self._end + RECORD_HEAD_BYTES, (FULL,))
                self.flush()
            return False
        self._put_head(purse, kind, size)
        return True

    def _put_head(self, purse: int, kind: int, size: int) -> None:
        """The record counts only once its body is written too, so Ctrl-C cannot leave half of one."""
        if self._end == HEAD_BYTES:
            self._began_ms = self.up_ms()
        later_ms = self.up_ms() - self._began_ms
        pack_into("<BBHB", self._buffer, self._end, size, kind, later_ms & 0xFFFF, later_ms >> 16)
        self.spent[purse] += RECORD_HEAD_BYTES + size
