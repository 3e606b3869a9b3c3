"""Deployments in the emulator, which knows the true times and readings."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cases import CASES
from commands import hubbub
from field_week import measure, week
from hubbub_host.analysis.causes import causes
from hubbub_host.analysis.links import LinkStats
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.verdict import cautions, verdict
from hubbub_host.base.errors import InputError
from hubbub_host.field.merge.merging import merge
from hubbub_host.field.merge.moments import Restarts, last_whole_moment
from hubbub_host.field.package import Package
from hubbub_host.field.rehearsal import Rehearsal
from hubbub_host.replay.replaying import replay_run
from hubbub_host.report.results import write_results
from hubbub_host.runlog.log import open_log
from hubbub_host.scenario.link_changes import LinkChanges
from hubbub_node.field.sampler import Sampler
from hubbub_node.maths.fixed import LIMIT
from pages import words_of
from running import plan_of, write_csv

EXAMPLES = Path(__file__).parents[2] / "examples" / "field"
RANGES = {"celsius": [-40, 125], "pascal": [30_000, 110_000], "humidity": [0, 100]}
FIT = {"value": "humidity", "regressors": ["celsius", "pascal"], "intercept": True}


def rehearsal_of(folder, **tables):
    (folder / "sensor.py").write_text("def read(): ...")
    plan = plan_of(folder, **tables)
    return Rehearsal(plan, Package(plan), folder / "deployments")


def collected(folder, rehearsal):
    merged = merge(rehearsal.run(), folder / "run", whole=True)
    return merged, write_results(folder / "run", report=False).summary()


def table(folder, name):
    with open_log(folder / "run") as log:
        return pd.read_sql(f"SELECT * FROM {name}", log.db)


def outage(from_s, to_s, nodes):
    return [{"at_s": from_s, "kind": "stop", "nodes": nodes}, {"at_s": to_s, "kind": "start", "nodes": nodes}]


def test_drifting_clocks_are_aligned_across_an_outage_of_all(tmp_path):
    measured = measure(week(0.06, sleep=False, outage=True), tmp_path)
    assert measured.apart_ms < 5
    assert measured.summary["target"] == pytest.approx(measured.true_mean, abs=1e-5)
    assert measured.summary["error_over_spread"] < 1e-3
    assert measured.summary["log_gaps"] == 20


def test_a_log_that_is_budgeted_for_a_sleeping_day_lasts_it(tmp_path):
    tables = week(0.5, sleep=True, outage=True)
    measured = measure(tables | {"field": {"log_kb": 100}}, tmp_path)
    assert measured.largest_log_bytes < 100_000
    assert measured.summary["finished"]
    assert measured.summary["error_over_spread"] < 1e-3
    assert measured.summary["log_gaps"] == 20
    assert measured.summary["target"] == pytest.approx(measured.true_mean, abs=1e-5)


@pytest.mark.parametrize(
    ("case", "unheard"),
    [("mute", [2]), ("mute later", [2]), ("rehearsed", []), ("uncollected", []), ("weak", []), ("deaf", [])],
)
def test_collected_logs_show_a_board_that_nobody_hears(tmp_path, case, unheard):
    network = {"kind": "line", "nodes": 4, "delivery": 0.3 if case == "weak" else 1.0}
    rehearsal = rehearsal_of(tmp_path, duration_s=1000 if case == "weak" else 200, network=network)
    lost = {"weak": [], "deaf": [(0, 1), (2, 1)], "uncollected": [(2, 1)]}.get(case, [(2, 1), (2, 3)])
    rehearsal._plan.problem.link_changes = LinkChanges((100.0 * (case == "mute later"), *pair, 0.0) for pair in lost)
    deployment = rehearsal.run()
    for board in deployment.roster.boards if case != "rehearsed" else ():
        board.mac = f"02:00:00:00:00:0{board.node}"
    if case == "uncollected":
        deployment.log_path(3).unlink()
    merge(deployment, tmp_path / "run", whole=True)
    events = table(tmp_path, "events").query("kind == 'unheard'")
    assert events.node.tolist() == unheard
    assert all(90 < time_s < 125 if case == "mute later" else time_s < 5 for time_s in events.time_s)
    titles = [cause.title for cause in causes(write_results(tmp_path / "run", report=False))]
    assert ("A board went unheard" in titles) == bool(unheard)


def test_a_stretch_between_two_outages_of_all_is_flagged(tmp_path):
    faults = outage(100, 130, [1, 2, 3]) + outage(200, 250, [1, 2, 3])
    rehearsal = rehearsal_of(tmp_path, duration_s=300, network={"nodes": 3}, faults=faults)
    merged, summary = collected(tmp_path, rehearsal)
    with open_log(tmp_path / "run") as log:
        ((from_s, _, _, detail),) = log.events.of("unplaced")
    assert detail["nodes"] == [0, 1, 2]
    assert 95 < from_s <= 130 <= from_s + detail["up_to_later_s"] < 190
    assert "cannot be placed in UTC" in merged.notes[0]
    assert summary["error_over_spread"] < 1e-3


def test_links_are_measured_and_a_cut_shows_in_the_right_answer(tmp_path):
    network = {"kind": "line", "nodes": 4, "delivery": 0.7}
    faults = [{"at_s": 400, "kind": "cut", "nodes": [4]}]
    tables = {"network": network, "measurements": {"values": [1.0, 2.0, 6.0, 20.0]}, "faults": faults}
    _, summary = collected(tmp_path, rehearsal_of(tmp_path, duration_s=800, **tables))
    links, changes = table(tmp_path, "links"), table(tmp_path, "link_changes")
    assert set(zip(links.sender, links.receiver, strict=True)) == {(0, 1), (1, 0), (1, 2), (2, 1), (2, 3), (3, 2)}
    assert np.abs(links.delivery - 0.7).max() < 0.1
    assert sorted(zip(changes.sender, changes.receiver, changes.delivery, strict=True)) == [(2, 3, 0), (3, 2, 0)]
    assert changes.time_s.between(370, 400).all()
    assert (summary["groups"], summary["target"]) == (2, 3)
    with open_log(tmp_path / "run") as log:
        assert np.abs(LinkStats(Outcome(log), log).measured - 0.7).max() < 0.1


def test_stored_rows_with_times_count_from_when_their_node_had_them(tmp_path):
    file = write_csv(tmp_path / "r.csv", node=[1, 2, 1, 2, 2], value=[1, 3, 5, 7, 9], t=[0, 0, 20, 32, 34])
    tables = {"measurements": {"file": file, "time": "t"}, "faults": outage(30, 40, [2])}
    _, summary = collected(tmp_path, rehearsal_of(tmp_path, duration_s=70, **tables))
    samples = table(tmp_path, "samples")
    assert samples.value.tolist() == [1, 3, 5, 9]
    assert samples.time_s.tolist() == pytest.approx([0, 0, 20, 40.3], abs=0.4)
    assert (summary["target"], summary["error_over_spread"]) == (7, pytest.approx(0, abs=1e-3))


def weather(rng, count):
    celsius = rng.normal(22, 3, count)
    pascal = 101_000 + 40 * celsius + rng.normal(0, 150, count)
    humidity = -900 - 2 * celsius + 0.01 * pascal - 20 + rng.normal(0, 1, count)
    return {"celsius": celsius, "pascal": pascal, "humidity": humidity}


@pytest.mark.parametrize("algorithm", ["token-lms", "token-rls", "token-iag", "diffusion-lms"])
def test_a_fit_of_readings_that_the_host_never_saw(tmp_path, algorithm):
    rng = np.random.default_rng(3)
    sensor = {"file": "sensor.py", "ranges": RANGES, "every_ms": 2000}
    tables = {"network": {"nodes": 4}, "measurements": FIT, "sensor": sensor, "algorithm": {"name": algorithm}}
    rehearsal = rehearsal_of(tmp_path, duration_s=200, faults=outage(90, 95, [2]), **tables)
    rehearsal.read_sensor = lambda node: {name: float(column[0]) for name, column in weather(rng, 1).items()}
    collected(tmp_path, rehearsal)
    samples, final = table(tmp_path, "samples"), table(tmp_path, "estimates").iloc[-4:, 2:].to_numpy()
    rows = samples[["u1", "u2", "u3"]].to_numpy()
    least = np.mean((rows @ np.linalg.lstsq(rows, samples.value)[0] - samples.value) ** 2)
    assert len(samples) > 380
    assert np.mean((final @ rows.T - samples.value.to_numpy()) ** 2, axis=1).max() < 1.02 * least
    assert not replay_run(tmp_path / "run", tmp_path / "again").differences


def test_failed_reads_are_events_and_a_rebooted_node_stays_without_its_expired_reading(tmp_path):
    tables = {"network": {"nodes": 2}, "sensor": {"file": "sensor.py", "ranges": {"t": [0, 50]}}}
    rehearsal = rehearsal_of(tmp_path, duration_s=40, faults=outage(20, 22, [2]), **tables)
    wrong = [None, float("nan"), "12", 85.0, {"other": 1}, {"t": float("inf")}]
    rehearsal.read_sensor = lambda node: (
        10 + 20 * node if rehearsal.time_s < 9.5 or not node else wrong[round(rehearsal.time_s) % 6]
    )
    _, summary = collected(tmp_path, rehearsal)
    events = table(tmp_path, "events")
    assert set(table(tmp_path, "samples").value.dropna()) == {10, 30}
    assert (events.kind == "failed_read").sum() > 25
    assert events.detail.str.contains("t is 85.0, outside its range").any()
    assert (summary["target"], summary["error_over_spread"]) == (10, pytest.approx(0, abs=1e-3))


@pytest.fixture(scope="module")
def conditioned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conditioned")
    (folder / "sensor.py").write_text("def read(): ...")
    sensor = {"file": "sensor.py", "ranges": RANGES}
    return Package(plan_of(folder, measurements=FIT, sensor=sensor)).plan


@given(st.fixed_dictionaries({name: st.floats(low, high) for name, (low, high) in RANGES.items()}))
def test_every_reading_in_range_reaches_the_node_as_the_host_would_encode_it(conditioned, reading):
    source, scaling = conditioned.configs[0]["source"], conditioned.setup.scaling
    row = np.array(Sampler(source, lambda: reading).sample())
    exact = (np.float32([1, *(reading[name] for name in RANGES)]) - scaling.centre) @ scaling.encoder
    assert np.abs(row).max() <= LIMIT
    assert np.abs(row - exact).max() < 1e-7 * LIMIT


@pytest.mark.parametrize("label", CASES)
def test_every_algorithm_replays_from_its_boot_and_from_its_state_in_a_window(tmp_path, label):
    algorithm, measurements = CASES[label]
    tables = {"network": {"kind": "ring", "nodes": 4}, "measurements": measurements, "algorithm": algorithm}
    rehearsal = rehearsal_of(tmp_path, duration_s=14, field={"log_kb": 100, "frames": [[10, 13]]}, **tables)
    for config in rehearsal.configs:
        config["deployed"]["boots_bytes"] = 2100
    merge(rehearsal.run(), tmp_path / "run", whole=True)
    finding = replay_run(tmp_path / "run", tmp_path / "again")
    assert (table(tmp_path, "inputs").kind == "state").any()
    assert (finding.differences, finding.all_notes()) == ([], [])
    assert finding.estimates >= 4


@pytest.mark.parametrize(
    ("stops_s", "desk_s", "end_s"),
    [
        ([1000] * 4, [], 1000),
        ([970, 980, 990, 1000], [], 970),  # Switched off one by one.
        ([300, 1000, 1000, 1000], [], 1000),  # One died early.
        ([900] * 4, [(950, 960), (950, 960), (990, 1000), (990, 1000)], 900),  # Then plugged in, two at a time.
    ],
)
def test_a_run_ends_before_its_boards_are_gathered_up(stops_s, desk_s, end_s):
    spans = [(0, stop_s) for stop_s in stops_s] + desk_s
    moments_s = np.array([time_s for time_s in range(1, 1001) if any(a <= time_s <= b for a, b in spans)], dtype=float)
    assert last_whole_moment(moments_s, spans, 1, [stop_s for _, stop_s in desk_s]) == end_s


@pytest.mark.parametrize(
    ("visits_s", "end_s"),
    [
        ([30], 30),
        ([30, 30.1, 33, 33.1, 36], 30),  # Collected three times in a row.
        ([30, 50, 52], 50),  # It had settled again.
        ([3, 9, 11], 9),  # It never had, so the longest calm counts.
        ([86_400, 600_000, 600_300, 600_600], 600_000),
    ],
)
def test_a_run_ends_at_the_last_visit_that_found_it_settled(visits_s, end_s):
    assert Restarts([0, 2], visits_s, 10).last_settled_visit(visits_s[-1]) == end_s


def test_collecting_again_at_once_keeps_the_result(tmp_path):
    faults = [{"at_s": 30.9, "kind": "reboot", "nodes": [1, 2, 3]}]
    rehearsal = rehearsal_of(tmp_path, duration_s=32, measurements={"values": [1.0, 2.0, 9.0]}, faults=faults)
    deployment = rehearsal.run()
    for board in deployment.roster.boards:
        board.anchors.insert(0, (board.anchors[0][0] - 1, 30_900, 30.9))
    merge(deployment, tmp_path / "run")
    assert table(tmp_path, "estimates").estimate.iloc[-3:].tolist() == pytest.approx([4, 4, 4])
    assert table(tmp_path, "estimates").time_s.max() == 30


def test_held_nodes_start_once_and_clock_frames_are_not_the_algorithms(tmp_path):
    faults = [{"at_s": 10.5, "kind": "reboot", "nodes": [1]}]
    plan = plan_of(tmp_path, duration_s=20, measurements={"values": [1.0, 2.0]}, faults=faults)
    rehearsal = Rehearsal(plan, Package(plan, held=True), tmp_path / "deployments")
    rehearsal._apply = lambda *_: rehearsal.emulator.stations[0].node.hear_order(1)
    _, summary = collected(tmp_path, rehearsal)
    events, kinds = table(tmp_path, "events"), table(tmp_path, "frames").payload.str[1]
    assert events[events.kind == "start"].time_s.tolist() == pytest.approx([10.5, 10.5], abs=0.1)
    assert (summary["algorithm_frames"], summary["frames"]) == ((kinds > 7).sum(), len(kinds))


def test_the_last_estimates_are_replayed_though_inputs_came_just_before_them(tmp_path):
    tables = {"measurements": {"weights": [1.0, -2.0], "rows": 40}, "algorithm": {"name": "token-rls", "period_ms": 5}}
    deployment = rehearsal_of(tmp_path, duration_s=3, network={"nodes": 3}, **tables).run()
    for board in deployment.roster.boards:  # Clocks are never quite on the host's.
        board.anchors = [(boot, up_ms, time_s + 0.04) for boot, up_ms, time_s in board.anchors]
    merge(deployment, tmp_path / "run")
    finding = replay_run(tmp_path / "run", tmp_path / "again")
    assert (finding.differences, finding.estimates) == ([], len(table(tmp_path, "estimates")))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("collect --no-boards --erase", "it touches no board"),
        ("collect --erase --port nowhere --out taken", "taken: this is a file"),
        ("deploy any.toml --list --blink 1", "does not go with --blink"),
        ("deploy any.toml --rehearse trial --hold", "does not go with --hold"),
        ("survey --out taken", "taken: this is a file"),
    ],
)
def test_wrong_options_are_refused_before_any_board_is_touched(capsys, command, words):
    Path("taken").touch()
    status, _, errors = hubbub(capsys, *command.split())
    assert status == 2
    assert words in errors


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"sensor": {}}, "exactly one source"),
        ({"sensor": {"file": "sensor.py"}}, "the column value has no range"),
        ({"sensor": {"file": "none.py", "ranges": {"t": [0, 1]}}}, "there is no file"),
        ({"sensor": {"pin": 34, "ranges": {"t": [1, 0]}}}, "the lower first"),
        ({"sensor": {"pin": 34, "calibration": {"99": {}}}}, "node 99 is not in the network"),
        ({"sensor": {"pin": 34, "calibration": {"1": {"t": {"gain": 2.0}}}}}, "no such column"),
        ({"sensor": {"pin": 34, "pilot": "nowhere"}}, "no run.sqlite"),
        ({"sensor": {"pin": 34}, "measurements": {"values": [1.0]}}, "come from \\[sensor\\]"),
        ({"sensor": {"pin": 34, "every_ms": 500}, "duration_s": 90_000}, "Make every_ms 1040 or more"),
        ({"field": {"flush_s": 1}, "duration_s": 604_800}, "so many writes"),
        ({"field": {"frames": [[0, 60], [30, 90]]}}, "overlaps"),
    ],
)
def test_wrong_keys_are_refused_before_any_board_is_touched(tmp_path, tables, words):
    with pytest.raises(InputError, match=words):
        rehearsal_of(tmp_path, **tables)


def test_the_example_can_be_rehearsed(tmp_path, capsys):
    for path in EXAMPLES.glob("*.*"):
        Path(path.name).write_text(path.read_text().replace("604_800", "7200").replace("86_400, 86_700", "600, 900"))
    status, output, _ = hubbub(capsys, "deploy", "greenhouse.toml", "--rehearse", "run")
    assert status == 0
    assert "Tracks" in output and "of 20 nodes" in output and "humidity" in output
    words = words_of(Path("run/report.html").read_text(encoding="utf-8")).strip()
    assert output.startswith("This is a rehearsal") and words.startswith("This is a rehearsal")
    assert "in the field" not in words and not re.search(r"\d\d:\d\d", words.partition("Scenario and inputs")[0])


def test_floodings_spare_numbers_fit_its_frames(tmp_path):
    readings = [20, 21, 23, 24, 27]
    tables = {"duration_s": 30, "measurements": {"values": readings}, "algorithm": {"name": "flooding"}}
    _, summary = collected(tmp_path, rehearsal_of(tmp_path, network={"nodes": 5}, **tables))
    assert summary["target"] == pytest.approx(sum(readings) / 5) and summary["error"] < 1e-4


def test_a_rehearsal_that_outlasts_every_battery_ends_as_the_run_does(tmp_path):
    tables = {
        "duration_s": 30,
        "network": {"nodes": 3},
        "battery": {"capacity_mah": [0.1, 0.2, 50 / 36 / 5]},  # At 100 mA the last lasts 10 s.
        "faults": [{"at_s": 1, "kind": "stick", "nodes": [1]}],
    }
    _, summary = collected(tmp_path, rehearsal_of(tmp_path, **tables))
    assert (summary["finished"], summary["duration_s"], summary["groups"], summary["error"]) == (True, 30, 0, None)
    assert summary["all_empty_s"] == pytest.approx(10, abs=0.1)
    outcome = write_results(tmp_path / "run", report=True)
    assert verdict(outcome)[0].startswith("No node is running at the end")
    assert not [note for note in cautions(outcome) if "cut short" in note or "faulty sensor" in note]
