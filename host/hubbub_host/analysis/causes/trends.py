"""How the error went late in a run."""

from dataclasses import dataclass

import numpy as np

from hubbub_host.analysis.causes.cause import keeps_coming
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.arrays import Floats
from hubbub_host.judging.curves import Curves
from hubbub_host.runlog.log import RunLog

_BINS_MIN = 8
_CLEAR_FALLS = (0.3, 0.8), (1.0, 0.5)  # Of the error's logarithm, each with the correlation that it needs.
_STEADY_CORRELATION = 0.98


@dataclass
class Trend:
    rate: float  # At which the error's logarithm falls, per second.
    last: float

    def time_to_s(self, error: float) -> float:
        return max(0.0, float(f"{np.log(self.last / error) / self.rate:.2g}"))


def falling(time_s: Floats, errors: Floats, after_s: float) -> Trend | None:
    """Over the second half of the time since then: if the error fell clearly, or slowly but steadily."""
    known = np.flatnonzero((time_s > after_s) & (errors > 0) & (errors < np.inf))
    late = known[len(known) // 2 :]
    if len(known) < _BINS_MIN or not np.ptp(errors[late]):
        return None
    times_s, logs = time_s[late], np.log(errors[late])
    rate, correlation = -float(np.polyfit(times_s, logs, 1)[0]), -np.corrcoef(times_s, logs)[0, 1]
    is_steady = len(late) >= _BINS_MIN and correlation > _STEADY_CORRELATION
    is_clear = any(rate * np.ptp(times_s) > fall and correlation > least for fall, least in _CLEAR_FALLS)
    return Trend(rate, float(errors[late[-1]])) if is_steady or is_clear else None


def falling_misfit(outcome: Outcome, log: RunLog) -> Trend | None:
    """Of the worst node, since the last change that it had to follow."""
    curves = outcome.agreement
    return falling(curves.time_s, np.fmax.reduce(curves.misfit, axis=1), last_change_s(outcome, log))


def last_change_s(outcome: Outcome, log: RunLog) -> float:
    """The last fault or boot, or the last sample if they did not go on to the end."""
    end_s = outcome.curves.end_s
    if keeps_coming(outcome):
        sampled_s = 0.0
    elif len(outcome.changes_s):
        sampled_s = outcome.changes_s[-1]
    else:
        sampled_s = (log.samples.last_time_s(end_s) or 0) if outcome.question.takes_rows else 0
    return float(max([sampled_s, *(time_s for time_s, _, _ in outcome.faults if time_s <= end_s)]))


def is_noisy(curves: Curves) -> bool:
    """Whether late estimates scatter about their targets, and do not trail them."""
    late = curves.time_s > curves.end_s / 2
    estimates, targets = np.ma.masked_invalid(curves.estimate[late]), np.ma.masked_invalid(curves.target[late])
    moves = [((values[1:] - values[:-1]) ** 2).filled(0).sum() for values in (estimates, targets)]
    deviations = estimates - targets
    bias, variance = (deviations.mean(axis=0) ** 2).filled(0).sum(), deviations.var(axis=0).filled(0).sum()
    return bool(moves[0] > moves[1] and variance > bias)
