"""What every rule of RL gossip shares: the values y, the reference, and the frames that carry them."""

from hubbub_node.compat import const, micropython, ptr32, words
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.links.linked import BaseLinkedAlgorithm
from hubbub_node.maths.fixed import COUNTER_MASK, LIMIT, NO_READING, after, clamp

_FIELDS = "y:i reference:i beat:i news:B"
STATE = Layout("state", 8, _FIELDS)
POLL = Layout("poll", 9, _FIELDS)
ANSWER = Layout("answer", 10, _FIELDS)

HALF_TURN = const(1 << 28)
REFERENCE_MAX = const((1 << 27) - 1)  # Readings stay within a quarter of this, which leaves room to overshoot.
_LISTEN_PERIODS = const(3)
_RANK_FOR_A_READING = const(2)  # More than the rank of a node that the scenario names as reference.


class BaseRlGossip(BaseLinkedAlgorithm):
    """Solves the Poisson equation (7). A subclass gives the rule by which y moves, in `exchange`.

    The paper's y_i is `y`, its x_i is `reading`, its p(i, j) are the neighbours' weights, and its y_i0 is `reference`,
    which tends to the mean. The leader adds each change of its y, over `feedback_divisor`, to the reference. With a
    divisor of 1, as in the paper's rule, that is the leader's y up to a constant, and a new leader can carry on
    without a jump. Only differences of y matter, so y wraps at 2**29.
    """

    messages = (STATE, POLL, ANSWER)

    def __init__(self, node: Node, settings: Config) -> None:
        self.pulls: bool = settings["exchange"] == "pull"
        if not self.pulls and node.config["period_ms"] <= node.config["beacon_ms"]:
            self.patience = 8  # Neighbours are heard at every beacon.
        super().__init__(node, settings)
        self.feedback_divisor: int = settings["feedback_divisor"]
        self.reading: int | None = None
        self.y = 0
        self.reference = 0
        self._beat = 0  # Counts the leaders' updates, so that the newest reference wins.
        self._unfed = 0  # What dividing the leader's changes has left over.
        self._listening = _LISTEN_PERIODS
        self._heard = words(self.neighbours.capacity)
        self._link_of = self.neighbours.link_of

    def on_sample(self, sample: Values) -> None:
        if sample[0] == NO_READING:
            self._drop_reading()
            return
        if self.reading is None:  # A leader without one would feel its own feedback only late, and overshoot.
            self.election.own_rank += _RANK_FOR_A_READING
            self.discovery.hear_election(self.election.epoch, self.election.own_rank, self.node.id)
        self.reading = clamp(sample[0], REFERENCE_MAX)
        if not self.neighbours.degree:
            self.reference = self.reading

    def _drop_reading(self) -> None:
        election = self.election
        if self.reading is not None:
            self.reading = None
            election.own_rank -= _RANK_FOR_A_READING
            if election.leader == self.node.id:
                self.discovery.hear_election(election.epoch + 1, election.own_rank, self.node.id)

    def has_answer(self) -> bool:
        """A node without a reading has its group's, if the leader has a reading."""
        return self.reading is not None or (self.election.rank >= _RANK_FOR_A_READING and not self._listening)

    def on_period(self) -> None:
        neighbours = self.neighbours
        if not neighbours.degree:
            return
        if self._listening:  # A newcomer first listens for a y to start from: its own could be any distance away.
            self._listening -= 1
            return
        self.exchange()

    def exchange(self) -> None:
        """Once a period: update y, and send it or poll a neighbour."""
        raise NotImplementedError

    def self_loop_q29(self) -> int:
        return self.neighbours.stay_q29

    def pull_of_neighbours(self) -> int:
        """sum_j p(i, j) (y_j - y_i), with each neighbour's last y."""
        return weighted_difference(self._heard, self.neighbours.weights_q29, self.neighbours.span, self.y)

    def move(self, change: int) -> None:
        self.y = (self.y + change) & LIMIT
        self.feed_back(change)
        self.spoiled = not -REFERENCE_MAX < self.reference < REFERENCE_MAX
        if self.spoiled:
            self.node.saturated()

    def feed_back(self, change: int) -> None:
        if self.election.leader == self.node.id:
            self.reference = clamp(self.reference + self.share_of(change), REFERENCE_MAX)
            self._beat = after(self._beat)

    def share_of(self, change: int) -> int:
        total = self._unfed + change
        self._unfed = total % self.feedback_divisor
        return total // self.feedback_divisor

    def send_state(self, layout: Layout, receiver: int) -> None:
        raise NotImplementedError

    def on_state(self, sender: int, body: Values) -> None:
        raise NotImplementedError

    def on_poll(self, sender: int, body: Values) -> None:
        self.on_state(sender, body)
        if not self._listening:
            self.send_state(ANSWER, sender)

    def on_answer(self, sender: int, body: Values) -> None:
        self.on_state(sender, body)

    def on_link(self, slot: int, up: bool) -> None:
        self._heard[slot] = self.y  # It pulls neither way until a frame comes from it.
        if not self.neighbours.degree:
            self._listening, self.spoiled = _LISTEN_PERIODS, False
            if self.reading is not None:
                self.reference = self.reading

    def _follow(self, body: Values) -> None:
        self.reference, self._beat = clamp(body[1], REFERENCE_MAX), body[2] & COUNTER_MASK
        if self._listening:
            self.join_at(body[0] & LIMIT)

    def join_at(self, y: int) -> None:
        self._listening, self.y = 0, y
        for slot in range(self.neighbours.span):
            self._heard[slot] = y


_LIMIT = const((1 << 29) - 1)


@micropython.viper
def weighted_difference(values: ptr32, weights_q29: ptr32, count: int, own: int) -> int:
    """The sum of weight * (value - own), each difference taken the short way round a circle of 2**29.

    The weights sum to ONE at most, so the result is within +/-2**28.
    """
    high = middle = 0
    low = 16
    turn = HALF_TURN - own
    for index in range(count):
        difference = ((values[index] + turn) & _LIMIT) - HALF_TURN
        weight = weights_q29[index]
        weight_high = weight >> 15
        high += (difference >> 15) * weight_high
        middle += (difference & 0x7FFF) * weight_high
        if weight & 0x7FFF:
            weight &= 0x7FFF
            low += ((difference >> 15) * weight + ((difference & 0x7FFF) * weight >> 15) + 256) >> 9
    return 2 * high + ((low + (middle >> 9)) >> 5)
