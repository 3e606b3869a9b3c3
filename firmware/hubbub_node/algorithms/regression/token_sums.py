"""Tokens that carry sums over the nodes, so that each node's rows count once however often it is visited."""

from hubbub_node.compat import const, ptr32, words
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.links.tokens import BaseTokenAlgorithm, Token
from hubbub_node.maths.fixed import LIMIT, clamp, halved, mul
from hubbub_node.maths.moments import Moments

SHARE_MAX = const(1 << 26)
_TOTAL_MAX = const(1 << 27)  # With SHARE_MAX, this keeps each sum within LIMIT.
_SHIFT_MAX = const(85)
_PATIENCE_LAPS = const(32)


class SummingTokenAlgorithm(BaseTokenAlgorithm):
    """A holder swaps its old share of the sums for a new one. Each token has its own sums, empty when it is issued.

    From `first` on, the cargo holds the sums, the power of two that they have been divided by, and how many nodes
    have a share in them.
    """

    redraws = 12  # The sums do not depend on how often each node is visited.

    def __init__(self, node: Node, settings: Config, sums: int, first: int = 0) -> None:
        super().__init__(node, settings, first + sums + 2)
        self._first = first
        self.moments = Moments(len(self.w))
        self.moment_max = SHARE_MAX // len(self.w)  # A gradient sums a row of them.
        self.fresh = words(sums)  # The next share.
        self.shares = [words(sums + 1) for _ in self.tokens]  # Each with its own power of two last.
        self._shown_nodes = 0
        self._withheld_hops = 0

    def on_row(self, row: Values) -> None:
        self.moments.add(row)

    def on_new_token(self, token: Token, issuer: bool) -> None:
        """The old sums hold shares of nodes that may be gone, and only a new start gets those out."""
        cargo, share = token.cargo, self.shares[token.index]
        first, sums = self._first, len(self.fresh)
        for index in range(sums):
            share[index] = 0
            if issuer:
                cargo[first + index] = 0
        if issuer:  # Those nodes' rows may also have made the scale too coarse for the rest.
            cargo[first + sums] = 0
        share[sums] = cargo[first + sums]
        cargo[first + sums + 1] = 1 if issuer else clamp(cargo[first + sums + 1] + 1)

    def rescale(self, token: Token) -> None:
        """Bring the sums, our moments and our old share to one scale at which nothing can overflow."""
        cargo, share, moments = token.cargo, self.shares[token.index], self.moments
        first, sums = self._first, len(self.fresh)
        shift = old_shift = min(max(cargo[first + sums], 0), _SHIFT_MAX)
        for index in range(first, first + sums):
            if not -_TOTAL_MAX <= cargo[index] <= _TOTAL_MAX:
                while halved(abs(cargo[index]), shift - old_shift) > _TOTAL_MAX:
                    shift += 1
        moments.narrow(min(shift, _SHIFT_MAX), self.moment_max)
        shift = moments.shift
        if shift != old_shift or shift != share[sums]:
            for index in range(sums):
                cargo[first + index] = halved(cargo[first + index], shift - old_shift)
                share[index] = halved(share[index], shift - share[sums])
        cargo[first + sums] = share[sums] = shift

    def swap_share(self, token: Token) -> None:
        cargo, share, fresh = token.cargo, self.shares[token.index], self.fresh
        first, trust_q29 = self._first, self.walk.trust_q29
        for index in range(len(fresh)):
            new = fresh[index] if trust_q29 == LIMIT else mul(fresh[index], trust_q29)
            total = cargo[first + index] - share[index] + new
            cargo[first + index] = total if -LIMIT <= total <= LIMIT else clamp(total)
            share[index] = new

    def show(self, token: Token, w: ptr32, in_range: bool) -> None:
        """Make `w` the node's estimate. If it rests on fewer nodes than the last, wait a while for more to join."""
        nodes = token.cargo[self._first + len(self.fresh) + 1]
        if nodes < self._shown_nodes and self._withheld_hops < _PATIENCE_LAPS * self._shown_nodes:
            self._withheld_hops += max(nodes, 1)  # About so many pass between two visits.
            return
        self._shown_nodes, self._withheld_hops = nodes, 0
        self.in_range = in_range
        if not in_range:
            self.node.saturated()
        for index in range(len(self.w)):
            self.w[index] = w[index]
