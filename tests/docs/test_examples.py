"""Each example, at its full length. Expected values are worked out here."""

import sqlite3
import statistics
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import hubbub
from docs.pages import ROOT
from hubbub_host.analysis.causes import causes
from hubbub_host.runlog.log import open_log

EXAMPLES = ROOT / "examples"
SCENARIOS = sorted(path.relative_to(EXAMPLES).as_posix() for path in EXAMPLES.rglob("*.toml"))


def check_partition(result, values):
    assert result.at(105) == pytest.approx([np.mean(values[:8])] * 8 + [np.mean(values[8:])] * 8, abs=0.01)
    assert result.at(165) == pytest.approx([np.mean(values)] * 16, abs=0.03)
    assert result.final[:15] == pytest.approx([np.mean(values[:15])] * 15, abs=0.02)


def check_tracking(result, values):
    for time_s, weights in ((29, [1, -1]), (59, [2, 0]), (90, [0.5, 1.5])):
        assert np.abs(result.at(time_s) - weights).max() < 0.1


def check_sensors(result, values):
    """One of 25 sensors is stuck at 85, and later one has drifted for 230 s at its last reading."""
    for time_s, true, error in ((119, 18.4, 0), (299, 19, (85 - 19) / 25), (600, 20, 5 * 230 / 60 / 25)):
        assert result.at(time_s) == pytest.approx([true + error] * 25, abs=0.12)
    assert result.summary["truth"] == pytest.approx(20 - 0.3 / 24) and result.verdict.startswith("Agreed on")


def check_fans(result, values):
    """27 + 3 sin(2 pi t / 300) is above 28 from 16 s to 134 s. It is read every 10 s."""
    with open_log(result.folder) as log:
        changes = [(event.node, event.time_s, event.detail["pins"]["fan"]) for event in log.events.of("output")]
    for node, expected_s in ((0, [20, 140, 320, 440]), (8, [20, 140, 320, 330, 390, 440])):
        times_s, levels = np.array([change[1:] for change in changes if change[0] == node]).T
        assert times_s[1:][np.diff(levels) != 0] - expected_s == pytest.approx([6] * len(expected_s), abs=6)


def check_starter(result, values):
    assert result.final == pytest.approx(samples_of(result).groupby("node").value.last().tolist(), abs=1e-3)


def check_crowded_room(result, values):
    assert "A saturated channel" in [cause.title for cause in causes(result._outcome)]


def check_rooms(result, values):
    last = pd.read_csv(EXAMPLES / "own-data" / "readings.csv").groupby("room").temperature.last()
    assert result.final == pytest.approx([last.mean()] * 5, abs=0.01)


def samples_of(result):
    with closing(sqlite3.connect(result.folder / "run.sqlite")) as db:
        return pd.read_sql("SELECT * FROM samples", db)


def check_converged(result, values):
    readings = samples_of(result).value
    assert result.final == pytest.approx([readings.mean()] * len(readings), abs=1e-3 * np.ptp(readings))
    assert result.summary["converged_s"] is not None


def check_sleeping(result, values):
    """Readings change between windows, so the nodes have the mean of those of the last window."""
    samples = samples_of(result)
    means = samples.groupby("time_s").value.mean().iloc[-3:]
    assert samples.groupby("time_s").size().iloc[-3:].tolist() == [20] * 3
    assert np.abs(result.final - means.to_numpy()[:, None]).max(axis=1).min() < 1e-3 * np.ptp(samples.value)


def check_greenhouse(result, values):
    rounds = samples_of(result).groupby("time_s")
    answers = rounds[["value", "value2"]].agg(["mean", "min", "max"]).to_numpy()[-3:]
    assert np.abs(np.asarray(result.final) - answers[:, None]).max(axis=(1, 2)).min() < 1e-3


def check_statistics(result, values):
    last = pd.read_csv(EXAMPLES / "statistics" / "hall.csv").groupby("node")[["celsius", "humidity"]].last()
    expected = last.agg(["mean", "median", "max", "count"]).to_numpy().T.ravel()
    assert result.final == pytest.approx(np.tile(expected, (9, 1)), abs=1e-3)


def check_kalman(result, values):
    assert result.final == pytest.approx(np.tile([20 + 3 * 2, 3 / 60], (12, 1)), abs=0.3)


def check_liars(result, values):
    honest = np.delete(result.final, [result.index(3), result.index(8)])
    assert np.ptp(honest) < 1e-3 and min(values) <= honest.mean() <= max(values)


def check_ridge(result, values):
    rows = samples_of(result)
    u = rows[["u1", "u2", "u3"]].to_numpy()
    weights = np.linalg.solve(u.T @ u + 0.5 * len(u) * np.eye(3), u.T @ rows.value)
    assert result.final == pytest.approx(np.tile(weights, (8, 1)), abs=1e-4)


def check_true_weights(*weights):
    def check(result, values):
        assert np.abs(result.final - weights).max() < 0.1

    return check


def check_each_has(function):
    def check(result, values):
        assert result.final == pytest.approx([function(values)] * len(values), abs=1e-3)

    return check


CHECKS = {
    "average.toml": check_converged,
    "walking.toml": check_converged,
    "race.toml": check_converged,
    "week.toml": check_sleeping,
    "field/greenhouse.toml": check_greenhouse,  # The emulator makes up its sensors' readings.
    "walks.toml": check_true_weights(*[0.45] * 5),
    "float-lms/lms.toml": check_true_weights(1, -0.5, 0.25, 2),
    "gradient-tracking/ridge.toml": check_ridge,
    "statistics/hall.toml": check_statistics,
    "kalman/kalman.toml": check_kalman,
    "w-msr/liars.toml": check_liars,
    "partition.toml": check_partition,
    "sensors.toml": check_sensors,
    "fan/fan.toml": check_fans,
    "lab/lab.toml": check_starter,
    "lab/boards.toml": check_starter,
    "tracking.toml": check_tracking,
    "crowded-room.toml": check_crowded_room,
    "own-data/rooms.toml": check_rooms,
    "consensus/ring.toml": check_each_has(statistics.mean),
    "desk.toml": check_each_has(statistics.mean),
    "max-consensus/max.toml": check_each_has(max),
    "median/median.toml": check_each_has(statistics.median),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_an_example_shows_what_it_says(name):
    scenario = hubbub.load(EXAMPLES / name)
    keys = scenario.keys
    if "sleep" in keys:
        scenario = scenario.replace(duration_s=6 * keys["sleep"]["every_s"], faults=None, field=None)
    result = scenario.run()
    assert result.summary["finished"] and result.summary["error"] is not None
    CHECKS[name](result, keys.get("measurements", {}).get("values"))


def test_each_example_is_listed():
    listing = (EXAMPLES / "README.md").read_text(encoding="utf-8")
    assert [name for name in SCENARIOS if f"({name.split('/')[0]}" not in listing] == []
    assert set(CHECKS) == set(SCENARIOS)
