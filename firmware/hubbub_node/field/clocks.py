"""Clock frames. They carry the run's time and changes. What is logged of them aligns logs and measures links."""

from hubbub_node.compat import TYPE_CHECKING, const, words
from hubbub_node.core.frames import EVERYONE
from hubbub_node.core.inbox import Inbox
from hubbub_node.core.layout import Layout
from hubbub_node.core.port import Values
from hubbub_node.core.records import FOREIGN, MALFORMED, REPLAYED
from hubbub_node.field.changes import Changes
from hubbub_node.field.log_records import CONTACT, CORE
from hubbub_node.maths.fixed import COUNTER_MASK, after

if TYPE_CHECKING:
    from hubbub_node.field.logging_node import LoggingNode

CLOCK = Layout("clock", 0, "up_s:i up_ms:H run_s:i run_ms:H sent:i", "change:i")
CLOCKS_PER_CONTACT = const(4)
_SOON_MS = const(160)  # Within the shortest wake window.
_FIRST_GAP_MS = const(500)


class ClockExchange:
    """Clock frames are sent and logged more often just after a boot, so that the host can date even a short boot."""

    def __init__(self, layer: "LoggingNode", nodes: int, gap_ms: int) -> None:
        self._layer = layer
        self._gap_ms = gap_ms
        self._timer = layer.add_timer(self._send)
        self._heard = words(nodes)
        self._next_s = words(nodes)  # When to log each node's clock again. 0 until its present boot has been heard.
        self._changes = Changes(layer)
        self._sent = self._news_at_ms = 0
        self._waits = self._hurries = False
        self._inbox = Inbox(layer.node, nodes, (FOREIGN, MALFORMED, REPLAYED))
        self._inbox.on_reboot.append(self._on_reboot)
        self.open = self._inbox.open
        layer.listen(CLOCK, self._on_clock, self)  # type: ignore[arg-type]

    def accept(self, kind: int, sender: int, boot: int, seq: int, body: Values) -> bool:
        """As an Inbox. That would take a replaced board's frame for a replay, but the board must be answered."""
        if self._changes.hear(body, CLOCK.vector_at):
            self._news_at_ms = self._layer.flash_log.up_ms()
            self.send_soon()
        if self._changes.is_from_replaced(sender, boot, body, CLOCK.vector_at):
            self.send_soon()
            return False
        return self._inbox.accept(kind, sender, boot, seq, body)

    def send_soon(self) -> None:
        if not self._hurries:
            self._hurries = True
            self._layer.port.set_timer(self._timer, 1 + self._layer.rng.below(_SOON_MS))

    def count_sent(self) -> None:
        """A broadcast went out."""
        if self._layer.is_in_window():
            self._sent = after(self._sent)
            if self._waits:
                self.send_soon()

    def count_heard(self, sender: int) -> None:
        if sender < len(self._heard) and self._layer.is_in_window():
            self._heard[sender] = (self._heard[sender] + 1) & COUNTER_MASK

    def _send(self) -> None:
        layer = self._layer
        self._hurries, self._waits = False, not layer.is_in_window()
        if self._waits:
            return
        up_ms = layer.flash_log.up_ms()
        fields = divmod(up_ms, 1000) + divmod(layer.flash_log.run_at_boot_ms + up_ms, 1000) + (self._sent,)
        news = self._changes.words()
        frame = layer.sealer.seal(CLOCK, EVERYONE, layer.node.boot, self._sent + 1, fields, news, len(news))
        layer.transmit(EVERYONE, frame)
        gap_ms = min(_FIRST_GAP_MS + (up_ms - self._news_at_ms) // 2, self._gap_ms // CLOCKS_PER_CONTACT)
        layer.port.set_timer(self._timer, layer.rng.around(gap_ms))

    def _on_reboot(self, sender: int) -> None:
        self._next_s[sender] = 0

    def _on_clock(self, sender: int, body: Values) -> None:
        layer = self._layer
        if not self._next_s[sender] or not body[0]:  # In its first second, it may have missed the reply.
            self.send_soon()
        up_s = layer.flash_log.up_ms() // 1000
        if up_s >= self._next_s[sender]:
            self._next_s[sender] = up_s + max(1, min(up_s, body[0], self._gap_ms // 1000))
            loss_db = -layer.port.rssi() & 255
            fields = sender, self._inbox.boots[sender], body[0], body[1], body[4], self._heard[sender], loss_db
            layer.flash_log.add(CORE, CONTACT, fields)
        layer.catch_up(body[2] * 1000 + body[3])
