"""Changes between two logged estimates that no node can have followed at once.

Without them, the time of convergence would depend on which changes the logged moments happen to catch.
"""

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.judging.curves import Curves
from hubbub_host.judging.targets import Targets
from hubbub_host.judging.tracking import CHANGES_MIN
from hubbub_host.questions import question_of
from hubbub_host.questions.own.answers import METHOD
from hubbub_host.questions.readings import ReadingTargets
from hubbub_host.runlog.log import RunLog

_JUST_BEFORE_S = 1e-6
_FITS_MAX = 200  # Each takes a solution of the normal equations.


def count_last_jump(log: RunLog, targets: Targets, curves: Curves, changes: Floats, faults_s: list[float]) -> None:
    """Put off the time of convergence until after the last such change. `changes` are those of the readings."""
    meta, since_s = log.meta, curves.intervals.on_since_s
    if since_s is None or not meta.counts_jumps or meta.tracks or targets.scores:
        return
    to_s = float(curves.final_s.max())
    jumps_s = [since_s, *targets.groups.started_s[list(targets.groups.running)]]  # A boot loses what a node knew.
    if len(changes) >= CHANGES_MIN and isinstance(targets, ReadingTargets):
        # Steps that barely move the target still add up, and some methods swing about it after each.
        jumps_s += changes[(changes[:, 1:] > targets.tolerance * targets.spreads).any(axis=1), 0].tolist()
    jump_s = max((time_s for time_s in jumps_s if time_s <= to_s), default=since_s)
    times_s = np.union1d(_arrivals_s(log, jump_s, to_s), [at_s for at_s in faults_s if jump_s < at_s <= to_s])
    if len(times_s) and not (meta.own and meta.own.target == METHOD):  # The log has those only for its own moments.
        jump_s = _last_jump_s(question_of(log).targets, times_s) or jump_s
    if jump_s > since_s:
        moments_s = log.estimates.times_s()
        place = int(np.searchsorted(moments_s, jump_s))
        curves.intervals.add_unseen(float(moments_s[place - 1]), float(jump_s), float(moments_s[place]))


def _arrivals_s(log: RunLog, after_s: float, to_s: float) -> Floats:
    """When samples came. Of a regression's rows, only the times that added most to those before them."""
    times_s, counts = log.samples.counts_by_time(after_s, to_s).T
    if not log.meta.regressor_names:
        return np.asarray(times_s)
    shares = counts / (log.samples.count(-1, after_s) + np.cumsum(counts))
    return np.asarray(times_s[np.sort(np.argsort(-shares, kind="stable")[:_FITS_MAX])])


def _last_jump_s(targets: Targets, times_s: Floats) -> float | None:
    """The last of these times at which a node's target moved by more than the tolerance.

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
