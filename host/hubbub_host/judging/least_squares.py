"""Least squares from sums of products, which keep only half the digits of the rows and so need a good basis."""

from dataclasses import replace

import numpy as np

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.whitening import Whitening, whiten

OPEN_BELOW = 1e-13  # A direction that rows excite less than this, beside the strongest, is rounding.
_CORE_SHARE = 0.1
_WILD_ABOVE = 1000  # Times the width of a column's core.


def least_squares(covariances: Floats, crosses: Floats) -> tuple[Floats, Ints]:
    """Fits, one for each column of `crosses`, and ranks.

    A regressor that a wild row has blown up is scaled back first, or it would drown the others.
    """
    sizes = np.sqrt(np.maximum(np.diagonal(covariances, axis1=1, axis2=2), 1))
    powers, axes = np.linalg.eigh(covariances / sizes[:, :, None] / sizes[:, None, :])
    seen = powers > OPEN_BELOW * powers[:, -1:]
    along = axes.transpose(0, 2, 1) @ (crosses / sizes[:, :, None]) / np.where(seen, powers, np.inf)[:, :, None]
    return axes @ along / sizes[:, :, None], seen.sum(axis=1)


def is_usual(columns: Floats) -> np.ndarray:
    """The rows that lie near the core of each column: its narrowest stretch that holds a fair share of the rows."""
    ordered, reach = np.sort(columns, axis=0), max(int(_CORE_SHARE * len(columns)), min(len(columns) - 1, 4))
    widths = ordered[reach:] - ordered[: len(columns) - reach]
    widths[widths == 0] = np.inf
    at = widths.argmin(axis=0), np.arange(columns.shape[1])
    usual = (np.abs(columns - ordered[at]) <= _WILD_ABOVE * widths[at]).all(axis=1)
    return np.asarray(usual if usual.any() else ~usual)


def whiten_usual(regressors: Floats, intercept: bool) -> tuple[Whitening, Floats]:
    """A whitening of the usual rows, and those rows. It is turned so that wild rows blow up columns of their own."""
    whole, usual = whiten(regressors, intercept), regressors[is_usual(regressors)]
    part = whiten(usual, intercept)
    if len(usual) == len(regressors) or part.span.shape[1] < whole.span.shape[1]:
        return whole, regressors
    axes = np.linalg.svd(np.linalg.qr(part.apply(regressors), mode="r"))[2].T
    return replace(part, matrix=part.matrix @ axes, to_raw=part.to_raw @ axes, span=axes.T @ part.span), usual


def add_products(totals: Floats, labels: Ints, rows: Floats) -> None:
    """Add each row's outer product to the total that its label names."""
    order = np.argsort(labels, kind="stable")
    labels, rows = labels[order], rows[order]
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    if rows.size * rows.shape[1] < 200 * len(starts):
        totals[labels[starts]] += np.add.reduceat(rows[:, :, None] * rows[:, None, :], starts)
        return
    for start, end in zip(starts.tolist(), [*starts[1:].tolist(), len(rows)], strict=True):
        totals[labels[start]] += rows[start:end].T @ rows[start:end]
