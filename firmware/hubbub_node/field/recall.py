"""The sensor of a fit that needs all its rows so far. After a reset, the node reads them back from its log."""

from struct import unpack

from hubbub_node.compat import ON_MICROPYTHON, TYPE_CHECKING
from hubbub_node.core.port import Config
from hubbub_node.field.flash_log import HEAD_BYTES, RECORD_HEAD_BYTES, TAIL_BYTES, block_size_at
from hubbub_node.field.input_log import SLICE_MS
from hubbub_node.field.log_records import CORE, RECALLED, SAMPLE, STORED, WAITING
from hubbub_node.field.sensor import Sensor

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from hubbub_node.field.logging_node import LoggingNode


class RecallingSensor(Sensor):
    """It reads a slice at a time, while the node runs. New samples are logged meanwhile, and wait their turn."""

    def __init__(self, layer: "LoggingNode", settings: Config, read: "Callable[[], Any]") -> None:
        super().__init__(layer, settings, read)
        self._recalled = 0
        self._has_queued = False  # A waiting sample may not be in flash yet.
        self._recalling: Iterator[None] | None = self._recall()

    def serve(self, run_ms: int) -> int:
        if self._recalling:
            self._recall_some(self._recalling)
            if ON_MICROPYTHON and not self._recalling:  # A board has one sensor a boot, and needs this code's heap.
                kind: Any = RecallingSensor
                kind._recall = kind._recall_some = kind._give_record = None
        wait_ms = super().serve(run_ms)
        return 0 if self._recalling else wait_ms

    def take(self, row: list[int] | None) -> None:
        if self._recalling:
            self._has_queued = True
            self.log_values(WAITING)
        else:
            super().take(row)

    def _recall_some(self, recalling: "Iterator[None]") -> None:
        flash_log, first, quota = self._layer.flash_log, self._recalled, self._layer.input_log.before_input()
        until_ms = flash_log.up_ms() + SLICE_MS
        for _ in recalling:
            if flash_log.up_ms() > until_ms:
                break
        else:
            self._recalling = None
        if not self._recalling and not first:
            flash_log.add(CORE, RECALLED, (self._recalled,))
        elif quota and self._recalled > first:  # Only a replay needs each slice.
            flash_log.add(quota, STORED, (first, self._recalled - first))

    def _recall(self) -> "Iterator[None]":
        """Oldest first, up to those that wait."""
        flash_log, store = self._layer.flash_log, self._layer.flash_log.store
        block_at, last_number, skipped = 0, b"", 0
        while block_at < flash_log.size:
            size = block_size_at(store, block_at)
            if size:
                # Ctrl-C during a write has the board write the same block again, with more in it.
                number = store.read(block_at + 5, 6)
                at = block_at + (skipped if number == last_number else HEAD_BYTES)
                while at < block_at + size - TAIL_BYTES:
                    at = self._give_record(at)
                    yield
                last_number, skipped = number, size - TAIL_BYTES
            block_at += size or 1
            yield
            if block_at >= flash_log.size and self._has_queued:
                self._has_queued = False
                flash_log.flush()

    def _give_record(self, at: int) -> int:
        """Give the node the row that it holds, if any, and return where the next begins."""
        store = self._layer.flash_log.store
        size, kind = store.read(at, 2)
        at += RECORD_HEAD_BYTES
        if kind in (SAMPLE, WAITING):
            row = self.sampler.row_for(unpack("<%df" % (size // 4), store.read(at, size)))
            if row:
                self._layer.on_sample(row)
                self._recalled += 1
        return at + size


SOURCE = RecallingSensor
