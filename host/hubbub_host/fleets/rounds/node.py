"""A user's algorithm in synchronous rounds: it computes in 64 bits, and the fleet tells it its links and its turns."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Frame, Values
from hubbub_node.core.records import LEADER, LINK
from hubbub_node.core.samples import SampleQueue
from hubbub_node.links.election import Election
from hubbub_node.user_bridge import Bridge

if TYPE_CHECKING:
    from hubbub_host.fleets.rounds.fleet import RoundsFleet

_LARGEST = 3.4028235e38  # Of a board's floats. An estimate beyond it has diverged, here as there.
_TYPES = {"f": float, "i": int, "B": bool}


class RoundPort:
    """One node's driver, through all its boots."""

    def __init__(self, fleet: "RoundsFleet", number: int) -> None:
        self.fleet, self.number = fleet, number
        self.boots = 0
        self.frame = b""  # The latest that the node sealed.

    def send(self, receiver: int, frame: Frame) -> None:
        self.frame = bytes(frame)

    def set_timer(self, timer: int, delay_ms: int) -> None:
        self.fleet.set_alarm(self.number, timer, delay_ms)

    def log(self, record: Layout, fields: Values, vector: Values = ()) -> None:
        self.fleet.records.append((self.fleet.time_s, self.number, record, (*fields,), (*vector,)))

    def want_rows(self, total: int) -> None:
        self.fleet.rows_wanted[self.number] = total

    def next_boot(self) -> int:
        self.boots = (self.boots + 1) & 0xFFFF
        return self.boots


class KnownLinks:
    """What the link protocol would find out, in the shape in which `LinkedAlgorithm` asks for it."""

    def __init__(self, number: int) -> None:
        self.weights = {number: 1.0}  # The node's row of P.
        self.election = Election(number, 0)
        self.peers: dict[int, RoundNode] = {}  # A neighbour that has rebooted is another object.

    def weight(self, node: int) -> float:
        return self.weights.get(node, 0.0)


class RoundNode(Bridge):
    """Messages are checked and logged as frames, but their receivers get the values as they were given."""

    def __init__(self, config: Config, port: RoundPort, kind: type) -> None:
        self.port, self.number = port, port.number
        self._fleet = port.fleet
        node, settings = Node(config | {"module": None}, port), config["settings"]
        super().__init__(node, settings | {"service": None}, kind)
        node.algorithm = self
        self.service = KnownLinks(node.id) if settings["service"] else None
        if self._rows:
            self._rows = _ExactRows(node, self.dimension + 1, settings["timed"])
        self.handlers: dict[str, Callable[..., None]] = {}
        self._types: dict[str, tuple[list[type], type | None]] = {}
        for name, _, fields, vector in settings["messages"]:
            self.handlers[name] = getattr(self.user, "on_" + name)
            self._types[name] = [_TYPES[field[-1]] for field in fields.split()], _TYPES.get(vector[-1:])

    @property  # type: ignore[override]
    def time_ms(self) -> float:
        return (self._fleet.now_us - self._booted_us) / 1000

    @time_ms.setter
    def time_ms(self, value: int) -> None:
        self._booted_us = self._fleet.now_us - 1000 * value

    def start(self) -> None:
        self.user.start()

    def on_sample(self, sample: Sequence[Any]) -> None:
        if self.dimension:
            super().on_sample(sample)
        else:
            self.give_reading(sample)

    def estimate(self) -> list[Any] | None:
        value = self.user.estimate
        value = value() if callable(value) else value
        if value is None:
            return None
        if type(value) is float and not self.width and abs(value) <= _LARGEST:
            return [value]
        numbers = self.exact(self.numbers_of(value) if self.width else [value], self.width or 1, "the estimate")
        return [number * math.inf if abs(number) > _LARGEST else number for number in numbers]

    def log_state(self) -> None:
        """The fleet has the tokens."""

    def exact(self, values: Any, count: int | None, what: str) -> list[float]:
        """The numbers, after the checks that they would meet on a board."""
        values = list(values) if hasattr(values, "__next__") else values
        self.floats(values, count, what)
        return [float(value) for value in values]

    def send(self, receiver: int, name: str, values: Sequence[Any]) -> None:
        if values and hasattr(values[-1], "__next__"):  # The checks would use an iterator up.
            values = (*values[:-1], list(values[-1]))
        super().send(receiver, name, values)
        types, item_type = self._types[name]
        fields = [kind(value) for kind, value in zip(types, values, strict=False)]
        items = None if item_type is None else [item_type(item) for item in values[-1]]
        self._fleet.post((self, None if receiver == EVERYONE else receiver, name, fields, items, self.port.frame))

    def relink(self, peers: "dict[int, RoundNode]", weights: dict[int, float], leader: int) -> None:
        """The node has all its new weights by the time that it hears of the first change."""
        links, user = self.service, self.user
        before, links.peers, links.weights = links.peers, peers, weights
        if leader != links.election.leader or not links.election.epoch:
            links.election.leader, links.election.epoch = leader, links.election.epoch + 1
            self.port.log(LEADER, (links.election.epoch, leader))
        gone = [(number, False) for number, peer in before.items() if peers.get(number) is not peer]
        come = [(number, True) for number, peer in peers.items() if before.get(number) is not peer]
        known = set(before)
        for number, up in gone + come:
            (known.add if up else known.remove)(number)
            user.neighbours = tuple(sorted(known))
            self.port.log(LINK, (number, int(up)))
            user.on_link(number, up)

    def _row(self, sample: Sequence[Any]) -> tuple[list[float], float]:
        return list(sample[: self.dimension]), sample[self.dimension]


class _ExactRows(SampleQueue):
    def __init__(self, node: Node, width: int, timed: bool) -> None:
        super().__init__(node, width, timed)
        self._rows = [list(row) for row in self._rows]  # type: ignore[misc]
