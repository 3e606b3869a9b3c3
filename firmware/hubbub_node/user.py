"""What a user's own algorithm is built on. docs/own-algorithms.md is the manual.

The host reads the file's parameters and messages, so nothing here depends on annotations or on the order of a dict.
"""

import math

from hubbub_node.compat import TYPE_CHECKING
from hubbub_node.core.frames import EVERYONE

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, TypeVar

    from hubbub_node.user_bridge import Bridge

    Item = TypeVar("Item")


class Misuse(Exception):
    """The algorithm asked for something that a node cannot do."""


class Parameter:
    """A key of the scenario's [algorithm] table. On a node, the attribute holds its value.

    `default` is a number, a truth value, text or a list of numbers; or a type, such as `float`, for a key that must
    be given.
    """

    def __init__(
        self,
        default: "Any",
        above: "float | None" = None,
        at_least: "float | None" = None,
        below: "float | None" = None,
        at_most: "float | None" = None,
        choices: "Sequence[Any] | None" = None,
    ) -> None:
        self.default = default
        self.bounds = (above, at_least, below, at_most)
        self.choices = choices

    if TYPE_CHECKING:

        def __get__(self, node: object, kind: type) -> "Any": ...


class Group:
    """What a score sees of the nodes that can reach each other, at one moment. Each dict goes by node id."""

    time_s: float
    nodes: "list[int]"
    healthy: "list[int]"
    estimates: "dict[int, Any]"
    readings: "dict[int, Any]"
    truth: "dict[int, Any]"
    positions: "dict[int, tuple[float, float]]"
    target: "Any"


def score(tolerance: float) -> "Callable[[Item], Item]":
    """Marks the method (self, estimate, group) that judges an estimate on the host. It returns an error: 0 is best."""

    def mark(method: "Item") -> "Item":
        method.tolerance = tolerance  # type: ignore[attr-defined]  # Host only.
        return method

    return mark


class Algorithm:
    """One node. A method `on_NAME(self, sender, ...)` declares the message NAME, and receives it."""

    id: int  # From 0 to nodes - 1.
    name: str
    nodes: int
    dimension: int  # How many weights a regression has; 0 for readings.
    period_ms: int = 500
    reading: "Any" = None  # The latest, unless it has expired. Of several quantities it is a list.
    position: "tuple[float, float] | None" = None
    estimate: "Any" = None  # A number or a list, or a method that returns one. None until there is one.
    _bridge: "Bridge"

    def start(self) -> None:
        """The node has booted, with empty RAM."""

    def on_period(self) -> None:
        """Called once a period, give or take an eighth."""

    def on_reading(self, value: "Any") -> None:
        """The node has a new reading."""

    def on_wake(self) -> None:
        """With sleep: a wake window has opened. A class that has this method can end the window with `allow_sleep`."""

    def allow_sleep(self, allowed: bool = True) -> None:
        """This window's work is done or, with False, is not done after all."""
        if self._bridge.wake_timer is None:
            raise Misuse("allow_sleep needs a method on_wake(self), with which each window's work begins")
        self._bridge.done = bool(allowed)

    def broadcast(self, message: str, *fields: "Any") -> None:
        """One attempt, to whoever hears it."""
        self._bridge.send(EVERYONE, message, fields)

    def send(self, to: int, message: str, *fields: "Any") -> None:
        """To one node. The radio retries, but it may still be lost."""
        if to == self._bridge.node.id or to not in range(self._bridge.node.config["nodes"]):
            raise Misuse("%r is not the id of another node" % (to,))
        self._bridge.send(int(to), message, fields)

    def next_row(self) -> "tuple[list[float], float] | None":
        """(u, d): the newest unused row or, without times, the next one. None if there is none now."""
        return self._bridge.next_row()

    def log(self, event: str, **details: "Any") -> None:
        """Put an event into the run's log."""
        self._bridge.log(event, details)

    @property
    def time_s(self) -> float:
        """Since this node booted, by its own clock, in steps of a period or 0.1 s, whichever is less."""
        return self._bridge.time_ms / 1000

    def after(self, delay_s: float, action: "Callable[[], object]") -> None:
        """Call `action()` once, later."""
        self._bridge.after(delay_s, action)

    def random(self) -> float:
        """From 0 up to 1. Like all that follow, it is fixed by the scenario's seed, the node and its boot."""
        return self._bridge.node.rng.below(1 << 24) / (1 << 24)

    def choice(self, items: "Sequence[Item]") -> "Item":
        if not len(items):
            raise Misuse("there is nothing to choose from")
        return items[self._bridge.node.rng.below(len(items))]

    def gauss(self, mean: float = 0.0, deviation: float = 1.0) -> float:
        radius = math.sqrt(-2 * math.log(1 - self.random()))
        return mean + deviation * radius * math.cos(2 * math.pi * self.random())


class LinkedAlgorithm(Algorithm):
    """A node that knows its neighbours, and takes messages only from them."""

    neighbours: "tuple[int, ...]" = ()  # Their ids, rising. Both ends agree on a link.

    def on_link(self, neighbour: int, up: bool) -> None:
        """A link came or went. A neighbour that reboots goes, and comes again."""

    def weight(self, node: int) -> float:
        """This node's row of P: Metropolis's weights, or those of the links file. Its own id gives the self-loop."""
        weight: float = self._bridge.service.weight(node)
        return weight

    @property
    def leader(self) -> int:
        """The id of one node, on which each group of linked nodes comes to agree."""
        leader: int = self._bridge.service.election.leader
        return leader


class TokenAlgorithm(LinkedAlgorithm):
    """A token walks the links and carries a list of floats. `period_ms` is how long a node holds it."""

    period_ms = 20

    def new_token(self) -> "Sequence[float]":
        """What the first token carries. It is called before `start`."""
        return [0.0] * (self.dimension or 1)

    def on_token(self, cargo: "list[float]") -> "Sequence[float]":
        """The token is here. Return what it carries on."""
        return cargo
