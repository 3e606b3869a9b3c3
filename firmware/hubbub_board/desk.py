"""The driver of a board on a cable. The host configures it, feeds it samples and reads its log."""

import gc
import json
import os
from struct import unpack_from
from time import sleep_ms, ticks_add, ticks_diff, ticks_ms

import machine

from hubbub_board import chip, protocol
from hubbub_board.line import Line
from hubbub_board.links import LinkFilter
from hubbub_board.log import SerialLog
from hubbub_board.loop import UNSET, Driver
from hubbub_board.radio import EspNowRadio
from hubbub_node.compat import TYPE_CHECKING, load, words
from hubbub_node.core.frames import EVERYONE, HEADER_BYTES, RECEIVER_AT, SENDER_AT
from hubbub_node.core.node import Node
from hubbub_node.core.port import Frame
from hubbub_node.maths.rng import Rng

if TYPE_CHECKING:
    from typing import Any


class DeskDriver(Driver):
    """With [sleep], the radio goes off between windows, but the chip stays awake for the host."""

    def __init__(self) -> None:
        super().__init__()
        self.serial_log = SerialLog()
        self.line = Line(self, self.serial_log)
        self.log = self.serial_log.add
        self._led: Any = None
        self._text = b""
        self._config: Any = None
        self._log_reception = self.serial_log.add_reception
        self._links: Any = None
        self._sample = words(0)
        self._ask: Any = None  # The body of an ASKED record.
        self._wanted = [0, 0]  # The body of a WANTED record.

    def step(self) -> None:
        line = self.line
        worked = line.read()
        if self.radio is not None and self.run_node():
            worked = True
        if line.is_busy or self.serial_log.is_due:
            line.write()
        if not worked:
            sleep_ms(1)  # A wait in `poll` or `recv` would last a tick of 10 ms, and no frame would end it.

    def on_frame(self, frame: bytearray, now: "Any") -> None:
        """Filter and log our own boards' frames. All others go to the node too, which rejects and counts them."""
        heard = self.radio.heard
        sender = frame[SENDER_AT] | frame[SENDER_AT + 1] << 8 if len(frame) >= HEADER_BYTES else EVERYONE
        if self._has_mac(heard[0], 6 * sender):
            if not self._passes(sender, frame[RECEIVER_AT + 1] != EVERYONE >> 8, now):
                return
            if self.node.record or self.node.takes(frame):  # A field layer may ignore it, and so must a replay.
                self._log_reception(frame, heard[2], now)
        self.node.receive(frame)

    def on_session(self) -> None:
        if self.line.session:
            machine.soft_reset()  # Forgets the last run's key and modules. The host asks again.
        crash = chip.take_crash()
        if crash:
            self.serial_log.add_bytes(protocol.CRASHED, crash)

    def on_message(self, kind: int, message: bytearray, end: int) -> None:
        """A message from the host, whose body starts at index 2."""
        if kind == protocol.TEXT:
            self._text += message[2:end]
        elif kind == protocol.SAVE:
            self._save(bytes(message[2:end]).decode())
        elif kind == protocol.CONFIGURE:
            self.configure()
        elif self.radio is None:
            return
        elif kind == protocol.SAMPLE and self.node and end - 2 == 4 * len(self._sample):
            for at in range(2, end, 4):  # Not with `copy`: as plain Python, it cannot write an array's bytes.
                low = message[at] | message[at + 1] << 8 | message[at + 2] << 16
                self._sample[at >> 2] = low | ((message[at + 3] ^ 0x80) - 0x80) << 24
            self.node.on_sample(self._sample)
        elif kind == protocol.ASK and self.node:
            self._ask = unpack_from("<i", message, 2)
            self.node.log_estimate()
        elif kind == protocol.SET_LINK:
            sender, broadcast, unicast = unpack_from("<HHH", message, 2)
            self._links.chances[2 * sender], self._links.chances[2 * sender + 1] = broadcast, unicast
        elif kind == protocol.SENSE:
            load("hubbub_board.desk_sensor").report(self.serial_log, *message[2:5])
        elif kind == protocol.PREPARE:
            self._wanted[0] = message[2]
            self._prepare()
        elif kind == protocol.GO:
            self._go()
        elif kind == protocol.STOP:
            self._stop()
        elif kind == protocol.RELEASE:
            self.release()

    def release(self) -> None:
        self._set_running(False)
        super().release()

    def want_rows(self, total: int) -> None:
        self._wanted[1] = total
        self.serial_log.add_words(protocol.WANTED, self._wanted)

    def keep_highest(self, name: str, number: int) -> int:
        return number

    def _save(self, path: str) -> None:
        if path.endswith(".mpy") and path[1:-3] + "py" in os.listdir("/"):
            os.remove(path[:-3] + "py")  # It would be imported in preference.
        with open(path, "wb") as file:
            file.write(self._text)
        self._text = b""

    def configure(self) -> None:
        self._config = config = json.loads(self._text)
        board, self._text = config.pop("board"), b""
        self.watchdog = chip.watchdog(chip.ALERT_MS)
        if board["led_pin"] is not None:
            self._led = machine.Pin(board["led_pin"], machine.Pin.OUT)
        self._sample = words(board["sample_words"])
        gc.collect()
        self.radio = EspNowRadio(bytes.fromhex(board["macs"]), board["channel"], board["tx_power_dbm"])
        self.radio.take_key(config)
        self.send, self.radio.on_sent, self.radio.on_restart = self.radio.send, self._log_sent, self._log_restart
        nodes, rng, burst_ms = config["nodes"], Rng(config["seed"], 0), board["burst_ms"]
        self._links = LinkFilter(nodes, rng)
        if burst_ms:
            self._links = load("hubbub_board.bursts").BurstyLinkFilter(nodes, rng, burst_ms)
        self._has_mac, self._passes = self.radio.macs.startswith, self._links.passes  # Looked up once, for speed.
        # A session has one config, and the next begins with a soft reset. So free the code that has had its use.
        made_once: Any
        for made_once in (Driver, DeskDriver, Line, SerialLog, EspNowRadio, LinkFilter):
            made_once.__init__ = None  # `del` would leave it on the heap.
        DeskDriver.configure = DeskDriver._save = EspNowRadio.take_key = None  # type: ignore[method-assign,assignment]
        chip.take_crash = chip.last_crash = None  # type: ignore[assignment]

    def _prepare(self) -> None:
        """Boot a node with empty RAM. It takes samples, but its time stands still until the host sends GO."""
        self.node = None
        self._set_running(False)
        self.radio.queue_end = 0
        self.deadlines.clear()
        gc.collect()
        self.prepared_at = ticks_ms()
        self.serial_log.whole = True
        self.set_radio(True)
        if self._wanted[0] == 1 and self._config.get("handshake"):  # The run's key is new, so its boots count from 1.
            chip.store.set_i32("boot", 0)
        if self._config.get("field"):
            self.node = load("hubbub_node.field.layer").FieldNode(self._config, self)
            node = self.node.node
        else:
            self.node = node = Node(self._config, self)
        node.record = self._record
        self.node.start()

    def _go(self) -> None:
        held_ms = ticks_diff(ticks_ms(), self.prepared_at)
        for timer in range(len(self.deadlines)):
            if self.deadlines[timer] != UNSET:
                self.deadlines[timer] = ticks_add(self.deadlines[timer], held_ms)
        self.look_at = ticks_ms()
        self._set_running(True)

    def _stop(self) -> None:
        """The node stays as it is, so that a host that missed its last state can ask again."""
        self._set_running(False)
        if self.node:
            self.node.log_state()
        self.serial_log.log_dropped(True)
        self.serial_log.add_words(protocol.STOPPED, self.radio.counts())

    def _set_running(self, running: bool) -> None:
        self.running = running
        if self._led:
            self._led.value(running)
        if self.outputs:
            self.outputs.stop()
        self.outputs = running and "outputs" in self._config and load("hubbub_board.outputs").BoardOutputs(self)

    def _record(self, call: str, argument: "Any") -> None:
        """The node's Recorder. `on_frame` has logged each frame already, since the host also counts receptions."""
        if call == "on_timer":
            self.serial_log.note(protocol.FIRED, argument)
        elif call == "on_sample":
            self.serial_log.note(protocol.TOOK, self._wanted[0])
        elif call == "log_estimate":
            self.serial_log.add_words(protocol.ASKED, self._ask)

    def _log_sent(self, frame: Frame) -> None:
        self.serial_log.add_bytes(protocol.SENT, frame)

    def _log_restart(self, error: int) -> None:
        self.serial_log.add_words(protocol.RESTARTED, (error,))
