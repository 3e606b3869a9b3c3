"""The reference that needs no leader."""

from hubbub_node.algorithms.rl_gossip import REFERENCE_MAX, weighted_difference
from hubbub_node.compat import TYPE_CHECKING, words
from hubbub_node.fixed import clamp

if TYPE_CHECKING:
    from hubbub_node.algorithms.rl_gossip import RlGossip
    from hubbub_node.port import Config, Values


class LocalReference:
    """r_i <- r_i + g_i sum_j p_ij (r_j - r_i) + kappa (change of y_i).

    Once y rests, r is the same everywhere, and the Poisson equation leaves it no value but the mean.
    """

    carried: "Values" = ()

    def __init__(self, gossip: "RlGossip", settings: "Config") -> None:
        self._gossip = gossip
        self._heard = words(gossip.neighbours.capacity)

    def feed_back(self, step: int) -> None:
        gossip, neighbours = self._gossip, self._gossip.neighbours
        pull = weighted_difference(self._heard, neighbours.weights_q29, neighbours.span, gossip.reference)
        gossip.reference = clamp(gossip.reference + clamp(gossip.relaxed(pull) + gossip.share_of(step)), REFERENCE_MAX)

    def hear(self, slot: int, body: "Values", vector_at: int) -> None:
        self._heard[slot] = body[1]

    def on_link(self, slot: int) -> None:
        self._heard[slot] = self._gossip.reference


REFERENCE = LocalReference
