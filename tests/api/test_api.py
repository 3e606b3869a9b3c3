"""`import hubbub`"""

import gc
import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import hubbub
from commands import hubbub as command
from hubbub import InputError, Scenario, links, readings
from hubbub_host.runlog.log import open_log

LINE = nx.path_graph(3)


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def samples(result):
    """What the nodes were given."""
    with open_log(result.folder) as log:
        return log.db.execute("SELECT name, time_s, value FROM samples JOIN nodes USING (node)").fetchall()


def test_importing_it_and_its_plugin_loads_nothing_else():
    script = (
        "import sys, pytest; known = set(sys.modules); import hubbub.pytest_plugin; print(*set(sys.modules) - known)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert sorted(loaded) == ["hubbub", "hubbub.pytest_plugin"]
    assert all(getattr(hubbub, name) for name in hubbub.__all__)


def test_arrays_keep_the_order_of_the_graphs_nodes_whatever_they_are_called():
    graph = nx.path_graph(["zeta", (0, 1), 10, 'a, "b"', 2, "=1+1"])
    graph.add_node("alone")
    values = [1, 2, 3, 4, 5, 9, 100]
    faults = [{"at_s": 30, "kind": "reboot", "nodes": [(0, 1)]}]
    result = Scenario(graph, values, duration_s=60, faults=faults).run()
    assert result.nodes == list(map(str, graph))
    assert {name: value for name, _, value in samples(result)} == dict(zip(result.nodes, values, strict=True))
    assert result.final == pytest.approx([4] * 6 + [100], abs=0.01)
    assert result.events("reboot")[0].detail == {"nodes": ["(0, 1)"]}
    frames = result.frames
    unicast = frames.receiver >= 0
    assert unicast.any() and set(np.abs(frames.sender - frames.receiver)[unicast]) == {1}
    assert hubbub.open_run(result.folder).nodes == result.nodes


@pytest.mark.parametrize("measurements", [[1, 2, 3], {"values": [1, 2, 3]}])
def test_a_list_follows_the_graph_and_no_node_is_taken_for_a_summary_line(measurements):
    graph = nx.path_graph(["total", "a", "mean"])
    nx.set_node_attributes(graph, nx.circular_layout(graph), "pos")
    scenario = Scenario(graph, measurements, duration_s=10)
    for result in (scenario.run(), hubbub.load(scenario.save("s.toml")).run()):
        assert {name: value for name, _, value in samples(result)} == {"total": 1, "a": 2, "mean": 3}
        assert result.final == pytest.approx([2] * 3, abs=0.01)


def test_values_arrive_to_the_last_bit():
    values = np.random.default_rng(1).normal(size=50) * 10.0 ** np.arange(-25, 25)
    result = Scenario({"kind": "line"}, values, duration_s=1).run()
    assert [value for _, _, value in samples(result)] == values.tolist()


@pytest.mark.parametrize(
    "given",
    [
        [4, np.nan, 8],
        np.ma.array([4, 0, 8], mask=[0, 1, 0]),
        readings({2: 8, 0: 4}),
        pd.Series({2: 8, 0: 4}),
        readings([8, 4], node=[2, 0]),
        readings([8, 4], node=np.array([2.0, 0.0])),
        readings([[1, np.nan, 8], [4, np.nan, np.nan]], time_s=[0, 5]),
        readings(pd.DataFrame({"mote": [0, 2], "celsius": [4, 8]}), node="mote", value="celsius"),
        pd.DataFrame({"node": [0, 2], "value": [4, 8]}).set_index("node"),
    ],
    ids=range(9),
)
def test_each_shape_of_readings_gives_the_same_mean(given):
    result = Scenario(nx.complete_graph(3), given, duration_s=20).run()
    assert result.final == pytest.approx([6, np.nan, 6], abs=0.01, nan_ok=True)
    assert result.summary["left_out"] == ["1"]


def test_values_go_by_position_to_the_nodes_of_a_links_file(tmp_path):
    (tmp_path / "links.csv").write_text("from,to,delivery\nA,B,1\nB,A,1\n")
    result = Scenario({"links": tmp_path / "links.csv"}, [1, 3], duration_s=1).run()
    assert samples(result) == [("A", 0, 1), ("B", 0, 3)]


def test_a_matrix_sends_from_row_to_column_and_weights_count_only_when_named():
    one_way = Scenario(np.array([[0, 1, 0], [1, 0, 1], [0, 0, 0]]), [1, 3, 8], duration_s=20).run()
    assert one_way.final == pytest.approx([2, 2, 8], abs=0.01)
    graph = nx.DiGraph()
    graph.add_weighted_edges_from([(0, 0, 9), (0, 1, 1), (1, 0, 3), (1, 1, 7)])
    assert Scenario(graph, [0, 4], duration_s=1).run().summary["target"] == 2
    assert Scenario(links(graph, weight="weight"), [0, 4], duration_s=1).run().summary["target"] == pytest.approx(1)


def test_a_regression_on_arrays_finds_numpys_fit():
    rng = np.random.default_rng(1)
    u = rng.normal(size=(300, 2)) * [1, 100]
    d = 5 + u @ [1.5, -0.02] + rng.normal(0, 0.1, 300)
    rows = readings(d, node=np.arange(300) % 3, regressors=u, intercept=True)
    result = Scenario(LINE, rows, "token-rls", duration_s=np.int64(20)).run()
    fit = np.linalg.lstsq(np.c_[np.ones(300), u], d)[0]
    assert result.estimates.shape == result.targets.shape == (20, 3, 3)
    assert result.final == pytest.approx(np.tile(fit, (3, 1)), abs=1e-3)
    assert result.errors[-1].max() == result.summary["error"]


def test_a_saved_scenario_gives_the_command_the_same_run(own, tmp_path, capsys):
    graph = nx.random_geometric_graph(8, 0.7, seed=1)
    faults = [{"at_s": 5, "kind": "stop", "nodes": [3]}]
    scenario = Scenario(links(graph, 0.8, channel="ideal"), np.arange(8.0), duration_s=12, faults=faults, seed=5)
    result = scenario.run()
    assert command(capsys, "run", scenario.save("kept/s.toml"), "--out", "run", "--no-report")[0] == 0
    assert json.loads((tmp_path / "run" / "summary.json").read_text()) == result.summary
    table = pd.read_csv("run/estimates.csv")
    wide = table.pivot(index="time_s", columns="node", values="estimate")
    np.testing.assert_array_equal(wide.reindex(result.time_s), result.estimates)
    command(capsys, "export", "run", "--frames", "frames.csv")
    frames = pd.read_csv("frames.csv")
    for column in ("sender", "receiver", "bytes", "attempts"):
        assert getattr(result.frames, column).tolist() == frames[column].fillna(-1).tolist()
    with pytest.raises(InputError, match="exists already"):
        scenario.save("kept/s.toml")
    moved = Scenario(LINE, [1, 2, 3], own("estimate = 7"), duration_s=1).save("elsewhere/own.toml")
    assert hubbub.load(moved).run().final[0] == 7


def test_replace_leaves_the_original_and_a_loaded_scenario_keeps_its_folder(tmp_path, monkeypatch):
    Scenario(LINE, [1, 2, 6], {"name": "rl-gossip", "step": 0.1}, duration_s=2).save("a/s.toml")
    loaded = hubbub.load("a/s.toml")
    monkeypatch.chdir("/")
    changed = loaded.replace({"algorithm.step": None}, measurements=[3, 4, 5])
    assert changed.keys["algorithm"] == {"name": "rl-gossip"} != loaded.keys["algorithm"]
    results = [changed.run(), loaded.run()]
    assert [result.summary["target"] for result in results] == [4, 3]
    assert ["step = 0.1" in result.report().read_text(encoding="utf-8") for result in results] == [False, True]


def test_when_all_have_stopped_there_is_no_estimate():
    faults = [{"at_s": 2.5, "kind": "stop", "nodes": [0, 1, 2]}]
    result = Scenario(LINE, [1, 2, 3], duration_s=4.5, faults=faults).run()
    assert result.time_s.tolist() == [1, 2, 3, 4, 4.5]
    assert np.isnan([result.at(0.5), result.at(3), result.final]).all() and not np.isnan(result.at(2.9)).any()


def test_files_last_as_long_as_the_result_unless_kept_and_no_run_is_overwritten(tmp_path, recwarn):
    scenario = Scenario(LINE, [1, 2, 3], duration_s=2)
    result = scenario.run()
    folder, kept = result.folder, result.save("kept")
    for again in (lambda: result.save(kept), lambda: scenario.run(out=kept)):  # noqa: F821
        with pytest.raises(InputError, match="earlier run") as caught:
            again()
        assert "--out" not in str(caught.value)
    del result, caught, again
    gc.collect()
    assert not folder.exists() and not [warning for warning in recwarn if str(folder) in str(warning.message)]
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]
    assert hubbub.open_run(kept).summary["target"] == 2


