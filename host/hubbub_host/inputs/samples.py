"""The cells of one readings file, in long or wide form, as columns of samples."""

import re
from dataclasses import dataclass

import numpy as np

from hubbub_host.base.errors import InputError
from hubbub_host.base.limits import NODES_MAX, ROWS_MAX
from hubbub_host.base.wording import quoted
from hubbub_host.inputs.column import Column
from hubbub_host.inputs.keys import ReadingsKeys, as_list
from hubbub_host.inputs.names import folded, matching, node_name
from hubbub_host.inputs.table import InputTable, too_many_rows

_NODE_HEADING = re.compile(
    r"(node|mote|sensor|station|device|board|site|location|room|logger|knoten|capteur)s?-?(id|name|no|nr|number)?"
    r"|id|name|mac|address|numersta"
)


@dataclass(frozen=True)
class Samples:
    node: Column
    numbers: list[Column]  # The quantities, then the regressors.
    times: list[Column]
    named_by_file: bool = False


def sought_headings(keys: ReadingsKeys) -> list[list[str]]:
    if keys.wide:
        references = [*as_list(keys.time), *([] if keys.wide is True else keys.wide)]
    else:
        references = [keys.node or "node", *as_list(keys.value), *keys.regressors, *as_list(keys.time)]
    return [[reference] for reference in references if isinstance(reference, str)]


def long_form(table: InputTable, keys: ReadingsKeys, file_node: str, *, only_file: bool) -> Samples:
    hint = " If each node has a column of its own, set wide = true." if keys.value == "value" else ""
    numbers = [table.require("value", reference, hint=hint) for reference in as_list(keys.value)]
    numbers += [table.require("regressors", regressor) for regressor in keys.regressors]
    times = [table.require("time", reference) for reference in as_list(keys.time)]
    node = _node_column(table, keys, [*numbers, *times], only_file)
    _refuse_reuse(table, node, numbers, len(as_list(keys.value)), times)
    columns = table.read(as_list(node), numbers, times)
    value = columns[numbers[0]]
    named = np.full(len(value.cells), file_node, dtype=object) if node is None else columns[node].cells
    return Samples(
        Column("node" if node is None else table.name(node), named, value.place),
        [columns[index] for index in numbers],
        [columns[index] for index in times],
        named_by_file=node is None,
    )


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


def _node_column(table: InputTable, keys: ReadingsKeys, used: list[int], only_file: bool) -> int | None:
    if keys.node is False:
        return None
    if keys.node is not None:
        return table.require("node", keys.node)
    if (index := table.find(["node"])) is not None:
        return index
    # Several nodes' rows must not pass for one node's because the key was forgotten.
    for index in sorted(set(range(len(table.headings))) - set(used)):
        if _may_name_nodes(table, index) or (only_file and not table.has_headings):
            example = quoted(table.headings[index]) if table.has_headings else "its number"
            raise InputError(
                table.label,
                'no column is headed "node", but the rows may come from several nodes.',
                f"Say which column names them: set {table.keys_at.setting('node')} to {example}. "
                "If the file holds one node's readings, set node = false.",
            )
    return None


def _may_name_nodes(table: InputTable, index: int) -> bool:
    heading, cells = folded(table.headings[index]), table.sample(index)
    counts_rows = heading == "id" and len(set(cells)) == len(cells)  # A database's id column never repeats.
    return _NODE_HEADING.fullmatch(heading) is not None and table.varies(index) and not counts_rows


def wide_form(table: InputTable, keys: ReadingsKeys) -> Samples:
    times = [table.require("time", reference) for reference in as_list(keys.time)]
    if isinstance(keys.wide, list):
        chosen = list(dict.fromkeys(table.require("wide", reference) for reference in keys.wide))
    else:
        chosen = [i for i, name in enumerate(table.headings) if i not in times and (name or not table.has_headings)]
        for heading in ("time", "time_s", "timestamp", "date", "datetime", "index"):
            if found := set(matching(table.headings, heading)) & set(chosen):
                cause = f"the column {quoted(table.name(found.pop()))} of {table.label} would be read as a node."
                mend = 'Name it with the key time, or list the nodes\' columns: wide = ["...", "..."].'
                raise table.keys_at.error("wide", cause, mend)
    if not 0 < len(chosen) <= NODES_MAX:
        cause = f"the table has {len(chosen):,} columns of nodes, and the limit is {NODES_MAX:,}."
        raise InputError(table.label, cause, f"List the nodes' columns as {table.keys_at.setting('wide')}.")
    if len(chosen) * table.body.text.count("\n") > ROWS_MAX:
        raise too_many_rows(table.label)
    names = [node_name(table.headings[index]) or str(number) for number, index in enumerate(chosen, 1)]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(table.label, f"two columns are headed {quoted(twice)}.", "Give each node one column.")
    columns = table.read([], chosen, times)
    row_place, rows = columns[chosen[0]].place, len(columns[chosen[0]].cells)

    def place(sample: int) -> str:
        return row_place(sample // len(chosen))

    return Samples(
        Column("node", np.tile(np.array(names, dtype=object), rows), place),
        [Column("value", np.column_stack([columns[index].cells for index in chosen]).ravel(), place)],
        [Column(columns[index].name, np.repeat(columns[index].cells, len(chosen)), place) for index in times],
    )
