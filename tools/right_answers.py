"""Which nodes of a trial belong together, and what they should hold, from networkx and numpy.

Links that are good both ways must join nodes, and nodes that cannot reach each other must stay apart. Between the two,
weak and one-way links leave a choice. Any choice is right if each of its groups holds that group's own answer.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations

import networkx as nx
import numpy as np

from hubbub_host.base.arrays import Floats
from trials import TOLERANCE, Trial, good_graph

Group = frozenset[int]
FIT_TOLERANCE = 0.01  # Of the least squared error.
OUTAGE_S = 6.0  # Half the time in which a split must show. A longer burst may fairly be taken for one.
ODD_PARTS_MAX = 3


class Reach:
    """`parts` are the groups that must hold together. `wholes` are the largest that may."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        stations = trial.emulator.stations
        self._links = {(a, b): link for a, one in enumerate(stations) for b, link in one.radio.links.items()}
        self._up_s = dict.fromkeys(self._links, 0.0)
        self._state: object = None
        self.parts: set[Group] = set()
        self.wholes: set[Group] = set()
        self.graph: nx.DiGraph[int] = nx.DiGraph()

    def update(self) -> bool:
        """Look at the links again, and say whether the parts or the wholes have changed."""
        now_s, running = self._trial.time_s, [node.id for node in self._trial.nodes()]
        alive = {pair: link for pair, link in self._links.items() if link.delivery and not link.cut}
        alive = {pair: link for pair, link in alive.items() if link.sender.node and link.to.node}
        self._up_s |= {pair: now_s for pair, link in alive.items() if not link.burst}
        steady = {pair: link.delivery for pair, link in alive.items() if now_s - self._up_s[pair] < OUTAGE_S}
        if (state := (steady, alive.keys())) == self._state:
            return False
        self._state, before = state, (self.parts, self.wholes)
        good, self.graph = good_graph(steady), nx.DiGraph(list(alive))
        good.add_nodes_from(running)
        self.graph.add_nodes_from(running)
        self.parts = set(map(frozenset, nx.connected_components(good)))
        self.wholes = set(map(frozenset, nx.strongly_connected_components(self.graph)))
        return (self.parts, self.wholes) != before


class Answers:
    """For readings that no longer change."""

    def __init__(self, trial: Trial, reach: Reach) -> None:
        self._trial, self._reach = trial, reach
        self._target = cache(self._fit if trial.plan.setup.question.takes_rows else self._mean)

    def groups(self, suits: Callable[[Group], bool] = bool) -> tuple[list[Group], list[int]]:
        """The groups that hold their answers and suit, and the nodes that are in none."""
        estimates, groups, wrong = self._trial.vectors(), [], []
        for whole in self._reach.wholes:
            parts = sorted(
                (part for part in self._reach.parts if part <= whole), key=lambda part: (-len(part), min(part))
            )
            if found := self._divide(parts, estimates, suits):
                groups += found
            else:
                wrong += whole
        return groups, sorted(wrong)

    def _divide(self, parts: list[Group], estimates: Floats, suits: Callable[[Group], bool]) -> list[Group] | None:
        for group in self._choices(parts, estimates):
            if self._holds(group, estimates) and (group == parts[0] or self._is_joined(group)) and suits(group):
                rest = [part for part in parts if not part <= group]
                if (others := self._divide(rest, estimates, suits) if rest else []) is not None:
                    return [group, *others]
        return None

    def _choices(self, parts: list[Group], estimates: Floats) -> Iterator[Group]:
        """Groups for the first part: with the parts whose estimates are nearest its own, or with any few."""
        first, centre = parts[0], estimates[min(parts[0])]
        if not np.isnan(estimates[list(first)]).any():
            others = sorted(parts[1:], key=lambda part: float(np.linalg.norm(estimates[min(part)] - centre)))
            for count in range(len(others), -1, -1):
                yield first.union(*others[:count])
            if len(others) <= ODD_PARTS_MAX:
                yield from (first.union(*some) for n in range(1, len(others)) for some in combinations(others, n))

    def _is_joined(self, group: Group) -> bool:
        return group in self._reach.wholes or nx.is_strongly_connected(self._reach.graph.subgraph(group))

    def _holds(self, group: Group, estimates: Floats) -> bool:
        target, weights = self._target(group)
        return bool(np.all(np.sum(((estimates[list(group)] - target) @ weights) ** 2, axis=1) <= 1))

    def _mean(self, group: Group) -> tuple[Floats, Floats]:
        """The target, and a matrix that takes a just tolerable error to a vector of length 1."""
        values, unit = self._trial.readings[list(group)], self._trial.plan.setup.scaling.decoder[0, 0]
        return values.mean(keepdims=True), np.array([[1 / max(TOLERANCE * np.ptp(values), 4 * unit)]])

    def _fit(self, group: Group) -> tuple[Floats, Floats]:
        problem = self._trial.plan.problem
        rows = np.isin(problem.node, list(group))
        u = problem.regressors[rows]
        best, least, *_ = np.linalg.lstsq(u, problem.value[rows])
        return best, np.linalg.cholesky(u.T @ u / (FIT_TOLERANCE * least[0]))
