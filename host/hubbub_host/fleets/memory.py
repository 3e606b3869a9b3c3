"""The heap that a plan's nodes would take on boards, worked out without MicroPython.

The drivers' shares were measured. The algorithm's code is judged from its source, and its data from an emulated node.
`python tools/heap_estimates.py` compares the sum with measurements.
"""

import ast
import contextlib
import io
import math
from array import array
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from hubbub_host.base.limits import ROOM_KB
from hubbub_host.fleets.feeder import Feeder
from hubbub_host.planning.board_files import sensor_file
from hubbub_host.planning.plan import Plan
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config
from hubbub_sim.emulator import Emulator, Settings
from hubbub_sim.station import Station

# In bytes. Each pair is for a desk, and for a deployed board, whose linked program is smaller.
_DRIVER = 31_800, 44_900
_FIELD_LAYER = 12_700, 0  # With the relay to a gateway.
_SLEEP = 3100, 3800
_OWN_ALGORITHM = 2400, 8600  # What it derives from keeps its long names.
_FOR_EACH_NODE = 10, 33
_FOR_EACH_DEFINITION = 50, 16
_FOR_EACH_EXPRESSION = 2
_FOR_EACH_NEIGHBOUR = 80  # In ESP-NOW's own table.
_FOR_EACH_LITERAL = 14  # In a list that a user's file writes out. Most of it is needed only while the file loads.
_SENSOR = 4100
_DESK_SENSOR = 1900
_OUTPUTS = 6000, 4000
_LIGHT = 2600, 2100
_FOR_EACH_COLUMN = 240  # Of a sensor.
_FOR_EACH_FACTOR = 5  # In the matrix that turns its columns into a row.
_HEADROOM = 1.15  # For what only the boot needs, for garbage, and for gaps that are too small to use.

_MANY_NODES = 100
_BLOCK = 16
_TRIAL_BEACONS = 20
_TRIAL_ROWS = 20
_TRIAL_NEIGHBOURS = 32


class HeapEstimate:
    """For the node that hears the most others."""

    def __init__(self, plan: Plan) -> None:
        heard = Counter(receiver for (_, receiver), chance in plan.problem.history.best().items() if chance)
        busiest, self._heard = (heard.most_common(1) or [(0, 0)])[0]
        self._plan, self._own = plan, plan.setup.module_source
        named = modules_named_in(plan.configs) | ({"hubbub_node.user_bridge"} if self._own else set())
        self._modules = _imported_by(named) - _imported_by([Node.__module__])
        self._data_bytes = _data_bytes(_tried_node(plan, busiest))

    def held_kb(self, is_deployed: bool) -> float:
        keys, nodes = self._plan.scenario.keys, int(self._plan.configs[0]["nodes"])
        held = _DRIVER[is_deployed] + _FOR_EACH_NODE[is_deployed] * nodes + self._data_bytes
        held += _FOR_EACH_NEIGHBOUR * (self._heard if is_deployed else nodes - 1)  # On a desk, each board hears all.
        held += sum(_code_bytes(_parsed(module), is_deployed) for module in self._modules)
        if keys.sleep:
            held += _FIELD_LAYER[is_deployed] + _SLEEP[is_deployed]
        if keys.sensor and is_deployed:
            columns = self._plan.samples.shape[1]
            held += _SENSOR + columns * (_FOR_EACH_COLUMN + _FOR_EACH_FACTOR * columns)
        held += _DESK_SENSOR * bool(keys.sensor and not is_deployed)
        sensor = sensor_file(keys, self._plan.scenario.source)
        if sensor and not (self._plan.outputs_file and self._plan.outputs_file.path == sensor.path):
            held += _own_code_bytes(sensor.source)
        if any("outputs" in config for config in self._plan.configs):
            held += _OUTPUTS[is_deployed] + _LIGHT[is_deployed] * ("announce_ms" in self._plan.configs[0])
            held += _own_code_bytes(file.source) if (file := self._plan.outputs_file) else 0
        if self._own:
            held += _OWN_ALGORITHM[is_deployed] + _own_code_bytes(self._own)
        return held / 1024

    def needed_kb(self, is_deployed: bool) -> int:
        """What must be free at a board's prompt."""
        return math.ceil(_HEADROOM * self.held_kb(is_deployed))


def require_memory(plan: Plan, is_deployed: bool) -> None:
    needed_kb, room_kb = HeapEstimate(plan).needed_kb(is_deployed), plan.scenario.keys.boards.heap_kb
    if needed_kb <= room_kb:
        return
    if len(plan.configs) > _MANY_NODES:
        key, mend = "network", "Use fewer nodes"
    elif plan.setup.module_source is not None:
        key, mend = "algorithm.name", "Shorten your algorithm or the lists that it keeps"
    else:
        key, mend = "measurements", "Use fewer weights" + " or tokens" * (plan.setup.settings.get("tokens", 1) > 1)
    chips = [chip for chip, kb in ROOM_KB.items() if kb >= needed_kb]
    larger = f"an {', '.join(chips)} or " * bool(chips) + "a board with PSRAM"
    cause = (
        f"a {'deployed ' * is_deployed}node would need about {needed_kb:,} KB of memory, but a board has {room_kb:,}."
    )
    mend += f", or the emulator. For {larger}, set boards.heap_kb = {needed_kb}."
    raise plan.scenario.source.error(key, cause, mend)


def memory_note(plan: Plan) -> str:
    """For a run in the emulator: where it would not fit, or "" if it fits everywhere."""
    if plan.scenario.keys.network.is_in_rounds:
        return ""
    estimate, room_kb = HeapEstimate(plan), plan.scenario.keys.boards.heap_kb
    needs = {"on a desk": estimate.needed_kb(False), "when deployed": estimate.needed_kb(True)}
    over = " and ".join(f"{kb:,} KB {where}" for where, kb in needs.items() if kb > room_kb)
    return over and f"This run would not fit on boards: a node's memory is {room_kb:,} KB, and it needs about {over}."


