"""What the algorithms that fit weights have in common."""

import math
from collections.abc import Callable
from itertools import count
from typing import Annotated, ClassVar

from pydantic import Field

from hubbub_host.base.scaling import Scaling
from hubbub_host.planning.algorithms.base import AlgorithmKeys, Setup
from hubbub_host.planning.scaling.regression import scale_by_ranges, scale_for_step
from hubbub_host.questions.fit import Fit
from hubbub_host.questions.question import Question
from hubbub_host.scenario.problem import Problem
from hubbub_node.core.frames import BODY_BYTES_MAX, FRAME_BYTES_MAX
from hubbub_node.core.layout import Layout
from hubbub_node.core.port import Config
from hubbub_node.maths.fixed import ONE

_MODULES = "hubbub_node.algorithms.regression"
_STEP_MANTISSA_MIN = 256
_NORMALISED_STEP_MIN = 1e-4


class RegressionKeys(AlgorithmKeys):
    question: ClassVar[type[Question]] = Fit

    track: bool | None = None  # By default, where the scenario makes the true weights change.

    def check_fits_frame(self, problem: Problem, layout: Layout, words_for: Callable[[int], int]) -> None:
        def frame_bytes(weights: int) -> int:
            return FRAME_BYTES_MAX - BODY_BYTES_MAX + layout.fixed_bytes + words_for(weights) * layout.item_bytes

        weights = problem.regressors.shape[1]
        if frame_bytes(weights) > FRAME_BYTES_MAX:
            most = next(fewer for fewer in count() if frame_bytes(fewer + 1) > FRAME_BYTES_MAX)
            key = "measurements.weights" if problem.model else "measurements.regressors"
            cause = (
                f"{weights} weights need a frame of {frame_bytes(weights)} bytes, but a frame holds {FRAME_BYTES_MAX}."
            )
            other = "" if most > 40 else ', or choose "token-lms", which carries more'
            raise problem.source.error(key, cause, f"Use {most} or fewer, the intercept included{other}.")

    def chooses_memory(self, problem: Problem) -> bool:
        """Whether `track` holds. By default it does where the true weights change, unless the keys name a rule."""
        if self.track is None:
            return not self.hand_set and problem.weights_change
        if self.track and self.hand_set:
            cause = f"with it the nodes choose their own memory, but {self.hand_set} chooses it for them."
            raise problem.source.error("algorithm.track", cause, "Remove one of the two.")
        return self.track

    @property
    def hand_set(self) -> str:
        """The key that sets the filter's memory, if one does."""
        return ""

    def fitting(self, problem: Problem, module: str, rule: str, scaling: Scaling | None = None) -> Setup:
        """For a rule that fits all the rows so far."""
        settings = {"weights": problem.regressors.shape[1], "intercept": problem.intercept}
        scaling = scaling or scale_by_ranges(problem)
        return self.setup_for(problem, f"{_MODULES}.{module}", settings, scaling, feed="all", rule=rule)

    def self_tuning(self, problem: Problem, module: str, rule: str, hurried_ms: int) -> Setup:
        """For `track`. Where rows have times and no period is given, nodes may shorten theirs to `hurried_ms`."""
        setup = self.tracking(problem, self.fitting(problem, module, rule))
        may_hurry = problem.time_s is not None and "period_ms" not in self.model_fields_set
        setup.settings["least_ms"] = hurried_ms if may_hurry else self.period_ms
        return setup

    def tracking(self, problem: Problem, setup: Setup) -> Setup:
        """For a rule that uses each row once."""
        setup.feed, setup.tracks = "asked" if problem.time_s is None else "latest", True
        setup.settings["timed"] = problem.time_s is not None
        return setup


class SteppedKeys(RegressionKeys):
    step: float | None = Field(default=None, gt=0)
    node_steps: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)

    @property
    def hand_set(self) -> str:
        return "" if self.step is None else "step"

    def stepped(self, problem: Problem, module: str, is_normalised: bool = False) -> Setup | None:
        """None where no step is given. An override's settings hold only what differs from the common ones."""
        if self.step is None:
            return None
        updates = 1 + 1000 * problem.duration_s / self.period_ms
        largest = max([self.step, *self.node_steps.values()])
        scaling, step_scale = scale_for_step(problem, largest, updates, is_normalised)
        rule = self.name.replace("lms", "nlms") if is_normalised else self.name
        setup = self.tracking(problem, self.fitting(problem, module, rule, scaling))

        def settings(key: str, step: float) -> Config:
            return (
                _normalised_settings(problem, key, step)
                if is_normalised
                else _step_settings(problem, key, step, step_scale)
            )

        setup.settings |= settings("algorithm.step", self.step)
        for name, step in self.node_steps.items():
            key = f"algorithm.node_steps.{name}"
            setup.overrides[problem.number_of(name, key)] = {"settings": settings(key, step)}
        return setup


class LmsKeys(SteppedKeys):
    normalised: bool = False


def _normalised_settings(problem: Problem, key: str, step: float) -> Config:
    if not _NORMALISED_STEP_MIN <= step < 2:
        cause = f"normalised LMS takes a step from {_NORMALISED_STEP_MIN:g} to below 2, and this is {step:g}."
        raise problem.source.error(key, cause, "Try 0.1; a step of 1 removes each row's error in full.")
    return {"step_q29": round(step / 2 * ONE), "step_shift": 1, "service": "hubbub_node.maths.nlms"}


def _step_settings(problem: Problem, key: str, step: float, step_scale: float) -> Config:
    scaled = min(step * step_scale, 2.0**28)  # Any step as large as that diverges at once.
    if scaled * ONE < _STEP_MANTISSA_MIN:
        least = _STEP_MANTISSA_MIN / (step_scale * ONE)
        cause = f"{step:g} is too small for 32-bit arithmetic on these regressors."
        raise problem.source.error(key, cause, f"Make it {1.05 * least:.2g} or more, or remove it.")
    shift = max(0, math.ceil(math.log2(scaled)))
    return {"step_q29": round(scaled / 2**shift * ONE), "step_shift": shift}
