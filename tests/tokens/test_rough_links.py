"""Tokens under bursts, movement, sleep and crashes. The expected fit is numpy's, of all rows."""

from types import SimpleNamespace

import numpy as np
import pytest

from hubbub_node.links.walks.ring import RingWalk
from running import Run

MODEL = {"weights": [1.0, -2.0, 0.5], "rows": 5, "noise_variance": 1.0}  # No node's own rows give the fit.
GRID = {"kind": "grid", "nodes": 16, "delivery": 0.8}
CONDITIONS = {
    "bursts of 2 s": {"network": GRID | {"burst_ms": 2000}},
    "bursts of 10 s": {"network": GRID | {"burst_ms": 10_000}},
    "a line in bursts": {"network": {"kind": "line", "nodes": 20, "delivery": 0.8, "burst_ms": 500}},
    "movement": {"network": {"environment": "indoors", "nodes": 12}, "movement": {"speed_m_s": 1.4}},
    "sleep": {"network": GRID, "sleep": {"every_s": 10, "awake_s": 2}},
}


@pytest.mark.parametrize("name", ["token-rls", "token-lms"])
@pytest.mark.parametrize("condition", CONDITIONS)
def test_nodes_keep_the_fit_of_all_rows(tmp_path, condition, name):
    run = Run(tmp_path, seed=81, duration_s=200, measurements=MODEL, algorithm={"name": name}, **CONDITIONS[condition])
    u, d = run.plan.problem.regressors, run.plan.problem.value
    weights = run.estimates.query("time_s > 100")[["w1", "w2", "w3"]].to_numpy()
    squares = ((d - weights @ u.T) ** 2).sum(axis=1)
    assert np.mean(squares < 1.01 * np.linalg.lstsq(u, d)[1]) > 0.95


def test_a_ring_keeps_its_direction_where_it_is_held_up():
    route = {"route": [[1, 2], [5, 0]], "lap": 6}  # Node 1 of a line of four, which the lap passes twice.
    algorithm = SimpleNamespace(neighbours=None, node=SimpleNamespace(rng=None, config={"nodes": 4}))
    walk = RingWalk(algorithm, route, 0)
    for stuck_at, resumes_at in ((2, 1), (3, 1), (0, 5), (-1, 1)):
        token = SimpleNamespace(cargo=[stuck_at])
        assert (walk.stops_here(token), token.cargo) == (resumes_at == 1, [resumes_at])


@pytest.mark.parametrize("seed", [82, 83])
@pytest.mark.parametrize("kind", ["grid", "line", "complete"])
@pytest.mark.parametrize("fault", ["stop", "reboot"])
def test_a_token_that_is_lost_with_its_holder_is_back_within_12_s(tmp_path, table_of, seed, kind, fault):
    tables = {"seed": seed, "network": GRID | {"kind": kind, "nodes": 9}, "measurements": MODEL}
    tables |= {"algorithm": {"name": "token-rls", "period_ms": 100}}
    held = table_of(Run(tmp_path, duration_s=42, **tables), "visits").query("time_s > 40").iloc[0]
    at_s = float(held.time_s) + 0.07
    run = Run(tmp_path, duration_s=55, faults=[{"at_s": at_s, "kind": fault, "nodes": [int(held.node) + 1]}], **tables)
    assert at_s + 1 < table_of(run, "visits").query("time_s > @at_s and node != @held.node").time_s.min() < at_s + 12
