"""Going on with a deployment that has begun: under a scenario that was edited, or a hubbub that was upgraded."""

import math
import tomllib
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from importlib.metadata import version
from itertools import pairwise
from typing import Any, NamedTuple

from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.base.wording import duration
from hubbub_host.field.added_nodes import START_AFRESH, with_nodes
from hubbub_host.field.package import Package
from hubbub_host.field.roster import Deployment
from hubbub_host.fleets.memory import modules_named_in
from hubbub_host.planning.load import CheckedScenario, check_scenario
from hubbub_host.planning.plan import Plan, make_plan, plan_for
from hubbub_host.planning.protocol import can_talk, release_of
from hubbub_host.runlog.log import open_log
from hubbub_host.scenario.keys import ScenarioKeys
from hubbub_host.scenario.problem import make_problem
from hubbub_host.scenario.sensor import sensing_of
from hubbub_node.core.port import Config

_PACED_BY_SLEEP = ("log.every_ms", "measurements.every_ms", "algorithm.period_ms")  # These follow from other keys.
_MAY_CHANGE = "In mid-season you can add nodes, and change sensor.calibration, sensor.every_ms and the outputs' code."


class Edited(NamedTuple):
    package: Package  # What the boards got, whatever would be planned today, with the user's changes.
    changes: list[str]  # Since the deployment's last revision, in words.


def as_edited(deployment: Deployment, scenario: CheckedScenario) -> Edited:
    """Raises InputError for a change after which old and new boards would not agree."""
    with open_log(deployment.plan_folder) as log:
        stored = deployment.restore_plan(log)
    last = _last_scenario(deployment, scenario)
    today = Package(make_plan(_at_first_interval(deployment, scenario), first=deployment.names), deployment.is_held)
    _refuse_fixed_changes(deployment, last, today)
    plan, changes = with_nodes(deployment, stored, last.keys, today.plan)
    if scenario.keys.sensor:
        changes += _recalibrate(plan, today.plan, deployment.names)
        before_ms, every_ms = (
            sensing_of(of.keys, of.source, plan.problem.duration_s).every_ms for of in (last, scenario)
        )
        if every_ms != before_ms:
            _check_room(today, deployment.intervals(every_ms))
            changes.append(f"a sample every {duration(every_ms / 1000)}")
            for config in plan.configs:  # Nodes take the interval of whichever has counted more changes.
                config["source"]["every_ms"], config["intervals"] = every_ms, config.get("intervals", 0) + 1
    changes += _with_todays_outputs(plan, today.plan)
    package = copy(today)
    package.plan = replace(plan, scenario=scenario)
    if changes and (refusal := other_protocol(deployment, today)):
        raise InputError(scenario.source.path, f"it has changed. {refusal[0]}", f"Undo the change, or {START_AFRESH}")
    return Edited(package, changes)


def other_protocol(deployment: Deployment, package: Package) -> tuple[str, str] | None:
    """The cause and the mend, if a board that this hubbub loads could not work with those that run."""
    meta, configs = deployment.meta, package.planned_configs
    if can_talk(meta, configs[0]) and modules_named_in(meta.configs) == modules_named_in(configs):
        return None
    maker = "another build of this hubbub" if meta.versions["hubbub"] == version("hubbub") else release_of(meta)
    cause = f"The run was begun by {maker}, whose protocol differs, so a board loaded now could not talk to the rest."
    return cause, f"Load it with that hubbub, or {START_AFRESH}"


def _last_scenario(deployment: Deployment, scenario: CheckedScenario) -> CheckedScenario:
    source = replace(scenario.source, text=deployment.meta.scenario_text)
    try:
        return check_scenario(tomllib.loads(source.text), source)
    except HubbubError:
        raise _refusal(scenario) from None


def _at_first_interval(deployment: Deployment, scenario: CheckedScenario) -> CheckedScenario:
    """A later interval holds for only a part of the run, so the log's budget must not be planned with it."""
    if not scenario.keys.sensor or not deployment.first_interval_ms:
        return scenario
    sensor = scenario.keys.sensor.model_copy(update={"every_ms": float(deployment.first_interval_ms)})
    return replace(scenario, keys=scenario.keys.model_copy(update={"sensor": sensor}))


