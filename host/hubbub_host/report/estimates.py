"""Estimates and errors, over time and against airtime."""

import math

import numpy as np

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.arrays import Floats
from hubbub_host.base.names import short
from hubbub_host.base.units import with_unit
from hubbub_host.report import measures
from hubbub_host.report.chart import (
    PAGE,
    Axis,
    Chart,
    Columns,
    Dots,
    Heat,
    Layer,
    Level,
    Line,
    Marks,
    Panel,
    Spans,
    View,
    node_axis,
)
from hubbub_host.report.layers import NAMED_LINES_MAX, decades, grade, node_lines, node_theory, suspects, theory_curve
from hubbub_host.report.measures import decibels, error_axis, headline, measure_of, theory_line
from hubbub_host.report.style import COLOURS, INK, MUTED, SPOILED_COLOUR, THEORY_COLOUR, TRUTH_COLOUR
from hubbub_host.report.time_axis import busy_until_s, fault_marks, over_time, time_axis, time_columns

_ACROSS_MAX = 4
_TARGETS_MAX = 12
_ROWS_MAX = 250


def estimates_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    curves, nodes, width = outcome.curves, view.chosen(outcome), outcome.targets.width
    if outcome.diverged or np.isnan(curves.estimate[:, nodes]).all():
        return None
    labels, panels = outcome.question.labels[: outcome.question.components_drawn], []
    is_cut = False
    marked = suspects(outcome) if outcome.targets.scores else ()  # A score may leave those nodes to go their own way.
    truth = curves.both[1].target if curves.both and not outcome.targets.follows_truth else None
    for index, label in enumerate(labels):
        estimate, target = curves.estimate[:, nodes, index], outcome.agreement.target[:, nodes, index]
        layers = node_lines(curves.time_s, estimate, view.names(outcome), marked)
        name = "target" if truth is None else f"{outcome.question.answer_text} of what was read"
        layers.append(Line(curves.time_s, _distinct(target), colour=INK, dash="--", label=name))
        if truth is not None:
            true = truth[:, nodes, index]
            layers.append(Line(curves.time_s, _distinct(true), colour=TRUTH_COLOUR, width=1.5, label="truth"))
            target = np.hstack([target, true])
        if (limit := _other_limit(outcome)) is not None:
            layers.append(Level(limit, colour=THEORY_COLOUR, dash="-.", width=1.1, label="limit in theory"))
        layers = [layer for layer in layers if not (isinstance(layer, Line) and np.isnan(layer.y).all())]
        y = _value_axis(outcome, label, estimate, target)
        is_cut |= y.limits[1] is not None and bool(((estimate < y.limits[0]) | (estimate > y.limits[1])).any())
        panels.append(Panel(time_axis(outcome), y, layers + fault_marks(outcome, named=len(labels) == 1)))
    names = list(enumerate(outcome.meta.columns[:width]))
    return Chart(
        panels,
        lambda: _long_table(
            outcome,
            nodes,
            *((name, curves.estimate[:, :, i]) for i, name in names),
            *((f"target_{name}", curves.target[:, :, i]) for i, name in names),
            *((f"truth_{name}", truth[:, :, i]) for i, name in names if truth is not None),
        ),
        height_in=2.0 if len(labels) > 1 or view.narrow else 2.5,
        across=len(labels) if len(labels) <= 3 else min(math.ceil(len(labels) / 2), _ACROSS_MAX),
        note=f"The first {len(labels)} of {width} weights. " * (width > len(labels))
        + "A few estimates, as at the start, lie beyond the axis." * is_cut,
        caption="Each node's estimate." * (outcome.targets.scores is not None),
    )


def error_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    curves, nodes, names = outcome.curves, view.chosen(outcome), view.names(outcome)
    axis = error_axis(outcome)
    error = (curves.misfit if axis.shows_misfit else curves.error)[:, nodes]
    if np.isnan(error).all() and not curves.spoiled.any():
        return None
    spoiled, are_few = curves.spoiled[:, nodes].any(axis=1), len(nodes) <= NAMED_LINES_MAX
    worst = np.where(spoiled, np.nan, np.fmax.reduce(error, axis=1))
    layers = node_lines(curves.time_s, error, names)
    if not are_few:
        layers.append(Line(curves.time_s, worst, colour=INK, width=1.1, label="worst node"))
    if axis.tolerance > 0:
        layers.append(Level(axis.tolerance, colour=MUTED, dash=":", width=1.5, label=axis.tolerance_label))
    theory = None if measure_of(outcome).is_msd else theory_line(outcome)
    if theory is not None:
        layers.append(theory_curve(curves.time_s, theory))
    if spoiled.any():
        starts, ends = np.array(curves.spans_s(spoiled)).T
        layers.append(Spans(starts, ends, colour=SPOILED_COLOUR, opacity=0.15, label="saturated"))
    limits = decades(error if are_few else _with_medians(error), axis.tolerance, most=axis.decades)
    return Chart(
        [over_time(outcome, Axis(axis.label, limits, log=True), layers, "This run has no result" * outcome.diverged)],
        lambda: [
            *time_columns(outcome, curves.time_s),
            ("worst", worst),
            *([] if theory is None else [("theory", theory)]),
            *((f"node {name}", curve) for name, curve in zip(names, error.T, strict=True)),
        ],
        height_in=2.1 if view.narrow else 2.6,
        caption="Each node's score, as the algorithm's own file defines it." * (outcome.targets.scores is not None),
    )


