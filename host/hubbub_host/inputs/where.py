"""The key `where`, which picks rows by their cells, and the advice to use it."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hubbub_host.base.wording import listed_in_quotes, quoted
from hubbub_host.inputs.column import Column, Line
from hubbub_host.inputs.keys import KeyPlace, ReadingsKeys, TimeKeys, as_list, as_toml
from hubbub_host.inputs.names import node_name, typo_key
from hubbub_host.inputs.numbers import to_number

if TYPE_CHECKING:
    from hubbub_host.inputs.table import Choice, InputTable

_SHOWN = 30


class RowChoice:
    """For all the files of one scenario."""

    def __init__(self, keys: ReadingsKeys, keys_at: KeyPlace) -> None:
        self._keys_at = keys_at
        self._wanted = {name: {_plain(cell): cell for cell in as_list(cells)} for name, cells in keys.where.items()}
        self._found: dict[str, set[str | float]] = {name: set() for name in keys.where}
        self._seen: dict[str, list[str]] = {name: [] for name in keys.where}

    def of(self, table: "InputTable") -> dict[int, "Choice"]:
        """A key of a TOML table is text, also where it is a column's number."""
        columns = {
            name: int(name) if name.isdecimal() and int(name) and table.find([name]) is None else name
            for name in self._wanted
        }
        return {table.require("where", column): partial(self._choose, name) for name, column in columns.items()}

    def _choose(self, name: str, column: Column) -> NDArray[np.bool_]:
        codes, texts = column.distinct()
        cells = [_plain(text) for text in texts]
        slips = {typo_key(cell): cell for cell in self._wanted[name] if isinstance(cell, str)}
        for code, cell in enumerate(cells):
            if isinstance(cell, str) and cell not in self._wanted[name] and (meant := slips.get(typo_key(cell))):
                cause = f"{quoted(cell)} differs from where's {quoted(meant)} only in letter case or a final point."
                mend = "Spell one kind the same way in the file and in where, and give different kinds different names."
                raise column.error(np.argmax(codes == code), cause, mend)
        self._found[name] |= self._wanted[name].keys() & cells
        self._seen[name] = list(dict.fromkeys([*self._seen[name], *texts]))[:_SHOWN]
        return np.array([cell in self._wanted[name] for cell in cells], dtype=bool)[codes]

    def refuse_absent(self) -> None:
        for name, wanted in self._wanted.items():
            if absent := [cell for plain, cell in wanted.items() if plain not in self._found[name]]:
                cause = f"no row has {quoted(absent[0])} in the column {quoted(name)}."
                raise self._keys_at.error(
                    "where", cause, f"Choose among its cells: {listed_in_quotes(self._seen[name])}."
                )


def _plain(cell: str | float) -> str | float:
    """Equal for the ways to write one cell: 7 and 7.0, or true and TRUE. An id such as 007 stays text."""
    text = node_name(str(cell))
    number = to_number(text.replace(",", "."), ".") if "." in text or "," in text else None
    return number if number is not None else text.lower() if text.lower() in ("true", "false") else text


def where_also(keys: ReadingsKeys, column: str, cells: object) -> str:
    return f"where = {as_toml(keys.where | {column: cells})}"


def telling_apart(one: Line, other: Line, keys: TimeKeys, keys_at: KeyPlace) -> str:
    """Advice for two rows that seemed to be of one series, if another column says that they are not."""
    first, second = one.labels(), other.labels()
    differing = [name for name in first if second.get(name, first[name]) != first[name]]
    if not differing or not isinstance(keys, ReadingsKeys):
        return ""
    name = min(differing, key=lambda name: first[name].isdecimal())  # InfluxDB numbers its tables too.
    setting = f"{keys_at.setting(where_also(keys, name, first[name]))}, or {as_toml(second[name])} for the other"
    return f"The rows differ in the column {quoted(name)}. To use one kind, set {setting}. {or_nodes(name, keys)}"


def or_nodes(column: str, keys: ReadingsKeys) -> str:
    reference = as_toml(int(column) if column.isdecimal() else column)
    return f"If it names the nodes, set node = {reference}. " * (not keys.wide)
