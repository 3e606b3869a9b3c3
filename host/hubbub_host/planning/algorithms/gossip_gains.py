"""The steps, gains and headroom that gossip needs. They come from the links only if those have given weights."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.chains import other_eigenvalues, root_sampling, stationary, transition_matrix
from hubbub_host.planning.algorithms.base import DEFAULT_SLOTS
from hubbub_host.scenario.links import graph_of, groups_of
from hubbub_host.scenario.problem import Problem

_PACES = (1.0, 0.5, 0.25)
_RELAXATIONS = (15 / 16, 3 / 4, 1 / 2)
_DIVISORS = np.unique(np.rint(np.geomspace(1, 2**16, 60)))
_MARGIN = 1.5  # The network may not turn out as planned.


@dataclass(frozen=True)
class Gains:
    divisor: int = 8  # 1 / kappa: the share of y's steps that goes into the reference.
    relaxation: float = 15 / 16  # Short of 1, so that a periodic chain converges too.
    pace: float = 1.0  # Slows y, and not r.


def given_matrix(problem: Problem) -> Floats:
    """P of the largest group."""
    assert problem.transition is not None
    matrix = transition_matrix(len(problem.names), problem.transition)
    group = groups_of(graph_of(len(matrix), np.argwhere(matrix > 0).tolist()))[0]
    return matrix[np.ix_(group, group)]


def largest_correction(matrix: Floats) -> float:
    """Importance sampling multiplies a step by p / q."""
    return float((matrix / np.maximum(root_sampling(matrix), 1e-12)).max())


def local_reference_gains(matrix: Floats, step: float | None, pulls: bool) -> Gains:
    """The gains that make the distributed reference's slowest mode fastest.

    Nodes cannot tune them here: P may have complex eigenvalues, and too large a gain then diverges.

    In a mode of I - P with eigenvalue l, y changes by -a (l y + r), and r by -b l r + kappa (change of y).
    All nodes are taken to step at once: taking turns, as they do, only adds damping.
    """
    rates = 1 / np.maximum(1 - np.diag(matrix), 1 / 3)  # By which each node makes up for its self-loop.
    roots, identity = np.sqrt(rates / rates.mean()), np.eye(len(matrix))
    modes = 1 - other_eigenvalues(identity - roots[:, None] * (identity - matrix) * roots)
    staleness = 1 + pulls * np.count_nonzero(matrix) / len(matrix) / 4
    kappa = _MARGIN / _DIVISORS[:, None]
    best = (-np.inf, Gains())
    for relaxation, pace in product(_RELAXATIONS, _PACES if step is None else (1.0,)):
        b = relaxation * rates.mean()
        a = step or pace * b
        decay = np.minimum(a / _DIVISORS, 1 / 8)  # Of the mean of r.
        for slowing in {1, staleness}:
            a_now, b_now = step or a / slowing, b / slowing
            half = ((a_now + b_now) * modes + a_now * kappa) / 2
            for sign in (1, -1):
                change = sign * np.sqrt(half**2 - a_now * b_now * modes**2) - half
                decay = np.minimum(decay, (1 - np.abs(1 + change)).min(axis=1, initial=1))
        if decay.max() > best[0]:
            best = decay.max(), Gains(int(_DIVISORS[decay.argmax()]), relaxation, pace)
    return best[1]


def growth_of_differences(problem: Problem) -> float:
    """Twice a bound on |y_j - y_i| in spreads, with as much again for overshoot.

    At worst, half the nodes' surplus crosses one link of the least weight. Given weights can be far smaller.
    """
    count = len(problem.names)
    growth = float(count * min(count, DEFAULT_SLOTS + 1))
    if problem.transition:
        matrix = transition_matrix(count, problem.transition)
        fundamental = np.linalg.pinv(np.eye(count) - matrix + stationary(matrix))
        pollers, polled = np.array(list(problem.transition)).T
        gaps = (np.abs(fundamental[polled[pollers == i]] - fundamental[i]).sum(axis=1) for i in set(pollers))
        growth = max(growth, 4 * max(float(gap.max()) for gap in gaps))
    return growth
