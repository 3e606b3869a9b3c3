"""Asynchronous gossip's error over time: the mean by its differential equation, the scatter to first order."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.chains import root_sampling, stationary
from hubbub_host.theory.gossip_references import poisson_solution, pull_weights
from hubbub_host.theory.integration import solve

_POINTS = 200
_HORIZON = 3000  # In time constants of the quickest node. The work grows with it.
_DENSE_NODES_MAX = 250  # Up to here, sparse matrices save less time than scipy takes to load.
_RECENCY = 3  # The nodes weight the n-th reference by n**2.


@dataclass
class Gossip:
    """A connected network with fixed readings. Arrays have an entry for each node, and times are in seconds."""

    matrix: Floats
    readings: Floats
    rates: Floats
    steps: Floats
    halved_after: float = np.inf
    by_roots: bool = False
    two_hop_share: float = 0.0
    noise_variance: float = 0.0
    delay_s: float = 0.0
    doubled_after_s: float = np.inf  # Where the steps grow, up to `growth_max` times their first size.
    growth_max: float = 1.0

    @cached_property
    def eta(self) -> Floats:
        return stationary(self.matrix)

    @property
    def target(self) -> float:
        return float(self.readings[0] + self.eta @ (self.readings - self.readings[0]))

    @cached_property
    def _p(self) -> Any:
        return _for_products(self.matrix)

    @cached_property
    def _squared_ratios(self) -> Any:
        """q (p / q)**2: a draw's chance, times the square of what it is multiplied by."""
        polling = root_sampling(self.matrix) if self.by_roots else self.matrix
        return _for_products(self.matrix**2 / np.where(polling > 0, polling, 1))

    def steps_at(self, time_s: float) -> Floats:
        growth = 2 ** min(time_s / self.doubled_after_s, np.log2(self.growth_max))
        return np.asarray(growth * self.steps / (1 + self.rates * time_s / self.halved_after))

    def first_pull(self, values: Floats) -> Floats:
        """(P - I) values: the expected difference that each node pulls over one hop."""
        return np.asarray(self._p @ values - values)

    def pull(self, values: Floats) -> Floats:
        first = self.first_pull(values)
        return first + self.two_hop_share * (self._p @ first) if self.two_hop_share else first

    def sample_variance(self, values: Floats) -> Floats:
        """The variance of one drawn difference at each node. A second hop counts as a fresh draw."""
        ratios, share = self._squared_ratios, self.two_hop_share
        mean = values + share * self.first_pull(values)
        square = values**2 + share * self.first_pull(values**2)
        total: Floats = ratios.sum(axis=1)
        noise = self.noise_variance * (total - ratios.diagonal()) * (1 + share)
        second = ratios @ square - 2 * values * (ratios @ mean) + values**2 * total
        return np.asarray(np.maximum(second - self.pull(values) ** 2, 0) + noise)


@dataclass
class Course:
    """The predicted error curves of one run."""

    time_s: Floats
    bias: Floats  # Each node's expected estimate less the target, a row for each time.
    scatter: Floats  # The standard deviation of what all estimates have in common.
    jitter: Floats | float = 0.0  # How far noise puts the worst node from the others.

    @property
    def error(self) -> Floats:
        """The worst node's typical error."""
        return np.asarray(np.hypot(np.abs(self.bias).max(axis=1), self.scatter) + self.jitter)


