"""Traffic and airtime."""

import numpy as np
from matplotlib.figure import Figure

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.report.style import COLOURS, new_figure, plain

_NAMED_BARS_MAX = 30


def traffic_figure(outcome: Outcome) -> Figure:
    traffic, count = outcome.traffic, len(outcome.names)
    figure, (over_time, by_node) = new_figure(3.3, columns=2)
    load = 100 * traffic.airtime_s.sum(axis=1) / np.diff(traffic.edges_s)[:, None]
    spent = traffic.airtime_s.sum(axis=0)
    for index, kind in enumerate(traffic.kinds):
        colour = COLOURS[index % len(COLOURS)]
        below, base = load[:, :index].sum(axis=1), spent[:, :index].sum(axis=1)
        over_time.stairs(
            below + load[:, index], traffic.edges_s, baseline=below, fill=True, color=colour, label=plain(kind)
        )
        if count <= _NAMED_BARS_MAX:
            by_node.bar(range(count), spent[:, index], bottom=base, color=colour)
        else:
            by_node.stairs(base + spent[:, index], np.arange(count + 1) - 0.5, baseline=base, fill=True, color=colour)
    over_time.set(xlabel="Time (s)", ylabel="Airtime of all nodes (% of time)", xlim=(0, traffic.edges_s[-1]))
    ticks = range(0, count, -(-count // _NAMED_BARS_MAX))
    upright = len(ticks) * max(map(len, outcome.names)) > 30
    by_node.set_xticks(ticks, [plain(outcome.names[node]) for node in ticks], rotation=90 * upright, fontsize=8)
    by_node.set(xlabel="Node", ylabel="Airtime (s)")
    by_node.grid(axis="x", visible=False)
    if traffic.kinds:
        figure.legend(loc="outside upper right", ncols=len(traffic.kinds), frameon=False)
    return figure
