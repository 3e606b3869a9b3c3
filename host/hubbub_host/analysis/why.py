"""Why one node was wrong at one moment."""

from collections.abc import Iterator

import numpy as np

from hubbub_host.analysis.causes.algorithm import limits_of_algorithm
from hubbub_host.analysis.events import notable
from hubbub_host.analysis.lifetime import Lifetime
from hubbub_host.analysis.links import channel_load
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.sensors import faults_in_words
from hubbub_host.base.arrays import Floats
from hubbub_host.base.wording import counted, listed, nodes_named, printable, to_digits
from hubbub_host.judging.errors import Judged
from hubbub_host.questions import question_of
from hubbub_host.runlog.log import RunLog
from hubbub_host.scenario.faults import EMPTY
from hubbub_host.scenario.links import BUSY_SHARE

_EVENTS_SHOWN = 8
_LOOK_BACK_PERIODS = 60


def explain(log: RunLog, node: int, time_s: float) -> list[str]:
    """The first sentence says how the node stood; the rest, what led there."""
    right_s: float | None = None
    then = np.empty(0)  # The target at that time.

    def note_when_right(judged: Judged) -> None:
        nonlocal right_s, then
        if len(right := np.flatnonzero((judged.node == node) & (judged.misfit <= tolerance))):
            right_s, then = float(judged.time_s[right[-1]]), judged.target[right[-1]]

    tolerance = question_of(log).tolerance
    outcome = Outcome(log, note_when_right, to_s=time_s)
    now_s, show = outcome.curves.end_s, outcome.clock.show
    if outcome.lifetime and node in (lifetime := Lifetime(log, time_s)).empty:  # Perhaps since the last estimates.
        empty_s = max(at_s for at_s, dead in lifetime.deaths if dead == node)
        standing = f"At {show(time_s)}, node {printable(outcome.names[node])} was not running."
        return [standing, f"Its battery ran out at {show(empty_s)}."]
    sentences = [f"At {show(now_s)}, node {printable(outcome.names[node])} {_standing(outcome, node)}"]
    if node not in outcome.targets.groups.running:
        stops = (fault for fault in outcome.faults if fault[1] in ("stop", EMPTY))
        stop_s = max(at_s for at_s, _, nodes in stops if node in nodes and at_s <= now_s)
        return [*sentences, f"It stopped at {show(stop_s)}.", *_events(outcome, log, stop_s - 1, now_s, node)]
    sentences += _against_truth(outcome, node)
    has_estimate = not np.isnan(outcome.curves.final_estimate[node]).all()
    if outcome.curves.final_unhealthy[node] or (has_estimate and np.isnan(outcome.curves.final_error[node])):
        return sentences
    sentences += _group_state(outcome, node)
    if not outcome.curves.final_misfit[node] <= tolerance:
        if right_s is None:
            sentences.append("It had not been right yet.")
        else:
            target = _numbers(outcome, then, float(outcome.curves.final_error[node]))
            has_target = not outcome.targets.scores and not np.isnan(then).all()
            sentences.append(f"It was last right at {show(right_s)}{f', when the target was {target}' * has_target}.")
        # An error takes some periods to travel, so its cause may be older than the last right estimate.
        since_s = max(0, (right_s or 0) - _LOOK_BACK_PERIODS * outcome.meta.period_s)
        sentences += _changed_readings(outcome, log, since_s, now_s, _group_of(outcome, node))
        sentences += _events(outcome, log, since_s, now_s, node)
        sentences += _radio(outcome, log, since_s, now_s, node)
        sentences += (f"{cause.title}. {cause.text}" for cause in limits_of_algorithm(outcome, log))
    elif outcome.targets.groups.label[node]:  # Right for its own group, which is not the largest.
        faults_s = [at_s for at_s, _, _ in outcome.faults if at_s <= now_s]
        sentences += _events(outcome, log, faults_s[-1] - 1e-6, faults_s[-1], node) if faults_s else ()
        sentences += _radio(outcome, log, 0, now_s, node)
    return sentences


