"""The three-interpreter check: record a run in the emulator, and play each node's inputs on real MicroPython."""

import json
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import hubbub_node
from hubbub_host.run.emulated import EmulatedFleet
from hubbub_node.node import Node
from running import Run

FIRMWARE = str(Path(hubbub_node.__file__).parents[1])
PLAYER = str(Path(__file__).with_name("replay_inputs.py"))


def run_script(interpreter, *arguments):
    options = [] if interpreter == sys.executable else ["-X", "heapsize=16M"]
    done = subprocess.run([interpreter, *options, *map(str, arguments)], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout[-1500:] + done.stderr[-1500:]
    return done.stdout


class RecordingNode(Node):
    """Notes its inputs, and the frames that it really sent."""

    def __init__(self, config, port):
        self.inputs, self.frames = [], []
        super().__init__(config, port)
        self.inputs.append(("boot", (config, self.boot)))
        self.timers[:] = [self._noting(index, callback) for index, callback in enumerate(self.timers)]
        seal = self.sealer.seal
        self.sealer.seal = lambda *parts: self.frames.append(seal(*parts)) or self.frames[-1]

    def _noting(self, index, callback):
        return lambda: (self.inputs.append(("timer", index)), callback())

    def receive(self, frame):
        self.inputs.append(("receive", frame.hex()))
        super().receive(frame)

    def on_sample(self, sample):
        self.inputs.append(("on_sample", list(sample)))
        super().on_sample(sample)

    def start(self):
        self.inputs.append(("start", None))
        super().start()

    def log_estimate(self):
        self.inputs.append(("log_estimate", None))
        super().log_estimate()

    def log_state(self):
        self.inputs.append(("log_state", None))
        super().log_state()


def record(folder, **tables):
    """The run, and a RecordingNode for each boot of each node."""
    nodes = []

    def make_node(config, port):
        nodes.append(RecordingNode(config, port))
        return nodes[-1]

    tables["log"] = tables.get("log", {}) | {"receptions": True}  # Which hands each receiver the bytes.
    return Run(folder, lambda plan: nullcontext(EmulatedFleet(plan, make_node)), **tables), nodes


def assert_same_bytes(folder, micropythons, nodes):
    path = Path(folder) / "inputs.jsonl"
    path.write_text("".join(json.dumps(entry) + "\n" for node in nodes for entry in node.inputs))
    expected = run_script(sys.executable, PLAYER, FIRMWARE, path).splitlines()
    frames = [frame.hex() for node in nodes for frame in node.frames]
    assert frames
    assert [line.split()[2] for line in expected if line.startswith("send")] == frames
    for interpreter in micropythons:
        played = run_script(interpreter, PLAYER, FIRMWARE, path).splitlines()
        for number, (theirs, ours) in enumerate(zip(played, expected, strict=True)):
            assert theirs == ours, f"{interpreter}, output {number}"
