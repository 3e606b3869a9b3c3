"""802.11's access to the channel: carrier sense, back-off, airtime, acknowledgements and retries."""

from collections import deque
from heapq import heappush
from typing import TYPE_CHECKING, Any

from hubbub_node.core.frames import EVERYONE
from hubbub_sim.airtime import (
    ACK_GAP_US,
    ACK_US,
    ATTEMPTS_MAX,
    BYTE_US,
    FIRST_WINDOW_BITS,
    FRAME_US,
    IDLE_US,
    SENSE_US,
    SLOT_US,
)
from hubbub_sim.channel import is_jammed
from hubbub_sim.events import Event, nothing
from hubbub_sim.links import Link
from hubbub_sim.signal import SENSED_MW

if TYPE_CHECKING:
    from hubbub_sim.emulator import Emulator
    from hubbub_sim.station import Station

SEND_QUEUE_FRAMES = 32
_UNOPENED: tuple[Any, ...] = (None, 0, 0, -2, 0, ())  # For a frame that each receiver must open. No link has its boot.
_ACK_US = float(ACK_US)  # CPython adds two floats faster than a float and an integer.
_ACK_END_US = float(ACK_GAP_US + ACK_US)
_WAITS_US = [
    float(IDLE_US + SLOT_US * slots) for slots in range(1 << FIRST_WINDOW_BITS + ATTEMPTS_MAX - 1)
]  # By slots.

# The receiver, the bytes, what was sealed in them (CPythonSealer.last), their airtime, and a receiver's work.
Outgoing = tuple[int, bytes, Any, float, float]


