"""From a file's time columns to seconds of run time: units, the window and the playback speed."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hubbub_host.base.arrays import Floats
from hubbub_host.base.wording import duration, quoted
from hubbub_host.inputs.column import Column, Line
from hubbub_host.inputs.contents import Playing
from hubbub_host.inputs.dates import DAY_S, DateReader, Stamps, zone_in
from hubbub_host.inputs.keys import KeyPlace, TimeKeys
from hubbub_host.inputs.numbers import MissingMarkers, is_number
from hubbub_host.inputs.restarts import refuse_midnight, refuse_restart, run_on
from hubbub_host.inputs.time_parts import date_and_clock

_UNIT_S = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "days": float(DAY_S)}
_UNIT_HEADINGS = {
    "us": "us|µs|micros|microseconds",
    "ms": "ms|msec|millis|milliseconds",
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
}
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_UNIX_FROM_S = 1e8  # 1973. No run lasts three years.
_LAST_S = 2.5e11  # Dates end with the year 9999.
_SERIAL_DAYS = (32874, 54789)  # 1990 to 2050, as a spreadsheet counts days.
_SERIAL_1970 = 25569


class Timeline:
    """The run time of each row. `columns` hold a time in every row, and `series` says whose it is: a node or a link.

    If the rows share a period with `readings`, they take its start and speed, unless `keys` give their own.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        series: NDArray[Any],
        keys: TimeKeys,
        keys_at: KeyPlace,
        readings: Playing | None = None,
        *,
        order_matters: bool = True,
    ) -> None:
        reader = DateReader(keys, keys_at)
        self.written_as = {"text" if column.is_text or len(columns) > 2 else "numbers" for column in columns}
        stamps = _in_headings_zone(_stamps(columns, reader), columns)
        if keys.clock_restarts:
            stamps = replace(stamps, seconds=run_on(stamps, series))
        elif not stamps.is_run_time and not stamps.dated and keys.clock_restarts is None:
            refuse_midnight(columns[0], stamps.seconds, series, keys_at)
        seconds, show = stamps.seconds, stamps.show
        start, end = (_bound(key, getattr(keys, key), stamps, reader) for key in ("start", "end"))
        if start is not None and end is not None and end <= start:
            cause = "the window ends before it starts."
            raise keys_at.error("end", cause, "Set end later than start: it is not included.")
        self.inside = (seconds >= (-np.inf if start is None else start)) & (seconds < (np.inf if end is None else end))
        if not self.inside.any():
            cause = f"no row lies in the window. The times run from {show(seconds.min())} to {show(seconds.max())}."
            raise keys_at.error("end" if start is None else "start", cause, "Set start and end around some of them.")
        inside = seconds if self.inside.all() else seconds[self.inside]
        if keys.clock_restarts is None and order_matters:
            refuse_restart(
                columns[0].where(self.inside), replace(stamps, seconds=inside), series[self.inside], keys, keys_at
            )
        first, last = inside.min(), inside.max()
        kind = "run time" if stamps.is_run_time else "dates" if stamps.dated else "times of day"
        zone_s = stamps.zone_s if "text" in self.written_as else stamps.zone_s or 0.0
        speed, shared = keys.speed, False
        if readings and readings.kind == kind and start is None:
            # Times without a zone are in that of the other file.
            shift_s = (readings.zone_s or 0) * (zone_s is None) - (zone_s or 0) * (readings.zone_s is None)
            if shared := first <= readings.last_s + shift_s and readings.origin_s + shift_s <= last:
                start = readings.origin_s + shift_s
                speed = speed if "speed" in keys.model_fields_set else readings.speed
        if start is None and stamps.is_run_time and first < 0:
            setting = keys_at.setting(f"start = {first / stamps.unit_s:.10g}")
            cause = f"the time {show(first)} is before the run starts."
            raise columns[0].error(np.argmin(seconds), cause, f"Correct it, or say when the run starts: set {setting}.")
        origin = start if start is not None else 0.0 if stamps.is_run_time else first
        self.start = None if stamps.is_run_time else show(origin)  # The date or time of day at run time 0.
        # Rounding removes the noise that subtracting two large timestamps leaves.
        self.run_s: Floats = seconds - origin  # Negative before the window.
        if not stamps.is_run_time:
            self.run_s.round(6, out=self.run_s)
        self.run_s /= speed
        self.end_s = np.inf if end is None else (end - origin) / speed
        self.playing = Playing(kind, origin, last, speed, zone_s)
        note = f"Times: {show(first)} to {show(last)} ({duration(last - first)})"
        if stamps.is_run_time and stamps.unit_s != 1:
            note += f", from numbers in {next(unit for unit, size_s in _UNIT_S.items() if size_s == stamps.unit_s)}"
        if origin or speed != 1:
            begins_s, ends_s = (round((moment - origin) / speed, 2) for moment in (first, last))
            note += (
                f", played from {begins_s:,.12g} s to {ends_s:,.12g} s of the run"
                + ", by the readings' clock" * bool(shared)
            )
        self.note = note + "."


