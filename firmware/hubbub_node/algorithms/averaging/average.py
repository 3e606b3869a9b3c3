"""The exact mean of a table of every member's latest reading. The protocol is hubbub's own: docs/average-protocol.md.

spreading.py spreads the entries. This file decides who is a member: whoever answered the last roll call.
"""

from hubbub_node.algorithms.averaging.first_answer import FIRST_ANSWER, FirstAnswer
from hubbub_node.algorithms.averaging.spreading import (
    BLOCK,
    CALL,
    CHECK,
    DIRECT,
    HALVES_AT,
    NEWS,
    PATIENCE,
    Spreading,
)
from hubbub_node.algorithms.averaging.table import BIAS, BLOCK_WORDS, CURRENT, HAS_READING, WATCHED, halves
from hubbub_node.algorithms.averaging.watch import MEET, TEST, Watch
from hubbub_node.compat import const
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.maths.fixed import COUNTER_MASK, NO_READING, clamp

# All in periods.
_YOUNG = const(24)  # So long after its boot, a node believes any sender.
_PATIENCE_MIN = const(3)
_PATIENCE_MAX = const(32)
_LATELY = const(128)
_LONG_AGO = const(-10_000)
_DOUBTS_MAX = const(8)  # A sender is tested anew when so many of its summaries in a row lack this node.
_TESTS = const(5)  # Of the link to a stranger, one a period.

_LOAD_MS_A_NEIGHBOUR = const(64)


