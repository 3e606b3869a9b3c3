"""The rows of a table, without the lines above, among and below them that are not data."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from hubbub_host.base.errors import InputError
from hubbub_host.base.wording import counted, quoted
from hubbub_host.inputs.block import Block
from hubbub_host.inputs.layout import SPACES, Layout, Row, filled_width, footer_length, is_blank, is_comment, split
from hubbub_host.inputs.text import Text

_DATE_THEN_CLOCK = re.compile(r"(\d[-/.]\d{1,2}[-/.]\d{1,4}) +(?=\d{1,2}:\d\d)")
_NUMBER_THEN_UNIT = re.compile(r"(?m)(\d) (?=(?:[°%]\S*|[hk]?Pa|pp[mb]|lu?x|m?[VAW]|[CFK])(?:\s|$))")
_LAST_LINES = 30
_LAST_BLOCK_MIN = 1 << 14  # Characters, so that it holds all the closing lines.


class Body:
    def __init__(self, text: Text, head: list[str], layout: Layout, names: list[str] | None) -> None:
        self.text, self.separator, self._layout = text, layout.separator, layout
        self.skipped: list[str] = []  # After a pass over the blocks: a phrase for each kind of line that is not a row.
        self._header = None if layout.header is None else head[layout.header_line]
        above = [line for line in head[: layout.first_line] if not is_blank(line) and not line.startswith("{")]
        self._titles = len(above) - (layout.header is not None)
        below = [line for line in head[layout.first_line :] if not is_blank(line)][-_LAST_LINES:]
        closing = sum(not is_comment(line) for line in below[len(below) - self._footer_length(below) :])
        header = split(self._header or "", self.separator)
        self.sample = [row for row in layout.sample[: len(layout.sample) - closing] if row != header]
        self._joint: tuple[re.Pattern[str], str] | None = None  # A space within a cell, and what replaces it.
        self.headings = self._headings(names or layout.header)

    def _footer_length(self, lines: list[str]) -> int:
        return min(footer_length(lines, self._layout), len(lines) - 1) if lines and not self.text.has_own_header else 0

    def _headings(self, header: list[str] | None) -> list[str]:
        widths = Counter(map(filled_width if self.separator != SPACES else len, self.sample))
        if header is None:
            if self.separator == SPACES:
                return [""] * max((width for width, rows in widths.items() if 5 * rows >= len(self.sample)), default=0)
            usual = Counter(map(len, self.sample)).most_common(1)
            return [""] * min(usual[0][0], max(widths)) if usual else []
        header = [header[0].lstrip("#").strip(), *header[1:]] if header and header[0] != "#" else header
        if self.separator == SPACES and widths and widths.most_common(1)[0][0] > len(header):
            # One heading stands over both a date and its time of day, or a number and its unit.
            for pattern, joined in ((_DATE_THEN_CLOCK, r"\1T"), (_NUMBER_THEN_UNIT, r"\1")):
                sample = [split(pattern.sub(joined, " ".join(row)), SPACES) for row in self.sample]
                if Counter(map(len, sample)).most_common(1)[0][0] == len(header):
                    self._joint, self.sample = (pattern, joined), sample
                    break
        # A separator at the end of the header makes no column, unless most rows fill it.
        usual_width = widths.most_common(1)[0][0] if widths else 0
        return header if self.text.has_own_header else header[: max(filled_width(header), usual_width)]

    def count_rows(self) -> int:
        """Without parsing them."""
        texts = (block.text for block in self.blocks())
        return sum(
            len(re.findall("(?m)^.", text)) if "\n\n" in f"\n{text}\n" else text.count("\n") + 1 for text in texts
        )

    def blocks(self, is_row: Callable[[Row], bool] = lambda _: False) -> Iterator[Block]:
        """`is_row` keeps a last line that would pass for a total."""
        titles = [f"{counted(self._titles, 'line')} of titles or units above the data"] * (self._titles > 0)
        blanked: Counter[str] = Counter()
        line, aligned = self._layout.first_line, False
        for piece, is_last in self._pieces():
            end, closing = self._end(piece, is_row) if is_last else (-1, [])
            text = piece[:end]
            for what, begins, pattern in self._other_lines():
                if begins[:1] in text and (f"\n{begins}" in text or text.startswith(begins)):
                    text, count = re.subn(rf"(?m)^(?:{pattern})$", "", text)
                    blanked[what] += count
            text = self._joint[0].sub(self._joint[1], text) if self._joint else text
            block = Block(self.text, text, line, self.separator, self.headings, aligned)
            line, aligned = line + piece.count("\n"), block.aligned
            yield block
        self.skipped = [
            *self.text.skipped,
            *titles,
            *closing,
            *(counted(count, what) for what, count in blanked.items() if count),
        ]

    def _other_lines(self) -> Iterator[tuple[str, str, str]]:
        """What may stand among the rows, how it begins, and its pattern."""
        if not self.text.has_own_header:
            if self._header is not None:
                yield "repeated header", self._header, re.escape(self._header)
            # InfluxDB annotates each of its tables.
            yield "comment", "#", rf"#(?:#*[ \t].*|(?:group|datatype|default),.*|[^\n{re.escape(self.separator)}]*)"

    def _pieces(self) -> Iterator[tuple[str, bool]]:
        """The text from the first row on, and whether each piece is the last."""
        above, held = self._layout.first_line, ""
        for block in self.text.blocks():
            if above:
                *lines, block = block.split("\n", above)
                above -= len(lines)
                block = "" if above else block
            if held and len(block) >= _LAST_BLOCK_MIN:
                if held.count('"') % 2 and (rest := re.match(r'[^"]*"[^\n]*\n', block[: _LAST_BLOCK_MIN // 2])):
                    held, block = held + rest[0], block[rest.end() :]  # A quoted cell may hold line breaks.
                yield held, False
                held = ""
            held += block
        yield held, True

    def _end(self, text: str, is_row: Callable[[Row], bool]) -> tuple[int, list[str]]:
        """Where the last row ends, and a phrase for each line below it."""
        ends: dict[int, str] = {}
        end = len(text)
        while end > 0 and len(ends) < _LAST_LINES:
            begin = text.rfind("\n", 0, end) + 1
            if not is_blank(text[begin:end]):
                ends[end] = text[begin:end]
            end = begin - 1

        def is_kept(line: str) -> bool:
            closes_quote = line.count('"') % 2 and not text.count('"') % 2
            return bool(closes_quote) or is_row(split(line, self.separator))

        lines = list(ends.values())
        closing = lines[: self._footer_length(lines[::-1])]
        length = next((n for n, line in enumerate(closing) if is_kept(line)), len(closing))
        phrases = [f"the closing line {quoted(line)}" for line in reversed(closing[:length])]
        return list(ends)[length] if ends else 0, phrases

    def refuse_second_header(self, block: Block, wanted: list[int]) -> None:
        """Below a header with other columns, cells would be taken from the wrong ones."""
        names = {self.headings[index] for index in wanted}
        if self._header is None or len(names) < 2 or not all(name and name in block.text for name in names):
            return
        for found in re.finditer(re.escape(max(names, key=len)), block.text):
            begin, end = block.text.rfind("\n", 0, found.start()) + 1, block.text.find("\n", found.end())
            line = block.text[begin : end if end >= 0 else None]
            if all(name in line for name in names) and names <= set(split(line, self.separator)):
                place = self.text.place(block.first_line + block.text.count("\n", 0, begin))
                mend = 'Split the file before this line, and name both parts: file = ["...", "..."].'
                raise InputError(place, "a second header, unlike the first, begins another table here.", mend)
