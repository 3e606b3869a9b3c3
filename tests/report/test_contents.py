"""What a page says was read, computed and split, and what a comparison concludes."""

import re

import numpy as np
import pandas as pd
import pytest

from commands import hubbub
from hubbub_host.analysis.readings import read_readings
from hubbub_host.base.units import with_unit
from hubbub_host.planning.algorithms import known_algorithms
from hubbub_host.report.computed import METHODS
from hubbub_host.report.differences import cheaper
from hubbub_host.report.drawing import draw
from hubbub_host.report.figures import FIGURES
from pages import number_in, page_of, table_of, words_of
from running import Run, changed, write_csv

LINE = {"network": {"kind": "line"}, "measurements": {"values": [1.0, 2.0, 4.0, 9.0, 14.0]}}


@pytest.mark.parametrize(
    ("column", "statistic", "label"),
    [
        ("celsius", "", "celsius (°C)"),
        ("Temp [K]", "mean", "Temp mean (K)"),
        ("humidity (g/m³)", "", "humidity (g/m³)"),
        ("humidity", "count", "humidity count"),
        ("CO(GT)", "", "CO(GT)"),
        ("temperature", "", "temperature"),
    ],
)
def test_a_unit_comes_from_the_name_and_is_never_guessed(column, statistic, label):
    assert with_unit(column, statistic) == label


