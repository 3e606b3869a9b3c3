"""Conditioning for regression. It is worked out from the regressors; of the values only their size is used."""

from dataclasses import dataclass

import numpy as np

from hubbub_host.scaling.affine import Scaling, coarse, power_of_two_above
from hubbub_host.scenario.problem import Problem
from hubbub_host.tables import Floats
from hubbub_node.fixed import ONE

_RANK_TOLERANCE = 1e-9
WEIGHT_HEADROOM = 16


@dataclass
class Whitening:
    """(regressors - centre) @ matrix has unit covariance. Weights q on that are `to_raw @ q` on the raw columns."""

    centre: Floats
    matrix: Floats
    to_raw: Floats
    unit_offset: Floats  # The raw weights that predict 1 everywhere; zeros without an intercept.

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
    return Whitening(centre, matrix, least_norm @ uncentre @ matrix, least_norm[:, 0] * intercept)


def scale_whitened(problem: Problem, headroom: float = WEIGHT_HEADROOM) -> Scaling:
    """Whitened regressors, and values on a scale that leaves the weights room."""
    whitening = whiten(problem.regressors, problem.intercept)
    u_scale = power_of_two_above(float(np.abs(whitening.apply(problem.regressors)).max()))
    size = float(problem.value.std()) or float(np.abs(problem.value).max())
    offset = coarse(float(problem.value.mean()), size) if problem.intercept else 0.0
    values = problem.value - offset
    d_scale = power_of_two_above(max(float(np.abs(values).max()), headroom * _rms(values) * u_scale))
    return Scaling(
        np.r_[whitening.centre, offset],
        _encoder(whitening.matrix / u_scale, 1 / d_scale),
        whitening.to_raw * (d_scale / u_scale / ONE),
        whitening.unit_offset * offset,
    )


def scale_for_step(problem: Problem, step: float) -> tuple[Scaling, float]:
    """One power of two for all regressors, which leaves LMS's recursion as it is, and the factor on a step."""
    regressors, values = problem.regressors, problem.value
    count = regressors.shape[1]
    u_scale = power_of_two_above(float(np.abs(regressors).max()))
    scaled_step = step * u_scale**2
    usual = 2 * max(float(np.abs(values).max()) / u_scale, _rms(values) / (_rms(regressors) or 1))
    fitted = float(np.abs(np.linalg.lstsq(regressors, values)[0]).max())
    true = 0.0 if problem.model is None else float(np.abs(problem.model.weights).max())
    largest = max(usual * min(max(1, scaled_step / 4), 64), min(max(fitted, true), 1024 * usual))
    w_scale = power_of_two_above(WEIGHT_HEADROOM * largest)
    encoder = _encoder(np.eye(count) / u_scale, 1 / (u_scale * w_scale))
    return Scaling(np.zeros(count + 1), encoder, np.eye(count) * (w_scale / ONE), np.zeros(count)), u_scale**2


def _encoder(for_regressors: Floats, for_value: float) -> Floats:
    encoder = np.pad(for_regressors, (0, 1))
    encoder[-1, -1] = for_value
    return encoder * ONE


def _rms(values: Floats) -> float:
    largest = float(np.abs(values).max())
    return largest * float(np.sqrt(np.mean(np.square(values / largest)))) if largest else 0.0
