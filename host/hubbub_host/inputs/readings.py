"""Readings from a user's files: which rows are used, in which order, and notes on those that are skipped."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.errors import InputError
from hubbub_host.base.limits import ROWS_MAX
from hubbub_host.base.wording import counted, listed_in_quotes, quoted
from hubbub_host.inputs.column import Column, joined
from hubbub_host.inputs.contents import Readings
from hubbub_host.inputs.keys import KeyPlace, ReadingsKeys, as_list
from hubbub_host.inputs.names import index_nodes, natural_order
from hubbub_host.inputs.numbers import MissingMarkers
from hubbub_host.inputs.paths import named_files
from hubbub_host.inputs.samples import Samples, long_form, sought_headings, wide_form
from hubbub_host.inputs.table import NoRowsError, TableRequest, open_table, too_many_rows
from hubbub_host.inputs.times import Timeline, has_time

_USUAL_SENTINELS = (-9999.0, -999.9, -999.0, -200.0, -127.0, -99.9, -99.0, 999.9, 9999.0)


def read_readings(keys: ReadingsKeys, scenario: Path) -> Readings:
    keys_at = KeyPlace(scenario, "measurements")
    files = named_files(as_list(keys.file), keys_at)
    label = str(next(iter(files))) if len(files) == 1 else keys_at.key("file")
    samples, empty_nodes, skipped = _read_files(files, keys, keys_at)
    markers = MissingMarkers(keys)
    nodes, node = index_nodes(samples.node)
    numbers = np.column_stack([column.cells for column in samples.numbers])
    numbers[np.isin(numbers, markers.numbers)] = np.nan

    keep = np.ones(len(node), dtype=bool)
    unit = "cell" if keys.wide else "row"
    is_one_unnamed_file = samples.named_by_file and len(files) == 1 and keys.node is None

    def drop(rows: NDArray[np.bool_], why: str) -> None:
        if count := int((rows & keep).sum()):
            skipped.append(f"{counted(count, unit)} {why}")
            keep[rows] = False

    quantities, names = len(samples.numbers) - len(keys.regressors), [column.name for column in samples.numbers]
    drop(np.isnan(numbers[:, :quantities]).all(axis=1), f"with {' and '.join(map(quoted, names[:quantities]))} missing")
    for index in range(quantities, len(names)):
        drop(np.isnan(numbers[:, index]), f"with {quoted(names[index])} missing")
    _refuse_unnamed(samples.node, keep & (node < 0), keys, keys_at)
    drop(node < 0, "with no node")
    if samples.times:
        drop(~has_time(samples.times, markers), "with no time")
    if not keep.any():
        raise InputError(label, f"no reading is left. Skipped: {'; '.join(skipped)}.", "Check the choice of columns.")

    rows, time_s, notes, start = np.flatnonzero(keep), None, [], None
    if samples.times:
        timeline = Timeline([column.where(keep.copy()) for column in samples.times], node[rows], keys, keys_at)
        if outside := int((~timeline.inside).sum()):
            skipped.append(f"{counted(outside, unit)} outside the time window")
        rows, time_s = rows[timeline.inside], timeline.run_s[timeline.inside]
        if is_one_unnamed_file:
            _refuse_shared_times(time_s, label, keys_at)
        order = np.argsort(time_s, kind="stable")
        rows, time_s = rows[order], time_s[order]
        notes.append(timeline.note)
        start = None if keys.per_node else timeline.start
    elif not keys.regressors and not keys.per_node:
        _refuse_second_rows(samples, rows, node[rows], keys_at)

    counts = np.bincount(node[rows], minlength=len(nodes))
    with_rows = [name for name, count in zip(nodes, counts, strict=True) if count]
    readings = Readings(
        nodes=with_rows,
        node=(np.cumsum(counts > 0) - 1)[node[rows]],
        value=numbers[rows, 0 if quantities == 1 else slice(quantities)],
        regressors=numbers[rows, quantities:],
        time_s=time_s,
        value_name=names[0],
        further_names=names[1:quantities],
        regressor_names=names[quantities:],
        nodes_without_rows=sorted({*nodes, *empty_nodes} - set(with_rows), key=natural_order),
        sources=list(files),
        times_as=timeline.written_as if samples.times else set(),
        playing=timeline.playing if samples.times and not keys.per_node else None,
        clock={"start": start, "speed": keys.speed} if start else None,
    )
    if is_one_unnamed_file:
        notes.insert(0, f'No column is headed "node", so the file is the one node {quoted(nodes[0])}.')
    for name, cells in readings.columns()[:quantities]:
        if np.isnan(cells).all():
            raise keys_at.error("value", f"the column {quoted(name)} has no reading.", "Leave it out.")
    readings.notes = _notes(readings, counts[counts > 0], notes, skipped, keys_at)
    if keys.per_node:
        return _one_per_node(readings, keys.per_node)
    return _with_gaps_held(readings) if readings.further_names else readings


def _read_files(files: dict[Path, str], keys: ReadingsKeys, keys_at: KeyPlace) -> tuple[Samples, list[str], list[str]]:
    """The samples of all the files, the nodes whose files have no rows, and the lines that were skipped."""
    wide = bool(keys.wide)
    request = TableRequest(keys, keys_at, sought_headings(keys), wide, header_may_be_numbers=wide and not keys.time)
    parts: list[Samples] = []
    empty: list[Path] = []
    skipped: Counter[str] = Counter()
    rows = 0
    for path, file_node in files.items():
        try:
            table = open_table(path, request, rows)
        except NoRowsError:
            if len(files) == 1:
                raise
            empty.append(path)
            continue
        part = wide_form(table, keys) if wide else long_form(table, keys, file_node, only_file=len(files) == 1)
        if (rows := rows + len(part.node.cells)) > ROWS_MAX:
            raise too_many_rows(path)
        parts.append(part)
        skipped.update(table.body.skipped)
    if not parts:
        raise keys_at.error("file", f"none of the {len(files)} files has any rows.", "Name files that hold readings.")
    samples = Samples(
        joined([part.node for part in parts]),
        [joined(columns) for columns in zip(*(part.numbers for part in parts), strict=True)],
        [_joined_times(columns) for columns in zip(*(part.times for part in parts), strict=True)],
        all(part.named_by_file for part in parts),
    )
    phrases = [what if len(files) == 1 else f"{what} in {counted(n, 'file')}" for what, n in skipped.most_common(5)]
    if empty:
        names = listed_in_quotes([path.name for path in empty], 5)
        phrases.append(f"{counted(len(empty), 'file')} without rows ({names})")
    return samples, [files[path] for path in empty if samples.named_by_file], phrases


def _joined_times(columns: tuple[Column, ...]) -> Column:
    for column in columns:
        if column.cells.dtype != columns[0].cells.dtype:
            cause = f"the times are not of the same kind as at {columns[0].place(0)}."
            raise column.error(0, cause, "Write them as numbers in all the files, or as dates in all.")
    return joined(columns)


def _refuse_unnamed(column: Column, unnamed: NDArray[np.bool_], keys: ReadingsKeys, keys_at: KeyPlace) -> None:
    """An empty cell may mean "as above", so skipping its row could lose most of a file."""
    if unnamed.any() and "" not in as_list(keys.missing):
        cause = f"the row has a reading, but no node in the column {quoted(column.name)}."
        mend = "Fill in the name or, to skip such rows, set " + keys_at.setting('missing = [""]') + "."
        raise column.error(np.argmax(unnamed), cause, mend)


def _refuse_shared_times(time_s: Floats, label: str, keys_at: KeyPlace) -> None:
    if 2 * len(np.unique(time_s)) <= len(time_s):
        cause = 'no column is headed "node", but the times repeat as if the rows came from several nodes.'
        mend = f"Say which column names them: set {keys_at.setting('node')}. For one node's readings, set node = false."
        raise InputError(label, cause, mend)


def _refuse_second_rows(samples: Samples, rows: Ints, node: Ints, keys_at: KeyPlace) -> None:
    firsts = np.unique(node, return_index=True)[1]
    if len(firsts) < len(node):
        second = rows[np.argmin(np.isin(np.arange(len(firsts) + 1), firsts))]
        who = f"node {quoted(samples.node.cells[second])}"
        raise samples.node.error(
            second,
            f"{who} has a second reading, and without times a node has exactly one."
            + (' No column is headed "node", so the file is one node.' if samples.named_by_file else ""),
            f"Name the column of {'nodes as node, or that of ' if samples.named_by_file else ''}times as "
            f'{keys_at.setting("time")}, or set per_node = "mean".',
        )


def _one_per_node(readings: Readings, how: str) -> Readings:
    node, count = readings.node, len(readings.nodes)
    value = pd.DataFrame(readings.value).groupby(node).agg(how).to_numpy().reshape(count, *readings.value.shape[1:])
    notes = [*readings.notes, f"Each node holds the {how} of its readings for the whole run."]
    no_regressors = np.empty((count, 0))
    return replace(readings, node=np.arange(count), value=value, regressors=no_regressors, time_s=None, notes=notes)


def _with_gaps_held(readings: Readings) -> Readings:
    """A row that lacks one quantity leaves the node's last reading of it in place, as a missing row would."""
    value = pd.DataFrame(readings.value).groupby(readings.node).ffill().to_numpy()
    notes = list(readings.notes)
    for (name, cells), held in zip(readings.columns(), value.T, strict=True):
        if gaps := int((np.isnan(cells) & ~np.isnan(held)).sum()):
            notes.append(f"{quoted(name)} is missing in {counted(gaps, 'row')}, where the node keeps its last reading.")
        has_any = np.bincount(readings.node, ~np.isnan(cells)) > 0
        if without := [node for node, has in zip(readings.nodes, has_any, strict=True) if not has]:
            notes.append(f"Nodes without {quoted(name)}: {listed_in_quotes(without, 10)}.")
    return replace(readings, value=value, notes=notes)


