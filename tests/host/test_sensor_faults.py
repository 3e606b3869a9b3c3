"""What faulty sensors give, from each source of rows and on each fleet."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hubbub
from commands import hubbub as command
from hubbub_host.analysis.exports import export_samples
from hubbub_host.base.errors import InputError
from hubbub_host.field.merge.merging import merge
from hubbub_host.field.package import Package
from hubbub_host.field.rehearsal import Rehearsal
from hubbub_host.fleets.runner import run_plan
from hubbub_host.replay.emulated import replay_emulated
from hubbub_host.runlog.log import open_log
from running import plan_of, write_csv

KINDS = [
    {"kind": "stick"},
    {"kind": "stick", "value": 55},
    {"kind": "drift", "rise_per_min": 6},
    {"kind": "silence"},
    {"kind": "lie", "value": -4},
    {"kind": "lie", "gain": 2, "offset": 1},
]
FOUR = {"nodes": 4}


def fault(at_s, nodes, kind, **parameters):
    return {"at_s": at_s, "kind": kind, "nodes": nodes, **parameters}


def rows_of(plan):
    problem = plan.problem
    return list(zip(problem.time_s.tolist(), (problem.node + 1).tolist(), problem.value.tolist(), strict=True))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.dictionaries(st.tuples(st.integers(0, 30), st.integers(1, 3)), st.sampled_from([*KINDS, None]), max_size=8))
def test_any_story_gives_the_rows_of_sensors_played_one_reading_at_a_time(tmp_path_factory, story):
    faults, faulty = [], set()
    for (at_s, node), kind in sorted(story.items()):
        if kind or node in faulty:
            faults.append(fault(at_s, [node], **kind or {"kind": "repair"}))
            (faulty.add if kind else faulty.remove)(node)
    measurements = {"values": [10, 20, 30, 40], "rise_per_min": 60, "every_ms": 3000}
    expected, last, missed = [], {}, dict.fromkeys((1, 2, 3, 4), 0)
    for time_s in range(0, 40, 3):
        for node in (1, 2, 3, 4):
            now = next((one for one in faults[::-1] if one["nodes"] == [node] and one["at_s"] <= time_s), {})
            value = 10 * node + time_s
            missed[node] = missed[node] + 1 if now.get("kind") == "silence" else 0
            if missed[node]:
                expected += [(time_s, node, np.nan)] * (missed[node] == 3 and node in last)
                continue
            if now.get("kind") == "stick":
                value = last.get(node, value)
            value = (
                value * now.get("gain", 1)
                + now.get("offset", 0)
                + 0.1 * (time_s - now.get("at_s", 0)) * ("rise_per_min" in now)
            )
            last[node] = now.get("value", value)
            expected.append((time_s, node, last[node]))
    plan = plan_of(tmp_path_factory.getbasetemp(), duration_s=40, measurements=measurements, faults=faults[::-1])
    assert np.array(rows_of(plan)) == pytest.approx(np.array(expected), nan_ok=True)


def test_readings_without_times_are_taken_again_when_a_fault_changes_them(tmp_path):
    measurements = {"file": write_csv(tmp_path / "r.csv", node=[1, 2, 3], value=[1.0, 2.0, 3.0])}
    faults = [fault(5, [1], "lie", offset=7), fault(8, [2], "drift", rise_per_min=6), fault(30, [1, 2], "repair")]
    plan = plan_of(tmp_path, duration_s=50, measurements=measurements, faults=[*faults, fault(9, [3], "silence")])
    changes = [(5, 1, 8), (8, 2, 2), (18, 2, 3), (28, 2, 4), (29, 3, np.nan), (30, 1, 1), (30, 2, 2)]
    np.testing.assert_equal(rows_of(plan), [(0, 1, 1), (0, 2, 2), (0, 3, 3), *changes])


def test_a_noisy_lie_has_its_variance_and_differs_between_nodes(tmp_path):
    faults = [fault(0, [1, 2], "lie", value=9, noise_variance=4)]
    values = plan_of(tmp_path, network=FOUR, measurements={"every_ms": 200}, faults=faults).problem.value.reshape(-1, 4)
    assert np.cov(values[:, :2].T) == pytest.approx(4 * np.eye(2), abs=0.3)
    assert values[:, :2].mean() == pytest.approx(9, abs=0.1)


@pytest.mark.parametrize("at_s", [0, 20])
def test_the_truth_of_a_files_rows_is_their_fit_without_the_fault(at_s):
    rng = np.random.default_rng(1)
    u, node = rng.normal(size=(400, 2)), np.arange(400) % 4 + 1
    d = u @ [1, -2] + rng.normal(0, 0.1, 400)
    rows, faults = hubbub.readings(d, node=node, regressors=u), [fault(at_s, [2], "lie", gain=-1)]
    result = hubbub.Scenario(FOUR, rows, "token-rls", duration_s=40, faults=faults).run()
    told = np.where((node == 2) & (np.arange(400) >= 10 * at_s), -d, d)
    assert result.summary["truth"] == pytest.approx(np.linalg.lstsq(u, d)[0])
    assert result.summary["target"] == pytest.approx(np.linalg.lstsq(u, told)[0])
    assert result.summary["truth_error"] == pytest.approx(np.abs(np.linalg.lstsq(u, told - d)[0]).max(), rel=0.05)


@pytest.mark.parametrize("algorithm", ["average", "push-sum", "flow-updating", "rl-gossip"])
@pytest.mark.parametrize("lie", [122, 4294967295])
def test_a_lie_costs_no_precision_before_it_or_after_its_end(algorithm, lie):
    values, faults = [20.1, 20.9, 21.4, 22.3], [fault(41, [2], "lie", value=lie), fault(80, [2], "repair")]
    result = hubbub.Scenario(
        FOUR, {"values": values}, {"name": algorithm, "period_ms": 200}, duration_s=140, faults=faults
    ).run()
    for time_s in (40, 140):
        assert result.at(time_s) == pytest.approx(np.mean(values), abs=1e-3 * np.ptp(values))
    saturates = lie > 122 and algorithm != "average"
    assert ("The faulty sensors saturate" in result.verdict) == saturates
    if saturates:
        assert (result.at(79) > 70).all()
    else:
        assert result.at(79) == pytest.approx((sum(values) - 20.9 + lie) / 4, abs=0.1, rel=4e-6)


def test_a_plausible_lie_that_costs_precision_is_said_to():
    scenario = hubbub.Scenario(None, {"values": [101325, 101325.1]}, "push-sum", duration_s=9)
    assert "count in steps of" in scenario.replace(faults=[fault(8, [1], "stick", value=0)]).run().verdict
    assert "count in steps of" not in scenario.replace(faults=[fault(8, [1], "lie", offset=5)]).run().verdict


@pytest.mark.parametrize("algorithm", [{"name": "token-rls"}, {"name": "token-lms", "step": 0.05}])
def test_a_lie_costs_a_fit_no_precision_before_it(algorithm):
    sound = hubbub.Scenario(FOUR, {"weights": [1, -2], "every_ms": 100}, algorithm, duration_s=22)
    lying = sound.replace(faults=[fault(21, [2], "lie", value=1e12)])
    assert lying.run().at(20) == pytest.approx(sound.run().at(20), abs=1e-3)


@pytest.mark.parametrize("algorithm", ["average", "push-sum", "rl-gossip"])
def test_a_sensor_that_never_gives_a_reading_is_left_out_of_the_mean(algorithm):
    faults = [fault(0, [4], "silence")]
    summary = hubbub.Scenario(FOUR, {"values": [1, 2, 6, 50]}, algorithm, duration_s=60, faults=faults).run().summary
    assert summary["truth"] == summary["target"] == 3 and summary["truth_error"] < 0.01


@pytest.mark.parametrize("algorithm", ["average", "flooding", "push-sum", "flow-updating", "rl-gossip"])
@pytest.mark.parametrize("silent", [1, 2], ids=["the leader", "the only bridge"])
def test_a_silent_sensors_reading_expires_and_its_node_relays(algorithm, silent):
    values = [20.0, 21.0, 23.0]
    values.insert(silent - 1, 45.0)
    faults = [fault(12, [silent], "silence"), fault(40, [silent], "reboot"), fault(70, [silent], "repair")]
    faults.append(fault(100, [silent], "silence"))
    network, measurements = {"kind": "line", "nodes": 4}, {"values": values, "every_ms": 1000}
    keys = {"name": algorithm, "period_ms": 200}
    result = hubbub.Scenario(network, measurements, keys, duration_s=130, faults=faults).run()
    for time_s, mean in ((39, 64 / 3), (69, 64 / 3), (99, 109 / 4), (130, 64 / 3)):
        assert result.at(time_s) == pytest.approx(mean, abs=0.003)
    assert result.summary["target"] == pytest.approx(64 / 3) and result.summary["converged_s"] > 102
    assert "the mean of 3 of 4 nodes" in result.verdict and f"only relaying: node {silent}." in result.verdict
    assert "without an estimate" not in result.verdict


@pytest.mark.parametrize("algorithm", ["average", "flooding", "push-sum", "rl-gossip"])
def test_no_estimate_outlives_the_last_reading(tmp_path, algorithm):
    tables = {"measurements": {"values": [1, 2, 6], "every_ms": 1000}, "faults": [fault(10, [1, 2, 3], "silence")]}
    run_plan(
        plan_of(tmp_path, duration_s=60, algorithm={"name": algorithm, "period_ms": 200}, **tables), tmp_path / "run"
    )
    with open_log(tmp_path / "run") as log:
        assert 10 < log.estimates.last_time_s() < 30
    assert "only relaying: nodes 1, 2" in hubbub.open_run(tmp_path / "run").verdict


@pytest.mark.parametrize("channel", ["shared", "rounds"])
def test_an_own_algorithms_reading_becomes_none(tmp_path, channel):
    (tmp_path / "own.py").write_text(
        "from hubbub_node.user import Algorithm\nclass Own(Algorithm):\n"
        "    def on_reading(self, value):\n        assert value == value\n"
        "    def on_period(self):\n        self.estimate = -1 if self.reading is None else self.reading\n"
    )
    rows, own = {"values": [1, 2], "every_ms": 1000}, {"name": str(tmp_path / "own.py"), "period_ms": 100}
    result = hubbub.Scenario({"channel": channel}, rows, own, duration_s=6, faults=[fault(2, [2], "silence")]).run()
    assert (result.at(3).tolist(), result.at(5).tolist()) == ([1, 2], [1, -1])


def test_a_files_sparse_rows_do_not_expire(tmp_path):
    file = write_csv(tmp_path / "r.csv", node=[1, *[2] * 20], value=[45, *[21] * 20], t=[0, *range(20)])
    result = hubbub.Scenario(None, {"file": str(tmp_path / file), "time": "t"}, duration_s=25).run()
    assert result.summary["target"] == 33 and "Without a reading" not in result.verdict


def test_a_fault_can_befall_one_quantity_of_several(tmp_path):
    times = np.repeat(np.arange(7), 3)
    file = write_csv(tmp_path / "r.csv", node=[1, 2, 3] * 7, t=times, a=times, b=10 + times)
    faults = [fault(2, [1], "silence", quantity="b"), fault(2, [2], "lie", offset=100), fault(2, [3], "stick", value=9)]
    measurements = {"file": file, "time": "t", "value": ["a", "b"]}
    problem = plan_of(tmp_path, duration_s=20, measurements=measurements, faults=faults).problem
    first, second, third = (problem.value[problem.node == node].T for node in range(3))
    np.testing.assert_equal(first, [range(7), [10, 11, 11, 11, np.nan, np.nan, np.nan]])
    assert second.tolist() == [[0, 1, *range(102, 107)], [*range(10, 17)]]
    assert third.tolist() == [[0, 1, *[9] * 5], [10, *[11] * 6]]


STORY = [fault(2, [1], "lie", offset=8), fault(2, [3], "silence")]


def test_virtual_boards_get_the_false_readings(micropythons):
    result = hubbub.Scenario(None, {"values": [1, 2, 6]}, {"period_ms": 100}, duration_s=5, faults=STORY).run("virtual")
    assert result.summary["target"] == pytest.approx(17 / 3) and result.summary["truth"] == 2
    assert [(event.time_s, event.detail) for event in result.events("lie")] == [(2, {"nodes": ["1"], "offset": 8})]


@pytest.mark.parametrize("source", [{"measurements": {"values": [1, 2, 6]}}, {"sensor": {"pin": 32}}])
def test_a_rehearsal_has_the_faults_and_the_truth(tmp_path, source):
    faults = [fault(2, [1], "lie", offset=1), fault(0, [3], "silence")]
    plan = plan_of(tmp_path, duration_s=40, network={"nodes": 3}, faults=faults, **source)
    merge(Rehearsal(plan, Package(plan), tmp_path / "deployments").run(), tmp_path / "run", whole=True)
    result, (first, second, _) = hubbub.open_run(tmp_path / "run"), plan.problem.fault_free.value[:3]
    assert result.summary["truth"] == pytest.approx(second, abs=0.01)
    assert result.final[1] == pytest.approx((first + 1 + second) / 2, abs=0.01)
    assert [event.kind for event in result.events("lie", "silence")] == ["silence", "lie"]


def test_a_real_sensor_is_not_held_against_made_up_readings(tmp_path):
    Package(plan_of(tmp_path, sensor={"pin": 32}, faults=STORY)).record(tmp_path / "plan")
    with open_log(tmp_path / "plan") as log:
        assert log.meta.truth is None


def test_a_sweep_can_vary_a_fault(tmp_path, capsys):
    (tmp_path / "s.toml").write_text(
        "duration_s = 20\nmeasurements.values = [1, 2, 3, 4]\njudging.against = 'truth'\n"
        "faults = [{ at_s = 5, kind = 'lie', nodes = [4], value = 0 }]"
    )
    settings = "--set", "faults.1.kind=lie,silence", "--set", "faults.1.value=10,50"
    assert (
        command(capsys, "sweep", tmp_path / "s.toml", *settings, "--seeds", 1, "--workers", 1, "--out", tmp_path / "o")[
            0
        ]
        == 0
    )
    assert pd.read_csv(tmp_path / "o" / "sweep.csv").truth_error.to_numpy() == pytest.approx([2, 12, 0.5, 0.5])


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ([fault(1, [1], "stop", value=1)], "faults.1.value: it has no effect"),
        ([fault(1, [1], "stick"), fault(2, [1], "stick", offset=1)], "faults.2.offset: it has no effect"),
        ([fault(1, [1], "lie", value=1, gain=2)], "faults.1.gain: it has no effect"),
        ([fault(1, [1], "stick", quantity="other")], "no such quantity"),
        ([fault(1, [1], "lie")], "how the sensor is to lie"),
        ([fault(1, [1], "drift")], "Add rise_per_min"),
        ([fault(1, [1], "repair")], "has no fault at 1 s"),
        ([fault(1, [1], "stick"), fault(1, [1, 2], "silence")], "another fault at this time"),
        ([fault(1, [9], "stick")], "node 9 is not in the network"),
        ([fault(95, [1], "stick")], "the last reading of its nodes comes at 90 s"),
        ([fault(101, [1], "silence")], "not before the run's end"),
        ([fault(0, [1, 2, 3, 4], "silence")], "every sensor is silent"),
    ],
)
def test_wrong_faults_are_named(tmp_path, faults, words):
    with pytest.raises(InputError, match=words):
        plan_of(tmp_path, duration_s=100, network=FOUR, measurements={"drift": 1}, faults=faults)


@pytest.mark.parametrize(
    "to_come",
    [{"measurements": {"noise_variance": 1}}, {"faults": [{"at_s": 50, "kind": "lie", "nodes": [1], "value": 3}]}],
)
def test_a_run_that_was_ended_early_is_replayed_and_exported_up_to_its_end(tmp_path, to_come):
    plan = plan_of(tmp_path, duration_s=60, network={"nodes": 3}, **to_come)
    run_plan(plan, tmp_path / "run", watcher=lambda runner: runner.time_s >= 15)
    with open_log(tmp_path / "run") as log:
        finding = replay_emulated(log, tmp_path / "again")
        assert not finding.differences and finding.estimates == 3 * log.end_s < 3 * 50
        export_samples(log, tmp_path / "samples.csv")
        assert pd.read_csv(tmp_path / "samples.csv").time_s.max() <= log.end_s
