"""With a step or a forgetting factor, the nodes follow the textbook recursion in the user's units."""

import numpy as np
import padasip
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hubbub_host.analysis.verdict import verdict
from hubbub_node.compat import words
from hubbub_node.maths.fixed import LIMIT, ONE
from hubbub_node.maths.solver import solve
from running import LOSSY, Run

TRUTH = np.array([2.0, -1.0, 0.5])


def noisy_rows(nodes, each, size=1.0):
    rng = np.random.default_rng(nodes)
    regressors = rng.normal(size=(nodes * each, 3)) @ [[1, 0.5, 0], [0, 1, 0.5], [0, 0, 2]] * size
    value = regressors @ TRUTH + rng.normal(0, 0.1 * size, len(regressors))
    columns = {f"u{index + 1}": column for index, column in enumerate(regressors.T)}
    return pd.DataFrame({"node": np.repeat(np.arange(nodes) + 1, each), "value": value} | columns)


def replayed(run, rows, table_of):
    """Each update's node, its row (the node's next, starting over at the end) and the weights after it."""
    visits = table_of(run, "visits").query("updated == 1")
    assert len(visits) > 100
    each = len(rows) // rows.node.nunique()
    used = rows.iloc[visits.node * each + visits.groupby("node").cumcount() % each]
    return used.node.to_numpy(), used.filter(regex="^u").to_numpy(), used.value.to_numpy(), visits.filter(regex="^w")


@pytest.mark.parametrize(("nodes", "size"), [(1, 1.0), (1, 1e4), (6, 1e-5)])
def test_lms_agrees_with_padasip(run_rows, table_of, nodes, size):
    rows, step = noisy_rows(nodes, 300, size), 0.02 / size**2
    _, regressors, values, ours = replayed(run_rows(rows, {"step": step}, 20, intercept=False), rows, table_of)
    theirs = padasip.filters.FilterLMS(3, mu=step, w="zeros").run(values, regressors)[2]
    assert len(ours) > 700
    np.testing.assert_allclose(ours[:-1], theirs[1:], atol=5e-5)


@pytest.mark.parametrize(("nodes", "forgetting"), [(1, 0.9), (1, 0.9999), (6, 0.99)])
def test_rls_agrees_with_padasip(run_rows, table_of, nodes, forgetting):
    rows = noisy_rows(nodes, 300)
    run = run_rows(rows, {"name": "token-rls", "forgetting": forgetting}, 20, intercept=False)
    _, regressors, values, ours = replayed(run, rows, table_of)
    theirs = padasip.filters.FilterRLS(3, mu=forgetting, eps=1e-7, w="zeros").run(values[:250], regressors[:250])[2]
    np.testing.assert_allclose(ours[10:249], theirs[11:], atol=5e-5)
    # Later on padasip's own rounding can grow, so the end is checked against the definition.
    scale = np.sqrt(forgetting ** np.arange(len(values))[::-1])
    np.testing.assert_allclose(
        ours.iloc[-1], np.linalg.lstsq(regressors * scale[:, None], values * scale)[0], atol=5e-5
    )


def test_rls_ends_within_1_db_of_least_squares(run_rows, msd_db):
    rows = noisy_rows(12, 200)
    central = np.linalg.lstsq(rows.filter(regex="^u"), rows.value)[0]
    run = run_rows(rows, {"name": "token-rls"}, 15, intercept=False)
    assert msd_db(run, TRUTH, 15) == pytest.approx(10 * np.log10(np.sum((central - TRUTH) ** 2)), abs=0.05)


def test_each_node_takes_its_own_step(run_rows, table_of):
    rows, steps = noisy_rows(4, 50), {1: 0.01, 2: 0.08, 3: 0.01, 4: 0.001}
    algorithm = {"step": 0.01, "node_steps": {"2": 0.08, "4": 0.001}, "walk": "ring"}
    nodes, regressors, values, ours = replayed(run_rows(rows, algorithm, 10, intercept=False), rows, table_of)
    w = np.zeros(3)
    for node, u, d, found in zip(nodes, regressors, values, ours.to_numpy(), strict=True):
        w += steps[node] * u * (d - u @ w)
        np.testing.assert_allclose(found, w, atol=5e-5)


