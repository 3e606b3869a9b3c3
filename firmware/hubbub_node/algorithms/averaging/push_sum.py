"""Push-sum with running sums, which survives loss: the next frame that arrives brings all the shares that did not.

Kempe, Dobra and Gehrke, "Gossip-Based Computation of Aggregate Information", 2003; with the running sums of
Hadjicostis and others, "Robust Distributed Average Consensus via Exchange of Running Sums", 2015.
"""

from array import array

from hubbub_node.compat import TYPE_CHECKING, const, words
from hubbub_node.core.algorithm import BaseAlgorithm
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.links.peers import NUMBER, Peers
from hubbub_node.maths.fixed import LIMIT, NO_READING, clamp, divide, halved

if TYPE_CHECKING:
    from hubbub_node.compat import ptr32

SUMS = Layout("sums", 8, "value:i weight:i", "entry:H")
_ENTRIES_MAX = const(100)
_HALF_TURN = const(1 << 28)  # Running sums wrap at twice this.


class PushSum(BaseAlgorithm):
    """Each period a node gives one share of its value and weight to each neighbour and keeps one. It broadcasts
    the sums of all the shares that it has given. Its estimate is value / weight.

    What it holds is worked out afresh each time, as its own reading plus what each link has brought less what it
    has taken. So a changed reading enters by itself, and a link that is dropped gives back what it took.
    """

    messages = (SUMS,)

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        self._weight_bits: int = settings["weight_bits"]
        self.peers = Peers(node)
        self.reading: int | None = None
        self._sums = [0, 0]
        self._has_weight = False
        self._has_listened = False  # A node gives nothing away in its first period, while it counts its neighbours.
        self._values = words(node.config["nodes"])
        self._weights = words(node.config["nodes"])
        self._entries = array("H", bytes(2 * _ENTRIES_MAX))
        self._estimate = [0]

    def on_sample(self, sample: Values) -> None:
        self.reading = None if sample[0] == NO_READING else clamp(sample[0], _HALF_TURN)
        if self.reading is not None and not self.peers.wanted:
            self._estimate[0] = self.reading

    def estimate(self) -> Values | None:
        return None if self.reading is None and not self._has_weight else self._estimate

    def on_period(self) -> None:
        peers, sums, shares = self.peers, self._sums, len(self.peers.wanted) + 1
        value = self._held(self.reading or 0, self._values, sums[0])
        weight = self._held(0 if self.reading is None else 1 << self._weight_bits, self._weights, sums[1])
        self._has_weight = weight > shares
        if self._has_weight:  # Else keep the last estimate: as links come and go, a weight can run out.
            self._estimate[0] = halved(divide(value, weight), 29 - self._weight_bits)
        if self._has_listened and peers.wanted:
            sums[0], sums[1] = (sums[0] + value // shares) & LIMIT, (sums[1] + weight // shares) & LIMIT
        self._has_listened = True
        peers.tick()
        self.node.send(SUMS, EVERYONE, sums, self._entries, peers.write_entries(self._entries, 1, False))

    def on_sums(self, sender: int, body: Values) -> None:
        self._values[sender], self._weights[sender] = body[0] & LIMIT, body[1] & LIMIT
        if not self.peers.wanted:  # Only differences of the sums count, so start level with the first neighbour.
            self._sums[0], self._sums[1] = self._values[sender], self._weights[sender]
        self.peers.hear(sender)
        own_id = self.node.id
        for index in range(SUMS.vector_at, SUMS.vector_at + body[2]):
            if body[index] & NUMBER == own_id:
                self.peers.hear_entry(sender, body[index])

    def _held(self, own: int, theirs: "ptr32", ours: int) -> int:
        peers = self.peers
        for index in range(peers.heard):
            peer = peers.ids[index]
            if peers.is_likely(peer):
                own = clamp(own + ((theirs[peer] - ours + _HALF_TURN) & LIMIT) - _HALF_TURN, _HALF_TURN)
        return own


ALGORITHM = PushSum
