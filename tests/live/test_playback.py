"""What the page is told, against the run's other files and plain arithmetic."""

import sqlite3
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hubbub_host.base.errors import InputError
from hubbub_host.live import calls, estimates
from hubbub_host.live.actions import act
from hubbub_host.live.playback import Playback
from hubbub_host.runlog.log import RunLog, open_log
from hubbub_host.runlog.table import Table
from hubbub_host.runlog.time_index import TimeIndex
from hubbub_host.scenario.faults import NetworkState
from live.viewing import finished, run_acting, view
from running import Run

READINGS = [3.0, 8.0, 1.0, 20.0, 13.0, 5.0]
AVERAGE = {"measurements": {"values": READINGS}, "algorithm": {"name": "rl-gossip", "period_ms": 100}}


def test_live_and_playback_show_the_same_and_the_right_targets(tmp_path):
    script = {
        5.25: calls.NodeFault(do="stop", node=3),
        10.0: calls.Reading(do="reading", node=0, value=17.0),
        15.5: calls.LinkFault(do="cut_links", links=[0]),
        20.25: calls.NodeFault(do="cut", node=4),
        25.25: calls.Mend(do="mend"),
    }
    seen = run_acting(tmp_path, script, duration_s=30, network={"kind": "ring"}, **AVERAGE)
    targets = {live["at_s"]: live["target"] for live in seen}
    for time_s, readings in {
        4.5: READINGS,
        9.5: [3, 8, 1, 13, 5],
        14.5: [17, 8, 1, 13, 5],
        19.5: [17, 13, 5],
        29.5: [17, 8, 1, 20, 13, 5],
    }.items():
        assert targets[time_s] == [pytest.approx(np.mean(readings))]
    with open_log(tmp_path / "run") as log:
        playback = finished(log)
        for live in seen:
            if live["at_s"] % 1:  # On the second itself, a live page does not have that second's estimates yet.
                played = view(playback, live["at_s"], node=0)
                for key in ("stopped", "cut", "cut_off", "strengths", "groups", "marks"):
                    assert live[key] == played[key], (live["at_s"], key)
                for key in ("misfit", "target", "error"):
                    assert live[key] == pytest.approx(played[key], abs=1e-12), (live["at_s"], key)
                assert live["node"]["readings"] == played["node"]["readings"] == [3 if live["at_s"] < 10 else 17]


@pytest.mark.parametrize("action", [calls.NodeFault(do="stop", node=6), calls.LinkFault(do="cut_links", links=[0, 6])])
def test_an_action_on_nothing_is_refused(tmp_path, action):
    with pytest.raises(InputError, match="number 6: there is none"):
        run_acting(tmp_path, {0.0: action}, duration_s=1, network={"kind": "ring"}, **AVERAGE)


def test_a_lost_board_is_shown_stopped_until_the_log_withdraws_that(tmp_path):
    run = Run(tmp_path, duration_s=10, network={"kind": "ring"}, **AVERAGE)
    with open_log(run.folder) as log:
        playback = Playback(log)
        log.events.log(2.5, None, "stop", nodes=[3], planned=False)
        playback.catch_up(4.5)
        assert (view(playback)["stopped"], view(playback)["target"]) == ([3], [pytest.approx(6)])
        with pytest.raises(InputError, match="node 4: its board does not answer"):
            act(SimpleNamespace(time_s=4.5, network=NetworkState(6)), playback, calls.NodeFault(do="start", node=3))
        log.db.execute("DELETE FROM events WHERE kind = 'stop'")
        log.events.log(5.0, 1, "reset", cause="brown-out")
        playback.catch_up(5.5)
        shown = view(playback)
    assert (shown["stopped"], shown["marks"]) == ([], [[5.0, "Node 2 was reset"]])
    assert shown["target"] == [pytest.approx(np.mean(READINGS))]


def test_errors_and_load_agree_with_the_run_s_files(tmp_path):
    run = Run(tmp_path, duration_s=20, network={"kind": "line"}, **AVERAGE)
    with open_log(run.folder) as log:
        playback = finished(log)
        errors = np.abs(run.at(3).estimate - np.mean(READINGS))
        assert view(playback, 3.5)["misfit"] == pytest.approx(list(errors / np.ptp(READINGS)))
        assert view(playback)["error"] == pytest.approx(run.summary["error"])

        frames = pd.read_sql("SELECT *, length(payload) AS size FROM frames", log.db)
        frames = frames[(frames.time_s >= 8) & (frames.time_s < 10)]
        sent_us = (frames.attempts * (536 + 8 * frames["size"]) + 304 * frames.acks).groupby(frames.sender).sum()
        heard_us = np.convolve(sent_us, [1, 1, 1], "same")
        shown = view(playback, 10.0, since_s=9.9)
        assert shown["load"] == pytest.approx([len(frames) / 2, heard_us.max() / 2e6], rel=0.02)
        assert sorted(frame[0] for frame in shown["frames"]) == sorted(frames.time_s[frames.time_s > 9.9])
        with pytest.raises(InputError, match="has ended"):
            playback.answer(calls.Mend(do="mend"))


