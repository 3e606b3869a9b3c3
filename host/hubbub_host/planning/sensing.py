"""The settings with which a node reads its sensor, and turns the readings into its rows."""

import math

import numpy as np

from hubbub_host.base.scaling import coarse, power_of_two_above
from hubbub_host.planning.plan import Plan
from hubbub_host.scenario.keys import Calibration
from hubbub_host.scenario.sensor import Sensing
from hubbub_node.core.port import Config
from hubbub_node.field.sampler import MATRIX_BITS

_STEPS_IN_RANGE = 2**26  # Finer than a board's 32-bit floats.


def sensor_settings(plan: Plan, sensing: Sensing) -> list[Config]:
    """Each node's config["source"]."""
    keys, problem, scaling = sensing.keys, plan.problem, plan.setup.scaling
    low, high = np.array(list(sensing.ranges.values())).T
    centres = np.array([coarse(middle, width) for middle, width in zip((low + high) / 2, high - low, strict=True)])
    steps = np.array([power_of_two_above(width) / _STEPS_IN_RANGE for width in high - low])
    used = slice(len(sensing.columns))
    constants = (np.r_[[1.0] * problem.intercept, centres[used]] - scaling.centre) @ scaling.encoder + 0.5
    factors = scaling.encoder[int(problem.intercept) :].T * steps[used]
    matrix = [[round(math.ldexp(item, MATRIX_BITS)) for item in line] for line in np.c_[constants, factors].tolist()]
    grids = [(-round(math.log2(step)), round(centre / step)) for centre, step in zip(centres, steps, strict=True)]
    own = {problem.number_of(name, f"sensor.calibration.{name}"): given for name, given in keys.calibration.items()}
    shared = {
        "every_ms": sensing.every_ms,
        "feed": plan.setup.feed,
        "matrix": matrix,
        "floats": scaling.floats,
        "expires": not problem.regressor_names,
        "battery": None if keys.battery_pin is None else [keys.battery_pin, keys.battery_divider],
    }
    settings = []
    for node in range(len(problem.names)):
        columns = []
        for (name, span), grid in zip(sensing.ranges.items(), grids, strict=True):
            given = own.get(node, {}).get(name, Calibration())
            columns.append([name, given.gain * keys.gain, given.gain * keys.offset + given.offset, *span, *grid])
        settings.append(shared | {"columns": columns})
    return settings
