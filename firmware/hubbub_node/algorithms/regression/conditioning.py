"""Finding a basis for a group's rows by radio, and a new one when the rows move.

A *wave* is the echo algorithm of Chang, "Echo Algorithms: Depth Parallel Operations on General Graphs", 1982. A call
spreads from one node, and each node takes as its parent the neighbour that it heard first. The sums of the regressors'
products come back up that tree, and the basis goes down it. The later of two waves wins.

Any basis leads to the same fit, and a poor one only costs time. So a wave goes on without a node that fails to answer.
"""

from hubbub_node.compat import TYPE_CHECKING, const, ptr32, words
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.layout import Layout
from hubbub_node.core.port import Config, Values
from hubbub_node.links.neighbours import NO_SLOT
from hubbub_node.maths.basis import HEIGHT, NODES, ROWS, Basis
from hubbub_node.maths.fixed import LIMIT, clamp
from hubbub_node.maths.sums import add_shifted, take_shifted, triangle

if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# One layout serves every step, to spare the heap. The last three fields count a subtree or, with a basis, the group.
WAVE = Layout("wave", 10, "wave:i step:B part:H rows:i nodes:H height:B", "word:i")
CONDITIONING_FRAMES = (WAVE,)  # Host only.

_CALL = const(0)  # Its `part` is the ticks that are left to answer in.
_JOIN = const(1)  # To the parent, as a unicast, which is seldom lost.
_SUMS = const(2)  # Each is two words, and has been divided by the power of two above `rows`.
_NEXT_SUMS = const(3)
_BASIS = const(4)
_NEXT_BASIS = const(5)
_TOO_LATE = const(255)  # In place of the part that a parent wants next.
_WORDS_AT = const(7)

_WAVE_MASK = const((1 << 24) - 1)  # A wave is a count, and then 12 bits for its first node and boot. 0 is none.
_SUMS_A_PART = const(27)
_WORDS_A_PART = const(54)
_TICK_MS = const(40)
_TRIES_MAX = const(6)
_PRODUCTS_A_CALL = const(100)
_REST_MS = const(1000)  # Between two waves. It doubles while each is followed by another.
_REST_MS_MAX = const(16_000)

_IDLE = const(0)
_RESTING = const(1)
_PREPARING = const(2)
_GATHERING = const(3)
_REPORTING = const(4)
_FETCHING = const(5)
_FACTORING = const(6)


def is_later(wave: int, than: int) -> bool:
    return 0 < wave <= _WAVE_MASK and (not than or 0 < (wave - than) & _WAVE_MASK <= _WAVE_MASK >> 1)


