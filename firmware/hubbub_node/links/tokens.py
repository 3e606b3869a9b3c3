"""Tokens on a walk: hand-over, duplicates, loss and surplus. A subclass decides what a token carries."""

from hubbub_node.compat import TYPE_CHECKING, const, load, words
from hubbub_node.core.frames import EVERYONE, PING
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.core.records import MALFORMED, VISIT
from hubbub_node.links.election import outranks
from hubbub_node.links.linked import BaseLinkedAlgorithm, Request
from hubbub_node.links.neighbours import NO_SLOT
from hubbub_node.maths.fixed import COUNTER_MASK, LIMIT, after, clamp, newer

if TYPE_CHECKING:
    from hubbub_node.links.walks.metropolis import Walk

TOKEN = Layout("token", 8, "epoch:i rank:i leader:H token:B hops:i spoiled:B wary:B", "cargo:i")
# The next holder confirms a token, since the MAC's ACK does not show that the node took it.
RECEIPT = Layout("receipt", 9, "epoch:i leader:H token:B hops:i", "note:i")

TOKEN_ISSUED = Layout("token_issued", 9, "token:B epoch:i hops:i")
TOKEN_RETIRED = Layout("token_retired", 10, "token:B epoch:i hops:i")
TOKEN_STATE = Layout("token_state", 11, "token:B epoch:i leader:H hops:i held:B handing_to:H")
TOKEN_RECORDS = (TOKEN_ISSUED, TOKEN_RETIRED, TOKEN_STATE)  # Host only.

_EPOCH = const(0)
_RANK = const(1)
_LEADER = const(2)
_INDEX = const(3)
HOPS = const(4)
_SPOILED = const(5)
_WARY = const(6)
_YOUNG = const(64)  # In hops.
_WARY_HOPS = const(32)
_STALLED_TRIES = const(4)
_RETRY_MS = const(30)  # Longer than a unicast's six attempts; doubles with each try.


class Token:
    """This node's copy of one token, as it was when last here."""

    def __init__(self, algorithm: "BaseTokenAlgorithm", index: int, cargo_words: int) -> None:
        self.index = index
        self.head = [-1, 0, 0, index, 0, 0, 0]  # No epoch is as early as -1.
        self.cargo = words(cargo_words)
        self.held = False
        self.request = Request(algorithm)
        self.timer = algorithm.node.add_timer(lambda: algorithm.pass_on(self))


