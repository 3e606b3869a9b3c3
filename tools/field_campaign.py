"""Seeded faults, in any order, on deployed virtual boards: `python tools/field_campaign.py [--seeds N] [--first S]`.

Each board's sensor counts its readings in NVS and returns the count, so the collected run shows just which were lost.
A seed fixes the faults and their delays. Boards keep real time, so it does not fix the instruction that a fault meets.
"""

import argparse
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from random import Random

from hubbub_host.boards.repl import WATCHDOG_MS
from hubbub_host.boards.sleepers import FOLDER_VARIABLE
from hubbub_host.field.roster import Deployment
from hubbub_host.fleets.desk.opening import flashed_image
from hubbub_host.virtual.boards import VirtualBoard, VirtualBoards

RUN_ON_S = 90  # After its host has died.
UNFLUSHED_MAX = 6  # Four samples in `flush_s`, one that is being taken, and one for a clock that has caught up.
FAULTS = ("power cut", "reset", "panic", "silent sensor", "killed collect", "killed blink", "pulled cable")
SCENARIO = """
[network]
nodes = {nodes}
[sensor]
file = "counter.py"
every_ms = 250
ranges = {{ count = [0, 10000] }}
[field]
flush_s = 1
"""
SENSOR = """
import esp32, machine

def read():
    machine.ADC(34).read_uv()
    store = esp32.NVS("sensor")
    try:
        count = store.get_i32("count") + 1
    except OSError:
        count = 1
    store.set_i32("count", count)
    store.commit()
    return count
"""


def readings(board: VirtualBoard) -> int:
    return int(board.status()["nvs"].get("sensor/count", 0))


def is_halted(board: VirtualBoard) -> bool:
    return bool(board.status()["watchdog_ms"] == WATCHDOG_MS)


def holds_key(board: VirtualBoard, key: str) -> bool:
    """Whether either half of it is anywhere in the file system's partition or in NVS, in binary or hexadecimal."""
    flash = board.flash_image()
    for blob in board.status()["nvs"].values():
        flash += bytes.fromhex(blob) if isinstance(blob, str) else b""
    return any(form in flash for half in (key[:16], key[16:]) for form in (half.encode(), bytes.fromhex(half)))


