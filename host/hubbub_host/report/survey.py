"""A survey as a picture: the network, and the matrices of delivery and signal strength."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from hubbub_host.analysis.layout import layout
from hubbub_host.base.arrays import Floats
from hubbub_host.field.survey import LinkCounts
from hubbub_host.report.print_style import FONT_PT, PAGE_WIDTH_IN, Drawing, name_nodes, new_figure, node_labels
from hubbub_host.report.style import FAULT_COLOUR, INK
from hubbub_host.scenario.links import GOOD_LINK, good_links

_SIDE_IN = 3.0
_NUMBERED_NODES_MAX = 8


def survey_figure(counts: LinkCounts) -> Drawing:
    names = [counts.names[node] for node in counts.nodes]
    delivery, rssi = counts.matrices()
    figure, _ = new_figure(PAGE_WIDTH_IN, 1, 1)
    figure.clear()
    places = layout(len(names), counts.links(), {})
    width, height = np.ptp(places, axis=0)
    network_in = float(np.clip(PAGE_WIDTH_IN * height / (width or 1), 0.9, 4))
    figure.set_figheight(network_in + _SIDE_IN + 1.1)
    network, *panels = figure.subplot_mosaic("NN;DS", height_ratios=[network_in, _SIDE_IN]).values()
    _draw_network(network, counts, names, places)
    matrices = (
        (f"Delivery, of {counts.probes} probes", np.where(delivery > 0, delivery, np.nan), "YlGnBu", (0, 1), "{:.2f}"),
        ("Signal (dBm)", rssi, "viridis_r", (-100, -30), "{:.0f}"),
    )
    for axes, (title, values, shades, limits, form) in zip(panels, matrices, strict=True):
        image = axes.imshow(values, shades, aspect="auto", interpolation="nearest", clim=limits)
        figure.colorbar(image, ax=axes, pad=0.03).ax.tick_params(labelsize=FONT_PT)
        if len(names) <= _NUMBERED_NODES_MAX:
            for row, column in np.argwhere(np.isfinite(values)):
                value = values[row, column]
                ink = "white" if value > np.mean(limits) else INK
                axes.text(column, row, form.format(value), ha="center", va="center", size=FONT_PT - 1, color=ink)
        axes.set_title(title, size=FONT_PT + 1)
        axes.set_xlabel("To", size=FONT_PT)
        axes.set_ylabel("From", size=FONT_PT)
        axes.tick_params(labelsize=FONT_PT - 1)
        name_nodes(axes.xaxis, names, _SIDE_IN, along=True)
        name_nodes(axes.yaxis, names, _SIDE_IN, along=False)
    return figure


def _draw_network(axes: Axes, counts: LinkCounts, names: list[str], places: Floats) -> None:
    links = counts.links()
    good = good_links(links)
    one_way = [(a, b) for (a, b), chance in links.items() if chance >= GOOD_LINK and (min(a, b), max(a, b)) not in good]
    strength = min(1.0, 16 / np.sqrt(len(good) + 1))
    colours = [(0.2, 0.3, 0.45, strength * (0.1 + 0.8 * chance)) for chance in good.values()]
    axes.add_collection(LineCollection([places[list(pair)] for pair in good], colors=colours, linewidths=1))
    axes.add_collection(LineCollection([places[list(pair)] for pair in one_way], colors=FAULT_COLOUR, lw=0.7, ls=":"))
    axes.scatter(places[:, 0], places[:, 1], 40, "#9cc7e2", edgecolors=INK, linewidths=0.6, zorder=3)
    for label, place in zip(node_labels(names), places, strict=True):
        axes.annotate(label, place, (0, 5), textcoords="offset points", ha="center", size=FONT_PT, color=INK)
    title = f"Lines deliver {GOOD_LINK:.0%} or more both ways; the darker, the better. Dotted ones do so one way only."
    axes.set_title(title, size=FONT_PT + 1)
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.08)
    axes.set_axis_off()
