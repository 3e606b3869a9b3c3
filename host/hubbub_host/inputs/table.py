"""A user's table: which columns it has, and their cells."""

import difflib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hubbub_host.base.arrays import Ints
from hubbub_host.base.errors import InputError
from hubbub_host.base.files import from_text
from hubbub_host.base.limits import ROWS_MAX
from hubbub_host.base.wording import counted, listed_in_quotes, quoted
from hubbub_host.inputs import workbook
from hubbub_host.inputs.body import Body
from hubbub_host.inputs.column import Column, Line, joined
from hubbub_host.inputs.formats import text_of
from hubbub_host.inputs.keys import KeyPlace, TableKeys
from hubbub_host.inputs.layout import (
    HEAD_LINES,
    Layout,
    Row,
    Sought,
    find_layout,
    is_blank,
    is_comment,
    is_value,
    split,
)
from hubbub_host.inputs.names import folded, matching, node_name
from hubbub_host.inputs.numbers import NAME, MissingMarkers, NumberStyle, is_number, labelled, proven_mark
from hubbub_host.inputs.text import Text, too_many_rows

Choice = Callable[[Column], Any]  # Which rows of a block of texts to keep.


class NoRowsError(InputError):
    """The table is empty. If it is one of several files, its node just has no readings."""


@dataclass(frozen=True)
class TableRequest:
    """What a reader knows of a table before it is opened."""

    keys: TableKeys
    keys_at: KeyPlace
    sought: Sought
    wide: bool = False
    header_may_be_numbers: bool = False  # In wide form without times, the headings may all be node numbers.
    sheet_key: str = "sheet"


