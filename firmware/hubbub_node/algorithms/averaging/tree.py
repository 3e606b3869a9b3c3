"""A spanning tree whose root's answer reaches every node. summing.py says what goes up it.

Of two trees, the later `wave` wins, and then the lower root. Wave 0 is no tree. Within a tree, a parent is nearer to
the root than its child, by depth and then by number, so there is no loop. See docs/average-protocol.md.
"""

from hubbub_node.compat import const
from hubbub_node.core.algorithm import BaseAlgorithm
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.core.records import LINK
from hubbub_node.maths.fixed import COUNTER_MASK, clamp, newer

# Sent to one node, an answer is the receipt for a report, and repeats its `echo`. A report of no members tests a link.
ANSWER = Layout("answer", 8, "wave:i root:H patience:B echo:B members:H depth:H heard:B number:i", "mean:i")
REPORT = Layout("report", 9, "wave:i root:H patience:B echo:B members:H", "part:i")
WAVE = const(0)
_ROOT = const(1)
PATIENCE = const(2)
ECHO = const(3)
MEMBERS = const(4)
_DEPTH = const(5)
_HEARD = const(6)
NUMBER = const(7)
_MEANS_AT = const(9)

NOBODY = const(-1)
_LOST = const(0xFFFF)  # The depth of a node that asks for a parent.
_TEST_ECHO = const(255)
_ROUND_TRIPS = const(3)
_TESTS = const(4)
_COPIES = const(3)
_MS_A_NEIGHBOUR = const(4)
# In periods.
_PATIENCE_MIN = const(4)
PATIENCE_MAX = const(60)
_GAP_MAX = const(48)


