"""A run's outcome in words."""

from functools import partial
from typing import Literal

import numpy as np

from hubbub_host.analysis.causes import causes
from hubbub_host.analysis.causes.cause import fell_short
from hubbub_host.analysis.events import BOARD_TROUBLES, title_of
from hubbub_host.analysis.lapses import sensor_cautions, without_reading
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.sleep import sleep_verdict
from hubbub_host.analysis.wild import WILD_TITLES
from hubbub_host.base.wording import cost, listed, nodes_named, rounded
from hubbub_host.questions.question import Ending
from hubbub_host.scenario.faults import EMPTY, SENSOR_FAULT_KINDS

_INTERVALS_NAMED_MAX = 4  # With more intervals of error than this, the verdict gives shares of the run.


def verdict(outcome: Outcome) -> list[str]:
    """The first sentence is the headline."""
    meta, summary = outcome.meta, outcome.summary()
    if outcome.diverged:
        sentences = _no_result(outcome)
    elif not outcome.groups and outcome.lifetime and outcome.lifetime.empty:
        sentences = _none_left(outcome, outcome.lifetime.deaths[-1][0])
    elif summary["error"] is None and _has_no_aim(outcome):
        sentences = ["Not judged: the algorithm has neither a target nor a score.", "The report shows its estimates."]
    elif summary["error"] is None:
        healthy = "healthy " * bool(outcome.curves.final_unhealthy.any())
        sentences = [f"No result: no {healthy}node had both an estimate and a target when the run ended."]
    else:
        ending = Ending(
            outcome.curves,
            summary,
            outcome.names,
            _who(outcome),
            _when(outcome),
            partial(_time_and_cost, outcome),
            outcome.clock.show,
            None if outcome.are_all_alone else outcome.tracking,
            outcome.keeps_changing,
        )
        sentences = outcome.question.verdict(ending)
        if outcome.is_missing_estimates:  # The figures are of the others, and may well look right.
            lacking = np.flatnonzero(outcome.curves.lacking).tolist()
            who = f"{nodes_named(outcome.names, lacking, 4)} {'has' if len(lacking) == 1 else 'have'}"
            sentences[0] = f"{sentences[0].removesuffix('.')}: {who} no estimate at the end."
        if outcome.are_all_alone:
            sentences[0] = "No two nodes can reach each other at the end, so each has only its own data."
    at_least = "" if meta.is_emulated else "at least "  # Boards do not see their MAC's retries.
    whole = cost(summary["frames"], summary["airtime_s"]).replace(" and ", f" and {at_least}")
    return [
        *sentences,
        f"The whole run of {round(summary['duration_s'], 3):,.12g} s took {whole}.",
        *[f"The rule that ran is {meta.rule}."] * (meta.rule != meta.algorithm_name),
        *sleep_verdict(outcome),
    ]


def standing(outcome: Outcome) -> Literal["good", "open", "bad"]:
    """The headline in a word: the nodes did what they should; they did not, or not all together; there is no result."""
    summary = outcome.summary()
    if summary["error"] is None:
        return "bad"
    has_result = outcome.converged_s is not None or outcome.tracking or outcome.meta.tracks
    drifts = summary.get("drifts") and not outcome.meta.tracks
    misleads = outcome.is_wrong or outcome.are_all_alone or outcome.are_all_faulty or drifts
    is_spoiled = any(cause.serious and cause.title in WILD_TITLES for cause in causes(outcome))
    return "open" if not has_result or fell_short(outcome) or misleads or is_spoiled else "good"


def warnings(outcome: Outcome) -> list[str]:
    """For where the causes are not listed: the cautions, and then the causes that must not be missed."""
    pressing = (cause for cause in causes(outcome) if cause.serious or cause.title in WILD_TITLES)
    return [*cautions(outcome), *(f"{cause.title}. {cause.text}" for cause in pressing)]


