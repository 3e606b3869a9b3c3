"""Virtual time."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import Any

Event = list[Any]  # [time_us, order, action]. To cancel it, set its action to `nothing`.


def nothing() -> None:
    """The action of a cancelled event."""


class EventQueue:
    def __init__(self) -> None:
        self.now_us = 0.0
        self.order = count()  # Breaks ties, first come first served.
        self.heap: list[Event] = [[inf, -1, nothing]]
        # Two in three events are the radio's, and due within a millisecond. A heap of their own stays tiny.
        self.soon: list[Event] = [[inf, -1, nothing]]

    @property
    def next_us(self) -> float:
        """Nothing happens sooner."""
        return float(min(self.heap[0][0], self.soon[0][0]))

    def at(self, time_us: float, action: Callable[[], None]) -> Event:
        event = [time_us, next(self.order), action]
        heappush(self.heap, event)
        return event

    def run_until(self, end_us: float) -> None:
        heap, soon = self.heap, self.soon
        end: Event = [end_us, inf, None]  # Cheaper than comparing each event's time with it.
        heappush(heap, end)
        try:
            while True:
                self.now_us, _, action = heappop(soon if soon[0][0] <= heap[0][0] else heap)
                if action is None:
                    return
                action()
        finally:
            end[1:] = next(self.order), nothing
