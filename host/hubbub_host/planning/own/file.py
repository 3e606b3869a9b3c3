"""A user's algorithm file: loading it, and reading what its class declares."""

import ast
import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from traceback import walk_tb
from types import CodeType, ModuleType
from typing import Any

from hubbub_host.base.errors import HubbubError, InputError
from hubbub_host.base.wording import choose_from, counted
from hubbub_host.inputs.text import read_text
from hubbub_host.judging.scores import Score
from hubbub_host.runlog.meta import Meta
from hubbub_node import user
from hubbub_node.core.frames import BODY_BYTES_MAX, HANDSHAKE
from hubbub_node.core.layout import Layout
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config
from hubbub_node.links.tokens import RECEIPT
from hubbub_node.user_bridge import Bridge

CodeLine = tuple[int, str]  # A line of the user's file, and the function that it is in.
_FIRST_KIND = RECEIPT.kind + 1
_CODES = {float: "f", int: "i", bool: "B", inspect.Parameter.empty: "f"}
_VECTOR_CODES = {list: "f", list[float]: "f", list[int]: "i"}
_HOOKS = {
    "start": (),
    "on_period": (),
    "on_reading": ("value",),
    "on_row": ("u", "d"),
    "on_link": ("neighbour", "up"),
    "on_token": ("cargo",),
    "new_token": (),
    "estimate": (),
}
_NEEDED_BASES = {"on_link": user.LinkedAlgorithm, "on_token": user.TokenAlgorithm, "new_token": user.TokenAlgorithm}
_OURS = ("broadcast", "send", "log", "after", "random", "choice", "gauss", "next_row", "time_s", "id", "name", "nodes")
_INSTEAD = {
    "random": ("the scenario's seed would not fix the run", "self.random(), self.choice(items) or self.gauss()"),
    "time": ("the emulator does not run on the computer's time", "self.time_s or self.after(delay_s, action)"),
}


class InterruptError(HubbubError):
    """Ctrl-C came in the user's own code, or gave a run up."""


@dataclass(frozen=True)
class OwnFile:
    path: Path
    source: str
    logged_path: str = ""  # As a run's log spells it. Windows would spell a path from Linux otherwise.

    @property
    def module(self) -> str:
        """Its name in this process. Two files of one name differ in it, and so do two versions of one file."""
        path = self.logged_path or self.path
        return "hubbub_user_" + hashlib.sha256(f"{path}\0{self.source}".encode()).hexdigest()[:16]

    def error(self, line: int | None, cause: str, mend: str) -> InputError:
        return InputError(f"{self.path}, line {line}" if line else self.path, cause, mend)

    def frames_of(self, error: BaseException) -> list[CodeLine]:
        codes = ((frame.f_code, line) for frame, line in walk_tb(error.__traceback__))
        # An interrupt can come at a loop's jump, which has no line.
        return [(line or code.co_firstlineno, code.co_name) for code, line in codes if self.holds(code)]

    def holds(self, code: CodeType) -> bool:
        return code.co_filename == str(self.path)

    def line_of(self, value: Any) -> int | None:
        """None for all but a function that is written in this file."""
        return value.__code__.co_firstlineno if inspect.isfunction(value) and self.holds(value.__code__) else None

    def interruption(self, frames: list[CodeLine], circumstance: str) -> InterruptError:
        fault = self.fault(frames, circumstance, "interrupted by Ctrl-C")
        return InterruptError(fault.place, fault.cause, "If it was stuck, look there for a loop that never ends.")

    def fault(self, frames: list[CodeLine], circumstance: str, exception: str) -> InputError:
        """An exception, with only the user's own lines of its traceback."""
        lines = self.source.split("\n")
        shown = [
            f"\n  line {line}, in {function}: {lines[line - 1].strip()}"
            for line, function in dict.fromkeys(frames)
            if line <= len(lines)
        ]
        exception = exception.removeprefix(f"{user.Misuse.__name__}: ")
        mend = "Mend that line." if shown else "Mend the algorithm."
        return self.error(frames[-1][0] if shown else None, f"{circumstance}: {exception}{''.join(shown)}", mend)

    def imports(self) -> Iterator[tuple[int, str, bool]]:
        """The line and package of each import that a node would carry out, and whether a `try` guards it."""

        def within(tree: ast.AST, guarded: bool) -> Iterator[tuple[int, str, bool]]:
            for node in ast.iter_child_nodes(tree):
                match node:
                    case ast.Import(names):
                        yield from ((node.lineno, alias.name.partition(".")[0], guarded) for alias in names)
                    case ast.ImportFrom(str(module)):
                        yield node.lineno, module.partition(".")[0], guarded
                    case ast.FunctionDef("target") | ast.If(ast.Name("TYPE_CHECKING")):
                        pass
                    case ast.FunctionDef() if score_mark(node):
                        pass
                    case ast.If(ast.Compare(ast.Name("__name__"))):
                        pass
                    case _:
                        yield from within(node, guarded or isinstance(node, ast.Try))

        return within(ast.parse(self.source), False)


