import random

import numpy as np
import pytest

from hubbub_node.fixed import LIMIT
from interpreters import assert_same_bytes, record
from running import LOSSY

NETWORK = {"kind": "grid", "nodes": 6, "delivery": LOSSY}
FAULTS = [
    {"at_s": 10, "kind": "reboot", "nodes": [1]},
    {"at_s": 14, "kind": "cut", "nodes": [3, 6]},
    {"at_s": 30, "kind": "heal", "nodes": [3, 6]},
]
READINGS = {"values": {"low": -1e12, "high": 1e12}, "every_ms": 9000, "drift": 1e11}
ROWS = {"weights": [1e6, -3.0, 1e-4], "power": {"low": 1e-3, "high": 4}, "correlation": 0.9, "rows": 50}
CASES = {
    "pull gossip": ({"name": "pull-gossip", "period_ms": 200}, READINGS),
    "RL": ({"name": "rl-gossip", "period_ms": 200}, READINGS),
    "RL by pulling": ({"name": "rl-gossip", "period_ms": 200, "exchange": "pull", "reference": 4}, READINGS),
    "RL with a step": ({"name": "rl-gossip", "period_ms": 200, "exchange": "pull", "step": 0.1}, READINGS),
    "RL diverging": ({"name": "rl-gossip", "period_ms": 100, "step": 1}, READINGS),
    "LMS": ({"name": "token-lms"}, ROWS | {"intercept": True}),
    "LMS with a step": ({"name": "token-lms", "step": 0.01, "walk": "uniform"}, ROWS),
    "LMS tracking": ({"name": "token-lms", "step": 0.05}, {"weights": [1.0, 2.0], "drift": 0.1}),
    "LMS diverging": ({"name": "token-lms", "step": 3.0}, ROWS),
}


def recorded(folder, case):
    algorithm, measurements = CASES[case]
    tables = {"network": NETWORK, "measurements": measurements, "algorithm": algorithm, "faults": FAULTS}
    return record(folder, duration_s=40, **tables)[1]


@pytest.mark.parametrize("case", CASES)
def test_a_recorded_run_gives_the_same_bytes_on_each_interpreter(tmp_path, micropythons, case):
    assert_same_bytes(tmp_path, micropythons, recorded(tmp_path, case))


@pytest.mark.parametrize("case", ["pull gossip", "RL", "RL with a step", "LMS", "LMS with a step"])
def test_samples_at_the_ends_of_the_range_give_the_same_bytes(tmp_path, micropythons, monkeypatch, case):
    rng = random.Random(case)

    def extremes(scaling, regressors, value):
        ends = [LIMIT, -LIMIT, LIMIT, -LIMIT, 0, 1, -1, 0x7FFF, -0x8000]
        return np.array([rng.choices(ends, k=regressors.shape[1] + 1) for _ in value], dtype=np.int32)

    monkeypatch.setattr("hubbub_host.scaling.affine.Scaling.encode", extremes)
    assert_same_bytes(tmp_path, micropythons, recorded(tmp_path, case))
