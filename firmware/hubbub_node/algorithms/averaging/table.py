"""Every member's latest entry, their mean, and the summary by which two nodes compare their tables."""

from array import array

from hubbub_node.compat import const
from hubbub_node.core.port import Values
from hubbub_node.maths.wide import mean_of, narrow, widen

# An entry is made of 16-bit halves. Its head is version * nodes + number. Then each quantity has a high half, with
# flags above the reading's upper 13 bits, and a low half with the rest. WATCHED and ROOT are in the first high half.
# A reading is a word of maths/wide.py, stored plus BIAS so that it is never negative.
BIAS = const(1 << 28)
HAS_READING = const(0x2000)
WATCHED = const(0x4000)
ROOT = const(0x8000)
_UPPER = const(0x1FFF)
_LEAST_EXACT = const(0x800)  # The upper bits of the exact words are the 2**12 from here on.

BLOCK_WORDS = const(16)  # A frame sums up one block of 128 nodes, with 2 bits for each.
CURRENT = const(1)  # In `ages`, where 0 is no member, and each roll call that a member has not answered adds 1.


def halves(count: int) -> "array[int]":
    return array("H", bytes(2 * count))


class Table:
    def __init__(self, nodes: int, quantities: int = 1) -> None:
        self.nodes, self.quantities = nodes, quantities
        self.width = 1 + 2 * quantities  # Of an entry, in halves.
        self.ages = bytearray(nodes)
        self.heads, self.highs, self.lows = halves(nodes), halves(nodes), halves(nodes)
        self._further = halves(nodes * (self.width - 3))  # Node by node, the halves of all quantities but the first.
        # A node's code is 0 unless its entry is current, and otherwise 1 + its version modulo 3.
        self.summary = halves((nodes + 7) >> 3)
        self.checks = halves((nodes + 127) >> 7)  # By block. They differ where versions are 3 apart.
        self.members = self.current = self.watched = self.roots = 0  # The last two count current entries.
        self._readings = self._wild = self._high_sum = self._low_sum = 0
        self.has_changed = False  # Whoever works out more than the mean clears it.

    def mean(self) -> int | None:
        """Of the first quantity."""
        count = self._readings
        if not count:
            return None
        if self._wild:
            return narrow(mean_of(self.readings(0)))
        rest = self._high_sum % count << 16
        return (self._high_sum // count << 16) + (rest + self._low_sum + (count >> 1)) // count - BIAS

    def readings(self, quantity: int) -> list[int]:
        found, further, step = [], self._further, self.width - 3
        for node in range(self.nodes):
            at = node * step + 2 * quantity - 2
            high = further[at] if quantity else self.highs[node]
            if self.ages[node] and high & HAS_READING:
                found.append(widen(((high & _UPPER) << 16 | (further[at + 1] if quantity else self.lows[node])) - BIAS))
        return found

    def put(self, node: int, entries: Values, at: int) -> None:
        if self.ages[node]:
            self._count(node, -1)
        self.ages[node] = CURRENT  # Four at once would allocate a tuple.
        self.heads[node], self.highs[node], self.lows[node] = entries[at], entries[at + 1], entries[at + 2]
        if self.width > 3:
            for half in range(self.width - 3):
                self._further[node * (self.width - 3) + half] = entries[at + 3 + half]
        self._count(node, 1)

    def write_further(self, node: int, entries: "array[int]", at: int) -> None:
        """Complete an entry whose first three halves are written."""
        for half in range(self.width - 3):
            entries[at + 3 + half] = self._further[node * (self.width - 3) + half]

    def compare_further(self, node: int, entries: Values, at: int) -> int:
        """For an entry whose first three halves are the table's: above 0 if it ranks higher, and 0 if it is equal."""
        for half in range(self.width - 3):
            ahead = entries[at + 3 + half] - self._further[node * (self.width - 3) + half]
            if ahead:
                return ahead
        return 0

    def expect(self, node: int) -> None:
        """Take in a member whose entry is yet to come."""
        self.ages[node], self.highs[node] = CURRENT + 1, 0
        for half in range(self.width - 3):
            self._further[node * (self.width - 3) + half] = 0
        self.members += 1

    def drop(self, node: int) -> None:
        if self.ages[node]:
            self._count(node, -1)
            self.ages[node] = 0

    def age(self) -> None:
        """A roll call begins. The readings still count, but no entry is current."""
        ages = self.ages
        for node in range(self.nodes):
            if 0 < ages[node] < 255:
                ages[node] += 1
            self.summary[node >> 3] = self.checks[node >> 7] = 0
        self.current = self.watched = self.roots = 0

    def _count(self, node: int, sign: int) -> None:
        head, high, low = self.heads[node], self.highs[node], self.lows[node]
        self.members += sign
        self.has_changed = True
        if high & HAS_READING:
            self._readings += sign
            self._high_sum += sign * (high & _UPPER)
            self._low_sum += sign * low
            if (high & _UPPER) - _LEAST_EXACT >> 12:
                self._wild += sign
        if self.ages[node] == CURRENT:
            self.current += sign
            if high >= WATCHED:
                self.watched += sign
                self.roots += sign * (high >> 15)
            if self.width > 3:
                for half in range(self.width - 3):
                    low += self._further[node * (self.width - 3) + half] * (2 * half + 3)
            self.summary[node >> 3] ^= 1 + head // self.nodes % 3 << 2 * (node & 7)
            self.checks[node >> 7] = self.checks[node >> 7] + sign * (head * (2 * node + 1) + high + low) & 0xFFFF
