"""What the nodes are asked to compute. Each question is one module here, which names its class QUESTION."""

import pkgutil
from functools import cache
from importlib import import_module

from hubbub_host.base.errors import InputError
from hubbub_host.questions.against_truth import AgainstTruth
from hubbub_host.questions.own.each import OwnTarget, OwnTargets
from hubbub_host.questions.own.lists import OwnFit, OwnList
from hubbub_host.questions.own.scored import Scored
from hubbub_host.questions.question import Question
from hubbub_host.runlog.log import RunLog


@cache
def known_questions() -> dict[str, type[Question]]:
    modules = (import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    built_in = [module.QUESTION for module in modules if hasattr(module, "QUESTION")]
    return {question.name: question for question in (*built_in, OwnTarget, OwnTargets, OwnList, OwnFit)}


def question_named(name: str) -> type[Question]:
    if name not in known_questions():
        raise InputError("the run's log", f"this hubbub does not know the question {name!r}.", "Upgrade hubbub.")
    return known_questions()[name]


def question_of(log: RunLog) -> Question:
    """With its targets at the start of the run."""
    asked = question_named(log.meta.question)(log)
    asked = AgainstTruth(log, asked) if log.meta.truth else asked
    return Scored(log, asked) if log.meta.own and log.meta.own.score else asked
