"""The conditions that the paper studies, for either rule of RL gossip: noise, delay, two hops and other references."""

from hubbub_node.algorithms.gossip.impairments import Impairments
from hubbub_node.algorithms.gossip.polling import Polling
from hubbub_node.algorithms.gossip.rl_base import REFERENCE_MAX, STATE, BaseRlGossip, weighted_difference
from hubbub_node.compat import TYPE_CHECKING, const, load, words
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.links.neighbours import NO_SLOT
from hubbub_node.maths.fixed import COUNTER_MASK, LIMIT, ONE, after, clamp, mul, newer
from hubbub_node.maths.running_mean import RunningMean

if TYPE_CHECKING:
    from hubbub_node.algorithms.gossip.local_reference import LocalReference
    from hubbub_node.algorithms.gossip.mean_reference import MeanReference

_FIELDS = "y:i reference:i beat:i relayed:i changes:i mean:i"
_VECTOR_AT = const(7)


class RlVariations(BaseRlGossip):
    """It has no rule of its own. Where the reference is noisy, the estimate is the reference's mean over time.

    Frames carry a count of changed readings and links, so that all nodes know when that mean is out of date.
    """

    messages = tuple(Layout(plain.name, plain.kind, _FIELDS, "part:i") for plain in BaseRlGossip.messages)  # type: ignore[assignment]

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        self.polling = Polling(self, settings)
        self.impairments = Impairments(node, settings)
        self._two_hop_q29: int = settings["two_hop_q29"]
        self._relayed = words(self.neighbours.capacity)
        self._offset: LocalReference | MeanReference | None = None
        if settings["reference_module"]:
            self._offset = load(settings["reference_module"]).REFERENCE(self, settings)
        self._least_memory: int = settings["least_memory"]  # In updates; 0 for no averaging.
        self._recent = RunningMean(3)
        self._overall = RunningMean(1)
        self._changes = 0
        self._state = [0] * 6
        self._columns = [0] * settings["columns"]

    def on_sample(self, sample: Values) -> None:
        before = self.reading
        super().on_sample(sample)
        if self.reading != before:
            self._note_change(after(self._changes))

    def estimate(self) -> Values | None:
        columns = self._columns
        columns[0] = self._smoothed()
        if len(columns) > 1:
            columns[1], columns[2] = self._overall.mean if self._overall.count else self.reference, self.reference
        return columns if self.has_answer() else None

    def self_loop_q29(self) -> int:
        stay_q29 = self.neighbours.stay_q29
        return stay_q29 - mul(self._two_hop_q29, mul(stay_q29, ONE - stay_q29))

    def pull_of_neighbours(self) -> int:
        first, neighbours = super().pull_of_neighbours(), self.neighbours
        if not self._two_hop_q29:
            return first
        second = weighted_difference(self._relayed, neighbours.weights_q29, neighbours.span, self.y)
        return first + mul(clamp(second + mul(first, neighbours.stay_q29) - first), self._two_hop_q29)

    def to_relay(self) -> int:
        """(P y)_i, for a neighbour's second hop."""
        return (self.y + super().pull_of_neighbours()) & LIMIT

    def feed_back(self, step: int) -> None:
        if self._offset is None:
            super().feed_back(step)
        else:
            self._offset.feed_back(step)
            self._beat = 1  # With these references it only shows that the node has begun.
        self._recent.add(self.reference)
        if len(self._columns) > 1:
            self._overall.add(self.reference)

    def send_state(self, layout: Layout, receiver: int) -> None:
        state = self._state
        state[0], state[1], state[2] = self.impairments.delayed(self.y), self.reference, self._beat
        state[3], state[4], state[5] = self.to_relay() if self._two_hop_q29 else 0, self._changes, self._smoothed()
        carried = () if self._offset is None else self._offset.carried
        self.node.send(self.messages[layout.kind - STATE.kind], receiver, state, carried, len(carried))

    def on_state(self, sender: int, body: Values) -> None:
        slot = self._link_of[sender]
        if slot == NO_SLOT:
            return
        if newer(body[2], self._beat) if self._offset is None else self._listening and body[2]:
            self._follow(body)
        if self._offset is not None:
            self._offset.hear(slot, body, _VECTOR_AT)
        self._heard[slot] = self.impairments.noisy(body[0])
        if self._two_hop_q29:
            self._relayed[slot] = self.impairments.noisy(body[3])
        if body[4] != self._changes and newer(body[4], self._changes):
            self._note_change(body[4] & COUNTER_MASK)

    def on_poll(self, sender: int, body: Values) -> None:
        # A node that is seldom polled has few samples of the reference, so the two ends pool their means.
        if self._link_of[sender] != NO_SLOT:
            self._recent.mean = (self._recent.mean + clamp(body[5], REFERENCE_MAX) + (self.y & 1)) >> 1
        super().on_poll(sender, body)

    def on_answer(self, sender: int, body: Values) -> None:
        if self._link_of[sender] != NO_SLOT:
            self._recent.mean = clamp(body[5], REFERENCE_MAX)
        self.on_state(sender, body)

    def on_link(self, slot: int, up: bool) -> None:
        super().on_link(slot, up)
        self._start_link(slot)
        self._note_change(after(self._changes))
        if not up:
            self.polling.ends_with(slot)
        if not self.neighbours.degree:
            self._recent.shorten(0)

    def join_at(self, y: int) -> None:
        super().join_at(y)
        self.polling.forget()
        self.impairments.forget()
        for slot in range(self.neighbours.span):
            self._start_link(slot)

    def _smoothed(self) -> int:
        return self._recent.mean if self._least_memory and self._recent.count else self.reference

    def _start_link(self, slot: int) -> None:
        self._relayed[slot] = self.y
        if self._offset is not None:
            self._offset.on_link(slot)

    def _note_change(self, changes: int) -> None:
        self._changes = changes
        self._recent.shorten(self._least_memory)
