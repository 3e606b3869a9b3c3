"""Where the table lies in a text: its separator, its header, and the lines around it that are not data."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from hubbub_host.inputs.keys import TableKeys
from hubbub_host.inputs.names import STATISTIC, SUMMARY, folded, without_unit
from hubbub_host.inputs.numbers import MissingMarkers, is_number, labelled

HEAD_LINES = 200
SPACES = " "

Row = list[str]
Sought = Sequence[Sequence[str]]  # For each column that a reader needs, the headings that it may have.

_DATE_OR_CLOCK = re.compile(r"\d[-/.]\d{1,2}[-/.]\d|(?<![-+\d])\d+:\d\d|\d[- ][A-Za-z]{3,9}[- ]\d\d|\d°\s*\d")
_GAP = re.compile(r" +(?! )(?:(?![(\[][^\d()\[\]][^()\[\]]*[)\]])|(?<=[)\]] ))")  # Not that in "value (K)".
_COMMENT = re.compile(r"\s*(?:#+(?:\s|$)|%\s|//\s|```)")
_SEPARATING_COMMA = re.compile(r"(?:^|\s)(?![-+]?[\d.]+,\d+(?:[eE][-+]?\d+)?(?:\s|$))\S*,")
_SURE_UNIT = re.compile(r"[(\[]\D.*[)\]]|[°%].*")
UNIT = re.compile(r"[^\d#]*[°%µ²³/].*|(?i:deg).*|units?|[CKFVAWsm]|[hk]?Pa|mbar|pp[mb]|lux|lx|m[VAs]|dBm?")
_UNIT_OR_ZONE = re.compile(
    rf"{UNIT.pattern}|us|m?sec|seconds|min|minutes|h|hours|[mck]m|ft|(?:UTC|GMT).*|[A-Z]{{2,3}}T"
)
_CREDIT = re.compile(r"[A-Za-z ]{4,}: ")
_HEADER_ROWS_MAX = 4  # Above the main one, and below it.


def split(line: str, separator: str) -> Row:
    line = line.replace("\t", " ").strip() if separator == SPACES else line
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = _GAP.split(line) if separator == SPACES else line.split(separator)
    return [cell.strip() for cell in cells]


def filled_width(row: Row) -> int:
    return next((index + 1 for index in reversed(range(len(row))) if row[index]), 0)


def is_blank(line: str) -> bool:
    """Empty cells, or a rule drawn under a header."""
    rest = line.strip(' \t,;|"\u00a0')
    return not rest or (len(rest) > 2 and not rest.strip("-=+:| "))


def is_comment(line: str) -> bool:
    return _COMMENT.match(line) is not None


def is_value(cell: str) -> bool:
    return is_number(cell) or _DATE_OR_CLOCK.search(cell) is not None


def footer_length(last_lines: list[str], layout: "Layout") -> int:
    """How many of the last lines, none of them blank, are remarks (EOF) or a spreadsheet's totals."""
    rows = [split(line, layout.separator) for line in last_lines]
    labels = [next((cell for cell in row if cell), "") for row in rows]
    width = max(map(len, layout.sample), default=0)
    length = 0
    for count, (line, row, label) in enumerate(zip(last_lines[::-1], rows[::-1], labels[::-1], strict=True), 1):
        once = labels.count(label) == 1  # A label that recurs is a node's name.
        has_value = any(is_value(labelled(cell)[1] if "=" in cell else cell) for cell in row)
        short = len(row) < width and (len(row) == 1 or (layout.separator == SPACES and not has_value))
        credit = _CREDIT.match(label) and not _CREDIT.match(labels[0])
        remark = is_comment(line) or (short and label[:1] not in "-0123456789") or credit
        if remark or (once and SUMMARY.fullmatch(label.rstrip(":"))):
            length = count
        elif not (once and STATISTIC.fullmatch(label.rstrip(":"))):  # Max is a name too, unless it follows a mean.
            break
    return length


