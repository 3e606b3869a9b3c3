"""Links from an edge list, or from a trace in which they vary over time."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from hubbub_host.base.errors import InputError
from hubbub_host.base.wording import counted, quoted
from hubbub_host.inputs.column import Column, joined
from hubbub_host.inputs.contents import Links
from hubbub_host.inputs.keys import KeyPlace, LinksKeys, TimeKeys, as_list
from hubbub_host.inputs.layout import Row
from hubbub_host.inputs.matrix import read_matrix
from hubbub_host.inputs.names import index_nodes, is_statistic, node_name
from hubbub_host.inputs.paths import one_file
from hubbub_host.inputs.table import InputTable, TableRequest, open_table
from hubbub_host.inputs.times import Timeline, has_time
from hubbub_host.inputs.trace import burst_gap_s, play, with_late_links_down, with_missed_bursts

_HEADINGS = {
    "from": ("from", "src", "source", "sender", "tx"),
    "to": ("to", "dst", "destination", "target", "receiver", "rx"),
    "delivery": ("delivery", "pdr", "prr", "probability"),
    "weight": ("weight", "weights"),
    "time": ("datetime", "time_s", "time", "timestamp"),
}


def read_links(keys: LinksKeys, scenario: Path, known: Collection[str] = ()) -> Links:
    """`known` are the nodes that the readings name."""
    keys_at = KeyPlace(scenario, "network")
    assert keys.links is not None
    path = one_file(keys.links, "links", keys_at)
    given = {role: getattr(keys, f"{role}_column") for role in _HEADINGS}
    sought = [[given[role]] if isinstance(given[role], str) else usual for role, usual in _HEADINGS.items()]
    table = open_table(path, TableRequest(keys, keys_at, sought))
    is_edge_list = any(given.values()) or keys.columns or table.layout.found > 1
    matrix = None if is_edge_list else read_matrix(table, known)
    columns, times = (matrix, []) if matrix else _read_columns(table, keys, known)
    nodes, ends = index_nodes(joined([columns["from"], columns["to"]]))
    rows = pd.DataFrame(dict(zip(("from", "to"), ends.reshape(2, -1).astype(np.int64), strict=True)))
    for role in ("delivery", "weight", "channel"):
        if role in columns:
            marked = np.isin(columns[role].cells, table.style.markers.numbers)
            rows[role] = np.where(marked, np.nan, columns[role].cells)
    if "delivery" not in rows:
        rows["delivery"] = 1.0
    elif "%" in columns["delivery"].name and (rows["delivery"] > 1).any():
        rows["delivery"] /= 100
    skipped = table.body.skipped
    rows = _checked(rows, columns, skipped)
    rows = _on_channels(rows, keys, keys_at, skipped)
    if rows.empty:
        cause = f"no link is left. Skipped: {'; '.join(skipped)}."
        raise InputError(table.label, cause, "Check the choice of columns.")

    links = Links(nodes, {}, sources=[path])
    if "weight" in rows:
        links.weight = _by_pair(_one_each(rows, "weight", nodes, columns["weight"]), "weight", nodes)
    if loops := int((rows["from"] == rows["to"]).sum()):
        rows = rows[rows["from"] != rows["to"]]
        if links.weight is None and not matrix:
            skipped.append(f"{counted(loops, 'row')} from a node to itself")
    # A survey may date its rows and still measure each link once.
    dated_survey = (
        bool(times)
        and times[0].is_text
        and not burst_gap_s(table.preamble)
        and not keys.model_fields_set & {"time_column", *TimeKeys.model_fields} - {"speed"}
        and not rows.duplicated(["from", "to"]).any()
    )
    if times and not dated_survey and not rows.empty:
        rows = _from_trace(rows, times, table, keys, links)
    else:
        rows = _mean(rows) if "channel" in rows else _one_each(rows, "delivery", nodes, columns["from"])
    links.delivery = _by_pair(rows[rows["delivery"] > 0], "delivery", nodes)
    shares = links.delivery.values()
    spread = f", delivery {min(shares):.3g} to {max(shares):.3g}" if shares else ""
    count = counted(len(shares), "directed link") + (" at the start" if links.changes else "")
    weighted = ", with weights" if links.weight else ""
    links.notes.insert(0, f"Links: {count} among {counted(len(nodes), 'node')}{spread}{weighted}, from {path.name}.")
    if matrix:
        links.notes.append("The file is a matrix, in which each row's node sends to each column's.")
    if skipped:
        links.notes.append(f"Skipped: {'; '.join(skipped)}.")
    return links


def _read_columns(table: InputTable, keys: LinksKeys, known: Collection[str]) -> tuple[dict[str, Column], list[Column]]:
    """The columns by role, and those of the times."""
    by_position = not table.has_headings and len(table.headings) <= 3
    indices: dict[str, int] = {}
    for position, role in enumerate(("from", "to", "delivery", "weight"), 1):
        given = getattr(keys, f"{role}_column")
        if given is False or (given is None and role == "weight" and table.find(_HEADINGS[role]) is None):
            continue
        if given is None and by_position and position <= len(table.headings):
            given = position
        hint = " If every listed link always delivers, set delivery_column = false." if role == "delivery" else ""
        hint += " A matrix needs a row and a column for each node." * (role == "from")
        index = table.require(f"{role}_column", given, _HEADINGS[role], hint=hint)
        if index in [other for used, other in indices.items() if used != "delivery"]:
            cause = f"the column {quoted(table.name(index))} is already in use."
            mend = "Name each of from_column, to_column and delivery_column."
            raise table.keys_at.error(f"{role}_column", cause, mend)
        indices[role] = index
    if (channel := table.find(["channel"])) is not None and table.holds_numbers(channel):
        indices["channel"] = channel
    if keys.time_column is not None:
        times = [table.require("time_column", reference) for reference in as_list(keys.time_column)]
    else:
        found = (table.find(["date"]), table.find(_HEADINGS["time"]))
        times = [index for index in found if index is not None and table.sample(index)]
    texts = [indices["from"], indices["to"], *(index for index in times if not table.holds_numbers(index))]
    numbers = [index for index in {*indices.values(), *times} if index not in texts]

    def is_row(row: Row) -> bool:
        """A last line that begins with Total is a link, if Total is a node elsewhere."""
        label = node_name(next(filter(None, row), ""))
        if not is_statistic(label) or len(row) <= max(texts[:2]) or not all(row[index] for index in texts[:2]):
            return False
        return label in known or label in index_nodes(joined(list(table.read(texts[:2], []).values())))[0]

    columns = table.read(texts, numbers, percentages=True, is_row=is_row)
    return {role: columns[index] for role, index in indices.items()}, [columns[index] for index in times]


def _checked(rows: pd.DataFrame, columns: dict[str, Column], skipped: list[str]) -> pd.DataFrame:
    """Refuses rows that are wrong, and drops those with no measurement."""

    def refuse(wrong: "pd.Series[bool]", role: str, cause: str, mend: str) -> None:
        if wrong.any():
            row = int(rows.index[wrong][0])
            raise columns["from"].error(row, cause.format(rows[role][row]), mend)

    if "weight" in rows:  # A self-loop needs no radio.
        rows.loc[(rows["from"] == rows["to"]) & rows["weight"].notna(), "delivery"] = 1.0
    if unmeasured := int(rows["delivery"].isna().sum()):
        skipped.append(f"{counted(unmeasured, 'row')} with no delivery")
        rows = rows[rows["delivery"].notna()]
    for end in ("from", "to"):
        refuse(rows[end] < 0, end, f'the link has no "{end}" node.', "Fill in the name, or remove the row.")
    mend = "Give the chance that one attempt arrives, as 0.85 or 85%, or put (%) after the column's heading."
    refuse(~rows["delivery"].between(0, 1), "delivery", "the delivery {:g} is not between 0 and 1.", mend)
    if "weight" in rows:
        weights = rows["weight"]
        refuse(weights.isna(), "weight", "the link has no weight.", "Fill it in: 0 for a link that is not polled.")
        refuse(weights < 0, "weight", "the weight {:g} is negative.", "Give weights of 0 or more.")
    return rows


def _on_channels(rows: pd.DataFrame, keys: LinksKeys, keys_at: KeyPlace, skipped: list[str]) -> pd.DataFrame:
    if keys.trace_channels is None:
        return rows
    chosen = as_list(keys.trace_channels)
    present = sorted(rows["channel"].dropna().unique()) if "channel" in rows else []
    if absent := [channel for channel in chosen if channel not in present]:
        mend = f"Choose among {', '.join(f'{c:g}' for c in present)}." if present else "Remove trace_channels."
        raise keys_at.error("trace_channels", f"the links file has no row on channel {absent[0]}.", mend)
    wanted = rows["channel"].isin(chosen)
    if not wanted.all():
        skipped.append(f"{counted(int((~wanted).sum()), 'row')} on other channels")
    return rows[wanted]


def _by_pair(rows: pd.DataFrame, role: str, nodes: list[str]) -> dict[tuple[str, str], float]:
    rows = rows.sort_values(["from", "to"])
    return {(nodes[a], nodes[b]): value for a, b, value in zip(rows["from"], rows["to"], rows[role], strict=True)}


def _one_each(
    rows: pd.DataFrame, role: str, nodes: list[str], column: Column, instant: Collection[str] = ()
) -> pd.DataFrame:
    """Without copies of rows. In a trace, the columns `instant` tell a link's measurements apart."""
    by = ["from", "to", *instant]
    rows = rows.drop_duplicates([*by, role])
    if (again := rows.duplicated(by)).any():
        row = int(rows.index[again][0])
        sender, receiver = rows["from"][row], rows["to"][row]
        earlier = int(rows.index[(rows[by] == rows.loc[row, by]).all(axis=1)][0])
        link = f"the link from {quoted(nodes[sender])} to {quoted(nodes[receiver])}"
        there = column.place(earlier).seen_from(column.place(row))
        values = f"{rows[role][row]:g} here, and {rows[role][earlier]:g} on {there}"
        hint = " If the links vary over time, set time_column." if role == "delivery" else ""
        if instant:
            values, hint = f"{values}, for one time", ' For the mean of all rows of each link, set trace = "mean".'
        raise column.error(row, f"{link} has the {role} {values}.", f"Keep one of the rows.{hint}")
    return rows


