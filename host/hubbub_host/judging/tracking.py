"""How closely the nodes follow a target that keeps moving."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.judging.errors import Judged
from hubbub_host.judging.targets import Targets

CHANGES_MIN = 3  # A step, or a glitch and its end, is something to recover from, and nothing to track.
_START_UP_SHARE = 0.1
_LAG_STEPS = 2
_STEP_S = 1.0  # A step is what the target does in this time, or between two logged moments if that is longer.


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
        self._moments: list[Floats] = []  # Rows of a time, the largest group's targets, and its RMS errors.

    def add(self, judged: Judged) -> None:
        within = (judged.time_s >= self.from_s - 1e-7) & (judged.time_s <= self.to_s + 1e-7)
        deviation = judged.deviation[within]
        self._squares += np.nansum(deviation**2, axis=0)
        self._counts += np.count_nonzero(~np.isnan(deviation), axis=0)
        rows = np.flatnonzero(within & (self._targets.groups.label[judged.node] == 0))
        if len(rows):
            firsts = np.flatnonzero(np.diff(judged.time_s[rows], prepend=-math.inf))
            squares = judged.deviation[rows] ** 2
            sums = np.add.reduceat(np.nan_to_num(squares), firsts)
            counts = np.add.reduceat(1 - np.isnan(squares), firsts)
            rms = np.sqrt(sums / np.where(counts > 0, counts, np.nan))
            self._moments.append(np.column_stack([judged.time_s[rows[firsts]], judged.target[rows[firsts]], rms]))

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
        aims = self._by_moment[1][:, place].filled(np.nan)
        return float(np.fmin.reduce(aims, initial=np.nan)), float(np.fmax.reduce(aims, initial=np.nan))

    @cached_property
    def typical(self) -> Floats:
        """The median over the moments of the largest group's RMS error, which no start-up or outage sways."""
        known = (errors.compressed() for errors in self._by_moment[2].T)
        return np.array([np.median(errors) if len(errors) else 0.0 for errors in known])

    @cached_property
    def lags(self) -> bool:
        """Whether some number is typically beyond the tolerance, and hardly nearer its target than a constant would be.

        A target that moves at random outruns any network, so it is also enough to be only a few of its steps behind.
        """
        (times_s, aims, _), group = self._by_moment, self._targets.groups.members[:1]
        if len(aims) < 2 or not group:
            return False
        stride = int(np.clip(round(_STEP_S / np.median(np.diff(times_s))), 1, len(aims) - 1))
        step = np.sqrt(((aims[stride:] - aims[:-stride]) ** 2).mean(axis=0).filled(0))
        is_behind = self.typical > np.maximum(aims.std(axis=0).filled(0) / 2, _LAG_STEPS * step)
        misfit = self._targets.misfit(np.array(group[0][:1]), np.where(is_behind, self.typical, 0)[None])
        return bool(misfit[0] > self._targets.tolerance)

    @property
    def stays_away(self) -> bool:
        """Whether the error is more than the target's movement can explain."""
        low, high = self.range_of(self.worst)
        return bool(self.typical[self.worst] > high - low)

    @cached_property
    def _by_moment(self) -> tuple[Floats, Any, Any]:
        """The times, and masked arrays of the targets and the errors."""
        rows = np.concatenate([np.empty((0, 1 + 2 * self._targets.width)), *self._moments])
        aims, errors = np.split(np.ma.masked_invalid(rows[:, 1:]), 2, axis=1)
        return rows[:, 0], aims, errors
