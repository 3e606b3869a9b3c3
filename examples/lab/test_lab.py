"""A test for each part of the lab. `pytest -x` stops at the first that agree.py does not pass yet."""

import numpy as np
import pytest

import hubbub

READINGS = [18, 21, 33, 24, 16, 26]
WITHIN = 0.02


@pytest.fixture
def run(hubbub_run):
    """The lab's ring, with some of its keys changed."""
    return lambda **keys: hubbub_run("lab.toml", **{"duration_s": 20, "log": {"every_ms": 1000}} | keys)


def check(estimates, right, what, hint):
    __tracebackhide__ = True
    if not np.all(np.abs(estimates - right) <= WITHIN):
        shown = ", ".join("none" if np.isnan(estimate) else f"{estimate:.3f}" for estimate in estimates)
        pytest.fail(f"{what} is {right:.3f}, but the nodes have {shown}.\n{hint}", pytrace=False)


def test_part_1_the_nodes_agree(run):
    final = run().final
    check(final, np.nan_to_num(final[0]), "The first node's estimate", "Let each node use what it hears.")
    check(final, np.clip(final[0], min(READINGS), max(READINGS)), "The nearest value among the readings", "")


def test_part_2_they_agree_on_the_mean_whatever_is_lost(run):
    for seed, count, delivery in ((1, 6, 0.8), (2, 6, 0.5), (3, 9, 0.7)):
        values = np.random.default_rng(seed).uniform(-10, 40, count).round(1).tolist()
        result = run(seed=seed, network={"kind": "ring", "delivery": delivery}, measurements={"values": values})
        hint = "Each reading must count exactly once, however often it is heard."
        check(result.final, np.mean(values), f"With {count} nodes and a delivery of {delivery}, the mean", hint)


def test_part_3_they_follow_a_reading_that_changes(run):
    later = [18, 21, 3, 24, 16, 26]
    result = run(measurements=hubbub.readings([READINGS, later], time_s=[0, 10]), duration_s=25)
    for time_s in range(20, 26):
        hint = "Node 3 went from 33 to 3 at 10 s. How can a node tell the newer of two copies?"
        check(result.at(time_s), np.mean(later), f"At {time_s} s the mean", hint)


def test_part_4_they_forget_a_node_that_dies_and_count_it_when_it_returns(run):
    faults = [{"at_s": 10, "kind": "stop", "nodes": [3]}, {"at_s": 30, "kind": "start", "nodes": [3]}]
    result = run(faults=faults, duration_s=50)
    for time_s in range(25, 30):
        hint = "Node 3 stopped at 10 s. Its reading must go, although others keep repeating it."
        check(np.delete(result.at(time_s), 2), np.mean(np.delete(READINGS, 2)), f"At {time_s} s the others' mean", hint)
    for time_s in range(45, 51):
        hint = "Node 3 came back at 30 s, and remembers nothing."
        check(result.at(time_s), np.mean(READINGS), f"At {time_s} s the mean", hint)
