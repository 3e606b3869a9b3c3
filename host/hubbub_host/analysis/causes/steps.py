"""Steps and forgetting factors that do not suit their run."""

from collections.abc import Iterator

import numpy as np

from hubbub_host.analysis.causes.advice import given_keys, other_period, removal, run_longer
from hubbub_host.analysis.causes.cause import Cause, can_run_longer, settling_s
from hubbub_host.analysis.causes.duration import MARGIN, TOO_SOON
from hubbub_host.analysis.causes.trends import falling, falling_misfit, is_noisy, last_change_s
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.wording import rounded_up
from hubbub_host.questions.tracking import is_falling
from hubbub_host.runlog.log import RunLog

_TOO_SMALL = "The step is too small for this run"
_MUCH_LONGER = 20  # Times the run. Then it is the step that is out of place.
_SOUND_GOSSIP_STEP = 0.3  # From about 0.5 on, dense networks begin to swing.
_GOSSIP_UPDATES = 120  # Over the step: those that RL gossip takes on a network without a bottleneck.
_SOUND_LMS_STEP = 0.1  # Over the trace of the regressors' covariance.
_ROWS_FOR_TRACE = 2000
_USUAL_FALL = 1e-4  # Of a filter's mean square deviation, where theory does not say at what it ends.


def too_large(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    """Of a run that diverged. A user's own `step` may mean anything."""
    step = outcome.meta.algorithm.get("step")
    is_clipped = outcome.targets.unsound.any() or outcome.curves.final_beyond_reach.any()
    if step is None or not outcome.diverged or outcome.meta.own or is_clipped:
        return
    sound = _sound_lms_step(log) if outcome.question.takes_rows else _SOUND_GOSSIP_STEP
    mend = _lower(min(step / 3, sound)) + _if_longer(outcome, 2 * settling_s(outcome))
    yield Cause("The step is too large", f"With {step:g} the estimates grow. {mend}", True)


def gossip_step(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    keys, end_s = outcome.meta.algorithm, outcome.curves.end_s
    if outcome.meta.rule != "rl-gossip" or outcome.meta.own or not can_run_longer(outcome):
        return
    step, trend = keys.get("step") or 0.0, falling_misfit(outcome, log)
    changed_s, unstepped = last_change_s(outcome, log), removal(outcome, ["step", "step_halved_after"])
    is_small = 0 < step <= _SOUND_GOSSIP_STEP / 2
    is_early = is_small and step * (end_s - changed_s) / outcome.meta.period_s < _GOSSIP_UPDATES / 10
    time = _if_longer(outcome, changed_s + 4 * settling_s(outcome))
    if keys.get("noise_variance") and not is_early:
        text = "It falls only as one over the root of the time. For an exact mean, "
        text += f"{removal(outcome, ['noise_variance', 'step', 'step_halved_after'])}.{time}"
        yield Cause("Noise on the links leaves an error", text, True)
    elif step and (keys.get("exchange") == "pull" or keys.get("noise_variance") or keys.get("step_halved_after")):
        how = "were still on their way" if is_early else "close in only as one over the root of the time"
        text = f"With a step of {step:g}, the estimates {how}. Let the nodes choose: {unstepped}.{time}"
        yield Cause(_TOO_SMALL if is_early else "A given step leaves an error", text, True)
    elif is_small:
        needed_s = _GOSSIP_UPDATES * outcome.meta.period_s / _SOUND_GOSSIP_STEP
        if trend:  # The time goes as one over the step.
            at_step_s = end_s - changed_s + MARGIN * trend.time_to_s(outcome.targets.tolerance)
            needed_s = max(needed_s, min(at_step_s * step / _SOUND_GOSSIP_STEP, 10 * needed_s))
        time = _if_longer(outcome, changed_s + needed_s)
        text = (
            f"With a step of {step:g}, the estimates were still on their way. Raise algorithm.step to "
            f"{_SOUND_GOSSIP_STEP:g}.{time} Without a step the nodes choose their own, which is faster still."
        )
        yield Cause(_TOO_SMALL, text, True)
    elif step > 0.5 and not trend and is_noisy(outcome.agreement):
        text = f"With {step:g} the estimates swing about their target. {_lower(_SOUND_GOSSIP_STEP)}{time}"
        yield Cause("The step is too large", text, True)


def tracker_pace(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    """A filter that tracks is too slow, or too noisy, or has not had the time."""
    meta, curves, predictions = outcome.meta, outcome.agreement, outcome.question.predictions
    if not meta.tracks or meta.own or not can_run_longer(outcome):
        return
    key = next((key for key in ("step", "forgetting") if key in given_keys(outcome)), None)
    drifts = bool(predictions and predictions.drift)
    is_on_its_way = is_falling(curves, curves.end_s / 2) or falling(curves.time_s, curves.mean_square_deviation(), 0)
    wanders = key and meta.scenario.get("measurements", {}).get("drift")  # A short run may not show it yet.
    if wanders or (drifts and (key or not outcome.targets.follows_truth)):
        mend = f"Remove algorithm.{key}, and set algorithm.track = true." if key else other_period(outcome, 1 / 4)
        text = (
            f"The weights drift, and it does not follow them closely. {mend}{_if_longer(outcome, settling_s(outcome))}"
        )
        yield Cause("The filter does not suit the data's pace", text, True)
    elif key and is_noisy(curves) and not is_on_its_way:
        calmer = meta.algorithm[key] / 4 if key == "step" else meta.algorithm[key] ** (1 / 10)
        mend = f"{'Lower' if key == 'step' else 'Raise'} algorithm.{key} to {calmer:.4g}."
        yield Cause("The filter is too noisy", f"The estimates scatter about their target. {mend}", True)
    else:
        needed_s, step = _tracker_needs_s(outcome), meta.algorithm.get("step")
        mend = run_longer(outcome, needed_s)
        if step and needed_s > _MUCH_LONGER * curves.end_s and (larger := _sound_lms_step(log) / 3) > 3 * step:
            needed_s = max(needed_s * step / larger, 4 * settling_s(outcome))
            mend = f"Raise algorithm.step to {rounded_up(larger):g}.{_if_longer(outcome, needed_s)}"
            yield Cause(_TOO_SMALL, f"With a step of {step:g}, the filter was still on its way. {mend}", True)
        else:
            yield Cause(TOO_SOON, f"The filter was still on its way. {mend}", True)


def _sound_lms_step(log: RunLog) -> float:
    trace = np.square(log.samples.array(_ROWS_FOR_TRACE)[:, 3:]).sum(axis=1).mean()
    return float(_SOUND_LMS_STEP / (trace or 1))


def _tracker_needs_s(outcome: Outcome) -> float:
    """The figures are of the second half, so all of that should come after the deviation has stopped falling."""
    curves = outcome.agreement
    deviation, end_s = curves.mean_square_deviation(), curves.end_s
    start = float(np.sum(outcome.targets.target[-1, 0] ** 2))  # The weights start from 0.
    last = float(np.fmin.reduce(deviation[-max(1, len(deviation) // 10) :]))
    floor = outcome.prediction.steady_msd or _USUAL_FALL * start
    if not 0 < floor < last < 0.99 * start:
        return (4 if last <= floor else 30) * end_s
    trend = falling(curves.time_s, deviation, 0)
    rate = min(np.log(start / last) / end_s, trend.rate if trend else np.inf)
    return float(2.4 * (end_s + np.log(last / floor) / rate))


def _if_longer(outcome: Outcome, duration_s: float) -> str:
    return f" {run_longer(outcome, duration_s)}" if duration_s > outcome.curves.end_s else ""


def _lower(step: float) -> str:
    return f"Lower algorithm.step to {rounded_up(step):g}, or do without it and the nodes will choose."
