"""Users' algorithms with several quantities, lists, positions, and targets and scores of their own."""

import sys
from textwrap import dedent, indent

import numpy as np
import pytest

import hubbub
from hubbub import HubbubError
from hubbub_host.analysis.why import explain
from hubbub_host.runlog.log import open_log

TWO = {"celsius": [20, 26, 22], "humidity": [50, np.nan, 40]}
LARGEST = """
def on_reading(self, values):
    self.estimate = list(values)
def on_period(self):
    self.broadcast("peak", [-1e9 if value is None else value for value in self.estimate])
def on_peak(self, whom, values: list[float]):
    self.estimate = [new if old is None else max(old, new) for old, new in zip(self.estimate, values)]
"""


def own(folder, body, base="Algorithm"):
    path = folder / "mine.py"
    path.write_text(f"from hubbub_node.user import *\nclass Mine({base}):\n{indent(dedent(body), '    ')}")
    return str(path)


def without_the_file(result):
    for name in [name for name in sys.modules if name.startswith("hubbub_user_")]:
        del sys.modules[name]
    opened = hubbub.open_run(result.folder)
    opened.keeps_its_folder = result
    return opened


@pytest.mark.parametrize(("target", "on"), [("max", "virtual"), ("lambda readings: sorted(readings)[-1]", "sim")])
def test_a_target_is_asked_of_each_quantity(tmp_path, target, on, request):
    if on == "virtual":
        request.getfixturevalue("mp32")
    algorithm = {"name": own(tmp_path, f"{LARGEST}target = {target}"), "period_ms": 100}
    result = hubbub.Scenario(None, hubbub.readings(TWO), algorithm, duration_s=2).run(on)
    assert result.final.tolist() == [[26, 50]] * 3
    assert without_the_file(result).summary["target"] == [26, 50]
    assert result.summary["converged_s"] is not None


def test_without_a_target_several_quantities_are_held_to_their_means(tmp_path):
    result = hubbub.Scenario(None, hubbub.readings(TWO), own(tmp_path, LARGEST), duration_s=5).run()
    assert result.columns == ["celsius_mean", "humidity_mean"]
    np.testing.assert_allclose(result.summary["target"], [68 / 3, 45])
    assert result.summary["converged_s"] is None


def test_a_list_of_any_meaning_has_its_own_target_or_goes_unjudged(tmp_path):
    body = """
    estimate_names = ("hottest", "its_humidity", "nodes")
    def on_reading(self, values):
        self.estimate = [26, 55, self.nodes]
    """
    readings = hubbub.readings({"celsius": [20, 26, 22], "humidity": [50, 55, None]})
    unjudged = hubbub.Scenario(None, readings, own(tmp_path, body), duration_s=3).run()
    assert unjudged.verdict.startswith("Not judged")
    assert unjudged["nodes"][-1].tolist() == [3, 3, 3]
    unjudged.report()
    body += "def target(self, readings): return [*max(readings), len(readings)]"
    faults = [{"at_s": 2, "kind": "stop", "nodes": [2]}]
    result = without_the_file(hubbub.Scenario(None, readings, own(tmp_path, body), duration_s=1.5).run())
    assert (result.summary["target"], result.summary["error"]) == ([26, 55, 3], 0)
    body = body.replace("*max(readings)", "max(readings)[0], 0")
    result = hubbub.Scenario(None, readings, own(tmp_path, body), duration_s=3, faults=faults).run()
    assert (result.summary["target"], result.summary["converged_s"]) == ([22, 0, 2], None)


def test_a_score_sees_the_truth_the_healthy_and_the_places_and_the_log_keeps_it(tmp_path):
    body = """
    def on_reading(self, value):
        self.estimate = value + self.position[0]
    @score(tolerance=1000)
    def mine(self, estimate, group):
        assert estimate == group.estimates[self.id] == group.readings[self.id] + group.positions[self.id][0]
        assert group.target == sum(group.readings.values()) / 3 and group.nodes == [0, 1, 2]
        return 100 * len(group.healthy) + group.truth[self.id] + group.time_s
    """
    faults = [{"at_s": 2.5, "kind": "stick", "nodes": [2], "value": 9}]
    scenario = hubbub.Scenario({"kind": "line"}, [1, 2, 6], own(tmp_path, body), duration_s=4, faults=faults)
    result = without_the_file(scenario.run())
    scores = [[302, 303, 307], [303, 304, 308], [204, np.nan, 209], [205, np.nan, 210]]
    np.testing.assert_array_equal(result.errors, scores)
    assert (result.summary["score"], result.summary["final_score"]) == (207, 210)
    result.report()
    with open_log(result.folder) as log:
        assert "That scores 302, within" in explain(log, 0, 1)[0]
        assert explain(log, 1, 4)[0].endswith("Its sensor had a fault, so it is not scored.")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("@score\ndef mine(self, estimate, group): return 0", "@score has no tolerance"),
        ("@score(tolerance=0)\ndef mine(self, estimate, group): return 0", "no number above 0"),
        ("@score(1)\ndef mine(self, estimate): return 0", "mine has the wrong arguments"),
        ("@score(1)\ndef mine(self, estimate, group): return -1", "a number from 0 up"),
        ("@score(1)\ndef mine(self, estimate, group): return group.truth[0]", "in its score, for node 1 at 1 s"),
        ("estimate_names = 'level'", "not a list of names"),
        ("estimate_names = ('node', 'x')", "two columns called node"),
        ("estimate_names = ('a', 'b')", "must be a list of numbers"),
        ("estimate_names = ('a', 'b')\ntarget = max", "gives one number"),
        ("def on_readng(self, value): pass", 'nothing sends a message "readng"'),
    ],
)
def test_mistakes_are_named(tmp_path, body, message):
    with pytest.raises(HubbubError, match=message):
        hubbub.Scenario(None, [1, 2], own(tmp_path, f"estimate = 1.0\n{body}"), duration_s=2).run()


def test_positions_as_regressors_fit_a_plane():
    measurements = {"truth": 20, "gradient": [0.5, -0.25], "position": "regressors", "intercept": True}
    result = hubbub.Scenario({"kind": "grid", "nodes": 9}, measurements, duration_s=60).run()
    middle = result.positions().mean(axis=0)
    np.testing.assert_allclose(result.final, [[20 - middle @ [0.5, -0.25], 0.5, -0.25]] * 9, atol=1e-3)
    assert result.summary["truth_error"] < 1e-3


def test_moving_nodes_get_their_positions_with_their_readings(tmp_path):
    keys = {"network": {"nodes": 4, "size_m": 15}, "movement": {"speed_m_s": 1}, "duration_s": 18}
    measurements = {"values": [1, 2, 3, 4], "every_ms": 10_000, "position": "quantities"}
    result = hubbub.Scenario(measurements=measurements, **keys).run()
    np.testing.assert_allclose(result.final, [[2.5, *result.positions(10).mean(axis=0)]] * 4, atol=1e-5)
    with pytest.raises(HubbubError, match="the nodes move"):
        hubbub.Scenario(algorithm=own(tmp_path, "def start(self): self.x = self.position[0]"), **keys).run()
