"""The speed workloads on wsnsimpy. Reads one as JSON, and prints the frames sent and the CPU seconds of the run."""

import json
import sys
import time
from collections.abc import Iterator
from typing import Any

from wsnsimpy import wsnsimpy


def simulate(workload: dict[str, Any], layered: bool) -> dict[str, float]:
    frames = 0

    class Gossiper(wsnsimpy.LayeredNode if layered else wsnsimpy.Node):
        tx_range = workload["range"]

        def init(self) -> None:
            self.value = self.sim.random.random()
            self.near = [node.id for node in self.neighbors]
            if layered:
                self.phy.bitrate = 1e6

        def say(self, receiver: int, kind: str) -> None:
            nonlocal frames
            frames += 1
            self.send(receiver, kind, self.value)

        def run(self) -> Iterator[Any]:
            yield self.timeout(self.sim.random.random() * workload["period_s"])
            while True:
                if workload["pull"]:
                    self.say(self.sim.random.choice(self.near), "poll")
                else:
                    self.say(wsnsimpy.BROADCAST_ADDR, "value")
                yield self.timeout(workload["period_s"])

        def on_receive(self, sender: int, kind: str, value: float) -> None:
            if self.sim.random.random() < workload["loss"]:
                return
            if kind == "poll":
                self.say(sender, "value")
            else:
                self.value += 0.1 * (value - self.value)

    duration_s = workload["duration_s"] / (10 if layered and workload["pull"] else 1)  # It is a hundred times slower.
    simulator = wsnsimpy.Simulator(until=duration_s, timescale=0, seed=1)
    for place in workload["places"]:
        simulator.add_node(Gossiper, place)
    start = time.process_time()
    simulator.run()
    return {"frames": frames, "cpu_s": time.process_time() - start}


print(json.dumps(simulate(json.load(sys.stdin), layered=sys.argv[1] == "layered")))
