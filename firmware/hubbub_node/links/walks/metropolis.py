"""The Metropolis walk, (13) in Lopes and Sayed, on which the others build. It follows given weights, if any."""

from hubbub_node.compat import TYPE_CHECKING
from hubbub_node.core.port import Config, Values
from hubbub_node.maths.fixed import LIMIT

if TYPE_CHECKING:
    from hubbub_node.links.tokens import BaseTokenAlgorithm, Token


class Walk:
    cargo_words = 0  # The walk's own, at the end of each cargo.

    def __init__(self, algorithm: "BaseTokenAlgorithm", settings: Config, at: int) -> None:
        self.neighbours = algorithm.neighbours
        self.rng = algorithm.node.rng
        self.at = at  # Where the walk's words begin.
        self.note: list[int] = []  # One number for the neighbours, if any. It goes in receipts, and last in the cargo.
        self.trust_q29 = LIMIT  # The weight of this node's rows in a fit of all rows.

    def next_slot(self, token: "Token") -> int:
        """The next holder's slot, or NO_SLOT to stay."""
        return self.neighbours.draw(self.rng)

    def stops_here(self, token: "Token") -> bool:
        """False where the node is only to relay it."""
        return True

    def issue(self, token: "Token") -> None:
        """Fill the walk's words in a new token."""

    def after_update(self, token: "Token") -> None:
        """The node has a new estimate."""

    def hear(self, slot: int, note: int) -> None:
        """A neighbour's note, or 0 when its slot changes hands."""

    def on_row(self, row: Values) -> None:
        """The node has a new row."""


WALK = Walk
