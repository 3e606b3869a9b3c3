"""A run's log, finished or growing, as answers to the page's questions."""

import math
from bisect import bisect_right
from dataclasses import replace
from typing import Any

import numpy as np

from hubbub_host.analysis.layout import layout
from hubbub_host.base.errors import InputError
from hubbub_host.base.names import short_names
from hubbub_host.live import calls
from hubbub_host.live.estimates import Snapshot, Snapshots
from hubbub_host.live.history import GROUPS_SHOWN, POINTS, node_lines, target_lines
from hubbub_host.live.network import LiveNetwork
from hubbub_host.live.numbers import listed, medians
from hubbub_host.live.server import Answer
from hubbub_host.live.traffic import LiveTraffic
from hubbub_host.live.waiting import Waiting
from hubbub_host.live.words import has_target, question_words
from hubbub_host.runlog.log import RunLog

_MARKS_SHOWN = 1000


class Playback:
    def __init__(self, log: RunLog) -> None:
        self._log, self._meta = log, log.meta
        self._begin()
        self._question = self.snapshots.question
        self._places = layout(self.network.count, self.network.links, log.positions())
        self._tracks = log.tracks.read()
        self._samples_of: object = None
        self._samples = np.empty((0, 3))
        self.now_s = 0.0
        self.finished = False

    def catch_up(self, now_s: float, lag_s: float = 0.0) -> None:
        """Take in what was logged until now. Estimates of the last `lag_s` may still be on their way."""
        self.now_s = now_s
        if self.network.is_outdated(self._log):
            self._begin()
        self.network.catch_up(self._log)
        self._traffic.catch_up(self._log, now_s)
        self.snapshots.catch_up(self._log, now_s - lag_s, self.network.changes_s)

    def finish(self, log: RunLog) -> None:
        """Take in all the rest, from the log of the run that has ended."""
        self._log, self.finished = log, True
        self.catch_up(log.end_s)
        self.snapshots.catch_up(log, math.nextafter(self.now_s, math.inf), self.network.changes_s)

    def answer(self, call: calls.Call) -> Answer:
        match call:
            case calls.SetupQuery():
                return self._setup()
            case calls.ViewQuery():
                return self._view(call)
            case calls.HistoryQuery():
                return self._history(call)
        raise InputError(call.do, "this run has ended.", "Start one with `hubbub run --live` to act on it.")

    def check_node(self, node: int | None) -> None:
        if node is not None and node >= self.network.count:
            raise InputError(f"node number {node}", "there is none.", "Load the page again.")

    def _begin(self) -> None:
        self.network, self.snapshots = LiveNetwork(self._log), Snapshots(self._log)
        self._traffic = LiveTraffic(self._log, self.network)
        self._waiting = Waiting(self._log, self.network, self.snapshots.question.tolerance)

    def _setup(self) -> Answer:
        meta, question = self._meta, self._question
        return {
            "name": meta.name,
            "algorithm": meta.algorithm_text,
            "on": "rehearsal" if meta.is_rehearsal else meta.on,
            "has_token": self._waiting.has_token,
            "duration_s": self.now_s if self.finished else meta.duration_s,
            "period_s": self._traffic.period_s,
            "every_s": self.snapshots.gap_s,
            "names": self.network.names,
            "labels": short_names(self.network.names),
            "places": listed(self._places),
            "corners": self._corners(),
            "pairs": self.network.pairs,
            "worst_error_text": question.worst_error_text,
            "tolerance": question.tolerance,
            "truth": meta.truth and has_target(meta) and {"is_target": meta.truth.is_target},
            "has_sensor_faults": bool(meta.truth and meta.truth.faults),
            "speeds": calls.SPEEDS,
        } | question_words(question, meta)

    def _view(self, call: calls.ViewQuery) -> Answer:
        self.check_node(call.node)
        at_s = self.now_s if call.at_s is None else min(call.at_s, self.now_s)
        since_s = at_s if call.since_s is None else min(call.since_s, at_s)
        snapshot, faults = self.snapshots.at(at_s), self.network.faults_at(at_s)
        changes = bisect_right(self.network.changes_s, at_s)
        is_pending = changes > 0 and self.network.changes_s[changes - 1] > snapshot.time_s
        if is_pending:  # Rather no verdict than one against the old target.
            unknown = np.full_like(snapshot.target, np.nan)
            snapshot = replace(snapshot, misfit=unknown[:, 0], target=unknown, truth=None, groups=[])
        column = min(call.column, self.snapshots.width - 1)
        marks = [mark for mark in self.network.marks[::-1] if mark.time_s <= at_s][:3]
        is_sound = self.snapshots.targets.health.at(np.array([at_s]))[0]
        walks = self._traffic.walks(self._log, since_s, at_s)
        wait = self._waiting.at(self._log, at_s, snapshot, walks, self._traffic.has_visits_by(at_s))
        answer = {
            "now_s": self.now_s,
            "finished": self.finished,
            "at_s": at_s,
            "since_s": since_s,
            "is_pending": is_pending and not np.isnan(snapshot.estimate).all(),
            "is_held": snapshot.is_held,
            "misfit": listed(snapshot.misfit),
            "saturated": np.flatnonzero(snapshot.saturated).tolist(),
            "faulty": np.flatnonzero(~is_sound).tolist(),
            "error": listed(self._worst_error(snapshot, column)),
            "within": self._within(snapshot, column),
            "groups": [len(group) for group in snapshot.groups],
            "group_of": snapshot.group_of.tolist(),
            "answers": [self._answer_of(group, snapshot, is_sound) for group in snapshot.groups[:GROUPS_SHOWN]],
            "deviation": listed(_mean_square_deviation(snapshot)) if self._meta.tracks else None,
            "target": listed(snapshot.target[snapshot.groups[0][0]]) if snapshot.groups else None,
            "unaware": wait.unaware,
            "waiting": wait.sentences,
            "stopped": sorted(faults.stopped),
            "empty": sorted(faults.empty),
            "charge": None if call.node is None else self.network.charge_at(call.node, at_s),
            "cut": sorted(faults.cut),
            "cut_off": sorted(faults.cut_off),
            "places": self._places_at(at_s),
            "strengths": self.network.strengths_at(at_s),
            "frames": self._traffic.frames(self._log, since_s, at_s),
            "walks": walks,
            "load": self._traffic.load_at(at_s),
            "marks": [(mark.time_s, str(mark)) for mark in marks],
            "node": None if call.node is None else self._of_node(call.node, snapshot, at_s),
        }
        return answer | self._against_truth(snapshot)

    def _worst_error(self, snapshot: Snapshot, column: int) -> float:
        """In one column, since the columns may be in different units. A score stands for all."""
        if self.snapshots.targets.scores:
            return float(np.fmax.reduce(snapshot.misfit))
        errors = np.abs(snapshot.estimate - snapshot.target)[~np.isnan(snapshot.misfit), column]
        return float(np.fmax.reduce(errors, initial=np.nan))

    def _answer_of(self, group: list[int], snapshot: Snapshot, is_sound: np.ndarray) -> Any:
        """Its target or, where there is none, the middle estimate of its healthy nodes."""
        if has_target(self._meta):
            return listed(snapshot.target[group[0]])
        return listed(medians(np.where(is_sound[group], snapshot.estimate[group].T, np.nan)))

    def _against_truth(self, snapshot: Snapshot) -> Answer:
        targets = self.snapshots.targets
        if targets.hidden is None or snapshot.truth is None or not snapshot.groups or not has_target(self._meta):
            return {}
        is_judged = targets.health.at(np.array([snapshot.time_s]))[0]
        error = np.fmax.reduce(np.abs(snapshot.estimate - snapshot.truth)[is_judged], axis=None, initial=np.nan)
        return {
            "truth": listed(snapshot.truth[snapshot.groups[0][0]]),
            "truth_error": listed(error),
            "is_wrong": bool(error > targets.hidden.tolerance and not targets.follows_truth and not targets.scores),
        }

    def _corners(self) -> list[list[float]] | None:
        """Of the area in which nodes move, if any do."""
        if self._tracks is None:
            return None
        points = np.concatenate([self._places, self._tracks.rows[:, 2:]])
        return [points.min(axis=0).tolist(), points.max(axis=0).tolist()]

    def _places_at(self, time_s: float) -> Any:
        if self._tracks is None:
            return None
        places = self._tracks.at(time_s)
        return listed(np.where(np.isnan(places), self._places, places).round(3))

    def _of_node(self, node: int, snapshot: Snapshot, at_s: float) -> Answer:
        wanted = node, self._log.samples.last_number
        if wanted != self._samples_of:  # The table may be long, and has no index.
            self._samples_of, self._samples = wanted, self._log.samples.of_node(node)
        rows = int(np.searchsorted(self._samples[:, 0], at_s, side="right"))
        count = 0 if self._question.takes_rows else len(self._meta.quantities)
        return {
            "number": node,
            "readings": listed(self._samples[rows - 1, 2 : 2 + count]) if rows else [None] * count,
            "rows": rows,
            "next_s": float(self._samples[rows, 0]) if rows < len(self._samples) else None,
            "can_rejoin": self.network.can_rejoin(node, at_s),
            "estimate": listed(snapshot.estimate[node]),
            "target": listed(snapshot.target[node]),
        }

    def _history(self, call: calls.HistoryQuery) -> Answer:
        self.check_node(call.node)
        count, column = self.network.count, min(call.column, self.snapshots.width - 1)
        to_s = min(call.to_s, self.now_s)
        from_s = min(call.from_s, to_s)
        snapshots = self.snapshots.between(from_s, to_s, POINTS)
        estimates = np.array([snapshot.estimate[:, column] for snapshot in snapshots]).reshape(-1, count)
        misfits = np.array([snapshot.misfit for snapshot in snapshots]).reshape(-1, count)
        load_s, _, load = self._traffic.load(from_s, to_s, POINTS // 2)
        return {
            **node_lines(estimates, misfits, call.node),
            **target_lines(snapshots if has_target(self._meta) else [], column),
            "time_s": [snapshot.time_s for snapshot in snapshots],
            "gap_s": max(self.snapshots.gap_s, (to_s - from_s) / POINTS),
            "within": self._within(snapshots[-1], column) if snapshots else 0,
            "worst": listed([snapshot.worst for snapshot in snapshots]),
            "load_s": listed(load_s),
            "load": listed(load),
            "marks": [(mark.time_s, mark.kind, str(mark)) for mark in self.network.marks[-_MARKS_SHOWN:]],
        }

    def _within(self, snapshot: Snapshot, column: int) -> float:
        """How far from its target this number may at least be, and still be on it. A fit has no such distance."""
        if self.snapshots.targets.scores or self._question.takes_rows:
            return 0.0
        off = snapshot.misfit > 0
        errors = np.abs(snapshot.estimate[off, column] - snapshot.target[off, column])
        return float(np.fmax.reduce(errors / snapshot.misfit[off], initial=0)) * self._question.tolerance


def _mean_square_deviation(snapshot: Snapshot) -> float:
    squares = np.square(snapshot.estimate - snapshot.target).sum(axis=1)[~np.isnan(snapshot.misfit)]
    return float(squares.mean()) if len(squares) else math.nan
