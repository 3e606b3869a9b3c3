"""A run's tables as CSV."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from hubbub_host.analysis.clock import Clock
from hubbub_host.analysis.events import describe
from hubbub_host.base.digits import as_read
from hubbub_host.base.errors import InputError
from hubbub_host.base.files import as_text, open_csv, write_csv
from hubbub_host.judging.errors import Judged, judge
from hubbub_host.judging.truth import Health, TrueValues
from hubbub_host.questions import question_named, question_of
from hubbub_host.runlog.log import RunLog
from hubbub_host.runlog.table import Table
from hubbub_host.scenario.propagation import signals_dbm

_CELLS_AT_ONCE = 1_000_000
_OUR_COLUMNS = ("time_s", "node", "clock", "true_value", "healthy")


class EstimatesWriter:
    """Every run writes this file, so each time and name is turned into text once, and not once a row."""

    def __init__(self, log: RunLog, file: TextIO, judged_too: bool = False) -> None:
        self._file, self._judged_too = file, judged_too
        self._names = np.array([_csv_line([name]) for name in log.names], dtype=object)
        meta = log.meta
        header = ["time_s", "node", *meta.columns]
        if judged_too:
            targets = question_named(meta.question).target_columns(meta)
            header += [*targets, "error"]
            if meta.truth:
                header += [*(name.replace("target", "truth", 1) for name in targets), "truth_error", "healthy"]
        self._clock = clock if judged_too and (clock := Clock.of(meta.clock, log.end_s)).is_utc else None
        # Version 0.1.0's boards, whose settings lack `expires`, keep the digits that it gave them.
        self._is_as_read = bool(meta.sensor_columns and meta.configs[0]["source"].get("expires"))
        file.write(_csv_line(header + ["clock"] * bool(self._clock)) + "\n")

    def write(self, judged: Judged) -> None:
        numbers = judged.columns
        if self._judged_too:
            numbers = np.column_stack([numbers, judged.target, judged.error])
        numbers = as_read(numbers) if self._is_as_read else numbers
        columns = _texts(judged.time_s), self._names[judged.node].tolist(), *map(_texts, numbers.T)
        if self._judged_too and judged.both:
            true = judged.both[1]
            assert true.unhealthy is not None
            columns += (*map(_texts, true.target.T), _texts(true.error), _texts(~true.unhealthy * 1))
        if self._clock:
            columns += (_texts(judged.time_s, self._clock.stamp),)
        self._file.write("\n".join(map(",".join, zip(*columns, strict=True))) + "\n")


def _csv_line(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(as_text, cells))
    return line.getvalue().removesuffix("\r\n")


def _texts(numbers: np.ndarray, text_of: Callable[[Any], str] = repr) -> list[str]:
    distinct, index = np.unique(numbers, return_inverse=True)
    texts: list[str] = np.array(list(map(text_of, distinct.tolist())), dtype=object)[index].tolist()
    return texts


def node_names(log: RunLog) -> dict[int | None, str]:
    return {None: "", **dict(enumerate(map(as_text, log.names)))}


def export_frames(log: RunLog, path: Path) -> None:
    names = node_names(log)
    rows = (
        (f"{time_s:.6f}", names[sender], names.get(receiver, "?"), len(payload), attempts)
        for time_s, sender, receiver, attempts, _, payload in log.frames.by_time()
    )
    write_csv(path, ["time_s", "sender", "receiver", "bytes", "attempts"], rows)


def export_estimates(log: RunLog, path: Path) -> None:
    with open_csv(path) as file:
        writer = EstimatesWriter(log, file, judged_too=True)
        for judged in judge(log, question_of(log).targets):
            writer.write(judged)


def export_samples(log: RunLog, path: Path) -> None:
    meta, names = log.meta, node_names(log)
    skipped = int(meta.intercept)
    header = ["time_s", "node", *meta.quantities, *meta.regressor_names[skipped:]]
    rows = ([row[0], names[row[1]], row[2], *row[3 + skipped :]] for row in log.samples.by_time())
    table: Table[Any] = log.samples
    if log.sensed.exists:
        table, header = log.sensed, header[:2] + _apart_from_ours(meta.sensor_columns)
        rows = ([row[0], names[row[1]], *row[2:]] for row in table.by_time())
    last_value = len(header)
    if meta.truth:
        has_values = not question_named(meta.question).takes_rows
        true_names = [f"true_{name}" for name in meta.quantities] if meta.further_names else ["true_value"]
        header += [*true_names * has_values, "healthy"]
        rows = ([*row, *truth] for row, truth in zip(rows, _truth_of_samples(log, table, has_values), strict=True))
    rows = (row for row in rows if row[2:last_value].count(None) < last_value - 2)  # An expiry is no sample.
    # The log of a run that was cut short also holds the rows that were still to come.
    last_s = np.inf if meta.is_finished or meta.is_collected else log.end_s
    write_timed(log, path, header, takewhile(lambda row: row[0] <= last_s, rows))


def _apart_from_ours(columns: list[str]) -> list[str]:
    return [f"sensor_{name}" if name in _OUR_COLUMNS else name for name in columns]


def _truth_of_samples(log: RunLog, table: Table[Any], has_values: bool) -> Iterator[tuple[float, ...]]:
    health, values = Health(log.meta), TrueValues(log) if has_values else None
    for chunk in filter(len, table.arrays_by_time()):
        moments_s, starts = np.unique(chunk[:, 0], return_index=True)
        stride = max(1, _CELLS_AT_ONCE // len(log.names))
        for first, rows in zip(range(0, len(starts), stride), np.split(chunk, starts[stride::stride]), strict=True):
            times_s = moments_s[first : first + stride]
            cells = np.searchsorted(times_s, rows[:, 0]), rows[:, 1].astype(int)
            columns = list(values.at(times_s)[cells].T) if values else []
            yield from zip(*(column.tolist() for column in (*columns, health.at(times_s)[cells] * 1)), strict=True)


def export_links(log: RunLog, path: Path) -> None:
    """Each link at the start, and then each change: a links file that a scenario can name."""
    names, best = node_names(log), log.meta.best_delivery
    signal_dbm = cache(lambda chance: signals_dbm(np.array([chance]), best)[0] if chance and best else "")
    first = ((0.0, *pair, chance) for pair, chance in log.links.delivery().items() if chance)
    rows = (
        (time_s, names[sender], names[receiver], chance, signal_dbm(chance))
        for time_s, sender, receiver, chance in chain(first, log.link_changes.rows())
    )
    write_csv(path, ["time_s", "from", "to", "delivery", "signal_dbm"], rows)


def export_positions(log: RunLog, path: Path) -> None:
    names = node_names(log)
    if not log.positions():
        raise InputError(log.folder, "this run's nodes have no positions.", "Leave out --positions.")
    write_csv(path, ["time_s", "node", "x", "y"], ((row[0], names[row[1]], *row[2:]) for row in log.tracks.points()))


def export_events(log: RunLog, path: Path) -> None:
    names, plain_names = node_names(log), log.names
    events = log.events.by_time()
    rows = (
        [time_s, names[node], as_text(kind), as_text(describe(detail, plain_names))]
        for time_s, node, kind, detail in events
    )
    write_timed(log, path, ["time_s", "node", "kind", "detail"], rows)


def write_timed(log: RunLog, path: Path, header: list[str], rows: Iterable[list[Any]]) -> None:
    """With a last column of clock times, where the readings had them."""
    clock = Clock.of(log.meta.clock, log.end_s)
    if clock.start is not None:
        header, rows = [*header, "clock"], ([*row, clock.stamp(row[0])] for row in rows)
    write_csv(path, header, rows)
