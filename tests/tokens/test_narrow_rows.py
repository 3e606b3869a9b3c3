"""A group's rows, or the rows so far, may be far narrower or wider than the rest of the file."""

import numpy as np
import pandas as pd
import pytest

from fitting import NAMES, each_rule, excess
from hubbub_host.analysis.causes import causes
from hubbub_host.analysis.verdict import verdict
from running import write_links

STOP = [{"at_s": 5, "kind": "stop", "nodes": [4]}]


def weather(count=400, columns=2):
    rng = np.random.default_rng(1)
    plain = rng.normal(size=(count, columns))
    value = 11 + plain @ np.linspace(2, 1, columns) + rng.normal(0, 0.1, count)
    named = {f"u{index + 1}": 20 + (2 + index) * plain[:, index] for index in range(columns)}
    return pd.DataFrame({"node": np.arange(count) % 4 + 1, "value": value} | named)


def light(is_dark, brightest):
    """Of 400 rows. The value follows another line by day than by night."""
    rng = np.random.default_rng(2)
    lux = rng.uniform(size=400) * np.where(is_dark, 3, brightest)
    value = np.where(is_dark, 2 + lux / 2, 10 + lux / 100) + rng.normal(0, 0.05, 400)
    return pd.DataFrame({"node": np.arange(400) % 4 + 1, "value": value, "u1": lux})


def serious(run):
    return {cause.title: cause.text for cause in causes(run.outcome) if cause.serious}


@each_rule
def test_an_unlinked_mote_stuck_at_122_degrees(run_rows, tmp_path, name):
    rows = weather(columns=1)
    rows.loc[rows.node == 4, "u1"] = 122.0
    run = run_rows(rows, {"name": name}, 30, network={"links": write_links(tmp_path / "links.csv", [(1, 2), (2, 3)])})
    assert excess(run.final.drop("4"), rows[rows.node < 4]) < 1e-5
    assert run.final.loc["4"] @ [1, 122] == pytest.approx(rows.value[rows.node == 4].mean(), abs=0.01)
    assert run.summary["error"] < 0.01


@each_rule
@pytest.mark.parametrize(("column", "wild"), [("u1", -9999), ("u2", 1e30), ("value", 1e6)])
def test_a_wild_row_on_a_node_that_stops(run_rows, name, column, wild):
    rows = weather()
    rows.loc[3, column] = wild
    run = run_rows(rows, {"name": name}, 80 if name == "diffusion-lms" else 30, "line", faults=STOP)
    rest = rows[rows.node < 4]
    fit = np.linalg.lstsq(np.c_[np.ones(len(rest)), rest.u1, rest.u2], rest.value)[0]
    assert excess(run.final, rest) < 1e-3
    assert run.summary["target"] == pytest.approx(fit, rel=1e-8)
    assert run.summary["mse_ratio"] - 1 == pytest.approx(excess(run.final, rest), rel=0.01, abs=1e-8)
    # So wild a row is clipped, and its group has no result while the node runs.
    assert run.at(4).isna().all(axis=None) == ("No result for some rows" in serious(run)) == (wild == 1e30)


def test_the_target_is_right_with_a_very_wild_row_among_its_own(run_rows):
    rows = weather(columns=3)
    rows.loc[3, "u1"] = 1e10
    regressors = np.c_[np.ones(400), rows.filter(regex="^u")]
    sizes = regressors.max(axis=0)
    fit = np.linalg.lstsq(regressors / sizes, rows.value)[0] / sizes
    assert run_rows(rows, {}, 5, "line").summary["target"] == pytest.approx(fit, rel=1e-5)


def test_more_weights_than_a_matrix_frame_holds(run_rows):
    rows = weather(columns=10)
    rows.loc[3, "u1"] = 999
    assert excess(run_rows(rows, {}, 30, "line", faults=STOP).final, rows[rows.node < 4]) < 1e-5


@each_rule
def test_dark_and_bright_nodes_cut_apart(run_rows, name):
    rows = light(np.arange(400) % 4 < 2, 1000)
    run = run_rows(rows, {"name": name}, 50, "line", faults=[{"at_s": 5, "kind": "cut", "nodes": [1, 2]}])
    assert excess(run.final.loc[["1", "2"]], rows[rows.node < 3]) < 1e-3
    assert verdict(run.outcome)[0].startswith("Converged")
    assert excess(run.final.loc[["3", "4"]], rows[rows.node > 2]) < 1e-3


