"""A reference that needs no leader, as the end of the paper's section III suggests."""

from hubbub_node.algorithms.gossip.rl import Relaxation
from hubbub_node.algorithms.gossip.rl_base import REFERENCE_MAX, weighted_difference
from hubbub_node.compat import TYPE_CHECKING, const, words
from hubbub_node.core.port import Config, Values
from hubbub_node.maths.fixed import clamp

if TYPE_CHECKING:
    from hubbub_node.algorithms.gossip.rl_base import BaseRlGossip

_NEAR_REST = const(1 << 18)
_LEAST_WINDOW = const(8)  # In updates.
_AT_REST = const(4)  # A window's feedback below this is rounding.


class LocalReference:
    """r_i <- r_i + g_i sum_j p_ij (r_j - r_i) + kappa (change of y_i).

    Once y rests, r is the same everywhere, and the Poisson equation leaves it no value but the mean.

    That holds for any kappa, so each node finds its own. The error that all nodes share falls at the rate kappa, and
    differences across the network fall quickly only if kappa is below P's spectral gap. So kappa doubles while the
    neighbours leave a node's feedback alone, and halves while they undo it.
    """

    carried: Values = ()

    def __init__(self, gossip: "BaseRlGossip", settings: Config) -> None:
        self._gossip = gossip
        self._heard = words(gossip.neighbours.capacity)
        self._heard_q8 = words(gossip.neighbours.capacity)
        self._gain = Relaxation(gossip, settings)  # For its g_i.
        self._rest_q8 = 0
        self._divisor_min, self._divisor_max = settings["divisors"]
        self._slowness: int = settings["slowness"]  # How many times slower y moves than r.
        self._updates = self._fed = self._mixed = 0  # In the present window.

    def feed_back(self, step: int) -> None:
        gossip = self._gossip
        mixed, fed = self._mixing(), gossip.share_of(step)
        gossip.reference = clamp(gossip.reference + clamp(mixed + fed), REFERENCE_MAX)
        self._fed, self._mixed = clamp(self._fed + fed), clamp(self._mixed + mixed)
        self._updates += 1
        if self._updates >= _LEAST_WINDOW + (gossip.feedback_divisor * self._slowness >> 2):
            self._tune()
            self._updates = self._fed = self._mixed = 0

    def _tune(self) -> None:
        gossip, fed = self._gossip, abs(self._fed)
        if fed < _AT_REST:
            return
        if abs(self._fed + self._mixed) < fed // 3:
            gossip.feedback_divisor = min(2 * gossip.feedback_divisor, self._divisor_max)
        elif abs(self._mixed) < fed // 3:
            gossip.feedback_divisor = max(gossip.feedback_divisor >> 1, self._divisor_min)

    def hear(self, slot: int, body: Values, vector_at: int) -> None:
        self._heard[slot], self._heard_q8[slot] = body[1], _low_q8(body[1])

    def on_link(self, slot: int) -> None:
        self._heard[slot], self._heard_q8[slot] = self._gossip.reference, _low_q8(self._gossip.reference)

    def _mixing(self) -> int:
        """A rounding error here would shift the answer 1 / kappa times as much, so near rest it is carried over."""
        gossip, neighbours = self._gossip, self._gossip.neighbours
        pull = weighted_difference(self._heard, neighbours.weights_q29, neighbours.span, gossip.reference)
        pull_q8 = weighted_difference(
            self._heard_q8, neighbours.weights_q29, neighbours.span, _low_q8(gossip.reference)
        )
        if abs(pull) > _NEAR_REST or abs((pull_q8 >> 8) - pull) > 1:  # The low bits alone have wrapped.
            return self._gain.scale(pull)
        total_q8 = self._gain.scale(pull_q8) + self._rest_q8
        self._rest_q8 = total_q8 & 0xFF
        return total_q8 >> 8


def _low_q8(value: int) -> int:
    return (value & 0x1FFFFF) << 8


REFERENCE = LocalReference
