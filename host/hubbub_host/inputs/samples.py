"""The cells of one readings file, in long or wide form, as columns of samples."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from hubbub_host.base.errors import InputError
from hubbub_host.base.limits import NODES_MAX
from hubbub_host.base.wording import quoted
from hubbub_host.inputs.column import Column, Line
from hubbub_host.inputs.keys import ReadingsKeys, as_list, as_toml
from hubbub_host.inputs.layout import Row, is_value
from hubbub_host.inputs.names import (
    INDEX_HEADING,
    KIND_HEADING,
    NODE_HEADING,
    folded,
    is_statistic,
    node_name,
    without_unit,
)
from hubbub_host.inputs.numbers import labelled
from hubbub_host.inputs.table import Choice, InputTable
from hubbub_host.inputs.totals import summing_columns

_TIME_HEADING = re.compile(r"time(s|ms|stamp)?|date(time)?|millis|index")


@dataclass(frozen=True)
class Samples:
    node: Column
    numbers: list[Column]  # The quantities, then the regressors.
    times: list[Column]
    named_by_file: bool = False
    kinds: list[Column] = field(default_factory=list)  # Unused columns that may say what each row measures.
    sums: list[str] = field(default_factory=list)  # Nodes whose column is the sum or the mean of the others.
    short_rows: list[tuple[str, InputError]] = field(default_factory=list)  # Each is an error, unless its node goes.


def sought_headings(keys: ReadingsKeys) -> list[list[str]]:
    if keys.wide:
        references = [*as_list(keys.time), *([] if keys.wide is True else keys.wide)]
    else:
        references = [keys.node or "node", *as_list(keys.value), *keys.regressors, *as_list(keys.time)]
    return [[reference] for reference in [*references, *keys.where] if isinstance(reference, str)]


def long_form(
    table: InputTable, keys: ReadingsKeys, file_node: str, where: dict[int, Choice], *, only_file: bool
) -> Samples:
    hint = " If each node has a column of its own, set wide = true." if keys.value == "value" else ""
    numbers = [table.require("value", reference, hint=hint) for reference in as_list(keys.value)]
    numbers += [table.require("regressors", regressor) for regressor in keys.regressors]
    times = [table.require("time", reference) for reference in as_list(keys.time)]
    node = _node_column(table, keys, [*numbers, *times], where, only_file)
    _refuse_reuse(table, node, numbers, len(as_list(keys.value)), times)
    unused = sorted(set(range(len(table.headings))) - {node, *numbers, *times, *where})
    kinds = [i for i in unused if _may_name_kinds(table, i, keys)]
    kinds = sorted(kinds, key=lambda index: not KIND_HEADING.fullmatch(folded(table.headings[index])))[:4]

    def is_row(row: Row) -> bool:
        """A last line that begins with Total may be a node's, which its number or the other files will show."""
        needed = [numbers[0], *times]
        is_complete = len(row) > max(needed) and all(is_value(labelled(row[index])[1]) for index in needed)
        return is_complete and node is not None and not any(row[:node]) and is_statistic(row[node])

    short: list[tuple[Row, InputError]] = []
    columns = table.read(as_list(node), numbers, times, labels=kinds, where=where, is_row=is_row, short_rows=short)
    if short and node is None:
        raise short[0][1]
    value = columns[numbers[0]]
    return Samples(
        Column("node", np.zeros(len(value.cells), np.int32), value.place, (file_node,))
        if node is None
        else columns[node],
        [columns[index] for index in numbers],
        [columns[index] for index in times],
        named_by_file=node is None,
        kinds=[columns[index] for index in kinds],
        short_rows=[(node_name("".join(row[node or 0 :][:1])), error) for row, error in short],
    )


def _may_name_kinds(table: InputTable, index: int, keys: ReadingsKeys) -> bool:
    cells = table.sample(index)
    if KIND_HEADING.fullmatch(folded(table.headings[index])):
        return not table.holds_numbers(index)
    is_few = 0 < len(set(cells)) <= min(8, max(2, len(cells) / 2))
    return is_few and not keys.regressors and table.is_label(index, cells[0])


def _refuse_reuse(table: InputTable, node: int | None, numbers: list[int], quantities: int, times: list[int]) -> None:
    uses = [("node", node), *(("value", index) for index in numbers[:quantities])]
    uses += [("regressors", index) for index in numbers[quantities:]]
    uses += [("time", at) for at in times if at not in numbers[quantities:]]  # A trend over time is a valid regressor.
    keys_by_column: dict[int, str] = {}
    for key, index in uses:
        if index in keys_by_column:
            cause = f"the column {quoted(table.name(index))} is already in use for {keys_by_column[index]}."
            raise table.keys_at.error(key, cause, "Name each column once.")
        if index is not None:
            keys_by_column[index] = key