@each_rule
@pytest.mark.parametrize("brightest", [300, 100_000])
def test_before_and_after_dawn(run_rows, name, brightest):
    night = np.arange(400) < 200
    rows = light(night, brightest).assign(time=np.where(night, 0, 20))
    run = run_rows(rows, {"name": name}, 45, "line")
    assert excess(run.at(19), rows[night]) < 1e-3
    assert excess(run.final, rows) < 1e-3


@each_rule
def test_a_wild_row_still_to_come(run_rows, name):
    rows = weather().assign(time=0)
    rows.loc[3, ["u1", "time"]] = 65535, 20
    run = run_rows(rows, {"name": name}, 60, "line")
    assert excess(run.at(19), rows.drop(3)) < 1e-3
    assert excess(run.final, rows) < 1e-3


def test_a_row_beyond_its_given_range_gives_no_result_and_the_cause(run_rows):
    rows = weather().assign(time=0)
    rows.loc[3, ["u1", "time"]] = -999, 10
    run = run_rows(rows, {}, 15, "line", ranges={"u1": [-40, 125], "u2": [-40, 125], "value": [0, 100]})
    assert excess(run.at(9), rows.drop(3)) < 1e-3
    assert run.at(15).isna().all(axis=None)
    assert "measurements.ranges" in serious(run)["No result for some rows"]


def test_a_wild_value_elsewhere_does_not_excuse_a_bad_fit(run_rows):
    rows = weather()
    rows.loc[3, "value"] = 1e9
    run = run_rows(rows, {"step": 1e-5}, 10, "line", faults=[{"at_s": 0, "kind": "stop", "nodes": [4]}])
    assert run.summary["mse_ratio"] - 1 == pytest.approx(excess(run.final, rows[rows.node < 4]), rel=1e-6)


def test_rows_that_overflow_the_queue_are_told(run_rows):
    run = run_rows(weather().assign(node=1, time=0), {"step": 1e-4}, 5, "line")
    assert serious(run)["Samples were dropped"].startswith("384 rows")


@pytest.mark.parametrize(("offset", "step"), [(273, 5e-6), (0, 1e-4)])
def test_a_step_moves_the_small_weights_too(run_rows, table_of, offset, step):
    rows = weather().assign(node=1)
    rows["u1"] += offset
    run = run_rows(rows, {"step": step}, 60, "line")
    regressors, values, w = np.c_[np.ones(400), rows.u1, rows.u2], rows.value.to_numpy(), np.zeros(3)
    for update in np.arange(table_of(run, "visits").updated.sum()) % 400:
        w += step * regressors[update] * (values[update] - regressors[update] @ w)
    assert run.final.iloc[0].tolist() == pytest.approx(w, rel=0.01)


@pytest.mark.parametrize("name", NAMES[:3])
def test_the_learned_walk_is_judged_by_the_fit_that_it_aims_at(run_rows, name):
    rows = weather()
    rows.loc[rows.node == 4, "value"] += 3
    run = run_rows(rows, {"name": name, "walk": "learned"}, 20, "complete")
    assert run.summary["mse_ratio"] > 1.1
    assert verdict(run.outcome)[0] == "Near the noise-weighted fit of the rows of 4 nodes."
    regressors = np.c_[np.ones(400), rows.u1, rows.u2]
    noise = ((rows.value - regressors @ run.final.mean()) ** 2).groupby(rows.node).transform("mean").to_numpy()
    root = np.maximum(noise.min() / noise, 1 / 32) ** 0.5
    least = np.linalg.lstsq(regressors * root[:, None], rows.value * root)[1][0]
    worst = np.sum(((run.final.to_numpy() @ regressors.T - rows.value.to_numpy()) * root) ** 2, axis=1).max()
    estimates = run.outcome.curves.final_estimate
    assert run.outcome.targets.noise_weighted_misfit(estimates) == pytest.approx(worst / least - 1, rel=1e-3)
