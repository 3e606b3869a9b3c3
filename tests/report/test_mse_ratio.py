"""`mse_ratio` is the ratio that numpy gives, however small the least error is beside the values."""

import numpy as np
import pandas as pd
import pytest

from running import Run

# Any weights will do, so the nodes hold fixed ones, which a float keeps exactly.
HOLDER = """
from hubbub_node.user import Algorithm

class Holder(Algorithm):
    def on_row(self, u, d):
        pass

    def estimate(self):
        return [2.0, 1.125]
"""


def run_holder(folder, spread, noise, second_weight=1.0):
    rng = np.random.default_rng(3)
    node = np.arange(300) % 3
    regressors = rng.normal(size=(300, 2)) * np.c_[spread ** (node / 2), np.ones(300)]
    value = regressors @ [2, second_weight] + noise * rng.normal(size=300)
    table = pd.DataFrame({"node": node + 1, "u1": regressors[:, 0], "u2": regressors[:, 1], "value": value})
    table.to_csv(folder / "rows.csv", index=False)
    (folder / "holder.py").write_text(HOLDER)
    tables = {"measurements": {"file": "rows.csv", "regressors": ["u1", "u2"]}, "algorithm": {"name": "holder.py"}}
    least = np.mean((value - regressors @ np.linalg.lstsq(regressors, value)[0]) ** 2)
    ratio = np.mean((value - regressors @ [2, 1.125]) ** 2) / least
    return Run(folder, duration_s=2, network={"kind": "line"}, **tables), ratio


@pytest.mark.parametrize(("spread", "noise"), [(1, 0.1), (1e6, 0.01), (1e8, 0.01), (1, 1e-7)])
def test_the_ratio_has_no_floor(tmp_path, spread, noise):
    run, ratio = run_holder(tmp_path, spread, noise)
    assert run.summary["mse_ratio"] == pytest.approx(ratio, rel=1e-4)
    assert run.summary["converged_s"] is None


def test_rows_without_noise_have_no_ratio_but_can_converge(tmp_path):
    run, _ = run_holder(tmp_path, 1, 0, 1.125)
    assert run.summary["mse_ratio"] is None and run.summary["converged_s"] is not None