def _node_column(
    table: InputTable, keys: ReadingsKeys, used: list[int], where: dict[int, Choice], only_file: bool
) -> int | None:
    if keys.node is False:
        return None
    if keys.node is not None:
        return table.require("node", keys.node)
    if (index := table.find(["node"])) is not None:
        return index
    # Several nodes' rows must not pass for one node's because the key was forgotten.
    unused = sorted(set(range(len(table.headings))) - set(used))
    likely = [i for i in unused if _may_name_nodes(table, i, where) or (only_file and not any(table.headings))]
    if likely:
        choices = " or ".join(f"node = {as_toml(table.reference(index))}" for index in likely[:6])
        raise InputError(
            table.header_place,
            'no column is headed "node", but the rows may come from several nodes.',
            f"Say which column names them: set {table.keys_at.setting(choices)}. "
            "If the file holds one node's readings, set node = false.",
        )
    return None


def _may_name_nodes(table: InputTable, index: int, where: dict[int, Choice]) -> bool:
    heading, cells = folded(table.headings[index]), table.sample(index)
    counts_rows = heading == "id" and table.counts_rows(index)  # As in a database.
    return bool(cells and NODE_HEADING.fullmatch(heading)) and not counts_rows and table.varies(index, where)


def wide_form(table: InputTable, keys: ReadingsKeys, where: dict[int, Choice]) -> Samples:
    times = [table.require("time", reference) for reference in as_list(keys.time)]
    chosen = wide_columns(table, keys, where)
    names = [node_name(table.headings[index]) or str(number) for number, index in enumerate(chosen, 1)]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(table.header_place, f"two columns are headed {quoted(twice)}.", "Give each node one column.")
    columns = table.read([], chosen, times, where=where)
    units = {index: unit for index in chosen if (unit := columns[index].stated_unit())}
    if len(set(units.values())) > 1:
        one, other = sorted({unit: index for index, unit in reversed(units.items())}.values())[:2]
        cause = f"{quoted(table.name(one))} is in {units[one]}, but {quoted(table.name(other))} is in {units[other]}."
        alike = as_toml([table.reference(index) for index in units if units[index] == units[one]])
        mend = f"Convert them to one unit, or list the columns of one: {table.keys_at.setting(f'wide = {alike}')}."
        raise InputError(table.header_place, cause, mend)
    row_place, values = columns[chosen[0]].place, np.column_stack([columns.pop(index).cells for index in chosen])

    def place(sample: int) -> Line:
        return row_place(sample // len(chosen))

    return Samples(
        Column("node", np.tile(np.arange(len(names), dtype=np.int32), len(values)), place, ("\0".join(names),)),
        [Column("value", values.ravel(), place, unit=next(iter(units.values()), ""))],
        [replace(columns[index], cells=np.repeat(columns[index].cells, len(chosen)), place=place) for index in times],
        sums=summing_columns(values, names) if keys.wide is True else [],
    )


def _holds_only_words(table: InputTable, index: int) -> bool:
    """A column that only begins with an undeclared marker may still be a node's."""
    if not (cells := table.sample(index)) or any(re.search(r"\d", cell) for cell in cells):
        return False
    return not any(is_value(labelled(cell)[1]) for cell in table.read([index], [])[index].distinct()[1])


def wide_columns(table: InputTable, keys: ReadingsKeys, where: dict[int, Choice]) -> list[int]:
    if isinstance(keys.wide, list):
        return list(dict.fromkeys(table.require("wide", reference) for reference in keys.wide))
    used = {*where, *(table.require("time", reference) for reference in as_list(keys.time))}
    chosen = [i for i, name in enumerate(table.headings) if i not in used and (name or not table.has_headings)]
    headings = {index: without_unit(table.headings[index]) for index in chosen if table.headings[index]}
    counters = [i for i, name in headings.items() if INDEX_HEADING.fullmatch(name) and table.counts_rows(i)]
    remarks = [index for index in headings if _holds_only_words(table, index)]
    if others := [i for i, name in headings.items() if _TIME_HEADING.fullmatch(name) or i in (*counters, *remarks)]:
        cause = f"the column {quoted(table.name(others[0]))} of {table.label} would be read as a node."
        rest = as_toml([table.reference(index) for index in chosen if index not in others])
        mend = f"If it holds the times, name it with the key time. Or list the nodes' columns: wide = {rest}."
        raise table.keys_at.error("wide", cause, mend)
    if not 0 < len(chosen) <= NODES_MAX:
        cause = f"the table has {len(chosen):,} columns of nodes, and the limit is {NODES_MAX:,}."
        raise InputError(table.label, cause, f"List the nodes' columns as {table.keys_at.setting('wide')}.")
    return chosen
