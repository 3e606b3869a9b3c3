"""What a sweep is to run: every variant with every combination of the swept keys, against the seeds."""

import hashlib
import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from hubbub_host.base.errors import InputError
from hubbub_host.planning.idle_keys import IdleKeys, idle_keys, table_of, without_idle_keys
from hubbub_host.planning.load import check_scenario
from hubbub_host.planning.plan import Plan, plan_for
from hubbub_host.scenario.problem import make_problem
from hubbub_host.scenario.source import Source, override, read_scenario
from hubbub_host.studies.sweep.labels import label_of

RUNS_MAX = 1_000_000
CELLS_MAX = 10_000
_CELLS_PLANNED_MAX = 8
# TOML wants a digit on each side of a point. Quoted text is matched so that it is passed over.
_BARE_POINT = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|(?<![\w.:])(?P<number>\.\d+|\d+\.(?!\d))""")


@dataclass(frozen=True)
class Cell:
    """One point of the design, which is run once for each seed."""

    columns: dict[str, Any]  # The variant's label, if there are variants, and each swept key's value.
    tables: dict[str, Any]


@dataclass(frozen=True)
class Design:
    source: Source
    cells: list[Cell]
    seeds: range
    fingerprint: str  # Of all that decides a run's result, so that a sweep resumes only itself.
    idle_key: InputError | None  # It has no effect in any cell. A sweep that an earlier version began may have one.


def make_design(path: Path, settings: Sequence[str], seeds: int) -> Design:
    """From a scenario's file, and the words after each `--set`."""
    tables, source = read_scenario(path)
    swept: dict[str, list[Any]] = {}
    for setting in settings:
        key, values = _parse_setting(setting)
        if key in swept:
            raise InputError(f"--set {setting}", f"{key} is swept twice.", "Give all its values in one --set.")
        swept[key] = values
    return design_of(tables, source, swept, seeds)


def design_of(
    tables: dict[str, Any], source: Source, swept: dict[str, list[Any]], seeds: int, scratch: str = ""
) -> Design:
    """`scratch` is a temporary folder of input files. Their contents identify the sweep, but its name does not."""
    base = check_scenario(deepcopy(tables), source)
    for key, values in swept.items():
        _check_values(key, values)
    count = prod(map(len, swept.values())) * max(1, len(base.keys.variants))
    if count > CELLS_MAX or count * seeds > RUNS_MAX:
        cause = f"{count:,} settings by {seeds:,} seeds are more than {CELLS_MAX:,} settings or {RUNS_MAX:,} runs."
        raise InputError(source.path, cause, "Sweep fewer values or seeds.")
    variants: list[tuple[dict[str, Any], dict[str, Any]]] = []
    for label, own in base.keys.variants.items():
        same_algorithm = own.get("name", base.algorithm.name) == base.algorithm.name
        variants.append(({"variant": label}, base.keys.algorithm | own if same_algorithm else own))
    cells, scenarios = [], []
    for (named, algorithm), *values in product(variants or [({}, base.keys.algorithm)], *swept.values()):
        chosen, changed = dict(zip(swept, values, strict=True)), deepcopy(tables)
        try:
            for key, value in deepcopy({"algorithm": dict(algorithm), **chosen}).items():
                override(changed, key, value, source)
            scenarios.append(check_scenario(changed, source))
        except InputError as error:
            raise InputError(f"{error.place} ({label_of(named | chosen)})", error.cause, error.mend) from None
        cells.append(Cell(named | chosen, scenarios[-1].keys.model_dump(exclude_unset=True, exclude={"variants"})))
    source = Source(source.path.resolve(), source.text)
    described = json.dumps([[cell.columns, cell.tables] for cell in cells], default=str)
    identity = described.replace(json.dumps(scratch)[1:-1], "").encode()
    digest, idle_by_data = hashlib.sha256(), {}
    for number, plan in _first_plans(cells, source):
        digest.update((plan.setup.module_source or "").encode())
        for file in plan.problem.files:
            digest.update(file.read_bytes())
        idle_by_data[number] = idle_keys(plan.scenario, plan.problem)
    idle_key = _key_idle_throughout(cells, source, [idle_keys(scenario) for scenario in scenarios], idle_by_data)
    fingerprint = hashlib.sha256(identity + digest.digest()).hexdigest()
    return Design(source, cells, range(base.keys.seed, base.keys.seed + seeds), fingerprint, idle_key)


