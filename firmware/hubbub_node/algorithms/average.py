"""The exact mean on a spanning tree: sums go up, the mean comes down, and then all is nearly silent."""

from hubbub_node.algorithms.tree import NO_TREE, Tree
from hubbub_node.algorithms.tree_answer import Answer
from hubbub_node.algorithms.tree_frames import (
    ANSWER,
    BEAT,
    BUSY,
    COUNT,
    DIRECT,
    FLAGS,
    HELD_MAX,
    MEAN,
    NOBODY,
    NODE_BITS,
    PARENT,
    PING,
    REPORT,
    RESULT,
    ROOTED,
    TOTAL,
    TREE,
    UNCONFIRMED,
    URGENT,
    VERSION,
)
from hubbub_node.algorithms.tree_voice import Voice
from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.fixed import COUNTER_MASK, clamp
from hubbub_node.frames import EVERYONE
from hubbub_node.records import LEADER, RETRIES

if TYPE_CHECKING:
    from hubbub_node.node import Node
    from hubbub_node.port import Config, Values

_BROADCAST_TRIES = const(3)
_TRIES_BEFORE_SPARE = const(4)
_TRIES_MAX = const(14)


class Average(Tree):
    messages = (REPORT, RESULT)

    def __init__(self, node: "Node", settings: "Config") -> None:
        super().__init__(node, settings)
        self.answer = Answer()
        self.voice = Voice(node, self.step_ms, self._broadcast)
        self.reading: int | None = None
        self._frame = [0] * VERSION
        self._longer = [0] * (TOTAL + 1)
        self._estimate = [0]
        self._serial = 0
        self._unconfirmed = 0
        self._tries = 0
        self._listening = False
        self._calls = 0
        self._asked = 0
        self._echoes = 0
        self._keep_alive_ticks = 8
        self._sent_depth = 0
        self._retry_timer = node.add_timer(self._on_retry)
        self._listen_timer = node.add_timer(self._on_listened)
        self._greet_timer = node.add_timer(self._on_greet)
        self._greeting = False

    def on_sample(self, sample: "Values") -> None:
        self.reading = clamp(sample[0])
        self.review()

    def estimate(self) -> "Values | None":
        if self.answer.total:
            self._estimate[0] = self.answer.mean
        elif self.reading is not None:
            self._estimate[0] = self.reading
        else:
            return None
        return self._estimate

    def on_period(self) -> None:
        super().on_period()
        if self.tree == NO_TREE:
            return
        voice, answer = self.voice, self.answer
        answer.tick()
        voice.tick()
        if answer.age_ticks >= 16 and self.has_poor_parent():
            self.take_spare()
        self.review()
        if voice.quiet_ticks >= (self._keep_alive_ticks if answer.current else 6):
            self._keep_alive_ticks = 7 + self.node.rng.below(4)
            self.children.owe_all()
            voice.say(1 + self.children.size // HELD_MAX, 0, self.step_ms)
        elif self._unconfirmed == UNCONFIRMED and voice.quiet_ticks >= 4 and self._tries < 3:
            self._tries += 1
            self.links.doubt(self.parent, 1)
            voice.mention(1)

    def on_report(self, sender: int, body: "Values") -> None:
        self._hear(sender, body, REPORT.vector_at)

    def on_result(self, sender: int, body: "Values") -> None:
        self._hear(sender, body, RESULT.vector_at)

    def _hear(self, sender: int, body: "Values", held_at: int) -> None:
        flags, tree = body[FLAGS], body[TREE] & COUNTER_MASK
        has_answer = held_at > TOTAL
        self.links.hear(sender, body[BEAT], flags & DIRECT, self.young)
        if tree != self.tree:
            self.meet(sender, tree, body)
        if tree != self.tree:
            if (self.young or not has_answer) and not self._greeting and not flags & DIRECT:
                self._greeting, self._echoes = True, 0
                self.node.port.set_timer(self._greet_timer, 1 + self.node.rng.below(self.step_ms))
        else:
            self._echoes = (self._echoes + 1) & 0xFFFF
            if sender == self.trial.stranger:
                self.trial.cancel()
            if body[PARENT] & NOBODY == self.node.id:
                self._hear_child(sender, body, has_answer)
            elif self.children.holds(sender):
                self.drop_child(sender)
                self.review()
            if sender == self.parent:
                self._hear_parent(body, held_at)
            else:
                self.weigh(sender, body)
            if has_answer and tree == self.tree and self.answer.lags(body[VERSION]):
                if self.parent == NOBODY:
                    self.found(tree)
                elif self.attached:
                    self._spread(body[VERSION], clamp(body[ANSWER]), body[TOTAL])
        if flags & PING:
            self._send(sender, DIRECT)

    def _hear_child(self, child: int, body: "Values", has_answer: bool) -> None:
        children, flags, step_ms = self.children, body[FLAGS], self.step_ms
        new = not children.holds(child)
        children.put(child, body[PARENT] >> NODE_BITS, clamp(body[MEAN]), body[COUNT], flags & BUSY)
        if new:
            self.log_link(child)
        if new or (not self.answer.current and self._listening):
            self._listen()
        if flags & UNCONFIRMED:
            children.owe(child)
        if not flags & DIRECT:
            if flags & URGENT:
                self._asked += 1
                self.voice.say(1 + (self._asked >= 3) + self._asked // HELD_MAX, step_ms >> 1, step_ms)
            elif flags & UNCONFIRMED and not flags & BUSY:
                self.voice.mention(1)
            elif self.answer.current and not has_answer:
                self.voice.say(2, 0, step_ms >> 1)
            elif self.answer.current and body[VERSION] != self.answer.version:
                self.voice.mention(1)
        self.review()

    def _hear_parent(self, body: "Values", held_at: int) -> None:
        node_id = self.node.id
        for index in range(held_at, held_at + body[held_at - 1]):
            if body[index] & NOBODY == node_id and self.announced:
                self.unlisted_ticks = 0
                if not self.attached:
                    self.attach()
                if body[index] >> NODE_BITS == self._serial and self._unconfirmed:
                    self.links.doubt(self.parent, -1 if self._tries else -2)
                    self._unconfirmed = self._tries = 0
        if self.attached and body[FLAGS] & ROOTED:
            self.rooted = True
        if body[FLAGS] & PING and self.attached:
            self.links.doubt(self.parent, 2)
        self.follow_parent(body)
        self.review()

    def on_moved(self, new_tree: bool) -> None:
        self._tries = 0
        self._unconfirmed = 0 if self.parent == NOBODY else UNCONFIRMED | URGENT
        if new_tree:
            self.answer.current = False
            self._calls = 0
            self._listening = self.parent == NOBODY
        self.voice.hush()
        self.voice.say(1, 0, 0 if self.parent == NOBODY else self.step_ms)

    def review(self) -> None:
        if not self.announced:
            return
        children, frame, answer = self.children, self._frame, self.answer
        busy, count = self._busy(), self._count()
        if self.parent == NOBODY:
            if answer.believes(count) and not busy:
                mean = children.mean_with(self.reading)
                if not answer.current or mean != answer.mean or count != answer.total:
                    self._spread(answer.version + 1, mean, count)
        elif busy != frame[FLAGS] & BUSY or (not busy and count != frame[COUNT]) or self.depth > self._sent_depth:
            if busy:
                self.voice.say(2, self.step_ms >> 1, self.step_ms)
            else:
                self.voice.say(1, 0, self.step_ms >> 2)
        elif not busy and count and children.mean_with(self.reading) != frame[MEAN]:
            self.voice.mention(1)

    def _busy(self) -> int:
        children = self.children
        if self.parent == NOBODY:
            return BUSY if self._listening or children.busy else 0
        return BUSY if self.attached and (children.busy or (self._listening and children.size)) else 0

    def _count(self) -> int:
        if not self.attached and self._tries >= 2:
            return 0
        return self.children.count + (self.reading is not None)

    def _spread(self, version: int, mean: int, total: int) -> None:
        answer, size = self.answer, self.children.size
        urgent = not answer.current or total != answer.total
        if not answer.current:
            self.node.port.log(LEADER, (self.tree >> 18, self.tree & NOBODY))
        answer.take(version, mean, total)
        if size and urgent:
            self.voice.say(2 + (size >= 3) + (size >= 12) + size // 32, 0, self.step_ms >> 2)
        elif size:
            self.voice.mention(2)

    def _listen(self) -> None:
        self._listening = True
        self.node.port.set_timer(self._listen_timer, 3 * self.step_ms)

    def _on_listened(self) -> None:
        if not self.children.size and self.links.known <= 2 and self._calls < 2 and self.young:
            self._calls += 1
            self.voice.say(1, 0, self.step_ms >> 2)
            self._listen()
            return
        self._listening = False
        self.review()

    def _on_greet(self) -> None:
        self._greeting = False
        if self._echoes < 2 and self.announced:
            self.voice.say(1, 0, 0)

    def _on_retry(self) -> None:
        if not self._unconfirmed & URGENT or not self.announced:
            return
        self._tries += 1
        self.node.count(RETRIES)
        self.links.doubt(self.parent, 1)
        if self._tries < _BROADCAST_TRIES:
            self.voice.say(1, 0, self.step_ms >> 1)
        elif self._tries >= _TRIES_BEFORE_SPARE and not self.attached and self.take_spare():
            return
        elif self._tries < _TRIES_MAX:
            self.ping(self.parent)
        elif self.attached:
            self._unconfirmed = UNCONFIRMED
        else:
            self.give_up_parent()

    def ping(self, receiver: int) -> None:
        self._send(receiver, DIRECT | PING)

    def _broadcast(self) -> None:
        self._frame[BEAT] = (self._frame[BEAT] + 1) & 0xFF
        self._asked = 0
        self._send(EVERYONE, 0)

    def _send(self, receiver: int, flags: int) -> None:
        frame, children, answer, node = self._frame, self.children, self.answer, self.node
        if not self.announced:
            self.announced = True
            self._listen()
        busy, count = self._busy(), self._count()
        mean = children.mean_with(self.reading)
        reshaped = busy != frame[FLAGS] & BUSY or (not busy and count != frame[COUNT])
        if self.parent != NOBODY and (reshaped or (not busy and mean != frame[MEAN])):
            self._serial = (self._serial + 1) & 15
            self._unconfirmed = UNCONFIRMED if busy else self._unconfirmed | UNCONFIRMED | (URGENT if reshaped else 0)
        frame[TREE] = self.tree
        frame[FLAGS] = flags | busy | self._unconfirmed | (ROOTED if self.rooted else 0)
        frame[3] = self._sent_depth = self.depth
        frame[PARENT] = self._serial << NODE_BITS | self.parent
        frame[MEAN], frame[COUNT] = mean, count
        if answer.current:
            frame = self._longer
            for index in range(VERSION):
                frame[index] = self._frame[index]
            frame[VERSION], frame[ANSWER], frame[TOTAL] = answer.version, answer.mean, answer.total
        length = children.list_owed() if receiver == EVERYONE else children.list_one(receiver)
        node.send(RESULT if answer.current else REPORT, receiver, frame, children.listed, length)
        if self._unconfirmed & URGENT:
            node.port.set_timer(self._retry_timer, node.rng.around(2 * self.step_ms))


ALGORITHM = Average
