"""The scenario's network: read from a file, or generated."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.base.limits import LINKS_MAX
from hubbub_host.base.tracks import Tracks
from hubbub_host.base.wording import counted, rounded
from hubbub_host.inputs.contents import Links, Positions, Readings
from hubbub_host.scenario.keys import Between, NetworkKeys
from hubbub_host.scenario.layouts import circle, lay_out, link_rule, usual_neighbours
from hubbub_host.scenario.links import GOOD_LINK, graph_of, groups_of
from hubbub_host.scenario.propagation import BySignal, LinkRule
from hubbub_host.scenario.seeds import stream
from hubbub_host.scenario.source import Source
from hubbub_sim.signal import SENSITIVITY_DBM

DEFAULT_NODES = 20
_DRAWS_MAX = 200
Pairs = list[tuple[int, int]]


@dataclass
class Network(Links):
    named_in: str | None = None  # The key of the file that names the nodes, if one does.
    rule: LinkRule | None = None  # Where the links follow from the positions.
    size_m: Floats | None = None  # Of a generated layout: the width and height of its area.
    tracks: Tracks | None = None  # From the positions file. Nodes are numbered in the order of `nodes`.
    best_delivery: float | None = None  # Where deliveries stand for signal strengths.


def make_links(
    keys: NetworkKeys,
    source: Source,
    seed: int,
    readings: Readings | None,
    tx_power_dbm: float | None = None,
    *,
    uses_metres: bool = False,
) -> Network:
    """`readings` are those of a file, whose nodes a generated network takes where it has no count.

    `uses_metres` says that the measurements depend on the positions.
    """
    named = readings.nodes if readings else None
    known = [*readings.nodes, *readings.nodes_without_rows] if readings else []
    links, placed = _read_files(keys, source, known, readings, uses_metres or keys.is_linked_by_distance)
    count = keys.nodes or (len(named) if named else DEFAULT_NODES)
    names = named if named and not keys.nodes else [str(number + 1) for number in range(count)]
    if links:
        network = Network(**vars(links), named_in="links", best_delivery=keys.best_delivery)
    elif placed and keys.is_linked_by_distance:
        rule = link_rule(keys, len(placed.places), tx_power_dbm, stream(seed, "graph"))
        network = _by_distance(list(placed.places), np.array(list(placed.places.values())), rule, None, source)
        network.named_in = "positions"
    elif keys.is_linked_by_distance:
        size_m, places, rule = lay_out(keys, source, seed, count, tx_power_dbm)
        network = _by_distance(names, places, rule, size_m, source)
    else:
        network = _by_shape(keys, source, names, stream(seed, "graph"))
    if placed:
        network.positions = placed.places
        network.notes += placed.notes
        network.times_as |= placed.times_as
        if placed.tracks:
            number = {name: index for index, name in enumerate(network.nodes)}
            network.tracks = placed.tracks.renumbered([number.get(name, -1) for name in placed.places], len(number))
        network.sources.append(placed.source)
    return network


def _read_files(
    keys: NetworkKeys, source: Source, known: Collection[str], readings: Readings | None, unit_matters: bool
) -> tuple[Links | None, Positions | None]:
    if not keys.links and not keys.positions:
        return None, None
    from hubbub_host.inputs.links import read_links
    from hubbub_host.inputs.positions import read_positions

    links = read_links(keys, source.path, known) if keys.links else None
    if not keys.positions:
        return links, None
    playing = readings.playing if readings and not links else None
    known, known_as = {*known, *(links.nodes if links else ())}, readings.node_heading if readings else ""
    return links, read_positions(keys, source.path, playing, known, known_as, unit_matters=unit_matters)


def nodes_in_files(keys: NetworkKeys, source: Source, likely: Collection[str]) -> Collection[str] | None:
    """For a reader of readings that doubts whether a name is a node's."""
    links, placed = _read_files(keys, source, likely, None, unit_matters=False)
    return links.nodes if links else placed.places if placed else None


