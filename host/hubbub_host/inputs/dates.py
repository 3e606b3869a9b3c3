"""Dates and times of day in their usual spellings, as seconds since 1970."""

import datetime as dt
import re
import zoneinfo
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import pandas as pd

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.wording import quoted
from hubbub_host.inputs.column import Column
from hubbub_host.inputs.keys import DateOrder, KeyPlace, TableKeys, TimeKeys
from hubbub_host.inputs.numbers import MissingMarkers

DAY_S = 86400
EPOCH = dt.datetime(1970, 1, 1)

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z| ?[-+]\d\d(?::?\d\d)?)?)?")
_FRACTIONAL_CLOCK = re.compile(r"\d\d:\d\d:\d\d\.\d+")
_ZONE = r"[A-Z]{1,3}T|UTC|Z|MES?Z|MSK"
# The time zone database knows the other names. These are quick to find, are not in it, or have several meanings.
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "MEZ": 1, "MESZ": 2, "PST": -8, "CST": -6, "CDT": -5, "IST": 5.5}
_CLOCK = re.compile(
    r"(\d{1,3}):(\d\d?)(?::(\d\d?(?:[.,]\d+)?))?\s*(?:([AaPp])(?:\.?\s?[Mm]\.?|$))?"
    rf"\s*(?:({_ZONE})(?![A-Z]))?\s*(?:([-+])(\d\d?):?(\d\d)?)?"
)
_ZONE_IN_HEADING = re.compile(
    rf"(?<![A-Za-z])(?:(?i:UTC|GMT) ?([-+] ?\d\d?(?::?\d\d)?)|((?i:UTC|GMT)|(?!Z)(?:{_ZONE}))(?![A-Za-z])"
    r"|([A-Z][a-z]+(?:/[A-Z][\w-]+)+))|(?<=[ (\[])([-+]\d\d:?\d\d)"
)
# A heading such as "Time (EST/EDT)" means local time, in whichever of the two holds.
_SUMMER_ZONES = {
    "EDT": "America/New_York",
    "CDT": "America/Chicago",
    "MDT": "America/Denver",
    "PDT": "America/Los_Angeles",
    "BST": "Europe/London",
    "CEST": "Europe/Paris",
    "MESZ": "Europe/Paris",
    "EEST": "Europe/Athens",
    "AEDT": "Australia/Sydney",
    "NZDT": "Pacific/Auckland",
}
_ZONE_PAIR = re.compile(r"\b([A-Z]{2,3}[TZ]) ?/ ?([A-Z]{2,3}[TZ])\b")
# These are too vague to convert, but files that differ in them must not pass for being in one zone.
_VAGUE_ZONE = re.compile(r"(?i)(?:\w+ )+(?:standard|daylight|summer) time|(?<=[_ (\[])[a-z]{1,2}[sde]t\b")
_CLOCK_START = re.compile(r"(?<!\d)\d{1,3}:\d")
_DOTTED = r"(\d\d?)[-.h](\d\d)(?:[-.](\d\d(?:[.,]\d+)?))?$"  # As in 18.00.00 or 18h30.
_DOTTED_ALONE, _DOTTED_AFTER_DATE = re.compile(rf"(^){_DOTTED}"), re.compile(rf"(\d[ T_]){_DOTTED}")
_PACKED_AFTER_DATE = re.compile(r"^(\d{8}[ T_-])(\d\d)(\d\d)(\d\d)?(?=Z?$)")
_MONTHS = (
    "january janvier januar enero gennaio",
    "february février fevrier februar febrero febbraio",
    "march mars märz mrz marzo",
    "april avril abril aprile",
    "may mai mayo maggio",
    "june juin juni junio giugno",
    "july juillet juli julio luglio",
    "august août aout agosto",
    "september septembre septiembre settembre",
    "october octobre oktober octubre ottobre",
    "november novembre noviembre",
    "december décembre dezember diciembre dicembre",
)
_FILLER = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|t|at|de|of|年|月|日")
_POSITIONS: dict[DateOrder, tuple[int, int, int]] = {  # Of the year, the month and the day.
    "day-first": (2, 1, 0),
    "month-first": (2, 0, 1),
    "year-first": (0, 1, 2),
}


