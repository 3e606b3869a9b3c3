"""The wake windows that a run really had, and what the verdict says of sleep, the battery and the gateway."""

import numpy as np

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.usage import Usage
from hubbub_host.base.arrays import Floats
from hubbub_host.base.wording import cost, printable
from hubbub_host.planning.battery import currents_in_words, life_in_words
from hubbub_host.questions import question_of
from hubbub_host.runlog.log import RunLog

_JUDGED_MAX = 300
_AT_CLOSE_S = 0.1


class Closings:
    """Arrays with an entry for each window of each node, in time order."""

    def __init__(self, log: RunLog) -> None:
        rows = log.events.numbers("window", "heard")
        self.time_s, self.node, self.heard = rows[:, 0], rows[:, 1].astype(int), rows[:, 2].astype(int)

    def offsets_s(self, every_s: float) -> Floats:
        """How far each is from the middle one of those within half a cycle."""
        first, end = (np.searchsorted(self.time_s, self.time_s + side * every_s / 2) for side in (-1, 1))
        return np.asarray(np.abs(self.time_s - self.time_s[(first + end - 1) // 2]))


def logs_at_close(log: RunLog) -> bool:
    """Whether most estimates were logged just as a window had closed."""
    closed_s, moments_s = np.r_[-np.inf, Closings(log).time_s], log.estimates.times_s()
    since_s = moments_s - closed_s[np.searchsorted(closed_s, moments_s, side="right") - 1]
    return bool(2 * np.sum(since_s < _AT_CLOSE_S) > len(moments_s))


def misfits_at_close(outcome: Outcome, log: RunLog, awake_s: float) -> Floats:
    """The worst misfit at some of the logged moments, against the target as it stood during the last window.

    Nodes cannot know of a reading that came since. Windows during which the target moved are left out.
    """
    closed_s, targets = Closings(log).time_s, question_of(log).targets
    moments_s = log.estimates.times_s()
    after = np.searchsorted(closed_s, moments_s)
    asleep = (after > 0) & (np.append(closed_s, np.inf)[after] > moments_s + awake_s)
    after, first = np.unique(after[asleep], return_index=True)
    chosen = np.unique(np.linspace(0, len(after) - 1, min(len(after), _JUDGED_MAX)).astype(int))
    close_at = dict(zip(moments_s[asleep][first[chosen]].tolist(), closed_s[after[chosen] - 1].tolist(), strict=True))
    estimates = log.estimates.at(list(close_at))
    faults_s = np.array([time_s for time_s, _, _ in outcome.faults])
    worst = []
    for moment_s, close_s in close_at.items():
        targets.advance(max(0.0, close_s - awake_s))
        rows = estimates[np.abs(estimates[:, 0] - moment_s) < 1e-6]
        if targets.next_change_s > close_s and len(rows) and not ((faults_s > close_s) & (faults_s <= moment_s)).any():
            nodes = rows[:, 1].astype(int)
            worst.append(np.fmax.reduce(targets.misfit(nodes, rows[:, 2:] - targets.of_node[nodes])))
    return np.array([misfit for misfit in worst if not np.isnan(misfit)])


def sleep_verdict(outcome: Outcome) -> list[str]:
    usage = outcome.usage
    if usage is None:
        return []
    sentences = []
    frames, airtime_s = usage.spent_on("gateway")
    if usage.sleep or frames:
        sentences.append(
            f"The algorithm took {cost(*usage.spent_on('algorithm'))}, beacons {cost(*usage.spent_on('beacons'))}."
        )
    if frames:
        sentences.append(f"The gateway's traffic, counted apart, was {cost(frames, airtime_s)}.")
    # Deployed nodes sample just before a window and log at its close, so there the verdict itself says this.
    lags = outcome.meta.timed and not outcome.meta.is_collected and outcome.targets.aim is outcome.targets.target
    if usage.sleep and lags and not outcome.diverged and not outcome.meta.tracks:
        with outcome.read() as log:
            at_close = logs_at_close(log)
            misfits = np.empty(0) if at_close else misfits_at_close(outcome, log, usage.sleep["awake_ms"] / 1000)
        if at_close:
            sentences.append("Estimates were logged as each window closed. Asleep, a node cannot follow the readings.")
        elif len(misfits):
            sentences.append(
                "A sleeping node cannot follow the readings. Against those that it could know of, every node was "
                f"within {outcome.question.tolerance_text} after {np.sum(misfits <= outcome.tolerance):,} of "
                f"{len(misfits):,} windows checked; the median of the worst was {np.median(misfits):.2g}."
            )
    if not np.isnan(usage.up_s).all():
        awake = f"Nodes were awake {np.nanmax(usage.awake_share):.2%} of the time at most. " * bool(usage.sleep)
        sentences.append(awake + _life(outcome, usage))
    return sentences


def _life(outcome: Outcome, usage: Usage) -> str:
    lead, lifetime = f"With {currents_in_words(usage.battery, usage.capacity_mah)}", outcome.lifetime
    if lifetime and lifetime.deaths:
        (first_s, node), show = lifetime.deaths[0], outcome.clock.show
        text = f"{lead}, the first battery ran out at {show(first_s)}, that of node {printable(outcome.names[node])}."
        if lifetime.half_s is not None and lifetime.batteries > 2:
            text += f" Half were empty at {show(lifetime.half_s)}."
        if lifetime.all_s is not None and lifetime.batteries > 1:
            text += f" All were empty at {show(lifetime.all_s)}."
        if len(lifetime.empty) < lifetime.batteries:
            text += f" Empty at the end: {len(lifetime.empty):,} of {lifetime.batteries:,}."
        return text
    if np.isnan(usage.life_days).all():
        return "Every node that ran is on mains."
    worst = int(np.nanargmin(usage.life_days))
    is_past = usage.charge_mah[worst] > usage.capacity_mah[worst] and not lifetime
    runs_out = "would have run out" if is_past else "runs out"
    after = f"after {life_in_words(usage.life_days[worst])}."
    ran_on = " That is only worked out: no node was stopped for it." * bool(is_past)
    return f"{lead}, node {printable(outcome.names[worst])} {runs_out} first, {after}{ran_on}"