class Tree(BaseAlgorithm):
    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        self.head = [0, 0, _PATIENCE_MIN, 0, node.config.get("planned") or node.config["nodes"], 0, 0, 0]
        self.means = [0] * settings.get("quantities", 1)
        self.has_answer = False
        self.parent = NOBODY
        self.children: dict[int, list[int]] = {}
        self.silence = 0  # For how many periods the parent has owed a receipt.
        self._fields = [0] * 5
        self._heard = bytearray(node.config["nodes"])
        self._crowd = 0  # The most nodes that it or a neighbour hears.
        self._alone = 0  # Periods without a tree.
        self._best = self._tested = NOBODY  # Whom to test as a parent next, and now.
        self._best_depth = self._tests = self._trips = 0
        self._test_timer = node.add_timer(self._on_test_timer)
        self._broadcast_timer = node.add_timer(self._on_broadcast_timer)
        self._hurries = False
        self._copies = 0  # Of its own answer, heard while its broadcast waits.
        self._gap = self._periods_left = 1

    def on_new_parent(self) -> None:
        """Also called when the node becomes a root, or is left without a tree."""
        raise NotImplementedError

    def on_receipt(self, echo: int) -> None:
        raise NotImplementedError

    def turn_ms(self) -> int:
        """A time in which all neighbours could speak, most without meeting."""
        return _MS_A_NEIGHBOUR * (4 + self._crowd)

    def ahead_of_us(self, body: Values) -> int:
        return body[WAVE] - self.head[WAVE] or self.head[_ROOT] - body[_ROOT]

    def send_answer(self, to: int, echo: int) -> None:
        self.head[ECHO] = echo
        self.node.send(ANSWER, to, self.head, self.means, len(self.means) * self.has_answer)

    def send_report(self, to: int, echo: int, members: int = 0, parts: Values = ()) -> None:
        fields = self._fields
        fields[WAVE], fields[_ROOT], fields[PATIENCE] = self.head[WAVE], self.head[_ROOT], self.head[PATIENCE]
        fields[ECHO], fields[MEMBERS] = echo, members
        self.node.send(REPORT, to, fields, parts, len(parts))

    def be_patient(self, periods: int) -> None:
        self.head[PATIENCE] = max(self.head[PATIENCE], min(periods, PATIENCE_MAX))

    def pass_on(self) -> None:
        """The answer is new."""
        if self.children:
            self._hurry()
            self._copies, self._gap, self._periods_left = -self.node.config["nodes"], 1, self._growth()

    def drop_child(self, child: int) -> None:
        del self.children[child]
        if child != self.parent:
            self.node.port.log(LINK, (child, 0))

    def on_answer(self, sender: int, body: Values) -> None:
        head = self.head
        if not self._heard[sender]:
            self._heard[sender] = 1
            head[_HEARD] += head[_HEARD] < 255
        self._crowd = max(self._crowd, head[_HEARD], body[_HEARD])
        if not (0 <= body[WAVE] < COUNTER_MASK and body[_MEANS_AT - 1] in (0, len(self.means))):
            return
        ahead = self.ahead_of_us(body)
        if sender == self.parent:
            self._hear_parent(body, ahead)
        elif (ahead > 0 or (not ahead and self._may_move_to(sender, body))) and body[_DEPTH] < _LOST - 1:
            self._hear_offer(sender, body)
        if ahead < 0:
            self._hurry()
        elif not ahead and head[WAVE]:
            if body[NUMBER] == head[NUMBER]:
                self._copies += 1
            elif newer(body[NUMBER], head[NUMBER]):
                self._take(body)
                self.pass_on()
            elif not body[ECHO]:
                self._hurry()

    def on_period(self) -> None:
        head = self.head
        if not head[WAVE]:
            # The lower its number, the sooner a node founds a tree. So in a network of any size, few do.
            self._alone += 1
            if not (self.node.id + 1) >> (self._alone + 2 >> 2) and not self._tests:
                self._found(1)
        elif self.silence >= 2 * head[PATIENCE]:
            self._found(head[WAVE] + 1 if self.children else 0)  # A leaf that is cut off must not upset the rest.
        elif self.silence >= head[PATIENCE]:
            self._hurry()
        self._periods_left -= 1
        if self._periods_left <= 0:
            self._periods_left = self._gap = min(self._growth() * self._gap, _GAP_MAX)
            self._broadcast()

    def _growth(self) -> int:
        """Of the gaps between repeats. Among few neighbours, nobody else makes up for a lost broadcast."""
        return 2 if self._crowd < 5 else 4

    def _is_nearer(self, node: int, body: Values) -> bool:
        return (body[_DEPTH] - self.head[_DEPTH] or node - self.node.id) < 0

    def _may_move_to(self, node: int, body: Values) -> bool:
        return self.silence >= self.head[PATIENCE] and (not self.children or self._is_nearer(node, body))

    def _hear_parent(self, body: Values, ahead: int) -> None:
        if body[_DEPTH] >= _LOST - 1:
            return
        if ahead > 0:
            self._join(self.parent, body)
        elif ahead < 0 or not self._is_nearer(self.parent, body):  # It has rebooted, or given up.
            self.silence = max(self.silence, self.head[PATIENCE])
        elif body[ECHO]:
            self.on_receipt(body[ECHO])

    def _hear_offer(self, sender: int, body: Values) -> None:
        if sender == self._tested and body[ECHO] == _TEST_ECHO:
            self._trips += 1
            if self._trips == _ROUND_TRIPS:
                self._join(sender, body)
            else:
                self._test()
            return
        if not self._tests:
            self.node.port.set_timer(self._test_timer, self.node.rng.below(self.turn_ms()) + self.turn_ms() // 2)
        if not self._tests or (body[_DEPTH] - self._best_depth or sender - self._best) < 0:  # Few parents, few frames.
            self._best, self._best_depth, self._tests = sender, body[_DEPTH], _TESTS

    def _on_test_timer(self) -> None:
        """Its wait is over, or a test has failed."""
        if self._tested != NOBODY:
            self._tests -= 1
            if not self._tests:
                self._hurry()  # Neighbours reply to an older tree, so others offer themselves.
        self._tested, self._trips = self._best if self._tests else NOBODY, 0
        if self._tests:
            self._best_depth = _LOST
            self._test()

    def _test(self) -> None:
        self.send_report(self._tested, _TEST_ECHO)
        self.node.port.set_timer(
            self._test_timer, self.node.rng.around(30 + (1 + _TESTS - self._tests) * self.turn_ms())
        )

    def _join(self, parent: int, body: Values) -> None:
        head = self.head
        if self.ahead_of_us(body):
            self._enter(body[WAVE], body[_ROOT])
            self._take(body)
        else:
            self.send_report(self.parent, 0)  # Should the old parent hear this, it stops counting this node at once.
        head[_DEPTH] = min(head[_DEPTH], body[_DEPTH] + 1) if self.children else body[_DEPTH] + 1
        self._set_parent(parent)

    def _found(self, wave: int) -> None:
        self._enter(wave, self.node.id if wave else 0)
        self.has_answer &= wave > 1
        self._alone = self.head[_DEPTH] = 0
        self._set_parent(NOBODY)

    def _enter(self, wave: int, root: int) -> None:
        head = self.head
        head[WAVE], head[_ROOT], head[PATIENCE] = wave, root, max(head[PATIENCE] >> 1, _PATIENCE_MIN)
        for child in sorted(self.children):
            self.drop_child(child)
        self._gap, self._periods_left = 1, 2
        self._hurry()
        self._copies = 0

    def _set_parent(self, parent: int) -> None:
        for node, up in ((self.parent, 0), (parent, 1)):
            if node != NOBODY and parent != self.parent:
                self.node.port.log(LINK, (node, up))
        self.parent, self._tested = parent, NOBODY
        self.silence = self._tests = 0
        self.on_new_parent()

    def _take(self, body: Values) -> None:
        self.head[NUMBER], self.head[MEMBERS] = body[NUMBER] & COUNTER_MASK, body[MEMBERS]
        self.be_patient(body[PATIENCE])
        self.has_answer |= body[_MEANS_AT - 1] > 0
        for at in range(body[_MEANS_AT - 1]):
            self.means[at] = clamp(body[_MEANS_AT + at], 1 << 29)

    def _hurry(self) -> None:
        if not self._hurries:
            self._hurries, self._copies = True, 0
            self.node.port.set_timer(self._broadcast_timer, 1 + self.node.rng.below(self.turn_ms() >> 1))

    def _on_broadcast_timer(self) -> None:
        self._hurries = False
        if self._copies < _COPIES:
            self._broadcast()

    def _broadcast(self) -> None:
        head = self.head
        depth, number = head[_DEPTH], head[NUMBER]
        if self.silence >= head[PATIENCE]:  # Neighbours reply to an older answer.
            head[_DEPTH], head[NUMBER] = _LOST, number - 1 & COUNTER_MASK
        self.send_answer(EVERYONE, 0)
        head[_DEPTH], head[NUMBER] = depth, number
