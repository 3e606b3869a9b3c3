"""Runs the whole driver on the least possible stand-ins, plays recorded frames to it again and again, and prints
what its heap held. Arguments: the firmware's folder, a file of commands, a file of frames, the count of frames."""

import builtins
import gc
import json
import os
import sys
import time

firmware, commands_path, frames_path, frames_wanted = sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4])
os.chdir(firmware)  # Each module keeps its path on the heap, so the paths must be a board's.
sys.path.insert(0, "")
TICKS_MASK = (1 << 30) - 1
POLLIN, POLLOUT = 1, 4
CHECKPOINTS = 10


class Index:
    def __getitem__(self, key: slice) -> slice:
        return key


class Bench:
    """Every stand-in at once, and with no allocation once it has been made."""

    MAX_DATA_LEN = 1470
    STA_IF = PM_NONE = 0
    AP_IF = 1
    POLLIN, POLLOUT = POLLIN, POLLOUT
    implementation, modules = sys.implementation, sys.modules

    def __init__(self) -> None:
        self.stdin = self.stdout = self.buffer = self
        self.ticks = TICKS_MASK - 20_000
        self.ring = self._data = None
        self.peers_table = {}
        self.ticks_add, self.ticks_diff = time.ticks_add, time.ticks_diff
        self.ticks_ms, self.sleep_ms = self.ticks_ms, self.sleep_ms  # `from time import` takes no method.
        self.peers = self.sent = self.written = self.size = self.sender = self.input_at = 0
        with open(commands_path, "rb") as file:
            self.input = file.read()
        self.last_command_at = self.input.rfind(b"#")
        self.frame = bytearray(256)
        self.views = [memoryview(self.frame)[:size] for size in range(251)]
        self.macs = [bytes((2, 0, 0, 0, 0, node)) for node in range(33)]
        self.whole = Index()[:]
        self.readable, self.writable = [(self, POLLIN)], [(self, POLLOUT)]
        self.radio_poller = RadioPoller(self)

    def same(self, *_: object, **__: object) -> "Bench":
        return self

    WLAN = NVS = WDT = set_i32 = commit = same

    def ESPNow(self) -> "Bench":
        self._data = [None, bytearray(self.MAX_DATA_LEN)]  # The real module makes this when it is imported.
        return self

    def active(self, _: bool = True) -> bool:
        return True

    def config(self, name: str = "", rxbuf: int = 0, channel: int = 0, pm: int = 0) -> object:
        if rxbuf:
            self.ring = bytearray(rxbuf)  # The real ring is on the heap too.
        return self.macs[0] if name == "mac" else 1

    def ticks_ms(self) -> int:
        return self.ticks

    def sleep_ms(self, _: int) -> None:
        pass

    def feed(self) -> None:
        pass

    def reset_cause(self) -> int:
        return 1

    def get_i32(self, _: str) -> int:
        return 0

    def get_blob(self, *_: object) -> int:
        raise OSError

    def stats(self) -> tuple[int, ...]:
        return 0, 0, 0, 0, 0

    def poll(self) -> object:
        return self.radio_poller if self.written else self

    def register(self, *_: object) -> None:
        pass

    def ipoll(self, _: int) -> object:
        return self.readable if self.input_at < len(self.input) else ()

    def readinto(self, byte: bytearray) -> None:
        byte[0] = self.input[self.input_at]
        self.input_at += 1

    def write(self, _: bytearray, __: int, count: int) -> None:
        self.written = (self.written + count) % (1 << 29) + 1

    def add_peer(self, mac: bytes) -> None:
        self.peers += 1
        assert len(mac) == 6 and self.peers <= 20

    def del_peer(self, _: bytes) -> None:
        self.peers -= 1

    def send(self, _: bytes, __: memoryview, ___: bool) -> None:
        self.sent += 1

    def recvinto(self, heard: list, _: int) -> int:
        size, self.size = self.size, 0
        if size:
            heard[0], heard[2] = self.macs[self.sender], -60
            if heard[0] not in self.peers_table:  # The real module keeps this much of each sender.
                self.peers_table[bytes(bytearray(heard[0]))] = [0, 0]
            heard[1][self.whole] = self.views[size]
        return size


class RadioPoller:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.register = bench.register

    def ipoll(self, _: int) -> object:
        return self.bench.writable


def held() -> int:
    gc.collect()
    return gc.mem_alloc()


def soak() -> None:
    bench, head, heaps = Bench(), bytearray(3), [0] * CHECKPOINTS
    recording = open(frames_path, "rb")  # noqa: SIM115
    for name in ("espnow", "network", "machine", "esp32", "select", "time", "sys"):
        sys.modules[name] = bench
    before = held()
    driver = builtins.__import__("hubbub_board.desk", None, None, ["DeskDriver"]).DeskDriver()
    while bench.input_at < len(bench.input):
        bench.ticks += 1
        driver.step()
    node = driver.node
    ccm = next(part for part in driver.radio.__dict__.values() if type(part).__name__ == "Ccm")
    frame, allocated, wraps = bench.frame, 0, 0
    for count in range(1, frames_wanted + 1):
        if not recording.readinto(head):
            recording.seek(0)
            recording.readinto(head)
        size = head[0]
        recording.readinto(frame, size)
        for index in range(4):  # A fresh sequence number, and so a fresh nonce.
            frame[10 + index] = count >> 8 * index & 255
            frame[size - 4 + index] = 0
        ccm.apply(bench.views[size], False)
        ticks = time.ticks_add(bench.ticks, head[1] | head[2] << 8)
        wraps += ticks < bench.ticks
        if ticks >> 11 != bench.ticks >> 11:
            bench.input_at = bench.last_command_at  # The host is still there.
        bench.ticks, bench.size, bench.sender = ticks, size, frame[4]
        driver.step()
        if count == frames_wanted - 500:
            type(driver).skip_gaps = lambda _: None  # It makes garbage on purpose.
            allocated = held()
            gc.disable()
        if count % (frames_wanted // CHECKPOINTS) == 0:
            if count == frames_wanted:
                allocated = gc.mem_alloc() - allocated
            heaps[count // (frames_wanted // CHECKPOINTS) - 1] = held() - before
    gc.enable()
    result = {"heaps": heaps, "allocated_a_frame": allocated / 500, "wraps": wraps, "sent": bench.sent}
    print(json.dumps(result | {"rejected": sum(node.counts[:4]), "logged": driver.serial_log.taken}))


if __name__ == "__main__":
    soak()
