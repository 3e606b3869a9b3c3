"""The scenario's [gateway] table, which rehearses a gateway's visits in the emulator."""

from typing import Literal

from pydantic import Field

from hubbub_host.section import Section


class VisitKeys(Section):
    at_s: float = Field(default=0, ge=0)
    for_s: float | None = Field(default=None, gt=0)  # By default, until the next visit or the run's end.
    order: Literal["start", "stop"] | None = None


class GatewayKeys(Section):
    near: list[str | int] = Field(default_factory=list)  # The nodes within its range. By default, the first.
    delivery: float = Field(default=0.9, gt=0, le=1)
    held: bool = False  # Nodes wait for the order to start.
    visits: list[VisitKeys] = Field(default_factory=lambda: [VisitKeys()])
