"""The method of token_iag_step.py when no step is given: gradients over all of a node's rows, and a step of ours."""

from hubbub_node.algorithms.regression.token_sums import SummingTokenAlgorithm
from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config
from hubbub_node.links.tokens import HOPS
from hubbub_node.maths.fixed import COUNTER_MASK, LIMIT, clamp, divide
from hubbub_node.maths.gradient import set_gradient
from hubbub_node.maths.shares import halve

if TYPE_CHECKING:
    from hubbub_node.links.tokens import Token

_HORIZON_MAX = const(1 << 24)
_QUARTERS = const(4)


class TokenIag(SummingTokenAlgorithm):
    """w <- w - G / (L H), where G sums the nodes' latest gradients and L their curvatures.

    H is the longest that a node has lately waited for the token, in hops: a step that is small enough for the
    stalest gradient is stable on any graph. The cargo begins with w, and H in quarters of a hop.
    """

    def __init__(self, node: Node, settings: Config) -> None:
        count: int = settings["weights"]
        super().__init__(node, settings, count + 1, count + 1)
        self._last_hops = [0] * len(self.tokens)

    def restart(self, token: "Token") -> None:
        super().restart(token)
        for index in range(len(self.w)):
            token.cargo[index] = self.w[index]

    def visit(self, token: "Token") -> bool:
        if self.shares[token.index][-1] < 0:
            self._last_hops[token.index] = token.head[HOPS]
        count, cargo = len(self.w), token.cargo
        self.rescale(token)
        self.fresh[count] = set_gradient(self.moments.matrix, cargo, self.fresh, count)
        self.swap_share(token)
        waited = (token.head[HOPS] - self._last_hops[token.index]) & COUNTER_MASK
        self._last_hops[token.index] = token.head[HOPS]
        waited = max(waited, self.nodes_in(token), 1)  # No less than a lap of the nodes that have a share.
        cargo[count] = max(cargo[count] - 1, _QUARTERS * min(waited, _HORIZON_MAX))
        horizon, curvature = cargo[count] // _QUARTERS, cargo[2 * count + 1]
        dither = self.node.rng.below(horizon)  # Rounding would stall w short of the fit.
        for index in range(count if curvature > 0 else 0):
            cargo[index] = clamp(cargo[index] - (divide(cargo[count + 1 + index], curvature) + dither) // horizon)
        return self.conclude(token, cargo, halve(cargo, 0, count, 0) < LIMIT)


ALGORITHM = TokenIag
