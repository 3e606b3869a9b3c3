"""A CSV file that is added to for months, through power cuts, a full disk and new columns."""

import csv
import io
import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from hubbub_host.base.errors import WriteError
from hubbub_host.base.files import whole
from hubbub_host.base.wording import counted, quoted

Row = dict[str, object]
WAITING_MAX = 20_000
_LINE_BYTES_MAX = 1 << 16
_MEND = "Make room on its disk, and see that it is writable. The boards keep their samples for `hubbub collect`."


class GrowingCsv:
    """Each row is one line. The file is opened for each batch, so it may be moved away at any time.

    `is_whole` says whether a last line that lacks only its line end holds all of its last cell.
    """

    def __init__(self, path: Path, notify: Callable[[str], None], is_whole: Callable[[dict[str, str]], bool]) -> None:
        self._path, self._notify, self._is_whole = path, notify, is_whole
        self._waiting: deque[Row] = deque(maxlen=WAITING_MAX)
        self._unwritten = 0
        with suppress(OSError):  # The first rows will tell.
            self._mend_end()

    def paths(self) -> list[Path]:
        """The file, and then the last that was set aside."""
        aside = self._path.parent.glob(f"{self._path.stem}-old-*.csv")
        return [self._path, *sorted(aside, key=lambda path: (len(path.name), path.name))[-1:]]

    def add(self, rows: Sequence[Row]) -> None:
        """They are on the disk when this returns. If it cannot take them, the newest wait for the next batch."""
        self._waiting.extend(rows)
        if not self._waiting:
            return
        try:
            self._write_waiting()
        except (OSError, WriteError) as error:
            if not self._unwritten:
                cause = f"{error.strerror}." if isinstance(error, OSError) else error.cause.partition(": ")[2]
                self._notify(f"Cannot write {self._path}: {cause} The last {WAITING_MAX:,} rows will wait.")
            self._unwritten += len(rows)
            return
        if self._unwritten:
            lost = self._unwritten + len(rows) - len(self._waiting)
            self._notify(f"{self._path} is written again." + f" {counted(lost, 'row')} did not fit." * bool(lost))
        self._waiting.clear()
        self._unwritten = 0

    def check_written(self) -> None:
        """At the end: try once more, and raise if any row is still not on the disk."""
        self.add([])
        if self._unwritten:
            raise WriteError(self._path, f"{counted(self._unwritten, 'row')} could not be written.", _MEND)

    def _write_waiting(self) -> None:
        wanted = list(self._waiting[-1])  # Columns are only ever added.
        header = self._header()
        if header and header[:2] != wanted[:2]:
            self._set_aside()
            header = []
        self._mend_end()
        if header and not set(wanted) <= set(header):
            header = self._widen(header, wanted)
        rows = [[row.get(name) for name in header or wanted] for row in self._waiting]
        with self._path.open("ab", buffering=0) as file:
            size = file.tell()
            try:
                _write(file, _lines(rows if header else [wanted, *rows]))
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)  # The whole batch will come again.
                raise

    def _header(self) -> list[str]:
        try:
            with self._path.open("rb") as file:
                return _cells(file.readline(_LINE_BYTES_MAX))
        except FileNotFoundError:
            return []

    def _mend_end(self) -> None:
        """A power cut may leave the start of a line, or zeros in its place."""
        if not self._path.exists():
            return
        header = self._header()
        with self._path.open("r+b") as file:
            start = end = file.seek(0, os.SEEK_END)
            tail = b""
            while start and b"\n" not in tail:
                start = file.seek(max(0, start - _LINE_BYTES_MAX))
                tail = file.read(end - start)
            last = tail.rpartition(b"\n")[2]
            if not last or b"\r" in last.rstrip(b"\r") or b"\0" in last.strip(b"\0"):  # Those are no lines of ours.
                return
            cells = _cells(last)
            if (
                b"\0" not in last
                and len(cells) == len(header)
                and self._is_whole(dict(zip(header, cells, strict=True)))
            ):
                file.write(b"\n")
            elif header[:1] == ["utc"] or len(last) == end:
                file.truncate(end - len(last))
                self._notify(f"Dropped the torn last line of {self._path}: {quoted(','.join(cells))}")

    def _set_aside(self) -> None:
        paths = (self._path.with_stem(f"{self._path.stem}-old-{number}") for number in count(1))
        aside = self._path.rename(next(path for path in paths if not path.exists()))
        self._notify(f"{self._path} has been saved in another form. It is now {aside.name}, and a new one begins.")

    def _widen(self, header: list[str], wanted: list[str]) -> list[str]:
        """Write the file again with the new columns, and the last of `wanted` still last."""
        wider = [name for name in dict.fromkeys(header + wanted) if name != wanted[-1]] + wanted[-1:]
        places = [header.index(name) if name in header else len(header) for name in wider]
        with whole(self._path) as draft, self._path.open("rb") as old, draft.open("wb") as new:
            old.readline()
            new.write(_lines([wider]))
            for line in old:
                cells = _cells(line)
                known = [*cells[: len(header)], *[""] * (len(header) + 1 - min(len(cells), len(header)))]
                new.write(_lines([[known[place] for place in places] + cells[len(header) :]] if cells else []))
        return wider


def _cells(line: bytes) -> list[str]:
    text = line.decode("utf-8-sig", errors="surrogateescape").rstrip("\r\n")
    try:
        return next(csv.reader([text]))
    except csv.Error:
        return [text]


def _lines(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="surrogateescape")


def _write(file: BinaryIO, data: bytes) -> None:
    while data:
        data = data[file.write(data) :]
