"""Loading a scenario: checking its keys, and choosing its algorithm."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hubbub_host.base.errors import InputError
from hubbub_host.base.limits import QUANTITIES_MAX
from hubbub_host.base.section import Section
from hubbub_host.base.wording import choose_from
from hubbub_host.inputs.keys import as_list
from hubbub_host.planning.algorithms import DEFAULT_FOR_AVERAGE, DEFAULT_FOR_REGRESSION, known_algorithms
from hubbub_host.planning.algorithms.base import AlgorithmKeys
from hubbub_host.planning.own.keys import OwnAlgorithm
from hubbub_host.scenario.keys import ScenarioKeys
from hubbub_host.scenario.source import Source, override, read_scenario
from hubbub_host.scenario.validation import shown, validate

_PERIODS_A_WINDOW = 32


@dataclass(frozen=True)
class CheckedScenario:
    source: Source
    keys: ScenarioKeys
    algorithm: AlgorithmKeys
    logs_by_windows: bool = False  # It has [sleep], and leaves the times of its estimates open.


def load_scenario(path: Path, overrides: dict[str, Any] | None = None) -> CheckedScenario:
    """`overrides` maps dotted keys, such as "algorithm.step", to values that replace the file's."""
    tables, source = read_scenario(path)
    for key, value in (overrides or {}).items():
        override(tables, key, value, source)
    return check_scenario(tables, source)


def check_scenario(tables: dict[str, Any], source: Source) -> CheckedScenario:
    algorithms = _possible_algorithms(tables.get("algorithm", {}), source)
    keys = _paced_by_sleep(validate(ScenarioKeys, tables, source, (), algorithms))
    regression = bool(keys.measurements.regressors or keys.measurements.weights or keys.measurements.intercept)
    regression |= keys.measurements.position == "regressors"
    name = keys.algorithm.get("name", DEFAULT_FOR_REGRESSION if regression else DEFAULT_FOR_AVERAGE)
    algorithm = _algorithm_keys({**keys.algorithm, "name": name}, source, regression)
    if keys.sleep and "period_ms" not in keys.algorithm:  # A wake window must hold enough periods to converge in.
        period_ms = min(algorithm.period_ms, max(50, round(1000 * keys.sleep.awake_s / _PERIODS_A_WINDOW)))
        algorithm = algorithm.model_copy(update={"period_ms": period_ms})
    if keys.network.is_in_rounds and "every_ms" not in tables.get("log", {}):
        keys = keys.model_copy(update={"log": keys.log.model_copy(update={"every_ms": float(algorithm.period_ms)})})
    if algorithm.question.takes_rows and not regression:
        mend = "Name the columns in measurements.regressors, or give measurements.weights to generate data."
        raise source.error("algorithm.name", f"{name} fits weights, but the measurements have no regressors.", mend)
    if regression and not algorithm.question.takes_rows:
        mend = f'Choose an algorithm such as "{DEFAULT_FOR_REGRESSION}", or remove the regressors.'
        cause = f"{name} finds {algorithm.question.noun}, but the measurements are a regression."
        raise source.error("algorithm.name", cause, mend)
    _check_quantities(keys, algorithm, regression, source)
    return CheckedScenario(source, keys, algorithm, bool(keys.sleep) and "every_ms" not in tables.get("log", {}))


def _check_quantities(keys: ScenarioKeys, algorithm: AlgorithmKeys, regression: bool, source: Source) -> None:
    named = len(as_list(keys.measurements.value))
    count = named + 2 * (keys.measurements.position == "quantities")
    key = "measurements.value" if named > 1 else "measurements.position"
    if keys.measurements.position and keys.measurements.weights:
        raise source.error("measurements.position", "generated rows have their own regressors.", "Remove weights.")
    if named > 1 and not (keys.measurements.file or keys.sensor):
        raise source.error(key, "generated readings are of one quantity.", "Give measurements.file, or a [sensor].")
    if count > 1 and regression:
        raise source.error(key, "a regression fits one value.", "Name one column.")
    if count > 1 and not algorithm.takes_quantities:
        mend = f'Name one column, or choose the algorithm "{DEFAULT_FOR_AVERAGE}".'
        raise source.error(key, f"{algorithm.name} takes one quantity, not {count}.", mend)
    if count > QUANTITIES_MAX:
        raise source.error(key, f"{count} quantities are more than the limit of {QUANTITIES_MAX}.", "Name fewer.")


def _algorithm_keys(table: dict[str, Any], source: Source, regression: bool) -> AlgorithmKeys:
    name = table["name"]
    if _is_own(name):
        own = OwnAlgorithm(name, source)
        return own.checked(validate(own.keys(), table, source, ("algorithm",)), regression)
    algorithms = known_algorithms()
    if not isinstance(name, str) or name not in algorithms:
        mend = choose_from(name, algorithms) + " Or name a .py file of your own."
        raise source.error("algorithm.name", f"there is no algorithm {shown(name)}.", mend)
    return validate(algorithms[name], table, source, ("algorithm",))


def _paced_by_sleep(keys: ScenarioKeys) -> ScenarioKeys:
    """Nodes that sleep have news once a cycle, so by default that is how often they are logged and given rows."""
    if keys.sleep is None:
        return keys
    cycle = {"every_ms": 1000 * keys.sleep.every_s}
    changes: dict[str, Any] = {}
    if "every_ms" not in keys.log.model_fields_set:
        changes["log"] = keys.log.model_copy(update=cycle)
    if keys.measurements.every_ms is None and keys.measurements.changes:
        changes["measurements"] = keys.measurements.model_copy(update=cycle)
    return keys.model_copy(update=changes)


def _possible_algorithms(table: Any, source: Source) -> Iterator[type[Section]]:
    if isinstance(table, dict):
        yield from known_algorithms().values()
        if _is_own(table.get("name")):
            with suppress(InputError):  # The misplaced key is the fault to report.
                yield OwnAlgorithm(table["name"], source).keys()


def _is_own(name: object) -> bool:
    return isinstance(name, str) and name.lower().endswith(".py")
