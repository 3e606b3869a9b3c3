"""`track` beside central RLS at its best forgetting factor, and normalised LMS beside its formula."""

import numpy as np
import pandas as pd
import pytest

from hubbub_host.analysis.verdict import verdict
from regression import LOSSY, SENSORS, UCI_RANGES, central_predictions, drift_gaps_db, node_predictions, trial_of, uci
from running import Run

GRID = {"kind": "grid", "nodes": 6, "delivery": LOSSY}


@pytest.mark.parametrize("drift", [0.0003, 0.003, 0.03, 0], ids=["slow", "middling", "fast", "after a jump"])
def test_track_is_within_3_db_of_the_best_central_filter_on_raw_columns(drift):
    assert drift_gaps_db(drift, "token-lms", 4, GRID, 0.25, 400, seed=7)[-1] < 3


@pytest.mark.parametrize("name", ["token-lms", "diffusion-lms"])
def test_a_generated_jump_is_followed_by_default(tmp_path, name):
    model = {"weights": [1.0], "jumps": [{"at_s": 20, "weights": [3.0]}]}
    run = Run(tmp_path, duration_s=30, network=GRID, measurements=model, algorithm={"name": name})
    assert run.summary["rule"] == f"{name}-newton"
    assert run.at(19).w1.tolist() == pytest.approx([1] * 6, abs=0.01)
    assert run.at(23).w1.tolist() == pytest.approx([3] * 6, abs=0.03)
    assert verdict(run.outcome)[0].startswith("Follows")


def test_track_predicts_no2_better_than_any_central_rls(shared_data):
    rows = uci(shared_data, [*SENSORS, "T", "RH", "NO2(GT)"], 1)[:3000]
    rows.insert(1, "time", np.arange(len(rows)) / 50)
    trial = trial_of(rows, UCI_RANGES, algorithm={"track": True}, duration_s=60, network={"kind": "line"})
    problem = trial.plan.problem
    central = central_predictions(problem.time_s, problem.regressors, problem.value)
    errors = np.mean((np.c_[node_predictions(trial), central] - problem.value[:, None])[400:] ** 2, axis=0)
    assert errors[0] < errors[1:].min()


@pytest.mark.parametrize("unit", [1e-3, 1e5])
def test_normalised_lms_is_its_formula_in_any_units(run_rows, table_of, unit):
    rng = np.random.default_rng(3)
    regressors = unit * rng.normal(size=(50, 2))
    values = regressors @ [2, -1] / unit + rng.normal(0, 0.1, 50)
    rows = pd.DataFrame({"node": 1, "value": values, "u1": regressors[:, 0], "u2": regressors[:, 1]})
    run = run_rows(rows, {"step": 0.5, "normalised": True}, 4, "line", intercept=False)
    w = np.zeros(2)
    for row in np.arange(table_of(run, "visits").updated.sum()) % 50:
        w += 0.5 * regressors[row] * (values[row] - regressors[row] @ w) / (regressors[row] @ regressors[row])
    assert run.summary["rule"] == "token-nlms"
    assert run.final.iloc[0].tolist() == pytest.approx(w, rel=1e-4)


def test_one_wild_value_hardly_moves_a_tracker(run_rows):
    rng = np.random.default_rng(5)
    rows = pd.DataFrame({"node": np.arange(800) % 4 + 1, "time": np.arange(800) / 40, "u1": rng.normal(size=800)})
    rows["value"] = 2 * rows.u1 + rng.normal(0, 0.1, 800)
    rows.loc[600, "value"] = 85
    run = run_rows(rows, {"track": True}, 20, "line")
    assert (run.estimates.query("time_s > 10")[["w1", "w2"]] - [0, 2]).abs().max(axis=None) < 0.05
