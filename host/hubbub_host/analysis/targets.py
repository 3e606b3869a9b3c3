"""The right answer for each node at each moment, worked out in floating point from the logged samples."""

import math
from abc import ABC, abstractmethod

import numpy as np

from hubbub_host.analysis.groups import Groups
from hubbub_host.chains import stationary, transition_matrix
from hubbub_host.run.log import RunLog
from hubbub_host.scaling.affine import Scaling
from hubbub_host.scaling.regression import whiten
from hubbub_host.tables import Floats, Ints

_NEGLIGIBLE_SHARE = 1e-8  # Of the values' variance: a residual below it is rounding, not noise.


class Targets(ABC):
    """Moves forward in time only. `of_node` has a row for each node, NaN where it has no target."""

    def __init__(self, log: RunLog, width: int) -> None:
        self.groups = Groups(log)
        self.count = len(log.names())
        self.samples = log.array("SELECT * FROM samples ORDER BY time_s, rowid")
        self._times = np.ascontiguousarray(self.samples[:, 0])
        self._seen = 0
        self.of_node = np.full((self.count, width), np.nan)
        self.unsound = np.zeros(self.count, dtype=bool)  # A clipped reading is at work in the node's group.

    @property
    def next_change_s(self) -> float:
        next_sample_s = float(self._times[self._seen]) if self._seen < len(self._times) else math.inf
        return min(next_sample_s, self.groups.next_change_s)

    def advance(self, time_s: float) -> None:
        regrouped = self.groups.advance(time_s)
        end = int(np.searchsorted(self._times, time_s, side="right"))
        if end > self._seen:
            self._take(self.samples[self._seen : end])
            self._seen = end
        self.of_node[:] = np.nan
        self._solve(time_s, regrouped)

    @abstractmethod
    def misfit(self, nodes: Ints, deviations: Floats) -> Floats:
        """Each estimate's error as a plain number, comparable between runs."""

    @abstractmethod
    def _take(self, samples: Floats) -> None: ...

    @abstractmethod
    def _solve(self, time_s: float, regrouped: bool) -> None: ...


class MeanTargets(Targets):
    """The mean of a group's latest readings, weighted by eta where P is given. Misfit is error over spread."""

    def __init__(self, log: RunLog) -> None:
        super().__init__(log, 1)
        meta = log.meta()
        scaling = Scaling.from_json(meta["scaling"])
        self._range = scaling.value_range
        self._least_spread = 2000 * float(scaling.decoder[0, 0])  # Equal readings still leave the rounding.
        self._weighted: bool = meta["weighted"]
        self._etas: list[Floats] = []
        self._latest = np.full(self.count, np.nan)
        self.spread = np.full(self.count, np.nan)

    def misfit(self, nodes: Ints, deviations: Floats) -> Floats:
        return np.abs(deviations[:, 0]) / np.where(self.spread[nodes] > 0, self.spread[nodes], self._least_spread)

    def _take(self, samples: Floats) -> None:
        self._latest[samples[:, 1].astype(int)] = samples[:, 2]

    def _solve(self, time_s: float, regrouped: bool) -> None:
        if regrouped or not self._etas:
            self._etas = [self._eta(group) for group in self.groups.members]
        for group, eta in zip(self.groups.members, self._etas, strict=True):
            readings = self._latest[group]
            known = ~np.isnan(readings)
            if eta[known].sum() > 0:
                low, high = readings[known].min(), readings[known].max()
                self.of_node[group] = low + eta[known] @ (readings[known] - low) / eta[known].sum()
                self.spread[group] = high - low
                self.unsound[group] = low < self._range[0] or high > self._range[1]

    def _eta(self, group: list[int]) -> Floats:
        if not self._weighted:
            return np.ones(len(group))
        return stationary(transition_matrix(len(group), self.groups.shares(group)))


class FitTargets(Targets):
    """The least-squares fit of a group's rows so far or, for a filter that tracks generated data, the true weights.

    Misfit is the mean square error of prediction that an estimate adds, over that of the target.
    """

    def __init__(self, log: RunLog) -> None:
        meta = log.meta()
        width = len(meta["columns"])
        super().__init__(log, width)
        regressors, values = self.samples[:, 3:], self.samples[:, 2]
        self._whitening = whiten(regressors, meta["intercept"])
        self._offset = float(values.mean()) * meta["intercept"]
        self._to_whitened = self._whitening.apply(regressors).T @ regressors / len(values)
        self._least_mse = _NEGLIGIBLE_SHARE * float(values.var() or np.mean(values**2) or 1)
        self._sums = np.zeros((self.count, width + 1, width + 1))  # Of products of whitened regressors and the value.
        self._rows = np.zeros(self.count)
        self._truth = log.array("SELECT * FROM true_weights ORDER BY time_s") if meta["tracks"] else np.empty((0, 0))
        self._noise = np.array(meta["model"]["noise_variance"]) if meta["model"] else np.empty(0)
        self._group_of = np.zeros(self.count, dtype=int)
        self._covariances: list[Floats] = []
        self.mse = np.full(self.count, np.nan)  # Of the node's target, on its group's rows.

    @property
    def follows_truth(self) -> bool:
        return len(self._truth) > 0

    def misfit(self, nodes: Ints, deviations: Floats) -> Floats:
        whitened = deviations @ self._to_whitened.T
        excess = np.zeros(len(nodes))
        for index, covariance in enumerate(self._covariances):
            rows = self._group_of[nodes] == index
            excess[rows] = np.sum(whitened[rows] @ covariance * whitened[rows], axis=1)
        excess /= np.maximum(self.mse[nodes], self._least_mse)
        return excess

    def _take(self, samples: Floats) -> None:
        nodes = samples[:, 1].astype(int)
        rows = np.column_stack([self._whitening.apply(samples[:, 3:]), samples[:, 2] - self._offset])
        if len(rows) < 100 * self.count:
            np.add.at(self._sums, nodes, rows[:, :, None] * rows[:, None, :])
        else:
            for node in np.unique(nodes):
                self._sums[node] += rows[nodes == node].T @ rows[nodes == node]
        self._rows += np.bincount(nodes, minlength=self.count)

    def _solve(self, time_s: float, regrouped: bool) -> None:
        self._covariances = []
        for index, group in enumerate(self.groups.members):
            rows = self._rows[group].sum()
            moments = self._sums[group].sum(axis=0) / max(rows, 1)
            self._group_of[group] = index
            self._covariances.append(moments[:-1, :-1])
            if self.follows_truth:
                self.of_node[group] = self._truth[np.searchsorted(self._truth[:, 0], time_s, side="right") - 1, 1:]
                self.mse[group] = self._noise[group].mean()
            elif rows:
                fit = np.linalg.lstsq(moments[:-1, :-1], moments[:-1, -1], rcond=1e-12)[0]
                self.of_node[group] = self._whitening.to_raw @ fit + self._whitening.unit_offset * self._offset
                self.mse[group] = max(0.0, moments[-1, -1] - fit @ moments[:-1, -1])


def targets_of(log: RunLog) -> Targets:
    return FitTargets(log) if log.meta()["regressor_names"] else MeanTargets(log)