class InputTable:
    def __init__(self, text: Text, request: TableRequest) -> None:
        keys, self.keys_at, self.label = request.keys, request.keys_at, (label := text.label)
        if text.has_own_header:
            keys = keys.model_copy(update={"separator": ",", "skip_lines": 0})
        lines = _first_lines(text, keys.skip_lines)
        if all(map(is_blank, lines)):
            raise NoRowsError(label, "the file is empty.", "Name a file that holds a table.")
        sought = [*request.sought, *([name] for name in keys.columns or [])]
        self.layout = find_layout(lines, sought, keys, wide=request.wide)
        if request.header_may_be_numbers and keys.header is None and _starts_with_node_numbers(self.layout):
            self.layout = find_layout(lines, sought, keys.model_copy(update={"header": True}), wide=request.wide)
        if text.has_own_header and not is_blank(lines[0]):
            self.layout.take_first_line_as_header()
        self.preamble = lines[: self.layout.header_line]
        self.body = Body(text, lines, self.layout, keys.columns)
        if not self.body.sample:
            raise NoRowsError(label, "there are no rows of data.", "Name a file that has rows below its header.")
        top_line = self.layout.first_line if self.layout.header is None else self.layout.header_line
        self.header_place = text.place(top_line)
        self.headings = from_text(self.body.headings)
        self.has_headings = self.layout.header is not None or keys.columns is not None
        self._prefixes = {} if self.has_headings else _names_in_cells(self.body.sample, sought)
        if self._prefixes:
            self.headings = [self._prefixes.get(index, "").rstrip(" =:") for index in range(len(self.headings))]
        first_cells = (labelled(cell)[1] for row in self.body.sample[:50] for cell in row)
        seen_mark = proven_mark(first_cells) if text.format == "text" else "."
        self.style = NumberStyle(MissingMarkers(keys), keys.decimal, seen_mark, self.layout.separator, self.keys_at)

    def name(self, index: int) -> str:
        return self.headings[index] or f"column {index + 1}"

    def sample(self, index: int) -> list[str]:
        """The first cells of a column that hold something."""
        prefix = self._prefixes.get(index, "")
        cells = (row[index].removeprefix(prefix) for row in self.body.sample if index < len(row))
        return [cell for cell in cells if not self.style.markers.match(cell)]

    def reference(self, index: int) -> str | int:
        """What a key says to name this column."""
        heading = self.headings[index]
        return heading if heading and self.headings.count(heading) == 1 else index + 1

    def varies(self, index: int, where: Mapping[int, Choice]) -> bool:
        """Whether a column has several different cells, even if the rows are sorted by it."""
        if not where and len(set(self.sample(index))) > 1:
            return True
        return len({*self.read([index], [], where=where)[index].distinct()[1]} - {""}) > 1

    def counts_rows(self, index: int) -> bool:
        """Whether a column's cells never repeat, and in a short file mostly count up or down."""
        cells = [node_name(cell) for cell in self.sample(index)]
        if not all(cell.isdecimal() and len(cell) < 19 for cell in cells):
            return len(set(cells)) == len(cells) > 20  # Such as a UUID.
        steps = np.diff([int(cell) for cell in cells])
        is_steady = len(steps) > 20 or 2 * (np.abs(steps) == 1).sum() >= len(steps)
        return bool(is_steady and len(set(cells)) == len(cells))

    def holds_numbers(self, index: int) -> bool:
        cells = [labelled(cell) for cell in self.sample(index)]
        return 2 * sum(is_number(number) and unit.lower() not in ("am", "pm") for _, number, unit in cells) > len(cells)

    def find(self, names: Sequence[str]) -> int | None:
        """The column with the first of these headings that the table has."""
        for name in names:
            rows = [self.headings, *self.layout.header_rows, *self._whole_headings()]
            found = next(filter(None, (matching(row[: len(self.headings)], name) for row in rows)), [])
            if len(found) > 1:
                cause = f"columns {found[0] + 1} and {found[1] + 1} are both headed {quoted(name)}."
                mend = f"Rename one, or give the column's number in place of its name in {self.keys_at.scenario.name}."
                raise InputError(self.header_place, cause, mend)
            if found:
                return found[0]
        return None

    def _whole_headings(self) -> list[list[str]]:
        rows = self.layout.header_rows
        return [[" ".join(cells) for cells in zip(*rows, strict=False)]] if len(rows) > 1 else []

    def require(self, key: str, given: str | int | None, usual: Sequence[str] = (), *, hint: str = "") -> int:
        """The column that a key names or, if it is not set, the one with a usual heading."""
        width = len(self.headings)
        if isinstance(given, int):
            if given <= width:
                return given - 1
            cause = f"there is no column {given}: the table has {counted(width, 'column')}."
            raise InputError(self.label, cause, f"Set {self.keys_at.setting(key)} to a number from 1 to {width}.")
        names = usual if given is None else [given]
        if (index := self.find(names)) is not None:
            return index
        if not any(self.headings):
            first_row = listed_in_quotes(self.body.sample[0])
            cause = f"there is no header that names a column {quoted(names[0])}. The first row is {first_row}."
            by_number = f"Give the column's number, counted from 1, as {self.keys_at.setting(key)}"
            mend = f'{by_number}, or name all the columns with columns = ["...", "..."].{hint}'
            raise InputError(self.header_place, cause, mend)
        spellings = {folded(heading): heading for heading in self.headings if heading}
        close = difflib.get_close_matches(folded(names[0]), spellings, n=1)
        guess = f", perhaps {quoted(spellings[close[0]])}" if close else ""
        if not "".join(self.headings).isascii():
            hint += ' If the headings look garbled, name the code page of the file, like encoding = "cp1251".'
        columns = listed_in_quotes(filter(None, self.headings))
        cause = f"there is no column {quoted(names[0])}. The columns are {columns}."
        raise InputError(self.header_place, cause, f"Set {self.keys_at.setting(key)} to the right one{guess}.{hint}")

    def read(
        self,
        texts: Sequence[int],
        numbers: Sequence[int],
        times: Sequence[int] = (),
        *,
        labels: Sequence[int] = (),
        percentages: bool = False,
        where: Mapping[int, Choice] | None = None,
        is_row: Callable[[Row], bool] = lambda _: False,
        short_rows: list[tuple[Row, InputError]] | None = None,
    ) -> dict[int, Column]:
        """The cells of these columns, without the empty rows. `times` are read as numbers if most of them are.

        `labels` are texts that messages may still name as telling rows apart. `is_row` keeps a last line that would
        pass for a total. A row that lacks an unknown cell is refused, unless `short_rows` is there to collect it.
        """
        if self.body.text.lines > ROWS_MAX and self.body.count_rows() > ROWS_MAX:
            raise too_many_rows(self.label)
        numeric_times = [index for index in times if self.holds_numbers(index)]
        texts, numbers = [*texts, *labels, *(i for i in times if i not in numeric_times)], [*numbers, *numeric_times]
        style, where, width, sample = self.style, where or {}, len(self.headings), self.body.sample
        is_plain = all(is_number(cell) for index in numbers for cell in self.sample(index)[:10])  # Or True would be 1.
        is_plain = is_plain and not {*where, *self._prefixes} & set(numbers)
        is_full = 2 * sum(len(row) >= width and is_value(row[width - 1]) for row in sample) > len(sample)
        parts: dict[int, list[Column]] = {index: [] for index in (*texts, *numbers)}
        line_at, left_out = partial(self._line, parts.keys() - labels), 0
        for block in self.body.blocks(is_row):
            self.body.refuse_second_header(block, [index for index in parts if index not in labels][:5])
            mark = style.given_mark or style.seen_mark or ("." if style.separator != ";" else None)
            cells, lines = block.read(
                [*texts, *where], numbers, mark if is_plain else None, style.markers.texts, is_full
            )
            if block.short_rows and short_rows is None:
                raise block.short_rows[0][1]
            if short_rows is not None:
                short_rows += block.short_rows
            place = partial(line_at, lines)
            columns = {index: self._column(index, cells[index], place) for index in cells}
            keep = np.ones(len(lines), dtype=bool)
            for index, choose in where.items():
                keep &= choose(columns[index])
            left_out += len(keep) - int(keep.sum())
            for index, part in parts.items():
                column = columns[index].where(keep)
                part.append(style.parse(column, index, percentages=percentages) if index in numbers else column)
        self.body.skipped += [f"{counted(left_out, 'row')} that where leaves out"] * bool(left_out)
        return {i: replace(joined(parts.pop(i)), parts=(), below=self.layout.unit_below(i)) for i in list(parts)}

    def _column(self, index: int, cells: Any, place: Callable[[int], Line]) -> Column:
        if cells.dtype == np.float64:
            return Column(self.name(index), cells, place)
        column = Column.of_texts(self.name(index), cells, place)
        if not (prefix := self._prefixes.get(index)):
            return column
        texts = [text.strip() for text in next(column.texts())]
        for code, text in enumerate(texts):
            if (other := NAME.match(text)) and other[0].rstrip(" =:") != column.name:
                cause = f"{quoted(text)} stands where other rows have {quoted(prefix)}."
                raise column.error(
                    np.argmax(column.cells == code), cause, "Give each row the same names, in one order."
                )
        return replace(column, batches=("\0".join(NAME.sub("", t, count=1) if NAME.match(t) else t for t in texts),))

    def _line(self, used: set[int], lines: Sequence[int] | Ints, row: int) -> Line:
        number = int(lines[row])

        def cells() -> Row:
            return split(self.body.text.line(number), self.layout.separator)

        def labels() -> dict[str, str]:
            others = [(index, cell) for index, cell in enumerate(cells()[: len(self.headings)]) if index not in used]
            others = [(index, cell.removeprefix(self._prefixes.get(index, ""))) for index, cell in others]
            return {self.headings[i] or str(i + 1): cell for i, cell in others if cell and self.is_label(i, cell)}

        def is_cut_off() -> bool:
            usual = Counter(sum(map(bool, other)) for other in self.body.sample).most_common(1)[0][0]
            return sum(map(bool, cells())) < usual

        return Line(self.body.text.place(number), labels, is_cut_off)

    def is_label(self, index: int, cell: str) -> bool:
        """A word, or one of a few numbers that recur about equally, as channels or depths do."""
        counts = Counter(self.sample(index)).values()
        is_code = 1 < len(counts) <= 8 and 2 * min(counts) >= max(*counts, 3)
        return is_code or not is_value(labelled(cell)[1])