def _against_truth(outcome: Outcome, node: int) -> Iterator[str]:
    """How the node stood against whichever of the truth and the readings it is not judged by, and the faults."""
    if not outcome.curves.both or outcome.diverged:
        return
    read, true = outcome.curves.both
    targets, label = outcome.targets, outcome.targets.groups.label[node]
    if outcome.curves is true and not targets.follows_truth and np.isfinite(error := read.final_error[node]):
        answer = _numbers(outcome, targets.target[-1, label], error)
        yield f"The {outcome.question.answer_text} of what was read was {answer}, and it was {error:.2g} from that."
    elif not targets.follows_truth and np.isfinite(error := true.final_error[node]):
        yield f"The truth was {_numbers(outcome, targets.truth[-1, label], error)}, and it was {error:.2g} from that."
    elif outcome.curves is read and true.final_unhealthy[node] and not read.final_unhealthy[node]:
        yield "Its sensor had a fault, so it does not count against the truth."
    yield from faults_in_words(outcome, set(_group_of(outcome, node)))


def _numbers(outcome: Outcome, values: Floats, error: float) -> str:
    """Weights go by their order, and any other list by its names."""
    question = outcome.question
    texts = ["none" if np.isnan(value) else to_digits(value, error / 10) for value in values]
    if question.is_vector and not question.takes_rows:
        texts = [f"{printable(label)} {text}" for label, text in zip(question.labels, texts, strict=True)]
    return ", ".join(texts)


def _group_of(outcome: Outcome, node: int) -> list[int]:
    return outcome.groups[int(outcome.targets.groups.label[node])]


def _why_withheld(outcome: Outcome, node: int) -> str:
    if outcome.targets.unsound[node]:
        return "a reading in its group was beyond the nodes' range"
    if outcome.curves.final_beyond_reach[node]:
        return "its group held a row too far beyond its column's range for the nodes' 32-bit arithmetic"
    return "its estimate was no longer finite" if outcome.meta.own else "its arithmetic had saturated"


def _standing(outcome: Outcome, node: int) -> str:
    curves = outcome.curves
    error, misfit = float(curves.final_error[node]), float(curves.final_misfit[node])
    if node not in outcome.targets.groups.running:
        return "was not running."
    if curves.final_spoiled[node]:
        return f"had no result: {_why_withheld(outcome, node)}."
    if curves.final_unhealthy[node] and not np.isnan(curves.final_estimate[node]).any():
        estimate = _numbers(outcome, curves.final_estimate[node], 0)
        how = "scored" if outcome.targets.scores else "judged against the truth"
        return f"estimated {estimate}. Its sensor had a fault, so it is not {how}."
    if np.isnan(error) and not np.isnan(curves.final_estimate[node]).all():
        lacks = "no score" if outcome.targets.scores else "no target to hold that against"
        return f"estimated {_numbers(outcome, curves.final_estimate[node], 0)}, and had {lacks}."
    if np.isnan(error):
        return "had no estimate."
    if outcome.diverged:
        return f"was off by {error:.2g}, in a run that diverged and has no result."
    if outcome.targets.scores:
        standing = "within" if error <= outcome.tolerance else "beyond"
        estimate = _numbers(outcome, curves.final_estimate[node], error)
        return f"estimated {estimate}. That scores {error:.3g}, {standing} the tolerance of {outcome.tolerance:g}."
    against = "a target of" if curves is outcome.agreement else "the truth,"
    estimate, target = (
        _numbers(outcome, curves.final_estimate[node], error),
        _numbers(outcome, outcome.targets.of_node[node], error),
    )
    return (
        f"estimated {estimate} against {against} {target}. That is off by {error:.2g}, "
        f"{'within' if misfit <= outcome.tolerance else f'{misfit / outcome.tolerance:,.1f} times'} "
        f"the tolerance ({outcome.question.tolerance_text})."
    )


