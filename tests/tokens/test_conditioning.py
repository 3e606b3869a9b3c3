"""Nodes are told only their columns' ranges. Sums are checked against Python's integers, and fits against numpy."""

from array import array

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitting import excess
from hubbub_node.compat import words
from hubbub_node.maths.fixed import LIMIT
from hubbub_node.maths.sums import add_products, add_shifted, set_sum, sum_at, take_shifted
from regression import LOSSY, UCI_RANGES, fit_figures, trial_of, uci

values = st.integers(-LIMIT, LIMIT) | st.sampled_from([LIMIT, -LIMIT, 0x7FFF, -0x8000])


@given(st.lists(st.tuples(values, values), max_size=8))
def test_sums_of_products_are_exact(rows):
    sums = words(9)
    for row in rows:
        add_products(sums, array("i", row), 2)
    assert [sum_at(sums, at) for at in range(3)] == [
        sum(r[i] * r[j] for r in rows) for i, j in [(0, 0), (1, 0), (1, 1)]
    ]


@given(st.integers(-(2**80), 2**80), st.integers(-(2**53), 2**53), st.integers(0, 29))
def test_a_shifted_sum_is_exact(old, new, shift):
    sums = words(6)
    set_sum(sums, 1, old)
    add_shifted(sums, 1, array("i", [0, new >> 29, new & LIMIT]), 1, shift)
    assert sum_at(sums, 1) == old + (new << shift)


@given(st.integers(-(2**57), 2**57), st.integers(0, 25), st.integers(0, 2**25))
def test_a_sum_travels_as_the_nearest_two_words(mean, shift, rest):
    sums, pair, total = words(3), words(2), (mean << shift) + rest
    set_sum(sums, 0, total)
    take_shifted(sums, 0, pair, 0, shift)
    assert abs(((pair[0] << 29) + pair[1] << shift) - total) <= 2**shift // 2


@pytest.mark.parametrize("name", ["token-lms", "token-iag", "diffusion-lms"])
def test_14_weights_are_fitted_from_the_ranges_alone(shared_data, name):
    rows = uci(shared_data, [*UCI_RANGES], 8)[:2000]
    network = {"kind": "ring", "delivery": LOSSY}
    first_s, _, _, last = fit_figures(
        trial_of(rows, UCI_RANGES, algorithm={"name": name}, duration_s=20, network=network)
    )
    assert first_s < 10 and last < 0.01


def test_rows_that_fill_a_thousandth_of_their_ranges(run_rows):
    rng = np.random.default_rng(4)
    kelvin, pascals = rng.normal([[293], [101_300]], [[0.04], [20]], (2, 300))
    value = 280 + 0.9 * (kelvin - 293) + 1e-3 * (pascals - 101_300) + rng.normal(0, 0.002, 300)
    rows = pd.DataFrame({"node": np.arange(300) % 5 + 1, "value": value, "u1": kelvin, "u2": pascals})
    run = run_rows(rows, {}, 10, "line", ranges={"u1": [233, 398], "u2": [30_000, 110_000], "value": [233, 398]})
    assert excess(run.final, rows) < 1e-4