class Average(Spreading):
    messages = (NEWS, TEST, FIRST_ANSWER, DIRECT)

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        self.patience = _PATIENCE_MIN  # How long silence must last before it means that somebody has gone.
        self.wake_timer = node.add_timer(self._on_wake)
        self._watch = Watch(self)
        self._first = FirstAnswer(self)
        self._entry = halves(self.table.width)  # Its own.
        self._estimate = [0]
        self._periods = 0
        self._planned: int = node.config.get("planned") or self.table.nodes  # A deployment has spare numbers too.
        self._alarm_at = self._drop_at = _LONG_AGO  # In `_periods`.
        self._idle_halves = min(BLOCK_WORDS, len(self.table.summary))
        self._is_calling = False  # Some members have yet to answer.
        self._is_alarm = False  # That is because some node feared that another had gone.
        self._unheard = 0  # Windows since a summary last showed this node's entry.
        self._stranger = self._tests = 0
        self._sender = node.id  # Of the frame in hand.
        self._suspect = node.id  # It gave this young node a watched entry, while its summary lacked this node.
        self._doubts = bytearray(self.table.nodes)
        node.inbox.on_reboot.append(self._watch.on_reboot)

    def start(self) -> None:
        super().start()
        self.publish()

    def on_sample(self, sample: Values) -> None:
        entry, is_new = self._entry, False
        entry[1] &= WATCHED - 1
        for at in range(1, len(entry), 2):
            word = sample[at >> 1]
            stored = 0 if word == NO_READING else HAS_READING << 16 | clamp(word, BIAS - 1) + BIAS
            is_new |= stored != entry[at] << 16 | entry[at + 1]
            entry[at], entry[at + 1] = stored >> 16, stored & 0xFFFF
        if is_new:
            self.publish()

    def estimate(self) -> Values | None:
        if self._lags():
            return self._first.answer
        if self.node.boot > 1 and not self._periods and self.table.members == 1:
            return None  # After a reboot, its own reading would only be a moment's wrong answer.
        return self.answer()

    def answer(self) -> Values | None:
        """What the table gives now."""
        mean = self.table.mean()
        if mean is None:
            return None
        self._estimate[0] = mean
        return self._estimate

    def publish(self, above: int = -1) -> None:
        """Renew this node's own entry. `above` is the head of an earlier one, if that was sent."""
        table, own = self.table, self.node.id
        if above < 0 and table.ages[own] == CURRENT:
            above = table.heads[own] - self.is_own_unsent() * table.nodes
        head = own if above < 0 else above + table.nodes
        if head > 0xFFFF:
            self._begin_call(self.header[CALL] + 1)
            return
        entry = self._entry
        entry[0], entry[1] = head, entry[1] & WATCHED - 1 | self._watch.flags
        self.take(own, entry, 0)
        self.hurry()

    def admit(self, node: int) -> None:
        self._doubts[node] = self._unheard = 0
        if not self.table.ages[node]:
            self.table.expect(node)
            self._is_calling, self._is_alarm, self.stall = True, False, 0
        self.ask(node)
        self.hurry()

    def knows(self, node: int) -> bool:
        return self.table.ages[node] > 0 and self._doubts[node] < _DOUBTS_MAX

    def distrust(self, node: int) -> None:
        """Ignore this neighbour until its link passes a test."""
        self._doubts[node] = _DOUBTS_MAX + 1

    def be_patient(self, more: int) -> None:
        self.patience = min(self.patience + more, _PATIENCE_MAX)
        self.header[PATIENCE] = max(self.header[PATIENCE], self.patience)

    def is_calm(self) -> bool:
        """Where links keep failing, a tree would not last. So the more patient the node, the later it builds one."""
        return not (self.is_starting or self._is_calling) and self.stall >= self.patience * 3 >> 1

    def is_waiting(self) -> bool:
        is_short = self.is_starting and self.table.members < self._planned
        return self._is_calling or (is_short and (self._periods >= _YOUNG // 2 or not self._first.answer))

    def on_news(self, sender: int, body: Values) -> None:
        header = self.header
        # Most frames only say that their sender holds just what this node does.
        agrees = body[CHECK] == self.table.checks[0] and body[HALVES_AT - 1] == self._idle_halves and not body[BLOCK]
        if not (agrees and body[CALL] == header[CALL] and self.table.ages[sender] and not self._doubts[sender]):
            if not self._trusts(sender, body):
                self._befriend(sender)
                return
            agrees = False
        else:
            self._unheard = 0
        self.hearing.hear(sender, body)
        if self._watch.heard_at[sender]:
            self._watch.hear(sender)
        if header[CALL] < body[CALL] <= COUNTER_MASK:
            self._begin_call(body[CALL])
            if self._doubts[sender] > _DOUBTS_MAX:
                return
        # The node behind the worst link speaks for all. Between roll calls its word fades with each hop.
        if body[PATIENCE] > header[PATIENCE] and body[CALL] == header[CALL]:
            header[PATIENCE] = min(body[PATIENCE] - (not self._is_calling), _PATIENCE_MAX)
        if not agrees:
            self._differ(sender, body)

    def on_direct(self, sender: int, body: Values) -> None:
        self.partner = sender
        self.on_news(sender, body)

    def _differ(self, sender: int, body: Values) -> None:
        if self.is_starting and body[HALVES_AT - 1] <= self._idle_halves:
            self._first.repeat()
        if body[CALL] == self.header[CALL]:
            self._sender = sender
            self.hear_news(body)
        else:
            self.repeat(sender >> 7)
        self.hurry()

    def on_first_answer(self, sender: int, body: Values) -> None:
        if self.is_starting and body[0] == len(self._estimate):
            self._first.hear(body, 1, body[0])

    def on_test(self, sender: int, body: Values) -> None:
        self._watch.on_test(sender, body)

    def on_entry(self, node: int, entries: Values, at: int) -> None:
        if node == self.node.id:  # It is from before a reboot.
            self.publish(entries[at])
            return
        table = self.table
        age = table.ages[node]
        if self._periods < _YOUNG and entries[at + 1] & WATCHED and self._doubts[self._sender]:
            self._suspect = self._sender
        self.take(node, entries, at)
        if age == CURRENT:
            return
        if age:
            if 2 * self.stall > self.patience:
                self.be_patient(2 * self.stall - self.patience)
        elif 0 <= self._periods - self._drop_at < 4 * self.patience:  # It had not gone after all.
            self._drop_at = _LONG_AGO
            self.be_patient(3 * self.patience)
        self.stall = 0
        if self.is_starting and table.members >= self._planned and not self._first.answer and self.answer():
            self._first.hear(self._estimate, 0, len(self._estimate))
        if self._is_calling and table.current == table.members:
            self._is_calling = False
            if self._is_alarm:  # Links that fail again and again, while nobody goes, are moving or unsteady.
                self.be_patient(self.patience // (1 + abs(self._periods - self._alarm_at) // _LATELY))
                self._alarm_at = self._periods

    def on_period(self) -> None:
        self._periods = self._periods + 1 if self._periods < COUNTER_MASK else _YOUNG
        self.stall += self.stall < _LATELY
        if not self._periods & 3 and (
            self.header[PATIENCE] > _PATIENCE_MIN or self.hearing.tries > 2 or self.is_starting
        ):
            self._forget()
        if self._tests:
            self._meet()
        # Another group's entry, from over a one-way link, would pass for a part of this tree and never be missed.
        if self._periods == _YOUNG and self._doubts[self._suspect]:
            self._watch.is_broken = True
        self.partner = -1
        if self._is_calling and self.stall >= self.header[PATIENCE]:
            self._end_call()
        elif self._is_calling and self.stall > 1 and not self.node.rng.below(1 + self.hearing.crowd // 4):
            # Broadcasts may fail to cross a weak link that passed its test, which was by unicast.
            self.partner = self.hearing.pick(self.table.ages, self.node.rng.below(self.table.nodes))
        if not self._sleeps and self._watch.fails():
            self._begin_call(self.header[CALL] + 1)
        Spreading.on_period(self)

    def _forget(self) -> None:
        """Called every 4 periods."""
        header = self.header
        if self.is_starting and self._periods >= _YOUNG:
            waits = self.stall < min(header[PATIENCE] * (8 if self._first.answer else 2), _LATELY)
            self.is_starting = waits and self.table.members < self._planned
        if not self._periods % (2 * _LATELY):
            self.patience = max(self.patience * 3 >> 2, _PATIENCE_MIN)
        header[PATIENCE] = max(header[PATIENCE] - (not self._is_calling), self._own_patience())

    def _trusts(self, sender: int, body: Values) -> bool:
        """Over a link that works only one way, a node would count readings of nodes that never count its own."""
        table, doubts, code = self.table, self._doubts, self.own_code_in(body)
        if code > 0 and doubts[sender] <= _DOUBTS_MAX:
            doubts[sender] = self._unheard = 0
        elif not code and doubts[sender] < _DOUBTS_MAX:
            doubts[sender] += self.hearing.tries < 4 or not self.node.rng.below(1 + (self.hearing.tries >> 2))
        is_young = self._periods < _YOUNG or self.is_starting
        if not (code or is_young) and table.ages[sender] == CURRENT and table.highs[sender] & WATCHED:
            self._watch.is_broken |= body[CALL] == self.header[CALL]  # It has settled down without this node.
        return doubts[sender] < _DOUBTS_MAX and (is_young or table.ages[sender] > 0)

    def _own_patience(self) -> int:
        return max(self.patience, min(3 * self.hearing.tries - 3, _PATIENCE_MAX))

    def _lags(self) -> bool:
        """Whether it knows the first answer, but not yet all that went into it."""
        return self.is_starting and bool(self._first.answer) and self.table.members < self._planned

    def _befriend(self, stranger: int) -> None:
        is_first = not self._tests
        self._stranger, self._tests = stranger, _TESTS
        if is_first and not self.node.rng.below(1 + self.hearing.crowd // 4):  # In a crowd, most wait for a period.
            self._meet()

    def _meet(self) -> None:
        self._tests = 0 if self.knows(self._stranger) else max(0, self._tests - 1)
        if self._tests:
            self._watch.test(self._stranger, MEET)

    def _on_wake(self) -> None:
        # The channel has rested. But a crowd is done sooner if it keeps its slow pace, with few and full frames.
        self._load_ms = min(self._load_ms, _LOAD_MS_A_NEIGHBOUR * self.hearing.crowd)
        # Among few neighbours, the doubts about each of them are enough.
        self._unheard = self._unheard + 1 if self.hearing.neighbours > 3 else 0
        if self._unheard > 2 + self._windows_forgiven():  # The others have dropped it, though it may hear them.
            for node in range(self.table.nodes):
                self.distrust(node)
        if self._sleeps:
            self._begin_call(self.header[CALL] + 1)
        self._sleeps = True

    def _begin_call(self, call: int) -> None:
        if self._is_calling and (self._sleeps or 2 * self.stall > self.header[PATIENCE]):
            self._end_call()  # Otherwise one call after another would keep a member that has gone.
        self.header[CALL], self.header[PATIENCE] = min(call, COUNTER_MASK), self._own_patience()
        self._watch.clear()
        self._suspect = self.node.id
        self.table.age()
        self.is_starting = False
        self._is_calling, self._is_alarm, self.stall = self.table.members > 1, not self._sleeps, 0
        self.hearing.fade()
        self.publish()

    def _windows_forgiven(self) -> int:
        """How many a sleeping member may miss in a row: one, and up to three where links are weak."""
        return self._sleeps * (1 + self.patience // (_PATIENCE_MAX // 2))

    def _end_call(self) -> None:
        self._is_calling, oldest = False, CURRENT + self._windows_forgiven()
        for node in range(self.table.nodes):
            if self.table.ages[node] > oldest:
                self.table.drop(node)
                self._drop_at = self._periods
                if self.hearing.forget(node) and not self.node.rng.below(1 + self.hearing.crowd // 4):
                    self._befriend(node)


ALGORITHM = Average
