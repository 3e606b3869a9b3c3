"""A short fault campaign. `python tools/campaign.py --seed N --algorithm NAME` tells a failure's story."""

from functools import partial

import numpy as np
import pytest

from campaign import run_one
from conditions import CASES, SHARES, Conditions, draw
from right_answers import Answers, Reach
from trials import Trial


@pytest.mark.parametrize("name", SHARES)
def test_random_faults_leave_no_node_wrong_or_stuck(name):
    results = [run_one(seed, partial(draw, algorithm=name)) for seed in range(max(8, 4 * SHARES[name]))]
    assert [(result.seed, result.failure) for result in results if result.failure] == []
    assert max(result.recovery_beats for result in results) > 5, "no fault had any effect"


def test_the_first_seeds_draw_every_condition(shared_data):
    labels = {label for seed in range(40) for label in draw(seed, data=shared_data).labels}
    assert labels >= {"movement", "sleep", "bursts of 2 to 10 s", "distance links", "Intel lab links", "Grenoble links"}


def test_the_campaign_notices_nodes_that_never_drop_a_dead_one(monkeypatch):
    monkeypatch.setattr("hubbub_node.algorithms.averaging.average.Average._end_call", lambda self: None)
    assert any("still wrong" in (run_one(seed, partial(draw, algorithm="average")).failure or "") for seed in range(20))


@pytest.mark.parametrize("case", CASES)
def test_average_is_right_in_time_in_the_cases_that_once_failed(case):
    conditions_of, first = CASES[case]
    assert [run_one(seed, conditions_of).failure for seed in range(first, first + 4)] == [None] * 4


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        pytest.param("average", 12194, id="another group's entry"),
        pytest.param("token-lms", 20005, id="a rebooted root"),
    ],
)
def test_stories_on_measured_links_that_once_ended_wrong(shared_data, name, seed):
    assert run_one(seed, partial(draw, algorithm=name, data=shared_data)).failure is None


@pytest.mark.parametrize(
    ("there", "back", "estimates", "is_right"),
    [
        (0.1, 0.1, [2, 2, 8], True),
        (0.1, 0.1, [4, 4, 4], True),
        (0.1, 0.1, [4, 4, 8], False),
        (0.1, 0.1, [2, 2, np.nan], False),
        (0.3, 0.3, [2, 2, 8], False),
        (0.9, 0.0, [4, 4, 4], False),
        (0.9, 0.0, [2, 2, 8], True),
    ],
)
def test_only_a_weak_link_leaves_the_groups_open(monkeypatch, there, back, estimates, is_right):
    delivery = {(0, 1): 0.9, (1, 0): 0.9, (1, 2): there, (2, 1): back}
    trial = Trial(Conditions({"measurements": {"values": [1, 3, 8]}}, "generated", delivery).plan())
    trial.start()
    monkeypatch.setattr(trial, "vectors", lambda: np.c_[estimates])
    reach = Reach(trial)
    reach.update()
    assert (not Answers(trial, reach).groups()[1]) == is_right