def _mean(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby(["from", "to"])["delivery"].mean().reset_index()


def _from_trace(
    rows: pd.DataFrame, times: list[Column], table: InputTable, keys: LinksKeys, links: Links
) -> pd.DataFrame:
    """The links at time 0. Adds the later changes, and notes, to `links`."""
    keep = np.zeros(len(times[0].cells), dtype=bool)
    keep[rows.index] = True
    if (untimed := keep & ~has_time(times, table.style.markers)).any():
        raise times[0].error(np.argmax(untimed), "the row has no time.", "Fill it in, or remove the row.")
    pairs = (rows["from"] * len(links.nodes) + rows["to"]).to_numpy()
    if "channel" in rows:  # A trace may list one channel after the other.
        pairs = rows.groupby(["from", "to", "channel"], dropna=False).ngroup().to_numpy()
    timeline = Timeline([column.where(keep) for column in times], pairs, keys, table.keys_at)
    links.times_as = timeline.written_as
    rows = rows.assign(time_s=timeline.run_s, channel=rows["channel"].fillna(0) if "channel" in rows else 0.0)
    if keys.trace == "mean":
        links.notes.append(f"Each link is the mean of its rows, of which there are {timeline.inside.sum():,} in all.")
        return _mean(rows[timeline.inside])
    channels = rows["channel"].nunique()
    averaged = f", averaged over {channels} channels" if channels > 1 else ""
    links.notes += [timeline.note, f"The links follow {counted(int(timeline.inside.sum()), 'measurement')}{averaged}."]
    rows = rows[timeline.inside | (timeline.run_s < 0)]  # What was measured before the window holds at its start.
    if not (gap_s := burst_gap_s(table.preamble)):  # A K7 trace may have two bursts within one second.
        _one_each(rows, "delivery", links.nodes, times[0], ["channel", "time_s"])
    if gap_s and (rows["delivery"] > 0).all():
        rows = with_missed_bursts(rows, gap_s / keys.speed)
    initial, changes = play(with_late_links_down(rows, scripted=timeline.start is None))
    names = np.array(links.nodes, dtype=object)
    senders, receivers = names[changes["from"]], names[changes["to"]]
    links.changes = list(zip(changes["time_s"].tolist(), senders, receivers, changes["delivery"].tolist(), strict=True))
    return initial
