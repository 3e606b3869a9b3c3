"""The nodes' wide words and statistics, against exact arithmetic and numpy."""

import math
from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hubbub_host.base.outliers import sound_range
from hubbub_host.base.wide import narrowed, widened
from hubbub_node.algorithms.statistics.deviation import deviation
from hubbub_node.algorithms.statistics.percentile import WHOLE, percentile
from hubbub_node.algorithms.statistics.trimmed import trimmed_mean
from hubbub_node.maths.wide import LINEAR, narrow, widen

NUMBERS = st.builds(lambda digits, shift: digits << shift, st.integers(-(2**40), 2**40), st.integers(0, 450))
NEAR_THE_EDGE = st.integers(LINEAR - 600, LINEAR + 600) | st.integers(2 * LINEAR - 1100, 2 * LINEAR + 1100)
READINGS = st.lists(st.integers(-LINEAR, LINEAR) | st.integers(-3, 3), min_size=1, max_size=40)


@given(NUMBERS | NEAR_THE_EDGE)
def test_a_word_is_exact_or_within_half_a_step_and_the_host_agrees(number):
    word = narrow(number)
    assert abs(word) < 2**28
    assert abs(widen(word) - number) <= (0 if abs(number) <= LINEAR else Fraction(abs(number), 2**19))
    assert narrowed(np.array([float(number)])) == [word]
    assert widened(np.array([float(word)])) == [float(widen(word))]


@given(st.integers(2 - 2**28, 2**28 - 1) | NEAR_THE_EDGE.filter(lambda word: word < 2**28))
def test_words_rise_with_their_numbers_and_come_back(word):
    assert widen(word - 1) < widen(word)
    assert narrow(widen(word)) == word


@given(READINGS, st.integers(0, WHOLE) | st.sampled_from([0, WHOLE // 2, WHOLE]))
def test_each_statistic_is_numpys_to_the_nearest_step(readings, share):
    cut = len(readings) // 10
    assert abs(percentile(list(readings), share) - np.percentile(readings, 100 * share / WHOLE)) <= 0.5001
    assert abs(trimmed_mean(list(readings)) - np.sort(readings)[cut : len(readings) - cut].mean()) <= 0.5001
    assert abs(deviation(readings) - np.std(readings)) <= 1


def test_sound_readings_are_seldom_called_wild_and_a_dying_mote_always_is():
    rng = np.random.default_rng(1)
    for count in (3, 4, 5, 6, 8, 12, 50):
        for readings in (rng.uniform(18, 24, (5000, count)), rng.normal(21, 1, (5000, count))):
            low, high = sound_range(readings)
            assert np.mean((low > readings.min(axis=1)) | (high < readings.max(axis=1))) < 0.005
            readings[:, 0] = 122 if count > 5 else 1e6
            assert np.all(sound_range(readings)[1] < 30)


def test_missing_and_equal_readings():
    nan = math.nan
    rows = [[nan] * 5, [1, nan, nan, nan, 1e9], [20, 20, 20, 122, nan], [20, 20, 20, 20, 20.5], [0, 0, 0, 0, 100]]
    low, high = sound_range(np.array(rows))
    np.testing.assert_equal(np.column_stack([low, high]), [[nan, nan], [1, 1e9], [20, 20], [20, 20.5], [0, 100]])
