"""Spreadsheets, turned into comma-separated text so that one reader serves both."""

import csv
import datetime as dt
import io
from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from hubbub_host.base.errors import InputError
from hubbub_host.base.wording import listed_in_quotes, quoted
from hubbub_host.inputs.formats import start_of
from hubbub_host.inputs.names import matching
from hubbub_host.inputs.text import read_bytes

_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # How a workbook's file starts.


def is_workbook(path: Path) -> bool:
    return start_of(path).startswith(_SIGNATURES)


def sheets(path: Path, chosen: str | int | None, key: str) -> Iterator[tuple[str, str]]:
    """The name and the text of the chosen sheet, or of every one. A row of the sheet is a line of the text."""
    content = read_bytes(path)
    is_ods = b"opendocument" in content[:100]  # The library cannot list its merged cells.
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        if chosen is not None:
            found = range(len(names))[chosen - 1 : chosen] if isinstance(chosen, int) else matching(names, chosen)
            if not found:
                cause = f"there is no sheet {quoted(chosen)}."
                raise InputError(path, cause, f"Set {key} to one of {listed_in_quotes(names)}.")
            names = [names[found[0]]]
        for name in names:
            yield name, _text(book.get_sheet_by_name(name, load_merged_cells=not is_ods))
    except CalamineError as error:
        cause = f"this is an archive, or a spreadsheet that cannot be opened ({error})."
        mend = "Unpack an archive. Save a spreadsheet again as xlsx or CSV, without a password."
        raise InputError(path, cause, mend) from None


def _text(sheet: CalamineSheet) -> str:
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:  # A name merged over its rows belongs to each.
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, dt.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return " ".join(str(cell).replace("\0", "").splitlines())