def find_layout(lines: list[str], sought: Sought, keys: TableKeys, *, wide: bool) -> "Layout":
    """The layout that a text's first lines show. At least one of them is not blank."""
    written = [line for line in lines if not is_blank(line)]
    plain = [line for line in written if not is_comment(line)] or written
    lower = plain[len(plain) // 2 :][-30:]  # Titles and notes are at the top.
    split_on = partial(Layout, lines, lower, sought, keys, wide)
    if keys.separator:
        return split_on(keys.separator)
    separators = [s for s in "\t;|," if 2 * sum(len(split(line, s)) > 1 for line in lower) >= len(lower)]
    if separators == [","] and _commas_are_decimal(plain):
        separators = []
    if declared := re.fullmatch(r'"?sep=(.)"?\W*', written[0], re.IGNORECASE):
        separators = [declared[1]]
    best = max(map(split_on, separators or [SPACES]), key=lambda layout: layout.found)
    padded = best.separator == "\t" and any("" in row[: filled_width(row)] for row in best.table)
    if (padded and not best.is_even()) or (not best.found and best.separator == ","):
        # The tabs may only line cells up, and the commas may be inside cells.
        aligned = split_on(SPACES)
        if aligned.is_even() and aligned.found >= best.found + (not padded):
            return aligned
    return best


def _commas_are_decimal(lines: list[str]) -> bool:
    """Distinguishes the rows `7 21,5` from the rows `7,21`."""
    return not any(map(_SEPARATING_COMMA.search, lines)) and any(
        "," not in line or " " in line.strip() for line in lines[:-1] or lines
    )


class Layout:
    """The header and the rows that the first lines show when split on one separator. Lines count from 0."""

    def __init__(
        self, lines: list[str], lower: list[str], sought: Sought, keys: TableKeys, wide: bool, separator: str
    ) -> None:
        self.separator, self._markers = separator, MissingMarkers(keys)
        self._comments = {number for number, line in enumerate(lines) if is_comment(line)}
        self._rows = {
            number: split(_COMMENT.sub("", line, count=1) if number in self._comments else line, separator)
            for number, line in enumerate(lines)
            if not is_blank(line)
        }
        typical = [split(line, separator) for line in lower]
        self._width = Counter(map(filled_width, reversed(typical))).most_common(1)[0][0]
        labels = Counter(index for row in typical for index, cell in enumerate(row) if labelled(cell)[1] != cell)
        self._labelled = {index for index, count in labels.items() if 2 * count >= len(typical)}  # As in 18.4 °C.
        typical = [self._bare(row) for row in typical]
        values = Counter(index for row in typical for index, cell in enumerate(row) if is_value(cell))
        words = Counter(index for row in typical for index, cell in enumerate(row) if self._is_word(cell))
        self._numeric = {index for index, count in values.items() if count >= words[index]}

        self._split_header_anew(lines, sought)
        # `found` is how many of the sought columns the header has.
        self.found, header_line = (0, None) if keys.header is False else self._named_header(sought)
        if header_line is None and keys.header is not False:
            header_line = self._unnamed_header(keys.header, wide)
        self.header_line = header_line or 0
        numbers = self._data_lines(header_line, wide)
        self.first_line = numbers[0] if numbers else max(self._rows) + 1  # Of the data.
        self.header_rows = [] if header_line is None else self._header_rows(header_line)
        self.header = None if header_line is None else _merged(self._rows[header_line], self.header_rows)
        self.sample = [self._rows[number] for number in numbers]  # The first rows of data.
        self.table = self.sample if self.header is None else [self.header, *self.sample]

    def is_even(self) -> bool:
        return len(set(map(len, self.table))) == 1

    def unit_below(self, index: int) -> str:
        """The unit or time zone that the row under the header gives a column."""
        line = self.header_line + 1
        row = self._rows.get(line, []) if line < self.first_line else []
        cell = row[index].strip("()[]") if index < len(row) == len(self.header or ()) else ""
        return cell if _UNIT_OR_ZONE.fullmatch(cell) else ""

    def take_first_line_as_header(self) -> None:
        self.header, self.header_rows, self.header_line, self.first_line = self._rows[0], [], 0, 1
        self.sample = [row for number, row in self._rows.items() if number]

    def _bare(self, row: Row) -> Row:
        return [labelled(cell)[1] if index in self._labelled else cell for index, cell in enumerate(row)]

    def _split_header_anew(self, lines: list[str], sought: Sought) -> None:
        """A logger's program may print its header with another separator than its rows."""
        names = {folded(name) for names in sought for name in names}
        for number, row in self._rows.items():
            if number not in self._comments and self._is_data(row, wide=True) and self._fits(row):
                return
            line = _COMMENT.sub("", lines[number], count=1) if number in self._comments else lines[number]
            for separator in "\t;|, " if len(row) == 1 or self.separator == SPACES else "":
                cells = split(line, separator)
                is_named = not names.isdisjoint(map(without_unit, cells))
                is_plain = separator != SPACES and not any(map(is_value, cells))  # A title has spaces too.
                if filled_width(cells) == self._width > 1 and (is_named or is_plain):
                    self._rows[number] = cells
                    break

    def _header_rows(self, header_line: int) -> list[Row]:
        """The main row of the header, with those that adjoin it."""
        first = header_line
        while header_line - first < _HEADER_ROWS_MAX and len(row := self._rows.get(first - 1, [])) >= self._width:
            if sum(map(bool, row)) < 2 or first - 1 in self._comments:
                break
            first -= 1
        return [self._rows[n] for n in range(first, self.first_line) if n in self._rows.keys() - self._comments]

    def _data_lines(self, header_line: int | None, wide: bool) -> list[int]:
        numbers = [n for n in self._rows if n not in self._comments and (header_line is None or n > header_line)]
        if header_line is None:
            is_row = (self._is_data(self._rows[n], wide) or self._fits(self._rows[n]) for n in numbers)
            return numbers[next((index for index, starts in enumerate(is_row) if starts), 0) :]
        for _ in range(_HEADER_ROWS_MAX):  # Some loggers write a row of units and another of methods.
            if len(numbers) > 1 and self._is_units(self._rows[numbers[0]]):
                del numbers[0]
        return numbers

    def _is_word(self, cell: str) -> bool:
        return not (self._markers.match(cell) or is_value(cell))

    def _fits(self, row: Row) -> bool:
        """Whether a row is as wide as the table, which a title is not."""
        if self.separator == SPACES:
            return len(row) == self._width
        return len(row) >= self._width and sum(map(bool, row)) >= max(self._width / 2, min(self._width, 2))

    def _named_header(self, sought: Sought) -> tuple[int, int | None]:
        """The row that has most of the sought headings."""
        spellings = [{folded(name) for name in names} for names in sought]
        best: tuple[int, bool, bool] = (0, False, False)
        best_line, data_rows = None, 0
        for number, row in self._rows.items():
            words = [cell.lstrip("#") for cell in row if not is_number(cell)]
            headings = {normalise(word) for word in words for normalise in (folded, without_unit)}
            found = sum(not headings.isdisjoint(names) for names in spellings)
            fits = self._fits(row)
            is_data = self._is_data(row, wide=True)
            score = (found, fits, number not in self._comments)
            heads_rows = best_line is not None and 1 < found <= best[0] and self._has_row_below(best_line)
            if not heads_rows and found and (found > 1 or (len(row) >= self._width and not is_data)) and score > best:
                best, best_line = score, number
            data_rows += is_data and fits
            if data_rows > 20:
                break
        return best[0], best_line

    def _has_row_below(self, line: int) -> bool:
        below = self._rows.get(line + 1, [])
        return len(below) == len(self._rows[line]) and any(map(is_value, below))

    def _unnamed_header(self, header: bool | None, wide: bool) -> int | None:
        """The row above the data, if it is as wide."""
        above: list[int] = []
        for number, row in self._rows.items():
            if number not in self._comments and self._is_data(row, wide):
                if header and not above:
                    return number
                break
            if self._fits(row):
                above.append(number)
        else:
            return above[0] if above else None
        return next((n for n in reversed(above) if not _only_units(self._rows[n])), None)

    def _is_data(self, row: Row, wide: bool) -> bool:
        """In wide form the headings may be numbers, so there one word makes a header."""
        row = self._bare(row)
        cells = [row[index] for index in self._numeric if index < len(row)]
        values, words = sum(map(is_value, cells)), sum(map(self._is_word, cells))
        if not values and not words:
            return len(row) >= self._width > 1 and any(cells)  # Every value is marked as missing.
        return values > 0 and words <= (0 if wide else values) and 2 * len(cells) > len(self._numeric)

    def _is_units(self, row: Row) -> bool:
        """A first row with a mistyped number must not pass for units."""
        if any(map(is_value, self._bare(row))):
            return False
        words = [cell for index, cell in enumerate(row) if index in self._numeric and self._is_word(cell)]
        if any(map(_SURE_UNIT.fullmatch, words)) or not "".join(row).strip("-–") or len(set(words)) > 1:
            return True
        if any(cell.strip("-–") for index, cell in enumerate(row) if index not in self._numeric):
            return False  # It names a node.
        return any(map(UNIT.fullmatch, words)) or len(words) > 2 or (bool(words) and not (row[0] and any(row[1:])))


def _merged(main: Row, rows: list[Row]) -> Row:
    """One heading for each column. Other rows of the header fill the main one's gaps, and tell its twins apart."""
    if len(rows) > 1 and rows[0] == main and not _only_units(rows[1]) and all(rows[1][1 : len(main)]):
        main = [*main[:1], *accumulate(main[1:], _or_left)]
        rows = [main, *rows[1:]]
    headings = list(main)
    counts = Counter(main)
    unclear = [index for index, cell in enumerate(main) if not cell or counts[cell] > 1]
    if len(rows) < 2 or not unclear:
        return headings
    rows = [(row + [""] * len(main))[: len(main)] for row in rows]
    rows = [row for row in rows if row == main or not any(map(_SURE_UNIT.fullmatch, row))]
    # A name over several columns is written in the first of them.
    spread = [row if row == main else [row[0], *accumulate(row[1:], _or_left)] for row in rows]
    telling = [row for row in spread if len(set(row[1:]) - {""}) > 1]
    for index in unclear:
        if any(row[index] for row in rows):
            headings[index] = " ".join(filter(None, (row[index] for row in (index and telling) or spread)))
    return headings


def _or_left(left: str, cell: str) -> str:
    return cell or left


def _only_units(row: Row) -> bool:
    cells = [cell for cell in row if cell.strip("-–")]
    return any(map(_SURE_UNIT.fullmatch, cells)) or ("" in row and all(map(UNIT.fullmatch, cells)))