@pytest.mark.parametrize("count", [40, 3000], ids=["each reading", "in bins"])
def test_what_each_node_read_is_what_pandas_finds(tmp_path, count):
    rng = np.random.default_rng(count)
    rows = pd.DataFrame({"node": rng.choice(list("abc"), count), "t": np.linspace(0, 8, count).round(4)})
    rows["Temp (K)"], rows["humidity"] = rng.normal(290, 1, count), rng.uniform(40, 60, count)
    rows.loc[count // 2, "Temp (K)"] = 297  # One spike.
    measurements = {"file": write_csv(tmp_path / "rows.csv", **rows), "time": "t", "value": ["temp", "humidity"]}
    run = Run(tmp_path, duration_s=10, measurements=measurements, algorithm={"statistics": ["mean", "count"]})
    page = page_of(run.outcome)
    assert "the mean and count of the latest readings of Temp (K) and humidity (%)" in words_of(page)
    table = table_of(page, "What each node read")
    assert len(table) == 6
    for row in table:
        column, unit = ("Temp (K)", "K") if row["Quantity"] == "Temp" else ("humidity", "%")
        own = rows[rows.node == row["Node"]][column]
        shown = [number_in(row[heading]) for heading in ("Readings", "Lowest", "Mean", "Highest", "Last")]
        assert shown == pytest.approx([len(own), own.min(), own.mean(), own.max(), own.iloc[-1]], abs=0.01)
        assert row["Mean"].endswith(f" {unit}")

    with run.outcome.read() as log:
        readings, late = read_readings(log, 0, 10), read_readings(log, 6, 7)
    assert readings.is_binned == (count > 1000) and (np.diff(readings.time_s) >= 0).all()
    by_node, course = rows.groupby("node")["Temp (K)"], readings.course[:, :, 0]
    np.testing.assert_array_equal(np.nanmax(course, axis=0).round(9), by_node.max().round(9))
    assert course[-1] == pytest.approx(by_node.last().to_numpy())
    assert readings.time_s[np.nanargmax(course) // 3] == pytest.approx(rows.t[count // 2], abs=0.03)
    assert late.count[:, 0].sum() == rows.t.between(6, 7).sum()

    counts = draw("estimates", [run.folder])[0].axes[1]
    assert counts.get_ylabel() == "Temp count" and counts.get_ylim()[0] == 0 and not (counts.get_yticks() % 1).any()


def test_a_fit_is_given_as_its_equation(tmp_path):
    rng = np.random.default_rng(1)
    celsius = rng.uniform(15, 30, 90)
    humidity = 70 - 1.5 * celsius + rng.normal(0, 1, 90)
    file = write_csv(tmp_path / "rows.csv", node=np.arange(90) % 3, celsius=celsius, humidity=humidity)
    measurements = {"file": file, "value": "humidity", "regressors": ["celsius"], "intercept": True}
    page = page_of(Run(tmp_path, duration_s=8, measurements=measurements, algorithm={"name": "token-rls"}).outcome)
    slope, intercept = np.polyfit(celsius, humidity, 1)
    equation = re.search(r"humidity ≈ (\S+) − (\S+) × celsius", words_of(page))
    assert [float(equation[1]), -float(equation[2])] == pytest.approx([intercept, slope], rel=1e-4)
    weights = table_of(page, "What was computed")
    assert [float(row["Least-squares fit"]) for row in weights] == pytest.approx([intercept, slope], rel=1e-4)
    assert [row["Unit"] for row in weights] == ["%", "% per °C"]
    assert "predict humidity (%) from celsius (°C), with an intercept" in words_of(page)
    assert set(known_algorithms()) <= set(METHODS)


def test_each_split_is_listed_with_its_time_and_its_groups(tmp_path):
    script = [(3, "cut", [1, 2]), (6.5, "stop", [4]), (9, "heal", [1, 2]), (11, "start", [4])]
    script += [(12.2, "cut", [5]), (12.4, "heal", [5]), (14, "cut", [1])]  # No estimate is logged during the first.
    faults = [{"at_s": at_s, "kind": kind, "nodes": nodes} for at_s, kind, nodes in script]
    table = table_of(page_of(Run(tmp_path, duration_s=16, faults=faults, **LINE).outcome), "Splits")
    assert [list(row.values()) for row in table] == [
        ["3 s", "3.5 s", "cut of nodes 1, 2", "9", "3 nodes: 3, 4, 5"],
        ["", "", "", "1.5", "2 nodes: 1, 2"],
        ["6.5 s", "2.5 s", "stop of node 4", "1.5", "2 nodes: 1, 2"],
        ["", "", "", "", "2 nodes, each alone: 3, 5"],
        ["9 s", "2 s", "heal of nodes 1, 2", "2.3333", "3 nodes: 1, 2, 3"],
        ["", "", "", "14", "1 node: 5"],
        ["12.2 s", "0.2 s", "cut of node 5", "–", "4 nodes: 1, 2, 3, 4"],
        ["", "", "", "–", "1 node: 5"],
        ["14 s", "to the end", "cut of node 1", "7.25", "4 nodes: 2, 3, 4, 5"],
        ["", "", "", "1", "1 node: 1"],
    ]


def test_the_intel_labs_hour_fills_its_figure(tmp_path, shared_data):
    lab = shared_data / "intel-lab"
    measurements = {"file": str(lab / "data-2004-03-04-08h-16h.txt"), "time": [1, 2], "node": 4, "value": 5}
    measurements |= {"start": "2004-03-04 12:00:00", "end": "2004-03-04 13:00:00", "speed": 60}
    run = Run(tmp_path, network={"links": str(lab / "connectivity.txt")}, measurements=measurements)
    axes = draw("estimates", [run.folder])[0].axes[0]
    assert run.summary["duration_s"] == 600 and 60 < axes.get_xlim()[1] < 75
    assert run.estimates.estimate.between(*axes.get_ylim()).all()
    assert draw("estimates", [run.folder], start="0")[0].axes[0].get_xlim() == (0, 600)
    assert FIGURES["Readings"].describe(run.outcome).panels[0].x.busy_until == axes.get_xlim()[1]


@pytest.fixture(scope="module")
def rivals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rivals")
    reboot, stop = {"at_s": 2, "kind": "reboot", "nodes": [2]}, {"at_s": 50, "kind": "stop", "nodes": [5]}
    return [
        Run(folder, duration_s=60, algorithm={"name": "push-sum"}, faults=[reboot], **LINE),
        Run(folder, duration_s=30, algorithm={"name": "flooding"}, faults=[reboot], **LINE),
        Run(folder, duration_s=60, faults=[reboot, stop], **LINE),
    ]


def test_a_comparison_names_the_cheaper_run_and_what_is_unfair(rivals, capsys, tmp_path):
    dear, cheap, faulty = rivals
    status, output, _ = hubbub(capsys, "compare", dear.folder, cheap.folder, "--out", tmp_path / "both.html")
    share = 1 - cheap.summary["airtime_to_converge_s"] / dear.summary["airtime_to_converge_s"]
    page = (tmp_path / "both.html").read_text(encoding="utf-8")
    for text in (" ".join(output.split()), words_of(page)):
        assert f"flooding is cheaper: it takes {share:.0%} less airtime than push-sum to converge." in text
        assert "unequal length: push-sum 60 s, flooding 30 s" in text and "faults" not in text

    hubbub(capsys, "compare", dear.folder, faulty.folder, "--out", tmp_path / "both.html")
    page = (tmp_path / "both.html").read_text(encoding="utf-8")
    assert table_of(page, "How the faults differ") == [{"Time": "50 s", "push-sum": "–", "average": "stop of node 5"}]
    assert status == 0 and "unequal length" not in page
    assert re.search(
        "average is cheaper: .* to first reach the tolerance", page
    )  # Its late fault is not held against it.


def test_a_run_that_did_not_arrive_is_never_the_cheaper(rivals, tmp_path):
    dear, cheap, _ = rivals
    labels = ["dear", "cheap"]
    astray = changed(cheap, "UPDATE estimates SET estimate = 5")
    assert cheaper([dear.outcome, astray], labels)[0].startswith("Only dear managed to converge")
    assert cheaper([dear.outcome, dear.outcome], labels)[0] == "dear and cheap take about the same airtime to converge."
    diverged = changed(cheap, "UPDATE estimates SET estimate = 1e200")
    assert cheaper([dear.outcome, diverged], labels) == ["Only dear can be ranked.", "cheap has no result."]
    dead = Run(tmp_path, duration_s=5, **LINE | {"network": {"kind": "line", "delivery": 0.01}}).outcome
    assert dead.converged_s and cheaper([dear.outcome, dead], labels)[1].startswith("cheap ended split into 5 groups")
