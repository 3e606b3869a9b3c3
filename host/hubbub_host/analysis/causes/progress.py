"""Causes that show in the course of the error: a run that is too short, a step that does not suit, a standstill."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hubbub_host.analysis.causes.cause import SETTLING_PERIODS, Cause, fell_short, has_failed_radio, round_s
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.arrays import Floats
from hubbub_host.base.wording import counted, nodes_named, rounded, rounded_up
from hubbub_host.judging.curves import Curves
from hubbub_host.runlog.log import RunLog

TOO_SOON = "The run ended too soon"
_TREND_BINS_MIN = 8
_CLEAR_FALL = 0.3  # In the error's logarithm.
_STEADY_CORRELATION = 0.98
_MARGIN = 1.5  # On the time still needed, since the slowest part of an error is the last to show.
_FROZEN_ROUNDS = 20


@dataclass
class _Trend:
    rate: float  # At which the error's logarithm falls, per second.
    last: float

    def time_to_s(self, error: float) -> float:
        return float(f"{np.log(self.last / error) / self.rate:.2g}")


def _falling(time_s: Floats, errors: Floats, after_s: float) -> _Trend | None:
    """Over the second half of the time since then: if the error fell clearly, or slowly but steadily."""
    known = np.flatnonzero((time_s > after_s) & (errors > 0) & (errors < np.inf))
    late = known[len(known) // 2 :]
    if len(known) < _TREND_BINS_MIN or not np.ptp(errors[late]):
        return None
    times_s, logs = time_s[late], np.log(errors[late])
    rate = -float(np.polyfit(times_s, logs, 1)[0])
    is_steady = len(late) >= _TREND_BINS_MIN and np.corrcoef(times_s, logs)[0, 1] < -_STEADY_CORRELATION
    return _Trend(rate, float(errors[late[-1]])) if is_steady or rate * np.ptp(times_s) > _CLEAR_FALL else None


def _is_noisy(curves: Curves) -> bool:
    """Whether late estimates scatter about their targets, and do not trail them."""
    late = curves.time_s > curves.end_s / 2
    estimates, targets = np.ma.masked_invalid(curves.estimate[late]), np.ma.masked_invalid(curves.target[late])
    moves = [(np.ma.diff(values, axis=0) ** 2).filled(0).sum() for values in (estimates, targets)]
    deviations = estimates - targets
    bias, variance = (deviations.mean(axis=0) ** 2).filled(0).sum(), deviations.var(axis=0).filled(0).sum()
    return bool(moves[0] > moves[1] and variance > bias)


def _last_change_s(outcome: Outcome, log: RunLog) -> float:
    end_s = outcome.curves.end_s
    if outcome.question.takes_rows or not outcome.meta.timed:
        sampled_s = log.samples.last_time_s(end_s) or 0
    else:
        sampled_s = outcome.changes_s.max(initial=0)
    return float(max([sampled_s, *(time_s for time_s, _, _ in outcome.faults if time_s <= end_s)]))


def _longer(outcome: Outcome, duration_s: float) -> str:
    if outcome.meta.is_collected:
        return "Let the boards run longer, and collect again."
    return f"Raise duration_s to {rounded_up(duration_s):.0f}."


def _keeps_coming(outcome: Outcome, log: RunLog) -> bool:
    end_s = outcome.curves.end_s
    if not outcome.question.takes_rows:
        return outcome.changes_to_the_end
    last_s, rounds = log.samples.last_time_s(end_s) or 0, log.samples.count(0, end_s) / len(outcome.names)
    return rounds >= 5 and end_s - last_s <= 2 * last_s / rounds


def _can_say_how_long(outcome: Outcome) -> bool:
    return bool(outcome.meta.is_finished and outcome.curves.end_s and outcome.groups) and not has_failed_radio(outcome)


def unsettled(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    if outcome.diverged or outcome.has_settled or outcome.meta.tracks or not outcome.groups:
        return
    if _keeps_coming(outcome, log):
        if not (outcome.tracking and outcome.tracking.lags):
            text = "They came until the end, and the network follows each with a lag, so some error is to be expected."
            yield Cause(f"The {outcome.question.sample_noun}s kept coming", text)
        return
    if not _can_say_how_long(outcome):
        return
    curves, tolerance, changed_s = outcome.agreement, outcome.targets.tolerance, _last_change_s(outcome, log)
    trend = _falling(curves.time_s, np.fmax.reduce(curves.misfit, axis=1), changed_s)
    settling_s = SETTLING_PERIODS * round_s(outcome)
    if outcome.meta.rule == "pull-gossip":  # It never reaches the tolerance, so there is only agreement to wait for.
        if not nodes_agree(outcome) and "step" not in given_keys(outcome):
            yield Cause(
                TOO_SOON, f"The nodes did not agree yet. {_longer(outcome, 4 * curves.end_s + settling_s)}", True
            )
    elif trend and trend.last > tolerance:
        more_s = trend.time_to_s(tolerance)
        text = f"The error was still falling. At that rate it would take about {rounded(more_s)} s more."
        yield Cause(TOO_SOON, f"{text} {_longer(outcome, curves.end_s + _MARGIN * more_s)}", True)
    elif curves.end_s - changed_s < settling_s and not outcome.meta.own:  # Only a trend shows that a user's would mend.
        text = (
            f"The last new {outcome.question.sample_noun} or fault came at {outcome.clock.show(changed_s)}, and left "
            "the network little time to follow."
            if changed_s
            else f"It lasted only {counted(int(curves.end_s / round_s(outcome)), 'round')} of frames."
        )
        yield Cause(TOO_SOON, f"{text} {_longer(outcome, changed_s + 2 * settling_s)}", True)


def given_keys(outcome: Outcome) -> set[str]:
    return set(outcome.meta.scenario.get("algorithm", {}))


def nodes_agree(outcome: Outcome) -> bool:
    """Whether the largest group's estimates end nearer to each other than to their target."""
    curves, group = outcome.agreement, outcome.groups[0]
    estimates = np.ma.masked_invalid(curves.final_estimate[group])
    return bool(np.ma.ptp(estimates, axis=0).filled(np.inf).max() <= np.fmax.reduce(curves.final_error[group]))


