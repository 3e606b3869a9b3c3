"""Gossip on several quantities: a copy of the rule for each, with shared links and shared frames.

The rules are linear, and what they send depends on chance but not on the values. So copies that draw the same random
numbers send at the same times to the same nodes, and one frame holds the fields of them all.
"""

from hubbub_node.compat import TYPE_CHECKING
from hubbub_node.core.algorithm import BaseAlgorithm
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Handler, Values
from hubbub_node.links.discovery import Discovery
from hubbub_node.maths.fixed import NO_READING
from hubbub_node.maths.rng import Rng

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Component:
    """What one quantity's copy of the rule has in place of the node."""

    def __init__(self, vector: "Vector", seed: int) -> None:
        node = vector.node
        self.config, self.port, self.id, self.saturated = node.config, node.port, node.id, node.saturated
        self.rng = Rng(seed, node.boot)
        self.handlers: dict[int, Handler] = {}
        self.sent: list[Any] = []
        self._vector = vector

    def add_timer(self, callback: "Callable[[], None]") -> int:
        return self._vector.timer

    def listen(self, layout: Layout, handler: Handler) -> None:
        self.handlers[layout.kind] = handler

    def send(self, layout: Layout, receiver: int, fields: Values = (), vector: Values = (), count: int = 0) -> None:
        self.sent.append((layout.kind, receiver, list(fields), [vector[at] for at in range(count)]))

    def count(self, counter: int) -> None:
        if self is self._vector.components[0]:
            self._vector.node.count(counter)


class Vector(BaseAlgorithm):
    def __init__(self, node: Node, settings: Config, rule: "Any") -> None:
        super().__init__(node, settings)
        self._discovery: Any = None
        seed, settings = node.rng.below(1 << 29), settings | {"discover": self._discover}
        self.components = [Component(self, seed) for _ in range(settings["quantities"])]
        self._rules = [rule(component, settings) for component in self.components]
        for name, kind, fields, vector in settings["layouts"]:
            receiver = self._receiver(kind, len(fields.split()) // len(self._rules), bool(vector))
            node.listen(Layout(name, kind, fields, vector), receiver)

    def start(self) -> None:
        self._each(lambda rule, _: rule.start())

    def on_timer(self) -> None:
        self._each(lambda rule, _: rule.on_timer())

    def on_sample(self, sample: Values) -> None:
        """A node that lacks one quantity counts for none, or its copies would go different ways."""
        lacks = any(sample[index] == NO_READING for index in range(len(self._rules)))
        self._each(lambda rule, index: rule.on_sample([NO_READING if lacks else sample[index]]))

    def on_link(self, slot: int, up: bool) -> None:
        self._each(lambda rule, _: rule.on_link(slot, up))

    def on_pong(self, sender: int, body: Values) -> None:
        """Like any frame, it ends a silence."""

    def on_elected(self) -> None:
        self._each(lambda rule, _: rule.on_elected())

    def estimate(self) -> Values | None:
        estimates = [rule.estimate() for rule in self._rules]
        return None if None in estimates else [estimate[0] for estimate in estimates]

    def _discover(self, component: Component, rule: "Any") -> "Any":
        if self._discovery is None:
            self.patience, self.most_lenience = rule.patience, rule.most_lenience
            self._discovery = Discovery(self.node, self)  # type: ignore[arg-type]
        return self._discovery

    def _receiver(self, kind: int, fields: int, has_items: bool) -> Handler:
        """The frame has each copy's fields, and then each copy's items."""
        copies = len(self._rules)

        def receive(sender: int, body: Values) -> None:
            items = body[copies * fields] // copies if has_items else 0
            for index, component in enumerate(self.components):
                first = copies * fields + 1 + index * items
                own = [body[at] for at in range(index * fields, (index + 1) * fields)]
                component.handlers[kind](sender, own + [items] + [body[first + at] for at in range(items)])
            self._finish()

        return receive

    def _each(self, action: "Callable[[Any, int], None]") -> None:
        for index, rule in enumerate(self._rules):
            action(rule, index)
        self._finish()

    def _finish(self) -> None:
        self.spoiled = any(rule.spoiled for rule in self._rules)
        for frames in zip(*[component.sent for component in self.components]):
            layout, items = self.node.layouts[frames[0][0]], [item for frame in frames for item in frame[3]]
            if layout and all(frame[0] == layout.kind for frame in frames):
                fields = [field for frame in frames for field in frame[2]]
                self.node.send(layout, frames[0][1], fields, items, len(items))
        for component in self.components:
            component.sent.clear()
