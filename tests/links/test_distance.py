"""Links from distance, against the formulas of docs/links.md and against two testbeds."""

import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import hubbub
import link_model
from hubbub_host.analysis.exports import export_links
from hubbub_host.base.errors import InputError
from hubbub_host.runlog.log import open_log
from hubbub_host.scenario.propagation import PRESETS, BySignal, Environment, signals_dbm
from running import Run, plan_of, write_csv, write_links

PLAIN = {"environment": "indoors", "shadowing_db": 0, "asymmetry_db": 0}


def signals_of(rule, places):
    levels = rule.levels(np.array(places, dtype=float))
    delivery = rule.delivery(np.arange(len(levels)), levels)
    return signals_dbm(delivery, rule.environment.best_delivery).reshape(len(places), -1)


def good_graph(problem):
    delivery, graph = problem.delivery, nx.empty_graph(len(problem.names))
    graph.add_edges_from(pair for pair in delivery if min(delivery[pair], delivery.get(pair[::-1], 0)) >= 0.3)
    return graph


@pytest.mark.parametrize(("power", "exponent", "loss"), [(None, 3, 60), (8.5, 3, 60), (2, 2.2, 75)])
def test_signal_and_delivery_follow_the_formula(power, exponent, loss):
    x = np.array([0, 0.2, 3, 30, 80, 140, 900])
    keys = PLAIN | {"path_loss_exponent": exponent, "path_loss_db": loss, "best_delivery": 0.9}
    network = hubbub.positions(np.column_stack([x, 0 * x]), **keys)
    result = hubbub.Scenario(network, boards={"tx_power_dbm": power}, duration_s=1).run()
    signal = (power or 20) - loss - 10 * exponent * np.log10(np.maximum(np.abs(x - x[:, None]), 1))
    signal[(signal < -108) | np.eye(len(x), dtype=bool)] = np.nan
    np.testing.assert_allclose(result.signal_dbm(), signal, atol=0.051)
    np.testing.assert_allclose(result.delivery(), np.nan_to_num(0.9 / (1 + np.exp((-98 - signal) / 2))), rtol=0.026)


def test_open_ground_reaches_as_far_as_the_test_that_it_cites():
    network = hubbub.positions([(0, 0), (150, 0), (300, 0)], **PLAIN | {"environment": "open"})
    assert hubbub.Scenario(network, duration_s=1).run().delivery()[0, 1:] == pytest.approx([1, 0.6], abs=0.04)


def test_shadowing_and_asymmetry_have_their_spreads():
    environment = Environment(path_loss_exponent=1, shadowing_db=5, shadowing_m=10, path_loss_db=65, asymmetry_db=3)
    places = np.random.default_rng(0).uniform(0, 2000, (400, 2))
    signal = signals_of(BySignal(400, environment, np.random.default_rng(1)), places)
    upper = np.triu_indices(400, 1)
    added = (signal + signal.T)[upper] / 2 + 45 + 10 * np.log10(np.hypot(*(places - places[:, None]).T)[upper])
    spread = math.hypot(5, 3 / 2)
    assert (np.nanmean(added), np.nanstd(added)) == pytest.approx((0, spread), abs=0.25)
    assert np.mean(np.abs(added) > 2 * spread) == pytest.approx(0.0455, abs=0.008)  # As a normal distribution has.
    assert np.nanstd((signal - signal.T)[upper]) == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("moved_m", [0, 3, 10, 40])
def test_shadowing_changes_with_the_distance_moved(moved_m):
    environment = Environment(path_loss_exponent=1, shadowing_db=5, shadowing_m=10, path_loss_db=55, asymmetry_db=0)
    seen = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        rule, places = BySignal(40, environment, rng), rng.uniform(0, 1000, (40, 2)) + [(1e4, 0), (0, 0)] * 20
        seen.append([signals_of(rule, at)[::2, 1::2] for at in (places, places + [(0, moved_m), (0, 0)] * 20)])
    correlation = np.corrcoef(np.swapaxes(seen, 0, 1).reshape(2, -1))[0, 1]
    assert correlation == pytest.approx(math.exp(-((moved_m / 10) ** 2)), abs=0.05)


@pytest.mark.parametrize("environment", PRESETS)
@pytest.mark.parametrize(
    ("kind", "nodes"),
    [("geometric", 20), ("geometric", 100), ("geometric", 500), ("grid", 30), ("line", 40), ("ring", 30)],
)
def test_a_default_layout_is_connected_and_has_several_hops(tmp_path, environment, kind, nodes):
    for seed in range(3):
        plan = plan_of(tmp_path, seed=seed, network={"environment": environment, "kind": kind, "nodes": nodes})
        graph = good_graph(plan.problem)
        assert nx.is_connected(graph) and nx.approximation.diameter(graph, seed=0) >= 3
        assert len(plan.problem.delivery) < 60 * nodes
        assert {(config["beacon_ms"], config["neighbours_max"]) for config in plan.configs} == {(500, 32)}


