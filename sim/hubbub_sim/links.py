"""Directed links, and the ways in which they lose frames."""

from random import Random
from typing import TYPE_CHECKING

from hubbub_sim.events import Event, EventQueue, nothing

if TYPE_CHECKING:
    from hubbub_sim.station import Station


class Link:
    __slots__ = ("boot", "burst", "chance", "cut", "delivery", "missed", "missed_us", "power_mw", "sender", "to")

    def __init__(self, sender: "Station", to: "Station", delivery: float) -> None:
        self.sender = sender
        self.to = to
        self.delivery = delivery
        self.power_mw = 0.0  # At the receiver; 0 while the link is cut.
        self.cut = False
        self.burst: bool | None = None  # Where losses come in bursts: whether one is under way.
        # Most broadcasts arrive, so it is cheaper to count what does not. A unicast that arrives counts as -1.
        self.missed = 0
        self.missed_us = 0.0  # The receiver's work that those would have been.
        self.chance = 0.0  # That a frame arrives now. `refresh` keeps it current.
        self.boot = -1  # The sender's, once the receiver's inbox has accepted a frame of it.

    @property
    def heard(self) -> int:
        return self.sender.radio.broadcasts * bool(self.power_mw) - self.missed

    @property
    def work_us(self) -> float:
        """What the receiver has spent on this link's frames."""
        return self.sender.radio.broadcast_work_us * bool(self.power_mw) - self.missed_us

    def refresh(self) -> None:
        if self.to.node is None or not self.to.listens or self.cut or self.burst or not self.delivery:
            self.chance = 0.0
        else:
            self.chance = self.delivery if self.burst is None else 1.0


class Bursts:
    """Makes a link alternate between perfect and dead intervals, keeping its share of delivered frames."""

    def __init__(self, link: Link, mean_us: float, events: EventQueue, rng: Random) -> None:
        self._link, self._mean_us, self._events, self._rng = link, mean_us, events, rng
        self._event: Event = [0.0, 0, nothing]
        link.burst = link.delivery > 0 and rng.random() < link.delivery  # A link that is yet to come draws nothing.
        self._switch()

    def follow(self, was: float) -> None:
        """The delivery has changed. Change state just often enough that the link is up with its new chance."""
        link, self._event[2] = self._link, nothing
        if link.burst and link.delivery > was:
            link.burst = self._rng.random() * (1 - was) < 1 - link.delivery
        elif not link.burst and link.delivery < was:
            link.burst = self._rng.random() * was >= link.delivery
        self._stay()

    def end(self) -> None:
        self._link.burst, self._event[2] = None, nothing
        self._link.refresh()

    def _switch(self) -> None:
        self._link.burst = not self._link.burst
        self._stay()

    def _stay(self) -> None:
        link = self._link
        if link.delivery in (0.0, 1.0):
            link.burst = not link.delivery
        else:
            mean_us = self._mean_us if link.burst else self._mean_us * link.delivery / (1 - link.delivery)
            self._event = self._events.at(self._events.now_us + self._rng.expovariate(1 / mean_us), self._switch)
        link.refresh()
