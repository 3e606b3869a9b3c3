"""What a user's algorithm estimates, and what it is judged by: its columns, its target and its score."""

import inspect
from numbers import Real
from typing import Any

from hubbub_host.base.limits import STATISTICS_MAX
from hubbub_host.base.statistics import column_names, named_twice
from hubbub_host.planning.algorithms.base import Setup
from hubbub_host.planning.own.file import Declared, check_target
from hubbub_host.questions.means import Means
from hubbub_host.questions.own.answers import METHOD, describe_target
from hubbub_host.questions.own.each import OwnTarget, OwnTargets
from hubbub_host.questions.own.lists import OwnFit, OwnList
from hubbub_host.scenario.problem import Problem

_OUR_COLUMNS = ["time_s", "node", "token", "hops", "updated"]


def set_aims(setup: Setup, declared: Declared, problem: Problem) -> dict[str, Any]:
    """Give the set-up its question and its columns, and return what the log must know besides."""
    file, kind, takes_rows = declared.factory.file, declared.kind, bool(problem.regressor_names)
    aims: dict[str, Any] = {}
    if declared.defines("target"):
        check_target(file, kind, takes_rows)
        aims |= describe_target(getattr(kind, "target", None))
    if names := _estimate_names(declared):
        if aims and aims["target"] != METHOD:
            cause = f"its estimate is a list, but the target {aims['target']} gives one number."
            raise file.error(None, cause, "Write def target(self, readings), and return a list.")
        setup.question, setup.columns = OwnFit if takes_rows else OwnList, names
    elif aims:
        setup.question = OwnFit if takes_rows else OwnTargets if problem.further_names else OwnTarget
    elif problem.further_names:
        setup.question = Means
    if problem.further_names:
        setup.settings["quantities"] = len(problem.quantities)
        setup.columns = names or column_names(
            problem.quantities, [aims.get("target", "mean").replace(METHOD, "estimate")]
        )
    if names or problem.further_names:
        setup.settings["width"] = len(setup.columns)
        if twice := named_twice(_OUR_COLUMNS + setup.columns):
            raise file.error(None, f"its estimates would have two columns called {twice}.", "Rename one.")
    setup.tracks &= not (names or aims)
    return aims | _score(declared)


def _estimate_names(declared: Declared) -> list[str]:
    names = getattr(declared.kind, "estimate_names", ())
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) and name.isprintable() for name in names):
        mend = 'Write, say, estimate_names = ("level", "slope").'
        raise declared.factory.file.error(None, "estimate_names is not a list of names.", mend)
    if len(names) > STATISTICS_MAX:
        cause = f"an estimate can have {STATISTICS_MAX} numbers, but estimate_names has {len(names)}."
        raise declared.factory.file.error(None, cause, "Name fewer.")
    return list(names)


def _score(declared: Declared) -> dict[str, Any]:
    file = declared.factory.file
    functions = dict(inspect.getmembers_static(declared.kind, inspect.isfunction))
    mend = "Write @score(tolerance=0.1) above one method with the arguments (self, estimate, group)."
    if any(function.__qualname__.startswith("score.<locals>") for function in functions.values()):
        raise file.error(None, "@score has no tolerance.", mend)
    marked = {name: function for name, function in functions.items() if hasattr(function, "tolerance")}
    if len(marked) > 1:
        raise file.error(None, f"it has several scores: {', '.join(marked)}.", mend)
    for name, function in marked.items():
        tolerance = vars(function)["tolerance"]
        if not isinstance(tolerance, Real) or not 0 < float(tolerance) < float("inf"):
            raise file.error(file.line_of(function), f"the tolerance {tolerance!r} is no number above 0.", mend)
        if len(inspect.signature(function).parameters) != 3:
            raise file.error(file.line_of(function), f"{name} has the wrong arguments.", mend)
        return {"score": name, "tolerance": float(tolerance)}
    return {}
