"""RL gossip with a given step: equation (8) of "Gossip With Transmission Constraints", with +x_i for its -x_i."""

from hubbub_node.algorithms.rl_gossip import HALF_TURN, POLL, STATE, RlGossip
from hubbub_node.compat import TYPE_CHECKING
from hubbub_node.fixed import LIMIT, mul
from hubbub_node.frames import EVERYONE
from hubbub_node.neighbours import NO_SLOT
from hubbub_node.request import Request
from hubbub_node.running_mean import RunningMean

if TYPE_CHECKING:
    from hubbub_node.node import Node
    from hubbub_node.port import Config, Values


class PaperRlGossip(RlGossip):
    """y_i <- y_i + a (y_j - y_i + x_i - y_ref): for one drawn j when pulling, else for the weighted sum of all."""

    def __init__(self, node: "Node", settings: "Config") -> None:
        super().__init__(node, settings)
        self._step_q29: int = settings["step_q29"]
        self._request = Request(self)
        self._average = RunningMean(3)
        self._averaging = False
        self._diverged = False

    def estimate(self) -> "Values | None":
        estimate = super().estimate()
        if estimate is not None and self._averaging:
            self._estimate[0] = self._average.mean
        return estimate

    def exchange(self) -> None:
        request = self._request
        if not self.pulls:
            self._update(self.pull_of_neighbours())
            self.tell(STATE, EVERYONE)
            return
        if request.slot == NO_SLOT:
            request.begin(self.neighbours.draw(self.node.rng))
        if request.slot == NO_SLOT:
            self._update(0)
        else:
            self.tell(POLL, request.next_try())

    def on_answer(self, sender: int, body: "Values") -> None:
        self.on_state(sender, body)
        if self._request.is_answered_by(sender):
            self._update((((body[0] & LIMIT) - self.y + HALF_TURN) & LIMIT) - HALF_TURN)

    def on_link(self, slot: int, up: bool) -> None:
        super().on_link(slot, up)
        if not up:
            self._request.ends_with(slot)
            self._average, self._averaging = RunningMean(3), False  # The group, and so the answer, may have changed.

    def _update(self, pull: int) -> None:
        self.move(mul(self.residual(pull), self._step_q29))
        self.spoiled = self._diverged = self._diverged or self.spoiled  # Once clipped, it is not the paper's recursion.
        self._average.add(self.reference)
        self._averaging = True


ALGORITHM = PaperRlGossip
