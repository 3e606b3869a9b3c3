"""The steps, gains and headroom that gossip needs on a given network. None depends on a reading."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from hubbub_host.chains import metropolis_matrix, other_eigenvalues, root_sampling, stationary, transition_matrix
from hubbub_host.scenario.problem import Problem
from hubbub_host.tables import Floats
from hubbub_node.neighbours import SLOTS_MAX

RELAXATION = 15 / 16  # Short of 1, so that a periodic chain converges too.
_USUAL_LINK = 0.3
_PULL_FOLDS = 16  # Disagreement falls by e this many times in a run.
_PULL_STEPS = (0.01, 0.5)
_PACES = (1.0, 0.5, 0.25)
_DIVISORS = np.unique(np.rint(np.geomspace(1, 2**16, 60)))


def expected_matrix(problem: Problem) -> Floats:
    """P of the largest group, as it will be if all goes well."""
    count = len(problem.names)
    if problem.transition is not None:
        matrix = transition_matrix(count, problem.transition)
    else:
        good = np.zeros((count, count), dtype=bool)
        for pair, chance in problem.delivery.items():
            good[pair] = chance >= _USUAL_LINK
        for _, sender, receiver, chance in problem.link_changes:
            good[sender, receiver] |= chance >= _USUAL_LINK
        matrix = metropolis_matrix(good & good.T)
    labels = connected_components(matrix > 0, connection="weak")[1]
    group = np.flatnonzero(labels == np.bincount(labels).argmax())
    return matrix[np.ix_(group, group)]


def relaxation_gains(matrix: Floats) -> Floats:
    """The gain with which each node makes up for its self-loop."""
    return np.asarray(RELAXATION / np.maximum(1 - np.diag(matrix), 1 / 3))


def pull_step(matrix: Floats, updates: float, by_roots: bool) -> float:
    """The limit scatters with the root of the step, so take the least that lets the nodes agree in time."""
    gap = float((1 - other_eigenvalues(matrix).real).min(initial=1))
    ratio = (matrix / np.maximum(root_sampling(matrix), 1e-12)).max() if by_roots else 1
    return float(np.clip(_PULL_FOLDS / max(gap * updates, 1), _PULL_STEPS[0], _PULL_STEPS[1] / ratio))


def local_reference_gains(matrix: Floats, step: float | None, pulls: bool) -> tuple[float, int]:
    """For the distributed reference: the pace of y, as a share of that of r, and 1 / kappa.

    In a mode of I - P with eigenvalue l, y' = -a (l y + r) and r' = -b l r + kappa y'. These make the slowest
    mode fastest. Where l is complex, y must be the slower of the two.
    """
    gains = relaxation_gains(matrix)
    modes = 1 - other_eigenvalues(matrix)
    b = gains.mean() / (1 + pulls * np.count_nonzero(matrix) / len(matrix) / 4)  # Pulled values are stale.
    best = (-np.inf, 1.0, 1)
    for pace in _PACES if step is None else (1.0,):
        a = step or pace * b
        kappa = 1 / _DIVISORS[:, None]
        half = ((a + b) * modes + a * kappa) / 2
        decay = (half - np.sqrt(half**2 - a * b * modes**2)).real
        decay = np.minimum(decay, (half + np.sqrt(half**2 - a * b * modes**2)).real).min(axis=1, initial=1)
        decay = np.minimum(decay, np.minimum(a / _DIVISORS, 1 / 8))
        best = max(best, (float(decay.max()), pace, int(_DIVISORS[decay.argmax()])))
    return best[1:]


def growth_of_differences(problem: Problem) -> float:
    """Twice a bound on |y_j - y_i| in spreads, with as much again for overshoot.

    At worst, half the nodes' surplus crosses one link of the least weight. Given weights can be far smaller.
    """
    count = len(problem.names)
    growth = float(count * (min(problem.most_heard(), SLOTS_MAX) + 1))
    if problem.transition:
        matrix = transition_matrix(count, problem.transition)
        fundamental = np.linalg.pinv(np.eye(count) - matrix + stationary(matrix))
        pollers, polled = np.array(list(problem.transition)).T
        gaps = (np.abs(fundamental[polled[pollers == i]] - fundamental[i]).sum(axis=1) for i in set(pollers))
        growth = max(growth, 4 * max(float(gap.max()) for gap in gaps))
    return growth
