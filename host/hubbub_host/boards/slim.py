"""Taking out of the firmware what only costs a board memory. Each line keeps its number, for tracebacks.

MicroPython keeps every distinct name, and each module's imports, on the heap, and folds a constant only within the
module that declares it. So constants are written out, statements marked "# Host only." and imports that nothing needs
any more are dropped, and names that no outsider uses are drawn from one small stock.
"""

import ast
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from string import ascii_letters
from typing import TypeGuard

from hubbub_host.boards.parsing import kept_on_disk
from hubbub_host.boards.short_names import short_names
from hubbub_node.core.layout import Layout

Edit = tuple[int, int, int, int, str]  # First line and column, last line and column, and the new text.
_MARK = b"# Host only."
_ON_A_BOARD = {"TYPE_CHECKING": False, "ON_MICROPYTHON": True}
_KNOWN_TO_THE_COMPILER = {"micropython", "const"}
_BOUND = {"abs", "isinstance", "len", "max", "min"}
# Users' algorithms import these, so their constants stay declared and their arguments keep their names.
_PUBLIC = {"hubbub_node.user"}
# Neither the host nor a user's algorithm knows the names within these.
_INNER = ("hubbub_node.links.", "hubbub_node.algorithms.")


@kept_on_disk
def slim(sources: Mapping[str, bytes], shortens_attributes: bool = True) -> dict[str, bytes]:
    """`sources` is by path on the board."""
    sources = {path: _without_host_only(source) for path, source in sources.items()}
    modules = {path: module_of(path) for path in sources}
    trees = {modules[path]: ast.parse(source) for path, source in sources.items()}
    constants = {module: _constants_in(tree) for module, tree in trees.items()}
    aliases = _aliases_of_inner_attributes(trees) if shortens_attributes else {}
    globals_ = _aliases_of_globals(trees, constants) if shortens_attributes else {}
    keywords = {node.arg for tree in trees.values() for node in ast.walk(tree) if isinstance(node, ast.keyword)}
    handlers = {node.name for tree in trees.values() for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    slimmed = {}
    for path, module in modules.items():
        tree = trees[module]
        edits = [*_fold_constants(module, tree, constants, globals_), *_unname_layouts(tree, handlers)]
        edits += _rename_attributes(tree, aliases)
        edits += _bind_builtins(tree) if shortens_attributes else []  # Linking does both in its own way.
        if module not in _PUBLIC:
            edits += _rename_arguments(tree, {"self", *keywords})
        slimmed[path] = _edited(sources[path], edits)
    return slimmed


@kept_on_disk
def aliases_of_globals(sources: Mapping[str, bytes]) -> dict[str, str]:
    """The names that `slim` gives to modules' classes, functions and tables."""
    trees = {module_of(path): ast.parse(_without_host_only(source)) for path, source in sources.items()}
    return _aliases_of_globals(trees, {module: _constants_in(tree) for module, tree in trees.items()})


def module_of(path: str) -> str:
    return path[1:-3].replace("/", ".").removesuffix(".__init__")


def _without_host_only(source: bytes) -> bytes:
    """Drop each statement that has the comment "# Host only." on its first line, or alone on the line above."""
    lines = [b"", *source.split(b"\n")]
    statements = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt))
    marked = (node for node in statements if lines[node.lineno].endswith(_MARK) or lines[node.lineno - 1] == _MARK)
    return _edited(source, [_replace(node, "pass") for node in marked])


def _declarations(tree: ast.Module) -> Iterator[tuple[ast.stmt, str, ast.expr]]:
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("const"), [value])):
                yield statement, name, value


def _constants_in(tree: ast.Module) -> dict[str, int]:
    found: dict[str, int] = {}
    for _, name, value in _declarations(tree):
        found[name] = eval(compile(ast.Expression(value), "const", "eval"), {"__builtins__": {}}, found)
    return found


def _fold_constants(
    module: str, tree: ast.Module, constants: dict[str, dict[str, int]], aliases: dict[str, str]
) -> Iterator[Edit]:
    """Also give the globals their `aliases`, since both rewrite names and imports."""
    imports = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module in constants]
    known = {} if module in _PUBLIC else dict(constants[module])
    dropped = [statement for statement, name, _ in _declarations(tree) if name in known]
    known |= _ON_A_BOARD
    for node in imports:
        for alias in node.names:
            local, declared = alias.asname or alias.name, constants[str(node.module)]
            known |= {local: declared[alias.name]} if alias.name in declared else {}
            inner = constants.get(f"{node.module}.{alias.name}", {})
            known |= {f"{local}.{name}": value for name, value in inner.items()}
    needed: set[str] = set()
    folded: set[ast.AST] = set()
    for used in (node for statement in tree.body if statement not in dropped for node in _code_in(statement)):
        if isinstance(used, ast.Name | ast.Attribute) and isinstance(used.ctx, ast.Load) and ast.unparse(used) in known:
            folded |= set(ast.walk(used))
            yield _replace(used, f"({known[ast.unparse(used)]})")
        elif isinstance(used, ast.Name) and used not in folded:
            needed.add(used.id)
            if used.id in aliases:
                yield _replace(used, aliases[used.id])
        elif isinstance(used, ast.FunctionDef | ast.ClassDef) and used in tree.body and used.name in aliases:
            start = used.col_offset + len("class " if isinstance(used, ast.ClassDef) else "def ")
            yield used.lineno, start, used.lineno, start + len(used.name), aliases[used.name]
    yield from (_replace(statement, "pass") for statement in dropped)
    for node in imports:
        kept = [alias for alias in node.names if (alias.asname or alias.name) in needed - _KNOWN_TO_THE_COMPILER]
        kept = [ast.alias(aliases.get(alias.name, alias.name), alias.asname) for alias in kept]
        yield _replace(node, ast.unparse(ast.ImportFrom(node.module, kept, 0)) if kept else "pass")