def _notes(readings: Readings, counts: Ints, times: list[str], skipped: list[str], keys_at: KeyPlace) -> list[str]:
    files = readings.sources[0].name if len(readings.sources) == 1 else counted(len(readings.sources), "file")
    each = f" ({counts.min():,} to {counts.max():,} each)" if counts.min() < counts.max() else ""
    columns = [(name, cells[~np.isnan(cells)]) for name, cells in readings.columns()]
    ranges = [f"{quoted(name)} {cells.min():.6g} to {cells.max():.6g}" for name, cells in columns[:6]]
    notes = [
        f"Readings: {counted(len(readings.value), 'row')} of {counted(len(counts), 'node')}{each} from {files}.",
        *times,
        f"Range: {'; '.join(ranges)}{'; ...' if len(columns) > 6 else '.'}",
    ]
    if skipped:
        notes.append(f"Skipped: {'; '.join(skipped)}.")
    if readings.nodes_without_rows:
        notes.append(f"Nodes with no reading left: {listed_in_quotes(readings.nodes_without_rows, 10)}.")
    for name, cells in columns:
        if extremes := [end for end in (cells.min(), cells.max()) if end in _USUAL_SENTINELS]:
            notes.append(
                f"{quoted(name)} is {extremes[0]:g} in {counted(int((cells == extremes[0]).sum()), 'row')}. "
                f"If that marks a missing reading, set {keys_at.setting(f'missing = [{extremes[0]:g}]')}."
            )
            break
    return notes
