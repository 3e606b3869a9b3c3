"""What the files hold. A run that generates these does without the readers, which take long to import."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.tracks import Tracks


@dataclass(frozen=True)
class Playing:
    """Which of a file's times are played, and how fast. They are in seconds, as `Stamps` has them."""

    kind: str  # "run time", "dates" or "times of day".
    origin_s: float  # What is played at run time 0.
    last_s: float
    speed: float
    zone_s: float | None  # None for times that are taken as written.


# The nodes of the network's files, or None if there are none. The names that it is given are taken for nodes there.
OtherNodes = Callable[[Collection[str]], Collection[str] | None]


@dataclass
class Links:
    """Directed links between named nodes. A pair that is absent is no link."""

    nodes: list[str]
    delivery: dict[tuple[str, str], float]  # No self-links. For a trace, the value at time 0.
    weight: dict[tuple[str, str], float] | None = None  # As given, self-loops included, not normalised.
    changes: list[tuple[float, str, str, float]] = field(default_factory=list)  # time_s, from, to, delivery; sorted.
    positions: dict[str, tuple[float, float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)
    times_as: set[str] = field(default_factory=set)  # How the times are written: "numbers" or "text".


@dataclass
class Positions:
    places: dict[str, tuple[float, float]]  # In metres, at time 0.
    source: Path
    tracks: Tracks | None = None  # Where the file has times. Nodes are numbered in the order of `places`.
    notes: list[str] = field(default_factory=list)
    times_as: set[str] = field(default_factory=set)  # As of links.


@dataclass
class Readings:
    """One row per complete, finite sample: in time order where there are times, else in file order."""

    nodes: list[str]  # Each has at least one row.
    node: Ints  # Per row, an index into `nodes`.
    value: Floats  # With several quantities, rows by quantities, and NaN where a node has had no such reading.
    regressors: Floats  # Rows by regressors, without the intercept. No columns for averaging.
    time_s: Floats | None = None  # Seconds of run time, never negative.
    clock: dict[str, str | float] | None = None  # The file's own time at run time 0 ("start"), and the "speed".
    playing: Playing | None = None
    node_heading: str = ""
    value_name: str = "value"
    further_names: list[str] = field(default_factory=list)  # Of the quantities after the first.
    regressor_names: list[str] = field(default_factory=list)
    nodes_without_rows: list[str] = field(default_factory=list)  # Named in the file, but every reading is missing.
    notes: list[str] = field(default_factory=list)  # What was read and what was skipped, a line each.
    sources: list[Path] = field(default_factory=list)
    times_as: set[str] = field(default_factory=set)  # How the times are written: "numbers" or "text".

    def columns(self) -> list[tuple[str, Floats]]:
        """The quantities and then the regressors, each with its name."""
        cells = [*self.value.reshape(len(self.node), -1).T, *self.regressors.T]
        return list(zip([self.value_name, *self.further_names, *self.regressor_names], cells, strict=True))
