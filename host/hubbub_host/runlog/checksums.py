"""The table `checksums`, which a log gets when it is closed. SQLite itself does not notice a changed value."""

import sqlite3
import struct
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from hubbub_host.runlog.pages import HEADER_BYTES, Pages

_SUMS_PER_ROW = 240  # Four rows fill a page.
_STAMP = struct.Struct(">II")


class Findings(NamedTuple):
    are_known: bool  # Whether the checksums are there, readable, and of the log as it is now.
    is_damaged: bool


def store_checksums(db: sqlite3.Connection, path: Path) -> None:
    """The rows are made first and filled afterwards, since making them changes other pages."""
    db.execute("BEGIN")
    db.execute("CREATE TABLE IF NOT EXISTS checksums (data BLOB)")
    db.execute("DELETE FROM checksums")
    count = 1 + db.execute("PRAGMA page_count").fetchone()[0]
    db.executemany("INSERT INTO checksums VALUES (?)", [[row] for row in _packed((0, 0), [0] * count)])
    db.commit()
    with path.open("rb") as file:
        pages = Pages(file)
        commits, schema = _stamp(pages)
        rows = _packed((commits + 1, schema), [_sum(pages, number) for number in range(count)])
    db.executemany("UPDATE checksums SET data = ?2 WHERE rowid = ?1", enumerate(rows, 1))
    db.commit()


def compare_checksums(pages: Pages, root: int) -> Findings:
    """Marks the pages that differ as bad. `root` is the first page of the table of checksums."""
    earlier = set(pages.visited)
    rows = list(pages.rows(root))
    own, stamp, is_known, is_damaged = pages.visited - earlier, _stamp(pages), bool(rows), False
    for row in rows:
        data = row and row[1] and row[1][0]
        if not isinstance(data, bytes) or len(data) < 16 or crc32(data[:-4]) != int.from_bytes(data[-4:]):
            is_known, is_damaged = False, True
        elif _STAMP.unpack_from(data) != stamp:  # It has since been changed through SQLite, and so on purpose.
            return Findings(False, False)
        else:
            first, *sums = struct.unpack(f">{len(data) // 4 - 3}I", data[_STAMP.size : -4])
            pages.bad.update(n for n, then in enumerate(sums, first) if n not in own and _sum(pages, n) != then)
    return Findings(is_known, is_damaged or bool(pages.bad))


def _stamp(pages: Pages) -> tuple[int, int]:
    """SQLite's counts of the file's commits and of the changes of its schema."""
    return int.from_bytes(pages.header[24:28]), int.from_bytes(pages.header[40:44])


def _sum(pages: Pages, number: int) -> int:
    """Number 0 is the file's header, without the fields that each commit changes."""
    if number == 0:
        return crc32(pages.header[:24] + pages.header[28:92])
    return crc32(pages.read(number)[HEADER_BYTES if number == 1 else 0 :])


def _packed(stamp: tuple[int, int], sums: list[int]) -> list[bytes]:
    rows = []
    for first in range(0, len(sums), _SUMS_PER_ROW):
        some = sums[first : first + _SUMS_PER_ROW]
        data = _STAMP.pack(*stamp) + struct.pack(f">{1 + len(some)}I", first, *some)
        rows.append(data + crc32(data).to_bytes(4))
    return rows
