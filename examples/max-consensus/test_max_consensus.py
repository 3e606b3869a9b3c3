import pytest

import hubbub


def test_every_node_learns_the_highest_reading(hubbub_run):
    result = hubbub_run("max.toml")
    assert list(result.final) == [24.75] * 4


@pytest.mark.emulator_only
@pytest.mark.parametrize("seed", range(3))
def test_the_peak_crosses_a_healed_cut(hubbub_run, seed):
    scenario = hubbub.Scenario(
        network={"kind": "ring", "delivery": 0.7},
        measurements=[1, 2, 3, 4, 5, 9],
        algorithm="max_consensus.py",
        faults=[{"at_s": 0, "kind": "cut", "nodes": [6]}, {"at_s": 30, "kind": "heal", "nodes": [6]}],
        duration_s=60,
    )
    result = hubbub_run(scenario, seed=seed)
    assert list(result.at(29)) == [5, 5, 5, 5, 5, 9]
    assert list(result.final) == [9] * 6
