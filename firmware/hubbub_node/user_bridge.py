"""The node's side of a user's algorithm: to the node it is an algorithm like any other."""

import json
import sys
from array import array

from hubbub_node.compat import TYPE_CHECKING, const, load
from hubbub_node.core.algorithm import BaseAlgorithm
from hubbub_node.core.frames import BODY_BYTES_MAX
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.maths.floats import bits_of, float_of
from hubbub_node.user import Misuse

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

OWN_EVENT = Layout("own_event", 23, "", "text:B")  # JSON: the name, and the details.

_WAITING_MAX = const(8)
_TICK_MS_MAX = const(100)
_DELAY_S_MAX = const(86400)
_EVENT_BYTES_MAX = const(200)


def maker(kind: "Any", module: str) -> "Callable[[Node, Config], Bridge]":
    """The ALGORITHM of a user's file on a board."""

    def make(node: Node, settings: Config) -> Bridge:
        del sys.modules[module]  # A node that boots again must not find what it left in the file's globals.
        return Bridge(node, settings, kind)

    return make


class Message:
    """`fields` and `vector` are as in a Layout, with the code f for a float and B for a truth value."""

    def __init__(self, bridge: "Bridge", name: str, kind: int, fields: str, vector: str) -> None:
        self.layout = Layout(name, kind, fields.replace(":f", ":i"), vector and vector[:-1] + "i")
        self._bridge = bridge
        self._fields = fields.split()
        self._vector = vector
        self._handler = getattr(bridge.user, "on_" + name)
        bridge.node.listen(self.layout, self.receive)

    def send(self, receiver: int, values: "Sequence[Any]") -> None:
        layout, fields, vector = self.layout, self._fields, self._vector
        if len(values) != len(fields) + bool(vector):
            names = ", ".join(field[:-2] for field in fields + vector.split())
            raise Misuse("the message %s carries (%s), but was given %d values" % (layout.name, names, len(values)))
        words = [_word(values[index], fields[index]) for index in range(len(fields))]
        items = [_word(item, vector) for item in _items(values[-1], vector[:-2])] if vector else []
        if len(items) > (BODY_BYTES_MAX - layout.fixed_bytes) // 4:
            most = (BODY_BYTES_MAX - layout.fixed_bytes) // 4
            raise Misuse("%s has %d numbers, but a frame has room for %d" % (vector[:-2], len(items), most))
        self._bridge.node.send(layout, receiver, words, items, len(items))

    def receive(self, sender: int, body: Values) -> None:
        service, fields, at = self._bridge.service, self._fields, self.layout.vector_at
        if service is None or service.neighbours.link_of[sender] < service.neighbours.capacity:
            values = [_value(body[index], fields[index]) for index in range(len(fields))]
            if self._vector:
                values.append([_value(body[at + index], self._vector) for index in range(body[at - 1])])
            self._handler(sender, *values)


