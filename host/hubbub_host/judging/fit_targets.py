"""The least-squares fit of each group's rows so far or, for a filter that tracks, the true weights."""

from collections.abc import Iterator

import numpy as np

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.whitening import ROWS_PER_WEIGHT
from hubbub_host.judging.groups import Groups
from hubbub_host.judging.least_squares import OPEN_BELOW, add_products, is_usual, least_squares, whiten_usual
from hubbub_host.judging.targets import DIVERGED_ABOVE, Targets
from hubbub_host.judging.timed_rows import TimedRows
from hubbub_host.runlog.inputs import SampleTable
from hubbub_host.runlog.log import RunLog

_NEGLIGIBLE_SHARE = 1e-8  # Of the variance of the usual values: a residual below it is rounding, not noise.
_EXACT_SHARE = 1e-26  # Of the values' mean square: a residual below it is this computer's own rounding.
_ROWS_FOR_WHITENING = 10_000
_TRUST_MIN = 1 / 32  # The least weight that the learned walk gives a node.


class FitTargets(Targets):
    """The misfit is the mean square error of prediction that an estimate adds, over that of the target."""

    def __init__(self, log: RunLog, tolerance: float, fault_free_in: Groups | None = None) -> None:
        """Given the groups of other targets, these are their truth: the fit of the rows without the sensors' faults."""
        meta, samples = log.meta, log.true_values if fault_free_in else log.samples
        super().__init__(log, len(meta.regressor_names), tolerance, fault_free_in)
        if fault_free_in:
            self.hidden, self._samples = None, TimedRows(samples)
        self._fault_free = FitTargets(log, tolerance, self.groups) if self.hidden and not meta.model else None
        some = _rows_for_whitening(samples, meta.intercept)
        regressors, values = some[:, 3:], some[:, 2]
        self._whitening, usual = whiten_usual(regressors, meta.intercept)
        self._offset = float(np.median(values)) * meta.intercept
        self._to_whitened = self._whitening.apply(usual).T @ usual / len(usual)
        self._scaling = None if meta.own else meta.scaling
        self._power = samples.mean_square() or 1.0
        self._usual_variance = float(values[is_usual(values[:, None])].var() or values.var()) or self._power
        # A residual that is tiny beside the values drowns in their sums, but not in those of a rough fit's residuals.
        self._rough_fit = np.linalg.lstsq(self._whitening.apply(regressors), values - self._offset)[0]
        # For each node, of products of the whitened regressors, the value, that residual, whether clipped, and 1.
        self._sums = np.zeros((self.count, self.width + 4, self.width + 4))
        self.has_true_weights = bool(log.true_weights.last_number)
        self.follows_truth = meta.tracks and self.has_true_weights
        self._truths = TimedRows(log.true_weights) if self.follows_truth or (meta.model and self.hidden) else None
        self._truth = np.full(self.width, np.nan)
        self._noise = np.array(meta.model["noise_variance"] if meta.model else np.zeros(self.count))
        if self.follows_truth and not meta.model:  # The noise is then what the true weights leave of the rows.
            truth = log.true_weights.array()
            weights = truth[np.searchsorted(truth[:, 0], some[:, 0], side="right") - 1, 1 : 1 + self.width]
            self._noise += np.mean(np.square(values - np.sum(regressors * weights, axis=1)))

    @property
    def mse(self) -> Floats:
        """Of each node's target, on its group's rows."""
        return np.asarray(self._size[-1, self.groups.label])

    @property
    def is_exact(self) -> np.ndarray:
        """For each node: its target leaves so little error that misfits are measured against a floor instead."""
        return np.asarray(self.mse < self._least_mse[-1, self.groups.label])

    def catch_up(self, log: RunLog) -> None:
        super().catch_up(log)
        if self._truths is not None:
            self._truths.catch_up(log.true_weights)
        if self._fault_free:
            self._fault_free._samples.catch_up(log.true_values)

    def misfit(self, nodes: Ints, deviations: Floats, moments: Ints | int = -1) -> Floats:
        whitened, labels = deviations @ self._to_whitened.T, self.groups.label[nodes]
        excess = np.einsum("ri,rij,rj->r", whitened, self._covariance[moments, labels], whitened)
        return np.asarray(np.abs(excess) / self._floored_mse(moments, labels))

    def mse_ratios(self, estimates: Floats) -> Floats:
        """For each node, with no floor. NaN where the target leaves no error at all."""
        excess = self.misfit(np.arange(self.count), estimates - self.of_node) * self._floored_mse(-1, self.groups.label)
        return np.asarray(1 + excess / np.where(self.mse > 0, self.mse, np.nan))

    def determined(self, nodes: Ints, deviations: Floats, moments: Ints) -> Floats:
        """Where a group's rows leave a direction open, as a stuck sensor's do, many fits are equally right."""
        labels = self.groups.label[nodes]
        ranks = self._rank[moments, labels]
        rows = np.flatnonzero((ranks > 0) & (ranks < self.width))
        if not len(rows):
            return deviations
        whitened = deviations[rows] @ self._to_whitened.T
        axes = np.linalg.eigh(self._covariance[moments[rows], labels[rows]])[1]
        axes = axes * (np.arange(self.width, 0, -1) <= ranks[rows, None])[:, None, :]
        deviations = deviations.copy()
        deviations[rows] = np.einsum("rij,rkj,rk->ri", axes, axes, whitened) @ self._whitening.to_raw.T
        return deviations

    def beyond_reach(self, nodes: Ints, misfits: Floats, moments: Ints) -> np.ndarray:
        return np.asarray(self._has_clipped_row[moments, self.groups.label[nodes]])

    def noise_weighted_misfit(self, estimates: Floats) -> float:
        """As `misfit`, for the largest group's worst node, with each node's rows weighted as the learned walk aims."""
        group, width = self.groups.members[0], self.width
        sums = self._sums[group][:, : width + 1, : width + 1]
        whitened = (estimates[group] - self._whitening.unit_offset * self._offset) @ self._to_whitened.T
        ends = np.column_stack([whitened, -np.ones(len(group))])
        middle, counts = np.nanmean(ends, axis=0), self._sums[group, -1, -1]
        noise = np.maximum(sums @ middle @ middle / np.maximum(counts, 1), self._least_mse[-1, 0])
        trust = np.maximum(noise[counts > 0].min() / noise, _TRUST_MIN)
        means = np.tensordot(trust, sums, 1) / (trust @ counts)
        fit = least_squares(means[None, :width, :width], means[None, :width, width, None])[0][:, :, 0]
        least = max(means[width, width] - fit[0] @ means[:width, width], self._least_mse[-1, 0])
        return float(np.nanmax(np.einsum("ri,ij,rj->r", whitened - fit, means[:width, :width], whitened - fit)) / least)

    def beyond_data(self, errors: Floats, misfits: Floats) -> bool:
        return bool(np.any(misfits * self._floored_mse(-1, self.groups.label) > DIVERGED_ABOVE**2 * self._power))

    def _floored_mse(self, moments: Ints | int, labels: Ints) -> Floats:
        return np.asarray(np.maximum(self._size[moments, labels], self._least_mse[moments, labels]))

    def _clear(self, moments: int) -> None:
        super()._clear(moments)
        shape = self._size.shape
        self._covariance = np.zeros((*shape, self.width, self.width))
        self._least_mse = np.ones(shape)
        self._rank = np.zeros(shape, dtype=np.int64)

    def _regrouped(self) -> None:
        self._group_sums = np.zeros((len(self.groups.members) + 1, *self._sums.shape[1:]))
        np.add.at(self._group_sums, self.groups.label, self._sums)

    def _solve(self, moments_s: Floats, arrivals: Iterator[tuple[Ints, Floats]]) -> None:
        width, (count, groups) = self.width, self._size.shape
        sums: Floats = np.zeros((count * groups, *self._sums.shape[1:]))
        sums[:groups] = self._group_sums
        for moments, samples in arrivals:
            nodes = samples[:, 1].astype(int)
            whitened = self._whitening.apply(samples[:, 3:])
            clipped = self._scaling.clips(samples[:, 3:], samples[:, 2]) if self._scaling else 0 * nodes
            values = samples[:, 2] - self._offset
            rows = np.column_stack(
                [whitened, values, values - whitened @ self._rough_fit, clipped, np.ones(len(nodes))]
            )
            add_products(self._sums, nodes, rows)
            add_products(sums, moments * groups + self.groups.label[nodes], rows)
        sums = sums.reshape(count, groups, *sums.shape[1:])
        changed = sums[:, :, -1, -1] > 0
        sums = np.cumsum(sums, axis=0)
        self._group_sums = sums[-1].copy()
        means = sums / np.maximum(sums[:, :, -1:, -1:], 1)
        self._covariance = means[:, :, :width, :width]
        self._row_count, self._has_clipped_row = sums[:, :, -1, -1], sums[:, :, -2, -1] > 0
        variance = means[:, :, width, width] - means[:, :, width, -1] ** 2
        is_known = (self._row_count >= ROWS_PER_WEIGHT * width) & (variance > OPEN_BELOW * means[:, :, width, width])
        self._least_mse = _NEGLIGIBLE_SHARE * np.minimum(np.where(is_known, variance, np.inf), self._usual_variance)
        if self._truths is not None and self.follows_truth:
            self.target[:, :-1] = self._true_weights(self._truths, moments_s)[:, None]
            self._size[:, :-1] = [self._noise[group].mean() for group in self.groups.members]
            return
        changed[:, -1] = False
        self.target[changed], self._size[changed], self._rank[changed] = self._fits(means[changed])
        latest = np.maximum.accumulate(changed * np.arange(count)[:, None], axis=0), np.arange(groups)
        self.target, self._size, self._rank = self.target[latest], self._size[latest], self._rank[latest]

    def _fits(self, means: Floats) -> tuple[Floats, Floats, Ints]:
        """From means of products: the fits, their mean square errors (0 where that is rounding) and their ranks."""
        width, both = self.width, slice(self.width, self.width + 2)  # The values, and the rough fit's residuals.
        fits, ranks = least_squares(means[:, :width, :width], means[:, :width, both])
        squares = np.diagonal(means[:, both, both], axis1=1, axis2=2)
        finer = np.arange(len(means)), squares.argmin(axis=1)
        mse = (squares - np.sum(fits * means[:, :width, both], axis=1))[finer]
        rounding = np.maximum(OPEN_BELOW * squares[finer], _EXACT_SHARE * (squares[:, 0] + self._offset**2))
        weights = fits[:, :, 0] @ self._whitening.to_raw.T + self._whitening.unit_offset * self._offset
        return weights, np.where(mse > rounding, mse, 0), ranks

    def _solve_truth(self, moments_s: Floats) -> None:
        if self._fault_free:
            self._fault_free.solve(moments_s)
            self.truth = self._fault_free.target
        elif self.follows_truth:
            self.truth = self.target
        elif self._truths is not None:
            self.truth[:, :-1] = self._true_weights(self._truths, moments_s)[:, None]

    def _true_weights(self, truths: TimedRows, moments_s: Floats) -> Floats:
        weights = np.tile(self._truth, (len(moments_s), 1))
        for rows in truths.until(moments_s[-1]):
            latest = np.searchsorted(rows[:, 0], moments_s, side="right") - 1
            weights[latest >= 0] = rows[latest[latest >= 0], 1 : 1 + self.width]
        self._truth = weights[-1]
        return weights


def _rows_for_whitening(samples: SampleTable, intercept: bool) -> Floats:
    """Enough of the samples to condition the regressors by, with a row for each column that seldom varies."""
    total = samples.last_number
    picked = np.random.default_rng(0).choice(total, min(total, _ROWS_FOR_WHITENING), replace=False) + 1
    parts = [samples.picked(picked.tolist())]
    for column in range(3 + intercept, parts[0].shape[1]):
        if total > len(picked) and not np.ptp(parts[0][:, column]):
            parts.append(samples.first_unlike(column - 2, parts[0][0, column]))
    return np.concatenate(parts)
