"""Copying what a damaged log still holds into a new one, and finding up to what time that is complete."""

import math
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hubbub_host.runlog.checksums import compare_checksums
from hubbub_host.runlog.damage import UNUSABLE_META, impossible
from hubbub_host.runlog.log import IDENTIFY, RunLog, schema_of
from hubbub_host.runlog.meta import Meta
from hubbub_host.runlog.pages import Pages
from hubbub_host.runlog.table import TABLES, as_identifier

# These grow as the run goes. The others are its set-up, without any part of which nothing can be judged.
_GROWING = ("estimates", "own_scores", "events", "link_changes", "frames", "receptions", "visits", "inputs")
_ROOTS = "SELECT name, rootpage FROM sqlite_master"
_META_INDEX = "sqlite_autoindex_meta_1"


@dataclass
class Loss:
    table: str
    kept: int  # Rows, also from beyond the loss.
    whole_before_s: float | None  # No earlier row is lost. None where no such time is known.


class Salvage:
    """Fills the empty database `db` with each row that can be read."""

    def __init__(self, damaged: Path, db: sqlite3.Connection) -> None:
        self._db, self.log = db, RunLog(db)
        self._gaps: dict[str, int] = {}  # By table, the number of the last row before its first gap.
        self.lacks_tables = False  # Whether it may have had tables of which not even the name is left.
        db.executescript(f"PRAGMA journal_mode = MEMORY; {IDENTIFY}")
        with damaged.open("rb") as file:
            self._copy(Pages(file))
        db.commit()
        self.losses = [self._loss(table, last) for table, last in self._gaps.items()]

    @property
    def meta(self) -> Meta | None:
        with suppress(*UNUSABLE_META):
            return None if "meta" in self._gaps else self.log.meta
        return None

    def tables(self) -> Iterator[tuple[str, list[str], Iterator[tuple[Any, ...]]]]:
        """The name, the columns and the rows of each that has any."""
        for table in filter(self._count, self._tables()):
            rows = self._db.execute(f"SELECT * FROM {table}")
            yield table, [column[0] for column in rows.description], rows

    def cut_to_whole_part(self) -> bool:
        """Leave the log as if its run had been killed just before the first loss. Return whether a run is left."""
        log, meta = self.log, self.meta
        if meta is None or self.lacks_tables:
            return False
        if not self.losses:
            return True
        # A collected log is written board by board, so no time parts what is there from what is lost.
        if meta.is_collected or any(loss.table not in _GROWING for loss in self.losses):
            return False
        before_s = min(loss.whole_before_s or 0 for loss in self.losses)
        if not (end_s := log.estimates.last_time_s(math.nextafter(before_s, 0))):
            return False
        for table in set(_GROWING) & set(self._tables()):
            self._db.execute(f"DELETE FROM {table} WHERE time_s > ?", [end_s])
        self._db.execute("UPDATE links SET heard = NULL")
        self._db.execute("DELETE FROM meta WHERE key = 'ended_s'")
        log.set_meta(notes=[*meta.notes, f"Salvaged from a damaged log, which is whole up to {end_s:,.12g} s."])
        log.commit()
        self._db.execute("VACUUM")
        return True

    def _tables(self) -> list[str]:
        return [name for name, _ in self._db.execute(_ROOTS) if name in TABLES]

    def _count(self, table: str) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {table}").fetchone()[0])

    def _copy(self, pages: Pages) -> None:
        listed = [row[1] if row and len(row[1]) == 5 else [None] * 5 for row in pages.rows(1)]
        roots = {str(name): root for _, name, _, root, _ in listed if isinstance(root, int)}
        are_checked = "checksums" in roots and compare_checksums(pages, roots["checksums"]).are_known
        schema = [] if pages.bad & pages.visited else _checked_schema(listed)
        for statement in schema:
            self._db.execute(statement)
        if not schema:
            roots = self._create_usual(pages)
        for table in self._tables():
            if not self._count(table):
                self._copy_table(pages, table, roots[table])
        if not schema:
            list(pages.rows(roots[_META_INDEX]))
            self.lacks_tables = bool(pages.missing_bytes) or len(pages.visited | pages.bad | {1}) < pages.count
        if not are_checked and "nodes" not in self._gaps:
            for table in self._tables():
                self._drop_impossible(table)

    def _create_usual(self, pages: Pages) -> dict[str, int]:
        """The tables that every log begins with, and so has at the same pages. The meta gives their columns."""
        self._db.executescript(schema_of(0, ["estimate"]))
        roots = dict(self._db.execute(_ROOTS))
        self._copy_table(pages, "meta", roots["meta"])
        if meta := self.meta:
            self._db.executescript("".join(f"DROP TABLE {table};" for table in self._tables() if table != "meta"))
            schema = schema_of(len(meta.regressor_names), meta.columns, len(meta.quantities))
            self._db.executescript(schema.replace("TABLE meta", "TABLE IF NOT EXISTS meta"))
        return roots

    def _copy_table(self, pages: Pages, table: str, root: int) -> None:
        width, last = len(_columns_in(self._db, table)), 0
        with_rowid = table not in ("links", "own_targets", "nodes")
        columns = ", ".join(["rowid"] * with_rowid + [as_identifier(name) for name in _columns_in(self._db, table)])
        insert = f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * (with_rowid + width))})"
        for row in pages.rows(root):
            if row and len(row[1]) == width:
                number, values = row
                if table == "nodes":  # A node's number is its rowid, and is not stored again.
                    values[0] = number
                with suppress(sqlite3.IntegrityError, OverflowError):
                    self._db.execute(insert, [number] * with_rowid + values)
                    last = number or 0
                    continue
            self._gaps.setdefault(table, last)

    def _drop_impossible(self, table: str) -> None:
        where = f"FROM {table} WHERE {impossible(self._db, table)}"
        number = "rowid" if table in _GROWING else "1"
        if first := self._db.execute(f"SELECT min({number}) {where}").fetchone()[0]:
            self._gaps[table] = min(first - 1, self._gaps.get(table, first))
            self._db.execute(f"DELETE {where}")

    def _loss(self, table: str, last: int) -> Loss:
        """Rows are only nearly in time order, so the lost ones may reach back as far as any others do, or further."""
        if table not in _GROWING or not last or not (meta := self.meta) or meta.is_collected:
            return Loss(table, self._count(table), None)
        # An event without a node, such as a fault, is logged at once, ahead of what the nodes had to tell before it.
        rows = self._db.execute(f"SELECT rowid, time_s FROM {table}" + " WHERE node >= 0" * (table == "events"))
        numbers, times_s = np.fromiter(rows, (float, 2)).T
        latest_s = np.maximum.accumulate(times_s)
        before_s = latest_s[numbers <= last].max(initial=0) - 2 * (latest_s - times_s).max(initial=0)
        return Loss(table, self._count(table), float(before_s) if before_s > 0 else None)


def _columns_in(db: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])]


def _checked_schema(listed: list[list[Any]]) -> list[str]:
    """The statements that make the tables as the log lists them, or none if that list is damaged."""
    schema = {name: sql for _, name, _, _, sql in listed if name in TABLES}
    if not all(isinstance(row[3], int) for row in listed):
        return []
    if not all(re.match(rf"CREATE TABLE {name} ?\(", str(sql)) for name, sql in schema.items()):
        return []
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(":memory:")) as db,
        closing(sqlite3.connect(":memory:")) as usual,
    ):
        usual.executescript(schema_of(0, []))
        for statement in schema.values():
            db.execute(statement)
        first_columns = {table: _columns_in(usual, table) for table in TABLES}
        if all(_columns_in(db, table)[: len(first)] == first for table, first in first_columns.items()):
            return list(schema.values())
    return []
