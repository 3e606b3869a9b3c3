"""Pull gossip agrees where theory says that it will."""

import networkx as nx
import numpy as np
import pytest

from hubbub_host.runlog.log import open_log
from hubbub_host.theory.gossip import predict

READINGS = np.array([0.0, 0.1, 0.15, 0.6, 0.3, 1.0])
WEIGHTS = np.ones((6, 6)) * [1, 1, 2, 3, 5, 20]
PERIODS_MS = np.array([200, 200, 300, 600, 400, 1000])
SMALL = {"name": "pull-gossip", "step": 0.005}


def limit(run):
    assert np.ptp(run.final.estimate) < 2e-3
    return run.final.estimate.mean(skipna=False)


def prediction(run):
    with open_log(run.folder) as log:
        return predict(log)


@pytest.mark.parametrize("hops", [1, 2])
@pytest.mark.parametrize("sampling", ["p", "sqrt"])
def test_equal_rates_give_the_eta_weighted_mean(gossip, eta, sampling, hops):
    run = gossip(WEIGHTS, READINGS, 1500, sampling=sampling, hops=hops, **SMALL)
    assert limit(run) == pytest.approx(eta(WEIGHTS) @ READINGS, abs=0.04)


@pytest.mark.parametrize("sampling", ["p", "sqrt"])
@pytest.mark.parametrize("name", ["pull-gossip", "rl-gossip"])
def test_polls_go_by_p_or_by_its_root_whatever_the_loss(gossip, name, sampling):
    run = gossip(
        WEIGHTS,
        READINGS,
        1000,
        name=name,
        step=0.1,
        sampling=sampling,
        **({"exchange": "pull"} if name == "rl-gossip" else {}),
    )
    with open_log(run.folder) as log:
        kind = next(kind for name, kind, *_ in log.meta.layouts if name == "poll")
        frames, names = log.db.execute("SELECT receiver, payload FROM frames").fetchall(), log.names
    polls = np.bincount([int(names[receiver]) for receiver, payload in frames if payload[1] == kind])
    chances = WEIGHTS[0] ** (0.5 if sampling == "sqrt" else 1)
    assert polls / (5 * 980) == pytest.approx(chances / chances.sum(), abs=0.025)


def test_unequal_rates_shift_the_limit_unless_steps_make_up_for_them(gossip):
    keys = SMALL | {"node_periods_ms": {str(node): int(period) for node, period in enumerate(PERIODS_MS)}}
    plain = gossip(np.ones((6, 6)), READINGS, 3000, **keys)
    assert limit(plain) == pytest.approx(np.average(READINGS, weights=PERIODS_MS), abs=0.03)
    assert prediction(plain).limit == pytest.approx(np.average(READINGS, weights=PERIODS_MS), abs=1e-4)
    compensated = gossip(np.ones((6, 6)), READINGS, 3000, compensate_rates=True, **keys)
    assert limit(compensated) == pytest.approx(READINGS.mean(), abs=0.03)
    assert prediction(compensated).limit == pytest.approx(READINGS.mean(), abs=1e-4)


def test_the_default_is_not_shifted_by_loss_that_goes_with_the_readings(gossip):
    readings = np.repeat([0.0, 1.0], 4)

    def delivery(sender, receiver):
        return np.where(readings[sender] + readings[receiver] == 2, 0.35, 1.0)

    run = gossip(nx.complete_graph(8), readings, 1600, delivery, name="pull-gossip")
    assert run.outcome.counts["retries"] > 100
    assert limit(run) == pytest.approx(0.5, abs=0.04)


def test_a_node_whose_reading_comes_late_joins_in(gossip):
    """The others' steps have grown sixfold by then, so one run scatters. With its first step it would outweigh them."""
    rows = {"time_s": [0] * 5 + [35], "node": range(6), "value": READINGS}
    limits = [limit(gossip(nx.complete_graph(6), rows, 360, seed=seed, name="pull-gossip")) for seed in range(5)]
    assert np.mean(limits) == pytest.approx(READINGS.mean(), abs=0.04)


def test_the_running_mean_is_the_mean_of_the_iterates(gossip):
    run = gossip(nx.cycle_graph(6), READINGS, 420, every=1, name="pull-gossip", step=0.02, running_mean=True)
    assert list(run.estimates.columns) == ["time_s", "node", "estimate", "running_mean"]
    means = run.estimates[run.estimates.time_s > 10].groupby("node").estimate.mean()
    assert np.abs(run.final.running_mean - means).max(skipna=False) < 3e-3 < np.abs(run.final.estimate - means).max()


def test_noise_has_the_variance_asked_for(gossip):
    # At a step of 1 each node copies the other, so z_0 - z_1 is one draw of the noise.
    run = gossip(1 - np.eye(2), [5.0, 5.0], 3000, every=2, name="pull-gossip", step=1.0, noise_variance=9.0)
    values = run.estimates[run.estimates.time_s > 12].pivot(index="time_s", columns="node", values="estimate")
    assert np.var(values["0"] - values["1"]) == pytest.approx(9, rel=0.12)


def test_delay_and_decreasing_steps_slow_a_follower_as_the_recursion_says(gossip):
    chain = np.array([[1.0, 0, 0], [1, 0, 0], [0, 1, 0]])  # Node 0 keeps its reading, 1 follows it, and 2 follows 1.
    keys = {"name": "pull-gossip", "step": 0.02, "delivery": lambda sender, _: np.ones(len(sender))}
    falling = gossip(chain, [0.0, 1.0, 1.0], 220, step_halved_after=50, **keys)
    assert falling.final.estimate["1"] == pytest.approx(np.prod(1 - 0.02 * 50 / (50 + np.arange(200))), rel=0.01)
    late = gossip(chain, [0.0, 1.0, 1.0], 220, delay_ms=10_000, **keys)
    second = 1.0
    for update in range(200):
        second += 0.02 * (np.mean(0.98 ** np.maximum(0, update - np.arange(41))) - second)
    assert late.final.estimate["2"] == pytest.approx(second, rel=0.08)