def test_the_aggregated_gradient_is_blatts(run_rows, table_of):
    rows = noisy_rows(5, 50)
    run = run_rows(rows, {"name": "token-iag", "step": 0.01}, 15, intercept=False)
    nodes, regressors, values, ours = replayed(run, rows, table_of)
    w, gradients = np.zeros(3), {}
    for node, u, d, found in zip(nodes, regressors, values, ours.to_numpy(), strict=True):
        gradients[node] = u * (d - u @ w)
        w = w + 0.01 * np.mean(list(gradients.values()), axis=0)
        np.testing.assert_allclose(found, w, atol=1e-4)


def test_diffusion_shares_out_the_noise(tmp_path, msd_db):
    """Alone, a node's MSD would be mu sigma**2 M / 2; with perfect combining, that over the number of nodes."""
    model = {"weights": TRUTH.tolist(), "noise_variance": 0.01, "rows": 3000}
    algorithm = {"name": "diffusion-lms", "step": 0.02, "period_ms": 50}
    network = {"kind": "grid", "nodes": 9, "delivery": LOSSY}
    run = Run(tmp_path, duration_s=150, network=network, measurements=model, algorithm=algorithm)
    assert -0.5 < msd_db(run, TRUTH, 30) - 10 * np.log10(0.02 * 0.01 * 3 / 2 / 9) < 3


@pytest.mark.parametrize(
    "algorithm",
    [
        {"step": 0.05, "tokens": 2},
        {"name": "token-iag", "step": 0.03},
        {"name": "token-rls", "forgetting": 0.97, "tokens": 2},
        {"name": "diffusion-lms", "step": 0.1, "period_ms": 100},
    ],
    ids=str,
)
def test_a_filter_follows_a_jump(tmp_path, algorithm):
    model = {"weights": [1.0, 2.0], "jumps": [{"at_s": 20, "weights": [-3.0, 0.5]}], "noise_variance": 1e-4}
    network = {"kind": "grid", "nodes": 6, "delivery": LOSSY}
    run = Run(tmp_path, duration_s=40, network=network, measurements=model, algorithm=algorithm)
    assert np.abs(run.at(19) - [1, 2]).max(axis=None, skipna=False) < 0.02
    assert np.abs(run.final - [-3, 0.5]).max(axis=None, skipna=False) < 0.02


def test_rls_does_not_wind_up_while_the_regressors_stand_still(run_rows):
    rows = noisy_rows(1, 1500)
    rows.iloc[100:1100, 1:] = rows.iloc[99, 1:].to_numpy()
    run = run_rows(rows, {"name": "token-rls", "forgetting": 0.9}, 30, intercept=False, log={"every_ms": 20})
    assert run.summary["saturations"] == 0
    assert np.abs(run.final - TRUTH).max(axis=None, skipna=False) < 0.15


@pytest.mark.parametrize("name", ["token-lms", "token-iag", "diffusion-lms"])
@pytest.mark.parametrize("step", [2.0, 1e12])
def test_a_diverging_step_is_reported_and_gives_no_result(run_rows, name, step):
    run = run_rows(noisy_rows(4, 50), {"name": name, "step": step}, 30)
    assert run.summary["diverged"]
    assert run.summary["error"] is None
    assert not len(run.at(30).dropna())
    assert "diverged" in verdict(run.outcome)[0]


def as_words(values):
    packed = words(len(values))
    packed[:] = type(packed)("i", map(int, values))
    return packed


@given(st.integers(1, 8), st.integers(0, 2**32), st.integers(20, 27), st.floats(0, 1.5))
def test_the_solver_agrees_with_numpy(count, seed, bits, decades):
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.normal(size=(count, count)))[0]
    matrix = np.triu(np.rint(basis * np.logspace(0, -decades, count) @ basis.T * 2**bits))
    matrix += np.triu(matrix, 1).T
    system = np.c_[matrix, np.rint(matrix @ rng.uniform(-0.3, 0.3, count))]
    w = words(count)
    assert all([solve(as_words(np.r_[matrix[np.tril_indices(count)], system[:, -1]]), w) for _ in range(12)])
    np.testing.assert_allclose(np.array(w) / ONE, np.linalg.solve(matrix, system[:, -1]), atol=1e-4)


@given(st.lists(st.integers(-LIMIT, LIMIT), min_size=9, max_size=9))
def test_the_solver_keeps_its_range_on_senseless_sums(sums):
    solve(as_words(sums), w := words(3))
    assert max(map(abs, w)) <= LIMIT
