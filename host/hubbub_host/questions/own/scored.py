"""Any question, where the user's own score judges the estimates in place of their distance from a target."""

from typing import Any

from hubbub_host.judging.curves import Curves
from hubbub_host.judging.scores import Scores
from hubbub_host.questions.own.answers import loaded_factory
from hubbub_host.questions.question import Ending, ErrorAxis, Question, Restated
from hubbub_host.runlog.log import RunLog


class Scored(Restated):
    """An estimate's error and its misfit are both its score."""

    def __init__(self, log: RunLog, asked: Question) -> None:
        own, factory = log.meta.own, loaded_factory(log)
        assert own and own.score
        self._name, tolerance = own.score.replace("_", " "), own.tolerance
        words = {
            "tolerance": tolerance,
            "tolerance_text": f"{tolerance:g} in {self._name}",
            "misfit_text": "by its own score",
            "misfit_column": "score",
            "worst_error_text": f"Worst {self._name}",
            "compared_by": "worst_error",
        }
        super().__init__(log, asked, words)
        function = None if log.own_scores.exists or not factory else factory.score_function(log.meta, own.score)
        self.targets.scores = self._scores = Scores(log, function, asked.is_vector)
        self.targets.tolerance = tolerance

    def summary(self, curves: Curves, misfit: float | None, diverged: bool) -> dict[str, Any]:
        late = None if diverged else self._scores.mean_after(curves.end_s / 2)
        return self._asked.summary(curves, None, diverged) | {"score": late, "final_score": misfit}

    def key_figure(self, summary: dict[str, Any]) -> tuple[str, str | None]:
        return "Mean score", None if summary["score"] is None else f"{summary['score']:.3g}"

    def verdict(self, ending: Ending) -> list[str]:
        late, final = ending.summary["score"], ending.summary["final_score"]
        healthy = "healthy " * (not self.targets.healthy[-1].all())
        standing = "within" if final <= self.tolerance else "beyond"
        ends = f"ends {standing} the tolerance of {self.tolerance:g}"
        mean = f"over the {healthy}nodes and the second half of the run"
        at_end = f"At the end the worst {healthy}node scores {final:.3g}."
        if late is None:
            sentences = [f"Its {self._name} {ends}.", at_end]
        elif ending.keeps_changing:
            sentences = [
                f"Its {self._name} averages {late:.3g} while tracking, and {ends}.",
                f"That is {mean}.",
                at_end,
            ]
        else:
            sentences = [f"Its {self._name} {ends}.", at_end, f"The mean {mean} is {late:.3g}."]
        return [*sentences, *(sentence.replace("very node", f"very {healthy}node") for sentence in ending.when)]

    def error_axis(self, quantity: str) -> ErrorAxis:
        return ErrorAxis(self._name.capitalize(), False, 10, self.tolerance, f"tolerance, {self.tolerance:g}")
