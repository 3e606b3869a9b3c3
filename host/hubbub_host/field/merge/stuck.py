"""Finding a sensor that gives one value again and again, while the others' move."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hubbub_host.base.arrays import Floats

_REPEATS_MIN = 10  # Reads in a row.
_VALUES_MIN = 5  # A coarse sensor in a still room flickers between fewer.
_LONGEST = 3  # Of a node's runs of one value, only so many are looked at, and its last.


class Stuck(NamedTuple):
    node: int
    value: float
    from_s: float
    until_s: float | None  # None if it still is at its last read.


def find_stuck(time_s: Floats, node: Floats, value: Floats) -> Iterator[Stuck]:
    """From one column's reads, in time order. Most other nodes must have taken many values meanwhile."""
    is_read = ~np.isnan(value)
    time_s, node, value = time_s[is_read], node[is_read].astype(int), value[is_read]
    order = np.argsort(node, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(node[order])) + 1) if len(order) else []
    reads = {int(node[own[0]]): (time_s[own], value[own]) for own in parts}
    for who, (own_s, own) in reads.items():
        edges = np.r_[0, np.flatnonzero(np.diff(own)) + 1, len(own)]
        lengths = np.diff(edges)
        for run in sorted({*np.argsort(-lengths, kind="stable")[:_LONGEST].tolist(), len(lengths) - 1}):
            first, end = edges[run], edges[run + 1]
            if end - first >= _REPEATS_MIN and _others_moved(reads, who, own_s[first], own_s[end - 1]):
                yield Stuck(who, float(own[first]), float(own_s[first]), float(own_s[end]) if end < len(own) else None)


def _others_moved(reads: dict[int, tuple[Floats, Floats]], who: int, from_s: float, to_s: float) -> bool:
    spans = (values[slice(*np.searchsorted(at_s, [from_s, to_s]))] for n, (at_s, values) in reads.items() if n != who)
    moved = [len(np.unique(values)) >= _VALUES_MIN for values in spans if len(values) >= _VALUES_MIN]
    return bool(moved) and 2 * sum(moved) >= len(moved)
