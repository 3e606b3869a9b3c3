"""Noticing that a member has gone, for little airtime: each node and one neighbour watch each other.

The watched links form a spanning tree, so any crash or split breaks one. No reading depends on them.
"""

from hubbub_node.algorithms.averaging.spreading import CALL, PATIENCE
from hubbub_node.algorithms.averaging.table import CURRENT, ROOT, WATCHED
from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.core.layout import Layout
from hubbub_node.core.port import Values

if TYPE_CHECKING:
    from hubbub_node.algorithms.averaging.average import Average

# Two nodes test their link by passing this back and forth, until no turns are `left`.
TEST = Layout("test", 9, "call:i purpose:B left:B")
# The purposes. Each is also the number of turns that it takes after the first.
_DOUBT = const(1)
_JOIN = const(3)
MEET = const(5)

_SILENT_PERIODS = const(17)  # A neighbour broadcasts at least every 15.
_PATIENT = const(16)  # From this patience on, links lose so much that one missing broadcast means nothing.
_JOINING_PERIODS = const(8)


class Watch:
    def __init__(self, average: "Average") -> None:
        self._average = average
        self.flags = 0  # For this node's entry.
        self._ids: list[int] = []  # Its parent and its children.
        self.heard_at = bytearray(average.table.nodes)  # For those, `_now` as it was then; for all others 0.
        self._now = 0x80  # Counts periods in its low 7 bits.
        self._quiet = 0  # For how many more periods no silence can be long enough for doubt.
        self._doubting = 0  # Periods of tests in a row. A silence can be overdue at once, when the patience falls.
        self._fields = [0, 0, 0]
        self.is_broken = False
        self._stuck = self._watched = 0  # For how many periods the tree has had this many nodes.

    def clear(self) -> None:
        """A roll call begins."""
        # Where a tree stops at links that lose little, they may work only one way. So test them anew.
        if self._stuck > _JOINING_PERIODS // 2 and self._average.hearing.tries < 4:
            for node in range(len(self.heard_at)):
                if (self._average.table.highs[node] ^ self.flags) & WATCHED and node != self._average.node.id:
                    self._average.distrust(node)
        while self._ids:
            self.heard_at[self._ids.pop()] = 0
        self.flags, self._stuck, self.is_broken = 0, 0, False

    def hear(self, sender: int) -> None:
        """Only for a node that it watches."""
        if self._now - self.heard_at[sender] & 0x7F > _SILENT_PERIODS << (self._average.patience >= _PATIENT):
            self._average.be_patient(2)
        self.heard_at[sender] = self._now

    def on_reboot(self, node: int) -> None:
        self.is_broken |= self.heard_at[node] > 0

    def fails(self) -> bool:
        """Call this once a period. True if only a roll call can tell who is there."""
        table = self._average.table
        self._now = self._now + 1 & 0x7F | 0x80
        self._quiet -= 1
        if self._quiet <= 0:
            self._doubt()
        if table.watched == table.members and table.roots == 1:
            self._stuck = 0
            return self.is_broken or (table.members > 1 and not self._ids)  # Then they came over a one-way link.
        return self._fails_to_grow() or table.roots > 1 or self.is_broken

    def _fails_to_grow(self) -> bool:
        average, table = self._average, self._average.table
        far = max(0, table.members - 32) * min(max(average.header[PATIENCE] - 2, 1), 4) >> 3  # For news to cross.
        if table.watched != self._watched:
            self._watched, self._stuck = table.watched, 0
        if average.is_calm():
            self._stuck += 1
            if not self.flags:
                self._join()
            if self._stuck > _JOINING_PERIODS // 2:  # Perhaps only the news of the tree's growth was lost.
                for node in range(table.nodes):
                    if table.ages[node] == CURRENT and not table.highs[node] & WATCHED:
                        average.ask(node, 1)
                average.hurry()
        return self._stuck > _JOINING_PERIODS + (average.header[PATIENCE] * 3 + 3 >> 2) + far

    def test(self, node: int, purpose: int, left: int = -1) -> None:
        fields = self._fields
        fields[0], fields[1], fields[2] = self._average.header[CALL], purpose, purpose if left < 0 else left
        self._average.node.send(TEST, node, fields)

    def on_test(self, sender: int, body: Values) -> None:
        average, purpose, left = self._average, body[1], body[2]
        if self.heard_at[sender]:
            self.hear(sender)
        if purpose == _JOIN and (body[0] != average.header[CALL] or (left & 1 and not self.flags)):
            return
        if 0 < left <= MEET:
            self.test(sender, purpose, left - 1)
        if left > 1:
            return
        if purpose == MEET or (purpose == _JOIN and not average.knows(sender)):
            average.admit(sender)
        if purpose == _JOIN:
            if not self.heard_at[sender]:
                self._ids.append(sender)
                self.heard_at[sender] = self._now
            if not self.flags:
                self.flags = WATCHED
                average.publish()

    def _doubt(self) -> None:
        self._quiet, patience = _SILENT_PERIODS, self._average.header[PATIENCE]
        for node in self._ids:
            overdue = self._overdue(node)
            self._quiet = min(self._quiet, -overdue)
            if overdue >= (patience + 1) // 2 and self._doubting > patience // 4 + 4 * self._is_lossy():
                self.is_broken = True
            elif overdue >= 0:
                for _ in range(2 if overdue and patience < _PATIENT else 1):
                    self.test(node, _DOUBT)
        self._doubting = self._doubting + 1 if self._quiet <= 0 else 0

    def _overdue(self, node: int) -> int:
        """By how many periods. On lossy links a node waits for a second broadcast."""
        return (self._now - self.heard_at[node] & 0x7F) - _SILENT_PERIODS * (1 + self._is_lossy())

    def _is_lossy(self) -> bool:
        return self._average.header[PATIENCE] >= _PATIENT or self._average.hearing.tries > 2

    def _join(self) -> None:
        """The lowest member is the root. Any other tries the watched neighbour that it has heard most often."""
        average, best, lowest = self._average, -1, -1
        table, heard = average.table, average.hearing.counts
        least = max(1, average.hearing.most * (5 - self._stuck) >> 3)  # While the tree grows, a better one may come.
        for node in range(table.nodes):
            if table.ages[node] == CURRENT:
                lowest = node if lowest < 0 else lowest
                if table.highs[node] & WATCHED and heard[node] >= (heard[best] if best >= 0 else least):
                    best = node
        if lowest == average.node.id:
            self.flags = WATCHED | ROOT
            average.publish()
        elif best >= 0 and average.node.rng.below(1 + (average.hearing.crowd >> 3)) < self._stuck:
            # In a crowd only some join at a time, so that they do not all burden the root.
            heard[best] = heard[best] + 1 >> 1  # Should the test fail, others get their turn.
            is_late = self._stuck > _JOINING_PERIODS // 2  # Then any link will do that works both ways.
            if is_late:  # Entries may go round in a ring of one-way links.
                average.distrust(best)
            self.test(best, _JOIN, 1 if is_late else _JOIN)
