"""All that the page may ask or command. Nodes and links go by their numbers in the answer to `SetupQuery`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt

from hubbub_host.scenario.faults import FaultKind

SPEEDS = (0.02, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 100, 1000)


class _Call(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class SetupQuery(_Call):
    do: Literal["setup"]


class ViewQuery(_Call):
    """The network at one time, by default the latest, and what moved since another."""

    do: Literal["view"]
    at_s: NonNegativeFloat | None = None
    since_s: NonNegativeFloat | None = None
    column: NonNegativeInt = 0
    node: NonNegativeInt | None = None


class HistoryQuery(_Call):
    do: Literal["history"]
    from_s: NonNegativeFloat
    to_s: NonNegativeFloat
    column: NonNegativeInt = 0
    node: NonNegativeInt | None = None


class NodeFault(_Call):
    do: FaultKind
    node: NonNegativeInt


class Reading(_Call):
    do: Literal["reading"]
    node: NonNegativeInt
    value: float
    quantity: NonNegativeInt = 0


class LinkFault(_Call):
    do: Literal["cut_links", "heal_links"]
    links: list[NonNegativeInt]


class Mend(_Call):
    """Start every stopped node and heal every cut."""

    do: Literal["mend"]


class Pause(_Call):
    do: Literal["pause", "resume"]


class Speed(_Call):
    do: Literal["speed"]
    speed: float = Field(ge=SPEEDS[0], le=SPEEDS[-1])


Query = SetupQuery | ViewQuery | HistoryQuery
Action = NodeFault | Reading | LinkFault | Mend
Call = Annotated[Query | Action | Pause | Speed, Field(discriminator="do")]
