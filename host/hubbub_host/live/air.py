"""What moves over the radio: frames, tokens and the channel's load."""

import math
from typing import Any

import numpy as np

from hubbub_host.analysis.traffic import AIRTIME_US
from hubbub_host.live.ledger import Ledger
from hubbub_host.live.wiring import Wiring
from hubbub_host.run.log import RunLog
from hubbub_host.tables import Floats
from hubbub_node.frames import FIRST_ALGORITHM_KIND

_FRAMES_SHOWN = 24  # In one view. More would only be a blur.
_VISITS_SHOWN = 400
_TRAIL_VISITS = 30
_HAND_OVER_S = 1.5  # A token may be this long in leaving a node, with its retries.
_LOAD_OVER_S = 2.0


class Air:
    def __init__(self, log: RunLog, wiring: Wiring) -> None:
        self._wiring = wiring
        self._frames = Ledger("frames", wiring.count, "sender", f"({AIRTIME_US}) / 1e6")
        self._visits = Ledger("visits", wiring.count, "node", "1")
        self.period_s: float = log.meta()["algorithm"]["period_ms"] / 1000
        self._now_s = 0.0

    def catch_up(self, log: RunLog, now_s: float) -> None:
        self._now_s = now_s
        self._frames.catch_up(log, now_s)
        self._visits.catch_up(log, now_s)

    def frames(self, log: RunLog, since_s: float, at_s: float) -> list[Any]:
        """An even sample: [time_s, sender, receiver or None, is the algorithm's, is known to be unacknowledged]."""
        columns = (
            f"time_s, sender, receiver, substr(payload, 2, 1) >= x'{FIRST_ALGORITHM_KIND:02x}',"
            " receiver IS NOT NULL AND acks IS 0"
        )
        since_s = max(since_s, at_s - 4 * self._frames.bin_s)
        return self._frames.between(log, since_s, at_s, columns, "rowid * 40503 % 65537", _FRAMES_SHOWN)

    def walks(self, log: RunLog, since_s: float, at_s: float) -> list[list[tuple[float, int]]]:
        """Each token's latest visits. The sides of a partition each have one, perhaps under the same number."""
        after_s = max(since_s, at_s - _VISITS_SHOWN * self.period_s) - _TRAIL_VISITS * self.period_s - _HAND_OVER_S
        visits = self._visits.between(log, after_s, at_s, "time_s, node, token, hops", "time_s DESC", _VISITS_SHOWN)
        walks: list[list[tuple[float, int]]] = []
        expected: dict[tuple[int, int], list[list[tuple[float, int]]]] = {}
        for time_s, node, token, hops in reversed(visits):
            before = expected.get((token, hops), [])
            walk = next((walk for walk in before if self._wiring.hears[node, walk[-1][1]]), None)
            if walk is None:
                walks.append(walk := [])
            else:
                before.remove(walk)
            walk.append((time_s, node))
            expected.setdefault((token, hops + 1), []).append(walk)
        return [walk for walk in walks if walk[-1][0] > since_s - self.period_s - _HAND_OVER_S]

    def load(self, from_s: float, to_s: float, points: int) -> tuple[Floats, Floats, Floats]:
        """For stretches that have passed: their middles, frames a second, and the busiest node's load.

        A node's load is the airtime of all that it sends or can hear, over the time.
        """
        bin_s = self._frames.bin_s
        merged = max(math.ceil(1 / bin_s), math.ceil((to_s - from_s) / bin_s / points))
        first = int(from_s / bin_s) // merged
        last = max(first, int(min(to_s, self._now_s) / bin_s) // merged)
        bins, stretch_s = slice(first * merged, last * merged), merged * bin_s
        airtime_s = self._frames.amounts[bins].reshape(-1, merged, self._wiring.count).sum(axis=1)
        frames = self._frames.rows[bins].reshape(-1, merged).sum(axis=1)
        busiest_s = (airtime_s @ self._wiring.hears.T).max(axis=1)
        return (np.arange(first, last) + 0.5) * stretch_s, frames / stretch_s, busiest_s / stretch_s

    def load_at(self, at_s: float) -> tuple[float, float] | None:
        """Frames a second and the load, over the last moments."""
        _, frames, load = self.load(max(0.0, at_s - max(_LOAD_OVER_S, self._frames.bin_s)), at_s, 100)
        return (float(frames.mean()), float(load.mean())) if len(load) else None
