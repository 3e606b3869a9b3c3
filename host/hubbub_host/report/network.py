"""The picture of the network."""

import networkx as nx
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.report.style import INK, MUTED, new_figure, plain
from hubbub_host.scenario.plan import GOOD_LINK
from hubbub_host.tables import Floats

_LABELS_MAX = 80


def good_links(outcome: Outcome) -> dict[tuple[int, int], float]:
    """Each pair that is good both ways, with its worse delivery."""
    delivery = {(a, b): chance for a, b, chance in outcome.links}
    worse = {(a, b): min(chance, delivery.get((b, a), 0)) for (a, b), chance in delivery.items() if a < b}
    return {pair: chance for pair, chance in worse.items() if chance >= GOOD_LINK}


def layout(outcome: Outcome) -> Floats:
    """The given positions, with nodes that have none in a row beneath; or else a drawing of the graph."""
    count = len(outcome.names)
    known = dict(outcome.positions)
    if not known:
        graph = nx.Graph(list(good_links(outcome)))
        left = 0.0
        for group in sorted(nx.connected_components(graph), key=len, reverse=True):
            part, size = graph.subgraph(group), np.sqrt(len(group))
            drawn = nx.kamada_kawai_layout(part) if len(group) <= 300 else nx.spectral_layout(part)
            known |= {node: (left + size * (1 + x), size * y) for node, (x, y) in drawn.items()}
            left += 2 * size + 1
    places = np.array([known.get(node, (np.nan, np.nan)) for node in range(count)])
    unplaced = np.isnan(places[:, 0])
    low, high = (np.zeros(2), np.ones(2)) if unplaced.all() else (np.nanmin(places, 0), np.nanmax(places, 0))
    gap = 0.08 * (max(high - low) or 1)
    row, column = np.divmod(np.arange(unplaced.sum()), 13)
    places[unplaced] = low + gap * np.column_stack([column, -1.5 - row])
    return places


def network_figure(outcome: Outcome) -> Figure:
    count, places, links = len(outcome.names), layout(outcome), good_links(outcome)
    width, height = np.ptp(places, axis=0)
    figure, (axes,) = new_figure(float(np.clip(7.2 * height / (width or 1) + 0.6, 2.6, 5.4)))
    strength = min(1.0, 25 / np.sqrt(len(links) + 1))
    colours = [(0.35, 0.42, 0.52, strength * (0.1 + 0.5 * chance)) for chance in links.values()]
    axes.add_collection(LineCollection([places[list(pair)] for pair in links], colors=colours, linewidths=0.9))
    error = outcome.curves.final_error
    shown = ~np.isnan(error) & (not outcome.diverged)
    size = float(np.clip(9000 / count, 10, 110))
    x, y = places.T
    if shown.any():
        top = float(error[shown].max()) or 1.0
        floor = min(max(float(error[shown].min()), top / 1e3), top / 10)
        norm = LogNorm(floor, top)
        dots = axes.scatter(
            x[shown],
            y[shown],
            size,
            np.maximum(error[shown], floor),
            cmap="YlGnBu",
            norm=norm,
            edgecolors=INK,
            zorder=3,
        )
        bar = figure.colorbar(dots, label="Error at the end", shrink=0.8, aspect=25)
        bar.ax.yaxis.set_minor_formatter(NullFormatter())
    if not shown.all():
        axes.scatter(x[~shown], y[~shown], size, MUTED, marker="X", zorder=3, label="stopped, or no result")
        figure.legend(loc="outside lower left", frameon=False, fontsize=9)
    if count <= _LABELS_MAX:
        for name, place in zip(outcome.names, places, strict=True):
            axes.annotate(plain(name), place, (5, 5), textcoords="offset points", fontsize=8, color=INK)
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.06)
    axes.set_axis_off()
    return figure
