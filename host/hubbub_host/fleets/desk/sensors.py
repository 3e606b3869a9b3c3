"""Real sensors on a desk. Each raw reading goes through the Sampler that a deployed node has."""

import json
from typing import Any

import numpy as np

from hubbub_board import protocol
from hubbub_host.base.digits import as_read
from hubbub_host.base.wording import printable
from hubbub_host.boards.chips import CHIPS, chip_name
from hubbub_host.boards.wire import message
from hubbub_host.fleets.desk.pauses import host_time_s
from hubbub_host.fleets.desk.transcript import Transcript
from hubbub_host.fleets.feeder import Sample
from hubbub_host.planning.board_files import sensor_file
from hubbub_host.planning.plan import Plan
from hubbub_host.planning.sensing import as_sample, check_adc_pins, check_sensor_code
from hubbub_host.runlog.log import RunLog
from hubbub_host.scenario.sensor import sensing_of
from hubbub_node.core.port import Config
from hubbub_node.field.sampler import Sampler

_ANSWER_S = 3.0  # A slow sensor gets so long before it is asked again.
_ADC_MAX_V = 3.0
_BATTERY_PIN_V = 1.9
_DOWN = "OSError", "the board is down"


class BoardSensor:
    def __init__(self, settings: Config) -> None:
        self.sampler = Sampler(settings, self._reading)
        self.sampler.read_battery = lambda: self.answer.get("battery", np.nan)
        self.offsets = [column[2] for column in settings["columns"]]
        self.answer: dict[str, Any] = {}
        self.asked_at = -np.inf  # While an answer is awaited.
        self.told_failure = b""
        self._text, self._pieces_left = b"", 0

    def is_complete_with(self, piece: bytes) -> bool:
        """An answer of which the line lost a piece never is."""
        self._text = (self._text if piece[0] == self._pieces_left - 1 else b"") + piece[1:]
        self._pieces_left = piece[0]
        if self._pieces_left:
            return False
        try:
            answer = json.loads(self._text.decode(errors="replace"), strict=False)
        except ValueError:
            return False
        self.answer, self.asked_at = answer if isinstance(answer, dict) else {}, -np.inf
        return bool(self.answer)

    def _reading(self) -> Any:
        if failure := self.answer.get("failure"):
            raise type(failure[0], (Exception,), {})(failure[1])
        return self.answer["reading"]


class DeskSensors:
    def __init__(self, plan: Plan, transcript: Transcript) -> None:
        scenario = plan.scenario
        self._plan, self._transcript = plan, transcript
        self._sensing = sensing_of(scenario.keys, scenario.source, plan.problem.duration_s)
        self.due_s = self._sensing.every_ms / 1000  # The first readings come before the run's time begins.
        self.sensors = [BoardSensor(config["source"]) for config in plan.configs]
        self._samples: list[tuple[float, ...]] = []
        self._reads: list[tuple[float, int, dict[str, float]]] = []

    def plan_next(self) -> None:
        """Samples that fell in a pause of the computer are not made up for."""
        every_s = self._sensing.every_ms / 1000
        self.due_s = round((round(max(self._transcript.run_time_s(), self.due_s) / every_s) + 1) * every_s, 9)

    def request(self, node: int) -> bytes:
        """Nothing while the last answer is still to come, so that requests do not pile up."""
        keys, sensor, is_first = self._sensing.keys, self.sensors[node], not self._transcript.has_begun
        if host_time_s() - sensor.asked_at < _ANSWER_S:
            return b""
        sensor.asked_at = host_time_s()
        pins = (protocol.NO_PIN if pin is None else pin for pin in (keys.pin, keys.battery_pin))
        return message(protocol.SENSE, bytes([*pins, is_first]))

    def take(self, node: int, piece: bytes) -> Sample | None:
        """Return the node's new row, if this piece of an answer gives it one."""
        return self._sample(node) if self.sensors[node].is_complete_with(piece) else None

    def miss(self, node: int) -> Sample | None:
        """As `take`, for a board that is down. So its reading expires."""
        self.sensors[node].answer = {"failure": _DOWN}
        return self._sample(node)

    def _sample(self, node: int) -> Sample | None:
        sensor, transcript, problem = self.sensors[node], self._transcript, self._plan.problem
        sampler, time_s = sensor.sampler, transcript.run_time_s()
        row = sampler.sample()
        values = as_read(sampler.values, np.pad(sensor.offsets, (0, len(sampler.values) - len(sensor.offsets))))
        self._reads.append((time_s, node, dict(zip(sampler.names, values.tolist(), strict=True))))
        if row:
            self._samples.append(
                (time_s, node, *as_sample(sampler.held, bool(problem.regressor_names), problem.intercept))
            )
        if sampler.failure and sensor.answer.get("failure") is not _DOWN:
            lacking = [name for name, missed in zip(self._sensing.ranges, sampler.missed, strict=False) if missed]
            detail = {"cause": printable(sampler.failure.decode()), "columns": lacking}
            if sensor.told_failure or not transcript.has_begun:
                transcript.event(time_s, node, "failed_read", **detail)
            else:
                transcript.notice(time_s, node, "failed_read", f"cannot read its sensor ({detail['cause']})", **detail)
        sensor.told_failure = sampler.failure * transcript.has_begun
        return row

    def check(self, macs: list[str], is_virtual: bool) -> None:
        """After the first readings. A sensor that is not wired is allowed, if another is."""
        scenario = self._plan.scenario
        file = sensor_file(scenario.keys, scenario.source)
        for mac, sensor in zip(macs, self.sensors, strict=True):
            if chip := CHIPS.get(chip_name(sensor.answer.get("chip", ""))):
                check_adc_pins(scenario, mac, chip.name, chip.adc1_pins, file.adc_pins() if file else ())
            if np.isnan(sensor.sampler.held).all():
                check_sensor_code(scenario, sensor.sampler.failure.decode())
        if not self._samples:
            failure = printable(self.sensors[0].sampler.failure.decode())
            mend = "Virtual boards have no devices on their buses. " if is_virtual else "Check the wiring. "
            mend += "With --on sim, made-up readings stand in."
            raise scenario.source.error("sensor", f"no board can read it: {failure}.", mend)

    def attach(self, log: RunLog) -> None:
        self._columns = list(dict.fromkeys(name for sensor in self.sensors for name in sensor.sampler.names))
        log.sensed.create(len(self._columns))
        log.set_meta(sensor_columns=self._columns)

    def flush(self, log: RunLog) -> None:
        log.samples.add(self._samples)
        log.sensed.add([(time_s, node, *map(read.get, self._columns)) for time_s, node, read in self._reads])
        self._samples, self._reads = [], []


def virtual_volts(plan: Plan) -> list[dict[int, int | None]]:
    """For each virtual board, the microvolts at its ADC pins: a level of its own within the sensor's range."""
    keys, count = plan.scenario.keys, len(plan.configs)
    if keys.sensor is None:
        return [{}] * count
    sensing, sensor = sensing_of(keys, plan.scenario.source, plan.problem.duration_s), keys.sensor
    low, high = np.clip(np.sort((np.r_[sensing.low[0], sensing.high[0]] - sensor.offset) / sensor.gain), 0, _ADC_MAX_V)
    levels = (
        {sensor.battery_pin: _BATTERY_PIN_V, sensor.pin: volts} for volts in np.linspace(low, high, count + 2)[1:-1]
    )
    return [{pin: round(1e6 * volts) for pin, volts in each.items() if pin is not None} for each in levels]
