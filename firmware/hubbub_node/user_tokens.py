"""The token service for a user's algorithm, whose cargo is floats."""

from hubbub_node.compat import TYPE_CHECKING
from hubbub_node.core.frames import BODY_BYTES_MAX
from hubbub_node.core.port import Config, Values
from hubbub_node.links.tokens import TOKEN, BaseTokenAlgorithm, Token
from hubbub_node.maths.floats import bits_of, float_of
from hubbub_node.user import Misuse
from hubbub_node.user_links import NeighbourView

if TYPE_CHECKING:
    from hubbub_node.user_bridge import Bridge


class TokenService(BaseTokenAlgorithm):
    def __init__(self, bridge: "Bridge", settings: Config) -> None:
        cargo, most = (
            bridge.floats(bridge.user.new_token(), None, "the token"),
            (BODY_BYTES_MAX - TOKEN.fixed_bytes) // 4,
        )
        if len(cargo) > most:
            raise Misuse("the token has %d numbers, but a frame has room for %d" % (len(cargo), most))
        super().__init__(bridge.node, settings | {"weights": bridge.width or 1}, len(cargo))
        self._owner = bridge
        self._arrived: Values | None = None
        self._view = NeighbourView(bridge, self)
        self.weight = self._view.weight
        for token in self.tokens:
            for index in range(len(cargo)):
                token.cargo[index] = cargo[index]

    def on_token(self, sender: int, body: Values) -> None:
        """The service clamps a cargo to the range of fixed point, so `update` takes it from the frame."""
        self._arrived = body
        super().on_token(sender, body)
        self._arrived = None

    def update(self, token: Token) -> bool:
        bridge, cargo = self._owner, token.cargo
        words, at = (cargo, 0) if self._arrived is None else (self._arrived, TOKEN.vector_at)
        bridge.took_row = False
        carried = bridge.user.on_token([float_of(words[at + index]) for index in range(len(cargo))])
        words = bridge.floats(carried, len(cargo), "what on_token returns")
        for index in range(len(cargo)):
            cargo[index] = words[index]
        estimate = bridge.estimate()
        for index in range(len(self.w)):
            self.w[index] = bits_of(float("nan")) if estimate is None else estimate[index]
        return bridge.took_row or not bridge.draws_rows

    def merge(self, token: Token, other: Token, mutual: bool) -> None:
        """Only the user knows what a cargo means, so tokens that meet stay as they are."""

    def on_link(self, slot: int, up: bool) -> None:
        self._view.on_link(slot, up)
        super().on_link(slot, up)


SERVICE = TokenService
