"""One emulated board: the driver of one node, with its own clock, and a chip that does one thing at a time."""

from collections import Counter, deque
from collections.abc import Callable
from heapq import heappush
from math import log10
from typing import TYPE_CHECKING, Any

from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Handler, Values
from hubbub_sim.events import Event, nothing
from hubbub_sim.links import Link
from hubbub_sim.meter import Meter
from hubbub_sim.radio import Radio

if TYPE_CHECKING:
    from hubbub_sim.emulator import Emulator

RECEIVE_RING_BYTES = 4096  # As the board driver sets it.
RING_BYTES_PER_FRAME = 13  # ESP-NOW's own header in the ring.


class Timer:
    __slots__ = ("action", "event", "number", "station", "work_us")

    def __init__(self, station: "Station", number: int, work_us: float) -> None:
        self.station, self.number, self.work_us = station, number, work_us
        self.event: Event = [0.0, 0, nothing]
        self.action = self.fire  # Bound once, and not for each event.

    def fire(self) -> None:
        station = self.station
        now_us = station.events.now_us
        if station.free_us > now_us:
            station.put_off(self)
        else:
            station.free_us = now_us + self.work_us
            station.work_us += self.work_us
            station.node.on_timer(self.number)  # type: ignore[union-attr]


class Station:
    """A call of the node takes effect when it begins. The chip is then busy, and sends what it made at the end."""

    __slots__ = ("__dict__", "events", "free_us", "handlers", "last_seqs", "node", "radio", "sealer", "work_us")

    def __init__(self, emulator: "Emulator", config: Config, drift_ppm: float, offset_us: float) -> None:
        self.free_us = 0.0  # The chip is busy until then.
        self.events = emulator.events
        self.node: Node | None = None
        self.sealer: Any = None  # These three are the node's.
        self.handlers: list[Handler] = []
        self.last_seqs: list[int] = []
        self._emulator = emulator
        self._config = config
        self._number: int = config["id"]
        self._us_per_ms = 1000 / (1 + drift_ppm / 1e6)
        self._offset_us = offset_us
        self._chip = emulator.settings.chip_time
        self._logs_receptions = emulator.settings.log_receptions
        self._boots = 0
        self.work_us = 0.0  # All but that on frames heard, which the links count.
        self.timers: dict[int, Timer] = {}
        self._overdue: deque[tuple[Timer, Event]] = deque()
        self._ring: deque[tuple[Link, bytes, Any, float]] = deque()
        self._ring_bytes = 0
        self._service: Event | None = None
        self.overruns = 0  # Frames that met a full receive ring.
        self.meter = Meter(emulator.events)
        self.listens = True
        # Called as the board or its radio is switched. It is told whether the board is about to stop.
        self.on_switch: Callable[[bool], None] = lambda is_stopping: None
        self.heard_from = 0  # The sender of the frame in hand. Only the field layer asks.
        self.field_heard: Counter[int] = Counter()  # By sender: the field layer's frames.
        self.links_in: dict[int, Link] = {}
        self.radio = Radio(self, self._number, emulator)
        self.send = self.radio.send

    @property
    def busy_us(self) -> float:
        """All the chip's work so far, with that on the frames that wait in its ring."""
        return self.work_us + sum(link.work_us for link in self.links_in.values())

    @property
    def will_wake(self) -> bool:
        """Whether any timer is set."""
        events = [timer.event for timer in self.timers.values()]
        return bool(self._overdue) or any(due >= self.events.now_us and act is not nothing for due, _, act in events)

    def make_node(self) -> Node:
        return self._emulator.make_node(self._config, self)

    def switch_on(self) -> Node:
        self.meter.set(True, True)
        self.node = node = self.make_node()
        self.sealer = node.sealer
        if isinstance(node, Node) and node.accept == node.inbox.accept:  # Nothing stands before the inbox.
            self.handlers, self.last_seqs = node.handlers, node.inbox.last_seqs
        now_us = self.events.now_us
        self.events.now_us += self._offset_us  # No two boards' milliseconds begin together.
        node.start()
        self.events.now_us = now_us
        for link in self.links_in.values():
            link.refresh()
        self.on_switch(False)
        return node

    def switch_off(self) -> None:
        self.on_switch(True)
        self.meter.set(False, False)
        self.node = None
        self.radio.switch_off()
        for event in (self._service, *(timer.event for timer in self.timers.values())):
            if event:
                event[2] = nothing
        self.work_us -= sum(waiting[3] for waiting in self._ring)
        self._service, self._ring_bytes, self.free_us = None, 0, 0.0
        self._ring.clear()
        self._overdue.clear()
        self.last_seqs = []
        for link in self.links_in.values():
            link.boot = -1
            link.refresh()

    def spend(self, work_us: float) -> float:
        """Add to the chip's work, and return when it will be done."""
        now_us = self.events.now_us
        free_us = (self.free_us if self.free_us > now_us else now_us) + work_us
        if work_us:
            self.free_us = free_us
            self.work_us += work_us
        return free_us

    def give_sample(self, sample: Values) -> None:
        if self.node is not None:
            self.spend(self._chip.sample_us)
            self.node.on_sample(sample)

    def hear(self, link: Link, frame: bytes, sealed: Any, work_us: float) -> None:
        now_us = self.events.now_us
        if self._logs_receptions:
            sender = link.sender._number
            self._emulator.receptions.append((now_us / 1e6, sender, self._number, frame, self._rssi(link) or None))
        if self.free_us <= now_us:
            self.free_us = now_us + work_us
            self._take(link, frame, sealed)
        elif self._ring_bytes + len(frame) + RING_BYTES_PER_FRAME > RECEIVE_RING_BYTES:
            self.overruns += 1
            self.work_us -= work_us
        else:
            self._ring.append((link, frame, sealed, work_us))
            self._ring_bytes += len(frame) + RING_BYTES_PER_FRAME
            self._serve_when_free()

    def put_off(self, timer: Timer) -> None:
        self._overdue.append((timer, timer.event))
        self._serve_when_free()

    def _take(self, link: Link, frame: bytes, sealed: Any) -> None:
        node: Node = self.node  # type: ignore[assignment]
        if sealed[0]:
            _, kind, sender, boot, seq, body = sealed
            accept = node.accept
            if accept(kind, sender, boot, seq, body) and self.last_seqs:
                link.boot = boot
        else:
            self.heard_from = link.sender._number
            node.receive(frame)

    def _serve_when_free(self) -> None:
        if self._service is None:  # It comes before all else at its time, so that no new frame passes the waiting.
            self._service = [self.free_us, -next(self.events.order), self._serve]
            heappush(self.events.soon, self._service)

    def _serve(self) -> None:
        """As a pass of a board's loop: at most one frame and one timer, so that neither starves."""
        self._service = None
        if self.free_us <= self.events.now_us:
            if self._ring:
                link, frame, sealed, work_us = self._ring.popleft()
                self._ring_bytes -= len(frame) + RING_BYTES_PER_FRAME
                self.free_us += work_us
                self._take(link, frame, sealed)
            if self._overdue:
                timer, event = self._overdue.popleft()
                if timer.event is event:  # Otherwise the node has set it anew meanwhile.
                    self.spend(timer.work_us)
                    self.node.on_timer(timer.number)  # type: ignore[union-attr]
        if self._ring or self._overdue:
            self._serve_when_free()

    def _timer_us(self, timer: int) -> float:
        return self._chip.of_timer(self._number, timer)

    def _rssi(self, link: Link) -> int:
        """0 stands for unknown, as where the links were given by their delivery alone."""
        is_known = self._emulator.settings.best_delivery is not None and link.power_mw
        return min(round(10 * log10(link.power_mw)), -1) if is_known else 0

    # The node's Port; `send` is the radio's.

    def set_timer(self, timer: int, delay_ms: int) -> None:
        events, known = self.events, self.timers.get(timer)
        if known is None:
            known = self.timers[timer] = Timer(self, timer, self._timer_us(timer))
        known.event[2] = nothing
        known.event = event = [events.now_us + delay_ms * self._us_per_ms, next(events.order), known.action]
        heappush(events.heap, event)

    def log(self, record: Layout, fields: Values, vector: Values = ()) -> None:
        self._emulator.records.append((self.events.now_us / 1e6, self._number, record, (*fields,), (*vector,)))

    def want_rows(self, total: int) -> None:
        boots = self._boots

        def deliver() -> None:
            if self.node is not None and self._boots == boots:
                for row in self._emulator.rows_wanted(self._number, total):
                    self.give_sample(row)

        self.events.at(self.events.now_us, deliver)

    def next_boot(self) -> int:
        self._boots = (self._boots + 1) & 0xFFFF
        return self._boots
