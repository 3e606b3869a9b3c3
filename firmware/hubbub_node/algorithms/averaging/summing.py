"""`average` for large networks: means are summed up a tree, so that no node needs every reading.

Each node reports the count and mean of its subtree to its parent, whenever they change and now and then besides.
"""

from hubbub_node.algorithms.averaging.tree import (
    ANSWER,
    ECHO,
    MEMBERS,
    NOBODY,
    NUMBER,
    PATIENCE,
    REPORT,
    WAVE,
    Tree,
)
from hubbub_node.compat import const
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.core.records import LINK
from hubbub_node.maths.fixed import NO_READING, after, clamp
from hubbub_node.maths.wide import narrow, widen

_PARTS_AT = const(6)  # In a report: for each quantity, a count of readings and their mean.
_WORD_MAX = const((1 << 28) - 1)
# A child's record holds the periods since its last report, its subtree's members, and then the parts.
_AGE = const(0)
_SIZE = const(1)
# In periods.
_KEEP_ALIVE = const(20)
_ANSWER_GAP = const(2)
_STALL = const(4)
_CONFIRM_EVERY = const(6)
_HOLD_MAX = const(16)


class Summing(Tree):
    messages = (ANSWER, REPORT)

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        self._readings = [NO_READING] * len(self.means)
        self._parts = [0] * (2 * len(self.means))
        self._members = 1
        self._report_timer = node.add_timer(self._on_report_timer)
        self._is_timed = self._has_changed = self._awaits = self._is_confirmed = False
        self._echo = self._unconfirmed = 0  # The second counts periods since a receipt.
        self._idle = self._stall = 0  # Periods since its last report or answer; and at the root, since a member came.
        node.inbox.on_reboot.append(self._on_reboot)

    def on_sample(self, sample: Values) -> None:
        for at in range(len(self._readings)):
            word = _word(sample[at])
            if word != self._readings[at]:
                self._readings[at] = word
                self._change()

    def estimate(self) -> Values | None:
        words = self.means if self.has_answer else self._readings
        return words if max(words) != NO_READING else None

    def on_new_parent(self) -> None:
        self._awaits, self._idle, self._stall = True, 0, 0
        self._change()

    def on_receipt(self, echo: int) -> None:
        self.be_patient(2 * self.silence)
        self.silence = self._unconfirmed = 0
        self._awaits, self._is_confirmed = False, echo == self._echo

    def on_report(self, sender: int, body: Values) -> None:
        if body[ECHO]:
            self.send_answer(sender, body[ECHO])
        is_ours = self.head[WAVE] and not self.ahead_of_us(body)
        if not (is_ours and body[MEMBERS] and body[_PARTS_AT - 1] == len(self._parts)):
            self._forget(sender)
            return
        if sender not in self.children:
            self.children[sender] = [0] * (2 + len(self._parts))
            self.node.port.log(LINK, (sender, 1))
        record = self.children[sender]
        is_new = record[_SIZE] != body[MEMBERS] or body[PATIENCE] > self.head[PATIENCE]
        record[_AGE], record[_SIZE] = 0, body[MEMBERS]
        for at in range(len(self._parts)):
            is_new |= record[2 + at] != body[_PARTS_AT + at]
            record[2 + at] = body[_PARTS_AT + at]
        self.be_patient(body[PATIENCE])
        if is_new:
            self._change()

    def on_period(self) -> None:
        gone = NOBODY
        for child in self.children:
            self.children[child][_AGE] += 1
            if self.children[child][_AGE] > _KEEP_ALIVE + self.head[PATIENCE]:
                gone = max(gone, child)  # The order of a dict differs between interpreters.
        self._forget(gone)
        self._idle += self._idle < _KEEP_ALIVE
        if self.parent != NOBODY:
            self.silence += self._awaits or self.silence > 0
            self._unconfirmed += self._unconfirmed < _CONFIRM_EVERY
            if self._idle >= (_KEEP_ALIVE if self._is_confirmed else _STALL) or self.silence:
                self._awaits = True
                self._change()
        elif self._has_changed and self.head[WAVE]:
            self._answer()
        Tree.on_period(self)

    def _on_reboot(self, node: int) -> None:
        self._forget(node)
        if node == self.parent:
            self._change()

    def _forget(self, child: int) -> None:
        if child in self.children:
            self.drop_child(child)
            self._change()

    def _change(self) -> None:
        self._has_changed = True
        if self.parent != NOBODY and not self._is_timed:
            self._is_timed = True
            self.node.port.set_timer(self._report_timer, 1 + self.node.rng.below(4 * self.turn_ms() // self._members))

    def _on_report_timer(self) -> None:
        self._is_timed = self.parent != NOBODY and (self._has_changed or self._awaits)
        if self._is_timed:
            self._add_up()
            # Among many reports in a row, only a few need a receipt. The last is repeated to get one.
            self._awaits |= self._unconfirmed >= _CONFIRM_EVERY
            self._has_changed, self._is_confirmed, self._idle = False, False, 0
            self._echo = self._echo % 254 + 1
            self.send_report(self.parent, self._echo * self._awaits, self._members, self._parts)
            gap_ms = self.period_ms * 16 // (16 + min(self._members, 48))  # More readings wait for a large subtree.
            self.node.port.set_timer(self._report_timer, self.node.rng.around(max(gap_ms, self.turn_ms())))

    def _answer(self) -> None:
        """While the count of members is far from the last answer's, and still moves, the tree is being built."""
        head, before = self.head, self._members
        self._add_up()
        self._stall = self._stall + 1 if self._members == before else 0
        is_whole = 16 * abs(self._members - head[MEMBERS]) <= head[MEMBERS] or self._stall >= _STALL
        if self._idle >= (_ANSWER_GAP if is_whole else _HOLD_MAX):
            for at in range(len(self.means)):
                self.means[at] = self._parts[2 * at + 1]
            head[NUMBER], head[MEMBERS] = after(head[NUMBER]), self._members
            self.has_answer, self._has_changed, self._idle = True, False, 0
            self.pass_on()

    def _add_up(self) -> None:
        parts, nodes = self._parts, self.node.config["nodes"]
        self._members = min(1 + sum(record[_SIZE] for record in self.children.values()), nodes)
        for at in range(0, len(parts), 2):
            word = self._readings[at >> 1]
            count, total = (0, 0) if word == NO_READING else (1, widen(word))
            for record in self.children.values():
                if 0 < record[2 + at] <= nodes:
                    count += record[2 + at]
                    total += record[2 + at] * widen(clamp(record[3 + at], _WORD_MAX))
            parts[at], parts[at + 1] = (
                min(count, nodes),
                narrow((total + (count >> 1)) // count) if count else NO_READING,
            )


def _word(word: int) -> int:
    return word if word == NO_READING else clamp(word, _WORD_MAX)


ALGORITHM = Summing
