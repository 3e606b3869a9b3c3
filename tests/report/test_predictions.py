"""Trackers are judged by their predictions, and a fit of data that drift says so."""

import numpy as np
import pandas as pd
import pytest

from hubbub_host.analysis.causes import causes
from hubbub_host.analysis.verdict import verdict
from hubbub_host.base.errors import InputError
from hubbub_host.report.predictions import prediction_figure
from running import Run, plan_of

TIMES_S = np.repeat(np.arange(200) / 5, 3)
RISING = 1 + TIMES_S / 20
TRACKER = {"name": "token-rls", "forgetting": 0.9}
# Drift is a matter of the rows alone, so these nodes do nothing.
IDLE = """from hubbub_node.user import Algorithm
class Idle(Algorithm):
    def on_row(self, u, d):
        self.estimate = [0.0, 1.0]
"""


def rows_of(gain, noise=lambda rng: rng.normal(0, 0.05, 600), seed=0):
    rng = np.random.default_rng(seed)
    u = 20 + rng.normal(size=600)
    return pd.DataFrame(
        {"time": TIMES_S, "node": np.arange(600) % 3 + 1, "u": u, "value": gain * (u - 20) + noise(rng)}
    )


def tables_of(folder, rows, algorithm, **more):
    rows.to_csv(folder / "rows.csv", index=False)
    measurements = {"file": "rows.csv", "time": "time", "regressors": ["u"], "intercept": True} | more
    return {"duration_s": 45, "network": {"kind": "line"}, "measurements": measurements, "algorithm": algorithm}


def run_on(folder, rows, algorithm, **more):
    return Run(folder, **tables_of(folder, rows, algorithm, **more))


def test_the_errors_are_those_of_numpy_and_a_good_tracker_is_told_so(tmp_path):
    rows = rows_of(RISING)
    run = run_on(tmp_path, rows, TRACKER)
    logged = run.estimates.assign(node=run.estimates.node.astype(int))
    both = pd.merge_asof(rows, logged, left_on="time", right_on="time_s", by="node", allow_exact_matches=False).dropna()
    late = both[both.time_s >= both.time_s.iloc[len(both) // 2]]
    assert run.summary["prediction_mse"] == pytest.approx(np.mean((late.value - late.w1 - late.w2 * late.u) ** 2))

    def central_mse(forgetting):
        errors = []
        for time_s, part in late.groupby("time_s"):
            known = rows[rows.time <= time_s]
            line = np.polyfit(known.u, known.value, 1, w=np.sqrt(forgetting ** np.arange(len(known))[::-1]))
            errors += list(part.value - np.polyval(line, part.u))
        return np.mean(np.square(errors))

    best = run.summary["central_prediction_mse"]
    assert best == pytest.approx(central_mse(run.summary["central_forgetting"]), rel=1e-5)
    assert best < 1.05 * min(map(central_mse, 1 - np.geomspace(0.5, 0.005, 20)))
    assert verdict(run.outcome)[0].startswith("Follows the data") and prediction_figure(run.outcome)


def test_a_tracker_that_hardly_forgets_is_not_close(tmp_path):
    run = run_on(tmp_path, rows_of(RISING), TRACKER | {"forgetting": 0.9999})
    assert verdict(run.outcome)[0].startswith("Not close to the best central filter")


def test_a_fit_of_drifting_rows_names_track(tmp_path):
    run = run_on(tmp_path, rows_of(RISING), {"name": "token-rls"})
    headline, *rest = verdict(run.outcome)
    assert headline.endswith("the data drift.") and "Converged" not in headline and "track = true" in " ".join(rest)
    assert run.summary["drifts"] and "The data drift" in [cause.title for cause in causes(run.outcome)]


@pytest.mark.parametrize(
    ("gain", "noise", "drifts"),
    [
        (1, lambda rng: rng.normal(0, 0.05, 600), False),
        (1, lambda rng: np.zeros(600), False),
        (1, lambda rng: rng.standard_cauchy(600), False),
        (1, lambda rng: rng.normal(0, 0.05, 600) + 30 * (np.arange(600) == 40), False),  # One wild value.
        (1, lambda rng: rng.normal(size=600) * np.geomspace(1, 0.01, 600) ** rng.choice([-1, 0.2]), False),
        (np.tile([1, 2, 3], 200), lambda rng: rng.normal(0, 0.05, 600), False),  # Nodes differ, but do not change.
        (1 + (TIMES_S > 5), lambda rng: rng.normal(0, 0.05, 600), True),
        (1 + (TIMES_S > 34), lambda rng: rng.normal(0, 0.05, 600), True),
        (RISING, lambda rng: rng.normal(0, 0.5, 600), True),
    ],
)
def test_drift_is_named_only_where_there_is_some(tmp_path, gain, noise, drifts):
    (tmp_path / "idle.py").write_text(IDLE)
    found = [run_on(tmp_path, rows_of(gain, noise, seed), {"name": "idle.py"}).summary["drifts"] for seed in range(2)]
    assert found == [drifts] * 2


def test_true_weights_from_a_file_become_a_trackers_target(tmp_path):
    truth = pd.DataFrame({"u": RISING, "time": TIMES_S, "intercept": -20 * RISING}).drop_duplicates()
    truth[::-1].to_csv(tmp_path / "truth.csv", index=False)
    for algorithm in ({"name": "token-rls"}, TRACKER):
        run = run_on(tmp_path, rows_of(RISING), algorithm, true_weights="truth.csv")
        late = pd.merge_asof(run.estimates.query("time_s > 22.5"), truth, left_on="time_s", right_on="time")
        squares = (late.w1 - late.intercept) ** 2 + (late.w2 - late.u) ** 2
        assert run.summary["true_msd_db"] == pytest.approx(10 * np.log10(squares.mean()))
    assert run.summary["target"] == pytest.approx([-20 * RISING[-1], RISING[-1]])
    assert verdict(run.outcome)[0].startswith("Follows the true weights")


def test_true_weights_go_by_the_readings_clock(tmp_path):
    rows = rows_of(1).assign(time=pd.Timestamp("2024-05-06 12:00") + pd.to_timedelta(TIMES_S * 60, "s"))
    (tmp_path / "truth.csv").write_text(
        "time,intercept,u\n2024-05-01 00:00,0,1\n2024-05-06 11:00,0,2\n2024-05-06 12:10,0,3\n"
    )
    plan = plan_of(tmp_path, **tables_of(tmp_path, rows, TRACKER, true_weights="truth.csv", speed=60))
    assert plan.problem.true_weights.tolist() == [[0, 0, 2], [10, 0, 3]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("time,u\n0,1\n", 'a column for each of "intercept", "u"'),
        ("intercept,u\n0,1\n0,2\n", "times as the readings have them"),
        ("time,intercept,u\n0,0,1\n5,,2\n", '"intercept" is missing'),
        ("time,intercept,u\n0,0,1\n,0,2\n", "no time"),
        ("time,intercept,u\n2024-05-06 12:00,0,1\n2024-05-06 13:00,0,2\n", "outside those of the readings"),
    ],
)
def test_a_wrong_file_of_true_weights_is_refused(tmp_path, text, words):
    (tmp_path / "truth.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        plan_of(tmp_path, **tables_of(tmp_path, rows_of(1), TRACKER, true_weights="truth.csv"))
