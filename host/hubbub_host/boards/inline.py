"""Writing out each function of a linked program at its only call. A function costs about 50 bytes beside its code.

Its statements keep their places in the source, so a traceback still ends at the right line, but has a frame less.
"""

import ast
from collections import Counter
from collections.abc import Container, Iterator
from copy import copy
from typing import Any

from hubbub_host.boards.link import bound_by
from hubbub_host.boards.prune import classes_in, mentions
from hubbub_host.boards.slim import names_in_strings

# MicroPython takes a call frame of over 11 words from the heap. So a small function is not made large.
_FEW_VARIABLES = 5
_MANY_VARIABLES = 6
_OWN_SCOPE = ast.FunctionDef | ast.Lambda | ast.comprehension | ast.Yield | ast.YieldFrom | ast.Global | ast.Nonlocal
_Scope = ast.Module | ast.ClassDef


def inline_single_calls(program: ast.Module, may_go: Container[str]) -> None:
    """`may_go` has the globals that no outsider uses, and the methods whose names no outsider's object has."""
    scopes: list[_Scope] = [program, *classes_in(program)]
    functions = {node: scope for scope in scopes for node in scope.body if isinstance(node, ast.FunctionDef)}
    uses = Counter(name for node, name in mentions(program).items() if type(node) is ast.Attribute or ":" in name)
    uses.update([*names_in_strings(program), *(name for scope in scopes for s in scope.body for name in bound_by(s))])
    callers = {name: function for function in functions for name in _called_in(function)}
    for function, scope in functions.items():
        caller = callers.get(function.name)
        is_single = uses[function.name] == 2 and function.name in may_go  # Its definition and its call.
        if is_single and caller and caller is not function and _is_simple(function) and _inline(function, caller):
            scope.body = [each for each in scope.body if each is not function] or [ast.Pass()]
            callers |= {name: caller for name in callers if callers[name] is function}


def _called_in(function: ast.FunctionDef) -> Iterator[str]:
    return (_name_of(node) for node in ast.walk(function) if isinstance(node, ast.Call))


def _name_of(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _is_simple(function: ast.FunctionDef) -> bool:
    inner = [node for statement in function.body for node in ast.walk(statement)]
    has_scope = any(isinstance(node, _OWN_SCOPE | ast.Import | ast.ImportFrom | ast.Try | ast.With) for node in inner)
    is_plain = not (function.decorator_list or function.args.vararg or function.args.kwarg or function.args.kwonlyargs)
    return is_plain and not has_scope and "super" not in mentions(function).values()


def _stored_in(function: ast.FunctionDef) -> set[str]:
    return {node.id for node in ast.walk(function) if isinstance(node, ast.Name) and type(node.ctx) is ast.Store}


def _variables(function: ast.FunctionDef) -> set[str]:
    return _stored_in(function) | {argument.arg for argument in function.args.args}


def _inline(function: ast.FunctionDef, caller: ast.FunctionDef) -> bool:
    """Return whether it was possible."""
    (call,) = (node for node in ast.walk(caller) if isinstance(node, ast.Call) and _name_of(node) == function.name)
    given = [call.func.value, *call.args] if isinstance(call.func, ast.Attribute) else call.args
    names = [argument.arg for argument in function.args.args]
    if caller.decorator_list or call.keywords or len(given) != len(names) or ast.Starred in map(type, given):
        return False
    outer, own, stored = _variables(caller), _variables(function), _stored_in(function)
    inner_scopes = (node for each in caller.body for node in ast.walk(each) if isinstance(node, _OWN_SCOPE))
    read = {name for node, name in mentions(function).items() if type(node) is ast.Name} - own
    if any(inner_scopes) or read & outer:
        return False
    # The caller's own variables and constants cannot change during the call, so they need no copies.
    values: dict[str, ast.expr] = {
        name: value
        for name, value in zip(names, given, strict=True)
        if name not in stored and (type(value) is ast.Constant or getattr(value, "id", "") in outer)
    }
    added = own - {*values}
    if added and len(outer) < _MANY_VARIABLES and len(outer) + len(added) > _FEW_VARIABLES:
        return False
    values |= {name: ast.Name(f"{name}_{len(outer)}", ast.Load()) for name in added}
    body = [statement for statement in function.body if not isinstance(statement, ast.Pass)]
    match body:
        case [ast.Return(ast.expr() as result)] if not added:
            _Replace({call: _Replace({}, values).visit(result)}).visit(caller)
            return True
    for block in (getattr(node, field, None) for node in ast.walk(caller) for field in ("body", "orelse")):
        for at, statement in enumerate(block if isinstance(block, list) else []):
            if getattr(statement, "value", None) is call and (new := _in_place_of(statement, body)) is not None:
                new = [_Replace({}, values).visit(each) for each in new]
                pairs = [(name, value) for name, value in zip(names, given, strict=True) if name in added]
                copies = [_assignment([values[name]], value, statement) for name, value in pairs]
                match statement, new:
                    case ast.Assign(targets), [*_, ast.Return(ast.expr() as result)]:  # The targets are the caller's.
                        new[-1] = _assignment(targets, result, new[-1])
                assert isinstance(block, list)
                block[at : at + 1] = [*copies, *new] or [ast.Pass()]
                return True
    return False


def _in_place_of(statement: ast.stmt, body: list[ast.stmt]) -> list[ast.stmt] | None:
    returns = [node for each in body for node in ast.walk(each) if isinstance(node, ast.Return)]
    match statement:
        case ast.Return() if body and isinstance(body[-1], ast.Return):
            return body
        case ast.Assign() if returns == body[-1:] and returns and returns[0].value:
            return body
        case ast.Expr() if not any(node.value for node in returns):
            guards = [each.body[-1] for each in body if isinstance(each, ast.If) and not each.orelse]
            return _without_returns(body) if all(node in guards for node in returns) else None
    return None


def _without_returns(body: list[ast.stmt]) -> list[ast.stmt]:
    """What follows `if ...: return` becomes its `else`."""
    for at, statement in enumerate(body):
        if isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Return):
            rest = _without_returns(body[at + 1 :])
            if len(statement.body) == 1:
                statement.test, statement.body = ast.UnaryOp(ast.Not(), statement.test), rest or [ast.Pass()]
            else:
                statement.body, statement.orelse = statement.body[:-1], rest
            return body[: at + 1]
    return body


def _assignment(targets: list[ast.expr], value: ast.expr, placed_as: ast.stmt) -> ast.Assign:
    targets = [ast.Name(each.id, ast.Store()) if isinstance(each, ast.Name) else each for each in targets]
    assignment = ast.Assign(targets, value, lineno=0)
    assignment.place = placed_as.place  # type: ignore[attr-defined]
    return assignment


class _Replace(ast.NodeTransformer):
    def __init__(self, nodes: dict[ast.AST, ast.AST], variables: dict[str, ast.expr] | None = None) -> None:
        self._nodes, self._variables = nodes, variables or {}

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Name) and (value := self._variables.get(node.id)):
            return ast.Name(value.id, node.ctx) if isinstance(value, ast.Name) else copy(value)
        return self._nodes.get(node) or self.generic_visit(node)
