"""A survey of what each node hears of each other: on boards that are all on cables, or through a gateway."""

import math
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import networkx as nx
import numpy as np

from hubbub_host.base.arrays import Floats, Pair
from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.base.files import as_text, write_csv
from hubbub_host.base.wording import counted, duration, listed, printable
from hubbub_host.field.gateway.board import SILENT_S, AttachedBoards, Gateway, Notify, free_boards
from hubbub_host.field.roster import Deployment
from hubbub_host.runlog.records import Status, Statuses
from hubbub_host.scenario.keys import BoardsKeys
from hubbub_host.scenario.links import GOOD_LINK, good_links, graph_of, groups_of
from hubbub_node.field.gateway import PART
from hubbub_node.field.survey import span_ms

_ROUNDS_AFTER = 4  # To fetch the counts, once all nodes should have them.
_PART_MS = 100


@dataclass
class LinkCounts:
    """Each node sends `probes` frames, and counts those that it hears from every other."""

    names: list[str]
    probes: int
    heard: dict[int, dict[int, tuple[int, int]]] = field(default_factory=dict)  # [to][from]: count, sum of RSSI.
    late: set[int] = field(default_factory=set)  # They began after the others, so their counts are not valid.

    def take(self, status: Status, number: int) -> None:
        if status.survey[:1] != [number]:
            return
        if status.survey[1]:
            self.late.add(status.node)
        else:
            pairs = zip(status.survey[2::2], status.survey[3::2], strict=False)
            self.heard[status.node] = {word >> 16: (word & 0xFFFF, rssi_sum) for word, rssi_sum in pairs}

    @property
    def is_whole(self) -> bool:
        return len(self.heard) + len(self.late) == len(self.names)

    @property
    def nodes(self) -> list[int]:
        """The nodes that gave their counts."""
        return sorted(self.heard)

    def matrices(self) -> tuple[Floats, Floats]:
        """Delivery and mean RSSI, by sender and receiver among `nodes`. NaN where there is none."""
        nodes = self.nodes
        counts, sums = np.array([[self.heard[to].get(sender, (0, 0)) for to in nodes] for sender in nodes], float).T
        delivery = np.where(np.eye(len(nodes)), np.nan, counts.T / self.probes)
        return delivery, np.where(sums.T, sums.T / np.maximum(counts.T, 1), np.nan)

    def links(self) -> dict[Pair, float]:
        """Their delivery. Nodes are numbered by their place in `nodes`."""
        delivery = self.matrices()[0]
        return {(a, b): float(chance) for (a, b), chance in np.ndenumerate(delivery) if a != b}

    def write(self, path: Path) -> None:
        """A row for every ordered pair, so that a node that hears nobody still has its name in the file."""
        names, rssi = [as_text(self.names[node]) for node in self.nodes], self.matrices()[1]
        rows = [
            [names[a], names[b], round(chance, 4), None if np.isnan(rssi[a, b]) else round(rssi[a, b], 1), self.probes]
            for (a, b), chance in self.links().items()
        ]
        write_csv(path, ["from", "to", "delivery", "rssi_dbm", "probes"], rows)

    def summary(self) -> list[str]:
        names, links = [self.names[node] for node in self.nodes], self.links()
        neighbours = graph_of(len(names), good_links(links))
        groups, graph = groups_of(neighbours), nx.from_dict_of_lists(dict(enumerate(neighbours)))
        lines = [
            f"Of {len(links):,} directed links, {sum(chance > 0 for chance in links.values()):,} carried a probe. "
            f"{2 * len(graph.edges):,} deliver {GOOD_LINK:.0%} or more both ways."
        ]
        if len(groups) > 1:
            apart = listed(names[place] for place in sorted(set(graph) - set(groups[0])))
            lines.append(f"The network is in {len(groups)} parts. Apart from the largest are: {apart}.")
        else:
            lines.append(f"The network is connected, and {counted(nx.diameter(graph), 'hop')} across.")
            if cut_nodes := [printable(names[place]) for place in sorted(nx.articulation_points(graph))]:
                lines.append(f"It would fall apart without any one of: {listed(cut_nodes)}.")
        if missing := [name for node, name in enumerate(self.names) if node not in self.heard]:
            lines.append(f"Not measured, as they did not answer or began too late: {listed(missing)}.")
        return lines


def by_cable(ports: Sequence[str], radio: BoardsKeys, probes: int, notify: Notify) -> tuple[LinkCounts, list[str]]:
    """Also returns the boards' MACs, sorted. The nodes are named from 1 in that order, as in a run."""
    with free_boards(ports) as boards:
        count = len(boards)
        if count < 2:
            mend = "Attach more; or deploy them, and use `hubbub survey --gateway`."
            error = InputError if ports else HubbubError
            raise error("survey", "Only one free board is attached, and a link needs two.", mend)
        shared = {
            "key": secrets.token_hex(16),
            "encrypt": radio.encrypt,
            "run": secrets.randbelow(1 << 16),
            "nodes": count,
            "field": None,
        }
        shared |= {"module": "hubbub_node.field.cable_survey", "settings": {"probes": probes}, "period_ms": _PART_MS}
        configs = [shared | {"id": node, "seed": secrets.randbelow(1 << 29)} for node in range(count)]
        counts, statuses = LinkCounts([str(node + 1) for node in range(count)], probes), Statuses()
        span_s = span_ms(count, probes) / 1000
        notify(f"{count} boards send {probes} probes each, which takes {duration(round(span_s))}.")
        with AttachedBoards(boards, configs, radio) as programs:
            deadline = time.monotonic() + 2 * span_s + SILENT_S
            while not counts.is_whole and time.monotonic() < deadline:
                for layout, fields, vector in programs.take(0.2):
                    if layout is PART and (status := statuses.take(fields, vector)):
                        counts.take(status, 1)
        return counts, [board.about.mac for board in boards]


def through_gateway(deployed: Deployment, ports: Sequence[str], probes: int, notify: Notify) -> LinkCounts:
    """Ctrl-C ends the wait for nodes that have not answered."""
    counts, span_s = LinkCounts(deployed.names, probes), span_ms(len(deployed.names), probes) / 1000
    number, over_at, rounds_after = 0, math.inf, 0
    with suppress(KeyboardInterrupt), Gateway(deployed, ports, notify, probes=probes) as gateway:
        for fresh in gateway.rounds():
            if (survey := gateway.survey) != number:
                number, over_at, rounds_after = survey, time.monotonic() + span_s, 0
                counts = LinkCounts(deployed.names, probes)
                notify(f"The nodes send {probes} probes each, which takes {duration(round(span_s))}.")
            known = len(counts.heard)
            for status, _ in fresh.values():
                counts.take(status, survey)
            if len(counts.heard) > known:
                notify(f"{len(counts.heard)} of {len(deployed.names)} nodes have given their counts.")
            rounds_after += time.monotonic() > over_at
            if counts.is_whole or rounds_after > _ROUNDS_AFTER:
                break
    return counts
