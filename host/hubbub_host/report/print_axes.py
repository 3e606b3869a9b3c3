"""A chart's axes in matplotlib: their limits, ticks and labels."""

from datetime import UTC
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from hubbub_host.analysis.clock import Clock
from hubbub_host.report.chart import Axis
from hubbub_host.report.print_style import name_nodes, plain
from hubbub_host.report.time_axis import units_of


def set_x_axis(axes: Axes, axis: Axis, length_in: float) -> None:
    axes.set_xlabel(plain(axis.label))
    low, high = axes.set_xlim(axis.limits[0], axis.busy_until or axis.limits[1])
    if axis.clock:
        _clock_ticks(axes, axis.clock, low, high, length_in)
        if length_in <= 3:
            axes.set_xlabel(axis.label.replace(" of the readings", ""))
    elif axis.is_time:
        units = units_of(axis)
        unit_s, label = next((unit for unit in units if high - low >= 3 * unit[0]), units[-1])
        locator = MaxNLocator(int(min(9, 1.7 * length_in)), steps=[1, 2, 5, 10], integer=bool(axis.round_s))
        ticks = np.asarray(locator.tick_values(low / unit_s, high / unit_s))
        axes.set_xticks(ticks * unit_s, [f"{tick:.10g}" for tick in ticks])
        axes.set_xlabel(label)
    elif axis.log:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        ticks = np.outer(10.0 ** np.arange(-30, 30), [1, 2, 5] if high < 360 * low else [1]).ravel()
        ticks = ticks[(ticks >= low) & (ticks <= high)]
        ticks = ticks[:: 1 + int(len(ticks) * max((len(f"{tick:g}") for tick in ticks), default=0) / 13 / length_in)]
        ticks = ticks if len(ticks) > 1 else np.array([float(f"{low * 1.1:.3g}"), float(f"{high / 1.1:.3g}")])
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    elif axis.names:
        name_nodes(axes.xaxis, axis.names, length_in - 0.8, along=True)
    if axis.ticks:
        axes.set_xticks(axis.ticks, [f"{tick:g}" for tick in axis.ticks])
    axes.set_xlim(low, high)  # Ticks beyond the limits have widened them.


def set_y_axis(axes: Axes, axis: Axis, length_in: float) -> None:
    axes.set_ylabel(plain(axis.label))
    if axis.of_nodes:
        name_nodes(axes.yaxis, axis.names, length_in, along=False)
    elif axis.names:
        axes.set_yticks(range(len(axis.names)), map(plain, axis.names))
        axes.tick_params(axis="y", length=0)
    elif not axis.log:
        axes.ticklabel_format(axis="y", useOffset=False)
        if axis.is_whole:
            axes.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    if axis.limits != (None, None):
        axes.set_ylim(*axis.limits)
    if axis.log:
        axes.set_yscale("log")
        axes.yaxis.set_minor_locator(NullLocator())  # Hundreds of ticks are most of a figure's cost.
    if axis.names:
        axes.yaxis.set_inverted(True)


def _clock_ticks(axes: Axes, clock: Clock, from_s: float, to_s: float, length_in: float) -> None:
    first, last = (clock.moment(time_s).replace(tzinfo=UTC) for time_s in (from_s, to_s))
    calendar: Any = dates  # It has no annotations.
    locator = calendar.AutoDateLocator(UTC, minticks=2 + (length_in > 5), maxticks=5 + 5 * (length_in > 5))
    days = locator.tick_values(first, last)
    formats = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
    zero_formats = ["", "%Y", "%d %b", "%d %b" if clock.dated else "%H:%M", "%H:%M", "%H:%M:%S"]
    labels = calendar.ConciseDateFormatter(locator, UTC, formats, zero_formats=zero_formats).format_ticks(days)
    axes.set_xticks([clock.run_time_s(calendar.num2date(day).replace(tzinfo=None)) for day in days], labels)