def deviation_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    curves, nodes = outcome.curves, view.chosen(outcome)
    measured = decibels(headline(outcome, view)) if measure_of(outcome).is_msd else None
    if measured is None or outcome.diverged or np.isnan(measured).all():
        return None
    prediction, theory = outcome.prediction, theory_line(outcome)
    layers: list[Layer] = [Line(curves.time_s, measured, label="measured")]
    columns: Columns = [("msd_db", measured)]
    if theory is not None:
        columns.append(("theory_db", decibels(theory)))
        layers.append(theory_curve(curves.time_s, decibels(theory), may_leave=False))
    if prediction.steady_msd:
        steady_db = 10 * math.log10(prediction.steady_msd)
        columns.append(("steady_theory_db", np.full(len(measured), steady_db)))
        layers.append(Level(steady_db, colour=THEORY_COLOUR, dash=":", width=1.5, label="its steady state"))
    panels = [over_time(outcome, measures.headline_axis(outcome, measured), layers)]
    if outcome.meta.tracks:
        shown_db = late_db = decibels(curves.node_deviation((curves.from_s + curves.end_s) / 2))[nodes]
        columns += [("node", view.names(outcome)), ("node_msd_db", late_db)]
        layers = [Dots(np.arange(len(nodes), dtype=float), late_db, 3.5 if len(nodes) < 60 else 1.5, label="measured")]
        if prediction.node_msd is not None:
            theory_db = decibels(prediction.node_msd[nodes])
            columns.append(("node_theory_db", theory_db))
            layers.append(node_theory(theory_db))
            shown_db = np.r_[late_db, theory_db]
        low, high = _extremes(shown_db)
        margin_db = 1 + (high - low) / 20
        y = Axis("In the second half (dB)", (low - margin_db, high + margin_db))
        panels.append(Panel(node_axis(view.names(outcome), margin=0.7), y, layers))
    return Chart(panels, lambda: [*time_columns(outcome, curves.time_s), *columns], 2.1 if view.narrow else 2.4, 2)


def airtime_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    airtime_s, measured = measures.airtime_spent(outcome), headline(outcome, view)
    shown = (airtime_s > 0) & ~np.isnan(measured)
    if outcome.diverged or shown.sum() < 2:
        return None
    theory, measure, axis = theory_line(outcome), measure_of(outcome), error_axis(outcome)
    columns: Columns = [(measure.column, measure.drawn(measured))]
    layers: list[Layer] = [Line(airtime_s, measure.drawn(measured), width=1.2, label=measure.line_label)]
    if theory is not None:
        columns.append((measure.theory_column, measure.drawn(theory)))
        layers.append(theory_curve(airtime_s, measure.drawn(theory)))
    if (goal := 0.0 if measure.is_msd else axis.tolerance) > 0:
        layers.append(Level(goal, colour=MUTED, dash=":", width=1.5, label=axis.tolerance_label))
    if (first_s := outcome.curves.intervals.first_on_s) is not None and not outcome.meta.tracks:
        layers.append(Marks(np.array([outcome.traffic.spent(first_s)[1]]), colour=COLOURS[2], label="first reached"))
    return Chart(
        [Panel(measures.airtime_axis(airtime_s[shown]), measures.headline_axis(outcome, measured, goal), layers)],
        lambda: [*time_columns(outcome, outcome.curves.time_s), ("airtime_s", airtime_s), *columns],
    )


