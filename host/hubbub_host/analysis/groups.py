"""Which running nodes can reach each other, at each moment of a run."""

import heapq
import math
from operator import itemgetter
from typing import Any

import networkx as nx

from hubbub_host.run.log import RunLog
from hubbub_host.scenario.plan import GOOD_LINK

FAULT_KINDS = ("stop", "start", "reboot", "cut", "heal")
Pair = tuple[int, int]


class Groups:
    """Good links always join two nodes. A weak one joins them while both ends say that they use it."""

    def __init__(self, log: RunLog) -> None:
        self._count = len(log.names())
        rows = log.db.execute("SELECT sender, receiver, delivery, weight FROM links").fetchall()
        self._delivery: dict[Pair, float] = {(a, b): delivery for a, b, delivery, _ in rows}
        self._weighted: bool = log.meta()["weighted"]
        self._weights: dict[Pair, float] = {(a, b): weight for a, b, _, weight in rows if weight is not None}
        self._cut: set[Pair] = set()
        self._in_use: set[Pair] = set()
        self.running = set(range(self._count))
        traced = log.db.execute("SELECT time_s, sender, receiver, delivery FROM link_changes ORDER BY time_s, rowid")
        changes = ((time_s, a, "delivery", {"to": b, "delivery": chance}) for time_s, a, b, chance in traced)
        self._events = heapq.merge(log.events((*FAULT_KINDS, "link")), changes, key=itemgetter(0))
        self._next = next(self._events, None)
        self.members = self._regroup()  # Largest first.

    @property
    def next_change_s(self) -> float:
        return math.inf if self._next is None else float(self._next[0])

    def advance(self, time_s: float) -> bool:
        """Move on to this time, and say whether the groups or their weights may have changed."""
        changed = False
        while self._next is not None and self._next[0] <= time_s:
            changed |= self._apply(*self._next[1:])
            self._next = next(self._events, None)
        if changed:
            self.members = self._regroup()
        return changed

    def shares(self, group: list[int]) -> dict[Pair, float]:
        """The given weights that hold within a group, by position in it."""
        place = {node: index for index, node in enumerate(group)}
        inside = (pair for pair in self._weights if pair[0] in place and pair[1] in place and self._joins(*pair))
        return {(place[a], place[b]): self._weights[a, b] for a, b in inside}

    def _apply(self, node: int, kind: str, detail: dict[str, Any]) -> bool:
        if kind in ("link", "delivery"):
            pair = node, detail["neighbour" if kind == "link" else "to"]
            joined = self._joins(*pair)
            if kind == "delivery":
                self._delivery[pair] = detail["delivery"]
            elif detail["up"]:
                self._in_use.add(pair)
            else:
                self._in_use.discard(pair)
            return joined != self._joins(*pair)
        nodes = set(detail["nodes"])
        if kind in ("cut", "heal"):
            border = {(a, b) for a, b in self._delivery if (a in nodes) != (b in nodes)}
            self._cut = self._cut | border if kind == "cut" else self._cut - border
        else:
            wiped = nodes - self.running if kind == "start" else nodes
            self._in_use = {pair for pair in self._in_use if pair[0] not in wiped}
            self.running = self.running - nodes if kind == "stop" else self.running | nodes
        return True

    def _joins(self, a: int, b: int) -> bool:
        if (a, b) in self._cut or a not in self.running or b not in self.running:
            return False
        if self._weighted and (a, b) not in self._weights:
            return False
        worse = min(self._delivery.get((a, b), 0), self._delivery.get((b, a), 0))
        return worse >= GOOD_LINK or (worse > 0 and (a, b) in self._in_use and (b, a) in self._in_use)

    def _regroup(self) -> list[list[int]]:
        graph = nx.Graph(pair for pair in self._delivery if pair[0] < pair[1] and self._joins(*pair))
        graph.add_nodes_from(self.running)
        return sorted(map(sorted, nx.connected_components(graph)), key=lambda group: (-len(group), group[0]))
