"""A chart drawn by matplotlib, for print."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, to_rgb, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from hubbub_host.base.arrays import Floats
from hubbub_host.base.names import width_of
from hubbub_host.report.chart import (
    Band,
    Bars,
    Chart,
    Dots,
    Heat,
    Intervals,
    Key,
    Layer,
    Level,
    Line,
    Marks,
    Nodes,
    Panel,
    Segments,
    Spans,
    Stroke,
)
from hubbub_host.report.print_axes import set_x_axis, set_y_axis
from hubbub_host.report.print_fonts import add_fonts
from hubbub_host.report.print_style import FONT_PT, Drawing, add_legend, is_narrow, new_figure, node_labels, plain
from hubbub_host.report.style import INK, MUTED

_PIXELS = 1200  # Across a heat map over time, whose cells differ in width.
_MARKERS = {"circle": "o", "square": "s", "cross": "X"}


def print_chart(chart: Chart, width_in: float) -> Drawing:
    across = 1 if is_narrow(width_in) else min(chart.across, len(chart.panels))
    panel_in = width_in / across
    height_in = max(_height_in(panel, panel_in, chart.height_in) for panel in chart.panels)
    figure, all_axes = new_figure(width_in, height_in, len(chart.panels), across)
    scales = [_scale_of(panel) for panel in chart.panels]
    for index, (axes, panel) in enumerate(zip(all_axes, chart.panels, strict=True)):
        for layer in panel.layers:
            _draw(axes, panel, layer, (panel_in, height_in))
        _frame(axes, panel, panel_in, height_in)
        if scales[index] and (across == 1 or scales[index + 1 : index + 2] != [scales[index]]):
            figure.colorbar(axes.images[0], axes.inset_axes((1.04, 0, 0.04, 1))).ax.tick_params(labelsize=FONT_PT)
    if chart.note:
        lines = textwrap.wrap(chart.note, int(width_in / 0.062))
        figure.supxlabel(plain("\n".join(lines)), size=FONT_PT, color=MUTED)
        figure.set_figheight(figure.get_figheight() + 0.13 * (len(lines) - 1))
    add_legend(figure, [_handle(key) for key in chart.keys])
    upright = [label for axes in all_axes for label in axes.get_xticklabels() if label.get_rotation()]
    names_in = 0.06 * max((width_of(label.get_text()) for label in upright), default=0)  # They need room of their own.
    figure.set_figheight(figure.get_figheight() + names_in * -(-len(all_axes) // across))
    add_fonts(figure)
    return figure


def _height_in(panel: Panel, width_in: float, most_in: float) -> float:
    if panel.is_map:
        width, height = np.ptp(_places(panel), axis=0)
        return float(np.clip(width_in * height / (width or 1) + 0.4, 1.2, min(width_in * 0.9, most_in)))
    return min(width_in - 0.55, most_in) if panel.x.names and panel.y.names else most_in


def _places(panel: Panel) -> Floats:
    """All the points of a map."""
    places = [layer.places for layer in panel.layers if isinstance(layer, Nodes)]
    return np.concatenate(places + [layer.ends.reshape(-1, 2) for layer in panel.layers if isinstance(layer, Segments)])


def _scale_of(panel: Panel) -> tuple[float, float] | None:
    return next((layer.limits for layer in panel.layers if isinstance(layer, Heat)), None)


def _frame(axes: Axes, panel: Panel, width_in: float, height_in: float) -> None:
    axes.set_title(plain(panel.title), size=FONT_PT + 1)
    if panel.is_map:
        axes.set_aspect("equal", adjustable="datalim")
        axes.margins(0.07)
        axes.set_axis_off()
    elif panel.x.names and panel.y.names:
        axes.set_aspect("equal")
        axes.spines[:].set_visible(True)
        set_x_axis(axes, panel.x, min(height_in + 0.15, 3.0))
        set_y_axis(axes, panel.y, min(height_in - 0.65, 1.6))
    else:
        names_in = 0 if panel.y.of_nodes or not panel.y.names else max(1, 0.065 * max(map(width_of, panel.y.names)))
        set_x_axis(axes, panel.x, max(0.5, width_in - names_in))
        set_y_axis(axes, panel.y, height_in - 0.5)


def _draw(axes: Axes, panel: Panel, layer: Layer, size_in: tuple[float, float]) -> None:
    look: dict[str, Any] = {"color": layer.colour, "alpha": layer.opacity, "label": plain(layer.label) or None}
    look |= {"lw": layer.width, "ls": layer.dash} if isinstance(layer, Stroke) else {"lw": 0}
    floor = (panel.y.limits[0] or 0) if panel.y.log else -np.inf
    match layer:
        case Line():
            _line(axes, layer, layer.y if layer.may_leave else np.maximum(layer.y, floor), look)
        case Level():
            axes.axhline(layer.y, **look)
        case Band():
            axes.fill_between(layer.x, np.maximum(layer.low, floor), np.maximum(layer.high, floor), **look)
        case Bars():  # As one shape, since an artist for each bar is slow.
            x = np.column_stack([layer.left, layer.left, layer.right, layer.right]).ravel()
            upper = np.column_stack([layer.bottom, layer.top, layer.top, layer.bottom]).ravel()
            axes.fill_between(x, layer.bottom.repeat(4), upper, **look)
        case Dots():
            axes.plot(layer.x, layer.y, "o", ms=layer.size, mew=0.5, **look)
        case Intervals():
            _intervals(axes, layer, look)
        case Marks(row=None):
            axes.vlines(layer.x, 0, 1, transform=axes.get_xaxis_transform(), **look)
            _name_marks(axes, panel, layer, size_in[0])
        case Marks():
            look |= {"ls": "", "marker": "|", "ms": 9, "mew": layer.width, "clip_on": False}
            x = layer.x[layer.x <= (panel.x.busy_until or np.inf)]
            axes.plot(x, np.full(len(x), layer.row), **look)
        case Spans():
            bars = list(zip(layer.starts, layer.ends - layer.starts, strict=True))
            look |= {"transform": axes.get_xaxis_transform()} if layer.row is None else {"lw": 0.4}
            axes.broken_barh(bars, (0, 1) if layer.row is None else (layer.row - 0.3, 0.6), **look)
        case Heat():
            _heat(axes, panel, layer)
        case Segments():
            colours = to_rgba_array([layer.colour]).repeat(len(layer.ends), axis=0)
            colours[:, 3] = layer.opacity * (1 if layer.strengths is None else layer.strengths)
            look.update(color=colours, alpha=None)
            axes.add_collection(LineCollection(list(layer.ends), **look))
        case Nodes():
            _nodes(axes, panel, layer, size_in)


def _line(axes: Axes, line: Line, y: Floats, look: dict[str, Any]) -> None:
    y = y.reshape(len(line.x), -1)[:, :: line.every]
    marker = "." if len(line.x) == 1 else ""
    if len(line.nodes) > 1 and not marker:  # As one artist, whose entry in the legend is not faint.
        label = look.pop("label")
        axes.add_collection(LineCollection([np.column_stack([line.x, curve]) for curve in y.T], **look))
        look.update(label=label, alpha=1, lw=0.9)
        axes.plot([], [], **look)
    elif line.may_leave:  # Unlike `plot`, this leaves the limits alone.
        for curve in y.T:
            axes.add_artist(Line2D(line.x, curve, **look))
    else:
        axes.plot(line.x, y, marker=marker, solid_capstyle="butt", **look)


def _intervals(axes: Axes, points: Intervals, look: dict[str, Any]) -> None:
    if points.is_sideways:
        axes.hlines(points.y, points.low, points.high, points.colour, lw=points.width)
    else:
        axes.vlines(points.x, points.low, points.high, points.colour, lw=points.width)
        axes.plot(points.x, points.y, **look)
    fills = ["white" if is_hollow else points.colour for is_hollow in points.hollow]
    axes.scatter(points.x, points.y, 18, fills, edgecolors=points.colour, linewidths=1, zorder=3)


def _name_marks(axes: Axes, panel: Panel, marks: Marks, width_in: float) -> None:
    free = -np.inf
    for x, text in zip(marks.x, marks.texts, strict=False):
        if x >= free:
            place = (x, 1), (0, 2), ("data", "axes fraction"), "offset points"
            axes.annotate(plain(text), *place, color=marks.colour, ha="center", size=FONT_PT)
            free = x + ((panel.x.busy_until or panel.x.limits[1] or 0) - (panel.x.limits[0] or 0)) * 0.5 / width_in


def _heat(axes: Axes, panel: Panel, heat: Heat) -> None:
    values, (left, right) = heat.values, heat.x_edges[[0, -1]]
    if not panel.x.names:
        right = panel.x.busy_until or right
        values = values[:, np.searchsorted(heat.x_edges[1:-1], np.linspace(left, right, 2 * _PIXELS + 1)[1::2])]
    shades = LinearSegmentedColormap.from_list("", heat.colours) if heat.limits else ListedColormap(list(heat.colours))
    extent, limits = (left, right, heat.y_edges[-1], heat.y_edges[0]), heat.limits or (-0.5, len(heat.colours) - 0.5)
    axes.imshow(values, shades, aspect="auto", interpolation="nearest", extent=extent, clim=limits)
    axes.grid(visible=False)


def _nodes(axes: Axes, panel: Panel, nodes: Nodes, size_in: tuple[float, float]) -> None:
    width_in, height_in = size_in
    size = float(np.clip(950 * width_in / len(nodes.names), 6, 20 * width_in))
    for shape, marker in _MARKERS.items():
        shown = np.array(nodes.shapes) == shape
        (x, y), colours = nodes.places[shown].T, np.array(nodes.colours)[shown].tolist()
        area, edge = (size * 0.6, 0) if shape == "cross" else (size, 0.6)
        axes.scatter(x, y, area, colours, marker=marker, edgecolors=INK, linewidths=edge, zorder=3)
    labels = node_labels(nodes.names)
    named, inside = nodes.named, max(map(width_of, labels)) <= 2 and size >= 110
    if not nodes.insist and not inside:
        width, height = np.ptp(_places(panel), axis=0)
        inches = min(width_in / (width or 1e-9), (height_in - 0.1) / (height or 1e-9)) / 1.15
        named = _uncrowded(named, nodes.places * inches, labels)
    for node in named:
        centred = inside and nodes.shapes[node] != "cross"
        axes.annotate(
            labels[node],
            nodes.places[node],
            (0, -0.3 if centred else size**0.5 / 2 + 1),
            textcoords="offset points",
            ha="center",
            va="center" if centred else "bottom",
            size=FONT_PT - 1.5,
            color="white" if centred and sum(to_rgb(nodes.colours[node])) < 1.3 else INK,
        ).set_in_layout(False)


def _uncrowded(nodes: Sequence[int], places_in: Floats, names: Sequence[str]) -> list[int]:
    """Without those whose name would print over an earlier one."""
    kept: list[int] = []
    half_in = np.array([0.03 * width_of(name) for name in names])
    for node in nodes:
        across, up = np.abs(places_in[kept] - places_in[node]).T
        if not np.any((across < half_in[kept] + half_in[node]) & (up < 0.09)):
            kept.append(node)
    return kept


def _handle(key: Key) -> Artist:
    if key.shape is None:
        return Patch(color=key.colour, label=plain(key.label))
    edge = 0 if key.shape == "cross" else 0.6
    return Line2D([], [], ls="", marker=_MARKERS[key.shape], mfc=key.colour, mec=INK, mew=edge, label=plain(key.label))