def _names_in_cells(rows: list[Row], sought: Sought) -> dict[int, str]:
    """By column, the name that begins its cells, where a logger prints a=312, b=332 in place of a header."""
    found = Counter((index, name[0]) for row in rows for index, cell in enumerate(row) if (name := NAME.match(cell)))
    names = {index: name for (index, name), count in found.items() if 2 * count > len(rows)}
    names = {i: name for i, name in names.items() if any(row[i : i + 1] not in ([], [name]) for row in rows)}
    # A node's name may hold a colon too, as room:1 does beside bare numbers.
    words = {folded(name.rstrip(" =:")) for name in names.values()}
    is_sought = any(folded(name) in words for spellings in sought for name in spellings)
    is_clear = len(words) > 1 or is_sought or not any(map(is_number, rows[-1]))
    return names if is_clear and any(labelled(cell)[0] for cell in rows[-1]) else {}


def _starts_with_node_numbers(layout: Layout) -> bool:
    if layout.header is not None or len(layout.sample) < 2:
        return False
    names = [node_name(cell) for cell in layout.sample[0] if cell]
    return all(name.isdecimal() for name in names) and len(set(names)) == len(names)


def _first_lines(text: Text, skipped: int) -> list[str]:
    """Enough lines to show the layout, however many comments come first."""
    lines: list[str] = []
    written = 0
    for number, line in enumerate(text.each_line()):
        lines.append(line := "" if number < skipped else line)
        written += not (is_blank(line) or is_comment(line))
        if written == HEAD_LINES:
            break
    return lines


def open_table(path: Path, request: TableRequest) -> InputTable:
    if workbook.is_workbook(path):
        return _open_sheet(path, request)
    return InputTable(text_of(path, request.keys.encoding), request)


def _open_sheet(path: Path, request: TableRequest) -> InputTable:
    """The chosen sheet, or the only one that has the sought columns."""
    key = request.keys_at.setting(request.sheet_key)
    request = replace(request, keys=request.keys.model_copy(update={"separator": None}))
    tables: dict[str, InputTable] = {}
    errors: list[InputError] = []
    for name, text in workbook.sheets(path, request.keys.sheet, key):
        try:
            tables[name] = InputTable(
                Text(f"{path}, sheet {quoted(name)}", partial(iter, [text]), text.count("\n"), "sheet"), request
            )
        except InputError as error:
            errors.append(error)
    if not tables:
        raise errors[0] if errors else NoRowsError(path, "the file has no sheet.", "Name a file that holds a table.")
    most = max(table.layout.found for table in tables.values())
    fitting = [name for name, table in tables.items() if table.layout.found == most]
    if len(fitting) > 1:
        cause = f"several sheets could be meant: {listed_in_quotes(fitting)}."
        raise InputError(path, cause, f"Set {key} to one of them.")
    return tables[fitting[0]]
