"""What the races and the campaign share: the emulator without a log, and the printing of tables."""

import gc
import heapq
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from hubbub_host.base.arrays import Floats, Pair
from hubbub_host.fleets.emulated import EmulatedFleet
from hubbub_host.fleets.feeder import Feeder, Sample
from hubbub_host.planning.load import CheckedScenario, check_scenario
from hubbub_host.planning.plan import Plan
from hubbub_host.scenario.link_changes import Change
from hubbub_host.scenario.links import GOOD_LINK
from hubbub_host.scenario.source import Source
from hubbub_node.core.node import Node

Table = dict[str, Any]
Step = tuple[float, Callable[[], None]]
PERIOD_S = 0.5
TOLERANCE = 1e-3  # Of the spread of the readings.
INTEL_LINKS = "intel-lab/connectivity.txt"
GRENOBLE_LINKS = "k7-grenoble/grenoble.k7.gz"
DATA_HELP = "a folder that holds intel-lab/ and k7-grenoble/"


def scenario_of(tables: Table) -> CheckedScenario:
    return check_scenario(tables, Source(Path("trial.toml")))


def good_graph(delivery: Mapping[Pair, float]) -> "nx.Graph[int]":
    """The links that are good both ways, and so must join their ends."""
    good = {pair for pair, chance in delivery.items() if chance >= GOOD_LINK}
    return nx.Graph(sorted((a, b) for a, b in good if a < b and (b, a) in good))


class Trial:
    """Plays a plan's readings and changes of links in time order. Nodes start switched off."""

    def __init__(self, plan: Plan) -> None:
        gc.set_threshold(200_000)  # As in a run: else the collector searches the nodes again and again.
        self.plan, self.fleet, self._feeder = plan, EmulatedFleet(plan), Feeder(plan)
        self.emulator, self.time_s = self.fleet.emulator, 0.0
        self.fleet.attach(None, self._feeder)  # type: ignore[arg-type]
        self.readings = (
            np.full(len(plan.configs), np.nan) if plan.problem.time_s is not None else plan.problem.value.copy()
        )
        links = ((time_s, partial(self._change, batch)) for time_s, batch in plan.problem.link_changes.batches())
        rows = zip(self._feeder.timed_rows(), plan.problem.value, strict=False)
        readings = ((time_s, partial(self._read, node, sample, value)) for (time_s, node, sample), value in rows)
        self._steps: Any = heapq.merge(links, readings, key=itemgetter(0))
        self._next: Step | None = next(self._steps, None)

    def start(self, nodes: Iterable[int] | None = None) -> None:
        for node in range(len(self.plan.configs)) if nodes is None else nodes:
            self.fleet.start(node)

    def run_until(self, time_s: float) -> None:
        """Afterwards the emulator holds the records and frames of this stretch alone."""
        self.emulator.records.clear()
        self.emulator.channel.sent.clear()
        while self._next and self._next[0] <= time_s:
            self.emulator.run_until(self._next[0])
            self._next[1]()
            self._next = next(self._steps, None)
        self.emulator.run_until(time_s)
        self.time_s = time_s

    def end_plan(self) -> None:
        """From now on, links and readings stay as they are."""
        self._next = None

    def set_reading(self, node: int, value: float) -> None:
        self.readings[node] = value
        sample = self.plan.setup.scaling.encode(np.empty((1, 0)), np.array([value]))[0].tolist()
        self._feeder.replace_reading(node, sample)
        self.fleet.inject(node, sample)

    def nodes(self) -> list[Node]:
        """Those that run, without the field layer around those that sleep."""
        return [getattr(node, "node", node) for node in self.emulator.running()]

    def vectors(self) -> Floats:
        """Each node's estimate as a row, in the user's units. NaN where a node is off or has none."""
        integers = np.full((len(self.plan.configs), self.plan.setup.estimate_words), np.nan)
        for node in self.nodes():
            if not node.algorithm.spoiled and (estimate := node.algorithm.estimate()) is not None:
                integers[node.id] = estimate
        return self.plan.setup.scaling.decode(integers)

    def estimates(self) -> Floats:
        return self.vectors()[:, 0]

    @property
    def airtime_s(self) -> float:
        """Of all frames so far, with retries and acknowledgements."""
        return sum(station.radio.sending_us for station in self.emulator.stations) / 1e6

    @property
    def frames(self) -> int:
        return sum(node.seq for node in self.emulator.running())

    def _change(self, changes: list[Change]) -> None:
        for _, sender, receiver, delivery in changes:
            self.emulator.set_delivery(sender, receiver, delivery)

    def _read(self, node: int, sample: Sample, value: float) -> None:
        self.readings[node] = value
        self._feeder.arrive(node)
        self.fleet.inject(node, sample)


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
