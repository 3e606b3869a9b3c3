"""Scenarios with [sleep], [battery] and [gateway], as a user runs and reads them."""

import json
import sqlite3

import numpy as np
import pandas as pd
import pytest

from commands import hubbub
from hubbub_host.analysis.verdict import verdict
from hubbub_host.base.errors import InputError
from hubbub_host.fleets.life import Forecast
from hubbub_host.report.page import write_report
from running import LOSSY, Run, plan_of, write_csv
from sleep.naps import radio_off_s

DAY_S = 86_400


def test_twenty_nodes_for_a_week_with_an_outage_of_all(tmp_path):
    time_s, node = (grid.ravel() for grid in np.meshgrid(np.arange(7 * 24) * 3600, np.arange(1, 21), indexing="ij"))
    value = 20 + node / 4 + 5 * np.sin(2 * np.pi * time_s / DAY_S + node / 10)
    faults = [{"at_s": 250_000, "kind": "stop", "nodes": list(range(1, 21))}]
    faults += [{"at_s": 253_200 + 47 * n, "kind": "start", "nodes": [n]} for n in range(1, 21)]
    run = Run(
        tmp_path,
        duration_s=7 * DAY_S,
        network={"kind": "geometric", "nodes": 20, "delivery": LOSSY},
        measurements={"file": write_csv(tmp_path / "r.csv", time=time_s, node=node, value=value), "time": "time"},
        sleep={},
        log={"every_ms": 300_000},
        faults=faults,
    )
    means = value.reshape(-1, 20).mean(axis=1)
    late_in_hour = run.estimates[(run.estimates.time_s % 3600 == 3300) & (run.estimates.time_s // 3600 != 70)]
    assert len(late_in_hour) == 20 * (7 * 24 - 2)
    assert max(abs(late_in_hour.estimate - means[(late_in_hour.time_s // 3600).astype(int)])) < 5e-3
    summary = run.summary
    assert summary["target"] == pytest.approx(means[-1])
    assert summary["error"] < 5e-3
    assert 0.3 / 300 < summary["awake_share"] < 0.0025
    mean_ma = 0.8 + 99.2 * summary["awake_share"]
    assert summary["life_days"] == pytest.approx(2500 / mean_ma / 24, rel=0.01)
    assert summary["charge_mah"] == pytest.approx(mean_ma * 167, rel=0.01)
    foreseen = Forecast(run.plan, np.zeros(20)).awake_s(7 * DAY_S).max() / (7 * DAY_S)
    assert 0.95 * foreseen < summary["awake_share"] < foreseen + 300 / (7 * DAY_S)  # The search after the outage.


def test_changing_readings_are_logged_once_a_cycle_after_the_exchange(tmp_path):
    time_s, node = (grid.ravel() for grid in np.meshgrid(np.arange(20) * 300, np.arange(1, 5), indexing="ij"))
    value = np.random.default_rng(1).normal(size=80)
    readings = {"file": write_csv(tmp_path / "r.csv", time=time_s, node=node, value=value), "time": "time"}
    run = Run(tmp_path, duration_s=5900, network={"nodes": 4}, measurements=readings, sleep={})
    assert np.diff(run.estimates.time_s.unique())[:-1] == pytest.approx(300, abs=5)
    later = run.estimates[run.estimates.time_s.between(900, 5800)]  # Before, readings come within a window.
    means = value.reshape(-1, 4).mean(axis=1)
    assert later.estimate.to_numpy() == pytest.approx(means[(later.time_s // 300).astype(int)], abs=1e-6)


@pytest.mark.parametrize("name", ["rl-gossip", "token-lms"])
def test_other_algorithms_reach_their_answer_window_by_window(tmp_path, name):
    measurements = {"weights": [1.0, -2.0], "rows": 30} if name == "token-lms" else {}
    network = {"kind": "grid", "nodes": 9, "delivery": LOSSY}
    run = Run(
        tmp_path, duration_s=12_000, network=network, measurements=measurements, algorithm={"name": name}, sleep={}
    )
    assert run.summary["converged_s"] is not None


def test_the_time_awake_is_that_of_the_radio_and_of_listening_on_the_cable(tmp_path, monkeypatch):
    from hubbub_sim.field import FieldStation

    switches = []

    def set_radio(station, on, set_radio=FieldStation.set_radio):
        switches.append((station._number, on, station.events.now_us / 1e6))
        set_radio(station, on)

    monkeypatch.setattr(FieldStation, "set_radio", set_radio)
    battery = {"capacity_mah": 1000, "awake_ma": 50, "send_ma": 50, "sleep_ma": 2, "wake_ms": 0}
    run = Run(tmp_path, duration_s=9100, network={"nodes": 3}, sleep={}, battery=battery)
    for node in range(3):
        own = [(on, time_s) for number, on, time_s in switches if number == node]
        awake_s = sum(-time_s if on else time_s for on, time_s in own) + 9100 * own[-1][0]
        awake_s += radio_off_s(9100, own[0][1], len(own) / 2, 1 - awake_s / 9100)
        charge = (50 * awake_s + 2 * (9100 - awake_s)) / 3600
        assert run.outcome.usage.awake_s[node] == pytest.approx(awake_s, rel=0.005)
        assert run.outcome.usage.charge_mah[node] == pytest.approx(charge, rel=0.01)


def test_a_stated_battery_without_sleep_lasts_a_day(tmp_path):
    run = Run(tmp_path, duration_s=20, network={"nodes": 3}, battery={"capacity_mah": 2400})
    assert run.summary["life_days"] == pytest.approx(1, rel=0.01)


def test_a_gateway_comes_and_goes_and_its_traffic_is_counted_apart(tmp_path):
    visits = [{"at_s": 30, "for_s": 22, "order": "start"}, {"at_s": 90, "for_s": 22, "order": "stop"}]
    run = Run(
        tmp_path,
        duration_s=150,
        network={"kind": "line", "nodes": 5},
        measurements={"values": [10.0, 20.0, 30.0, 40.0, 100.0]},
        gateway={"near": [5], "held": True, "visits": visits},
    )
    with sqlite3.connect(run.folder / "run.sqlite") as db:
        frames = pd.read_sql("SELECT time_s, payload FROM frames", db)
        statuses = db.execute("SELECT node, detail FROM events WHERE kind = 'status' AND time_s > 100").fetchall()
    kinds = frames.payload.map(lambda payload: payload[1])
    assert 30 <= frames.time_s[kinds > 7].min() < frames.time_s[kinds > 7].max() <= 92
    relayed_s = frames.time_s[kinds.between(5, 7)]
    assert (relayed_s.between(30, 58) | relayed_s.between(90, 118)).all()
    summary = run.summary
    assert (summary["algorithm_frames"], summary["beacon_frames"]) == (sum(kinds > 7), sum(kinds == 4))
    assert 0 < summary["gateway_frames"] - len(relayed_s) < len(relayed_s)  # The rest are the gateway's own.
    said = {node: json.loads(detail) for node, detail in statuses}
    assert [said[node]["hops"] for node in range(5)] == [5, 4, 3, 2, 1]
    assert [said[node]["estimate"][0] for node in range(5)] == pytest.approx([40] * 5)
    assert any("counted apart" in line for line in verdict(run.outcome))
    write_report(tmp_path / "report.html", [run.outcome])
    assert "The gateway heard from 5 of 5 nodes." in (tmp_path / "report.html").read_text()


def test_the_command_tells_of_the_battery_before_and_after(tmp_path, capsys):
    (tmp_path / "s.toml").write_text("[network]\nnodes = 4\n[measurements]\ndrift = 0.001\n[sleep]\n")
    status, output, _ = hubbub(capsys, "run", tmp_path / "s.toml", "--out", tmp_path / "out")
    assert status == 0
    assert "The battery outlasts the run" in output
    assert "runs out first" in output
    page = (tmp_path / "out" / "report.html").read_text()
    assert "Days of life" in page
    assert "Wake windows" in page


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"sleep": {"every_s": 5}}, "at most half of every_s"),
        ({"sleep": {"every_s": 3600, "awake_s": 1}}, "Make awake_s 4.7 or more"),
        ({"gateway": {"near": ["shed"]}}, "node shed is not in the network"),
        ({"gateway": {"visits": [{"at_s": 700}]}}, "gateway.visits.1.at_s"),
    ],
)
def test_wrong_tables_are_refused(tmp_path, tables, words):
    with pytest.raises(InputError, match=words):
        Run(tmp_path, **tables)
    assert not list(tmp_path.glob("*/run.sqlite"))


def test_a_run_without_these_tables_has_no_field_layer(tmp_path):
    assert "field" not in plan_of(tmp_path).configs[0]
