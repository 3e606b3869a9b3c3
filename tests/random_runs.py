"""Small runs drawn from a seed, and what numpy and networkx make of the files that they leave."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from hubbub_host.field.merge.merging import merge
from hubbub_host.field.package import Package
from hubbub_host.field.rehearsal import Rehearsal
from hubbub_host.report.results import write_results
from running import Run, plan_of, write_csv, write_links

MEANS = ["average", "average", "push-sum", "flow-updating", "flooding", "rl-gossip", "pull-gossip"]
FITS = ["token-lms", "token-rls", "token-iag", "diffusion-lms"]


def draw(folder, seed, collected=False):
    """A scenario's tables, the rows of its readings file, and its links."""
    rng = np.random.default_rng(seed)
    count, duration_s = int(rng.integers(3, 7)), int(rng.choice([20, 40, 60] if collected else [4, 15, 40]))
    graph = nx.complete_graph(count) if collected else nx.random_labeled_tree(count, seed=seed)
    pairs = [(a + 1, b + 1) for a, b in graph.edges]
    is_fit = rng.random() < 0.3
    first, later = count * (12 if is_fit else 1), int(rng.choice([0, 1, 30]))
    rows = pd.DataFrame({"node": np.r_[np.arange(first) % count, rng.integers(count, size=later)] + 1})
    until_s = duration_s * rng.choice([0.6, 1])
    rows["t"] = np.r_[np.zeros(first), np.sort(rng.choice(int(100 * until_s) - 1, later, replace=False) + 1) / 100]
    measurements = {"time": "t"} if later else {}
    if is_fit:
        rows["u"] = rng.normal(size=len(rows)).round(4)
        rows["value"] = (2 - rows.u + rng.normal(0, 0.1, len(rows))).round(4)
        measurements |= {"regressors": ["u"], "intercept": True}
    else:  # Nodes keep their distances, so that none is wild.
        step = rng.choice([1e-3, 0.3]) * (rng.uniform(-1, 1, len(rows)) + 5 * rows.t / duration_s * rng.integers(2))
        rows["value"] = (rng.choice([0, 1000]) + rows.node + step).round(5)
    faults = []
    for at_s in np.sort(rng.choice(np.arange(5, 10 * duration_s), rng.integers(4), replace=False)) / 10:
        kind = rng.choice(["stop", "start", "reboot"] + ["cut", "heal"] * (not collected))
        faults.append({"at_s": float(at_s), "kind": str(kind), "nodes": [int(rng.integers(2, count + 1))]})
    tables = {
        "seed": seed,
        "duration_s": duration_s,
        "network": {"links": write_links(folder / "links.csv", pairs, rng.choice([0.6, 0.9, 1.0]))},
        "measurements": measurements | {"file": write_csv(folder / "rows.csv", **rows)},
        "algorithm": {"name": str(rng.choice(FITS if is_fit else MEANS)), "period_ms": 100 if is_fit else 250},
        "faults": faults,
        "log": {"every_ms": int(rng.choice([500, 1000, 2000]))},
    }
    return tables, rows, pairs


def emulated(folder, seed):
    tables, rows, pairs = draw(folder, seed)
    run = Run(folder, **tables)
    return run.outcome, Oracle(run.folder, rows, pairs, tables["faults"])


def rehearsed(folder, seed):
    """The boards' logs say when they ran and had their rows, so the oracle takes those from the merged log's tables."""
    tables, planned, pairs = draw(folder, seed, collected=True)
    plan = plan_of(folder, **tables, field={"spare_nodes": 0})
    merge(Rehearsal(plan, Package(plan), folder / "deployments").run(), folder / "run", whole=True)
    outcome = write_results(folder / "run", report=False)
    with closing(sqlite3.connect(folder / "run" / "run.sqlite")) as db:
        rows = pd.read_sql("SELECT * FROM samples ORDER BY time_s, rowid", db)
        query = "SELECT time_s, kind, detail FROM events WHERE kind IN ('stop', 'start') ORDER BY time_s, rowid"
        faults = [
            {"at_s": at_s, "kind": kind, "nodes": [node + 1 for node in json.loads(detail)["nodes"]]}
            for at_s, kind, detail in db.execute(query)
        ]
    rows = rows.rename(columns={"time_s": "t", "u2": "u"})
    assert np.abs(rows.value.to_numpy()[:, None] - planned.value.to_numpy()).min(axis=1).max() < 1e-3
    return outcome, Oracle(folder / "run", rows.assign(node=rows.node + 1), pairs, faults)


