import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster
from scipy import stats

from commands import hubbub
from hubbub_host.studies.sweep.design import make_design

HUBBUB = str(Path(sys.executable).with_name("hubbub"))
SCENARIO = """
seed = 5
duration_s = 12
[network]
kind = "geometric"
nodes = 6
[measurements]
weights = [1.0, -1.0]
rows = 100
[algorithm]
name = "token-lms"
step = 0.05
[variants]
"=plain" = {}
wild = { step = 3.0 }
rls = { name = "token-rls" }
"""
ARGUMENTS = ["--set", "network.range=0.7,0.001", "--set", "network.channel=ideal", "--seeds", "6"]
RESULTS = ("sweep.csv", "settings.csv", "differences.csv", "curves.csv", "report.html")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    path = tmp_path_factory.mktemp("sweep") / "s.toml"
    path.write_text(SCENARIO)
    return path


@pytest.fixture(scope="module")
def calm(scenario):
    """The folder of a sweep that nothing disturbed."""
    out = scenario.parent / "calm"
    done = subprocess.run(
        [HUBBUB, "sweep", scenario, *ARGUMENTS, "--out", out, "--workers", "1"], capture_output=True, text=True
    )
    assert done.returncode == 1 and not done.stderr
    assert "wild, range = 0.7: 6 of 6 diverged" in done.stdout and "18 of 36 runs failed" in done.stdout
    return out


def finished(out):
    if not (out / "sweep.sqlite").exists():
        return 0
    with closing(sqlite3.connect(out / "sweep.sqlite", timeout=60)) as db:
        has_table = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'trials'").fetchone()
        return db.execute("SELECT count(*) FROM trials WHERE NOT failed").fetchone()[0] if has_table else 0


@contextmanager
def midway(scenario, out, *options):
    command = [HUBBUB, "sweep", scenario, *ARGUMENTS, "--out", out, *options]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        while not finished(out) and process.poll() is None:
            time.sleep(0.02)
        yield process


def assert_same_results(out, calm):
    for name in RESULTS:
        assert (out / name).read_bytes() == (calm / name).read_bytes(), name


def test_the_table_has_a_row_for_each_run_and_failures_are_told(calm):
    table = pd.read_csv(calm / "sweep.csv")
    assert list(table.columns[:4]) == ["variant", "network.range", "network.channel", "seed"]
    assert len(table) == 36 and list(table.seed[:6]) == [5, 6, 7, 8, 9, 10]
    statuses = table[table["network.range"] == 0.7].groupby("variant").status.unique().map(list).to_dict()
    assert statuses == {"'=plain": ["ok"], "rls": ["ok"], "wild": ["diverged"]}
    assert table[table["network.range"] == 0.001].failure.str.contains("connected").sum() == 18
    assert all((calm / f"curves-{axis}.png").stat().st_size > 10_000 for axis in ("updates", "time", "airtime"))


def test_rows_and_curves_are_those_of_single_runs_with_squares_averaged_before_decibels(calm, tmp_path, capsys):
    single = tmp_path / "single.toml"
    single.write_text(SCENARIO.replace("nodes = 6", 'nodes = 6\nrange = 0.7\nchannel = "ideal"'))
    table, squares = pd.read_csv(calm / "sweep.csv"), []
    for index, seed in enumerate(range(5, 11)):
        out = tmp_path / str(seed)
        hubbub(capsys, "run", single, "--seed", seed, "--out", out, "--no-report")
        summary = json.loads((out / "summary.json").read_text())
        assert (table.frames[index], table.error[index]) == (summary["frames"], pytest.approx(summary["error"]))
        final = pd.read_csv(out / "estimates.csv").query("time_s == 12")
        squares.append(((final.w1 - 1) ** 2 + (final.w2 + 1) ** 2).mean())
    point = pd.read_csv(calm / "curves.csv").query("axis == 'time_s' and x == 12").iloc[0]
    low, high = stats.t.interval(0.95, 5, np.mean(squares), stats.sem(squares))
    drawn = 10 ** (np.array([point.msd_db, point.low_db, point.high_db]) / 10)
    assert drawn == pytest.approx([np.mean(squares), max(low, 0), high])


def test_an_interrupted_sweep_resumes_and_a_killed_worker_costs_nothing(scenario, calm, tmp_path):
    with midway(scenario, tmp_path, "--workers", "1") as process:
        process.send_signal(signal.SIGINT)
    kept = finished(tmp_path)
    assert process.returncode == 1 and 0 < kept < 18
    command = [HUBBUB, "sweep", scenario, *ARGUMENTS, "--out", tmp_path, "--workers", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        workers = []
        while not workers and process.poll() is None:
            time.sleep(0.02)
            workers = [
                child for child in psutil.Process(process.pid).children() if "spawn_main" in str(child.cmdline())
            ]
        workers[0].kill()
        assert f"{kept} are done" in process.stdout.read()
    assert process.returncode == 1
    assert_same_results(tmp_path, calm)


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_tables_and_report(scenario, calm, tmp_path):
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(**settings) as cluster,
        midway(scenario, tmp_path, "--scheduler", cluster.scheduler_address) as process,
    ):
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        assert finished(tmp_path) < 18
    assert process.returncode == 1
    assert_same_results(tmp_path, calm)
    assert "Best: rls, range = 0.7, with MSD from true weights" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("algorithm.stp=1,2", 'Did you mean "step"'),
        ("network.nodes=3,many", "nodes = many"),
        ("network.nodes", "key and values"),
        ("seed=1,2", "--seeds"),
        ("network.nodes=3,3", "twice"),
        ("network.range=0.001", "connected"),
    ],
)
def test_wrong_input_is_refused_before_any_run(scenario, tmp_path, capsys, setting, words):
    status, _, message = hubbub(capsys, "sweep", scenario, "--set", setting, "--out", tmp_path / "out")
    assert status == 2 and words in message
    assert not (tmp_path / "out").exists()


def test_another_sweep_cannot_take_over_a_folder(scenario, calm, capsys):
    before = (calm / "sweep.csv").read_text()
    status, _, message = hubbub(capsys, "sweep", scenario, "--set", "network.nodes=4", "--out", calm)
    assert status == 2 and "earlier sweep" in message
    assert (calm / "sweep.csv").read_text() == before


@pytest.mark.parametrize(
    ("setting", "values"),
    [
        ("algorithm.step=.01,5", [0.01, 5]),
        ("algorithm.step=1., +.5e-1,2.e-3,0.25", [1, 0.05, 0.002, 0.25]),
        ("measurements.weights=[.5,-.25],[1.,2]", [[0.5, -0.25], [1, 2]]),
        ("measurements.missing='.5',\"1.\",v1.,.5", [".5", "1.", "v1.", 0.5]),
    ],
)
def test_a_number_needs_a_digit_on_only_one_side_of_its_point(tmp_path, setting, values):
    (tmp_path / "readings.csv").write_text("node,u,value\n" + "".join(f"{n % 2 + 1},{n},{n * n}\n" for n in range(20)))
    given = "weights = [1.0]" if "weights" in setting else 'file = "readings.csv"\nregressors = ["u"]'
    (tmp_path / "s.toml").write_text(f'network.nodes = 2\nalgorithm.name = "token-lms"\n[measurements]\n{given}')
    cells = make_design(tmp_path / "s.toml", [setting], 1).cells
    assert [value for cell in cells for value in cell.columns.values()] == values
