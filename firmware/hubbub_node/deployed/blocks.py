"""The log's format in flash, for board and host alike: blocks that each stand alone and carry a checksum."""

from binascii import crc32
from struct import unpack_from

from hubbub_node.compat import TYPE_CHECKING, const

if TYPE_CHECKING:
    from collections.abc import Iterator

    from hubbub_node.deployed.port import Store

MARK = b"HB\x01"  # The last byte is the format's version.
HEAD = "<3sHHiqqiii"  # Mark, size, boot, number, ms since boot, run time in ms, and the bytes spent of three purses.
HEAD_BYTES = const(39)
TAIL_BYTES = const(6)  # The size again, so that a boot finds the last block at once, and the CRC-32.
BLOCK_BYTES = const(2048)
RECORD_HEAD_BYTES = const(5)  # The body's size, the kind, and three bytes of ms since the block began.


def block_at(store: "Store", at: int) -> "bytes | None":
    head = store.read(at, 5)
    if len(head) < 5 or head[:3] != MARK:
        return None
    size = head[3] | head[4] << 8
    block = store.read(at, min(size, BLOCK_BYTES))
    if len(block) != size or size < HEAD_BYTES + TAIL_BYTES:
        return None
    return block if unpack_from("<I", block, size - 4)[0] == crc32(memoryview(block)[:-4]) else None


def blocks_in(store: "Store") -> "Iterator[bytes]":
    """Those that are whole. What a power cut has torn is passed over."""
    at, end = 0, store.size()
    while at < end:
        block = block_at(store, at)
        at += len(block) if block else 1
        if block:
            yield block


def last_block(store: "Store") -> "bytes | None":
    for end in range(store.size(), HEAD_BYTES, -1):
        size = unpack_from("<H", store.read(end - TAIL_BYTES, 2))[0]
        block = block_at(store, end - size) if size <= min(end, BLOCK_BYTES) else None
        if block:
            return block
    return None


def records_in(block: bytes) -> "Iterator[tuple[int, int, bytes]]":
    """The kind, the ms since the block began, and the body."""
    at = HEAD_BYTES
    while at < len(block) - TAIL_BYTES:
        end = at + RECORD_HEAD_BYTES + block[at]
        yield block[at + 1], block[at + 2] | block[at + 3] << 8 | block[at + 4] << 16, block[at + 5 : end]
        at = end
