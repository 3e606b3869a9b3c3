"""Token RLS's default: the token carries the normal equations of all rows, and each holder solves them.

Lopes and Sayed (see token_lms.py) name RLS as another rule for their protocol, but give no recursion for it.
"""

from hubbub_node.algorithms.regression.token_sums import SHARE_MAX, SummingTokenAlgorithm
from hubbub_node.compat import TYPE_CHECKING, words
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config
from hubbub_node.maths.solver import solve

if TYPE_CHECKING:
    from hubbub_node.links.tokens import Token


class TokenRls(SummingTokenAlgorithm):
    """RLS in information form. It carries R and not its inverse, since rounding cannot make sums drift apart."""

    def __init__(self, node: Node, settings: Config) -> None:
        count: int = settings["weights"]
        super().__init__(node, settings, count * (count + 3) // 2)
        self.fresh = self.moments.matrix
        self.moment_max = SHARE_MAX
        self._solution = words(count)

    def merge(self, token: "Token", other: "Token", mutual: bool) -> None:
        """Each token's fit is exact for the nodes that it has seen, and `conclude` keeps the one that has seen more."""

    def visit(self, token: "Token") -> bool:
        self.rescale(token)
        self.swap_share(token)
        return self.conclude(token, self._solution, solve(token.cargo, self._solution))


ALGORITHM = TokenRls
