"""Boards that are collected, erased, replaced and added in mid-season, in the emulator."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from commands import hubbub
from field_changes import Season
from hubbub_host.analysis.exports import export_samples
from hubbub_host.field.merge.merging import merge
from hubbub_host.field.package import Package
from hubbub_host.field.rehearsal import Rehearsal
from hubbub_host.field.roster import Deployment, find_deployment
from hubbub_host.report.results import write_results
from hubbub_host.runlog.log import open_log
from hubbub_node.field.clocks import CLOCK
from running import plan_of

THREE = {"duration_s": 600, "network": {"nodes": 3, "kind": "complete"}, "sensor": {"every_ms": 2000}}
STEPS = st.sampled_from(["collect", "erase", "cut", "replace"])
LINE = {"duration_s": 86_400, "network": {"nodes": 6, "kind": "line"}, "sleep": {"every_s": 60}}


def events(*kinds):
    with open_log(Path("run")) as log:
        return log.events.of(*kinds)


def merged_run(season):
    """The merge's result, the summary and the exported samples."""
    merged = merge(season.deployment, Path("run"))
    summary = write_results(Path("run"), report=False).summary()
    with open_log(Path("run")) as log:
        export_samples(log, Path("samples.csv"))
    return merged, summary, pd.read_csv("samples.csv", dtype={"node": str})


@pytest.mark.parametrize(("later_s", "target"), [(3, 20), (60, 25)], ids=["gathered up", "retired"])
def test_an_erased_board_ends_the_run_only_if_the_others_follow_at_once(later_s, target):
    season = Season(Path(), **THREE)
    season.wait(100.2)
    season.collect(0, erase=True)
    season.wait(later_s)
    season.collect(1, 2, erase=True)
    _, summary, samples = merged_run(season)
    assert sorted(samples.read) == list(range(len(season.readers)))
    assert (summary["target"], summary["duration_s"]) == (target, 100 + later_s * (later_s > 10))
    assert summary["error"] < 1e-3


def test_samples_are_merged_before_there_is_any_estimate():
    season = Season(Path(), **LINE)
    season.wait(0.1)
    season.collect(*range(6))
    assert sorted(merged_run(season)[2].read) == season.collected_reads() == list(range(6))


@settings(max_examples=6)
@given(st.lists(st.tuples(STEPS, st.integers(0, 9), st.integers(1, 15)), min_size=3, max_size=8))
def test_every_collected_sample_is_exported_once(tmp_path_factory, steps):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("season"))
        season = Season(Path(), **THREE)
        season.wait(5.3)
        season.collect(0)
        for step, pick, wait_s in steps:
            season.wait(wait_s + 0.1)
            number = pick % len(season.boards)
            if step == "replace":
                season.load(season.boards[number].node, range(len(season.boards)))
            elif season.boards[number].is_erased:
                continue
            elif season.node(number) is None:
                season.power(number)
            elif step == "cut":
                season.cut(number)
            else:
                season.collect(number, erase=step == "erase")
        assert sorted(merged_run(season)[2].read) == season.collected_reads()


@pytest.mark.parametrize("was_cut", [True, False], ids=["it regains power", "it never lost it"])
def test_a_replaced_board_falls_silent_and_stands_apart(was_cut):
    """The new board is at the far end of a line, so only hearsay can tell the old one."""
    season = Season(Path(), **THREE | {"network": {"nodes": 4, "kind": "line"}})
    season.wait(20.3)
    if was_cut:
        season.cut(0)
    season.wait(10)
    new = season.load(0, near=[3])
    season.wait(20)
    if was_cut:
        season.power(0)
    season.wait(10)
    season.emulator.channel.sent.clear()
    season.wait(40)
    assert season.node(0).is_replaced and season.node(1).replaced_heard == 1
    assert {frame[-1][1] for frame in season.emulator.channel.sent if frame[1] == 0} == {CLOCK.kind}
    assert season.estimates([1, 2, 3, new]) == pytest.approx([35] * 4, abs=1e-3)

    season.collect(1, 2, 3, new)
    merged, summary, samples = merged_run(season)
    assert not merged.missing
    assert "Board #0 was replaced as node 1 at 30 s, but ran" in merged.notes[0]
    season.cut(0)
    season.power(0)
    assert season.node(0).is_replaced
    season.collect(0)
    merged, summary, samples = merged_run(season)
    assert sorted(samples.read) == season.collected_reads()
    assert set(zip(samples.node, samples.t, samples.time_s > 30.25, strict=True)) >= {("1-replaced", 10, True)}
    assert (samples[samples.node == "1"].eval("t == 50") == (samples[samples.node == "1"].time_s > 30.25)).all()
    assert (summary["target"], summary["groups"]) == (35, 1)
    assert summary["error"] < 1e-3
    (replaced, ran) = events("board_replaced", "replaced_board_ran")
    assert (replaced.time_s, replaced.node) == (pytest.approx(30.3), 0)
    assert (ran.time_s, ran.detail["heard_by"]) == (pytest.approx(50.3 if was_cut else 30.3, abs=0.1), "2")
    assert not events("unheard", "unplaced")


