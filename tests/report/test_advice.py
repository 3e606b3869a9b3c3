"""Runs that fail are told why, and succeed once the advice is followed to the letter."""

import pytest

import hubbub
from advice import advice_in, succeeded

GRID, LINE = {"kind": "grid", "nodes": 9}, {"kind": "line", "nodes": 5}
VALUES = {"values": {"low": 10, "high": 20}}
FIT = {"weights": [1.0, -0.5], "rows": 100, "noise_variance": 0.01}
CYCLE = {"cycle": {"amplitude": 3, "period_s": 30}, "every_ms": 1000}
DRIFT = {"weights": [1.0, -0.5], "noise_variance": 0.01, "drift": 0.3}
LATE_REBOOT = [{"at_s": 19.9, "kind": "reboot", "nodes": [2]}]
SMALL, LARGE, SOON = "The step is too small for this run", "The step is too large", "The run ended too soon"


def rl(**keys):
    return {"name": "rl-gossip", **keys}


CASES = {
    "small gossip step": (SMALL, GRID, VALUES, rl(step=0.01), {"duration_s": 120}),
    "large gossip step": (LARGE, {"nodes": 9}, VALUES, rl(step=0.95), {"duration_s": 120}),
    "pulled samples": ("A given step leaves an error", GRID, VALUES, rl(step=0.3, exchange="pull"), {}),
    "noisy links": ("Noise on the links leaves an error", GRID, VALUES, rl(noise_variance=4.0), {}),
    "pull gossip": ("Pull gossip does not find the mean", GRID, VALUES, {"name": "pull-gossip", "step": 0.3}, {}),
    "short": (SOON, LINE, VALUES, "push-sum", {"duration_s": 3}),
    "still falling": (SOON, GRID, VALUES, rl(step=0.3), {"duration_s": 40}),
    "late fault": (SOON, LINE, VALUES, "flow-updating", {"duration_s": 20, "faults": LATE_REBOOT}),
    "short LMS": (SOON, LINE, FIT, {"name": "token-lms", "step": 0.02}, {"duration_s": 3}),
    "small LMS step": (SMALL, LINE, FIT, {"name": "token-lms", "step": 0.0002}, {"duration_s": 5}),
    "drift": ("The filter does not suit the data's pace", LINE, DRIFT, {"step": 0.002}, {"duration_s": 20}),
    "short fit": (SOON, LINE, FIT, "diffusion-lms", {"duration_s": 1}),
    "LMS diverges": (LARGE, LINE, FIT, {"name": "token-lms", "step": 3}, {"duration_s": 10}),
    "noisy LMS": ("The filter is too noisy", LINE, FIT | {"noise_variance": 0.6}, {"step": 0.2}, {"duration_s": 20}),
    "slow periods": ("The nodes trail their target", LINE, CYCLE, {"name": "push-sum", "period_ms": 3000}, {}),
    "bursts": ("Links fail in long bursts", {"nodes": 6, "delivery": 0.6, "burst_ms": 10_000}, VALUES, "push-sum", {}),
    "weak links": ("Only weak links join the group", {"nodes": 6, "delivery": 0.27}, VALUES, "push-sum", {}),
    "saturation": ("A saturated channel", {"nodes": 14}, VALUES, rl(period_ms=10), {"duration_s": 4}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_run_that_fails_succeeds_on_the_advice(case):
    title, *tables, keys = CASES[case]
    scenario = hubbub.Scenario(*tables, **{"duration_s": 60} | keys)
    failed = scenario.run()
    assert title in [cause["title"] for cause in failed.causes if cause["serious"]]
    mended = scenario.replace(advice_in(failed)).run()
    assert succeeded(mended)
    assert not [cause for cause in mended.causes if cause["serious"]]


def test_the_nodes_own_step_is_faster_than_the_one_advised():
    scenario = hubbub.Scenario(GRID, VALUES, rl(step=0.01), duration_s=120)
    failed = scenario.run()
    assert "Without a step the nodes choose their own, which is faster still" in failed.verdict
    advised, own = (scenario.replace(keys).run().summary for keys in (advice_in(failed), {"algorithm.step": None}))
    assert own["converged_s"] < advised["converged_s"]