@dataclass
class Oracle:
    folder: Path
    rows: pd.DataFrame
    pairs: list
    faults: list

    @property
    def is_fit(self):
        return "u" in self.rows

    @property
    def tolerance(self):
        return 1e-2 if self.is_fit else 1e-3

    def network(self, time_s):
        """The groups, and when each node last booted."""
        booted, cut = dict.fromkeys({node for pair in self.pairs for node in pair}, 0.0), set()
        for fault in (fault for fault in self.faults if fault["at_s"] <= time_s):
            border = {pair for pair in self.pairs if len(set(fault["nodes"]) & set(pair)) == 1}
            cut = {"cut": cut | border, "heal": cut - border}.get(fault["kind"], cut)
            for node in fault["nodes"]:
                if fault["kind"] == "stop":
                    booted.pop(node, None)
                elif fault["kind"] == "reboot" or (fault["kind"] == "start" and node not in booted):
                    booted[node] = fault["at_s"]
        graph = nx.Graph(set(self.pairs) - cut)
        graph.add_nodes_from(booted)
        return list(nx.connected_components(graph.subgraph(booted))), booted

    def judges(self, time_s):
        """For each running node: its target, and a function that gives an estimate's misfit."""
        rows, found = self.rows[self.rows.t <= time_s], {}
        nodes, values = rows.node.to_numpy(), rows.value.to_numpy()
        latest = dict(zip(nodes, values, strict=True))
        for group in self.network(time_s)[0]:
            used = np.isin(nodes, list(group))
            if used.any() and self.is_fit:
                found |= dict.fromkeys(group, _fit(np.c_[np.ones(len(rows)), rows.u][used], values[used]))
            elif used.any():
                held = [latest[node] for node in group if node in latest]
                found |= dict.fromkeys(group, _mean(held, np.ptp(held) or np.ptp(list(latest.values())) or 1))
        return found

    @cached_property
    def judged(self):
        """estimates.csv, with each row's target, error and misfit."""
        table = pd.read_csv(self.folder / "estimates.csv")
        judges = {time_s: self.judges(time_s) for time_s in table.time_s.unique()}
        figures = []
        for time_s, node, *estimate in table.to_numpy():
            target, misfit = judges[time_s].get(node, (np.full(len(estimate), np.nan), lambda _: np.nan))
            figures.append((target, np.abs(estimate - target).max(), misfit(np.array(estimate))))
        return table.join(pd.DataFrame(figures, columns=["target", "error", "misfit"]))

    def final(self, end_s, grace_s):
        """The last estimates of the nodes that still run, and whether each of those has one."""
        booted, last = self.network(end_s)[1], self.judged.groupby("node").tail(1)
        last = last[last.time_s >= np.maximum(last.node.map(booted), end_s - grace_s)]
        return last, len(last) == len(booted) and last.error.notna().all()

    def converged_s(self, end_s, grace_s):
        """The first logged moment after the last wrong estimate, boot, jump of a target or large step of a reading."""
        last, is_whole = self.final(end_s, grace_s)
        if not is_whole or (last.misfit > self.tolerance).any():
            return None
        moments_s, is_right, since_s = self.judged.time_s.unique(), {}, None
        for time_s, rows in self.judged.groupby("time_s"):
            is_right |= {node: (time_s, ~(misfit > self.tolerance)) for node, misfit in rows[["node", "misfit"]].values}
            states = [(is_right.get(node, (-1, False)), at_s) for node, at_s in self.network(time_s)[1].items()]
            is_on = all(right and logged_s >= at_s for (logged_s, right), at_s in states)
            since_s = (since_s or time_s) if is_on else None
        if since_s is None:
            return end_s
        changes_s = [*self.rows.t, *(fault["at_s"] for fault in self.faults)]
        jumps_s = [at_s for at_s in changes_s if since_s < at_s <= moments_s[-1] and self._jumps(at_s)]
        if self.changes(end_s) >= 3:
            largest = max(self.network(end_s)[0], key=lambda group: (len(group), -min(group)))
            rows = self.rows[self.rows.t <= end_s].groupby("node").value
            is_large = rows.diff().abs() > self.tolerance * np.ptp(rows.last()[list(largest)])
            jumps_s += [at_s for at_s in self.rows.t[is_large.index[is_large]] if at_s <= moments_s[-1]]
        return moments_s[moments_s >= max([since_s, *jumps_s, *self.network(end_s)[1].values()])][0]

    def _jumps(self, time_s):
        before, after = self.judges(time_s - 1e-6), self.judges(time_s)
        return any(after[node][1](before[node][0]) > self.tolerance for node in before.keys() & after.keys())

    def tracking_error(self, from_s, to_s):
        return np.sqrt((self.judged.error[self.judged.time_s.between(from_s - 1e-7, to_s + 1e-7)] ** 2).mean())

    def changes(self, end_s):
        rows = self.rows[self.rows.t <= end_s]
        return 0 if self.is_fit else rows.t[rows.groupby("node").value.diff().fillna(0) != 0].nunique()


def _mean(held, spread):
    return np.array([np.mean(held)]), lambda estimate: abs(estimate[0] - np.mean(held)) / spread


def _fit(regressors, values):
    fit = np.linalg.lstsq(regressors, values)[0]
    least = np.sum((regressors @ fit - values) ** 2)
    return fit, lambda weights: np.sum((regressors @ weights - values) ** 2) / least - 1
