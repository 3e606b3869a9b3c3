"""Relaxed ADMM, which `diffusion-lms` runs when no step is given. Each local minimum is taken by two gradient steps.

Bastianello, Carli, Schenato and Todescato, "Asynchronous Distributed Optimization Over Lossy Networks via Relaxed
ADMM", 2021.
"""

from hubbub_node.algorithms.regression.conditioning import CONDITIONING_FRAMES, Conditioner
from hubbub_node.compat import const, ptr32, words
from hubbub_node.core.frames import BODY_BYTES_MAX, EVERYONE
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.core.records import MALFORMED
from hubbub_node.links.linked import BaseLinkedAlgorithm
from hubbub_node.links.neighbours import NO_SLOT
from hubbub_node.maths.basis import HEIGHT, NODES, RMS_BITS, ROWS
from hubbub_node.maths.fixed import LIMIT, clamp, divide, halved, mul
from hubbub_node.maths.gradient import set_gradient
from hubbub_node.maths.moments import Moments

# The version of the basis; then for each of some neighbours, its number and an anchor.
OFFERS = Layout("offers", 8, "version_high:H version_low:B", "word:i")

_STEPS = const(2)
_FIRST_STEPS = const(12)
_MOMENT_MAX = const(1 << 28)
_PULL_MAX = const(1 << 27)
_SPARE_BITS = const(6)  # An anchor lies further out than w, by as much as its link has to pull.
_WILD_ABOVE = const(1 << 24)  # Twice the weight that would explain all the values' variance.


