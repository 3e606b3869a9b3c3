"""An offset and a scale for each quantity of the readings."""

import math
from dataclasses import replace

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.base.outliers import sound_range
from hubbub_host.base.scaling import Scaling, coarse, power_of_two_above
from hubbub_host.planning.scaling.false_values import limit_false_values
from hubbub_host.scenario.problem import Problem
from hubbub_node.maths.wide import LINEAR

_FINAL_SPREAD_UNITS = 2**14  # Fewer would put 1e-3 of the spread within reach of rounding.
_TOLERATED_COARSENESS = 4  # Clipping costs results, so it waits until resolution is this much worse.
_FINER_IF_WIDE = 64  # Wide words lose little beyond the range, so it can stay closer to the sound readings.
_FENCE_WIDTHS = 30  # A reading this many interquartile ranges from the median is wild.
_SNAPSHOTS = 256
_LIVE_SPREADS = 10


def scale_quantities(
    problem: Problem, reading_bits: int, spread_units: float = math.inf, is_wide: bool = False
) -> Scaling:
    """Each on its own scale. The estimate has one number for each."""
    each = [
        scale_readings(problem.of_quantity(index), reading_bits, spread_units, is_wide)
        for index in range(len(problem.quantities))
    ]
    centre, unit, low, high = np.array([(one.offset[0], one.decoder[0, 0], *one.value_range) for one in each]).T
    return Scaling(centre, np.diag(1 / unit), np.diag(unit), centre, (low.tolist(), high.tolist()))


def scale_statistics(problem: Problem, statistics: list[str]) -> Scaling:
    """For `average`, whose wide words hold any reading. The estimate has each statistic of each quantity."""
    each = scale_quantities(problem, LINEAR.bit_length() - 1, is_wide=True)
    centre, unit = each.centre, np.diag(each.decoder)
    decoder = np.outer(unit, np.ones(len(statistics)))
    decoder[:, [name == "count" for name in statistics]] = 1
    offset = np.outer(centre, [name not in ("count", "std") for name in statistics])
    return Scaling(centre, each.encoder, np.diag(decoder.ravel()), offset.ravel(), wide=True)


def scale_readings(
    problem: Problem, reading_bits: int, spread_units: float = math.inf, is_wide: bool = False
) -> Scaling:
    """Fit readings within +/-2**reading_bits, and those held at one time within `spread_units` of each other.

    Where their range is given, that alone decides. Otherwise all readings fit, unless wild ones would leave too little
    resolution for the rest. Those are clipped, or with wide words lose some digits.
    """
    units = min(2**reading_bits, spread_units)
    if problem.value_name in problem.ranges:
        low, high = problem.ranges[problem.value_name]
        return _scaling(low, high, power_of_two_above(max((high - low) / units, _least_unit(low, high))))
    if np.isnan(problem.value).all():
        return _scaling(0, 0, 1)
    if is_wide:
        problem = replace(problem, fault_free=None, live=False)
    low, high, unit, final_spread = _range_to_hold(problem.fault_free or problem, reading_bits, spread_units, is_wide)
    if problem.fault_free:
        coarsest = (final_spread or abs(high) or 1.0) * _TOLERATED_COARSENESS / _FINAL_SPREAD_UNITS
        room = coarsest * units / 4 / (1 + 2 * _LIVE_SPREADS * problem.live)
        low, high = limit_false_values(problem, low, high, room)
        sound_unit, unit = unit, max(unit, _unit_for(_held_readings(problem), low, high, reading_bits, spread_units))
        if unit > max(sound_unit, _TOLERATED_COARSENESS * coarsest):
            problem.sensor_notes.append(
                f"To hold the faulty sensors' values in 32 bits, the nodes count in steps of {unit:.2g} throughout "
                f"the run, and not of {sound_unit:.2g}. A sensor with so wide a range would cost as much in the field."
            )
    if problem.live:
        room = _LIVE_SPREADS * (high - low or abs(high) or 1)
        low, high = low - room, high + room
        unit = power_of_two_above((high - low) / units)
    return _scaling(low, high, unit)


