"""Every key of a scenario file but those that say how to read a file (inputs/keys.py) and each algorithm's own."""

import re
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

import numpy as np
from pydantic import AfterValidator, Field, field_validator, model_validator

from hubbub_host.base.arrays import Floats
from hubbub_host.base.limits import MAGNITUDE_MAX, NODES_MAX, ROOM_KB, ROWS_MAX
from hubbub_host.base.section import Section
from hubbub_host.inputs.keys import LinksKeys, ReadingsKeys
from hubbub_host.scenario.faults import SENSOR_FAULT_KINDS, FaultKind, SensorFaultKind
from hubbub_node.core.port import Config

WINDOWS_MAX = 64
CAPACITY_MAH = 2500
_LEAST_SHARE_OF_DRIFT = 1 / 8
_LEAST_WINDOW_S = 0.2  # Beacons need this long, and so do the calls of a node that searches.
# From each chip's data sheet, in mA: receiving, sending 802.11b at 1 Mbit/s and full power, and in light sleep.
CURRENTS_MA = {
    "ESP32": (100, 240, 0.8),
    "ESP32-S2": (63, 310, 0.75),
    "ESP32-S3": (88, 340, 0.24),
    "ESP32-C3": (84, 335, 0.13),
    "ESP32-C6": (78, 354, 0.18),
}
Number = TypeVar("Number")
Chance = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Metres = Annotated[float, Field(ge=0.01, le=1e7)]
Speed = Annotated[float, Field(ge=0.001, le=1000)]
Correlation = Annotated[float, Field(gt=-1, lt=1)]
NodeName = str | int
Reading = Annotated[float, Field(ge=-MAGNITUDE_MAX, le=MAGNITUDE_MAX)]


class Between(Section, Generic[Number]):
    """A value drawn uniformly, once for each node or link."""

    low: Number
    high: Number

    def draw(self: "Between[float]", rng: np.random.Generator, count: int) -> Floats:
        return rng.uniform(min(self.low, self.high), max(self.low, self.high), count)


class BoardsKeys(Section):
    channel: int = Field(default=1, ge=1, le=13)
    tx_power_dbm: float | None = Field(default=None, ge=2, le=21)  # By default, the chip's own.
    led_pin: int | None = Field(default=None, ge=0, le=48)
    heap_kb: int = Field(default=ROOM_KB["ESP32"], ge=32, le=32_000)  # Free at the prompt, beside Wi-Fi.
    macs: dict[str, str] = Field(default_factory=dict)  # By node name. Other nodes take the boards left, by MAC.
    encrypt: bool = True
    handshake: bool = True

    @property
    def protection(self) -> dict[str, bool]:
        """As a node's config has it."""
        return {"encrypt": self.encrypt, "handshake": self.handshake}

    @field_validator("macs")
    @classmethod
    def _in_one_spelling(cls, macs: dict[str, str]) -> dict[str, str]:
        owners: dict[str, str] = {}
        for name, written in macs.items():
            digits = re.sub(r"[-:. ]", "", written)
            if not re.fullmatch(r"[0-9a-fA-F]{12}", digits):
                raise ValueError(f'node {name} has "{written}", which is no MAC like "24:0a:c4:12:34:56"')
            mac = bytes.fromhex(digits).hex(":")
            if mac in owners:
                raise ValueError(f"nodes {owners[mac]} and {name} both have the board {mac}")
            owners[mac] = name
        return {name: mac for mac, name in owners.items()}


def _rising(pair: list[float]) -> list[float]:
    if len(pair) != 2 or pair[0] >= pair[1]:
        raise ValueError("Make it two numbers, the lower first, such as [0, 60]")
    return pair


Span = Annotated[list[float], AfterValidator(_rising)]


class Calibration(Section):
    """A column's value is gain * reading + offset."""

    gain: float = 1.0
    offset: float = 0.0


class SensorKeys(Section):
    pin: int | None = Field(default=None, ge=0, le=48)
    file: str | None = None
    every_ms: float | None = Field(default=None, ge=10, le=86_400_000)
    ranges: dict[str, Span] = Field(default_factory=dict)  # By column, after calibration.
    pilot: str | None = None  # An earlier run's folder.
    gain: float = 1.0  # Of an ADC pin's volts, on every node.
    offset: float = 0.0
    calibration: dict[str, dict[str, Calibration]] = Field(default_factory=dict)  # By node, then by column.
    battery_pin: int | None = Field(default=None, ge=0, le=48)
    battery_divider: float = Field(default=2, gt=0, le=1000)  # The battery's volts for each at that pin.


class OutputsKeys(Section):
    file: str | None = None  # By default the sensor's, if that has the function.
    nodes: list[NodeName] | None = Field(default=None, min_length=1)  # Those that run the file.
    stale_s: float | None = Field(default=None, ge=0.1, le=400_000)
    led: int | None = Field(default=None, ge=0, le=48)
    neopixel: int | None = Field(default=None, ge=0, le=48)
    span: Span | None = None  # Of the colours.

    @property
    def has_light(self) -> bool:
        return self.led is not None or self.neopixel is not None


