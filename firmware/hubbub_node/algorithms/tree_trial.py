"""Testing a link to another tree before a settled network is disturbed for it."""

from hubbub_node.algorithms.tree_frames import NOBODY
from hubbub_node.compat import TYPE_CHECKING, const

if TYPE_CHECKING:
    from hubbub_node.algorithms.tree import Tree

_BAR_MIN = const(2)
_BAR_MAX = const(12)
_MISS_COST = const(2)  # An answer earns 1, so a score climbs on links that deliver a quarter or more both ways.
_FAILED = const(-4)
_REST_MAX_TICKS = const(64)


class Trial:
    """One link at a time is pinged until its score passes a bar or falls too low.

    Each failure raises that link's bar, or a hopeless link would pass some day by luck, and lengthens the rest
    before the next trial, or a neighbour that cannot hear us would be pinged without end.
    """

    def __init__(self, owner: "Tree") -> None:
        self._owner = owner
        self._timer = owner.node.add_timer(self._on_timer)
        self.stranger = NOBODY
        self._running = False
        self._answered = False
        self._score = 0
        self._rest = 1
        self._rest_left = 0

    def propose(self, stranger: int, invited: int) -> None:
        """This node of another tree was heard. `invited`: it pinged us, so it hears us too."""
        if self._running:
            return
        doubts = self._owner.links.doubts
        if invited or self.stranger == NOBODY or doubts[stranger] <= doubts[self.stranger]:
            self.stranger = stranger
            if invited or doubts[stranger] <= 1:
                self._rest_left = min(self._rest_left, 1)

    def cancel(self) -> None:
        self.stranger, self._running = NOBODY, False

    def tick(self) -> None:
        if self._rest_left:
            self._rest_left -= 1
        elif self.stranger != NOBODY and not self._running:
            self._running, self._score = True, 0
            self._ping()

    def passes(self, sender: int) -> bool:
        """Score an answer from another tree."""
        if sender != self.stranger or not self._running or self._answered:
            return False
        links = self._owner.links
        self._answered = True
        self._score += 1
        if self._score < min(_BAR_MIN + links.doubts[sender], _BAR_MAX):
            return False
        links.approve(sender)
        self._rest, self._rest_left = 1, 8
        self.cancel()
        return True

    def _ping(self) -> None:
        owner = self._owner
        self._answered = False
        owner.ping(self.stranger)
        owner.node.port.set_timer(self._timer, owner.node.rng.around(2 * owner.step_ms))

    def _on_timer(self) -> None:
        if not self._running:
            return
        if not self._answered:
            self._score -= _MISS_COST
        if self._score > _FAILED:
            self._ping()
            return
        self._owner.links.doubt(self.stranger, 2)
        self._rest = self._rest_left = min(2 * self._rest, _REST_MAX_TICKS)
        self.cancel()