def _unname_layouts(tree: ast.Module, functions: set[str]) -> Iterator[Edit]:
    """A board needs a layout's name only to find its handler, and of its declared fields only the shape."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("Layout"), [ast.Constant(str(name)) as first, kind, *declared]):
                if f"on_{name}" not in functions:
                    yield _replace(first, "''")
                texts = [str(text.value) for text in declared if isinstance(text, ast.Constant)]
                if 0 < len(texts) == len(declared) <= 2 and not node.keywords:
                    last, shape = declared[-1], Layout(name, 0, texts[0], "".join(texts[1:])).shape
                    start = kind.end_lineno or 0, kind.end_col_offset or 0
                    yield *start, last.end_lineno or 0, last.end_col_offset or 0, f", '', '', {shape!r}"


def _bind_builtins(tree: ast.Module) -> Iterator[Edit]:
    """Import the busiest builtins, after the module's docstring. MicroPython finds a global five times as fast as a
    builtin, for which it first searches all the globals in vain."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name != "__init__"]
    used = {node.id for function in functions for node in _code_in(function) if isinstance(node, ast.Name)}
    if used & _BOUND and ast.get_docstring(tree):
        line, column = tree.body[0].end_lineno or 1, tree.body[0].end_col_offset or 0
        yield line, column, line, column, f"; from builtins import {', '.join(sorted(used & _BOUND))}"


def _aliases_of_inner_attributes(trees: dict[str, ast.Module]) -> dict[str, str]:
    """The private attributes and methods, and those that only the links and the algorithms use."""
    everything = [node for tree in trees.values() for node in ast.walk(tree)]
    kept = {node.attr for node in everything if isinstance(node, ast.Attribute) and not is_of_self(node)}
    kept |= {node.id for node in everything if isinstance(node, ast.Name)}
    known_outside = {name for kind in (array, bytearray, dict, int, list, str) for name in dir(kind)}
    for module, tree in trees.items():
        bodies = [tree.body, *(node.body for node in tree.body if isinstance(node, ast.ClassDef))]
        values = (node for body in bodies for node in body if isinstance(node, ast.Assign | ast.AnnAssign))
        known_outside.update(*(names_in(value, ast.Store) for value in values))
        known_outside |= {getattr(node, "name", "") for node in tree.body}
        if not module.startswith(_INNER):
            known_outside |= {getattr(node, field, "") for node in ast.walk(tree) for field in ("attr", "name")}
    return _aliases(trees, lambda name: name not in (kept if name.startswith("_") else known_outside))