def _group_state(outcome: Outcome, node: int) -> Iterator[str]:
    group, curves = _group_of(outcome, node), outcome.curves
    if group is not outcome.groups[0] and not outcome.diverged:
        theirs = ", ".join(f"{value:.6g}" for value in outcome.targets.of_node[outcome.groups[0][0]])
        company = "alone" if len(group) == 1 else f"in a group of {len(group):,}"
        beside = "" if "nan" in theirs else f" The largest group's was {theirs}."
        yield f"It was cut off, {company}, and so had a target of its own.{beside}"
    if len(group) > 1 and not curves.final_misfit[node] <= outcome.tolerance:
        group = [other for other in group if not curves.final_unhealthy[other]]
        others = sum(not curves.final_misfit[other] <= outcome.tolerance for other in group if other != node)
        if others == len(group) - 1:
            yield "All the rest of its group was off too, so the cause is not at this node alone."
        elif others:
            yield f"Of the {len(group) - 1:,} other nodes in its group, {others:,} had gone wrong too."
        else:
            yield "The rest of its group was right, so the cause is at this node or its links."


def _changed_readings(outcome: Outcome, log: RunLog, after_s: float, to_s: float, nodes: list[int]) -> list[str]:
    """What came in at these nodes in an interval: one sentence, or none."""
    if outcome.question.takes_rows:
        count = log.samples.count_at(nodes, after_s, to_s)
        return [f"{counted(count, 'new row')} came in after {outcome.clock.show(after_s)}."] * bool(count)
    count, (time_s, node, before, value) = log.samples.changes_at(nodes, after_s, to_s)
    if not count:
        return []
    moved = "moved the target" if outcome.curves is outcome.agreement else f"moved the {outcome.question.answer_text}"
    moved = "came in" if outcome.targets.scores else moved
    now = "no reading" if value is None else f"{value:.6g}"
    change = f"got its first, {now}" if before is None else f"went from {before:.6g} to {now}"
    return [
        f"After {outcome.clock.show(after_s)}, {counted(count, 'new reading')} {moved}. "
        f"The largest step was at {outcome.clock.show(time_s)}, when {nodes_named(outcome.names, [node])} {change}."
    ]


def _events(outcome: Outcome, log: RunLog, after_s: float, to_s: float, node: int) -> Iterator[str]:
    events, left_out = notable(outcome, log, after_s, to_s, most=200)
    label = outcome.targets.groups.label
    group = set(np.flatnonzero(label == label[node]).tolist())
    relevant = [
        event for event in events if event.kind != "console" and (event.kind != "leader" or group & set(event.nodes))
    ]
    for event in relevant[-_EVENTS_SHOWN:]:
        yield f"At {outcome.clock.show(event.time_s)}: {event.sentence(outcome.names)}."
    if more := left_out + len(relevant[:-_EVENTS_SHOWN]):
        yield f"That leaves out {counted(more, 'other event')} of that time; `hubbub export --events` writes them all."


def _radio(outcome: Outcome, log: RunLog, after_s: float, to_s: float, node: int) -> Iterator[str]:
    groups, names = outcome.targets.groups, outcome.names
    worse = {
        other: min(groups.delivery[node, other], groups.delivery[other, node]) for other in groups.neighbours(node)
    }
    if worse:
        best = sorted(worse, key=lambda other: -worse[other])
        yield f"It had usable links to {listed((f'{names[other]} ({worse[other]:.0%})' for other in best), 6)}."
    elif len(names) > 1:
        yield "It had no link to a running node that worked both ways."
    if dropped := [other for end, other, _ in log.events.link_drops(after_s, to_s) if end == node]:
        yield f"Meanwhile it gave up its link to {nodes_named(names, dropped)}, at least for a while."
    if (load := channel_load(outcome)[-1, node]) > BUSY_SHARE:
        yield f"The channel around it was saturated: what it hears took {load:.0%} of the time."
