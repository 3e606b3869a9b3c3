"""What moves over the radio: frames, tokens and the channel's load."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.live.network import LiveNetwork
from hubbub_host.runlog.log import RunLog
from hubbub_host.runlog.time_index import FrameIndex, VisitIndex

_FRAMES_SHOWN = 24  # In one view. More would only be a blur.
_VISITS_SHOWN = 400
_TRAIL_VISITS = 30
_HAND_OVER_S = 1.5  # A token may be this long in leaving a node, with its retries.
_CLOCK_ERROR_S = 0.1
_LOAD_OVER_S = 2.0
_LINK_STATES = 8  # Over a chart of the load, the links are looked up at this many times.
Walk = list[tuple[float, int]]  # Times and nodes.


class LiveTraffic:
    def __init__(self, log: RunLog, network: LiveNetwork) -> None:
        self._network = network
        self._frames = FrameIndex(network.count)
        self._visits = VisitIndex(network.count)
        self.period_s = log.meta.period_s
        self._now_s = 0.0
        self._retired_s: dict[tuple[int, int], list[float]] = {}  # By token and hop.
        self._events_read = 0

    def catch_up(self, log: RunLog, now_s: float) -> None:
        self._now_s = now_s
        self._frames.catch_up(log, now_s)
        self._visits.catch_up(log, now_s)
        known, self._events_read = self._events_read, log.events.last_number
        for _, (time_s, _, _, detail) in log.events.added(["token_retired"], known, self._events_read):
            self._retired_s.setdefault((detail["token"], detail["hops"]), []).append(time_s)

    def frames(self, log: RunLog, since_s: float, at_s: float) -> list[Any]:
        since_s = max(since_s, at_s - 4 * self._frames.bin_s)
        return self._frames.some(log, since_s, at_s, _FRAMES_SHOWN)

    def has_visits_by(self, at_s: float) -> bool:
        return bool(self._visits.rows[: int(at_s / self._visits.bin_s)].any())

    def walks(self, log: RunLog, since_s: float, at_s: float) -> list[Walk]:
        """Each living token's latest visits. The sides of a partition each have one, perhaps under the same number.

        Visits are chained by their hop counts, since two boards' times may be a little out of order.
        """
        stay_s = self.period_s + _HAND_OVER_S
        after_s = max(since_s, at_s - _VISITS_SHOWN * self.period_s) - _TRAIL_VISITS * self.period_s - stay_s
        visits = self._visits.latest(log, after_s, at_s, _VISITS_SHOWN)
        ending: defaultdict[tuple[int, int], list[Walk]] = defaultdict(list)  # By token and last hop.
        for token, hops, time_s, node in sorted(visits):
            before = ending[token, hops - 1]
            near = [walk for walk in before if self._network.has_heard[node, walk[-1][1]]]
            walk = min(near, key=lambda walk: abs(time_s - walk[-1][0]), default=[])
            if walk and time_s > walk[-1][0] - _CLOCK_ERROR_S:
                before.remove(walk)
            else:
                walk = []
            walk.append((time_s, node))
            ending[token, hops].append(walk)

        def is_alive(token: int, hops: int, last_s: float) -> bool:
            ends_s = (end_s for retired in (hops, hops + 1) for end_s in self._retired_s.get((token, retired), ()))
            return last_s > since_s - stay_s and not any(last_s < end_s <= at_s for end_s in ends_s)

        return [walk for end, walks in ending.items() for walk in walks if is_alive(*end, walk[-1][0])]

    def load(self, from_s: float, to_s: float, points: int) -> tuple[Floats, Floats, Floats]:
        """For intervals that have passed: their middles, frames a second, and the busiest node's load.

        A node's load is the airtime of all that it sends or can hear, over the time.
        """
        bin_s = self._frames.bin_s
        merged = max(math.ceil(1 / bin_s), math.ceil((to_s - from_s) / bin_s / points))
        first = int(from_s / bin_s) // merged
        last = max(first, int(min(to_s, self._now_s) / bin_s) // merged)
        bins, width_s = slice(first * merged, last * merged), merged * bin_s
        airtime_s = self._frames.amounts[bins].reshape(-1, merged, self._network.count).sum(axis=1)
        frames = self._frames.rows[bins].reshape(-1, merged).sum(axis=1)
        middles_s, busiest_s = (np.arange(first, last) + 0.5) * width_s, np.zeros(last - first)
        for part in filter(len, np.array_split(np.arange(last - first), _LINK_STATES)):
            busiest_s[part] = (airtime_s[part] @ self._network.hears_at(middles_s[part].mean()).T).max(axis=1)
        return middles_s, frames / width_s, busiest_s / width_s

    def load_at(self, at_s: float) -> tuple[float, float] | None:
        """Frames a second and the load, over the last moments."""
        _, frames, load = self.load(max(0.0, at_s - max(_LOAD_OVER_S, self._frames.bin_s)), at_s, 100)
        return (float(frames.mean()), float(load.mean())) if len(load) else None
