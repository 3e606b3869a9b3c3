"""Keeping what a user's target and score give, at the end of a run."""

import numpy as np

from hubbub_host.judging.errors import judge
from hubbub_host.questions import question_named
from hubbub_host.questions.own.answers import METHOD, Answers, loaded_factory
from hubbub_host.questions.own.scored import Scored
from hubbub_host.runlog.log import RunLog


def record_answers(log: RunLog) -> None:
    """For each moment that has estimates, if their file is loaded."""
    own = log.meta.own
    if not own or not (own.target == METHOD or own.score) or not loaded_factory(log):
        return
    asked = question_named(log.meta.question)(log)
    question = Scored(log, asked) if own.score else asked
    scores = []
    with np.errstate(over="ignore", invalid="ignore"):
        for judged in judge(log, question.targets):
            if own.score:
                read = judged.both[0] if judged.both else judged
                scores.append(np.column_stack([read.time_s, read.node, read.error]))
    if isinstance(answers := getattr(asked, "answers", None), Answers):
        log.set_own_targets(answers.by_digest)
    if own.score:
        log.set_own_scores(scores)
