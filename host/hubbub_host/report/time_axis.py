"""The axis of time. Data are always drawn in seconds of run time; only its labels change."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.arrays import Floats
from hubbub_host.report.chart import Axis, Columns, Layer, Marks, Panel
from hubbub_host.report.style import FAULT_COLOUR

_FAULTS_MARKED_MAX = 40


def time_axis(outcome: Outcome) -> Axis:
    clock, from_s = outcome.clock, outcome.curves.from_s
    to_s = max(outcome.curves.end_s, from_s + 1e-3)
    span_s = (to_s - from_s) * clock.speed
    if clock.start is None or span_s < 5 or (span_s > 2 * 86400 and not clock.dated):
        return replace(run_time_axis(from_s, to_s, clock.round_s), busy_until=busy_until_s(outcome))
    first, last = clock.moment(from_s), clock.moment(to_s)
    date = f", {'' if first.date() == last.date() else 'from '}{first:%Y-%m-%d}" if clock.dated else ""
    return Axis(
        f"Time {'(UTC)' if clock.is_utc else 'of the readings'}{date}",
        (from_s, to_s),
        is_time=True,
        clock=clock,
        busy_until=busy_until_s(outcome),
    )


@lru_cache(maxsize=1)
def busy_until_s(outcome: Outcome) -> float | None:
    """Where a run's recorded readings and all that follows from them are over in its first half, a time soon after."""
    meta, curves = outcome.meta, outcome.curves
    if not meta.timed or curves.from_s or outcome.diverged or ("duration_s" in meta.scenario and not meta.clock):
        return None
    with outcome.read() as log:
        read_s = log.samples.last_time_s(curves.end_s) or 0.0
    if not 0 < read_s < curves.end_s / 2:
        return None
    # An estimate is at rest within a twentieth of the range of its targets.
    target, estimate = outcome.agreement.target, curves.estimate
    span = np.fmax.reduce(target, axis=(0, 1)) - np.fmin.reduce(target, axis=(0, 1))
    moves = (np.abs(estimate - estimate[-1]) > np.where(span > 0, span / 20, np.inf)).any(axis=(1, 2))
    changes = (np.diff(curves.group_count, prepend=0) != 0) | curves.spoiled.any(axis=1)
    times_s = [
        read_s,
        outcome.converged_s or 0,
        *curves.time_s[moves | changes],
        *(at_s for at_s, *_ in outcome.faults),
    ]
    return 1.1 * float(max(times_s)) if max(times_s) < curves.end_s / 2 else None


def run_time_axis(from_s: float, to_s: float, round_s: float | None = None) -> Axis:
    return Axis("Time", (from_s, max(to_s, from_s + 1e-3)), is_time=True, round_s=round_s)


def units_of(axis: Axis) -> list[tuple[float, str]]:
    """Lengths, each with its label. An axis takes the first that it spans three times, or else the last."""
    return [(axis.round_s, "Round")] if axis.round_s else [(86400, "Time (days)"), (3600, "Time (h)"), (1, "Time (s)")]


def later_faults(outcome: Outcome) -> list[tuple[float, str, list[int]]]:
    """Without a deployed node's first start, and the stop that stands for the time before it."""
    if not outcome.meta.is_collected:
        return outcome.faults
    faults, started = [], set[int]()
    for time_s, kind, nodes in outcome.faults:
        if kind == "start" and started.isdisjoint(nodes):
            started.update(nodes)
        elif time_s or kind != "stop":
            faults.append((time_s, kind, nodes))
    return faults


def fault_marks(outcome: Outcome, named: bool = True) -> list[Layer]:
    from_s, to_s = outcome.curves.from_s, outcome.curves.end_s
    faults = [(time_s, kind) for time_s, kind, _ in later_faults(outcome) if from_s <= time_s <= to_s]
    if not 0 < len(faults) <= _FAULTS_MARKED_MAX:
        return []
    texts = [kind.removesuffix("_link") for _, kind in faults] * named
    return [Marks(np.array([time_s for time_s, _ in faults]), texts=texts, colour=FAULT_COLOUR, width=0.8, opacity=0.7)]


def over_time(outcome: Outcome, y: Axis, layers: list[Layer], title: str = "") -> Panel:
    """The usual panel: these layers over the run, with its faults marked."""
    return Panel(time_axis(outcome), y, layers + fault_marks(outcome), title)


def time_columns(outcome: Outcome, time_s: Floats) -> Columns:
    clock = outcome.clock
    return [("time_s", time_s), *([("clock", map(clock.stamp, time_s))] if clock.start else [])]