class Bridge(BaseAlgorithm):
    def __init__(self, node: Node, settings: Config, kind: "Any") -> None:
        super().__init__(node, settings)
        self.user = user = kind()
        self.time_ms = 0
        self.dimension: int = settings["weights"]
        self.width: int = settings.get("width") or self.dimension  # Of the estimate; 0 for a number.
        self._quantities: int = settings.get("quantities", 1)
        self.service: Any = None
        self.draws_rows: bool = settings["draws_rows"]
        self.took_row = False
        self._settings = settings
        self._rows: Any = None
        user._bridge, user.period_ms, user.dimension = self, self.period_ms, self.dimension
        user.id, user.name, user.nodes = node.id, node.config["name"], node.config["nodes"]
        if "position" in node.config:
            user.position = tuple(node.config["position"])
        for name in settings["parameters"]:
            value = settings["parameters"][name]
            setattr(user, name, list(value) if isinstance(value, list) else value)
        self._messages = {declared[0]: Message(self, *declared) for declared in settings["messages"]}
        self._tick = node.add_timer(self._on_tick)
        self._waiting: list[Any] = [None] * _WAITING_MAX
        self._alarms = [node.add_timer(self._alarm(index)) for index in range(_WAITING_MAX)]
        if self.draws_rows:
            from hubbub_node.core.samples import SampleQueue

            self._rows = SampleQueue(node, self.dimension + 1, settings["timed"])
        if settings["service"]:
            self.service = load(settings["service"]).SERVICE(self, settings)
        if settings.get("wakes"):
            self.wake_timer = node.add_timer(self._on_wake)

    def start(self) -> None:
        if self._settings["periodic"]:
            super().start()
        if self._settings["clocked"]:
            self.node.port.set_timer(self._tick, min(self.period_ms, _TICK_MS_MAX))
        if self.service:
            self.service.start()
        self.user.start()

    def on_period(self) -> None:
        self.user.on_period()

    def on_sample(self, sample: Values) -> None:
        if self._rows:
            self._rows.put(sample)
        elif self.dimension:
            self.user.on_row(*self._row(sample))
        else:
            self.give_reading([float_of(sample[index]) for index in range(self._quantities)])

    def give_reading(self, numbers: "Sequence[float]") -> None:
        known = [number if number == number else None for number in numbers]  # NaN says that there is none.
        reading = self.user.reading = None if known.count(None) == len(known) else known if known[1:] else known[0]
        if reading is not None:
            self.user.on_reading(reading)

    def estimate(self) -> Values | None:
        value = self.user.estimate
        value = value() if callable(value) else value
        if value is None:
            return None
        if not self.width:
            return [_word(value, "the estimate:f")]
        return self.floats(self.numbers_of(value), self.width, "the estimate")

    def numbers_of(self, estimate: "Any") -> "list[Any]":
        """One of several quantities may have no estimate."""
        numbers = _items(estimate, "the estimate")
        return [float("nan") if item is None else item for item in numbers] if self._quantities > 1 else numbers

    def log_state(self) -> None:
        if self.service:
            self.service.log_state()

    # What the user's object and the services call.

    def floats(self, values: "Any", count: int | None, what: str) -> list[int]:
        words = [_word(value, what + ":f") for value in _items(values, what)]
        if count is not None and len(words) != count:
            raise Misuse("%s has %d numbers, but must have %d" % (what, len(words), count))
        return words

    def send(self, receiver: int, name: str, values: "Sequence[Any]") -> None:
        if not isinstance(name, str):
            raise Misuse("a message's name must come before its fields, but this is %r" % (name,))
        if name not in self._messages:
            raise Misuse("there is no message %r, as there is no method on_%s(self, sender, ...)" % (name, name))
        self._messages[name].send(receiver, values)

    def next_row(self) -> tuple[list[float], float] | None:
        if not self._rows:
            raise Misuse("next_row is for measurements that have regressors, in a class that has no on_row")
        row = self._rows.take()
        self.took_row = self.took_row or row is not None
        return None if row is None else self._row(row)

    def log(self, event: str, details: Config) -> None:
        if not isinstance(event, str):
            raise Misuse("an event's name must be text, but this is %r" % (event,))
        for key in details:
            details[key] = _for_json(details[key])
        text = json.dumps([event, details]).encode()
        if len(text) > _EVENT_BYTES_MAX:
            raise Misuse("this event takes %d bytes as JSON, but may take %d" % (len(text), _EVENT_BYTES_MAX))
        self.node.port.log(OWN_EVENT, (), text)

    def after(self, delay_s: float, action: "Callable[[], object]") -> None:
        if not callable(action):
            raise Misuse("after takes a method, such as self.retry, and not what it returns")
        if not 0 <= delay_s <= _DELAY_S_MAX:
            raise Misuse("a delay must be from 0 to %d s, but this is %r" % (_DELAY_S_MAX, delay_s))
        if None not in self._waiting:
            raise Misuse("%d calls of after are already waiting, which is the most" % _WAITING_MAX)
        index = self._waiting.index(None)
        self._waiting[index] = action
        self.node.port.set_timer(self._alarms[index], max(1, int(delay_s * 1000 + 0.5)))

    def _alarm(self, index: int) -> "Callable[[], None]":
        def ring() -> None:
            action, self._waiting[index] = self._waiting[index], None
            action()

        return ring

    def _on_wake(self) -> None:
        self.done = False
        self.user.on_wake()

    def _on_tick(self) -> None:
        """The node has no clock, or a recording of its inputs could not be played again. So time is counted."""
        tick_ms = min(self.period_ms, _TICK_MS_MAX)
        self.time_ms += tick_ms
        self.node.port.set_timer(self._tick, tick_ms)

    def _row(self, sample: Values) -> tuple[list[float], float]:
        return [float_of(sample[index]) for index in range(self.dimension)], float_of(sample[self.dimension])


def _items(values: "Any", what: str) -> "list[Any]":
    try:
        return list(values)
    except TypeError:
        pass
    raise Misuse("%s must be a list of numbers, but is %r" % (what, values))


def _word(value: "Any", field: str) -> int:
    """MicroPython would wrap a number that does not fit, without an error."""
    code = field[-1]
    try:
        if code == "f":
            return bits_of(value)
        if code == "B":
            return 1 if value else 0
        if value == int(value) and -(1 << 31) <= value < 1 << 31:
            return int(value)
    except (TypeError, ValueError, OverflowError):
        pass
    wanted = "a number" if code == "f" else "True or False" if code == "B" else "a whole number of 32 bits"
    raise Misuse("%s must be %s, but is %r" % (field[:-2], wanted, value))


def _value(word: int, field: str) -> "Any":
    return float_of(word) if field[-1] == "f" else bool(word) if field[-1] == "B" else word


def _for_json(value: "Any") -> "Any":
    """As JSON can hold it."""
    if value is None or isinstance(value, (str, int, bool)):  # On MicroPython a bool is no int.
        return value
    if not isinstance(value, float) and hasattr(value, "tolist"):
        return _for_json(value.tolist())
    if isinstance(value, (list, tuple, array)):
        return [_for_json(item) for item in value]
    if not isinstance(value, float):
        raise TypeError("an event can hold numbers, text and lists of them, but not %r" % (value,))
    return value if value - value == 0 else str(value)
