"""The layer between a driver and its node in the field. The driver calls it as a Node, and the node as its Port.

The node's timers run only in wake windows, and only while no gateway has paused the run. The node never sees the
layer's frames, which have sequence numbers of their own, so its own inputs still fix every byte that it puts out.
"""

from hubbub_node.compat import TYPE_CHECKING, const, load, words
from hubbub_node.core.frames import EVERYONE, FRAME_BYTES_MAX, KIND_AT, RECEIVER, SENDER
from hubbub_node.core.inbox import Inbox
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Frame, Handler, Opened, Port, Values
from hubbub_node.core.records import FOREIGN
from hubbub_node.field.frames import BEACON, CALL, GATEWAY_CALLS, ORDER, PROBE, STATUS, USAGE
from hubbub_node.field.timers import NodeTimers
from hubbub_node.maths.fixed import COUNTER_MASK
from hubbub_node.maths.rng import Rng

if TYPE_CHECKING:
    from collections.abc import Callable

    from hubbub_node.field.port import FieldPort
    from hubbub_node.field.relay import Relay
    from hubbub_node.field.sampler import Sampler
    from hubbub_node.field.survey import Survey
    from hubbub_node.field.windows import Windows

_FIRST_SEQ = const(1 << 29)
_HELD_FRAMES = const(4)
_IDLE_BEACON_MS = const(30_000)  # Without sleep, beacons only carry the order.
_REPLIES_MAX = const(12)  # Between two regular beacons, so that replies to replies die out.
# Places in `usage`, as in USAGE.
UP_S = const(0)
AWAKE_S = const(2)
_WAKES = const(4)
_FRAMES = const(5)
_BEACONS = const(7)
_GATEWAY_FRAMES = const(8)


