"""The page: what it says of sound runs, troubled runs and runs with no result."""

import json
import re

import numpy as np
import pytest

from commands import hubbub
from hubbub_host.analysis.causes import causes
from hubbub_host.analysis.events import marks
from hubbub_host.analysis.links import LinkStats
from hubbub_host.analysis.verdict import cautions, verdict
from hubbub_host.report import sections
from hubbub_host.report.figures import FIGURES
from hubbub_host.report.parts import TextSection
from hubbub_host.runlog.log import open_log
from hubbub_host.theory.prediction import Prediction
from pages import figures_of, page_of, words_of
from running import Run, changed, write_csv, write_links

RL = {"name": "rl-gossip"}
FOUR = {"values": [1.0, 2.0, 4.0, 9.0]}
FIT = {"network": {"nodes": 4}, "measurements": {"weights": [1.0, -0.5]}}


def causes_of(outcome):
    return {cause.title: cause for cause in causes(outcome)}


def test_a_sound_run_opens_with_its_verdict_and_needs_no_network(tmp_path):
    run = Run(tmp_path, duration_s=30, measurements=FOUR, algorithm=RL)
    page, summary = page_of(run.outcome), run.summary
    assert re.findall("<strong>(.*?)</strong>", page) == ["Converged to 4, the mean of 4 nodes."]
    assert f"From {summary['converged_s']:g} s on" in page and f"took {summary['frames_to_converge']} frames" in page
    assert figures_of(page) == set(FIGURES) - {
        "Readings by node",
        "Outputs",
        "Prediction",
        "Deviation",
        "Token visits",
        "Wake windows",
        "Tracks",
        "Neighbours",
        "Charge",
        "Truth",
    }
    assert "default-src 'none'" in page and not re.search(r"<[^<>]* (src|href)=|url\(|@import", page)


def test_users_text_stays_text(tmp_path):
    names = ["<script>alert(1)</script>", "$\\frac{$", '"><img src=x>', "東京", "_" + "long" * 30]
    file = write_csv(tmp_path / "rows.csv", node=names, **{"<b>$^": np.arange(5.0)})
    faults = [{"at_s": 3, "kind": "reboot", "nodes": names[:3]}]
    run = Run(tmp_path, duration_s=6, measurements={"file": file, "value": "<b>$^"}, algorithm=RL, faults=faults)
    page = page_of(changed(run, events=[(2.0, 0, "<i>$_$</i>", {"<u>": "<u>"})]))
    assert not re.search("<script>alert|<img src|<b>|<i>|<u>", page)
    charts = re.findall('<script type="application/json">(.*?)</script>', page)
    assert page.count("<script") == page.count("</script") == len(charts) + 1 and "<" not in "".join(charts)
    assert sorted(json.loads(charts[-1])["panels"][0]["x"]["names"]) == sorted(names)
    assert all(name in words_of(page) for name in [*names, "<u>: <u>"])


@pytest.mark.parametrize("saturated", [True, False])
def test_a_diverged_run_shows_no_estimate_anywhere(tmp_path, capsys, saturated):
    run = Run(tmp_path, duration_s=6, algorithm={"name": "token-lms", "step": 1.5 if saturated else 0.1}, **FIT)
    outcome = run.outcome if saturated else changed(run, "UPDATE estimates SET w1 = 77777 WHERE time_s = 6")
    summary, page = outcome.summary(), page_of(outcome)
    assert summary["diverged"]
    assert [summary[key] for key in ("error", "converged_s", "mse_ratio", "msd_db", "frames_to_converge")] == [None] * 5
    assert "No result: the filter diverged" in page and "77777" not in page
    assert not {"Estimates", "Deviation", "Error against airtime"} & figures_of(page)
    assert ("Saturated arithmetic" in causes_of(outcome)) == saturated
    table = sections._nodes(outcome).table
    assert {row[column] for row in table.rows for column in (1, 3, 5)} == {sections.UNKNOWN}
    early = ("figure", run.folder, "--name", "estimates", "--to", 4, "--out", tmp_path / "early.pdf")
    status, _, message = hubbub(capsys, *early)
    assert status == 2 and "diverged" in message
    assert "estimated" not in hubbub(capsys, "why", run.folder, 1, 4)[1]


def test_a_float_that_overflowed_is_no_result(tmp_path):
    run = Run(tmp_path, duration_s=5, measurements=FOUR, algorithm=RL)
    blow_up = "UPDATE estimates SET estimate = CASE time_s WHEN 5 THEN 9e999 ELSE 1e200 END WHERE time_s > 3"
    assert "No result" in page_of(changed(run, blow_up))
    assert json.loads((run.folder / "summary.json").read_text(), parse_constant=pytest.fail)["error"] is None


