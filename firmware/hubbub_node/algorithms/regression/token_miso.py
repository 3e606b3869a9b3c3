"""MISO, which `token-lms` runs when no step is given: one gradient step a visit, on all of the holder's rows.

Mairal, "Incremental Majorization-Minimization Optimization with Application to Large-Scale Machine Learning", 2015.
"""

from hubbub_node.algorithms.regression.token_sums import SHARE_MAX, SummingTokenAlgorithm
from hubbub_node.compat import TYPE_CHECKING, const, words
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config
from hubbub_node.maths.fixed import mul
from hubbub_node.maths.gradient import set_gradient
from hubbub_node.maths.shares import set_ratio

if TYPE_CHECKING:
    from hubbub_node.links.tokens import Token

_WEIGHT_MIN = const(1 << 10)  # So that w passes through nodes that have no rows.


class TokenMiso(SummingTokenAlgorithm):
    """w is the weighted mean of each node's latest gradient step, w_k - (R_k w_k - p_k) / L_k, with weights L_k.

    Its fixed point is the least-squares fit of all rows, however the rows are shared and whatever the order of
    visits. The token carries the sum of the weighted steps, and the sum of the weights.
    """

    def __init__(self, node: Node, settings: Config) -> None:
        count: int = settings["weights"]
        super().__init__(node, settings, count + 1)
        self._point = words(count)
        self._crossed = False
        self._inherited = [False] * len(self.tokens)

    def restart(self, token: "Token") -> None:
        """The holder's share stands in for all the old ones, and fades from visit to visit."""
        super().restart(token)
        self.rescale(token)
        count, cargo, share = len(self.w), token.cargo, self.shares[token.index]
        self._inherited[token.index] = True
        share[count] = cargo[count] = weight = SHARE_MAX if self.shown else _WEIGHT_MIN
        for index in range(count):
            share[index] = cargo[index] = mul(self.w[index], weight)

    def merge(self, token: "Token", other: "Token", mutual: bool) -> None:
        """Sums cannot be mixed, but the next step can start midway between the two estimates."""
        self._crossed = True

    def visit(self, token: "Token") -> bool:
        count, point, fresh = len(self.w), self._point, self.fresh
        self.rescale(token)
        set_ratio(token.cargo, point, count)
        if self._crossed:
            self._crossed = False
            for index in range(count):
                point[index] = (point[index] + self.w[index]) >> 1
        weight = max(set_gradient(self.moments.matrix, point, fresh, count), _WEIGHT_MIN)
        if self._inherited[token.index]:
            fading = self.shares[token.index][count] * 3 >> 2
            self._inherited[token.index] = fading > weight
            weight = max(weight, fading)
        for index in range(count):
            fresh[index] = mul(point[index], weight) - fresh[index]
        fresh[count] = weight
        self.swap_share(token)
        return self.conclude(token, point, set_ratio(token.cargo, point, count))


ALGORITHM = TokenMiso