class FieldNode:
    record = None  # Only the inputs of its node are recorded.
    rows_given = 0  # Of a deployed node's stored rows, as they fall due.
    sampler: "Sampler | None" = None  # Of a deployed node that has a sensor.
    trouble: Values = ()  # For the driver to set after a crash. It goes into each status.
    replaced_heard = 0  # 1 + the number of a node whose replaced board was heard in this boot.

    def __init__(self, config: Config, port: "FieldPort", make_node: "Callable[[Config, Port], Node]" = Node) -> None:
        self.config = config
        self.port = port
        self.id: int = config["id"]
        self.timers: list[Callable[[], None]] = []
        self.on_broadcast: Callable[[int], None] | None = None  # Called with the sender of each that is accepted.
        self.radio_on = True
        self.order = port.keep_highest("order", config["field"]["order"])  # Odd means run, and even pause.
        self.usage = words(USAGE.vector_at)
        self.board_health = words(2, -1)  # For the driver to fill: per cent of its log's space used, failed reads.
        self.runs = False  # Whether the node's timers run, and it is given frames.
        self.counts_radio_off = False  # As time awake. For a driver to set, whenever its chip is not asleep.
        self.soon_ms = 24  # A beacon out of turn comes within this time.
        self.windows: Windows | None = None
        self._relay: Relay | None = None
        self._survey: Survey | None = None
        self._seq = _FIRST_SEQ
        self._gateway: int = config["nodes"]  # Its number is the one after the last node's.
        self._held: list[tuple[int, bytes]] = []
        self._counted_at = port.now_ms()
        self._beacons_due = self._replies = self._beacon_gap_ms = 0
        self.beacon = [0, 0, 0, 0]
        self._beacon_timer = self.add_timer(self._on_beacon_due)
        self._node_timers = NodeTimers(self)
        self.set_timer = self._node_timers.set
        self.next_boot = port.next_boot
        self.node = node = make_node(config, self)
        self.sealer = node.sealer
        self.on_sample, self.log_estimate = node.on_sample, node.log_estimate
        self.rng = Rng(config["seed"], node.boot + 0x10000 & 0x17FFF)
        self._inboxes: dict[int, Inbox] = {}  # By kind of frame. All other kinds are the node's.
        self._inbox = inbox = Inbox(node, self._gateway + 1, (FOREIGN,))
        self.listen(BEACON, self._on_beacon, inbox)
        self.listen(CALL, self._on_call, inbox)
        self.listen(STATUS, self._on_status, inbox)
        self.listen(PROBE, self._on_probe, inbox)
        if config["field"]["sleep"]:
            self.windows = load("hubbub_node.field.windows").Windows(self, config["field"]["sleep"])

    # What the driver calls.

    def start(self) -> None:
        self.node.start()
        if self.order != 1:
            self.log(ORDER, (self.order,))
        self.beacon_soon(1)
        if self.windows:
            self.windows.start()
        self.review()

    def receive(self, frame: Frame) -> Opened | None:
        """As Node.receive. Outside the windows, and while the run is paused, the node's frames are ignored."""
        if len(frame) > KIND_AT and frame[KIND_AT] in self._inboxes:
            opened = self._receive_own(frame)
        else:
            opened = self.node.receive(frame) if self.runs else None
            self._look()
        if opened and opened[RECEIVER] == EVERYONE and self.on_broadcast:
            self.on_broadcast(opened[SENDER])
        return opened

    def takes(self, frame: Frame) -> bool:
        return self.runs or frame[KIND_AT] in self._inboxes

    def _receive_own(self, frame: Frame) -> Opened | None:
        opened = self._inboxes[frame[KIND_AT]].open(frame)
        if opened is None:
            return None
        kind, sender, _, boot, seq, body = opened
        return opened if self.accept(kind, sender, boot, seq, body) else None

    def accept(self, kind: int, sender: int, boot: int, seq: int, body: Values) -> bool:
        if kind not in self._inboxes:
            is_fresh = self.runs and self.node.inbox.accept(kind, sender, boot, seq, body)
            self._look()
            return is_fresh
        if sender != self._gateway:
            return self._inboxes[kind].accept(kind, sender, boot, seq, body)
        # Any board can be the gateway, so its boot counter means nothing. But rounds and orders only rise, so its
        # old calls change nothing.
        if kind == CALL.kind:
            self._on_call(sender, body)
        return True

    def on_timer(self, timer: int) -> None:
        self.timers[timer]()
        self._look()

    def _look(self) -> None:
        if self.windows and self.runs:
            self.windows.look()

    def log_state(self) -> None:
        self.node.log_state()
        self.log_usage()

    # The node's Port; the rest of it is set in __init__.

    def send(self, receiver: int, frame: Frame) -> None:
        if self.is_in_window():
            self._count(_FRAMES, frame)
            self.transmit(receiver, frame)
        else:  # Keep the newest frames until the next window.
            self._held = self._held[1 - _HELD_FRAMES :] + [(receiver, bytes(frame))]

    def log(self, record: Layout, fields: Values, vector: Values = ()) -> None:
        self.port.log(record, fields, vector)

    def want_rows(self, total: int) -> None:
        self.port.want_rows(total)

    # What the layer's parts call.

    def listen(self, layout: Layout, handler: Handler, inbox: Inbox) -> None:
        self.node.listen(layout, handler)
        self._inboxes[layout.kind] = inbox

    def transmit(self, receiver: int, frame: Frame) -> None:
        self.port.send(receiver, frame)

    def add_timer(self, callback: "Callable[[], None]") -> int:
        self.timers.append(callback)
        return len(self.timers) - 1

    def is_in_window(self) -> bool:
        return self.windows is None or self.windows.is_open

    def review(self) -> None:
        """Start or stop the node's time."""
        self.runs = runs = self.order & 1 == 1 and self.is_in_window()
        self._node_timers.let_run(runs)
        while runs and self._held:
            self.send(*self._held.pop(0))

    def set_radio(self, on: bool) -> None:
        self.count_time()
        self.radio_on = on
        self.usage[_WAKES] += on
        self.port.set_radio(on)

    def stay_awake(self, duration_ms: int) -> None:
        if self.windows:
            self.windows.hold(duration_ms)

    def send_own(self, layout: Layout, to: int, fields: Values, vector: Values = (), count: int = 0) -> None:
        """Send one of the layer's own frames, if the radio is on."""
        if self.radio_on:
            self._seq = min(self._seq, COUNTER_MASK - 1) + 1
            frame = self.sealer.seal(layout, to, self.node.boot, self._seq, fields, vector, count)
            if layout is BEACON:
                self.usage[_BEACONS] += 1
            else:
                self._count(_GATEWAY_FRAMES, frame)
            self.transmit(to, frame)

    def send_beacon(self) -> None:
        if self.windows:
            self.windows.stamp(self.beacon)
        self.beacon[3] = self.order
        self.send_own(BEACON, EVERYONE, self.beacon)

    def beacon_soon(self, times: int, afresh: bool = False) -> None:
        """Send this many beacons out of turn. Unless `afresh`, they are a reply, and replies are limited."""
        self._replies = 0 if afresh else self._replies + 1
        if self._replies <= _REPLIES_MAX:
            if afresh or not self._beacons_due:
                self.port.set_timer(self._beacon_timer, 1 + self.rng.below(self.soon_ms))
            self._beacon_gap_ms = self.soon_ms * self.soon_ms // 24  # In a crowd, others repeat it.
            self._beacons_due = max(self._beacons_due, times)

    def hear_order(self, order: int) -> None:
        if self.order < order <= COUNTER_MASK:
            self.order = self.port.keep_highest("order", order)
            self.log(ORDER, (order,))
            self.node.log_state()
            self.log_usage()
            self.review()
            self.beacon_soon(4, True)
        elif order < self.order:
            self.beacon_soon(1)

    def relay(self) -> "Relay":
        """The relay and the survey are imported when they are first needed, to spare the heap."""
        if self._relay is None:
            self._relay = load("hubbub_node.field.relay").Relay(self)
        return self._relay

    def survey(self) -> "Survey":
        if self._survey is None:
            self._survey = load("hubbub_node.field.survey").Survey(self)
        return self._survey

    def heard_count(self) -> int:
        """The nodes heard in the last window or, without sleep, since boot."""
        return self.windows.heard_count if self.windows else len(self._inbox.boots) - self._inbox.boots.count(-1)

    def count_time(self) -> None:
        usage, now = self.usage, self.port.now_ms()
        passed_ms = (now - self._counted_at) & COUNTER_MASK
        self._counted_at = now
        for at in range(UP_S, AWAKE_S + (self.radio_on or self.counts_radio_off), 2):
            usage[at] += (usage[at + 1] + passed_ms) // 1000
            usage[at + 1] = (usage[at + 1] + passed_ms) % 1000

    def log_usage(self) -> None:
        self.count_time()
        self.log(USAGE, self.usage)

    def _count(self, at: int, frame: Frame) -> None:
        usage = self.usage
        usage[at] = min(usage[at], COUNTER_MASK - 1) + 1
        usage[at + 1] = min(usage[at + 1], COUNTER_MASK - FRAME_BYTES_MAX) + len(frame)

    def _on_beacon(self, sender: int, body: Values) -> None:
        if self.windows:
            self.windows.hear(sender, body)
        if body[3] != self.order:
            self.hear_order(body[3])

    def _on_call(self, sender: int, body: Values) -> None:
        if self.windows:
            self.windows.called_in = self.windows.cycle
            self.windows.hear_flags(self.windows.flags | GATEWAY_CALLS)
        self.relay().on_call(sender, body)

    def _on_status(self, sender: int, body: Values) -> None:
        if self._relay:
            self._relay.on_status(sender, body)

    def _on_probe(self, sender: int, body: Values) -> None:
        self.survey().on_probe(sender, body)

    def _on_beacon_due(self) -> None:
        if self._beacons_due:
            self._beacons_due -= 1
        elif self.windows is None:
            self._replies = 0
            self.count_time()
        elif not self.radio_on:
            return
        self.send_beacon()
        self._beacon_gap_ms = min(3 * self._beacon_gap_ms >> 1, _IDLE_BEACON_MS) if self.windows else _IDLE_BEACON_MS
        delay_ms = 1 + self.rng.below(self.soon_ms) if self._beacons_due else self.rng.around(self._beacon_gap_ms)
        self.port.set_timer(self._beacon_timer, delay_ms)
