"""What the host must know about an algorithm."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import Field

from hubbub_host.base.limits import NODES_MAX, STATISTICS_MAX
from hubbub_host.base.scaling import Scaling
from hubbub_host.base.section import Section
from hubbub_host.base.statistics import column_names, named_twice
from hubbub_host.questions.mean import Mean
from hubbub_host.questions.question import Question
from hubbub_host.runlog.meta import Feed
from hubbub_host.scenario.problem import Problem
from hubbub_node.core.port import Config

PERIOD_MS_MAX = 3_600_000
DEFAULT_SLOTS = 32  # In a node's table of neighbours.


@dataclass
class Setup:
    question: type[Question]
    module: str  # The node's module, which holds ALGORITHM.
    settings: Config
    scaling: Scaling
    columns: list[str]  # Of the estimates.
    feed: Feed = "latest"
    tracks: bool = False  # The filter follows the present weights, and not the fit of all rows.
    tells_when_done: bool = False
    beacon_floor_ms: int = 50
    overrides: dict[int, Config] = field(default_factory=dict)  # Keys of single nodes' configs.
    module_source: str | None = None  # Where the module is a user's own, and no part of the firmware.
    meta: dict[str, Any] = field(default_factory=dict)  # For the log.
    rule: str = ""  # The method that really runs. It is the algorithm's name, unless that stands for several.
    nodes_max: int = NODES_MAX  # How many numbers its frames have room for.

    @property
    def estimate_words(self) -> int:
        return len(self.columns) + self.scaling.further_words


class AlgorithmKeys(Section):
    """The [algorithm] table."""

    question: ClassVar[type[Question]] = Mean  # What the algorithm answers.
    takes_quantities: ClassVar[bool] = False  # Several at once.
    tells_when_done: ClassVar[bool] = False  # Its node sets `done`, so that a wake window can close early.

    name: str
    period_ms: int = Field(default=500, ge=1, le=PERIOD_MS_MAX)

    @abstractmethod
    def set_up(self, problem: Problem) -> Setup: ...

    def setup_for(self, problem: Problem, module: str, settings: Config, scaling: Scaling, **more: Any) -> Setup:
        columns = self.question.columns(problem.regressors.shape[1])
        more.setdefault("rule", self.name)
        return Setup(self.question, module, settings, scaling, columns, tells_when_done=self.tells_when_done, **more)


def statistics_columns(problem: Problem, statistics: list[str]) -> list[str]:
    columns = column_names(problem.quantities, statistics)
    if len(columns) > STATISTICS_MAX:
        cause = f"they make {len(columns)} numbers for each node, and the limit is {STATISTICS_MAX}."
        raise problem.source.error("algorithm.statistics", cause, "Ask for fewer statistics or quantities.")
    if twice := named_twice(columns):
        cause = f"two of the results would be called {twice}."
        raise problem.source.error("measurements.value", cause, "Rename one of the columns.")
    return columns
