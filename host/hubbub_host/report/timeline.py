"""Faults, resets, gaps and all other events along the run."""

import numpy as np

from hubbub_host.analysis.events import SCRIPTED, marks, title_of
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.names import short
from hubbub_host.report.chart import PAGE, Axis, Chart, Layer, Marks, Panel, Spans, View
from hubbub_host.report.style import COLOURS, FAULT_COLOUR, MUTED
from hubbub_host.report.time_axis import later_faults, time_axis, time_columns

_ROUTINE = ("link", "console", "leader", "token_issued", "token_retired", "joined", "order", "gateway")


def timeline_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    curves, nodes = outcome.curves, view.chosen(outcome)
    with outcome.read() as log:
        events = marks(outcome, log, view.nodes)
    first_only = {"start", "stop"} - {kind for _, kind, _ in later_faults(outcome)}
    events = {kind: found for kind, found in events.items() if kind not in first_only}
    off = (curves.misfit[:, nodes] > outcome.tolerance) | curves.spoiled[:, nodes]
    if outcome.meta.tracks:  # Such a filter never comes to rest within the tolerance.
        off = curves.spoiled[:, nodes]
    states = {"a node is off target": off.any(axis=1), "network is split": curves.group_count > 1}
    if curves.both and curves is outcome.agreement and not (outcome.targets.follows_truth or outcome.targets.scores):
        states["a node is off the truth"] = (curves.both[1].misfit[:, nodes] > 1).any(axis=1)
    spans = {name: curves.spans_s(holds) for name, holds in states.items() if holds.any()}
    faulty = [(fault.at_s, until_s) for node, until_s, fault in outcome.targets.health.spans if node in nodes]
    if len(within := [span for span in faulty if span[0] < curves.end_s and span[1] > curves.from_s]):
        spans["a sensor is faulty"] = np.unique(np.clip(within, curves.from_s, curves.end_s), axis=0)
    if not events and not spans:
        return None
    labels = [*spans, *(short(title_of(kind)) for kind in events)]
    layers: list[Layer] = []
    for row, (name, span) in enumerate(spans.items()):
        starts, ends = np.array(span).T
        layers.append(Spans(starts, ends, row, colour="#f08a4b" if name.startswith("a node") else MUTED))
    for row, (kind, found) in enumerate(events.items(), len(spans)):
        colour = FAULT_COLOUR if kind in SCRIPTED else COLOURS[0] if kind in _ROUTINE else "#b30000"
        layers.append(Marks(found[:, 0], row, colour=colour, width=1.5))
    rows = [(start, name, end, np.nan) for name, span in spans.items() for start, end in span]
    rows += [(time_s, kind, np.nan, count) for kind, found in events.items() for time_s, count in found]
    time_s, kinds, until_s, counts = zip(*sorted(rows), strict=True)
    return Chart(
        [Panel(time_axis(outcome), Axis(limits=(-0.6, len(labels) - 0.4), names=labels), layers)],
        lambda: [*time_columns(outcome, np.array(time_s)), ("kind", kinds), ("until_s", until_s), ("count", counts)],
        height_in=0.3 + 0.2 * len(labels),
    )
