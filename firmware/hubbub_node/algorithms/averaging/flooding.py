"""Plain flooding: once a period, each node broadcasts the newest readings that it knows, each with a version."""

from array import array

from hubbub_node.compat import const, micropython, ptr32, words
from hubbub_node.core.algorithm import BaseAlgorithm
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.maths.fixed import NO_READING, clamp

# An entry is three items: a stamp, the reading's upper bits above the node's number, and its lower 16 bits.
# A stamp is twice the version, plus _GONE once the node has been given up. So that outranks the same version alive.
READINGS = Layout("readings", 8, "", "entry:H")
_ENTRIES_MAX = const(38)
_GONE = const(1)
_UNKNOWN = const(-1)  # As a stamp. It too has the bit _GONE.
_STAMP_MASK = const(0xFFFF)
_HALF_TURN = const(0x8000)

# A node renews an unchanged entry once a beat, which is this many periods for each frame that a full table fills.
_BEAT_PERIODS = const(16)
_GONE_BEATS = const(6)
_UNKNOWN_BEATS = const(12)  # Until then the last stamp is kept, so that late copies cannot bring a node back.

_QUEUED = const(1)
_IN_FRAME = const(2)


@micropython.viper
def skip_known(body: ptr32, at: int, end: int, stamps: ptr32, mask: int) -> int:
    """The place of the first entry from `at` on whose stamp is not the table's, or else one from `end` on."""
    while at < end and body[at] == stamps[body[at + 1] & mask]:
        at += 3
    return at


