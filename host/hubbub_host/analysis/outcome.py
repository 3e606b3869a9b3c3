"""All that a run came to, gathered from its log."""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from hubbub_host.analysis.chips import busy_shares
from hubbub_host.analysis.clock import Clock
from hubbub_host.analysis.jumps import count_last_jump
from hubbub_host.analysis.lifetime import Lifetime
from hubbub_host.analysis.traffic import Traffic, tokens_alive
from hubbub_host.analysis.usage import Usage
from hubbub_host.base.arrays import finite
from hubbub_host.judging.curves import Curves
from hubbub_host.judging.errors import Judged, judge
from hubbub_host.judging.tracking import CHANGES_MIN, Tracking, tracked_span_s
from hubbub_host.questions import question_of
from hubbub_host.questions.question import Question
from hubbub_host.runlog.log import RunLog, open_log
from hubbub_host.scenario.faults import FAULT_KINDS, LINK_FAULT_KINDS, SENSOR_FAULT_KINDS
from hubbub_host.scenario.link_changes import LinkChanges, LinkHistory
from hubbub_host.theory.prediction import Prediction, predict

_LOST_ESTIMATES_FORGIVEN = 3  # A board's last lines may fall into a gap in its log.


class Outcome:
    """What every run needs. What only a report needs is read from the log when it is asked for.

    With `from_s` or `to_s`, only that part of the run is judged, and the last estimates in it are the final ones.
    `each` sees the estimates as they are judged.
    """

    def __init__(
        self, log: RunLog, each: Callable[[Judged], None] | None = None, from_s: float = 0.0, to_s: float | None = None
    ) -> None:
        self.folder, self.meta, self.names = log.folder, log.meta, log.names
        clock = None if log.meta.is_rehearsal else log.meta.clock  # Nothing happened at a rehearsal's dates.
        self.clock = Clock.of(clock, end_s := log.end_s)
        if log.meta.is_in_rounds:
            self.clock = replace(self.clock, round_s=log.meta.period_s)
        if to_s is not None and to_s < end_s:
            to_s = log.estimates.last_time_s(to_s + 1e-7) or to_s
            from_s = min(from_s, to_s)
        else:
            to_s = None

        self.question, until_s = question_of(log), end_s if to_s is None else to_s
        has_readings = log.meta.timed and not self.question.takes_rows
        changes = log.samples.changes(len(log.meta.quantities), until_s) if has_readings else np.empty((0, 2))
        self.changes_s = changes[:, 0]
        span_s = tracked_span_s(self.question.targets, self.changes_s, until_s)
        tracking = Tracking(self.question.targets, *span_s) if span_s else None
        watchers = [watch for watch in (each, tracking and tracking.add) if watch]
        self.curves = _follow(log, self.question, watchers, from_s, until_s)
        with np.errstate(over="ignore", invalid="ignore"):
            self.question.finish(log, self.curves)
        self.targets, self.tolerance = self.question.targets, self.question.tolerance  # As they stand at the end.
        self.agreement = self.curves.both[0] if self.curves.both else self.curves  # Against what was read.
        self.groups = self.targets.groups.members
        self.diverged = _diverged(self.question, self.curves) if to_s is None else _diverged_at_end(log)
        self.tracking = tracking if tracking and tracking.has_estimates and not self.diverged else None
        faults = log.events.of(*FAULT_KINDS, *LINK_FAULT_KINDS, *SENSOR_FAULT_KINDS)
        self.faults: list[tuple[float, str, list[int]]] = [(at_s, kind, of["nodes"]) for at_s, _, kind, of in faults]
        count_last_jump(log, self.targets, self.agreement, changes, [at_s for at_s, _, _ in self.faults])
        intervals = self.curves.intervals
        self.converged_s = None if self.diverged else intervals.on_since_s  # From then on, every node was on target.

        self.links, self.positions = (
            log.links.delivery(),
            log.positions(),
        )
        self.tracks = log.tracks.read()
        if self.tracks:  # Pictures show the end.
            places = self.tracks.at(self.curves.end_s).tolist()
            self.positions = {node: (places[node][0], places[node][1]) for node in self.positions}
        marks_s = np.unique([*self.curves.time_s, intervals.first_on_s or 0, intervals.on_since_s or 0])
        self.traffic = Traffic(log, self.links, from_s, to_s, marks_s)
        self.has_all_frames = not log.meta.is_collected
        has_usage = log.meta.configs[0].get("field") or "battery" in log.meta.scenario
        self.usage = Usage(log, self.traffic) if has_usage else None
        self.busy_share = busy_shares(log)
        self.tokens = tokens_alive(log, self.targets.groups.running)

        counters = log.events.last_of_each_boot("counts", "radio")
        self.counts = sum((Counter(event.detail) for event in counters), Counter[str]())
        self.event_counts = log.events.counts()
        runs_down = self.event_counts["charge"]  # Only emulated batteries do.
        self.lifetime = Lifetime(log, math.inf if to_s is None else to_s) if runs_down else None
        self.log_gaps = self.event_counts["log_gap"]

    @property
    def keeps_changing(self) -> bool:
        """Whether the readings changed so often that the nodes' job was to track them."""
        return len(self.changes_s) >= CHANGES_MIN

    @property
    def are_all_alone(self) -> bool:
        return len(self.groups) > 1 and len(self.groups[0]) == 1

    @property
    def are_all_faulty(self) -> bool:
        return bool(self.groups) and not self.targets.healthy[-1, list(self.targets.groups.running)].any()

    @property
    def is_missing_estimates(self) -> bool:
        return not self.diverged and bool(self.curves.lacking.any())

    @property
    def has_settled(self) -> bool:
        """On its target or, if that is the truth, at least on what was read. The network is then not at fault."""
        return self.converged_s is not None or self.agreement.intervals.on_since_s is not None

    @property
    def is_wrong(self) -> bool:
        """Whether a healthy node ends beyond the tolerance of a hidden truth. A filter that tracks has none to meet."""
        both = self.curves.both
        return bool(
            both and not (self.targets.follows_truth or self.targets.scores) and (both[1].final_misfit > 1).any()
        )

    def read(self) -> AbstractContextManager[RunLog]:
        return open_log(self.folder, check=False)

    @cached_property
    def link_history(self) -> LinkHistory:
        with self.read() as log:
            return LinkHistory(self.links, LinkChanges(log.link_changes.rows()))

    @cached_property
    def prediction(self) -> Prediction:
        with self.read() as log:
            prediction = predict(log)
        if self.usage and self.usage.sleep and (prediction.error_curve or prediction.msd_curve):
            caveat = "There is no predicted curve, as it assumes nodes that never sleep."
            return replace(prediction, error_curve=None, msd_curve=None, caveats=[*prediction.caveats, caveat])
        is_of_readings = self.curves is not self.agreement and not self.targets.follows_truth
        if is_of_readings and (prediction.error_curve or prediction.msd_curve):
            caveat = "There is no predicted curve, as it is of the error against what was read."
            return replace(prediction, error_curve=None, msd_curve=None, caveats=[*prediction.caveats, caveat])
        return prediction

    def summary(self) -> dict[str, Any]:
        """In Python's own types, with None for what is not finite, so that JSON can hold it."""
        curves, diverged, converged_s, tracking = self.curves, self.diverged, self.converged_s, self.tracking
        target = [finite(value) for value in self.targets.aim[-1, 0]]
        misfit = None if diverged else _worst(curves.final_misfit)
        frames, airtime_s = (None, None)
        if converged_s is not None and self.has_all_frames:
            frames, airtime_s = self.traffic.spent(converged_s)
        sent, spent_s = self.traffic.frames.sum(), self.traffic.airtime_s.sum()
        if self.usage and not self.has_all_frames:
            sent, spent_s = (np.sum([*counted.values()]) for counted in (self.usage.frames, self.usage.airtime_s))
        summary: dict[str, Any] = {
            "algorithm": self.meta.algorithm_name,
            "rule": self.meta.rule,
            "nodes": len(self.names),
            "duration_s": curves.end_s,
            "frames": int(sent),
            "airtime_s": round(float(spent_s), 6),
            "log_gaps": self.log_gaps,
            "tokens": self.tokens,
            "target": target if self.question.is_vector else target[0],
            "error": None if diverged else _worst(curves.final_error),
            "tracking_rms_error": tracking and finite(tracking.rms[tracking.worst]),
            "tracking_from_s": tracking and tracking.from_s,
            "tracking_to_s": tracking and tracking.to_s,
            "converged_s": converged_s,
            "frames_to_converge": frames,
            "airtime_to_converge_s": airtime_s,
            "diverged": diverged,
            "saturations": self.counts["saturations"],
            "busy_share": None if self.busy_share is None else float(self.busy_share.max()),
            "overruns": self.counts["overruns"],
            "groups": len(self.groups),
            "wild": [self.names[node] for node in sorted({node for node, _ in self.targets.wild.found})],
            "left_out": self.meta.left_out,
            "finished": self.meta.is_finished,
        }
        if self.meta.is_in_rounds:
            summary["rounds"] = self.clock.round_at(curves.end_s)
            summary["rounds_to_converge"] = None if converged_s is None else self.clock.round_at(converged_s)
        summary |= self.usage.summary() if self.usage else {}
        summary |= self.lifetime.summary() if self.lifetime else {}
        summary |= self.question.summary(curves, misfit, diverged)
        for place, figures in enumerate(summary.get("statistics", {}).values()):
            figures["tracking_rms_error"] = tracking and finite(tracking.rms[place])
        return dict(to_jsonable_python(summary, fallback=np.generic.item, inf_nan_mode="null"))


