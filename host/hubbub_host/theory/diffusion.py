"""The mean-square theory of adapt-then-combine diffusion LMS, for Gaussian regressors that are fresh at each step.

    psi_k = w_k + mu_k u_k' (d_k - u_k w_k),    w_k = sum_l a_kl psi_l

Cattivelli and Sayed, "Diffusion LMS Strategies for Distributed Estimation", 2010. Here the fourth moments are kept, so
steps need not be small, and a psi that is lost leaves its weight with the receiver.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from hubbub_host.base.arrays import Floats
from hubbub_host.theory.lms import Signals

_DOUBLINGS_MAX = 40
_ROUNDS_MAX = 200
_SETTLED = 1e-6


class Diffusion:
    """`matrix[k, l]` is the weight that node k gives node l, and `arrives[k, l]` the chance that it hears it.

    The state is E[e e'] of all nodes' errors, as an array by node, weight, node and weight.
    """

    def __init__(self, matrix: ArrayLike, signals: Signals, steps: ArrayLike, arrives: ArrayLike = 1.0) -> None:
        self._covariance = covariance = signals.covariance
        self._count, self._width = count, width = covariance.shape[:2]
        self._mean = np.zeros((count, width)) if signals.mean is None else signals.mean
        self._steps = np.broadcast_to(np.asarray(steps, dtype=float), count)[:, None, None]
        self._noise = self._steps**2 * signals.noise_variance[:, None, None] * covariance
        links, chance = np.asarray(matrix) * (1 - np.eye(count)), np.asarray(arrives)
        self._combine = links * chance + np.diag(1 - (links * chance).sum(axis=1))
        self._loss_variance = links**2 * chance * (1 - chance)
        self._adapt = np.eye(width) - self._steps * covariance

    def node_msd(self, state: Floats) -> Floats:
        return np.asarray(np.einsum("kiki->k", state))

    def node_emse(self, state: Floats) -> Floats:
        return np.asarray(np.einsum("kikj,kij->k", state, self._covariance))

    def course(self, truth: ArrayLike, alone: int = 0) -> Iterator[Floats]:
        """The state after each step, from weights of 0. The nodes take the first steps `alone`, without links."""
        errors = np.tile(np.asarray(truth, dtype=float), (self._count, 1))
        state = np.multiply.outer(errors, errors)
        for _ in range(alone):
            yield (state := self._adapted(state))
        while True:
            yield (state := self._combined(self._adapted(state)))

    def steady_state(self) -> Floats | None:
        """None if the filter diverges in the mean square.

        The mean recursion's part is summed by repeated squaring. The rest is small, and is iterated.
        """
        size = self._count * self._width
        transition = np.einsum("kl,lij->kilj", self._combine, self._adapt).reshape(size, size)
        powers = [transition]
        while (largest := np.abs(powers[-1]).max()) > _SETTLED:
            if largest > 1 / _SETTLED or len(powers) > _DOUBLINGS_MAX:
                return None
            powers.append(powers[-1] @ powers[-1])
        state, last_change = np.zeros((size, size)), np.inf
        shape = (self._count, self._width) * 2
        for number in range(_ROUNDS_MAX):
            change = self._combined(self._adapted(state.reshape(shape))).reshape(size, size) - state
            for power in powers:
                change += power @ change @ power.T
            state += change
            if np.trace(change) <= _SETTLED * np.trace(state):
                return state.reshape(shape)
            if number > 3 and np.trace(change) >= last_change:
                return None
            last_change = np.trace(change)
        return None

    def _adapted(self, state: Floats) -> Floats:
        nodes, covariance, mean = np.arange(self._count), self._covariance, self._mean
        own = state[nodes, :, nodes, :]
        scatter = covariance @ own @ covariance + covariance * np.einsum("kij,kij->k", covariance, own)[:, None, None]
        scatter -= 2 * np.einsum("ka,kab,kb,ki,kj->kij", mean, own, mean, mean, mean)
        for _ in range(2):
            state = (
                (self._adapt @ state.reshape(self._count, self._width, -1)).reshape(state.shape).transpose(2, 3, 0, 1)
            )
        state[nodes, :, nodes, :] += self._steps**2 * scatter + self._noise
        return state

    def _combined(self, state: Floats) -> Floats:
        nodes, variance = np.arange(self._count), self._loss_variance
        own, cross = state[nodes, :, nodes, :], np.einsum("kl,kilj->kij", variance, state)
        lost = (
            np.tensordot(variance, own, 1)
            + variance.sum(axis=1)[:, None, None] * own
            - cross
            - cross.transpose(0, 2, 1)
        )
        for _ in range(2):
            state = np.tensordot(self._combine, state, 1).transpose(2, 3, 0, 1)
        state[nodes, :, nodes, :] += lost
        return state
