"""A run's links, readings and outages as a scenario, to ask what another algorithm would have done."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import tomli_w

from hubbub_host.analysis.exports import node_names
from hubbub_host.base.errors import InputError
from hubbub_host.base.files import together, write_csv, write_text, writing_in
from hubbub_host.inputs.doubtful_nodes import STRAY_RARITY, STRAY_ROWS_MAX
from hubbub_host.inputs.names import is_statistic
from hubbub_host.planning.idle_keys import idle_keys, table_of
from hubbub_host.planning.load import check_scenario
from hubbub_host.planning.stored import CHANNEL_KEYS, own_file_of
from hubbub_host.replay.expiries import as_silences
from hubbub_host.runlog.log import RunLog, open_log
from hubbub_host.scenario.faults import EMPTY, FAULT_KINDS
from hubbub_host.scenario.source import Source

SCENARIO_NAME = "scenario.toml"
_FILES = (SCENARIO_NAME, "links.csv", "readings.csv", "positions.csv")


def write_scenario(folder: Path, out: Path) -> Path:
    with open_log(folder) as log:
        if taken := next((name for name in _FILES if (out / name).exists()), None):
            raise InputError(out, f"it already holds a {taken}.", "Name another folder.")
        if not log.end_s or not log.samples.last_number:
            raise InputError(folder, "this run has no readings, or no length.", "Name another run.")
        with writing_in(out, "Name another folder."), together():
            _write_links(log, out / "links.csv")
            if log.positions():
                cells = node_names(log)
                points = ((time_s, cells[node], x, y) for time_s, node, x, y in log.tracks.points())
                write_csv(out / "positions.csv", ("time_s", "node", "x", "y"), points)
            measurements, silences = _write_readings(log, out / "readings.csv")
            write_text(out / SCENARIO_NAME, _text(log, measurements, silences, folder))
    return out / SCENARIO_NAME


def _write_links(log: RunLog, path: Path) -> None:
    """Given weights come back as they were told, with the rest of each row as its self-loop."""
    names, weighted = node_names(log), log.meta.weighted
    links = log.links.delivery()
    weights = dict.fromkeys(links, 0.0) | log.links.weights()
    rows = [(0.0, a, b, delivery) for (a, b), delivery in links.items()]
    linked = {node for pair in weights for node in pair}
    for node in range(len(log.names)):
        if weighted or node not in linked:
            weights[node, node] = max(0.0, 1 - sum(share for (a, _), share in weights.items() if a == node))
            rows.insert(0, (0.0, node, node, 1.0))
    first, last = int(not log.link_changes.last_number), 5 if weighted else 4
    table = (
        (time_s, names[a], names[b], chance, weights.get((a, b), 0.0))
        for time_s, changes in groupby(chain(rows, log.link_changes.rows()), itemgetter(0))
        for (a, b), chance in {(a, b): chance for _, a, b, chance in changes}.items()  # The last of each link holds.
    )
    write_csv(path, ("time_s", "from", "to", "delivery", "weight")[first:last], (row[first:last] for row in table))


def _write_readings(log: RunLog, path: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return the keys that read the file, and the faults that let its readings expire as the run's did."""
    meta, names = log.meta, log.names
    skipped = int(meta.intercept)
    timed = meta.timed or bool(log.events.of("reading"))
    columns = [*meta.quantities, *meta.regressor_names[skipped:]]
    if len({*columns, "time_s", "node"}) < len(columns) + 2:
        columns = ["value", *(f"u{index}" for index in range(1, len(columns)))]
    samples: Iterable[Sequence[Any]] = log.samples.by_time()
    silences: list[dict[str, Any]] = []
    if meta.timed and any(log.samples.lapses(place, log.end_s) for place in range(len(meta.quantities))):
        samples, silences = as_silences(samples, columns, names, log.end_s)
    cells = node_names(log)
    rows = ((row[0], cells[row[1]], row[2], *row[3 + skipped :])[1 - timed :] for row in samples)
    write_csv(path, ["time_s", "node", *columns][1 - timed :], rows)
    value = columns if meta.further_names else columns[0]
    keys: dict[str, Any] = {"file": path.name, "value": value} | ({"time": "time_s"} if timed else {})
    keys |= {"regressors": columns[1:], "intercept": meta.intercept} if meta.regressor_names else {}
    # Answers to what the reader of files would ask.
    keys |= {"same_time": "last"} if timed and not meta.regressor_names else {}
    counts = Counter(row[1] for row in log.samples.by_time())
    rare = min(STRAY_ROWS_MAX, max(counts.values()) / STRAY_RARITY)
    kept = [names[node] for node, count in sorted(counts.items()) if count <= rare or is_statistic(names[node])]
    return keys | ({"keep_nodes": kept} if kept else {}), silences


def _text(log: RunLog, measurements: dict[str, Any], silences: list[dict[str, Any]], folder: Path) -> str:
    meta, names, end_s = log.meta, log.names, log.end_s
    scenario = meta.scenario
    channel = {key: value for key, value in scenario.get("network", {}).items() if key in CHANNEL_KEYS}
    algorithm = scenario.get("algorithm", {}) | {"name": meta.algorithm_name}
    if own := meta.own:
        algorithm["name"] = (own_file_of(own, folder) or Path(own.path).absolute()).as_posix()
    network: dict[str, Any] = {"links": "links.csv"} | ({"positions": "positions.csv"} if log.positions() else {})
    network |= {"best_delivery": meta.best_delivery} if meta.best_delivery else {}
    tables = {"network": network | channel, "measurements": measurements, "algorithm": algorithm}
    tables |= {name: scenario[name] for name in ("log", "sleep", "battery") if name in scenario}
    sampled = log.samples.nodes()
    if meta.capacities_mah and len(set(meta.capacities_mah)) > 1:  # By name, as the nodes' order may change.
        capacities = {names[node]: meta.capacities_mah[node] for node in sorted(sampled)}
        tables["battery"] = tables["battery"] | {
            "capacity_mah": {name: capacity for name, capacity in capacities.items() if capacity},
            "mains": [name for name, capacity in capacities.items() if not capacity],
        }
    faults = [
        {"at_s": time_s, "kind": kind, "nodes": nodes}
        for time_s, _, kind, detail in log.events.of(*set(FAULT_KINDS) - {EMPTY})
        if (nodes := [names[node] for node in detail["nodes"] if node in sampled]) and time_s <= end_s
    ]
    # An earlier version may have let these pass. The check leaves a user's file out, as that would run it.
    checked = check_scenario(tables | ({"algorithm": {}} if meta.own else {}), Source(folder / SCENARIO_NAME))
    for key in idle_keys(checked):
        table_of(tables, key).pop(key.rpartition(".")[2])
    chances = chain(log.links.delivery().values(), (change[3] for change in log.link_changes.by_time()))
    if "burst_ms" in channel and not any(0 < chance < 1 for chance in chances):
        del tables["network"]["burst_ms"]
    heading = f"# The links, readings and outages of the run {json.dumps(meta.name)}.\n"
    return heading + tomli_w.dumps({"seed": meta.seed, "duration_s": end_s, "faults": faults + silences} | tables)
