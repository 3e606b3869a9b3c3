"""One boot of a board, on the least possible stand-ins and on virtual time, with recorded frames.

The present folder is its flash, with this file precompiled, since compiling would leave holes in the heap.
"""

import builtins
import gc
import json
import os
import sys
import time

TICKS_MASK = (1 << 30) - 1
POLLIN, POLLOUT = 1, 4
IDLE_STEP_MS = 8
open_file = open


class Index:
    def __getitem__(self, key: slice) -> slice:
        return key


class Chip:
    """Every stand-in at once. It allocates only what the real modules do."""

    MAX_DATA_LEN = 1470
    STA_IF = PM_NONE = OUT = level = switched = switched_ms = 0
    AP_IF = PWRON_RESET = 1
    SOFT_RESET = 5
    POLLIN, POLLOUT = POLLIN, POLLOUT
    implementation, modules, path = sys.implementation, sys.modules, sys.path

    def __init__(self, nodes: int, boot: int, from_ms: int, to_ms: int, weighs_every_ms: int) -> None:
        self.stdin = self.stdout = self.buffer = self
        self.ticks_add, self.ticks_diff = time.ticks_add, time.ticks_diff
        self.ticks_ms, self.sleep_ms = self.ticks_ms, self.sleep_ms  # `from time import` takes no method.
        self.Pin = self
        self.now_ms, self.to_ms, self.weigh_at_ms, self.weighs_every_ms = from_ms, to_ms, from_ms, weighs_every_ms
        self.boot, self.most_held = boot, 0
        self.wifi, self.espnow = Wifi(), EspNow(self, nodes)
        self.readable, self.ballast, self.input_at = [(self, POLLIN)], None, 0
        self.input = b"".join(pieces_of("/commands"))

    def same(self, *_: object, **__: object) -> "Chip":
        return self

    NVS = WDT = RTC = init = set_i32 = set_blob = erase_key = commit = feed = write = kbd_intr = same

    def value(self, *level: object) -> int:
        if level and bool(level[0]) != self.level:
            self.level, self.switched, self.switched_ms = int(bool(level[0])), self.switched + 1, self.now_ms
        return self.level

    def WLAN(self, interface: int) -> object:
        return self if interface else self.wifi

    active = same

    def ESPNow(self) -> "EspNow":
        self.espnow._data = [None, bytearray(self.MAX_DATA_LEN)]  # The real module makes this when it is imported.
        return self.espnow

    def poll(self) -> "Poller":
        return Poller(self)

    def readinto(self, byte: bytearray) -> None:
        byte[0] = self.input[self.input_at]
        self.input_at += 1

    def memory(self, _: object = None) -> bytes:
        return b""

    def reset_cause(self) -> int:
        return self.PWRON_RESET

    def get_i32(self, key: str) -> int:
        if key != "boot":
            raise OSError
        return self.boot - 1

    def get_blob(self, *_: object) -> int:
        raise OSError

    def print_exception(self, error: Exception, *_: object) -> None:
        sys.print_exception(error)
        raise SystemExit(1)

    def ticks_ms(self) -> int:
        return self.now_ms + TICKS_MASK - 20_000 & TICKS_MASK if self.now_ms < 20_001 else self.now_ms - 20_001

    def sleep_ms(self, _: int) -> None:
        self.lightsleep(max(1, min(self.espnow.next_ms - self.now_ms, IDLE_STEP_MS)))

    def lightsleep(self, duration_ms: int) -> None:
        self.now_ms += duration_ms
        if self.wifi.is_on and self.now_ms >= self.weigh_at_ms:
            self.weigh_at_ms = self.now_ms + self.weighs_every_ms
            self.most_held = max(self.most_held, held())
        if self.now_ms >= self.to_ms:
            raise KeyboardInterrupt  # As `hubbub collect` does.

    def stat(self, path: str) -> tuple[int, ...]:
        return os.stat(path[1:]) if hasattr(os, "stat") else (0,) * 6 + (sum(map(len, pieces_of(path))),)

    def open(self, path: str, mode: str = "r") -> object:
        """The rig cannot write files, so there the log goes nowhere."""
        return open_file(path.lstrip("/"), mode) if mode[0] == "r" or hasattr(os, "stat") else self

    __enter__ = __call__ = same

    def __exit__(self, *_: object) -> None:
        pass


