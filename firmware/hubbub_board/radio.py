"""The ESP-NOW adapter: one frame in flight, a bounded queue behind it, and recovery from the driver's faults."""

import select
from time import ticks_diff, ticks_ms

import espnow
import network

from hubbub_board.ccm import Ccm
from hubbub_board.protocol import BACK_FROM_CHANNEL, NO_COMPLETION, RING_OUT_OF_STEP, STUCK_ON_CHANNEL
from hubbub_node.compat import TYPE_CHECKING, const
from hubbub_node.core.frames import EVERYONE, FRAME_BYTES_MAX, HELLO, KIND_AT
from hubbub_node.core.layout import copy
from hubbub_node.core.port import Config, Frame
from hubbub_node.maths.fixed import after

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_RING_BYTES = const(4096)  # Outlasts a flash write of 90 ms while frames of any size take half the channel's time.
_QUEUE_BYTES = const(768)
_UNICAST_PEERS = const(19)  # Broadcast takes the twentieth slot.
_COMPLETION_MS = const(1000)
_RESTARTS_MAX = const(2)  # In a row, with no send completed between them. Then only a reset is left.
_NOT_INIT = const(-12389)  # ESP_ERR_ESPNOW_NOT_INIT
_BROADCAST = b"\xff\xff\xff\xff\xff\xff"


