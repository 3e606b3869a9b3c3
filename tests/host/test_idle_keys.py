"""Every key either has an effect or is an error."""

import json
from copy import deepcopy
from pathlib import Path
from tempfile import mkdtemp
from typing import get_origin

import pytest

import hubbub
from docs.keys import tables_in
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.verdict import verdict
from hubbub_host.base.errors import InputError
from hubbub_host.fleets.runner import run_plan
from hubbub_host.planning.algorithms import known_algorithms
from hubbub_host.replay.replaying import replay_run
from hubbub_host.replay.scenario import write_scenario
from hubbub_host.runlog.log import open_log
from hubbub_host.scenario.keys import ScenarioKeys
from hubbub_host.scenario.source import Source, override
from hubbub_host.studies.sweep.design import make_design, plan_of_cell
from hubbub_host.studies.sweep.store import open_store
from key_contexts import ANSWERS, BASE, CONTEXTS, EITHER_OF, NOT_FOR_THE_EMULATOR, SPARED, VALUES, write_files
from running import plan_of


def keys_of(model, prefix=""):
    """Those of inner tables too, where the first stands for a list of them."""
    keys = set()
    for name, field in model.model_fields.items():
        inner, key = tables_in(field.annotation), prefix + name
        if prefix or not inner or name == "faults":
            keys.add(key)
        for table in inner * (key not in NOT_FOR_THE_EMULATOR):
            keys |= keys_of(table, f"{key}.1." if get_origin(field.annotation) is list else f"{key}.")
    return keys


def all_keys():
    keys = keys_of(ScenarioKeys).union(*(keys_of(model, "algorithm.") for model in known_algorithms().values()))
    return keys - {"algorithm", "algorithm.name"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("keys")
    write_files(made)
    return made


def inputs_of(plan):
    problem = plan.problem
    rows = [None if array is None else array.tolist() for array in (problem.time_s, problem.value, problem.regressors)]
    links = problem.delivery, problem.best_delivery, problem.link_changes, problem.positions, problem.transition
    return problem.names, problem.value_name, links, rows, plan.capacities_mah


def run_of(plan, folder, with_summary):
    """What happened, and not what was asked for: a setting that the nodes ignore must not count."""
    out = Path(mkdtemp(dir=folder))
    run_plan(plan, out)
    with open_log(out) as log:
        tables = [log.db.execute(f"SELECT * FROM {name}").fetchall() for name in ("frames", "estimates", "receptions")]
        return tables, with_summary and (json.dumps((outcome := Outcome(log)).summary()), verdict(outcome))


def test_every_key_has_a_value_to_try():
    """A new key goes into VALUES of key_contexts.py, and a new mode into CONTEXTS."""
    assert all_keys() == VALUES.keys() | ANSWERS | NOT_FOR_THE_EMULATOR
    tried = {table for tables, _ in CONTEXTS.values() for table in tables}
    assert {key.rpartition(".")[0] for key in VALUES} == tried


@pytest.mark.parametrize("context", CONTEXTS)
def test_a_key_is_refused_or_changes_the_run(folder, context):
    tried, own = CONTEXTS[context]
    tables, with_summary = BASE | own, bool({"battery", "judging"} & set(tried))
    before = plan_of(folder, **tables)
    run_before = run_of(before, folder, with_summary)

    def tells(key, value):
        changed = deepcopy(tables)
        override(changed, key, value, before.scenario.source)
        if changed == tables:
            return True
        try:
            plan = plan_of(folder, **changed)
        except InputError:
            return True
        return inputs_of(plan) != inputs_of(before) or run_of(plan, folder, with_summary) != run_before

    keys = [key for key in VALUES if key.rpartition(".")[0] in tried]
    values = {key: VALUES[key] if key in EITHER_OF else [VALUES[key]] for key in keys}
    assert [key for key in keys if not any(tells(key, value) for value in values[key])] == SPARED.get(context, [])


@pytest.mark.parametrize(
    ("key", "context", "words"),
    [
        (
            "network.speed",
            "generated",
            "this network is generated.\nRemove it, or name such a file in links or positions.",
        ),
        ("network.speed", "links.csv", "the rows have no times"),
        ("network.trace", "links.csv", "the rows have no times"),
        ("network.sheet", "links and positions", "a text file has no sheets"),
        ("network.separator", "links.xlsx", "a workbook has cells"),
        ("measurements.start", "readings.csv", "the rows have no times"),
        ("measurements.encoding", "readings.xlsx", "a workbook has no code page"),
        ("measurements.time_unit", "dated.csv", "not numbers"),
        ("measurements.value", "wide", "remove wide"),
        ("measurements.per_node", "rows in a file", "a regression needs all the rows"),
        ("battery.sleep_ma", "awake", "add a [sleep] table"),
    ],
)
def test_the_message_names_the_key_the_cause_and_the_mend(folder, key, context, words):
    tables = deepcopy(BASE | CONTEXTS[context][1])
    override(tables, key, VALUES[key], Source(folder))
    with pytest.raises(InputError) as refusal:
        plan_of(folder, **tables)
    assert f"{key}: it has no effect, as " in str(refusal.value)
    assert words in str(refusal.value)


def test_one_message_names_all_the_keys(folder):
    with pytest.raises(InputError, match=r"network\.start: .*\n.* either: network\.speed, battery\.wake_ms\."):
        plan_of(folder, network={"speed": 2, "start": 3}, battery={"wake_ms": 5})


def test_a_default_that_turns_something_off_is_no_error_but_another_default_is(folder):
    plan_of(folder, network={"speed": 1}, measurements={"file": "readings.csv", "drift": 0, "intercept": False})
    with pytest.raises(InputError, match=r"network\.delivery: it has no effect"):
        plan_of(folder, network={"links": "links.csv", "delivery": 0.9})


def design_of(folder, text, *settings):
    (folder / "swept.toml").write_text(text)
    return make_design(folder / "swept.toml", settings, 1)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("network = { probability = 0.5 }", ["network.kind=ring,random"]),
        ("network = { burst_ms = 50 }", ["network.delivery=0.5,1", "network.nodes=2,3,4,5,6"]),
        ('algorithm = { name = "rl-gossip", sampling = "sqrt" }\nvariants = { a = {}, b = { exchange = "pull" } }', []),
    ],
)
def test_a_sweep_takes_a_key_that_some_of_its_settings_use(folder, text, settings):
    design = design_of(folder, text, *settings)
    for cell in design.cells:
        plan_of_cell(cell.tables, design.source)
    assert len(design.cells) > 1 and design.idle_key is None


