"""What the nodes are waiting for, where that keeps them from their target."""

from dataclasses import dataclass

import numpy as np

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.names import short_names
from hubbub_host.base.wording import counted, duration, nodes_named
from hubbub_host.live.estimates import Snapshot
from hubbub_host.live.network import LiveNetwork
from hubbub_host.live.traffic import Walk
from hubbub_host.runlog.log import RunLog

_NAMED_MAX = 3


@dataclass
class Wait:
    sentences: list[str]
    unaware: list[int]  # The nodes that still count on a neighbour that has gone.


class Waiting:
    """What the nodes believe of their links comes from their own records, and what is so from the faults."""

    def __init__(self, log: RunLog, network: LiveNetwork, tolerance: float) -> None:
        meta, self._network, self._tolerance = log.meta, network, tolerance
        self._names = short_names(network.names)
        self._cycle_s = meta.scenario["sleep"].get("every_s") if "sleep" in meta.scenario else None
        self.has_token = any(name == "token" for name, *_ in meta.layouts)
        # A token rests while the nodes sleep, and a flash log has only some of its visits.
        self._sees_token = self.has_token and not meta.is_collected and "sleep" not in meta.scenario
        self._events_read = 0
        self._events = np.empty((0, 4))  # Time, node, neighbour, and whether their link is up. A boot is a node's own.
        self._played = 0
        self._up_s = np.full((network.count, network.count), -np.inf)  # After that many: since when each link is up.
        self._first_link_s = np.inf  # Some algorithms keep no links.

    def at(self, log: RunLog, at_s: float, snapshot: Snapshot, walks: list[Walk], has_token_begun: bool) -> Wait:
        self._play_until(log, at_s)
        group_of = snapshot.group_of
        is_off = np.isin(group_of, group_of[~(snapshot.misfit <= self._tolerance)]) & (group_of >= 0)  # By group.
        unmissed = self._unmissed(at_s, group_of)
        unaware, gone = (np.unique(column).tolist() for column in unmissed[is_off[unmissed[:, 0]]].T)
        sentences = []
        if unaware:
            who, verb = self._named(unaware), "has" if len(unaware) == 1 else "have"
            whom = "their neighbours across the cut" if {*unaware} & {*gone} else self._named(gone)
            sentences.append(f"{who[0].upper()}{who[1:]} {verb} not yet missed {whom}.")
        elif self._is_mending_unnoticed(at_s, is_off):
            sentences.append("The nodes have not yet found each other again.")
        if self._sees_token:
            sentences += self._on_token(snapshot.groups, walks, has_token_begun)
        if self._cycle_s and is_off.any():
            sentences.append(f"The nodes sleep, and talk only every {duration(self._cycle_s)}.")
        return Wait(sentences, unaware)

    def _unmissed(self, at_s: float, group_of: Ints) -> Ints:
        """Rows of a node and a neighbour that it still counts on, though a fault has parted them."""
        faults, ends = self._network.faults_at(at_s), self._network.ends
        parted = ends[sorted(faults.cut | faults.cut_off)]
        parted = parted[group_of[parted[:, 0]] != group_of[parted[:, 1]]]
        if faults.stopped:
            parted = np.concatenate([parted, ends[np.isin(ends, list(faults.stopped)).any(axis=1)]])
        pairs = np.concatenate([parted, parted[:, ::-1]])
        return np.asarray(pairs[self._is_up(*pairs.T)])

    def _is_mending_unnoticed(self, at_s: float, is_off: np.ndarray) -> bool:
        if at_s < self._first_link_s or not is_off.any():
            return False
        a, b = self._network.ends[self._network.just_mended(at_s)].T
        return bool((is_off[a] & is_off[b]).any() and not (self._is_up(a, b) & self._is_up(b, a)).any())

    def _on_token(self, groups: list[list[int]], walks: list[Walk], has_begun: bool) -> list[str]:
        holders = {walk[-1][1] for walk in walks}
        without = sorted(node for group in groups if len(group) > 1 and holders.isdisjoint(group) for node in group)
        if not (has_begun or walks) and (without or not groups):
            return ["The nodes are electing a leader, which will issue the token."]
        if not without:
            return []
        if len(groups) > 1:
            return [f"No token is moving among {self._named(without)}. They will issue another."]
        return ["The token is lost or held up. If it stays away, they will issue another."]

    def _named(self, nodes: list[int]) -> str:
        return nodes_named(self._names, nodes) if len(nodes) <= _NAMED_MAX else counted(len(nodes), "node")

    def _is_up(self, nodes: Ints, others: Ints) -> np.ndarray:
        """A boot makes a node forget its links."""
        since_s: Floats = self._up_s[nodes, others]
        return np.asarray(np.isfinite(since_s) & (since_s >= self._up_s[nodes, nodes]))

    def _play_until(self, log: RunLog, at_s: float) -> None:
        known, self._events_read = self._events_read, log.events.last_number
        if rows := [
            (time_s, node, detail.get("neighbour", node), detail.get("up", 1))
            for _, (time_s, node, _, detail) in log.events.added(["link", "boot"], known, self._events_read)
            if detail.get("neighbour", 0) < self._network.count  # A spare board of a deployment has no place here.
        ]:
            self._first_link_s = min(self._first_link_s, *(row[0] if row[1] != row[2] else np.inf for row in rows))
            self._events = np.concatenate([self._events, rows])
            np.maximum.accumulate(self._events[:, 0], out=self._events[:, 0])  # Boards' records come a little late.
        due = int(np.searchsorted(self._events[:, 0], at_s, side="right"))
        if due < self._played:
            self._played, self._up_s[:] = 0, -np.inf
        time_s, node, other, is_up = self._events[self._played : due].T
        self._up_s[node.astype(int), other.astype(int)], self._played = np.where(is_up, time_s, -np.inf), due
