"""Runs a driver on the rig, with a pass for each recorded frame and each timer, and counts instructions.

It prints a line for each pass, with its count and 1 if it had a frame, and at the end some JSON.
Arguments: those of soak_board.py, the driver ("desk", or else the deployed one), and the folder of its files.
"""

import builtins
import io
import json
import sys
from time import ticks_add, ticks_cpu, ticks_diff

sys.path.append(__file__.rpartition("/")[0])
from soak_board import Bench, frames_path, frames_wanted

IDLE_PASSES = 200
real_open = open
with open(sys.argv[6] + "/names") as names:
    NAMES = json.load(names)
# The busiest stand-ins only return what the Player has left here, which costs about what the chip's C functions do.
ticks, size, readable = [0], [0], [()]


def part(whole: object, *path: str) -> object:
    """An attribute by its name in the source. A deployed board's program has shorter names."""
    for name in path:
        whole = getattr(whole, NAMES[name])
    return whole


class Flash:
    """Stands in for `os` and `open`. It reads the deployed board's files, and forgets what is written."""

    def open(self, path: str, mode: str = "r") -> object:
        if mode[0] != "r":
            return self
        with real_open(sys.argv[6] + path[path.rfind("/") :], "rb") as file:
            return io.BytesIO(file.read())

    def __enter__(self, *_: object) -> "Flash":
        return self

    def write(self, *_: object) -> None:
        pass

    __exit__ = write

    def stat(self, path: str) -> tuple:
        return 0, 0, 0, 0, 0, 0, len(self.open(path).read())


class Player:
    """Works the stand-ins between the driver's passes."""

    def __init__(self, bench: Bench, driver: object) -> None:
        self.bench, self.driver, self.step = bench, driver, part(driver, "step")
        self.recording, self.head = real_open(frames_path, "rb"), bytearray(3)
        self.due_at = self.frames = 0

    def boot(self) -> None:
        bench = self.bench
        while bench.input_at < len(bench.input) or not part(self.driver, "running"):
            bench.ticks += 1
            self.one_pass()
        self.deadlines, self.heard = part(self.driver, "deadlines"), part(self.driver, "radio", "heard")

    def play(self) -> dict:
        bench = self.bench
        self.boot()
        while self.frames < frames_wanted:
            is_counted, has_frame = self.advance(), size[0] > 0
            spent = self.one_pass()
            if is_counted:
                print(spent, int(has_frame))
        for _ in range(IDLE_PASSES):  # The clock stands still, so the work runs out.
            idle = self.one_pass()
        node = part(self.driver, "node") if bench.input else part(self.driver, "node", "node")
        return {"idle": idle, "sent": bench.sent, "rejected": sum(part(node, "counts")[:4])}

    def one_pass(self) -> int:
        step, ticks[0], readable[0] = self.step, self.bench.ticks, Bench.ipoll(self.bench, 0)
        began = ticks_cpu()
        step()
        spent, size[0] = ticks_diff(ticks_cpu(), began), 0
        return spent

    def read_frame(self) -> None:
        head = self.head
        self.recording.readinto(head)
        self.recording.readinto(self.bench.frame, head[0])
        self.due_at = ticks_add(self.bench.ticks, head[1] | head[2] << 8)

    def advance(self) -> bool:
        """Move the clock to the next frame, timer or keep-alive of the host. Return False for the last."""
        bench = self.bench
        if not self.head[0]:
            self.read_frame()
        now, is_timer = self.due_at, False
        for deadline in self.deadlines:
            if deadline >= 0 and ticks_diff(deadline, now) <= 0:
                now, is_timer = deadline, True
        if bench.input and now >> 8 != bench.ticks >> 8:
            bench.ticks, bench.input_at = ticks_add(bench.ticks & -256, 256), bench.last_command_at
            return False
        bench.ticks = now
        if not is_timer:
            bench.size, bench.sender, self.head[0] = self.head[0], bench.frame[4], 0
            size[0] = Bench.recvinto(bench, self.heard, 0)
            self.frames += 1
        return True


def count(player: type) -> None:
    bench = Bench()

    def readinto(byte: bytearray) -> None:
        Bench.readinto(bench, byte)
        readable[0] = Bench.ipoll(bench, 0)

    ticks[0], bench.ticks_ms, bench.recvinto = bench.ticks, lambda: ticks[0], lambda _, __: size[0]
    bench.ipoll, bench.readinto, bench.write = lambda _: readable[0], readinto, lambda _, __=0, ___=0: None
    for name in ("espnow", "network", "machine", "esp32", "select", "time", "sys"):
        sys.modules[name] = bench
    bench.path = sys.path
    bench.RTC, bench.memory = bench.same, lambda *_: b""
    sys.modules["os"] = flash = Flash()
    builtins.open = flash.open
    sys.path.append(sys.argv[6])
    if sys.argv[5] == "desk":
        driver = __import__("hubbub_board.desk").desk.DeskDriver()
    else:
        driver = __import__("program").DeployedDriver()
    bench.written = 1  # So the next poller is the radio's.
    print(json.dumps(player(bench, driver).play()))


if __name__ == "__main__":
    count(Player)
