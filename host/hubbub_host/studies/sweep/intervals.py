"""Means over seeds with Student's 95% interval, alone and as paired differences."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from hubbub_host.base.arrays import Floats
from hubbub_host.base.wording import rounded

CONFIDENCE = 0.95
_ROUNDING = 1e-12  # Of a value. A smaller difference is that of floating point.


class Interval(NamedTuple):
    """A mean and its 95% confidence interval. The ends are NaN for one run, and all three are for none."""

    mean: float
    low: float
    high: float
    runs: int

    def __str__(self) -> str:
        margin = (self.high - self.low) / 2
        if not margin > 0:
            return rounded(self.mean) if self.runs else "–"
        decimals = 1 - math.floor(math.log10(margin))
        if -6 <= decimals <= 5:
            return " ± ".join(f"{round(value, decimals):,.{max(decimals, 0)}f}" for value in (self.mean, margin))
        digits = 2 + max(0, math.floor(math.log10(abs(self.mean) / margin))) if self.mean else 1
        return f"{self.mean:.{min(digits, 4)}g} ± {margin:.2g}"


def margins(values: Floats) -> Floats:
    """Half the interval's width, of the mean of each column."""
    runs = len(values)
    if runs < 2:
        return np.full(values.shape[1:], np.nan)
    deviation = (values - values[0]).std(axis=0, ddof=1)  # Equal values then give exactly 0.
    return np.asarray(stdtrit(runs - 1, (1 + CONFIDENCE) / 2) * deviation / math.sqrt(runs))


def interval_of(by_seed: Mapping[int, float]) -> Interval:
    if not by_seed:
        return Interval(math.nan, math.nan, math.nan, 0)
    values = np.array(list(by_seed.values()), dtype=float)
    mean, margin = math.fsum(values) / len(values), float(margins(values))
    return Interval(mean, mean - margin, mean + margin, len(values))


def paired(ours: Mapping[int, float], theirs: Mapping[int, float]) -> Interval:
    """Ours less theirs, on the seeds that both have."""
    return interval_of(
        {
            seed: 0.0 if math.isclose(value, theirs[seed], rel_tol=_ROUNDING) else value - theirs[seed]
            for seed, value in ours.items()
            if seed in theirs
        }
    )


def clear_ratio(ours: Mapping[int, float], theirs: Mapping[int, float]) -> float | None:
    """The geometric mean of ours over theirs, if its interval puts one at more than twice the other.

    Errors spread over decades. One huge difference then widens the interval of the differences until it includes 0,
    even where one setting is a thousand times worse on every seed.
    """
    pairs = {seed: (value, theirs[seed]) for seed, value in ours.items() if seed in theirs}
    if len(pairs) < 2 or min(map(min, pairs.values())) < 0:
        return None
    least = min((value for pair in pairs.values() for value in pair if value), default=1.0) / 10  # It stands for 0.
    logs = interval_of({seed: math.log((a or least) / (b or least)) for seed, (a, b) in pairs.items()})
    return math.exp(logs.mean) if logs.low > math.log(2) or logs.high < -math.log(2) else None
