"""Taking out of a linked program the code that it can never reach."""

import ast
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from hubbub_host.boards.link import bound_by, plain
from hubbub_host.boards.slim import names_in_strings


class Exports(NamedTuple):
    """What code outside the program may use."""

    globals: Collection[str]  # By their linked names.
    attributes: Collection[str]


def mentions(tree: ast.AST) -> dict[ast.AST, str]:
    """The variables that the code reads, and the attributes that it uses."""
    found: dict[ast.AST, str] = {}
    for node in ast.walk(tree):
        if type(node) is ast.Attribute:
            found[node] = node.attr
        elif type(node) is ast.Name and type(node.ctx) is ast.Load:
            found[node] = node.id
    return found


def classes_in(program: ast.Module) -> list[ast.ClassDef]:
    return [node for node in program.body if isinstance(node, ast.ClassDef)]


def drop_unused(program: ast.Module, exports: Exports) -> None:
    """Keep the globals and the methods that the exports, or the statements that bind no name, can lead to."""
    used = {*exports.globals, *exports.attributes}
    waiting: list[ast.stmt] = list(program.body)
    kept: set[ast.stmt] = set()
    while reached := [statement for statement in waiting if _is_reached(statement, used)]:
        kept.update(reached)
        waiting = [statement for statement in waiting if statement not in kept]
        for statement in reached:
            if isinstance(statement, ast.ClassDef):
                used.update(mentions(ast.Tuple(statement.bases)).values())
                waiting += statement.body
            else:  # A local variable may have a method's name.
                found, has_locals = mentions(statement).items(), isinstance(statement, ast.FunctionDef)
                used.update(name for at, name in found if ":" in name or type(at) is ast.Attribute or not has_locals)
                used |= names_in_strings(statement)
    scopes: list[ast.Module | ast.ClassDef] = [*classes_in(program), program]
    for scope in scopes:
        scope.body = [each for each in scope.body if each in kept and type(each) is not ast.Pass] or [ast.Pass()]


def _is_reached(statement: ast.stmt, used: set[str]) -> bool:
    names = bound_by(statement)
    return not names or any(name in used or name[:2] == "__" for name in names)


def merge_bases(program: ast.Module, exports: Exports) -> None:
    """Move each class whose only use is as the base of one other into that one.

    That saves the class and its overridden methods, and a failed search of the subclass in each call of the others.
    """
    uses = Counter(mentions(program).values())
    classes = {node.name: node for node in classes_in(program) if node.name not in exports.globals}
    for child in classes_in(program):
        match child.bases:
            case [ast.Name(name)] if name in classes and uses[name] == 1 and _merge(classes[name], child):
                program.body.remove(classes[name])


def _merge(base: ast.ClassDef, child: ast.ClassDef) -> bool:
    """An overridden method that `super()` leads to gets a name of its own. Return whether the merge was possible."""
    inherited, own = ({name for each in kind.body for name in bound_by(each)} for kind in (base, child))
    supers = [node for node in _uses_of_super(child) if node.attr in inherited]
    methods = {node.name: node for node in base.body if isinstance(node, ast.FunctionDef)}
    if any(node.attr not in own or node.attr not in methods for node in supers):
        return False
    for node in supers:
        method = methods[node.attr]
        method.name = node.attr = f"{plain(base.name)}:{node.attr}"
        node.value = ast.Name("self", ast.Load())
    child.bases = base.bases
    child.body[:0] = [statement for statement in base.body if not own.intersection(bound_by(statement))]
    return True


def _uses_of_super(kind: ast.ClassDef) -> Iterator[ast.Attribute]:
    for node in ast.walk(kind):
        match node:
            case ast.Attribute(ast.Call(ast.Name("super"))):
                yield node
