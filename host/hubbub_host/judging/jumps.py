"""Moments between two logged estimates at which a node must have been wrong."""

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.judging.targets import Targets
from hubbub_host.runlog.log import RunLog

_JUST_BEFORE_S = 1e-6
_FITS_MAX = 200  # Each takes a solution of the normal equations.


def arrivals_s(log: RunLog, after_s: float, to_s: float) -> Floats:
    """When samples came. Of a regression's rows, only the times that added most to those before them."""
    times_s, counts = log.samples.counts_by_time(after_s, to_s).T
    if not log.meta.regressor_names:
        return np.asarray(times_s)
    shares = counts / (log.samples.count(-1, after_s) + np.cumsum(counts))
    return np.asarray(times_s[np.sort(np.argsort(-shares, kind="stable")[:_FITS_MAX])])


def last_jump_s(targets: Targets, times_s: Floats) -> float | None:
    """The last of these times at which a node's target moved by more than the tolerance. No node follows at once.

    `targets` must not be past the first of them.
    """
    moments_s = np.unique(np.r_[times_s - _JUST_BEFORE_S, times_s])
    last_s, before = None, np.full((1, targets.count, targets.width), np.nan)
    for part in targets.batches(moments_s):
        now = targets.target[:, targets.groups.label]
        steps = (np.concatenate([before, now[:-1]]) - now).reshape(-1, targets.width)
        moment, node = np.divmod(np.flatnonzero((np.abs(steps) > 0).any(axis=1)), targets.count)
        steps = targets.determined(node, np.nan_to_num(steps[moment * targets.count + node]), moment)
        jumps_s = moments_s[part][moment[targets.misfit(node, steps, moment) > targets.tolerance]]
        last_s = max(jumps_s[np.isin(jumps_s, times_s)].tolist(), default=last_s)
        before = now[-1:]
    return last_s
