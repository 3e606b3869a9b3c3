"""What each seed of the campaign draws: an algorithm, its data, a network, and perhaps bursts, movement or sleep."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from random import Random

import networkx as nx

from hubbub_host.base.arrays import Pair
from hubbub_host.planning.plan import Plan, plan_for
from hubbub_host.scenario.problem import make_problem
from trials import GRENOBLE_LINKS, INTEL_LINKS, Table, good_graph, scenario_of

SHARES = {"average": 10, "rl-gossip": 4, "token-lms": 3, "token-rls": 1, "token-iag": 1, "diffusion-lms": 1}
TESTBEDS: dict[str, Table] = {
    "Intel lab": {"links": INTEL_LINKS},
    "Grenoble": {"links": GRENOBLE_LINKS, "trace": "mean"},
}
WHOLE_TESTBED = 0.1  # The other runs on a testbed take a connected part, which is cheaper to emulate.
WALK_S, WALK_CYCLES = 400, 60  # Then nodes stand still.
LinkFault = tuple[float, Pair, bool]  # When, which link, and whether it works from then on.


@dataclass(frozen=True)
class Conditions:
    tables: Table
    links_from: str
    delivery: dict[Pair, float] | None = None  # In place of the scenario's.
    script: tuple[LinkFault, ...] = ()  # In place of faults that are drawn.

    @property
    def labels(self) -> list[str]:
        burst_ms = self.tables["network"]["burst_ms"]
        bursts = [f"bursts of {'2 to 10 s' if burst_ms > 500 else 'up to 0.5 s'}"] * bool(burst_ms)
        return [
            f"{self.links_from} links",
            *bursts,
            *(table for table in ("movement", "sleep") if table in self.tables),
        ]

    def plan(self) -> Plan:
        scenario = scenario_of(self.tables)
        problem = make_problem(scenario.keys, scenario.source)
        return plan_for(scenario, replace(problem, delivery=self.delivery) if self.delivery else problem)


def broken_ring(seed: int) -> Conditions:
    """A ring of 25 that loses a link, so that news has 24 hops to go, while all links fail in bursts of 0.5 s."""
    network = {"kind": "ring", "nodes": 25, "delivery": {"low": 0.6, "high": 1.0}, "burst_ms": 500, "drift_ppm": 1000}
    readings = {"values": {"low": 210921785.69133243, "high": 211132707.47702375}}
    tables = {"seed": seed, "network": network, "measurements": readings, "algorithm": {"name": "average"}}
    turns = ((5.0, False), (5.0, True), (5.5, False))
    script = tuple((at_s, pair, works) for at_s, works in turns for pair in ((20, 21), (21, 20)))
    return Conditions(tables, "generated", script=script)


def one_way_grid(seed: int) -> Conditions:
    """A grid of 25 in which a fifth of the links fail in one direction, so that entries can go round in rings."""
    network = {"kind": "grid", "nodes": 25, "delivery": {"low": 0.6, "high": 1.0}, "burst_ms": 0}
    tables = {"seed": seed, "network": network, "algorithm": {"name": "average"}}
    pairs = nx.convert_node_labels_to_integers(nx.grid_2d_graph(5, 5)).to_directed().edges
    script = tuple((13.0, pair, False) for pair in Random(seed).sample(sorted(pairs), 16))
    return Conditions(tables, "generated", script=script)


# Each with a seed at which it once failed.
CASES = {"broken-ring": (broken_ring, 5324), "one-way-grid": (one_way_grid, 246)}


@cache
def testbed(name: str, data: Path) -> dict[Pair, float]:
    scenario = scenario_of({"network": TESTBEDS[name] | {"links": str(data / TESTBEDS[name]["links"])}})
    return make_problem(scenario.keys, scenario.source).delivery


def part_of(delivery: dict[Pair, float], nodes: int, rng: Random) -> dict[Pair, float]:
    """All the links among some nodes that good links join."""
    good = good_graph(delivery)
    chosen = list(nx.bfs_tree(good, rng.choice(sorted(max(nx.connected_components(good), key=len)))))[:nodes]
    number = {node: index for index, node in enumerate(sorted(chosen))}
    return {(number[a], number[b]): chance for (a, b), chance in delivery.items() if a in number and b in number}


def draw(seed: int, algorithm: str | None = None, data: Path | None = None) -> Conditions:
    """Without `data`, the seeds that would take a testbed take links from distance. The others draw the same."""
    rng = Random(f"{seed} scenario")
    drawn = rng.choices(list(SHARES), list(SHARES.values()))[0]
    links_from = rng.choices(["generated", "distance", *TESTBEDS], [64, 20, 8, 8])[0]
    moves, sleeps = links_from not in TESTBEDS and rng.random() < 0.15, rng.random() < 0.15
    if links_from in TESTBEDS and not data:
        links_from = "distance"
    long_bursts = [2000, 5000, 10_000]
    network: Table = {
        "nodes": rng.choice([25, rng.randint(2, 25), rng.randint(2, 12)]),
        "channel": rng.choice(["shared", "shared", "shared", "ideal"]),
        "processing_ms": "chip",
        "burst_ms": rng.choice([0] * 9 + long_bursts + ([0] * 3 if sleeps else [50, 500, 500])),
        "drift_ppm": rng.choice([20, 1000]),
    }
    tables: Table = {"seed": seed, "network": network}
    delivery = None
    if links_from in TESTBEDS and data:
        delivery = part_of(testbed(links_from, data), 60 if rng.random() < WHOLE_TESTBED else network["nodes"], rng)
        network["nodes"] = 1 + max(max(delivery))
    elif links_from == "distance":
        network["environment"] = rng.choice(["indoors", "open"])
    else:
        network |= {"delivery": {"low": 0.6, "high": 1.0}} | _draw_shape(rng, moves)
    if moves:
        tables |= {"movement": {"speed_m_s": rng.choice([0.5, 1.4, 1.4, 3]), "update_ms": 2000}, "duration_s": WALK_S}
    if sleeps:
        cycle_s = rng.choice([20, 60, 300])
        tables["sleep"] = {"every_s": cycle_s} | rng.choice([{}, {}, {}, {"awake_s": 4}])
        if moves:
            tables["movement"]["update_ms"], tables["duration_s"] = 1000 * cycle_s, WALK_CYCLES * cycle_s
    return Conditions(tables | _draw_task(algorithm or drawn, rng, moves), links_from, delivery)


def _draw_shape(rng: Random, moves: bool) -> Table:
    if moves:
        return {"size_m": 100, "range": rng.uniform(35, 60)}
    kind = rng.choice(["complete", "line", "ring", "grid", "grid", "random", "geometric", "geometric"])
    return {"kind": kind} | ({"range": rng.uniform(0.3, 0.5)} if kind == "geometric" else {})


def _draw_task(name: str, rng: Random, moves: bool) -> Table:
    size, offset = 10 ** rng.uniform(-3, 6), rng.choice([0, 1000])
    algorithm: Table = {"name": name}
    if name in ("average", "rl-gossip"):
        return {"algorithm": algorithm, "measurements": {"values": {"low": size * offset, "high": size * (offset + 1)}}}
    if name.startswith("token-"):
        walks = ["metropolis", "metropolis", "uniform"] + ["ring"] * (not moves)  # A ring is laid out beforehand.
        algorithm |= {"tokens": rng.choice([1, 1, 2, 3]), "walk": rng.choice(walks)}
    model = {"weights": [size, -size], "intercept": True, "power": {"low": 0.5, "high": 2}}
    return {"algorithm": algorithm, "measurements": model | {"noise_variance": size**2 / 10, "rows": 12}}
