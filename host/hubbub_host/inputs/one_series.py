"""Checks that each node's rows are one series: of one quantity, with one value for each instant."""

import re
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.wording import listed_in_quotes, quoted
from hubbub_host.inputs.column import Column
from hubbub_host.inputs.keys import KeyPlace, ReadingsKeys, as_list, as_toml
from hubbub_host.inputs.layout import UNIT
from hubbub_host.inputs.names import KIND_HEADING, UNIT_HEADING, folded
from hubbub_host.inputs.where import or_nodes, telling_apart, where_also


def refuse_mixed_kinds(kind: Column, node: NDArray[Any], value: Floats, keys: ReadingsKeys, keys_at: KeyPlace) -> None:
    """`kind` is a column such as InfluxDB's _field. A unit must also be the same at all nodes."""
    codes, texts = kind.distinct()
    merged, cells = pd.factorize(np.array([text.strip() for text in texts], dtype=object))
    kinds = pd.Series(merged[codes]).where((cells != "")[merged[codes]])
    heading = folded(kind.name)
    is_unit = UNIT_HEADING.fullmatch(heading) and any(map(UNIT.fullmatch, cells))  # A unit may be a device too.
    first = kinds.groupby(np.zeros_like(node) if is_unit else node).transform("first")
    unlike = (kinds != first) & kinds.notna()
    if unlike.any() and (KIND_HEADING.fullmatch(heading) or _take_turns(kinds, node, value)):
        row, named = int(unlike.argmax()), [cell for cell in cells if cell]
        cause = f"the readings are of several kinds: the column {quoted(kind.name)} has {listed_in_quotes(named, 6)}."
        name = re.sub(r"^column (?=\d+$)", "", kind.name)
        one, every = (where_also(keys, name, cell) for cell in (cells[int(first[row])], list(cells)))
        mend = f"Choose one, like {keys_at.setting(one)}. "
        mend += or_nodes(name, keys) * (not KIND_HEADING.fullmatch(heading))
        mend += f"If all are one quantity, set {every}." * (len(named) < 9)
        raise kind.error(row, cause, mend.strip())


def _take_turns(kinds: "pd.Series[float]", node: NDArray[Any], value: Floats) -> bool:
    """Whether a node's first rows go from kind to kind, and two kinds' values lie far apart."""
    rows = pd.DataFrame({"node": node[:5000], "kind": kinds[:5000], "value": value[:5000]}).dropna()
    for _, own in islice(rows.groupby("node"), 20):
        spans = own.groupby("kind")["value"].agg(["min", "max", "count"]).sort_values("min").to_numpy()
        is_even = spans[:, 2].min() > 1 and (own["kind"].diff() != 0).mean() > 0.8
        widths = spans[:, 1] - spans[:, 0]
        if is_even and (spans[1:, 0] - spans[:-1, 1] > np.maximum(widths[1:], widths[:-1])).any():
            return True
    return False


def _repeats(cells: NDArray[Any]) -> NDArray[np.bool_]:
    return np.append(False, cells[1:] == cells[:-1])


def one_value_each_instant(
    column: Column,
    rows: Ints,
    node: NDArray[Any],
    time_s: Floats,
    numbers: Floats,
    keys: ReadingsKeys,
    keys_at: KeyPlace,
) -> NDArray[np.bool_] | None:
    """Which rows to keep, if `same_time` merges any. It writes their values into `numbers`.

    The arrays are in the order of time, and `rows` are their places in `column`.
    """
    if not _repeats(time_s).any():
        return None
    order = np.argsort(node, kind="stable")
    again = _repeats(time_s[order]) & _repeats(node[order])
    if not again.any():
        return None
    is_shared = again | np.r_[again[1:], False]
    shared, quantities = order[is_shared], len(as_list(keys.value))
    # Rows of a regression that differ in their regressors are different samples.
    by = [np.cumsum(~again[is_shared]), *numbers[shared, quantities:].T]
    groups = pd.DataFrame(numbers[shared, :quantities]).groupby(by)
    if keys.same_time:
        numbers[shared, :quantities] = groups.transform(keys.same_time).to_numpy()
        keep = np.ones(len(node), dtype=bool)
        keep[shared[groups.cumcount().to_numpy() > 0]] = False
        return keep
    values, firsts = numbers[shared, :quantities], groups.transform("first").to_numpy()
    if not (differs := (values != firsts) & ~np.isnan(values)).any():
        return None
    at, quantity = np.unravel_index(np.argmax(differs), differs.shape)
    group = groups.ngroup().to_numpy()
    earlier = np.argmax((group == group[at]) & ~np.isnan(values[:, quantity]))
    first_row, row = rows[shared[[earlier, at]]].tolist()
    first, second = column.place(first_row), column.place(row)
    advice = telling_apart(first, second, keys, keys_at)
    if not advice and (keys.regressors or (keys.per_node == "mean" and 10 * differs.sum() < len(node))):
        return None  # A fit takes every row, and so does a mean.
    between = (node == node[shared[at]]) & (rows > first_row) & (rows < row)
    if not advice and (time_s[between] > time_s[shared[at]]).any():
        advice = f"If the clock started again or was put back, set {keys_at.setting('clock_restarts = true')}. "
    cause = (
        f"node {quoted(column.text(row))} has two values for one time: {values[at, quantity]:.10g} here, "
        f"and {firsts[at, quantity]:.10g} at {first.seen_from(second)}."
    )
    choices = " or ".join(f"same_time = {as_toml(how)}" for how in ("mean", "first", "last"))
    raise column.error(row, cause, f"{advice}If both are readings of that time, set {keys_at.setting(choices)}.")
