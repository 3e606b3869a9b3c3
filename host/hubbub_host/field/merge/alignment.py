"""Putting all boots on one time axis, from the clock frames that they heard of each other and the host's anchors.

A boot's offset is piecewise linear in its own time. One sparse least-squares fit finds all offsets, and is repeated
with less weight on the frames that a busy channel or a flash write has delayed.
"""

import math
from dataclasses import dataclass
from itertools import groupby, pairwise

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from hubbub_host.base.arrays import Floats
from hubbub_host.field.merge.boots import Boot, HeardClocks
from hubbub_node.core.frames import HEADER, TAG_BYTES
from hubbub_sim.airtime import BYTE_US, FRAME_US

_FRAME_SIGMA_MS = 1.5
_ANCHOR_SIGMA_MS = 2.0
_CRYSTAL = 50e-6
_CRYSTAL_BEND = 0.3e-6  # From one knot to the next, as the temperature moves.
_SLEEP_BEND_SHARE = 0.05
_KNOTS_MAX = 300
_OUTLIER_SIGMAS = (100, 20, 5, 3, 3)  # In successive fits.
_BOOT_MS = 100


@dataclass
class Cluster:
    """Boots that heard each other, directly or through others."""

    boots: list[Boot]
    is_placed: bool
    unsure_s: float = 0.0  # If placed, two standard deviations of its UTC. If not, how much later it may have been.

    @property
    def from_s(self) -> float:
        return min(boot.from_s for boot in self.boots)

    @property
    def to_s(self) -> float:
        return max(boot.to_s for boot in self.boots)


def align(
    boots: list[Boot], heard_clocks: list[HeardClocks], contact_ms: int, sleep_drift: float, clock_bytes: int
) -> list[Cluster]:
    """Sets each boot's offsets. `boots` has each board's in order. `sleep_drift` is a share, such as 0.005."""
    delay_ms = (FRAME_US + BYTE_US * (HEADER.fixed_bytes + clock_bytes + TAG_BYTES)) / 1000
    graph: nx.Graph[Boot] = nx.Graph()
    graph.add_nodes_from(boots)
    graph.add_edges_from((clocks.sender, clocks.receiver, {"clocks": clocks}) for clocks in heard_clocks)
    place = {boot: index for index, boot in enumerate(boots)}
    clusters = []
    for component in nx.connected_components(graph):
        members = sorted(component, key=place.__getitem__)
        _first_guess(graph, members, contact_ms)
        own = [clocks for clocks in heard_clocks if clocks.sender in component] if len(members) > 1 else []
        unsure_s = _fit(members, own, sleep_drift, delay_ms)
        clusters.append(Cluster(members, any(boot.anchors for boot in members), unsure_s))
    _place_the_rest(clusters, boots)
    return sorted(clusters, key=lambda cluster: cluster.from_s)


def _first_guess(graph: "nx.Graph[Boot]", boots: list[Boot], contact_ms: int) -> None:
    root = next((boot for boot in boots if boot.anchors), boots[0])
    guess = {root: 1000 * root.anchors[0][1] - root.anchors[0][0] if root.anchors else 0.0}
    for known, new in nx.bfs_edges(graph, root):
        clocks = graph.edges[known, new]["clocks"]
        ahead_ms = float(np.median(clocks.sent_ms - clocks.heard_ms))
        guess[new] = guess[known] + (ahead_ms if new is clocks.receiver else -ahead_ms)
    for boot in boots:
        span_ms = max(boot.last_ms, 1, *(up_ms for up_ms, _ in boot.anchors))
        boot.knots_ms = np.linspace(0, span_ms, 2 + min(int(span_ms / (2 * contact_ms)), _KNOTS_MAX))
        boot.offsets_ms = np.full(len(boot.knots_ms), guess[boot])


