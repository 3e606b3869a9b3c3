"""A deployment that the release made can be collected: from its folder, and from boards that run its firmware."""

import io
import json
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest

import hubbub
from commands import hubbub as command
from field_campaign import holds_key
from hubbub_host.field.merge.boots import read_boots
from hubbub_host.fleets.desk.opening import flashed_image
from hubbub_host.virtual.boards import VirtualBoards
from released import comparing
from released.comparing import assert_holds, assert_same_table, read_json
from released.pinned import COMMIT, SENSOR_VOLTS, VERSION, query

READINGS = 10 * np.array(SENSOR_VOLTS)
SAMPLES = "SELECT node, value FROM samples"


@pytest.fixture
def deployment(lab):
    (folder,) = (lab / "deployments").iterdir()
    return folder


@pytest.mark.parametrize("out", ["merged", "runs/collected"])
def test_the_fetched_logs_merge_into_the_releases_run(succeeds, lab, deployment, out):
    released = shutil.copy("runs/collected/run.sqlite", "released.sqlite")
    kept = {path: path.read_bytes() for path in (deployment / "key", *deployment.glob("logs/*"))}
    roster = read_json(deployment / "roster.json")
    succeeds("collect", "--no-boards", "--no-report", "--out", out)
    assert_same_table(lab / out / "estimates.csv", lab / "expected/collected/estimates.csv")
    assert_holds(read_json(lab / out / "summary.json"), read_json(lab / "expected/collected/summary.json"))
    assert_holds(hubbub.open_run(out).events(), read_json(lab / "expected/collected/events.json"))
    columns = comparing.columns_of(released)
    now, then = (comparing.rows_of(path, columns) for path in (lab / out / "run.sqlite", released))
    # Events are compared above. The inputs may hold a stored state in a later form; test_run_logs.py replays them.
    # The release left out the samples that came after the run's end.
    end_s = read_json(lab / out / "summary.json")["duration_s"]
    boots = [boot for path in deployment.glob("logs/*") for boot in read_boots(path, 0, 0)]
    assert len(now["samples"]) == sum(kind == 33 for boot in boots for _, kind, _ in boot.records)
    now["samples"] = [row for row in now["samples"] if row[0] <= end_s]
    for table in set(columns) - {"meta", "events", "inputs"}:
        assert_holds(now[table], then[table])
    assert kept == {path: path.read_bytes() for path in kept}
    assert_holds(read_json(deployment / "roster.json")["boards"], roster["boards"])


@pytest.fixture
def air():
    with TemporaryDirectory() as folder:  # The path of a socket must be short.
        yield Path(folder)


@pytest.fixture
def spare(air, mp32, boards):
    """A free board with today's firmware, among the deployed ones."""
    with VirtualBoards(1, air=air, interpreter=mp32, flash_image=flashed_image(), adc_uv={34: 500_000}) as started:
        yield started[0]


@pytest.fixture
def boards(lab, deployment, air, mp32):
    """The deployed boards, as after a short power cut. The roster gets their new MACs, and moves to here and now."""
    with ExitStack() as stack:
        started = []
        for number, volts in enumerate(SENSOR_VOLTS):
            image, adc_uv = (lab / "boards" / f"{number}.image").read_bytes(), {34: round(1e6 * volts)}
            started += stack.enter_context(
                VirtualBoards(1, air=air, interpreter=mp32, flash_image=image, adc_uv=adc_uv, heap_kb=192)
            )
        roster = read_json(deployment / "roster.json")
        for entry, board in zip(roster["boards"], started, strict=True):
            entry["mac"] = board.mac
        since = datetime.now(UTC) - datetime.fromtimestamp(int((lab / "boards" / "saved_at.txt").read_text()), UTC)
        roster["started"] = (datetime.fromisoformat(roster["started"]) + since).isoformat()
        roster["scenario"] = str(lab / "field.toml")
        (deployment / "roster.json").write_text(json.dumps(roster))
        yield started


