"""Judging every estimate against its target, in one pass over the log and in bounded memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.judging.targets import Targets
from hubbub_host.runlog.log import RunLog


@dataclass
class Judged:
    """The estimates of some whole moments, between which the groups held still. NaN where there is no result."""

    time_s: Floats
    node: Ints
    columns: Floats  # The estimate, and then any further columns that the algorithm logs.
    target: Floats
    deviation: Floats
    misfit: Floats
    error: Floats  # Of the worst component.
    starts: Ints  # The first row of each moment.
    beyond_reach: np.ndarray  # No result, since the scaling does not suit the rows of the group.
    # Where the run has a hidden truth: these estimates against what was read, and against the truth. This is one.
    both: "tuple[Judged, Judged] | None" = None
    unhealthy: np.ndarray | None = None  # Against the truth: the nodes that are not judged, for a faulty sensor.


def judge(log: RunLog, targets: Targets, from_s: float = -math.inf, to_s: float = math.inf) -> Iterator[Judged]:
    """Leaves `targets` at the run's end, or at `to_s` if that is earlier."""
    for rows in log.estimates.between(from_s, to_s):
        yield from judge_rows(rows, targets)
    targets.advance(min(to_s, log.end_s))


def judge_rows(rows: Floats, targets: Targets) -> Iterator[Judged]:
    """`rows` are from the table of estimates, in time order."""
    width, groups = targets.width, targets.groups
    times = np.ascontiguousarray(rows[:, 0])
    is_first = np.diff(times, prepend=-np.inf) > 0
    bounds, moment_of = np.append(np.flatnonzero(is_first), len(rows)), np.cumsum(is_first) - 1
    moments_s = times[bounds[:-1]]
    for batch in targets.batches(moments_s):
        first, last = batch.start, batch.stop
        part = slice(bounds[first], bounds[last])
        node, moment, columns = rows[part, 1].astype(int), moment_of[part] - first, rows[part, 2:]
        label = groups.label[node]
        sound = targets.has_result(columns[:, :width]) & ~targets.clipped[moment, label]
        columns = np.where(sound[:, None], columns, np.nan)
        target = targets.target[moment, label]
        deviation = targets.determined(node, targets.deviations(columns[:, :width], target), moment)
        misfit = targets.misfit(node, deviation, moment)
        beyond = ~(misfit <= targets.tolerance)
        beyond[beyond] = targets.beyond_reach(node[beyond], misfit[beyond], moment[beyond])
        columns[beyond] = deviation[beyond] = misfit[beyond] = np.nan
        error, starts = np.fmax.reduce(np.abs(deviation), axis=1), bounds[first:last] - part.start
        if targets.scores:
            error = misfit = targets.scores.of(times[part], node, columns[:, :width], targets)
        judged = Judged(times[part], node, columns, target, deviation, misfit, error, starts, beyond)
        yield _with_truth(judged, targets, moment) if targets.hidden else judged


def _with_truth(read: Judged, targets: Targets, moment: Ints) -> Judged:
    """Against the truth, the misfit is the error over the tolerance."""
    assert targets.hidden
    truth, unhealthy = targets.truth[moment, targets.groups.label[read.node]], ~targets.healthy[moment, read.node]
    deviation = np.where(unhealthy[:, None], np.nan, targets.deviations(read.columns[:, : targets.width], truth))
    error = np.fmax.reduce(np.abs(deviation), axis=1)
    misfit = error / targets.hidden.tolerance
    true = replace(read, target=truth, deviation=deviation, misfit=misfit, error=error, unhealthy=unhealthy)
    return replace(true if targets.hidden.is_target else read, both=(read, true))
