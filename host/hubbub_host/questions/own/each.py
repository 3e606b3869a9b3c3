"""A target that is one number from the readings of one quantity. With several quantities, it is asked of each."""

import numpy as np

from hubbub_host.questions.own.answers import BUILT_IN, Answers
from hubbub_host.questions.readings import FunctionTargets, ReadingsQuestion
from hubbub_host.questions.several import SeveralAnswers
from hubbub_host.runlog.log import RunLog


class OwnTarget(ReadingsQuestion):
    name = "own"

    def __init__(self, log: RunLog) -> None:
        super().__init__(log)
        own = log.meta.own
        assert own and own.target and own.goal
        self.goal, self.answers = own.goal, Answers(log)
        function = BUILT_IN[own.target][0] if own.target in BUILT_IN else self._remembered
        self.targets = FunctionTargets(log, self.tolerance, function)

    def _remembered(self, readings: list[float]) -> float:
        return self.answers.of(np.array(readings), lambda: (readings,))[0]


class OwnTargets(SeveralAnswers, OwnTarget):
    name = "own_each"

    def __init__(self, log: RunLog) -> None:
        super().__init__(log)
        self.statistics = [self.goal]
