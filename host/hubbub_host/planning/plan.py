"""A plan: all that a fleet needs to run a scenario, worked out and checked before anything starts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from hubbub_host.planning.algorithms.base import DEFAULT_SLOTS, Setup
from hubbub_host.planning.battery import capacities_mah
from hubbub_host.planning.board_files import BoardFile, outputs_file
from hubbub_host.planning.chip_time import chip_time
from hubbub_host.planning.idle_keys import refuse_idle_keys
from hubbub_host.planning.load import CheckedScenario
from hubbub_host.planning.outputs import with_outputs
from hubbub_host.planning.rounds import in_rounds
from hubbub_host.scenario.faults import SENSOR_FAULT_KINDS, Fault, NetworkState
from hubbub_host.scenario.keys import field_config
from hubbub_host.scenario.links import good_links, graph_of, groups_of
from hubbub_host.scenario.problem import Problem, make_problem
from hubbub_host.scenario.seeds import stream
from hubbub_node.core.port import Config
from hubbub_node.links.discovery import BEACON_MS_PER_NODE_HEARD
from hubbub_node.links.neighbours import SLOTS_MAX
from hubbub_node.maths.fixed import ONE
from hubbub_sim.chip import ChipTime
from hubbub_sim.field import GATEWAY_MODULE

ROUND_MS = 5000  # Of a gateway, without sleep.
_ROUND_MS_PER_NODE = 100
_SPARE_SLOTS = 8
_RULES_WITHOUT_LINKS = ("average", "flooding")


@dataclass
class Plan:
    scenario: CheckedScenario
    problem: Problem
    setup: Setup
    samples: NDArray[Any]  # The problem's rows, as the nodes get them.
    faults: list[Fault]
    configs: list[Config]  # Without `key` and `run`, which each fleet makes in its own way.
    chip_time: ChipTime  # In the emulator.
    capacities_mah: list[float | None] | None  # By node, with None on mains. None if the run has no batteries.
    outputs_file: BoardFile | None = None

    @cached_property
    def beacon_ms(self) -> int:
        """The interval on which the nodes can be expected to settle. They are told only the least."""
        crowd = 0 if self.problem.is_in_rounds else self.problem.most_heard()
        return max(int(self.configs[0]["beacon_ms"]), BEACON_MS_PER_NODE_HEARD * crowd)


def make_plan(scenario: CheckedScenario, live: bool = False, first: Sequence[str] = ()) -> Plan:
    refuse_idle_keys(scenario)
    problem = make_problem(scenario.keys, scenario.source, first)
    refuse_idle_keys(scenario, problem)
    problem.live = live
    return plan_for(scenario, problem)


def plan_for(scenario: CheckedScenario, problem: Problem) -> Plan:
    if scenario.keys.network.is_in_rounds:
        problem = in_rounds(scenario, problem)
    faults = []
    capacities = capacities_mah(scenario.keys.battery, problem) if scenario.keys.has_batteries else None
    for index, fault in enumerate(scenario.keys.faults, 1):
        if fault.kind in SENSOR_FAULT_KINDS:  # The rows have those already.
            continue
        if fault.at_s > problem.duration_s:
            cause = f"{fault.at_s:g} s is after the run's end at {problem.duration_s:g} s."
            raise scenario.source.error(f"faults.{index}.at_s", cause, "Make it earlier, or raise duration_s.")
        nodes = [problem.number_of(name, f"faults.{index}.nodes") for name in fault.nodes]
        if fault.kind == "recharge" and (mains := [node for node in nodes if not (capacities and capacities[node])]):
            cause = f"node {problem.names[mains[0]]} is on mains, so it has no battery to recharge."
            mend = "Remove it here, or from battery.mains." if capacities else "Add a [battery] table."
            raise scenario.source.error(f"faults.{index}.nodes", cause, mend)
        faults.append(Fault(fault.at_s, fault.kind, nodes))
    faults.sort(key=lambda fault: fault.at_s)
    problem.final_group = _final_group(problem, faults)
    setup = scenario.algorithm.set_up(problem)
    samples = setup.scaling.encode(problem.regressors, problem.value)
    configs = _configs(problem, setup, scenario.algorithm.period_ms)
    sleep, gateway = scenario.keys.sleep, scenario.keys.gateway
    if sleep or gateway:
        field = field_config(sleep, bool(gateway and gateway.held), setup.tells_when_done)
        configs = [config | {"field": field} for config in configs]
    file = None if problem.is_in_rounds else outputs_file(scenario.keys, scenario.source)
    configs = with_outputs(configs, scenario.keys, problem, setup, file)
    if file and file.path not in problem.files:
        problem.files.append(file.path)
    processing_ms = scenario.keys.network.processing
    chip = chip_time(problem, setup, configs) if processing_ms == "chip" else ChipTime.of_frames(processing_ms)
    return Plan(scenario, problem, setup, samples, faults, configs, chip, capacities, file)


def _final_group(problem: Problem, faults: list[Fault]) -> list[int]:
    """The most running nodes that links join after all faults. With nobody left, all nodes."""
    delivery = problem.history.last() if problem.link_changes else problem.delivery
    links = good_links(delivery) or good_links(delivery, math.ulp(0))
    state = NetworkState(len(problem.names), links)
    for fault in faults:
        state.apply(fault.kind, fault.nodes)
    joined = (pair for pair in links if pair not in state.cut and state.running.issuperset(pair))
    largest = groups_of(graph_of(len(problem.names), joined))[0]
    return largest if len(largest) > 1 else list(range(len(problem.names)))


def _configs(problem: Problem, setup: Setup, period_ms: int) -> list[Config]:
    count = len(problem.names)
    told: list[list[list[int]]] = [[] for _ in range(count)]
    for (poller, polled), share in sorted((problem.transition or {}).items()):
        told[poller].append([polled, int(share * ONE)])
    if problem.is_in_rounds:  # Rounds have no link protocol, and so no limit on neighbours.
        slots, beacon_ms = [count] * count, period_ms
    else:
        slots = _slots(problem, setup, [len(row) for row in told])
        beacon_ms = max(period_ms, setup.beacon_floor_ms)
    seeds = stream(problem.seed, "nodes").integers(ONE, size=count).tolist()
    configs = []
    for number in range(count):
        config: Config = {
            "id": number,
            "nodes": count,
            "seed": seeds[number],
            "module": setup.module,
            "period_ms": period_ms,
            "beacon_ms": beacon_ms,
            "neighbours_max": slots[number],
            "rank": 0,
            "told": None if problem.transition is None else told[number],
            "settings": setup.settings,
        }
        configs.append(config | setup.overrides.get(number, {}))
    return configs


def _slots(problem: Problem, setup: Setup, told_counts: list[int]) -> list[int]:
    """The size of each node's table: 32, or more for a hub on which more nodes than that depend at the start."""
    needed = told_counts
    has_table = setup.rule not in _RULES_WITHOUT_LINKS and setup.settings.get("service", True)
    if problem.transition is None and has_table and len(problem.names) > DEFAULT_SLOTS + 1:
        needed = _degrees_in_a_tree(problem)
    for name, count in zip(problem.names, needed, strict=True):
        if count > SLOTS_MAX:
            cause = f"node {name} needs {count} neighbours, but a node can have {SLOTS_MAX}."
            raise problem.source.error("network", cause, "Give its neighbours other links, or it fewer.")
    if problem.transition is not None:
        return [max(count, 1) for count in needed]
    return [min(count + _SPARE_SLOTS, SLOTS_MAX) if count > DEFAULT_SLOTS else DEFAULT_SLOTS for count in needed]