def _parse_setting(setting: str) -> tuple[str, list[Any]]:
    key, _, text = (part.strip() for part in setting.partition("="))
    if not key or not text:
        raise InputError(f"--set {setting}", "it needs a key and values.", "Write it as algorithm.step=0.01,0.05.")
    values = _as_toml(f"[{text}]") or [(_as_toml(f"[{word}]") or [word.strip()])[0] for word in text.split(",")]
    return key, values


def _check_values(key: str, values: list[Any]) -> None:
    if key == "seed":
        raise InputError("--set", "seeds are swept by --seeds.", "Set the first one in the scenario.")
    if not values:
        raise InputError("--set", f"{key} has no values.", "Give one or more.")
    if len(values) <= CELLS_MAX and any(values.count(value) > 1 for value in values):
        raise InputError("--set", f"a value of {key} is given twice.", "Give each once.")


def _as_toml(text: str) -> list[Any] | None:
    text = _BARE_POINT.sub(_with_both_digits, text)
    try:
        values: list[Any] = tomllib.loads(f"values = {text}")["values"]
    except tomllib.TOMLDecodeError:
        return None
    return values


def _with_both_digits(found: re.Match[str]) -> str:
    if not found["number"]:
        return found[0]
    return "0" + found[0] if found[0].startswith(".") else found[0] + "0"


def plan_of_cell(tables: dict[str, Any], source: Source) -> Plan:
    """A key that is there for other cells of the sweep is no error in this one."""
    scenario = without_idle_keys(tables, source)
    return plan_for(scenario, make_problem(scenario.keys, scenario.source))


def _first_plans(cells: list[Cell], source: Source) -> Iterator[tuple[int, Plan]]:
    """With their cells' numbers. Planning finds a fault that every run would meet before any is started."""
    errors = []
    by_inputs = {repr(_names_of_files(cell.tables)): number for number, cell in enumerate(cells)}
    planned = by_inputs.values() if len(cells) > _CELLS_PLANNED_MAX else range(len(cells))
    for number in planned:
        try:
            yield number, plan_of_cell(cells[number].tables, source)
        except InputError as error:
            errors.append(error)
    if len(errors) == len(planned):
        raise errors[0]


def _key_idle_throughout(
    cells: list[Cell], source: Source, by_keys: list[IdleKeys], by_data: dict[int, IdleKeys]
) -> InputError | None:
    """A key must have an effect in one of the cells that have it. `by_data` holds the cells planned so far."""

    def is_idle(key: str, number: int) -> bool:
        if key not in by_keys[number] and number not in by_data:
            by_data[number] = {}
            with suppress(InputError):  # The cell's runs will say what is wrong with it.
                plan = plan_of_cell(cells[number].tables, source)
                by_data[number] = idle_keys(plan.scenario, plan.problem)
        return key in by_keys[number] or key in by_data[number]

    suspects = {key: error for idle in (*by_keys, *by_data.values()) for key, error in idle.items()}
    for key, error in suspects.items():
        if all(is_idle(key, number) for number, cell in enumerate(cells) if table_of(cell.tables, key)):
            return error
    return None


def _names_of_files(tables: dict[str, Any]) -> list[Any]:
    keys = (
        ("network", "links"),
        ("network", "positions"),
        ("measurements", "file"),
        ("measurements", "true_weights"),
        ("algorithm", "name"),
    )
    return [tables.get(table, {}).get(key) for table, key in keys]
