"""How well the nodes predict each row before they use it, beside central filters that get every row at once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hubbub_host.base.arrays import Floats
from hubbub_host.judging.least_squares import is_usual, whiten_usual
from hubbub_host.runlog.log import RunLog

_INTERVALS_MAX = 1000  # Between logged estimates. Of a longer run, this many are scored, evenly spread.
_CELLS_MAX = 30_000_000  # Of the central filters' matrices, over all those intervals.
_ROWS_FOR_BASIS = 5000
_MEMORY_RATIO = 1.6  # From each central filter's to the next. The best of them is within 0.2 dB of the best of all.
_RIDGE = 1e-10
_NEGLIGIBLE_SHARE = 1e-8  # Of the values' variance: an error below it is rounding.
_WILD_ABOVE, _WILD_WINDOW = 10, 15  # Times the median residual of so many rows round it.
_LATE_ROWS_MIN = 10
_PARTS = 10
_CLOSE_RATIO = 4.0
_DRIFT_RATIO, _DRIFT_SURE = 1.1, 5.0  # The second in standard errors.
_RECENT_SHARES = (0.5, 0.1)


@dataclass
class Predictions:
    """Arrays go by interval between logged estimates, and then by central filter. Errors are sums of squares.

    A central filter is RLS with a forgetting factor. The last has a factor of 1, and so is the fit of all rows so far.
    """

    forgetting: Floats
    floor: float  # A mean square error that counts as none.
    time_s: Floats
    rows: Floats
    nodes: Floats
    central: Floats
    # Leaving wild rows out: by how much each filter's squared errors are below the last one's, and that squared.
    gains: Floats
    gain_squares: Floats
    unforgetting: Floats  # The last one's own.

    def last(self, share: float) -> slice:
        """The intervals that hold this share of the rows."""
        return slice(int(np.searchsorted(np.cumsum(self.rows), (1 - share) * self.rows.sum(), side="right")), None)

    @cached_property
    def late(self) -> slice:
        return self.last(0.5)

    @cached_property
    def best(self) -> int:
        return int(self.central[self.late].sum(axis=0).argmin())

    def late_mse(self, errors: Floats) -> float:
        return float(errors[self.late].sum() / self.rows[self.late].sum())

    @property
    def is_close(self) -> bool:
        """To the best filter, for most of the time: nodes may lag after a jump. A stale fit is never close."""
        parts = (part for part in np.array_split(np.arange(len(self.rows))[self.late], _PARTS) if len(part))
        errors = np.column_stack([self.nodes, self.central[:, self.best], self.central[:, -1]])
        nodes, best, whole = np.array(
            [errors[part].sum(axis=0) + self.floor * self.rows[part].sum() for part in parts]
        ).T
        ratio, stale = float(np.median(nodes / best)), float(np.median(whole / best))
        return ratio <= _CLOSE_RATIO and not (stale > 2 and ratio > math.sqrt(stale))

    @cached_property
    def drift(self) -> tuple[float, float] | None:
        """Where forgetting predicts recent rows better beyond doubt: the RMS error without it, and with it."""
        for share in _RECENT_SHARES:
            part = self.last(share)
            gain, rows, whole = self.gains[part].sum(axis=0), self.rows[part].sum(), self.unforgetting[part].sum()
            is_sure = gain > _DRIFT_SURE * np.sqrt(self.gain_squares[part].sum(axis=0))
            least = max(whole - gain[is_sure].max(initial=0), 0)
            if whole > _DRIFT_RATIO * (least + self.floor * rows):
                return math.sqrt(whole / rows), math.sqrt(least / rows)
        return None


def score_predictions(log: RunLog, group: list[int], end_s: float) -> Predictions | None:
    """A row is predicted by its node's last logged estimate, and by the central filters as they were at that time.

    None if too few rows come after an estimate.
    """
    logged_s = log.estimates.times_s()
    logged_s = logged_s[logged_s < min(end_s, log.samples.last_time_s(end_s) or 0)]
    if not len(logged_s):
        return None
    filters = _CentralFilters(log)
    most = min(_INTERVALS_MAX, _CELLS_MAX // filters.sums.size + 20)
    picked = np.unique(np.linspace(0, len(logged_s) - 1, most).astype(int))
    from_s, to_s = logged_s[picked], np.append(logged_s[1:], end_s)[picked]
    estimates = log.estimates.at(from_s.tolist())
    estimates = estimates[np.argsort(estimates[:, 0], kind="stable")]
    held = np.split(estimates, np.searchsorted(estimates[:, 0], from_s[1:]))
    # Rows, and the nodes' errors; then for each filter its errors, its gains, their squares, and its tame errors.
    own, central = np.zeros((len(from_s), 2)), np.zeros((len(from_s), 4, len(filters.forgetting)))
    current, weights = -1, np.full((len(log.names), filters.width), np.nan)
    for interval, rows, whitened, is_tame in _by_interval(log, group, filters, from_s):
        if interval > current:
            current, fits = interval, filters.fits()
            weights[:] = np.nan
            weights[held[interval][:, 1].astype(int)] = held[interval][:, 2 : 2 + filters.width]
        if interval >= 0:
            errors = np.square(rows[:, 2] - np.einsum("ri,ri->r", rows[:, 3:], weights[rows[:, 1].astype(int)]))
            scored = np.isfinite(errors) & (rows[:, 0] <= to_s[interval])
            squares = np.square(whitened[scored, -1:] - whitened[scored, :-1] @ fits.T)
            tame = squares[is_tame[scored]]
            gains = tame[:, -1:] - tame
            own[interval] += len(squares), errors[scored].sum()
            central[interval] += [part.sum(axis=0) for part in (squares, gains, gains**2, tame)]
        filters.learn(whitened[is_tame])
    own, central, time_s = (array[own[:, 0] > 0] for array in (own, central, to_s))
    if own[:, 0].sum() < 2 * _LATE_ROWS_MIN:
        return None
    errors, gains, gain_squares, tame = central.transpose(1, 0, 2)
    return Predictions(
        filters.forgetting, filters.floor, time_s, own[:, 0], own[:, 1], errors, gains, gain_squares, tame[:, -1]
    )


class _CentralFilters:
    """They work on whitened regressors, with the value as a last column."""

    def __init__(self, log: RunLog) -> None:
        total, intercept = log.samples.last_number, log.meta.intercept
        some = log.samples.picked(np.unique(np.linspace(1, total, _ROWS_FOR_BASIS).astype(int)).tolist())
        self._whitening, _ = whiten_usual(some[:, 3:], intercept)
        some = some[is_usual(some[:, 2:3])]
        self.width = some.shape[1] - 3
        self._offset = float(np.median(some[:, 2])) * intercept
        self.floor = _NEGLIGIBLE_SHARE * float(some[:, 2].var() or 1.0)
        whitened = self.whitened(some)
        self._rough_fit = np.linalg.lstsq(whitened[:, :-1], whitened[:, -1])[0]
        least = max(self.width, 2)
        memories = least * _MEMORY_RATIO ** np.arange(math.log(max(total / least, 2), _MEMORY_RATIO))
        self.forgetting = np.append(1 - 1 / memories, 1.0)
        self.sums = np.zeros((len(self.forgetting), self.width + 1, self.width + 1))

    def whitened(self, rows: Floats) -> Floats:
        return np.column_stack([self._whitening.apply(rows[:, 3:]), rows[:, 2] - self._offset])

    def is_tame(self, whitened: Floats) -> np.ndarray:
        """One wild value would spoil the fit of all rows for good, and that would pass for drift."""
        residuals = np.abs(whitened[:, -1] - whitened[:, :-1] @ self._rough_fit)
        around = sliding_window_view(np.pad(residuals, _WILD_WINDOW // 2, "symmetric"), _WILD_WINDOW)
        return np.asarray(residuals <= _WILD_ABOVE * np.median(around, axis=1) + math.sqrt(self.floor))

    def learn(self, whitened: Floats) -> None:
        shares = self.forgetting[:, None] ** np.arange(len(whitened))[::-1]
        self.sums *= self.forgetting[:, None, None] ** len(whitened)
        self.sums += (whitened.T * shares[:, None, :]) @ whitened

    def fits(self) -> Floats:
        products = self.sums[:, :-1, :-1]
        ridge = _RIDGE * (1 + np.diagonal(products, axis1=1, axis2=2))[:, :, None] * np.eye(self.width)
        return np.linalg.solve(products + ridge, self.sums[:, :-1, -1:])[:, :, 0]


def _by_interval(
    log: RunLog, group: list[int], filters: _CentralFilters, from_s: Floats
) -> Iterator[tuple[int, Floats, Floats, np.ndarray]]:
    """The group's rows in pieces, each with the last of these times before it, or -1. An estimate knows of a row of
    its own time."""
    for rows in log.samples.arrays_by_time():
        if not len(rows := rows[np.isin(rows[:, 1], group) & np.isfinite(rows).all(axis=1)]):
            continue
        whitened, intervals = filters.whitened(rows), np.searchsorted(from_s, rows[:, 0]) - 1
        is_tame = filters.is_tame(whitened)
        starts = np.union1d(np.flatnonzero(np.diff(intervals)) + 1, np.arange(0, len(rows), 2000)).tolist()
        for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
            yield int(intervals[start]), rows[start:end], whitened[start:end], is_tame[start:end]