def _aliases_of_globals(trees: dict[str, ast.Module], constants: dict[str, dict[str, int]]) -> dict[str, str]:
    """The classes, functions and tables that are private or inner. Two share an alias only if no module has both."""
    everything = [node for tree in trees.values() for node in ast.walk(tree)]
    kept = {node.attr for node in everything if isinstance(node, ast.Attribute)}
    kept |= {node.arg for node in everything if isinstance(node, ast.arg)}
    kept = kept.union(*map(names_in_strings, trees.values()), *constants.values())
    chosen: set[str] = set()
    for module, tree in trees.items():
        declared = {node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
        declared.update(*(names_in(node, ast.Store) for node in tree.body if isinstance(node, ast.Assign)))
        is_inner = module.startswith(_INNER)
        ours = {name for name in declared if module not in _PUBLIC and (is_inner or re.match("_[^_]", name))}
        chosen |= ours
        kept |= declared - ours
    scopes = [names_in(tree) for tree in trees.values()]
    aliases: dict[str, str] = {}
    for name in sorted(chosen - kept):
        taken = {aliases.get(other, other) for scope in scopes if name in scope for other in scope}
        aliases[name] = next(alias for alias in ascii_letters if alias not in taken)
    return aliases


def aliases_of_attributes(trees: dict[str, ast.Module], kept: set[str]) -> dict[str, str]:
    """An attribute of a module that is not ours keeps its name, as do those in `kept`."""
    everything = [node for tree in trees.values() for node in ast.walk(tree)]
    modules = {alias.name for node in everything if isinstance(node, ast.Import) for alias in node.names}
    attributes = [node for node in everything if isinstance(node, ast.Attribute)]
    kept = kept | {node.attr for node in attributes if ast.unparse(node).partition(".")[0] in modules}
    return _aliases(trees, lambda name: name not in kept)


def _aliases(trees: dict[str, ast.Module], may_change: Callable[[str], bool]) -> dict[str, str]:
    """Two attributes share an alias only if no object can have both. One that a string may name is left alone."""
    everything = [node for tree in trees.values() for node in ast.walk(tree)]
    own: dict[str, set[str]] = defaultdict(set)
    bases: dict[str, set[str]] = defaultdict(set)
    for definition in (node for node in everything if isinstance(node, ast.ClassDef)):
        bases[definition.name] |= {ast.unparse(base).split(".")[-1] for base in definition.bases}
        own[definition.name] |= {node.attr for node in ast.walk(definition) if is_of_self(node)}
        own[definition.name] |= {method.name for method in _methods_of(definition)}
        values = (node for node in definition.body if isinstance(node, ast.Assign | ast.AnnAssign))
        own[definition.name] |= {name for value in values for name in names_in(value, ast.Store)}

    def with_inherited(name: str) -> set[str]:
        return own[name].union(*map(with_inherited, bases[name] - {name}))

    in_use = {node.attr for node in everything if isinstance(node, ast.Attribute)}
    families = [with_inherited(name) for name in list(own)]
    aliases: dict[str, str] = {}
    for name in sorted(set().union(*families).difference(*map(names_in_strings, trees.values()))):
        if may_change(name) and not name.startswith("__"):
            taken = {aliases.get(other, other) for family in families if name in family for other in family}
            aliases[name] = next(short_names(taken | in_use))
    return aliases


def names_in_strings(tree: ast.AST) -> set[str]:
    """What `getattr` may be asked for: any string, and the handler of a frame that has it as its name."""
    strings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and type(node.value) is str}
    return strings | {f"on_{string}" for string in strings}


def names_in(tree: ast.AST, context: type[ast.expr_context] = ast.expr_context) -> set[str]:
    """Of variables, attributes and functions."""
    nodes = [node for node in ast.walk(tree) if isinstance(getattr(node, "ctx", ast.Store()), context)]
    return {getattr(node, field) for node in nodes for field in ("id", "attr", "name") if hasattr(node, field)}


def is_of_self(node: ast.AST) -> TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "self"


def _rename_attributes(tree: ast.Module, aliases: dict[str, str]) -> Iterator[Edit]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr in aliases:
            line, end = node.end_lineno or 0, node.end_col_offset or 0
            yield line, end - len(node.attr), line, end, aliases[node.attr]
        for method in _methods_of(node):
            if method.name in aliases:
                start = method.col_offset + len("def ")
                yield method.lineno, start, method.lineno, start + len(method.name), aliases[method.name]


def _methods_of(node: ast.AST) -> list[ast.FunctionDef]:
    return [item for item in node.body if isinstance(item, ast.FunctionDef)] if isinstance(node, ast.ClassDef) else []


def _rename_arguments(tree: ast.Module, kept: set[str | None]) -> Iterator[Edit]:
    bodies = [tree.body, *(node.body for node in tree.body if isinstance(node, ast.ClassDef))]
    for function in (node for body in bodies for node in body if isinstance(node, ast.FunctionDef)):
        names = [argument.arg for argument in function.args.args if argument.arg not in kept]
        aliases = dict(zip(names, short_names(), strict=False))
        for node in (inner for outer in (*function.args.args, *function.body) for inner in _code_in(outer)):
            if isinstance(node, ast.Name) and node.id in aliases:
                yield _replace(node, aliases[node.id])
            elif isinstance(node, ast.arg) and node.arg in aliases:
                yield node.lineno, node.col_offset, node.lineno, node.col_offset + len(node.arg), aliases[node.arg]


def _code_in(node: ast.AST) -> Iterator[ast.AST]:
    """As ast.walk, but for annotations, which MicroPython does not evaluate."""
    yield node
    for field, value in ast.iter_fields(node):
        if field not in ("annotation", "returns"):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from _code_in(child)


def _replace(node: ast.expr | ast.stmt, text: str) -> Edit:
    return node.lineno, node.col_offset, node.end_lineno or node.lineno, node.end_col_offset or 0, text


def _edited(source: bytes, edits: list[Edit]) -> bytes:
    lines = source.split(b"\n")
    for first, start, last, end, text in sorted(edits, reverse=True):
        edited = lines[first - 1][:start] + text.encode() + lines[last - 1][end:]
        lines[first - 1 : last] = [edited] + [b""] * (last - first)
    return b"\n".join(lines)
