"""The rows that a scenario's faulty sensors give. They are worked out before the run, so every fleet gets the same."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.base.limits import ROWS_MAX
from hubbub_host.base.wording import choose_from
from hubbub_host.scenario.faults import SENSOR_FAULT_KINDS, SensorFault, SensorSpan, misread, sensor_spans
from hubbub_host.scenario.keys import ScenarioKeys
from hubbub_host.scenario.measurements import READING_EVERY_MS
from hubbub_host.scenario.seeds import stream
from hubbub_host.scenario.truth import Truth, tolerance_of_readings, tolerance_of_weights
from hubbub_node.field.sampler import MISSED_MAX

if TYPE_CHECKING:
    from hubbub_host.scenario.problem import Problem

_NEEDS = {"drift": "rise_per_min", "lie": "value, gain, offset or noise_variance"}


def with_sensor_faults(problem: "Problem", keys: ScenarioKeys) -> "Problem":
    faults = _checked_faults(problem, keys)
    if not faults:
        return problem
    spans = sensor_spans(faults)
    sound = _with_times(problem, spans, keys.sleep.every_s if keys.sleep else READING_EVERY_MS / 1000)
    time_s = np.zeros(len(sound.value)) if sound.time_s is None else sound.time_s
    rows_of = np.split(np.argsort(sound.node, kind="stable"), np.cumsum(np.bincount(sound.node))[:-1])
    value = sound.value.reshape(len(time_s), -1).copy()  # By row and quantity.
    is_false, is_missed = np.zeros(len(value), dtype=bool), np.zeros(value.shape, dtype=bool)
    for node, until_s, fault in spans:
        first, end = np.searchsorted(time_s[rows_of[node]], [fault.at_s, until_s])
        earlier, rows = rows_of[node][:first], rows_of[node][first:end]
        rng = stream(problem.seed, f"lie {node} {fault.at_s}")
        for place, its in _by_quantity(fault, problem.quantities) if len(rows) else ():
            own = value[:, place]
            given = own[earlier][~np.isnan(own[earlier])]
            last = float(given[-1] if len(given) else own[rows[0]])
            own[rows] = np.where(np.isnan(own[rows]), np.nan, misread(its, time_s[rows], own[rows], last, rng))
            is_missed[rows, place] = fault.kind == "silence"
        is_false[rows] = fault.kind != "silence"
    kept = np.asarray(~is_missed.all(axis=1))
    for node in {span.node for span in spans} if not sound.regressors.shape[1] else ():
        rows = rows_of[node]
        value[rows], expires = _held(value[rows], is_missed[rows])
        kept[rows] |= expires
    if not kept.any():
        raise problem.source.error("faults", "every sensor is silent throughout.", "Let one give a reading.")
    return replace(
        sound,
        node=sound.node[kept],
        time_s=None if sound.time_s is None else time_s[kept],
        regressors=sound.regressors[kept],
        value=value.reshape(sound.value.shape)[kept],
        truth=sound.truth or _rows_as_truth(sound, time_s),
        sensor_faults=faults,
        sensor_notes=[],
        is_false=is_false[kept],
        fault_free=replace(sound, truth=None),
    )


def _by_quantity(fault: SensorFault, quantities: list[str]) -> list[tuple[int, SensorFault]]:
    """A whole sensor sticks or falls silent. A fault's numbers are in one quantity's units, by default the first's."""
    if fault.quantity is not None:
        return [(quantities.index(fault.quantity), fault)]
    others = range(1, len(quantities)) if fault.kind in ("stick", "silence") else ()
    return [(0, fault), *((place, replace(fault, parameters={})) for place in others)]


def _held(value: Floats, is_missed: np.ndarray) -> tuple[Floats, np.ndarray]:
    """What one node has after each of its rows, as on a board; and the rows at which a reading expires."""
    count = np.arange(len(value))[:, None]
    last_read = np.maximum.accumulate(np.where(is_missed, -1, count), axis=0)
    missed = np.where(last_read < 0, np.inf, count - last_read)
    held = np.where(missed < MISSED_MAX, np.take_along_axis(value, last_read, axis=0), np.nan)
    return held, (missed == MISSED_MAX).any(axis=1)


