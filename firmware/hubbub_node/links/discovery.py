"""Making and keeping links by mutual consent. Hellos list whom a node wants, and carry the election."""

from array import array

from hubbub_node.compat import TYPE_CHECKING, const, load
from hubbub_node.core.frames import EVERYONE, HELLO, PING, PONG
from hubbub_node.core.node import Node
from hubbub_node.core.port import Values
from hubbub_node.core.records import LEADER, LINK
from hubbub_node.links.election import OURS, SOUGHT, STABLE_BEACONS, Election
from hubbub_node.links.judge import DUE, REFUSED, Judge
from hubbub_node.links.neighbours import FREE, NO_SLOT, Neighbours

if TYPE_CHECKING:
    from hubbub_node.links.linked import BaseLinkedAlgorithm

BEACON_MS_PER_NODE_HEARD = const(6)  # Keeps the hellos of a crowded room under a quarter of the channel.
# Times are in beacons. A node sends a hello at every beacon while something is changing, else at every eighth.
_IDLE_GAP = const(8)
_NEWS_REPEATS = const(6)
_OFFER_LASTS = const(48)
_NEWCOMER = const(64)  # Longer than any neighbour takes to notice a crash, and to search.
_PINGS_PER_BEACON = const(2)  # A ping to a dead node costs six airtimes.
_ENTRIES_AT = const(8)
_SEARCHES_MAX = const(32)  # In a hello, if the table is full.
_ENTRIES_MAX = const(108)
_LINKED = const(0x8000)  # Marks a hello's entry whose consent the sender has seen.