def modules_named_in(configs: Sequence[Config]) -> set[str]:
    values = (value for config in configs for value in (config["module"], *config["settings"].values()))
    return {value for value in values if isinstance(value, str) and value.startswith("hubbub_node.")}


@cache
def _parsed(module: str) -> ast.Module:
    spec = find_spec(module)
    assert spec and spec.origin
    return ast.parse(Path(spec.origin).read_bytes())


def _imported_by(modules: Iterable[str]) -> set[str]:
    found, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()).startswith("hubbub_node.") and module not in found:
            found.add(module)
            waiting += [str(node.module) for node in _parsed(module).body if isinstance(node, ast.ImportFrom)]
    return found


def _code_bytes(tree: ast.AST, is_linked: bool) -> int:
    expressions, definitions = _code_size(tree)
    return _FOR_EACH_EXPRESSION * expressions + _FOR_EACH_DEFINITION[is_linked] * definitions


@cache
def _code_size(tree: ast.AST) -> tuple[int, int]:
    """The expressions in functions, and the definitions. Kernels become machine code, which is not on the heap."""
    expressions, definitions = 0, 4
    waiting = [(tree, 0)]  # With the number of functions that hold each.
    for node, depth in waiting:
        if isinstance(node, ast.expr):
            expressions += depth
        elif isinstance(node, ast.ClassDef):
            definitions += 4
        elif isinstance(node, ast.FunctionDef):
            definitions += 1
            inner = depth + ("viper" not in ast.unparse(ast.Tuple(node.decorator_list)))
            waiting += [(each, inner if each in node.body else depth) for each in ast.iter_child_nodes(node)]
            continue
        waiting += [(each, depth) for each in ast.iter_child_nodes(node)]
    return expressions, definitions


def _own_code_bytes(source: str) -> int:
    """A user's file is not slimmed, so its names and the texts in its functions count too."""
    tree = ast.parse(source)
    names = {getattr(node, field, None) or "" for node in ast.walk(tree) for field in ("attr", "name", "arg")}
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    inner = (each for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) for each in ast.walk(node))
    constants = {node.value for node in inner if isinstance(node, ast.Constant) and node not in docstrings}
    literals = sum(len(node.elts) for node in ast.walk(tree) if isinstance(node, ast.List | ast.Tuple))
    held = _code_bytes(tree, False) + sum(len(name) + _BLOCK for name in names) + _data_bytes(list(constants))
    return held + _FOR_EACH_LITERAL * literals


def _tried_node(plan: Plan, number: int) -> list[object]:
    """What a node holds. A built-in algorithm makes its tables at once, but a user's must run a while among others."""
    is_own = plan.setup.module_source is not None
    senders = [sender for (sender, to), chance in plan.problem.history.best().items() if to == number and chance]
    group = [number, *senders[: _TRIAL_NEIGHBOURS * is_own]]
    links = {(a, b): 1.0 for other in group[1:] for a, b in ((number, other), (other, number))}
    configs = [
        {key: config[key] for key in config if key not in ("field", "source", "deployed")}
        for config in plan.configs[: max(group) + 1]
    ]
    identity, feeder = {"key": "00" * 16, "run": 0}, Feeder(plan)
    emulator = Emulator([config | identity for config in configs], links, Settings(1, False), feeder.rows_wanted)
    # The run itself will say where a user's algorithm fails.
    with contextlib.suppress(*(Exception, SystemExit) * is_own), contextlib.redirect_stdout(io.StringIO()):
        for member in group:
            node = emulator.start(member)
            for row in plan.samples[plan.problem.node == member][: _TRIAL_ROWS * is_own].tolist():
                node.on_sample(row)
        emulator.run_until(_TRIAL_BEACONS * is_own * configs[0]["beacon_ms"] / 1000)
    tried: Any = emulator.stations[number].node
    if tried is None:
        return []
    held = [value for name, value in vars(tried).items() if name not in ("port", "sealer")]
    if is_own:  # Its classes and its file may hold data too.
        kinds = [kind for kind in type(tried.algorithm.user).__mro__ if kind.__module__ == plan.setup.module]
        attributes = [value for kind in kinds for name, value in vars(kind).items() if not name.startswith("__")]
        files = (value.__globals__ for value in attributes if isinstance(value, FunctionType))
        held += attributes + [value for names in islice(files, 1) for name, value in names.items() if name[:2] != "__"]
    return held


def _data_bytes(root: object) -> int:
    """What an object and all that it holds would take on 32-bit MicroPython."""
    total, waiting, seen = 0, [root], set()
    while waiting:
        value, size = waiting.pop(), 0
        if value is None or (isinstance(value, int) and abs(value) < 1 << 30) or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, Node | Station | type | ModuleType | FunctionType):
            continue
        if isinstance(value, str | bytes | bytearray):
            size = len(value)
        elif isinstance(value, array):
            size = len(value) * value.itemsize
        elif isinstance(value, int):
            size = value.bit_length() // 8
        elif isinstance(value, list | tuple | set | deque):
            waiting += value
            size = 4 * len(value) - 8 * isinstance(value, tuple)
        elif isinstance(value, dict):
            waiting += [*value.values(), *(key for key in value if not isinstance(key, str))]
            size = 9 * len(value)
        elif hasattr(value, "__dict__") and not callable(value):
            waiting += vars(value).values()
            size = 9 * len(vars(value))
        total += _BLOCK + -size // _BLOCK * -_BLOCK
    return total
