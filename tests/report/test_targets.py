"""Targets, errors and costs, against plain numpy at every logged moment."""

import sqlite3

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.judging import curves, fit_targets, targets
from hubbub_host.judging.errors import judge, judge_rows
from hubbub_host.questions import question_of
from hubbub_host.runlog import log as run_log
from hubbub_host.runlog import table as run_table
from hubbub_host.runlog.log import open_log
from running import LOSSY, Run, write_csv, write_links

RL = {"name": "rl-gossip"}
COUNT = 8
DURATION_S = 40


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """So that moments, and runs of samples, straddle the pieces in which a log is read."""
    monkeypatch.setattr(run_table, "ROWS_AT_ONCE", 29)
    monkeypatch.setattr(targets, "_CELLS_AT_ONCE", 250)
    monkeypatch.setattr(fit_targets, "_ROWS_FOR_WHITENING", 40)


def random_faults(rng):
    kinds = rng.choice(["stop", "start", "reboot", "cut", "heal"], 7)
    times_s = np.sort(rng.integers(2, 2 * DURATION_S - 4, 7)) / 2
    nodes = [(1 + rng.choice(COUNT, rng.integers(1, 4), replace=False)).tolist() for _ in kinds]
    return [{"at_s": float(t), "kind": str(k), "nodes": n} for t, k, n in zip(times_s, kinds, nodes, strict=True)]


def network_at(time_s, pairs, faults):
    running, cut = set(range(1, COUNT + 1)), set()
    for fault in (fault for fault in faults if fault["at_s"] <= time_s):
        nodes = set(fault["nodes"])
        border = {pair for pair in pairs if len(nodes & set(pair)) == 1}
        cut = cut | border if fault["kind"] == "cut" else cut - border if fault["kind"] == "heal" else cut
        if fault["kind"] in ("stop", "start", "reboot"):
            running = running - nodes if fault["kind"] == "stop" else running | nodes
    graph = nx.Graph(set(pairs) - cut)
    graph.add_nodes_from(running)
    return graph.subgraph(running)


def judged_rows(folder):
    with open_log(folder) as log:
        names = [int(name) for name in log.names]
        for part in judge(log, question_of(log).targets):
            nodes = [names[node] for node in part.node]
            yield from zip(part.time_s, nodes, part.columns, part.target, part.misfit, strict=True)


def eta_of(graph, group, weight):
    matrix = np.array([[weight[a, b] * graph.has_edge(a, b) if (a, b) in weight else 0 for b in group] for a in group])
    matrix = matrix / np.array([[sum(w for (a, _), w in weight.items() if a == node)] for node in group])
    values, vectors = np.linalg.eig((matrix + np.diag(1 - matrix.sum(axis=1))).T)
    return np.abs(vectors[:, np.argmin(np.abs(values - 1))])


@pytest.mark.parametrize("seed", range(6))
def test_means_through_faults_and_late_readings(tmp_path, seed):
    rng = np.random.default_rng(seed)
    pairs = [(a + 1, b + 1) for a, b in nx.connected_watts_strogatz_graph(COUNT, 3, 0.4, seed=seed).edges]
    directed = pairs + [(b, a) for a, b in pairs]
    weight = dict(zip(directed, rng.uniform(0.2, 1, len(directed)), strict=True)) if seed % 2 else None
    columns = {"from": [a for a, _ in directed], "to": [b for _, b in directed], "delivery": 0.9}
    links = write_csv(tmp_path / "links.csv", **columns, **({"weight": list(weight.values())} if weight else {}))
    nodes = np.r_[1 : COUNT + 1, rng.integers(1, COUNT + 1, 70)]
    rows = pd.DataFrame({"node": nodes, "t": rng.permutation(130)[: len(nodes)] / 4})
    rows["value"] = (1e6 + rng.normal(size=len(rows))).round(4)
    measurements = {"file": write_csv(tmp_path / "rows.csv", **rows), "time": "t"}
    faults = random_faults(rng)
    scenario = {"network": {"links": links}, "measurements": measurements, "faults": faults}
    run = Run(tmp_path, duration_s=DURATION_S, algorithm=RL, **scenario)

    final = {}
    rows = rows.sort_values("t")
    held_at = {time_s: rows[rows.t <= time_s].groupby("node").value.last() for time_s in range(DURATION_S + 1)}
    for time_s, node, estimate, target, misfit in judged_rows(run.folder):
        graph = network_at(time_s, pairs, faults)
        group = sorted(nx.node_connected_component(graph, node))
        held = np.array([held_at[time_s].get(member, np.nan) for member in group])
        known = ~np.isnan(held)
        mean = np.average(held[known], weights=eta_of(graph, group, weight)[known] if weight and group[1:] else None)
        assert target[0] == pytest.approx(mean, abs=1e-8, nan_ok=True)  # A group may have no reading yet.
        if known.sum() > 1:
            assert misfit == pytest.approx(abs(estimate[0] - mean) / np.ptp(held[known]), abs=1e-6)
        if time_s == DURATION_S:
            final[node] = (len(group), -group[0], mean, abs(estimate[0] - mean))
    assert len(final) == len(network_at(DURATION_S, pairs, faults))
    assert run.summary["error"] == pytest.approx(max(error for *_, error in final.values()), abs=1e-8)
    largest = max(size for size, *_ in final.values())
    assert any(
        run.summary["target"] == pytest.approx(mean, abs=1e-8) for size, _, mean, _ in final.values() if size == largest
    )


