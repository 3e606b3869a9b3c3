"""What the algorithms that fit weights have in common."""

import math
from collections.abc import Callable
from itertools import count
from typing import Annotated, ClassVar

from pydantic import Field

from hubbub_host.base.scaling import Scaling
from hubbub_host.planning.algorithms.base import AlgorithmKeys, Setup
from hubbub_host.planning.scaling.regression import scale_for_step
from hubbub_host.questions.fit import Fit
from hubbub_host.questions.question import Question
from hubbub_host.scenario.problem import Problem
from hubbub_node.core.frames import BODY_BYTES_MAX, FRAME_BYTES_MAX
from hubbub_node.core.layout import Layout
from hubbub_node.core.port import Config
from hubbub_node.maths.fixed import ONE

_STEP_MANTISSA_MIN = 256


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

    def fitting(self, problem: Problem, module: str, scaling: Scaling) -> Setup:
        """For a rule that fits all the rows so far."""
        settings = {"weights": problem.regressors.shape[1]}
        return self.setup_for(problem, f"hubbub_node.algorithms.regression.{module}", settings, scaling, feed="all")

    def tracking(self, problem: Problem, setup: Setup) -> Setup:
        """For a rule that takes one row an update."""
        setup.feed, setup.tracks = "asked" if problem.time_s is None else "latest", True
        setup.settings["timed"] = problem.time_s is not None
        return setup


class SteppedKeys(RegressionKeys):
    step: float | None = Field(default=None, gt=0)
    node_steps: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)

    def stepped(self, problem: Problem, module: str) -> Setup | None:
        """None where no step is given. An override's settings hold only what differs from the common ones."""
        if self.step is None:
            return None
        updates = 1 + 1000 * problem.duration_s / self.period_ms
        scaling, step_scale = scale_for_step(problem, max([self.step, *self.node_steps.values()]), updates)
        setup = self.tracking(problem, self.fitting(problem, module, scaling))
        setup.settings |= _step_settings(problem, "algorithm.step", self.step, step_scale)
        for name, step in self.node_steps.items():
            key = f"algorithm.node_steps.{name}"
            setup.overrides[problem.number_of(name, key)] = {"settings": _step_settings(problem, key, step, step_scale)}
        return setup


def _step_settings(problem: Problem, key: str, step: float, step_scale: float) -> Config:
    scaled = min(step * step_scale, 2.0**28)  # Any step as large as that diverges at once.
    if scaled * ONE < _STEP_MANTISSA_MIN:
        least = _STEP_MANTISSA_MIN / (step_scale * ONE)
        cause = f"{step:g} is too small for 32-bit arithmetic on these regressors."
        raise problem.source.error(key, cause, f"Make it {1.05 * least:.2g} or more, or remove it.")
    shift = max(0, math.ceil(math.log2(scaled)))
    return {"step_q29": round(scaled / 2**shift * ONE), "step_shift": shift}
