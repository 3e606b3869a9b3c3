"""Checks that each node's rows are one series: of one quantity, with one value for each instant."""

import re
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

_QUANTITY = re.compile(r"(?i)(?<![a-z])(temp|hum|rh\b|press|co2|lux|illum|volt|batt|rssi|moist|dew|pm.?2|pm.?10|wind)")
_SURE_KIND = re.compile(r"_field|quantity|measurand|parameter|metric")


def refuse_mixed_kinds(
    kind: Column, node: NDArray[Any], value: Floats, time_s: Floats | None, keys: ReadingsKeys, keys_at: KeyPlace
) -> None:
    """`kind` is a column such as InfluxDB's _field. Its heading or cells show that, or with `time_s` the values."""
    codes, texts = kind.distinct()
    merged, cells = pd.factorize(np.array([text.strip() for text in texts], dtype=object))
    if len(named := [cell for cell in cells if cell]) < 2:
        return
    heading = folded(kind.name)
    is_unit = UNIT_HEADING.fullmatch(heading) and any(map(UNIT.fullmatch, cells))  # A unit may be a device too.
    is_same_at_all = is_unit or _SURE_KIND.fullmatch(kind.name.lower())
    kinds = pd.Series(np.where(cells == "", np.nan, np.arange(len(cells))).astype(np.float32)[merged][codes])
    first = kinds.groupby(np.zeros_like(node) if is_same_at_all else node).transform("first")
    if not (unlike := (kinds != first) & kinds.notna()).any():
        return
    quantities = {found[1].lower() for cell in named if (found := _QUANTITY.search(cell))}
    is_named = KIND_HEADING.fullmatch(heading) or len(quantities) > 1
    if is_named or (time_s is not None and _lie_apart(kinds.to_numpy(), node, value, time_s, unlike)):
        row, name = int(unlike.argmax()), re.sub(r"^column (?=\d+$)", "", kind.name)
        cause = f"the readings are of several kinds: the column {quoted(kind.name)} has {listed_in_quotes(named, 6)}."
        one, every = (where_also(keys, name, cell) for cell in (cells[int(first[row])], list(cells)))
        mend = f"Choose one, like {keys_at.setting(one)}. " + or_nodes(name, keys) * (not is_named)
        mend += f"If all are one quantity, set {every}." * (len(named) < 9)
        raise kind.error(row, cause, mend.strip())


def _lie_apart(
    kinds: NDArray[Any], node: NDArray[Any], value: Floats, time_s: Floats, unlike: "pd.Series[bool]"
) -> bool:
    """Whether two kinds of a node have values far apart, and take turns or are listed one after the other."""
    for number in pd.unique(node[unlike.to_numpy()])[:5]:
        own = node == number
        rows = pd.DataFrame({"kind": kinds[own], "value": value[own], "time": time_s[own]}).dropna()
        by_kind = rows.groupby("kind")
        low, high, count = by_kind["value"].agg(["min", "max", "count"]).sort_values("min").to_numpy(np.float64).T
        changes = (rows["kind"].diff() != 0).sum()
        is_at_once = by_kind["time"].min().max() <= by_kind["time"].max().min()
        is_regular = changes > 0.8 * len(rows) or (changes == len(count) and is_at_once)
        widest = np.maximum((high - low)[1:], (high - low)[:-1])
        if is_regular and count.min() > 1 and (low[1:] - high[:-1] > widest).any():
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