def test_less_power_leaves_the_nodes_where_they_are_and_weakens_every_link():
    scenario = hubbub.Scenario({"environment": "indoors", "size_m": [300, 100]}, duration_s=1)
    full, low = scenario.run(), scenario.replace({"boards.tx_power_dbm": 5}).run()
    assert np.array_equal(full.positions(), low.positions())
    assert (full.positions() >= 0).all() and (full.positions().max(axis=0) / [300, 100] > 0.7).all()
    np.testing.assert_allclose(low.signal_dbm(), np.where(full.signal_dbm() >= -93, full.signal_dbm() - 15, np.nan))


def test_an_area_too_large_to_connect_runs_with_a_warning():
    result = hubbub.Scenario({"environment": "indoors", "nodes": 5, "size_m": 1e5}, duration_s=1).run()
    assert any(note.startswith("Warning: the network is in 5 parts") for note in result.notes)


def test_the_export_and_the_receptions_have_each_links_signal(tmp_path):
    run = Run(tmp_path, duration_s=5, network={"environment": "indoors", "nodes": 8}, log={"receptions": True})
    with open_log(run.folder) as log:
        export_links(log, tmp_path / "links.csv")
        heard = pd.read_sql("SELECT DISTINCT sender + 1 AS 'from', receiver + 1 AS 'to', rssi FROM receptions", log.db)
    both = heard.merge(pd.read_csv(tmp_path / "links.csv"), how="left")
    assert len(both) > 16 and (both.rssi - both.signal_dbm).abs().max(skipna=False) <= 0.501


def test_very_weak_links_do_not_slow_the_beacons(tmp_path):
    def beacon_ms(weak):
        pairs = [(a, b) for a in range(120) for b in range(a)]
        links = write_links(tmp_path / "links.csv", pairs, [0.9 if a - b == 1 else weak for a, b in pairs])
        return plan_of(tmp_path, network={"links": links}).beacon_ms

    assert (beacon_ms(0.0001), beacon_ms(0.2)) == (500, 6 * 119)


def test_positions_whose_names_are_not_the_readings_are_refused(tmp_path):
    positions = write_csv(tmp_path / "places.csv", node=["a", "b"], x=[0, 5], y=[0, 0])
    readings = write_csv(tmp_path / "readings.csv", node=["c", "d"], value=[1, 2])
    with pytest.raises(InputError, match=r"network\.positions: .* share no node"):
        plan_of(tmp_path, network={"positions": positions, "environment": "open"}, measurements={"file": readings})


def test_the_fit_finds_a_known_environment():
    true = Environment(path_loss_exponent=2, shadowing_db=3, shadowing_m=0.1, path_loss_db=98, best_delivery=0.85)
    rng = np.random.default_rng(0)
    places, rule = rng.uniform(0, 40, (80, 2)), BySignal(80, true, rng)
    levels = rule.first_levels(places)
    delivery = rule.delivery(np.arange(len(levels)), levels).reshape(80, 80)
    fitted = link_model.fit(places, delivery, np.triu(np.hypot(*(places - places[:, None]).T) > 1))
    for key in ("path_loss_exponent", "shadowing_db", "path_loss_db", "asymmetry_db", "best_delivery"):
        assert getattr(fitted, key) == pytest.approx(getattr(true, key), rel=0.15)


def test_half_of_the_intel_labs_links_predict_the_other_half(shared_data):
    places, delivery = link_model.intel_lab(shared_data)
    assert link_model.shares(delivery, np.triu(np.ones((54, 54), dtype=bool), 1))[0] == pytest.approx(169 / 1431)
    _, measured, predicted = zip(*(link_model.split(places, delivery, seed) for seed in range(100, 106)), strict=True)
    assert (np.abs(np.mean(predicted, axis=0) - np.mean(measured, axis=0)) < [0.02, 0.05, 0.01]).all()


def test_the_grey_zone_lies_between_those_of_the_two_testbeds(shared_data):
    """The Intel lab logged no signals, so its width in decibels is that for the indoor exponent."""
    bursts_db, links_db = link_model.grenoble_zones_db(shared_data)
    fitted = link_model.split(*link_model.intel_lab(shared_data), seed=0)[0]
    zone_db = 2 * 2 * math.log(9)
    assert bursts_db < links_db < zone_db < zone_db * 3 / fitted.path_loss_exponent