class FieldKeys(Section):
    log_kb: int = Field(default=1400, ge=32, le=16_000)
    flush_s: float | None = Field(default=None, ge=0.1, le=3600)
    frames: list[Span] = Field(default_factory=list, max_length=WINDOWS_MAX)  # In seconds of run time.
    spare_nodes: int | None = Field(default=None, ge=0, le=NODES_MAX)


class SleepKeys(Section):
    every_s: float = Field(default=300, ge=1, le=86_400)
    awake_s: float = Field(default=4, ge=_LEAST_WINDOW_S)
    close_early: bool | None = None  # Once the algorithm is done. By default, unless `awake_s` is given.
    drift_ppm: float = Field(default=5000, ge=0, le=50_000)  # The most that a sleep clock is off.

    @model_validator(mode="after")
    def _leaves_time_to_sleep(self) -> Self:
        if self.awake_s > self.every_s / 2:
            raise ValueError(f"Make awake_s, now {self.awake_s:g}, at most half of every_s, now {self.every_s:g}")
        least_s = _LEAST_SHARE_OF_DRIFT * self.for_nodes()["apart_ms"] / 1000
        if self.awake_s < least_s:
            raise ValueError(
                f"Make awake_s {least_s * 1.05:.2g} or more: clocks that drift this far miss a shorter window"
            )
        return self

    def for_nodes(self, tells_when_done: bool = False) -> Config:
        apart_s = 2 * self.drift_ppm / 1e6 * (self.every_s - self.awake_s)
        seconds = {"every_ms": self.every_s, "awake_ms": self.awake_s, "apart_ms": apart_s}
        closes_early = "awake_s" not in self.model_fields_set if self.close_early is None else self.close_early
        if closes_early and tells_when_done:
            seconds["least_ms"] = _LEAST_WINDOW_S
        return {key: round(1000 * value) for key, value in seconds.items()}


class BatteryKeys(Section):
    """The currents that are not given are the chip's."""

    chip: Literal["ESP32", "ESP32-S2", "ESP32-S3", "ESP32-C3", "ESP32-C6"] = "ESP32"
    capacity_mah: Positive | Between[Positive] | list[Positive] | dict[str, Positive] = Field(
        default=CAPACITY_MAH, union_mode="left_to_right"
    )
    mains: list[NodeName] = Field(default_factory=list)
    awake_ma: float = Field(default=100, gt=0)
    send_ma: float = Field(default=240, gt=0)
    sleep_ma: float = Field(default=0.8, ge=0)
    wake_ms: float = Field(default=60, ge=0, le=10_000)  # What the radio takes to start. Boards measure their own.

    @model_validator(mode="after")
    def _with_the_chips_currents(self) -> Self:
        for name, current_ma in zip(("awake_ma", "send_ma", "sleep_ma"), CURRENTS_MA[self.chip], strict=True):
            if name not in self.model_fields_set:
                vars(self)[name] = current_ma  # The model is frozen, and the key still counts as not given.
        return self


class VisitKeys(Section):
    at_s: float = Field(default=0, ge=0)
    for_s: float | None = Field(default=None, gt=0)  # By default, until the next visit or the run's end.
    order: Literal["start", "stop"] | None = None


class GatewayKeys(Section):
    near: list[str | int] = Field(default_factory=list)  # The nodes within its range. By default, the first.
    delivery: float = Field(default=0.9, gt=0, le=1)
    held: bool = False  # Nodes wait for the order to start.
    visits: list[VisitKeys] = Field(default_factory=lambda: [VisitKeys()])


def field_config(sleep: SleepKeys | None, held: bool = False, tells_when_done: bool = False) -> Config:
    """A node's config["field"]. A `held` node waits for a gateway to start it."""
    return {"sleep": sleep and sleep.for_nodes(tells_when_done), "order": int(not held)}


class NetworkKeys(LinksKeys):
    kind: Literal["complete", "line", "ring", "grid", "random", "geometric"] | None = None
    nodes: int | None = Field(default=None, ge=1, le=NODES_MAX)
    delivery: Chance | Between[Chance] = 0.9
    probability: Chance | None = None
    size_m: Metres | Annotated[list[Metres], Field(min_length=2, max_length=2)] | None = None
    # Links from distance. By default these follow the environment.
    environment: Literal["indoors", "open"] | None = None
    path_loss_db: float | None = Field(default=None, ge=0, le=120)
    path_loss_exponent: float | None = Field(default=None, ge=1, le=8)
    shadowing_db: float | None = Field(default=None, ge=0, le=30)
    shadowing_m: Metres | None = None
    asymmetry_db: float | None = Field(default=None, ge=0, le=30)
    best_delivery: float | None = Field(default=None, gt=0, le=1)
    channel: Literal["shared", "ideal", "rounds"] = "shared"
    burst_ms: float = Field(default=0, ge=0)
    drift_ppm: float = Field(default=20, ge=0, le=100_000)
    processing_ms: NotNegative | Literal["chip"] | None = None

    @property
    def processing(self) -> float | Literal["chip"]:
        """The ideal channel is for theory, so by default its nodes take no time."""
        return self.processing_ms if self.processing_ms is not None else "chip" if self.channel == "shared" else 0.0

    @property
    def is_in_rounds(self) -> bool:
        return self.channel == "rounds"

    @property
    def is_linked_by_distance(self) -> bool:
        """Whether the nodes have places in metres, from which their links follow."""
        if self.links or self.kind in ("complete", "random"):
            return False
        if self.positions:
            return bool(self.environment or (self.range and self.kind is None))
        return bool(self.environment or (self.size_m and (self.range or self.kind in (None, "geometric"))))


