"""The verdict, the summary and the figures of random runs, held to each other and to an oracle."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import hubbub
from hubbub_host.analysis.events import notable
from hubbub_host.analysis.verdict import standing, verdict
from hubbub_host.field.merge.merging import merge
from hubbub_host.field.package import Package
from hubbub_host.field.rehearsal import Rehearsal
from hubbub_host.report.figures import FIGURES
from hubbub_host.report.results import write_results
from hubbub_host.report.sections import SECTIONS
from random_runs import emulated, rehearsed
from running import plan_of, write_csv

NUMBER = r"(-?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?)"


def said(text, pattern):
    """The number that stands in the text where the pattern has #, or None."""
    found = re.search(pattern.replace("#", NUMBER), text)
    return found and float(found[1].replace(",", ""))


def check_summary(summary, oracle, grace_s):
    end_s, slack = summary["duration_s"], 2e-6 * (1 + oracle.rows.value.abs().max() / 100)
    last, _ = oracle.final(end_s, grace_s)
    groups = oracle.network(end_s)[0]
    assert summary["groups"] == len(groups)
    assert summary["error"] == (pytest.approx(last.error.max(), abs=slack) if last.error.notna().any() else None)
    if summary["error"] is not None:
        misfit = summary["mse_ratio"] - 1 if oracle.is_fit else summary["error_over_spread"]
        assert misfit == pytest.approx(last.misfit.max(), rel=1e-3, abs=1e-4)
        judges, most = oracle.judges(end_s), max(map(len, groups))
        targets = [judges[min(group)][0] for group in groups if len(group) == most]
        assert any(np.allclose(summary["target"], target, rtol=0, atol=slack) for target in targets)
    assert summary["converged_s"] == oracle.converged_s(end_s, grace_s)
    assert (summary["tracking_rms_error"] is not None) == (oracle.changes(end_s) >= 3)
    if summary["tracking_rms_error"] is not None:
        right = oracle.tracking_error(summary["tracking_from_s"], summary["tracking_to_s"])
        assert summary["tracking_rms_error"] == pytest.approx(right, abs=slack)


def check_words(sentences, state, summary, oracle):
    headline, text, converged_s = sentences[0], " ".join(sentences), summary["converged_s"]
    assert not re.search(r"\b(nan|None|inf)\b", text)
    assert said(text, "s took # frames?") == summary["frames"]
    assert (summary["error"] is None) == headline.startswith("No result") == (state == "bad")
    if summary["error"] is None:
        return
    is_alone = max(map(len, oracle.network(summary["duration_s"])[0])) == 1 < summary["groups"]
    if is_alone:
        assert headline.startswith("No two nodes")
    elif summary["tracking_rms_error"] is not None:
        assert said(headline, "RMS error of #") == pytest.approx(summary["tracking_rms_error"], rel=0.05)
    elif not summary.get("drifts"):
        assert headline.startswith("Not converged" if converged_s is None else "Converged")
    assert state == "open" or headline.startswith(("Converged", "Tracks"))
    assert said(text, r"[Ff]rom (?:[-\d: ]+ \()?# s\)? on") == (converged_s and round(converged_s, 3))
    assert said(text, "off by (?:more than )?#") == pytest.approx(summary["error"], rel=0.1)
    if not oracle.is_fit:
        is_beyond = summary["error_over_spread"] > oracle.tolerance
        assert is_beyond or converged_s is not None or "no estimate at the end" in headline or is_alone
        assert not (is_beyond and converged_s is not None)
    if state == "open" and not summary.get("drifts"):
        assert any(cause["serious"] for cause in summary["causes"])