class Conditioner:
    """The algorithm rests while `version` is 0. It lists its weights in `vectors()`, which are carried over into each
    new basis, and is then told by `on_basis()`. Its frames show `version`, and it passes what it sees to `hear`.

    Parts go two at a time, since a board's radio queues only three whole frames.
    """

    def __init__(self, algorithm: "Any", settings: Config, spare_bits: int) -> None:
        self._algorithm = algorithm
        self._node = node = algorithm.node
        self.basis = basis = Basis(settings["weights"], settings["intercept"], spare_bits)
        self.version = 0  # The wave whose basis is in use.
        self._wave = self._phase = self._part = self._tries = self._wait = self._ticks_left = self._parent = 0
        self._children: dict[int, int] = {}  # The next part of each one's sums.
        self._unheard = 0  # Of the neighbours, about.
        self._is_due = self._is_counted = False
        self._last_nodes: int = node.config["nodes"]
        self._rest_ms = _REST_MS
        self._work: Iterator[int] | None = None
        self._carried: list[tuple[ptr32, ptr32]] = []
        self._parts = (triangle(basis.count) + 1) // _SUMS_A_PART + 1
        self._timer = node.add_timer(self._on_timer)
        self._work_timer = node.add_timer(self._work_on)
        node.listen(WAVE, self._on_wave)

    def add(self, sample: Values) -> bool:
        """Return whether `basis.row` now holds the sample, in the basis that is in use."""
        is_held = self.basis.add(sample, self._wave != 0 and self._phase <= _PREPARING)
        if self.basis.is_stale and self.version:
            self._renew()
        return is_held and self.version != 0

    def on_elected(self) -> None:
        """After the first election, the group may have lost the rows that shaped its basis.

        But where links come and go, those rows are most likely back soon.
        """
        if (self._algorithm.election.epoch and not self._algorithm.discovery.judge.lenience) or not self._wave:
            self._renew()

    def hear(self, sender: int, version: int) -> None:
        if is_later(version, self._wave):
            self._send(sender, _NEXT_BASIS, 0)
        elif version == self._wave and self._phase == _FETCHING:
            self._parent, self._wait = sender, 1

    def _renew(self) -> None:
        """Begin a wave soon. Many nodes may want to at once, so each waits for a random time."""
        if self._phase == _IDLE and not self._is_due:
            self._wake_within(500 + 10 * self._node.config["nodes"] if self._wave else 1)
        self._is_due = True

    def _on_timer(self) -> None:
        node, phase = self._node, self._phase
        patience = 30 + 8 * self._parts + 4 * min(node.config["nodes"], 500)  # In ticks, for the sums to come.
        self._ticks_left -= 1
        self._wait -= 1
        if self._work:
            return
        if self._is_due if phase <= _RESTING else self._ticks_left < -2 * patience:
            # A node that has rebooted counts from 1 again, while its neighbours may still use its earlier basis.
            own = 0xFFF - node.id - (node.boot - 1 & 0xFFF) * (node.config["nodes"] | 1) & 0xFFF
            self._leave((((self._wave >> 12) + 1 & 0xFFF) or 1) << 12 | own, node.id, patience, _GATHERING)
        elif phase <= _RESTING:
            self._phase, self._rest_ms = _IDLE, _REST_MS
        else:
            node.port.set_timer(self._timer, node.rng.around(_TICK_MS))
            if self._wait <= 0:
                self._try_again()

    def _try_again(self) -> None:
        self._tries = tries = self._tries + 1
        if self._phase == _GATHERING:
            # A node with few neighbours may be their only way to the rest, so it calls more often.
            if tries == 1 or (self._unheard > 0 and tries <= 2 + 4 // max(self._algorithm.neighbours.degree, 1)):
                self._send(EVERYONE, _CALL, max(self._ticks_left, 0))
                self._wait = 2
            else:
                self._report_if_done()
        elif self._phase == _FETCHING:
            self._send(self._parent, _NEXT_BASIS, self._part)
            self._wait = 4 << min(tries, 3)
        elif tries > _TRIES_MAX:
            self._enter(_FETCHING, 1)
        else:
            self._send_sums()

    def _leave(self, wave: int, parent: int, ticks_left: int, phase: int) -> None:
        """Give up the basis, or the wave under way, for this one."""
        basis, group = self.basis, self.basis.group
        if self.version:
            for q in self._algorithm.vectors():
                self._carried.append((q, basis.write_estimate(q, words(basis.count + 2))))
        basis.products.clear()
        basis.sums[:] = basis.raw
        group[ROWS], group[NODES], group[HEIGHT] = basis.rows, 1, 0
        self.version, self._work, self._children = 0, None, {}
        self._wave, self._parent, self._ticks_left = wave, parent, ticks_left
        self._is_due, self._is_counted = False, parent == self._node.id
        self._unheard = self._algorithm.neighbours.degree - (not self._is_counted)
        self._enter(phase, 1)
        self._wake_within(_TICK_MS)

    def _on_wave(self, sender: int, body: Values) -> None:
        step, part = body[1], body[2]
        if is_later(body[0], self._wave) and step in (_CALL, _BASIS):
            if self._algorithm.neighbours.link_of[sender] == NO_SLOT:
                return
            self._leave(body[0], sender, part - 2, _FETCHING if step else _GATHERING)
            if step == _CALL:
                self._send(sender, _JOIN, 0)
                return
        is_ours, phase = body[0] == self._wave, self._phase
        if step == _NEXT_BASIS or (step == _CALL and not is_ours):
            self._send_basis(sender, part * is_ours)
        elif not is_ours:
            return
        elif step == _CALL:
            self._unheard -= 1
        elif step == _JOIN and phase == _GATHERING and sender not in self._children:
            self._children[sender] = 0
        elif step == _SUMS:
            self._take_sums(sender, body)
        elif step == _NEXT_SUMS and phase == _REPORTING and part > self._part:
            self._is_counted = part == self._parts
            if part < self._parts:
                self._part, self._tries = part, 0
                self._send_sums()
            else:
                self._enter(_FETCHING, 10)
        elif step == _BASIS and _GATHERING <= phase <= _FETCHING:
            self._take_basis(sender, body)

    def _report_if_done(self) -> None:
        is_whole = True
        for child, part in self._children.items():
            if part < self._parts and self._ticks_left > 0 and self._algorithm.neighbours.slot_of[child] != NO_SLOT:
                return
            is_whole = is_whole and part % self._parts == 0
        self._is_due = self._is_due or not is_whole  # Half of a child's sums make no sense.
        if self._parent == self._node.id:
            self._phase, self._work = _FACTORING, self.basis.factor()
            self._node.port.set_timer(self._work_timer, 1)
        else:
            self._enter(_REPORTING, 0)
            self._send_sums()

    def _send_sums(self) -> None:
        for part in range(self._part, min((self._part | 1) + 1, self._parts)):
            places, shift = self._places(part, self.basis.group[ROWS])
            vector = words(2 * len(places))
            for at in range(len(places)):
                take_shifted(self.basis.sums, places[at], vector, 2 * at, shift)
            self._send(self._parent, _SUMS, part, vector)
        self._wait = 3 + 2 * self._tries + self._algorithm.neighbours.degree // 5

    def _take_sums(self, sender: int, body: Values) -> None:
        part, sums, group, wanted = body[2], self.basis.sums, self.basis.group, self._children.get(sender, 0)
        places, shift = self._places(part, body[3])
        if wanted < self._parts and self._phase != _GATHERING:
            wanted = _TOO_LATE
        elif part == wanted < self._parts and body[_WORDS_AT - 1] == 2 * len(places):
            at = _WORDS_AT
            for place in places:
                add_shifted(sums, place, body, at, shift)  # type: ignore[arg-type]
                at += 2
            self._children[sender] = wanted = part + 1
            if wanted == self._parts:
                group[ROWS], group[NODES] = min(group[ROWS] + abs(body[3]), LIMIT), min(group[NODES] + body[4], 0xFFFF)
                group[HEIGHT] = max(group[HEIGHT], min(body[5] + 1, 255))
        if part & 1 or part + 1 == self._parts:
            self._send(sender, _NEXT_SUMS, wanted)
            if self._phase == _GATHERING and self._wait <= 0:
                self._report_if_done()

    def _send_basis(self, receiver: int, first: int) -> None:
        if self._wave and self._phase <= _PREPARING:
            for part in range(first, first + 2):
                if vector := self.basis.lines[part * _WORDS_A_PART : (part + 1) * _WORDS_A_PART]:
                    self._send(receiver, _BASIS, part, vector)

    def _take_basis(self, sender: int, body: Values) -> None:
        if self._phase != _FETCHING:
            self._enter(_FETCHING, 0)
        lines, group, start, count = self.basis.lines, self.basis.group, self._part * _WORDS_A_PART, body[_WORDS_AT - 1]
        self._parent, self._wait, self._tries = sender, 2 - (body[2] & 1), 0
        if body[2] == self._part and count == min(len(lines) - start, _WORDS_A_PART):
            for index in range(count):
                lines[start + index] = clamp(body[_WORDS_AT + index])
            self._part += 1
            if start + count == len(lines):
                group[ROWS], group[NODES], group[HEIGHT] = abs(clamp(body[3])), max(body[4], 1), body[5]
                self._adopt()

    def _adopt(self) -> None:
        self._phase, self._work = _PREPARING, self.basis.prepare(self._carried)
        if self._children:
            self._send_basis(EVERYONE, 0)
        self._children = {}
        self._node.port.set_timer(self._work_timer, 1)

    def _work_on(self) -> None:
        """A slice at a time, so that the node goes on serving its radio."""
        if not self._work:
            return
        taken = 0
        for products in self._work:
            taken += products + 1
            if taken > _PRODUCTS_A_CALL:
                self._node.port.set_timer(self._work_timer, 1)
                return
        if self._phase == _FACTORING:
            self._adopt()
            return
        self.version, self._phase, self._work, self._carried = self._wave, _RESTING, None, []
        # Groups that meet take the later basis, though it may be that of a few nodes. The last basis is the measure,
        # since on failing links no wave counts everybody, and each new one restarts the fit.
        has_shrunk = 2 * self.basis.group[NODES] < self._last_nodes
        self._last_nodes = self.basis.group[NODES]
        self._is_due = self._is_due or self.basis.is_stale or (has_shrunk and not self._is_counted)
        self._node.port.set_timer(self._timer, self._rest_ms + self._node.rng.below(self._rest_ms))
        self._rest_ms = min(2 * self._rest_ms, _REST_MS_MAX)
        self._algorithm.on_basis()

    def _send(self, receiver: int, step: int, part: int, vector: Values = ()) -> None:
        self._node.send(WAVE, receiver, [self._wave, step, part] + self.basis.group, vector, len(vector))

    def _enter(self, phase: int, wait: int) -> None:
        self._phase, self._wait = phase, wait
        self._part = self._tries = 0

    def _places(self, part: int, rows: int) -> tuple[list[int], int]:
        """Which sums a part holds, and their shift. Of the value only the sum and the square travel: the fit is the
        rule's to find."""
        count, shift = self.basis.count, 0
        places = list(range(part * _SUMS_A_PART, min((part + 1) * _SUMS_A_PART, triangle(count) + 2)))
        if part + 1 == self._parts:
            places[-1] += count - 1
        while rows >> shift > 0 and shift < 29:
            shift += 1
        return places, shift

    def _wake_within(self, delay_ms: int) -> None:
        self._node.port.set_timer(self._timer, 1 + self._node.rng.below(delay_ms))