class Discovery:
    """A hello's entries are the wanted nodes, and then the searches: a node's number, with the state above 12 bits.

    Its flags are 1 if the sender's election is stable, plus twice the number of searches. pacing.py sets its crowd.
    """

    def __init__(self, node: Node, algorithm: "BaseLinkedAlgorithm") -> None:
        self._node = node
        self._algorithm = algorithm
        self.table = table = Neighbours(node.config)
        self.election = Election(node.id, node.config["rank"], node.config["nodes"])
        self.judge = Judge(node, algorithm.patience, algorithm.most_lenience)
        self._offers = bytearray(table.capacity)  # How long an unanswered offer still stands.
        self._places = bytearray(table.capacity)  # Where each one's last hello listed us.
        self.hello = [0] * 7
        self.beacon_ms: int = node.config["beacon_ms"]
        self._entries = array("H", bytes(2 * min(table.capacity + _SEARCHES_MAX, _ENTRIES_MAX)))
        self._gap = 1
        self._age = 0
        self._next_hello = 0
        self._news_hellos = 2 * _NEWS_REPEATS
        if table.told is None and node.config["nodes"] > table.capacity + 1:
            self._crowding = load("hubbub_node.links.crowding").Crowding(node, self)
        self._timer = node.add_timer(self._on_beacon)
        node.listen(HELLO, self.on_hello)
        if BEACON_MS_PER_NODE_HEARD * node.config["nodes"] > self.beacon_ms:
            self._pacing = load("hubbub_node.links.pacing").Pacing(node, self, BEACON_MS_PER_NODE_HEARD)
        node.listen(PING, self._on_ping)
        node.listen(PONG, algorithm.on_pong)
        node.inbox.on_reboot.append(self._on_reboot)

    def start(self) -> None:
        self._gap = 1
        self._node.port.set_timer(self._timer, 1 + self._node.rng.below(self.beacon_ms))

    def doubt(self, slot: int) -> None:
        """This neighbour does not answer: find out soon whether it is gone."""
        self.judge.doubt(self.table.ids[slot], True)
        self._quicken()

    def hear_election(self, epoch: int, rank: int, leader: int) -> None:
        if self.election.hear(epoch, rank, leader):
            self.spread_news()

    def _on_beacon(self) -> None:
        node, election, gap = self._node, self.election, self._gap
        self._gap = 1
        self._age = min(self._age + gap, _NEWCOMER)
        self._next_hello -= gap
        doubted = self.judge.watch(self.table.linked, gap)
        if doubted:
            self._ping_or_drop(doubted)
        if any(self._offers) or election.searches:
            for slot in range(self.table.span):
                if self._offers[slot] == 1:
                    self.drop(slot)
                elif self._offers[slot]:
                    self._offers[slot] -= 1
            if election.searches:
                election.age_searches(election.searches)
            self._news_hellos = max(self._news_hellos, 1 if election.age_beacons else _NEWS_REPEATS)
        if election.age_beacons < STABLE_BEACONS:
            election.age_beacons += 1
            if election.age_beacons == STABLE_BEACONS:
                node.port.log(LEADER, (election.epoch, election.leader))
                if election.leader == node.id:
                    self._algorithm.on_elected()
        if not (self._news_hellos or doubted or election.age_beacons < STABLE_BEACONS):
            self._gap = self._next_hello if self._next_hello > 0 else _IDLE_GAP
        if self._news_hellos or self._next_hello <= 0:
            self._send_hello()
        node.port.set_timer(self._timer, node.rng.around(self._gap * self.beacon_ms))

    def _ping_or_drop(self, doubted: "tuple[int, ...]") -> None:
        first = self._node.rng.below(len(doubted))
        for turn in range(len(doubted)):
            node_id = doubted[first - turn]
            if self.judge.is_gone(node_id):
                self.drop(self.table.slot_of[node_id])
            elif turn < _PINGS_PER_BEACON:
                self._node.send(PING, node_id)

    def _on_ping(self, sender: int, body: Values) -> None:
        if self.table.slot_of[sender] != NO_SLOT:
            self._node.send(PONG, sender)

    def _send_hello(self) -> None:
        table, election, hello = self.table, self.election, self.hello
        entries, count = self._entries, 0
        for node_id in table.ids:
            if node_id != FREE:
                entries[count] = node_id if table.link_of[node_id] == NO_SLOT else node_id | _LINKED
                count += 1
        hello[0], hello[1], hello[2] = (hello[0] + 1) & 0xFF, table.degree, int(election.age_beacons >= STABLE_BEACONS)
        hello[3], hello[4], hello[5] = election.epoch, election.rank, election.leader
        searches = election.searches or b""
        for node_id in range(len(searches)):
            if searches[node_id] and count < len(entries):
                entries[count] = node_id | (searches[node_id] & 15) << 12
                count += 1
                hello[2] += 2
        self._node.send(HELLO, EVERYONE, hello, entries, count)
        self._next_hello = _IDLE_GAP
        self._news_hellos = max(0, self._news_hellos - 1)

    def on_hello(self, sender: int, body: Values) -> None:
        table, election = self.table, self.election
        slot = table.link_of[sender]
        place = 255 if slot == NO_SLOT else self._places[slot]
        if body[2] > 1 or place >= body[7] or body[_ENTRIES_AT + place] != self._node.id | _LINKED:
            slot = self._read_entries(sender, body)
            if slot == NO_SLOT:
                return
        if table.degrees[slot] != body[1]:
            table.degrees[slot] = body[1]
            table.reweigh(slot)
        if body[3] != election.epoch or body[5] != election.leader or body[4] != election.rank:
            self.hear_election(body[3], body[4], body[5])

    def _read_entries(self, sender: int, body: Values) -> int:
        """Return the sender's slot, if it is linked now."""
        table, own_id = self.table, self._node.id
        place, end = _ENTRIES_AT, _ENTRIES_AT + max(body[7] - (body[2] >> 1), 0)
        while place < end and body[place] & 0x7FFF != own_id:
            place += 1
        slot = table.slot_of[sender]
        if slot == NO_SLOT:
            slot = self._consider(sender, body, place < end)
        if slot == NO_SLOT or place == end:
            if table.link_of[sender] != NO_SLOT:
                self.drop(slot)
            return NO_SLOT
        self._places[slot] = place - _ENTRIES_AT
        if self._offers[slot]:
            self._offers[slot], table.degrees[slot] = 0, body[1]
            table.link(slot)
            self.judge.take(sender)
            self._announce(sender, slot, 1)
        if not body[place] & _LINKED:
            self.spread_news()
        if body[3] == self.election.epoch:
            for place in range(end, _ENTRIES_AT + body[7]):
                self._hear_search(body[place] & 0xFFF, body[place] >> 12)
        return slot

    def _hear_search(self, node_id: int, state: int) -> None:
        node = self._node
        # A newcomer does not answer, as the search may be for its earlier boot, whose state is lost.
        if node_id >= node.config["nodes"] or (node_id == node.id and self._age < _NEWCOMER and node.boot > 1):
            return
        known = self.election.hear_search(node_id, state)
        if state > SOUGHT >= known:
            self.judge.relent()
        elif not known and node_id in self.table.linked:
            self.judge.doubt(node_id, False)
        self._quicken()

    def _consider(self, sender: int, hello: Values, offered: bool) -> int:
        """Judge a node that has no slot, and return the slot that it gets, if any."""
        table, judge, election = self.table, self.judge, self.election
        if table.told is not None:
            return self._want(sender) if sender in table.told else NO_SLOT
        both_stable = hello[2] & 1 and election.age_beacons >= STABLE_BEACONS
        bridge = bool(both_stable) and (hello[3] != election.epoch or hello[5] != election.leader)
        has_room = FREE in table.ids
        passes = judge.passes(sender, hello[0], bridge or (offered and has_room), bridge and offered)
        is_on_trial = bridge or judge.is_on_trial(sender)
        if is_on_trial:  # The other end is judging us too, and needs hellos to go by.
            self.spread_news()
        if passes and (has_room or self._crowding.make_room(sender, is_on_trial, bridge, offered)):
            return self._want(sender)
        return NO_SLOT

    def _want(self, node_id: int) -> int:
        slot = self.table.want(node_id)
        self._offers[slot] = _OFFER_LASTS
        self.spread_news()
        return slot

    def drop(self, slot: int) -> None:
        node_id = self.table.ids[slot]
        self.table.release(slot)
        if self._offers[slot]:
            self._offers[slot] = 0
            self.judge.set_trial(node_id, REFUSED)
        else:
            self.judge.set_trial(node_id, DUE)
            self.election.hear_search(node_id, OURS)
            self._announce(node_id, slot, 0)

    def _announce(self, node_id: int, slot: int, up: int) -> None:
        self._node.port.log(LINK, (node_id, up))
        self.spread_news()
        self._algorithm.on_link(slot, up == 1)

    def _on_reboot(self, node_id: int) -> None:
        if self.table.slot_of[node_id] != NO_SLOT:
            self.drop(self.table.slot_of[node_id])
        if self.election.searches and self.election.searches[node_id]:  # What it held is lost, wherever it is.
            self.election.reopen()
            self.spread_news()
        self.judge.forget(node_id)

    def spread_news(self) -> None:
        self._news_hellos = max(self._news_hellos, _NEWS_REPEATS)
        self._quicken()

    def _quicken(self) -> None:
        if self._gap > 1:
            self.start()
