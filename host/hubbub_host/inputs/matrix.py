"""Links as a square matrix of deliveries, with or without the nodes' names above and beside it."""

from collections.abc import Collection

import numpy as np

from hubbub_host.base.errors import InputError
from hubbub_host.base.limits import NODES_MAX
from hubbub_host.base.wording import quoted
from hubbub_host.inputs.column import Column, Line
from hubbub_host.inputs.layout import Row, filled_width, is_blank, is_comment, split
from hubbub_host.inputs.names import is_statistic, node_name
from hubbub_host.inputs.numbers import is_number, to_number
from hubbub_host.inputs.table import InputTable

_NO_LINK = ("", "-", "–", "x", "X", "False", "FALSE")


def read_matrix(table: InputTable, known: Collection[str]) -> dict[str, Column] | None:
    """The columns of an edge list, if the table is a matrix. `known` are the nodes that the readings name."""
    text = table.body.text
    if text.lines > 2 * min(len(table.headings), NODES_MAX) + 200:
        return None
    lines = {n: line for n, line in enumerate(text.each_line()) if not is_blank(line) and not is_comment(line)}
    rows = {number: split(line, table.layout.separator) for number, line in lines.items()}
    above = [n for n, row in rows.items() if n < table.layout.first_line and sum(map(bool, row)) > 1]
    first = above[-1] if above and table.layout.header is not None else table.layout.first_line
    rows = {number: row for number, row in rows.items() if number >= first}
    while rows and not any(row[:1] != [""] for row in rows.values()):  # A sheet's empty columns.
        rows = {number: row[1:] for number, row in rows.items()}
    width = max(map(filled_width, rows.values()), default=0)
    top = next(iter(rows.values()), [])
    for line, row in reversed(list(rows.items())[width:]):
        if filled_width(row) > 1 and (not is_statistic(row[0]) or row[0] in top):
            break
        table.body.skipped.append(f"the closing line {quoted(lines[line])}")
        del rows[line]
    if not (found := _names_and_cells([row for row in rows.values() if len(row) >= width - 1], width)):
        return None
    senders, receivers, cells = found
    count, numbers = len(cells), list(rows)[-len(cells) :]
    if not receivers:
        first = int("0" not in known or str(count) in known)
        senders = receivers = [str(number + first) for number in range(count)]
    number = {name: index for index, name in enumerate(senders)}
    listed = [
        (row, column, "0" if row == column or cell in _NO_LINK else cell.replace("True", "1").replace("TRUE", "1"))
        for row in range(count)
        for column, cell in zip(map(number.get, receivers), cells[row], strict=True)
        if row == column or cell not in (*_NO_LINK, "0")
    ]
    sender, receiver, written = (np.array(part) for part in zip(*listed, strict=True))

    def place(link: int) -> Line:
        return Line(text.place(numbers[sender[link]]))

    delivery = table.style.parse(Column.of_texts("delivery", written.tolist(), place), -1, percentages=True)
    is_wrong = ~np.isin(delivery.cells, table.style.markers.numbers) & ((delivery.cells < 0) | (delivery.cells > 1))
    if is_wrong.any():
        cause = f"this is a matrix of links, and {delivery.cells[is_wrong][0]:g} in it is not between 0 and 1."
        raise delivery.error(np.argmax(is_wrong), cause, "Give each chance that one attempt arrives, as 0.85 or 85%.")
    ahead = (sender < receiver)[delivery.cells > 0]
    if len(ahead) > 1 and (ahead.all() or not ahead.any()):
        cause = "the matrix has links on only one side of its diagonal, so none works both ways."
        raise InputError(table.label, cause, "Fill in both halves, or list one-way links as from, to and delivery.")
    names = ("\0".join(senders),)
    return {
        "from": Column("from", sender, place, names),
        "to": Column("to", receiver, place, names),
        "delivery": delivery,
    }


def _names_and_cells(rows: list[Row], width: int) -> tuple[list[str], list[str], list[Row]] | None:
    """The senders, the receivers, and the square of cells."""
    top = [node_name(cell) for cell in rows[0][: filled_width(rows[0])]] if rows else []
    rows = [(row + [""] * width)[:width] for row in rows]
    side = [node_name(row[0]) for row in rows]
    is_named_twice = sorted(side[1:]) == sorted(top[1 - width :]) and len(set(side[1:])) == width - 1
    if len(rows) == width > 2 and is_named_twice and (width > 3 or len(top) < width or not is_number(top[0])):
        return side[1:], top[1 - width :], [row[1:] for row in rows[1:]]
    if len(rows) == width - 1 > 2 and len(set(side)) == len(side):
        names, cells = side, [row[1:] for row in rows]
    elif len(rows) == width + 1 and len(set(top)) == width:
        names, cells = top, rows[1:]
    elif len(rows) == width > 1:
        names, cells = [], rows
    else:
        return None
    # An edge list may be square by chance. But its nodes are not all between 0 and 1, nor is its diagonal all 0.
    texts = {cell for row in cells for cell in row} - set(_NO_LINK)
    numbers = {text: to_number(text.replace(",", ".").rstrip(" %"), ".") for text in texts}
    is_hollow = not any(numbers.get(row[index]) for index, row in enumerate(cells))
    are_chances = all(text.endswith("%") or 0 <= (number or 0) <= 1 for text, number in numbers.items())
    is_edge_list = all(0 <= (numbers.get(row[-1]) or 0) <= 1 for row in cells)
    is_matrix = all(numbers[text] is not None or text.lower() in ("nan", "na") for text in texts)
    return (
        (names, names, cells)
        if is_matrix and (are_chances or (is_hollow and (width > 3 or not is_edge_list)))
        else None
    )
