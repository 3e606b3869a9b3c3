"""`hubbub why`, `figure` and `compare`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from commands import hubbub
from hubbub_host.analysis.clock import Clock
from hubbub_host.base.errors import InputError
from hubbub_host.report.drawing import draw, short_name
from hubbub_host.report.figures import FIGURES
from running import Run, write_csv

NAMES = ["7", "=1+1", "a,b", "mote-9"]


@pytest.fixture(scope="module")
def noon(tmp_path_factory):
    """An hour to the minute, from 11:00. The second node's reading jumps at 11:59, and the last stops at 12:40."""
    folder = tmp_path_factory.mktemp("noon")
    times = [f"2024-05-06 {time}" for time in ["11:00:00"] * 4 + ["11:59:00"]]
    file = write_csv(folder / "rows.csv", node=[*NAMES, NAMES[1]], when=times, value=[1.0, 2.0, 3.0, 10.0, 22.0])
    scenario = {
        "duration_s": 150,
        "network": {"kind": "ring"},
        "measurements": {"file": file, "time": "when", "speed": 60},
        "faults": [{"at_s": 100, "kind": "stop", "nodes": ["mote-9"]}],
    }
    run = Run(folder, algorithm={"name": "rl-gossip"}, **scenario)
    run.rival = Run(folder, algorithm={"name": "pull-gossip"}, **scenario)
    return run


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    scenario = {
        "network": {"nodes": 3},
        "measurements": {"weights": [1.0, 2.0], "every_ms": 50},
        "log": {"every_ms": 200},
    }
    return Run(tmp_path_factory.mktemp("fit"), duration_s=5, algorithm={"name": "token-lms", "step": 0.1}, **scenario)


@pytest.fixture(scope="module")
def roaming(tmp_path_factory):
    """Nodes that move, sleep, read a hidden truth and drive a fan."""
    scenario = {
        "outputs": {"file": str(Path(__file__).parents[2] / "examples" / "fan" / "fan.py")},
        "network": {"environment": "indoors", "nodes": 4, "size_m": [20, 20]},
        "movement": {"speed_m_s": 1},
        "measurements": {"truth": 20, "noise_variance": 0.01},
        "sleep": {"every_s": 30, "awake_s": 4},
    }
    return Run(tmp_path_factory.mktemp("roaming"), duration_s=150, **scenario)


def test_why_node_7_was_wrong_at_noon(noon, capsys):
    status, output, _ = hubbub(capsys, "why", noon.folder, 7, "12:00")
    estimate = noon.at(60).estimate["7"]
    assert status == 0 and f"At 12:00:00 (60 s), node 7 estimated {estimate:.5g} against a target of 9." in output
    assert "last right at 11:58:00 (58 s)" in output
    assert "at 11:59:00 (59 s), when node =1+1 went from 2 to 22" in output


@pytest.mark.parametrize(
    ("node", "time", "expected"),
    [
        ("7", "11:50", "within the tolerance"),
        ("7", "100", "At 12:40:00 (100 s): stop of node mote-9."),
        ("mote-9", "2024-05-06 13:00", "was not running"),
        ("7", "0", "had no estimate"),
    ],
)
def test_why_at_other_moments(noon, capsys, node, time, expected):
    assert expected in hubbub(capsys, "why", noon.folder, node, time)[1]


@pytest.mark.parametrize(
    ("node", "time", "expected"),
    [("8", "5", "not in this run"), ("7", "15:00", "outside"), ("7", "soon", "not a time")],
)
def test_a_question_that_makes_no_sense(noon, capsys, node, time, expected):
    status, _, message = hubbub(capsys, "why", noon.folder, node, time)
    assert status == 2 and expected in message


def test_a_time_of_day_is_found_after_midnight_unless_it_comes_twice():
    clock = {"start": "2024-05-06 23:00:00", "speed": 2.0}
    assert Clock.of(clock, 7200).parse("1:00", "") == 3600
    assert Clock.of(clock, 7200).show(3600) == "2024-05-07 01:00:00 (3,600 s)"
    assert Clock.of({"start": "08:00:00", "speed": 1.0}, 7200).parse("09:30", "") == 5400
    assert Clock.of({}, 7200).parse("1.5h", "") == 5400
    with pytest.raises(InputError, match="more than one day"):
        Clock.of(clock, 86400).parse("12:00", "")
    with pytest.raises(InputError, match="no clock times"):
        Clock.of({}, 86400).parse("12:00", "")


