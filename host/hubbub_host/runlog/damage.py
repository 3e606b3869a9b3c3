"""Finding damage in a log before it is read, and the messages for what SQLite reports."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

from hubbub_host.base.errors import HubbubError, InputError, WriteError
from hubbub_host.base.files import MAKE_ROOM
from hubbub_host.base.wording import counted, printable
from hubbub_host.runlog.checksums import compare_checksums
from hubbub_host.runlog.pages import Pages
from hubbub_host.runlog.table import TABLES, as_identifier

NODE_COLUMNS = ("node", "sender", "receiver")
UNUSABLE_META = (sqlite3.Error, ValueError, LookupError, TypeError, AttributeError)  # What reading it may raise.
_MAGIC = b"SQLite format 3\0"
_TIME_MAX_S = 1e10


class Damage(NamedTuple):
    finding: str
    is_certain: bool = False  # A later format's rows may only seem impossible.


class DamagedLogError(InputError):
    @classmethod
    def of(cls, path: Path, finding: str) -> "DamagedLogError":
        mend = f"`hubbub report {path.parent}` salvages what it still holds, and leaves the run's other files alone."
        return cls(path, f"this is not a readable run log: {finding}.", mend)


def storage_error(path: Path, error: sqlite3.Error) -> HubbubError | None:
    """The message, if the disk or another program is at fault, and not the file's content or our SQL."""
    code = getattr(error, "sqlite_errorcode", 0)
    if code & 255 == sqlite3.SQLITE_FULL or code in (sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_FSYNC):
        return WriteError(path, "cannot write it: the disk is full, or takes no more of this file.", MAKE_ROOM)
    if code == sqlite3.SQLITE_READONLY_ROLLBACK:
        cause = "its program was killed in the middle of a commit, which cannot be undone in a read-only place."
        return WriteError(path, cause, "Copy the whole folder to a place where you can write.")
    if code & 255 in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM, sqlite3.SQLITE_IOERR):
        mend = "Check its disk and the permissions of its folder, or copy that to a place where you can write."
        return WriteError(path, f"cannot use it: {error}.", mend)
    if code & 255 == sqlite3.SQLITE_BUSY:
        return HubbubError(path, "another program has locked it.", "Close that program, or wait until it is done.")
    return None


def is_damage(error: sqlite3.Error) -> bool:
    is_corrupt = getattr(error, "sqlite_errorcode", 0) & 255 in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return is_corrupt or "UTF-8" in str(error)


def find_damage(db: sqlite3.Connection, path: Path) -> Damage | None:
    """In a log without checksums, only what is impossible is found."""
    db.execute("BEGIN")  # The log may be growing.
    try:
        tables = dict(db.execute("SELECT name, rootpage FROM sqlite_master WHERE type = 'table'"))
        if missing := missing_bytes(db, path):
            return Damage(_shortened(missing), True)
        # Only a closed log is read past SQLite: closing a file drops all locks that this process has on it.
        if "checksums" in tables:
            with path.open("rb") as file:
                findings = compare_checksums(Pages(file), tables["checksums"])
            if findings.is_damaged:
                return Damage("it is damaged, as its checksums show", True)
            if findings.are_known:
                return None
        if db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            return Damage("some of its pages are damaged", True)
        for table in filter(tables.__contains__, TABLES):
            if db.execute(f"SELECT 1 FROM {table} WHERE {impossible(db, table)} LIMIT 1").fetchall():
                return Damage(f"its table {table} is damaged")
        return None
    finally:
        db.rollback()


def missing_bytes(db: sqlite3.Connection, path: Path) -> int:
    """SQLite fills a last page that is cut short with zeros, and says nothing."""
    count, size = (db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "page_size"))
    return max(0, int(count * size) - path.stat().st_size)


def why_unreadable(path: Path, error: Exception | None = None) -> str:
    """In plainer words than SQLite's, where the file's length or beginning tells."""
    with path.open("rb") as file:
        pages = Pages(file)
    if not pages.header.startswith(_MAGIC[: pages.file_bytes]):
        return "its beginning is damaged, or it is another kind of file"
    if not pages.count:
        return f"it has only {counted(pages.file_bytes, 'byte')}"
    if pages.missing_bytes:
        return _shortened(pages.missing_bytes)
    return f"it is damaged ({printable(str(error))[:100]})" if error else "it is damaged"


def _shortened(count: int) -> str:
    return f"it is cut short, and lacks its last {counted(count, 'byte')}"


def impossible(db: sqlite3.Connection, table: str) -> str:
    """The SQL condition that holds for a row which hubbub cannot have written."""
    conditions = ["0"]
    for place, name, kind in db.execute("SELECT cid, name, type FROM pragma_table_info(?)", [table]):
        column = as_identifier(name)
        if name == "time_s" and place == 0:
            conditions.append(f"NOT ifnull({column} BETWEEN -{_TIME_MAX_S} AND {_TIME_MAX_S}, 0)")
        elif name in NODE_COLUMNS and kind.startswith("INT") and table != "nodes":
            if (table, name) not in (("frames", "receiver"), ("receptions", "sender")):  # Those may be strangers.
                # A gateway's number follows the last node's.
                conditions.append(f"{column} NOT BETWEEN 0 AND (SELECT max(node) + 1 FROM nodes)")
        elif (table, name) in (("events", "detail"), ("meta", "value")):
            # Python writes NaN and Infinity, which JSON lacks.
            conditions.append(f"NOT json_valid(replace(replace(ifnull({column}, ''), 'NaN', 0), 'Infinity', 0))")
        elif kind in ("REAL", "INTEGER", "INT"):
            conditions.append(f"{column} > 9e999")  # Text and bytes sort after all numbers.
    # SQLite limits the depth of an expression, which a chain of ORs over many columns would pass.
    return f"CASE {' '.join(f'WHEN {condition} THEN 1' for condition in conditions)} ELSE 0 END"
