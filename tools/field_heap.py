"""The heap of a deployed board: the real driver and node, precompiled, as one of 20 sleeping nodes in one room.

python tools/field_heap.py           the most that each algorithm holds on the rig's RISC-V, and the same on a desk
python tools/field_heap.py --week    a week of each in 94 KB, on 32-bit MicroPython, in four boots of up to 5 days

The room is rehearsed in the emulator, and what node 0 heard there is played to the board. A gateway that only node 0
hears comes for a while in each boot, so that all statuses pass through the board.
"""

import json
import shutil
import struct
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cryptography.hazmat.primitives.ciphers.aead import AESCCM

from hubbub_board import protocol
from hubbub_host.boards.compile import board_files
from hubbub_host.boards.discovery import Port
from hubbub_host.boards.identity import Identity
from hubbub_host.boards.wire import command, message
from hubbub_host.field.loading import node_files
from hubbub_host.field.package import Package
from hubbub_host.field.rehearsal import Rehearsal
from hubbub_host.field.stopped_board import CONFIG
from hubbub_host.fleets.desk.setup import BoardSetup, DeskLinks, sample_messages, users_files
from hubbub_host.fleets.feeder import Feeder
from hubbub_host.planning.algorithms import known_algorithms
from hubbub_host.planning.load import check_scenario
from hubbub_host.planning.plan import gateway_config, make_plan
from hubbub_host.scenario.source import Source
from hubbub_host.virtual.interpreters import micropython32
from hubbub_sim.field import GatewayStation
from node_cost import SCRIPTS, compile_firmware, micropython
from rig import build

HELD_KB_MAX = 80
FREE_KB = 94
STARTED_MAX = 64  # Of a large network, the rest stay switched off.
STAND_INS_KB = 48  # And each node's MAC. What they leave is filled, which slows the allocator.
DAY_S = 86_400
SECRETS = bytes(range(18)).hex()
SENSOR = "import random\nrandom.seed(1)\ndef read():\n return {name: random.random() for name in %r}\n"


def room(algorithm: dict[str, Any], folder: Path, weights: int = 3, nodes: int = 20) -> dict[str, Any]:
    """A scenario's tables. Each node reads the user's own sensor, and logs frames for a replay in one window."""
    keys = known_algorithms().get(algorithm["name"])
    regressors = [f"u{number}" for number in range(weights - 1)] if keys and keys.question.takes_rows else []
    (folder / "sensor.py").write_text(SENSOR % [*regressors, "value"])
    return {
        "duration_s": 36,
        "network": {"kind": "complete", "nodes": nodes},
        "measurements": {"value": "value"} | ({"regressors": regressors, "intercept": True} if regressors else {}),
        "sensor": {"file": "sensor.py", "every_ms": 8000, "ranges": {name: [0, 1] for name in [*regressors, "value"]}},
        "algorithm": algorithm,
        "sleep": {"every_s": 8, "awake_s": 4},
        "field": {"frames": [[24, 26]]},
    }


class Board:
    """Node 0 of a scenario, in a folder that stands for its flash."""

    def __init__(self, tables: dict[str, Any], folder: Path, interpreter: Path, firmware: Path) -> None:
        plan = make_plan(check_scenario(tables, Source(folder / "room.toml")))
        self.plan, self.package = plan, Package(plan)
        self.rehearsal = rehearsal = Rehearsal(plan, self.package, folder / "deployments")
        # With a random key, frames and so the heap's gaps would differ from run to run.
        (rehearsal.deployment.folder / "key").write_text(SECRETS)
        for config in rehearsal.configs:
            config |= rehearsal.deployment.secrets
        self._interpreter, self._flash = interpreter, shutil.copytree(firmware, folder / "flash")
        mpy = int(micropython("-c", "import sys; print(sys.implementation._mpy)", interpreter=interpreter))
        files = self.files(mpy) | board_files({"/played_board.py": (SCRIPTS / "played_board.py").read_bytes()}, mpy)
        for path, content in files.items():
            (self._flash / path[1:]).parent.mkdir(exist_ok=True)
            (self._flash / path[1:]).write_bytes(content)
        self._cipher = AESCCM(bytes.fromhex(rehearsal.configs[0]["key"]), 4)
        self._boots, self._gateway = 0, gateway_config(rehearsal.configs[0], None)
        emulator, gateway = rehearsal.emulator, self._gateway["id"]
        while len(emulator.stations) <= gateway:  # Those of the spare numbers are never started.
            emulator.stations.append(GatewayStation(emulator, self._gateway, 0, 0))
        emulator.set_delivery(0, gateway, 1)
        emulator.set_delivery(gateway, 0, 1)
        for node in range(1, min(len(plan.configs), STARTED_MAX)):
            emulator.start(node)

    def files(self, mpy: int) -> dict[str, bytes]:
        identity = Identity(Port(""), "", "ESP32", (), mpy, True, True, None, None)
        files = node_files(self.package, self.rehearsal.deployment, 0, identity)
        return {CONFIG: files.pop(f"{CONFIG}.new"), "/commands": b""} | files

    def boot(self, span_s: float, free_kb: int = FREE_KB, probes: int = 0, weighings: int = 100) -> dict[str, Any]:
        """What played_board.py prints. With `probes`, the gateway also asks for a survey."""
        from_ms, span_ms = round(1000 * self.rehearsal.time_s), round(1000 * span_s)
        self._boots += 1
        (self._flash / "frames").write_bytes(self._recording(span_s, probes))
        self._span_ms = from_ms, from_ms + span_ms
        return self.play(free_kb, weighings)

    def play(self, free_kb: int, weighings: int) -> dict[str, Any]:
        """Run the last boot that was recorded."""
        first_ms, last_ms = self._span_ms
        settings = 1024 * free_kb, self._gateway["id"], self._boots, *self._span_ms, (last_ms - first_ms) // weighings
        program = f"import os\nos.chdir('{self._flash}')\nimport played_board\nplayed_board.run(*{settings})"
        heap_kb = free_kb + STAND_INS_KB + len(self.plan.configs) // 16
        output = micropython("-c", program, interpreter=self._interpreter, heap_kb=heap_kb)
        result: dict[str, Any] = json.loads(output)
        return result

    def _recording(self, span_s: float, probes: int) -> bytes:
        emulator, from_s, gateway = self.rehearsal.emulator, self.rehearsal.time_s, self._gateway["id"]
        self._gateway.update(gateway_config(self.rehearsal.configs[0], None, probes, 1000 * self._boots))
        emulator.start(0)
        recording = bytearray()
        for step in range(1, 21):
            emulator.run_until(from_s + span_s * step / 20)
            for time_s, sender, receiver, frame, _ in emulator.receptions:
                if receiver == 0:
                    recording += struct.pack("<BHi", len(frame), sender, round(1000 * time_s))
                    recording += b"\xb2" + frame[1:14] + self._cipher.encrypt(frame[1:14], frame[14:-4], None)
            for done in (emulator.receptions, emulator.channel.sent, emulator.records):
                done.clear()
            if step == 8:
                emulator.start(gateway)
            elif step == 14:
                emulator.stop(gateway)
        return bytes(recording)


