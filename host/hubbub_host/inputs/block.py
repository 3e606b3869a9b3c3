"""A block of a table's rows, parsed by pandas, with a guard against cells that slip into the wrong column."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hubbub_host.base.arrays import Ints
from hubbub_host.base.errors import InputError
from hubbub_host.base.wording import counted, quoted
from hubbub_host.inputs.layout import SPACES, Row, is_blank, split
from hubbub_host.inputs.text import Text

Cells = dict[int, NDArray[Any]]
_SHORT_ROWS_MAX = 20


class Block:
    def __init__(
        self, source: Text, text: str, first_line: int, separator: str, headings: list[str], aligned: bool
    ) -> None:
        self.source, self.text, self.first_line = source, text, first_line
        self.separator, self.headings = separator, headings
        self.short_rows: list[tuple[Row, InputError]] = []  # Some that do not show which cell they lack.
        self.aligned = separator == SPACES and (self._normalise_spaces() or aligned)

    def _normalise_spaces(self) -> bool:
        """Whether runs of spaces align the columns. If not, each space separates, and two enclose an empty cell."""
        self.text = self.text.replace("\t", " ")
        if all(line.startswith(" ") for line in self.text[:2000].split("\n") if line):
            self.text = self.text.replace("\n ", "\n").removeprefix(" ")
        if "  " not in self.text and "\n " not in self.text and not self.text.startswith(" "):
            return False
        too_many = rf"^(?:[^ \n]*+ ){{{len(self.headings)}}} *+[^\n]"
        return re.search(too_many, self.text, re.MULTILINE) is not None

    def _place(self, record: int) -> str:
        return self.source.place(self.first_line + self._record_starts[record])

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _record_starts(self) -> Sequence[int]:
        """The line on which each record starts, and one past the last. A quoted cell may hold line breaks."""
        if '"' not in self.text:
            return range(self.text.count("\n") + 2)
        reader = csv.reader(self._lines, delimiter=self.separator, skipinitialspace=True)
        starts = [0]
        try:
            starts.extend(reader.line_num for _ in reader)
        except csv.Error:
            raise self._open_quote(starts[-1]) from None
        return starts

    def _open_quote(self, line: int) -> InputError:
        place = self.source.place(self.first_line + line)
        return InputError(place, "a quotation mark opens a cell here and does not close it.", "Close or remove it.")

    def read(
        self, texts: Sequence[int], numbers: Sequence[int], mark: str | None, missing: Collection[str], is_full: bool
    ) -> tuple[Cells, Sequence[int] | Ints]:
        """The cells and the line of each row. Numbers come as float64 if all are plainly written with `mark`.

        `is_full` says that the last column is no optional remark. A short row may then lack any cell.
        """
        width = len(self.headings)
        wanted = sorted({*texts, *numbers})
        guard_short = self.separator == SPACES or is_full
        used = [*wanted, width, *[width - 1] * guard_short]
        cells = self._parse(used, numbers, mark, missing) if mark and numbers else None
        if cells is None or any(np.isinf(cells[index]).any() for index in numbers):
            cells = self._parse(used, (), ".", ())
        assert cells is not None
        if (records := len(cells[width])) == self.text.count("\n") + 1:
            self._record_starts = range(records + 1)
        self._check_quotes()
        self._check_long_rows(cells[width])
        without_numbers = np.all([_is_empty(cells[index]) for index in numbers or wanted], axis=0)
        if guard_short and (self.separator == SPACES or width - 1 not in wanted):
            self._check_short_rows(_is_empty(cells[width - 1]), without_numbers, max(wanted))
        suspects = np.flatnonzero(without_numbers).tolist()
        for index in texts:
            suspects = [record for record in suspects if not cells[index][record].strip()]
        blank = [record for record in suspects if is_blank(self._lines[self._record_starts[record]])]
        if not blank and isinstance(self._record_starts, range):
            return {index: cells[index] for index in wanted}, range(self.first_line, self.first_line + records)
        kept = np.delete(np.arange(records), blank)
        return {index: cells[index][kept] for index in wanted}, self.first_line + np.array(self._record_starts)[kept]

    def _parse(self, used: list[int], numbers: Sequence[int], mark: str, missing: Collection[str]) -> Cells | None:
        # A header of our own, one column wider than the table, catches the cells that overflow a row.
        header = self.separator.join(map(str, range(len(self.headings) + 1)))
        try:
            frame = pd.read_csv(
                io.BytesIO(b"\n".join([header.encode(), self.text.encode(errors="replace"), b""])),
                sep=r"\s+" if self.aligned else self.separator,
                usecols=sorted(set(used)),
                index_col=False,
                dtype={str(index): np.float64 if index in numbers else object for index in used},
                decimal=mark,
                keep_default_na=False,
                na_values={str(index): list(missing) for index in numbers},
                skip_blank_lines=False,
                skipinitialspace=self.separator != SPACES,
            )
        except pd.errors.ParserError:
            raise self._open_quote(self._record_starts[-2]) from None
        except ValueError:
            if not numbers:
                raise
            return None
        return {index: frame[str(index)].to_numpy() for index in used}

    def _check_quotes(self) -> None:
        """Two stray quotation marks would swallow the rows between them."""
        if isinstance(starts := self._record_starts, range):
            return
        for record in np.flatnonzero(np.diff(starts) > 1).tolist():
            lines = self._lines[starts[record] : starts[record + 1]]
            if all(line.count(self.separator) >= len(self.headings) - 1 for line in lines if line):
                raise self._open_quote(starts[record])

    def _check_long_rows(self, overflow: NDArray[Any]) -> None:
        for record in np.flatnonzero(overflow != "").tolist():
            if overflow[record].strip():
                line = quoted(self._lines[self._record_starts[record]])
                advice = {
                    ",": "Put quotation marks around a cell that holds a comma, such as a decimal comma",
                    SPACES: "Put quotation marks around a cell that holds a space",
                }.get(self.separator, "Remove the extra cell")
                cause = f"the row {line} has more cells than the table's {counted(len(self.headings), 'column')}."
                raise InputError(self._place(record), cause, f"{advice}, or give every column a heading.")

    def _check_short_rows(self, short: NDArray[np.bool_], skipped: NDArray[np.bool_], last_wanted: int) -> None:
        """Find short rows whose missing cell may be any. One that ends before a wanted column is skipped anyway."""
        full = int(np.argmin(short))
        for record in np.flatnonzero(short if self.aligned else short & ~skipped).tolist():
            line = " ".join(self._lines[self._record_starts[record] : self._record_starts[record + 1]])
            if self.aligned:
                starts = [cell.start() for cell in re.finditer(r"\S+", self._lines[self._record_starts[full]])]
                cells = len(line.split())
                unclear = cells > last_wanted or (cells < len(starts) and len(line.rstrip()) > starts[cells])
            else:
                unclear = last_wanted <= line.count(self.separator) < len(self.headings) - 1
            if unclear:
                error = InputError(
                    self._place(record),
                    f"the row {quoted(line)} has fewer cells than the table's {len(self.headings)} columns, "
                    "and does not show which is missing.",
                    "Write NaN in place of the missing cell, or remove the row.",
                )
                self.short_rows.append((split(line, self.separator), error))
                if len(self.short_rows) > _SHORT_ROWS_MAX:
                    raise self.short_rows[0][1]


def _is_empty(cells: NDArray[Any]) -> NDArray[np.bool_]:
    empty: NDArray[np.bool_] = np.isnan(cells) if cells.dtype == np.float64 else cells == ""
    return empty
