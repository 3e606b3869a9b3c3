"""Tokens that carry sums over the nodes, so that each node's rows count once however often it is visited."""

from hubbub_node.algorithms.regression.token_conditioned import ConditionedTokenAlgorithm
from hubbub_node.compat import TYPE_CHECKING, const, ptr32, words
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.links.tokens import HOPS
from hubbub_node.maths.moments import Moments
from hubbub_node.maths.shares import halve, swap

if TYPE_CHECKING:
    from hubbub_node.links.tokens import Token

SHARE_MAX = const(1 << 26)
_TOTAL_MAX = const(1 << 27)  # With SHARE_MAX, this keeps each sum within LIMIT.
_SHIFT_MAX = const(85)
_SHIFT_MASK = const(127)
_PATIENCE_LAPS = const(32)


class SummingTokenAlgorithm(ConditionedTokenAlgorithm):
    """A holder swaps its old share of the sums for a new one. Each token has its own sums, empty when it starts.

    From `first` on, the cargo holds the sums, and then one word for how many nodes have a share in them and, in its
    lowest 7 bits, the power of two that they have been divided by.
    """

    def __init__(self, node: Node, settings: Config, sums: int, first: int = 0) -> None:
        super().__init__(node, settings, first + sums + 1)
        self._first = first
        self.moments = Moments(self.conditioner.basis.sums, len(self.w))
        self.moment_max = SHARE_MAX // len(self.w)  # A gradient sums a row of them.
        self.fresh = words(sums)  # The next share.
        self.shares = [words(sums + 1, -1) for _ in self.tokens]  # Each with its power of two last, or -1 if void.
        self._shown_nodes = 0
        self._withheld_from = -1  # The token's hop count when this node began to keep its estimate.

    def on_row(self, row: Values) -> None:
        self.conditioner.add(row)
        self.moments.shift = -1

    def on_basis(self) -> None:
        self.moments.shift = self._withheld_from = -1  # The token starts afresh, and so does the wait for it.
        for share in self.shares:
            share[-1] = -1

    def on_new_token(self, token: "Token", issuer: bool) -> None:
        """The old sums hold shares of nodes that may be gone, and only a new start gets those out."""
        super().on_new_token(token, issuer)
        self.shares[token.index][-1] = -1

    def restart(self, token: "Token") -> None:
        for index in range(self._first, self._first + len(self.fresh) + 1):
            token.cargo[index] = 0
        self.shares[token.index][-1] = -1

    def nodes_in(self, token: "Token") -> int:
        return token.cargo[self._first + len(self.fresh)] >> 7

    def rescale(self, token: "Token") -> None:
        """Bring the sums, our moments and our old share to one scale at which nothing can overflow."""
        cargo, share, moments = token.cargo, self.shares[token.index], self.moments
        first, sums = self._first, len(self.fresh)
        shift = old_shift = min(cargo[first + sums] & _SHIFT_MASK, _SHIFT_MAX)
        nodes = cargo[first + sums] >> 7
        if share[sums] < 0:
            nodes = min(nodes + 1, 0xFFFF)
        largest = halve(cargo, first, sums, 0)
        while largest >> shift - old_shift > _TOTAL_MAX:
            shift += 1
        moments.scale(min(shift, _SHIFT_MAX), self.moment_max)
        shift = moments.shift
        halve(cargo, first, sums, shift - old_shift)
        halve(share, 0, sums, shift - share[sums] if share[sums] >= 0 else 32)
        cargo[first + sums], share[sums] = nodes << 7 | shift, shift

    def swap_share(self, token: "Token") -> None:
        swap(token.cargo, self._first, self.shares[token.index], self.fresh, len(self.fresh), self.walk.trust_q29)

    def conclude(self, token: "Token", w: ptr32, in_range: bool) -> bool:
        """Make `w` the node's estimate. If it rests on fewer nodes than the last, wait a while for more to join.

        So does a `w` that is out of range, as it can be while the token has seen few rows.
        """
        nodes, hops = self.nodes_in(token), token.head[HOPS]
        if self._withheld_from < 0:
            self._withheld_from = hops
        # Where links come and go, a token is often shut in, and takes longer to reach everybody.
        patience = (_PATIENCE_LAPS + (self.discovery.judge.lenience >> 4)) * self._shown_nodes
        if (nodes >= self._shown_nodes and in_range) or abs(hops - self._withheld_from) >= patience:
            self._shown_nodes, self._withheld_from = nodes, -1
            self.in_range = in_range
            if in_range:
                for index in range(len(self.w)):
                    self.w[index] = w[index]
                self.show()
            else:
                self.node.saturated()
        return self.conditioner.basis.rows > 0
