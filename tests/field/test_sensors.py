"""All that a sensor gives reaches the export, and what it no longer gives leaves the answer."""

import itertools
import math
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hubbub
from commands import hubbub as command
from field.test_emulated import EXAMPLES, collected, outage, rehearsal_of, table
from hubbub_host.analysis.causes import causes
from hubbub_host.analysis.exports import export_estimates, export_samples
from hubbub_host.base.digits import as_read
from hubbub_host.base.errors import InputError
from hubbub_host.field.merge.boots import Boot
from hubbub_host.field.merge.cycles import tie_by_estimates
from hubbub_host.field.merge.stuck import find_stuck
from hubbub_host.field.package import Package
from hubbub_host.replay.replaying import replay_run
from hubbub_host.replay.scenario import write_scenario
from hubbub_host.report.results import write_results
from hubbub_host.runlog.log import open_log
from hubbub_node.core.records import ESTIMATE
from hubbub_node.field.sampler import Sampler
from running import plan_of

RANGES = {"celsius": [-40, 125], "humidity": [0, 100]}
SENSOR = {"file": "sensor.py", "ranges": RANGES, "every_ms": 1000}
BOTH = {"value": ["celsius", "humidity"]}
DAY_S = 86_400


def exported(folder, export=export_samples, **options):
    with open_log(folder / "run") as log:
        export(log, folder / "export.csv")
    return pd.read_csv(folder / "export.csv", **options)


def package_of(folder, **tables):
    (folder / "sensor.py").write_text("def read(): ...")
    return Package(plan_of(folder, **tables))


@pytest.fixture(scope="module")
def of_both(tmp_path_factory):
    return package_of(tmp_path_factory.mktemp("both"), measurements=BOTH, sensor=SENSOR).plan


@given(st.lists(st.tuples(*(st.none() | st.floats(low, high, width=32) for low, high in RANGES.values())), max_size=14))
def test_each_quantity_is_its_latest_of_the_last_three_reads(of_both, reads):
    scaling, source = of_both.setup.scaling, of_both.configs[0]["source"]
    sampler = Sampler(source, (dict(zip(RANGES, read, strict=True)) for read in reads).__next__)
    row = scaling.encode(np.empty((1, 0)), np.full((1, 2), np.nan))[0]
    for count in range(1, len(reads) + 1):
        row = sampler.sample() or row
        columns = zip(*reads[:count][-3:][::-1], strict=True)
        latest = [next((value for value in column if value is not None), np.nan) for column in columns]
        assert np.abs(scaling.encode(np.empty((1, 0)), np.array([latest]))[0] - np.array(row)).max() <= 2


@given(st.integers(-999_999, 999_999), st.integers(0, 8), st.integers(-1, 1))
def test_six_digits_survive_a_boards_floats_and_their_rounding(number, decimals, last_bits):
    value = np.float32(number / 10**decimals)
    value = np.nextafter(value, np.float32(last_bits * np.inf)) if last_bits and number else value
    near = abs(float(value) - number / 10**decimals) <= 2**-23 * abs(value)
    assert as_read(value) == number / 10**decimals or not near


def test_digits_of_counts_of_calibrated_values_and_of_none():
    tmp36 = np.float32(0.501) * np.float32(100) - np.float32(50)
    assert (as_read(tmp36, -50), as_read(np.float32(12_345_678)), as_read(20.001144409179688)) == (
        0.1,
        12_345_678,
        20.00114,
    )
    assert np.isnan(as_read(np.nan)) and as_read(np.float32(101_325.2)) == 101_325.2


def greenhouse(node, second):
    """Node 1 loses one column, node 2 its whole sensor, and node 3's thermometer sticks."""
    if node == 2 and second >= 10:
        raise OSError("no answer")
    reading = {"celsius": round(20 + node + 0.01 * second, 2), "humidity": 50.5 + node, "status": "ok", "node": 7}
    reading |= {"humidity": 180} if node == 1 and second >= 5 else {"celsius": 30.25} if node == 3 else {}
    return reading | ({"=lux": 1200.5 + second} if second >= 3 else {})


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    folder = tmp_path_factory.mktemp("story")
    sensor = SENSOR | {"battery_pin": 35, "calibration": {"1": {"celsius": {"offset": -0.4}}}}
    tables = {"measurements": BOTH, "sensor": sensor, "algorithm": {"statistics": ["mean", "max", "count"]}}
    rehearsal = rehearsal_of(folder, duration_s=30, network={"kind": "line", "nodes": 4}, **tables)
    rehearsal.read_sensor = lambda node: greenhouse(node, round(rehearsal.time_s))
    collected(folder, rehearsal)
    return folder


