"""The text of a linked program that takes the least heap: without what it never uses, and under short names."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from hubbub_host.boards.inline import inline_single_calls
from hubbub_host.boards.link import bound_by, plain
from hubbub_host.boards.prune import Exports, classes_in, drop_unused, mentions, merge_bases
from hubbub_host.boards.short_names import short_names
from hubbub_host.boards.slim import names_in, names_in_strings

_ONE_BYTE_NAMES = 128
_RUN_LATER = ast.FunctionDef | ast.Lambda | ast.GeneratorExp
_RAISING = ast.Call | ast.Subscript | ast.Raise | ast.Assert | ast.alias | ast.Div | ast.FloorDiv | ast.Mod | ast.RShift


def shrunk(modules: list[list[ast.stmt]], exports: Exports, aliases: Mapping[str, str], boot: str | None) -> str:
    """Each line ends in a comment that gives its place in the source.

    `aliases` renames attributes. `boot` is the method, called once, that makes the program's objects: what only it
    needs is forgotten when it returns.
    """
    # Garbage that lay between the classes as they are made would later leave holes in the heap.
    program = ast.parse("import gc")
    for statements in modules:
        program.body += statements + _parsed("gc.collect()") * any(type(each) is ast.ClassDef for each in statements)
    drop_unused(program, exports)
    merge_bases(program, exports)
    drop_unused(program, exports)
    names = {*aliases, *(name for name in mentions(program).values() if ":" in name)}
    inline_single_calls(program, names - {*exports.globals, *exports.attributes, boot})
    forgotten = _forget_after(boot, program, exports) if boot else set()
    _shorten(program, exports, aliases)
    program.body[:0] = _preamble(program, forgotten)
    return _with_places(program)


def _parsed(text: str) -> list[ast.stmt]:
    return ast.parse(text).body


def _forget_after(boot: str, program: ast.Module, exports: Exports) -> set[ast.FunctionDef]:
    """A function is needed later if it is exported, is passed on as a callback, or is called by one that is needed."""
    functions = list(_functions(program))
    calls = [node for node in ast.walk(program) if isinstance(node, ast.Call)]
    classes = {node.name: node for node in classes_in(program)}
    callees: set[ast.AST] = {call.func for call in calls}
    needed = {name for node, name in mentions(program).items() if node not in callees} & {
        name for name, *_ in functions
    } - {*classes}
    needed |= {name for name, *_ in functions if name in {*exports.globals, *exports.attributes} - {*classes}}
    needed |= names_in_strings(program)
    for name, _, function in functions:  # Inner functions and generators run when others choose.
        inner = [node for statement in function.body for node in ast.walk(statement)]
        needed |= {name} if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in inner) else set()
        needed |= {used for node in inner if isinstance(node, _RUN_LATER) for used in mentions(node).values()}
    # To test for a class is not to make one of it.
    tests = (call.args[1] for call in calls if getattr(call.func, "id", "") == "isinstance")
    tested = {node for kinds in tests for node in ast.walk(kinds) if getattr(node, "id", "") in classes}
    users = [
        (name, {used for node, used in mentions(function).items() if node not in tested} - {boot})
        for name, _, function in functions
    ]
    users += [(name, {*mentions(ast.Tuple(node.bases)).values()}) for name, node in classes.items()]
    assignments = (node for node in program.body if isinstance(node, ast.Assign) and type(node.value) is not ast.Call)
    users += [(name, {*mentions(node).values()}) for node in assignments for name in bound_by(node)]
    while more := set().union(*(used for name, used in users if name in needed)) - needed:
        needed |= more
    # Deleting a method would leave its code in the class's table.
    forgotten = [(name, owner, function) for name, owner, function in functions if name not in needed]
    (forget,) = _parsed("def forget():\n global forget\n forget = None")
    assert isinstance(forget, ast.FunctionDef)
    declaration, assignment = forget.body
    assert isinstance(declaration, ast.Global) and isinstance(assignment, ast.Assign)
    for name, owner, function in forgotten:
        declaration.names += [] if owner else [name]
        assignment.targets.append(
            ast.Attribute(ast.Name(owner, ast.Load()), function.name, ast.Store())
            if owner
            else ast.Name(name, ast.Store())
        )
    program.body.append(forget)
    (call,) = (call for call in calls if isinstance(call.func, ast.Attribute) and call.func.attr == boot)
    (statement,) = (node for node in ast.walk(program) if isinstance(node, ast.Expr) and node.value is call)
    statement.value = ast.Tuple([call, ast.Call(ast.Name("forget", ast.Load()), [], [])], ast.Load())
    return {function for *_, function in forgotten}


def _functions(program: ast.Module) -> Iterator[tuple[str, str | None, ast.FunctionDef]]:
    """Each with the name by which it is called, and its class."""
    yield from ((node.name, None, node) for node in program.body if isinstance(node, ast.FunctionDef))
    for owner in classes_in(program):
        for method in (node for node in owner.body if isinstance(node, ast.FunctionDef)):
            yield owner.name if method.name == "__init__" else method.name, owner.name, method


def _shorten(program: ast.Module, exports: Exports, aliases: Mapping[str, str]) -> None:
    members = [statement for node in classes_in(program) for statement in node.body]
    attributes = {node.attr for node in ast.walk(program) if isinstance(node, ast.Attribute)}
    unused = short_names({*attributes, *aliases.values(), *exports.attributes})
    aliases = {**aliases, **{name: next(unused) for name in sorted(attributes) if ":" in name}}  # Of merged classes.
    for statement in members:
        if isinstance(statement, ast.FunctionDef):
            statement.name = aliases.get(statement.name, statement.name)
        for target in statement.targets if isinstance(statement, ast.Assign) else []:
            assert isinstance(target, ast.Name)
            target.id = aliases.get(plain(target.id), plain(target.id))
    names = _short_globals(program, exports, members)
    for node in ast.walk(program):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.name = names.get(node.name, node.name)
        elif isinstance(node, ast.alias) and node.asname:
            node.asname = names.get(node.asname, node.asname)
        elif isinstance(node, ast.Global):
            node.names = [names.get(name, name) for name in node.names]
        elif isinstance(node, ast.Attribute):
            node.attr = aliases.get(node.attr, node.attr)


def _short_globals(program: ast.Module, exports: Exports, members: list[ast.stmt]) -> dict[str, str]:
    """Globals take the same names as attributes, the commonest first, unless a variable would then hide one."""
    # A stored state labels objects with their classes' names.
    labels = (node.name for node in classes_in(program) if len(plain(node.name)) > 1)
    names = {name: plain(name) for name in (*exports.globals, *labels)}
    assert len({*names.values()}) == len(names), "two modules give the same name to a class or an export"
    nodes = list(ast.walk(program))
    uses = Counter(node.id for node in nodes if isinstance(node, ast.Name))
    uses.update(name for statement in program.body for name in bound_by(statement))
    uses.update(node.asname or node.name for node in nodes if isinstance(node, ast.alias))
    taken = {*uses, *names.values(), *(node.arg for node in nodes if isinstance(node, ast.arg))}
    heads = [member.args if isinstance(member, ast.FunctionDef) else member for member in members]
    read_in_classes = set().union(*(names_in(head, ast.Load) for head in heads))
    names_of_members = {name for member in members for name in bound_by(member)}
    for name, _ in uses.most_common():
        if ":" in name and name not in names:
            names[name] = next(short_names(taken | names_of_members if name in read_in_classes else taken))
            taken.add(names[name])
    return names


def _preamble(program: ast.Module, forgotten: set[ast.FunctionDef]) -> list[ast.stmt]:
    """Bytecode gives each of a module's first 128 names in one byte, and later ones in two. So mention the commonest.

    And MicroPython searches all of a full table of globals before it turns to the built-ins, so copy those into it.
    """
    uses: Counter[str] = Counter()
    variables: set[str] = set()
    for *_, function in _functions(program):
        if function in forgotten or "viper" in ast.unparse(ast.Tuple(function.decorator_list)):
            continue
        arguments = [argument.arg for argument in function.args.args]
        stores = (node for node in ast.walk(function) if isinstance(node, ast.Name) and type(node.ctx) is ast.Store)
        local = {*arguments, *(node.id for node in stores)}
        body = mentions(ast.Module(function.body, [])).items()
        read = [name for node, name in body if type(node) is ast.Name and name not in local]
        uses.update([function.name, *arguments, *read, *(name for node, name in body if type(node) is ast.Attribute)])
        variables.update(read)
    commonest = ".".join(name for name, _ in uses.most_common(_ONE_BYTE_NAMES))
    built_in = sorted(name for name in variables & {*vars(builtins)} - {"super"} if name.islower() and name[0] != "_")
    return _parsed(f"__name__ or __name__.{commonest}\n" + "".join(f"{name} = {name}\n" for name in built_in))


def in_source_terms(traceback: str, program: str, file: str) -> str:
    """Give each frame in `file`, whose text is `program`, as its place in the source."""
    places = {str(number): line.partition("  # ")[2] for number, line in enumerate(program.split("\n"), 1)}
    frames = rf'File "{re.escape(file)}", line (\d+)(, in \S+)?'
    return re.sub(frames, lambda frame: places.get(frame[1]) or frame[0], traceback)


def _with_places(program: ast.Module) -> str:
    """Each line costs a byte of heap. So statements share one, as long as only one of them is likely to raise."""
    text = ast.unparse(program)
    lines, parsed = text.split("\n"), ast.parse(text)
    kinds = ast.stmt | ast.excepthandler
    statements = ([node for node in ast.walk(tree) if isinstance(node, kinds)] for tree in (program, parsed))
    places: dict[int, str] = {}
    for linked, printed in zip(*statements, strict=True):
        match printed:
            case ast.Assign([ast.Tuple()], ast.Tuple(col_offset=at)):  # In brackets, MicroPython would make the tuple.
                line = lines[printed.lineno - 1].encode()
                lines[printed.lineno - 1] = (line[:at] + line[at + 1 : -1]).decode()
        if hasattr(linked, "place"):
            places[printed.lineno - 1] = f"  # {linked.place}"
    for first, *others in _sharing_lines(parsed):
        at = first.lineno - 1
        for other in others:
            lines[at] += (" " if lines[at].endswith(":") else "; ") + lines[other.lineno - 1].lstrip()
            lines[other.lineno - 1] = ""
            if _may_raise(other) or (at not in places and not _may_raise(first)):
                places[at] = places.get(other.lineno - 1, "")
    return "".join(f"{line}{places.get(at, '')}\n" for at, line in enumerate(lines) if line)


def _sharing_lines(program: ast.Module) -> Iterator[list[ast.stmt]]:
    """Runs of simple statements within functions, each after its `if` where it is that one's whole body."""
    for *_, function in _functions(program):
        for owner in ast.walk(function):
            for block in (getattr(owner, name, None) for name in ("body", "orelse", "finalbody")):
                runs: list[list[ast.stmt]] = []
                for statement in block if isinstance(block, list) else []:
                    if runs and not hasattr(runs[-1][0], "body") and _may_share([*runs[-1], statement]):
                        runs[-1].append(statement)
                    else:
                        runs.append([statement])
                if (
                    isinstance(owner, ast.If)
                    and block is owner.body
                    and len(runs) == 1
                    and _may_share([owner, *runs[0]])
                ):
                    runs[0].insert(0, owner)
                yield from runs


def _may_share(run: list[ast.stmt]) -> bool:
    return not hasattr(run[-1], "body") and sum(map(_may_raise, run)) < 2


def _may_raise(statement: ast.stmt) -> bool:
    """Of an `if`, only the test counts."""
    head = statement.test if isinstance(statement, ast.If) else statement
    return any(isinstance(node, _RAISING) for node in ast.walk(head))
