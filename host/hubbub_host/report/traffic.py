"""Traffic, airtime and the token's visits."""

from itertools import cycle

import numpy as np

from hubbub_host.analysis.links import channel_load
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.names import short
from hubbub_host.report.chart import PAGE, Axis, Bars, Chart, Layer, Level, Line, Panel, View, node_axis
from hubbub_host.report.layers import node_bars, node_theory
from hubbub_host.report.style import COLOURS, FAULT_COLOUR, INK
from hubbub_host.report.time_axis import over_time, time_columns
from hubbub_host.scenario.links import BUSY_SHARE


def load_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    traffic, nodes = outcome.traffic, view.chosen(outcome)
    if not traffic.kinds:
        return None
    edges_s = traffic.edges_s
    shares = 100 * traffic.airtime_s[:, nodes].sum(axis=1) / np.diff(edges_s)[:, None]
    busiest = 100 * channel_load(outcome)[:, nodes].max(axis=1)
    layers: list[Layer] = [
        Bars(edges_s[:-1], edges_s[1:], top - share, top, colour=colour, label=short(kind))
        for kind, colour, share, top in zip(traffic.kinds, cycle(COLOURS), shares.T, shares.cumsum(axis=1).T)
    ]
    layers.append(Line(edges_s.repeat(2)[1:-1], busiest.repeat(2), colour=INK, label="at the busiest node"))
    if busiest.max() > 60 * BUSY_SHARE:
        layers.append(Level(100 * BUSY_SHARE, colour=FAULT_COLOUR, dash=":", width=1.5, label="saturation"))
    return Chart(
        [over_time(outcome, Axis("Airtime (% of the time)", (0, None)), layers)],
        lambda: [
            *time_columns(outcome, edges_s[1:]),
            *((f"{kind}_percent", shares[:, index]) for index, kind in enumerate(traffic.kinds)),
            ("busiest_node_percent", busiest),
        ],
        height_in=2.0,
    )


def traffic_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    traffic, nodes, names = outcome.traffic, view.chosen(outcome), view.names(outcome)
    if not traffic.kinds:
        return None
    totals = {name: getattr(traffic, name).sum(axis=0)[nodes] for name in ("frames", "attempts", "airtime_s")}
    airtime_s = totals["airtime_s"]
    bars = [
        node_bars(top - own, top, colour, short(kind))
        for kind, colour, own, top in zip(traffic.kinds, cycle(COLOURS), airtime_s.T, airtime_s.cumsum(axis=1).T)
    ]
    return Chart(
        [Panel(node_axis(names, margin=0.7), Axis("Airtime (s)", (0, None)), bars)],
        lambda: [
            ("node", [name for name in names for _ in traffic.kinds]),
            ("kind", traffic.kinds * len(nodes)),
            *((name, total.ravel()) for name, total in totals.items()),
        ],
        height_in=1.9,
    )


def visits_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    if not outcome.question.takes_rows:
        return None
    with outcome.read() as log:
        rows = log.visits.counts(outcome.curves.from_s, outcome.curves.end_s)
    if not len(rows):
        return None
    nodes, counts = view.chosen(outcome), np.zeros((len(outcome.names), 2), dtype=np.int64)
    counts[rows[:, 0].astype(int)] = rows[:, 1:]
    shares, theory = counts[nodes] / counts[:, 0].sum(), outcome.prediction.visit_shares
    visits, updates = 100 * shares.T
    some_idle = np.any(visits > updates)
    layers: list[Layer] = [node_bars(0 * updates, updates, COLOURS[0], "with an update" if some_idle else "measured")]
    if some_idle:
        layers.append(node_bars(updates, visits, COLOURS[4], "without"))
    if theory is not None:
        layers.append(node_theory(100 * theory[nodes]))
    return Chart(
        [Panel(node_axis(view.names(outcome), margin=0.7), Axis("Share of visits (%)", (0, None)), layers)],
        lambda: [
            ("node", view.names(outcome)),
            ("visits", counts[nodes, 0]),
            ("updates", counts[nodes, 1]),
            ("share", shares[:, 0]),
            *([] if theory is None else [("theory", theory[nodes])]),
        ],
        height_in=1.9,
    )