@pytest.mark.parametrize(("seed", "timed"), [(0, True), (1, True), (2, False)])
def test_fits_through_faults_and_late_rows(tmp_path, seed, timed):
    rng = np.random.default_rng(seed)
    pairs = [(node, node % COUNT + 1) for node in range(1, COUNT + 1)]
    count = 500
    rows = pd.DataFrame({"node": np.arange(count) % COUNT + 1, "t": timed * rng.integers(0, 140, count) / 4})
    rows.loc[: 8 * COUNT, "t"] = 0
    rows["a"], rows["b"] = rng.normal(1013, 5, count).round(3), rng.normal(0, 0.01, count).round(6)
    rows["value"] = (3 + 0.2 * rows.a - 50 * rows.b + rng.normal(size=count) + 0.2 * rows.node).round(4)
    measurements = {"file": write_csv(tmp_path / "rows.csv", **rows), "regressors": ["a", "b"], "intercept": True}
    faults = random_faults(rng)
    run = Run(
        tmp_path,
        duration_s=DURATION_S,
        network={"links": write_links(tmp_path / "links.csv", pairs)},
        measurements=measurements | ({"time": "t"} if timed else {}),
        algorithm={"name": "token-lms", "period_ms": 50},
        faults=faults,
    )
    regressors, values, checked = np.c_[np.ones(count), rows.a, rows.b], rows.value.to_numpy(), 0
    for time_s, node, estimate, target, misfit in judged_rows(run.folder):
        group = nx.node_connected_component(network_at(time_s, pairs, faults), node)
        used = np.isin(rows.node, list(group)) & (rows.t.to_numpy() <= time_s)
        fit = np.linalg.lstsq(regressors[used], values[used])[0]
        assert target == pytest.approx(fit, rel=1e-6)
        if not np.isnan(misfit):
            own, least = (np.mean((regressors[used] @ w - values[used]) ** 2) for w in (estimate[:3], fit))
            assert misfit == pytest.approx(own / least - 1, rel=1e-5, abs=1e-9)
            checked += 1
    assert checked > 100


def test_a_regressor_that_is_nearly_always_zero_still_counts(tmp_path):
    rng = np.random.default_rng(0)
    regressors = np.c_[rng.normal(size=3000), np.arange(3000) == 1234]
    values = regressors @ [2, 30] + rng.normal(size=3000)
    file = write_csv(
        tmp_path / "rows.csv", node=np.arange(3000) % 2, a=regressors[:, 0], b=regressors[:, 1], value=values
    )
    run = Run(tmp_path, duration_s=2, measurements={"file": file, "regressors": ["a", "b"]})
    assert run.summary["target"] == pytest.approx(np.linalg.lstsq(regressors, values)[0])


def test_a_tracking_filter_is_judged_by_the_weights_of_the_moment(tmp_path):
    measurements = {"weights": [1.0, -1.0], "jumps": [{"at_s": 3, "weights": [2.0, 0.5]}]}
    algorithm = {"name": "token-lms", "step": 0.1}
    run = Run(
        tmp_path,
        duration_s=8,
        network={"nodes": 4},
        measurements=measurements,
        algorithm=algorithm,
        log={"every_ms": 100},
    )
    judged = list(judged_rows(run.folder))
    assert len(judged) == len(run.estimates) > 0
    for time_s, _, _, target, _ in judged:
        assert target.tolist() == ([1, -1] if time_s < 3 else [2, 0.5])
    late = run.estimates[run.estimates.time_s > 4]
    assert run.summary["msd_db"] == pytest.approx(10 * np.log10(np.mean((late.w1 - 2) ** 2 + (late.w2 - 0.5) ** 2)))


@pytest.fixture(scope="module")
def recovery(tmp_path_factory):
    values = np.arange(6.0) ** 2
    run = Run(
        tmp_path_factory.mktemp("recovery"),
        duration_s=90,
        network={"kind": "ring", "nodes": 6, "delivery": LOSSY},
        measurements={"values": values.tolist()},
        algorithm=RL | {"exchange": "pull", "period_ms": 50},
        log={"every_ms": 500},
        faults=[{"at_s": 45, "kind": "stop", "nodes": [6]}],
    )
    before = run.estimates.time_s < 45
    run.errors = (run.estimates.estimate - np.where(before, values.mean(), values[:5].mean())).abs()
    run.off = (run.errors > 1e-3 * np.where(before, 25, 16)).groupby(run.estimates.time_s).any()
    return run