def gossip_step(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    meta, curves = outcome.meta, outcome.agreement
    step = meta.algorithm.get("step")
    if step is None or meta.own or meta.tracks or outcome.diverged or not fell_short(outcome) or not outcome.groups:
        return
    if meta.rule == "pull-gossip" and nodes_agree(outcome):
        return
    is_falling = _falling(curves.time_s, np.fmax.reduce(curves.misfit, axis=1), _last_change_s(outcome, log))
    if _is_noisy(curves) and not is_falling:
        text = (
            f"With a step of {step:g}, the estimates keep the noise of their updates. Lower algorithm.step to "
            f"{step / 4:g}, and make the run four times as long."
        )
        yield Cause("A constant step leaves an error", text, True)
    elif step < 0.25:
        text = (
            f"With a step of {step:g}, the estimates were still on their way. Raise algorithm.step to "
            f"{min(10 * step, 0.5):g}, or remove it and the nodes will choose."
        )
        yield Cause("The step is too small for this run", text, True)


def tracker_pace(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    """A filter that tracks is too slow, or too noisy, or has not had the time."""
    meta, curves = outcome.meta, outcome.agreement
    if not meta.tracks or meta.own or outcome.diverged or not fell_short(outcome) or not _can_say_how_long(outcome):
        return
    key = next((key for key in ("step", "forgetting") if key in given_keys(outcome)), None)
    trend = _falling(curves.time_s, curves.mean_square_deviation(), 0)
    predictions = outcome.question.predictions
    drifts = bool(predictions and predictions.drift)
    if not outcome.targets.follows_truth and drifts:  # Then the target does not show which way the filter errs.
        mend = f"Remove algorithm.{key}, and set algorithm.track = true." if key else "Lower algorithm.period_ms."
        yield Cause("The filter does not suit the data's pace", f"A central filter predicts far better. {mend}", True)
    elif key and _is_noisy(curves) and not trend:
        text = f"The estimates scatter about their target. {_other_memory(key, meta.algorithm[key], 1 / 4)}"
        yield Cause("The filter is too noisy", text, True)
    elif drifts:
        mend = _other_memory(key, meta.algorithm[key], 4) if key else "Lower algorithm.period_ms."
        yield Cause("The filter is too slow", f"The estimates trail the true weights. {mend}", True)
    else:
        # The figures are of the second half, so all of that should come after the error has fallen by 30 dB.
        needed_s = 2 * (curves.end_s + trend.time_to_s(trend.last / 1e3)) if trend else 10 * curves.end_s
        faster = " A larger step gets there sooner, and leaves more noise." * (key == "step")
        yield Cause(TOO_SOON, f"The filter was still on its way. {_longer(outcome, needed_s)}{faster}", True)


def _other_memory(key: str, value: float, faster: float) -> str:
    better = value * faster if key == "step" else value**faster
    return f"{'Raise' if better > value else 'Lower'} algorithm.{key} to {better:.4g}."


def standstill(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    """What is left to say of a run that went wrong, when no check has found why."""
    curves, meta = outcome.agreement, outcome.meta
    if outcome.diverged or not meta.is_finished or np.isnan(curves.final_error).all() or meta.tracks:
        return
    is_same = ((curves.estimate == curves.final_estimate) | np.isnan(curves.estimate)).all(axis=2)
    is_stuck = is_same & ~(curves.misfit <= outcome.targets.tolerance)
    first = len(is_stuck) - np.cumprod(is_stuck[::-1], axis=0).sum(axis=0)
    since_s = np.append(curves.time_s, np.inf)[first]
    long_s = _FROZEN_ROUNDS * max(round_s(outcome), meta.period_s)
    if outcome.tracking:  # A sleeping node also waits for its next window.
        long_s = max(long_s, 3 * float(np.median(np.diff(outcome.changes_s))))
    frozen = np.flatnonzero((curves.end_s - since_s >= long_s) & (curves.final_misfit > outcome.targets.tolerance))
    look = "`hubbub why` shows what happened at a node, and the report's figure of delivery what its links carried."
    if len(frozen):
        text = (
            f"Those of {nodes_named(outcome.names, frozen.tolist())} did not change from "
            f"{outcome.clock.show(float(since_s[frozen].max()))} on, though they were off their target. A longer run "
            f"is unlikely to help. {look}"
        )
        yield Cause("The estimates froze", text, True)
    elif outcome.tracking and outcome.tracking.lags:
        faster = "sleep.every_s" if "sleep" in meta.scenario else "algorithm.period_ms"
        text = f"Their target moved faster than news crossed the network. Lower {faster}."
        yield Cause("The nodes trail the readings", text, True)
    elif fell_short(outcome) and not _keeps_coming(outcome, log) and not outcome.is_missing_estimates:
        text = f"It showed no steady fall late in the run, so a longer one may not help. {look}"
        yield Cause("The error stopped falling", text, True)
