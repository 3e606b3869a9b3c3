"""The heap of the whole firmware on 32-bit MicroPython: driver, node and algorithm, precompiled, with 32 neighbours.

python tools/board_heap.py [FRAMES]

Each algorithm runs in an emulated room of 33 nodes. What one node heard is then played to the real driver.
"""

import json
import struct
import sys
import tempfile
from pathlib import Path
from typing import Any

from hubbub_board import protocol
from hubbub_host.boards.wire import command, message
from hubbub_host.fleets.desk.setup import BoardSetup, DeskLinks, sample_messages
from hubbub_host.fleets.feeder import Feeder
from hubbub_host.fleets.runner import run_plan
from hubbub_host.planning.algorithms import known_algorithms
from hubbub_host.planning.load import check_scenario
from hubbub_host.planning.plan import Plan, make_plan
from hubbub_host.runlog.log import open_log
from hubbub_host.scenario.source import Source
from node_cost import SCRIPTS, WEIGHTS, compile_firmware, micropython

NODES = 33
MACS = [f"02:00:00:00:00:{node:02x}" for node in range(NODES)]
RECORDED_PERIODS = 40
SOAK_HEAP_KB = 1024  # The last frames run without the collector, and a new basis makes garbage.


def room(
    algorithm: dict[str, Any],
    duration_s: float,
    weights: int | None = None,
    readings: dict[str, Any] | None = None,
    **more: Any,
) -> tuple[Plan, list[tuple[float, bytes]]]:
    """The plan of an emulated room, and the frames that node 0 heard in it, with their times. `more` are tables."""
    fits = known_algorithms()[algorithm["name"]].question.takes_rows
    count = weights or (5 if algorithm["name"] == "token-rls" else WEIGHTS)
    tables = {
        "duration_s": duration_s,
        "network": {"kind": "complete", "nodes": NODES, "delivery": 1.0},
        "measurements": {"weights": [1.0] * count, "rows": 20} if fits else readings or {},
        "algorithm": algorithm,
        "log": {"receptions": True},
    } | more
    with tempfile.TemporaryDirectory() as scratch:
        plan = make_plan(check_scenario(tables, Source(Path(scratch, "room.toml"))))
        run_plan(plan, Path(scratch))
        with open_log(Path(scratch)) as log:
            heard = log.db.execute("SELECT time_s, payload FROM receptions WHERE receiver = 0 ORDER BY 1").fetchall()
    return plan, heard


def soak(firmware: Path, name: str, frames: int) -> dict[str, Any]:
    """What tools/micropython/soak_board.py prints."""
    plan, heard = room({"name": name}, RECORDED_PERIODS / 2)
    setup = BoardSetup(plan, MACS)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "commands").write_bytes(commands(plan, setup))
        (folder / "frames").write_bytes(recording(heard, setup.run))
        arguments = SCRIPTS / "soak_board.py", firmware, folder / "commands", folder / "frames", frames
        output = micropython(*arguments, heap_kb=SOAK_HEAP_KB)
    result: dict[str, Any] = json.loads(output)
    return result


def commands(plan: Plan, setup: BoardSetup) -> bytes:
    stream = setup.config(0) + b"".join(DeskLinks(plan.problem.delivery).messages_to(0))
    stream += message(protocol.PREPARE, b"\1") + b"".join(sample_messages(Feeder(plan).rows_at_boot(0)))
    stream += message(protocol.GO)
    pieces = [stream[at : at + protocol.PIECE_BYTES_MAX] for at in range(0, len(stream), protocol.PIECE_BYTES_MAX)]
    return b"".join(command(1, number, piece) for number, piece in enumerate([b"", *pieces, b""]))


def recording(heard: list[tuple[float, bytes]], run: int) -> bytes:
    """Each frame after its length and the milliseconds since the last."""
    times_ms = [0] + [round(time_s * 1000) for time_s, _ in heard]
    return b"".join(
        struct.pack("<BH2sH", len(frame), times_ms[index + 1] - times_ms[index], frame, run) + frame[4:]
        for index, (_, frame) in enumerate(heard)
    )


def main() -> None:
    frames = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
    print("| algorithm | heap (KB) |\n| --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        firmware = compile_firmware(Path(folder))
        for name in known_algorithms():
            result = soak(firmware, name, frames)
            print(f"| {name} | {max(result['heaps']) / 1024:.1f} |", flush=True)


if __name__ == "__main__":
    main()
