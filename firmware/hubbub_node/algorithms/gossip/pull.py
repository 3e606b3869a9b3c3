"""Pull gossip: equation (2) of Borkar, Makhijani and Sundaresan, "Gossip With Transmission Constraints"."""

from hubbub_node.algorithms.gossip.polling import Polling
from hubbub_node.algorithms.gossip.steps import Steps
from hubbub_node.compat import const
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.links.linked import BaseLinkedAlgorithm
from hubbub_node.maths.fixed import NO_READING, clamp

POLL = Layout("poll", 8)
ANSWER = Layout("answer", 9, "z:i relayed:i known:B")  # 0 without a z, else 1 + the times that the step has risen.

# The limit depends on the first steps, so all nodes take them together, once the links have their weights.
WAITING_BEACONS = const(20)
_Z_MAX = const((1 << 27) - 1)
_OWED_MAX = const(16)


class PullGossip(BaseLinkedAlgorithm):
    """z_i <- z_i + a (z_j - z_i), starting at the node's reading. Later readings cannot enter.

    The paper's x_i(n) is `z`, and j is drawn by p(i, j). A node that updates seldom weighs more in the limit, so
    each node catches up on the updates that loss has held back.
    """

    messages = (POLL, ANSWER)

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        self._steps = Steps(settings)
        self._polling = Polling(self, settings)
        self._relays = settings["two_hop_q29"] > 0
        self.z = 0
        self._columns = [0]
        self._answer = [0, 0, 0]
        self._known = False
        self._begun = False
        self._owed = self._waited_ms = 0

    def start(self) -> None:
        super().start()
        self._waited_ms = WAITING_BEACONS * self.discovery.beacon_ms
        self.node.port.set_timer(self.timer, self._waited_ms + self.node.rng.below(self.period_ms))

    def on_sample(self, sample: Values) -> None:
        if not (self._known and self._begun and self.neighbours.degree):
            if sample[0] == NO_READING:
                self._known = False
            else:
                self.begin_at(clamp(sample[0], _Z_MAX - 1))

    def begin_at(self, z: int) -> None:
        self.z, self._known = z, True
        self._polling.forget()

    def estimate(self) -> Values | None:
        self._columns[0] = self.z
        return self._columns if self._known else None

    def on_period(self) -> None:
        rest_ms = WAITING_BEACONS * self.discovery.beacon_ms - self._waited_ms
        if rest_ms and not self._begun:  # The nodes have turned out to be crowded, and links take longer.
            self._waited_ms += rest_ms
            self.node.port.set_timer(self.timer, rest_ms)
            return
        self._begun = True
        if self._known:
            self._owed = min(self._owed + 1, _OWED_MAX)
            self._pull()

    def on_poll(self, sender: int, body: Values) -> None:
        answer = self._answer
        answer[0], answer[1] = self.to_send(), self._polling.to_relay(self.z)
        answer[2] = 1 + self._steps.rises if self._known else 0
        self.node.send(ANSWER, sender, answer)

    def on_answer(self, sender: int, body: Values) -> None:
        if not self._polling.is_answered_by(sender):
            return
        if body[2]:
            self._steps.rise_to(body[2] - 2)  # A newcomer with a smaller step would outweigh the others.
            self.update(self.received(body[0]), self.received(body[1]) if self._relays else 0)
        else:
            self.update(self.z, self.z)
        self._pull()

    def on_link(self, slot: int, up: bool) -> None:
        if not up:
            self._polling.ends_with(slot)

    def to_send(self) -> int:
        return self.z

    def received(self, value: int) -> int:
        return value

    def _pull(self) -> None:
        while self._owed:
            if self._polling.draw():
                self.node.send(POLL, self._polling.next_try())
                return
            self.update(self.z, self._polling.to_relay(self.z))

    def update(self, value: int, relayed: int) -> None:
        self._owed -= 1
        difference = self._polling.difference(self.z, value, relayed)  # z_j - z_i
        self.z = clamp(self.z + self._steps.scale(difference), _Z_MAX)  # Equation (2).
        if not -_Z_MAX < self.z < _Z_MAX:
            self.spoiled = True
            self.node.saturated()


ALGORITHM = PullGossip