@dataclass(frozen=True)
class Stamps:
    """A file's times in seconds and, where it has numbers, how those were converted."""

    seconds: Floats  # In UTC where the cells give a zone. Since midnight where they give no date.
    dated: bool
    zone_s: float | None = None  # The first row's offset from UTC.
    unit_s: float = 1.0  # Of the file's numbers.
    zero_s: float = 0.0  # What the number 0 stands for.
    is_run_time: bool = False  # Run time itself, as opposed to a calendar's or a clock's time.
    is_unix: bool = False

    def show(self, seconds: float) -> str:
        if self.is_run_time:
            return f"{seconds:.10g} s"
        date, clock = str(np.datetime64(int(seconds + (self.zone_s or 0)), "s")).split("T")
        return f"{date} {clock}" if self.dated else clock


@dataclass(frozen=True)
class DateReader:
    keys: TimeKeys
    keys_at: KeyPlace

    def read(self, column: Column, *, clock_only: bool = False) -> Stamps:
        """Reads cells that all hold something."""
        dotted = _DOTTED_ALONE if clock_only else _DOTTED_AFTER_DATE
        count = sum(batch.count("\0") + 1 for batch in column.batches)
        clock_s, zone_s, date = np.empty(count), np.empty(count, np.float32), np.empty(count, np.int32)  # By text.
        dates: dict[str, int] = {}
        done = 0
        for texts in column.texts():
            part = slice(done, done := done + len(texts))
            clock_s[part], zone_s[part], date[part] = _read_batch(texts, dotted, dates)
        _read_clock.cache_clear()
        row_dates, spellings = date[column.cells], list(dates)
        used = pd.unique(row_dates)
        dated = bool(spellings[used[0]].strip())
        days = np.full(len(dates), np.nan)
        if dated:
            days[used] = self._days([spellings[number] for number in used], column, row_dates, used)
        else:
            days[used] = [np.nan if spellings[number].strip() else 0.0 for number in used]
        clock_s += (days * DAY_S)[date]
        seconds = clock_s[column.cells]
        if (unread := np.isnan(seconds)).any():
            row = np.argmax(unread)
            markers = MissingMarkers(self.keys if isinstance(self.keys, TableKeys) else TableKeys())
            like = f" like the first row's {quoted(column.text(0))}" if row else ""
            cause = f"{quoted(column.text(row))} in the column {quoted(column.name)} is not a valid time{like}."
            mend = "Write times as seconds or like 2024-01-31 13:05:00."
            if not re.search("[1-9]", column.text(row)):  # Else it is a time, and a marker would discard its reading.
                setting = self.keys_at.setting(markers.with_more([column.text(row).strip()]))
                mend += f" If it marks a missing time, set {setting}."
            elif self.keys.date_order:
                mend = f"Check date_order. {mend}"
            raise column.error(row, cause, mend)
        zoned = ~np.isnan(zone_s)[column.cells]
        if zoned.any() and not zoned.all():
            row = np.argmax(zoned != zoned[0])
            cause = f"only one of {quoted(column.text(row))} and {quoted(column.text(0))} gives a time zone."
            raise column.error(row, cause, "Give the zone in every row, or in none.")
        return Stamps(seconds, dated, float(zone_s[column.cells[0]]) if zoned[0] else None)

    def _days(self, dates: list[str], column: Column, row_dates: Ints, numbers: Ints) -> Floats:
        """Days since 1970, in the one order of day and month that fits every date. NaN for what is no date."""
        readings = {order: np.array([_read_date(date, order) for date in dates]) for order in _POSITIONS}
        if self.keys.date_order:
            return readings[self.keys.date_order]
        valid = ~np.all([np.isnan(days) for days in readings.values()], axis=0)
        if not valid.all():
            return np.where(valid, 0.0, np.nan)
        fits = {order: days for order, days in readings.items() if not np.isnan(days).any()}
        # Two-digit years seldom come first, nor months before a point. But a log's dates lie close together.
        has_points = all(re.match(r"\s*\d+\.", date) for date in dates)
        seldom: list[DateOrder] = ["year-first", "month-first"]
        for order in seldom[: 1 + has_points]:
            spans = [np.ptp(days) for other, days in fits.items() if other not in (order, "year-first")]
            if order in fits and spans and min(spans) <= np.ptp(fits[order]):
                del fits[order]
        if not fits:
            misfits = [int(np.argmax(np.isnan(readings[order]))) for order in list(_POSITIONS)[:2]]
            earlier, later = (quoted(dates[date]) for date in sorted(misfits))
            cause = f"{later} and the earlier {earlier} have day and month in different orders."
            raise column.error(
                np.argmax(row_dates == numbers[max(misfits)]), cause, "Write all the dates in one order."
            )
        first, *others = fits.values()
        differing = np.any([days != first for days in others], axis=0) if others else np.zeros(1, dtype=bool)
        has_window = self.keys.start is not None or self.keys.end is not None  # Then the day itself matters.
        if not differing.any() or (np.ptp(first) == 0 and not has_window):
            return first
        date = int(np.argmax(differing))
        meanings = " or ".join(f"{EPOCH + dt.timedelta(days=days[date]):%d %B %Y}" for days in fits.values())
        settings = " or ".join(f'date_order = "{order}"' for order in fits)
        cause = f"the date {quoted(dates[date])} is ambiguous: it may be {meanings}."
        mend = f"Set {self.keys_at.setting(settings)}."
        if re.fullmatch(r"(column \d+(, |$)){3}", column.name) and not re.search(r"\d{4}", dates[date]):
            mend += ' If they are times of day, name the columns "hour", "minute" and "second" with the key columns.'
        raise column.error(np.argmax(row_dates == numbers[date]), cause, mend)


