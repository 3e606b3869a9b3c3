"""Flow Updating: a node's share is its reading less the flows on its links.

Jesus, Baquero and Almeida, "Fault-Tolerant Aggregation by Flow Updating".
"""

from array import array

from hubbub_node.compat import const, words
from hubbub_node.core.algorithm import BaseAlgorithm
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.links.peers import LINKED, NUMBER, Peers
from hubbub_node.maths.fixed import NO_READING, clamp

FLOWS = Layout("flows", 8, "estimate:i", "entry:H")  # Three items a neighbour: its entry, and a flow in two halves.
_ITEMS_MAX = const(3 * 37)
_FLOW_MAX = const((1 << 28) - 1)


class FlowUpdating(BaseAlgorithm):
    """Each period a node averages its share with its neighbours' estimates, and sets each flow so that the
    neighbour would hold that average. A neighbour that hears the flow takes its negative, so loss only delays."""

    messages = (FLOWS,)

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        self.peers = Peers(node)
        self.reading: int | None = None
        self._flows = words(node.config["nodes"])
        self._estimates = words(node.config["nodes"])
        self._items = array("H", bytes(2 * _ITEMS_MAX))
        self._estimate = [0]

    def on_sample(self, sample: Values) -> None:
        self.reading = None if sample[0] == NO_READING else clamp(sample[0], _FLOW_MAX)
        if self.reading is not None and not self.peers.degree:
            self._estimate[0] = self.reading

    def estimate(self) -> Values | None:
        return None if self.reading is None and not self.peers.degree else self._estimate

    def on_period(self) -> None:
        peers, items = self.peers, self._items
        peers.tick()
        self._average()
        used = peers.write_entries(items, 3, True)
        for index in range(0, used, 3):
            peer = items[index] & NUMBER
            flow = _FLOW_MAX + (self._flows[peer] if peers.states[peer] & LINKED else 0)
            items[index + 1], items[index + 2] = flow >> 15, flow & 0x7FFF
        self.node.send(FLOWS, EVERYONE, self._estimate, items, used)

    def on_flows(self, sender: int, body: Values) -> None:
        peers, own_id = self.peers, self.node.id
        peers.hear(sender)
        for index in range(FLOWS.vector_at, FLOWS.vector_at + body[1] - 2, 3):
            if body[index] & NUMBER == own_id:
                peers.hear_entry(sender, body[index])
                if peers.states[sender] & LINKED:
                    self._flows[sender] = _FLOW_MAX - ((body[index + 1] & 0x3FFF) << 15 | body[index + 2] & 0x7FFF)
                    self._estimates[sender] = clamp(body[0], _FLOW_MAX)

    def _average(self) -> None:
        """A node that has no reading aims at a share of nothing, and so only relays."""
        peers, flows, estimates = self.peers, self._flows, self._estimates
        old = self._estimate[0]
        count = peers.degree + (0 if self.reading is None else 1)
        if not count:
            return
        surplus = 0 if self.reading is None else self.reading - old  # Taken from the old estimate, to stay small.
        for index in range(peers.heard):
            peer = peers.ids[index]
            if peers.states[peer] & LINKED:
                surplus = clamp(clamp(surplus - flows[peer]) + estimates[peer] - old)
        new = self._estimate[0] = clamp(old + (surplus + (count >> 1)) // count, _FLOW_MAX)
        for index in range(peers.heard):
            peer = peers.ids[index]
            if peers.states[peer] & LINKED:
                flows[peer], estimates[peer] = clamp(flows[peer] + new - estimates[peer], _FLOW_MAX), new


ALGORITHM = FlowUpdating
