"""Pull gossip: equation (2) of Borkar, Makhijani and Sundaresan, "Gossip With Transmission Constraints"."""

from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.fixed import clamp, mul
from hubbub_node.layout import Layout
from hubbub_node.linked import LinkedAlgorithm
from hubbub_node.neighbours import NO_SLOT
from hubbub_node.request import Request

if TYPE_CHECKING:
    from hubbub_node.node import Node
    from hubbub_node.port import Config, Values

POLL = Layout("poll", 8)
ANSWER = Layout("answer", 9, "z:i known:B")

_Z_MAX = const((1 << 28) - 1)


class PullGossip(LinkedAlgorithm):
    """z_i <- z_i + a (z_j - z_i), starting at the node's first reading. Later readings cannot enter."""

    messages = (POLL, ANSWER)

    def __init__(self, node: "Node", settings: "Config") -> None:
        super().__init__(node, settings)
        self._step_q29: int = settings["step_q29"]
        self._request = Request(self)
        self._z = [0]
        self._answer = [0, 0]
        self._known = False
        self._begun = False

    def on_sample(self, sample: "Values") -> None:
        if not self._known or not (self._begun and self.neighbours.degree):
            self._z[0], self._known = clamp(sample[0], _Z_MAX), True

    def estimate(self) -> "Values | None":
        return self._z if self._known else None

    def on_period(self) -> None:
        # The limit depends on the first steps, so wait until both ends of each link agree on its weight.
        self._begun = self._begun or self.discovery.is_settled()
        if not (self._begun and self._known):
            return
        request = self._request
        if request.slot == NO_SLOT:
            request.begin(self.neighbours.draw(self.node.rng))
        if request.slot != NO_SLOT:
            self.node.send(POLL, request.next_try())

    def on_poll(self, sender: int, body: "Values") -> None:
        self._answer[0], self._answer[1] = self._z[0], int(self._known)
        self.node.send(ANSWER, sender, self._answer)

    def on_answer(self, sender: int, body: "Values") -> None:
        if self._request.is_answered_by(sender) and body[1]:
            self._z[0] += mul(clamp(body[0], _Z_MAX) - self._z[0], self._step_q29)

    def on_link(self, slot: int, up: bool) -> None:
        if not up:
            self._request.ends_with(slot)


ALGORITHM = PullGossip