def _follow(
    log: RunLog, question: Question, watchers: list[Callable[[Judged], None]], from_s: float, to_s: float
) -> Curves:
    meta = log.meta
    curves = Curves(question.targets, meta.every_s, from_s, to_s)
    if meta.truth:
        both = curves, Curves(question.targets, meta.every_s, from_s, to_s, of_truth=True)
        curves = both[meta.truth.is_target]
        curves.both = both
    with np.errstate(over="ignore", invalid="ignore"):  # A user's filter in floats can diverge without bound.
        for judged in judge(log, question.targets, from_s or -math.inf, to_s):
            for some, against in zip(curves.both or [curves], judged.both or [judged], strict=True):
                some.add(against)
            for watch in watchers:
                watch(judged)
    for some in curves.both or [curves]:
        some.finish(0 if meta.is_emulated else _LOST_ESTIMATES_FORGIVEN * meta.every_s)
    return curves


def _diverged_at_end(log: RunLog) -> bool:
    question = question_of(log)
    return _diverged(question, _follow(log, question, [], log.end_s, log.end_s))


def _diverged(question: Question, curves: Curves) -> bool:
    curves = curves.both[0] if curves.both else curves  # To be far from the truth is a result.
    spoiled = curves.final_spoiled & ~curves.excused
    is_far = not question.targets.scores and question.targets.beyond_data(curves.final_error, curves.final_misfit)
    return bool(spoiled.any()) or is_far


def _worst(values: Any) -> float | None:
    return finite(np.fmax.reduce(values))
