"""The theory of adapt-then-combine, against a plain simulation of the textbook's recursion and against a run."""

from itertools import islice

import numpy as np
import pytest

from hubbub_host.theory.diffusion import Diffusion
from hubbub_host.theory.lms import Signals

MATRIX = np.array([[0.5, 0.5, 0, 0], [0.25, 0.25, 0.25, 0.25], [0, 0.3, 0.4, 0.3], [0, 0.2, 0.2, 0.6]])
TRUTH, NOISE, STEPS = np.array([1.0, -2.0]), np.array([0.01, 0.1, 0.03, 0.2]), np.array([0.1, 0.05, 0.15, 0.1])
MIXING = np.array([[[1, 0], [0.5, 1]], [[0.3, 0], [0, 1.2]], [[1, 0], [-0.7, 0.3]], [[0.8, 0], [0, 0.8]]])


def simulated(mean, arrives, trials=3000, updates=160):
    """Each node's mean square deviation after each update."""
    rng, w, squares = np.random.default_rng(0), np.zeros((trials, 4, 2)), []
    for _ in range(updates):
        u = mean + (MIXING @ rng.normal(size=(trials, 4, 2, 1)))[..., 0]
        d = u @ TRUTH + np.sqrt(NOISE) * rng.normal(size=(trials, 4))
        psi = w + (STEPS * (d - np.sum(u * w, axis=2)))[..., None] * u
        heard = MATRIX * (rng.random((trials, 4, 4)) < arrives)
        w = heard @ psi + (1 - heard.sum(axis=2))[..., None] * psi
        squares.append(np.mean(np.sum((w - TRUTH) ** 2, axis=2), axis=0))
    return np.array(squares)


@pytest.mark.parametrize(("mean", "arrives"), [((0, 0), 1.0), ((1, 0), 0.5)])
def test_the_curve_and_the_steady_state_are_the_simulations(mean, arrives):
    means = np.tile(np.array(mean, dtype=float), (4, 1))
    covariance = MIXING @ MIXING.transpose(0, 2, 1) + np.outer(mean, mean)
    theory, squares = Diffusion(MATRIX, Signals(covariance, NOISE, means), STEPS, arrives), simulated(means, arrives)
    curve = np.array([theory.node_msd(state) for state in islice(theory.course(TRUTH), len(squares))])
    assert np.abs(10 * np.log10(curve / squares)).max() < 0.5
    assert theory.node_msd(theory.steady_state()) == pytest.approx(squares[100:].mean(axis=0), rel=0.02)


def test_one_node_is_plain_lms_and_diverges_at_its_bound():
    """For M white regressors, MSD = mu M noise / (2 - mu (M + 2))."""

    def steady(step):
        return Diffusion([[1]], Signals(np.eye(3)[None], np.array([0.1])), step).steady_state()

    assert np.einsum("kiki", steady(0.3)) == pytest.approx(0.3 * 3 * 0.1 / (2 - 0.3 * 5), rel=1e-4)
    assert steady(0.41) is None and steady(3) is None
