"""Whether a node agrees with those that it hears. Algorithms' frames need not show that, so each announces its own."""

from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Values
from hubbub_node.maths.fixed import COUNTER_MASK

if TYPE_CHECKING:
    from hubbub_node.outputs.control import Outputs

ANNOUNCEMENT = Layout("announcement", 31, "", "word:i")  # An estimate, or no words if there is none.
_REMEMBERED = const(8)  # Announcements. A neighbour that differed and then fell silent counts for so long.


def announce(node: Node) -> None:
    """This half is part of the node, and is replayed with it."""

    def on_timer() -> None:
        node.port.set_timer(timer, node.rng.around(node.config["announce_ms"]))
        words = (not node.algorithm.spoiled and node.algorithm.estimate()) or ()
        node.send(ANNOUNCEMENT, EVERYONE, (), words, len(words))

    timer = node.add_timer(on_timer)
    node.listen(ANNOUNCEMENT, lambda sender, body: None)
    node.port.set_timer(timer, 1 + node.rng.below(node.config["announce_ms"]))


class Agreement:
    """The other half, which compares in floats and so stays outside the node."""

    def __init__(self, outputs: "Outputs", node: Node) -> None:
        self._outputs = outputs
        self._within: list[float] = node.config["outputs"]["within"]
        self._remembered_ms: int = _REMEMBERED * node.config["announce_ms"]
        self._differed_at: dict[int, int] = {}  # By sender.
        self._agreed_with: list[float | None] | None = None  # The last announcement that agreed.
        self._is_alone = not node.config["outputs"]["stale_ms"]
        node.listen(ANNOUNCEMENT, self._on_announcement)

    def holds(self) -> bool:
        for sender in list(self._differed_at):
            if (self._outputs.looked_at - self._differed_at[sender]) & COUNTER_MASK > self._remembered_ms:
                del self._differed_at[sender]
        return self._is_alone or (not self._differed_at and self._is_like_own(self._agreed_with))

    def _on_announcement(self, sender: int, body: Values) -> None:
        words = len(self._within) + 2 * (self._outputs.settings["words"] == "exponent")
        values = self._outputs.decoded(body[1 : 1 + body[0]]) if body[0] == words else None
        if self._is_like_own(values):
            self._agreed_with = values
            self._differed_at.pop(sender, None)
        else:
            self._differed_at[sender] = self._outputs.looked_at

    def _is_like_own(self, values: "list[float | None] | None") -> bool:
        own = self._outputs.values
        if not (own and values):
            return False
        for at in range(len(own)):
            mine, theirs = own[at], values[at]
            if mine != theirs and (mine is None or theirs is None or abs(mine - theirs) > self._within[at]):
                return False
        return True