@pytest.mark.parametrize(
    ("text", "settings", "key"),
    [
        ("seed = 1", ["network.speed=2,3"], "network.speed"),
        ("network = { probability = 0.5 }", ["network.kind=ring,line"], "network.probability"),
        ('network = { links = "links.csv" }', ["network.speed=2,3,4", "log.every_ms=1,2,3"], "network.speed"),
        ('variants = { a = {}, b = { name = "pull-gossip", two_hop_share = 0.1 } }', [], "algorithm.two_hop_share"),
    ],
)
def test_a_sweep_refuses_a_key_that_none_of_its_settings_uses(folder, text, settings, key):
    with (
        pytest.raises(InputError, match=f"{key}: it has no effect"),
        open_store(folder / "out", design_of(folder, text, *settings)),
    ):
        pass
    assert not (folder / "out").exists()


def test_what_an_earlier_version_stored_with_such_keys_is_still_of_use(tmp_path, monkeypatch):
    path = tmp_path / "old.toml"
    path.write_text(
        "duration_s = 3\nnetwork = { nodes = 3, speed = 2, delivery = 1, burst_ms = 50 }\nbattery = { sleep_ma = 3 }\n"
        'algorithm = { name = "rl-gossip", sampling = "sqrt" }\n'
    )
    with monkeypatch.context() as earlier:
        earlier.setattr("hubbub_host.planning.idle_keys._rules", lambda *_: ())
        hubbub.load(path).run(out=tmp_path / "run")
        with open_store(tmp_path / "sweep", make_design(path, [], 1)):
            pass
    design = make_design(path, [], 2)
    with open_store(tmp_path / "sweep", design):
        assert design.idle_key
    assert not replay_run(tmp_path / "run", tmp_path / "again").differences
    assert hubbub.load(write_scenario(tmp_path / "run", tmp_path / "written")).run().summary["finished"]


def test_python_can_build_a_scenario_in_steps():
    scenario = hubbub.Scenario({"nodes": 4, "probability": 0.9}, duration_s=1)
    assert len(scenario.replace({"network.kind": "random"}).run().nodes) == 4
    with pytest.raises(hubbub.InputError, match=r"^network\.probability: it has no effect"):
        scenario.run()
