"""Carrying each node's status to a gateway, over a tree that is built afresh in every round.

A node offers itself as a route only once its own status has been taken, so each link of the tree has worked both ways
and no loop can form. Whatever a round loses, the next one asks for again. Sleeping nodes stay awake until the gateway
says that the round is over, or until they have had nothing to do in it for most of a window.
"""

from struct import pack, unpack_from

from hubbub_node.compat import TYPE_CHECKING, const, words
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.port import Values
from hubbub_node.core.records import FORGED, MALFORMED, SATURATIONS
from hubbub_node.field.frames import CALL, NO_ROUTE, OVER, PART_WORDS, STATUS
from hubbub_node.field.layer import AWAKE_S, UP_S
from hubbub_node.maths.fixed import COUNTER_MASK

if TYPE_CHECKING:
    from typing import Any

    from hubbub_node.field.layer import FieldNode

_QUEUE_PARTS = const(4)  # A full queue takes nothing, and the sender tries again.
_HEAD = const(5)  # Of a queued part: origin, hops, part, parts, words.
_RETRY_MS = const(40)
_LAST_HOP_MS = const(12)
_TURN_MS = const(10)  # For each node heard: in a crowd, own parts are spread out so that forwarded ones get through.
_TRIES_BEFORE_SPARE = const(4)
_TRIES_MAX = const(64)
_OFFERS = const(20)  # In a crowd there are others, so each offers less.
_OFFERS_MIN = const(3)
_STAY_MS = const(50)
_SETTLE_MS = const(200)  # Into a window: by then the neighbours have told their new readings.
_TEXT_BYTES = const(80)
_SAMPLE_BYTES = const(512)
_NOBODY = const(0xFFFF)