class DeskBoard(Board):
    """The same node, set up over the serial line."""

    def files(self, mpy: int) -> dict[str, bytes]:
        plan = self.plan
        macs = [f"02000000{node:04x}" for node in range(len(plan.configs))]
        setup = BoardSetup(plan, macs)
        setup._shared |= self.rehearsal.deployment.secrets
        stream = setup.config(0) + b"".join(DeskLinks(plan.problem.delivery).messages_to(0))
        stream += message(protocol.PREPARE, b"\1") + b"".join(sample_messages(Feeder(plan).rows_at_boot(0)))
        stream += message(protocol.GO)
        pieces = [stream[at : at + protocol.PIECE_BYTES_MAX] for at in range(0, len(stream), protocol.PIECE_BYTES_MAX)]
        commands = [command(1, 0, b""), *(command(1, at % 255 + 1, piece) for at, piece in enumerate(pieces))]
        return users_files(plan, "", mpy) | {"/commands": b"".join(commands)}


def show_held(folder: Path, name: str, interpreter: Path, firmware: Path) -> None:
    cells = []
    for kind in (DeskBoard, Board):
        (own := folder / kind.__name__).mkdir()
        tables = room({"name": name}, own)
        if kind is DeskBoard:
            del tables["sleep"]
        cells.append(kind(tables, own, interpreter, firmware).boot(12 if kind is DeskBoard else 36, 200)["held"] / 1024)
    print(f"| {name} | {cells[0]:.1f} | {cells[1]:.1f} |", flush=True)


def show_week(folder: Path, name: str, interpreter: Path, firmware: Path) -> None:
    tables = room({"name": name}, folder)
    tables |= {"duration_s": 7 * DAY_S, "field": {"frames": [[3 * DAY_S, 3 * DAY_S + 900]]}}
    tables["sleep"] = {"every_s": 300, "awake_s": 1, "drift_ppm": 500}
    tables["sensor"]["every_ms"] = 300_000
    board = Board(tables, folder, interpreter, firmware)
    boots = [board.boot(days * DAY_S, probes=20, weighings=10) for days in (0.25, 0.75, 1, 5)]
    wakes, heard = (sum(boot[key] for boot in boots) for key in ("wakes", "heard"))
    print(f"| {name} | {max(boot['held'] for boot in boots) / 1024:.1f} | {wakes:,} | {heard:,} |", flush=True)


def main() -> None:
    is_week = "--week" in sys.argv
    interpreter = micropython32() if is_week else build.micropython("rv32imc")
    print("| algorithm | held (KB) | wakes | frames heard |" if is_week else "| algorithm | desk (KB) | deployed |")
    with TemporaryDirectory() as firmware:
        compile_firmware(Path(firmware), interpreter)
        for name in [name for name in sys.argv[1:] if name != "--week"] or known_algorithms():
            with TemporaryDirectory() as folder:
                (show_week if is_week else show_held)(Path(folder), name, interpreter, Path(firmware))


if __name__ == "__main__":
    main()
