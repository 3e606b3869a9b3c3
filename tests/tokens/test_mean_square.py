"""Theory against formulas and a floating-point simulation, and the firmware against theory."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from commands import hubbub
from hubbub_host.runlog.log import open_log
from hubbub_host.theory import lms
from hubbub_host.theory.prediction import predict
from running import LOSSY, Run

TRUTH = np.array([0.5, -0.3, 0.2, 0.7, -0.4])
NETWORK = {"kind": "geometric", "nodes": 12, "range": 0.5, "delivery": LOSSY}
MODEL = {
    "weights": TRUTH.tolist(),
    "power": {"low": 0.6, "high": 1.4},
    "correlation": {"low": 0, "high": 0.4},
    "noise_variance": {"low": 1e-3, "high": 1e-2},
}


def decibels(value):
    return 10 * np.log10(value)


def prediction_of(run):
    with open_log(run.folder) as log:
        return predict(log)


def test_one_white_node_has_the_textbook_errors():
    signals, step, alone = lms.Signals.generated(4, [2.0], 0, 0.01), 0.03, np.ones((1, 1))
    msd = step * 0.01 * 4 / (2 - step * 2 * (4 + 2))
    for steady in (lms.equation_22(np.ones(1), signals, step), lms.exact_steady_state(alone, signals, step)):
        assert (steady.msd, steady.emse, steady.mse) == pytest.approx((msd, 2 * msd, 2 * msd + 0.01))
    updates = np.array([1, 2, 37, 10**6])
    expected = msd + (4 - msd) * (1 - 4 * step + 4 * step**2 * 6) ** updates
    np.testing.assert_allclose(lms.learning_curve(alone, signals, step, np.ones(4), updates)[0], expected)
    np.testing.assert_allclose(lms.averaged_curve(np.ones(1), signals, step, np.ones(4), updates), expected)
    for step, stable in ((0.166, True), (0.167, False), (50, False)):
        assert np.isfinite(lms.equation_22(np.ones(1), signals, step).msd) == stable
        assert np.isfinite(lms.exact_steady_state(alone, signals, step).msd) == stable


def test_walks_have_their_shares():
    linked = nx.to_numpy_array(nx.lollipop_graph(4, 2))
    degrees, noise = linked.sum(axis=1) + 1, np.array([1, 2, 4, 1, 1e4, 8])
    shares = {"metropolis": np.ones(6), "ring": np.ones(6), "uniform": degrees, "learned": np.fmax(1 / noise, 1 / 32)}
    for walk, share in shares.items():
        np.testing.assert_allclose(lms.recurrence_times(lms.walk_matrix(linked, walk, noise)), share.sum() / share)
    one_way = np.array([[0.5, 0.5, 0], [0, 0, 1], [1, 0, 0]])
    np.testing.assert_allclose(lms.visit_shares(one_way), [0.5, 0.25, 0.25])


def test_the_exact_theory_agrees_with_a_simulation_where_equation_22_does_not():
    rng, runs, steps = np.random.default_rng(1), 40_000, np.array([0.1, 0.15, 0.05])
    signals = lms.Signals.generated(3, [0.2, 1, 1.5], [0.8, -0.7, 0.3], [1e-3, 1e-2, 0.3], intercept=True)
    matrix = np.array([[0.95, 0.05, 0], [0.02, 0.9, 0.08], [0.1, 0.1, 0.8]])
    roots = np.linalg.cholesky(signals.covariance)
    node, error = np.zeros(runs, dtype=int), np.ones((runs, 3))
    msd, mse, at_node = [], [], []
    for _ in range(150):
        u = np.einsum("rij,rj->ri", roots[node], np.c_[np.ones(runs), rng.normal(size=(runs, 2))])
        e = np.sum(u * error, axis=1) + rng.normal(size=runs) * np.sqrt(signals.noise_variance[node])
        error -= (steps[node] * e)[:, None] * u
        squares = np.sum(error**2, axis=1)
        msd.append(squares.mean())
        mse.append(np.mean(e**2))
        at_node.append(np.bincount(node, squares, 3) / np.maximum(np.bincount(node, minlength=3), 1))
        node = (rng.random(runs)[:, None] > matrix.cumsum(axis=1)[node]).sum(axis=1)
    curve, next_mse = lms.learning_curve(matrix, signals, steps, np.ones(3), np.arange(1, 151), first=0)
    np.testing.assert_allclose(msd, curve, rtol=0.05)
    np.testing.assert_allclose(mse[1:], next_mse[:-1], rtol=0.08)
    steady = lms.exact_steady_state(matrix, signals, steps)
    np.testing.assert_allclose(at_node[-1], steady.node_msd, rtol=0.08)
    assert (curve[-1], next_mse[-1]) == pytest.approx((steady.msd, steady.mse), rel=0.03)
    assert steady.node_msd.max() > 1.5 * lms.equation_22(lms.visit_shares(matrix), signals, steps).msd


@pytest.mark.parametrize(("step", "updates"), [(0.002, 110_000), (0.02, 20_000), (0.1, 15_000)])
@pytest.mark.parametrize("walk", ["metropolis", "uniform", "ring"])
def test_the_firmware_is_within_half_a_db_of_the_exact_theory(tmp_path, table_of, walk, step, updates):
    tables = {"network": NETWORK, "measurements": MODEL | {"rows": updates // 8}, "log": {"every_ms": 1e6}}
    algorithm = {"step": step, "walk": walk, "period_ms": 10}
    run = Run(tmp_path, duration_s=updates * 0.013, algorithm=algorithm, **tables)
    visits = table_of(run, "visits")[round(12 / step) :]
    measured = ((visits.filter(regex="^w") - TRUTH) ** 2).sum(axis=1).groupby(visits.node).mean()
    prediction = prediction_of(run)
    assert decibels(measured.mean() / prediction.steady_msd) == pytest.approx(0, abs=0.5)
    assert np.abs(decibels(measured / prediction.node_msd)).max() < 1


@pytest.mark.parametrize("walk", ["metropolis", "uniform"])
def test_estimates_from_a_file_are_within_1_db_of_equation_22(tmp_path, run_rows, msd_db, walk):
    """The hub is the noisy node, so the two walks differ by 3 dB."""
    rng, step, graph = np.random.default_rng(2), 0.02, nx.star_graph(9)
    noise, power = np.r_[0.2, rng.uniform(1e-3, 3e-3, 9)], rng.uniform(0.5, 1.5, 10)
    node = np.repeat(np.arange(10), 4000)
    regressors = rng.normal(size=(len(node), 5)) * np.sqrt(power[node, None])
    rows = pd.DataFrame(regressors, columns=[f"u{index + 1}" for index in range(5)])
    rows = rows.assign(node=node, value=regressors @ TRUTH + rng.normal(size=len(node)) * np.sqrt(noise[node]))
    links = pd.DataFrame(graph.to_directed().edges, columns=["from", "to"]).assign(delivery=rng.uniform(0.5, 1, 18))
    links.to_csv(tmp_path / "links.csv", index=False)
    run = run_rows(rows, {"step": step, "walk": walk}, 500, intercept=False, network={"links": "links.csv"})
    shares = np.ones(10) / 10 if walk == "metropolis" else np.r_[10, [2] * 9] / 28
    expected = 5 * step * (shares @ (noise * power)) / (shares @ (2 * power - step * power**2 * 7))
    assert msd_db(run, TRUTH, 30) == pytest.approx(decibels(expected), abs=1)
    prediction = prediction_of(run)
    assert float(dict(prediction.facts)["Steady MSD, equation (22)"][:-3]) == pytest.approx(decibels(expected), abs=0.2)
    assert len(prediction.caveats) == 1


def test_the_predicted_curve_follows_what_the_nodes_show(tmp_path):
    tables = {"network": NETWORK, "measurements": MODEL, "log": {"every_ms": 250}}
    run = Run(tmp_path, duration_s=25, algorithm={"step": 0.005}, **tables)
    measured = ((run.estimates.filter(regex="^w") - TRUTH) ** 2).sum(axis=1).groupby(run.estimates.time_s).mean()
    predicted = np.interp(measured.index, *prediction_of(run).msd_curve)
    assert decibels(predicted[0] / predicted[-1]) > 30
    assert np.abs(decibels(measured / predicted)).mean() < 1.5


def test_the_learned_walk_beats_metropolis_by_6_db_beside_noisy_nodes(tmp_path, msd_db):
    model = MODEL | {"noise_variance": [1e-1, 1e-3, 1e-3, 1e-3] * 3, "rows": 2000}
    runs = [
        Run(tmp_path, duration_s=200, network=NETWORK, measurements=model, algorithm={"step": 0.03, "walk": walk})
        for walk in ("metropolis", "learned")
    ]
    assert msd_db(runs[0], TRUTH, 50) - msd_db(runs[1], TRUTH, 50) >= 6


def test_tokens_that_merge_share_out_the_noise(tmp_path, msd_db):
    tables = {"duration_s": 150, "network": NETWORK, "measurements": MODEL | {"rows": 3000}}
    one, four = (Run(tmp_path, algorithm={"step": 0.02, "tokens": tokens}, **tables) for tokens in (1, 4))
    assert 2.5 < msd_db(one, TRUTH, 30) - msd_db(four, TRUTH, 30) < 6.5


@pytest.mark.parametrize(
    ("algorithm", "more", "words", "drawn"),
    [
        ({}, {}, "ends at the fit", False),
        ({"name": "diffusion-lms"}, {}, "adapt-then-combine with a step", False),
        ({"step": 1.0}, {}, "diverges", False),
        ({"step": 0.05, "tokens": 2}, {}, "for one token", False),
        ({"step": 0.05}, {"duration_s": 0.5}, "ended before", False),
        ({"step": 0.05}, {"measurements": MODEL | {"drift": 0.01}}, "weights move", False),
        ({"step": 0.05}, {"measurements": MODEL | {"every_ms": 600}}, "made no update", True),
        ({"step": 0.05}, {"measurements": MODEL | {"rows": 2}}, "over and over", True),
        ({"step": 0.05}, {"measurements": MODEL | {"weights": [1.0] * 20}}, "too large here", True),
        ({"step": 0.001}, {}, "too short", True),
        ({"step": 0.05, "walk": "ring"}, {"faults": [{"at_s": 3, "kind": "stop", "nodes": [2]}]}, "broken", True),
        ({"name": "token-rls", "forgetting": 0.9}, {}, "short for this theory", True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_prediction_names_the_assumption_that_fails(tmp_path, algorithm, more, words, drawn):
    tables = {"duration_s": 20, "network": NETWORK, "measurements": MODEL, "algorithm": algorithm} | more
    prediction = prediction_of(Run(tmp_path, **tables))
    assert words in " ".join(prediction.caveats)
    assert (prediction.steady_msd is not None) == drawn


def test_weather_breaks_the_theorys_assumptions(run_rows, molene):
    caveats = " ".join(prediction_of(run_rows(molene.drop(columns="time"), {"step": 1e-6}, 10)).caveats)
    assert "successive rows are correlated" in caveats
    assert "do not follow one model" in caveats


def test_the_paper_command_writes_figures_3_to_7(tmp_path, capsys):
    assert hubbub(capsys, "paper", "lms", "--quick", "--workers", 1, "--out", tmp_path / "out")[0] == 0
    expected = {f"lms-fig{number}.{kind}" for number in range(3, 8) for kind in ("png", "pdf", "csv")}
    assert expected <= {path.name for path in (tmp_path / "out").iterdir()}
    steady = pd.read_csv(tmp_path / "out/lms-fig6.csv")
    assert abs((steady.measured_db - steady.equation_22_db).mean()) < 1