class DiffusionAdmm(BaseLinkedAlgorithm):
    """Unlike diffusion LMS, which only settles near the least-squares fit, this reaches it.

    Each link has an auxiliary vector at either end, its anchor. A node steps toward the minimum of its squared
    errors plus the pull of its anchors, and offers each neighbour that link's anchor mirrored about w.
    At rest all w agree and a link's two pulls cancel, which leaves the least-squares fit of all rows. Loss only
    delays that, and a link that is gone leaves nothing behind.
    """

    messages = (OFFERS,)
    service_messages = CONDITIONING_FRAMES  # Host only.

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        count: int = settings["weights"]
        self._w = words(count)
        self._conditioner = Conditioner(self, settings, _SPARE_BITS)
        self._moments = Moments(self._conditioner.basis.sums, count)
        self._estimate = words(count + 2)
        self._fields = [0, 0]
        self._pull = self._shift = 0  # The pull of all a node's links together, over 2 ** shift.
        self._anchors = [words(count) for _ in range(self.neighbours.capacity)]
        self._anchored = bytearray(self.neighbours.capacity)
        self._gradient = words(count)
        self._anchor_sum = words(count)
        self._offers = words((BODY_BYTES_MAX - OFFERS.fixed_bytes) // OFFERS.item_bytes)
        self._next_slot = 0
        self._informed = False

    def on_sample(self, sample: Values) -> None:
        self._conditioner.add(sample)
        self._moments.shift = -1

    def on_elected(self) -> None:
        self._conditioner.on_elected()

    def vectors(self) -> list[ptr32]:
        return [self._w] + [self._anchors[slot] for slot in range(self.neighbours.span) if self._anchored[slot]]

    def on_basis(self) -> None:
        """Agreement spreads fastest when the links' pull, over a node's curvature, is about half the network's width.

        The wave that found the basis also counted the rows and the nodes, and its tree is about that width high.
        """
        group, version, w = self._conditioner.basis.group, self._conditioner.version, self._w
        whole = (max(group[ROWS], 1) * max(group[HEIGHT], 2) << 2 * RMS_BITS - 1) // group[NODES]
        is_wild = max(max(w), -min(w)) > _WILD_ABOVE  # The old fit is worse on the new rows than none at all.
        if is_wild:
            self._anchored = bytearray(len(self._anchored))
            for index in range(len(w)):
                w[index] = 0
        for anchor in self.vectors():  # Each link goes on pulling as hard as it did.
            for index in range(len(w)):
                anchor[index] = clamp(w[index] + ((anchor[index] - w[index]) * self._pull << self._shift) // whole)
        self._pull, self._shift, self._moments.shift = whole, 0, -1
        while self._pull > _PULL_MAX:
            self._pull, self._shift = self._pull >> 1, self._shift + 1
        self._fields[0], self._fields[1] = version >> 8, version & 255
        if is_wild or not self._informed:  # The links would slow the long way from 0 to near the node's own fit.
            self._adapt(_FIRST_STEPS)

    def on_link(self, slot: int, up: bool) -> None:
        self._anchored[slot] = 0

    def estimate(self) -> Values | None:
        return self._estimate if self._informed else None

    def on_period(self) -> None:
        basis = self._conditioner.basis
        if not self._conditioner.version or not (basis.rows or any(self._anchored)):
            return
        self.spoiled, self._informed = False, True
        self._adapt(_STEPS)
        self._offer()
        basis.write_estimate(self._w, self._estimate)
        if self.spoiled:
            self.node.saturated()

    def on_offers(self, sender: int, body: Values) -> None:
        count, slot = len(self._w), self.neighbours.link_of[sender]
        if body[2] % (count + 1):
            self.node.count(MALFORMED)
            return
        if slot == NO_SLOT:
            return
        version = body[0] << 8 | body[1]
        if version != self._conditioner.version or not version:
            self._conditioner.hear(sender, version)
            return
        at, end, own_id = 3, 3 + body[2], self.node.id
        while at < end and body[at] != own_id:
            at += count + 1
        if at < end:
            anchor = self._anchors[slot]
            for index in range(count):
                old = anchor[index] if self._anchored[slot] else self._w[index]
                offer = clamp(body[at + 1 + index])
                anchor[index] = offer + halved(old - offer, 2)
            self._anchored[slot] = 1

    def _adapt(self, steps: int) -> None:
        count, w = len(self._w), self._w
        moments, neighbours = self._moments, self.neighbours
        moments.scale(max(self._shift, moments.shift), _MOMENT_MAX // count)
        pull, anchor_sum, pull_sum = self._pull >> min(moments.shift - self._shift, 30), self._anchor_sum, 0
        for index in range(count):
            anchor_sum[index] = 0
        for slot in range(neighbours.span):
            if self._anchored[slot]:
                link_pull = pull // (1 + max(neighbours.degree, neighbours.degrees[slot]))
                pull_sum += link_pull
                for index in range(count):
                    anchor_sum[index] += mul(link_pull, self._anchors[slot][index])
        for _ in range(steps):
            curvature = set_gradient(moments.matrix, w, self._gradient, count) + pull_sum
            for index in range(count if curvature > 0 else 0):
                slope = self._gradient[index] + mul(pull_sum, w[index]) - anchor_sum[index]
                w[index] = self._checked(w[index] - divide(slope, curvature))

    def _offer(self) -> None:
        count, w = len(self._w), self._w
        offers, neighbours = self._offers, self.neighbours
        at = 0
        for _ in range(neighbours.span):
            if at + count >= len(offers):
                break
            slot = self._next_slot = (self._next_slot + 1) % neighbours.span
            if neighbours.ids[slot] in neighbours.linked:
                anchor = self._anchors[slot] if self._anchored[slot] else w
                offers[at] = neighbours.ids[slot]
                for index in range(count):
                    offers[at + 1 + index] = self._checked(w[index] + self._checked(w[index] - anchor[index]))
                at += count + 1
        if at:
            self.node.send(OFFERS, EVERYONE, self._fields, offers, at)

    def _checked(self, value: int) -> int:
        if not -LIMIT < value < LIMIT:
            self.spoiled = True
        return clamp(value)


ALGORITHM = DiffusionAdmm
