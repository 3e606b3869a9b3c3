"""A scenario's sensor before it has been read: its columns, its ranges, and rows that stand in for its readings."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.base.limits import ROWS_MAX
from hubbub_host.base.wording import choose_from
from hubbub_host.inputs.contents import Readings
from hubbub_host.inputs.keys import as_list
from hubbub_host.runlog.log import open_log
from hubbub_host.scenario.keys import ScenarioKeys, SensorKeys
from hubbub_host.scenario.seeds import stream
from hubbub_host.scenario.source import Source
from hubbub_node.field.sampler import BATTERY, COLUMNS_MAX

ADC_VOLTS = (0.0, 3.3)
STAND_IN_NOTE = "Only boards read the sensor."
_FLOAT_MAX = 1e30
_FILLED = 1 / 20  # Of its range, by a made-up column of a regression. Real ones seldom fill more.
_SAMPLES_BY_DEFAULT = 10_000
_ROUND_GAPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)


@dataclass(frozen=True)
class Sensing:
    keys: SensorKeys
    columns: list[str]  # Of a node's row: the regressors, then the value or the quantities.
    low: Floats
    high: Floats
    every_ms: int
    others: dict[str, list[float]]  # The ranges of the columns that are only logged.

    @property
    def ranges(self) -> dict[str, list[float]]:
        """Of all columns, in the order in which a board logs them."""
        return dict(zip(self.columns, np.c_[self.low, self.high].tolist(), strict=True)) | self.others


def round_gap_s(least_s: float) -> int:
    return next((gap for gap in _ROUND_GAPS_S if gap >= least_s), 3600 * math.ceil(least_s / 3600))


def sensing_of(keys: ScenarioKeys, source: Source, duration_s: float) -> Sensing:
    sensor, measurements = keys.sensor, keys.measurements
    assert sensor is not None
    if (sensor.pin is None) == (sensor.file is None):
        mend = 'Give either pin, an ADC pin\'s number, or file, such as "sensor.py" with a function read().'
        raise source.error("sensor", "it needs exactly one source of readings.", mend)
    if sensor.pin is not None and measurements.regressors:
        mend = "Use sensor.file, with a read() that returns named columns."
        raise source.error("sensor.pin", "one pin gives one column, but a regression needs more.", mend)
    if not sensor.gain:
        raise source.error("sensor.gain", "a gain of 0 would hide every reading.", "Give the units for each volt.")
    named = "value" in measurements.model_fields_set or len(sensor.ranges) != 1
    quantities = list(map(str, as_list(measurements.value))) if named else list(sensor.ranges)
    if sensor.pin is not None and len(quantities) > 1:
        mend = "Use sensor.file, with a read() that returns named columns."
        raise source.error("sensor.pin", f"one pin gives one column, not {len(quantities)}.", mend)
    columns = [*map(str, measurements.regressors or ()), *quantities]
    ranges = dict(sensor.ranges)
    if sensor.pin is not None and not ranges:
        low, high = sorted(sensor.gain * volts + sensor.offset for volts in ADC_VOLTS)
        ranges[columns[0]] = [low - (high - low), high + (high - low)]  # With room for each node's calibration.
    for column in columns:
        if column not in ranges:
            mend = f"Add its data sheet's range, as in ranges = {{ {column} = [-40, 125] }}"
            if not named or column == "value":
                mend += ", or name the column that you want in measurements.value"
            raise source.error("sensor.ranges", f"the column {column} has no range.", mend + ".")
    for node, calibrations in sensor.calibration.items():
        for column in set(calibrations) - set(columns) - set(ranges):
            key = f"sensor.calibration.{node}.{column}"
            mend = f"{choose_from(column, list(ranges))} Only a column with a range can be calibrated."
            raise source.error(key, "there is no such column.", mend)
    others = {name: span for name, span in ranges.items() if name not in columns and sensor.file}
    _check_columns({name: ranges[name] for name in (*columns, *others)}, sensor, source)
    least_s = max(duration_s / _SAMPLES_BY_DEFAULT, 1)
    every_ms = sensor.every_ms or 1000 * (keys.sleep.every_s if keys.sleep else round_gap_s(least_s))
    lows, highs = np.array([ranges[column] for column in columns], dtype=float).T
    return Sensing(sensor, columns, lows, highs, round(every_ms), others)


def _check_columns(ranges: dict[str, list[float]], sensor: SensorKeys, source: Source) -> None:
    if len(ranges) >= COLUMNS_MAX:
        cause = f"{len(ranges)} columns are more than the {COLUMNS_MAX - 1} that a board logs."
        raise source.error("sensor.ranges", cause, "Use fewer.")
    for name, span in ranges.items():
        if not span[1] - span[0] >= 1 / _FLOAT_MAX or max(map(abs, span)) > _FLOAT_MAX:
            cause = "a board's 32-bit floats cannot work with such numbers."
            raise source.error(f"sensor.ranges.{name}", cause, "Use other units.")
    if sensor.battery_pin is not None and sensor.battery_pin == sensor.pin:
        raise source.error("sensor.battery_pin", "the sensor is on that pin.", "Give each a pin of its own.")
    if sensor.battery_pin is not None and BATTERY in ranges:
        cause = f"its column is {BATTERY}, which the sensor has too."
        raise source.error("sensor.battery_pin", cause, "Remove the pin, or rename the sensor's column.")


def stand_in_readings(keys: ScenarioKeys, source: Source, names: list[str], duration_s: float) -> Readings:
    """As many rows as the sensor will give: drawn from the pilot run, or else made up within the ranges."""
    sensing = sensing_of(keys, source, duration_s)
    rounds, count, width = math.ceil(duration_s * 1000 / sensing.every_ms), len(names), len(sensing.columns)
    if rounds * count > ROWS_MAX:
        cause = f"{rounds * count:,} rows are more than the limit of {ROWS_MAX:,}."
        raise source.error("sensor.every_ms", cause, "Raise it, or lower duration_s.")
    regressors = len(keys.measurements.regressors or ())
    rng = stream(keys.seed, "data")
    if sensing.keys.pilot:
        pilot = _pilot_rows(source.path.parent / sensing.keys.pilot, sensing, source)
        shares = np.array_split(np.arange(max(len(pilot), count)) % len(pilot), count)
        rows = np.stack([pilot[share.take(range(rounds), mode="wrap")] for share in shares], axis=1)
        origin = f"the samples of {sensing.keys.pilot}"
    else:
        swing = np.sin(np.arange(rounds) * (2 * np.pi * sensing.every_ms / 86_400_000))[:, None, None]
        unit = rng.uniform(-0.3, 0.3, (1, count, width - regressors)) + 0.1 * swing
        if regressors:
            unit = rng.uniform(-0.5, 0.5, (rounds, count, width)) + rng.uniform(-0.5, 0.5, (rounds, count, 1))
            unit[..., -1] = 0.8 * unit[..., :-1].mean(axis=2) + 0.1 * unit[..., -1]
            unit = unit * _FILLED / 2 + rng.uniform(-0.3, 0.3, width)
        rows = sensing.low + (0.5 + unit) * (sensing.high - sensing.low)
        origin = "made-up readings within its ranges"
    rows = rows.reshape(-1, width)
    return Readings(
        nodes=names,
        node=np.tile(np.arange(count), rounds),
        value=rows[:, -1] if width - regressors == 1 else rows,
        regressors=rows[:, :regressors],
        time_s=np.repeat(np.round(np.arange(rounds) * sensing.every_ms / 1000, 9), count),
        value_name=sensing.columns[regressors],
        further_names=sensing.columns[regressors + 1 :],
        regressor_names=sensing.columns[:regressors],
        notes=[f"{STAND_IN_NOTE} In the emulator, {origin} stand in for it."],
    )


def _pilot_rows(folder: Path, sensing: Sensing, source: Source) -> Floats:
    """Those within the ranges, node by node."""
    with open_log(folder) as log:
        meta = log.meta
        has = [meta.value_name, *meta.regressor_names]
        for column in sensing.columns:
            if column not in has:
                cause = f"that run has no column {column}, only {', '.join(has)}."
                raise source.error("sensor.pilot", cause, "Name a run that sampled the same columns.")
        samples = log.samples.array()
    samples = samples[np.lexsort(samples.T[:2])]  # By node, and then by time.
    rows = samples[:, [2 + has.index(column) for column in sensing.columns]]
    rows = rows[np.all((sensing.low <= rows) & (rows <= sensing.high), axis=1)]
    if len(rows) < 2 * len(sensing.columns):
        cause = f"that run has only {len(rows)} samples within the sensor's ranges."
        raise source.error("sensor.pilot", cause, "Name a longer run, or remove pilot.")
    return rows
