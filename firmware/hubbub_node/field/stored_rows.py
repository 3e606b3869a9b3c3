"""Samples from rows that the host has stored on the board."""

from struct import unpack

from hubbub_node.compat import TYPE_CHECKING
from hubbub_node.core.port import Config
from hubbub_node.field.input_log import NEVER_MS, SLICE_MS
from hubbub_node.field.log_records import CORE, STORED
from hubbub_node.maths.fixed import COUNTER_MASK

if TYPE_CHECKING:
    from hubbub_node.field.logging_node import LoggingNode
    from hubbub_node.field.port import FlashStore


class StoredRows:
    """Each row is its time in ms, in eight bytes if rows have times, and then the node's words."""

    def __init__(self, layer: "LoggingNode", settings: Config, store: "FlashStore") -> None:
        self._layer = layer
        self._store = store
        self._feed: str = settings["feed"]
        self._timed: int = settings["timed"]
        self._format = "<%s%di" % ("q" * self._timed, settings["words"])
        self._row_bytes: int = 8 * self._timed + 4 * settings["words"]
        self._count = store.size() // self._row_bytes
        self._next = self._wanted = self._given = 0

    def want(self, total: int) -> None:
        self._wanted = total

    def serve(self, run_ms: int) -> int:
        """Give the node what is due, and return the ms until more is."""
        layer, first = self._layer, self._next
        if self._feed == "asked":
            count = (self._wanted - self._given) & COUNTER_MASK
            self._given, self._next = self._wanted, (first + count) % self._count
            if layer.input_log.before_input() and count:
                layer.flash_log.add(layer.input_log.quota, STORED, (first, count))
            for index in range(first, first + count):
                self._give(index % self._count)
            return NEVER_MS
        end = self._count_due(run_ms)
        if self._feed == "latest":
            self._next = first = max(first, end - 1)
        until_ms = layer.flash_log.up_ms() + SLICE_MS
        while self._next < end:
            self._give(self._next)
            self._next += 1
            if self._next < end and layer.flash_log.up_ms() > until_ms:
                if layer.input_log.quota:  # Only a replay needs each slice.
                    layer.flash_log.add(layer.input_log.quota, STORED, (first, self._next - first))
                    layer.input_log.before_input()
                return 0
        layer.rows_given = end
        if end > first:
            layer.flash_log.add(CORE, STORED, (first, end - first))
        return self._row(end)[0] - run_ms if end < self._count else NEVER_MS

    def _count_due(self, run_ms: int) -> int:
        """By bisection, since a boot may come late in the run."""
        low, high = self._next if self._timed else self._count, self._count
        middle = low  # Mostly the next row is not due yet.
        while low < high:
            if self._row(middle)[0] <= run_ms:
                low = middle + 1
            else:
                high = middle
            middle = (low + high) // 2
        return low

    def _give(self, index: int) -> None:
        self._layer.on_sample(self._row(index)[self._timed :])

    def _row(self, index: int) -> tuple[int, ...]:
        return unpack(self._format, self._store.read(index * self._row_bytes, self._row_bytes))


SOURCE = StoredRows