class Flooding(BaseAlgorithm):
    """The estimate is the mean of the table. A frame holds the node's own entry, then the news that it has not sent
    yet, then the news of its last two frames again, and then the other entries in turn."""

    messages = (READINGS,)

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        self._nodes = nodes = int(node.config["nodes"])
        self._number_bits: int = settings["number_bits"]
        self._mask = (1 << self._number_bits) - 1
        self._bias: int = 1 << settings["reading_bits"]  # Added to readings, so that none is negative.
        self._beat = _BEAT_PERIODS * ((nodes + _ENTRIES_MAX - 1) // _ENTRIES_MAX)
        self._stamps = words(self._mask + 1, _UNKNOWN)
        self._highs, self._lows = array("H", bytes(2 * nodes)), array("H", bytes(2 * nodes))
        self._ages = bytearray(nodes)  # In beats.
        self._flags = bytearray(nodes)
        self._count = self._high_sum = self._low_sum = 0
        self._queue = array("H", bytes(2 * nodes))  # A ring. Behind its head lies what was sent last.
        self._head = self._queued = self._sent_last = self._sent_before = self._turn = 0
        self._items = array("H", bytes(6 * _ENTRIES_MAX))
        self._used = 0
        # The node's own stamp is not in the table, so that each copy of its entry is looked at.
        self.stamp = 0
        self._has_reading = False
        self._to_renewal = 0
        self._withdrawals = 0  # Periods in which it is still to say that its reading has gone.
        self._to_ageing = self._beat
        self._estimate = [0]

    def on_sample(self, sample: Values) -> None:
        if sample[0] == NO_READING:
            if self._has_reading:
                self._add_up(self.node.id, -1)
                self._has_reading, self._withdrawals = False, _BEAT_PERIODS
            return
        own, stored = self.node.id, clamp(sample[0], self._bias - 1) + self._bias
        high, low = stored >> 16 << self._number_bits | own, stored & 0xFFFF
        if self._has_reading:
            if high == self._highs[own] and low == self._lows[own]:
                return
            self._add_up(own, -1)
        self._highs[own], self._lows[own], self._has_reading, self._to_renewal = high, low, True, 0
        self._add_up(own, 1)

    def estimate(self) -> Values | None:
        count = self._count
        if not count:
            return None
        rest = (self._high_sum % count << 16) + self._low_sum + (count >> 1)
        self._estimate[0] = (self._high_sum // count << 16) + rest // count - self._bias
        return self._estimate

    def on_readings(self, sender: int, body: Values) -> None:
        stamps, mask, end = self._stamps, self._mask, body[0] - 1
        at = skip_known(body, 1, end, stamps, mask)  # type: ignore[arg-type]
        while at < end:
            stamp, high = body[at], body[at + 1]
            number = high & mask
            known = stamps[number]
            if known == _UNKNOWN:
                if number == self.node.id:
                    self._on_own_entry(stamp, high, body[at + 2])
                elif number < self._nodes and not stamp & _GONE:
                    self._take(number, stamp, high, body[at + 2])
            elif (stamp - known) & _STAMP_MASK < _HALF_TURN:
                self._take(number, stamp, high, body[at + 2])
            elif known & _GONE or number == sender:  # Tell a node that has rebooted what it missed.
                self._enqueue(number)
            at = skip_known(body, at + 3, end, stamps, mask)  # type: ignore[arg-type]

    def on_period(self) -> None:
        self._to_ageing -= 1
        if not self._to_ageing:
            self._to_ageing = self._beat
            self._age()
        self._used = 0
        if self._has_reading:
            if not self._to_renewal:
                self.stamp, self._to_renewal = (self.stamp + 2) & _STAMP_MASK, self._beat
            self._to_renewal -= 1
            self._write(self.node.id, self.stamp)
        elif self._withdrawals:
            self._withdrawals -= 1
            self._write(self.node.id, self.stamp | _GONE)
        self._write_news()
        self._write_in_turn()
        items, flags, mask = self._items, self._flags, self._mask
        for at in range(1, self._used, 3):
            flags[items[at] & mask] &= _QUEUED
        self.node.send(READINGS, EVERYONE, (), items, self._used)

    def _on_own_entry(self, stamp: int, high: int, low: int) -> None:
        """Outbid a copy from before a reboot, or the word that this node has gone."""
        own, ahead = self.node.id, (stamp - self.stamp) & _STAMP_MASK
        if ahead < _HALF_TURN and (ahead or high != self._highs[own] or low != self._lows[own]):
            self.stamp, self._to_renewal = stamp - (stamp & _GONE), 0
        if not (self._has_reading or stamp & _GONE):
            self._highs[own], self._withdrawals = high, _BEAT_PERIODS

    def _take(self, number: int, stamp: int, high: int, low: int) -> None:
        if not self._stamps[number] & _GONE:
            self._add_up(number, -1)
        self._stamps[number], self._highs[number], self._lows[number] = stamp, high, low
        self._ages[number] = _GONE_BEATS * (stamp & _GONE)
        if not stamp & _GONE:
            self._add_up(number, 1)
        self._enqueue(number)

    def _add_up(self, number: int, sign: int) -> None:
        self._count += sign
        self._high_sum += sign * (self._highs[number] >> self._number_bits)
        self._low_sum += sign * self._lows[number]

    def _enqueue(self, number: int) -> None:
        if not self._flags[number]:
            self._flags[number] = _QUEUED
            self._queue[(self._head + self._queued) % self._nodes] = number
            self._queued += 1

    def _age(self) -> None:
        stamps, ages = self._stamps, self._ages
        for number in range(self._nodes):
            if stamps[number] != _UNKNOWN:
                ages[number] += 1
                if ages[number] == _GONE_BEATS:
                    self._take(number, stamps[number] | _GONE, self._highs[number], self._lows[number])
                elif ages[number] == _UNKNOWN_BEATS:
                    stamps[number] = _UNKNOWN

    def _write_news(self) -> None:
        """News leaves in the order of its coming, so that none starves where there is more than frames can hold."""
        queue, head, nodes = self._queue, self._head, self._nodes
        count = min(self._queued, _ENTRIES_MAX - self._used // 3)
        for place in range(head, head + count):
            number = queue[place % nodes]
            self._flags[number] = 0
            if self._stamps[number] != _UNKNOWN:
                self._write(number, self._stamps[number])
        for back in range(min(self._sent_last + self._sent_before, _ENTRIES_MAX - self._used // 3)):
            self._offer(queue[(head - 1 - back) % nodes])
        self._head, self._queued = (head + count) % nodes, self._queued - count
        self._sent_before, self._sent_last = self._sent_last, count

    def _write_in_turn(self) -> None:
        for _ in range(self._nodes):
            if self._used == 3 * _ENTRIES_MAX:
                return
            self._turn = (self._turn + 1) % self._nodes
            self._offer(self._turn)

    def _offer(self, number: int) -> None:
        stamp = self._stamps[number]
        if not stamp & _GONE and not self._flags[number] & _IN_FRAME:
            self._write(number, stamp)

    def _write(self, number: int, stamp: int) -> None:
        items, used = self._items, self._used
        items[used], items[used + 1], items[used + 2] = stamp, self._highs[number], self._lows[number]
        self._flags[number] |= _IN_FRAME
        self._used = used + 3


ALGORITHM = Flooding
