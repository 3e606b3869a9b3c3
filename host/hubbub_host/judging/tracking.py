"""How closely the nodes follow a target that keeps moving."""

import math
from functools import cached_property

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.judging.errors import Judged
from hubbub_host.judging.targets import Targets

CHANGES_MIN = 3  # A step, or a glitch and its end, is something to recover from, and nothing to track.
_START_UP_SHARE = 0.1
_LAG_MOMENTS = 3


def tracked_span_s(targets: Targets, changes_s: Floats, end_s: float) -> tuple[float, float] | None:
    """From the first changed reading until one usual interval after the last, less the start-up."""
    if targets.scores:
        return None
    if targets.follows_truth:
        return end_s / 2, end_s
    if len(changes_s) < CHANGES_MIN:
        return None
    to_s = min(end_s, float(changes_s[-1] + np.median(np.diff(changes_s))))
    return round(max(float(changes_s[0]), _START_UP_SHARE * to_s), 6), round(to_s, 6)


class Tracking:
    """Over all the estimates that were logged in a span of time. Arrays go by an estimate's numbers."""

    def __init__(self, targets: Targets, from_s: float, to_s: float) -> None:
        self.from_s, self.to_s, self._targets = from_s, to_s, targets
        self._squares, self._counts = np.zeros((2, targets.width))
        self._aims: list[Floats] = []  # The largest group's targets, by moment.

    def add(self, judged: Judged) -> None:
        within = (judged.time_s >= self.from_s - 1e-7) & (judged.time_s <= self.to_s + 1e-7)
        deviation = judged.deviation[within]
        self._squares += np.nansum(deviation**2, axis=0)
        self._counts += np.count_nonzero(~np.isnan(deviation), axis=0)
        rows = np.flatnonzero(within & (self._targets.groups.label[judged.node] == 0))
        self._aims.append(judged.target[rows[np.diff(judged.time_s[rows], prepend=-math.inf) > 0]])

    @property
    def has_estimates(self) -> bool:
        return bool(self._counts.any())

    @property
    def rms(self) -> Floats:
        return np.sqrt(self._squares / np.where(self._counts > 0, self._counts, np.nan))

    @property
    def worst(self) -> int:
        return int(np.nanargmax(self.rms))

    def range_of(self, place: int) -> tuple[float, float]:
        """The lowest and the highest of one of the largest group's targets."""
        aims = np.concatenate(self._aims)[:, place]
        return float(np.fmin.reduce(aims, initial=np.nan)), float(np.fmax.reduce(aims, initial=np.nan))

    @cached_property
    def lags(self) -> bool:
        """Whether some number is beyond the tolerance, and hardly nearer its target than a constant would be.

        A target that moves at random outruns any network, so it is also enough to be only a few moments behind.
        """
        aims, group = np.ma.masked_invalid(np.concatenate(self._aims)), self._targets.groups.members[:1]
        if len(aims) < 2 or not group:
            return False
        step = np.sqrt((np.ma.diff(aims, axis=0) ** 2).mean(axis=0).filled(0))
        is_behind = self.rms > np.maximum(aims.std(axis=0).filled(0) / 2, _LAG_MOMENTS * step)
        misfit = self._targets.misfit(np.array(group[0][:1]), np.where(is_behind & (step > 0), self.rms, 0)[None])
        return bool(misfit[0] > self._targets.tolerance)
