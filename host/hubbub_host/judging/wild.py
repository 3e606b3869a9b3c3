"""The sensors that gave wild readings, gathered as a run is judged."""

from dataclasses import dataclass

import numpy as np

from hubbub_host.base.arrays import Floats


@dataclass
class Wild:
    """One quantity of one node. The reading and all after it are those of the moment at which it was wildest."""

    node: int
    quantity: int
    first_s: float
    last_s: float = 0.0
    reading: float = 0.0
    others: tuple[float, float] = (0.0, 0.0)  # The range of the sound readings in its group.
    shift: float = 0.0  # What the group's wild readings added to its mean.
    beyond: float = 0.0


class WildReadings:
    def __init__(self) -> None:
        self.found: dict[tuple[int, int], Wild] = {}

    def add(self, quantity: int, group: list[int], spans_s: Floats, held: Floats, low: Floats, high: Floats) -> None:
        """Each row of `held` has a group's readings from one moment to another, which that row of `spans_s` gives."""
        beyond = np.nan_to_num(np.fmax(low[:, None] - held, held - high[:, None]))
        for place in np.flatnonzero((beyond > 0).any(axis=0)).tolist():
            rows, worst = np.flatnonzero(beyond[:, place] > 0), int(beyond[:, place].argmax())
            wild = self.found.setdefault((group[place], quantity), Wild(group[place], quantity, spans_s[rows[0], 0]))
            wild.last_s = float(spans_s[rows[-1], 1])
            if beyond[worst, place] >= wild.beyond:
                wild.beyond, wild.reading = float(beyond[worst, place]), float(held[worst, place])
                wild.others = float(low[worst]), float(high[worst])
                wild.shift = float(np.nanmean(held[worst]) - np.nanmean(held[worst, beyond[worst] <= 0]))
