"""The fits on real data from ranges alone, and `track` beside central filters: `python tools/regression.py FOLDER`.

The folder holds molene/, uci-air-quality/ and intel-lab/. Errors are worked out here with numpy, from the nodes' own
estimates.
"""

import argparse
import tarfile
from collections.abc import Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from conditions import Conditions, part_of, testbed
from hubbub_host.base.arrays import Floats
from hubbub_host.planning.plan import make_plan
from trials import Table, Trial, print_head, print_row, scenario_of

NAMES = ["token-lms", "token-rls", "token-iag", "diffusion-lms"]
TRACKERS = ["token-lms", "diffusion-lms"]
LOSSY = {"low": 0.6, "high": 1.0}
MEMORIES = np.geomspace(2, 30_000, 40)  # Of the central filters, in rows.
NOISE_STD = 0.1
DRIFTS = {"slow": 0.0003, "middling": 0.003, "fast": 0.03, "a jump": 0.0}  # Of each weight's effect, after a second.
SENSORS = [f"PT08.S{name}" for name in ("1(CO)", "2(NMHC)", "3(NOx)", "4(NO2)", "5(O3)")]
UCI_RANGES = dict.fromkeys(SENSORS, (0, 4095)) | {"T": (-40, 125), "RH": (0, 100), "AH": (0, 10)}
UCI_RANGES |= {"CO(GT)": (0, 100), "C6H6(GT)": (0, 1000), "NOx(GT)": (0, 5000), "NO2(GT)": (0, 2000)}
UCI_RANGES |= {"hour": (0, 24), "day": (0, 1000)}


def molene(data: Path) -> pd.DataFrame:
    with tarfile.open(data / "molene/RADOMEH.tar.gz") as archive:
        files = (archive.extractfile(member) for member in archive if member.isfile())
        rows = pd.concat([pd.read_csv(file, na_values="mq", low_memory=False) for file in files if file])
    return rows[["numer_sta", "t", "u", "td"]].dropna().rename(columns={"numer_sta": "node"})


def uci(data: Path, columns: list[str], nodes: int) -> pd.DataFrame:
    """The hours are dealt to the nodes in turn."""
    rows = pd.read_csv(data / "uci-air-quality/AirQualityUCI.csv", sep=";", decimal=",", na_values=[-200])
    rows = rows.assign(hour=(rows.index + 18) % 24, day=rows.index / 24)[columns].dropna()
    return rows.assign(node=np.arange(len(rows)) % nodes)[["node", *columns]]


def trial_of(rows: pd.DataFrame, ranges: Table, **tables: object) -> Trial:
    """The last column is the value."""
    *regressors, value = (name for name in rows if name not in ("node", "time"))
    measurements = {"regressors": regressors, "value": value, "intercept": True}
    measurements |= {"ranges": {name: list(ranges[name]) for name in (*regressors, value)}}
    with TemporaryDirectory() as folder:
        rows.to_csv(Path(folder, "rows.csv"), index=False)
        measurements |= {"file": f"{folder}/rows.csv"} | ({"time": "time"} if "time" in rows else {})
        trial = Trial(make_plan(scenario_of({"measurements": measurements, **tables})))
    trial.start()
    return trial


def fit_figures(trial: Trial) -> tuple[float, float, float, float]:
    """When all nodes had estimates; from when and which frame all were within 1%; and the last excess."""
    problem, first_s, since = trial.plan.problem, np.inf, None
    basis, triangle = np.linalg.qr(problem.regressors)
    best = basis.T @ problem.value
    least = np.sum((problem.value - basis @ best) ** 2)
    for time_s in np.arange(0.5, problem.duration_s, 0.5):
        trial.run_until(time_s)
        excess = np.max(np.sum((trial.vectors() @ triangle.T - best) ** 2, axis=1)) / least
        first_s = first_s if np.isnan(excess) else min(first_s, time_s)
        since = (since or (time_s, trial.frames)) if excess < 0.01 else None
    return first_s, *(since or (np.inf, np.inf)), excess


def node_predictions(trial: Trial) -> Floats:
    """Of each row, by its own node just before it comes."""
    problem = trial.plan.problem
    assert problem.time_s is not None
    words = np.full((len(problem.value), trial.plan.setup.estimate_words), np.nan)
    for row, (node, time_s) in enumerate(zip(problem.node, problem.time_s, strict=True)):
        trial.run_until(max(time_s - 1e-6, 0))
        if (running := trial.emulator.stations[node].node) and (estimate := running.algorithm.estimate()):
            words[row] = estimate
    return np.sum(trial.plan.setup.scaling.decode(words) * problem.regressors, axis=1)


