"""The program of a deployment's boards: those parts of the firmware that its nodes use, linked into one module."""

import ast
from collections.abc import Mapping, Sequence
from functools import cache

from hubbub_host.boards import shrink
from hubbub_host.boards.firmware import foreign_attributes, sources_to_link
from hubbub_host.boards.link import link
from hubbub_host.boards.parsing import kept_on_disk
from hubbub_host.boards.prune import Exports
from hubbub_host.boards.slim import aliases_of_attributes, names_in
from hubbub_host.fleets.memory import modules_named_in
from hubbub_node.core.port import Config
from hubbub_node.links.discovery import BEACON_MS_PER_NODE_HEARD

PROGRAM = "/hubbub_field/program.py"
# These stay modules of their own: one under the names that users know, and those that only a crash calls for.
_USER = "/hubbub_node/user.py"
_AFTER_A_CRASH = ("/hubbub_board/crash.py", "/hubbub_board/recovery.py")
# The modules that the program stands for, with what main.py, `collect` and a user's algorithm take from them.
_DRIVER, _BRIDGE = "hubbub_board.deployed", "hubbub_node.user_bridge"
_GLOBALS = (f"{_DRIVER}:DeployedDriver", f"{_DRIVER}:stopped", "hubbub_board.loop:serve", f"{_BRIDGE}:maker")
_OTHERS_ATTRIBUTES = {"on_row"}  # Of a user's algorithm.


def program_for(configs: Sequence[Config], has_own_algorithm: bool) -> str:
    config = configs[0]
    is_sensed = "columns" in config["source"]
    is_used = {
        "hubbub_board.sensors": is_sensed,
        "hubbub_node.field.sensor": is_sensed,
        "hubbub_node.field.recall": is_sensed and config["source"]["feed"] == "all",
        "hubbub_node.field.stored_rows": not is_sensed,
        "hubbub_node.field.state": config["deployed"]["windows_ms"],
        "hubbub_node.field.windows": config["field"]["sleep"],
        "hubbub_node.links.crowding": any(each["nodes"] > each["neighbours_max"] + 1 for each in configs),
        "hubbub_node.links.pacing": BEACON_MS_PER_NODE_HEARD * config["nodes"] > config["beacon_ms"],
        "hubbub_board.outputs": any("outputs" in each for each in configs),
        "hubbub_board.light": "announce_ms" in config,
        "hubbub_node.outputs.agreement": "announce_ms" in config,
        "hubbub_node.maths.floats": has_own_algorithm,
        "hubbub_node.core.cmac": not config.get("encrypt"),
    }
    unused = [module for module in is_used if not is_used[module]]
    return _program(sources_to_link(), program_aliases(), sorted(modules_named_in(configs)), unused, has_own_algorithm)


@kept_on_disk
def _program(
    firmware: Mapping[str, bytes], aliases: dict[str, str], named: list[str], unused: list[str], has_own_algorithm: bool
) -> str:
    sources = {path: source for path, source in firmware.items() if path not in (_USER, *_AFTER_A_CRASH)}
    stands_for = [_DRIVER, *[_BRIDGE] * has_own_algorithm]
    attributes = _attributes_in(firmware, *_AFTER_A_CRASH, *[_USER] * has_own_algorithm)
    exports = Exports(_GLOBALS, attributes | {"step"})  # The rig counts the instructions of each step.
    text = shrink.shrunk(link(sources, [*stands_for, *named], unused), exports, aliases, "_start")
    return text + "".join(f"sys.modules[{module!r}] = sys.modules[__name__]\n" for module in stands_for)


@cache
def program_aliases() -> dict[str, str]:
    """The short names under which the program knows the firmware's attributes."""
    return _aliases(sources_to_link(), foreign_attributes())


@kept_on_disk
def _aliases(firmware: Mapping[str, bytes], foreign: list[str]) -> dict[str, str]:
    trees = {path: ast.parse(source) for path, source in firmware.items()}
    kept = {*foreign, *_attributes_in(firmware, *_AFTER_A_CRASH), *names_in(trees[_USER]), *_OTHERS_ATTRIBUTES}
    return aliases_of_attributes(trees, kept)


def _attributes_in(firmware: Mapping[str, bytes], *paths: str) -> set[str]:
    trees = (ast.parse(firmware[path]) for path in paths)
    return {node.attr for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Attribute)}


def in_source_terms(traceback: str, program: str) -> str:
    """Give each of the program's frames as its place in the firmware's source."""
    return shrink.in_source_terms(traceback, program, PROGRAM[1:])
