"""The neighbour table: who holds which slot, and the node's row of the matrix P."""

from hubbub_node.compat import TYPE_CHECKING, const, words
from hubbub_node.core.port import Config
from hubbub_node.maths.fixed import ONE

if TYPE_CHECKING:
    from hubbub_node.maths.rng import Rng

NO_SLOT = const(255)
SLOTS_MAX = const(100)  # A hello that lists them all still fits a frame.
FREE = const(-1)


class Neighbours:
    """A slot is *wanted* once this node consents to the link, and *linked* once the other end does too."""

    def __init__(self, config: Config) -> None:
        self.capacity: int = min(config["neighbours_max"], config["nodes"])
        told = config.get("told")
        self.told: dict[int, int] | None = None if told is None else dict(told)  # Neighbour: weight_q29.
        self.slot_of = bytearray(bytes((NO_SLOT,)) * config["nodes"])
        self.link_of = bytearray(self.slot_of)  # As slot_of, for linked nodes only.
        self.ids = [FREE] * self.capacity
        self.degrees = bytearray(self.capacity)
        self.weights_q29 = words(self.capacity)  # 0 where there is no link.
        self.stay_q29 = ONE  # The self-loop: all that the links leave.
        self.linked: list[int] = []  # Their numbers, the oldest link first.
        self.degree = 0
        self.span = 0  # No slot from here on has ever been used.

    def want(self, node_id: int) -> int:
        slot = self.ids.index(FREE)
        self.ids[slot], self.slot_of[node_id] = node_id, slot
        self.span = max(self.span, slot + 1)
        return slot

    def link(self, slot: int) -> None:
        self.link_of[self.ids[slot]] = slot
        self.linked.append(self.ids[slot])
        self.degree += 1
        self.reweigh()

    def release(self, slot: int) -> None:
        node_id = self.ids[slot]
        if self.link_of[node_id] == slot:
            self.linked.remove(node_id)
            self.degree -= 1
        self.ids[slot], self.slot_of[node_id], self.link_of[node_id] = FREE, NO_SLOT, NO_SLOT
        self.reweigh()

    def reweigh(self, only: int = NO_SLOT) -> None:
        """The given weights, or Metropolis's: 1 / max(degree, degree), where a degree counts the node itself.

        Those are cut to 14 bits, which halves the work of multiplying by them. P stays exactly symmetric.
        A change of one neighbour's degree concerns `only` its slot.
        """
        ids, link_of, told, stay_q29 = self.ids, self.link_of, self.told, self.stay_q29
        degree, degrees, weights_q29 = self.degree, self.degrees, self.weights_q29
        for slot in range(0 if only == NO_SLOT else only, self.span if only == NO_SLOT else only + 1):
            node_id = ids[slot]
            if node_id == FREE or link_of[node_id] != slot:
                weight_q29 = 0
            elif told is None:
                weight_q29 = (ONE >> 15) // (1 + (degree if degree > degrees[slot] else degrees[slot])) << 15
            else:
                weight_q29 = told[node_id]
            stay_q29 += weights_q29[slot] - weight_q29
            weights_q29[slot] = weight_q29
        self.stay_q29 = stay_q29

    def draw(self, rng: "Rng") -> int:
        """A slot drawn by its weight, or NO_SLOT for the self-loop."""
        rest_q29, weights_q29 = rng.below(ONE), self.weights_q29
        for slot in range(self.span):
            rest_q29 -= weights_q29[slot]
            if rest_q29 < 0:
                return slot
        return NO_SLOT

    def nth_link(self, position: int) -> int:
        """The slot of the link at this position among the links, or NO_SLOT past the last."""
        return self.link_of[self.linked[position]] if position < self.degree else NO_SLOT
