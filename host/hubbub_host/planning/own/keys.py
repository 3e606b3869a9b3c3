"""A user's own algorithm as the host sees it: its keys, and its nodes' settings."""

import ast
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field, PrivateAttr, TypeAdapter, ValidationError, create_model
from pydantic_core import SchemaError

from hubbub_host.base.scaling import Scaling
from hubbub_host.base.section import Section
from hubbub_host.inputs.keys import KeyPlace
from hubbub_host.inputs.paths import one_file
from hubbub_host.planning.algorithms.base import PERIOD_MS_MAX, AlgorithmKeys, Setup
from hubbub_host.planning.algorithms.tokens import TOKENS_MAX
from hubbub_host.planning.own.aims import set_aims
from hubbub_host.planning.own.file import Declared, OwnFile, load, read_own_file
from hubbub_host.questions.fit import Fit
from hubbub_host.questions.question import Question
from hubbub_host.scenario.problem import Problem
from hubbub_host.scenario.source import Source
from hubbub_node import user
from hubbub_node.core.layout import Layout
from hubbub_node.links.tokens import RECEIPT, TOKEN

_FLOAT = np.finfo(np.float32)
_ROUNDING_SHARE = 1e-4  # Of the spread. More would show beside the tolerance by which a run is judged.
_TOKEN_BEACON_FLOOR_MS = 250
_TOKEN_KEYS: dict[str, Any] = {
    "walk": (Literal["metropolis", "uniform"], "metropolis"),
    "self_loops": (bool, True),
    "tokens": (int, Field(default=1, ge=1, le=TOKENS_MAX)),
}
_TAKEN = ("target", "tracks", "dimension", "tokens")
_TRAILER = "\n\nALGORITHM = __import__('hubbub_node.user_bridge', None, None, ('maker',)).maker({}, __name__)\n"


def _fitting_a_board(value: float) -> float:
    if abs(value) > float(_FLOAT.max):
        raise ValueError(f"Keep it within {_FLOAT.max:.2g} of 0, where a board's floats end")
    return value


_Float = Annotated[float, AfterValidator(_fitting_a_board)]


class OwnKeys(AlgorithmKeys):
    """Its further keys are those of `OwnAlgorithm.keys`, and have passed that model."""

    takes_quantities = True
    model_config = ConfigDict(extra="allow")
    _file: OwnFile = PrivateAttr()
    _tells_when_done: bool = PrivateAttr(False)

    @property
    def tells_when_done(self) -> bool:  # type: ignore[override]
        return self._tells_when_done

    def set_up(self, problem: Problem) -> Setup:
        return _set_up(self, load(self._file), problem)


class OwnRegressionKeys(OwnKeys):
    question: ClassVar[type[Question]] = Fit


class OwnAlgorithm:
    """The file that `algorithm.name` names, loaded and checked."""

    def __init__(self, name: str, source: Source) -> None:
        self._file = read_own_file(one_file(name, "name", KeyPlace(source.path, "algorithm")))
        self._declared = load(self._file)

    def keys(self) -> type[Section]:
        kind, parameters = self._declared.kind, self._declared.parameters
        period = user.Parameter(kind.period_ms, at_least=1, at_most=PERIOD_MS_MAX)
        fields = {"name": (str, ...), **(_TOKEN_KEYS if issubclass(kind, user.TokenAlgorithm) else {})}
        for name in parameters:
            if (
                name in fields
                or name[0] == "_"
                or (hasattr(kind.__mro__[-2], name) and name != "position")
                or name in _TAKEN
            ):
                raise self._file.error(None, f"a parameter cannot be called {name}.", "Name it otherwise.")
        if type(kind.period_ms) is not int:
            raise self._file.error(None, "period_ms is not a whole number.", "Write, say, period_ms = 200.")
        fields |= {name: self._field(name, declared) for name, declared in {"period_ms": period, **parameters}.items()}
        model: type[Section] = create_model("OwnKeys", __base__=Section, **_unshadowed(fields))
        return model

    def checked(self, values: Section, regression: bool) -> OwnKeys:
        """A class that has a method for only one kind of measurements is of that kind, whatever the scenario has."""
        takes_rows, takes_readings = self._declared.defines("on_row"), self._declared.defines("on_reading")
        is_regression = regression if takes_rows == takes_readings else takes_rows
        keys = (OwnRegressionKeys if is_regression else OwnKeys)(name="")
        keys = keys.model_copy(update=values.model_dump(by_alias=True))  # A second check would turn 2.0 into 2.
        keys._file = self._file
        keys._tells_when_done = self._declared.wakes and "allow_sleep" in self._file.source
        return keys

    def _field(self, name: str, parameter: user.Parameter) -> tuple[Any, Any]:
        required = isinstance(parameter.default, type) or parameter.default == list[float]
        default = list(parameter.default) if isinstance(parameter.default, tuple) else parameter.default
        kind: Any = default if required else type(default)
        kind = list[float] if kind is list else kind
        bounds: dict[str, Any] = dict(zip(("gt", "ge", "lt", "le"), parameter.bounds, strict=True))
        has_bounds = any(bound is not None for bound in bounds.values())
        can_bound = kind in (float, int) and all(isinstance(bound, int | float | None) for bound in bounds.values())
        if kind not in (float, int, bool, str, list[float]) or (has_bounds and not can_bound):
            mend = "Give it a number, True or False, text or a list of numbers. Only a number can have bounds."
            raise self._file.error(None, f"the parameter {name} cannot be declared so.", mend)
        kind = {float: _Float, list[float]: list[_Float]}.get(kind, kind)
        try:
            if parameter.choices is not None:
                kind = Literal[tuple(parameter.choices)]
            if not required:
                TypeAdapter(Annotated[kind, Field(**bounds)], config=Section.model_config).validate_python(default)
        except (ValidationError, SchemaError, TypeError, AssertionError):
            cause = f"the default of {name}, {default!r}, is outside its own bounds or choices."
            raise self._file.error(None, cause, "Mend one or the other.") from None
        return Annotated[kind, Field(**bounds)], ... if required else default


