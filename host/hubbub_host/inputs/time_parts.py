"""A time that is spread over many columns, put together as a date and a time of day."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hubbub_host.inputs.column import Column
from hubbub_host.inputs.names import without_unit

_PARTS = (
    "years?|yr|yyyy|yy|jahr|année|año",
    "months?|mon?|monat|mois|mes",
    "days?|dd|dy|tag|jour|día",
    "hours?|hh|hr?|stunde|heure|hora",
    "minutes?|min?|mn|minuto",
    "seconds?|ss|sec|s|sekunde|seconde|segundo",
    "milliseconds?|millis|ms",
)
_DAY_OF_YEAR = re.compile("doy|dayof(the)?year|julian(day)?|[jy]day")
_YEAR, _MONTH, _DAY, _HOUR, _MINUTE, _SECOND, _MILLISECOND = range(7)


def date_and_clock(columns: Sequence[Column]) -> Sequence[Column]:
    """One or two columns. Headings say which part is which, and without them the order is that of speech."""
    columns = [part for column in columns for part in _in_usual_parts(column, columns)]
    parts = [_part(column.name) for column in columns]
    is_named = None not in parts and len(set(parts)) == len(parts)
    if is_named:
        columns, parts = [columns[parts.index(part)] for part in sorted(parts, key=str)], sorted(parts, key=str)
    if parts[0] == _HOUR and (len(columns) > 2 or parts[1] == _MINUTE):
        return [_clock(columns)]
    if len(columns) == 2 and re.fullmatch(r"[A-Z]{2,4}(?:[-+][\d:]+)?|[-+]\d\d:\d\d", columns[1].text(0).strip()):
        return [_joined(columns, ["", " "], [0, 0])]  # The second is a zone, or AM.
    if len(columns) == 2:
        return columns
    if len(re.findall(r"\d+|[^\W\d]+", columns[0].text(0))) > 1 or len(columns[0].text(0)) == 8:  # A whole date.
        return [columns[0], _clock(columns[1:])]
    if len(columns) == 3 and parts[0] is None and all(not c.is_text and c.cells.max() < 61 for c in columns):
        later = np.concatenate([column.cells for column in columns[1:]])
        if later.min() == 0 or later.max() > 31:  # No month or day.
            return [_clock(columns)]
    date = columns[:3]
    if parts[0] == _YEAR and not date[0].is_text:  # Four digits leave no doubt of the order.
        date = [
            replace(date[0], cells=np.where(date[0].cells < 100, (date[0].cells - 69) % 100 + 1969, date[0].cells)),
            *date[1:],
        ]
    return [_joined(date, ["", "/", "/"], [2, 2, 2]), *([_clock(columns[3:])] if columns[3:] else [])]


def _in_usual_parts(column: Column, columns: Sequence[Column]) -> list[Column]:
    """Weather stations count the days of the year, and write 9:30 as 930."""
    heading, years = without_unit(column.name), [other for other in columns if _part(other.name) == _YEAR]
    if not column.is_text and re.fullmatch("hhmm|hour-?minute", heading):
        hours, minutes = np.divmod(column.cells, 100)
        return [replace(column, name="hour", cells=hours), replace(column, name="minute", cells=minutes)]
    if not years or column.is_text or years[0].is_text or not _DAY_OF_YEAR.fullmatch(heading):
        return [column]
    year = (np.where(years[0].cells < 100, years[0].cells + 2000, years[0].cells).clip(0, 9999) - 1970).astype("M8[Y]")
    day = year + (column.cells.clip(0, 367) - 1).astype("m8[D]")
    month = day.astype("M8[M]")
    months = np.where(column.cells % 1 == 0, (month - year).astype(float) + 1, 0)
    return [
        replace(column, name="month", cells=months),
        replace(column, name="day", cells=(day - month).astype(float) + 1),
    ]


def _part(heading: str) -> int | None:
    if heading in ("MM", "mm"):
        return _MONTH if heading == "MM" else _MINUTE
    return next((part for part, words in enumerate(_PARTS) if re.fullmatch(words, without_unit(heading))), None)


def _clock(columns: Sequence[Column]) -> Column:
    """Numbers are hours, minutes, seconds and milliseconds. Text is a whole time of day, or AM, or a zone."""
    if len(columns) == 1:
        return columns[0]
    marks = [" " if column.is_text else "." if place == 3 else ":" for place, column in enumerate(columns)]
    marks = ["." if _part(c.name) == _MILLISECOND else mark for c, mark in zip(columns, marks, strict=True)]
    if not columns[0].is_text and columns[1].is_text:
        marks[1] = ":00 "
    return _joined(columns, ["", *marks[1:]], [3 if mark == "." else 2 for mark in marks])


def _joined(columns: Sequence[Column], marks: list[str], digits: list[int]) -> Column:
    """Each cell after its mark. Only the combinations that occur are written out."""
    codes, texts = np.zeros(len(columns[0].cells), np.int64), [""]
    for column, mark, width in zip(columns, marks, digits, strict=True):
        own, cells = column.distinct()
        codes, pairs = pd.factorize(codes * len(cells) + own)
        cells = [cell.strip() if column.is_text else cell.zfill(width) for cell in cells]
        texts = [texts[pair // len(cells)] + mark + cells[pair % len(cells)] for pair in pairs.tolist()]
    name = ", ".join(column.name for column in columns)
    return Column(name, codes.astype(np.int32), columns[0].place, ("\0".join(texts),))