def central_predictions(time_s: Floats, regressors: Floats, value: Floats) -> Floats:
    """A column for each memory: RLS on all rows of earlier times, from all nodes."""
    white = np.linalg.qr(regressors)[0] * np.sqrt(len(value))
    rows_of, forgetting = np.column_stack([white, value - value.mean()]), 1 - 1 / MEMORIES[:, None, None]
    sums, predicted = np.zeros((len(MEMORIES), *[rows_of.shape[1]] * 2)), np.empty((len(value), len(MEMORIES)))
    for rows in _by_time(time_s):
        weights = np.linalg.solve(sums[:, :-1, :-1] + 1e-9 * np.eye(white.shape[1]), sums[:, :-1, -1:])
        predicted[rows] = white[rows] @ weights[:, :, 0].T + value.mean()
        sums = forgetting ** len(white[rows]) * sums + rows_of[rows].T @ rows_of[rows]
    return predicted


def _by_time(time_s: Floats) -> Iterator[slice]:
    ends = [*np.flatnonzero(np.diff(time_s)) + 1, len(time_s)]
    return map(slice, [0, *ends[:-1]], ends)


def drifting(
    drift: float, weights: int, nodes: int, every_s: float, rounds: int, seed: int
) -> tuple[pd.DataFrame, Floats]:
    """Correlated columns in kelvin, pascals and per cent, and the values without their noise.

    Without drift, the weights jump at six tenths of the run.
    """
    rng, count = np.random.default_rng(seed), nodes * rounds
    plain = rng.normal(size=(count, weights - 1)) + rng.normal(size=(count, 1))
    plain = np.column_stack([np.ones(count), plain / np.sqrt(2)])
    effects = 1 + np.cumsum(rng.normal(0, drift * np.sqrt(every_s / nodes), (count, weights)), axis=0)
    effects[6 * count // 10 :] += 2 * (not drift)
    exact = np.sum(plain * effects, axis=1)
    raw = np.resize([288, 101_300, 60], weights - 1) + plain[:, 1:] * np.resize([4, 800, 10], weights - 1)
    rows = pd.DataFrame({"node": np.arange(count) % nodes + 1, "time": np.arange(count) * every_s / nodes})
    rows[[f"u{index}" for index in range(weights - 1)]] = raw
    return rows.assign(value=exact + rng.normal(0, NOISE_STD, count)), exact


def drift_gaps_db(
    drift: float, name: str, weights: int, network: Table, every_s: float, rounds: int, seed: int
) -> list[float]:
    """The nodes' excess prediction error over the best central filter's, in the second half, and after a jump in the
    last three tenths too."""
    rows, exact = drifting(drift, weights, network["nodes"], every_s, rounds, seed)
    ranges = {f"u{index}": [(233, 398), (30_000, 110_000), (-100, 200)][index % 3] for index in range(weights)}
    tables = {"seed": seed, "duration_s": every_s * rounds, "network": network}
    trial = trial_of(rows, ranges | {"value": (-1000, 1000)}, algorithm={"name": name, "track": True}, **tables)
    problem = trial.plan.problem
    central = central_predictions(rows.time.to_numpy(), problem.regressors, problem.value)
    squares = (np.column_stack([node_predictions(trial), central]) - exact[:, None]) ** 2
    means = (squares[round(share * len(exact)) :].mean(axis=0) for share in ((0.5,) if drift else (0.5, 0.7)))
    return [float(10 * np.log10(excess[0] / excess[1:].min())) for excess in means]


def show_fits(data: Path, seed: int) -> None:
    print_head("data", "algorithm", "all have estimates", "within 1% from", "frames until then", "final excess")
    weather = molene(data), {"t": (233, 398), "u": (0, 100), "td": (233, 398)}, NAMES, 60
    air = uci(data, [*UCI_RANGES], 10), UCI_RANGES, [name for name in NAMES if name != "token-rls"], 60
    for label, (rows, ranges, names, duration_s) in {"Molène": weather, "UCI": air}.items():
        for name in names:
            tables = {"duration_s": duration_s, "network": {"kind": "geometric", "delivery": LOSSY}}
            trials = (trial_of(rows, ranges, algorithm={"name": name}, seed=seed + more, **tables) for more in range(3))
            first_s, since_s, frames, excess = np.median([fit_figures(trial) for trial in trials], axis=0)
            print_row(label, name, f"{first_s:g} s", f"{since_s:g} s", f"{frames:,.0f}", f"{excess:.0e}")


def show_drift(seed: int) -> None:
    print_head("algorithm", "weights", "nodes", "a node's rows a second", *DRIFTS, "after it")
    for name in TRACKERS:
        for weights, nodes, every_s, rounds in (3, 9, 1.0, 600), (14, 9, 0.5, 600), (3, 16, 0.1, 600):
            network = {"kind": "grid", "nodes": nodes, "delivery": LOSSY}
            gaps = (drift_gaps_db(drift, name, weights, network, every_s, rounds, seed) for drift in DRIFTS.values())
            print_row(
                name, str(weights), str(nodes), f"{1 / every_s:g}", *(f"{gap:.1f}" for some in gaps for gap in some)
            )


def show_calibration(data: Path, seed: int) -> None:
    """NO₂ from the five sensors, temperature and humidity. Six nodes share ten hours a second."""
    rows = uci(data, [*SENSORS, "T", "RH", "NO2(GT)"], 6)
    rows.insert(1, "time", np.arange(len(rows)) / 10)
    tables = {"seed": seed, "duration_s": len(rows) / 10, "network": {"kind": "ring", "delivery": LOSSY}}
    filters = [{"name": name, "track": True} for name in TRACKERS]
    filters += [{"name": "token-rls", "forgetting": factor} for factor in (0.9, 0.95, 0.98, 0.99)]
    filters += [{"name": "token-lms", "normalised": True, "step": step} for step in (0.3, 0.6, 1)]
    late = slice(len(rows) // 10, None)
    print_head("filter", "RMS error of predicting NO₂")
    for algorithm in filters:
        trial = trial_of(rows, UCI_RANGES, algorithm=algorithm, **tables)
        errors = node_predictions(trial) - trial.plan.problem.value
        print_row(str(algorithm), f"{np.sqrt(np.mean(errors[late] ** 2)):.1f}")
    problem = trial.plan.problem
    errors = central_predictions(rows.time.to_numpy(), problem.regressors, problem.value) - problem.value[:, None]
    rms = np.sqrt(np.mean(errors[late] ** 2, axis=0))
    print_row(f"central RLS, with a memory of {MEMORIES[rms.argmin()]:.0f} rows", f"{rms.min():.1f}")


def share_on_the_fit(conditions: Conditions) -> float:
    """Of the estimates from 100 to 300 s, those within 1% of the least squared error of all rows."""
    trial, shares = Trial(conditions.plan()), []
    trial.start()
    u, d = trial.plan.problem.regressors, trial.plan.problem.value
    for time_s in range(100, 300, 2):
        trial.run_until(time_s)
        shares.append(np.mean(np.sum((d - trial.vectors() @ u.T) ** 2, axis=1) < 1.01 * np.linalg.lstsq(u, d)[1]))
    return float(np.mean(shares))


def show_rough_links(data: Path, seed: int) -> None:
    intel = part_of(testbed("Intel lab", data), 52, Random(seed))
    walking = {"movement": {"speed_m_s": 1.4}, "duration_s": 300}
    cases: dict[str, Table] = {
        "5 × 5 grid of 80%, bursts of 10 s": {
            "network": {"kind": "grid", "nodes": 25, "delivery": 0.8, "burst_ms": 10_000}
        },
        "line of 25, bursts of 0.5 s": {"network": {"kind": "line", "nodes": 25, "delivery": LOSSY, "burst_ms": 500}},
        "20 nodes indoors, walking": {"network": {"environment": "indoors", "nodes": 20}} | walking,
    }
    for burst_s in (2, 10):
        cases[f"Intel lab, bursts of {burst_s} s"] = {
            "network": {"nodes": 1 + max(max(intel)), "burst_ms": 1000 * burst_s}
        }
    print_head("network", *NAMES)
    for label, tables in cases.items():
        cells, delivery = [], intel if label.startswith("Intel") else None
        tables["measurements"] = {"weights": [1, -2, 0.5], "rows": 5, "noise_variance": 1.0}
        for name in NAMES:
            draws = (tables | {"seed": seed + more, "algorithm": {"name": name}} for more in range(3))
            cells.append(f"{np.mean([share_on_the_fit(Conditions(draw, label, delivery)) for draw in draws]):.0%}")
        print_row(label, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["fits", "drift", "calibration", "links"])
    parser.add_argument("--seed", type=int, default=101)
    given = parser.parse_args()
    if given.only in (None, "fits"):
        show_fits(given.data, given.seed)
    if given.only in (None, "drift"):
        show_drift(given.seed)
    if given.only in (None, "calibration"):
        show_calibration(given.data, given.seed)
    if given.only in (None, "links"):
        show_rough_links(given.data.resolve(), given.seed)


if __name__ == "__main__":
    main()
