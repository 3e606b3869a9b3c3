"""The firmware as it is installed: modules that are always loaded together are linked into one.

Each module costs about 400 bytes of heap, and each file 4 KB of the flash that a deployment's log needs.
"""

import ast
from collections.abc import Iterable, Mapping

from hubbub_host.boards import shrink
from hubbub_host.boards.firmware import firmware_sources
from hubbub_host.boards.link import bound_by, link, what_runs
from hubbub_host.boards.parsing import kept_on_disk
from hubbub_host.boards.prune import Exports
from hubbub_host.boards.slim import module_of, names_in, names_in_strings

# This one takes in all that it imports, and stands for those modules to whatever is imported later.
_DESK = "/hubbub_board/desk.py"
# Each of these takes in the modules that only it imports.
_HEADS = ("/averaging/average.py", "/links/linked.py", "/links/tokens.py", "/field/layer.py")
# A board runs these only within the desk driver or a deployment's program.
_NO_FILES = (
    *(f"/hubbub_board/{name}.py" for name in ("deployed", "line", "links", "loop")),
    *(f"/field/{name}.py" for name in ("clocks", "flash_log", "input_log", "log_records", "logging_node")),
    *(f"/field/{name}.py" for name in ("recall", "sensor", "state", "stored_rows")),
)
_FOR_TOOLS = {"step"}


def as_installed(sources: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files that a board gets of the slimmed firmware."""
    files = {**sources, **_linked(dict(sources))}
    return {path: source for path, source in files.items() if source is not None and not path.endswith(_NO_FILES)}


def in_source_terms(traceback: str) -> str:
    """Give each frame in a linked module as its place in the firmware's source."""
    for path, program in _linked(dict(firmware_sources())).items():
        traceback = shrink.in_source_terms(traceback, (program or b"").decode(), f"{path[1:-3]}.mpy")
    return traceback


@kept_on_disk
def _linked(sources: dict[str, bytes]) -> dict[str, bytes | None]:
    """The files that change, with None for those that are no longer needed."""
    firmware = _Firmware(sources)
    files: dict[str, bytes | None] = {}
    for head in (module_of(path) for path in sources if path.endswith(_HEADS)):
        inside = firmware.only_imported_by(head)
        if inside != {head}:  # Kernels are checked in their own files.
            files |= {path: None for path, source in firmware.files(inside).items() if b".viper" not in source}
            files[firmware.paths[head]] = firmware.program(head, inside, [])
    if _DESK in sources:
        inside = firmware.imported_with(module_of(_DESK))
        others = (imports for module, imports in firmware.imports.items() if module not in inside)
        files[_DESK] = firmware.program(module_of(_DESK), inside, sorted(inside & set().union(*others)))
    return files


class _Firmware:
    def __init__(self, sources: Mapping[str, bytes]) -> None:
        self._sources = sources
        self.paths = {module_of(path): path for path in sources}
        self._trees = {module: what_runs(ast.parse(sources[path])) for module, path in self.paths.items()}
        self._names = {module: names_in(tree) | names_in_strings(tree) for module, tree in self._trees.items()}
        self.imports = {  # At any time, and by name too.
            module: (_imports(ast.walk(tree)) | self._names[module]) & {*self.paths}
            for module, tree in self._trees.items()
        }

    def files(self, modules: Iterable[str]) -> dict[str, bytes]:
        return {self.paths[module]: self._sources[self.paths[module]] for module in sorted(modules)}

    def imported_with(self, module: str) -> set[str]:
        imports = _imports(self._trees[module].body) & {*self.paths}
        return {module}.union(*map(self.imported_with, imports))

    def only_imported_by(self, head: str) -> set[str]:
        inside = self.imported_with(head)
        while shared := inside & set().union(*(self.imports[each] for each in self.paths.keys() - inside)) - {head}:
            inside -= shared
        return inside

    def program(self, head: str, inside: set[str], stands_for: list[str]) -> bytes:
        # Slimming gave one letter to each global that no outsider knows.
        exported = [f"{head}:{name}" for name in self._globals(head)]
        exported += [f"{module}:{name}" for module in stands_for for name in self._globals(module) if len(name) > 1]
        attributes = _FOR_TOOLS.union(*(names for module, names in self._names.items() if module not in inside))
        text = shrink.shrunk(link(self.files(inside), [head], ()), Exports(exported, attributes), {}, None)
        return (text + "".join(f"sys.modules[{module!r}] = sys.modules[__name__]\n" for module in stands_for)).encode()

    def _globals(self, module: str) -> list[str]:
        return [name for statement in self._trees[module].body for name in bound_by(statement) if name[0] != "_"]


def _imports(nodes: Iterable[ast.AST]) -> set[str]:
    """Every name that may be an imported module's."""
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    inner = {f"{node.module}.{alias.name}" for node in imports for alias in node.names}
    return inner | {str(node.module) for node in imports}
