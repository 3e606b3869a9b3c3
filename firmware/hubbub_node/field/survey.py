"""Measuring links: every node broadcasts a number of probes, and counts those that it hears."""

from hubbub_node.compat import TYPE_CHECKING, const, words
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.port import Values
from hubbub_node.field.frames import PROBE
from hubbub_node.maths.fixed import COUNTER_MASK

if TYPE_CHECKING:
    from collections.abc import Callable

    from hubbub_node.field.layer import FieldNode

LEAD_IN = const(12)  # Probes that are not counted. They start the neighbours, so that all hear those that are.
PROBES_MAX = const(2000)


def gap_ms(nodes: int) -> int:
    """Between a node's probes. They fill a twentieth of the channel at most, so that few collide."""
    return max(60, 15 * nodes)


def span_ms(nodes: int, probes: int) -> int:
    """From a node's start until it stops listening."""
    return min(2 * LEAD_IN + probes + (probes >> 4), (1 << 28) // gap_ms(nodes)) * gap_ms(nodes)


class Survey:
    def __init__(self, layer: "FieldNode") -> None:
        self._layer = layer
        self._nodes: int = layer.config["nodes"]
        self._planned: int = layer.config.get("planned") or self._nodes
        self._probe = [0, 0, 0, 0]
        self._heard = words(self._nodes)
        self._rssi_sums = words(self._nodes)
        self._sent = self._began_at = 0
        self.is_over = False
        self._timer = layer.add_timer(self._send)

    def begin(self, number: int, probes: int, late: bool) -> None:
        """`late` is whether others may have begun to count already, which spoils this node's part."""
        if self._probe[0] < number <= COUNTER_MASK:
            self._probe[0], self._probe[1], self._probe[3] = number, min(probes, PROBES_MAX), int(late)
            for node in range(self._nodes):
                self._heard[node] = self._rssi_sums[node] = 0
            self._sent, self._began_at, self.is_over = -LEAD_IN, self._layer.port.now_ms(), False
            self._layer.stay_awake(span_ms(self._planned, self._probe[1]))
            self._layer.port.set_timer(self._timer, 1 + self._layer.rng.below(gap_ms(self._planned)))

    def on_probe(self, sender: int, body: Values) -> None:
        self.begin(body[0], body[1], body[2] + body[3] > 0)
        if body[0] == self._probe[0] and body[2] and self._heard[sender] < self._probe[1]:
            self._heard[sender] += 1
            self._rssi_sums[sender] += self._layer.port.rssi()

    def describe(self, add: "Callable[[int], None]") -> None:
        """Once it is over: its number, whether late; and for each node heard, number and count, and the RSSI's sum."""
        if self.is_over:
            add(self._probe[0])
            add(self._probe[3])
            for node in range(self._nodes):
                if self._heard[node]:
                    add(node << 16 | self._heard[node])
                    add(self._rssi_sums[node])

    def _age_ms(self) -> int:
        return (self._layer.port.now_ms() - self._began_at) & COUNTER_MASK

    def _send(self) -> None:
        layer, probe = self._layer, self._probe
        left_ms = span_ms(self._planned, probe[1]) - self._age_ms()
        if self._sent == probe[1]:
            self.is_over = left_ms <= 0
            if not self.is_over:
                layer.port.set_timer(self._timer, left_ms)
            return
        probe[2] = int(self._sent >= 0)
        self._sent += 1
        layer.stay_awake(2 * gap_ms(self._planned))
        layer.send_own(PROBE, EVERYONE, probe)
        # By the clock, so that late timers do not add up; but anywhere in its gap, so that no two stay in step.
        due_ms = (self._sent + LEAD_IN) * gap_ms(self._planned) + layer.rng.below(gap_ms(self._planned))
        layer.port.set_timer(self._timer, max(2, due_ms - self._age_ms()))
