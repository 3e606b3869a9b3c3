"""Frames and airtime, by kind, by sender and over time; and the tokens that are alive at the end."""

from collections.abc import Iterable

import numpy as np

from hubbub_host.base.arrays import Floats, Pair
from hubbub_host.runlog.log import RunLog
from hubbub_node.maths.fixed import newer

BINS = 120
_SLEEP_KINDS = slice(4, 8)  # Receivers may sleep through these, so the emulator does not count them as heard.


class Traffic:
    def __init__(self, log: RunLog, links: Iterable[Pair], from_s: float, to_s: float | None, marks_s: Floats) -> None:
        """`links` must be sorted. Without `to_s`, all frames to the end of the log count."""
        meta, count, layouts = log.meta, len(log.names), log.meta.layouts
        pairs = np.array(list(links), dtype=np.int64).reshape(-1, 2)
        names = [*(name for name, *_ in layouts), "other"]
        place_of_kind = np.full(256, len(layouts))
        place_of_kind[[kind for _, kind, *_ in layouts]] = range(len(layouts))
        is_offered = np.ones(256, dtype=bool)
        is_offered[_SLEEP_KINDS] = not meta.is_emulated
        span_s = (log.end_s if to_s is None else to_s) - from_s or 1.0
        bins = int(np.clip(span_s / (4 * meta.beacon_s), 1, BINS))  # Each spans a few periods.
        totals = np.zeros((3, bins * count * len(names)))
        so_far = np.zeros((2, len(marks_s) + 1))
        keys = np.append(pairs[:, 0] * 8192 + pairs[:, 1] + 1, 1 << 26)
        unicasts, broadcasts = np.zeros(len(keys), dtype=np.int64), np.zeros(count, dtype=np.int64)
        for time_s, sender, receiver, kind, attempts, airtime_s in log.frames.costs(np.inf if to_s is None else to_s):
            mark = np.searchsorted(marks_s, time_s)
            so_far += [np.bincount(mark, weights, len(marks_s) + 1) for weights in (None, airtime_s)]
            key = sender * 8192 + receiver + 1
            link = np.searchsorted(keys, key)
            offered = attempts * is_offered[kind]
            np.add.at(unicasts, link, offered * (keys[link] == key))
            np.add.at(broadcasts, sender, offered * (receiver < 0))
            bin_of = np.clip(((time_s - from_s) * (bins / span_s)).astype(int), 0, bins - 1)
            cell = (bin_of * count + sender) * len(names) + place_of_kind[kind]
            counted = ((time_s >= from_s) | (from_s == 0)).astype(float)
            for total, amount in zip(totals, (counted, counted * attempts, counted * airtime_s), strict=True):
                np.add.at(total, cell, amount)
        by_kind = totals.reshape(3, bins, count, len(names))
        used = np.flatnonzero(by_kind[0].any(axis=(0, 1)))
        self.kinds = [names[index] for index in used]
        self.edges_s = np.linspace(from_s, from_s + span_s, bins + 1)
        self.frames, self.attempts, self.airtime_s = by_kind[..., used]  # By bin, sender and kind.
        self.offered = unicasts[:-1] + broadcasts[pairs[:, 0]]  # By link: the attempts that its receiver was to hear.
        self.marks_s = marks_s
        self.frames_by, self.airtime_by_s = np.cumsum(so_far, axis=1)[:, :-1]  # From the run's start up to each mark.

    def spent(self, mark_s: float) -> tuple[int, float]:
        """The frames and the airtime from the run's start up to one of the marks."""
        index = np.searchsorted(self.marks_s, mark_s)
        return int(self.frames_by[index]), round(float(self.airtime_by_s[index]), 6)


def tokens_alive(log: RunLog, running: set[int]) -> int | None:
    """Tokens held at the end. One that has arrived, though its receipt has not, counts once."""
    if log.meta.ended_s is None or log.meta.is_collected:  # There the logs end at different moments.
        return None
    states: dict[int, dict[int, dict[str, int]]] = {}
    for _, node, kind, detail in log.events.of("token_state", "boot"):
        if kind == "boot":
            states.pop(node, None)
        elif node in running:
            states.setdefault(node, {})[detail["token"]] = detail

    def has_arrived(state: dict[str, int]) -> bool:
        there = states.get(state["handing_to"], {}).get(state["token"])
        same_stamp = there is not None and (there["epoch"], there["leader"]) == (state["epoch"], state["leader"])
        return there is not None and same_stamp and not newer(state["hops"], there["hops"])

    return sum(bool(state["held"]) and not has_arrived(state) for held in states.values() for state in held.values())
