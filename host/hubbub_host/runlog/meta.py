"""The table `meta`: how a run was set up."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainValidator

from hubbub_host.base.arrays import Floats
from hubbub_host.base.scaling import Scaling
from hubbub_node.core.port import Config

# Which rows a node gets: its latest, all so far, or the next ones as it asks.
Feed = Literal["latest", "all", "asked"]
EMULATED_MAC = "emulated"  # Of every board in a rehearsal.


class Own(BaseModel):
    """A user's own algorithm."""

    path: str
    source: str
    module: str  # Its name in the process that ran it.
    target: str | None = None  # "max", "min", "sum", "len", or "method" for a function of the user's.
    goal: str | None = None  # What the verdict calls that.
    score: str | None = None  # The name of the method that judges each estimate.
    tolerance: float = 0.0  # Of the score.


class HiddenTruth(BaseModel):
    """Its values are in the table `true_values`, or for a generated regression in `true_weights`."""

    is_target: bool  # The run is judged against it, and not against what was read.
    tolerance: float  # In the user's units.
    faults: list[dict[str, Any]]  # Of sensors, as planned: at_s, kind, nodes and parameters.
    cautions: list[str] = []  # Where false values saturated, or cost the others precision.


class Meta(BaseModel):
    """Each field is a row of the table, as JSON. The names are part of the stored format."""

    model_config = ConfigDict(frozen=True)

    # The scenario.
    name: str
    scenario_text: str
    scenario: dict[str, Any]  # The keys that were given.
    algorithm: dict[str, Any]  # All its keys, with their defaults.
    rule: str  # The method that really ran.
    battery: dict[str, Any]
    capacities_mah: list[float | None] | None = None  # As in the Plan.
    question: str
    seed: int
    duration_s: float
    own: Own | None = None

    # The measurements.
    files: dict[str, str]  # Digests, by name.
    notes: list[str]
    left_out: list[str]
    node_order: list[str] = []  # As a caller in Python gave the nodes.
    value_name: str
    further_names: list[str] = []  # Of the quantities after the first, where there are several.
    regressor_names: list[str]
    intercept: bool
    timed: bool
    clock: dict[str, Any] | None  # The readings' own time at run time 0 ("start"), and its "speed".
    model: dict[str, list[float]] | None  # Of generated rows: power, correlation and noise_variance, by node.
    truth: HiddenTruth | None = None
    has_robust_spread: bool = False  # Wild readings are no part of it. A stored run keeps the tolerance that it had.
    counts_jumps: bool = False  # A target's jump between two logged estimates delays convergence. Likewise kept.
    weighted: bool  # The links have weights.
    best_delivery: float | None = None  # Where deliveries stand for signal strengths: that of the strongest.

    # The nodes' set-up.
    configs: list[Config] = Field(min_length=1)
    told: list[str] = []  # Sentences: what they could not have known in a field.
    beacon_ms: int = 0  # Where the nodes are crowded, the longer interval that they can be expected to take.
    protection: dict[str, bool] = {}  # What boards had in their configs besides: `encrypt` and `handshake`.
    chip_time: dict[str, Any] | None = None  # Of an emulated run: the fields of its ChipTime.
    columns: list[str]  # Of the estimates.
    layouts: list[tuple[str, int, str, str]]  # Of the frames: name, kind, fields and vector.
    protocol: int = 1  # Tells apart frames whose layouts are the same but whose meanings are not.
    feed: Feed
    tracks: bool
    scaling: Annotated[Scaling, PlainValidator(Scaling.from_json)]
    # The names in a deployed node's stored state: each class's attributes, and what flashing shortened them to.
    attributes: dict[str, list[str]] = {}
    aliases: dict[str, str] = {}

    # The run itself.
    on: str  # A Platform, or "field".
    started: str
    versions: dict[str, str]
    ended_s: float | None = None  # None for a run that was killed, or is still going.
    boards: list[dict[str, Any] | None] = []  # By node.
    channel: int | None = None  # Of a deployment.
    sensor_source: str | None = None
    sensor_columns: list[str] = []  # Of the table `sensed`.
    deployment: str | None = None
    replay_of: str | None = None

    @property
    def quantities(self) -> list[str]:
        return [self.value_name, *self.further_names]

    def parts_of(self, samples: Floats) -> tuple[Floats, Floats]:
        """The regressors and the value of rows of the table `samples`, as a Problem has them."""
        end = 2 + len(self.quantities)
        return samples[:, end:].copy(), samples[:, 2:end] if self.further_names else samples[:, 2]

    @property
    def algorithm_name(self) -> str:
        return str(self.algorithm["name"])

    @property
    def rule_remark(self) -> str:
        """To follow a run's name, where the algorithm's does not say what ran."""
        return f" (ran {self.rule})" * (self.rule != self.algorithm_name)

    @property
    def algorithm_text(self) -> str:
        return self.algorithm_name + self.rule_remark

    @property
    def settings(self) -> Config:
        """The algorithm's settings, as the first node has them."""
        return dict(self.configs[0]["settings"])

    @property
    def period_s(self) -> float:
        return float(self.algorithm["period_ms"] / 1000)

    @property
    def beacon_s(self) -> float:
        return float(max(self.configs[0]["beacon_ms"], self.beacon_ms) / 1000)

    @property
    def every_s(self) -> float:
        """The time between two logged estimates."""
        return float(self.scenario.get("log", {}).get("every_ms", 1000) / 1000)

    @property
    def is_emulated(self) -> bool:
        return self.on == "sim"

    @property
    def is_in_rounds(self) -> bool:
        return bool(self.scenario.get("network", {}).get("channel") == "rounds")

    @property
    def is_collected(self) -> bool:
        """Such a run comes from flash logs, which have counters throughout but single frames only for some times."""
        return self.on == "field"

    @property
    def is_rehearsal(self) -> bool:
        """A collected run whose boards were emulated."""
        return self.is_collected and {board["mac"] for board in self.boards if board} == {EMULATED_MAC}

    @property
    def is_finished(self) -> bool:
        """A run on a desk ends late if the computer was paused when it should have ended."""
        return self.ended_s is not None and self.ended_s >= self.duration_s
