"""The firmware as it is installed: modules that are always loaded together are linked into one.

Each module costs about 400 bytes of heap, and each file 4 KB of the flash that a deployment's log needs.
"""

import ast
import re
from collections.abc import Iterable, Mapping

from hubbub_host.boards import shrink
from hubbub_host.boards.firmware import MAIN, firmware_sources, foreign_attributes
from hubbub_host.boards.link import bound_by, link, what_runs
from hubbub_host.boards.parsing import kept_on_disk
from hubbub_host.boards.prune import Exports
from hubbub_host.boards.short_names import IN_ROM, short_names
from hubbub_host.boards.slim import is_of_self, module_of, names_in, names_in_strings

# This one takes in all that it imports, and the others then import those names from it.
_DESK = "/hubbub_board/desk.py"
# But these also run without it: on a deployed board, or at the prompt.
_ALONE = (MAIN, "/crash.py", "/recovery.py", "/radiotest.py", "/sensors.py", "/sampler.py", "/user.py")
# Each of these takes in the modules that only it imports.
_HEADS = (
    "/averaging/average.py",
    "/links/linked.py",
    "/links/tokens.py",
    "/field/layer.py",
    "/hubbub_board/outputs.py",
)
# The largest algorithms take copies of the maths, the links and the bases that they share with others.
_WITH_COPIES = ("/token_iag.py", "/token_miso.py", "/token_rls.py", "/token_tracker.py", "/diffusion_admm.py")
# A board runs these only within the desk driver or a deployment's program.
_NO_FILES = (
    *(f"/hubbub_board/{name}.py" for name in ("deployed", "line", "links", "loop")),
    *(f"/core/{name}.py" for name in ("algorithm", "inbox", "node")),
    *(f"/field/{name}.py" for name in ("clocks", "flash_log", "input_log", "log_records", "logging_node")),
    *(f"/field/{name}.py" for name in ("recall", "sensor", "state", "stored_rows")),
)
_FOR_TOOLS = {"Ccm", "apply", "counts", "deadlines", "heard", "is_due", "look_at", "queue_end", "running", "step"}
_FOR_TOOLS |= {"radio", "serial_log", "skip_gaps", "taken"}


def as_installed(sources: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files that a board gets of the slimmed firmware."""
    files = {**sources, **_linked(dict(sources), foreign_attributes())}
    return {path: source for path, source in files.items() if source is not None and not path.endswith(_NO_FILES)}


def in_source_terms(traceback: str) -> str:
    """Give each frame in a linked module as its place in the firmware's source."""
    for path, program in _linked(dict(firmware_sources()), foreign_attributes()).items():
        if program and b'  # File "' in program:
            traceback = shrink.in_source_terms(traceback, program.decode(), f"{path[1:-3]}.mpy")
    return traceback


@kept_on_disk
def _linked(sources: dict[str, bytes], foreign: list[str]) -> dict[str, bytes | None]:
    """The files that change, with None for those that are no longer needed."""
    if _DESK not in sources:
        return {}
    firmware, desk = _Firmware(sources, foreign), module_of(_DESK)
    inside = firmware.imported_with(desk)
    later = firmware.files(firmware.paths.keys() - inside)
    later = {path: source for path, source in later.items() if not path.endswith((*_ALONE, *_NO_FILES))}
    taken_in = "|".join(map(re.escape, inside))
    redirected = {
        path: re.sub(f"from ({taken_in}) import".encode(), f"from {desk} import".encode(), source)
        for path, source in later.items()
    }
    firmware = _Firmware(sources | redirected, foreign)
    # main.py imports `serve` from its own module. Others may have a module itself.
    stands_for = {"hubbub_board.loop"}.union(*(firmware.imports[module_of(path)] for path in later)) & inside - {desk}
    files: dict[str, bytes | None] = {**redirected, _DESK: firmware.program(desk, inside, sorted(stands_for))}
    for head in (module_of(path) for path in sources if path.endswith(_HEADS)):
        if (own := firmware.only_imported_by(head, inside)) != {head}:  # Kernels are checked in their own files.
            files |= {path: None for path, source in firmware.files(own).items() if b".viper" not in source}
            files[firmware.paths[head]] = firmware.program(head, own, [])
    for head in (module_of(path) for path in sources if path.endswith(_WITH_COPIES)):
        files[firmware.paths[head]] = firmware.program(head, firmware.imported_with(head) - inside, [])
    return files


class _Firmware:
    def __init__(self, sources: Mapping[str, bytes], foreign: list[str]) -> None:
        self._sources, self._foreign = sources, foreign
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

    def only_imported_by(self, head: str, elsewhere: set[str]) -> set[str]:
        inside = self.imported_with(head) - elsewhere
        while shared := inside & set().union(*(self.imports[each] for each in self.paths.keys() - inside)) - {head}:
            inside -= shared
        return inside

    def program(self, head: str, inside: set[str], stands_for: list[str]) -> bytes:
        on_a_board = {module for module, path in self.paths.items() if not path.endswith(_NO_FILES)}
        outside = (on_a_board | self.imported_with(module_of(_DESK))) - inside
        known = _FOR_TOOLS.union(*(self._names[module] for module in outside))
        # Slimming gave one letter to each global that only its own module or the algorithms know.
        exported = [f"{head}:{name}" for name in self._globals(head)]
        exported += [
            f"{each}:{name}" for each in sorted(inside) for name in self._globals(each) if name[1:] and name in known
        ]
        modules = link(self.files(inside), [head], ())
        text = shrink.shrunk(modules, Exports(exported, known), self._aliases(inside, known), None)
        return (text + "".join(f"sys.modules[{module!r}] = sys.modules[__name__]\n" for module in stands_for)).encode()

    def _aliases(self, inside: set[str], known: set[str]) -> dict[str, str]:
        """For the attributes that only these modules know."""
        nodes = [node for module in inside for node in ast.walk(self._trees[module])]
        members = (member for node in nodes if isinstance(node, ast.ClassDef) for member in node.body)
        own = {node.attr for node in nodes if is_of_self(node)} | {name for each in members for name in bound_by(each)}
        modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
        own -= {node.attr for node in nodes if type(node) is ast.Attribute and getattr(node.value, "id", "") in modules}
        own = own.difference(known, self._foreign, IN_ROM, *(names_in_strings(self._trees[each]) for each in inside))
        names = sorted(name for name in own if not name.startswith("__"))
        return dict(zip(names, short_names(set().union(*self._names.values())), strict=False))

    def _globals(self, module: str) -> list[str]:
        return [name for statement in self._trees[module].body for name in bound_by(statement) if name[0] != "_"]


def _imports(nodes: Iterable[ast.AST]) -> set[str]:
    """Every name that may be an imported module's."""
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    inner = {f"{node.module}.{alias.name}" for node in imports for alias in node.names}
    return inner | {str(node.module) for node in imports}