class Campaign:
    """With `hurries`, a halted board's watchdog expires at once, and not after its minute."""

    def __init__(self, seed: int, boards: VirtualBoards, folder: Path, hurries: bool = False) -> None:
        self.rng, self.boards, self.folder, self.hurries = Random(seed), boards, folder, hurries
        self.faults: Counter[str] = Counter()
        self.halted_s = 0.0  # The longest from a host's death until all boards took samples again.
        self.lost = self.kept = 0
        self._may_lose: dict[str, set[int]] = {board.mac: set() for board in boards}
        self._resets = Counter({board.mac: board.status()["boots"] for board in boards})  # Those that have a cause.
        self._silent: set[str] = set()
        (folder / "field.toml").write_text(SCENARIO.format(nodes=len(boards)))
        (folder / "counter.py").write_text(SENSOR)

    def run(self, faults: list[str]) -> None:
        """Raises AssertionError if a board does not run on, resets by itself, loses too much or keeps the key."""
        self._kill("killed deploy", ["deploy", "field.toml"], 4)
        self._finish("deploy", "field.toml")
        tried = {board.mac: readings(board) for board in self.boards}  # Up to here, by deploy's own trials too.
        for fault in faults:
            time.sleep(self.rng.uniform(0, 2))
            self._apply(fault, self.rng.choice([*self.boards]))
        for board in self.boards:
            board.set(adc_uv={})
        self._silent.clear()
        self._await_samples()
        taken = {board.mac: readings(board) for board in self.boards}
        self._await_samples(12)  # A run ends at its last estimate.
        for board in self.boards:
            assert board.status()["boots"] <= self._resets[board.mac], f"{board.mac} has reset by itself"
        erase = ["collect", "--erase", "--whole", "--no-report", "--out", "run"]
        self._kill("killed erase", erase, 6)
        self._finish(*erase)
        self._check(tried, taken)

    def _apply(self, fault: str, board: VirtualBoard) -> None:
        if fault == "killed collect":
            self._kill(fault, ["collect", "--no-report", "--out", "run"], 2)
        elif fault == "killed blink":
            self._kill(fault, ["deploy", "field.toml", "--blink", "all"], 3)
        elif fault == "pulled cable":
            self._kill(fault, ["collect", "--no-report", "--out", "run"], 1, board)
        elif fault == "silent sensor":
            self.faults[fault] += 1
            self._silent ^= {board.mac}
            board.set(adc_uv={34: None} if board.mac in self._silent else {})
        else:
            self.faults[fault] += 1
            before = readings(board)
            {"power cut": board.cut_power, "reset": board.press_reset, "panic": board.panic}[fault]()
            self._may_lose[board.mac] |= set(range(before - UNFLUSHED_MAX + 1, readings(board) + 1))
            self._resets[board.mac] += 1 + (fault == "panic")  # After panics it backs off, and resets to try again.
            if fault == "power cut":
                time.sleep(self.rng.uniform(0, 1))
                board.restore_power()

    def _kill(self, fault: str, arguments: list[str], within_s: float, pulled: VirtualBoard | None = None) -> None:
        """Some time after the command has halted a board, kill it, or pull that board's cable."""
        self.faults[fault] += 1
        delay_s, how = self.rng.uniform(0, within_s), self.rng.choice([signal.SIGHUP, signal.SIGKILL])
        with self._command(*arguments) as host:
            self._wait(lambda: host.poll() is not None or any(map(is_halted, [pulled] if pulled else self.boards)), 300)
            time.sleep(delay_s)
            if pulled:
                pulled.unplug(battery=True)
            else:
                host.send_signal(how)
            died_s = time.monotonic()
            host.communicate()
        for board in self.boards:
            self._resets[board.mac] += 1
            if self.hurries and is_halted(board):
                board.expire_watchdog()
        if fault not in ("killed deploy", "killed erase"):
            self._await_samples()
            self.halted_s = max(self.halted_s, time.monotonic() - died_s)
        if pulled:
            pulled.replug()

    def _await_samples(self, count: int = 1) -> None:
        """A board whose sensor is silent need only send."""

        def progress(board: VirtualBoard) -> int:
            return board.status()["frames_sent"] if board.mac in self._silent else readings(board)

        before = {board.mac: progress(board) for board in self.boards}
        self._wait(lambda: all(progress(board) >= before[board.mac] + count for board in self.boards), RUN_ON_S)

    def _check(self, tried: dict[str, int], taken: dict[str, int]) -> None:
        (deployment,) = map(Deployment, (self.folder / "deployments").glob("[!.]*"))
        assert deployment.is_over
        with closing(sqlite3.connect(self.folder / "run" / "run.sqlite")) as db:
            samples = db.execute("SELECT node, round(c1) FROM sensed").fetchall()
        for board in self.boards:
            (node,) = {entry.node for entry in deployment.roster.boards if entry.mac == board.mac and entry.is_loaded}
            kept = [count for sampler, count in samples if sampler == node]
            assert len(kept) == len(set(kept)), f"{board.mac} has a sample twice"
            lost = set(range(tried[board.mac] + 1, taken[board.mac] + 1)) - set(kept)
            assert lost <= self._may_lose[board.mac], f"{board.mac} lost {sorted(lost - self._may_lose[board.mac])}"
            assert not holds_key(board, deployment.secrets["key"]), f"{board.mac} still holds the key"
            self.lost, self.kept = self.lost + len(lost), self.kept + len(kept)

    def _command(self, *arguments: str) -> "subprocess.Popen[str]":
        ports = [word for port in self.boards.ports for word in ("--port", port)]
        return subprocess.Popen(
            [sys.executable, "-c", "from hubbub_host.cli.main import main; main()", *arguments, *ports],
            cwd=self.folder,
            env=os.environ | {FOLDER_VARIABLE: str(self.folder / "deployments")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def _finish(self, *arguments: str) -> None:
        with self._command(*arguments) as host:
            output = host.communicate()[0]
        assert host.returncode == 0, output

    def _wait(self, is_so: Callable[[], bool], most_s: float) -> None:
        deadline = time.monotonic() + most_s
        while not is_so():
            assert time.monotonic() < deadline, f"Waited {most_s} s: {[board.status() for board in self.boards]}"
            time.sleep(0.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--first", type=int, default=1)
    parser.add_argument("--faults", type=int, default=10, help="For each seed, beside a killed deploy and erase.")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--hurry", action="store_true", help="Do not wait a minute for each watchdog.")
    options, image = parser.parse_args(), flashed_image()

    def run(seed: int) -> Campaign | None:
        faults = Random(seed).choices(FAULTS, [3, 3, 1, 3, 1, 0.5, 0.5], k=options.faults)
        with VirtualBoards(3, flash_image=image) as boards, tempfile.TemporaryDirectory() as folder:
            campaign = Campaign(seed, boards, Path(folder), options.hurry)
            try:
                campaign.run(faults)
            except AssertionError as error:
                print(f"Seed {seed} FAILED after {dict(campaign.faults)}: {error!r}", flush=True)
                return None
        print(f"Seed {seed}: kept {campaign.kept}, lost {campaign.lost}, halted {campaign.halted_s:.0f} s", flush=True)
        return campaign

    with ThreadPoolExecutor(options.jobs) as pool:
        passed = [*filter(None, pool.map(run, range(options.first, options.first + options.seeds)))]
    print(f"{len(passed)} of {options.seeds} seeds passed: {dict(sum((each.faults for each in passed), Counter()))}")
    sys.exit(len(passed) < options.seeds)


if __name__ == "__main__":
    main()
