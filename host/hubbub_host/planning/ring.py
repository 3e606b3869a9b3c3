"""Planning the token's ring: a closed walk through every node, whom each node links with, and who follows it."""

from itertools import pairwise
from random import Random

import networkx as nx

from hubbub_host.base.arrays import Pair
from hubbub_host.scenario.links import GOOD_LINK
from hubbub_host.scenario.problem import Problem
from hubbub_node.core.port import Config
from hubbub_node.links.neighbours import SLOTS_MAX
from hubbub_node.maths.fixed import ONE

_LINKS_MAX = 48  # A node's links in all, where those of the ring leave room.
_TRIES = 12
_ROTATIONS_PER_NODE = 40
_ROTATIONS_MAX = 4000


def ring_configs(problem: Problem, settings: Config) -> dict[int, Config]:
    """Nodes are told their neighbours, since a full table or a weak link could leave them with others."""
    graph = _usable_links(problem)
    configs: dict[int, Config] = {}
    kept: nx.Graph[int] = nx.empty_graph(len(graph))
    for group in nx.connected_components(graph):
        walk = closed_walk(graph.subgraph(group).copy())
        nx.add_cycle(kept, walk if len(walk) > 1 else [])
        for place, node in enumerate(walk):
            config = configs.setdefault(node, {"settings": settings | {"lap": len(walk), "route": []}})
            config["settings"]["route"].append([place, walk[(place + 1) % len(walk)]])
    if problem.transition is not None:
        return configs
    for a, b, _ in sorted(graph.edges(data="delivery"), key=lambda link: -link[2]):
        if max(len(kept[a]), len(kept[b])) < _LINKS_MAX:
            kept.add_edge(a, b)
    for node, config in configs.items():
        if len(kept[node]) > SLOTS_MAX:
            cause = f"the ring would join node {problem.names[node]} to over {SLOTS_MAX} others."
            raise problem.source.error("algorithm.walk", cause, "Give its neighbours other links.")
        config["told"] = [[other, ONE // (1 + max(len(kept[node]), len(kept[other])))] for other in sorted(kept[node])]
        config["neighbours_max"] = max(len(kept[node]), 1)
    return configs


def _usable_links(problem: Problem) -> "nx.Graph[int]":
    """Those of the start, unless later ones bring in nodes that the ring would otherwise leave out for good."""
    first = _good_or_weighted(problem, problem.delivery)
    if not problem.link_changes or nx.is_connected(first):
        return first
    ever = _good_or_weighted(problem, problem.history.best())
    if nx.number_connected_components(ever) == nx.number_connected_components(first):
        return first
    problem.notes.append("The links at the start do not join all nodes, so the ring is planned on later ones too.")
    return ever


def _good_or_weighted(problem: Problem, delivery: dict[Pair, float]) -> "nx.Graph[int]":
    graph: nx.Graph[int] = nx.empty_graph(len(problem.names))
    for (a, b), chance in sorted(delivery.items()):
        worse = min(chance, delivery.get((b, a), 0))
        if worse >= GOOD_LINK if problem.transition is None else (a, b) in problem.transition:
            graph.add_edge(a, b, delivery=worse)
    return graph


def closed_walk(graph: "nx.Graph[int]") -> list[int]:
    """A Hamiltonian cycle where a short search finds one, else a walk of under twice the nodes with some repeated.

    The graph is connected. The last node is a neighbour of the first. The nodes' own order is tried first.
    """
    if all(graph.has_edge(a, b) for a, b in pairwise([*sorted(graph), min(graph)])):
        return sorted(graph)
    rng = Random(0)
    longest: list[int] = []
    for _ in range(_TRIES if len(graph) > 2 and nx.is_biconnected(graph) else 1):
        path = _long_path(graph, rng)
        if len(path) == len(graph) and graph.has_edge(path[0], path[-1]):
            return path
        longest = max(longest, path, key=len)
    order = _with_side_trips(graph, longest)
    legs = (nx.bidirectional_shortest_path(graph, a, b)[:-1] for a, b in pairwise([*order, order[0]]))
    return [node for leg in legs for node in leg] or order


def _long_path(graph: "nx.Graph[int]", rng: Random) -> list[int]:
    """Go on to the neighbour with the fewest ways out. At a dead end, turn the path's tail round (Pósa's rotation)."""
    path = [rng.choice(sorted(graph))]
    free = set(graph) - set(path)
    rotations = min(_ROTATIONS_PER_NODE * len(graph), _ROTATIONS_MAX) * (len(graph) > 1)
    while rotations and (free or not graph.has_edge(path[0], path[-1])):
        if onward := sorted(free.intersection(graph[path[-1]])):
            path.append(min(onward, key=lambda node: (len(free.intersection(graph[node])), rng.random())))
            free.remove(path[-1])
            continue
        rotations -= 1
        cut = 0 if rng.random() < 0.1 else path.index(rng.choice(sorted(graph[path[-1]]))) + 1
        path[cut:] = reversed(path[cut:])
    return path


def _with_side_trips(graph: "nx.Graph[int]", path: list[int]) -> list[int]:
    """Every node once: each of the path's, and after it those off the path that can be reached from there."""
    free = set(graph) - set(path)
    order = []
    for start in path:
        stack = [start]
        free.add(start)
        while stack:
            node = stack.pop()
            if node in free:
                free.remove(node)
                order.append(node)
                stack += sorted(free.intersection(graph[node]))
    return order
