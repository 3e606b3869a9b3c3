"""The mean of each of several quantities, from an algorithm that finds nothing else."""

from hubbub_host.questions.mean import MeanTargets
from hubbub_host.questions.several import SeveralAnswers
from hubbub_host.runlog.log import RunLog


class Means(SeveralAnswers):
    name = "means"

    def __init__(self, log: RunLog) -> None:
        super().__init__(log)
        self.statistics = ["weighted mean" if log.meta.weighted else "mean"]
        self.targets = MeanTargets(log, self.tolerance)


QUESTION = Means
