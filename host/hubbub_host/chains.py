"""Markov chains on the network."""

from collections.abc import Mapping

import numpy as np

from hubbub_host.tables import Floats


def transition_matrix(count: int, shares: Mapping[tuple[int, int], float]) -> Floats:
    """P from its entries off the diagonal. The self-loops take the rest."""
    matrix = np.zeros((count, count))
    for pair, share in shares.items():
        matrix[pair] = share
    np.fill_diagonal(matrix, 1 - matrix.sum(axis=1))
    return matrix


def stationary(matrix: Floats) -> Floats:
    """The distribution eta with eta P = eta. Where there are several, the most even one."""
    count = len(matrix)
    system = np.vstack([matrix.T - np.eye(count), np.ones(count)])
    return np.asarray(np.linalg.lstsq(system, np.r_[np.zeros(count), 1.0])[0], dtype=float)
