"""The desk driver and the modules that it always loads, linked into one, which spares a board's heap.

It is installed as desk.py, and stands for those modules to the algorithms and to all else that is imported later.
"""

import ast
from collections.abc import Iterable, Mapping

from hubbub_host.boards import shrink
from hubbub_host.boards.firmware import ONLY_LINKED, firmware_sources
from hubbub_host.boards.link import bound_by, link, what_runs
from hubbub_host.boards.parsing import kept_on_disk
from hubbub_host.boards.prune import Exports
from hubbub_host.boards.slim import module_of, names_in, names_in_strings

_DESK = "/hubbub_board/desk.py"
# A file takes 4 KB of flash from a deployment's log, and nothing loads these without the program.
_ONLY_WITHIN = tuple(f"/hubbub_board/{name}.py" for name in ("line", "links", "loop", "protocol"))
_MEASURED_BY = {"step"}  # What only the tools call.


def as_installed(sources: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files that a board gets of the slimmed firmware."""
    installed = {path: source for path, source in sources.items() if not path.endswith(ONLY_LINKED)}
    if _DESK in installed:
        installed[_DESK] = _program(installed).encode()
    return {path: source for path, source in installed.items() if path not in _ONLY_WITHIN}


def in_source_terms(traceback: str) -> str:
    """Give each of the program's frames as its place in the firmware's source."""
    program = as_installed(firmware_sources())[_DESK].decode()
    return shrink.in_source_terms(traceback, program, _DESK[1:].replace(".py", ".mpy"))


@kept_on_disk
def _program(files: dict[str, bytes]) -> str:
    trees = {module_of(path): ast.parse(source) for path, source in files.items()}
    inside = _imported_with(module_of(_DESK), trees)
    outside = [tree for module, tree in trees.items() if module not in inside]
    stands_for = sorted(inside & set().union(*(_imports(ast.walk(tree)) for tree in outside)))
    # Slimming gave one letter to each global that only its own module knows.
    names = ((module, name) for module in stands_for for each in trees[module].body for name in bound_by(each))
    exported = [f"{module}:{name}" for module, name in names if len(name) > 1 and name[0] != "_"]
    attributes = _MEASURED_BY.union(*map(names_in, outside), *map(names_in_strings, outside))
    modules = link(
        {path: source for path, source in files.items() if module_of(path) in inside}, [module_of(_DESK)], ()
    )
    text = shrink.shrunk(modules, Exports(exported, attributes), {}, None)
    return text + "".join(f"sys.modules[{module!r}] = sys.modules[__name__]\n" for module in stands_for)


def _imported_with(module: str, trees: Mapping[str, ast.Module]) -> set[str]:
    found, waiting = set(), [module]
    for each in waiting:
        if each in trees and each not in found:
            found.add(each)
            waiting += _imports(what_runs(trees[each]).body)
    return found


def _imports(nodes: Iterable[ast.AST]) -> set[str]:
    """Every name that may be an imported module's."""
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    inner = {f"{node.module}.{alias.name}" for node in imports for alias in node.names}
    return inner | {str(node.module) for node in imports}
