"""Names in the readings that may be no node's: a spreadsheet's totals, and what a damaged line leaves."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hubbub_host.base.arrays import Floats
from hubbub_host.base.errors import InputError
from hubbub_host.base.wording import choose_from, counted, listed_in_quotes, quoted
from hubbub_host.inputs.column import Column
from hubbub_host.inputs.contents import OtherNodes
from hubbub_host.inputs.keys import KeyPlace, ReadingsKeys, as_toml
from hubbub_host.inputs.names import is_statistic, is_total, node_name
from hubbub_host.inputs.totals import summarises, summing_columns

STRAY_ROWS_MAX = 3
STRAY_RARITY = 10  # Most nodes have at least this many times the rows of a stray one.
_ROWS_PIVOTED = 20_000
_QUANTITY = re.compile(
    r"(?i)(?<![a-z])(?:(temp)(?:erature?)?|(hum)(?:idity)?|pressure|co2|illuminance|voltage|battery|rssi)(?![a-z])"
)


@dataclass
class DoubtfulNodes:
    """The arrays have an item for each row that holds a reading."""

    names: list[str]
    column: Column
    node: NDArray[Any]
    value: Floats
    keys: ReadingsKeys
    keys_at: KeyPlace
    other_nodes: OtherNodes
    left_out: dict[int, str] = field(default_factory=dict)  # By node, why.
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.left_out |= dict.fromkeys(self._listed("skip_nodes"), "of skip_nodes")
        self._counts = np.bincount(self.node, minlength=len(self.names))
        settled = {*self.left_out, *self._listed("keep_nodes")}
        self._open = [node for node in np.flatnonzero(self._counts).tolist() if node not in settled]

    def _listed(self, key: str) -> list[int]:
        names = [node_name(str(name)) for name in getattr(self.keys, key)]
        for name in names:
            if name not in self.names:
                raise self.keys_at.error(
                    key, f"the readings have no node {quoted(name)}.", choose_from(name, self.names)
                )
        return [self.names.index(name) for name in names]

    def _adding(self, key: str, nodes: list[int]) -> str:
        return f"{key} = {as_toml([*getattr(self.keys, key), *(self.names[node] for node in nodes)])}"

    def _ask(self, nodes: list[int], cause: str) -> InputError:
        skip = self.keys_at.setting(self._adding("skip_nodes", nodes))
        mend = f"To leave it out, set {skip}. If it is a node, set {self._adding('keep_nodes', nodes)}."
        return self.column.error(np.argmax(self.node == nodes[0]), cause, mend)

    def _summing_nodes(self, times: list[Column]) -> list[str]:
        """Turns the first rows into a column for each node, and looks for a sum among those."""
        node = pd.Series(self.node[:_ROWS_PIVOTED])
        instant = [column.cells[:_ROWS_PIVOTED] for column in times] or [np.asarray(node.groupby(node).cumcount())]
        rows = pd.DataFrame({"node": node, "value": self.value[:_ROWS_PIVOTED], "at": node.groupby(instant).ngroup()})
        rows = rows[~node.isin(self.left_out)].drop_duplicates(["at", "node"])
        order = rows["node"].unique().tolist()
        rows = rows[rows.groupby("at")["node"].transform("size") == len(order)]
        values = rows.pivot(index="at", columns="node", values="value").reindex(columns=order).to_numpy(np.float64)
        return summing_columns(values, [self.names[number] for number in order])

    def check_quantities(self) -> None:
        """Home Assistant makes an entity of each quantity, as in sensor.hall_humidity, and exports them together."""
        named = {node: found for node in self._open if (found := _QUANTITY.search(self.names[node]))}
        kinds = {node: found[found.lastindex or 0].lower() for node, found in named.items()}
        if len(set(kinds.values())) < 2 or 2 * len(kinds) < len(self._open):
            return
        usual = max(kinds.values(), key=lambda kind: (list(kinds.values()).count(kind), kind == "temp"))
        others = [node for node in kinds if kinds[node] != usual]
        if not {self.names[node] for node in others} <= {*(self.other_nodes(()) or ())}:
            names = listed_in_quotes([self.names[node] for node in others], 6)
            example = self.names[next(node for node in kinds if kinds[node] == usual)]
            raise self._ask(others, f"{names} may be a node, or another quantity than {quoted(example)}.")

    def check_totals(self, times: list[Column], sums: list[str]) -> None:
        """The network's files settle it. So does a name such as Total, if its numbers agree."""
        named = [node for node in self._open if is_statistic(self.names[node])]
        if len(named) == 1 and not is_total(self.names[named[0]]):
            named = []  # Max is a name too.
        if 2 * len(named) > len(self._open) and len(named) + 1 >= len(self._open) > 1:
            named = [node for node in named if self.names[node].isalpha()]  # As where each is "mean of room 7".
        sums = sums if self.keys.wide else self._summing_nodes(times)
        suspects = [node for node in self._open if node in named or self.names[node] in sums]
        if not suspects or len(suspects) == len(self._open):
            return
        instant = np.zeros(len(self.node), np.int64)
        for column in times:
            instant = pd.factorize(instant * len(instant) + column.distinct()[0])[0]
        values = pd.Series(self.value, instant)
        others = values[~np.isin(self.node, [*suspects, *self.left_out])]
        proven = [node for node in named if summarises(self.names[node], values[self.node == node], others)]
        known = self.other_nodes([self.names[node] for node in suspects if node not in proven])
        if known is None and (unproven := [node for node in suspects if node not in proven]):
            names = listed_in_quotes([self.names[node] for node in unproven], 6)
            raise self._ask(unproven, f"{names} may be a node, or a total of the others.")
        for node in suspects:
            if known is None or self.names[node] not in known:
                self.left_out[node] = f"of {quoted(self.names[node])}, which sums up the other nodes"

    def check_strays(self) -> None:
        """A line that is cut off or garbled may make a node, whose one reading would count for the whole run."""
        most = min(STRAY_ROWS_MAX, np.median(self._counts[self.node[:: max(1, len(self.node) // 999)]]) / STRAY_RARITY)
        rare = [node for node in self._open if self._counts[node] <= most and node not in self.left_out]
        known = self.other_nodes(()) or () if rare else ()
        if not (rare := [node for node in rare if self.names[node] not in known]):
            return
        is_rare = np.isin(self.node, rare)
        rows, usual = np.flatnonzero(is_rare), self.value[~is_rare]
        low, high = np.nanquantile(usual, [0.001, 0.999])
        margin = max(high - low, abs(high) / 4)
        may_ask = not known and 3 * len(rare) <= len(self._open)
        for node in rare[:20]:
            own = rows[self.node[rows] == node]
            name, lines = quoted(self.names[node]), [self.column.place(row) for row in own.tolist()]
            if all(line.is_cut_off() for line in lines):
                self.left_out[node] = (
                    f"of node {name}, which is only in {lines[0].seen_from(lines[0])}, and cut off there "
                    f"(to keep it, set {self._adding('keep_nodes', [node])})"
                )
            elif may_ask and (np.abs(self.value[own] - (low + high) / 2) > (high - low) / 2 + margin).all():
                cause = f"node {name} has only {counted(len(own), 'row')}, unlike those of the others."
                raise self._ask([node], f"{cause} A damaged line may have made it.")
        if kept := [node for node in rare if node not in self.left_out]:
            self.notes.append(
                f"Nodes with hardly any rows: {listed_in_quotes([self.names[node] for node in kept], 10)}. "
                f"If damaged lines made them, set {self.keys_at.setting(self._adding('skip_nodes', kept[:10]))}."
            )
