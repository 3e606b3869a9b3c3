"""The settings with which a node reads its sensor, and turns the readings into its rows."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hubbub_host.base.scaling import coarse, power_of_two_above
from hubbub_host.planning.load import CheckedScenario
from hubbub_host.planning.plan import Plan, plan_for
from hubbub_host.scenario.keys import Calibration
from hubbub_host.scenario.sensor import STAND_IN_NOTE, Sensing, sensing_of
from hubbub_node.core.port import Config
from hubbub_node.field.sampler import MATRIX_BITS

_STEPS_IN_RANGE = 2**26  # Finer than a board's 32-bit floats.
_FAULTS_IN_CODE = ("NameError", "ImportError", "AttributeError", "KeyError", "TypeError", "SyntaxError")


def without_sensor_faults(plan: Plan) -> Plan:
    """A board's own sensor has none of the scenario's faults."""
    return plan_for(plan.scenario, plan.problem.fault_free) if plan.problem.fault_free else plan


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


def without_stand_ins(plan: Plan) -> Plan:
    """For boards on a desk: scaled for all that the sensor can give, and with no rows until it gives them."""
    scenario = plan.scenario
    sensing = sensing_of(scenario.keys, scenario.source, plan.problem.duration_s)
    plan = without_sensor_faults(plan)
    configs = [
        config | {"source": own} for config, own in zip(plan.configs, sensor_settings(plan, sensing), strict=True)
    ]
    rows = {name: getattr(plan.problem, name)[:0] for name in ("node", "time_s", "regressors", "value")}
    notes = [note for note in plan.problem.notes if not note.startswith(STAND_IN_NOTE)]
    return replace(plan, problem=replace(plan.problem, notes=notes, **rows), samples=plan.samples[:0], configs=configs)


def as_sample(held: list[float], is_fit: bool, intercept: bool) -> list[float]:
    """A node's readings in the order of the log's table, which has a fit's value first."""
    return [held[-1], *[1.0] * intercept, *held[:-1]] if is_fit else held


def check_adc_pins(scenario: CheckedScenario, mac: str, chip: str, adc1_pins: range, more: Iterable[int] = ()) -> None:
    """`more` are those that the sensor's file has opened."""
    sensor = scenario.keys.sensor
    assert sensor is not None
    keys = dict.fromkeys(more, "sensor.file") | {sensor.battery_pin: "sensor.battery_pin", sensor.pin: "sensor.pin"}
    for pin, key in keys.items():
        if pin is not None and pin not in adc1_pins:
            cause = f"pin {pin} of board {mac} is not on ADC1, and no other ADC works beside Wi-Fi."
            raise scenario.source.error(key, cause, f"On an {chip}, use a pin from {adc1_pins[0]} to {adc1_pins[-1]}.")


def check_sensor_code(scenario: CheckedScenario, failure: str) -> None:
    """After a first read that gave no row. Wiring would not mend these."""
    if scenario.keys.sensor and failure.startswith(_FAULTS_IN_CODE):
        cause = f"on the board, {scenario.keys.sensor.file} raised {failure}"
        raise scenario.source.error("sensor.file", cause, "Correct that file.")