def cautions(outcome: Outcome) -> list[str]:
    """What a reader must know before trusting the verdict."""
    meta, names, curves = outcome.meta, outcome.names, outcome.curves
    notes = []
    if not meta.is_finished:
        notes.append(f"The run was cut short at {round(outcome.clock.end_s, 3):,.12g} s of {meta.duration_s:,.12g} s.")
    if meta.left_out:
        notes.append(f"Left out for having no reading: {listed(meta.left_out)}.")
    if alone := [names[group[0]] for group in outcome.groups if len(group) == 1 and len(names) > 1]:
        notes.append(
            f"Left out of the network for having no usable link, so each has only its own data: {listed(alone)}."
        )
    apart = [group for group in outcome.groups[1:] if len(group) > 1]
    for group in apart[:5]:
        notes.append(f"Cut off from the largest group, with a target of their own: {listed(names[n] for n in group)}.")
    if apart[5:]:
        notes.append(f"{len(apart[5:])} smaller groups are cut off too.")
    if stopped := sorted(set(range(len(names))) - outcome.targets.groups.running):
        notes.append(f"Not running at the end: {nodes_named(names, stopped, most=60)}.")
    if faulty := sorted(set(np.flatnonzero(~outcome.targets.healthy[-1]).tolist()) - set(stopped)):
        notes.append(f"With a faulty sensor at the end, and so not healthy: {nodes_named(names, faulty, most=60)}.")
    notes += meta.truth.cautions if meta.truth else []
    notes += sensor_cautions(outcome)
    silent = np.flatnonzero(curves.lacking).tolist()
    if silent and not outcome.diverged and not np.isnan(curves.final_error).all():
        notes.append(f"Still without an estimate at the end: {listed(names[node] for node in silent)}.")
    if curves.first_spoiled_s is not None and not outcome.diverged:
        notes.append(
            f"From {outcome.clock.show(curves.first_spoiled_s)} a number was saturated for a while "
            "(a wild reading, or too few rows). Those estimates are left out; the final ones are sound."
        )
    if outcome.event_counts.keys() & BOARD_TROUBLES:
        kinds = (kind for kind in BOARD_TROUBLES if kind in outcome.event_counts)
        troubles = ", ".join(f"{kind} ({outcome.event_counts[kind]:,})" for kind in kinds)
        notes.append(f"Boards had trouble that the scenario did not ask for: {troubles}.")
    if outcome.event_counts.get("unplaced"):
        notes.append("Part of the run cannot be placed in UTC, so its clock times may be too early.")
    if not outcome.has_all_frames:
        notes.append("Single frames were logged only for parts of the run. The totals are the nodes' own counts.")
    if outcome.log_gaps:
        gaps = "a gap" if outcome.log_gaps == 1 else f"{outcome.log_gaps:,} gaps"
        notes.append(f"The log has {gaps}, so some frames and estimates are missing from these figures.")
    return notes


def _has_no_aim(outcome: Outcome) -> bool:
    own, has_estimates = outcome.meta.own, not np.isnan(outcome.curves.final_estimate).all()
    return bool(own and not (own.target or own.score) and has_estimates and np.isnan(outcome.targets.of_node).all())


def _percent(share: float) -> str:
    """Only all is 100%, and only none 0%."""
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


def _spent(outcome: Outcome, time_s: float, lead: str) -> str:
    return f"{lead} {cost(*outcome.traffic.spent(time_s))}" if outcome.has_all_frames else ""


def _time_and_cost(outcome: Outcome, time_s: float) -> str:
    return outcome.clock.show(time_s) + _spent(outcome, time_s, ", after")


