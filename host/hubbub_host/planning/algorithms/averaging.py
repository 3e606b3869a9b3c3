"""`average`, and the three usual methods that it is measured against."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field, field_validator

from hubbub_host.base.limits import NODES_MAX
from hubbub_host.base.statistics import NAMES, share_of
from hubbub_host.base.wording import choose_from
from hubbub_host.planning.algorithms.base import AlgorithmKeys, Setup, statistics_columns
from hubbub_host.planning.algorithms.gossip import RlGossipKeys
from hubbub_host.planning.scaling.readings import scale_readings, scale_statistics
from hubbub_host.questions.statistics import Statistics
from hubbub_host.scenario.problem import Problem

TABLE_NODES_MAX = 256  # A table's airtime, and the emulator's time, grow with the square of the network.
_AVERAGING = "hubbub_node.algorithms.averaging"
_STATISTICS = "hubbub_node.algorithms.statistics"
_BY_TREE: dict[str, Any] = {"module": f"{_AVERAGING}.summing", "rule": "tree-sum", "tells_when_done": False}
_MODULES = {"std": "deviation", "percentile": "percentile", "trimmed_mean": "trimmed"}


class AverageKeys(AlgorithmKeys):
    tells_when_done = takes_quantities = True

    statistics: list[str] = Field(default=["mean"], min_length=1)
    method: Literal["table", "tree"] | None = None

    @field_validator("statistics", mode="before")
    @classmethod
    def _known_and_distinct(cls, given: object) -> object:
        names = [given] if isinstance(given, str) else given
        for name in names if isinstance(names, list) else []:
            if isinstance(name, str) and name not in NAMES and share_of(name) is None:
                raise ValueError(f'There is no statistic "{name}". {choose_from(name, [*NAMES, "p10", "p99.5"])[:-1]}')
            if isinstance(names, list) and names.count(name) > 1:
                raise ValueError(f'Name "{name}" once')
        return names

    def set_up(self, problem: Problem) -> Setup:
        is_one_mean = self.statistics == ["mean"] and not problem.further_names
        if problem.transition is not None:
            if self.statistics != ["mean"]:
                cause = "the links have weights, which ask for a weighted mean."
                raise problem.source.error(
                    "algorithm.statistics", cause, "Remove it, or set network.weight_column = false."
                )
            problem.notes.append(
                "The links have weights, so the target is the mean weighted by their stationary distribution. "
                "A plain sum cannot find that, so average ran rl-gossip with its defaults."
            )
            return RlGossipKeys(name="rl-gossip", period_ms=self.period_ms).set_up(problem)
        scaling = scale_statistics(problem, self.statistics)
        sums = self._sums(problem)
        if is_one_mean:
            setup = self.setup_for(problem, f"{_AVERAGING}.average", {}, scaling)
            return replace(setup, **_BY_TREE) if sums else setup
        asked = [[name] if (share := share_of(name)) is None else ["percentile", share] for name in self.statistics]
        modules = {f"{name}_module": f"{_STATISTICS}.{_MODULES[str(name)]}" for name, *_ in asked if name in _MODULES}
        settings = {"quantities": len(problem.quantities), "statistics": asked} | modules
        columns = statistics_columns(problem, self.statistics)
        setup = Setup(
            Statistics, f"{_STATISTICS}.several", settings, scaling, columns, rule=self.name, tells_when_done=True
        )
        return replace(setup, **_BY_TREE) if sums else setup

    def _sums(self, problem: Problem) -> bool:
        if self.method == "tree" and self.statistics != ["mean"]:
            cause = "a tree can only sum, and other statistics need every reading."
            raise problem.source.error("algorithm.method", cause, 'Choose "table", or ask for the mean alone.')
        sums = sums_over_tree(self.method, self.statistics, len(problem.names))
        if sums and not self.method:
            problem.notes.append(
                f"With over {TABLE_NODES_MAX} nodes, average sums over a tree. Where links keep changing, "
                'algorithm.method = "table" is more exact, for more airtime and a much slower emulation.'
            )
        return sums


def sums_over_tree(method: str | None, statistics: object, nodes: int) -> bool:
    return method == "tree" if method else statistics in (["mean"], "mean") and nodes > TABLE_NODES_MAX


class PushSumKeys(AlgorithmKeys):
    def set_up(self, problem: Problem) -> Setup:
        _refuse_weights(self.name, problem)
        bits = _bits_beside_flows(problem)
        scaling = scale_readings(problem, bits - 1)
        return self.setup_for(problem, "hubbub_node.algorithms.averaging.push_sum", {"weight_bits": bits}, scaling)


class FlowUpdatingKeys(AlgorithmKeys):
    def set_up(self, problem: Problem) -> Setup:
        _refuse_weights(self.name, problem)
        scaling = scale_readings(problem, _bits_beside_flows(problem))
        return self.setup_for(problem, "hubbub_node.algorithms.averaging.flow_updating", {}, scaling)


class FloodingKeys(AlgorithmKeys):
    def set_up(self, problem: Problem) -> Setup:
        _refuse_weights(self.name, problem)
        number_bits = max(len(problem.names) - 1, 7).bit_length()
        bits = 31 - number_bits  # A node's number, a sign and a reading share 32 bits.
        settings = {"number_bits": number_bits, "reading_bits": bits}
        module, scaling = "hubbub_node.algorithms.averaging.flooding", scale_readings(problem, bits)
        return self.setup_for(problem, module, settings, scaling, nodes_max=min(1 << number_bits, NODES_MAX))


def _bits_beside_flows(problem: Problem) -> int:
    """At worst the surplus of half the nodes crosses one link, and that flow has to fit in 28 bits."""
    return 27 - max(len(problem.names), 16).bit_length()


def _refuse_weights(name: str, problem: Problem) -> None:
    if problem.transition is not None:
        cause = f"{name} finds the plain mean, but the links have weights, which ask for a weighted one."
        raise problem.source.error("algorithm.name", cause, 'Choose "average", or remove the weight column.')


ALGORITHMS = {
    "average": AverageKeys,
    "push-sum": PushSumKeys,
    "flow-updating": FlowUpdatingKeys,
    "flooding": FloodingKeys,
}