def _scaling(low: float, high: float, unit: float) -> Scaling:
    offset = coarse((low + high) / 2, max((high - low) / 2, unit))
    return Scaling(np.array([offset]), np.array([[1 / unit]]), np.array([[unit]]), np.array([offset]), (low, high))


def _least_unit(low: float, high: float) -> float:
    return max(abs(low), abs(high)) * 2.0**-52


def _unit_for(held: Floats, low: float, high: float, reading_bits: int, spread_units: float) -> float:
    inside = np.clip(held, low, high)
    spread = float(np.nanmax(np.fmax.reduce(inside, axis=1) - np.fmin.reduce(inside, axis=1), initial=0))
    return power_of_two_above(max((high - low) / 2**reading_bits, spread / spread_units, _least_unit(low, high)))


def _range_to_hold(
    problem: Problem, reading_bits: int, spread_units: float, is_wide: bool
) -> tuple[float, float, float, float]:
    """The lowest and the highest reading to hold, the unit for them, and the spread that it serves."""
    held, values = _held_readings(problem), problem.value[~np.isnan(problem.value)]
    low, high = float(values.min()), float(values.max())

    def unit_for(low: float, high: float) -> float:
        return _unit_for(held, low, high, reading_bits, spread_units)

    unit, final = unit_for(low, high), _sound_at_end(held[-1, problem.final_group or slice(None)], values)
    final_spread = float(np.ptp(final))
    # Equal readings have no spread to serve, but a wild one must not make them coarse either.
    usual_low, usual_high = (float(end[0]) for end in sound_range(values[None]))
    is_spoiled = not final_spread and (low < usual_low or high > usual_high)
    fine_enough = (usual_high - usual_low or abs(usual_high) / 16 if is_spoiled else final_spread) / _FINAL_SPREAD_UNITS
    if 0 < fine_enough < unit:
        held = held[:, problem.final_group or slice(None)]  # Too wide a spread elsewhere only delays those nodes.
        unit = unit_for(low, high)
    if 0 < _TOLERATED_COARSENESS * fine_enough < unit:
        first, median, third = np.percentile(values, [25, 50, 75], method="nearest")
        usual = values[np.abs(values - median) <= _FENCE_WIDTHS * max(third - first, final_spread)]
        if problem.time_s is None:  # Then all the others are wild, other groups' readings, or stopped nodes'.
            usual = final
        least, most = float(min(usual.min(), final.min())), float(max(usual.max(), final.max()))
        coarsest = max(unit_for(least, most), fine_enough / (_FINER_IF_WIDE if is_wide else 1))
        room = high - low
        while unit > coarsest:
            room /= 2
            low, high = max(low, least - room), min(high, most + room)
            unit = unit_for(low, high)
    return low, high, unit, final_spread


def _sound_at_end(final: Floats, values: Floats) -> Floats:
    """Without those that are wild beside the others then, or, if most are not, beside all readings of the run."""
    final = final[~np.isnan(final)]
    for among in (values, final):
        low, high = sound_range(among[None]) if len(final) else (0, 0)
        if 2 * len(sound := final[(low <= final) & (final <= high)]) >= len(final):
            final = sound
    return final if len(final) else values[-1:]


def _held_readings(problem: Problem) -> Floats:
    """Each node's latest reading (a column each; NaN before its first) at some moments, the run's end last."""
    count, rows = len(problem.names), len(problem.value)
    if problem.time_s is None:
        return problem.value[None, :]
    held = []
    latest = np.full(count, np.nan)
    ends = np.unique(np.searchsorted(problem.time_s, problem.time_s[:: max(1, rows // _SNAPSHOTS)], side="right"))
    for start, end in zip([0, *ends], [*ends, rows], strict=True):
        latest[problem.node[start:end]] = problem.value[start:end]
        held.append(latest.copy())
    return np.array(held)