def _no_result(outcome: Outcome) -> list[str]:
    first_s, step = outcome.curves.first_spoiled_s, outcome.meta.algorithm.get("step")
    if outcome.targets.unsound.any():
        return ["No result: a reading is beyond the range that the nodes can hold.", "It was clipped."]
    if outcome.curves.final_beyond_reach[outcome.groups[0]].any():
        return ["No result: the nodes' 32-bit arithmetic could not find the fit of these rows."]
    own = outcome.meta.own  # A user's algorithm works in floats, and its `step` may mean anything.
    spoiled = "its estimates were no longer finite" if own else "its arithmetic saturated"
    how = "its estimates grew far beyond the data" if first_s is None else f"{spoiled} by {outcome.clock.show(first_s)}"
    if own:
        return [f"No result: {how}."]
    if step is None:
        why = ["The data so far put the answer outside the range that the nodes can hold."] * (first_s is not None)
        return [f"No result: {how}.", *why]
    return [f"No result: the filter diverged, and {how}.", f"A step of {step:g} is too large here."]


def _none_left(outcome: Outcome, last_s: float) -> list[str]:
    first_s, within = outcome.curves.intervals.first_on_s, f"within {outcome.question.tolerance_text}"
    sentences = [f"No node is running at the end: the last battery ran out at {outcome.clock.show(last_s)}."]
    if first_s is not None and first_s < last_s:
        sentences.append(f"Every node was first {within} at {_time_and_cost(outcome, first_s)}.")
    return sentences


def _who(outcome: Outcome) -> str:
    count = len(outcome.groups[0])
    if count == 1:
        return "the one node" if len(outcome.groups) == 1 else "each lone node"
    lacking = without_reading(outcome)
    read = sum(lacking.get(node) != () for node in outcome.groups[0])
    whose = "" if len(outcome.groups) == 1 else "the largest group's "
    return f"{f'{read:,} of ' if read < count else ''}{whose}{count:,} nodes"


def _when(outcome: Outcome) -> list[str]:
    """When every node was within the tolerance, and what it cost to get there."""
    intervals, show, converged_s = outcome.curves.intervals, outcome.clock.show, outcome.converged_s
    within, first_s = f"within {outcome.question.tolerance_text}", intervals.first_on_s
    if first_s is None:
        return [f"At no time was every node {within}."]
    if first_s == converged_s:
        return [f"From {show(first_s)} on, every node is {within}{_spent(outcome, first_s, '; getting there took')}."]
    sentences = [f"Every node was first {within} at {_time_and_cost(outcome, first_s)}."]
    last, share = intervals.kept[-1], _percent(1 - intervals.moments_off / intervals.moments)
    if outcome.keeps_changing:
        sentences.append(f"All were that close at {share} of the logged moments.")
        if converged_s is None:
            return sentences
        jump = f"The last change that was larger than that came at {show(last.from_s)}, so they count as settled"
        return [*sentences, f"{jump if last.is_unseen else 'They stay that close'} from {show(converged_s)} on."]
    if intervals.count > _INTERVALS_NAMED_MAX:
        sentences.append(f"All were that close for {share} of the run, and some were off {intervals.count:,} times.")
    if converged_s is None:
        return [*sentences, f"Since {show(last.from_s)}, some node has been off again."]
    faults = [fault for fault in outcome.faults if first_s < fault[0] <= converged_s]
    faults = [fault for fault in faults if fault[1] not in SENSOR_FAULT_KINDS]  # Those only bring new readings.
    again = f"all are that close again from {show(converged_s)} on."
    if faults and (faults[-1][0] > last.after_s or not outcome.meta.timed):
        at_s, kind, nodes = faults[-1]
        what = title_of(kind) if kind == EMPTY else kind.replace("_link", " of the link")
        fault = f"{what} of {nodes_named(outcome.names, nodes, 4)} at {show(at_s)}"
        took = f"{'at most ' * last.is_unseen}{rounded(converged_s - at_s)} s"
        return [*sentences, f"The {fault} took {took} to recover from: {again}"]
    if last.is_unseen:
        return [*sentences, f"The target jumped at {show(last.from_s)}, and {again}"]
    is_counted = intervals.count > _INTERVALS_NAMED_MAX
    return [*sentences, f"After the last time, {again}" if is_counted else f"Some were off after that, and {again}"]