def test_a_deployment_is_over_though_its_dead_board_never_came_back():
    season = Season(Path(), **THREE)
    season.wait(20)
    season.cut(1)
    new = season.load(1, near=[0, 2])
    season.wait(30)
    season.collect(0, 2, new, erase=True)
    merged, summary, _ = merged_run(season)
    assert (season.deployment.is_over, merged.missing, summary["target"]) == (True, [], pytest.approx(80 / 3))
    assert [gap.detail["cause"] for gap in events("log_gap")] == ["its board was replaced"]


def test_a_new_node_brings_a_new_interval_to_a_sleeping_line_with_lossy_links():
    season = Season(Path(), 0.7, **LINE)
    season.wait(1230)
    season.edit(**LINE | {"network": {"nodes": 7, "kind": "line"}, "sensor": {"every_ms": 20_000}})
    new = season.load(6, near=[5])
    season.wait(1200)
    assert season.estimates(range(7)) == pytest.approx([40] * 7, abs=1e-3)
    for number in range(7):  # The board that brought it is gone, and the others have all lost their RAM.
        season.cut(number)
    for number in range(6):
        season.power(number, is_at_host=True)
    season.wait(600)
    season.power(new)
    season.wait(600)
    season.collect(*range(7))
    _, summary, samples = merged_run(season)
    assert sorted(samples.read) == season.collected_reads()
    assert [(event.time_s, event.node) for event in events("node_added")] == [(1230, 6)]
    changes = events("sensor_changed")
    assert [(change.node, change.detail) for change in changes] == [(5 - at, {"every_ms": 20_000}) for at in range(6)]
    for change in changes:
        times_s = samples[samples.node == str(change.node + 1)].time_s.to_numpy()
        assert 1230 < change.time_s < 2430
        assert np.median(np.diff(times_s[times_s < change.time_s])) == pytest.approx(60, rel=0.02)
        assert np.diff(times_s[times_s > change.time_s]).max() < 21
    assert (summary["nodes"], summary["target"], summary["groups"]) == (7, 40, 1)


def test_a_recording_of_an_earlier_interval_and_a_forged_one_change_nothing():
    season = Season(Path(), **THREE)
    recorded = []
    for every_ms in (3000, 4000):
        season.edit(**THREE | {"network": {"nodes": len(season.boards) + 1}, "sensor": {"every_ms": every_ms}})
        new = season.load(len(season.boards), near=[0])
        season.wait(5)
        sent = season.emulator.channel.sent
        recorded.append(next(frame[-1] for frame in sent if frame[1] == new and frame[-1][1] == CLOCK.kind))
    forged = bytearray(recorded[0])
    forged[-12] += 5  # The count of changes.
    for frame in (recorded[0], bytes(forged)):
        assert season.node(0).receive(frame) is None
    assert [season.node(number).config["source"]["every_ms"] for number in range(5)] == [4000] * 5


def test_any_deployment_is_listed_and_merged_by_its_name(tmp_path, capsys):
    assert "Nothing has been deployed" in hubbub(capsys, "deployments")[1]
    for values in ([1.0, 2.0], [7.0, 8.0]):
        plan = plan_of(tmp_path, duration_s=15, measurements={"values": values})
        Rehearsal(plan, Package(plan), tmp_path / "deployments").run()
    lines = hubbub(capsys, "deployments")[1].splitlines()[1:3]
    first, second = (line.split()[0] for line in lines)
    folder = find_deployment(Path(first)).folder
    assert (folder / "key").is_file() and len([*(folder / "logs").iterdir()]) == 2
    assert Deployment(folder).label == first != second
    for number, (name, mean) in enumerate([(first, 1.5), (folder.name, 1.5), (folder, 1.5), ("scenario", 7.5)]):
        status, output, _ = hubbub(capsys, "collect", name, "--no-boards", "--no-report", "--out", f"run{number}")
        assert (status, f"Converged to {mean}" in output) == (0, True)
    assert str(folder) in hubbub(capsys, "deployments", first)[1].replace("\n", "")
    status, _, errors = hubbub(capsys, "collect", first[:-1], "--no-boards")
    assert (status, f'Did you mean "{first}"?' in errors) == (2, True)
