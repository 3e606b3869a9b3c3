"""Storing a plan in a run log, and restoring it and its algorithm from there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from platform import python_version

import numpy as np
from pydantic import TypeAdapter

from hubbub_host.base.errors import InputError
from hubbub_host.base.files import digest_of
from hubbub_host.inputs.text import read_text
from hubbub_host.judging.truth import sensor_faults_of
from hubbub_host.planning.algorithms.base import AlgorithmKeys, Setup
from hubbub_host.planning.load import CheckedScenario
from hubbub_host.planning.own.file import OwnFile, load
from hubbub_host.planning.plan import Plan
from hubbub_host.planning.protocol import PROTOCOL, frames_of
from hubbub_host.planning.told import told_sentences
from hubbub_host.questions import question_named
from hubbub_host.runlog.log import RunLog, create_log
from hubbub_host.runlog.meta import Meta, Own
from hubbub_host.runlog.migrations import MODULE_SETTINGS
from hubbub_host.scenario.keys import JudgingKeys, ScenarioKeys
from hubbub_host.scenario.problem import Problem
from hubbub_host.scenario.source import Source
from hubbub_sim.chip import ChipTime

CHANNEL_KEYS = ("channel", "burst_ms", "drift_ppm", "processing_ms")
_TABLES = ("log", "sleep", "battery", "gateway", "faults")
_ROWS_AT_ONCE = 100_000


@contextmanager
def log_of_plan(folder: Path, plan: Plan, platform: str, is_temporary: bool = False) -> Iterator[RunLog]:
    """A new log that holds the plan."""
    problem = plan.problem
    with create_log(
        folder, problem.regressors.shape[1], plan.setup.columns, is_temporary, len(problem.quantities)
    ) as log:
        _store(log, plan, platform)
        yield log


def _store(log: RunLog, plan: Plan, platform: str) -> None:
    problem, setup, scenario = plan.problem, plan.setup, plan.scenario
    model = problem.model
    if platform != "sim":
        log.set_meta(protection=scenario.keys.boards.protection)
    log.set_meta(
        name=scenario.source.path.stem,
        scenario_text=scenario.source.text,
        scenario=scenario.keys.model_dump(exclude_unset=True),
        algorithm=scenario.algorithm.model_dump(),
        rule=setup.rule,
        question=setup.question.name,
        seed=problem.seed,
        duration_s=problem.duration_s,
        on=platform,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        versions={"hubbub": version("hubbub"), "python": python_version(), "numpy": np.__version__},
        files={path.name: digest_of(path) for path in problem.files},
        notes=problem.notes,
        told=told_sentences(plan),
        beacon_ms=plan.beacon_ms,
        left_out=problem.left_out,
        value_name=problem.value_name,
        further_names=problem.further_names,
        regressor_names=problem.regressor_names,
        intercept=problem.intercept,
        battery=scenario.keys.battery.model_dump(),
        capacities_mah=plan.capacities_mah,
        clock=problem.clock,
        timed=problem.time_s is not None,
        has_robust_spread=True,
        counts_jumps=True,
        weighted=problem.transition is not None,
        best_delivery=problem.best_delivery,
        columns=setup.columns,
        layouts=frames_of(plan.configs[0], is_on_boards=platform != "sim"),
        protocol=PROTOCOL,
        feed=setup.feed,
        module_source=setup.module_source,
        tracks=setup.tracks,
        scaling=setup.scaling.as_json(),
        configs=plan.configs,
        chip_time=vars(plan.chip_time) if platform == "sim" else None,
        model=model and {key: getattr(model, key).tolist() for key in ("power", "correlation", "noise_variance")},
    )
    log.set_meta(**setup.meta)
    log.set_nodes(problem.names, problem.positions)
    log.tracks.store(problem.tracks)
    weights = problem.transition or {}
    log.links.add([(*pair, chance, weights.get(pair), None) for pair, chance in problem.delivery.items()])
    time_s = np.zeros(len(problem.value)) if problem.time_s is None else problem.time_s
    for start in range(0, len(time_s), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        columns = (time_s[rows], problem.node[rows], problem.value[rows], *problem.regressors[rows].T)
        log.samples.add_array(np.column_stack(columns))
    if model is not None:
        log.true_weights.add_array(np.column_stack([model.time_s, model.weights]))
    elif problem.true_weights is not None:
        log.true_weights.add_array(problem.true_weights)
    store_truth(log, plan)
    log.commit()


def store_truth(log: RunLog, plan: Plan) -> None:
    problem, judging = plan.problem, plan.scenario.keys.judging or JudgingKeys()
    if truth := problem.truth:
        log.set_meta(
            truth={
                "is_target": judging.against == "truth" and "score" not in plan.setup.meta.get("own", {}),
                "tolerance": judging.tolerance or float(f"{truth.tolerance:.2g}"),
                "faults": [asdict(fault) for fault in problem.sensor_faults],
                "cautions": problem.sensor_notes,
            }
        )
        if len(truth.rows):
            log.true_values.create()
            log.true_values.add_array(truth.rows)
            log.true_trend.add_array(truth.trend)


class RecordedKeys(AlgorithmKeys):
    def set_up(self, problem: Problem) -> Setup:
        raise NotImplementedError("the log holds the set-up")


def restore_plan(log: RunLog) -> Plan:
    """Without its faults and link changes, which the log has as they happened."""
    meta = log.meta
    scenario, configs = meta.scenario, meta.configs
    network = {key: value for key, value in scenario.get("network", {}).items() if key in CHANNEL_KEYS}
    tables = {name: scenario[name] for name in _TABLES if name in scenario}
    keys = ScenarioKeys.model_validate(tables | {"network": network})
    source = Source(Path(f"{meta.name}.toml"), meta.scenario_text)
    rows = log.samples.array(log.samples.planned)
    regressors, value = meta.parts_of(rows)
    problem = Problem(
        source=source,
        seed=meta.seed,
        duration_s=log.end_s,
        names=log.names,
        delivery=log.links.delivery(),
        best_delivery=meta.best_delivery,
        node=rows[:, 1].astype(np.int64),
        time_s=rows[:, 0] if meta.timed else None,
        regressors=regressors,
        value=value,
        intercept=meta.intercept,
        value_name=meta.value_name,
        further_names=meta.further_names,
        regressor_names=meta.regressor_names,
        left_out=meta.left_out,
        sensor_faults=sensor_faults_of(meta),
    )
    scaling, question = meta.scaling, question_named(meta.question)
    setup = Setup(question, configs[0]["module"], meta.settings, scaling, meta.columns, meta.feed, meta.tracks)
    setup.rule = meta.rule
    algorithm = RecordedKeys(name=meta.algorithm_name, period_ms=meta.algorithm["period_ms"])
    samples = scaling.encode(problem.regressors, problem.value)
    return Plan(
        CheckedScenario(source, keys, algorithm),
        problem,
        setup,
        samples,
        [],
        configs,
        _chip_time(meta),
        meta.capacities_mah,
    )


def _chip_time(meta: Meta) -> ChipTime:
    """Version 0.1.0 had only a time for each frame. A run on boards has none, and its replay needs none."""
    if meta.chip_time:
        return TypeAdapter(ChipTime).validate_python(meta.chip_time)
    frame_ms = meta.scenario.get("network", {}).get("processing_ms", 0)
    return ChipTime.of_frames(frame_ms if meta.is_emulated else 0)


def load_algorithm(meta: Meta, folder: Path) -> None:
    """Make the run's algorithm importable. Code comes from hubbub or from the user's own file, never from a log."""
    file = meta.own and OwnFile(Path(meta.own.path), meta.own.source, meta.own.path)
    for config in meta.configs:
        modules = [config["settings"].get(key) for key in MODULE_SETTINGS] + [None if file else config["module"]]
        is_foreign = any(module is not None and not str(module).startswith("hubbub_node.") for module in modules)
        if is_foreign or (file and config["module"] != file.module):
            raise InputError(folder, "its log names code that is not hubbub's.", "Name a run that hubbub wrote.")
    if meta.own and own_file_of(meta.own, folder) is None:
        cause = f"it ran your algorithm {meta.own.path}, which is not here or has changed since."
        mend = "Run this where that version is. The run's log has its text, under `own` in the table meta."
        raise InputError(folder, cause, mend)
    if file:
        load(file)


def own_file_of(own: Own, folder: Path) -> Path | None:
    """The user's algorithm file, if it is unchanged. Its path may be relative to a folder above the run's."""
    spellings = (own.path, own.path.replace("\\", "/"))  # The run may have been made on Windows.
    places = (base / path for base in (Path.cwd(), *folder.resolve().parents) for path in spellings)
    return next((path for path in places if path.is_file() and read_text(path) == own.source), None)
