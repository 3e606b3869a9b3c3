"""The base of algorithms that need agreed links, weights or a leader; and their requests to neighbours."""

from hubbub_node.compat import const
from hubbub_node.core.algorithm import BaseAlgorithm
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.core.records import RETRIES
from hubbub_node.links.discovery import Discovery
from hubbub_node.links.neighbours import NO_SLOT

_TRIES_BEFORE_DOUBT = const(4)


class BaseLinkedAlgorithm(BaseAlgorithm):
    patience = 16  # The beacons of silence after which a new link is in doubt: two idle hellos' time.
    most_lenience = 24  # In beacons, up to 160. More suits an algorithm that a dead link harms less than a change.

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        discovery: Discovery = settings.get("discover", Discovery)(node, self)  # Gossip on vectors shares one.
        self.discovery = discovery
        self.neighbours = discovery.table
        self.election = discovery.election

    def start(self) -> None:
        super().start()
        self.discovery.start()

    def on_link(self, slot: int, up: bool) -> None:
        """A link came or went. A slot is used again for other neighbours."""

    def on_pong(self, sender: int, body: Values) -> None:
        """A ping was answered. Like any frame, that ends a silence."""

    def on_elected(self) -> None:
        """This node has led its group long enough that no rival is likely."""


class Request:
    """One request, which is repeated to the same neighbour until that answers or is declared gone.

    A node that tried another neighbour after a loss would favour its good links, and so shift the answer.
    """

    def __init__(self, algorithm: BaseLinkedAlgorithm) -> None:
        self._algorithm = algorithm
        self._neighbours = algorithm.neighbours
        self.slot = NO_SLOT
        self.tries = 0

    def begin(self, slot: int) -> None:
        self.slot, self.tries = slot, 0

    def next_try(self) -> int:
        """Count a try, and return the number of the node to send it to."""
        if self.tries:
            self._algorithm.node.count(RETRIES)
        self.tries = min(self.tries + 1, _TRIES_BEFORE_DOUBT)
        if self.tries == _TRIES_BEFORE_DOUBT:
            self._algorithm.discovery.doubt(self.slot)
        return self._neighbours.ids[self.slot]

    def is_answered_by(self, sender: int) -> bool:
        """True once: a second answer, to a retry, finds no open request."""
        return self.ends_with(self._neighbours.link_of[sender])

    def ends_with(self, slot: int) -> bool:
        """End the request if it was made to this slot."""
        if slot != self.slot or slot == NO_SLOT:
            return False
        self.slot = NO_SLOT
        return True
