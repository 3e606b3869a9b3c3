"""What is left to say of a run that went wrong, when no other check has found why."""

from collections.abc import Iterator

import numpy as np

from hubbub_host.analysis.causes.advice import other_period, run_longer, use_average
from hubbub_host.analysis.causes.cause import Cause, fell_short, keeps_coming, round_s, settling_s
from hubbub_host.analysis.causes.duration import TOO_SOON
from hubbub_host.analysis.links import channel_load
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.wording import nodes_named
from hubbub_host.runlog.log import RunLog
from hubbub_host.scenario.faults import EMPTY
from hubbub_host.scenario.links import BUSY_SHARE

_FROZEN_ROUNDS = 20
_FASTER = 5
_ROWS_FOR_NOISE = 20_000
_FINEST_NOISE = 1e-6  # Of the values' range.
_LOOK = "`hubbub why` shows what happened at a node, and the report's figure of delivery what its links carried."


def unexplained(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    curves, tracking = outcome.agreement, outcome.tracking
    if outcome.faults and not outcome.groups:
        last_s = max(at_s for at_s, kind, _ in outcome.faults if kind in ("stop", EMPTY))
        yield Cause("No node is running", f"The last one stopped at {outcome.clock.show(last_s)}.", True)
        return
    if not outcome.meta.is_finished or not (fell_short(outcome) or outcome.is_wrong):
        return
    if outcome.diverged and not outcome.meta.own and curves.end_s < settling_s(outcome):
        text = (
            f"The first estimates rest on few data, and can be far off. {run_longer(outcome, 2 * settling_s(outcome))}"
        )
        yield Cause(TOO_SOON, text, True)
    elif outcome.diverged:
        check = "Look for an update that overshoots, such as too large a step." if outcome.meta.own else _LOOK
        yield Cause("The estimates grew without bound", f"Neither the links nor the data show why. {check}", True)
    elif outcome.is_missing_estimates:
        who = nodes_named(outcome.names, np.flatnonzero(outcome.curves.lacking).tolist())
        yield Cause("Estimates are missing", f"The log has no final one of {who}. {_LOOK}", True)
    elif np.isnan(curves.final_error).all():
        return
    elif cause := _too_fine(outcome, log) or _frozen(outcome):
        yield cause
    elif tracking and not tracking.stays_away and (tracking.lags or keeps_coming(outcome)):
        text = f"Their target moved faster than news crossed the network. {_faster(outcome)}"
        yield Cause("The nodes trail their target", text.strip(), True)
    elif fell_short(outcome):
        text = f"It showed no steady fall late in the run, so a longer one may not help. {_where_to_look(outcome)}"
        yield Cause("The error stopped falling", text, True)


def _where_to_look(outcome: Outcome) -> str:
    return "See how your algorithm changes its estimate on what it hears." if outcome.meta.own else _LOOK


def _too_fine(outcome: Outcome, log: RunLog) -> Cause | None:
    if not outcome.question.takes_rows or outcome.meta.own or outcome.meta.tracks or not fell_short(outcome):
        return None
    rows = log.samples.array(_ROWS_FOR_NOISE)
    values, regressors = rows[:, 2], rows[:, 3:]
    noise = float(np.std(values - regressors @ np.linalg.lstsq(regressors, values)[0]))
    if not 0 < noise < _FINEST_NOISE * np.ptp(values):
        return None
    text = (
        f"The values span {np.ptp(values):.2g}, and the fit leaves only {noise:.2g} of them. The nodes' rounding is "
        "not far below that, so a longer run will not help. If some rows are far larger than the rest, fit them in a "
        "run of their own."
    )
    return Cause("The rows' noise is too fine for 32 bits", text, True)


def _frozen(outcome: Outcome) -> Cause | None:
    curves, tolerance = outcome.agreement, outcome.targets.tolerance
    is_same = ((curves.estimate == curves.final_estimate) | np.isnan(curves.estimate)).all(axis=2)
    is_stuck = is_same & ~(curves.misfit <= tolerance)
    since_s = np.append(curves.time_s, np.inf)[len(is_stuck) - np.cumprod(is_stuck[::-1], axis=0).sum(axis=0)]
    long_s = _FROZEN_ROUNDS * max(round_s(outcome), outcome.meta.period_s)
    frozen = np.flatnonzero((curves.end_s - since_s >= long_s) & (curves.final_misfit > tolerance))
    if not len(frozen):
        return None
    text = (
        f"Those of {nodes_named(outcome.names, frozen.tolist())} did not change from "
        f"{outcome.clock.show(float(since_s[frozen].max()))} on, though they were off their target. A longer run is "
        f"unlikely to help. {_where_to_look(outcome)}"
    )
    return Cause("The estimates froze", text, True)


def _faster(outcome: Outcome) -> str:
    sleep = outcome.usage and outcome.usage.sleep
    if sleep:
        return f"Lower sleep.every_s to {max(sleep['every_ms'] / _FASTER, 2 * sleep['awake_ms'], 1000) / 1000:g}."
    has_room = float(channel_load(outcome).max(axis=1).mean()) * _FASTER < BUSY_SHARE
    return f"{other_period(outcome, 1 / _FASTER) * has_room} {use_average(outcome)}".strip()