class BaseTokenAlgorithm(BaseLinkedAlgorithm):
    """A token can only be lost with a node, or doubled with a link that it was crossing. Both open an election.

    A node's rank in it is the hop count of its copy, so the newest copy wins. The winner issues all the tokens
    anew from that copy, stamped with the election's (epoch, rank, leader). Old tokens keep learning meanwhile, and
    are retired where a new one has been.

    A token that was sent cannot be taken back, so a dead link would hold it up. One that has lately been held up is
    *wary*: its holder first pings the neighbour that it drew, and keeps the token for another turn if no answer comes.
    """

    messages = (TOKEN, RECEIPT)
    most_lenience = 160
    may_leave_walk = False  # While it is wary. That changes the nodes' shares of the visits.

    def __init__(self, node: Node, settings: Config, cargo_words: int) -> None:
        super().__init__(node, settings)
        self.w = words(settings["weights"])
        self.shown: Values = self.w  # The estimate, as it is logged. Empty while there is none.
        self.in_range = True  # Too few rows can put the fit out of range for a while.
        self.walk: Walk = load(settings["walk"]).WALK(self, settings, cargo_words)
        self.tokens = [Token(self, index, cargo_words + self.walk.cargo_words) for index in range(settings["tokens"])]
        self._latest = self.tokens[0]  # Its stamp is the best that has been here.
        self._visited = False
        self._mute = bytearray(len(self.neighbours.ids))  # By slot: its last frame's number when a ping failed.
        self._used_at = words(len(self.neighbours.ids))  # By slot: the hop at which a token last crossed it.
        self._receipt = [0] * 4
        self._visit = [0] * 3

    def on_row(self, row: Values) -> None:  # Host only.
        raise NotImplementedError

    def on_new_token(self, token: Token, issuer: bool) -> None:
        """The first sight of a token under a new stamp. The issuer has filled the cargo from its newest copy."""

    def update(self, token: Token) -> bool:  # Host only.
        """Work on the cargo and set `w`. Return whether there were data to learn from."""
        raise NotImplementedError

    def merge(self, token: Token, other: Token, mutual: bool) -> None:
        """The token crosses another's path. `mutual` if that one is still here. By default a cargo begins with w."""
        for index in range(len(self.w)):
            token.cargo[index] = (token.cargo[index] + other.cargo[index] + (token.head[HOPS] & 1)) >> 1
            if mutual:
                other.cargo[index] = token.cargo[index]

    def spoil(self, token: Token) -> None:
        """Mark the token itself, so that no node shows its weights as a result."""
        self.node.saturated()
        token.head[_SPOILED] = 1

    def start(self) -> None:
        self.discovery.start()  # A token's timer runs only while it is here.

    def on_sample(self, sample: Values) -> None:
        self.walk.on_row(sample)
        self.on_row(sample)

    def estimate(self) -> Values | None:
        return self.shown if self._visited and self.shown else None

    def log_state(self) -> None:
        for token in self.tokens:
            head, slot = token.head, token.request.slot
            if head[_EPOCH] >= 0:
                handing_to = EVERYONE if slot == NO_SLOT else self.neighbours.ids[slot]
                state = (head[_INDEX], head[_EPOCH], head[_LEADER], head[HOPS], int(token.held), handing_to)
                self.node.port.log(TOKEN_STATE, state)

    def on_elected(self) -> None:
        election, newest = self.election, self._latest
        self._retire_own()
        for token in self.tokens:
            head = token.head
            head[_EPOCH], head[_RANK], head[_LEADER] = election.epoch, election.rank, election.leader
            head[HOPS], head[_SPOILED] = newest.head[HOPS], newest.head[_SPOILED]
            for index in range(len(token.cargo)):
                token.cargo[index] = newest.cargo[index]
            self.node.port.log(TOKEN_ISSUED, (head[_INDEX], head[_EPOCH], head[HOPS]))
        for token in self.tokens:
            self.walk.issue(token)
            self.on_new_token(token, True)
        for token in self.tokens:
            self._latest = token
            self._hold(token)

    def on_token(self, sender: int, body: Values) -> None:
        node, receipt, best = self.node, self._receipt, self._latest.head
        if body[TOKEN.vector_at - 1] != len(self._latest.cargo) or not self._makes_sense(body):
            node.count(MALFORMED)
            return
        slot = self.neighbours.link_of[sender]
        if slot == NO_SLOT:
            return
        receipt[0], receipt[1] = body[_EPOCH], body[_LEADER]
        receipt[2], receipt[3] = body[_INDEX], body[HOPS]
        node.send(RECEIPT, sender, receipt, self.walk.note, len(self.walk.note))
        self.discovery.hear_election(body[_EPOCH], body[_RANK], body[_LEADER])
        token = self.tokens[body[_INDEX]]
        head, cargo, at = token.head, token.cargo, TOKEN.vector_at
        known = _same_stamp(body, head) and _same_stamp(body, best)
        wins = outranks(body[_EPOCH], body[_RANK], body[_LEADER], best[_EPOCH], best[_RANK], best[_LEADER])
        if wins and body[_EPOCH] == best[_EPOCH] and body[HOPS] < (best[HOPS] >> 2) - _YOUNG:
            # A newcomer won a stale election, and would wipe all that was learned. It will lose the next.
            self.discovery.hear_election(after(best[_EPOCH]), best[HOPS], node.id)
            wins = False
        if known:
            if not newer(body[HOPS], head[HOPS]):
                return
        elif wins:
            self._retire_own()
            self._latest = token
        elif not _same_stamp(body, best):
            node.port.log(TOKEN_RETIRED, (body[_INDEX], body[_EPOCH], body[HOPS]))
            return
        for index in range(len(head)):
            head[index] = body[index]
        for index in range(len(cargo)):
            value = body[at + index]
            cargo[index] = value if -LIMIT <= value <= LIMIT else clamp(value)
        self._used_at[slot] = head[HOPS]
        if len(self.walk.note):
            self.walk.hear(slot, cargo[-1])
        if not known:
            self.on_new_token(token, False)
        self._hold(token)

    def on_receipt(self, sender: int, body: Values) -> None:
        if body[2] >= len(self.tokens) or body[4] != len(self.walk.note):
            self.node.count(MALFORMED)
            return
        token = self.tokens[body[2]]
        head, slot = token.head, token.request.slot
        ours = body[0] == head[_EPOCH] and body[1] == head[_LEADER] and body[3] == head[HOPS]
        if ours and token.request.is_answered_by(sender):
            token.held, self._used_at[slot] = False, head[HOPS]
            if body[4]:
                self.walk.hear(slot, clamp(body[5]))

    def on_link(self, slot: int, up: bool) -> None:
        self.walk.hear(slot, 0)
        for token in self.tokens:
            if not up and token.request.ends_with(slot):
                if token.request.tries:
                    self.election.reopen()
                self._hold(token)

    def on_pong(self, sender: int, body: Values) -> None:
        for token in self.tokens:
            if not token.request.tries and token.request.slot == self.neighbours.link_of[sender] != NO_SLOT:
                self._send(token, False)

    def pass_on(self, token: Token) -> None:
        if not token.held:
            return
        request, head = token.request, token.head
        if request.slot == NO_SLOT:
            head[HOPS] = after(head[HOPS])
            request.begin(self._next_slot(token))
            if request.slot == NO_SLOT:
                self._hold(token)
            else:
                self._send(token, head[_WARY] > 0)
            return
        # One lost ping proves nothing where links are merely weak, but the judge is lenient where they come and go.
        if request.tries >= _STALLED_TRIES or (self.discovery.judge.lenience and not request.tries):
            head[_WARY] = min(head[_WARY] + _WARY_HOPS, 255)
        if request.tries:
            self._send(token, False)
        else:  # The ping went unanswered. The wait for it counts toward the next turn.
            slot = request.slot
            self._mute[slot] = self._last_heard(slot)
            self._used_at[slot] = head[HOPS] - (head[HOPS] - self._used_at[slot] >> self._other_ways())
            self._hold(token)
            self.node.port.set_timer(token.timer, max(1, self.period_ms - _RETRY_MS))

    def _next_slot(self, token: Token) -> int:
        """Failing links shut a random walk in. The link that was left unused longest leads out soonest."""
        if not (self.may_leave_walk and token.head[_WARY]):
            return self.walk.next_slot(token)
        best, longest, link_of = NO_SLOT, 0, self.neighbours.link_of
        for node in self.neighbours.linked:
            slot = link_of[node]
            unused = abs(token.head[HOPS] - self._used_at[slot])
            if unused > longest and self._mute[slot] == self._last_heard(slot):
                unused >>= 3 * self._other_ways()
            if unused > longest:
                best, longest = slot, unused
        return best

    def _other_ways(self) -> int:
        """The more there are, the sooner a token gives up on a link that fails."""
        return min(max(self.neighbours.degree - 1, 1), 4)

    def _last_heard(self, slot: int) -> int:
        return self.node.inbox.last_seqs[self.neighbours.ids[slot]] & 0x7F | 0x80

    def _send(self, token: Token, pings: bool) -> None:
        node, request = self.node, token.request
        # All the other tokens may be ahead of this one in the channel, and hasty retries would then choke it.
        node.port.set_timer(token.timer, node.rng.around(_RETRY_MS * len(self.tokens) << request.tries))
        if pings:
            token.head[_WARY] -= 1
            node.send(PING, self.neighbours.ids[request.slot])
        else:
            node.send(TOKEN, request.next_try(), token.head, token.cargo, len(token.cargo))

    def _hold(self, token: Token) -> None:
        node, head = self.node, token.head
        visit, other = self._visit, self._latest
        token.held = True
        token.request.begin(NO_SLOT)
        self.election.own_rank = head[HOPS]
        self._latest = token
        if not (self.walk.stops_here(token) or (self.may_leave_walk and head[_WARY])):
            node.port.set_timer(token.timer, 1)
            return
        if other is not token and not other.head[_SPOILED]:
            # A copy that another token left behind is out of date and would slow this one, so it is seldom merged.
            mutual = other.held and other.request.slot == NO_SLOT
            if mutual or not node.rng.below(2 * node.config["nodes"]):
                self.merge(token, other, mutual)
        visit[0], visit[1] = head[_INDEX], head[HOPS]
        visit[2] = int(not head[_SPOILED] and self.update(token))
        self.spoiled = bool(head[_SPOILED]) or not self.in_range
        self._visited = True
        self.walk.after_update(token)
        node.port.log(VISIT, visit, () if self.spoiled else self.shown)
        node.port.set_timer(token.timer, self.period_ms)

    def _retire_own(self) -> None:
        for token in self.tokens:
            if token.held:
                token.held = False
                token.request.begin(NO_SLOT)
                self.node.port.log(TOKEN_RETIRED, (token.index, token.head[_EPOCH], token.head[HOPS]))

    def _makes_sense(self, body: Values) -> bool:
        counted = 0 <= body[_EPOCH] <= COUNTER_MASK and 0 <= body[_RANK] <= COUNTER_MASK
        return counted and 0 <= body[HOPS] <= COUNTER_MASK and body[_INDEX] < len(self.tokens)


def _same_stamp(head: Values, other: Values) -> bool:
    return head[_EPOCH] == other[_EPOCH] and head[_LEADER] == other[_LEADER] and head[_RANK] == other[_RANK]
