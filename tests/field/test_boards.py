"""Deploying and collecting on virtual boards, through the commands."""

import json
import random
import sqlite3
import stat
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from commands import hubbub
from hubbub_host.field import stopped_board
from hubbub_host.field.merge.boots import read_boots
from hubbub_host.field.roster import find_deployment
from hubbub_host.runlog.log import open_log
from hubbub_host.runlog.records import unpack
from hubbub_node.core.records import COUNTS, FOREIGN

EXAMPLES = Path(__file__).parents[2] / "examples" / "field"
EIGHT = """
duration_s = 20
[network]
nodes = 8
[sensor]
pin = 34
gain = 10
every_ms = 500
[algorithm]
period_ms = 200
[log]
every_ms = 500
[field]
flush_s = 1
"""


def succeeds(capsys, *arguments):
    status, output, errors = hubbub(capsys, *arguments)
    assert status == 0, output + errors
    return output


def eventually(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def let_run(boards, seconds):
    """By the boards' own progress too, which on a busy computer is what counts."""
    before = [board.status()["frames_sent"] for board in boards]
    time.sleep(seconds)
    eventually(lambda: all(board.status()["frames_sent"] > sent for board, sent in zip(boards, before, strict=True)))


def in_pairs(boards):
    """Only two ports, and all the other boards on batteries."""
    for first in range(0, len(boards), 2):
        pair = boards[first], boards[first + 1]
        for board in pair:
            board.replug()
        yield pair
        for board in pair:
            board.unplug(battery=True)


def table(folder, name):
    with sqlite3.connect(Path(folder) / "run.sqlite") as db:
        return pd.read_sql(f"SELECT * FROM {name}", db)


def test_eight_boards_through_two_ports_lose_only_what_was_not_flushed(box, capsys):
    boards, rng = box(8, ticks_start_ms=2**30 - 20_000), random.Random(7)
    for number, board in enumerate(boards):
        board.set(adc_uv={34: 200_000 * (number + 1)}, drift_ppm=rng.randint(-50, 50), erase_ms=20)
        board.unplug(battery=True)
    Path("eight.toml").write_text(EIGHT)
    said = [succeeds(capsys, "deploy", "eight.toml") for _ in in_pairs(boards)]
    assert "6 of 8 nodes have a board. Missing: 7, 8." in said[2]
    assert "All 8 nodes have a board" in said[3]

    cuts = []
    for _ in range(6):
        board = rng.choice([board for board in boards if board.mac not in dict(cuts)])
        time.sleep(rng.uniform(0.1, 0.7))
        board.cut_power()
        cuts.append((board.mac, time.time()))
        time.sleep(0.2)
        board.restore_power()
    let_run(boards, 12)
    said = [succeeds(capsys, "collect", "--out", "run", "--no-report") for _ in in_pairs(boards)]
    assert "Still to collect: 7, 8" in said[2]

    deployment = find_deployment()
    node_of = {board.mac: board.node for board in deployment.roster.boards}
    samples, started_s = table("run", "samples"), deployment.roster.started.timestamp()
    with open_log(Path("run")) as log:
        gaps, end_s = log.events.of("log_gap"), log.end_s
        assert not log.events.of("unplaced", "failed_read", "crash")
    assert sorted(node for _, node, *_ in gaps) == sorted(node_of[mac] for mac, _ in cuts)
    for mac, cut_s in cuts:
        ((from_s, _, _, detail),) = [gap for gap in gaps if gap[1] == node_of[mac]]
        assert detail["at_most_s"] == 1
        assert detail["samples_at_most"] == 2
        assert -0.1 < cut_s - started_s - from_s < 2.5  # A flush and a sample apart, and a second for a busy computer.
    for number, board in enumerate(boards):
        own = samples[samples.node == node_of[board.mac]]
        assert len(own) > 10
        assert np.allclose(own.value, 2 * (number + 1), atol=1e-5)
        assert (np.diff([*own.time_s, end_s]) > 1.4).sum() <= (board.mac in dict(cuts))
    summary = json.loads(Path("run/summary.json").read_text())
    assert summary["target"] == pytest.approx(9, abs=1e-5)
    assert summary["error"] < 0.014
    assert summary["log_gaps"] == 6

    key = deployment.secrets["key"]
    assert stat.S_IMODE((deployment.folder / "key").stat().st_mode) == 0o600
    assert stat.S_IMODE(deployment.folder.stat().st_mode) == 0o700
    for path in (path for path in Path("run").rglob("*") if path.is_file()):
        assert key.encode() not in path.read_bytes()
        assert bytes.fromhex(key) not in path.read_bytes()
    assert "over 14 spans" in succeeds(capsys, "replay", "run", "--out", "again", "--no-report")
    assert Path("again/estimates.csv").read_bytes() == Path("run/estimates.csv").read_bytes()
    succeeds(capsys, "report", "run")


def test_a_deployed_board_returns_to_the_runs_channel(box, capsys):
    boards = box(1, adc_uv={34: 200_000})
    Path("one.toml").write_text(EIGHT.replace("nodes = 8", "nodes = 1") + "[boards]\nchannel = 6")
    succeeds(capsys, "deploy", "one.toml")
    let_run(boards, 0)
    boards[0].leave_joined(11)
    eventually(lambda: boards[0].status()["channel"] == 6)
    let_run(boards, 1.5)
    said = succeeds(capsys, "collect", "--out", "run", "--no-report")
    assert "A board left the run's Wi-Fi channel" in said
    assert not boards[0].status()["joined"]
    with open_log(Path("run")) as log:
        assert [event.detail for event in log.events.of("wrong_channel")] == [{"channel": 11, "returned": True}]


def sht31(celsius, humidity):
    def word(number):
        data, crc = round(number).to_bytes(2, "big"), 0xFF
        for bit in range(16):
            crc = (crc << 1 & 255) ^ (0x31 if crc >> 7 != data[bit // 8] >> (7 - bit % 8) & 1 else 0)
        return [*data, crc]

    assert word(0xBEEF)[2] == 0x92  # The data sheet's example.
    return {0x44: word((celsius + 45) / 175 * 65535) + word(humidity / 100 * 65535)}


def test_a_users_sensor_is_calibrated_and_its_failures_are_events(box, capsys, monkeypatch):
    boards = box(2)
    Path("sht31.py").write_text((EXAMPLES / "sht31.py").read_text())
    scenario = """
        [network]
        nodes = 2
        [measurements]
        value = "celsius"
        [sensor]
        file = "sht31.py"
        every_ms = 300
        ranges = { celsius = [-40, 125], humidity = [0, 100] }
        calibration.2.celsius = { gain = 2, offset = -1 }
        [field]
        log_kb = 200
    """
    Path("two.toml").write_text(scenario.replace("celsius", "kelvin"))
    boards[0].set(i2c=sht31(20, 50))
    status, _, errors = hubbub(capsys, "deploy", "two.toml", "--port", boards[0].port)
    assert status == 2
    assert "read() gave no kelvin, only celsius, humidity" in errors

    Path("two.toml").write_text(scenario)
    said = succeeds(capsys, "deploy", "two.toml")
    assert "is node 1, and reads celsius 19.99" in said or "is node 1, and reads celsius 20" in said
    assert "is node 2, and CANNOT READ ITS SENSOR (OSError" in said
    boots = [board.status()["boots"] for board in boards]
    assert succeeds(capsys, "deploy", "two.toml").count("was loaded already") == 2
    assert [board.status()["boots"] for board in boards] == boots
    boards[1].set(i2c=sht31(15.5, 60))
    let_run(boards, 5)

    assert f"Blinking node 2 (board {boards[1].mac}" in succeeds(capsys, "deploy", "two.toml", "--blink", "2")
    assert "2" in boards[1].status()["pins"]
    assert "2" not in boards[0].status()["pins"]
    status, _, errors = hubbub(capsys, "run", "two.toml", "--on", "boards", "--port", boards[0].port)
    assert "is deployed in a field run" in errors
    Path("two.toml").write_text(scenario.replace("125", "85"))
    assert "it has changed since" in hubbub(capsys, "deploy", "two.toml")[2]

    def breaks_off(self, at, count):
        if at:
            raise stopped_board.HubbubError(self.port, "The port went away.", "Try again.")
        return read_log(self, at, count)

    read_log = stopped_board.StoppedBoard.read_log
    with monkeypatch.context() as patch:
        patch.setattr("hubbub_host.field.fetching._PIECE_BYTES", 512)
        patch.setattr(stopped_board.StoppedBoard, "read_log", breaks_off)
        assert hubbub(capsys, "collect", "--erase", "--out", "run")[0] == 1
    deployment = find_deployment()
    numbers = [number for number, board in enumerate(deployment.roster.boards) if board.is_loaded]
    assert [deployment.log_path(number).stat().st_size for number in numbers] == [512, 512]
    deployment.log_path(numbers[0]).write_bytes(bytes(512))
    let_run(boards, 4)
    succeeds(capsys, "collect", "--erase", "--out", "run", "--no-report")

    assert [boot.number for boot in read_boots(deployment.log_path(numbers[0]), 0, 0)] == [1, 2]
    samples = table("run", "samples")
    assert set(samples.node) == {0, 1}
    assert np.allclose(samples.value, np.where(samples.node, 30, 20), atol=0.01)
    with open_log(Path("run")) as log:
        failures = log.events.of("failed_read")
        assert not log.events.of("log_gap", "unplaced")
    assert {(node, detail["cause"][:7]) for _, node, _, detail in failures} == {(1, "OSError")}
    assert failures[-1][0] < samples[samples.node == 1].time_s.min()
    assert "erased" in succeeds(capsys, "deploy", "two.toml", "--list")
    assert "erased already" in succeeds(capsys, "collect", "--erase", "--out", "again", "--no-report")
    assert Path("again/estimates.csv").read_bytes() == Path("run/estimates.csv").read_bytes()
    status, _, errors = hubbub(capsys, "gateway")
    assert (status, "its run is over" in errors) == (2, True)


def test_boards_that_nap_are_woken_for_collecting(box, capsys):
    boards = box(2, sleep_drift_ppm=3000)
    scenario = "[measurements]\nvalues = [1.0, 4.0]\n[sleep]\nevery_s = 4\nawake_s = 1\n[algorithm]\nperiod_ms = 50\n"
    Path("nap.toml").write_text(scenario + "[log]\nevery_ms = 1000\n")
    succeeds(capsys, "deploy", "nap.toml")
    eventually(lambda: all(board.status()["asleep"] for board in boards))
    succeeds(capsys, "collect", "--out", "run", "--no-report")
    summary = json.loads(Path("run/summary.json").read_text())
    assert summary["target"] == 2.5
    assert summary["error"] < 0.003
    assert summary["log_gaps"] == 0


def test_stored_rows_are_fitted_and_a_window_replays_from_a_boards_state(box, capsys):
    boards = box(2)
    data = "[network]\nnodes = 2\n[measurements]\nweights = [1.0, -2.0]\nrows = 40\n"
    Path("fit.toml").write_text(f"{data}[field]\nlog_kb = 64\nframes = [[6, 7]]\n")
    succeeds(capsys, "deploy", "fit.toml")
    let_run(boards, 9)
    succeeds(capsys, "collect", "--out", "run", "--no-report")
    samples, estimates = table("run", "samples"), table("run", "estimates")
    fit = np.linalg.lstsq(samples[["u1", "u2"]], samples.value)[0]
    assert np.abs(estimates[["w1", "w2"]].to_numpy()[-2:] - fit).max() < 0.15
    assert (table("run", "inputs").kind == "state").sum() == 2
    assert "over 4 spans" in succeeds(capsys, "replay", "run", "--out", "again", "--no-report")


def test_slow_flash_writes_lose_no_frames(box, capsys):
    boards = box(1, erase_ms=80)
    Path("one.toml").write_text("[measurements]\nvalues = [1.0]\n[log]\nevery_ms = 100\n[field]\nflush_s = 0.3\n")
    succeeds(capsys, "deploy", "one.toml")
    for _ in range(10):
        for _ in range(100):  # More than a desk run's ring holds.
            boards.transmit(bytes(40))
        time.sleep(0.33)
    succeeds(capsys, "collect", "--out", "run", "--no-report")
    (boot,) = read_boots(find_deployment().log_path(0), 0, 0)
    counts = [unpack(COUNTS, body)[1] for _, kind, body in boot.records if kind == COUNTS.kind]
    assert counts[-1][FOREIGN] == 1000


def test_a_dead_board_is_replaced_and_a_new_deployment_saves_the_old_logs(box, capsys):
    boards = box(3)
    Path("two.toml").write_text("[measurements]\nvalues = [1.0, 4.0]\n[algorithm]\nperiod_ms = 100\n")
    status, output, _ = hubbub(capsys, "deploy", "two.toml")
    assert (status, "All 2 nodes" in output, f"Board {boards[2].mac} is spare" in output) == (0, True, True)
    boards[1].unplug()
    succeeds(capsys, "deploy", "two.toml", "--port", boards[2].port, "--node", "2")
    let_run([boards[0], boards[2]], 4)
    first = find_deployment()

    Path("other.toml").write_text("[measurements]\nvalues = [7.0, 8.0]\n")
    assert "is still node 1 of" in hubbub(capsys, "deploy", "other.toml", "--port", boards[0].port)[2]
    let_run([boards[0], boards[2]], 3)
    assert f"kept as {first.label}" in succeeds(capsys, "deploy", "other.toml", "--new")
    assert find_deployment().roster.id != first.roster.id
    assert "Converged to 2.5" in succeeds(capsys, "collect", first.label, "--no-boards", "--out", "run", "--no-report")
    assert table("run", "estimates").estimate.iloc[-2:].tolist() == [2.5, 2.5]

    status, _, errors = hubbub(capsys, "collect", "--erase", "--out", "run")
    assert (status, "it already holds an earlier run" in errors) == (2, True)
    assert not any(board.anchors or board.is_erased for board in find_deployment().roster.boards)
