"""Adapt, then combine, as in Cattivelli and Sayed, "Diffusion LMS Strategies for Distributed Estimation", 2010.

psi_k = w_k + mu u^T (d - u w_k)
w_k = sum of a_lk psi_l, over node k and its neighbours l
"""

from hubbub_node.compat import const, load, words
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.core.records import MALFORMED
from hubbub_node.core.samples import SampleQueue
from hubbub_node.links.linked import BaseLinkedAlgorithm
from hubbub_node.links.neighbours import NO_SLOT
from hubbub_node.maths.fixed import LIMIT, clamp, mul
from hubbub_node.maths.lms import lms_update

WEIGHTS = Layout("weights", 8, "spoiled:B round:B", "w:i")

_ROUNDS = const(256)


class DiffusionLms(BaseLinkedAlgorithm):
    """Once a period a node combines the last round's psi, takes one LMS step, and broadcasts the new psi.

    Nodes have no common clock, so a psi carries its round, and one that comes early waits. To use it at once would
    count a step twice, and add noise. A node that is over a round behind skips ahead. A lost psi's weight stays with
    the node.
    """

    messages = (WEIGHTS,)

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        count: int = settings["weights"]
        self._w, self._psi = words(count), words(count)
        # For even rounds and for odd: the weighted sum of the psi heard, and last the sum of their weights.
        self._heard = words(count + 1), words(count + 1)
        self._samples = SampleQueue(node, count + 1, settings["timed"])
        self._step = words(2)
        self._step[0], self._step[1] = settings["step_q29"], settings["step_shift"]
        self._adapt = load(settings["service"]).nlms_update if "service" in settings else lms_update
        self._fields = [0, 0]
        self._round = self._late_ms = 0
        self._informed = False

    def on_sample(self, sample: Values) -> None:
        self._samples.put(sample)

    def estimate(self) -> Values | None:
        return self._w if self._informed else None

    def on_timer(self) -> None:
        """Each turn is a little late by chance. That must not add up, or neighbours would drift out of step."""
        late_ms = self.node.rng.below(1 + (self.period_ms >> 3))
        self.node.port.set_timer(self.timer, self.period_ms + late_ms - self._late_ms)
        self._late_ms = late_ms
        self.on_period()

    def on_period(self) -> None:
        w, psi, row = self._w, self._psi, self._samples.take()
        self._combine()
        for index in range(len(w)):
            w[index] = psi[index]
        if row is not None and not self.spoiled:
            self._informed = True
            if not self._adapt(psi, row, len(psi), self._step):
                self.node.saturated()
                self.spoiled = True
        if self._informed and self.neighbours.degree:
            self._fields[0], self._fields[1] = int(self.spoiled), self._round
            self.node.send(WEIGHTS, EVERYONE, self._fields, psi, len(psi))

    def on_weights(self, sender: int, body: Values) -> None:
        count, slot = len(self._w), self.neighbours.link_of[sender]
        if body[2] != count:
            self.node.count(MALFORMED)
            return
        ahead = (body[1] - self._round) % _ROUNDS
        if slot == NO_SLOT or ahead > _ROUNDS >> 1:
            return
        if ahead > 1:
            self._combine()
            if ahead > 2:
                self._combine()
            self._round = (body[1] - 1) % _ROUNDS
        self._informed = True
        self.spoiled = self.spoiled or bool(body[0])
        heard, weight_q29 = self._heard[body[1] & 1], self.neighbours.weights_q29[slot]
        if heard[count] + weight_q29 <= LIMIT + 1:
            heard[count] += weight_q29
            for index in range(count):
                heard[index] = clamp(heard[index] + mul(weight_q29, clamp(body[3 + index])))

    def _combine(self) -> None:
        """End the round."""
        psi, heard, count = self._psi, self._heard[self._round & 1], len(self._psi)
        for index in range(count):
            psi[index] = clamp(psi[index] - mul(heard[count], psi[index]) + heard[index])
            heard[index] = 0
        heard[count], self._round = 0, (self._round + 1) % _ROUNDS


ALGORITHM = DiffusionLms