def test_the_export_has_every_column_as_the_sensor_gave_it(story):
    samples = exported(story, dtype=str).fillna("")
    columns = ["celsius", "humidity", "battery_v", "sensor_node", "'=lux"]
    assert samples.columns.tolist() == ["time_s", "node", *columns, "clock"]
    assert samples.groupby("node").size().tolist() == [31] * 4
    for time_s, name, *cells, _ in samples.itertuples(index=False):
        node, second = int(name) - 1, round(float(time_s))
        celsius = 30.25 if node == 3 else round(20 + node + 0.01 * second - 0.4 * (node == 0), 2)
        humidity, lux = "" if node == 1 and second >= 5 else 50.5 + node, 1200.5 + second if second >= 3 else ""
        expected = ["", "", 3.7, "", ""] if node == 2 and second >= 10 else [celsius, humidity, 3.7, 7.0, lux]
        assert cells == list(map(str, expected))


@pytest.mark.parametrize("export", [export_samples, export_estimates])
def test_exported_times_say_that_they_are_utc_and_values_have_a_boards_digits(story, export):
    rows = exported(story, export, dtype=str)
    moment = datetime.fromisoformat(rows.clock[5]) - timedelta(seconds=float(rows.time_s[5]))
    assert moment.utcoffset() == timedelta(0) and abs(moment - datetime.now(UTC)) < timedelta(hours=1)
    assert rows.iloc[:, 2:4].stack().dropna().str.len().max() <= 8


def test_each_quantity_is_of_the_nodes_that_still_read_it(story):
    final = table(story, "estimates").groupby("node").last()
    assert len(final) == 4
    for name, values in {"celsius": [19.89, 21.29, 30.25], "humidity": [50.5, 53.5]}.items():
        for statistic, function in {"mean": np.mean, "max": max, "count": len}.items():
            assert final[f"{name}_{statistic}"].tolist() == pytest.approx([function(values)] * 4, abs=0.021)
    assert not replay_run(story / "run", story / "again").differences


def test_the_runs_scenario_lets_the_same_readings_expire(story):
    again = hubbub.load(write_scenario(story / "run", story / "scenario")).run(out=story / "rerun")
    assert again.summary["target"] == pytest.approx(hubbub.open_run(story / "run").summary["target"])
    assert "only relaying: node 3." in again.verdict and "only relaying that: node 2." in again.verdict


def test_silent_and_stuck_sensors_are_named(story):
    verdict = hubbub.open_run(story / "run").verdict
    assert "3 of 4 nodes" in verdict and "only relaying: node 3." in verdict
    assert "Without a reading of humidity at the end, and so only relaying that: node 2." in verdict
    assert "Likely stuck at the end, with one celsius while the others' moved: node 4." in verdict
    found = {cause.title: cause.text for cause in causes(write_results(story / "run", report=False))}
    assert "Node 4 read celsius as 30.25 every time" in found["Stuck sensors"]
    assert "21 reads failed, the last with OSError: no answer" in found["Silent sensors"]
    assert "humidity is 180.0, outside its range" in found["Silent sensors"]


@pytest.mark.parametrize("algorithm", ["average", "flooding", "push-sum", "flow-updating", "rl-gossip"])
def test_a_reading_does_not_outlive_a_reset(tmp_path, algorithm):
    """The sensor gives its last sample just before, so it has not missed three."""
    tables = {"measurements": {"value": "celsius"}, "algorithm": {"name": algorithm, "period_ms": 200}}
    tables |= {"sensor": SENSOR | {"every_ms": 20_000}, "faults": [{"at_s": 8, "kind": "reboot", "nodes": [2]}]}
    rehearsal = rehearsal_of(tmp_path, duration_s=32, network={"kind": "line", "nodes": 3}, **tables)
    rehearsal.read_sensor = lambda node: [20, None if rehearsal.time_s > 5 else 45, 22][node]
    _, summary = collected(tmp_path, rehearsal)
    estimates = table(tmp_path, "estimates").query("node != 1").groupby("time_s").estimate.max()
    assert estimates[7] > 25 and estimates.loc[28:].tolist() == pytest.approx([21] * 5, abs=0.002)
    assert summary["target"] == 21 and summary["converged_s"]
    assert exported(tmp_path).query("node == 2").celsius.tolist() == [45]


