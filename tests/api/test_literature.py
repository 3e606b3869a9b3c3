"""The examples from the literature against numpy: exactly in rounds, and then on a lossy radio."""

from pathlib import Path

import networkx as nx
import numpy as np

import hubbub

EXAMPLES = Path(__file__).parents[2] / "examples"
GRAPH = nx.convert_node_labels_to_integers(nx.grid_2d_graph(2, 3))
LINKED = nx.to_numpy_array(GRAPH)
P = LINKED / (1 + np.maximum.outer(LINKED.sum(axis=1), LINKED.sum(axis=1)))
P += np.diag(1 - P.sum(axis=1))


def test_the_diffusion_kalman_filter_is_the_papers_in_rounds():
    rounds, dt, noise = 30, 0.5, 0.25
    readings = 20 + 0.05 * np.arange(rounds)[:, None] + np.random.default_rng(1).normal(0, 0.5, (rounds, 6))
    measurements = hubbub.readings(readings, time_s=dt * np.arange(rounds))
    file = str(EXAMPLES / "kalman" / "kalman.py")
    lie = {"at_s": 14.5, "kind": "lie", "nodes": [0], "offset": 0}  # It changes nothing, but gives the score a truth.
    network = hubbub.links(GRAPH, channel="rounds")
    result = hubbub.Scenario(network, measurements, file, duration_s=dt * rounds, faults=[lie]).run()

    move, h = np.array([[1, dt], [0, 1]]), np.array([1.0, 0])
    x, covariances = np.column_stack([readings[0], np.zeros(6)]), [np.diag([noise, 1.0])] * 6
    for k in range(rounds):
        psi = x @ move.T
        for node, near in enumerate(LINKED + np.eye(6)):  # In the information form, all readings at once.
            predicted = move @ covariances[node] @ move.T + np.diag([0, dt * 1e-6])
            covariances[node] = np.linalg.inv(np.linalg.inv(predicted) + near.sum() * np.outer(h, h) / noise)
            psi[node] += covariances[node] @ h * (near @ (readings[k] - psi[node, 0])) / noise
        x = P @ psi
        np.testing.assert_allclose(result.at(dt * (k + 1)), x, atol=1e-9)


def test_the_kalman_filter_on_the_radio_beats_the_mean_of_all_readings_and_scores_itself():
    result = hubbub.load(EXAMPLES / "kalman" / "kalman.toml").replace({"network.delivery": 0.7}, seed=5).run()
    late = result.time_s > 60
    errors = np.abs(result["level"] - (20 + 3 * result.time_s / 60)[:, None])
    np.testing.assert_allclose(result.errors[late], errors[late], atol=1e-9)
    np.testing.assert_allclose(result.summary["score"], errors[late].mean())
    assert np.sqrt(np.mean(errors[late] ** 2)) < 0.5 / np.sqrt(12)
    np.testing.assert_allclose(result["slope"][late].mean(), 0.05, atol=0.005)


def test_w_msr_is_the_papers_in_rounds():
    graph, liar, rounds = nx.circulant_graph(9, [1, 2, 3]), 4, 12
    rng = np.random.default_rng(2)
    readings = np.tile(rng.uniform(18, 24, 9), (rounds, 1))
    readings[:, liar] = rng.uniform(-50, 90, rounds)
    result = hubbub.Scenario(
        hubbub.links(graph, channel="rounds"),
        hubbub.readings(readings, time_s=0.5 * np.arange(rounds)),
        {"name": str(EXAMPLES / "w-msr" / "w_msr.py"), "f": 1},
        duration_s=0.5 * rounds,
    ).run()
    x, honest = readings[0].copy(), np.arange(9) != liar
    for k in range(1, rounds):
        heard = np.sort(x[[list(graph[node]) for node in range(9)]], axis=1)
        is_kept = np.ones(heard.shape, dtype=bool)
        is_kept[:, 0], is_kept[:, -1] = heard[:, 0] >= x, heard[:, -1] <= x
        total = np.sort(np.column_stack([x, heard * is_kept])).sum(axis=1)
        x = np.where(honest, total / (1 + is_kept.sum(axis=1)), readings[k])
        np.testing.assert_allclose(result.at(0.5 * (k + 1))[honest], x[honest], atol=1e-12)


def test_w_msr_on_the_radio_withstands_liars_that_drag_plain_averaging_away():
    scenario = hubbub.load(EXAMPLES / "w-msr" / "liars.toml").replace({"network.delivery": 0.7}, seed=3)
    resilient, plain = scenario.run(), scenario.replace({"algorithm.f": 0}).run()
    honest = resilient.healthy[-1]
    assert honest.sum() == 8
    assert np.ptp(resilient.final[honest]) < 0.01
    assert 20 <= resilient.final[honest].min() <= 24
    assert resilient.summary["converged_s"] is not None
    assert plain.final[honest].min() > 30
    assert plain.summary["final_score"] >= plain.final[honest].max() - 24 - 1e-6
    assert "beyond the tolerance" in plain.verdict


def test_gradient_tracking_is_the_papers_in_rounds_and_exact_on_a_lossy_radio():
    rng = np.random.default_rng(3)
    u = rng.normal(size=(6, 20, 2))
    d = u @ [1.5, -1] + rng.normal(0, 0.3, (6, 20))
    rows = hubbub.readings(d.ravel(), node=np.repeat(range(6), 20), regressors=u.reshape(-1, 2))
    file = str(EXAMPLES / "gradient-tracking" / "gradient_tracking.py")
    result = hubbub.Scenario(hubbub.links(GRAPH, channel="rounds"), rows, file, duration_s=15).run()

    def gradients(w):
        return np.einsum("nri,nr->ni", u, np.einsum("nri,ni->nr", u, w) - d) / 20 + 0.5 * w

    w = np.zeros((6, 2))
    y = gradients(w)
    for k in range(30):
        before, w = w, P @ w - 0.1 * y
        y = P @ y + gradients(w) - gradients(before)
        np.testing.assert_allclose(result.at(0.5 * (k + 1)), w, atol=1e-12)

    result = hubbub.Scenario(hubbub.links(GRAPH, delivery=0.7), rows, file, duration_s=120).run()
    padded = np.vstack([u.reshape(-1, 2), np.sqrt(0.5 * 120) * np.eye(2)]), np.r_[d.ravel(), 0, 0]
    ridge = np.linalg.lstsq(*padded)[0]
    np.testing.assert_allclose(result.final, [ridge] * 6, atol=1e-5)
    np.testing.assert_allclose(result.summary["target"], ridge)
    assert result.summary["converged_s"] is not None
