"""What all tables of the run log can do. Each but `links` begins with the column time_s."""

import math
import sqlite3
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, islice
from operator import iadd
from typing import Any, Generic, TypeVar

import numpy as np

from hubbub_host.base.arrays import Floats

Row = TypeVar("Row", bound=Sequence[Any])

TABLES = (
    *("meta", "nodes", "links", "link_changes", "tracks", "link_counts", "samples", "sensed", "true_weights"),
    *("true_values", "true_trend", "own_targets", "own_scores", "frames", "receptions", "estimates", "visits"),
    *("events", "inputs"),
)
ROWS_AT_ONCE = 20_000
ONE_OF = "IN (SELECT value FROM json_each(?))"  # Its parameter is a list, as JSON.
_VALUES_PER_INSERT = 300


def as_identifier(name: str) -> str:
    """A column's name may be a user's text."""
    return '"' + name.replace('"', '""') + '"'


class Table(Generic[Row]):
    """Rows are numbered from 1 in the order in which they were added. In an array of rows, NULL is NaN."""

    def __init__(self, db: sqlite3.Connection, name: str) -> None:
        self._db = db
        self._name = name

    @property
    def exists(self) -> bool:
        """Only some kinds of run have the tables `inputs`, `link_counts`, `own_targets` and `true_values`."""
        return bool(self._value("SELECT count(*) FROM sqlite_master WHERE name = ?", self._name))

    @property
    def last_number(self) -> int:
        """The number of the last row, or 0 if there is none."""
        return int(self._value(f"SELECT max(rowid) FROM {self._name}") or 0)

    def add(self, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            values: list[Any] = reduce(iadd, rows, [])
            assert len(values) == len(rows) * len(rows[0])
            self._prepare(values)
            self._insert(values, len(rows[0]))

    def add_array(self, rows: Floats) -> None:
        """SQLite stores a whole number in an INTEGER column as an integer, and NaN as NULL."""
        for start in range(0, len(rows), ROWS_AT_ONCE):
            self._insert(rows[start : start + ROWS_AT_ONCE].ravel().tolist(), rows.shape[1])

    def keep_first(self, count: int = 0) -> None:
        self._rows(f"DELETE FROM {self._name} WHERE rowid > ?", count)

    def count(self, after_s: float = -math.inf, to_s: float = math.inf) -> int:
        return int(self._value(f"SELECT count(*) FROM {self._name} WHERE time_s > ? AND time_s <= ?", after_s, to_s))

    def last_time_s(self, to_s: float = math.inf) -> float | None:
        found: float | None = self._value(f"SELECT max(time_s) FROM {self._name} WHERE time_s <= ?", to_s)
        return found

    def distinct_times_s(self, after_s: float, to_s: float, most: int) -> Floats:
        """In order. If there are more than `most`, any of them."""
        query = f"SELECT DISTINCT time_s FROM {self._name} WHERE time_s > ? AND time_s <= ? LIMIT ?"
        return np.sort(self._array(query, after_s, to_s, most)[:, 0])

    def row(self, number: int) -> Row | None:
        return next(self._rows(f"SELECT * FROM {self._name} WHERE rowid = ?", number), None)

    def rows(self, after: int = 0) -> Iterator[Row]:
        """In the order in which they were added."""
        return self._rows(f"SELECT * FROM {self._name} WHERE rowid > ? ORDER BY rowid", after)

    def numbered(self, node: int | None = None) -> Iterator[tuple[int, Row]]:
        """All rows with their numbers, or those whose column `node` has this value."""
        query = f"SELECT rowid, * FROM {self._name} WHERE {'? IS NULL' if node is None else 'node = ?'} ORDER BY rowid"
        return ((row[0], row[1:]) for row in self._rows(query, node))

    def by_time(self, after: int = 0, last: float = math.inf) -> Iterator[Row]:
        """The rows with numbers in this range."""
        return self._rows(self._by_time(after, last), after, last)

    def arrays_by_time(self, after: int = 0, last: float = math.inf) -> Iterator[Floats]:
        """The same, some thousands at a time."""
        return self._arrays(self._by_time(after, last), after, last)

    def array(self, most: int = -1) -> Floats:
        """The first rows that were added; by default all."""
        return self._array(f"SELECT * FROM {self._name} ORDER BY rowid LIMIT ?", most)

    def _by_time(self, after: int, last: float) -> str:
        """Most tables are written in time order, and making sure of that takes a sixth of the time of a sort."""
        pairs = f"{self._name} a LEFT JOIN {self._name} b ON b.rowid = a.rowid + 1"
        is_unsure = "NOT ifnull(a.time_s <= b.time_s, 0)"  # Also where a row has been removed.
        query = f"SELECT 1 FROM {pairs} WHERE a.rowid > ? AND a.rowid < ? AND {is_unsure} LIMIT 1"
        order = "time_s, rowid" if self._rows(query, after, min(last, self.last_number)).fetchall() else "rowid"
        return f"SELECT * FROM {self._name} WHERE rowid > ? AND rowid <= ? ORDER BY {order}"

    def _prepare(self, values: list[Any]) -> None:
        """A large table may put its values, row after row, into the types that sqlite3 binds fastest."""

    def _insert(self, values: list[Any], width: int) -> None:
        """Many rows to a statement take half the time of one each."""
        row, done = f"({','.join('?' * width)})", 0
        for count in (max(20, _VALUES_PER_INSERT // width), 1):
            size = count * width
            if starts := range(done, len(values) - size + 1, size):
                batches = (values[start : start + size] for start in starts)
                self._db.executemany(f"INSERT INTO {self._name} VALUES {','.join([row] * count)}", batches)
                done = starts[-1] + size

    def _rows(self, query: str, *parameters: Any) -> sqlite3.Cursor:
        return self._db.execute(query, parameters)

    def _value(self, query: str, *parameters: Any) -> Any:
        return self._rows(query, *parameters).fetchone()[0]

    def _arrays(self, query: str, *parameters: Any) -> Iterator[Floats]:
        """There is always a first array, if only an empty one of the right width."""
        cursor = self._rows(query, *parameters)

        def fetch() -> Floats:
            values = chain.from_iterable(islice(cursor, ROWS_AT_ONCE))
            return np.fromiter(values, float).reshape(-1, len(cursor.description))

        yield fetch()
        while len(rows := fetch()):
            yield rows

    def _array(self, query: str, *parameters: Any) -> Floats:
        return np.concatenate(list(self._arrays(query, *parameters)))
