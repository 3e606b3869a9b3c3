"""Tokens whose cargo is in the basis that the group has found for its rows."""

from hubbub_node.algorithms.regression.conditioning import CONDITIONING_FRAMES, Conditioner, is_later
from hubbub_node.compat import const, ptr32, words
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.links.tokens import TOKEN, BaseTokenAlgorithm, Token

_SPARE_BITS = const(4)


class ConditionedTokenAlgorithm(BaseTokenAlgorithm):
    """The cargo ends with the version of its basis. `w` is in that basis too, and `shown` is its estimate.

    The first holder that has a later basis starts the token afresh, from its own `w`.
    """

    service_messages = CONDITIONING_FRAMES  # Host only.
    may_leave_walk = True  # Each row counts once, however often its node is visited.

    def __init__(self, node: Node, settings: Config, cargo_words: int) -> None:
        super().__init__(node, settings, cargo_words + 1)
        self.conditioner = Conditioner(self, settings, _SPARE_BITS)
        self.shown = ()
        self._version_at = cargo_words
        self._estimate = words(len(self.w) + 2)

    def restart(self, token: Token) -> None:  # Host only.
        """Fill the cargo anew."""
        raise NotImplementedError

    def visit(self, token: Token) -> bool:  # Host only.
        """As `update`, for a token in the node's own basis."""
        raise NotImplementedError

    def vectors(self) -> list[ptr32]:
        return [self.w]

    def show(self) -> None:
        self.shown = self.conditioner.basis.write_estimate(self.w, self._estimate)

    def merge(self, token: Token, other: Token, mutual: bool) -> None:
        if token.cargo[self._version_at] == other.cargo[self._version_at]:
            super().merge(token, other, mutual)

    def on_elected(self) -> None:
        self.conditioner.on_elected()
        super().on_elected()

    def on_new_token(self, token: Token, issuer: bool) -> None:
        if issuer:
            token.cargo[self._version_at] = 0

    def on_token(self, sender: int, body: Values) -> None:
        if body[TOKEN.vector_at - 1] > self._version_at:
            version = body[TOKEN.vector_at + self._version_at]
            if version != self.conditioner.version:
                self.conditioner.hear(sender, version)
        super().on_token(sender, body)

    def update(self, token: Token) -> bool:
        version, cargo = self.conditioner.version, token.cargo
        if not version:
            return False
        if cargo[self._version_at] != version:
            if is_later(cargo[self._version_at], version):
                return False
            cargo[self._version_at] = version
            self.restart(token)
        return self.visit(token)
