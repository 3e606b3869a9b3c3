"""A chart as the page's script takes it: JSON, with the arrays packed apart. `web/unpack.js` reads it."""

import base64
import json
import math
import zlib
from collections.abc import Sequence
from datetime import UTC
from typing import Any

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.base.names import short_names
from hubbub_host.report.chart import Axis, Chart, Heat, Layer, Line, Nodes, Panel, Segments
from hubbub_host.report.time_axis import units_of

_VALUES_MAX = 100_000  # Of a chart's lines. Past this, it keeps fewer digits, and fewer moments of nodes not drawn.


class Arrays:
    """Each number is kept as the leading bytes of its 64-bit float: three hold 3.6 digits, and four hold 6."""

    def __init__(self) -> None:
        self.packed = bytearray()

    def add(self, values: Floats, size: int = 8, origin: Floats | None = None) -> dict[str, Any]:
        """Says where to find them. With an `origin` for each row, the digits go to the distance from that."""
        entry = {"origin": None if origin is None else self.add(origin)}
        bits = np.ascontiguousarray((values if origin is None else values - origin[:, None]).T, "<f8").view("<u8")
        rounded = bits.ravel() + np.uint64(256 ** (8 - size) // 2)
        at = len(self.packed)
        self.packed += rounded.view(np.uint8).reshape(-1, 8)[:, 8 - size :].T.tobytes()  # Like bytes compress together.
        return entry | {"at": at, "size": size, "shape": values.shape}


def chart_json(chart: Chart) -> str:
    """It holds no `<`, so that no name can end the script element that it stands in."""
    arrays = Arrays()
    panels = [
        vars(panel)
        | {"x": _axis(panel.x), "y": _axis(panel.y)}
        | {"layers": [_layer(layer, panel, _VALUES_MAX // len(chart.panels), arrays) for layer in panel.layers]}
        for panel in chart.panels
    ]
    whole = {
        "panels": panels,
        "height_in": chart.height_in,
        "across": chart.across,
        "keys": [key._asdict() for key in chart.keys],
        "note": chart.note,
        "arrays": base64.b64encode(zlib.compress(arrays.packed, 1)).decode(),
    }
    return json.dumps(whole, separators=(",", ":"), allow_nan=False, default=_plain).replace("<", r"\u003c")


def _axis(axis: Axis) -> dict[str, Any]:
    clock = None
    if axis.clock and axis.clock.start:
        start_s = axis.clock.start.replace(tzinfo=UTC).timestamp()
        clock = {"start_s": start_s, "speed": axis.clock.speed, "dated": axis.clock.dated}
    limits = [_finite(limit) for limit in axis.limits]
    labels = short_names(axis.names) if axis.of_nodes else axis.names
    return vars(axis) | {"labels": labels, "limits": limits, "clock": clock, "units": units_of(axis) * axis.is_time}


def _layer(layer: Layer, panel: Panel, values_max: int, arrays: Arrays) -> dict[str, Any]:
    fields = vars(layer) | {"kind": type(layer).__name__}
    match layer:
        case Line():
            fields |= _line(layer, panel.y.log, values_max, arrays)
        case Heat():
            fields["values"] = arrays.add(layer.values, 3)
        case Nodes():
            fields["labels"] = short_names(layer.names)
        case Segments():
            ends = layer.ends.reshape(-1, 4)
            fields["ends"] = arrays.add(ends.T, 4, ends[0]) if len(ends) else arrays.add(ends.T)
            fields["strengths"] = None if layer.strengths is None else arrays.add(layer.strengths, 3)
    return {
        name: arrays.add(value) if isinstance(value, np.ndarray) else _finite(value) for name, value in fields.items()
    }


def _line(line: Line, is_log: bool, values_max: int, arrays: Arrays) -> dict[str, Any]:
    def pack(y: Floats) -> dict[str, Any]:
        if y.shape[1] == 1:
            return arrays.add(y)
        return arrays.add(y, 3) if is_log else arrays.add(y, 4 if y.size <= values_max else 3, _middle(y))

    y = line.y.reshape(len(line.x), -1)
    fields: dict[str, Any] = {"y": pack(y[:, :: line.every])}
    if line.every > 1:  # Any node can still be chosen. A logarithmic axis shows errors, of which the worst counts.
        step = -(-y.size // values_max)
        firsts = np.arange(0, len(y), step)
        lasts = np.r_[firsts[1:], len(y)] - 1
        thinned = np.fmax.reduceat(y, firsts) if is_log else y[lasts]
        fields["all"] = {"x": arrays.add(line.x[lasts]), "y": pack(thinned), "step": step}
    return fields


def _middle(y: Floats) -> Floats:
    """Of each row, or 0 if it has no finite one."""
    middle = np.sort(y, axis=1)[np.arange(len(y)), (~np.isnan(y)).sum(axis=1) // 2]
    return np.where(np.isfinite(middle), middle, 0.0)


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _plain(value: np.generic | Sequence[Any]) -> Any:
    return value.item() if isinstance(value, np.generic) else list(value)