def let_run(boards):
    """Until each has sent some more frames, and has had time to log."""
    before, deadline = [board.status()["frames_sent"] for board in boards], time.monotonic() + 60
    time.sleep(3)
    while not all(board.status()["frames_sent"] > sent + 2 for board, sent in zip(boards, before, strict=True)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def ports_of(boards):
    return [word for board in boards for word in ("--port", board.port)]


def files_on(board):
    command = [sys.executable, "-m", "mpremote", "connect", board.port, "ls"]
    return subprocess.check_output(command, text=True).split()


def test_the_releases_boards_run_on_after_a_collect_and_are_free_after_an_erase(succeeds, lab, deployment, boards):
    logs = [(lab / "boards" / f"{number}.log").read_bytes() for number in range(len(boards))]
    samples, key = query("runs/collected/run.sqlite", SAMPLES), (deployment / "key").read_text()[:32]
    assert all(holds_key(board, key) for board in boards)
    for visit, options in enumerate([[], ["--erase"]], start=2):
        let_run(boards)
        succeeds("collect", *ports_of(boards), "--whole", "--no-report", "--out", "runs/collected", *options)

        earlier_logs, logs = logs, [path.read_bytes() for path in sorted(deployment.glob("logs/*"))]
        for earlier, log in zip(earlier_logs, logs, strict=True):
            assert log.startswith(earlier)
            assert len(log) > len(earlier)
        earlier_samples, samples = samples, query("runs/collected/run.sqlite", SAMPLES)
        for node, reading in enumerate(READINGS):
            values = [value for sampler, value in samples if sampler == node]
            assert len(values) >= sum(sampler == node for sampler, _ in earlier_samples) + 4
            assert values == pytest.approx([reading] * len(values), abs=1e-5)
        # Each visit reads the clock of the node that it stopped.
        assert [len(board["anchors"]) for board in read_json(deployment / "roster.json")["boards"]] == [visit] * 3
        result = hubbub.open_run("runs/collected")
        assert result.summary["target"] == pytest.approx(READINGS.mean(), abs=1e-5)
        assert not result.events("unplaced", "crash", "failed_read")

    assert all(board["is_erased"] for board in read_json(deployment / "roster.json")["boards"])
    for board in boards:
        files = files_on(board)
        assert "main.py" in files
        assert "hubbub_field/" not in files
        assert not holds_key(board, key)

    succeeds("flash", *ports_of(boards))
    succeeds("run", "desk.toml", "--on", "boards", *ports_of(boards), "--no-report", "--out", "upgraded")
    assert hubbub.open_run("upgraded").final == pytest.approx([np.mean([19.5, 21.0, 24.0])] * 3, abs=0.005)


def test_deploying_the_same_scenario_again_leaves_the_releases_boards_running(succeeds, deployment, boards):
    let_run(boards)
    roster, boots = read_json(deployment / "roster.json"), [board.status()["boots"] for board in boards]
    succeeds("deploy", "field.toml", *ports_of(boards))
    assert_holds(read_json(deployment / "roster.json")["boards"], roster["boards"])
    assert [board.status()["boots"] for board in boards] == boots
    assert list(deployment.parent.glob("[!.]*")) == [deployment]


def test_no_board_joins_the_releases_tree_but_a_gateway_reaches_it(capsys, succeeds, deployment, boards, spare):
    let_run(boards)
    roster = read_json(deployment / "roster.json")
    for board in (spare, boards[0]):
        status, output, errors = command(capsys, "deploy", "field.toml", "--port", board.port, "--node", "2")
        said = " ".join((output + errors).split())
        assert status and f"hubbub {VERSION}, commit {COMMIT}, whose protocol differs" in said and "--new" in said
    assert_holds(read_json(deployment / "roster.json")["boards"], roster["boards"])

    assert "All 3 nodes answered" in succeeds("gateway", "--port", spare.port)
    statuses = pd.read_csv(deployment / "gateway.csv").groupby("node").last()
    assert statuses.running.tolist() == [1, 1, 1]
    assert statuses.estimate.between(READINGS.min(), READINGS.max()).all()

    assert "is node 1" in succeeds("deploy", "field.toml", "--port", spare.port, "--new")
    assert len(list(deployment.parent.glob("[!.]*"))) == 2


def test_flashing_leaves_a_deployed_board_of_the_release_running(capsys, monkeypatch, boards):
    monkeypatch.setattr(sys, "stdin", io.StringIO())  # Nobody answers.
    status, output, errors = command(capsys, "flash", "--port", boards[0].port)
    assert (status, "would stop its field run" in output + errors) == (1, True)
    let_run(boards)