def _unshadowed(fields: dict[str, Any]) -> dict[str, Any]:
    """A parameter may share its name with one of pydantic's methods, such as `copy`. It then goes by an alias."""
    renamed = {}
    for name, (kind, default) in fields.items():
        taken = hasattr(Section, name) or name.startswith("model_")
        renamed[f"own_{name}" if taken else name] = (Annotated[kind, Field(alias=name)] if taken else kind), default
    return renamed


def _set_up(keys: OwnKeys, declared: Declared, problem: Problem) -> Setup:
    file, kind, given = declared.factory.file, declared.kind, keys.model_dump()
    weights, timed = problem.regressors.shape[1], problem.time_s is not None
    draws_rows = bool(weights) and not declared.defines("on_row")
    parameters = {name: given[name] for name in declared.parameters}
    settings = {
        "weights": weights,
        "parameters": parameters,
        "messages": [[layout.name, layout.kind, layout.fields, layout.vector] for layout in declared.messages],
        "periodic": declared.defines("on_period"),
        "clocked": "time_s" in file.source,  # Counting time costs a timer, which most algorithms can do without.
        "draws_rows": draws_rows,
        "timed": timed,
        "service": "hubbub_node.user_links" if issubclass(kind, user.LinkedAlgorithm) else None,
    }
    if declared.wakes:
        settings["wakes"] = True
    setup = keys.setup_for(
        problem,
        file.module,
        settings,
        _float_scaling(problem),
        feed="latest" if not weights or (draws_rows and timed) else "asked" if draws_rows else "all",
        tracks=bool(weights and getattr(kind, "tracks", draws_rows)),
        overrides={node: {"name": name} for node, name in enumerate(problem.names)},
        module_source=file.source + _TRAILER.format(declared.factory.name),
    )
    own = {"path": str(file.path), "source": file.source, "module": file.module}
    setup.meta = {"own": own | set_aims(setup, declared, problem)}
    _tell_positions(setup, declared, problem)
    declared.factory.messages = tuple(declared.messages)
    if issubclass(kind, user.TokenAlgorithm):
        settings |= {
            "service": "hubbub_node.user_tokens",
            "walk": "hubbub_node.links.walks." + (given["walk"] if given["self_loops"] else "loopless"),
            "uniform": given["walk"] == "uniform",
            "tokens": given["tokens"],
        }
        setup.beacon_floor_ms = _TOKEN_BEACON_FLOOR_MS
        declared.factory.messages += (Layout(TOKEN.name, TOKEN.kind, TOKEN.fields, "cargo:f"), RECEIPT)
    if file.path.is_file():
        problem.files.append(file.path)
    return setup


def _tell_positions(setup: Setup, declared: Declared, problem: Problem) -> None:
    """Only to a file that reads them, so that no other's frames or memory depend on them."""
    file = declared.factory.file
    attributes = (node for node in ast.walk(ast.parse(file.source)) if isinstance(node, ast.Attribute))
    uses = [node.ctx for node in attributes if node.attr == "position"]
    if not uses or declared.defines("position") or any(isinstance(use, ast.Store) for use in uses):
        return
    if problem.tracks:
        mend = 'Set measurements.position = "quantities", and take x and y from the end of each reading.'
        raise file.error(None, "it reads self.position, which is fixed, but the nodes move.", mend)
    for node, place in problem.positions.items():
        setup.overrides[node]["position"] = list(place)


def _float_scaling(problem: Problem) -> Scaling:
    value = problem.value[~np.isnan(problem.value)]
    largest = float(np.abs(value).max())
    if max(largest, float(np.abs(problem.regressors).max(initial=0))) > float(_FLOAT.max):
        cause = f"your own algorithm gets 32-bit floats, which end at {_FLOAT.max:.2g}, and these go beyond that."
        raise problem.source.error("measurements", cause, "Give them in a larger unit.")
    floats = np.finfo(np.float64) if problem.is_in_rounds else _FLOAT
    rounding, spread = (
        float(np.abs(value.astype(floats.dtype).astype(float) - value).max()),
        np.ptp(value),
    )
    if 0 < spread * _ROUNDING_SHARE < rounding:
        problem.notes.append(
            f"Your own algorithm gets 32-bit floats, which round these values by up to {rounding:.2g}, though they "
            f"differ by only {spread:.2g}. Subtract what they have in common."
        )
    unit = np.array([[max(largest * float(floats.eps), float(_FLOAT.smallest_subnormal))]])
    limits = float(_FLOAT.min), float(_FLOAT.max)
    encoder = np.eye(len(problem.quantities)) / unit
    return Scaling(np.zeros(len(encoder)), encoder, unit, np.zeros(1), limits, floats=True, exact=problem.is_in_rounds)