def node_errors_figure(outcome: Outcome, view: View = PAGE) -> Chart | None:
    curves, nodes = outcome.curves, view.chosen(outcome)
    if not curves.rows.any() and not curves.spoiled.any():
        return None
    firsts = np.arange(0, len(nodes), -(-len(nodes) // _ROWS_MAX))
    misfit = np.fmax.reduceat(curves.misfit[:, nodes], firsts, axis=1)
    spoiled = np.logical_or.reduceat(curves.spoiled[:, nodes], firsts, axis=1)
    grades, keys = grade(outcome, misfit.T, spoiled.T)
    edges_s = np.r_[curves.from_s, curves.edges_s[1:-1], max(curves.end_s, curves.from_s + 1e-3)]
    meanings, colours, _ = zip(*keys, strict=True)
    heat = Heat(edges_s, np.r_[firsts, len(nodes)] - 0.5, grades, colours, meanings=meanings, label="error")
    name, omits_faulty = outcome.question.misfit_column, outcome.targets.scores or curves is not outcome.agreement
    return Chart(
        [Panel(time_axis(outcome), node_axis(view.names(outcome)), [heat])],
        lambda: _long_table(outcome, nodes, ("error", curves.error), (name, curves.misfit)),
        height_in=float(np.clip(0.7 + 0.13 * len(nodes), 1.1, 3.2)),
        keys=keys,
        caption=f"Blue is within {outcome.question.tolerance_text}. White is stopped, or without an estimate"
        f"{', or with a faulty sensor' * bool(omits_faulty and outcome.targets.health.spans)}.",
    )


def _value_axis(outcome: Outcome, label: str, estimate: Floats, target: Floats) -> Axis:
    if not outcome.question.takes_rows:
        for quantity in sorted(outcome.meta.quantities, key=len, reverse=True):
            if label == quantity or label.startswith(f"{quantity} "):
                statistic = label.removeprefix(quantity).strip()
                label = with_unit(quantity, statistic)
                if statistic == "count":
                    return Axis(short(label, 32), (0, None), is_whole=True)
                break
    return Axis(outcome.question.component_text.format(short(label, 32)), _usual_range(outcome, estimate, target))


def _other_limit(outcome: Outcome) -> float | None:
    """Where theory expects an average to end, if that is visibly not the target."""
    limit = None if outcome.curves.end_s < outcome.clock.end_s else outcome.prediction.limit
    return (
        None
        if limit is None or abs(limit - outcome.targets.target[-1, 0, 0]) <= error_axis(outcome).tolerance
        else limit
    )


def _with_medians(error: Floats) -> Floats:
    """The worst and the middle node of each bin: a node that crosses its target should not stretch the axis."""
    middle = np.take_along_axis(np.sort(error, axis=1), (~np.isnan(error)).sum(axis=1, keepdims=True) // 2, axis=1)
    return np.concatenate([np.fmax.reduce(error, axis=1), middle[:, 0] / 2])


def _distinct(target: Floats) -> Floats:
    """A line for each group's target. Each part is drawn once, or the dashes of many nodes would fill the gaps."""
    lines: list[Floats] = []
    for curve in target.T[np.argsort(np.isnan(target).sum(axis=0), kind="stable")]:
        fresh = np.where((np.reshape(lines, (-1, len(curve))) == curve).any(axis=0), np.nan, curve)
        if not lines or (len(lines) < _TARGETS_MAX and not np.isnan(fresh).all()):
            lines.append(fresh)
    return np.array(lines).T


def _usual_range(outcome: Outcome, estimate: Floats, target: Floats) -> tuple[float | None, float | None]:
    """Where the target moves, the start or a brief excursion must not flatten it. The error's figure shows those."""
    if not outcome.meta.timed:
        return None, None
    curves = outcome.curves
    late = np.searchsorted(curves.time_s, np.linspace(curves.from_s, busy_until_s(outcome) or curves.end_s, 200)[10:-1])
    usual = np.r_[estimate[late].ravel(), target[late].ravel()]
    usual, targets = usual[np.isfinite(usual)], target[late][np.isfinite(target[late])]
    if not targets.size or not np.ptp(targets):
        return None, None
    low, high = np.percentile(usual, [1, 99])
    low, high = min(low, targets.min()), max(high, targets.max())
    least, most = _extremes(np.hstack([estimate, target]))
    if 6 * (high - low) >= 1.1 * (most - least):
        return None, None
    return max(low - (high - low) / 2, least - (high - low) / 20), min(
        high + (high - low) / 2, most + (high - low) / 20
    )


def _extremes(values: Floats) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def _long_table(outcome: Outcome, nodes: list[int], *arrays: tuple[str, Floats]) -> Columns:
    """A row for each bin and node."""
    time_s = outcome.curves.time_s
    return [
        *time_columns(outcome, np.repeat(time_s, len(nodes))),
        ("node", [outcome.names[node] for node in nodes] * len(time_s)),
        *((name, array[:, nodes].ravel()) for name, array in arrays),
    ]
