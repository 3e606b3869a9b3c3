"""Scaling for regression, from the columns' ranges alone. The nodes learn all else about their rows by radio."""

import math

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.base.scaling import Scaling, coarse, power_of_two_above
from hubbub_host.base.whitening import whiten
from hubbub_host.planning.scaling.false_values import limit_false_values
from hubbub_host.scenario.problem import Problem
from hubbub_node.maths.basis import INTERCEPT_BITS
from hubbub_node.maths.fixed import ONE

_WEIGHT_HEADROOM = 16
_CORE_PERCENT = 1, 99
_WILD_ABOVE = 2**20  # Times the width of a column's core, which would then keep fewer than 9 bits.
_FALSE_ROOM = 2**12  # Times the spread of the sound values.
_FALSE_ROOM_WITH_STEP = 2**5  # There the range of the values also sets the precision of the weights.
_STEP_ROUNDING = 1 + 2**-20  # A board rounds its readings, and may so pass the end of a range.


def column_ranges(problem: Problem, false_room: float = _FALSE_ROOM) -> tuple[Floats, Floats]:
    """The ends of each column, the intercept's and the value's too: as given, or else those of the data."""
    if problem.fault_free and problem.value_name not in problem.ranges:
        low, high = float(problem.fault_free.value.min()), float(problem.fault_free.value.max())
        limit_false_values(problem, low, high, false_room * (high - low))
    names, columns = [*problem.regressor_names, problem.value_name], [*problem.regressors.T, problem.value]
    ends = [problem.ranges.get(name) or _range_of(column) for name, column in zip(names, columns, strict=True)]
    ends[: problem.intercept] = [(1.0, 1.0)] * problem.intercept
    lows, highs = np.array(ends).T
    return lows, highs


def _range_of(column: Floats) -> tuple[float, float]:
    """Without what is so wild that it would leave the rest no digits. Such rows are clipped, and said to be."""
    low, high = np.percentile(column, _CORE_PERCENT, method="nearest")
    if high > low:
        room = _WILD_ABOVE * (high - low)
        column = column[(column >= low - room) & (column <= high + room)]
    return float(column.min()), float(column.max())


def scale_by_ranges(problem: Problem) -> Scaling:
    """Each column fills a word, about a coarse centre if an intercept can make up for that."""
    lows, highs = column_ranges(problem)
    centre = np.zeros(len(lows))
    if problem.intercept:
        centre[1:] = [coarse((low + high) / 2, high - low or low) for low, high in zip(lows, highs, strict=True)][1:]
    reach = np.maximum(highs - centre, centre - lows) * _STEP_ROUNDING
    scales = np.array([power_of_two_above(size) for size in reach])
    if problem.intercept:
        scales[0] = ONE / 2**INTERCEPT_BITS
    decoder = np.diag(scales[-1] / scales[:-1] / ONE)
    decoder[0] -= centre[:-1] @ decoder
    offset = np.r_[centre[-1], np.zeros(len(decoder) - 1)]
    if not problem.ranges:  # Of the fits that collinear columns allow, the nodes find one. Show that of least norm.
        held = problem.regressors[((problem.regressors >= lows[:-1]) & (problem.regressors <= highs[:-1])).all(axis=1)]
        least_norm = whiten(held, problem.intercept).least_norm
        decoder, offset = least_norm @ decoder, least_norm @ offset
    return Scaling(centre, np.diag(ONE / scales), decoder, offset, has_exponent=True)


def scale_for_step(problem: Problem, step: float, updates: float, is_normalised: bool) -> tuple[Scaling, float]:
    """One power of two for all regressors, which leaves LMS's recursion as it is, and the factor on a step.

    A weight needs at most the room in which it alone explains the values, and less where the run is too short for
    that. Room that is kept without need rounds small updates away.
    """
    lows, highs = column_ranges(problem, _FALSE_ROOM_WITH_STEP)
    sizes = np.maximum(np.abs(lows), np.abs(highs)) * _STEP_ROUNDING
    regressors, value, count = sizes[:-1][sizes[:-1] > 0], float(sizes[-1]), len(sizes) - 1
    u_scale = power_of_two_above(float(regressors.max(initial=0)))
    scaled_step = step if is_normalised else step * u_scale**2
    usual = 2 * value / u_scale
    reached = np.minimum(value / regressors, scaled_step / u_scale**2 * updates * regressors * value / 8)
    # A stable update adds at most step * value^2 to |w|^2, so that bound needs no headroom.
    bound = math.inf if is_normalised else value * math.sqrt(step * updates) / _WEIGHT_HEADROOM
    largest = max(usual * min(max(1, scaled_step / 4), 64), min(float(reached.max(initial=0)), 1024 * usual, bound))
    w_scale = power_of_two_above(_WEIGHT_HEADROOM * largest)
    encoder = np.diag([ONE / u_scale] * count + [ONE / (u_scale * w_scale)])
    return Scaling(np.zeros(count + 1), encoder, np.eye(count) * (w_scale / ONE), np.zeros(count)), u_scale**2
