"""Estimates and errors over time."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.targets import MeanTargets
from hubbub_host.report.style import COLOURS, FAULT_COLOUR, INK, MUTED, new_figure, plain
from hubbub_host.tables import Floats

_WEIGHTS_SHOWN = 6
_FAULT_LABELS_MAX = 12


def estimates_figure(outcome: Outcome) -> Figure:
    curves, meta = outcome.curves, outcome.meta
    labels = (meta["regressor_names"] or [meta["value_name"]])[:_WEIGHTS_SHOWN]
    columns = len(labels) if len(labels) <= 3 else math.ceil(len(labels) / 2)
    rows = math.ceil(len(labels) / columns)
    figure, panels = new_figure(0.9 + 2.2 * rows, rows, columns)
    for index, (axes, label) in enumerate(zip(panels, labels, strict=False)):
        estimate, target = curves.estimate[:, :, index], curves.target[:, :, index]
        _each_node(axes, curves.time_s, estimate)
        distinct = np.unique(np.nan_to_num(target, nan=np.inf), axis=1)
        lines = axes.plot(curves.time_s, np.where(np.isinf(distinct), np.nan, distinct), color=INK, ls="--", lw=1.1)
        lines[0].set_label("target")
        axes.set(xlabel="Time (s)", ylabel=("Weight of " if meta["regressor_names"] else "") + plain(label))
        _mark_faults(axes, outcome, named=len(labels) == 1)
    for axes in panels[len(labels) :]:
        axes.set_visible(False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    return figure


def error_figure(outcome: Outcome) -> Figure:
    curves = outcome.curves
    figure, (axes,) = new_figure(3.4)
    is_mean = isinstance(outcome.targets, MeanTargets)
    positive = curves.error[curves.error > 0]
    error = np.maximum(curves.error, positive.min() if positive.size else 1e-12)
    axes.set_yscale("log")
    _each_node(axes, curves.time_s, error)
    axes.plot(curves.time_s, np.fmax.reduce(error, axis=1), color=INK, lw=1.2, label="worst node")
    if isinstance(outcome.targets, MeanTargets) and outcome.groups:
        goal = outcome.tolerance * outcome.targets.spread[outcome.groups[0][0]]
        if goal > 0:
            axes.axhline(goal, color=MUTED, ls=":", label=f"{outcome.tolerance:g} of the final spread")
    unit = f"Error in {plain(outcome.meta['value_name'])}" if is_mean else "Error of the worst weight"
    axes.set(xlabel="Time (s)", ylabel=unit)
    _mark_faults(axes, outcome, named=True)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    return figure


def _each_node(axes: Axes, time_s: Floats, values: Floats) -> None:
    count = values.shape[1]
    lines = [np.column_stack([time_s, column]) for column in values.T]
    axes.add_collection(
        LineCollection(lines, colors=COLOURS[0], linewidths=0.9, alpha=max(0.06, min(1, 2 / count**0.5)))
    )
    axes.plot([], [], color=COLOURS[0], lw=0.9, label="each node")
    if len(time_s) == 1:
        axes.plot(time_s, values, ".", color=COLOURS[0])
    axes.set_xlim(0, time_s[-1] or 1)


def _mark_faults(axes: Axes, outcome: Outcome, named: bool) -> None:
    for time_s, kind, _ in outcome.faults:
        axes.axvline(time_s, color=FAULT_COLOUR, lw=0.8, alpha=0.7)
        if named and len(outcome.faults) <= _FAULT_LABELS_MAX:
            axes.annotate(
                kind, (time_s, 1), (3, -2), ("data", "axes fraction"), "offset points", color=FAULT_COLOUR, va="top"
            )
