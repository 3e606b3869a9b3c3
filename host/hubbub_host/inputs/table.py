"""A user's table: which columns it has, and their cells."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hubbub_host.base.errors import InputError
from hubbub_host.base.files import from_text
from hubbub_host.base.limits import ROWS_MAX
from hubbub_host.base.wording import counted, listed_in_quotes, quoted
from hubbub_host.inputs import workbook
from hubbub_host.inputs.body import Body
from hubbub_host.inputs.column import Column
from hubbub_host.inputs.keys import KeyPlace, TableKeys
from hubbub_host.inputs.layout import HEAD_LINES, Layout, Sought, find_layout, is_blank, is_comment, split
from hubbub_host.inputs.names import folded, matching, node_name
from hubbub_host.inputs.numbers import MissingMarkers, NumberStyle, is_number, proven_mark
from hubbub_host.inputs.text import decode, read_bytes

_LINES_BESIDE_ROWS = 1000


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
    def __init__(self, label: str, text: str, request: TableRequest, *, from_sheet: bool = False) -> None:
        keys, self.keys_at, self.label = request.keys, request.keys_at, label
        lines = _first_lines(text, keys.skip_lines)
        if all(map(is_blank, lines)):
            raise NoRowsError(label, "the file is empty.", "Name a file that holds a table.")
        sought = [*request.sought, *([name] for name in keys.columns or [])]
        self.layout = find_layout(lines, sought, keys, wide=request.wide)
        if request.header_may_be_numbers and keys.header is None and _starts_with_node_numbers(self.layout):
            self.layout = find_layout(lines, sought, keys.model_copy(update={"header": True}), wide=request.wide)
        self.preamble = lines[: self.layout.header_line]
        self.body = Body(label, text, lines, self.layout, keys.columns)
        if not self.body.sample:
            raise NoRowsError(label, "there are no rows of data.", "Name a file that has rows below its header.")
        top_line = self.layout.first_line if self.layout.header is None else self.layout.header_line
        self._header_place = f"{label}, line {top_line + 1}"
        self.headings = from_text(self.body.headings)
        self.has_headings = self.layout.header is not None or keys.columns is not None
        seen_mark = "." if from_sheet else proven_mark(cell for row in self.body.sample[:50] for cell in row)
        self.style = NumberStyle(MissingMarkers(keys), keys.decimal, seen_mark, self.layout.separator, self.keys_at)

    def name(self, index: int) -> str:
        return self.headings[index] or f"column {index + 1}"

    def sample(self, index: int) -> list[str]:
        """The first cells of a column that hold something."""
        return [row[index] for row in self.body.sample if index < len(row) and not self.style.markers.match(row[index])]

    def varies(self, index: int) -> bool:
        """Whether a column has several different cells, even if the rows are sorted by it."""
        last_row = split(self.body.text.rpartition("\n")[2], self.layout.separator)
        return len({*self.sample(index), *last_row[index : index + 1]} - {""}) > 1

    def holds_numbers(self, index: int) -> bool:
        cells = self.sample(index)
        return 2 * sum(map(is_number, cells)) > len(cells)

    def find(self, names: Sequence[str]) -> int | None:
        """The column with the first of these headings that the table has."""
        for name in names:
            found = matching(self.headings, name)
            if len(found) > 1:
                cause = f"columns {found[0] + 1} and {found[1] + 1} are both headed {quoted(name)}."
                mend = f"Rename one, or give the column's number in place of its name in {self.keys_at.scenario.name}."
                raise InputError(self._header_place, cause, mend)
            if found:
                return found[0]
        return None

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
        if not self.has_headings:
            first_row = listed_in_quotes(self.body.sample[0])
            cause = f"there is no header that names a column {quoted(names[0])}. The first row is {first_row}."
            by_number = f"Give the column's number, counted from 1, as {self.keys_at.setting(key)}"
            mend = f'{by_number}, or name all the columns with columns = ["...", "..."].{hint}'
            raise InputError(self._header_place, cause, mend)
        spellings = {folded(heading): heading for heading in self.headings if heading}
        close = difflib.get_close_matches(folded(names[0]), spellings, n=1)
        guess = f", perhaps {quoted(spellings[close[0]])}" if close else ""
        if not "".join(self.headings).isascii():
            hint += ' If the headings look garbled, name the code page of the file, like encoding = "cp1251".'
        columns = listed_in_quotes(filter(None, self.headings))
        cause = f"there is no column {quoted(names[0])}. The columns are {columns}."
        raise InputError(self._header_place, cause, f"Set {self.keys_at.setting(key)} to the right one{guess}.{hint}")

    def read(
        self, texts: Sequence[int], numbers: Sequence[int], times: Sequence[int] = (), *, percentages: bool = False
    ) -> dict[int, Column]:
        """The cells of these columns, without the empty rows. `times` are read as numbers if most of them are."""
        numeric_times = [index for index in times if self.holds_numbers(index)]
        texts, numbers = [*texts, *(i for i in times if i not in numeric_times)], [*numbers, *numeric_times]
        style = self.style
        mark = style.given_mark or style.seen_mark or ("." if style.separator != ";" else None)
        first_cells = [cell for index in numbers for cell in self.sample(index)[:10]]
        if not all(map(is_number, first_cells)):  # The fast reader would take True for 1.
            mark = None
        cells = self.body.read(texts, numbers, mark, style.markers.texts)
        columns = {index: Column(self.name(index), cells[index], self.body.place) for index in cells}
        for index in numbers:
            if cells[index].dtype != np.float64:
                columns[index] = replace(columns[index], cells=style.parse(columns[index], percentages=percentages))
        return columns


def _starts_with_node_numbers(layout: Layout) -> bool:
    if layout.header is not None or len(layout.sample) < 2:
        return False
    names = [node_name(cell) for cell in layout.sample[0] if cell]
    return all(name.isdecimal() for name in names) and len(set(names)) == len(names)


def _first_lines(text: str, skipped: int) -> list[str]:
    """Enough lines to show the layout, however many comments come first."""
    lines: list[str] = []
    written = 0
    for number, match in enumerate(re.finditer("^.*", text, re.MULTILINE)):
        lines.append(line := "" if number < skipped else match[0])
        written += not (is_blank(line) or is_comment(line))
        if written == HEAD_LINES:
            break
    return lines


def open_table(path: Path, request: TableRequest, rows_before: int = 0) -> InputTable:
    content = read_bytes(path)
    if content.startswith(workbook.SIGNATURES):
        return _open_sheet(content, path, request)
    if content[257:262] == b"ustar":
        raise InputError(path, "this is a tar archive.", 'Unpack it, and name its files with a pattern: "data/*.txt".')
    if rows_before + (content.count(b"\n") or content.count(b"\r")) > ROWS_MAX + _LINES_BESIDE_ROWS:
        raise too_many_rows(path)
    text = decode(content, path, request.keys.encoding)
    del content
    if len(re.findall(r"[\x01-\x08\x0e-\x19]", text[:1000])) > len(text[:1000]) / 50:
        raise InputError(path, "this is not a text file or a spreadsheet.", "Export it as CSV or xlsx.")
    if re.match(r'\s*(?:\[\s*[\[{]|<[?!a-zA-Z]|\{\s*"(?![^\n]*\n\s*[^\s{}"]))', text):
        raise InputError(path, "this is JSON, XML or a web page, not a table.", "Export it as CSV or xlsx.")
    return InputTable(str(path), text, request)


def too_many_rows(place: object) -> InputError:
    return InputError(place, f"there are more rows than the limit of {ROWS_MAX:,}.", "Use a part of the data.")


def _open_sheet(content: bytes, path: Path, request: TableRequest) -> InputTable:
    """The chosen sheet, or the only one that has the sought columns."""
    key = request.keys_at.setting(request.sheet_key)
    request = replace(request, keys=request.keys.model_copy(update={"separator": None}))
    tables: dict[str, InputTable] = {}
    errors: list[InputError] = []
    for name, text in workbook.sheets(content, path, request.keys.sheet, key):
        try:
            tables[name] = InputTable(f"{path}, sheet {quoted(name)}", text, request, from_sheet=True)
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