def _with_colons(found: re.Match[str]) -> str:
    return f"{found[1]}{found[2]}:{found[3]}:{found[4] or '00'}"


@cache
def _named_zones() -> dict[str, float]:
    zones = map(zoneinfo.ZoneInfo, sorted(zoneinfo.available_timezones()))
    moments = (dt.datetime(2024, month, 15, tzinfo=zone) for zone in zones for month in (1, 7))
    return {str(moment.tzname()): (moment.utcoffset() or dt.timedelta()).total_seconds() for moment in moments}


def _zone_s(name: str) -> float:
    return _ZONE_HOURS[name] * 3600.0 if name in _ZONE_HOURS else _named_zones().get(name, np.nan)


def zone_in(heading: str) -> dt.tzinfo | str | None:
    """The zone of a heading such as "Date Time, GMT+02:00", "time_utc" or "Time (Europe/Paris)", or an unknown name."""
    if pair := _ZONE_PAIR.search(heading):
        place = _SUMMER_ZONES.get(pair[2]) or _SUMMER_ZONES.get(pair[1])
        return zoneinfo.ZoneInfo(place) if place else pair[0]
    unknown = vague[0].lower() if (vague := _VAGUE_ZONE.search(heading)) else None
    for found in sorted(_ZONE_IN_HEADING.finditer(heading.replace("−", "-")), key=lambda found: bool(found[2])):
        if not found[3]:
            offset_s = _read_clock(f"0:00 {(found[1] or found[4] or found[2]).upper().replace(' ', '')}")[1] or 0
            if abs(offset_s) < DAY_S:
                return dt.timezone(dt.timedelta(seconds=offset_s))
            unknown = found[0]
        elif found[3] != "Date/Time" and found[3] in zoneinfo.available_timezones():
            return zoneinfo.ZoneInfo(found[3])
    return unknown


def _read_batch(texts: list[str], dotted: re.Pattern[str], dates: dict[str, int]) -> tuple[Floats, Floats, Ints]:
    """Each text's seconds after its date, its zone, and the number of its date in `dates`, which grows."""
    cells, probe = np.array(texts, dtype=object), max(texts[:3], key=len)
    is_clock = _FRACTIONAL_CLOCK.fullmatch(probe) is not None
    seconds, zone = _read_iso("1970-01-01 " + cells if is_clock else cells, is_clock or bool(_ISO.fullmatch(probe)))
    zones, numbers = np.full(len(texts), zone), np.zeros(len(texts), np.int64)
    rest = np.isnan(seconds)
    if not rest.all():
        numbers[:] = dates.setdefault("" if is_clock else "1970-01-01", len(dates))
    if rest.any():
        dotted = _PACKED_AFTER_DATE if _PACKED_AFTER_DATE.match(probe) else dotted
        texts = [text if ":" in text else dotted.sub(_with_colons, text.strip()) for text in cells[rest].tolist()]
        cuts = [found.start() if (found := _CLOCK_START.search(text)) else len(text) for text in texts]
        heads = np.array([text[:cut] for text, cut in zip(texts, cuts, strict=True)], dtype=object)
        codes, tails = pd.factorize(np.array([text[cut:] for text, cut in zip(texts, cuts, strict=True)], dtype=object))
        clocks, offsets, years = zip(*map(_read_clock, tails), strict=True)
        if any(years):  # The year comes last in "Fri Mar 1 10:00:00 2024".
            heads = heads + np.array([f" {year}" for year in years], dtype=object)[codes]
        head_codes, heads = pd.factorize(heads)
        # Without a date, the hours may be those since the start.
        longest_s = np.array([DAY_S if head.strip() else np.inf for head in heads])[head_codes]
        clock_s, zones[rest] = np.array(clocks)[codes], np.array(offsets, dtype=float)[codes]
        seconds[rest] = np.where(clock_s <= longest_s, clock_s - np.nan_to_num(zones[rest]), np.nan)
        numbers[rest] = np.array([dates.setdefault(head, len(dates)) for head in heads])[head_codes]
    return seconds, zones, numbers