class Relay:
    def __init__(self, layer: "FieldNode") -> None:
        self._layer = layer
        self._gateway: int = layer.config["nodes"]
        self._call = [0, 0, 0, 0, NO_ROUTE, _NOBODY, 0, 0]
        self._latest = list(self._call)  # The highest round heard of, as a call that offers no route.
        self._head = [0] * 6
        self._queue = [words(PART_WORDS + _HEAD) for _ in range(_QUEUE_PARTS)]
        self._queued = 0
        self._status = words(0)
        self._adder = self._add  # Binding a method allocates.
        self._size = self._next_part = 0
        self._taken = bytearray(self._gateway)  # By origin: the parts taken in this round.
        self._parent = self._spare = _NOBODY
        self._tries = self._offers = self._crowd = self._spread_ms = self._stay_ms = 0
        self._offer_to = _NOBODY  # OVER once the round is.
        self._parent_hops = self._spare_hops = NO_ROUTE
        self._send_timer = layer.add_timer(self._send)
        self._offer_timer = layer.add_timer(self._offer)
        self._stay_timer = layer.add_timer(self._stay)

    def on_call(self, sender: int, body: Values) -> None:
        layer, call = self._layer, self._call
        layer.hear_order(body[1])
        if not 0 <= body[0] <= COUNTER_MASK:
            return
        is_news = body[0] > self._latest[0]
        if is_news:
            self._latest[0] = body[0]
        if body[4] == NO_ROUTE or body[0] < self._latest[0]:
            # A new gateway may start below the rounds of an earlier one. So nodes pass the highest on until it hears.
            if is_news or body[4] != NO_ROUTE:
                layer.send_own(CALL, EVERYONE, self._latest_with_order())
        elif body[5] == OVER:
            if body[0] > call[0] or self._offer_to != OVER:
                self._end(body[0])
        elif body[0] > call[0]:
            self._begin(sender, body)
        elif body[5] == layer.id and self._queued:
            part = self._queue[0]
            if body[6] == part[PART_WORDS] and body[7] == part[PART_WORDS + 2]:
                self._on_taken(sender, body[4])
        elif sender != self._parent and call[4] == NO_ROUTE:
            if body[4] <= self._spare_hops:
                self._spare, self._spare_hops = sender, body[4]
            if not self._tries and self._spare_hops < self._parent_hops:
                self._take_spare()
            if self._tries >= _TRIES_MAX:
                self._tries = _TRIES_BEFORE_SPARE
                self._send_in(_RETRY_MS)

    def on_status(self, sender: int, body: Values) -> None:
        call = self._call
        origin, number, size = body[2], body[4], body[6]
        if body[0] != call[0] or body[1] != self._layer.id or call[4] == NO_ROUTE:
            return
        if origin >= self._gateway or size > PART_WORDS or number >= body[5]:
            return
        if number >= self._taken[origin]:
            if self._queued == _QUEUE_PARTS:
                return
            self._taken[origin] = number + 1
            self._put(origin, min(body[3] + 1, NO_ROUTE), number, body[5], body, STATUS.vector_at, size)
            if not self._tries:
                self._send_in(4)
        call[6], call[7] = origin, number
        self._send_call(sender, sender)

    def _begin(self, parent: int, body: Values) -> None:
        layer, call = self._layer, self._call
        call[0], call[2], call[3] = body[0], body[2] & COUNTER_MASK, body[3]
        call[4] = NO_ROUTE
        for origin in range(self._gateway):
            self._taken[origin] = 0
        self._parent, self._parent_hops = parent, body[4]
        self._spare, self._spare_hops = _NOBODY, NO_ROUTE
        self._queued = self._tries = self._offers = self._size = self._next_part = 0
        self._offer_to = _NOBODY
        if call[2]:
            layer.survey().begin(call[2], call[3], call[2] != call[0])
        self._crowd = max(0, layer.heard_count() - 2)
        self._spread_ms = _TURN_MS * (self._crowd + 2)
        self._send_in(self._spread_ms)

    def _end(self, number: int) -> None:
        windows = self._layer.windows
        if number > self._call[0]:
            self._call[0], self._call[4] = number, NO_ROUTE
        self._offer_to, self._size, self._next_part = OVER, 1, 1  # Nothing is left to send.
        self._queued = self._offers = self._stay_ms = 0
        if windows:
            windows.over_in = windows.cycle
            self._offer()

    def _is_settling(self) -> bool:
        """Whether the estimate may not have taken in this window's readings yet."""
        layer = self._layer
        if not (layer.windows and layer.runs):
            return False
        layer.stay_awake(0)  # It brings the phase up to date.
        phase_ms, is_done = layer.windows.phase_ms, layer.node.algorithm.done
        return bool(
            phase_ms < layer.config["field"]["sleep"]["awake_ms"] >> 2 and (phase_ms < _SETTLE_MS or not is_done)
        )

    def _describe(self) -> None:
        """In the order of HEALTH."""
        layer, node, add = self._layer, self._layer.node, self._adder
        layer.count_time()
        add(node.boot)
        add(layer.order)
        add(layer.usage[UP_S])
        add(layer.usage[AWAKE_S])
        sample = self._sample_bytes()
        add(layer.heard_count() + (len(sample) >> 2 << 16))
        add(node.counts[FORGED] + node.counts[MALFORMED] & COUNTER_MASK)
        add(node.counts[SATURATIONS])
        add(layer.board_health[0] + (len(layer.trouble) << 8))
        add(layer.board_health[1])
        estimate = None if node.algorithm.spoiled else node.algorithm.estimate()
        add(-1 if node.algorithm.spoiled else 0 if estimate is None else len(estimate))
        for value in estimate or ():
            add(value)
        for word in layer.trouble:
            add(word)
        for at in range(0, len(sample) - 3, 4):
            add(unpack_from("<i", sample, at)[0])
        if self._call[2]:
            layer.survey().describe(add)

    def _sample_bytes(self) -> bytes:
        """First `replaced_heard`. Then of stored rows, how many have fallen due. Or of a sensor: when it was read, how
        long ago, and the number of columns; their values; their failed reads in a row; and the last failure and the
        names that the host does not know, each ended by a zero.
        """
        layer: Any = self._layer
        sampler = layer.sampler
        if not sampler or sampler.taken_ms < 0:
            return pack("<HiH", layer.replaced_heard, layer.rows_given, 0) if layer.rows_given else b""
        age_ms = min(layer.flash_log.up_ms() - sampler.taken_ms, COUNTER_MASK)
        data = pack("<HiiB", layer.replaced_heard, sampler.taken_ms & COUNTER_MASK, age_ms, len(sampler.names))
        data += bytes(sampler.values)
        for missed in sampler.missed:
            data += pack("B", min(missed, 255))
        data += sampler.failure[:_TEXT_BYTES].replace(b"\0", b" ") + b"\0"
        for name in sampler.names[len(layer.config["source"]["columns"]) + bool(layer.config["source"]["battery"]) :]:
            if len(data) < _SAMPLE_BYTES:
                data += name.encode()[:_TEXT_BYTES].replace(b"\0", b" ") + b"\0"
        return bytes(data + bytes(-len(data) & 3))

    def _add(self, word: int) -> None:
        if self._size == len(self._status):
            self._status.append(0)
        self._status[self._size] = word
        self._size += 1

    def _put_own(self) -> None:
        start, parts = self._next_part * PART_WORDS, min((self._size + PART_WORDS - 1) // PART_WORDS, 255)
        if self._next_part < parts:
            size = min(self._size - start, PART_WORDS)
            self._put(self._layer.id, 1, self._next_part, parts, self._status, start, size)
            self._next_part += 1

    def _put(self, origin: int, hops: int, number: int, parts: int, source: Values, start: int, size: int) -> None:
        part = self._queue[self._queued]
        self._queued += 1
        for index in range(size):
            part[index] = source[start + index]
        part[PART_WORDS], part[PART_WORDS + 1], part[PART_WORDS + 2] = origin, hops, number
        part[PART_WORDS + 3], part[PART_WORDS + 4] = parts, size

    def _on_taken(self, parent: int, hops: int) -> None:
        queue = self._queue
        for index in range(1, _QUEUE_PARTS):
            queue[index - 1], queue[index] = queue[index], queue[index - 1]
        self._queued -= 1
        self._tries = 0
        if self._call[4] == NO_ROUTE:
            self._parent, self._call[4], self._offers = parent, min(hops + 1, NO_ROUTE - 1), 0
            self._layer.port.set_timer(self._offer_timer, 1 + self._layer.rng.below(_TURN_MS))
        self._send_in(4 if self._queued else self._spread_ms)
        self._put_own()

    def _send_in(self, most_ms: int) -> None:
        layer = self._layer
        layer.port.set_timer(self._send_timer, 1 + layer.rng.below(most_ms))
        if layer.windows and self._offer_to != OVER:
            self._stay_ms = 3 * layer.config["field"]["sleep"]["awake_ms"] >> 2
            self._stay()

    def _stay(self) -> None:
        """In short steps, since a promise to stay awake cannot be taken back."""
        if self._stay_ms > 0:
            self._stay_ms -= _STAY_MS
            self._layer.stay_awake(_STAY_MS + 8)
            self._layer.port.set_timer(self._stay_timer, _STAY_MS)

    def _send(self) -> None:
        layer, head, part = self._layer, self._head, self._queue[0]
        if not self._size:
            if self._is_settling():
                self._send_in(self._spread_ms)
                return
            self._describe()
            self._put_own()
        if not self._queued or self._tries >= _TRIES_MAX:
            return
        stuck = self._tries and self._tries % _TRIES_BEFORE_SPARE == 0
        if stuck and self._call[4] == NO_ROUTE and self._spare != _NOBODY:
            self._take_spare()
        self._tries += 1
        head[0], head[1] = self._call[0], self._parent
        for index in range(4):
            head[2 + index] = part[PART_WORDS + index]
        # No node has the gateway's address.
        layer.send_own(
            STATUS, EVERYONE if self._parent == self._gateway else self._parent, head, part, part[PART_WORDS + 4]
        )
        # Nodes that are hidden from each other would jam a chain if they hurried. The last hop holds up all others.
        wait_ms, backoff_ms = _RETRY_MS, 16 * self._tries
        if self._parent == self._gateway:
            wait_ms, backoff_ms = _LAST_HOP_MS, 2 * self._tries
        if part[PART_WORDS] == layer.id and self._queued == 1:
            backoff_ms = self._spread_ms
        layer.port.set_timer(self._send_timer, wait_ms + layer.rng.below(backoff_ms))

    def _take_spare(self) -> None:
        self._parent, self._spare = self._spare, self._parent
        self._parent_hops, self._spare_hops = self._spare_hops, NO_ROUTE

    def _offer(self) -> None:
        """Offer the route, or pass on that the round is over."""
        layer, is_over = self._layer, self._offer_to == OVER
        if self._call[4] != NO_ROUTE and self._offers < max((_OFFERS >> is_over) - 2 * self._crowd, _OFFERS_MIN):
            self._offers += 1
            self._send_call(EVERYONE, self._offer_to)
            gap_ms = layer.rng.around((12 + 2 * self._crowd) * (1 if is_over else self._offers))
            layer.port.set_timer(self._offer_timer, gap_ms)
            layer.stay_awake(gap_ms + 4 if is_over else 0)
        else:
            layer.stay_awake(0)

    def _latest_with_order(self) -> list[int]:
        self._latest[1] = self._layer.order
        return self._latest

    def _send_call(self, receiver: int, to: int) -> None:
        self._call[1], self._call[5] = self._layer.order, to
        self._layer.send_own(CALL, receiver, self._call)
