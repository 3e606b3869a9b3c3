"""Reading an SQLite file page by page, which goes on where SQLite stops at the first damage.

The format is that of https://www.sqlite.org/fileformat2.html, section 1.6 (b-tree pages) and 2.1 (records).
"""

import struct
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, BinaryIO

HEADER_BYTES = 100
PAGE_BYTES = 4096
_INDEX_INTERIOR, _TABLE_INTERIOR, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)  # By serial type.

StoredRow = tuple[int | None, list[Any]]  # Its rowid, if the table has them, and its values.


class Pages:
    """Pages count from 1. Those in `bad` are known to be damaged, and are never read."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.file_bytes = file.seek(0, 2)
        file.seek(0)
        self.header = file.read(HEADER_BYTES)
        stated = int.from_bytes(self.header[16:18])
        self.size = 65536 if stated == 1 else stated if stated >= 512 and stated.bit_count() == 1 else PAGE_BYTES
        self.count = self.file_bytes // self.size
        self.bad: set[int] = set()
        self.visited: set[int] = set()

    @property
    def missing_bytes(self) -> int:
        """What the file lacks of the length that its header gives."""
        return max(0, int.from_bytes(self.header[28:32]) * self.size - self.file_bytes)

    def read(self, number: int) -> bytes:
        self._file.seek((number - 1) * self.size)
        return self._file.read(self.size)

    def rows(self, root: int) -> Iterator[StoredRow | None]:
        """A table's rows in their order, and None wherever some cannot be read."""
        waiting: list[int | StoredRow] = [root]
        while waiting:
            if not isinstance(entry := waiting.pop(), int):
                yield entry
                continue
            try:
                waiting += reversed(self._entries(entry))
            except (ValueError, IndexError, struct.error):
                yield None

    def _visit(self, number: int) -> bytes:
        if not 1 <= number <= self.count or number in self.bad or number in self.visited:
            raise ValueError("the page is lost")
        self.visited.add(number)
        return self.read(number)

    def _entries(self, number: int) -> list[int | StoredRow]:
        """The numbers of the pages below this one, and its own rows."""
        page, head = self._visit(number), HEADER_BYTES if number == 1 else 0
        kind, free_at, cells, content_at, used = struct.unpack_from(">BHHHB", page, head)
        if kind not in (_INDEX_INTERIOR, _TABLE_INTERIOR, _INDEX_LEAF, _TABLE_LEAF):
            raise ValueError("it is no page of a table")
        is_interior = kind in (_INDEX_INTERIOR, _TABLE_INTERIOR)
        entries: list[int | StoredRow] = []
        rowids = []
        for start in struct.unpack_from(f">{cells}H", page, head + (12 if is_interior else 8)):
            at, rowid = start, None
            if is_interior:
                entries.append(int.from_bytes(page[at : at + 4]))
                at += 4
            length, at = _varint(page, at)
            if kind == _TABLE_LEAF:
                rowid, at = _varint(page, at)
                rowids.append(rowid)
            if kind != _TABLE_INTERIOR:
                record, at = self._payload(page, at, length, kind == _TABLE_LEAF)
                entries.append((rowid, _values(record)))
            used += max(at - start, 4)
        while free_at and used <= self.size:
            free_at, free_bytes = struct.unpack_from(">HH", page, free_at)
            used += max(free_bytes, 4)
        if used != self.size - (content_at or 65536) or not all(a < b < 2**63 for a, b in pairwise(rowids)):
            raise ValueError("its cells do not add up")
        return [*entries, int.from_bytes(page[head + 8 : head + 12])] if is_interior else entries

    def _payload(self, page: bytes, at: int, length: int, is_of_table: bool) -> tuple[bytes, int]:
        """A record, with what overflows into other pages, and where its cell ends."""
        most = self.size - 35 if is_of_table else (self.size - 12) * 64 // 255 - 23
        if length <= most:
            return page[at : at + length], at + length
        least = (self.size - 12) * 32 // 255 - 23
        here = least + (length - least) % (self.size - 4)
        end = at + (here if here <= most else least)
        record, following = bytearray(page[at:end]), page[end : end + 4]
        while len(record) < length:
            overflow = self._visit(int.from_bytes(following))
            following = overflow[:4]
            record += overflow[4:]
        return bytes(record[:length]), end + 4


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A number, and where it ends."""
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | data[end] & 127
        if data[end] < 128:
            return value, end + 1
    return value << 8 | data[at + 8], at + 9


def _values(record: bytes) -> list[Any]:
    head_bytes, at = _varint(record, 0)
    values: list[Any] = []
    start = head_bytes
    while at < head_bytes:
        serial, at = (record[at], at + 1) if record[at] < 128 else _varint(record, at)
        end = start
        if serial >= 12:
            end += (serial - 12) // 2
            values.append(record[start:end].decode() if serial % 2 else record[start:end])
        elif serial == 7:
            end += 8
            values += struct.unpack_from(">d", record, start)
        elif serial > 7:
            values.append((0, 1)[serial - 8])
        else:
            end += _INTEGER_BYTES[serial]
            values.append(int.from_bytes(record[start:end], signed=True) if serial else None)
        start = end
    if start != len(record):
        raise ValueError("its values do not add up")
    return values