def pull_course(gossip: Gossip, duration_s: float) -> Course:
    """z' = rate * step * (P - I) z. What sampling and noise add to the nodes' weighted mean stays there."""

    def speeds(time_s: float) -> Floats:
        return np.asarray(1 / (1 / (gossip.rates * gossip.steps_at(time_s)) + gossip.delay_s))

    start = gossip.readings - gossip.target
    quickest = max(speeds(0).max(), speeds(duration_s).max())
    time_s, bias = _integrate(lambda at_s, z: speeds(at_s) * gossip.pull(z), start, duration_s, quickest)
    growth, jitter = [], []
    noise = gossip.sample_variance(np.zeros(len(start))) / (2 - 2 * np.diag(gossip.matrix) + 1e-12)
    worst = NormalDist().inv_cdf(1 - 0.6 / len(start))
    for at_s, values in zip(time_s, bias, strict=True):
        steps = gossip.steps_at(at_s)
        shares = pull_weights(gossip.eta, gossip.rates, steps, gossip.delay_s) * speeds(at_s) / gossip.rates
        growth.append(shares**2 * gossip.rates @ gossip.sample_variance(values))
        jitter.append(worst * np.sqrt(np.mean(steps * noise * -np.expm1(-2 * speeds(at_s) * at_s))))
    scatter = np.sqrt(np.r_[0, np.cumsum(np.diff(time_s) * np.add(growth[:-1], growth[1:]) / 2)])
    return Course(time_s, bias, scatter, np.array(jitter))


def rl_course(gossip: Gossip, duration_s: float, feedback: Floats, draws: bool, mixing: Floats | None = None) -> Course:
    """The time-averaged reference of y' = rate * step * ((P - I) y + x - r).

    r takes in `feedback` times each node's change of y. With `mixing`, each node has an r of its own, which moves
    toward its neighbours' at that rate. With `draws`, a node samples one neighbour, and does not hear all.
    """
    count, readings = len(gossip.readings), gossip.readings - gossip.target
    speeds = gossip.rates * gossip.steps
    tick_s = 1 / gossip.rates.min()

    def change(time_s: float, state: Floats) -> Floats:
        y, r, mean = state[:count], state[count : 2 * count], state[2 * count :]
        moves = (gossip.pull(y) + readings - r) / (1 / (gossip.rates * gossip.steps_at(time_s)) + gossip.delay_s)
        fed = np.full(count, feedback @ moves) if mixing is None else feedback * moves + mixing * gossip.first_pull(r)
        return np.concatenate([moves, fed, _RECENCY * (r - mean) / (time_s + _RECENCY * tick_s)])

    first = np.full(count, readings[feedback.argmax()]) if mixing is None else readings
    quickest = speeds.max() if mixing is None else max(speeds.max(), (mixing * (1 - np.diag(gossip.matrix))).max())
    time_s, states = _integrate(change, np.concatenate([np.zeros(count), first, first]), duration_s, quickest)
    if draws:
        variance = gossip.sample_variance(poisson_solution(gossip.matrix, readings)[0])
    else:
        variance = gossip.noise_variance * (np.sum(gossip.matrix**2, axis=1) - np.diag(gossip.matrix) ** 2)
    weighting = _RECENCY**2 / (2 * _RECENCY - 1)  # What the uneven mean costs, against the plain one.
    scatter = np.sqrt(weighting * np.sum(gossip.eta**2 * variance / gossip.rates) / (time_s + 1 / speeds.min()))
    means = states[:, 2 * count :]
    return Course(time_s, means.mean(axis=1, keepdims=True) if draws else means, scatter)  # Pulling nodes pool theirs.


def _integrate(
    change: Callable[[float, Floats], Floats], start: Floats, duration_s: float, quickest: float
) -> tuple[Floats, Floats]:
    """The times and the solution. It ends before `duration_s` if that is beyond _HORIZON."""
    end_s = min(duration_s, _HORIZON / quickest)
    early = np.geomspace(min(0.05 / quickest, end_s / _POINTS), end_s, _POINTS // 2, endpoint=False)
    time_s = np.union1d(np.linspace(0, end_s, _POINTS), early)
    tolerance = 1e-9 * (float(np.ptp(start)) or 1)
    return time_s, solve(change, start, time_s, relative=1e-5, absolute=tolerance)


def _for_products(matrix: Floats) -> Any:
    if len(matrix) <= _DENSE_NODES_MAX:
        return matrix
    from scipy.sparse import csr_array

    return csr_array(matrix)