def pieces_of(path: str) -> object:
    with open_file(path[1:], "rb") as file:
        while piece := file.read(256):
            yield piece


class Poller:
    """The serial line has the commands at once, and each frame is sent at once."""

    def __init__(self, chip: Chip) -> None:
        self.chip, self.source = chip, None

    def register(self, source: object, _: int) -> None:
        self.source = source

    def ipoll(self, _: int) -> object:
        chip = self.chip
        if self.source is chip.espnow:
            return chip.espnow.writable
        return chip.readable if chip.input_at < len(chip.input) else ()


class Wifi:
    PM_NONE = 0
    is_on = False
    wakes = 0

    def active(self, on: object = None) -> bool:
        if on is not None:
            self.wakes += on and not self.is_on
            self.is_on = on
        return self.is_on

    def config(self, name: str = "", **_: object) -> object:
        return b"\2\0\0\0\0\0" if name == "mac" else 1


class EspNow:
    """Each recorded frame follows its length, its sender and its time in ms."""

    def __init__(self, chip: Chip, nodes: int) -> None:
        self.chip, self.recording = chip, open_file("frames", "rb")
        self.head, self.frame, self.whole = bytearray(7), bytearray(250), Index()[:]
        self.views = [memoryview(self.frame)[:size] for size in range(251)]
        self.macs = [bytes((2, 0, 0, 0, node >> 8, node & 255)) for node in range(nodes + 1)]
        self.writable, self.peers_table = [(self, POLLOUT)], {}
        self.ring = self._data = None
        self.ring_bytes = self.heard = self.sent = self.next_ms = 0
        self.read_next()

    def read_next(self) -> None:
        head = self.head
        if self.recording.readinto(head):
            self.next_ms = head[3] | head[4] << 8 | head[5] << 16 | head[6] << 24
            self.recording.readinto(self.frame, head[0])
        else:
            self.next_ms = TICKS_MASK

    def config(self, rxbuf: int) -> None:
        self.ring_bytes = rxbuf

    def active(self, on: object = None) -> bool:
        if on is not None:
            self.ring = (self.ring or bytearray(self.ring_bytes)) if on else None
        return self.ring is not None

    def add_peer(self, _: bytes) -> None:
        pass

    del_peer = add_peer

    def send(self, _: bytes, __: memoryview, ___: bool) -> None:
        self.sent += 1

    def stats(self) -> tuple[int, ...]:
        return 0, 0, 0, 0, 0

    def recvinto(self, heard: list, _: int) -> int:
        while self.next_ms < self.chip.now_ms - 2 * IDLE_STEP_MS:  # The radio was off.
            self.read_next()
        if self.next_ms > self.chip.now_ms or not self.chip.wifi.is_on:
            return 0
        heard[0], heard[2] = self.macs[self.head[1] | self.head[2] << 8], -60
        if heard[0] not in self.peers_table:  # The real module keeps this much of each sender.
            self.peers_table[bytes(bytearray(heard[0]))] = [0, 0]
        heard[1][self.whole] = self.views[self.head[0]]
        self.heard += 1
        self.read_next()
        return len(heard[1])


def held() -> int:
    gc.collect()
    return gc.mem_alloc()


def run(free_bytes: int, *settings: int) -> None:
    """Prints the most that the heap held above the prompt's, of which `free_bytes` were free."""
    chip = Chip(*settings)
    for name in ("espnow", "network", "machine", "micropython", "esp32", "select", "time", "sys", "os"):
        sys.modules[name] = chip
    sys.path.append("hubbub_field")
    builtins.open, builtins.print, report = chip.open, chip.same, print
    gc.collect()
    for _ in range((gc.mem_free() - free_bytes) // 16):  # In blocks of the heap, which fill its holes first.
        chip.ballast = (chip.ballast,)
    at_prompt = held()
    try:
        with open_file("main.py") as file:
            exec(file.read(), {})
    except KeyboardInterrupt:
        chip.ballast = None
    radio = chip.espnow
    result = {"held": chip.most_held - at_prompt, "wakes": chip.wifi.wakes, "heard": radio.heard, "sent": radio.sent}
    report(
        json.dumps(
            result | {"senders": len(radio.peers_table), "switched": chip.switched, "switched_ms": chip.switched_ms}
        )
    )
