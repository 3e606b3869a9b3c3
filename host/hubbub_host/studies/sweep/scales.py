"""The axes of a sweep's figures: for means with their intervals, and for a swept key."""

from collections.abc import Sequence

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.report.chart import Axis
from hubbub_host.studies.sweep.intervals import Interval
from hubbub_host.studies.sweep.measures import Measure


class Scale:
    """An axis for means and their intervals. It is logarithmic if they span decades, and 0 then gets its own place."""

    def __init__(self, measure: Measure, intervals: Sequence[Interval], is_difference: bool = False) -> None:
        ends = np.array([interval[:3] for interval in intervals if interval.runs])
        positive = ends[ends[:, 0] > 0, 0]
        is_signed = is_difference or measure.unit == "dB" or (ends[:, 0] < 0).any()
        is_log = bool(not is_signed and positive.size and positive.max() > 50 * positive.min())
        self.measure = measure
        self.zero: float | None = None
        if is_log:
            step = max((positive.max() / positive.min()) ** (1 / 12), 1.5)
            self.zero = float(positive.min() / max(step**2, 10)) if len(positive) < len(ends) else None
            limits = (self.zero or positive.min()) / step, np.nanmax(ends) * step**0.5
        else:
            low, high = np.nanmin(ends) if is_signed else 0, np.nanmax(ends)
            low, high = (min(low, 0), max(high, 0)) if is_difference else (low, high)
            margin = (high - low) / 16 or 0.05
            limits = low - margin, high + (margin if high > low else 1)
        self.axis = Axis(measure.heading, (float(limits[0]), float(limits[1])), log=is_log)
        self._floor = float(limits[0]) if is_log or is_signed else 0.0

    def placed(self, intervals: Sequence[Interval]) -> tuple[Floats, Floats, Floats]:
        """The means, the low ends and the high ends."""
        values = np.array([interval[:3] for interval in intervals]).T
        mean, low, high = np.maximum(np.where(values == 0, self.zero or 0, values), self._floor)
        return mean, low, high


def key_axis(key: str, given: Sequence[float]) -> Axis:
    """Logarithmic, if the values are spaced more evenly that way. They are its ticks, where their texts fit."""

    def gaps(places: Floats) -> Floats:
        return np.asarray(np.diff(places) / np.ptp(places))

    values = np.unique(given).astype(float)
    is_log = bool(values[-1] >= 8 * values[0] > 0 and gaps(np.log(values)).max() < gaps(values).max())
    places = np.log(values) if is_log else values
    limits = places[[0, -1]] + np.array([-1, 1]) * np.ptp(places) / 16
    low, high = (np.exp(limits) if is_log else limits).tolist()
    do_fit = gaps(places).min() > max(len(f"{value:g}") for value in values) / 32
    return Axis(key, (low, high), log=is_log, ticks=values.tolist() if do_fit else ())
