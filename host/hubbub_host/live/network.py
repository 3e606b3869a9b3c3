"""The network's links, and which nodes and links are out of order at each time."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.runlog.log import RunLog
from hubbub_host.scenario.faults import FAULT_KINDS, LINK_FAULT_KINDS, NetworkState
from hubbub_host.scenario.link_changes import LinkChanges
from hubbub_host.scenario.links import HEARD_LINK, heard_share

_NAMED_MAX = 4
_LOADING_S = 60.0  # A board that starts later than this is listed.
# In the singular and the plural.
_TEXTS = {
    "stop": ("Node {} stopped", "{} nodes stopped"),
    "start": ("Node {} started", "{} nodes started"),
    "reboot": ("Node {} rebooted", "{} nodes rebooted"),
    "empty": ("Node {} ran out of charge", "{} nodes ran out of charge"),
    "recharge": ("Node {} recharged", "{} nodes recharged"),
    "cut": ("Node {} cut off", "{} nodes cut off"),
    "heal": ("Node {} reconnected", "{} nodes reconnected"),
    "cut_link": ("Link {} cut", "{} links cut"),
    "heal_link": ("Link {} healed", "{} links healed"),
    "reset": ("Node {} was reset", "{} nodes were reset"),
    "crash": ("Node {} crashed", "{} nodes crashed"),
    "stick": ("Node {}'s sensor stuck", "{} sensors stuck"),
    "drift": ("Node {}'s sensor began to drift", "{} sensors began to drift"),
    "silence": ("Node {}'s sensor went silent", "{} sensors went silent"),
    "lie": ("Node {}'s sensor began to lie", "{} sensors began to lie"),
    "repair": ("Node {}'s sensor repaired", "{} sensors repaired"),
    "reading": ("Node {}", "{} readings changed"),
}


@dataclass(frozen=True)
class FaultState:
    """What holds from a time on. Links go by their places in `LiveNetwork.pairs`."""

    time_s: float = 0.0
    stopped: frozenset[int] = frozenset()
    empty: frozenset[int] = frozenset()  # Those of them whose batteries have run out.
    cut: frozenset[int] = frozenset()  # One by one.
    cut_off: frozenset[int] = frozenset()  # By cutting nodes off from the rest.
    # Each set of nodes that was cut off and has not been rejoined, with the links that are cut on its account.
    apart: Mapping[frozenset[int], frozenset[int]] = field(default_factory=dict)


@dataclass
class Mark:
    """Things of one kind that were done at one time."""

    time_s: float
    kind: str
    subjects: list[str]

    def __str__(self) -> str:
        one, many = _TEXTS[self.kind]
        if len(self.subjects) == 1:
            return one.format(self.subjects[0])
        return many.format(len(self.subjects)) + f" ({', '.join(self.subjects)})" * (len(self.subjects) <= _NAMED_MAX)


class LiveNetwork:
    def __init__(self, log: RunLog) -> None:
        self.names = log.names
        self.count = len(self.names)
        self.quantities = log.meta.quantities
        self.links = log.links.delivery()
        self.pairs = sorted({(min(a, b), max(a, b)) for a, b in self.links})
        self._link_of = {pair: link for link, pair in enumerate(self.pairs)}
        self._has_signals = log.meta.best_delivery is not None
        self._first = np.zeros((len(self.pairs), 2))  # The deliveries each way, at the start.
        self.ends = np.array(self.pairs, dtype=np.int64).reshape(-1, 2)
        self.has_heard = np.eye(self.count, dtype=bool)  # By receiver and sender.
        slots, chances = self._slots(LinkChanges((0, *pair, chance) for pair, chance in self.links.items()))
        self._first.flat[slots] = chances
        self._changes: list[tuple[float, Ints, Floats]] = []  # A time, places in `_first.flat`, and deliveries.
        self._changes_read = 0
        self._played, self._delivery = 0, self._first.copy()  # After that many of the changes.
        self._hears: tuple[int, np.ndarray] | None = None
        self._state = NetworkState(self.count, self.pairs)
        self._faults = [FaultState()]
        self.marks: list[Mark] = []
        self.changes_s: list[float] = []  # The time of each event in the marks. Any may change what is right.
        self._kept_apart: tuple[float, set[frozenset[int]]] = -1.0, set()  # At the last heal, but for what it named.
        # A collected run begins with all nodes stopped, and each starts as it is loaded. That is no fault.
        self._unstarted = set(range(self.count) if log.meta.is_collected else ())
        self._events_read = 0
        self._capacities_mah = log.meta.capacities_mah
        self._levels: list[tuple[float, list[float | None]]] = []  # Times, and the mAh left at each node.
        self._outages: list[int] = []  # The rows of stops that nobody planned.

    def catch_up(self, log: RunLog) -> None:
        if changes := LinkChanges(log.link_changes.rows(self._changes_read)):
            self._changes_read += len(changes)
            times_s, firsts = np.unique(changes.rows["time_s"], return_index=True)
            slots, chances = self._slots(changes)
            cuts = firsts[1:]
            self._changes += zip(times_s.tolist(), np.split(slots, cuts), np.split(chances, cuts), strict=True)
        known, self._events_read = self._events_read, log.events.last_number
        levels = log.events.added(["charge"], known, self._events_read)
        self._levels += [(event.time_s, event.detail["left_mah"]) for _, event in levels]
        for row, (time_s, node, kind, detail) in log.events.added(_TEXTS, known, self._events_read):
            self._take(max(time_s, self._faults[-1].time_s), node, kind, detail)  # An outage is dated back.
            if kind == "stop" and detail.get("planned") is False:
                self._outages.append(row)

    def is_outdated(self, log: RunLog) -> bool:
        """The log withdraws a board's stop if only its cable turns out to have failed."""
        return not all((row := log.events.row(number)) and row[2] == "stop" for number in self._outages)

    def faults_at(self, time_s: float) -> FaultState:
        return self._faults[bisect_right(self._faults, time_s, key=attrgetter("time_s")) - 1]

    def just_mended(self, time_s: float) -> list[int]:
        """The links that the last action or fault until then brought back, by healing them or by starting a node."""
        count = bisect_right(self._faults, time_s, key=attrgetter("time_s"))
        before, now = self._faults[max(count - 2, 0)], self._faults[count - 1]
        links = (before.cut | before.cut_off).union(*map(self.links_of, before.stopped - now.stopped))
        return [link for link in links - now.cut - now.cut_off if now.stopped.isdisjoint(self.pairs[link])]

    def links_of(self, node: int) -> set[int]:
        return set(np.flatnonzero((self.ends == node).any(axis=1)).tolist())

    def can_rejoin(self, node: int, time_s: float) -> bool:
        """Whether it was cut off, or has lost its last link to cuts of its own and not of its neighbours."""
        faults, links = self.faults_at(time_s), self.links_of(node)
        is_cut = bool(links & faults.cut) or any(node in nodes for nodes in faults.apart)
        return frozenset([node]) in faults.apart or (is_cut and links <= faults.cut | faults.cut_off)

    def charge_at(self, node: int, time_s: float) -> float | None:
        """The share of its battery that was left, when that was last logged. None on mains and on boards."""
        count = bisect_right(self._levels, time_s, key=itemgetter(0))
        if not count or not self._capacities_mah or not (capacity := self._capacities_mah[node]):
            return None
        return 0.0 if node in self.faults_at(time_s).empty else (self._levels[count - 1][1][node] or 0) / capacity

    def strengths_at(self, time_s: float) -> str:
        """A digit for each link: its worse way's delivery in ninths, rounded up.

        Of links from signals most are very weak, and would hide the rest, so those are 0.
        """
        worse = np.minimum(*self._delivery_at(time_s).T)
        worse *= worse >= HEARD_LINK * self._has_signals
        return bytes((np.ceil(9 * worse) + ord("0")).astype(np.uint8)).decode()

    def hears_at(self, time_s: float) -> np.ndarray:
        """By receiver and sender: how much of the sender's airtime counts."""
        delivery = self._delivery_at(time_s)
        if self._hears is None or self._hears[0] != self._played:
            hears, (a, b) = np.eye(self.count, dtype=np.float32), self.ends.T
            hears[b, a], hears[a, b] = heard_share(delivery).T
            self._hears = self._played, hears
        return self._hears[1]

    def _delivery_at(self, time_s: float) -> Floats:
        due = bisect_right(self._changes, time_s, key=itemgetter(0))
        if due < self._played:
            self._played, self._delivery = 0, self._first.copy()
        flat = self._delivery.reshape(-1)
        for _, slots, chances in self._changes[self._played : due]:
            flat[slots] = chances
        self._played = due
        return self._delivery

    def _slots(self, changes: LinkChanges) -> tuple[Ints, Floats]:
        """Their places in `_first.flat`, and their deliveries. It also notes who has heard whom."""
        a, b, chances = changes.rows["sender"].astype(np.int64), changes.rows["receiver"], changes.rows["delivery"]
        self.has_heard[b[chances > 0], a[chances > 0]] = True
        link = np.searchsorted(self.ends @ [self.count, 1], np.minimum(a, b) * self.count + np.maximum(a, b))
        return 2 * link + (a > b), chances.copy()

    def _take(self, time_s: float, node: int, kind: str, detail: dict[str, Any]) -> None:
        faults = replace(self._faults[-1], time_s=time_s)
        nodes = frozenset(detail.get("nodes", [node]))
        subjects = [self.names[node] for node in sorted(nodes)]
        if kind == "reading":
            of = f"'s {self.quantities[detail['quantity']]}" if "quantity" in detail else ""
            subjects = [f"{self.names[node]}{of} set to {detail['value']:.10g}"]
        elif kind in LINK_FAULT_KINDS:
            link = {self._link_of[min(nodes), max(nodes)]}
            faults = replace(faults, cut=faults.cut | link if kind == "cut_link" else faults.cut - link)
            subjects = [" – ".join(subjects)]
        elif kind in FAULT_KINDS:
            self._state.apply(kind, detail["nodes"])
            stopped, border = (
                frozenset(range(self.count)) - self._state.running,
                map(self._link_of.__getitem__, self._state.cut),
            )
            faults = replace(faults, stopped=stopped, empty=frozenset(self._state.empty), cut_off=frozenset(border))
            if kind in ("cut", "heal"):
                faults = replace(faults, apart=self._apart_after(kind, nodes))
        if kind == "heal":
            self._kept_apart = time_s, set(self._faults[-1].apart) - {nodes}
        if self._faults[-1].time_s == time_s:
            self._faults.pop()
        self._faults.append(faults)
        is_loading = kind in ("stop", "start") and time_s < _LOADING_S and nodes <= self._unstarted
        if kind == "start":
            self._unstarted -= nodes
        if is_loading and (kind == "start" or not time_s):
            return
        self.changes_s.append(time_s)
        if kind == "cut" and self._kept_apart[0] == time_s and nodes in self._kept_apart[1]:
            return  # It only keeps them cut off as a neighbour is rejoined.
        if self.marks and (self.marks[-1].time_s, self.marks[-1].kind) == (time_s, kind):
            self.marks[-1].subjects += subjects
        else:
            self.marks.append(Mark(time_s, kind, subjects))

    def _apart_after(self, kind: str, nodes: frozenset[int]) -> dict[frozenset[int], frozenset[int]]:
        border = frozenset(np.flatnonzero(np.isin(self.ends, list(nodes)).sum(axis=1) == 1).tolist())
        apart = dict(self._faults[-1].apart)
        apart = apart | {nodes: border} if kind == "cut" else {key: links - border for key, links in apart.items()}
        return {key: links for key, links in apart.items() if links}