class AlgorithmFactory:
    """The ALGORITHM of a user's file in the emulator."""

    def __init__(self, file: OwnFile, code: CodeType, name: str) -> None:
        self.file = file
        self.name = name  # The class's, in the file.
        self.messages: tuple[Layout, ...] = ()  # For the log.
        self._code = code

    def fresh_class(self) -> Any:
        """Boards share no memory, so each node runs the file for itself, and has its own globals and classes."""
        return _executed(self.file, self._code)[self.name]

    def __call__(self, node: Node, settings: Config) -> Bridge:
        return Bridge(node, settings, self.fresh_class())

    def target_function(self, settings: Config, nodes: int, width: int) -> Callable[..., list[float]]:
        """The class's `target`, which must give a list of `width` numbers, or with 0 a number."""
        instance = self._on_the_host(settings, nodes)
        is_method = target_is_method(self.file, type(instance), 2 if settings["weights"] else 1)
        function = instance.target if is_method else type(instance).target

        def target(*arguments: Any) -> list[float]:
            found = self._called(function, arguments, "in its target")
            numbers = list(found) if width and isinstance(found, Iterable) else [found]
            if len(numbers) != (width or 1) or not all(isinstance(number, Real) for number in numbers):
                wanted = f"a list of {counted(width, 'number')}" if width else "a number"
                raise self.file.error(None, f"its target must be {wanted}, but is {found!r}.", "Return one.")
            return [float(number) for number in numbers]

        return target

    def score_function(self, meta: Meta, name: str) -> Score:
        instance = self._on_the_host(meta.settings, len(meta.configs))

        def score(node: int, estimate: Any, group: user.Group) -> float:
            vars(instance).update(id=node, name=meta.configs[node]["name"])
            circumstance = f"in its score, for node {instance.name} at {group.time_s:g} s"
            found = self._called(getattr(instance, name), (estimate, group), circumstance)
            if not isinstance(found, Real) or found < 0:
                cause = f"{name} must return an error, which is a number from 0 up, but gave {found!r}."
                raise self.file.error(self.file.line_of(getattr(type(instance), name)), cause, "Return a distance.")
            return float(found)

        return score

    def _on_the_host(self, settings: Config, nodes: int) -> Any:
        instance = self.fresh_class()()
        vars(instance).update(settings["parameters"], nodes=nodes, dimension=settings["weights"])
        return instance

    def _called(self, function: Callable[..., Any], arguments: tuple[Any, ...], circumstance: str) -> Any:
        """With its failures reported by the user's own lines."""
        try:
            return function(*arguments)
        except KeyboardInterrupt as error:
            raise self.file.interruption(self.file.frames_of(error), circumstance) from None
        except Exception as error:
            raise self.file.fault(self.file.frames_of(error), circumstance, describe(error)) from None


@dataclass(frozen=True)
class Declared:
    factory: AlgorithmFactory
    kind: type[user.Algorithm]
    parameters: dict[str, user.Parameter]
    messages: list[Layout]

    def defines(self, name: str) -> bool:
        return name in _own_attributes(self.kind)

    @property
    def wakes(self) -> bool:
        return self.defines("on_wake") and not any(message.name == "wake" for message in self.messages)


