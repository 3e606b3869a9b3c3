"""What every question must say: its columns, its target, its error and tolerance, and the words for them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

from hubbub_host.base.wording import printable, to_digits
from hubbub_host.judging.curves import Curves
from hubbub_host.judging.predictions import Predictions
from hubbub_host.judging.targets import Targets
from hubbub_host.judging.tracking import Tracking
from hubbub_host.runlog.log import RunLog
from hubbub_host.runlog.meta import Meta


@dataclass
class Ending:
    """What the analysis knows of a run that has a result, for its verdict."""

    curves: Curves
    summary: dict[str, Any]
    names: list[str]
    who: str  # The nodes of the largest group, in words.
    when: list[str]  # Sentences on when every node was within the tolerance.
    time_and_cost: Callable[[float], str]
    show: Callable[[float], str]  # A time.
    tracking: Tracking | None
    keeps_changing: bool  # The readings do, often enough for the run to be judged by how it follows them.
    is_untrue: bool = False  # The target is far from a hidden truth, so the nodes can at best agree.

    @property
    def worst(self) -> str:
        return "the worst node" + " that has an estimate" * bool(self.curves.lacking.any())

    def headline(self, goal: str, value: str | None = None, labels: Sequence[str] = ()) -> str:
        """`value` is the final target's. `labels` name an estimate's numbers, if there are several."""
        named = goal if value is None else f"{value}, {goal}"
        if not (self.tracking and self.keeps_changing):
            reached = "Agreed on" if self.is_untrue else "Converged to"
            return f"{'Not converged to' if self.summary['converged_s'] is None else reached} {named}."
        error = f"an RMS error of {self.summary['tracking_rms_error']:.2g}"
        error += f" at worst, in {printable(labels[self.tracking.worst])}" if len(labels) > 1 else ""
        if self.tracking.lags:
            return f"Does not keep up with {goal}, with {error}."
        if self.is_untrue and self.summary["converged_s"] is not None:
            return f"Agreed on {named}, with {error} while tracking."
        return f"Tracks {goal}, with {error}."

    def while_tracking(self, what: str) -> list[str]:
        """To follow the headline. `what` is the number whose error that gives."""
        if not (self.tracking and self.keeps_changing):
            return []
        span = f"from {self.show(self.tracking.from_s)} to {self.show(self.tracking.to_s)}"
        low, high = self.tracking.range_of(self.tracking.worst)
        ends = " and ".join(to_digits(end, (high - low) / 100) for end in (low, high))
        moved = f", and {what} lay between {ends}" * (high > low)
        return [f"That is over all nodes {span}, while the readings were changing{moved}."]

    def beyond(self, tolerance: float) -> str:
        """To follow the final error, whose rounded figure may not show that it is too large."""
        is_beyond = (self.curves.final_misfit > tolerance).any() and not self.keeps_changing
        return ", beyond the tolerance" * bool(is_beyond)


class ErrorAxis(NamedTuple):
    """How the report draws each node's error over time."""

    label: str
    shows_misfit: bool  # Otherwise it shows the error in the user's units.
    decades: int  # The most that it spans.
    tolerance: float  # Where to draw a line; 0 for nowhere.
    tolerance_label: str


class Question(ABC):
    """An instance belongs to one run. Nothing outside this package asks which question it is.

    An estimate's error is its distance from the target in the user's units. Its misfit is that error as a plain
    number, which the tolerance bounds.
    """

    name: ClassVar[str]  # Stored in the log.
    noun: ClassVar[str]  # The kind of question, as in "this run finds an average". Only runs of one kind compare.
    takes_rows: ClassVar[bool]  # Samples are the rows of a regression, and not readings that replace each other.
    sample_noun: ClassVar[str]  # What messages call one sample: "reading" or "row".
    is_vector: ClassVar[bool]  # Whether outputs give an estimate as a list, and not as one number.
    tolerance: ClassVar[float]  # A node is right if its misfit is at most this.
    tolerance_text: ClassVar[str]  # As in "every node is within 0.001 of the spread".
    misfit_text: ClassVar[str]  # How an error becomes a misfit, for the live view.
    misfit_column: ClassVar[str]  # The misfit's column in the data of a report's figure.
    worst_error_text: ClassVar[str]  # The live view's label for the error of the worst node.
    component_text: ClassVar[str]  # For one of `labels`, on an axis.
    components_drawn: ClassVar[int] = 6  # The most of those that get a panel.
    compared_by: ClassVar[Literal["worst_error", "msd_db"]]  # The curve by which runs are compared.
    targets: Targets
    predictions: Predictions | None = None  # Of a regression's timed rows, once the run has been judged.

    def __init__(self, log: RunLog) -> None:
        self.meta = log.meta

    @staticmethod
    @abstractmethod
    def columns(regressors: int) -> list[str]:
        """The names of an estimate's numbers, in the log and in estimates.csv."""

    @classmethod
    def target_columns(cls, meta: Meta) -> list[str]:
        return [f"target_{name}" for name in cls.columns(len(meta.regressor_names))] if cls.is_vector else ["target"]

    @property
    @abstractmethod
    def labels(self) -> list[str]:
        """The user's own name for each of an estimate's numbers."""

    @property
    @abstractmethod
    def answer_text(self) -> str:
        """As in "the mean of what was read"."""

    def finish(self, log: RunLog, curves: Curves) -> None:  # noqa: B027
        """Called when all estimates have been judged, for what else the summary needs from the log."""

    @abstractmethod
    def summary(self, curves: Curves, misfit: float | None, diverged: bool) -> dict[str, float | None]:
        """Its own keys of summary.json. `misfit` is the worst node's at the end."""

    @abstractmethod
    def key_figure(self, summary: dict[str, Any]) -> tuple[str, str | None]:
        """A heading, and this run's cell, in a table that compares runs."""

    @abstractmethod
    def verdict(self, ending: Ending) -> list[str]:
        """The first sentence is the headline."""

    @abstractmethod
    def error_axis(self, quantity: str) -> ErrorAxis:
        """`quantity` is the name of the measured value, ready to be drawn."""

    def follows(self, curves: Curves) -> bool:
        """For a filter that tracks: whether it is as close as one should expect."""
        return True

    def show_misfit(self, misfit: float) -> str:
        return f"{misfit:g}"


class Restated(Question):
    """It speaks as the question that was asked, but for the given words and the methods that a subclass has."""

    def __init__(self, log: RunLog, asked: Question, words: dict[str, Any]) -> None:
        super().__init__(log)
        self._asked = asked
        vars(self).update({name: getattr(asked, name) for name in Question.__annotations__} | words)
        vars(self).update(columns=asked.columns, target_columns=asked.target_columns)

    @staticmethod
    def columns(regressors: int) -> list[str]:
        raise NotImplementedError("each instance has those of the question that was asked")

    @property
    def labels(self) -> list[str]:
        return self._asked.labels

    @property
    def answer_text(self) -> str:
        return self._asked.answer_text

    def follows(self, curves: Curves) -> bool:
        return self._asked.follows(curves)
