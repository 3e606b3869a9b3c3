"""With no keys given, every rule ends at numpy's least-squares fit."""

import numpy as np
import pandas as pd
import pytest

from fitting import NAMES, each_rule, excess
from running import LOSSY, Run


def curved_rows(sizes, columns=3, seed=1):
    """Sorted by the first regressor, on which the value is not linear: no node's own fit is near that of all."""
    rng = np.random.default_rng(seed)
    plain = rng.normal(size=(sum(sizes), columns))
    plain = plain[np.argsort(plain[:, 0])]
    value = plain @ rng.normal(size=columns) + plain[:, 0] ** 2 / 2 + rng.normal(300, 0.1, len(plain))
    raw = plain * 10 ** rng.uniform(-2, 3, columns) + rng.normal(0, 1000, columns)
    node = np.repeat(np.arange(len(sizes)) + 1, sizes)
    return pd.DataFrame({"node": node, "value": value} | {f"u{index + 1}": raw[:, index] for index in range(columns)})


@each_rule
@pytest.mark.parametrize("timed", [False, True])
def test_molene_in_kelvin(run_rows, molene, name, timed):
    rows = molene if timed else molene.drop(columns="time")
    assert excess(run_rows(rows, {"name": name}, 110, log={"every_ms": 10_000}).final, rows) < 1e-3


@each_rule
@pytest.mark.parametrize("sizes", [[30] * 9, [3000, *[1] * 7, 300], [1] * 9], ids=["even", "unequal", "one row each"])
def test_sorted_rows_on_a_line(run_rows, name, sizes):
    rows = curved_rows(sizes)
    run = run_rows(rows, {"name": name}, 300 if name == "diffusion-lms" else 120, "line", log={"every_ms": 10_000})
    assert excess(run.final, rows) < 1e-4
    assert run.summary["converged_s"] is not None


@pytest.mark.parametrize("name", NAMES[:3])
@pytest.mark.parametrize(
    "keys", [{"walk": "uniform"}, {"walk": "ring"}, {"self_loops": False}, {"tokens": 3, "walk": "ring"}], ids=str
)
def test_no_walk_shifts_the_fit(run_rows, name, keys):
    rows = curved_rows([5, 200, 20, 1, 60, 7, 7, 90, 2])
    assert excess(run_rows(rows, {"name": name} | keys, 40, "grid").final, rows) < 1e-5


@each_rule
@pytest.mark.parametrize(("size", "offset"), [(1e-12, 0), (1e15, 0), (1e-3, 1e6), (1e3, -1.7e9)])
def test_any_magnitude_and_offset(run_rows, name, size, offset):
    rows = curved_rows([20] * 4)
    rows["value"] = (rows.value - 300) * size + offset
    rows["u1"] = (rows.u1 - rows.u1.mean()) / rows.u1.std() / size + offset / size**2 / 1e6
    assert excess(run_rows(rows, {"name": name}).final, rows) < 1e-4


@each_rule
@pytest.mark.parametrize("intercept", [True, False])
def test_collinear_constant_and_empty_columns(run_rows, name, intercept):
    rows = curved_rows([20] * 4, 2)
    rows = rows.assign(u3=2 * rows.u1 - rows.u2, u4=7.0, u5=0.0)
    run = run_rows(rows, {"name": name}, 60, intercept=intercept)
    assert excess(run.final, rows, intercept) < 1e-4
    assert run.final.iloc[:, -1].abs().max(skipna=False) < 1e-9


@each_rule
def test_one_wild_row(run_rows, name):
    rows = curved_rows([100] * 4)
    rows.loc[7, "u2"] += 1e4 * rows.u2.std()
    assert excess(run_rows(rows, {"name": name}, 100).final, rows) < 1e-3


@each_rule
def test_each_side_of_a_cut_fits_its_own_rows(run_rows, name):
    rows = curved_rows([40] * 6)
    faults = [{"at_s": 15, "kind": "cut", "nodes": [5, 6]}, {"at_s": 200, "kind": "heal", "nodes": [5, 6]}]
    run = run_rows(rows, {"name": name}, 260, "ring", faults=faults, log={"every_ms": 5000})
    apart = run.at(195)
    assert excess(apart.loc[["5", "6"]], rows[rows.node >= 5]) < 1e-3
    assert excess(apart.drop(["5", "6"]), rows[rows.node < 5]) < 1e-3
    assert excess(run.final, rows) < 1e-4


@pytest.mark.parametrize("name", NAMES[:3])
def test_the_learned_walk_gives_noisy_rows_less_weight(tmp_path, table_of, name):
    noise = np.array([1e-1, 1e-3, 1e-3, 1e-3] * 2)
    model = {"weights": [1.0] * 6, "noise_variance": noise.tolist(), "rows": 200}
    network = {"kind": "complete", "nodes": 8, "delivery": LOSSY}
    run = Run(tmp_path, duration_s=60, network=network, measurements=model, algorithm={"name": name, "walk": "learned"})
    rows = table_of(run, "samples")
    regressors = rows.filter(regex="^u").to_numpy()
    plain = np.linalg.lstsq(regressors, rows.value)[0]
    scale = noise[rows.node] ** -0.5
    weighted = np.linalg.lstsq(regressors * scale[:, None], rows.value * scale)[0]
    assert np.linalg.norm(run.final - weighted, axis=1).max() < np.linalg.norm(plain - weighted) / 4


def test_the_default_is_10_db_below_the_best_constant_step(tmp_path, table_of):
    """Each of 10 nodes gets a row every 27 ms and the token about every 215 ms."""
    truth = [0.5, -0.3, 0.2, 0.7, -0.4]
    model = {"weights": truth, "power": {"low": 0.3, "high": 1}, "correlation": {"low": 0, "high": 0.6}, "every_ms": 27}
    tables = {"network": {"kind": "geometric", "nodes": 10, "delivery": LOSSY}, "measurements": model}
    squares, frames = {}, {}
    for step in (None, 0.005, 0.01, 0.015, 0.02, 0.04):
        algorithm = {"step": step} if step else {}
        duration_s = 32 if step else 30  # For as many frames as the default, which also finds a basis.
        runs = [Run(tmp_path, seed=seed, duration_s=duration_s, algorithm=algorithm, **tables) for seed in range(4)]
        squares[step] = np.mean([np.sum((run.final.to_numpy() - truth) ** 2, axis=1) for run in runs])
        frames[step] = sum(run.summary["frames"] for run in runs)
    assert 7 < len(table_of(runs[0], "samples")) / len(table_of(runs[0], "visits")) < 9
    best = min(list(squares)[1:], key=squares.get)
    assert 0.005 < best < 0.04
    assert frames[None] < 1.03 * frames[best]
    assert 10 * np.log10(squares[best] / squares[None]) >= 10