def _fit(boots: list[Boot], heard_clocks: list[HeardClocks], sleep_drift: float, delay_ms: float) -> float:
    """Return how unsure the result's UTC is at worst."""
    sizes = [len(boot.knots_ms) for boot in boots]
    first, count = dict(zip(boots, np.cumsum([0, *sizes]).tolist(), strict=False)), sum(sizes)
    blocks: list[tuple[sparse.csr_array, Floats, Floats, bool]] = []

    def offsets_at(boot: Boot, up_ms: Floats) -> sparse.csr_array:
        place = np.asarray(up_ms, dtype=float) / boot.knots_ms[1]
        knot = np.minimum(place.astype(int), len(boot.knots_ms) - 2)
        values, columns = np.c_[1 + knot - place, place - knot], first[boot] + np.c_[knot, knot + 1]
        return sparse.csr_array((values.ravel(), columns.ravel(), 2 * np.arange(len(knot) + 1)), (len(knot), count))

    def want(matrix: sparse.csr_array, values: Floats | float, sigma_ms: float, may_be_wild: bool = False) -> None:
        rows = matrix.shape[0]
        blocks.append((matrix, np.broadcast_to(values, rows), np.full(rows, 1 / sigma_ms), may_be_wild))

    for clocks in heard_clocks:
        apart = offsets_at(clocks.receiver, clocks.heard_ms) - offsets_at(clocks.sender, clocks.sent_ms)
        sigma_ms = _FRAME_SIGMA_MS + _SLEEP_BEND_SHARE * sleep_drift * clocks.receiver.knots_ms[1] / 4
        want(apart, clocks.sent_ms + delay_ms - clocks.heard_ms, sigma_ms, True)
    bend = _CRYSTAL_BEND + _SLEEP_BEND_SHARE * sleep_drift
    for boot in boots:
        knots = offsets_at(boot, boot.knots_ms)
        want(knots[[-1]] - knots[[0]], 0, 0.01 + (_CRYSTAL + sleep_drift) * boot.knots_ms[-1])
        want(knots[2:] - 2 * knots[1:-1] + knots[:-2], 0, 0.01 + bend * boot.knots_ms[1])
        for up_ms, time_s in boot.anchors:
            want(offsets_at(boot, np.array([up_ms])), 1000 * time_s - up_ms, _ANCHOR_SIGMA_MS)
    if not any(boot.anchors for boot in boots):
        want(offsets_at(boots[0], np.zeros(1)), 0, _ANCHOR_SIGMA_MS)
    matrix = sparse.vstack([block[0] for block in blocks], format="csr")
    wanted, weights = (np.concatenate([block[column] for block in blocks]) for column in (1, 2))
    may_be_wild = np.concatenate([np.full(len(block[1]), block[3]) for block in blocks])
    offsets, trust = np.concatenate([boot.offsets_ms for boot in boots]), np.ones(len(wanted))
    for sigmas in (*_OUTLIER_SIGMAS, math.inf):
        weighted = sparse.diags_array(weights * trust) @ matrix
        solver = splu(sparse.csc_array(weighted.T @ weighted))
        offsets += solver.solve(weighted.T @ (weights * trust * (wanted - matrix @ offsets)))
        trust = 1 / np.hypot(1, may_be_wild * weights * (wanted - matrix @ offsets) / sigmas)
    for boot in boots:
        boot.offsets_ms = offsets[first[boot] : first[boot] + len(boot.knots_ms)]
    longest = max(boots, key=lambda boot: boot.last_ms)
    probes = offsets_at(longest, np.linspace(0, longest.knots_ms[-1], 5)).toarray()
    return 2 * math.sqrt(max(abs(probe @ solver.solve(probe)) for probe in probes)) / 1000


def _place_the_rest(clusters: list[Cluster], boots: list[Boot]) -> None:
    """A board's boots follow each other. So a cluster with no anchor goes as early as that allows."""
    cluster_of = {boot: cluster for cluster in clusters for boot in cluster.boots}
    logged = (boot for boot in boots if boot.board >= 0)
    pairs = [pair for _, own in groupby(logged, lambda boot: boot.board) for pair in pairwise(own)]
    pairs = [(before, after) for before, after in pairs if cluster_of[before] is not cluster_of[after]]

    def gap_ms(before: Boot, after: Boot) -> float:
        return float(after.offsets_ms[0] - before.last_ms - before.offsets_ms[-1] - _BOOT_MS)

    def delay(cluster: Cluster, by_ms: float) -> None:
        for boot in cluster.boots:
            boot.offsets_ms = boot.offsets_ms + by_ms

    unplaced = [cluster for cluster in clusters if not cluster.is_placed]
    for cluster in unplaced:
        delay(cluster, -min(boot.offsets_ms[0] for boot in cluster.boots))
        cluster.unsure_s = math.inf
    for _ in unplaced:
        early = False
        for before, after in pairs:
            if not cluster_of[after].is_placed and gap_ms(before, after) < -0.01:
                delay(cluster_of[after], -gap_ms(before, after))
                early = True
        if not early:
            break
    for before, after in sorted(pairs, key=lambda pair: -pair[1].offsets_ms[0]):
        cluster, following = cluster_of[before], cluster_of[after]
        if not cluster.is_placed:
            slack_s = gap_ms(before, after) / 1000 + (0 if following.is_placed else following.unsure_s)
            cluster.unsure_s = min(cluster.unsure_s, max(slack_s, 0.0))
