"""Readings from a user's files: which rows are used, in which order, and notes on those that are skipped."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hubbub_host.base.arrays import Ints
from hubbub_host.base.errors import InputError
from hubbub_host.base.wording import counted, listed_in_quotes, quoted
from hubbub_host.inputs.column import Column
from hubbub_host.inputs.contents import OtherNodes, Readings
from hubbub_host.inputs.doubtful_nodes import DoubtfulNodes
from hubbub_host.inputs.error_codes import codes_note
from hubbub_host.inputs.keys import KeyPlace, ReadingsKeys, as_list
from hubbub_host.inputs.names import index_nodes, natural_order, node_name
from hubbub_host.inputs.numbers import MissingMarkers
from hubbub_host.inputs.one_series import one_value_each_instant, refuse_mixed_kinds
from hubbub_host.inputs.reading_files import read_files
from hubbub_host.inputs.split_records import Record, refuse_parts
from hubbub_host.inputs.times import Timeline, has_time


def read_readings(keys: ReadingsKeys, scenario: Path, other_nodes: OtherNodes = lambda _: None) -> Readings:
    keys_at = KeyPlace(scenario, "measurements")
    rows = _Rows(keys, keys_at)
    rows.drop_incomplete()
    rows.drop_doubtful_nodes(other_nodes)
    for kind in rows.kinds:  # Before the times, as a second kind may look like a clock that starts again.
        refuse_mixed_kinds(kind, rows.node, rows.numbers[:, 0], None, keys, keys_at)
    timeline = rows.keep_window() if rows.times else None
    while rows.kinds:
        refuse_mixed_kinds(rows.kinds.pop(), rows.node, rows.numbers[:, 0], rows.time_s, keys, keys_at)
    if len(rows.own_nodes) > 1:
        is_dated = timeline is not None and timeline.playing.kind == "dates"
        refuse_parts(rows.records(), is_dated, other_nodes, keys, keys_at)
    if timeline:
        rows.put_in_order()
    elif not keys.regressors and not keys.per_node:
        _refuse_second_rows(rows.column, rows.node, rows.is_named_by_file, keys_at)

    counts = np.bincount(rows.node, minlength=len(rows.nodes))
    with_rows = [name for name, count in zip(rows.nodes, counts, strict=True) if count]
    quantities = len(rows.names) - len(keys.regressors)
    start = timeline.start if timeline and not keys.per_node else None
    readings = Readings(
        nodes=with_rows,
        node=(np.cumsum(counts > 0) - 1)[rows.node],
        value=rows.numbers[:, 0 if quantities == 1 else slice(quantities)],
        regressors=rows.numbers[:, quantities:],
        time_s=rows.time_s if timeline else None,
        node_heading=rows.column.name,
        value_name=rows.names[0],
        further_names=rows.names[1:quantities],
        regressor_names=rows.names[quantities:],
        nodes_without_rows=sorted(rows.named - set(with_rows), key=natural_order),
        sources=rows.paths,
        times_as=timeline.written_as if timeline else set(),
        playing=timeline.playing if timeline and not keys.per_node else None,
        clock={"start": start, "speed": keys.speed} if start else None,
    )
    for name, cells in readings.columns()[:quantities]:
        if np.isnan(cells).all():
            raise keys_at.error("value", f"the column {quoted(name)} has no reading.", "Leave it out.")
    how = [
        f'No column is headed "node", so the file is the one node {quoted(with_rows[0])}.'
    ] * rows.is_one_unnamed_file
    readings.notes = _notes(readings, counts[counts > 0], [*how, timeline.note] if timeline else how, rows.skipped)
    readings.notes += rows.notes + codes_note(readings.columns(), MissingMarkers(keys), keys_at)
    if keys.per_node:
        return _one_per_node(readings, keys.per_node)
    return _with_gaps_held(readings) if readings.further_names else readings


class _Rows:
    """The rows that are left. Each step lets go of what it has used up, as there may be millions."""

    def __init__(self, keys: ReadingsKeys, keys_at: KeyPlace) -> None:
        self._keys, self._keys_at, self._markers = keys, keys_at, MissingMarkers(keys)
        files = read_files(keys, keys_at)
        samples, self.paths, self.own_nodes, self.skipped = files.samples, files.paths, files.own_nodes, files.skipped
        self.column, self.times, self.kinds, self._sums = samples.node, samples.times, samples.kinds, samples.sums
        self.is_named_by_file, self._short_rows = samples.named_by_file, samples.short_rows
        self.is_one_unnamed_file = len(self.paths) == 1 and bool(self.own_nodes)
        self.nodes, self.node = index_nodes(self.column)
        self.named = {*self.nodes, *files.empty_nodes}
        self.names = [column.name for column in samples.numbers]
        cells = [column.cells for column in samples.numbers]
        self.numbers = np.column_stack(cells) if len(cells) > 1 else np.require(cells[0], requirements="W")[:, None]
        self.numbers[np.isin(self.numbers, self._markers.numbers)] = np.nan
        self.time_s = np.broadcast_to(0.0, len(self.node))
        self.notes: list[str] = []
        self._label = str(self.paths[0]) if len(self.paths) == 1 else keys_at.key("file")

    def _drop(self, rows: NDArray[np.bool_], why: str) -> None:
        if count := int(rows.sum()):
            self.skipped.append(f"{counted(count, 'cell' if self._keys.wide else 'row')} {why}")
            keep = ~rows
            self.column, self.node, self.numbers = self.column.where(keep), self.node[keep], self.numbers[keep]
            self.times, self.kinds = ([column.where(keep) for column in part] for part in (self.times, self.kinds))
            self.time_s = self.time_s[keep]
        if not len(self.node):
            cause = f"no reading is left. Skipped: {'; '.join(self.skipped)}."
            raise InputError(
                self._label, cause, "Check the choice of columns" + " and where" * bool(self._keys.where) + "."
            )

    def drop_incomplete(self) -> None:
        quantities = len(self.names) - len(self._keys.regressors)
        all_quantities = " and ".join(map(quoted, self.names[:quantities]))
        self._drop(np.isnan(self.numbers[:, :quantities]).all(axis=1), f"with {all_quantities} missing")
        for index in range(quantities, len(self.names)):
            self._drop(np.isnan(self.numbers[:, index]), f"with {quoted(self.names[index])} missing")
        # An empty cell may mean "as above", so skipping its row could lose most of a file.
        if (unnamed := self.node < 0).any() and "" not in as_list(self._keys.missing):
            cause = f"the row has a reading, but no node in the column {quoted(self.column.name)}."
            setting = self._keys_at.setting(self._markers.with_more([""]))
            raise self.column.error(
                np.argmax(unnamed), cause, f"Fill in the name or, to skip such rows, set {setting}."
            )
        self._drop(unnamed, "with no node")
        if self.times:
            self._drop(~has_time(self.times, self._markers), "with no time")

    def drop_doubtful_nodes(self, other_nodes: OtherNodes) -> None:
        doubts = DoubtfulNodes(
            self.nodes, self.column, self.node, self.numbers[:, 0], self._keys, self._keys_at, other_nodes
        )
        if not self.is_named_by_file and not isinstance(self._keys.wide, list):
            doubts.check_totals(self.times, self._sums)
            doubts.check_quantities()
        if not self.is_named_by_file and not self._keys.wide:
            doubts.check_strays()
        self.notes += doubts.notes
        self.named -= (left_out := {self.nodes[node] for node in doubts.left_out})
        for name, error in self._short_rows:
            if name not in left_out | {node_name(str(kept)) for kept in self._keys.keep_nodes}:
                raise error
        for why in dict.fromkeys(doubts.left_out.values()):
            self._drop(np.isin(self.node, [node for node, own in doubts.left_out.items() if own == why]), why)

    def keep_window(self) -> Timeline:
        keys = self._keys
        order_matters = keys.per_node != "mean" or keys.start is not None or keys.end is not None
        timeline = Timeline(self.times, self.node, keys, self._keys_at, order_matters=order_matters)
        self.times, self.time_s = [], timeline.run_s
        self._drop(~timeline.inside, "outside the time window")
        if self.is_one_unnamed_file and not keys.same_time and 2 * len(pd.unique(self.time_s)) <= len(self.time_s):
            cause = 'no column is headed "node", but the times repeat as if the rows came from several nodes.'
            setting = self._keys_at.setting("node")
            mend = f"Say which column names them: set {setting}. For one node's readings, set node = false."
            raise InputError(self._label, cause, mend)
        return timeline

    def records(self) -> list[Record]:
        """Of the files that are each taken for a node."""
        order = np.argsort(self.node, kind="stable")
        by_node = zip(self.nodes, np.split(order, np.cumsum(np.bincount(self.node))), strict=False)
        timed = ((name, rows[np.argsort(self.time_s[rows], kind="stable")]) for name, rows in by_node if len(rows))
        return [
            Record(self.own_nodes[name], name, self.time_s[rows], self.numbers[rows, 0])
            for name, rows in timed
            if name in self.own_nodes
        ]

    def put_in_order(self) -> None:
        """By time. After this, `column` no longer goes with the rows."""
        if (self.time_s[1:] >= self.time_s[:-1]).all():
            rows: NDArray[Any] = np.arange(len(self.node), dtype=np.int32)
        else:
            self._take(rows := np.argsort(self.time_s, kind="stable"))
        keep = one_value_each_instant(
            self.column, rows, self.node, self.time_s, self.numbers, self._keys, self._keys_at
        )
        if keep is not None:
            merged = counted(int((~keep).sum()), "reading")
            self.notes.append(f"{merged} had the time of another. Each time has the {self._keys.same_time} of its own.")
            self._take(keep)

    def _take(self, rows: NDArray[Any]) -> None:
        self.node, self.numbers, self.time_s = self.node[rows], self.numbers[rows], self.time_s[rows]


def _refuse_second_rows(column: Column, node: NDArray[Any], is_named_by_file: bool, keys_at: KeyPlace) -> None:
    if (again := pd.Series(node).duplicated()).any():
        row = int(again.argmax())
        raise column.error(
            row,
            f"node {quoted(column.text(row))} has a second reading, and without times a node has exactly one."
            + ' No column is headed "node", so the file is one node.' * is_named_by_file,
            f"Name the column of {'nodes as node, or that of ' * is_named_by_file}times as "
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


def _notes(readings: Readings, counts: Ints, times: list[str], skipped: list[str]) -> list[str]:
    files = readings.sources[0].name if len(readings.sources) == 1 else counted(len(readings.sources), "file")
    each = f" ({counts.min():,} to {counts.max():,} each)" if counts.min() < counts.max() else ""
    columns = readings.columns()
    ranges = [f"{quoted(name)} {np.nanmin(cells):.6g} to {np.nanmax(cells):.6g}" for name, cells in columns[:6]]
    notes = [
        f"Readings: {counted(len(readings.value), 'row')} of {counted(len(counts), 'node')}{each} from {files}.",
        *times,
        f"Range: {'; '.join(ranges)}{'; ...' if len(columns) > 6 else '.'}",
    ]
    if skipped:
        notes.append(f"Skipped: {'; '.join(skipped)}.")
    if readings.nodes_without_rows:
        notes.append(f"Nodes with no reading left: {listed_in_quotes(readings.nodes_without_rows, 10)}.")
    return notes