class Radio:
    """One node's transmitter. It sends one frame at a time."""

    def __init__(self, station: "Station", number: int, emulator: "Emulator") -> None:
        self._station = station
        self.number = number
        self._events = emulator.events
        self._channel = channel = emulator.channel
        self._chip = emulator.settings.chip_time
        self._costs = emulator.frame_costs
        self._random = channel.rng.random
        self._random_bits = channel.rng.getrandbits
        self.links: dict[int, Link] = {}
        self.bit = self.reach = self.sensed_by = 1 << number  # Whom it reaches, however weakly, and who senses it.
        self._reached: list[Link] | None = None  # The links with power, once a broadcast has needed them.
        self.free_us = 0.0
        self.sending_us = 0.0  # All its airtime so far, with its ACKs.
        self.broadcasts = 0
        self.broadcast_work_us = 0.0  # What a node that heard them all would have spent on them.
        self.unsent = 0  # Frames that met a full queue.
        self.collisions = 0  # Attempts that were jammed at a receiver.
        self._queue: deque[tuple[Outgoing, float]] = deque()  # Each with the time at which the chip had it ready.
        self._event: Event = [0.0, 0, nothing]
        self._outgoing: Any = None  # The frame in hand, which the rest is about.
        self._attempts = self._acks = self._slots = 0
        self._first_us = self._start_us = self._idle_from_us = 0.0

    def set_power(self, link: Link, power_mw: float) -> None:
        bit, change = link.to.radio.bit, bool(power_mw) - bool(link.power_mw)
        if change:  # Broadcasts pass over a link without power, so its counts then leave them out.
            self.reach ^= bit
            self._reached = None
            link.missed += change * self.broadcasts
            link.missed_us += change * self.broadcast_work_us
        if (power_mw >= SENSED_MW) != (link.power_mw >= SENSED_MW):
            self.sensed_by ^= bit
        link.power_mw = power_mw

    def send(self, receiver: int, frame: Any) -> None:
        station, shape = self._station, len(frame) * 256 + frame[1]
        if shape not in self._costs:
            sending_us, heard_us = self._chip.of_frame(frame[1], len(frame))
            self._costs[shape] = sending_us, float(FRAME_US + BYTE_US * len(frame)), heard_us
        sending_us, airtime_us, work_us = self._costs[shape]
        ready_us = station.spend(sending_us)
        sealed = station.sealer.last
        if sealed[0] is not frame or self._channel.one_by_one:
            sealed = _UNOPENED
        outgoing = receiver, frame, sealed, airtime_us, work_us
        if self._outgoing is None:
            self._outgoing = outgoing
            self._back_off(ready_us if ready_us > self.free_us else self.free_us)
        elif len(self._queue) < SEND_QUEUE_FRAMES:
            self._queue.append((outgoing, ready_us))
        else:
            self.unsent += 1

    def switch_off(self) -> None:
        self._event[2] = nothing
        self._queue.clear()
        if self._attempts:
            self._retire(*self._outgoing[:2])
        self._outgoing = None

    def _back_off(self, from_us: float, slots: int | None = None) -> None:
        """Wait for this many idle slots, or else for a random number."""
        if not self._channel.shared:
            self._transmit(from_us)
            return
        if slots is None:
            random_bits = self._random_bits
            slots = random_bits(FIRST_WINDOW_BITS + self._attempts)
        self._idle_from_us, self._slots = from_us, slots
        events = self._events
        self._event = event = [from_us + _WAITS_US[slots], next(events.order), self._sense]
        heappush(events.soon, event)

    def _sense(self) -> None:
        """Send, unless the channel was busy meanwhile. Then only its idle slots count, and the rest are yet to come."""
        channel, now_us, from_us = self._channel, self._events.now_us, self._idle_from_us
        if channel.quiet_from_us > from_us and (spans := channel.sensed(self.bit, from_us, now_us)):
            slots = self._slots
            for start_us, end_us in reversed(spans):
                if start_us > from_us + IDLE_US:
                    slots -= int((start_us - from_us - IDLE_US) / SLOT_US)
                if end_us > from_us:
                    from_us = end_us
            self._back_off(from_us, slots)
        else:
            channel.carry(now_us, self._transmit(now_us), self.sensed_by, self)

    def _transmit(self, start_us: float) -> float:
        if not self._attempts:
            self._first_us = start_us
        self._attempts += 1
        self._start_us = start_us
        events, outgoing = self._events, self._outgoing
        self.sending_us += outgoing[3]
        end_us: float = start_us + outgoing[3]
        arrival = self._end_broadcast if outgoing[0] == EVERYONE else self._end_unicast
        self._event = event = [end_us, next(events.order), arrival]
        heappush(events.soon, event)
        return end_us

    def _end_broadcast(self) -> None:
        _, frame, sealed, _, work_us = self._outgoing
        random, now_us = self._random, self._events.now_us
        self.broadcasts += 1
        self.broadcast_work_us += work_us
        channel, links = self._channel, self._reached
        if links is None:
            links = self._reached = [link for link in self.links.values() if link.power_mw]
        if channel.overlap_us >= self._start_us and (
            rivals := channel.rivals(self, self.reach, self._start_us, now_us)
        ):
            links = self._unjammed(links, rivals, work_us)
        _, kind, sender, boot, seq, body = sealed
        done_us = now_us + work_us
        for link in links:
            if random() >= link.chance:
                link.missed += 1
                link.missed_us += work_us
                continue
            to = link.to
            if to.free_us > now_us or link.boot != boot:
                to.hear(link, frame, sealed, work_us)
            else:  # The emulator's innermost loop. The chip is idle, and a broadcast of a known boot is always fresh.
                to.free_us = done_us
                to.last_seqs[sender] = seq
                to.handlers[kind](sender, body)
        self._retire(EVERYONE, frame)

    def _unjammed(self, links: list[Link], rivals: "list[tuple[float, Radio]]", work_us: float) -> list[Link]:
        clear, collided, disturbed = [], False, 0
        for _, other in rivals:
            disturbed |= other.reach
        for link in links:
            if disturbed & link.to.radio.bit and link.chance and is_jammed(link, rivals):
                link.missed += 1
                link.missed_us += work_us
                collided |= link.power_mw >= SENSED_MW
            else:
                clear.append(link)
        self.collisions += collided
        return clear

    def _end_unicast(self) -> None:
        receiver, frame, sealed, _, work_us = self._outgoing
        channel, now_us, link = self._channel, self._events.now_us, self.links.get(receiver)
        self.free_us = free_us = now_us + _ACK_END_US
        random, rivals = self._random, None
        if link is None or not link.delivery:  # A link that is yet to come must draw nothing.
            pass
        elif (
            channel.overlap_us >= self._start_us
            and (rivals := channel.rivals(self, link.to.radio.bit, self._start_us, now_us))
            and is_jammed(link, rivals)
        ):
            self.collisions += link.chance > 0
        elif random() < link.chance:
            link.missed -= 1
            link.missed_us -= work_us
            self._acks += 1
            # The receiver sends its ACK without sensing. Whoever sensed the frame keeps quiet for it too.
            other = link.to.radio
            other.free_us = free_us
            other.sending_us += _ACK_US
            if channel.shared:
                channel.carry(now_us, free_us, self.sensed_by | other.sensed_by, other)
            back = other.links.get(self.number)
            is_acknowledged = back is not None and back.delivery > 0 and random() < back.chance
            link.to.hear(link, frame, sealed, work_us)
            if is_acknowledged:
                self._retire(receiver, frame)
                return
        # A frame reserves the time for its ACK, whether or not that comes. Of two that began together, neither is read.
        if channel.shared and not (rivals and any(abs(later_us) <= SENSE_US for later_us, _ in rivals)):
            channel.carry(now_us, free_us, self.sensed_by, None)
        if self._attempts == ATTEMPTS_MAX:
            self._retire(receiver, frame)
        else:
            self._back_off(free_us)

    def _retire(self, receiver: int, frame: bytes) -> None:
        to = None if receiver == EVERYONE else receiver
        self._channel.sent.append((self._first_us / 1e6, self.number, to, self._attempts, self._acks, frame))
        self._outgoing = None
        self._attempts = self._acks = 0
        if self._queue:
            self._outgoing, ready_us = self._queue.popleft()
            self._back_off(max(ready_us, self.free_us, self._events.now_us))
