"""The ring: a closed walk that the host has planned, on which each node updates once a lap."""

from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.core.port import Config
from hubbub_node.links.neighbours import NO_SLOT
from hubbub_node.links.walks.metropolis import Walk

if TYPE_CHECKING:
    from hubbub_node.links.tokens import BaseTokenAlgorithm, Token

_DETOUR_HOPS_PER_NODE = const(8)


class RingWalk(Walk):
    """The token carries its place on the lap. Where the next link is down it takes a detour, on which it walks
    as Metropolis does and carries minus the hops that remain. Then it tries the ring again from where it is.
    """

    cargo_words = 1

    def __init__(self, algorithm: "BaseTokenAlgorithm", settings: Config, at: int) -> None:
        super().__init__(algorithm, settings, at)
        self._next_at: dict[int, int] = dict(settings["route"])  # This node's places, and the node after each.
        self._stop: int = settings["route"][0][0]
        self._lap: int = settings["lap"]
        self._detour_hops: int = _DETOUR_HOPS_PER_NODE * algorithm.node.config["nodes"]

    def issue(self, token: "Token") -> None:
        token.cargo[self.at] = self._stop

    def stops_here(self, token: "Token") -> bool:
        place = token.cargo[self.at]
        if place >= -1 and place not in self._next_at:
            # It was held up, or turned back. Where a lap passes this node twice, it must keep its direction.
            behind = self._lap
            for own in self._next_at:
                behind = min(behind, (place - own) % self._lap)
            token.cargo[self.at] = place = (place - behind) % self._lap if place >= 0 else self._stop
        return place < 0 or place == self._stop

    def next_slot(self, token: "Token") -> int:
        place = token.cargo[self.at]
        if place >= 0:
            slot = self.neighbours.link_of[self._next_at[place]]
            if slot != NO_SLOT:
                token.cargo[self.at] = (place + 1) % self._lap
                return slot
            place = -self._detour_hops
        token.cargo[self.at] = place + 1
        return self.neighbours.draw(self.rng)


WALK = RingWalk
