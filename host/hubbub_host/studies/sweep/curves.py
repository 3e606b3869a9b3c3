"""The mean of the runs' learning curves."""

from dataclasses import dataclass

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.studies.sweep.intervals import margins

AXES = {"updates": "Updates", "time_s": "Time (s)", "airtime_s": "Airtime (s)"}
_POINTS = 400


@dataclass
class MeanCurve:
    x: Floats
    mean: Floats
    low: Floats  # The confidence interval of the mean, which may reach below 0; NaN for one run.
    high: Floats
    runs: int


def mean_curve(curves: list[list[list[float]]]) -> MeanCurve | None:
    """Over the range that every run covers, so that each point is a mean of the same runs."""
    pairs = [(np.array(x), np.array(y)) for x, y in curves if x]
    if not pairs:
        return None
    first, last = max(x[0] for x, _ in pairs), min(x[-1] for x, _ in pairs)
    shared = pairs[0][0][(pairs[0][0] >= first) & (pairs[0][0] <= last)]
    if not all(np.isin(shared, x).all() for x, _ in pairs):
        shared = np.linspace(first, last, _POINTS if first < last else 0)
    if not len(shared):
        return None
    values = np.array([y[np.searchsorted(x, shared, side="right") - 1] for x, y in pairs])
    with np.errstate(over="ignore", invalid="ignore"):  # A user's filter in floats can pass through huge values.
        mean, margin = values.mean(axis=0), margins(values)
        return MeanCurve(shared, mean, mean - margin, mean + margin, len(pairs))


def decibels(squares: Floats) -> Floats:
    """Minus infinity for 0, and for the end of an interval that lies below that."""
    with np.errstate(divide="ignore"):
        return 10 * np.log10(np.maximum(squares, 0))
