import networkx as nx
import numpy as np

from hubbub_host.fleets.emulated import EmulatedFleet
from hubbub_host.fleets.feeder import Feeder
from running import LOSSY, plan_of

UNIFORM = {"values": {"low": 0.0, "high": 100.0}}
GRID = {"kind": "grid", "nodes": 25, "delivery": LOSSY}


class Net:
    """An emulated network that a test steers and inspects, with no log."""

    def __init__(self, folder, network, seed=1, **tables):
        self.plan = plan_of(folder, seed=seed, network=network, measurements=UNIFORM, **tables)
        self.fleet = EmulatedFleet(self.plan)
        self.fleet.attach(None, Feeder(self.plan))
        self.emulator = self.fleet.emulator
        self.readings = self.plan.problem.value
        self.everyone = list(range(len(self.readings)))
        self.time_s = 0.0
        for node in self.everyone:
            self.fleet.start(node)

    def run_for(self, seconds):
        self.time_s += seconds
        self.fleet.advance(self.time_s)

    def algorithm(self, node):
        outer = self.emulator.stations[node].node
        return getattr(outer, "node", outer).algorithm

    def is_right(self, group=None):
        group = list(group or self.everyone)
        estimates = self.plan.setup.scaling.decode([self.algorithm(node).estimate() for node in group])
        return np.abs(estimates - self.readings[group].mean()).max() <= 1e-6 * np.ptp(self.readings)

    def stays_right(self, seconds, *groups):
        for _ in range(seconds):
            self.run_for(1)
            if not all(self.is_right(group) for group in groups or [None]):
                return False
        return True

    def frames_a_node_and_period(self, seconds):
        return sum(frame[0] > self.time_s - seconds for frame in self.emulator.channel.sent) / (
            2 * seconds * len(self.everyone)
        )

    def groups_without(self, node):
        graph = nx.Graph(list(self.plan.problem.delivery))
        graph.remove_node(node)
        return list(nx.connected_components(graph))
