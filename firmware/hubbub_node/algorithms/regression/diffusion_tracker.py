"""What `diffusion-lms` runs with `track`: at each node the filter of maths/tracker.py, on every row."""

from hubbub_node.algorithms.regression.conditioning import CONDITIONING_FRAMES, Conditioner
from hubbub_node.compat import const, ptr32, words
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.core.records import MALFORMED
from hubbub_node.links.linked import BaseLinkedAlgorithm
from hubbub_node.links.neighbours import NO_SLOT
from hubbub_node.maths.basis import NODES
from hubbub_node.maths.fixed import after, clamp, mul
from hubbub_node.maths.tracker import SURPRISE_MASK, Tracker

STATE = Layout("state", 8, "version_high:H version_low:B", "word:i")  # The version is that of the basis.

_SPARE_BITS = const(4)
_SHARED_MAX = const(32)  # The most nodes whose steps are taken to mix within a memory.
_FIRST_ROWS = const(16)
_LONG_PERIOD = const(32)  # In 1024ths of the memory.
_HURRIED_TURNS = const(6)
_MS_A_NEIGHBOUR = const(15)  # So that hurrying takes about a tenth of the channel.


class DiffusionTracker(BaseLinkedAlgorithm):
    """A node takes each row as it comes, and broadcasts its filter's state once a period.

    A neighbour moves toward that, steps and all, by their link's weight. Where the weights change much within a
    period, the wait for neighbours is the larger error, so a node broadcasts more often.
    """

    messages = (STATE,)
    service_messages = CONDITIONING_FRAMES  # Host only.

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        count: int = settings["weights"]
        self._conditioner = Conditioner(self, settings, _SPARE_BITS)
        self._tracker = Tracker(count, settings["intercept"])
        self._state, self._estimate = words(count + 2), words(count + 2)
        self._fields = [0, 0]
        self._least_ms: int = settings["least_ms"]
        self._passed = self._hurried = 0
        self._wanted = 0 if settings["timed"] else _FIRST_ROWS  # Rows without times are asked for, one a period.
        if self._wanted:
            node.port.want_rows(self._wanted)

    def on_elected(self) -> None:
        self._conditioner.on_elected()

    def vectors(self) -> list[ptr32]:
        return [self._state]

    def on_basis(self) -> None:
        self._tracker.restart(self._state)
        self._fields[0], self._fields[1] = self._conditioner.version >> 8, self._conditioner.version & 255

    def estimate(self) -> Values | None:
        return self._estimate if self._state[-1] else None  # It has steps once it has learned something.

    def on_sample(self, sample: Values) -> None:
        basis, state = self._conditioner.basis, self._state
        if self._conditioner.add(sample):
            self._passed += self._tracker.age(state, 1)
            self._tracker.learn(state, basis.row, min(basis.group[NODES], _SHARED_MAX))
            basis.write_estimate(state, self._estimate)

    def on_period(self) -> None:
        state, usual_ms = self._state, self.node.config["period_ms"]
        self._hurried = _HURRIED_TURNS if self._passed > _LONG_PERIOD else max(self._hurried - 1, 0)
        hurried_ms = min(max(self._least_ms, _MS_A_NEIGHBOUR * self.neighbours.degree), usual_ms)
        self.period_ms, self._passed = hurried_ms if self._hurried else usual_ms, 0
        if self._conditioner.version and state[-1]:
            self._conditioner.basis.write_estimate(state, self._estimate)
            if self.neighbours.degree:
                self.node.send(STATE, EVERYONE, self._fields, state, len(state))
        if self._wanted:
            self._wanted = after(self._wanted) or 1
            self.node.port.want_rows(self._wanted)

    def on_state(self, sender: int, body: Values) -> None:
        state, slot, version = self._state, self.neighbours.link_of[sender], body[0] << 8 | body[1]
        if body[2] != len(state):
            self.node.count(MALFORMED)
        elif slot == NO_SLOT:
            return
        elif version != self._conditioner.version or not version:
            self._conditioner.hear(sender, version)
        else:
            is_first = not state[-1]
            weight_q29 = 1 << 29 if is_first else self.neighbours.weights_q29[slot]
            surprise = state[-2] & SURPRISE_MASK
            for index in range(len(state)):
                state[index] = clamp(state[index] + mul(weight_q29, clamp(clamp(body[3 + index]) - state[index])))
            state[-2] = state[-2] & -1 - SURPRISE_MASK | surprise
            if is_first:
                self._conditioner.basis.write_estimate(state, self._estimate)


ALGORITHM = DiffusionTracker