def read_own_file(path: Path) -> OwnFile:
    return OwnFile(path, read_text(path))


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def load(file: OwnFile) -> Declared:
    """Run the file and check its class. From then on a node can import `file.module`."""
    try:
        code = compile(file.source, str(file.path), "exec", dont_inherit=True)
    except SyntaxError as error:
        raise file.fault([(error.lineno or 1, "<module>")], "this is not valid Python", error.msg) from None
    for line, package, _ in file.imports():
        if package in _INSTEAD:
            raise file.error(line, f"it imports {package}, but {_INSTEAD[package][0]}.", f"Use {_INSTEAD[package][1]}.")
    module = sys.modules.setdefault(file.module, ModuleType(file.module))
    try:
        names = _executed(file, code)
    except KeyboardInterrupt as error:
        raise file.interruption(file.frames_of(error), "while it was loaded") from None
    except (Exception, SystemExit) as error:
        fault = file.fault(file.frames_of(error), "while it was loaded", describe(error))
        if isinstance(error, ModuleNotFoundError) and file.path.with_name(f"{error.name}.py").exists():
            fault = InputError(fault.place, fault.cause, f"An algorithm is one file: move {error.name}.py into it.")
        elif isinstance(error, ImportError) and error.name in ("hubbub", "hubbub_node"):
            fault = InputError(fault.place, fault.cause, "Algorithms and Parameter are in hubbub_node.user.")
        raise fault from None
    name = _class_name(file, names)
    kind = names[name]
    attributes = _own_attributes(kind)
    _check_methods(file, kind, attributes)
    parameters = {key: value for key, value in attributes.items() if isinstance(value, user.Parameter)}
    factory = vars(module).setdefault("ALGORITHM", AlgorithmFactory(file, code, name))
    return Declared(factory, kind, parameters, _messages(file, attributes))


def _executed(file: OwnFile, code: CodeType) -> dict[str, Any]:
    names = {"__name__": file.module, "__file__": str(file.path)}
    exec(code, names)
    return names


def _class_name(file: OwnFile, names: dict[str, Any]) -> str:
    classes = {
        value: name
        for name, value in names.items()
        if isinstance(value, type) and issubclass(value, user.Algorithm) and value.__module__ == file.module
    }
    if "ALGORITHM" in classes.values():
        return "ALGORITHM"
    last = [name for kind, name in classes.items() if not any(kind in other.__mro__[1:] for other in classes)]
    if not last:
        mend = "Write `from hubbub_node.user import Algorithm`, and a class that derives from it."
        raise file.error(None, "there is no algorithm in it.", mend)
    if len(last) > 1:
        raise file.error(None, f"it has several algorithms: {', '.join(last)}.", f"End it with ALGORITHM = {last[0]}.")
    return last[0]


def _own_attributes(kind: type) -> dict[str, Any]:
    classes = [base for base in reversed(kind.__mro__[:-1]) if base.__module__ != user.__name__]
    return {name: value for base in classes for name, value in vars(base).items()}


def score_mark(function: ast.FunctionDef) -> ast.expr | None:
    marks = (mark for mark in function.decorator_list if re.match(r"(\w+\.)*score\b", ast.unparse(mark)))
    return next(marks, None)


def target_is_method(file: OwnFile, kind: type, arguments: int) -> bool:
    """Otherwise it is a function of the measurements alone, which Python must not bind to a node."""
    target = _own_attributes(kind)["target"]
    if not inspect.isfunction(target):
        return False
    named_self = list(inspect.signature(target).parameters)[:1] == ["self"]
    return named_self or bool(file.line_of(target) and not _takes(target, arguments))


def check_target(file: OwnFile, kind: Any, takes_rows: bool) -> None:
    target, arguments = kind.target, 2 if takes_rows else 1
    if not callable(target):
        cause = f"the target {target!r} is no function of the {'rows' if takes_rows else 'readings'}."
    elif not _takes(target, arguments + target_is_method(file, kind, arguments)) or (
        takes_rows and inspect.isbuiltin(target)
    ):
        cause = "target has the wrong arguments."
    elif inspect.iscoroutinefunction(target) or inspect.isgeneratorfunction(target):
        cause = "target would never run, as it has async or yield."
    else:
        return
    mend = "Write def target(self, readings), or name a function such as max; or remove it, for the mean."
    if takes_rows:
        mend = "For a regression write def target(self, u, d); or remove it, for the least-squares fit."
    raise file.error(file.line_of(target), cause, mend)