def _by_distance(names: list[str], places: Floats, rule: LinkRule, size_m: Floats | None, source: Source) -> Network:
    levels = rule.first_levels(places)
    if np.count_nonzero(levels) > LINKS_MAX:
        raise _too_dense(source)
    sender, receiver = np.divmod(links := np.flatnonzero(levels), len(names))
    order = np.lexsort((sender, np.maximum(sender, receiver), np.minimum(sender, receiver)))  # Each way in turn.
    chances = rule.delivery(links[order], levels[links[order]])
    senders, receivers = np.array(names, dtype=object)[[sender[order], receiver[order]]]
    delivery = dict(zip(zip(senders, receivers, strict=True), chances.tolist(), strict=True))
    network = Network(names, delivery, positions=_by_name(names, places), rule=rule, size_m=size_m)
    if isinstance(rule, BySignal):
        environment = rule.environment
        network.best_delivery = environment.best_delivery
        area = " by ".join(rounded(side) for side in (np.ptp(places, axis=0) if size_m is None else size_m))
        network.notes.append(
            f"Links from distance: at {environment.tx_power_dbm:g} dBm, half the frames arrive at about "
            f"{rounded(environment.reach_m(SENSITIVITY_DBM))} m. Within {area} m, {counted(len(names), 'node')} have "
            f"{counted(len(links), 'directed link')}, of which {(chances >= GOOD_LINK).sum():,} deliver "
            f"{GOOD_LINK:.0%} or more."
        )
    return network


def _by_shape(keys: NetworkKeys, source: Source, names: list[str], rng: np.random.Generator) -> Network:
    pairs, places = _generate(keys, source, len(names), rng)
    if 2 * len(pairs) > LINKS_MAX:
        raise _too_dense(source)
    directed = [(names[a], names[b]) for pair in sorted(pairs) for a, b in (pair, pair[::-1])]
    if isinstance(keys.delivery, Between):
        chances = keys.delivery.draw(rng, len(directed)).tolist()
    else:
        chances = [keys.delivery] * len(directed)
    positions = {} if places is None else _by_name(names, places)
    return Network(names, dict(zip(directed, chances, strict=True)), positions=positions)


def _by_name(names: list[str], places: Floats) -> dict[str, tuple[float, float]]:
    return {name: (x, y) for name, (x, y) in zip(names, places.tolist(), strict=True)}


def _generate(keys: NetworkKeys, source: Source, count: int, rng: np.random.Generator) -> tuple[Pairs, Floats | None]:
    numbers = np.arange(count)
    match keys.kind:
        case "line" | "ring":
            pairs = [(number, number + 1) for number in range(count - 1)]
            closed = keys.kind == "ring" and count > 2
            return ([*pairs, (0, count - 1)] if closed else pairs), circle(count) if closed else _snake(count)
        case "grid":
            columns = math.ceil(math.sqrt(count))
            places = np.column_stack([numbers % columns, -(numbers // columns)]).astype(float)
            return _within(places, 1.01), places
        case "random":
            chance = min(1.0, max(0.2 if count <= 100 else 0, 3 * math.log(count) / count))
            chance = chance if keys.probability is None else keys.probability

            def draw_random() -> tuple[Pairs, None]:
                first, second = np.nonzero(np.triu(rng.random((count, count)) < chance, 1))
                return list(zip(first.tolist(), second.tolist(), strict=True)), None

            return _connected(draw_random, count, source, "probability")
        case "geometric":
            reach = keys.range or math.sqrt(usual_neighbours(count) / (math.pi * count))

            def draw_geometric() -> tuple[Pairs, Floats]:
                places = rng.random((count, 2))
                return _within(places, reach), places

            return _connected(draw_geometric, count, source, "range")
    if count * (count - 1) > LINKS_MAX:
        raise _too_dense(source)
    return [(a, b) for a in range(count) for b in range(a + 1, count)], circle(count)


def _too_dense(source: Source) -> Exception:
    return source.error("network", f"it has more than {LINKS_MAX:,} links.", "Use fewer nodes or a sparser network.")


def _connected(
    draw: Callable[[], tuple[Pairs, Floats | None]], count: int, source: Source, key: str
) -> tuple[Pairs, Floats | None]:
    for _ in range(_DRAWS_MAX if count <= 1000 else _DRAWS_MAX // 10):
        pairs, places = draw()
        if 2 * len(pairs) > LINKS_MAX:
            raise _too_dense(source)
        if len(groups_of(graph_of(count, pairs))) == 1:
            return pairs, places
    raise source.error(f"network.{key}", f"no draw of {count} nodes came out connected.", f"Raise {key}.")


def _within(places: Floats, reach: float) -> Pairs:
    x, y = places.T
    later = (np.flatnonzero(np.hypot(x[a] - x[a + 1 :], y[a] - y[a + 1 :]) <= reach) + a + 1 for a in range(len(x)))
    return [(a, b) for a, near in enumerate(later) for b in near.tolist()]


def _snake(count: int) -> Floats:
    """A long line is folded, to fit a picture."""
    columns = count if count <= 6 else math.ceil(math.sqrt(1.5 * count))
    row, column = np.divmod(np.arange(count), columns)
    return np.column_stack([np.where(row % 2, columns - 1 - column, column), -row]).astype(float)