def test_figures_are_matplotlibs():
    result, other = (Scenario(LINE, [1, 2, 3], name, duration_s=10).run() for name in ("average", "push-sum"))
    figure = result.figure("estimates", nodes=[2], start_s=2, end_s=8, width_in=4)
    assert isinstance(figure, Figure) and figure.get_figwidth() == 4
    assert figure.axes[0].get_xlim() == pytest.approx((2, 8))
    assert "push-sum" in " ".join(text.get_text() for text in result.figure(beside=[other]).legends[0].get_texts())
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match=r"^name: there is no figure"):
        result.figure("pie")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Scenario(durations=3), '^durations: there is no such key.\nDid you mean "duration_s"'),
        (lambda: Scenario(links(LINE, chanel="ideal")), "^network.chanel: there is no such key"),
        (lambda: Scenario(algorithm="avrage"), '^algorithm.name: .*\nDid you mean "average"'),
        (lambda: Scenario(algorithm=int), "^algorithm: .*\nName the file"),
        (lambda: Scenario(duration_s=np.nan), "^duration_s: NaN is not allowed"),
        (lambda: Scenario("links.csv"), 'Name a file so: {"links"'),
        (lambda: Scenario(LINE, {0: 1.0}), r"use readings\("),
        (lambda: Scenario(readings([1])), "the other table's content"),
        (lambda: Scenario(nx.Graph()), "^network: there are 0 nodes"),
        (lambda: Scenario(nx.path_graph([1, "1"])), "would have the same name"),
        (lambda: Scenario(np.ones((2, 3))), r"shape \(2, 3\)"),
        (lambda: Scenario(links(LINE, 1.5)), "^network, edge from 0 to 1: the delivery 1.5 is not between 0 and 1"),
        (lambda: Scenario(links(LINE, "pdr")), "has no attribute 'pdr'"),
        (lambda: Scenario(LINE, [1, 2]), "readings for 2 nodes, but the network has 3"),
        (lambda: Scenario({"nodes": 3}, [1, 2]), "readings for 2 nodes, but the network has 3"),
        (lambda: Scenario(LINE, ["a", "b", "c"]), "not real numbers"),
        (lambda: Scenario(LINE, [1j, 2, 3]), "not real numbers"),
        (lambda: Scenario(LINE, []), "not empty"),
        (lambda: Scenario(LINE, np.ones((3, 3))), "Give time_s"),
        (lambda: Scenario(LINE, [np.nan] * 3), "^measurements"),
        (lambda: Scenario(LINE, readings([1, 2], node=[0, 0])), "^measurements, row 1: "),
        (lambda: Scenario(LINE, readings([1, 2], node=[0])), "node has a length of 1, but the values need 2"),
        (lambda: Scenario(LINE, readings([1, 2], node=[0, None])), "a node is called"),
        (lambda: Scenario(LINE, readings([1, 2], time_s=[0, 1])), "which node has which row"),
        (lambda: Scenario(LINE, readings({"x": 1})), "share no node"),
        (lambda: Scenario(LINE, faults=[{"at_s": 1, "kind": "stop", "nodes": [7]}]), "^faults.1.nodes: node 7 is not"),
        (lambda: Scenario().run("mars"), "^on: there is no platform 'mars'"),
        (lambda: Scenario().run(ports=["a"]), '^ports: .*\nAdd on="boards"'),
        (lambda: Scenario(period_ms=5), 'Did you mean "algorithm.period_ms"'),
        (lambda: Scenario({"every_ms": 5}), 'Did you mean "measurements.every_ms" or "log.every_ms"'),
        (lambda: Scenario(LINE, sparse.dok_array(np.eye(3))), "values are a sparse matrix"),
        (lambda: Scenario(sparse.coo_array((10**6, 10**6))), "Give from 1 to"),
        (lambda: hubbub.open_run("."), "there is no run.sqlite"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_wrong_input_is_told_in_the_callers_terms(make, words):
    with pytest.raises(InputError, match=words) as caught:
        make().run()
    assert "hubbub-" not in str(caught.value)


def test_a_loaded_scenarios_fault_is_the_commands(tmp_path, capsys):
    (tmp_path / "s.toml").write_text("[network]\nkind = 'rong'\n")
    with pytest.raises(InputError) as caught:
        hubbub.load("s.toml")
    assert command(capsys, "run", tmp_path / "s.toml")[2] == f"hubbub: {caught.value}\n"


MINUTES = pd.date_range("2024-03-31 00:59", periods=3, freq="min")


@pytest.mark.parametrize(
    "times",
    [
        MINUTES,
        MINUTES.to_numpy(),
        MINUTES.to_period(),
        pd.Series(MINUTES, index=[7, 8, 9]),
        list(MINUTES.to_pydatetime()),
        MINUTES.astype(str),
        MINUTES.tz_localize("UTC").tz_convert("Europe/Paris"),  # The clocks go forward after the first.
        MINUTES - MINUTES[0],
        [0, 60, 120],
    ],
)
def test_times_may_be_dates_or_durations(times):
    given = readings(np.arange(6).reshape(3, 2), time_s=times, speed=60)
    with open_log(Scenario(None, given, duration_s=3).run(out="run").folder) as log:
        assert [time_s for (time_s,) in log.db.execute("SELECT time_s FROM samples ORDER BY value")] == [
            0,
            0,
            1,
            1,
            2,
            2,
        ]


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.coo_matrix, sparse.dok_array])
def test_a_sparse_matrix_is_the_network_that_the_dense_one_is(kind):
    dense = np.array([[0, 0.9, 0], [0.8, 0, 1], [0, 0.7, 0]])
    results = [Scenario(matrix, [1, 2, 6], duration_s=5).run() for matrix in (dense, kind(dense))]
    assert results[0].summary == results[1].summary