def test_a_figure_for_chosen_nodes_and_times_is_a_column_wide_and_has_its_numbers(noon, capsys, tmp_path):
    choice = ("--nodes", "7,=1+1", "--nodes", "a,b", "--from", "11:55", "--to", "12:10")
    assert hubbub(capsys, "figure", noon.folder, *choice, "--out", tmp_path / "noon.pdf")[0] == 0
    pdf, numbers = (tmp_path / "noon.pdf").read_bytes(), pd.read_csv(tmp_path / "noon.csv")
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == 3.5 * 72 and b"/Type3" not in pdf
    assert numbers.time_s.tolist() == list(range(55, 71)) and numbers.clock[5] == "2024-05-06 12:00:00"
    assert [name for name in numbers if name.startswith("node")] == ["node 7", "node =1+1", "node a,b"]
    expected = [abs(noon.at(time_s).estimate["7"] - (4 if time_s < 59 else 9)) for time_s in range(55, 71)]
    assert numbers["node 7"].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("title", FIGURES)
def test_every_figure_can_be_printed(noon, fit, roaming, capsys, tmp_path, title):
    run = next(run for run in (noon, fit, roaming) if FIGURES[title].describe(run.outcome))
    assert hubbub(capsys, "figure", run.folder, "--name", short_name(title), "--out", tmp_path / "f.svg")[0] == 0
    numbers = pd.read_csv(tmp_path / "f.csv")
    assert len(numbers) > 2 and numbers.select_dtypes("number").notna().any(axis=None)
    assert not re.search(r'(^|,)"?=', (tmp_path / "f.csv").read_text(encoding="utf-8"), re.M)


def test_a_figure_is_a_matplotlib_figure_too(fit):
    (measured, *_) = draw("deviation", [fit.folder])[0].axes[0].lines
    squares = ((fit.estimates.w1 - 1) ** 2 + (fit.estimates.w2 - 2) ** 2).groupby(fit.estimates.time_s).mean()
    drawn = measured.get_ydata()
    assert drawn[~np.isnan(drawn)] == pytest.approx(10 * np.log10(squares.to_numpy()))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--name", "eror"), "Choose from"),
        (("--name", "token-visits"), "holds nothing"),
        (("--nodes", "8"), "not in this run"),
        (("--from", "9", "--to", "8"), "end before it starts"),
        (("--out", "x.doc"), "kind of picture"),
        (("--out", "estimates.pdf"), "own files"),
    ],
)
def test_a_figure_that_cannot_be_made(noon, capsys, monkeypatch, options, expected):
    monkeypatch.chdir(noon.folder)
    before = {path: path.read_bytes() for path in noon.folder.iterdir()}
    status, _, message = hubbub(capsys, "figure", ".", *options)
    assert status == 2 and expected in message
    assert {path: path.read_bytes() for path in noon.folder.iterdir()} == before


def test_two_algorithms_compared(noon, capsys, tmp_path):
    status, output, _ = hubbub(capsys, "compare", noon.folder, noon.rival.folder, "--out", tmp_path / "both.html")
    page = (tmp_path / "both.html").read_text(encoding="utf-8")
    assert status == 0 and "rl-gossip" in output and "pull-gossip" in output and page.count("<figure") == 2
    assert f"<td>{noon.summary['frames_to_converge']:,}</td>" in page and "algorithm.name" in page
    assert "same network" not in page and "same target" not in page
    hubbub(capsys, "figure", noon.folder, noon.rival.folder, "--out", tmp_path / "both.pdf")
    final = pd.read_csv(tmp_path / "both.csv").groupby("run").worst_error.last()
    assert final.to_dict() == pytest.approx(
        {"rl-gossip": noon.summary["error"], "pull-gossip": noon.rival.summary["error"]}
    )


def test_what_cannot_be_compared(noon, fit, capsys, tmp_path):
    for runs, expected in (((noon.folder, fit.folder), "this run finds a fit, but"), ((noon.folder,), "two or more")):
        status, _, message = hubbub(capsys, "compare", *runs, "--out", tmp_path / "both.html")
        assert status == 2 and expected in message


@pytest.mark.parametrize("words", ["report", "why 1", "compare", "figure", "export --frames f.csv", "replay", "play"])
def test_the_log_itself_is_answered_with_its_folder(fit, capsys, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, *rest = words.split()
    logs = [fit.folder / "run.sqlite"] * (2 if name == "compare" else 1)
    status, _, errors = hubbub(capsys, name, *logs, *rest)
    assert status == 2 and f"Name its folder, {fit.folder}." in errors
