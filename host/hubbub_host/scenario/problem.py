"""What is to be estimated, and over which network: a scenario's inputs, joined and numbered."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from hubbub_host.base.arrays import Floats, Ints, Pair
from hubbub_host.base.limits import MAGNITUDE_MAX, NODES_MAX
from hubbub_host.base.tracks import Tracks
from hubbub_host.base.wording import choose_from, listed
from hubbub_host.inputs.contents import Readings
from hubbub_host.inputs.keys import KeyPlace
from hubbub_host.inputs.names import node_name
from hubbub_host.scenario.faults import SensorFault
from hubbub_host.scenario.faulty_rows import with_sensor_faults
from hubbub_host.scenario.keys import ScenarioKeys
from hubbub_host.scenario.link_changes import LinkChanges, LinkHistory
from hubbub_host.scenario.links import GOOD_LINK, heard_share
from hubbub_host.scenario.measurements import LinearModel, generate
from hubbub_host.scenario.movement import make_movement
from hubbub_host.scenario.networks import Network, make_links, nodes_in_files
from hubbub_host.scenario.position_columns import NAMES, with_position_columns
from hubbub_host.scenario.ranges import given_ranges
from hubbub_host.scenario.sensor import stand_in_readings
from hubbub_host.scenario.source import Source
from hubbub_host.scenario.truth import PlacesAt, Truth

DEFAULT_DURATION_S = 600.0
_SETTLING_S = 120.0  # Added after the last reading or fault, where the scenario gives no duration.
_OR_TAKE_NAMES = ", or remove network.nodes and the network will take the readings' names"


@dataclass
class Problem:
    """Nodes are numbered from 0 in the order of `names`. Rows are those that come within the run."""

    source: Source
    seed: int
    duration_s: float
    names: list[str]
    delivery: dict[Pair, float]  # At the start, of every link that there ever is.
    node: Ints
    time_s: Floats | None
    regressors: Floats  # With the intercept's column of ones first, if there is one.
    value: Floats  # By row, and where there are several quantities by quantity. NaN: the node now has no such reading.
    intercept: bool
    value_name: str
    regressor_names: list[str]
    left_out: list[str]  # Nodes that have links or a place in the readings file, but no reading.
    further_names: list[str] = field(default_factory=list)  # Of the quantities after the first.
    link_changes: LinkChanges = field(default_factory=LinkChanges)
    best_delivery: float | None = None  # Where deliveries stand for signal strengths: that of the strongest.
    transition: dict[Pair, float] | None = None  # P off its diagonal, where given: both ways of each usable link.
    positions: dict[int, tuple[float, float]] = field(default_factory=dict)
    tracks: Tracks | None = None  # None if no node moves.
    model: LinearModel | None = None
    true_weights: Floats | None = None  # From a file: rows of a time, and the weights that hold from then on.
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # By column, for those that were given one.
    weights_change: bool = False  # The scenario asks for drift or jumps in its generated weights.
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    clock: dict[str, str | float] | None = None
    times_as: dict[str, set[str]] = field(default_factory=dict)  # By table: its files' times are "numbers" or "text".
    final_group: list[int] = field(default_factory=list)  # The largest at the end, which scaling must serve first.
    is_in_rounds: bool = False  # Synchronous ones, without a radio.
    live: bool = False  # A person may type in readings beyond the data.
    truth: Truth | None = None
    # Where sensors have faults: those, which rows they gave, the problem without them, and what they cost the scaling.
    sensor_faults: list[SensorFault] = field(default_factory=list)
    is_false: np.ndarray | None = None
    fault_free: "Problem | None" = None
    sensor_notes: list[str] = field(default_factory=list)

    @property
    def quantities(self) -> list[str]:
        return [self.value_name, *self.further_names]

    def of_quantity(self, index: int) -> "Problem":
        if not self.further_names:
            return self
        fault_free = self.fault_free and self.fault_free.of_quantity(index)
        name, value = self.quantities[index], self.value[:, index]
        return replace(self, value=value, value_name=name, further_names=[], fault_free=fault_free)

    def number_of(self, name: str | int, key: str) -> int:
        """The node that a scenario key names."""
        name = node_name(str(name))
        if name in self.names:
            return self.names.index(name)
        why = "has no readings, so it is left out" if name in self.left_out else "is not in the network"
        raise self.source.error(key, f"node {name} {why}.", choose_from(name, self.names))

    @cached_property
    def history(self) -> LinkHistory:
        return LinkHistory(self.delivery, self.link_changes)

    def most_heard(self) -> int:
        """The most nodes that any one node hears at one time. Nodes that are told their links use the weakest too."""
        shares = map(heard_share if self.transition is None else np.ceil, self.history.moments())
        return math.ceil(max(float(np.bincount(self.history.receiver, share, minlength=1).max()) for share in shares))

    def usual_delivery(self) -> dict[Pair, float]:
        """The links to plan for: each at its best or, as moving nodes never have all at once, a typical moment's."""
        if self.tracks is None:
            return self.history.best()
        moments = sorted(self.history.moments(), key=lambda delivery: np.count_nonzero(delivery >= GOOD_LINK))
        return self.history.by_pair(moments[len(moments) // 2])


def make_problem(keys: ScenarioKeys, source: Source, first: Sequence[str] = ()) -> Problem:
    """The nodes named in `first` take the first numbers, in that order."""
    last_event_s = max((fault.at_s for fault in keys.faults), default=0.0)
    last_event_s = max([last_event_s, *(jump.at_s for jump in keys.measurements.jumps if jump.by is not None)])
    from_file = None
    if keys.measurements.file and not keys.sensor:
        from hubbub_host.inputs.readings import read_readings

        from_file = read_readings(keys.measurements, source.path, partial(nodes_in_files, keys.network, source))
    if from_file is not None and from_file.time_s is not None:
        last_event_s = max(last_event_s, float(from_file.time_s[-1]))
    network, values = keys.network, keys.measurements.values
    if isinstance(values, list) and values and not (network.nodes or network.links or network.positions):
        network = network.model_copy(update={"nodes": len(values)})
    uses_metres = bool(keys.measurements.position or keys.measurements.gradient or keys.measurements.field)
    links = make_links(network, source, keys.seed, from_file, keys.boards.tx_power_dbm, uses_metres=uses_metres)
    if links.tracks and links.rule:
        last_event_s = links.tracks.legs()[2].max(initial=last_event_s).item()
    cycle_s = keys.sleep.every_s if keys.sleep else 0.0
    duration_s = keys.duration_s or max(DEFAULT_DURATION_S, 12 * cycle_s, last_event_s + max(_SETTLING_S, 3 * cycle_s))
    movement = make_movement(keys.movement, links, source, keys.seed, duration_s)
    truth = None
    if keys.sensor:
        readings, model = stand_in_readings(keys, source, links.nodes, duration_s), None
    elif from_file is None:
        places_at = _places_at(links, movement.tracks if movement else None)
        readings, model, truth = generate(keys, source, links.nodes, duration_s, places_at, bool(movement))
    else:
        readings, model = _within_run(from_file, duration_s, source), None
        _check_shared_nodes(links, readings, source)
        if links.named_in == "positions" and (lost := [name for name in readings.nodes if name not in links.positions]):
            links.notes.append(f"Without a position, and so without links: {listed(lost)}.")

    _check_magnitudes(readings, source)
    has_rows = set(readings.nodes)
    names = [name for name in links.nodes if name in has_rows]
    names += sorted(has_rows - set(names), key=readings.nodes.index)
    names = list(dict.fromkeys([*filter(has_rows.__contains__, first), *names]))
    if len(names) > NODES_MAX:
        raise source.error("network", f"{len(names):,} nodes are more than the limit of {NODES_MAX:,}.", "Use fewer.")
    number = {name: index for index, name in enumerate(names)}
    delivery = {(number[a], number[b]): p for (a, b), p in links.delivery.items() if a in number and b in number}
    numbers = [number.get(name, -1) for name in links.nodes]
    changes = LinkChanges(
        (time_s, number[a], number[b], p)
        for time_s, a, b, p in links.changes
        if a in number and b in number and time_s < duration_s
    )
    if movement and links.rule:
        changes = movement.changes.renumbered(numbers)
    for pair in changes.pairs():
        delivery.setdefault(pair, 0.0)
    intercept = keys.measurements.intercept
    columns = [name for name, _ in readings.columns()] + NAMES * bool(keys.measurements.position)
    problem = Problem(
        source=source,
        seed=keys.seed,
        duration_s=duration_s,
        names=names,
        delivery=delivery,
        link_changes=changes,
        best_delivery=links.best_delivery,
        tracks=movement.tracks.renumbered(numbers, len(names)) if movement else None,
        positions={number[name]: place for name, place in links.positions.items() if name in number},
        node=np.array([number[name] for name in readings.nodes], dtype=np.int64)[readings.node],
        time_s=readings.time_s,
        regressors=np.hstack([np.ones((len(readings.value), int(intercept))), readings.regressors]),
        value=readings.value,
        intercept=intercept,
        value_name=readings.value_name,
        further_names=readings.further_names,
        regressor_names=["intercept"] * intercept + readings.regressor_names,
        model=model,
        weights_change=model is not None and keys.measurements.changes,
        ranges=given_ranges(keys, source, columns, duration_s),
        truth=truth,
        left_out=list(dict.fromkeys(name for name in links.nodes + readings.nodes_without_rows if name not in number)),
        notes=links.notes + readings.notes,
        files=links.sources + readings.sources,
        clock=readings.clock,
        times_as={"network": links.times_as, "measurements": readings.times_as},
    )
    if keys.measurements.true_weights is not None:
        _add_true_weights(problem, keys, from_file)
    if links.weight is not None:
        problem.transition = _transition(links.weight, problem, number)
    return with_sensor_faults(with_position_columns(problem, keys.measurements.position), keys)


def _add_true_weights(problem: Problem, keys: ScenarioKeys, readings: Readings | None) -> None:
    from hubbub_host.inputs.paths import one_file
    from hubbub_host.inputs.true_weights import read_true_weights

    scenario, given = problem.source.path, keys.measurements
    if readings is None or not problem.regressor_names:
        cause = "it has no effect, as it is for a regression on the rows of a file."
        raise problem.source.error("measurements.true_weights", cause, "Remove it.")
    path = one_file(given.true_weights or "", "true_weights", KeyPlace(scenario, "measurements"))
    problem.true_weights = read_true_weights(path, problem.regressor_names, given, readings, scenario)
    problem.files.append(path)


def _places_at(links: Network, tracks: Tracks | None) -> PlacesAt | None:
    if not links.positions.keys() >= set(links.nodes):
        return None
    if tracks:
        return lambda times_s: np.array([tracks.at(time_s) for time_s in times_s.tolist()])
    return lambda _: np.array([[links.positions[name] for name in links.nodes]])


def _within_run(readings: Readings, duration_s: float, source: Source) -> Readings:
    if readings.time_s is None or readings.time_s[-1] < duration_s:
        return readings
    kept = int(np.searchsorted(readings.time_s, duration_s))
    if not kept:
        cause = f"the run ends before the first reading, at {readings.time_s[0]:g} s."
        raise source.error("duration_s", cause, "Make the run longer.")
    present, node = np.unique(readings.node[:kept], return_inverse=True)
    nodes = [readings.nodes[index] for index in present]
    unused = len(readings.value) - kept
    note = (
        f"Rows from {duration_s:g} s on, when the run ends, are not used: {unused:,}, up to {readings.time_s[-1]:g} s."
    )
    return replace(
        readings,
        nodes=nodes,
        node=node,
        value=readings.value[:kept],
        regressors=readings.regressors[:kept],
        time_s=readings.time_s[:kept],
        nodes_without_rows=readings.nodes_without_rows + sorted(set(readings.nodes) - set(nodes)),
        notes=[*readings.notes, note],
    )


def _check_magnitudes(readings: Readings, source: Source) -> None:
    for name, column in readings.columns():
        row = int(np.argmax(np.abs(column) > MAGNITUDE_MAX))
        if abs(column[row]) > MAGNITUDE_MAX:
            cause = f"{name} is {column[row]:g} at node {readings.nodes[readings.node[row]]}, beyond {MAGNITUDE_MAX:g}."
            raise source.error("measurements", cause, "Use larger units, or name it in measurements.missing.")


def _check_shared_nodes(links: Network, readings: Readings, source: Source) -> None:
    """A node that is spelt in two ways would quietly drop out of the network."""
    linked, read = set(links.nodes), {*readings.nodes, *readings.nodes_without_rows}
    unread = {name.casefold().lstrip("0"): name for name in links.nodes if name not in read}
    for name in readings.nodes:
        if name not in linked and (twin := unread.get(name.casefold().lstrip("0"))):
            cause = f'the readings have a node "{name}" and the network has "{twin}".'
            raise source.error(
                "network", cause, "Spell it the same in both" + _OR_TAKE_NAMES * (not links.named_in) + "."
            )
    if not links.named_in and "0" in read - linked and links.nodes[-1] not in read:
        cause = "the readings count their nodes from 0, but a generated network counts from 1."
        raise source.error("network.nodes", cause, f"Renumber them{_OR_TAKE_NAMES}.")
    if linked & set(readings.nodes):
        return
    cause = (
        f"the network and the readings share no node: the network has {', '.join(links.nodes[:3])}, ... "
        f"and the readings have {', '.join(readings.nodes[:3])}, ..."
    )
    if links.named_in:
        mend = "Use the same names in both, or check measurements.node."
        raise source.error(f"network.{links.named_in}", cause, mend)
    raise source.error("network.nodes", cause, "Remove nodes, and the network will take the readings' names.")


def _transition(weight: dict[tuple[str, str], float], problem: Problem, number: dict[str, int]) -> dict[Pair, float]:
    """Rows are normalised as given. The share of a neighbour that cannot answer goes to the self-loop."""
    import networkx as nx

    row_sums: dict[str, float] = {}
    for (poller, _), share in weight.items():
        row_sums[poller] = row_sums.get(poller, 0.0) + share
    carries = {pair for pair, chance in problem.history.best().items() if chance}
    transition: dict[Pair, float] = {}
    unanswered = []
    for (poller, polled), share in weight.items():
        if poller == polled or not share or poller not in number:
            continue
        i, j = number[poller], number.get(polled, -1)
        if (i, j) in carries and (j, i) in carries:
            transition[i, j] = share / row_sums[poller]
            transition.setdefault((j, i), 0.0)
        else:
            unanswered.append(f"{poller} to {polled}")
    if unanswered:
        shown = ", ".join(unanswered[:5]) + (", ..." if len(unanswered) > 5 else "")
        problem.notes.append(f"{len(unanswered)} weights go to the self-loop, as no answer can come: {shown}.")
    polls = nx.DiGraph(pair for pair, share in transition.items() if share)
    for group in nx.weakly_connected_components(polls):
        sinks = [problem.names[min(sink)] for sink in nx.attracting_components(polls.subgraph(group))]
        if len(sinks) > 1:
            cause = (
                f"by these weights nodes {sinks[0]} and {sinks[1]} never learn of each other, so no one mean exists."
            )
            raise problem.source.error("network.links", cause, "Give each a positive weight toward the rest.")
    return transition
