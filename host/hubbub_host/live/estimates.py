"""The nodes' estimates through time, judged as the report judges them."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.judging.errors import Judged, judge_rows
from hubbub_host.questions import question_of
from hubbub_host.runlog.log import RunLog

_NUMBERS_MAX = 10_000_000
_SNAPSHOTS_MIN, _SNAPSHOTS_MAX = 300, 8192
_TIME = attrgetter("time_s")


@dataclass
class Snapshot:
    """A row for each node, NaN where it has no estimate."""

    time_s: float
    estimate: Floats
    misfit: Floats
    saturated: NDArray[np.bool_]
    target: Floats
    groups: list[list[int]]  # Largest first.
    worst: float = math.nan  # Of any misfit since the snapshot before, so that thinning hides no spike.
    truth: Floats | None = None  # As `target`, where the run has a hidden truth.
    is_held: bool = False  # The estimates are older than `time_s`, when an action changed what they are judged by.

    @property
    def group_of(self) -> Ints:
        """By node: its place in `groups`, or -1."""
        places = np.full(len(self.misfit), -1)
        for place, group in enumerate(self.groups):
            places[group] = place
        return places


class Snapshots:
    """One for each time that estimates were logged. A long run keeps every second, fourth, ... and the latest.

    An action changes the targets at once, so it gets a snapshot too, in which the last estimates are judged again.
    """

    def __init__(self, log: RunLog) -> None:
        self.question = question_of(log)
        self.targets = self.question.targets
        self.count, self.width = self.targets.count, self.targets.width
        self.gap_s = log.meta.every_s
        self._most = min(
            max(_NUMBERS_MAX // (self.count * ((2 + bool(log.meta.truth)) * self.width + 1)), _SNAPSHOTS_MIN),
            _SNAPSHOTS_MAX,
        )
        self._snapshots: list[Snapshot] = []
        self._after_actions: list[Snapshot] = []
        self._changes_judged = 0
        self._held = np.full((self.count, 2 + self.width), np.nan)  # Each node's last row.
        self._can_judge_again = not (self.targets.scores and log.own_scores.exists)  # Those are of logged times only.
        self._judged_before_s = 0.0
        self._next_row = 0

    def catch_up(self, log: RunLog, before_s: float, changes_s: list[float]) -> None:
        """Judge the estimates before this time, and the actions until it. All that bears on them must be in the log."""
        self.targets.catch_up(log)
        while before_s > self.gap_s * self._most:
            self.gap_s *= 2
            self._snapshots = [
                _merged(list(run)) for _, run in groupby(self._snapshots, lambda it: self._slots(it.time_s))
            ]
        known, self._changes_judged = self._changes_judged, bisect_right(changes_s, before_s)
        due_s = sorted({at_s for at_s in changes_s[known : self._changes_judged] if at_s >= self._judged_before_s})
        for rows in log.estimates.between(self._judged_before_s, math.nextafter(before_s, -math.inf), self._next_row):
            while due_s and len(rows) and due_s[0] <= rows[-1, 0]:
                earlier, rows = np.split(rows, [np.searchsorted(rows[:, 0], due_s[0])])
                self._judge(earlier)
                self._judge_again(due_s.pop(0))
            self._judge(rows)
        for time_s in due_s:
            self._judge_again(time_s)
        self._next_row = log.estimates.first_number(before_s, self._next_row)
        self._judged_before_s = max(self._judged_before_s, before_s)

    def at(self, time_s: float) -> Snapshot:
        """The latest snapshot, or a blank one if no node has logged an estimate lately."""
        latest = [
            snapshots[index - 1]
            for snapshots in (self._snapshots, self._after_actions)
            if (index := bisect_right(snapshots, time_s, key=_TIME))
        ]
        snapshot = max(latest, key=_TIME, default=None)
        return snapshot if snapshot and time_s - snapshot.time_s < self._fresh_s else self._blank(time_s)

    def between(self, from_s: float, to_s: float, most: int) -> list[Snapshot]:
        """Thinned on a fixed grid, so that a chart does not flicker as it scrolls."""
        first = max(0, bisect_left(self._snapshots, from_s, key=_TIME) - 1)
        end = bisect_right(self._snapshots, to_s, key=_TIME)
        stride = max(1, math.ceil(min(to_s - from_s, self._judged_before_s) / self.gap_s / most))
        runs = groupby(range(first, end), lambda index: math.ceil(index / stride))
        logged = [_merged([self._snapshots[index] for index in run]) for _, run in runs]
        held = [it for it in self._after_actions if from_s <= it.time_s <= to_s][-most // 4 :]
        # So that a line steps at an action, and does not slope up to it.
        before_s = [math.nextafter(it.time_s, -math.inf) for it in held if it.time_s]
        before = [replace(it := self.at(at_s), time_s=at_s, worst=np.fmax.reduce(it.misfit)) for at_s in before_s]
        return sorted({it.time_s: it for it in [*before, *held, *logged]}.values(), key=_TIME)

    @property
    def _fresh_s(self) -> float:
        return 2 * self.gap_s + 1

    def _judge(self, rows: Floats) -> None:
        if len(rows):
            self._held[rows[:, 1].astype(int)] = rows[:, : 2 + self.width]
            for judged in judge_rows(rows, self.targets):
                self._add(judged)

    def _judge_again(self, time_s: float) -> None:
        if not self._can_judge_again:
            return
        groups, snapshot = self.targets.groups, replace(self._blank(time_s), is_held=True)
        groups.advance(time_s)
        logged_s = self._held[:, 0]  # A node that has booted since then has forgotten that estimate.
        rows = self._held[(logged_s >= groups.started_s) & (time_s - logged_s < self._fresh_s)]
        rows = rows[np.isin(rows[:, 1], list(groups.running))]
        rows[:, 0] = time_s
        for judged in judge_rows(rows, self.targets):
            self._fill(snapshot, judged, slice(None))
        if not len(rows):
            self.targets.advance(time_s)
            snapshot.target, snapshot.groups = self.targets.at(time_s), groups.members
        self._after_actions = [it for it in self._after_actions[-self._most // 4 :] if it.time_s < time_s]
        if np.isnan(snapshot.estimate).all() or not np.isnan(snapshot.misfit).all():  # A log may lack an own target.
            self._after_actions.append(snapshot)

    def _slots(self, time_s: Floats | float) -> Floats:
        return np.asarray(np.ceil(time_s / self.gap_s - 1e-9))

    def _blank(self, time_s: float) -> Snapshot:
        unknown = np.full((self.count, self.width), np.nan)
        return Snapshot(time_s, unknown, unknown[:, 0].copy(), np.zeros(self.count, dtype=bool), unknown.copy(), [])

    def _add(self, judged: Judged) -> None:
        slots, starts = np.unique(self._slots(judged.time_s), return_index=True)
        for slot, rows in zip(slots, map(slice, starts, [*starts[1:], None]), strict=True):
            if not self._snapshots or self._slots(self._snapshots[-1].time_s) != slot:
                self._snapshots.append(self._blank(0.0))
            self._fill(self._snapshots[-1], judged, rows)

    def _fill(self, snapshot: Snapshot, judged: Judged, rows: slice) -> None:
        targets, nodes = self.targets, judged.node[rows]
        snapshot.time_s = float(judged.time_s[rows][-1])
        snapshot.estimate[nodes] = estimates = judged.columns[rows, : self.width]
        snapshot.misfit[nodes] = misfit = judged.misfit[rows]
        snapshot.worst = np.fmax.reduce(misfit, initial=snapshot.worst)
        snapshot.saturated[nodes] = np.isnan(estimates).all(axis=1)
        snapshot.target = targets.at(snapshot.time_s)
        snapshot.truth = targets.truth_at(snapshot.time_s) if judged.both else None
        stopped = targets.groups.label == len(targets.groups.members)
        snapshot.estimate[stopped] = snapshot.misfit[stopped] = np.nan
        snapshot.saturated[stopped] = False
        snapshot.groups = targets.groups.members


def _merged(snapshots: list[Snapshot]) -> Snapshot:
    return replace(snapshots[-1], worst=np.fmax.reduce([snapshot.worst for snapshot in snapshots]))
