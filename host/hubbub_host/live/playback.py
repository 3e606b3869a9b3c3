"""A run's log, finished or growing, as answers to the page's questions."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hubbub_host.analysis.layout import layout
from hubbub_host.base.arrays import Floats
from hubbub_host.base.errors import InputError
from hubbub_host.live import calls
from hubbub_host.live.estimates import Snapshot, Snapshots
from hubbub_host.live.network import LiveNetwork
from hubbub_host.live.server import Answer
from hubbub_host.live.traffic import LiveTraffic
from hubbub_host.runlog.log import RunLog

POINTS = 240
CURVES_SHOWN = 50
_TARGETS_SHOWN = 6
_MARKS_SHOWN = 200


class Playback:
    def __init__(self, log: RunLog) -> None:
        self._log, self._meta = log, log.meta
        self.network = LiveNetwork(log)
        self.snapshots = Snapshots(log)
        self._traffic = LiveTraffic(log, self.network)
        self._question = self.snapshots.question
        self._places = layout(self.network.count, self.network.links, log.positions())
        self._tracks = log.tracks.read()
        self._samples_of: object = None
        self._samples = np.empty((0, 2))
        self.now_s = 0.0
        self.finished = False

    def catch_up(self, now_s: float, lag_s: float = 0.0) -> None:
        """Take in what was logged until now. Estimates of the last `lag_s` may still be on their way."""
        self.now_s = now_s
        if self.network.is_outdated(self._log):
            self.network, self.snapshots = LiveNetwork(self._log), Snapshots(self._log)
            self._traffic = LiveTraffic(self._log, self.network)
        self.network.catch_up(self._log)
        self._traffic.catch_up(self._log, now_s)
        self.snapshots.catch_up(self._log, now_s - lag_s)

    def finish(self, log: RunLog) -> None:
        """Take in all the rest, from the log of the run that has ended."""
        self._log, self.finished = log, True
        self.catch_up(log.end_s)
        self.snapshots.catch_up(log, math.nextafter(self.now_s, math.inf))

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

    def _setup(self) -> Answer:
        meta, question = self._meta, self._question
        return {
            "name": meta.name,
            "algorithm": meta.algorithm_text,
            "on": meta.on,
            "duration_s": self.now_s if self.finished else meta.duration_s,
            "period_s": self._traffic.period_s,
            "every_s": self.snapshots.gap_s,
            "names": self.network.names,
            "places": listed(self._places),
            "corners": self._corners(),
            "pairs": self.network.pairs,
            "takes_rows": question.takes_rows,
            "labels": question.labels,
            "symbols": meta.columns if question.is_vector else [],
            "misfit_text": question.misfit_text,
            "worst_error_text": question.worst_error_text,
            "tolerance": question.tolerance,
            "truth": meta.truth and {"is_target": meta.truth.is_target, "has_faults": bool(meta.truth.faults)},
            "speeds": calls.SPEEDS,
        }

    def _view(self, call: calls.ViewQuery) -> Answer:
        self.check_node(call.node)
        at_s = self.now_s if call.at_s is None else min(call.at_s, self.now_s)
        since_s = at_s if call.since_s is None else min(call.since_s, at_s)
        snapshot, faults = self.snapshots.at(at_s), self.network.faults_at(at_s)
        marks = [mark for mark in self.network.marks[::-1] if mark.time_s <= at_s][:3]
        answer = {
            "now_s": self.now_s,
            "finished": self.finished,
            "at_s": at_s,
            "since_s": since_s,
            "judged_s": snapshot.time_s,
            "misfit": listed(snapshot.misfit),
            "saturated": np.flatnonzero(snapshot.saturated).tolist(),
            "error": listed(np.fmax.reduce(np.abs(snapshot.estimate - snapshot.target), axis=None)),
            "within": self._within(snapshot),
            "groups": [len(group) for group in snapshot.groups],
            "target": listed(snapshot.target[snapshot.groups[0][0]]) if snapshot.groups else None,
            "stopped": sorted(faults.stopped),
            "empty": sorted(faults.empty),
            "charge": None if call.node is None else self.network.charge_at(call.node, at_s),
            "cut": sorted(faults.cut),
            "cut_off": sorted(faults.cut_off),
            "places": self._places_at(at_s),
            "strengths": self.network.strengths_at(at_s),
            "frames": self._traffic.frames(self._log, since_s, at_s),
            "walks": self._traffic.walks(self._log, since_s, at_s),
            "load": self._traffic.load_at(at_s),
            "marks": [(mark.time_s, str(mark)) for mark in marks],
            "node": None if call.node is None else self._of_node(call.node, snapshot, at_s),
        }
        return answer | self._against_truth(snapshot, at_s)

    def _against_truth(self, snapshot: Snapshot, at_s: float) -> Answer:
        targets = self.snapshots.targets
        judged, now = targets.health.at(np.array([snapshot.time_s, max(at_s, snapshot.time_s)]))
        answer: Answer = {"faulty": np.flatnonzero(~now).tolist()}
        if targets.hidden is None or snapshot.truth is None or not snapshot.groups:
            return answer
        error = np.fmax.reduce(np.abs(snapshot.estimate - snapshot.truth)[judged], axis=None, initial=np.nan)
        return answer | {
            "truth": listed(snapshot.truth[snapshot.groups[0][0]]),
            "error" if targets.hidden.is_target else "truth_error": listed(error),
            "is_wrong": bool(error > targets.hidden.tolerance and not targets.follows_truth),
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
        return {
            "number": node,
            "reading": listed(self._samples[rows - 1, 1]) if rows and not self._question.takes_rows else None,
            "rows": rows,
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
        targets = np.full((_TARGETS_SHOWN, len(snapshots)), np.nan)
        for index, snapshot in enumerate(snapshots):
            firsts = [group[0] for group in snapshot.groups[:_TARGETS_SHOWN]]
            targets[: len(firsts), index] = snapshot.target[firsts, column]
        truth = [np.nan if it.truth is None or not it.groups else it.truth[it.groups[0][0], column] for it in snapshots]
        load_s, _, load = self._traffic.load(from_s, to_s, POINTS // 2)
        marks = [mark for mark in self.network.marks if from_s <= mark.time_s <= to_s][-_MARKS_SHOWN:]
        return {
            "time_s": [snapshot.time_s for snapshot in snapshots],
            "gap_s": max(self.snapshots.gap_s, (to_s - from_s) / POINTS),
            "curves": listed(estimates.T[:: math.ceil(count / CURVES_SHOWN)]),
            "lowest": listed(np.fmin.reduce(estimates, axis=1)),
            "highest": listed(np.fmax.reduce(estimates, axis=1)),
            "middle": listed(medians(estimates)),
            "targets": listed(targets),
            "truth": listed(truth),
            "within": self._within(snapshots[-1]) if snapshots else 0,
            "worst": listed([snapshot.worst for snapshot in snapshots]),
            "median": listed(medians(misfits)),
            "curve": None if call.node is None else listed(estimates[:, call.node]),
            "misfit": None if call.node is None else listed(misfits[:, call.node]),
            "load_s": listed(load_s),
            "load": listed(load),
            "marks": [(mark.time_s, mark.kind) for mark in marks],
        }

    def _within(self, snapshot: Snapshot) -> float:
        """How far from its target an estimate may be and still be on it. A vector has no one such distance."""
        off = snapshot.misfit > 0
        if self._question.is_vector or not off.any():
            return 0.0
        errors = np.abs(snapshot.estimate[off, 0] - snapshot.target[off, 0])
        return float(np.max(errors / snapshot.misfit[off])) * self._question.tolerance


def medians(rows: Floats) -> Floats:
    """The upper one, of the numbers in each row. NaN sorts last."""
    return np.asarray(np.sort(rows, axis=1)[np.arange(len(rows)), np.isfinite(rows).sum(axis=1) // 2])


def listed(numbers: ArrayLike) -> Any:
    """For JSON, which has no NaN."""
    array = np.asarray(numbers, dtype=float)
    return np.where(np.isfinite(array), array, np.array(None)).tolist()