def check_figures(outcome, result, oracle):
    judged, slack = oracle.judged, 2e-6 * (1 + oracle.rows.value.abs().max() / 100)
    cells = np.searchsorted(result.time_s, judged.time_s - 1e-7), [result.index(node) for node in judged.node]
    np.testing.assert_allclose(result.errors[cells], judged.error, atol=slack)
    if chart := FIGURES["Error"].describe(outcome):
        drawn = dict(chart.columns())
        bins = np.searchsorted(drawn["time_s"], judged.time_s - 1e-7)
        worst = judged["misfit" if oracle.is_fit else "error"].groupby(bins).max().dropna()
        np.testing.assert_allclose(drawn["worst"][worst.index], worst, rtol=1e-3, atol=max(slack, 1e-5))


def check(outcome, oracle, grace_s=0.0):
    summary, result = json.loads((oracle.folder / "summary.json").read_text()), hubbub.open_run(oracle.folder)
    assert result.summary == summary
    assert result.verdict.startswith("\n".join(verdict(outcome)))
    assert all(cause["text"] in result.verdict for cause in result.causes if cause["serious"])
    check_summary(summary, oracle, grace_s)
    check_words(verdict(outcome), standing(outcome), summary, oracle)
    check_figures(outcome, result, oracle)


@pytest.mark.parametrize("seed", range(24))
def test_an_emulated_run(tmp_path, seed):
    check(*emulated(tmp_path, seed))


@pytest.mark.parametrize("seed", range(8))
def test_a_collected_run(tmp_path, seed):
    outcome, oracle = rehearsed(tmp_path, seed)
    check(outcome, oracle, grace_s=3 * outcome.meta.every_s)
    with outcome.read() as log:
        events, _ = notable(outcome, log)
    assert "start" in {event.kind for event in events}
    assert not [event for event in events if "not in the scenario" in event.detail or "unplanned" in event.kind]


@pytest.mark.parametrize(("name", "size"), [("average", 0.02), ("flow-updating", 0.01), ("flooding", 0.5)])
def test_the_time_of_convergence_does_not_swing_with_the_logs_interval(tmp_path, name, size):
    rng, nodes = np.random.default_rng(5), np.tile(np.arange(6) + 1, 6)
    times_s = np.r_[np.zeros(6), np.sort(rng.uniform(1, 40, 30)).round(2)]
    file = write_csv(tmp_path / "rows.csv", node=nodes, t=times_s, value=nodes + size * rng.normal(size=36))
    scenario = hubbub.Scenario({"kind": "grid"}, {"file": tmp_path / file, "time": "t"}, name, duration_s=60)
    found = {ms: scenario.replace({"log.every_ms": ms}).run().summary["converged_s"] for ms in (100, 1000, 5000)}
    assert all(abs(time_s - found[100]) < ms / 1000 + 1 for ms, time_s in found.items())


def test_a_tracker_that_has_settled_after_a_jump_is_not_still_approaching():
    result = hubbub.load(Path(__file__).parents[2] / "examples" / "tracking.toml").run()
    late = (result.estimates - [0.5, 1.5])[result.time_s > 75]
    headline = result.verdict.splitlines()[0]
    assert headline.startswith("Follows the true weights")
    assert said(headline, "# dB at the end") == pytest.approx(10 * np.log10((late**2).sum(axis=2).mean()), abs=0.1)


def test_tables_of_a_collected_run_add_up_or_say_that_they_are_partial(tmp_path):
    plan = plan_of(tmp_path, duration_s=400, network={"nodes": 3}, field={"log_kb": 40})
    merge(Rehearsal(plan, Package(plan), tmp_path / "deployments").run(), tmp_path / "run", whole=True)
    outcome = write_results(tmp_path / "run", report=False)
    sections = {section.title: section for _, make in SECTIONS if (section := make(outcome))}
    kinds, nodes, sent = sections["Frames by kind"], sections["Each node at the end"], outcome.summary()["frames"]

    def total(section, heading="Frames"):
        return sum(said(row[section.table.headings.index(heading)], "#") for row in section.table.rows)

    assert total(nodes, "All frames") == sent > total(kinds) == total(nodes)
    assert "partial" in nodes.paragraphs[0]
    assert f"partial: it has the {total(kinds):,.0f} of {sent:,} frames" in kinds.paragraphs[0]
