"""RL gossip finds the right mean, whatever the network, the readings and the variation."""

import sqlite3
from contextlib import closing
from itertools import product

import networkx as nx
import numpy as np
import pytest

from running import Run

GRID = nx.convert_node_labels_to_integers(nx.grid_2d_graph(2, 3))
READINGS = np.array([0.0, 0.1, 0.15, 0.6, 0.3, 1.0])
ASYMMETRIC = nx.to_numpy_array(GRID) * np.outer(np.ones(6), [1, 1, 2, 3, 5, 9]) + np.diag([0, 2, 0, 0, 1, 0])
SHIFT = np.roll(np.eye(12), 1, axis=1)
CHAINS = {
    "asymmetric": ASYMMETRIC,
    "periodic star": nx.to_numpy_array(nx.star_graph(7)),
    "directed ring": SHIFT,
    "nearly directed ring": SHIFT + 0.05 * np.arange(12)[:, None] * SHIFT.T,
    "drifting line": 3 * np.eye(8, k=1) + np.eye(8, k=-1),
}
SHAPES = {
    "star": nx.star_graph(24),
    "barbell": nx.barbell_graph(7, 3),
    "lollipop": nx.lollipop_graph(8, 8),
    "long line": nx.path_graph(30),
    "tree": nx.balanced_tree(2, 4),
    "ring": nx.cycle_graph(24),
}


def worst(run, target, column="estimate"):
    errors = np.abs(run.final[column].to_numpy() - target)
    assert len(errors)
    return errors.max()


@pytest.mark.parametrize("shape", SHAPES)
def test_the_default_converges_with_readings_sorted_across_the_bottleneck(gossip, shape):
    readings = np.linspace(0, 1, len(SHAPES[shape])) ** 2
    assert worst(gossip(SHAPES[shape], readings, 800), readings.mean()) < 1e-3


@pytest.mark.parametrize("reference", ["elected", "distributed"])
@pytest.mark.parametrize("exchange", ["broadcast", "pull"])
@pytest.mark.parametrize("chain", CHAINS)
def test_given_weights_give_the_eta_weighted_mean(gossip, eta, chain, exchange, reference):
    readings = np.linspace(0, 1, len(CHAINS[chain])) ** 2
    run = gossip(CHAINS[chain], readings, 700, exchange=exchange, reference=reference)
    assert worst(run, eta(CHAINS[chain]) @ readings) < 1e-3


@pytest.mark.parametrize("chain", CHAINS)
def test_the_papers_recursion_gives_it_too(gossip, eta, chain):
    readings = np.linspace(0, 1, len(CHAINS[chain])) ** 2
    run = gossip(CHAINS[chain], readings, 3600, exchange="pull", step=0.05)
    assert worst(run, eta(CHAINS[chain]) @ readings) < 2e-2


@pytest.mark.parametrize(
    ("exchange", "step", "reference", "sampling", "hops"),
    [
        keys
        for keys in product(
            ["broadcast", "pull"], [None, 0.1], ["elected", "distributed", [1, 5]], [None, "p", "sqrt"], [1, 2]
        )
        if (keys[0] == "pull") == bool(keys[3])
    ],
    ids=str,
)
def test_every_combination_of_variations(gossip, eta, exchange, step, reference, sampling, hops):
    keys = {"exchange": exchange, "reference": reference, "sampling": sampling, "hops": hops}
    sampled = step and exchange == "pull"
    run = gossip(ASYMMETRIC, READINGS, 2000 if sampled else 1200 if step else 300, step=step, **keys)
    assert abs(eta(ASYMMETRIC) @ READINGS - READINGS.mean()) > 0.1
    assert worst(run, eta(ASYMMETRIC) @ READINGS) < (2e-2 if sampled else 1e-3)


@pytest.mark.parametrize("keys", [{}, {"step": 0.05}, {"step": 0.05, "sampling": "sqrt", "hops": 2}], ids=str)
def test_loss_that_goes_with_the_readings_does_not_shift_a_pulled_mean(gossip, keys):
    readings = np.repeat([0.0, 1.0], 3)

    def delivery(sender, receiver):
        return np.where(readings[sender] + readings[receiver], 0.35, 1.0)

    run = gossip(np.ones((6, 6)), readings, 3600 if keys else 600, delivery, exchange="pull", **keys)
    with closing(sqlite3.connect(run.folder / "run.sqlite")) as db:
        assert db.execute("SELECT count(*) FROM frames WHERE receiver NOT NULL AND acks = 0").fetchone()[0] > 100
    if keys:  # With a step, a node also asks again for what it did not get.
        assert run.outcome.counts["retries"] > 100
    assert worst(run, 0.5) < (2e-2 if keys else 1e-3)


@pytest.mark.parametrize("keys", [{}, {"step": 0.05}, {"step": 0.2, "step_halved_after": 200}], ids=str)
@pytest.mark.parametrize("exchange", ["broadcast", "pull"])
def test_unequal_rates_noise_and_delay_do_not_shift_it(gossip, exchange, keys):
    periods_ms = {str(node): int(200 + 800 * reading) for node, reading in enumerate(READINGS)}
    impaired = {"node_periods_ms": periods_ms, "noise_variance": 0.04, "delay_ms": 1000}
    assert worst(gossip(GRID, READINGS, 3000, exchange=exchange, **impaired, **keys), READINGS.mean()) < 2e-2


