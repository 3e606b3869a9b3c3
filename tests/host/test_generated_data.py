import numpy as np
import pytest

from running import plan_of


def test_each_node_has_its_own_power_correlation_and_noise(tmp_path):
    power, correlation, noise, weights = [0.5, 4.0], [0.8, -0.3], [1e-3, 0.5], [1.0, -2.0, 3.0]
    measurements = {
        "weights": weights,
        "power": power,
        "correlation": correlation,
        "noise_variance": noise,
        "rows": 40_000,
    }
    problem = plan_of(tmp_path, network={"nodes": 2}, measurements=measurements).problem
    lags = np.abs(np.subtract.outer(range(3), range(3)))
    for node in range(2):
        u, d = problem.regressors[problem.node == node], problem.value[problem.node == node]
        assert u.T @ u / len(u) == pytest.approx(power[node] * correlation[node] ** lags, abs=0.03 * power[node])
        assert np.var(d - u @ weights) == pytest.approx(noise[node], rel=0.03)


def test_true_weights_jump_when_told(tmp_path):
    jump = {"at_s": 5, "weights": [7.0, 0.5]}
    measurements = {"weights": [1.0, 2.0], "intercept": True, "noise_variance": 0, "jumps": [jump]}
    problem = plan_of(tmp_path, duration_s=10, measurements=measurements).problem
    expected = np.where(problem.time_s < 5, problem.regressors @ [1, 2], problem.regressors @ [7, 0.5])
    assert problem.value == pytest.approx(expected)


def test_drift_is_a_random_walk_of_the_stated_size(tmp_path):
    measurements = {"weights": [0.0, 0.0], "drift": 0.2, "every_ms": 250}
    model = plan_of(tmp_path, duration_s=2000, network={"nodes": 1}, measurements=measurements).problem.model
    assert np.diff(model.weights, axis=0).std() == pytest.approx(0.2 * 0.25**0.5, rel=0.03)


def test_two_algorithms_meet_the_same_graph_and_samples_and_two_seeds_do_not(tmp_path):
    def problem(name, seed):
        network = {"kind": "geometric", "delivery": {"low": 0.5, "high": 1}}
        return plan_of(tmp_path, seed=seed, network=network, algorithm={"name": name}).problem

    first, second, other = problem("rl-gossip", 1), problem("pull-gossip", 1), problem("rl-gossip", 2)
    assert first.delivery == second.delivery != other.delivery
    assert list(first.value) == list(second.value) != list(other.value)
