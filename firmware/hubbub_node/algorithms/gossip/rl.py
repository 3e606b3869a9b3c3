"""RL gossip's default, for a scenario that gives no step. It has the fixed point of equation (8), and is faster."""

from hubbub_node.algorithms.gossip.rl_base import POLL, STATE, BaseRlGossip
from hubbub_node.compat import const
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.links.election import STABLE_BEACONS
from hubbub_node.links.neighbours import NO_SLOT
from hubbub_node.maths.fixed import COUNTER_MASK, LIMIT, ONE, clamp, divide, mul

_NEWS_PERIODS = const(32)
_STILL_PERIODS = const(32)
# y is still while its steps are no more than rounding makes, or tiny beside the reading's distance from the mean.
_STILL_STEP = const(8)
_STILL_BITS = const(11)
_STALE_PERIODS = const(3)


class Relaxation:
    """y_i <- y_i + g_i (sum_j p(i, j) (y_j - y_i) + x_i - y_i0), where each node picks its own gain g_i."""

    def __init__(self, gossip: BaseRlGossip, settings: Config) -> None:
        self._gossip = gossip
        self._relaxation_q27: int = settings["relaxation_q27"]
        self._hurries: bool = settings["hurries"]
        self._trend = 0  # A moving mean of the steps,
        self._swing = 0  # and of their sizes.
        self._turn = 0
        self._stay_q29 = -1
        self._gain_q27 = 0

    def next_step(self) -> int:
        gossip = self._gossip
        pull = gossip.pull_of_neighbours()  # A node that has no reading yet only relays.
        step = self.scale(pull if gossip.reading is None else clamp(pull + gossip.reading - gossip.reference))
        if self._hurries:
            # Over-relax, but only while y creeps one way: with late frames, it would keep a swing going.
            self._trend += (step - self._trend) >> 3
            self._swing += (abs(step) - self._swing) >> 3
            if abs(self._trend) > self._swing >> 1:
                step = clamp(step + (step >> 1))
        return step

    def scale(self, residual: int) -> int:
        """The residual times g_i."""
        gossip = self._gossip
        if gossip.neighbours.stay_q29 != self._stay_q29:
            # The answer does not depend on a node's rate, so each makes up for its self-loop, threefold at most.
            self._stay_q29 = gossip.neighbours.stay_q29
            self._gain_q27 = divide(self._relaxation_q27, max(ONE - gossip.self_loop_q29(), ONE // 3))
        return mul(4 * clamp(residual, LIMIT >> 2), self._gain_q27)

    def next_to_poll(self) -> int:
        """The neighbours take turns."""
        neighbours = self._gossip.neighbours
        self._turn = (self._turn + 1) % neighbours.degree
        return neighbours.linked[self._turn]


class RlGossip(BaseRlGossip):
    """A link that comes or goes moves y, and so the reference for a while, though the mean stays as it was.

    So the estimate follows the reference only on *news* of a changed reading or group, or while y is still. News
    travels in the frames and fades by the period, but each node that has it renews it for as long as its own y moves.
    """

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        self._rule = Relaxation(self, settings)
        self._news = _NEWS_PERIODS
        self._still = 0
        self._kept_beat = 0
        self._stale = 0  # Periods without a new reference.
        self._state = [0, 0, 0, 0]
        self._estimate = [0]

    def on_sample(self, sample: Values) -> None:
        before = self.reading
        super().on_sample(sample)
        if self.reading != before:
            self._news = _NEWS_PERIODS

    def estimate(self) -> Values | None:
        if self._news:
            self._estimate[0] = self.reference
        return self._estimate if self.has_answer() else None

    def exchange(self) -> None:
        step = self._rule.next_step()
        self.move(step)
        if self.discovery.judge.lenience:
            self._keep_flows(step)
        if abs(step) >= _STILL_STEP + (abs((self.reading or 0) - self.reference) >> _STILL_BITS):
            self._still = 0
        elif self._still < _STILL_PERIODS:
            self._still += 1
        if self._news or self._still == _STILL_PERIODS:
            self._estimate[0] = self.reference
        if self.election.age_beacons < STABLE_BEACONS or (self._news and not self._still):
            self._news = _NEWS_PERIODS
        elif self._news:
            self._news -= 1
        if self.pulls:
            self.send_state(POLL, self._rule.next_to_poll())
        else:
            self.send_state(STATE, EVERYONE)

    def _keep_flows(self, step: int) -> None:
        """All y move together when the mean does, so the last y of a silent neighbour would hold this one back.

        A node that hears nobody, or no new reference, must be held back: nothing else would stop its y.
        """
        self._stale = min(self._stale + 1, _STALE_PERIODS) if self._kept_beat == self._beat else 0
        self._kept_beat = self._beat
        if self._stale == _STALE_PERIODS:
            return
        silences, linked = self.discovery.judge.silences, self.neighbours.linked
        for node_id in linked:
            if silences[node_id] <= 1:
                break
        else:
            return
        for node_id in linked:
            if silences[node_id] > 1:
                slot = self._link_of[node_id]
                self._heard[slot] = (self._heard[slot] & LIMIT) + step & LIMIT

    def send_state(self, layout: Layout, receiver: int) -> None:
        state = self._state
        state[0], state[1], state[2] = self.y, self.reference, self._beat
        state[3] = self._news
        self.node.send(layout, receiver, state)

    def on_state(self, sender: int, body: Values) -> None:
        slot = self._link_of[sender]
        if slot != NO_SLOT:
            self._heard[slot] = body[0]
            if body[3] and body[3] > self._news:
                self._news = body[3] - 1
            # fixed.newer, spelled out on the hottest path.
            if body[2] != self._beat and 0 < (body[2] - self._beat) & COUNTER_MASK < ONE:
                self._follow(body)

    def on_link(self, slot: int, up: bool) -> None:
        super().on_link(slot, up)
        if not self.neighbours.degree:
            self._news = _NEWS_PERIODS


ALGORITHM = RlGossip
