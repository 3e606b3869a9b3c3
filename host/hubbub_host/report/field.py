"""The report's parts on wake windows, the battery and the gateway."""

from collections import Counter

import numpy as np

from hubbub_host.analysis.lifetime import charge_left
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.sleep import Closings
from hubbub_host.base.wording import cost, duration, rounded
from hubbub_host.field.health import HEALTH_HEADINGS, health_cells
from hubbub_host.planning.battery import currents_in_words
from hubbub_host.report.chart import PAGE, Axis, Chart, Dots, Layer, Level, Line, Panel, View
from hubbub_host.report.layers import node_lines
from hubbub_host.report.parts import UNKNOWN, TextSection, TextTable
from hubbub_host.report.style import COLOURS, MUTED
from hubbub_host.report.time_axis import over_time, time_axis, time_columns

_BINS = 400
_LEAST_S = 1e-3

_SHORT_RUN_CYCLES = 200


def windows_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    sleep = outcome.usage and outcome.usage.sleep
    if not sleep:
        return None
    with outcome.read() as log:
        closings = Closings(log)
    if not len(closings.time_s):
        return None
    every_s = sleep["every_ms"] / 1000
    bin_s = max(every_s, outcome.curves.end_s / _BINS)
    bins, starts = np.unique(closings.time_s // bin_s, return_index=True)
    groups = np.split(np.maximum(closings.offsets_s(every_s), _LEAST_S), starts[1:])
    time_s = (bins + 0.5) * bin_s
    worst, typical = (np.array([measure(group) for group in groups]) for measure in (np.max, np.median))
    layers: list[Layer] = [
        Dots(time_s, worst, 2.0, colour=COLOURS[1], label="worst node"),
        Dots(time_s, typical, 2.0, label="median"),
        Level(sleep["awake_ms"] / 1000, colour=MUTED, dash="--", label="the longest window"),
    ]
    return Chart(
        [over_time(outcome, Axis("Out of step (s)", (_LEAST_S / 1.5, every_s), log=True), layers)],
        lambda: [("time_s", time_s), ("worst_s", worst), ("median_s", typical)],
        height_in=1.9,
    )


def charge_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    lifetime = outcome.lifetime
    nodes = [node for node in view.chosen(outcome) if lifetime and np.isfinite(lifetime.capacity_mah[node])]
    if not lifetime or not nodes:
        return None
    with outcome.read() as log:
        time_s, left_mah = charge_left(log)
    names, left_mah = [outcome.names[node] for node in nodes], left_mah[:, nodes]
    capacity_mah = lifetime.capacity_mah[nodes]
    in_percent = capacity_mah.max() > 10 * capacity_mah.min()  # Else the small batteries would lie on the axis.
    left, unit = (100 * left_mah / capacity_mah, "%") if in_percent else (left_mah, "mAh")
    panels = [over_time(outcome, Axis(f"Charge left ({unit})", (0, None)), node_lines(time_s, left, names))]
    if lifetime.deaths:
        changes_s, counts = np.array(lifetime.charged).T
        steps = Line(np.r_[np.repeat(changes_s, 2)[1:], time_s[-1]], np.repeat(counts, 2), width=1.4)
        panels.append(
            Panel(
                time_axis(outcome), Axis("Batteries not empty", (0, 1.05 * lifetime.batteries), is_whole=True), [steps]
            )
        )
    columns = [(f"node {name}", column) for name, column in zip(names, left_mah.T, strict=True)]
    return Chart(panels, lambda: [*time_columns(outcome, time_s), *columns], height_in=1.7)


def battery_section(outcome: Outcome) -> TextSection | None:
    usage = outcome.usage
    if usage is None:
        return None
    paragraphs = [
        "Worked out from each node's time awake and its airtime, with "
        f"{currents_in_words(usage.battery, usage.capacity_mah)}. "
        "These are stated, not measured: put your own boards' under [battery]. Days of life are those of a full "
        "battery at this run's mean current."
    ]
    columns = {
        "Awake": [f"{share:.2%}" for share in usage.awake_share],
        "Charge (mAh)": list(map(rounded, usage.charge_mah)),
        "Mean current (mA)": list(map(rounded, usage.charge_mah * 3600 / usage.up_s)),
        "Days of life": list(map(rounded, usage.life_days)),
    }
    if len(set(outcome.meta.capacities_mah or ())) > 1:
        columns["Capacity (mAh)"] = ["mains" if np.isnan(mah) else rounded(mah) for mah in usage.capacity_mah]
    if (lifetime := outcome.lifetime) and lifetime.deaths:
        columns["Ran out at"] = ["" if np.isnan(at_s) else outcome.clock.show(at_s) for at_s in lifetime.empty_s]
    if usage.sleep:
        every_s, awake_s = usage.sleep["every_ms"] / 1000, usage.sleep["awake_ms"] / 1000
        paragraphs.insert(
            0, f"Nodes wake for {'up to ' * ('least_ms' in usage.sleep)}{duration(awake_s)} every {duration(every_s)}."
        )
        if outcome.clock.end_s < _SHORT_RUN_CYCLES * every_s:
            paragraphs.append("A node is awake for longer in its first cycles, so a longer run would draw less.")
        with outcome.read() as log:
            closings = Closings(log)
        for heading, nodes in (("Windows", closings.node), ("Heard nobody in", closings.node[closings.heard == 0])):
            columns[heading] = [f"{count:,}" for count in np.bincount(nodes, minlength=len(outcome.names))]
    rows = [
        [name, *(UNKNOWN if cells[node].startswith("nan") else cells[node] for cells in columns.values())]
        for node, name in enumerate(outcome.names)
    ]
    title = "Sleep and battery" if usage.sleep else "Battery"
    return TextSection(title, paragraphs, table=TextTable(["Node", *columns], rows), folded=len(rows) > 30)


def gateway_section(outcome: Outcome) -> TextSection | None:
    usage = outcome.usage
    if usage is None or not usage.spent_on("gateway")[0]:
        return None
    paragraphs = [
        f"Calls, statuses and surveys took {cost(*usage.spent_on('gateway'))}, "
        f"beside the algorithm's {cost(*usage.spent_on('algorithm'))}."
    ]
    with outcome.read() as log:
        statuses = log.events.of("status")
    counts, latest = Counter(event.node for event in statuses), {event.node: event for event in statuses}
    rows = []
    for node, (time_s, _, _, status) in sorted(latest.items()):
        cells = health_cells(status["estimate"], status["hops"], status)
        rows.append([outcome.names[node], f"{counts[node]:,}", outcome.clock.show(time_s), *cells])
    if latest:
        paragraphs.append(
            f"The gateway heard from {len(latest):,} of {len(outcome.names):,} nodes. The last status of each:"
        )
    table = TextTable(["Node", "Statuses", "Last", *HEALTH_HEADINGS], rows) if rows else None
    return TextSection("Gateway", paragraphs, table=table, folded=len(rows) > 30)
