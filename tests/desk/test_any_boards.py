"""These run on ten virtual boards or, given ports, on real ones: HUBBUB_TEST_PORTS="/dev/ttyUSB0 /dev/ttyUSB1"."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import numpy as np
import pandas as pd
import pytest

from cases import CASES
from commands import hubbub
from desk.stories import Logbook, Story, averaging
from hubbub_host.boards.flash import ensure_firmware
from hubbub_host.virtual.boards import VirtualBoards
from pages import figures_of, table_of
from running import plan_of, write_csv

WEIGHTS = [2.0, -1.0, 0.5]


@pytest.fixture(scope="module")
def ports(real_ports, micropythons):
    if real_ports:
        assert len(real_ports) >= 2, "these tests need two boards or more"
        ensure_firmware(real_ports)
        yield real_ports
    else:
        with VirtualBoards(10, drift_ppm=40) as boards:
            ensure_firmware(boards.ports)
            yield boards.ports


def options(ports):
    return [word for port in ports for word in ("--port", port)]


def run_both_ways(capsys, folder, ports, scenario):
    """The summary and the last estimates, on the boards and then in the emulator."""
    (folder / "lab.toml").write_text(scenario)
    for target, more in (("boards", options(ports)), ("sim", ["--no-report"])):
        status, _, errors = hubbub(capsys, "run", folder / "lab.toml", "--on", target, "--out", folder / target, *more)
        assert status == 0, errors
        estimates = pd.read_csv(folder / target / "estimates.csv")
        last = estimates[estimates.time_s == estimates.time_s.max()].drop(columns=["time_s", "node"]).to_numpy()
        summary = json.loads((folder / target / "summary.json").read_text())
        assert (len(last), summary["log_gaps"]) == (len(ports), 0)
        yield summary, last
    page = (folder / "boards" / "report.html").read_text(encoding="utf-8")
    assert {"Estimates", "Readings", "Error", "Network", "Delivery", "Traffic"} <= figures_of(page)
    assert "boards ·" in page and len(table_of(page, "Each node at the end")) == len(ports)


@pytest.mark.parametrize(("name", "within"), [("pull-gossip", 0.25), ("rl-gossip", 0.001)])
def test_gossip_agrees_with_the_emulator(capsys, tmp_path, ports, name, within):
    values = np.random.default_rng(1).uniform(0, 1, len(ports)).round(3).tolist()
    scenario = f"""duration_s = 6
        network = {{kind = "complete", nodes = {len(ports)}, delivery = 0.8}}
        measurements = {{values = {values}}}
        algorithm = {{name = "{name}", period_ms = 100}}"""
    (summary, last), (emulated, emulated_last) = run_both_ways(capsys, tmp_path, ports, scenario)
    assert summary["target"] == pytest.approx(np.mean(values)) == emulated["target"]
    assert np.abs(last - np.mean(values)).max() < within
    assert np.abs(emulated_last - np.mean(values)).max() < within
    assert summary["frames"] == pytest.approx(emulated["frames"], rel=0.3)

    log = Logbook(sqlite3.connect(tmp_path / "boards" / "run.sqlite"))
    assert log.rows("SELECT DISTINCT attempts, acks FROM frames") == [(None, None)]
    assert [time_s for (time_s,) in log.rows("SELECT DISTINCT time_s FROM estimates ORDER BY 1")] == [*range(1, 7)]
    assert log.one("SELECT count(*) FROM receptions WHERE payload IS NULL OR rssi NOT BETWEEN -110 AND 0") == 0
    assert log.one("SELECT sum(heard) FROM links") == log.one("SELECT count(*) FROM receptions")
    flights_s = log.rows("SELECT r.time_s - f.time_s FROM receptions r JOIN frames f USING (payload)")
    assert -0.005 < np.median(flights_s) < 0.1


def test_a_token_fits_what_numpy_and_the_emulator_fit(capsys, tmp_path, ports):
    rng = np.random.default_rng(2)
    u = rng.normal(size=(300 * len(ports), 3))
    value = u @ WEIGHTS + rng.normal(0, 0.1, len(u))
    node = np.arange(len(u)) % len(ports) + 1
    write_csv(tmp_path / "rows.csv", node=node, value=value, a=u[:, 0], b=u[:, 1], c=u[:, 2])
    scenario = f"""duration_s = 9
        network = {{kind = "complete", nodes = {len(ports)}, delivery = 0.8}}
        measurements = {{file = "rows.csv", regressors = ["a", "b", "c"]}}
        algorithm = {{name = "token-lms"}}"""
    for summary, last in run_both_ways(capsys, tmp_path, ports, scenario):
        assert summary["tokens"] == 1
        assert np.abs(last - np.linalg.lstsq(u, value)[0]).max() < 0.02
    weights = table_of((tmp_path / "boards" / "report.html").read_text(encoding="utf-8"), "What was computed")
    assert [float(row["Median"]) for row in weights] == pytest.approx(np.linalg.lstsq(u, value)[0], abs=0.02)


def test_every_algorithm_runs_on_a_pair_of_boards(tmp_path, ports):
    pairs = Queue()
    for first in range(0, len(ports) - 1, 2):
        pairs.put(ports[first : first + 2])

    def tell(story):
        yield lambda: story.one("SELECT count(DISTINCT receiver) FROM receptions") == 2
        yield lambda: story.one("SELECT count(DISTINCT node) FROM estimates") == 2
        yield story.reached(story.runner.time_s + 0.6)

    def play(label):
        algorithm, measurements = CASES[label]
        if not isinstance(reference := algorithm.get("reference", ""), str):
            algorithm = algorithm | {"reference": [1, 2] if isinstance(reference, list) else 2}
        algorithm = algorithm | {"period_ms": min(algorithm.get("period_ms", 20), 50)}
        tables = {"network": {"kind": "line", "nodes": 2}, "measurements": measurements, "algorithm": algorithm}
        pair = pairs.get()
        try:
            story = Story(tmp_path, pair, tell, **tables)
        finally:
            pairs.put(pair)
        assert not story.events("crash") + story.events("reset"), label
        assert [(counts["forged"], counts["malformed"]) for counts in story.events("counts")] == [(0, 0)] * 2, label

    with ThreadPoolExecutor(len(ports) // 2) as pool:
        assert len(list(pool.map(play, CASES))) >= 9


def test_fleets_that_share_a_scenario_and_a_channel_each_get_their_own_answer(tmp_path, ports):
    if len(ports) < 4:
        pytest.skip("two fleets need four boards")
    fleets = [ports[first : first + 2] for first in range(0, min(len(ports), 6) - 1, 2)]
    tables = averaging([0, 100])
    assert plan_of(tmp_path, **tables).configs == plan_of(tmp_path, **tables).configs
    agreeing = set()

    def play(index):
        def tell(story):
            story.runner.set_reading(0, 10.0 * index)
            yield story.agreed(50 + 5 * index)
            agreeing.add(index)
            yield lambda: len(agreeing) == len(fleets)
            yield story.agreed(50 + 5 * index)

        return Story(tmp_path, fleets[index], tell, **tables)

    with ThreadPoolExecutor(len(fleets)) as pool:
        for index, story in enumerate(pool.map(play, range(len(fleets)))):
            assert story.summary["target"] == 50 + 5 * index
            assert story.summary["error"] < 1e-3
            assert [counts["foreign"] + counts["forged"] > 0 for counts in story.events("counts")] == [True, True]
            assert story.one("SELECT count(*) FROM receptions WHERE payload IS NULL") == 0


def test_the_doctor_passes_healthy_boards(capsys, ports, real_ports):
    examined = ports if real_ports else ports[:3]
    status, output, _ = hubbub(capsys, "doctor", *options(examined))
    assert status == 0, output
    assert output.count(f"hears {len(examined) - 1} of {len(examined) - 1} boards") == len(examined)
    assert output.count("token-lms") == output.count("AES-CCM are right") == len(examined)