def test_a_fit_takes_no_row_that_lacks_a_column_but_the_rest_is_logged(tmp_path):
    tables = {"measurements": {"value": "humidity", "regressors": ["celsius"]}, "algorithm": {"name": "token-rls"}}
    rehearsal = rehearsal_of(
        tmp_path, duration_s=12, network={"nodes": 2}, sensor=SENSOR, faults=outage(6.5, 7.5, [2]), **tables
    )
    counter = itertools.count(10)
    rehearsal.read_sensor = lambda _: {
        "celsius": (count := next(counter)),
        "humidity": 2 * count if count % 3 else None,
    }
    collected(tmp_path, rehearsal)
    samples, rows = exported(tmp_path), table(tmp_path, "samples")
    assert samples.columns[2:4].tolist() == ["humidity", "celsius"]
    assert samples.humidity.isna().tolist() == (samples.celsius % 3 == 0).tolist()
    assert sorted(rows.u1) == sorted(samples.dropna().celsius) and len(rows) < len(samples)
    assert not replay_run(tmp_path / "run", tmp_path / "again").differences


def test_each_boot_tells_of_its_own_calibration_and_interval(tmp_path):
    tables = {"measurements": {"value": "celsius"}, "faults": [{"at_s": 5.5, "kind": "reboot", "nodes": [1]}]}
    rehearsal = rehearsal_of(tmp_path, duration_s=12, network={"nodes": 2}, sensor=SENSOR, **tables)
    apply, source = rehearsal._apply, rehearsal.configs[0]["source"]
    changed = source | {
        "every_ms": 3000,
        "columns": [["celsius", 1, 0.3, *source["columns"][0][3:]], source["columns"][1]],
    }
    rehearsal._apply = lambda *fault: (rehearsal.configs[0].update(source=changed), apply(*fault))
    rehearsal.read_sensor = lambda _: {"celsius": 21.1, "humidity": 50}
    collected(tmp_path, rehearsal)
    samples = exported(tmp_path).query("node == 1")
    assert samples.celsius.tolist() == np.where(samples.time_s < 5.4, 21.1, 21.4).tolist()
    (event,) = hubbub.open_run(tmp_path / "run").events("sensor_changed")
    assert (event.node, event.detail) == ("1", {"celsius_offset": 0.3, "every_ms": 3000})


@pytest.mark.parametrize(
    ("others", "own", "found"),
    [
        (range(40), [5] * 40, [(0, None)]),
        (range(40), [*range(10), *[50] * 20, *range(10)], [(10, 30)]),
        (range(40), [*range(31), *[50] * 9], []),  # Too short to tell.
        ([20, 21] * 20, [20] * 40, []),  # A coarse sensor in a still room.
        ([*range(20), *[0] * 20], [*range(20), *[0] * 20], []),  # Light, at night.
    ],
)
def test_a_sensor_is_stuck_only_if_the_others_move(others, own, found):
    values = np.column_stack([own, others, others]).ravel().astype(float)
    stuck = find_stuck(np.repeat(np.arange(40.0), 3), np.tile(np.arange(3), 40), values)
    assert [(one.node, one.from_s, one.until_s) for one in stuck] == [(0, *span) for span in found]


def test_a_seasons_log_holds_every_sample_and_lasts_a_quarter_longer(tmp_path):
    """A 40th of the season in a 40th of the log, with more columns than it has room for."""
    tables = {"measurements": BOTH, "sensor": SENSOR | {"every_ms": 300_000, "battery_pin": 35}}
    tables |= {"algorithm": {"statistics": ["mean", "min", "max"]}, "sleep": {"every_s": 300}, "network": {"nodes": 1}}
    rehearsal = rehearsal_of(tmp_path, duration_s=4.5 * DAY_S, field={"log_kb": 35}, **tables)
    rehearsal._plan.problem.duration_s *= 1.25
    rehearsal.read_sensor = lambda _: {"celsius": 21.5, "humidity": 60, "lux": 5, "pascal": 99_000}
    collected(tmp_path, rehearsal)
    samples, note = exported(tmp_path), rehearsal._package.budget.note_on_spare(["battery_v", "lux", "pascal"])
    assert len(samples.humidity.dropna()) == pytest.approx(1.25 * 4.5 * 288, rel=0.006)
    assert not (table(tmp_path, "events").kind == "log_gap").any()
    gap = len(samples) / len(samples.pascal.dropna())
    assert f"only in one sample of {math.ceil(gap)}" in note