def _read_iso(cells: np.ndarray, is_likely: bool) -> tuple[Floats, float]:
    """The most common spelling, which pandas reads much faster: seconds since 1970 or NaN, and the zone or NaN."""
    if is_likely:
        with suppress(ValueError):  # Where the zone changes.
            moments = pd.to_datetime(cells, format="ISO8601", errors="coerce")
            is_whole = (np.fromiter(map(len, cells), np.int64, len(cells)) >= len("2024-01-31")) & moments.notna()
            zone = None if moments.tz is None else moments.tz.utcoffset(None)
            seconds = moments.as_unit("us").astype(np.int64).to_numpy() / 1e6
            return np.where(is_whole, seconds, np.nan), np.nan if zone is None else zone.total_seconds()
    return np.full(len(cells), np.nan), np.nan


@lru_cache(1 << 17)  # A day has 86,400 seconds, and each block of a log repeats them.
def _read_clock(text: str) -> tuple[float, float | None, str]:
    """Seconds since midnight (NaN if wrong), the zone's offset, and the text that follows."""
    if not text:
        return 0.0, None, ""
    found = _CLOCK.match(text)
    if found is None:
        return np.nan, None, ""
    hour, minute, second, half, zone, sign, zone_hour, zone_minute = found.groups()
    hours, minutes, seconds = int(hour), int(minute), float(second.replace(",", ".")) if second else 0.0
    if minutes > 59 or seconds >= 61 or (half and hours > 12):
        return np.nan, None, ""
    if half:
        hours = hours % 12 + (12 if half in "Pp" else 0)
    zone_s = None if zone is None else _zone_s(zone)
    if sign:
        zone_s = float(f"{sign}1") * (int(zone_hour) * 3600 + int(zone_minute or 0) * 60)
    clock_s = hours * 3600 + minutes * 60 + seconds
    rest = text[found.end() :].partition("(")[0] if sign else text[found.end() :]  # JavaScript adds the zone's name.
    return clock_s if zone_s is None or np.isfinite(zone_s) else np.nan, zone_s, rest.strip()


def _read_date(text: str, order: DateOrder) -> float:
    """Days since 1970, or NaN. A year of four digits or a month's name overrules `order`."""
    parts = [part for part in re.findall(r"[0-9]+|[^\W\d_]+", text.lower()) if not _FILLER.fullmatch(part)]
    if len(parts) == 1 and len(digits := parts[0]) == 8:
        parts = [digits[:4], digits[4:6], digits[6:]]
    if len(parts) != 3:
        return np.nan
    named = [index for index, part in enumerate(parts) if not part.isdecimal()]
    if len(parts[0]) == 4 and 0 not in named:
        order = "year-first"
    elif named:
        order = "month-first" if named == [0] else order if order == "year-first" and len(parts[2]) < 4 else "day-first"
    year, month, day = (parts[index] for index in _POSITIONS[order])
    try:
        if len(year) not in (2, 4):
            return np.nan
        full_year = int(year) if len(year) == 4 else (int(year) - 69) % 100 + 1969
        return float((dt.datetime(full_year, _month(month), int(day)) - EPOCH).days)
    except (ValueError, OverflowError):
        return np.nan


def _month(text: str) -> int:
    found = [n for n, names in enumerate(_MONTHS, 1) if any(name.startswith(text) for name in names.split())]
    return found[0] if len(found) == 1 and len(text) >= 3 else int(text)