@pytest.mark.parametrize(
    "keys", [{}, {"reference": "distributed", "hops": 2}, {"step": 0.2, "reference": [0, 3]}], ids=str
)
@pytest.mark.parametrize(("offset", "size"), [(1e9, 1e-3), (-101325.0, 40.0), (0.0, 1e-20), (-3e30, 1e30)])
def test_readings_of_any_size_and_offset(gossip, offset, size, keys):
    readings = offset + size * READINGS
    run = gossip(GRID, readings, 600, **keys)
    assert np.abs(run.final.estimate - offset - np.mean(readings - offset)).max(skipna=False) < 1e-3 * size


FOLLOWERS = [
    ({}, 300, 1e-3),
    ({"reference": "distributed"}, 400, 1e-3),
    ({"step": 0.1, "exchange": "pull"}, 2000, 2e-2),
]


@pytest.mark.parametrize(("keys", "periods", "tolerance"), FOLLOWERS, ids=str)
def test_it_follows_a_reading_that_changes_far_away(gossip, keys, periods, tolerance):
    rows = {"time_s": [0] * 6 + [periods / 2 + 1], "node": [*range(6), 5], "value": [*READINGS, -5.0]}
    run = gossip(GRID, rows, 2 * periods, **keys)
    assert np.abs(run.at(periods / 2).estimate - READINGS.mean()).max(skipna=False) < tolerance
    assert worst(run, np.mean([*READINGS[:5], -5])) < tolerance * 5.6


@pytest.mark.parametrize("keys", [{}, {"exchange": "pull"}, {"reference": 0}, {"reference": "distributed"}], ids=str)
def test_nodes_whose_first_reading_comes_late_relay_until_then(gossip, keys):
    readings = np.linspace(20, 21, 12)
    late_s = 2000 if keys.get("reference") == "distributed" else 400  # Only nodes with a reading steer its many r.
    rows = {"time_s": [late_s + 1] * 10 + [0, 3], "node": range(12), "value": readings}
    run = gossip(nx.path_graph(12), rows, 2 * late_s + 800, every=200, **keys)
    assert len(run.at(late_s)) == 12  # Relays have their group's answer too.
    assert np.abs(run.at(late_s).estimate - readings[10:].mean()).max(skipna=False) < 1e-3
    assert worst(run, readings.mean()) < 1e-3


@pytest.mark.parametrize(
    ("keys", "dead"),
    [
        ({"reference": 5}, [5]),
        ({"reference": 5, "step": 0.1}, [5]),
        ({"reference": 5, "step": 0.1, "exchange": "pull"}, [5]),
        ({"reference": [2, 5]}, [5]),
        ({"reference": [2, 5]}, [2, 5]),
    ],
    ids=str,
)
def test_the_others_carry_on_when_a_named_reference_dies(gossip, keys, dead):
    periods, tolerance = (3000, 2e-2) if "exchange" in keys else (1600, 1e-3)
    run = gossip(GRID, READINGS, periods, faults=[{"at_s": periods / 4 + 1, "kind": "stop", "nodes": dead}], **keys)
    assert np.abs(run.at(periods / 4).estimate - READINGS.mean()).max(skipna=False) < tolerance
    assert worst(run, np.delete(READINGS, dead).mean()) < tolerance


@pytest.mark.parametrize("reference", ["distributed", [0, 5]], ids=str)
@pytest.mark.parametrize("step", [None, 0.2])
def test_the_other_references_survive_a_partition_and_a_reboot(gossip, reference, step):
    kinds = {101: ("cut", [2, 5]), 401: ("heal", [2, 5]), 450: ("reboot", [5])}
    faults = [{"at_s": at_s, "kind": kind, "nodes": nodes} for at_s, (kind, nodes) in kinds.items()]
    run = gossip(GRID, READINGS, 2000, faults=faults, reference=reference, step=step)
    assert np.abs(run.at(400).estimate[["2", "5"]] - READINGS[[2, 5]].mean()).max(skipna=False) < 1e-3
    assert worst(run, READINGS.mean()) < 1e-3


def test_rounding_does_not_shift_the_distributed_reference_of_a_small_group(gossip):
    readings = np.array([0.61, 0.6, *np.linspace(0, 1, 23)])  # The line's length makes kappa small.
    faults = [{"at_s": 1, "kind": "stop", "nodes": list(range(2, 25))}]
    assert worst(gossip(nx.path_graph(25), readings, 6000, faults=faults, reference="distributed"), 0.605) < 1e-5


def test_the_default_is_stable_when_frames_take_longer_than_a_period(tmp_path):
    network = {"kind": "line", "delivery": 1.0, "channel": "ideal"}
    algorithm = {"name": "rl-gossip", "period_ms": 1}
    run = Run(tmp_path, duration_s=2, network=network, measurements={"values": READINGS.tolist()}, algorithm=algorithm)
    assert worst(run, READINGS.mean()) < 1e-3


@pytest.mark.parametrize("keys", [{"step": 1.0}, {"step": 1.0, "exchange": "pull", "sampling": "sqrt"}], ids=str)
def test_a_diverging_step_gives_no_result(gossip, keys):
    run = gossip(nx.to_numpy_array(nx.path_graph(6)) * [1, 9, 1, 9, 1, 9], READINGS, 1200, delay_ms=2000, **keys)
    assert run.summary["diverged"]
    assert run.summary["error"] is None