@pytest.mark.parametrize("killed_s", [0, 1, 20])
@pytest.mark.parametrize("scenario", [{"measurements": FOUR, "algorithm": RL}, FIT], ids=["average", "fit"])
def test_a_killed_run_is_reported_as_far_as_it_got(tmp_path, scenario, killed_s):
    run = Run(tmp_path, duration_s=21, **scenario)
    cut = [f"DELETE FROM {table} WHERE time_s > {killed_s}" for table in ("estimates", "frames", "events", "visits")]
    outcome = changed(run, *cut, "DELETE FROM meta WHERE key = 'ended_s'", "UPDATE links SET heard = NULL")
    summary = outcome.summary()
    assert not summary["finished"] and summary["duration_s"] <= killed_s
    assert f"cut short at {summary['duration_s']:g} s of 21 s" in page_of(outcome)
    if killed_s == 20:
        assert summary["error"] == pytest.approx(
            np.abs(run.at(20).to_numpy()[:, : np.size(summary["target"])] - summary["target"]).max()
        )
    if killed_s == 0:
        assert verdict(outcome)[0].startswith("No result")


def test_a_run_that_ends_with_every_node_stopped(tmp_path):
    faults = [{"at_s": 15, "kind": "stop", "nodes": [1, 2, 3, 4]}]
    run = Run(tmp_path, duration_s=16, measurements=FOUR, algorithm=RL, faults=faults)
    assert [run.summary[key] for key in ("target", "error", "converged_s")] == [None] * 3
    assert "No result" in page_of(run.outcome)


def test_a_lone_node_is_judged_by_the_spread_of_the_network(tmp_path):
    links = write_links(tmp_path / "links.csv", [(1, 2), (2, 3), (3, 4)], [0.9, 0.9, 0.0])
    run = Run(tmp_path, duration_s=40, network={"links": links}, measurements=FOUR, algorithm=RL)
    summary = changed(run, "UPDATE estimates SET estimate = 9.004 WHERE node = 3").summary()
    assert summary["error_over_spread"] == pytest.approx(0.004 / 8) and summary["converged_s"] is not None


@pytest.mark.parametrize(("step", "words"), [(0.1, "Follows"), (0.01, "Still approaching"), (0.0005, "Not close to")])
def test_a_tracking_filter_is_not_said_to_follow_until_it_does(tmp_path, step, words):
    run = Run(tmp_path, duration_s=8, algorithm={"name": "token-lms", "step": step}, log={"every_ms": 50}, **FIT)
    assert verdict(run.outcome)[0].startswith(f"{words} the true weights")


def test_one_node_alone(tmp_path):
    run = Run(tmp_path, duration_s=1, measurements={"values": [3.5]}, algorithm=RL)
    assert "Converged to 3.5, the mean of the one node." in page_of(run.outcome)


def test_a_one_way_link_is_named_as_the_cause_of_a_partition(tmp_path):
    ends = {"from": [1, 2, 3, 4, 2, 3], "to": [2, 1, 4, 3, 3, 2]}
    links = write_csv(tmp_path / "links.csv", **ends, delivery=[0.9, 0.9, 0.9, 0.9, 0.8, 0.0])
    found = causes_of(Run(tmp_path, duration_s=15, network={"links": links}, measurements=FOUR, algorithm=RL).outcome)
    assert set(found) == {"A partition", "1 one-way link"} and all(cause.serious for cause in found.values())
    assert "2 to 3 delivers 80%, and back 0%" in found["1 one-way link"].text


@pytest.mark.parametrize(
    ("period_ms", "channel", "expected"),
    [
        (10, "shared", ["A saturated channel"]),
        (10, "ideal", ["Too much traffic for a real channel"]),
        (500, "shared", []),
    ],
)
def test_a_saturated_channel(tmp_path, period_ms, channel, expected):
    network = {"nodes": 14, "channel": channel}
    run = Run(tmp_path, duration_s=3, network=network, algorithm=RL | {"period_ms": period_ms})
    assert [title for title in causes_of(run.outcome) if "channel" in title] == expected


@pytest.mark.parametrize(("name", "expected"), [("pull-gossip", ["Pull gossip cannot recover"]), ("push-sum", [])])
def test_only_what_cannot_recover_by_its_nature_is_said_not_to(tmp_path, name, expected):
    faults = [{"at_s": 30, "kind": "stop", "nodes": [4]}]
    run = Run(tmp_path, duration_s=70, measurements=FOUR, algorithm={"name": name}, faults=faults)
    assert (abs(run.final.estimate - 7 / 3).min() > 0.1) == bool(expected)
    assert [cause.title for cause in causes(run.outcome)] == expected


def test_a_run_that_is_too_short_is_told_how_much_longer_to_go(tmp_path):
    run = Run(tmp_path, duration_s=40, measurements=FOUR, algorithm=RL)
    with open_log(run.folder) as log:
        decay = [(4 + 8 * np.exp(-time_s / 10), time_s) for time_s in range(41)]
        log.db.executemany("UPDATE estimates SET estimate = ? WHERE time_s = ?", decay)
        log.db.commit()
    assert f"about {10 * np.log(1e3) - 40:.0f} s more" in causes_of(changed(run))["The run ended too soon"].text


