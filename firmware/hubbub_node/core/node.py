"""The node: frames, samples and timers go in through its methods; all that comes out goes through its Port."""

from binascii import unhexlify

from hubbub_node.compat import ON_MICROPYTHON, TYPE_CHECKING, load, words
from hubbub_node.core.algorithm import BaseAlgorithm
from hubbub_node.core.frames import KINDS
from hubbub_node.core.inbox import HandshakeInbox, Inbox
from hubbub_node.core.layout import Layout
from hubbub_node.core.records import BOOT, COUNTER_COUNT, COUNTS, ESTIMATE, NO_RESULT, SATURATION, SATURATIONS
from hubbub_node.maths.fixed import COUNTER_MASK, after
from hubbub_node.maths.rng import Rng

if ON_MICROPYTHON and not TYPE_CHECKING:
    from hubbub_node.core.sealer import Sealer
else:
    from hubbub_node.core.sealer_cpython import CPythonSealer as Sealer
from hubbub_node.core.port import Config, Frame, Handler, Opened, Port, Recorder, Values

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Node:
    """One boot of one node. It has no clock, so the order of its inputs fixes every byte that it puts out.

    A driver calls `start`, and then `receive`, `on_timer`, `on_sample`, `log_estimate` and `log_state`, one at a time.
    To record these inputs for a replay, it sets `record`, which the node calls before it acts on each of them.
    """

    def __init__(self, config: Config, port: Port) -> None:
        self.config = config
        self.port = port
        self.record: Recorder | None = None
        self.id: int = config["id"]
        self.boot = port.next_boot()
        self.seq = 0
        self.rng = Rng(config["seed"], self.boot)
        self.counts = words(COUNTER_COUNT)
        self.timers: list[Callable[[], None]] = []
        self.handlers: list[Any] = [None] * KINDS
        self.layouts: list[Layout | None] = [None] * KINDS
        self.sealer = Sealer(unhexlify(config["key"]), config["run"], self.id, self.layouts)
        self.inbox = (HandshakeInbox if config.get("handshake") else Inbox)(self, config["nodes"])
        # The emulator opens a broadcast once, and calls this on each node that heard it.
        self.accept = self.inbox.accept
        self._open = self.inbox.open
        port.log(BOOT, (self.boot,))
        # A board that keeps crashing runs without its algorithm for a while.
        algorithm = load(config["module"]).ALGORITHM if config["module"] else BaseAlgorithm
        settings = config["settings"]
        self.algorithm: BaseAlgorithm
        if config["module"] and "vector_module" in settings:
            self.algorithm = load(settings["vector_module"]).Vector(self, settings, algorithm)
        else:
            self.algorithm = algorithm(self, settings)
        if "announce_ms" in config:
            load("hubbub_node.outputs.agreement").announce(self)

    def start(self) -> None:
        if self.record:
            self.record("start", None)
        self.algorithm.start()

    def receive(self, frame: Frame) -> Opened | None:
        """Take whatever the radio heard (a bytearray on MicroPython). Return its parts if it was accepted."""
        opened = self._open(frame)
        if opened is None:
            return None
        if self.record:
            self.record("receive", frame)
        return opened if self.accept(opened[0], opened[1], opened[3], opened[4], opened[5]) else None

    def on_timer(self, timer: int) -> None:
        if self.record:
            self.record("on_timer", timer)
        self.timers[timer]()

    def on_sample(self, sample: Values) -> None:
        """A reading, or a row's regressors and then its value; each within +/-LIMIT."""
        if self.record:
            self.record("on_sample", sample)
        self.algorithm.on_sample(sample)

    def log_estimate(self) -> None:
        if self.record:
            self.record("log_estimate", None)
        if self.algorithm.spoiled:
            self.port.log(NO_RESULT, ())
            return
        estimate = self.algorithm.estimate()
        if estimate is not None:
            self.port.log(ESTIMATE, (), estimate)

    def log_state(self) -> None:
        """Log the counters and what the algorithm holds: before a stop, and at the end."""
        if self.record:
            self.record("log_state", None)
        self.port.log(COUNTS, (), self.counts)
        self.algorithm.log_state()

    # What services and algorithms call.

    def listen(self, layout: Layout, handler: Handler) -> None:
        """Have `handler(sender, body)` called for each fresh, authentic frame. The body is reused afterwards."""
        self.layouts[layout.kind] = layout
        self.handlers[layout.kind] = handler

    def add_timer(self, callback: "Callable[[], None]") -> int:
        self.timers.append(callback)
        return len(self.timers) - 1

    def send(self, layout: Layout, receiver: int, fields: Values = (), vector: Values = (), count: int = 0) -> None:
        if self.seq == COUNTER_MASK:  # A sequence number is never used twice under one boot number.
            self.boot, self.seq = self.port.next_boot(), 0
        self.seq += 1
        self.port.send(receiver, self.sealer.seal(layout, receiver, self.boot, self.seq, fields, vector, count))

    def count(self, counter: int) -> None:
        self.counts[counter] = after(self.counts[counter])

    def saturated(self) -> None:
        self.count(SATURATIONS)
        count = self.counts[SATURATIONS]
        if count & (count - 1) == 0:
            self.port.log(SATURATION, (count,))