class EspNowRadio:
    """After `receive`, `heard` holds the sender's MAC, the frame and its RSSI. A driver may set the two callbacks."""

    def __init__(self, macs: bytes, channel: int, tx_power_dbm: float | None) -> None:
        self.on_sent: Callable[[Frame], None] | None = None
        self.on_restart: Callable[[int], None] | None = None  # Called with the error's number.
        self._ccm: Ccm | None = None
        self.macs = macs
        self._mac = bytearray(6)
        self._channel = self._last_channel = channel
        self._tx_power_dbm = tx_power_dbm
        self._wifi = network.WLAN(network.STA_IF)
        self._espnow: Any = espnow.ESPNow()
        self._poller = select.poll()
        self._poller.register(self._espnow, select.POLLIN | select.POLLOUT)
        self._queue = bytearray(_QUEUE_BYTES)  # Each frame follows its length and its receiver.
        self._views: dict[int, memoryview] = {}  # Of the first frame, by length: slicing allocates.
        self._peers: list[int] = []
        self._sent_at: Any = -1  # Of the frame in flight, if any.
        self._restarts = self._unsent = self._refused = 0
        self.queue_end = 0
        self.is_on = True
        self.is_busy = False  # True while a frame may be queued or in flight.
        self.heard: list[Any] = [None, self._espnow._data[1], 0, 0]  # The module's own buffer, of up to 1,470 bytes.
        self.switch_on()
        self._first_stats = self._espnow.stats()

    def take_key(self, config: Config) -> None:
        """If the run is encrypted, take the key from the node. Nodes and logs see only plain frames."""
        if config.get("encrypt"):
            self._ccm, config["key"] = Ccm(bytes.fromhex(config["key"])), ""

    def switch_on(self) -> None:
        """From off, because a soft reset leaves Wi-Fi as an earlier program had it."""
        self.switch_off()
        self._start_wifi()
        self._espnow.config(rxbuf=_RING_BYTES)
        self._espnow.active(True)
        self._espnow.add_peer(_BROADCAST)

    def switch_off(self) -> None:
        self._espnow.active(False)
        self._wifi.active(False)
        network.WLAN(network.AP_IF).active(False)
        self._peers.clear()
        self._sent_at = -1

    def set_power(self, on: bool) -> None:
        """For sleep. Queued frames are dropped. ESP-NOW stays active: a used heap may have no gap for a new ring."""
        if on == self.is_on:
            return
        self.is_on, self.queue_end = on, 0
        if not on:
            if self._sent_at >= 0:  # Write off the frame in flight, whose completion may never come.
                self.switch_on()
            self._wifi.active(False)
        elif self._espnow.active():
            while self.receive():  # What came just before the sleep is stale.
                pass
            self._start_wifi()
        else:
            self.switch_on()

    def _start_wifi(self) -> None:
        wifi = self._wifi
        wifi.active(True)
        wifi.config(channel=self._channel)
        wifi.config(pm=wifi.PM_NONE)
        if self._tx_power_dbm:
            wifi.config(txpower=self._tx_power_dbm)

    def channel(self) -> "Any":
        return self._wifi.config("channel") if self._wifi.active() else None

    def keep_channel(self) -> None:
        """Wi-Fi may move to another channel, and no call fails then. Go back, but try only once for each move."""
        channel = self.channel()
        if channel and channel != self._channel and channel != self._last_channel:
            self.switch_on()
            moved_to, channel = channel, self.channel()
            if self.on_restart:
                self.on_restart(moved_to + (BACK_FROM_CHANNEL if channel == self._channel else STUCK_ON_CHANNEL))
        self._last_channel = channel

    def counts(self) -> tuple[int, int, int, int]:
        stats, first = self._espnow.stats(), self._first_stats
        return self._unsent, self._refused, stats[2] - first[2], stats[4] - first[4]

    def mac_of(self, node: int) -> bytearray | None:
        """The next call overwrites it."""
        if 6 * node >= len(self.macs):
            return None
        copy(self._mac, 0, self.macs, 6 * node, 6 * node + 6)
        return self._mac

    def receive(self) -> bytearray | None:
        """The next frame, if there is one."""
        heard = self.heard
        try:
            if self.is_on and self._espnow.recvinto(heard, 0):
                if self._ccm is not None:
                    self._ccm.apply(heard[1], True)
                return heard[1]  # type: ignore[no-any-return]
        except ValueError:
            self._restart(RING_OUT_OF_STEP)
        except OSError:  # It has only this one cause. Naming the error would put this call's frame on the heap.
            self._restart(_NOT_INIT)
        return None

    def send(self, receiver: int, frame: Frame) -> None:
        queue, at = self._queue, self.queue_end
        if at + 3 + len(frame) > _QUEUE_BYTES or not 0 < len(frame) <= FRAME_BYTES_MAX:
            self._unsent = after(self._unsent)
        else:
            queue[at], queue[at + 1], queue[at + 2] = len(frame), receiver & 255, receiver >> 8
            self.queue_end, self.is_busy = copy(queue, at + 3, frame, 0, len(frame)), True

    def transmit(self) -> bool:
        """Hand the next frame over if the last has gone, and return whether it did."""
        if self._sent_at >= 0:
            self._await_completion()
        if self._sent_at >= 0 or not self.queue_end:
            self.is_busy = self._sent_at >= 0
            return False
        queue = self._queue
        try:
            self._send(queue[1] | queue[2] << 8, queue[0])
        except OSError as error:
            self._refused = after(self._refused)
            self._escalate(error.errno)
        self.queue_end = copy(queue, 0, queue, 3 + queue[0], self.queue_end)
        return True

    def _await_completion(self) -> None:
        for event in self._poller.ipoll(0):
            if event[1] & select.POLLOUT:
                self._sent_at, self._restarts = -1, 0
        if self._sent_at >= 0 and ticks_diff(ticks_ms(), self._sent_at) > _COMPLETION_MS:
            self._escalate(NO_COMPLETION)

    def _send(self, receiver: int, size: int) -> None:
        address = _BROADCAST if receiver == EVERYONE else self._peer(receiver)
        if address is None:
            self._unsent = after(self._unsent)
            return
        if size not in self._views:
            if self._queue[3 + KIND_AT] == HELLO.kind:  # As in sealer.py.
                self._views.clear()
            self._views[size] = memoryview(self._queue)[3 : 3 + size]
        frame = self._views[size]
        if self.on_sent:
            self.on_sent(frame)
        if self._ccm is not None:
            self._ccm.apply(frame, False)
        self._espnow.send(address, frame, False)
        self._sent_at = ticks_ms()

    def _peer(self, receiver: int) -> Frame | None:
        """The oldest peer makes way for a new one, which is safe while no frame is in flight."""
        if receiver not in self._peers and self.mac_of(receiver):
            if len(self._peers) == _UNICAST_PEERS:
                self._espnow.del_peer(self.mac_of(self._peers.pop(0)))
            self._espnow.add_peer(self.mac_of(receiver))
            self._peers.append(receiver)
        return self.mac_of(receiver)

    def _escalate(self, error: "Any") -> None:
        self._restarts += 1
        if self._restarts > _RESTARTS_MAX:
            raise RuntimeError("restarting the radio did not cure error %s" % error)
        self._restart(error)

    def _restart(self, error: "Any") -> None:
        if self.on_restart:
            self.on_restart(error if isinstance(error, int) else -1)
        self.switch_on()
