"""Keeping neighbours' tables equal: news is pushed, gaps are asked for, and repeats are suppressed.

Suppression and the growing gaps between idle frames are as in Levis, Patel, Culler and Shenker, "Trickle", 2004.
"""

from hubbub_node.algorithms.averaging.hearing import BEAT, HEARD, Hearing
from hubbub_node.algorithms.averaging.outbox import Outbox
from hubbub_node.algorithms.averaging.table import BLOCK_WORDS, CURRENT, Table, halves
from hubbub_node.compat import const
from hubbub_node.core.algorithm import BaseAlgorithm
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values

# The halves are one block of the sender's summary, and then entries. All belong to the roll call `call`.
NEWS = Layout("news", 8, "call:i patience:B beat:B heard:B block:B check:H", "half:H")
DIRECT = Layout("direct", 11, "call:i patience:B beat:B heard:B block:B check:H", "half:H")  # A copy for one node.
CALL = const(0)
PATIENCE = const(1)
BLOCK = const(4)
CHECK = const(5)
HALVES_AT = const(7)
_HALVES_MAX = const(110)
_NO_BLOCK = const(255)

_KEEP_ALIVE_PERIODS = const(15)
_STEPS = const(32)  # In a period.
_COPIES = const(2)  # A node that overhears this many copies of some news does not pass it on.
_OWN_COPIES = const(200)  # Nobody else can have a node's own news first.
_ASKS = const(2)
_BURST_MS = const(1000)


