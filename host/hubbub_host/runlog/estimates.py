"""The tables of what the nodes computed, in the user's units: `estimates`, and the `visits` of tokens."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.runlog.table import ONE_OF, Table, as_identifier


class EstimateTable(Table[tuple[Any, ...]]):
    """A row is time_s and node, and then the estimate's columns."""

    def times_s(self) -> Floats:
        return self._array("SELECT DISTINCT time_s FROM estimates ORDER BY 1")[:, 0]

    def at(self, times_s: Sequence[float]) -> Floats:
        return self._array(f"SELECT * FROM estimates WHERE time_s {ONE_OF}", json.dumps(times_s))

    def between(self, from_s: float, to_s: float, first: int = 0) -> Iterator[Floats]:
        """In time order, from row number `first` on. The rows of one time are never split between two arrays."""
        query = "SELECT * FROM estimates WHERE rowid >= ? AND time_s BETWEEN ? AND ? ORDER BY time_s, node"
        chunks = self._arrays(query, first, from_s, to_s)
        rows = next(chunks)
        for chunk in chunks:
            whole = int(np.searchsorted(rows[:, 0], chunk[0, 0]))
            yield rows[:whole]
            rows = np.concatenate([rows[whole:], chunk])
        yield rows

    def first_number(self, from_s: float, first: int) -> int:
        """Of the first row, from `first` on, that is at least this late; or else of the next row to come."""
        found = self._value("SELECT min(rowid) FROM estimates WHERE rowid >= ? AND time_s >= ?", first, from_s)
        return int(found or self.last_number + 1)


class VisitTable(Table[tuple[Any, ...]]):
    """A row is time_s, node, token, hops and updated, and then the token's weights."""

    def counts(self, from_s: float, to_s: float) -> Floats:
        """Rows of a node, its visits, and how many of them made an update."""
        query = "SELECT node, count(*), total(updated > 0) FROM visits WHERE time_s BETWEEN ? AND ? GROUP BY node"
        return self._array(query, from_s, to_s)

    def updates(self, columns: Sequence[str]) -> Iterator[Floats]:
        """Rows of time_s, node and the weights after each update, in the order of the hops.

        While a leader is being elected there can be rival copies of a token. The one that survives made each hop last.
        """
        weights = ", ".join(map(as_identifier, columns))
        return self._arrays(
            f"SELECT max(time_s), node, {weights} FROM visits WHERE updated GROUP BY hops, token ORDER BY hops, token"
        )
