"""`average`, and the two usual methods that it is measured against."""

from hubbub_host.algorithms.base import AlgorithmKeys, Setup
from hubbub_host.algorithms.gossip import RlGossipKeys
from hubbub_host.scaling.readings import scale_readings
from hubbub_host.scenario.problem import Problem

_TREE_READING_BITS = 28
_TREE_BEACON_FLOOR_MS = 80


class AverageKeys(AlgorithmKeys):
    def set_up(self, problem: Problem) -> Setup:
        if problem.transition is not None:
            problem.notes.append(
                "The links have weights, so the target is the mean weighted by their stationary distribution. "
                "A tree cannot find that, so average ran rl-gossip with its defaults."
            )
            return RlGossipKeys(name="rl-gossip", period_ms=self.period_ms).set_up(problem)
        scaling = scale_readings(problem, _TREE_READING_BITS)
        return Setup("hubbub_node.algorithms.average", {}, scaling, ["estimate"], beacon_floor_ms=_TREE_BEACON_FLOOR_MS)


ALGORITHMS = {"average": AverageKeys}
