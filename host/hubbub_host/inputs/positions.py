"""Where the nodes are, still or over time, in metres: from plane coordinates or from latitude and longitude."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.errors import InputError
from hubbub_host.base.tracks import Tracks
from hubbub_host.base.wording import counted, quoted, rounded
from hubbub_host.inputs.column import Column
from hubbub_host.inputs.contents import Playing, Positions
from hubbub_host.inputs.coordinates import HEADINGS, PositionColumns
from hubbub_host.inputs.globe import projected
from hubbub_host.inputs.keys import KeyPlace, LinksKeys, TableKeys, TimeKeys, as_list
from hubbub_host.inputs.names import index_nodes, is_total
from hubbub_host.inputs.paths import one_file
from hubbub_host.inputs.table import InputTable, TableRequest, open_table
from hubbub_host.inputs.times import Timeline, has_time
from hubbub_host.inputs.totals import summarises

_TIME_HEADINGS = ("datetime", "time_s", "time_ms", "time", "timestamp", "t", "seconds")


def read_positions(
    keys: LinksKeys,
    scenario: Path,
    readings: Playing | None = None,
    known: Collection[str] = (),
    known_as: str = "",
    *,
    unit_matters: bool = True,
) -> Positions:
    """Nodes whose coordinates are missing have no position. Tracks keep in step with `readings` of the same period.

    `known` are the nodes that the scenario's other files name, under the heading `known_as`.
    """
    keys_at = KeyPlace(scenario, "network")
    assert keys.positions is not None
    given = {role: getattr(keys, f"{role}_column") for role in HEADINGS}
    sought = [[given[role]] if isinstance(given[role], str) else usual for role, usual in HEADINGS.items()]
    # The keys that describe one file's shape are the links file's, if there is one.
    own = TableKeys(missing=keys.missing, decimal=keys.decimal, encoding=keys.encoding) if keys.links else keys
    own = own.model_copy(update={"sheet": keys.positions_sheet or own.sheet})
    request = TableRequest(own, keys_at, sought, sheet_key="positions_sheet")
    table = open_table(path := one_file(keys.positions, "positions", keys_at), request)
    if keys.time_column is not None and not keys.links:
        time_at = [table.require("time_column", reference) for reference in as_list(keys.time_column)]
    else:
        found = (table.find(["date"]), table.find(_TIME_HEADINGS))
        named = {table.require(f"{role}_column", column) for role, column in given.items() if column}
        time_at = [index for index in found if index is not None and index not in named and table.sample(index)]
    columns = PositionColumns(table, keys, time_at, known, known_as)
    names, points, times = columns.read()  # The times stay text until they are needed.
    skipped, on_globe = table.body.skipped, columns.on_globe

    nodes, node = index_nodes(names)
    if on_globe and times and len(node) > len(nodes):
        points[(points == 0).all(axis=1)] = np.nan  # What a GPS receiver logs before it has a fix.
    placed = ~np.isnan(points.sum(axis=1))
    if not placed.any():
        raise InputError(table.label, "no row has both coordinates.", "Check the choice of columns.")
    if (nameless := placed & (node < 0)).any():
        raise names.error(np.argmax(nameless), "the position has no node.", "Fill in the name, or remove the row.")
    skipped += [f"{counted(int((~placed).sum()), 'row')} with no position"] * (not placed.all())
    for total in (index for index, name in enumerate(nodes) if is_total(name) and name not in known):
        is_own = node == total
        if all(summarises(nodes[total], pd.Series(axis[is_own]), pd.Series(axis[~is_own])) for axis in points.T):
            placed &= ~is_own
            skipped.append(f"{quoted(nodes[total])}, which sums up the other nodes")
    names, node, points = names.where(placed), node[placed], points[placed]
    if unit_matters:
        columns.refuse_doubtful_unit(points, node, names)
    if on_globe:
        points = projected(*np.radians(points.T))
    present, first_rows, node = np.unique(node, return_index=True, return_inverse=True)
    nodes, elsewhere = [nodes[index] for index in present], (points != points[first_rows][node]).any(axis=1)
    asks_for_times = not keys.links and keys.model_fields_set & {"time_column", *TimeKeys.model_fields}
    read = Positions({}, path)
    if times and (elsewhere.any() or asks_for_times):  # A survey may date its rows, and still place each node once.
        times = [
            (table.style.parse(column, index) if table.holds_numbers(index) else column).where(placed)
            for index, column in zip(time_at, times, strict=True)
        ]
        read.tracks = _tracks(times, names, node, points, table, keys, read, readings)
    elif elsewhere.any():
        row = np.argmax(elsewhere)
        hint = 'head the column of times "time"' if keys.links else "name the column of times in time_column"
        cause = f"node {quoted(nodes[node[row]])} has a second position."
        raise names.error(row, cause, f"Keep one row for it or, if it moves, {hint}.")
    at_start = read.tracks.at(0) if read.tracks else points[first_rows]
    read.places = {name: (x, y) for name, (x, y) in zip(nodes, at_start.tolist(), strict=True)}
    width, height = map(rounded, np.ptp(points, axis=0))
    rows = f"{counted(len(points), 'row')} of " * bool(read.tracks)
    source = f"{rows}{counted(len(nodes), 'node')} from {path.name}"
    read.notes.insert(0, f"Positions: {source}, within {width} by {height} m. {columns.described()}")
    read.notes += [f"Skipped: {'; '.join(skipped)}."] * bool(skipped)
    return read


def _tracks(
    times: list[Column],
    names: Column,
    node: Ints,
    points: Floats,
    table: InputTable,
    keys: LinksKeys,
    read: Positions,
    readings: Playing | None,
) -> Tracks:
    """Adds notes to `read`. A node that stands still may have one row without a time."""
    timed = has_time(times, table.style.markers)
    if (wrong := ~timed & ((np.bincount(node)[node] > 1) | ~timed.any())).any():
        raise times[0].error(np.argmax(wrong), "the row has no time.", "Fill it in, or remove the row.")
    timeline = Timeline([column.where(timed) for column in times], node[timed], keys, table.keys_at, readings)
    time_s = np.zeros(len(node))
    time_s[timed] = timeline.run_s
    order = np.lexsort((time_s, node))
    # Rows before the window say where a node comes from, and the first after it where the node is going.
    is_first = np.diff(node[order], prepend=-1) > 0
    order = order[is_first | np.roll(time_s[order] < timeline.end_s, 1)]
    rows = np.column_stack([time_s, node, points])[order]
    same = np.diff(rows, axis=0, prepend=np.nan) == 0
    again = same[:, :2].all(axis=1)
    if (torn := again & ~same.all(axis=1)).any():
        row = order[np.argmax(torn)]
        cause = f"node {quoted(names.text(row))} has a second position for the same time."
        raise names.error(row, cause, "Keep one of the rows, or give the times more digits.")
    count = int(node.max()) + 1
    rows = rows[~again]
    read.notes.append(timeline.note)
    read.times_as = timeline.written_as
    tracks = Tracks(count, rows)
    return tracks if timeline.end_s == np.inf else tracks.between(0, timeline.end_s)
