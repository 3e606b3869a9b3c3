"""An emulated board in the field: it has a clock to read, a radio to switch off, and a poor clock while it sleeps."""

from math import sin, tau
from random import Random
from typing import TYPE_CHECKING, cast

from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.field.frames import FIELD_FRAMES
from hubbub_node.field.layer import FieldNode
from hubbub_node.maths.fixed import COUNTER_MASK
from hubbub_sim.station import Station

if TYPE_CHECKING:
    from hubbub_sim.emulator import Emulator

FIELD_KINDS = frozenset(layout.kind for layout in FIELD_FRAMES)
GATEWAY_MODULE = "hubbub_node.field.gateway"
_NODE_TIMERS = 1  # The second timer that a FieldNode adds.
DAY_US = 86_400e6
# Shares of the most that a sleep clock is off.
STEADY_SHARE = 0.75
DAILY_SHARE = 0.22  # It follows the temperature.
JITTER_SHARE = 0.03  # Drawn anew for each sleep, as the chip calibrates the clock before each.


class _CountingLayer(FieldNode):
    port: "FieldStation"

    def accept(self, kind: int, sender: int, boot: int, seq: int, body: Values) -> bool:
        if kind in FIELD_KINDS:
            self.port.field_heard[sender] += 1
            self.port.heard_from = sender
        return FieldNode.accept(self, kind, sender, boot, seq, body)


class FieldStation(Station):
    def __init__(self, emulator: "Emulator", config: Config, drift_ppm: float, offset_us: float) -> None:
        super().__init__(emulator, config, drift_ppm, offset_us)
        rng = Random(f"{emulator.settings.seed} sleep clock {config['id']}")
        self._uniform = rng.uniform
        self._most = emulator.settings.sleep_drift_ppm / 1e6
        self._steady = rng.uniform(-1, 1) * STEADY_SHARE
        self._daily = rng.random() * DAILY_SHARE
        self._daily_phase = rng.uniform(0, tau)
        self._awake_us_per_ms = self._us_per_ms
        self._ticks_ms = COUNTER_MASK - rng.uniform(0, 60_000)  # About to wrap.
        self._ticks_at_us = 0.0
        self._kept: dict[str, int] = {}

    def make_node(self) -> Node:
        self.listens = True
        self._set_pace(self._awake_us_per_ms)
        return cast(Node, _CountingLayer(self._config, self, self._emulator.make_node))

    def _timer_us(self, timer: int) -> float:
        """The node's timers share one of the layer's, which is charged as the algorithm's own."""
        return super()._timer_us(0 if timer == _NODE_TIMERS else -1)

    def _set_pace(self, us_per_ms: float) -> None:
        now_us = self.events.now_us
        self._ticks_ms += (now_us - self._ticks_at_us) / self._us_per_ms
        self._ticks_at_us, self._us_per_ms = now_us, us_per_ms

    def give_sample(self, sample: Values) -> None:
        self.meter.interrupt_sleep(self._chip.sample_us)
        super().give_sample(sample)

    # The layer's FieldPort.

    def set_timer(self, timer: int, delay_ms: int) -> None:
        if not self.listens and delay_ms:  # Whatever a chip does between windows ends in this, and in a nap.
            self.meter.interrupt_sleep(self._timer_us(timer))
        Station.set_timer(self, timer, delay_ms)

    def now_ms(self) -> int:
        return int(self._ticks_ms + (self.events.now_us - self._ticks_at_us) / self._us_per_ms) & COUNTER_MASK

    def set_radio(self, on: bool) -> None:
        self.listens = on
        self.meter.set(True, on)
        if on:
            self._set_pace(self._awake_us_per_ms)
        else:
            self.radio.switch_off()
            daily = self._daily * sin(self._daily_phase + tau * self.events.now_us / DAY_US)
            self._set_pace(1000 / (1 + self._most * (self._steady + daily + self._uniform(-1, 1) * JITTER_SHARE)))
        for link in self.links_in.values():
            link.refresh()
        self.on_switch(False)

    def rssi(self) -> int:
        link = self.links_in.get(self.heard_from)
        return self._rssi(link) if link else 0

    def keep_highest(self, name: str, number: int) -> int:
        self._kept[name] = max(self._kept.get(name, 0), number)
        return self._kept[name]


class GatewayStation(Station):
    def make_node(self) -> Node:
        """A board's gateway cannot open the algorithm's frames. Here they come already opened, so drop them."""
        node = Node(self._config, self)
        node.accept = lambda kind, *rest: bool(node.handlers[kind]) and node.inbox.accept(kind, *rest)
        return node
