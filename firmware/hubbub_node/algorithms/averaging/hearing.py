"""Whom a node hears, how crowded its channel is, and how good its best links are."""

from hubbub_node.algorithms.averaging.table import CURRENT
from hubbub_node.compat import const
from hubbub_node.core.node import Node
from hubbub_node.core.port import Values
from hubbub_node.core.records import LINK

# Places in a frame of news: a count of its sender's broadcasts, and how many nodes that one has heard lately.
BEAT = const(2)
HEARD = const(3)
_FRAMES_KEPT = const(64)


class Hearing:
    def __init__(self, node: Node) -> None:
        self._port = node.port
        self.counts = bytearray(node.config["nodes"])  # About how many frames lately; at least 1 for a neighbour.
        self._beats = bytearray(self.counts)
        self.neighbours = self.lately = 0  # How many it has heard, and how many of those since the last `fade`.
        self.crowd = 0  # How many share its channel. A neighbour may hear many that are hidden from this node.
        self._heard = self._sent = 6
        self.most = 0  # Of the counts.
        self.tries = 1  # How many broadcasts it takes until one arrives and so does the reply, rounded down.

    def hear(self, sender: int, body: Values) -> None:
        count = self.counts[sender]
        if count < 2 or body[HEARD] >> 1 > self.crowd:
            self._note(sender, body[HEARD] >> 1)
        else:
            if 4 * count >= 3 * self.most:  # News takes the best links, so only those count.
                self._count(body[BEAT] - self._beats[sender] - 1 & 0xFF)
            if count < 255:
                self.counts[sender] = count + 1
                self.most += count == self.most
        self._beats[sender] = body[BEAT]

    def _note(self, sender: int, crowd: int) -> None:
        count = self.counts[sender]
        if not count:
            self.neighbours += 1
            self._port.log(LINK, (sender, 1))
        if count < 2:
            self.counts[sender] = 2
            self.lately += 1
        self.crowd, self.most = max(self.crowd, self.lately, crowd), max(self.most, 2)

    def _count(self, missed: int) -> None:
        if missed == 0xFF:  # It is a copy.
            return
        self._heard += 1
        self._sent += 1 + missed if missed < 8 else 8
        self.tries = self._sent * self._sent // (self._heard * self._heard)
        if self._heard == _FRAMES_KEPT:
            self._heard, self._sent = self._heard >> 1, self._sent >> 1

    def fade(self) -> None:
        counts, self.lately, self.most = self.counts, 0, self.most + 1 >> 1
        for node in range(len(counts)):
            counts[node] = counts[node] + 1 >> 1
            self.lately += counts[node] > 1
        self.crowd = max(self.lately, self.crowd * 3 >> 2)

    def pick(self, ages: bytearray, first: int) -> int:
        """A neighbour to ask: the next from `first` on that has not answered the roll call, or else the next of any."""
        found = -1
        for step in range(len(ages)):
            node = (first + step) % len(ages)
            if self.counts[node] and ages[node] > CURRENT:
                return node
            if self.counts[node] and found < 0:
                found = node
        return found

    def forget(self, node: int) -> bool:
        """Return whether it was a neighbour."""
        if not self.counts[node]:
            return False
        self.counts[node] = 0
        self.neighbours -= 1
        self._port.log(LINK, (node, 0))
        return True