def _degrees_in_a_tree(problem: Problem) -> list[int]:
    """A depth-first tree of the good links branches only where it has to."""
    onward: dict[int, list[int]] = {}
    for a, b in sorted(good_links(problem.delivery)):
        onward.setdefault(a, []).append(b)
        onward.setdefault(b, []).append(a)
    degrees = [0] * len(problem.names)
    untried = {node: iter(others) for node, others in onward.items()}
    for root in onward:
        path = [] if degrees[root] else [root]
        while path:
            child = next((other for other in untried[path[-1]] if not degrees[other]), None)
            if child is None:
                path.pop()
            else:
                degrees[path[-1]] += 1
                degrees[child] = 1
                path.append(child)
    return degrees


def gateway_config(
    node_config: Config, run: bool | None, probes: int = 0, first_round: int = 0, first_seq: int = 0
) -> Config:
    """From any node's config, with its key."""
    nodes, sleep = node_config["nodes"], node_config["field"]["sleep"]
    return {key: node_config[key] for key in ("key", "run", "seed")} | {
        "encrypt": node_config.get("encrypt", False),
        "id": nodes,
        "nodes": nodes + 1,
        "module": GATEWAY_MODULE,
        "period_ms": max(ROUND_MS, _ROUND_MS_PER_NODE * nodes),
        "settings": {
            "run": run if run is None else int(run),
            "probes": probes,
            "round": first_round,
            "first_seq": first_seq,
            "expected": node_config.get("planned") or nodes,
            "awake_ms": sleep["awake_ms"] if sleep else 0,
        },
    }
