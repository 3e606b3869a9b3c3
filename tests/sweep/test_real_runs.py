"""Sweeps of emulated runs: which are split, and Python's way to them."""

import subprocess
import sys

import networkx as nx
import pytest

import hubbub
from hubbub_host.base.errors import WriteError
from hubbub_host.studies.sweep import workers
from hubbub_host.studies.sweep.trial import run_trial

CUT = {"at_s": 1, "kind": "cut", "nodes": [1, 2]}
STOP = {"at_s": 1, "kind": "stop", "nodes": [3]}


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr(workers, "on_cores", lambda trials, _: ((trial, run_trial(trial)) for trial in trials))


@pytest.mark.parametrize(
    ("kind", "faults", "groups"),
    [("ring", [], 1), ("ring", [CUT], 2), ("ring", [CUT, CUT | {"at_s": 2, "kind": "heal"}], 1), ("line", [STOP], 2)],
)
def test_a_dead_network_is_split_but_one_that_its_faults_divide_is_not(in_this_process, kind, faults, groups):
    scenario = hubbub.Scenario({"kind": kind, "nodes": 6}, faults=faults, duration_s=8)
    sweep = scenario.sweep({"network.delivery": [0, 0.05, 1]})
    assert sweep.runs.status.tolist() == ["split", "split", "ok"] and sweep.runs.groups[2] == groups
    assert sweep.best == [{"network.delivery": 1}] and sweep.settings.error_mean.isna().tolist() == [True, True, False]
    assert set(sweep.curves["network.delivery"]) == {1}


def test_each_statistic_of_changing_readings_has_its_tracking_error(in_this_process):
    readings = hubbub.readings([[t + node for node in range(4)] for t in range(12)], time_s=range(12))
    scenario = hubbub.Scenario(nx.path_graph(4), readings, {"statistics": ["mean", "max"]}, duration_s=12)
    sweep = scenario.sweep({"algorithm.period_ms": [100, 2000]})
    alone = scenario.replace({"algorithm.period_ms": 2000}).run().summary["statistics"]["value_max"]
    assert sweep.ranked_by == "tracking_rms_error" and sweep.best == [{"algorithm.period_ms": 100}]
    assert sweep.settings.value_max_tracking_rms_error_mean[1] == alone["tracking_rms_error"]
    assert "value_max tracking error" in sweep.report().read_text("utf-8")


def test_a_script_needs_no_main_guard_and_resumes_a_sweep_of_its_graph(tmp_path):
    (tmp_path / "script.py").write_text(
        "import hubbub\n"
        "print('begun')\n"
        "scenario = hubbub.Scenario([[0, 1], [1, 0]], [1.0, 3.0], duration_s=3)\n"
        "print(scenario.sweep({'algorithm.period_ms': (100, 200)}, out='out', workers=1).runs.status.tolist())\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["begun", "['ok', 'ok']"], done.stderr
    same, other = (hubbub.Scenario([[0, 1], [1, 0]], [1.0, last], duration_s=3) for last in (3.0, 4.0))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        patch.setattr("hubbub_host.studies.sweep.outputs.write_outputs", lambda _: None)
        patch.setattr(workers, "on_cores", lambda trials, _: (pytest.fail("It ran again.") for _ in trials))
        assert len(same.sweep({"algorithm.period_ms": [100, 200]}, out="out").runs) == 2
        with pytest.raises(hubbub.InputError, match="earlier sweep"):
            other.sweep({"algorithm.period_ms": [100, 200]}, out="out")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"settings": {"network.kind": "ring"}}, "no list"),
        ({"settings": {"network.nodes": []}}, "settings: network.nodes has no values"),
        ({"settings": {"seed": [1, 2]}}, "swept by seeds"),
        ({"seeds": 0}, "1 or more"),
        ({"by": "speed"}, "by: there is no figure"),
    ],
)
def test_wrong_arguments_are_refused_in_pythons_terms(tmp_path, arguments, words):
    with pytest.raises(hubbub.InputError, match=words):
        hubbub.Scenario({"nodes": 3}).sweep(out=tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


def test_a_full_disk_ends_the_sweep_and_is_no_failed_run(in_this_process, monkeypatch, tmp_path):
    def fill(*_, **__):
        raise WriteError("run.sqlite", "cannot write it: No space left on device.", "Make room.")

    monkeypatch.setattr("hubbub_host.studies.sweep.trial.run_plan", fill)
    with pytest.raises(WriteError):
        hubbub.Scenario({"nodes": 3}).sweep(out=tmp_path)
    with pytest.raises(hubbub.InputError, match="no run of this sweep"):
        hubbub.open_sweep(tmp_path)
