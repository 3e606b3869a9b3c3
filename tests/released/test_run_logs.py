"""The release's run logs open whole, and give the numbers that the release gave."""

import re
import struct
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hubbub
from commands import hubbub as command
from hubbub_host.runlog.log import open_log
from live.viewing import finished, view
from released import comparing, pinned
from released.comparing import assert_holds, assert_none_missing, assert_same_table, numbers_in, read_json

EXPECTED, RUNS = Path("expected"), Path("runs")
each_run = pytest.mark.parametrize("run", pinned.RUNS)


@pytest.fixture(autouse=True)
def no_log_loses_anything(lab):
    columns = {path: comparing.columns_of(path) for path in (lab / RUNS).glob("*/run.sqlite")}
    before = {path: comparing.rows_of(path, columns[path]) for path in columns}
    assert len(before) == len(pinned.RUNS)
    yield
    for path, then in before.items():
        now = comparing.rows_of(path, columns[path])
        assert_none_missing(now.pop("meta"), then.pop("meta"))
        assert now == then


@each_run
def test_report(succeeds, run):
    succeeds("report", RUNS / run)
    assert_same_table(RUNS / run / "estimates.csv", EXPECTED / run / "estimates.csv")
    assert_holds(read_json(RUNS / run / "summary.json"), read_json(EXPECTED / run / "summary.json"))
    figures = pinned.figures_in_tables(RUNS / run / "report.html")
    assert_none_missing(figures, read_json(EXPECTED / run / "report-figures.json"))


@each_run
def test_play(run):
    with open_log(RUNS / run) as log:
        playback = finished(log)
        assert view(playback, 0.0)["marks"] == []  # A collected run's first starts are no faults.
        last = view(playback, node=0)
    assert len(last["groups"]) == read_json(EXPECTED / run / "summary.json")["groups"]


@each_run
def test_why(succeeds, run):
    then = re.sub(r"the tolerance \(.*?\)", "", (EXPECTED / run / "why.txt").read_text(encoding="utf-8"))
    if run == "rehearsed":  # A rehearsal now goes by run time, since its clock times were only those of the computer.
        then = re.sub(r"\d\d:\d\d:\d\d", "", then)
    assert_none_missing(numbers_in(succeeds("why", RUNS / run, *pinned.WHY[run])), numbers_in(then))


@each_run
def test_export(succeeds, lab, run):
    succeeds(*pinned.export_arguments(run, lab))
    for table in pinned.EXPORTS:
        assert_same_table(lab / f"{table}.csv", EXPECTED / run / "export" / f"{table}.csv")
    assert_none_missing(packets_in(lab / "capture.pcapng"), packets_in(EXPECTED / run / "export" / "capture.pcapng"))


def packets_in(path):
    """The time and the bytes of each Enhanced Packet Block, without its comments."""
    data, at, packets = path.read_bytes(), 0, []
    while at < len(data):
        kind, size = struct.unpack_from("<II", data, at)
        if kind == 6:
            high, low, length = struct.unpack_from("<III", data, at + 12)
            packets.append((high, low, data[at + 28 : at + 28 + length]))
        at += size
    return packets


@pytest.mark.parametrize("name", pinned.COMPARED)
def test_compare(succeeds, lab, name):
    succeeds("compare", *(RUNS / run for run in pinned.COMPARED[name]))
    assert_none_missing(
        pinned.figures_in_tables(lab / "comparison.html"), read_json(EXPECTED / f"compared-{name}.json")
    )


@each_run
def test_open_run(run):
    stored = (RUNS / run / "run.sqlite").read_bytes()
    result = hubbub.open_run(RUNS / run)
    assert_holds(result.summary, read_json(EXPECTED / run / "summary.json"))
    assert_holds(result.events(), read_json(EXPECTED / run / "events.json"))
    with np.load(EXPECTED / run / "arrays.npz") as then:
        now = pinned.arrays_of(result)
        for name in then:
            assert_holds(now[name].tolist(), then[name].tolist())
    assert (RUNS / run / "run.sqlite").read_bytes() == stored


def test_stored_runs_name_their_rules():
    rules = {run: hubbub.open_run(RUNS / run).rule for run in ("mean", "fit", "rehearsed")}
    assert rules == {"mean": "tree-average", "fit": "token-miso", "rehearsed": "token-rls"}


@each_run
def test_replay_as_a_scenario(succeeds, lab, run):
    succeeds("replay", RUNS / run, "--scenario", "--out", "scenario")
    now, then = lab / "scenario", EXPECTED / run / "scenario"
    for table in ("links.csv", "readings.csv"):
        assert_same_table(now / table, then / table)
    text, released_text = ((one / "scenario.toml").read_text(encoding="utf-8") for one in (now, then))
    assert_holds(tomllib.loads(text), tomllib.loads(released_text.replace(str(pinned.LAB), str(lab))))
    succeeds("run", now / "scenario.toml", "--no-report")


@pytest.mark.parametrize("run", pinned.EMULATED)
def test_an_emulated_run_names_the_version_whose_channel_it_had(capsys, lab, run):
    _, output, errors = command(capsys, "replay", RUNS / run, "--no-report", "--out", "again")
    said = " ".join((output + errors).split())
    assert f"use the code that made it: hubbub {pinned.VERSION}, commit {pinned.COMMIT}." in said
    assert "replay differs" not in said


@pytest.mark.parametrize("run", ["mean", "desk", "collected"])
def test_a_run_of_the_tree_is_not_replayed_by_the_average_of_today(capsys, lab, run):
    status, _, errors = command(capsys, "replay", RUNS / run, "--out", "again")
    assert status and "average sent other frames then" in " ".join(errors.split())
    assert not (lab / "again").exists()


@pytest.mark.parametrize("run", pinned.FROM_BOARDS)
def test_a_run_on_boards_replays_bit_for_bit_or_names_the_version_that_can(capsys, lab, run):
    status, output, errors = command(capsys, "replay", RUNS / run, "--no-report", "--out", "again")
    said = " ".join((output + errors).split())
    assert "replay differs" not in said
    replayed, by_the_release = lab / "again" / "estimates.csv", EXPECTED / run / "replayed.csv"
    if not (pinned.VERSION in said and pinned.COMMIT in said):
        assert status == 0, said
        assert_same_table(replayed, by_the_release)
    elif status == 0:  # Some spans need that version, and the others agree.
        rows = (pd.read_csv(path).round(9).to_numpy().tolist() for path in (by_the_release, replayed))
        assert_none_missing(*([tuple(row) for row in table] for table in rows))
