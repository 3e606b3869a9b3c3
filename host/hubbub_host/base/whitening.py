"""Centring and whitening regressors, for the host's own sums. No node is told any of it."""

from dataclasses import dataclass

import numpy as np

from hubbub_host.base.arrays import Floats

ROWS_PER_WEIGHT = 4  # With fewer, rows are badly conditioned by chance, and no basis would help.
_RANK_TOLERANCE = 1e-9


@dataclass
class Whitening:
    """(regressors - centre) @ matrix has unit covariance. Weights q on that are `to_raw @ q` on the raw columns."""

    centre: Floats
    matrix: Floats
    to_raw: Floats
    unit_offset: Floats  # The raw weights that predict 1 everywhere; zeros without an intercept.
    span: Floats  # Orthonormal columns: the directions in which the whitened rows lie.
    least_norm: Floats  # Takes raw weights to the shortest that predict the same.

    def apply(self, regressors: Floats) -> Floats:
        return np.asarray((regressors - self.centre) @ self.matrix, dtype=float)


def whiten(regressors: Floats, intercept: bool) -> Whitening:
    """Where columns are collinear, the raw weights are the least-squares solution of least norm."""
    rows, count = regressors.shape
    centre = np.zeros(count)
    if intercept:
        centre[1:] = regressors[:, 1:].mean(axis=0)
        constant = np.ptp(regressors, axis=0) == 0
        centre[1:] = np.where(constant, regressors[0], centre)[1:]
    centred = regressors - centre
    sizes = np.abs(centred).max(axis=0)
    sizes[sizes == 0] = 1
    _, found, directions = np.linalg.svd(np.linalg.qr(centred / sizes, mode="r"))
    singular = np.zeros(count)
    singular[: len(found)] = found
    seen = singular > _RANK_TOLERANCE * singular[0]
    matrix = (directions[seen].T * (np.sqrt(rows) / singular[seen])) @ directions[seen] / sizes[:, None]
    uncentre = np.eye(count)
    uncentre[0] -= centre
    unseen = np.linalg.qr(uncentre @ (directions[~seen].T / sizes[:, None]))[0]
    least_norm = np.eye(count) - unseen @ unseen.T
    to_raw = least_norm @ uncentre @ matrix
    return Whitening(centre, matrix, to_raw, least_norm[:, 0] * intercept, directions[seen].T, least_norm)
