"""What a node costs on 32-bit MicroPython: its heap, and the time and allocation of a frame.

Each algorithm runs in an emulated room of 33 nodes, so with 32 neighbours. One node's inputs are then played on the
precompiled firmware. Times are this computer's, and only compare one method with another.
"""

import json
import subprocess
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from hubbub_host.boards.compile import board_files
from hubbub_host.boards.firmware import firmware_sources
from hubbub_host.boards.installed import as_installed
from hubbub_host.fleets.emulated import EmulatedFleet
from hubbub_host.fleets.runner import run_plan
from hubbub_host.planning.algorithms import known_algorithms
from hubbub_host.planning.load import check_scenario
from hubbub_host.planning.plan import make_plan
from hubbub_host.scenario.source import Source
from hubbub_host.virtual.interpreters import micropython32
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Port
from recording_node import RecordingNode

SCRIPTS = Path(__file__).parent / "micropython"
WEIGHTS = 10


def micropython(*arguments: object, interpreter: Path | None = None, heap_kb: int = 160) -> str:
    command = [str(interpreter or micropython32()), "-X", f"heapsize={heap_kb}K", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=600).stdout


def compile_firmware(folder: Path, interpreter: Path | None = None, is_linked: bool = True) -> Path:
    """As a board has it. Only if it is not linked does a node run without a driver."""
    mpy = int(micropython("-c", "import sys; print(sys.implementation._mpy)", interpreter=interpreter))
    for path, content in board_files(
        as_installed(firmware_sources()) if is_linked else firmware_sources(), mpy
    ).items():
        (folder / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        (folder / path[1:]).write_bytes(content)
    return folder


def cost_of(
    firmware: Path, algorithm: dict[str, Any], measurements: dict[str, Any], duration_s: float
) -> dict[str, int]:
    """The heap at the end; and the frames, time and allocation in the second half of the inputs."""
    recorded: list[RecordingNode] = []

    def make_node(config: Config, port: Port) -> Node:
        if config["id"]:
            return Node(config, port)
        recorded.append(RecordingNode(config, port))
        return recorded[0]

    tables = {
        "duration_s": duration_s,
        "network": {"kind": "complete", "nodes": 33},
        "measurements": measurements,
        "algorithm": algorithm,
        "log": {"receptions": True},
    }
    with tempfile.TemporaryDirectory() as scratch:
        plan = make_plan(check_scenario(tables, Source(Path(scratch, "room.toml"))))
        run_plan(plan, Path(scratch), lambda plan: nullcontext(EmulatedFleet(plan, make_node)))
        inputs, path = recorded[0].inputs, Path(scratch, "inputs.jsonl")
        path.write_text("".join(json.dumps(entry) + "\n" for entry in inputs))
        cost: dict[str, int] = json.loads(micropython(SCRIPTS / "measure_node.py", firmware, path, len(inputs) // 2))
    return cost


def main() -> None:
    cases: list[dict[str, Any]] = [{"name": name} for name in known_algorithms()]
    cases += [{"name": "rl-gossip", "exchange": "pull"}, {"name": "token-lms", "step": 0.01}]
    print("| algorithm | heap (KB) | µs a frame | bytes allocated a frame |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        firmware = compile_firmware(Path(folder), is_linked=False)
        for algorithm in cases:
            fits = known_algorithms()[algorithm["name"]].question.takes_rows
            count = 5 if algorithm["name"] == "token-rls" else WEIGHTS
            measurements = {"weights": [1.0] * count, "rows": 50} if fits else {"drift": 0.01}
            cost = cost_of(firmware, algorithm, measurements, 300)
            label = ", ".join(value if key == "name" else f"{key} = {value}" for key, value in algorithm.items())
            per_frame = f"{cost['spent_us'] / cost['frames']:.0f} | {cost['allocated_bytes'] / cost['frames']:.2g}"
            print(f"| {label} | {cost['heap_bytes'] / 1024:.1f} | {per_frame} |", flush=True)
        print("\n" + micropython(SCRIPTS / "time_lms.py", firmware), end="")


if __name__ == "__main__":
    main()
