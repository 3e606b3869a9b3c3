"""Pull gossip and RL gossip."""

from typing import Literal

import numpy as np
from pydantic import Field

from hubbub_host.algorithms.base import AlgorithmKeys, Setup
from hubbub_host.chains import stationary, transition_matrix
from hubbub_host.scaling.readings import scale_readings
from hubbub_host.scenario.keys import NodeName
from hubbub_host.scenario.problem import Problem
from hubbub_node.fixed import ONE
from hubbub_node.neighbours import SLOTS_MAX

_STEP_MIN = 1e-6
_READING_BITS = 25
_FEEDBACK_SHIFT = 3  # The default's leader feeds back an eighth of each step. The paper's feeds back all of it.


class PullGossipKeys(AlgorithmKeys):
    step: float = Field(default=0.1, ge=_STEP_MIN, le=1)

    def set_up(self, problem: Problem) -> Setup:
        settings = {"step_q29": round(self.step * ONE)}
        scaling = scale_readings(problem, _READING_BITS)
        return Setup("hubbub_node.algorithms.pull_gossip", settings, scaling, ["estimate"])


class RlGossipKeys(AlgorithmKeys):
    step: float | None = Field(default=None, ge=_STEP_MIN, le=1)
    exchange: Literal["broadcast", "pull"] = "broadcast"
    reference: NodeName = "elected"

    def set_up(self, problem: Problem) -> Setup:
        scaling = scale_readings(problem, _READING_BITS, spread_units=ONE / _growth_of_differences(problem))
        settings = {"exchange": self.exchange, "feedback_shift": _FEEDBACK_SHIFT}
        setup = Setup("hubbub_node.algorithms.rl_gossip", settings, scaling, ["estimate"])
        if self.step is not None:
            setup.module += "_paper"
            setup.settings |= {"step_q29": round(self.step * ONE), "feedback_shift": 0}
        if self.reference != "elected":
            setup.overrides[problem.number_of(self.reference, "algorithm.reference")] = {"rank": 1}
        return setup


def _growth_of_differences(problem: Problem) -> float:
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


ALGORITHMS = {"pull-gossip": PullGossipKeys, "rl-gossip": RlGossipKeys}
