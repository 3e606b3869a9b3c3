"""The gateway: a board that is no node of the run. It calls rounds, gives orders, and logs each status for the host."""

from hubbub_node.compat import const
from hubbub_node.core.algorithm import BaseAlgorithm
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Values
from hubbub_node.field.frames import BEACON, CALL, OVER, PART_WORDS, STATUS
from hubbub_node.maths.fixed import COUNTER_MASK

PART = Layout("status_part", 28, "round:i origin:H hops:B part:B parts:B", "word:i")
ROUND = Layout("round", 29, "round:i order:i survey:i")
TIME = Layout("shared_time", 30, "cycle:i phase_ms:i")  # As the first beacon of a cycle gave it.
GATEWAY_RECORDS = (PART, ROUND, TIME)
_CALLS = const(20)
_CALL_MS = const(12)
_TICK_MS = const(10)
# The cable is slower than the radio, and a part that the board's log had to drop would be lost for good.
_BYTES_A_TICK = const(64)
_BYTES_MAX = const(320)
_PATIENT_ROUNDS = const(3)  # A node that has missed more is waited for only briefly, but for every eighth round.
_NOBODY = const(0xFFFF)


class GatewayAlgorithm(BaseAlgorithm):
    """Settings: `run` (1, 0, or None to give no order), `probes` (0 for no survey), and `awake_ms` (0 without sleep).

    Its rounds start at `round`. Without sleep it calls a round every period, and with sleep one in each window.
    Sleeping nodes are told when it has heard the first `expected` of them, or has waited long enough for the rest.
    """

    def __init__(self, node: Node, settings: Config) -> None:
        super().__init__(node, settings)
        self._run: int | None = settings["run"]
        self._awake_ms: int = settings["awake_ms"]
        self._call = [settings["round"], 0, 0, settings["probes"], 0, _NOBODY, 0, 0]
        node.seq = settings["first_seq"]  # Two gateways may have one boot number, yet must not share a nonce.
        self._calls = 0
        self._cycle = self._called_cycle = -1
        self._has_answer = False
        self._taken = bytearray(node.id)
        self._missed = bytearray(settings["expected"])  # By node: the rounds since its last whole status.
        self._to = _NOBODY  # OVER once the round is.
        self._patient_round = self._wait_ms = self._unsent_bytes = 0
        self._is_ticking = False
        self._tick_timer = node.add_timer(self._on_tick)
        self._head = [0] * 5
        self._call_timer = node.add_timer(self._on_call_due)
        node.listen(BEACON, self._on_beacon)
        node.listen(CALL, self._on_call)
        node.listen(STATUS, self._on_status)
        self._hear_order(0)

    def start(self) -> None:
        if not self._awake_ms:
            self.node.port.set_timer(self.timer, 1)

    def on_period(self) -> None:
        self._begin_round()

    def _begin_round(self) -> None:
        call = self._call
        call[0] = min(call[0], COUNTER_MASK - 1) + 1
        # A survey takes a round's number, once an answer has shown that it reaches the nodes.
        if call[3] and not call[2] and self._has_answer:
            call[2] = call[0]
        for origin in range(len(self._taken)):
            self._taken[origin] = 0
        for origin in range(len(self._missed)):
            self._missed[origin] = min(self._missed[origin] + 1, 255)
        self._to, self._wait_ms = _NOBODY, 0
        self.node.port.log(ROUND, call)
        self._calls = _CALLS
        self._on_call_due()

    def _on_call_due(self) -> None:
        if self._calls:
            self._calls -= 1
            self._send_call(self._to)
            gap_ms = _CALL_MS * (1 if self._to == OVER else _CALLS - self._calls)
            self.node.port.set_timer(self._call_timer, self.node.rng.around(gap_ms))

    def _on_tick(self) -> None:
        self._unsent_bytes = max(0, self._unsent_bytes - _BYTES_A_TICK)
        if self._wait_ms > 0:
            self._wait_ms -= _TICK_MS
            if self._wait_ms <= 0:
                self._to, self._calls = OVER, _CALLS
                self._on_call_due()
        self._is_ticking = self._unsent_bytes > 0 or self._wait_ms > 0
        if self._is_ticking:
            self.node.port.set_timer(self._tick_timer, _TICK_MS)

    def _wait_for_the_rest(self, has_returned: bool) -> None:
        """A survey's nodes are left to their own times."""
        if self._awake_ms and self._to != OVER and not self._call[3]:
            least = min([missed for missed in self._missed if missed] or [0])
            if has_returned:  # It may be the way to others.
                self._patient_round = self._call[0]
            is_patient = least <= _PATIENT_ROUNDS or self._call[0] == self._patient_round or not self._call[0] & 7
            self._wait_ms = 1 if not least else self._awake_ms >> (1 if is_patient else 3)

    def _send_call(self, to: int) -> None:
        self._call[5] = to
        self.node.send(CALL, EVERYONE, self._call)

    def _hear_order(self, order: int) -> None:
        if self._call[1] <= order < COUNTER_MASK:
            self._call[1] = order + (self._run is not None and order & 1 != self._run)

    def _on_beacon(self, sender: int, body: Values) -> None:
        self._hear_order(body[3])
        if not self._awake_ms:
            return
        if body[0] != self._cycle:
            self._cycle = body[0]
            self.node.port.log(TIME, body)
        if body[0] != self._called_cycle and 0 <= body[1] < self._awake_ms - (self._awake_ms >> 3):
            self._called_cycle = body[0]
            self._begin_round()

    def _on_call(self, sender: int, body: Values) -> None:
        self._hear_order(body[1])
        if self._call[0] < body[0] <= COUNTER_MASK:
            self._call[0], self._call[2] = body[0], 0
            self._begin_round()

    def _on_status(self, sender: int, body: Values) -> None:
        call, head, origin, number, size = self._call, self._head, body[2], body[4], body[6]
        if body[0] != call[0] or body[1] != self.node.id or origin >= self.node.id or size > PART_WORDS:
            return
        if self._taken[origin] <= number < body[5]:
            part_bytes = 16 + 4 * size
            if self._unsent_bytes + part_bytes > _BYTES_MAX:
                return
            self._unsent_bytes += part_bytes
            self._taken[origin] = number + 1
            head[0] = call[0]
            for index in range(1, 5):
                head[index] = body[index + 1]
            self.node.port.log(PART, head, body[STATUS.vector_at : STATUS.vector_at + size])
            is_expected = origin < len(self._missed)
            has_returned = is_expected and self._missed[origin] > _PATIENT_ROUNDS
            if is_expected and number + 1 == body[5]:
                self._missed[origin] = 0
            self._wait_for_the_rest(has_returned)
            if not self._is_ticking:
                self._is_ticking = True
                self.node.port.set_timer(self._tick_timer, _TICK_MS)
        call[6], call[7] = origin, number
        self._send_call(sender)
        if not self._has_answer:
            self._has_answer = True
            if call[3]:
                self._begin_round()


ALGORITHM = GatewayAlgorithm
