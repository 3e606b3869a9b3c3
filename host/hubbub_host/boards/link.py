"""Linking slimmed modules into one.

On a board each module costs heap for its path, its imports and its own table of names. In the linked tree a global is
named as "hubbub_node.maths.fixed:mul", and each statement has its `place` in the source. shrink.py makes text of it.
"""

import ast
from collections.abc import Collection, Iterator, Mapping
from copy import copy

from hubbub_host.boards.slim import module_of


def link(sources: Mapping[str, bytes], roots: Collection[str], unused: Collection[str]) -> list[list[ast.stmt]]:
    """The statements of each module in `roots`, and of each that those import or name in a string, unless `unused`.

    A module that is not in `sources` is still imported as the program runs.
    """
    linker = _Linker(sources, unused)
    for module in roots:
        linker.add(module, is_late=True)
    return [module.resolved() for module in linker.modules.values()]


def what_runs(tree: ast.Module, path: str = "") -> ast.Module:
    """Changes the tree in place."""
    _WhatRuns(path).visit(tree)
    return tree


def plain(linked_name: str) -> str:
    return linked_name.rpartition(":")[2]


def bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    names = (node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))
    return [node.id for node in names if isinstance(node.ctx, ast.Store)]


class _Linker:
    def __init__(self, sources: Mapping[str, bytes], unused: Collection[str]) -> None:
        self.sources = {module_of(path): (path, source) for path, source in sources.items()}
        self.modules: dict[str, _Module] = {}  # Each after those that it imports at its start.
        self.late: set[str] = set()  # Those that `load` may be asked for.
        self._seen = set(unused)

    def add(self, name: str, is_late: bool = False) -> None:
        if name in self.sources and name not in self._seen:
            self._seen.add(name)
            module = _Module(self, name)
            for statement in module.tree.body:
                for _, origin, _ in self.imports_in(statement):
                    self.add(origin)
            self.modules[name] = module
            for origin, _ in module.imported.values():
                self.add(origin)
            for node in ast.walk(module.tree):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    self.add(node.value, is_late=True)
        if is_late and name in self.modules:
            self.late.add(name)

    def imports_in(self, node: ast.AST) -> Iterator[tuple[str, str, str | None]]:
        """What a statement takes from our own modules: the name that it binds, the module, and the name there."""
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                if f"{node.module}.{alias.name}" in self.sources:
                    yield alias.asname or alias.name, f"{node.module}.{alias.name}", None
                elif node.module in self.sources:
                    yield alias.asname or alias.name, node.module, alias.name

    def linked_name(self, module: str, name: str) -> str:
        """An unused module gives a name that nothing binds."""
        imported = self.modules[module].imported if module in self.modules else {}
        origin, there = imported.get(name, (module, None))
        return self.linked_name(origin, there) if there else f"{module}:{name}"


class _Module(ast.NodeTransformer):
    def __init__(self, linker: _Linker, name: str) -> None:
        self._linker, self._name = linker, name
        path, source = linker.sources[name]
        self.tree = what_runs(ast.parse(source), path)
        found = (each for node in ast.walk(self.tree) for each in linker.imports_in(node))
        self.imported = {local: (origin, there) for local, origin, there in found}
        # Slimming gives the same letter to globals of different modules, so those from outside need linked names too.
        imports = (node for node in self.tree.body if isinstance(node, ast.ImportFrom))
        for node in (node for node in imports if node.module not in linker.sources):
            for alias in (alias for alias in node.names if len(alias.name) == 1):
                self.imported[alias.asname or alias.name] = str(node.module), alias.name
                alias.asname = f"{node.module}:{alias.name}"
        self.defined = {name for statement in self.tree.body for name in bound_by(statement)}
        self._arguments: set[str] = set()

    def resolved(self) -> list[ast.stmt]:
        for statement in self.tree.body:
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                statement.name = f"{self._name}:{statement.name}"
        self.visit(self.tree)
        return [statement for statement in self.tree.body if not isinstance(statement, ast.Pass)]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        return ast.Pass() if any(self._linker.imports_in(node)) else node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer = self._arguments
        self._arguments = outer | {argument.arg for argument in node.args.args}
        stores = {each for each in ast.walk(node) if isinstance(each, ast.Attribute) and type(each.ctx) is ast.Store}
        modules = {name for name, (_, there) in self.imported.items() if there is None}
        linked = [self.visit(copy(each)).id for each in stores if ast.unparse(each.value) in modules]
        self.generic_visit(node)
        node.body[:0] = [ast.Global(sorted(linked))] if linked else []  # It assigns to another module's globals.
        self._arguments = outer
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if (node.id in self.defined or node.id in self.imported) and node.id not in self._arguments:
            node.id = self._linker.linked_name(self._name, node.id)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        match node.value:
            case ast.Name(name) if name in self.imported and self.imported[name][1] is None:
                modules = [self.imported[name][0]]
            case ast.Call(ast.Name("load"), [ast.Constant(str(module))]):
                modules = [module] if module in self._linker.sources else []
            case ast.Call(ast.Name("load")):  # The config chooses. If none of ours has the name, it is the user's file.
                modules = [late for late in self._linker.late if node.attr in self._linker.modules[late].defined]
            case _:
                modules = []
        if not modules:
            return self.generic_visit(node)
        (module,) = modules
        return ast.Name(self._linker.linked_name(module, node.attr), node.ctx)


class _WhatRuns(ast.NodeTransformer):
    """Drops docstrings, annotations and branches that are never taken, and notes each statement's place."""

    def __init__(self, path: str) -> None:
        self._path, self._function = path[1:], "<module>"

    def visit(self, node: ast.AST) -> "ast.AST | list[ast.stmt]":
        outer = self._function
        self._function = node.name if isinstance(node, ast.FunctionDef) else outer
        self.generic_visit(node)
        self._function = outer
        match node:
            case ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
                return ast.Pass()
            case ast.AnnAssign(target, _, ast.expr() as value):
                node = ast.copy_location(ast.Assign([target], value), node)
            case ast.If(test, body, orelse) if not any(isinstance(part, ast.Name) for part in ast.walk(test)):
                return body if eval(ast.unparse(test)) else orelse or ast.Pass()
            case ast.FunctionDef(decorator_list=[]) as function:  # Only a kernel's annotations are read.
                function.returns = None
                for argument in function.args.args:
                    argument.annotation = None
        if isinstance(node, ast.stmt | ast.excepthandler):
            node.place = f'File "{self._path}", line {node.lineno}, in {outer}'  # type: ignore[union-attr]
        return node