def test_convergence_and_its_cost(recovery):
    off, summary = recovery.off, recovery.summary
    since_s = off[off].index.max() + 0.5
    assert 45 < since_s < 90 and summary["converged_s"] == since_s
    assert recovery.outcome.curves.intervals.first_on_s == off[~off].index.min()
    assert recovery.outcome.curves.intervals.count == (off & ~off.shift(fill_value=False)).sum()
    with open_log(recovery.folder) as log:
        frames = pd.read_sql("SELECT *, length(payload) AS bytes FROM frames", log.db)
    airtime_s = (frames.attempts * (536 + 8 * frames.bytes) + 304 * frames.acks) / 1e6
    assert frames.attempts.max() > 1 and frames.acks.max() > 0
    assert (summary["frames"], summary["frames_to_converge"]) == (len(frames), (frames.time_s <= since_s).sum())
    assert summary["airtime_s"] == pytest.approx(airtime_s.sum())
    assert summary["airtime_to_converge_s"] == pytest.approx(airtime_s[frames.time_s <= since_s].sum())
    assert recovery.outcome.traffic.airtime_s.sum(axis=(0, 2)) == pytest.approx(airtime_s.groupby(frames.sender).sum())


def test_a_long_run_keeps_the_worst_of_each_bin_and_all_of_its_start(recovery, monkeypatch):
    monkeypatch.setattr(curves, "BINS_MAX", 5)
    monkeypatch.setattr(curves, "_EARLY_BINS", 12)
    with open_log(recovery.folder) as log:
        outcome = Outcome(log)
    ends_s = outcome.curves.time_s
    assert len(ends_s) < 20 and ends_s[:3].tolist() == [0.5, 1, 1.5] and ends_s[-1] == 90
    worst = recovery.errors.groupby(pd.cut(recovery.estimates.time_s, np.r_[0, ends_s]), observed=True).max()
    assert outcome.curves.worst_error == pytest.approx(worst.to_numpy())
    assert outcome.summary() | {"causes": recovery.summary["causes"]} == recovery.summary


def test_part_of_a_run_ends_where_it_is_told(recovery):
    with open_log(recovery.folder) as log:
        part = Outcome(log, from_s=2, to_s=4.2)
        frames = log.db.execute("SELECT count(*) FROM frames WHERE time_s BETWEEN 2 AND 4").fetchone()[0]
    assert part.curves.time_s.tolist() == [2, 2.5, 3, 3.5, 4]
    assert part.curves.final_error == pytest.approx(recovery.errors[recovery.estimates.time_s == 4].to_numpy())
    assert part.traffic.frames.sum() == frames


def test_a_growing_log_is_judged_as_the_finished_one(recovery):
    with open_log(recovery.folder) as log:
        growing = run_log.RunLog(sqlite3.connect(":memory:"))
        log.db.backup(growing.db)
        growing.db.execute("DELETE FROM events")
        following = question_of(growing).targets
        growing.events.add(log.db.execute("SELECT * FROM events").fetchall())
        growing.samples.add([(60.0, 0, 5.0)])
        following.catch_up(growing)
        growing.db.close()
        parts = list(judge_rows(np.concatenate(list(log.estimates.arrays_by_time())), following))
    assert sum(len(part.time_s) for part in parts) == len(recovery.estimates)
    for part in parts:
        assert part.target[:, 0] == pytest.approx(np.select([part.time_s < 45, part.time_s < 60], [55 / 6, 6], 7))


def test_a_node_that_has_just_rebooted_is_not_converged(tmp_path):
    faults = [{"at_s": 10, "kind": "reboot", "nodes": [2]}]
    scenario = {"network": {"nodes": 3}, "measurements": {"weights": [1.0]}, "algorithm": {"name": "token-lms"}}
    assert Run(tmp_path, duration_s=10, **scenario).summary["converged_s"] is not None
    run = Run(tmp_path, duration_s=10, faults=faults, **scenario)
    assert len(run.final) == 2 and run.summary["converged_s"] is None


def test_a_weak_link_joins_two_nodes_only_while_both_use_it(tmp_path):
    links = write_links(tmp_path / "links.csv", [(1, 2)], 0.01)
    run = Run(tmp_path, duration_s=6, network={"links": links}, measurements={"values": [0.0, 2.0]}, algorithm=RL)
    with open_log(run.folder) as log:
        log.events.log(1.5, 0, "link", neighbour=1, up=1)
        log.events.log(2.5, 1, "link", neighbour=0, up=1)
        log.events.log(4.5, 1, "boot", boot=2)
        log.db.commit()
    assert [target[0] for _, node, _, target, _ in judged_rows(run.folder) if node == 1] == [0, 0, 1, 1, 0, 0]