def test_a_long_run_is_thinned_but_keeps_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(estimates, "_SNAPSHOTS_MAX", 16)
    run = Run(tmp_path, duration_s=10.1, log={"every_ms": 100}, network={"kind": "ring"}, **AVERAGE)
    with open_log(run.folder) as log:
        history = finished(log).answer(calls.HistoryQuery(do="history", from_s=0, to_s=99, node=2))
    assert 8 <= len(history["time_s"]) <= 16
    assert history["time_s"][-1] == 10.1
    misfits = (run.estimates.estimate - np.mean(READINGS)).abs() / np.ptp(READINGS)
    worst = misfits.groupby(np.searchsorted(history["time_s"], run.estimates.time_s)).max()
    assert history["worst"] == pytest.approx(list(worst))
    assert history["curve"] == pytest.approx([run.at(time_s).estimate["3"] for time_s in history["time_s"]])


def test_each_side_of_a_partition_shows_its_own_token(tmp_path):
    run = Run(
        tmp_path,
        duration_s=30,
        network={"kind": "line", "nodes": 6},
        measurements={"weights": [1.0], "rows": 20},
        algorithm={"name": "token-lms"},
        faults=[{"at_s": 10, "kind": "cut", "nodes": [1, 2, 3]}],
    )
    with open_log(run.folder) as log:
        playback = finished(log)
        (walk,) = view(playback, 9.0)["walks"]
        assert np.abs(np.diff([node for _, node in walk])).max() == 1
        assert sorted([*{node // 3 for _, node in walk}] for walk in view(playback, 29.0)["walks"]) == [[0], [1]]


def test_a_token_is_one_despite_boards_clocks_and_goes_when_retired(tmp_path):
    run = Run(tmp_path, duration_s=3, network={"kind": "line"}, **AVERAGE)
    with open_log(run.folder) as log:
        visits = [(1.0, 0), (1.03, 1), (1.02, 2), (1.06, 3)]
        query = "INSERT INTO visits (time_s, node, token, hops) VALUES (?, ?, 0, ?)"
        log.db.executemany(query, [(*visit, hops) for hops, visit in enumerate(visits)])
        log.events.log(1.2, 4, "token_retired", token=0, epoch=1, hops=4)
        playback = finished(log)
        assert view(playback, 1.1)["walks"] == [[list(visit) for visit in visits]]
        assert view(playback, 1.3)["walks"] == []


@settings(max_examples=25)
@given(st.lists(st.lists(st.floats(0, 5000), max_size=20), max_size=4), st.floats(0, 5000), st.floats(0, 5000))
def test_a_index_finds_and_sums_rows_in_any_order(batches, after_s, until_s):
    log, index, times = RunLog(sqlite3.connect(":memory:")), TimeIndex("rows", 1, "0", "2"), []
    log.db.execute("CREATE TABLE rows (time_s REAL)")
    for batch in batches:
        times += batch
        Table(log.db, "rows").add([(time_s,) for time_s in batch])
        index.catch_up(log, max(times, default=0))
    found = index.between(log, after_s, until_s, "time_s", "time_s", 100)
    assert [time_s for (time_s,) in found] == sorted(time_s for time_s in times if after_s < time_s <= until_s)
    counts = np.bincount((np.array(times) // index.bin_s).astype(int), minlength=len(index.rows))
    assert (index.rows == counts).all()
    assert (index.amounts[:, 0] == 2 * counts).all()


@pytest.mark.parametrize("against", ["readings", "truth"])
def test_a_live_page_is_told_the_truth_and_the_faulty_sensors(tmp_path, against):
    faults = [{"at_s": 8, "kind": "lie", "nodes": [4], "offset": 12}]
    seen = run_acting(tmp_path, {}, duration_s=20, faults=faults, judging={"against": against}, **AVERAGE)
    before, after = (next(it for it in seen if it["now_s"] == time_s) for time_s in (7.5, 20))
    assert (before["faulty"], before["is_wrong"], after["faulty"], after["is_wrong"]) == ([], False, [3], True)
    assert before["truth"] == pytest.approx([50 / 6]) and after["truth"] == pytest.approx([6])
    assert after["error" if against == "truth" else "truth_error"] == pytest.approx(62 / 6 - 6, abs=0.02)
    assert after["marks"] == [[8, "Node 4's sensor began to lie"]]


def test_an_empty_node_shows_as_such_until_it_is_recharged(tmp_path):
    battery = {"capacity_mah": {"1": 0.31}, "awake_ma": 360, "send_ma": 360}  # For 3.1 s.
    script = {5.0: calls.NodeFault(do="recharge", node=0), 9.0: calls.Mend(do="mend")}
    seen = {live["at_s"]: live for live in run_acting(tmp_path, script, duration_s=10, battery=battery, **AVERAGE)}
    assert [seen[time_s]["empty"] for time_s in (3, 3.25, 5, 8.25, 9)] == [[], [0], [], [0], []]
    assert [seen[time_s]["charge"] for time_s in (2, 4, 6)] == pytest.approx([1.1 / 3.1, 0, 2.1 / 3.1], abs=0.02)
    assert seen[4.5]["target"] == [pytest.approx(np.mean(READINGS[1:]))]
    assert seen[4.5]["marks"] == [[pytest.approx(3.1), "Node 1 ran out of charge"]]
    with pytest.raises(InputError, match="battery is empty"):
        run_acting(tmp_path / "b", {4.0: calls.NodeFault(do="start", node=0)}, duration_s=5, battery=battery, **AVERAGE)
    with pytest.raises(InputError, match="no battery"):
        run_acting(tmp_path / "c", {1.0: calls.NodeFault(do="recharge", node=0)}, duration_s=2, **AVERAGE)