def has_time(columns: Sequence[Column], markers: MissingMarkers) -> NDArray[np.bool_]:
    present = np.ones(len(columns[0].cells), dtype=bool)
    for column in columns:
        if column.is_text:
            present &= column.map(markers.are_absent)
        else:
            present &= ~np.isnan(column.cells)
    return present


def _stamps(columns: Sequence[Column], reader: DateReader) -> Stamps:
    if len(columns) > 1:
        columns = date_and_clock(columns)
    return _one_column(columns[0], reader) if len(columns) == 1 else _two_columns(columns, reader)


def _in_headings_zone(stamps: Stamps, columns: Sequence[Column]) -> Stamps:
    """Each file's heading may give the zone that its cells lack. Unix time needs none."""
    if stamps.zone_s is not None or stamps.is_run_time or stamps.is_unix:
        return stamps
    files = [parts for parts in zip(*(column.by_file() for column in columns), strict=True)]
    zones = [
        (rows, zone_in(" ".join(name for _, name in parts)))
        for parts in files
        if (rows := parts[0][0]).stop > rows.start
    ]
    if len({zone for _, zone in zones}) == 1 and not isinstance(zones[0][1], dt.tzinfo):
        return stamps
    seconds = stamps.seconds.copy()
    for rows, zone in zones:
        if not isinstance(zone, dt.tzinfo):
            cause = "the heading of the times gives no known zone, and that of another file gives a zone."
            mend = 'Write the zone in this heading, like "Time (UTC+01:00)" or "Time (Europe/Paris)".'
            raise columns[0].error(rows.start, cause, mend)
        local = pd.to_datetime(seconds[rows] // 60 * 60, unit="s")
        # The hour that comes twice in autumn counts as summer time, unless the clock went back within that hour.
        went_back = np.diff(seconds[rows], prepend=-np.inf) < 0
        latest = np.maximum.accumulate(np.where(went_back, np.arange(len(local)), 0))
        is_summer = (latest == 0) | (seconds[rows][latest] // 3600 != seconds[rows] // 3600)
        utc = local.tz_localize(zone, ambiguous=is_summer, nonexistent="shift_forward").tz_convert(None)
        seconds[rows] -= (local - utc).total_seconds().to_numpy()
    return replace(stamps, seconds=seconds, zone_s=float(stamps.seconds[0] - seconds[0]))


def _one_column(column: Column, reader: DateReader) -> Stamps:
    if column.is_text and re.match(r"\s*\d+ days?,? \d+:", column.text(0)):  # A duration, as pandas writes it.
        seconds = column.map(lambda texts: pd.to_timedelta(texts, errors="coerce").total_seconds())
        if not np.isnan(seconds).any():
            return Stamps(seconds, dated=False, is_run_time=True)
    if column.is_text:
        return reader.read(column)
    numbers, keys = column.cells, reader.keys
    unit: str | None = keys.time_unit
    if unit is None and (dates := _compact_dates(column)) is not None:
        return Stamps(dates, dated=True)
    serial = _SERIAL_DAYS[0] <= numbers.min() and numbers.max() < _SERIAL_DAYS[1]
    if unit == "days" and serial:
        seconds = np.round((numbers - _SERIAL_1970) * DAY_S, 3)
        return Stamps(seconds, dated=True, unit_s=DAY_S, zero_s=-_SERIAL_1970 * DAY_S)
    if column.unit and not _unit_in(column.unit) and not unit:
        cause = f"{quoted(column.unit)} in the column {quoted(column.name)} is not a known unit of time."
        raise column.error(0, cause, "Say which it is, like " + reader.keys_at.setting('time_unit = "ms"') + ".")
    unit = unit or _unit_in(column.unit or column.heading)
    for rows, heading in column.by_file():
        if (
            not keys.time_unit
            and rows.stop > rows.start
            and (_unit_in(heading) or "s") != (_unit_in(column.heading) or "s")
        ):
            cause = f"the times are headed {quoted(heading)} here, and {quoted(column.heading)} in another file."
            raise column.error(rows.start, cause, "Write them in one unit in all the files.")
    if unit is None and serial:
        cause = f"the time {numbers[0]:.10g} is ambiguous: it may be seconds, or a spreadsheet's number for a date."
        raise column.error(0, cause, "Set " + reader.keys_at.setting('time_unit = "s" or time_unit = "days"') + ".")
    typical = float(np.median(numbers))
    unit_s = _UNIT_S[unit] if unit else next((u for u in (1e-9, 1e-6, 1e-3) if typical * u >= _UNIX_FROM_S), 1.0)
    seconds = numbers * unit_s
    unix = typical * unit_s >= _UNIX_FROM_S
    stray = (seconds < -_LAST_S) | ((seconds > _LAST_S) & (keys.end is None))
    if (keys.start if unix else keys.end) is None:  # A board's clock counts from 0 until it is first set.
        stray |= (seconds >= _UNIX_FROM_S) != unix
    if stray.any():
        row = np.argmax(stray)
        cause = f"the time {numbers[row]:.15g} is out of range, or of another kind than the rest of the column."
        sound = numbers[~stray] if not stray.all() else numbers
        bound = (
            f"start = {sound.min():.19g}" if unix and numbers[row] < sound.min() else f"end = {sound.max() + 1:.19g}"
        )
        mend = f"Correct it, or leave it out with {reader.keys_at.setting(bound)}."
        raise column.error(row, cause, mend)
    return Stamps(seconds, dated=unix, unit_s=unit_s, is_run_time=not unix, is_unix=unix)


def _unit_in(heading: str) -> str | None:
    """The unit that ends a heading such as time_ms or "t (min)"."""
    last = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())[-1:]
    return next((unit for unit, words in _UNIT_HEADINGS.items() if last and re.fullmatch(words, last[0])), None)


def _compact_dates(column: Column) -> Floats | None:
    """Numbers such as 20140115120000, if they are dates."""
    numbers = column.cells
    digits = len(f"{numbers[0]:.0f}")
    if digits not in _COMPACT or not 1950 <= numbers[0] // 10 ** (digits - 4) < 2100 or (numbers % 1).any():
        return None
    codes, distinct = pd.factorize(numbers)
    texts = np.array([f"{number:.0f}" for number in distinct.tolist()], dtype=object)
    moments = pd.to_datetime(texts, format=_COMPACT[digits], errors="coerce")
    wrong = np.asarray(moments.isna()) | (np.fromiter(map(len, texts), np.int64) != digits)
    if not wrong.any():
        seconds: Floats = moments.to_numpy().astype("datetime64[s]").astype(np.float64)[codes]
        return seconds
    if digits < 12 and wrong.mean() > 0.1:
        return None
    row = np.argmax(wrong[codes])
    cause = f"{numbers[row]:.0f} in the column {quoted(column.name)} is not a valid date like the others."
    raise column.error(row, cause, "Correct it, or remove the row.")


def _two_columns(columns: Sequence[Column], reader: DateReader) -> Stamps:
    date, clock = columns
    if not _looks_like_date(date) and (_looks_like_date(clock) or ":" in date.text(0)):
        date, clock = clock, date
    days = _one_column(date, reader)
    if not days.dated:
        cause = f"{quoted(date.text(0))} is not a date."
        raise date.error(0, cause, "Name a column of dates and one of times of day.")
    if not clock.is_text:
        clock = _clock_from_numbers(clock)
    clocks = reader.read(clock, clock_only=True)
    # Spreadsheets give a bare date the time 00:00, and a bare time some date.
    since_midnight = clocks.seconds % DAY_S if clocks.dated else clocks.seconds
    return Stamps(days.seconds // DAY_S * DAY_S + since_midnight, True, clocks.zone_s)


def _looks_like_date(column: Column) -> bool:
    if not column.is_text:
        return bool(column.cells[0] >= 1e7)
    return re.search(r"(?<![.,\d])\d{4}[-/.]|[-/. ]\d{4}\s*$|/|^[^:]*[A-Za-z]{3}", column.text(0)) is not None


def _clock_from_numbers(column: Column) -> Column:
    """Beside a date, numbers up to 24 are hours. Others could be hhmm, hhmmss, seconds or parts of a day."""
    numbers = column.cells
    if (wrong := (numbers % 1 != 0) | (numbers < 0) | (numbers > 24)).any():
        row = np.argmax(wrong)
        cause = f"{numbers[row]:.10g} in the column {quoted(column.name)} is not a time of day."
        raise column.error(row, cause, "Write times of day like 13:05 or 13:05:00.")
    hours = "\0".join(f"{hour}:00" for hour in range(25))
    return replace(column, cells=numbers.astype(np.int32), batches=(hours,))


def _bound(key: str, given: dt.date | dt.time | float | str | None, stamps: Stamps, reader: DateReader) -> float | None:
    """An end of the window, on the axis of the file's times."""
    if given is None:
        return None
    place = reader.keys_at.key(key)
    text = given.isoformat() if isinstance(given, dt.date | dt.time) else str(given)
    seconds = stamps.seconds
    if is_number(text) and "," not in text and " " not in text.strip():
        number = Column(key, np.array([float(text)]), lambda _: Line(place))
        if stamps.is_run_time:
            return float(text) * stamps.unit_s
        if stamps.dated and (compact := _compact_dates(number)) is not None:
            return float(compact[0]) - (stamps.zone_s or 0)
        if stamps.dated and _UNIX_FROM_S <= (moment := float(text) * stamps.unit_s + stamps.zero_s) < _LAST_S:
            return moment
    elif not stamps.is_run_time:
        bound = reader.read(Column.of_texts(key, [text], lambda _: Line(place)))
        zone_s = stamps.zone_s or 0
        moment = float(bound.seconds[0]) - (zone_s if bound.zone_s is None else 0)
        if bound.dated == stamps.dated:
            return moment
        if stamps.dated and (day := (seconds.min() + zone_s) // DAY_S) == (seconds.max() + zone_s) // DAY_S:
            return float(moment + day * DAY_S)
    example = f"{seconds.min() / stamps.unit_s:.10g}" if stamps.is_run_time else stamps.show(seconds.min())
    cause = f"{quoted(text)} is not a time of the kind that the file has."
    raise reader.keys_at.error(key, cause, f"Write it like {key} = {example}.")
