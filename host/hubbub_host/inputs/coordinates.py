"""Which columns of a positions file hold the nodes and their coordinates, and whether those are degrees or metres."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hubbub_host.base.arrays import Floats
from hubbub_host.base.errors import InputError
from hubbub_host.base.wording import quoted
from hubbub_host.inputs.column import Column
from hubbub_host.inputs.globe import degrees_in
from hubbub_host.inputs.keys import LinksKeys, as_toml
from hubbub_host.inputs.layout import Row, is_value
from hubbub_host.inputs.names import INDEX_HEADING, NODE_HEADING, folded, is_statistic, node_name
from hubbub_host.inputs.numbers import labelled, to_number
from hubbub_host.inputs.table import InputTable

HEADINGS = {
    "node": ("node", "node_id", "mote", "mote_id", "id", "station", "sensor", "number", "numéro", "name"),
    "x": ("x", "x_m", "easting", "x_mm", "x_cm", "x_km", "x_ft"),
    "y": ("y", "y_m", "northing", "y_mm", "y_cm", "y_km", "y_ft"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "long", "lng"),
}
_METRES = {"mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3, "ft": 0.3048}
_LENGTH_UNIT = re.compile(rf"[(\[_ ]({'|'.join(_METRES)})[)\]]?$")
_ANGLE_HEADING = re.compile(r"(?i)(?<![a-z])(lat(itude)?|long?(itude)?|lng|deg(rees)?)(?![a-z])|°")
_DEGREE_M = 111_000
_USUAL_REACH_M = 50


class PositionColumns:
    def __init__(
        self, table: InputTable, keys: LinksKeys, time_at: list[int], known: Collection[str], known_as: str
    ) -> None:
        self._table, self._keys, self._time_at = table, keys, time_at
        angles_named, plane_named = keys.latitude_column or keys.longitude_column, keys.x_column or keys.y_column
        if angles_named and (plane_named or keys.position_unit):
            key = "x_column" if keys.x_column else "y_column" if plane_named else "position_unit"
            raise table.keys_at.error(key, "both kinds of coordinates are named.", "Keep x and y, or the angles.")
        self.on_globe = bool(angles_named)
        if not (angles_named or plane_named or keys.position_unit):
            self.on_globe = table.find(HEADINGS["x"]) is None and table.find(HEADINGS["latitude"]) is not None
        self._roles = ("latitude", "longitude") if self.on_globe else ("x", "y")
        free = [index for index in range(len(table.headings)) if index not in time_at]
        by_position = not any(table.headings) and len(free) in (3, 4)  # The fourth is a height.
        if by_position and len(free) == 4 and not (angles_named or plane_named):
            self._refuse_index(free, set(known))
        hint = " That is for metres: for degrees, set latitude_column and longitude_column instead." * (
            not self.on_globe
        )
        self._axes = [
            table.require(
                key := f"{role}_column",
                getattr(keys, key) or (free[place] + 1 if by_position else None),
                HEADINGS[role],
                hint=hint,
            )
            for place, role in enumerate(self._roles, 1)
        ]
        others = [index for index in free if index not in self._axes]
        if keys.node_column or not others or not (any(table.headings) or by_position):
            self._node = table.require("node_column", keys.node_column, HEADINGS["node"])
        else:
            self._node = self._node_column(others, set(known), known_as)
        if len({self._node, *self._axes, *time_at}) < 3 + len(time_at):
            raise table.keys_at.error("node_column", "one column is named for two purposes.", "Name each column once.")
        self._units: list[str | None] = []

    def _setting(self, **columns: int) -> str:
        return " and ".join(f"{role}_column = {as_toml(self._table.reference(at))}" for role, at in columns.items())

    def _refuse_index(self, free: list[int], known: set[str]) -> None:
        """Without a header, four columns may also be a row's number, the node, x and y."""
        table = self._table
        first, second, last = ([node_name(cell) for cell in table.sample(free[place])] for place in (0, 1, 3))
        if self._keys.node_column or len(known & set(first)) > len(known & set(second)):
            return
        is_name = all(cell.isdecimal() or not is_value(cell) for cell in second) and len(set(second)) == len(second)
        if table.counts_rows(free[0]) and is_name and len(set(last)) > 1:
            one, other = (self._setting(node=free[at], x=free[at + 1], y=free[at + 2]) for at in (0, 1))
            mend = f"Set {table.keys_at.setting(one)}. If the first only counts the rows, set {other}."
            raise InputError(table.header_place, "the first column or the second may name the nodes.", mend)

    def _node_column(self, others: list[int], known: set[str], known_as: str) -> int:
        """The one that has most of the other files' nodes, or else the one with a usual heading."""
        table = self._table
        cells = {index: column.distinct() for index, column in table.read(others, []).items()}
        names = {index: np.array(list(map(node_name, texts)))[codes] for index, (codes, texts) in cells.items()}
        found = {index: len(known.intersection(names[index].tolist())) for index in others}
        heading = {index: folded(table.headings[index]) for index in others}
        for wanted in ("node", folded(known_as)):
            if exact := [i for i in others if heading[i] == wanted != "" and (found[i] or not any(found.values()))]:
                return exact[0]
        usual = table.find(HEADINGS["node"])
        is_like = {index: index == usual or bool(NODE_HEADING.fullmatch(heading[index])) for index in others}
        if not any(table.headings):
            return others[0]
        likely = [i for i in others if is_like[i] or self._time_at or len(set(names[i])) == len(names[i])] or others
        likely = [index for index in likely if found[index] == max(found[other] for other in likely)]
        counters = [index for index in likely if INDEX_HEADING.fullmatch(heading[index]) and table.counts_rows(index)]
        has_tracks = self._time_at and any(is_like[i] and len(set(names[i])) < len(names[i]) for i in likely)
        likely = [i for i in likely if i not in counters or (heading[i] == "id" and not has_tracks)] or likely
        best = usual if usual in likely else next((index for index in likely if is_like[index]), likely[0])
        # With no other file, only the names depend on it. But one number may be taken for another.
        rivals = [
            i for i in likely if found[best] or (is_like[i] and table.holds_numbers(i) and table.holds_numbers(best))
        ]
        if rivals := [index for index in rivals if (names[index] != names[best]).any()]:
            cause = f"both {quoted(table.name(best))} and {quoted(table.name(rivals[0]))} may name the nodes."
            choices = " or ".join(self._setting(node=index) for index in (best, *rivals))
            raise InputError(table.header_place, cause, f"Set {table.keys_at.setting(choices)}.")
        assert best is not None
        return best

    def read(self) -> tuple[Column, Floats, list[Column]]:
        """The nodes' column, their two coordinates in degrees or metres, and the times' columns."""
        table, axes, markers = self._table, self._axes, self._table.style.markers

        def is_row(row: Row) -> bool:
            is_complete = len(row) > max(axes) and all(is_value(labelled(row[index])[1]) for index in axes)
            if self.on_globe and is_complete:
                angles = [abs(to_number(row[index].replace(",", "."), ".") or 0) for index in axes]
                is_complete = angles[0] <= 90 and angles[1] <= 360
            return is_complete and not any(row[: self._node]) and is_statistic(row[self._node])

        if not self.on_globe and (angles := [cell for index in axes for cell in table.sample(index) if "°" in cell]):
            raise InputError(table.header_place, f"{quoted(angles[0])} is an angle, not a length.", self._either_unit())
        if self.on_globe:
            columns = table.read([self._node, *axes, *self._time_at], [], is_row=is_row)
            points = [degrees_in(columns[index], role, markers) for index, role in zip(axes, self._roles, strict=True)]
        else:
            columns = table.read([self._node, *self._time_at], axes, is_row=is_row)
            self._units = [self._unit_of(columns[index]) for index in axes]
            points = [
                np.where(np.isin(cells := columns[index].cells, markers.numbers), np.nan, cells * _METRES[unit or "m"])
                for index, unit in zip(axes, self._units, strict=True)
            ]
        return columns[self._node], np.column_stack(points), [columns[index] for index in self._time_at]

    def _unit_of(self, column: Column) -> str | None:
        if column.unit and column.unit not in _METRES and not self._keys.position_unit:
            raise column.error(0, f"{quoted(column.unit)} is not a unit of length.", self._either_unit())
        in_heading = _LENGTH_UNIT.search(column.heading.lower())
        return self._keys.position_unit or column.unit or (in_heading and in_heading[1])

    def _either_unit(self) -> str:
        first, second = self._axes
        north, east = self._setting(latitude=first, longitude=second), self._setting(latitude=second, longitude=first)
        heading = self._table.headings[first].lower()
        # Maps put the longitude on the x axis, and people say the latitude first.
        orders = (north, east) if not heading or "lat" in heading or "north" in heading else (east, north)
        removing = ", in place of x_column and y_column" * bool(self._keys.x_column or self._keys.y_column)
        axes = f" and {self._setting(x=second, y=first)}" * self.on_globe
        return (
            f"For degrees, set {self._table.keys_at.setting(orders[0])}{removing}"
            + f"; or the other way round, {orders[1]}" * (not _ANGLE_HEADING.search(heading) and not self.on_globe)
            + f'. For metres, set position_unit = "m"{axes}.'
        )

    def refuse_doubtful_unit(self, points: Floats, node: NDArray[Any], names: Column) -> None:
        """Degrees that are taken for metres put all nodes in one spot, and the reverse leaves them far apart."""
        keys, reach_m = self._keys, self._keys.range or _USUAL_REACH_M
        last_rows = len(node) - 1 - np.unique(node[::-1], return_index=True)[1]  # A receiver's first may lack a fix.
        spots = np.unique(points[last_rows], axis=0)
        if any(self._units) or keys.latitude_column or keys.longitude_column or len(spots) < 2:
            return
        apart = np.hypot(*(spots[:, None] - spots[:: len(spots) // 100 + 1]).T)
        nearest = np.median(np.where(apart > 0, apart, np.inf).min(axis=1))  # How far a typical node's neighbour is.
        are_linked_as_degrees = nearest * _DEGREE_M < 100 * reach_m
        if self.on_globe:
            is_doubtful = (
                keys.range and nearest <= reach_m and not are_linked_as_degrees and (spots.round(2) == spots).all()
            )
        else:
            extent, (low, high) = np.ptp(spots, axis=0).max(), np.sort(np.abs(points).max(axis=0))
            is_off_centre = np.abs(spots).min(axis=0).max() > extent
            is_crowded = 1000 * nearest < reach_m and (is_off_centre or (spots % 1).any())
            is_one_spot = is_off_centre and (extent < 1 or (extent < reach_m and are_linked_as_degrees))
            is_named = any(_ANGLE_HEADING.search(self._table.headings[index]) for index in self._axes)
            is_doubtful = (
                low <= 90 and high <= 360 and (is_named or is_one_spot or (is_crowded and are_linked_as_degrees))
            )
        if is_doubtful:
            cause = f"the position {points[0, 0]:.10g}, {points[0, 1]:.10g} may be in degrees or in metres."
            raise names.error(0, cause, self._either_unit())

    def described(self) -> str:
        node, first, second = (
            quoted(heading) if (heading := self._table.headings[index]) else f"column {index + 1}"
            for index in (self._node, *self._axes)
        )
        unit = "degrees" if self.on_globe else " and ".join(dict.fromkeys(unit or "m" for unit in self._units))
        unit = "metres" if unit == "m" else unit
        return f"The nodes are in {node}, and {' and '.join(self._roles)} in {first} and {second}, in {unit}."