def test_clocks_that_swing_between_a_seasons_contacts_are_tied_by_their_estimates():
    true_s, boots = np.arange(7200, 3 * DAY_S, 7200), []
    for node in range(5):
        swing_s = 15 * np.sin(node + 2 * np.pi * true_s / DAY_S) + (1000 if node == 4 else 0)  # The last is cut off.
        records = [(round(1000 * own_s), ESTIMATE.kind, b"") for own_s in true_s + swing_s]
        knots_ms = np.array([0, 3000.0 * DAY_S])
        boots.append(Boot(node, 1, node, records, last_ms=3000 * DAY_S, knots_ms=knots_ms, offsets_ms=np.zeros(2)))
    tie_by_estimates(boots, {"contact_ms": 130_000_000, "estimate_ms": 7_200_000}, 0.005)
    *together, alone = (boot.time_s([record[0] for record in boot.records]) for boot in boots)
    assert np.ptp(together, axis=0).max() < 0.002 and np.abs(together - true_s).max() <= 15
    assert alone == pytest.approx(true_s + swing_s, abs=0.001)
    assert all((boot.from_s, boot.to_s) == (0, 3 * DAY_S) for boot in boots)


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"sensor": {"pin": 34, "ranges": RANGES}, "measurements": BOTH}, "one pin gives one column"),
        ({"sensor": SENSOR, "measurements": {"value": ["celsius", "lux"]}}, "the column lux has no range"),
        ({"sensor": {"pin": 34, "battery_pin": 34}}, "the sensor is on that pin"),
        ({"sensor": {"pin": 34, "battery_divider": 3}}, "no pin measures the battery"),
        ({"sensor": {"pin": 34, "ranges": {"t": [0, 1e60]}}}, "32-bit floats"),
        ({"sensor": SENSOR | {"ranges": {"battery_v": [0, 5]}, "battery_pin": 35}}, "which the sensor has too"),
        ({"duration_s": 30 * DAY_S, "field": {"log_kb": 32}}, "cannot last so long"),
    ],
)
def test_wrong_keys_are_refused(tmp_path, tables, words):
    with pytest.raises(InputError, match=words):
        package_of(tmp_path, **tables)


def test_the_examples_season_is_deployed_and_its_board_logs_every_column(capsys, box):
    box(1, adc_uv={35: 1_950_000})
    text = (EXAMPLES / "greenhouse.toml").read_text().replace("604_800", str(180 * DAY_S))
    Path("season.toml").write_text(text.replace("[sensor]", "[sensor]\nbattery_pin = 35"))
    Path("sht31.py").write_text("def read():\n    return {'celsius': 21.37, 'humidity': 55.1, 'lux': 0.1 * 3, 5: 1}\n")
    status, output, errors = command(capsys, "deploy", "season.toml")
    assert status == 0, output + errors
    assert "reads celsius 21.37, humidity 55.1, battery_v 3.9, lux 0.3; its log has room" in " ".join(output.split())


FAILING = """
import machine
count = 0
def read():
    global count
    count += 1
    celsius = 21.37 if machine.unique_id().hex() == "SOUND" else 45 if count == 1 else None
    return {"celsius": celsius, "humidity": 55.1, "count": count}
"""


def test_a_board_whose_thermometer_read_once_is_left_out_and_its_other_columns_are_kept(capsys, box):
    Path("sensor.py").write_text(FAILING.replace("SOUND", box(2)[0].mac.replace(":", "")))
    Path("two.toml").write_text(
        "network.nodes = 2\nmeasurements.value = 'celsius'\nalgorithm.period_ms = 100\nlog.every_ms = 250\n"
        "[sensor]\nfile = 'sensor.py'\nevery_ms = 200\nranges = { celsius = [-40, 125], humidity = [0, 100] }\n"
    )
    assert command(capsys, "deploy", "two.toml")[0] == 0
    time.sleep(4)
    status, output, errors = command(capsys, "collect", "--out", "run", "--no-report")
    assert status == 0 and "the mean of 1 of 2 nodes" in " ".join(output.split()), output + errors
    assert hubbub.open_run("run").final == pytest.approx([21.37] * 2, abs=1e-4)
    samples = exported(Path(), dtype={"celsius": str, "humidity": str})
    assert (set(samples.celsius.dropna()), set(samples.humidity)) == ({"21.37", "45.0"}, {"55.1"})
    assert all(own.tolist() == list(range(1, len(own) + 1)) for _, own in samples.groupby("node")["count"])
    assert not replay_run(Path("run"), Path("again")).differences
