"""What the runner asks of a fleet, be it emulated, virtual or real."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Protocol

from hubbub_host.fleets.feeder import Feeder, Sample
from hubbub_host.planning.plan import Plan
from hubbub_host.runlog.log import RunLog


class Fleet(Protocol):
    """Nodes begin stopped, at time 0. A fleet takes rows from the Feeder when a node boots or asks for them."""

    platform: str  # "sim", "virtual" or "boards".
    plan: Plan  # As it runs here: boards that read a sensor have no rows beforehand.

    def attach(self, log: RunLog, feeder: Feeder) -> None:
        """The run begins."""

    def advance(self, time_s: float) -> float:
        """Wait until the run's clock has reached this time. Return it, or the end of a pause that outlasted it."""

    def start(self, node: int) -> None:
        """Boot the node with empty RAM, whether or not it is running."""

    def stop(self, node: int) -> None: ...

    def set_cut(self, nodes: Collection[int], cut: bool) -> None: ...

    def set_delivery(self, sender: int, receiver: int, delivery: float) -> None: ...

    def inject(self, node: int, sample: Sample) -> None:
        """Give a running node a row. A stopped one misses it."""

    def log_estimates(self) -> None:
        """Have each running node log its estimate, under the present time exactly."""

    def flush(self) -> None:
        """Write what has happened so far to the log."""

    def finish(self) -> None:
        """Stop all nodes, and complete the log with their last state."""


# Entering it finds and checks the nodes, so that a desk that is not ready leaves no run behind.
OpenFleet = Callable[[Plan], AbstractContextManager[Fleet]]