def _refuse_fixed_changes(deployment: Deployment, last: CheckedScenario, today: Package) -> None:
    """Both scenarios are planned today, so that only the user's changes can tell them apart."""
    meta, scenario = deployment.meta, today.plan.scenario
    fixed = replace(last, keys=_with_free_keys(last.keys, scenario.keys))
    dumps = [of.keys.model_dump() | {"algorithm": of.algorithm.model_dump()} for of in (fixed, scenario)]
    key = min(_differences(*dumps), key=_PACED_BY_SLEEP.__contains__, default=None)
    try:  # Keys without effect may have been allowed then, so they are not refused here.
        is_same = key is None or today.fingerprint == _package_of(fixed, deployment).fingerprint
    except HubbubError:
        is_same = False
    if not is_same:
        raise _refusal(scenario, key)
    if today.sensor_source != meta.sensor_source:
        raise _refusal(scenario, "sensor.file")
    if meta.own and meta.own.source != today.plan.setup.meta["own"]["source"]:
        raise _refusal(scenario, "algorithm.name")


def _package_of(scenario: CheckedScenario, deployment: Deployment) -> Package:
    problem = make_problem(scenario.keys, scenario.source, deployment.names)
    return Package(plan_for(scenario, problem), deployment.is_held)


def _with_free_keys(last: ScenarioKeys, now: ScenarioKeys) -> ScenarioKeys:
    """The last keys, with today's values for those that may change or that `with_nodes` checks."""
    free: dict[str, Any] = {name: getattr(now, name) for name in ("network", "movement", "faults", "battery")}
    free["measurements"] = last.measurements.model_copy(update={"values": now.measurements.values})
    free["boards"] = last.boards.model_copy(update={"macs": now.boards.macs})
    if last.sensor and now.sensor:  # Without ranges, a pin's gain and offset also set the range.
        names = ("calibration", "every_ms", *("gain", "offset") * bool(now.sensor.ranges))
        free["sensor"] = last.sensor.model_copy(update={name: getattr(now.sensor, name) for name in names})
    return last.model_copy(update=free)


def _differences(then: Config, now: Config) -> Iterator[str]:
    for key in now | then:
        if isinstance(then.get(key), dict) and isinstance(now.get(key), dict):
            yield from (f"{key}.{inner}" for inner in _differences(then[key], now[key]))
        elif then.get(key) != now.get(key):
            yield key


def _refusal(scenario: CheckedScenario, key: str | None = None) -> InputError:
    cause = "it has changed since its first boards were loaded, and old and new boards would not agree."
    mend = f"Undo the change, or {START_AFRESH} {_MAY_CHANGE}"
    return scenario.source.error(key, cause, mend) if key else InputError(scenario.source.path, cause, mend)


def _check_room(today: Package, intervals: list[tuple[float, int]]) -> None:
    """The samples so far, and those up to the run's end at the last interval, must fit the log."""
    budget, (now_s, every_ms) = today.budget, intervals[-1]
    taken = sum(1000 * (to_s - from_s) / gap_ms for (from_s, gap_ms), (to_s, _) in pairwise(intervals))
    least_ms = math.ceil(1000 * (budget.duration_s - now_s) / max(budget.samples_max - taken, 1))
    if every_ms < min(least_ms, intervals[-2][1]):
        cause = "at this interval, the boards' logs would be full before the run's end."
        raise today.plan.scenario.source.error("sensor.every_ms", cause, f"Make it {least_ms} or more.")


def _with_todays_outputs(plan: Plan, today: Plan) -> list[str]:
    """Their code may change, but not the pins' names, by which the boards' logs are read."""
    changes = set()
    for config, wanted in zip(plan.configs, today.configs, strict=True):
        then, now = config.get("outputs", {}), wanted.get("outputs", {})
        if then.get("version") != now.get("version") and today.outputs_file:
            if then.get("pins") != now.get("pins"):
                raise _refusal(today.scenario, "outputs.file")
            then["version"] = now["version"]
            changes.add(f"a new {today.outputs_file.path.name}")
    return list(changes)


def _recalibrate(plan: Plan, today: Plan, old_names: list[str]) -> Iterator[str]:
    """Give the plan's nodes today's gains and offsets, and name the old nodes' that change."""
    for name, config, wanted in zip(plan.problem.names, plan.configs, today.configs, strict=True):
        calibrations = {column[0]: list(column[1:3]) for column in wanted["source"]["columns"]}
        for column in config["source"]["columns"]:
            if (calibration := calibrations.get(column[0], column[1:3])) != column[1:3]:
                column[1:3] = gain, offset = calibration
                if name in old_names:
                    yield f"{column[0]} at node {name} with gain {gain:.6g} and offset {offset:.6g}"
