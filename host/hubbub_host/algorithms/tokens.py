"""Token LMS."""

import math
from typing import ClassVar, Literal

from pydantic import Field

from hubbub_host.algorithms.base import PERIOD_MS_MAX, AlgorithmKeys, Setup
from hubbub_host.scaling.regression import scale_for_step, scale_whitened
from hubbub_host.scenario.problem import Problem
from hubbub_node.fixed import ONE
from hubbub_node.frames import BODY_BYTES_MAX, FRAME_BYTES_MAX
from hubbub_node.tokens import TOKEN

_BEACON_FLOOR_MS = 250  # Hellos at the token's own pace would swamp it.
_STEP_MANTISSA_MIN = 256


class TokenLmsKeys(AlgorithmKeys):
    fits_weights: ClassVar[bool] = True

    period_ms: int = Field(default=20, ge=1, le=PERIOD_MS_MAX)
    step: float | None = Field(default=None, gt=0)
    walk: Literal["metropolis", "uniform"] = "metropolis"

    def set_up(self, problem: Problem) -> Setup:
        count = problem.regressors.shape[1]
        _check_fits_frame(problem, count, spare_words=2 if self.step is None else 0)
        columns = [f"w{index + 1}" for index in range(count)]
        settings = {"weights": count, "walk": self.walk, "timed": problem.time_s is not None}
        module = "hubbub_node.algorithms.token_lms"
        if self.step is None:
            return Setup(module, settings, scale_whitened(problem), columns, "all", False, _BEACON_FLOOR_MS)
        scaling, scaled_step = scale_for_step(problem, self.step)
        shift = min(max(0, math.ceil(math.log2(scaled_step))), 28)
        mantissa = min(round(scaled_step / 2**shift * ONE), ONE)
        if mantissa < _STEP_MANTISSA_MIN:
            least = self.step * _STEP_MANTISSA_MIN / (scaled_step * ONE)
            cause = f"{self.step:g} is too small for 32-bit arithmetic on these regressors."
            raise problem.source.error("algorithm.step", cause, f"Make it {1.05 * least:.2g} or more, or remove it.")
        settings |= {"step_q29": mantissa, "step_shift": shift}
        feed: Literal["latest", "asked"] = "asked" if problem.time_s is None else "latest"
        return Setup(module + "_paper", settings, scaling, columns, feed, True, _BEACON_FLOOR_MS)


def _check_fits_frame(problem: Problem, count: int, spare_words: int) -> None:
    most = (BODY_BYTES_MAX - TOKEN.fixed_bytes) // TOKEN.item_bytes - spare_words
    if count > most:
        size = FRAME_BYTES_MAX - BODY_BYTES_MAX + TOKEN.fixed_bytes + (count + spare_words) * TOKEN.item_bytes
        key = "measurements.weights" if problem.model else "measurements.regressors"
        cause = f"{count} weights need a frame of {size} bytes, but a frame holds {FRAME_BYTES_MAX}."
        raise problem.source.error(key, cause, f"Use {most} or fewer, the intercept included.")


ALGORITHMS = {"token-lms": TokenLmsKeys}