def test_readings_that_never_stop_changing_are_not_blamed_on_the_length_of_the_run(tmp_path):
    run = Run(
        tmp_path, duration_s=40, measurements=FOUR | {"every_ms": 1000, "drift": 0.2}, algorithm={"name": "push-sum"}
    )
    assert [(cause.title, cause.serious) for cause in causes(run.outcome)] == [("The readings kept coming", False)]
    assert verdict(run.outcome)[0].startswith("Tracks the mean of 4 nodes, with an RMS error of")


def test_scripted_reboots_are_not_trouble_but_others_are(tmp_path):
    faults = [{"at_s": 5.1, "kind": kind, "nodes": [node]} for node, kind in ((1, "reboot"), (2, "stop"), (3, "start"))]
    faults.append({"at_s": 7, "kind": "start", "nodes": [2]})
    run = Run(tmp_path, duration_s=40, measurements=FOUR, algorithm=RL, faults=faults)
    assert not causes(run.outcome)
    outcome = changed(run, events=[(time_s, 2, "boot", {"boot": 2}) for time_s in (6.0, 9.0)])
    assert "Node 3 restarted unasked 2 times, first at 6 s." in causes_of(outcome)["A rebooting board"].text


def test_a_log_from_boards(tmp_path):
    run = Run(tmp_path, duration_s=30, measurements=FOUR, algorithm=RL, log={"receptions": True})
    events = [
        (8.0, 1, "reset", {"cause": "brown-out"}),
        (8.0, 1, "log_gap", {"cause": "reset", "records": None}),
        (9.0, 2, "crash", {"traceback": "Traceback\n  File x\nMemoryError: no room\n"}),
        (11.0, None, "solar_flare", {"size": 3}),
    ]
    outcome = changed(
        run,
        "UPDATE frames SET attempts = NULL, acks = NULL",
        "UPDATE receptions SET rssi = -40 - sender",
        "DELETE FROM estimates WHERE node = 3 AND time_s IN (25, 30)",
        events=events,
        on="boards",
    )
    summary, words = outcome.summary(), words_of(page_of(outcome))
    assert summary["log_gaps"] == 1 and summary["converged_s"] == run.summary["converged_s"] < 25
    assert all(text in words for text in ("brown-out", "MemoryError: no room", "solar flare", "size: 3", "at least"))
    assert "reset (1), crash (1)" in " ".join(cautions(outcome))
    with outcome.read() as log:
        assert {"reset", "log_gap", "crash", "solar_flare"} <= set(marks(outcome, log))
        links = LinkStats(outcome, log)
    assert links.rssi_dbm.tolist() == (-40 - links.sender).tolist()


def test_the_measured_delivery_is_that_of_the_links(tmp_path):
    links = write_links(tmp_path / "links.csv", [(1, 2), (2, 3), (3, 4)], [0.5, 0.7, 0.95])
    algorithm = {"name": "pull-gossip", "period_ms": 50}
    run = Run(
        tmp_path, duration_s=40, network={"links": links, "channel": "ideal"}, measurements=FOUR, algorithm=algorithm
    )
    with run.outcome.read() as log:
        assert LinkStats(run.outcome, log).measured == pytest.approx([0.5, 0.5, 0.7, 0.7, 0.95, 0.95], abs=0.04)


def test_theory_is_drawn_over_the_measurement(tmp_path):
    average = Run(tmp_path, duration_s=10, measurements=FOUR, algorithm=RL).outcome
    average.prediction = Prediction(limit=5.0, error_curve=(np.array([0.0, 10]), np.array([1, 1e-10])))
    fit = Run(tmp_path, duration_s=10, algorithm={"name": "token-lms", "step": 0.1}, **FIT).outcome
    shares = np.array([0.1, 0.2, 0.3, 0.4])
    fit.prediction = Prediction(msd_curve=(np.array([0.0, 10]), np.array([1, 1e-10])), visit_shares=shares)

    def line(outcome, title, label="theory"):
        (drawn,) = (layer for layer in FIGURES[title].describe(outcome).panels[0].layers if layer.label == label)
        return drawn.y

    assert line(average, "Estimates", "limit in theory") == 5
    for title in ("Error", "Error against airtime"):
        assert np.log10(line(average, title)) == pytest.approx(-np.arange(1, 11))
    assert line(fit, "Deviation") == pytest.approx(-10 * np.arange(1, 11))
    assert line(fit, "Token visits")[::3] == pytest.approx(100 * shares)


def test_one_list_entry_adds_a_section(tmp_path, monkeypatch):
    added = ("Traffic", lambda outcome: TextSection("Charge", [f"{len(outcome.names)} batteries"]))
    monkeypatch.setattr("hubbub_host.report.page.SECTIONS", [*sections.SECTIONS, added])
    page = page_of(Run(tmp_path, duration_s=2, measurements=FOUR, algorithm=RL).outcome)
    assert page.index('aria-label="Traffic"') < page.index("4 batteries") < page.index("Each node at the end")