class Spreading(BaseAlgorithm):
    """A subclass says who is a member, and when a roll call begins."""

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        nodes: int = node.config["nodes"]
        self.table = Table(nodes, settings.get("quantities", 1))
        self.header = [0] * 6
        self.hearing = Hearing(node)
        self.done = self._sleeps = False
        self.is_starting = node.boot == 1  # All nodes have news at once, so it pays to wait for full frames.
        self.stall = 0  # Periods since a member last came, or answered the roll call.
        self.partner = -1  # For this period, a neighbour that gets copies by unicast, which the radio tries 6 times.
        self._outbox = Outbox(nodes)
        self._halves = halves(_HALVES_MAX)
        self._entries_max = (_HALVES_MAX - BLOCK_WORDS - 1) // self.table.width + 1  # Beside a summary, rounded up.
        self._step_ms = max(2, self.period_ms // _STEPS)
        self._send_timer = node.add_timer(self._on_send_timer)
        self._hurries = False  # That timer is set for a frame that somebody needs.
        # Each frame adds four times its airtime, and one of its own a part of a period too. Time takes it away.
        self._load_ms = 0
        self._wanted = self._asks = 0  # A node whose entry a neighbour has newer, and how often to ask for it yet.
        self._idle_gap = self._periods_left = _KEEP_ALIVE_PERIODS

    def is_waiting(self) -> bool:
        """Whether entries are missing that should come soon."""
        raise NotImplementedError

    def on_entry(self, node: int, entries: Values, at: int) -> None:
        """This entry is newer than the table's."""
        raise NotImplementedError

    def take(self, node: int, entries: Values, at: int) -> None:
        self.table.put(node, entries, at)
        if node == self.node.id:
            self._outbox.add(node, _OWN_COPIES)
        elif self.hearing.neighbours > 1:
            self._outbox.add(node, _COPIES)
        if node == self._wanted:
            self._asks = 0
        if not self.is_starting:  # Suppression can leave a neighbour without it, so show the summary soon.
            crowd = self.hearing.crowd
            self._idle_gap = gap = 1 + crowd // 3 if crowd < 40 else _KEEP_ALIVE_PERIODS - 1
            if self._periods_left > gap:
                self._periods_left = gap + 1

    def is_own_unsent(self) -> bool:
        return self._outbox.copies(self.node.id) > _COPIES

    def repeat(self, block: int) -> None:
        for node in range(block << 7, min(block + 1 << 7, self.table.nodes)):
            if self.table.ages[node] == CURRENT:
                self._outbox.add(node, 1)

    def ask(self, node: int, times: int = 0) -> None:
        """Broadcast the summary of this node's block, unless its entry comes first."""
        self._wanted, self._asks = node, times or _ASKS + (self.hearing.tries >> 1)

    def turn_ms(self) -> int:
        """A time in which all neighbours could speak, most without meeting."""
        return self._step_ms * (4 + self.hearing.crowd) >> 2

    def hurry(self) -> None:
        """Call this after whatever may have given the node something to send."""
        if (self._outbox.count or self._asks) and not self._hurries:
            self._hurries, self.done = True, False
            least_ms = self._step_ms
            spread_ms = self.turn_ms() * 16 // (16 + min(self._outbox.count, 48))  # The fullest frames go first.
            spread_ms += max(0, self._load_ms - _BURST_MS - self.period_ms)
            if self.is_starting and self.hearing.tries < 4 and self._outbox.count < self._entries_max:
                least_ms, spread_ms = least_ms + self.period_ms // 3, spread_ms + 2 * self.period_ms // 3
            self.node.port.set_timer(self._send_timer, least_ms + self.node.rng.below(spread_ms))

    def put_off(self, periods: int) -> None:
        self._hurries = True
        self.node.port.set_timer(self._send_timer, self.node.rng.around(periods * self.period_ms))

    def on_period(self) -> None:
        load_ms = self._load_ms - self.period_ms
        self._load_ms = 0 if load_ms <= 0 else min(load_ms, _BURST_MS + 2 * self.period_ms + 3 * self.turn_ms())
        self._periods_left -= 1
        if self._periods_left <= 0:
            self._idle_gap = min(self._idle_gap + 1 + self._idle_gap // self.hearing.tries, _KEEP_ALIVE_PERIODS)
            self._broadcast()

    def hear_news(self, body: Values) -> None:
        table, outbox, block = self.table, self._outbox, body[BLOCK]
        words = min(BLOCK_WORDS, len(table.summary) - block * BLOCK_WORDS)
        at, end = HALVES_AT + max(words, 0), HALVES_AT + body[HALVES_AT - 1]
        is_whole, width = at <= end, table.width
        self._load_ms += 3 + (end >> 4)
        while at + width <= end:
            node = body[at] % table.nodes
            # A node that has rebooted can use a version twice, so the content settles a tie.
            ahead = table.ages[node] != CURRENT or (
                body[at] - table.heads[node] or body[at + 1] - table.highs[node] or body[at + 2] - table.lows[node]
            )
            if width > 3 and not ahead:
                ahead = table.compare_further(node, body, at)
            if not ahead:
                outbox.overhear(node)
            elif ahead < 0:
                outbox.add(node, 1)
            else:
                self.on_entry(node, body, at)
                if body[CALL] != self.header[CALL]:
                    return
            at += width
        if words > 0 and is_whole and body[CHECK] != table.checks[block] and not self._compare(body, block, words):
            self.repeat(block)

    def own_code_in(self, body: Values) -> int:
        """What this frame's summary says of this node: 0 if its sender lacks the entry, and -1 if it does not say."""
        own = self.node.id
        if body[BLOCK] != own >> 7 or own >> 3 & 15 >= body[HALVES_AT - 1]:
            return -1
        return body[HALVES_AT + (own >> 3 & 15)] >> 2 * (own & 7) & 3

    def _compare(self, body: Values, block: int, words: int) -> bool:
        """Send what the sender lacks, and ask for what it has. Return whether the summaries differ."""
        summary, differ = self.table.summary, False
        for word in range(words):
            ours, theirs = summary[block * BLOCK_WORDS + word], body[HALVES_AT + word]
            if ours == theirs:
                continue
            differ, node = True, (block << 7) + (word << 3)
            while ours != theirs and node < self.table.nodes:
                our_code, their_code = ours & 3, theirs & 3
                if our_code != their_code:
                    # Versions that are 2 apart mislead both ends, until the one behind sends its old entry.
                    if our_code and (not their_code or (our_code - their_code) % 3 == 1):
                        self._outbox.add(node, 1)
                    else:
                        self.ask(node)
                ours, theirs, node = ours >> 2, theirs >> 2, node + 1
        return differ

    def _on_send_timer(self) -> None:
        was_idle, self._hurries = not self._hurries, False
        if was_idle and self.is_waiting():
            self.ask(self._next_missing(), 1)
            if self.is_starting:  # Frames had no summary, so nobody could say that it was lost.
                self._outbox.add(self.node.id, 1)
        if self._outbox.count or self._asks:
            self._broadcast()
        elif was_idle:
            self.done = True
            return
        self.hurry()
        if not self._hurries:  # A node that lacks something asks after one such gap, and any other waits three.
            gap_ms = self.turn_ms() + (4 + self.header[PATIENCE] // 3) * self._step_ms
            if not self.is_waiting():
                gap_ms *= 3
            elif self.is_starting:
                gap_ms += 3 * self.period_ms // self.hearing.tries
            elif self.stall > 1:  # The missing node is probably out of reach for now.
                gap_ms += min(self.stall - 1, self.hearing.crowd, 8) * self.period_ms // (4 * self.hearing.tries)
            self.node.port.set_timer(self._send_timer, self.node.rng.around(gap_ms))

    def _next_missing(self) -> int:
        """A node of the next block in which an entry is missing."""
        ages, node = self.table.ages, self._wanted | 127
        for _ in range(len(ages) if len(ages) > 128 else 0):
            node = node + 1 if node + 1 < len(ages) else 0
            if ages[node] > CURRENT or (self.is_starting and not ages[node]):
                return node
        return 0

    def _broadcast(self) -> None:
        table, outbox = self.table, self._outbox
        header, out = self.header, self._halves
        # With few neighbours and weak links, nobody else makes up for a lost frame.
        copies = 3 if self.hearing.tries > 3 and self.hearing.crowd < 5 and (outbox.count or self._asks) else 1
        block = self._wanted >> 7 if self._asks else self.node.rng.below(len(table.checks))
        header[CHECK], count = table.checks[block], 0
        header[BLOCK] = block = _NO_BLOCK if self.is_starting and outbox.count >= 12 else block
        for word in range(block * BLOCK_WORDS, min((block + 1) * BLOCK_WORDS, len(table.summary))):
            out[count] = table.summary[word]
            count += 1
        while outbox.count and count <= _HALVES_MAX - table.width:
            node = outbox.pop()
            if table.ages[node] == CURRENT:
                out[count], out[count + 1], out[count + 2] = table.heads[node], table.highs[node], table.lows[node]
                if table.width > 3:
                    table.write_further(node, out, count)
                count += table.width
        header[HEARD] = min(self.hearing.lately, 255)
        for _ in range(copies):
            header[BEAT] = header[BEAT] + 1 & 0xFF
            self.node.send(NEWS, EVERYONE, header, out, count)
        if self.partner >= 0:
            self.node.send(DIRECT, self.partner, header, out, count)
        self._asks = max(0, self._asks - 1)
        self._periods_left = self._idle_gap
        self._load_ms += 3 + (count >> 4)
        if not outbox.count:  # The larger the network, the less one reading matters, and the fuller frames should be.
            # A sleeping node pays more for waiting than for sending.
            self._load_ms += self.period_ms * (4 if len(table.checks) > 1 else 3 - self._sleeps) >> 3
