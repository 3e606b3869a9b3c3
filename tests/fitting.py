"""Judging the regression rules by numpy's least squares."""

import numpy as np
import pytest

NAMES = ["token-lms", "token-rls", "token-iag", "diffusion-lms"]
each_rule = pytest.mark.parametrize("name", NAMES)


def excess(final, rows, intercept=True):
    """What the worst node's estimate adds to the least mean square error, as a share of that."""
    assert set(final.index) == set(rows.node.astype(str))
    regressors = rows.filter(regex="^u").to_numpy()
    plain = regressors - intercept * regressors[0]
    plain = np.c_[np.ones((len(rows), int(intercept))), plain / np.where(plain.any(axis=0), abs(plain).max(axis=0), 1)]
    best = plain @ np.linalg.lstsq(plain, rows.value, rcond=1e-10)[0]
    predicted = final.to_numpy() @ np.c_[np.ones((len(rows), int(intercept))), regressors].T
    return np.mean((predicted - best) ** 2, axis=1).max() / np.mean((rows.value - best) ** 2)
