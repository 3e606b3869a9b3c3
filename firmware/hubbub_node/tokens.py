"""A token on a random walk: hand-over, duplicates, loss and surplus. Subclasses say what it carries."""

from hubbub_node.compat import TYPE_CHECKING, const, words
from hubbub_node.election import outranks
from hubbub_node.fixed import COUNTER_MASK, after, clamp, newer
from hubbub_node.frames import EVERYONE
from hubbub_node.layout import Layout
from hubbub_node.linked import LinkedAlgorithm
from hubbub_node.neighbours import NO_SLOT
from hubbub_node.records import MALFORMED, TOKEN_ISSUED, TOKEN_RETIRED, TOKEN_STATE, VISIT
from hubbub_node.request import Request

if TYPE_CHECKING:
    from hubbub_node.node import Node
    from hubbub_node.port import Config, Values

TOKEN = Layout("token", 8, "epoch:i rank:i leader:H token:B hops:i spoiled:B", "cargo:i")
RECEIPT = Layout("receipt", 9, "epoch:i leader:H token:B hops:i")  # The MAC's ACK does not show that we took it.

_EPOCH = const(0)
_RANK = const(1)
_LEADER = const(2)
_INDEX = const(3)
_HOPS = const(4)
_SPOILED = const(5)
_RETRY_MS = const(30)  # Longer than a unicast's six attempts; doubles with each try.


class TokenAlgorithm(LinkedAlgorithm):
    """A token can only be lost or doubled where a link is lost, and that opens an election.

    Nodes stand with the hop count of their copy, so the newest copy wins, and the winner issues it again under
    the election's stamp. The old token keeps learning meanwhile, and is retired where the new one has been.
    """

    messages = (TOKEN, RECEIPT)

    def __init__(self, node: "Node", settings: "Config", cargo_words: int) -> None:
        super().__init__(node, settings)
        self.w = words(settings["weights"])
        self.cargo = words(cargo_words)
        self._uniform: bool = settings["walk"] == "uniform"
        self._head = [-1, 0, 0, 0, 0, 0]  # Of the newest copy. No epoch is as early as -1.
        self._held = False
        self._request = Request(self)
        self._receipt = [0] * 4
        self._visit = [0] * 3

    def on_new_token(self, issuer: bool) -> None:
        """The first sight of a token under a new stamp. The issuer fills the cargo."""

    def update(self) -> bool:
        """Work on the cargo and set `w`. Say whether there were data to learn from."""
        raise NotImplementedError

    def spoil(self) -> None:
        """Mark the token itself, so that no node shows its weights as a result."""
        self._head[_SPOILED] = 1

    def start(self) -> None:
        self.discovery.start()  # Our own timer runs only while the token is here.

    def estimate(self) -> "Values | None":
        return self.w if self._head[_EPOCH] >= 0 else None

    def log_state(self) -> None:
        head, slot = self._head, self._request.slot
        if head[_EPOCH] >= 0:
            handing_to = EVERYONE if slot == NO_SLOT else self.neighbours.ids[slot]
            state = (head[_INDEX], head[_EPOCH], head[_LEADER], head[_HOPS], int(self._held), handing_to)
            self.node.port.log(TOKEN_STATE, state)

    def on_elected(self) -> None:
        head, election = self._head, self.election
        self._retire_own()
        head[_EPOCH], head[_RANK], head[_LEADER] = election.epoch, election.rank, election.leader
        self.node.port.log(TOKEN_ISSUED, (head[_INDEX], head[_EPOCH], head[_HOPS]))
        self.on_new_token(True)
        self._hold()

    def on_token(self, sender: int, body: "Values") -> None:
        node, head, receipt = self.node, self._head, self._receipt
        if body[TOKEN.vector_at - 1] != len(self.cargo) or not _are_counters(body):
            node.count(MALFORMED)
            return
        if self.neighbours.link_of[sender] == NO_SLOT:
            return
        receipt[0], receipt[1] = body[_EPOCH], body[_LEADER]
        receipt[2], receipt[3] = body[_INDEX], body[_HOPS]
        node.send(RECEIPT, sender, receipt)
        self.discovery.hear_election(body[_EPOCH], body[_RANK], body[_LEADER])
        same_stamp = body[_EPOCH] == head[_EPOCH] and body[_LEADER] == head[_LEADER] and body[_RANK] == head[_RANK]
        if same_stamp:
            if not newer(body[_HOPS], head[_HOPS]):
                return
        elif outranks(body[_EPOCH], body[_RANK], body[_LEADER], head[_EPOCH], head[_RANK], head[_LEADER]):
            self._retire_own()
        else:
            node.port.log(TOKEN_RETIRED, (body[_INDEX], body[_EPOCH], body[_HOPS]))
            return
        for index in range(len(head)):
            head[index] = body[index]
        cargo, at = self.cargo, TOKEN.vector_at
        for index in range(len(cargo)):
            cargo[index] = clamp(body[at + index])
        if not same_stamp:
            self.on_new_token(False)
        self._hold()

    def on_receipt(self, sender: int, body: "Values") -> None:
        head = self._head
        ours = body[0] == head[_EPOCH] and body[1] == head[_LEADER] and body[3] == head[_HOPS]
        if ours and self._request.is_answered_by(sender):
            self._held = False

    def on_link(self, slot: int, up: bool) -> None:
        if not up and self._request.ends_with(slot):
            self._hold()

    def on_timer(self) -> None:
        if not self._held:
            return
        node, request, neighbours = self.node, self._request, self.neighbours
        if request.slot == NO_SLOT:
            self._head[_HOPS] = after(self._head[_HOPS])
            if self._uniform:
                request.begin(neighbours.nth_link(node.rng.below(neighbours.degree + 1)))
            else:
                request.begin(neighbours.draw(node.rng))
            if request.slot == NO_SLOT:
                self._hold()
                return
        node.port.set_timer(self.timer, node.rng.around(_RETRY_MS << request.tries))
        node.send(TOKEN, request.next_try(), self._head, self.cargo, len(self.cargo))

    def _hold(self) -> None:
        head, visit = self._head, self._visit
        self._held = True
        self._request.begin(NO_SLOT)
        self.election.own_rank = head[_HOPS]
        self.spoiled = False
        visit[0], visit[1] = head[_INDEX], head[_HOPS]
        visit[2] = int(not head[_SPOILED] and self.update())
        if head[_SPOILED]:
            self.spoiled = True
        self.node.port.log(VISIT, visit, () if self.spoiled else self.w)
        self.node.port.set_timer(self.timer, self.period_ms)

    def _retire_own(self) -> None:
        if self._held:
            self.node.port.log(TOKEN_RETIRED, (self._head[_INDEX], self._head[_EPOCH], self._head[_HOPS]))


def _are_counters(body: "Values") -> bool:
    return 0 <= body[_EPOCH] <= COUNTER_MASK and 0 <= body[_RANK] <= COUNTER_MASK and 0 <= body[_HOPS] <= COUNTER_MASK