def _check_methods(file: OwnFile, kind: type, attributes: dict[str, Any]) -> None:
    if "__init__" in attributes:
        cause = "a node's parameters and radio are not ready in __init__."
        raise file.error(file.line_of(attributes["__init__"]), cause, "Set the node up in start(self).")
    for name, value in attributes.items():
        line = file.line_of(value)
        if name in _OURS:
            raise file.error(line, f"{name} is one of hubbub's own names on a node.", "Name yours otherwise.")
        if name in _NEEDED_BASES and not issubclass(kind, _NEEDED_BASES[name]):
            mend = f"Derive the class from {_NEEDED_BASES[name].__name__}."
            raise file.error(line, f"{name} would never be called.", mend)
        if (inspect.iscoroutinefunction(value) or inspect.isgeneratorfunction(value)) and _is_called(name):
            raise file.error(line, f"{name} would never run.", "Make it a plain method, without async or yield.")
        if inspect.isfunction(value) and name in _HOOKS and not _takes(value, 1 + len(_HOOKS[name])):
            mend = f"Write def {name}({', '.join(('self', *_HOOKS[name]))})."
            raise file.error(line, f"{name} has the wrong arguments.", mend)


def _is_called(name: str) -> bool:
    return name in _HOOKS or name.startswith("on_")


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # A built-in such as max has no signature.
        pass
    return True


def _messages(file: OwnFile, attributes: dict[str, Any]) -> list[Layout]:
    layouts: list[Layout] = []
    texts = {node.value for node in ast.walk(ast.parse(file.source)) if isinstance(node, ast.Constant)}
    for method, handler in attributes.items():
        if not method.startswith("on_") or method in _HOOKS or not inspect.isfunction(handler):
            continue
        line, arguments = file.line_of(handler), list(inspect.signature(handler).parameters.values())
        if method == "on_wake" and len(arguments) == 1:  # With a sender, it is a message like any other.
            continue
        # A misspelt on_reading must not pass for a message that never comes.
        if len(arguments) < 2 or not (method[3:] in texts or arguments[1].name.lstrip("_") in ("sender", "")):
            cause = f"{method} is none of hubbub's methods, and as a message it would begin with (self, sender)."
            if len(arguments) > 1:
                cause = f'{method} is none of hubbub\'s methods, and nothing sends a message "{method[3:]}".'
            mend = choose_from(method, [name for name in (*_HOOKS, "on_wake") if name.startswith("on_")])
            raise file.error(line, cause, f"{mend} For a message, write def {method}(self, sender, ...).")
        fields, vector = [], ""
        for argument in arguments[2:]:
            kind = _annotated_type(argument.annotation)
            if argument.kind > argument.POSITIONAL_OR_KEYWORD or vector or kind is None:
                mend = "Make each field a float, an int or a bool. The last may be a list[float] or a list[int]."
                raise file.error(line, f"a message cannot carry {argument} here.", mend)
            if kind in _CODES:
                fields.append(f"{argument.name}:{_CODES[kind]}")
            else:
                vector = f"{argument.name}:{_VECTOR_CODES[kind]}"
        layouts.append(Layout(method[3:], _FIRST_KIND + len(layouts), " ".join(fields), vector))
        if layouts[-1].kind >= HANDSHAKE.kind:
            raise file.error(
                line, f"an algorithm can have {HANDSHAKE.kind - _FIRST_KIND} messages.", "Join some of them."
            )
        if layouts[-1].fixed_bytes > BODY_BYTES_MAX:
            raise file.error(line, f"a message can hold {BODY_BYTES_MAX} bytes.", "Give it fewer fields.")
    return layouts


def _annotated_type(annotation: Any) -> Any:
    """None for a type that no frame carries. An annotation may be in quotes."""
    for kind in (*_CODES, *_VECTOR_CODES):
        if annotation == kind or annotation == inspect.formatannotation(kind):
            return kind
    return None
