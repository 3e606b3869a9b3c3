"""Causes of trouble in the algorithm and its arithmetic."""

from collections.abc import Iterator

import numpy as np

from hubbub_host.analysis.causes.advice import use_average
from hubbub_host.analysis.causes.cause import Cause, fell_short
from hubbub_host.analysis.events import unplanned_boots
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.wording import between, counted, nodes_named
from hubbub_host.runlog.log import RunLog
from hubbub_host.scenario.faults import EMPTY


def saturation(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    if saturated := log.events.first_times("saturation"):
        after = "What it spoiled is left out." if outcome.curves.first_spoiled_s else "No logged estimate was spoiled."
        text = (
            f"A number hit its 32-bit limit at {nodes_named(outcome.names, saturated)}, "
            f"first at {outcome.clock.show(min(saturated.values()))}. {after}"
        )
        yield Cause("Saturated arithmetic", text, outcome.diverged)
    if not outcome.question.takes_rows and outcome.curves.first_spoiled_s is not None:
        count, time_s, node, value = log.samples.outside(*outcome.meta.scaling.range_of(0))
        if count:
            text = (
                f"{counted(count, 'reading')} lay too far from the rest to be held, the first being {value:g} at "
                f"{nodes_named(outcome.names, [node])} at {outcome.clock.show(time_s)}. While a group holds one it "
                "has no result. If it marks a missing value, name it in measurements.missing."
            )
            yield Cause("A wild reading", text, outcome.diverged)


def unscalable_rows(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    curves, show = outcome.curves, outcome.clock.show
    if not curves.beyond_reach.any():
        return
    spans_s = curves.spans_s(curves.beyond_reach.any(axis=1))
    nodes = nodes_named(outcome.names, np.flatnonzero(curves.beyond_reach.any(axis=0)).tolist())
    text = f"{between(show(spans_s[0, 0]), show(spans_s[-1, 1]))}, estimates of {nodes} are left out. "
    if len(still := np.flatnonzero(curves.final_beyond_reach)):
        text += f"The run ends with no result at {nodes_named(outcome.names, still.tolist())}. "
    text += (
        "Their group held a row beyond its column's range, which 32 bits could not hold beside the rest. "
        "If it marks a missing value, name it in measurements.missing. If it is true, widen measurements.ranges."
    )
    yield Cause("No result for some rows", text, True)


def drifting_data(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    if not (outcome.meta.tracks or outcome.meta.own) and outcome.question.predictions and outcome.summary()["drifts"]:
        text = "One set of weights does not fit both the old rows and the recent ones. Set algorithm.track = true."
        yield Cause("The data drift", text)


def limits_of_algorithm(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    """Errors that the algorithm itself leaves, on any network and however long it runs."""
    if outcome.diverged or outcome.has_settled or outcome.meta.own:
        return
    keys, name = outcome.meta.algorithm, outcome.meta.algorithm_name
    end_s = outcome.curves.end_s
    lost = any(
        kind in ("stop", EMPTY, "reboot", "cut", "cut_link") for at_s, kind, _ in outcome.faults if at_s <= end_s
    )
    lost |= bool(outcome.event_counts["reset"] or len(unplanned_boots(outcome, log)))
    moved = log.samples.any_changed(end_s)
    if name == "pull-gossip" and (lost or moved):
        what = "a changed reading" if moved else "a lost node, a reboot or a cut"
        text = f"A reading enters it only once, so by its nature it cannot follow {what}. {use_average(outcome)}"
        yield Cause("Pull gossip cannot recover", text, True)
    elif name == "pull-gossip":
        text = (
            "By its nature it settles on a value that depends on who happened to poll whom, and on how often each "
            f"node updates. {use_average(outcome)}"
        )
        yield Cause("Pull gossip does not find the mean", text, True)
    elif keys.get("walk") == "learned" and not outcome.meta.tracks:
        text = "It favours the quieter nodes by design, so its answer is not the plain least-squares fit."
        text += " For that fit, remove algorithm.walk."
        yield Cause("The learned walk weights the nodes", text, True)


def idle_own_algorithm(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    if not outcome.meta.own or outcome.diverged or not outcome.groups or not outcome.meta.is_finished:
        return
    if not log.estimates.last_number:
        text = "It was None on every node throughout. Set self.estimate, or return it from a method estimate(self)."
        yield Cause("The algorithm gave no estimate", text, True)
    silent = outcome.has_all_frames and not outcome.log_gaps and not outcome.traffic.frames.sum()
    if silent and fell_short(outcome) and len(outcome.groups[0]) > 1:
        text = "So each node knows only its own data. Call self.broadcast or self.send, say in on_period."
        yield Cause("The algorithm sent no frames", text, True)


def tokens(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    if outcome.tokens == 0 and outcome.groups and log.visits.last_number:
        last_s = log.visits.last_time_s() or 0
        text = f"None was alive at the end; the last visit was at {outcome.clock.show(last_s)}."
        yield Cause("The token is lost", text, fell_short(outcome))
