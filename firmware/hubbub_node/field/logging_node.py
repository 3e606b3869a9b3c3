"""A deployed node, which has no host: it takes its own samples, keeps the run time and logs to flash."""

from hubbub_node.compat import TYPE_CHECKING, const, load
from hubbub_node.core.frames import EVERYONE, KIND_AT
from hubbub_node.core.layout import Layout
from hubbub_node.core.port import Config, Frame, Values
from hubbub_node.core.records import BOOT, ESTIMATE, NO_RESULT, VISIT
from hubbub_node.field.clocks import CLOCK, ClockExchange
from hubbub_node.field.flash_log import FlashLog
from hubbub_node.field.frames import USAGE, WINDOW
from hubbub_node.field.input_log import InputLog
from hubbub_node.field.layer import FieldNode
from hubbub_node.field.log_records import ANCHOR, CLOSED, CORE, DETAIL, DROPPED, EVENTS, SENT

if TYPE_CHECKING:
    from typing import Any

    from hubbub_node.field.port import FieldPort, FlashStore

_LEAD_MS = const(200)
_FIRST_EVENTS_SHARE = const(4)  # One part in so many of the events' quota is there from the start.


class LoggingNode(FieldNode):
    """`store` takes the log. `source` is the store of the node's rows, or the function that reads its sensor."""

    is_replaced = False  # Another board has taken its node, so it sends only clock frames. It still logs its samples.

    def __init__(self, config: Config, port: "FieldPort", store: "FlashStore", source: "Any") -> None:
        self._settings = settings = config["deployed"]
        self._dropped = self._estimate_at_ms = self._flush_at_ms = self._quiet_until_ms = 0
        self._stamp = [0, 0, 0, 0]
        self._is_sensed = "columns" in config["source"]
        self._state_at_ms: int = settings["flush_ms"]
        self._is_logging_state = False
        self._timer = -1
        self.flash_log = FlashLog(store, port, settings["limit_bytes"])
        self.input_log = InputLog(self.flash_log, port, settings)
        self.flash_log.add(CORE, DETAIL, (self.input_log.quota,))
        if not self._is_sensed:
            kind = load("hubbub_node.field.stored_rows").SOURCE
        elif config["source"]["feed"] == "all":
            kind = load("hubbub_node.field.recall").SOURCE
        else:
            kind = load("hubbub_node.field.sensor").SOURCE
        self._source = kind(self, config["source"], source)
        super().__init__(config, port)  # It boots the node, which may log and ask for rows at once.
        self.node.record = self.input_log.record
        self.flash_log.boot = self.node.boot
        self._timer = self.add_timer(self._do_what_is_due)
        self._clocks = ClockExchange(self, config["nodes"], settings["contact_ms"])
        self.on_broadcast = self._clocks.count_heard
        self.node.inbox.on_unproven = self._clocks.count_heard  # Such a frame still shows that the link works.

    # What the driver calls.

    def anchor(self, run_ms: int) -> None:
        """The host has given the present run time. Call it before `start`."""
        self.flash_log.add(CORE, ANCHOR, divmod(run_ms, 1000))
        self.flash_log.run_at_boot_ms = run_ms - self.flash_log.up_ms()

    def start(self) -> None:
        super().start()
        self._clocks.send_soon()
        self._do_what_is_due()

    def log_state(self) -> None:
        self._is_logging_state = True
        super().log_state()
        self._is_logging_state = False
        if self._dropped:
            self.flash_log.add(CORE, DROPPED, (self._dropped,))
            self._dropped = 0

    def close(self, cause: int) -> None:
        self.log_state()
        self.flash_log.add(CORE, CLOSED, (cause,))
        self.flash_log.flush()

    def log_event(self, kind: int, body: Frame) -> bool:
        """Log an event if the quota has room, and return whether it had."""
        has_room = self._has_room(1)
        if has_room:
            self.flash_log.add_bytes(EVENTS, kind, body)
        return has_room

    # What the node and the layer put out.

    def transmit(self, receiver: int, frame: Frame) -> None:
        if self.input_log.quota:
            self.flash_log.add_bytes(self.input_log.quota, SENT, frame)
        if receiver == EVERYONE:
            self._clocks.count_sent()
        if not self.is_replaced or frame[KIND_AT] == CLOCK.kind:
            self.port.send(receiver, frame)

    def log(self, record: Layout, fields: Values, vector: Values = ()) -> None:
        if record is WINDOW:  # One has just closed, and for a while nothing more will be logged.
            if self.config["field"]["sleep"]["every_ms"] * 5 >> 2 >= self._settings["flush_ms"]:
                self._flush_at_ms = 0
            self.port.set_timer(self._timer, 0)
        if record is VISIT:
            if self.input_log.quota:
                self.flash_log.add(self.input_log.quota, record, fields, vector)
        elif self._is_logging_state or record is ESTIMATE or record is NO_RESULT or record is BOOT:
            self.flash_log.add(CORE, record, fields, vector)
        elif record is WINDOW or record is USAGE:  # These are routine, and leave half of the quota to real events.
            if self._has_room(2):
                self.flash_log.add(EVENTS, record, fields, vector)
        elif self._has_room(1):
            self.flash_log.add(EVENTS, record, fields, vector)
        else:
            self._dropped += 1

    def want_rows(self, total: int) -> None:
        self._source.want(total)
        if self._timer >= 0:
            self.port.set_timer(self._timer, 0)

    # The run clock.

    def catch_up(self, run_ms: int) -> None:
        """Adopt a neighbour's run time if it is ahead: a clock falls behind while its board is off."""
        behind_ms = run_ms - self.flash_log.run_ms()
        if behind_ms > 0:
            self.flash_log.run_at_boot_ms += behind_ms
            self.port.set_timer(self._timer, 0)

    def set_interval(self, every_ms: int) -> bool:
        """Adopt a newer interval between samples. Return whether there is a sensor to which it applies."""
        if self._is_sensed:
            self._source.set_interval(every_ms)
            self.port.set_timer(self._timer, 0)
        return self._is_sensed

    def _do_what_is_due(self) -> None:
        """Log an estimate, take samples and flush the log, each at its time. All nodes log estimates together."""
        flash_log, settings = self.flash_log, self._settings
        up_ms, every_ms = flash_log.up_ms(), settings["estimate_ms"]
        run_ms = flash_log.run_at_boot_ms + up_ms
        wait_ms = self.input_log.review(run_ms, self.node)
        estimate_ms = sample_ms = run_ms
        if self.windows:  # Sleeping clocks agree only through the windows. Sample before one, and log after it.
            sleep, stamp = self.config["field"]["sleep"], self._stamp
            self.windows.stamp(stamp)
            shared_ms = (stamp[0] + 1) * sleep["every_ms"] + stamp[1]
            estimate_ms = shared_ms - sleep["awake_ms"]
            sample_ms = shared_ms + min(3 * sleep["apart_ms"] + _LEAD_MS, sleep["every_ms"] // 4)
        if estimate_ms >= self._estimate_at_ms:
            is_on_time = self._estimate_at_ms and estimate_ms % every_ms <= settings["late_ms"]
            if is_on_time and self.order & 1 and up_ms >= self._quiet_until_ms:
                self._quiet_until_ms = up_ms + every_ms // 2  # A clock that catches up passes several moments.
                self.log_estimate()
            self._estimate_at_ms = (estimate_ms // every_ms + 1) * every_ms
        if self.order & 1:
            wait_ms = min(wait_ms, self._source.serve(sample_ms if self._is_sensed else run_ms))
        if up_ms >= self._flush_at_ms:
            if up_ms >= self._state_at_ms:
                self._state_at_ms = up_ms + min(up_ms, settings["contact_ms"])
                self.log_state()
            flash_log.flush()
            self.board_health[0] = 100 if flash_log.is_full else flash_log.size // (settings["limit_bytes"] // 100)
            self._flush_at_ms = up_ms + settings["flush_ms"]
        wait_ms = min(wait_ms, self._estimate_at_ms - estimate_ms, self._flush_at_ms - up_ms)
        self.port.set_timer(self._timer, max(0, wait_ms - (flash_log.up_ms() - up_ms)))

    def _has_room(self, parts: int) -> bool:
        """The quota grows with the run time, so that a stormy first day cannot use up the last one's."""
        quota, duration_s = self._settings["events_bytes"], self._settings["duration_s"]
        share = min(self.flash_log.run_ms() // 1000 * 256 // duration_s, 512)
        first = quota // _FIRST_EVENTS_SHARE
        return bool(self.flash_log.spent[EVENTS] * parts < first + ((quota - first) * share >> 8))