class MovementKeys(Section):
    """Random waypoints, unless the positions file has times."""

    speed_m_s: Speed | Between[Speed] = 1.4
    pause_s: NotNegative | Between[NotNegative] = 0.0
    nodes: list[NodeName] | None = Field(default=None, min_length=1)
    update_ms: float | None = Field(default=None, ge=10)


class Jump(Section):
    at_s: NotNegative
    weights: list[float] | None = None
    by: float | None = None


class Cycle(Section):
    amplitude: Positive
    period_s: Positive = 86_400
    peak_s: float | None = None  # By default a quarter of the period, which makes it a sine.


class RandomField(Section):
    std: Positive
    length: Positive | None = None  # By default a third of the network's width.
    lasts_s: Positive | None = None


class MeasurementsKeys(ReadingsKeys):
    intercept: bool = False
    position: Literal["regressors", "quantities"] | None = None  # What the node's x and y are added to its rows as.
    ranges: dict[str, Span] = Field(default_factory=dict)  # By column, as a data sheet has them.
    true_weights: str | None = None  # A file, for a regression on a file's rows.
    # Generated readings.
    values: list[float] | Between[float] | None = None
    truth: float | None = None
    rise_per_min: float = 0.0
    cycle: Cycle | None = None
    gradient: list[float] | None = Field(default=None, min_length=2, max_length=2)
    field: RandomField | None = None
    # Generated regression data.
    weights: list[float] | None = Field(default=None, min_length=1)
    power: Positive | list[Positive] | Between[Positive] = 1.0
    correlation: Correlation | list[Correlation] | Between[Correlation] = 0.0
    rows: int | None = Field(default=None, ge=1, le=ROWS_MAX)
    # Either.
    every_ms: Positive | None = None
    drift: NotNegative = 0.0
    jumps: list[Jump] = Field(default_factory=list)
    noise_variance: NotNegative | list[NotNegative] | Between[NotNegative] | None = None
    bias: float | list[float] | Between[float] = 0.0

    @property
    def changes(self) -> bool:
        """Whether generated rows differ from one time to the next, and so need times."""
        varying = self.rise_per_min or self.cycle or (self.field and self.field.lasts_s) or self.noise_variance
        return bool(self.drift or self.jumps or (varying and not self.weights))


class JudgingKeys(Section):
    against: Literal["readings", "truth"] = "readings"
    tolerance: Positive | None = None  # Against the truth, in the user's units.


class LogKeys(Section):
    every_ms: float = Field(default=1000, ge=1)
    receptions: bool = False


class FaultKeys(Section):
    at_s: NotNegative
    kind: Literal[FaultKind, SensorFaultKind]
    nodes: list[NodeName] = Field(min_length=1)
    # Of a sensor's fault.
    value: Reading | None = None
    gain: Reading | None = None
    offset: Reading | None = None
    noise_variance: NotNegative | None = None
    rise_per_min: Reading | None = None
    quantity: str | None = None  # Of several.


class ScenarioKeys(Section):
    seed: int = Field(default=1, ge=0)
    duration_s: float | None = Field(default=None, gt=0, le=400 * 86400)
    network: NetworkKeys = NetworkKeys()
    movement: MovementKeys | None = None
    measurements: MeasurementsKeys = MeasurementsKeys()
    algorithm: dict[str, Any] = Field(default_factory=dict)
    variants: dict[str, dict[str, Any]] = Field(default_factory=dict)  # Of [algorithm], by label, for a sweep.
    judging: JudgingKeys | None = None
    log: LogKeys = LogKeys()
    boards: BoardsKeys = BoardsKeys()
    sleep: SleepKeys | None = None
    battery: BatteryKeys = BatteryKeys()
    gateway: GatewayKeys | None = None
    sensor: SensorKeys | None = None
    outputs: OutputsKeys | None = None
    field: FieldKeys = FieldKeys()
    faults: list[FaultKeys] = Field(default_factory=list)

    @property
    def has_sensor_faults(self) -> bool:
        return any(fault.kind in SENSOR_FAULT_KINDS for fault in self.faults)

    @property
    def has_batteries(self) -> bool:
        """Otherwise the emulator's nodes are on mains."""
        return bool(self.sleep) or "battery" in self.model_fields_set
