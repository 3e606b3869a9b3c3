"""What the whole firmware costs in RISC-V instructions, counted on the rig: `python tools/instructions.py [NAME...]`.

The frames that one node of board_heap.py's room heard are encrypted and played to the desk driver and to the deployed
driver. docs/evidence.md says what is counted. Instructions are not cycles: a chip also waits for its flash cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import AESCCM

from board_heap import MACS, commands, recording, room
from hubbub_host.base.arrays import Ints
from hubbub_host.base.errors import HubbubError
from hubbub_host.boards.compile import board_files
from hubbub_host.field.package import Package
from hubbub_host.field.program import PROGRAM, program_aliases, program_for
from hubbub_host.fleets.desk.setup import BoardSetup, config_json, users_files
from hubbub_host.planning.algorithms import known_algorithms
from hubbub_host.planning.plan import Plan
from node_cost import SCRIPTS, compile_firmware, micropython
from rig import build

DURATION_S = 120
FRAMES_MAX = 3000
DRIVERS = ("desk", "deployed", "logging inputs")  # A deployed board does that for a while after each boot.
WEEK_S = 7 * 86_400


def counts(firmware: Path, plan: Plan, heard: list[tuple[float, bytes]], driver: str) -> dict[str, int]:
    """All the `work` for each frame heard; and the median pass with a `frame`, the `idle` and the `longest` pass."""
    setup = BoardSetup(plan, MACS)
    frames = [(time_s, encrypted(frame, setup)) for time_s, frame in heard[:FRAMES_MAX]]
    files = {"frames": recording(frames, setup.run), "commands": b""}
    files |= (
        {path[1:]: content for path, content in users_files(plan, "", rig_mpy()).items()} if plan.outputs_file else {}
    )
    if driver == "desk":
        files["commands"] = commands(plan, setup)
    else:
        files |= _deployed_files(plan, setup, driver == "logging inputs")
    result, passes = play("count_driver.py", firmware, files, len(frames), driver)
    spent, has_frame = passes.T
    work, frame = spent.sum() / len(frames), np.median(spent[has_frame == 1])
    return result | {"work": round(work), "frame": round(frame), "longest": int(spent.max())}


def play(script: str, firmware: Path, files: dict[str, bytes], count: int, driver: str) -> tuple[dict[str, int], Ints]:
    """Run a script of tools/micropython on the rig. Return its totals, and the rows of numbers before them."""
    aliases = {} if driver == "desk" else program_aliases()
    names = ("step", "running", "deadlines", "radio", "heard", "node", "counts")
    files = files | {"names": json.dumps({name: aliases.get(name, name) for name in names}).encode()}
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        arguments = [SCRIPTS / script, firmware, f"{folder}/commands", f"{folder}/frames", count]
        command = [build.micropython("rv32imc"), "-X", "heapsize=160K", *arguments, driver, folder]
        environment = os.environ | {"QEMU_PLUGIN": str(build.counter())}
        output = subprocess.check_output([*map(str, command)], env=environment, timeout=600)
    *lines, last = output.splitlines()
    result: dict[str, int] = json.loads(last)
    if result["rejected"] or not result["sent"]:
        raise HubbubError(driver, "The driver rejected frames or sent none.", "Mend the stand-ins.")
    return result, np.loadtxt(lines, dtype=np.int64)


def rig_firmware(folder: Path) -> Path:
    return compile_firmware(folder, build.micropython("rv32imc"))


def rig_mpy() -> int:
    return int(
        micropython("-c", "import sys; print(sys.implementation._mpy)", interpreter=build.micropython("rv32imc"))
    )


def encrypted(frame: bytes, setup: BoardSetup) -> bytes:
    nonce = frame[1:2] + setup.run.to_bytes(2, "little") + frame[4:14]
    return b"\xb2" + nonce + AESCCM(bytes.fromhex(setup.key), 4).encrypt(nonce, frame[14:-4], None)


def _deployed_files(plan: Plan, setup: BoardSetup, logs_inputs: bool) -> dict[str, bytes]:
    """As for a deployment of a week."""
    package, keys = Package(replace(plan, problem=replace(plan.problem, duration_s=WEEK_S))), plan.scenario.keys.boards
    board: dict[str, Any] = {"identity": ["", 0], "announces": False, "channel": 1, "usb": ()}
    config = package.plan.configs[0] | keys.protection | {"key": setup.key, "run": setup.run}
    config["nodes"] = len(plan.configs)  # The recording was made without spare numbers.
    config["board"] = board | {"tx_power_dbm": None, "pin": None}
    config["deployed"]["boots_bytes"] = config["deployed"]["limit_bytes"] * logs_inputs
    (program,) = board_files({PROGRAM: program_for([config], False).encode()}, rig_mpy()).values()
    return {"config.json": config_json(config), "rows": package.rows_file(0), "program.mpy": program}


def work_in_step(firmware: Path, plan: Plan) -> int:
    """All the work on a desk, for each frame heard, when the node gets the emulated one's inputs in their order.

    A recording does not answer. So with its own timers, a node may offer a token that nobody confirms, again and again.
    """
    from node_work import count_work  # It imports this module.

    work = count_work(firmware, plan.scenario.keys.model_dump(exclude_unset=True))
    return round(work.instructions.sum() / sum(item.startswith("frame") for item in work.items))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="an algorithm; by default, all")
    parser.add_argument("--weights", type=int, help="of a fit; by default 10, and 5 for token-rls")
    arguments = parser.parse_args()
    print("| algorithm | driver | all work | median frame | idle pass | longest pass |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        firmware = rig_firmware(Path(folder))
        for name in arguments.names or known_algorithms():
            plan, heard = room({"name": name}, DURATION_S, arguments.weights)
            for driver in DRIVERS:
                result = counts(firmware, plan, heard, driver)
                cells = (f"{round(result[key], -2):,}" for key in ("work", "frame", "idle", "longest"))
                print(f"| `{name}` | {driver} | {' | '.join(cells)} |", flush=True)
            print(f"| `{name}` | desk, in step | {round(work_in_step(firmware, plan), -2):,} | | | |")


if __name__ == "__main__":
    try:
        main()
    except HubbubError as error:
        sys.exit(str(error))