def _checked_faults(problem: "Problem", keys: ScenarioKeys) -> list[SensorFault]:
    """In time order."""
    faults: list[SensorFault] = []
    faulty_since: dict[int, float] = {}
    for number, given in sorted(enumerate(keys.faults, 1), key=lambda pair: pair[1].at_s):
        place, source = f"faults.{number}", problem.source
        if given.kind not in SENSOR_FAULT_KINDS:
            continue
        parameters = given.model_dump(exclude={"at_s", "kind", "nodes", "quantity"}, exclude_none=True)
        if given.kind in _NEEDS and not parameters:
            cause = f"nothing says how the sensor is to {given.kind}."
            raise source.error(f"{place}.kind", cause, f"Add {_NEEDS[given.kind]}.")
        if given.quantity is not None and given.quantity not in problem.quantities:
            mend = choose_from(given.quantity, problem.quantities)
            raise source.error(f"{place}.quantity", "the run has no such quantity.", mend)
        if given.at_s >= problem.duration_s:
            cause = f"{given.at_s:g} s is not before the run's end at {problem.duration_s:g} s."
            raise source.error(f"{place}.at_s", cause, "Make it earlier, or raise duration_s.")
        nodes = list(dict.fromkeys(problem.number_of(name, f"{place}.nodes") for name in given.nodes))
        for node in nodes:
            since_s, name = faulty_since.pop(node, None), problem.names[node]
            if since_s == given.at_s:
                cause = f"node {name}'s sensor has another fault at this time, and can have only one."
                raise source.error(f"{place}.nodes", cause, "Remove one, or change its time.")
            if given.kind != "repair":
                faulty_since[node] = given.at_s
            elif since_s is None:
                cause = f"node {name}'s sensor has no fault at {given.at_s:g} s."
                raise source.error(f"{place}.nodes", cause, "Remove the node here, or give it an earlier fault.")
        if problem.time_s is not None and given.kind not in ("repair", "silence"):
            last_s = problem.time_s[np.isin(problem.node, nodes)].max()
            if last_s < given.at_s:
                cause = f"it would change nothing, as the last reading of its nodes comes at {last_s:g} s."
                raise source.error(f"{place}.at_s", cause, "Make it earlier.")
        faults.append(SensorFault(given.at_s, given.kind, nodes, parameters, given.quantity))
    return faults


def _with_times(problem: "Problem", spans: list[SensorSpan], every_s: float) -> "Problem":
    """Rows without times stay so if each fault holds unchanged for the whole run."""
    is_steady = (
        fault.at_s == 0 and until_s == np.inf and fault.kind in ("stick", "lie") for _, until_s, fault in spans
    )
    is_fit = bool(problem.regressors.shape[1])
    if problem.time_s is not None or (all(is_steady) and (is_fit or not any(span.fault.varies for span in spans))):
        return problem
    rows, time_s = _spread_over_run(problem) if is_fit else _read_again(problem, spans, every_s)
    order = np.argsort(time_s, kind="stable")
    rows = rows[order]
    note = "The rows have no times, which the sensors' faults need. So each node's rows come evenly over the run."
    return replace(
        problem,
        node=problem.node[rows],
        time_s=np.round(time_s[order], 9),
        regressors=problem.regressors[rows],
        value=problem.value[rows],
        notes=problem.notes + [note] * is_fit,
    )


def _spread_over_run(problem: "Problem") -> tuple[np.ndarray, Floats]:
    counts = np.bincount(problem.node)
    time_s = np.concatenate([np.arange(count) * problem.duration_s / count for count in counts])
    return np.argsort(problem.node, kind="stable"), time_s


def _read_again(problem: "Problem", spans: list[SensorSpan], every_s: float) -> tuple[np.ndarray, Floats]:
    """A node with one reading takes it again as each fault starts and ends, and regularly under one that varies.

    A silent sensor is tried regularly too, until its reading has expired.
    """
    times_s = [[np.zeros(1)] for _ in problem.names]
    count = 0
    for node, until_s, fault in spans:
        end_s = min(until_s, problem.duration_s)
        if not fault.varies:
            end_s = min(end_s, fault.at_s + every_s * (MISSED_MAX - 0.5 if fault.kind == "silence" else 0.5))
        own = np.arange(fault.at_s, end_s, every_s)
        times_s[node] += [own, np.array([until_s] * (until_s < np.inf))]
        if (count := count + len(own)) > ROWS_MAX:
            cause = f"the faulty sensors would give more than the limit of {ROWS_MAX:,} readings."
            raise problem.source.error("faults", cause, "Lower duration_s, or repair them sooner.")
    by_row = [np.unique(np.concatenate(times_s[node])) for node in problem.node]
    return np.repeat(np.arange(len(by_row)), [len(own) for own in by_row]), np.concatenate(by_row)


def _rows_as_truth(sound: "Problem", time_s: Floats) -> Truth:
    rows = np.column_stack([time_s, sound.node, sound.value, sound.regressors])
    if not sound.regressors.shape[1]:
        spans = np.nanpercentile(rows[:, 2:], [1, 99], axis=0, method="nearest")
        return Truth(rows, min(map(tolerance_of_readings, spans.T)))
    residuals = sound.value - sound.regressors @ np.linalg.lstsq(sound.regressors, sound.value)[0]
    return Truth(rows, tolerance_of_weights(sound.regressors, float(np.mean(residuals**2)), sound.value))
