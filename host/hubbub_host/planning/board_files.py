"""The user's files that run on a board beside its node: a sensor's, and that of the outputs. Nothing here runs them."""

import ast
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hubbub_host.base.errors import InputError
from hubbub_host.inputs.keys import KeyPlace
from hubbub_host.inputs.paths import one_file
from hubbub_host.inputs.text import read_text
from hubbub_host.scenario.keys import ScenarioKeys
from hubbub_host.scenario.source import Source

SENSOR_MODULE, OUTPUTS_MODULE = "hubbub_sensor", "hubbub_outputs"  # Their names on a board.
FUNCTION = "on_estimate"
PINS_MAX = 32


@dataclass(frozen=True)
class BoardFile:
    path: Path
    source: str
    module: str

    @cached_property
    def tree(self) -> ast.Module:
        try:
            return ast.parse(self.source)
        except SyntaxError as error:
            raise self.error(error.lineno, f"{error.msg}.", "Mend that line.") from None

    @property
    def version(self) -> str:
        return hashlib.sha256(self.source.encode()).hexdigest()[:8]

    def error(self, line: int | None, cause: str, mend: str) -> InputError:
        return InputError(f"{self.path}, line {line}" if line else self.path, cause, mend)

    def binds(self, name: str) -> bool:
        return any(getattr(node, key, None) == name for node in ast.walk(self.tree) for key in ("name", "asname", "id"))

    def check_function(self) -> None:
        mend = f"Write def {FUNCTION}(estimate)."
        if not self.binds(FUNCTION):
            raise self.error(None, f"it has no function {FUNCTION}.", mend)
        for node in self.tree.body:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == FUNCTION:
                given = node.args.posonlyargs + node.args.args
                if len(given) - len(node.args.defaults) > 1 or not (given or node.args.vararg):
                    raise self.error(node.lineno, f"{FUNCTION} has the wrong arguments.", mend)
                if isinstance(node, ast.AsyncFunctionDef) or any(type(each) is ast.Yield for each in ast.walk(node)):
                    raise self.error(node.lineno, f"{FUNCTION} would never run, as it has async or yield.", mend)

    def pins(self) -> dict[str, ast.Call]:
        """The output pins and PWMs, by their variables. Those that a driver is given are the driver's."""
        found: dict[str, ast.Call] = {}
        for name, call in _outputs_in(self.tree):
            if name is None:
                cause = "this pin has no name, so hubbub could not log it or hold it during sleep."
                raise self.error(call.lineno, cause, "Make it at the top of the file, as in fan = Pin(26, Pin.OUT).")
            found[name] = call
        if len(found) > PINS_MAX:
            raise self.error(None, f"it has {len(found)} output pins, but may have {PINS_MAX}.", "Use fewer.")
        return found

    def adc_pins(self) -> Iterator[int]:
        """Those that show without running the file: given to ADC as a number, or as a variable that holds one."""
        numbers = {}
        for node in self.tree.body:
            match node:
                case ast.Assign(
                    [ast.Name(name)], ast.Constant(int(number)) | ast.Call(args=[ast.Constant(int(number)), *_])
                ):
                    numbers[name] = number
        for call in (node for node in ast.walk(self.tree) if isinstance(node, ast.Call) and called(node) == "ADC"):
            match call.args:
                case [ast.Constant(int(number)) | ast.Call(args=[ast.Constant(int(number)), *_]), *_]:
                    yield number
                case [ast.Name(name) | ast.Call(args=[ast.Name(name), *_]), *_] if name in numbers:
                    yield numbers[name]


def called(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _outputs_in(tree: ast.AST, is_global: bool = True) -> Iterator[tuple[str | None, ast.Call]]:
    match tree:
        case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) if len(names) == len(values):
            tree = ast.Module([ast.Assign([name], value) for name, value in zip(names, values, strict=True)], [])
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.Call) and _makes_output(node):
            match tree:
                case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)) if is_global:
                    yield (name if called(node) != "Signal" else None), node
                case ast.Call() | ast.keyword() if not (isinstance(tree, ast.Call) and called(tree) == "Signal"):
                    pass
                case _:
                    yield None, node
        elif not (isinstance(node, ast.FunctionDef) and node.name == "read"):  # A sensor's own pins.
            yield from _outputs_in(node, is_global and not isinstance(node, ast.FunctionDef | ast.ClassDef))


def _makes_output(call: ast.Call) -> bool:
    arguments = (*call.args, *(keyword.value for keyword in call.keywords))
    has_mode = any(isinstance(each, ast.Attribute) and each.attr in ("OUT", "OPEN_DRAIN") for each in arguments)
    return called(call) == "PWM" or (has_mode and called(call) != "init")


def sensor_file(keys: ScenarioKeys, source: Source) -> BoardFile | None:
    if not (keys.sensor and keys.sensor.file):
        return None
    path = one_file(keys.sensor.file, "file", KeyPlace(source.path, "sensor"))
    file = BoardFile(path, read_text(path), SENSOR_MODULE)
    if not file.binds("read"):
        raise file.error(None, "it has no function read.", 'Add one, such as def read(): return {"celsius": 21.5}')
    return file


def outputs_file(keys: ScenarioKeys, source: Source) -> BoardFile | None:
    """The one that the scenario names, or else the sensor's if that has the function."""
    sensors = source.path.parent / keys.sensor.file if keys.sensor and keys.sensor.file else None
    if keys.outputs and keys.outputs.file:
        path = one_file(keys.outputs.file, "file", KeyPlace(source.path, "outputs"))
        is_shared = sensors and sensors.exists() and path.samefile(sensors)
        file = BoardFile(path, read_text(path), SENSOR_MODULE if is_shared else OUTPUTS_MODULE)
    elif sensors and sensors.is_file() and FUNCTION in (text := read_text(sensors)):
        file = BoardFile(sensors, text, SENSOR_MODULE)
        if not file.binds(FUNCTION):
            return None
    else:
        return None
    file.check_function()
    return file
