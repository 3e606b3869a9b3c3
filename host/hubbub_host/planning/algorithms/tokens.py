"""The token algorithms: LMS, RLS and the aggregated gradient."""

import math
from abc import abstractmethod
from typing import Literal

from pydantic import Field

from hubbub_host.planning.algorithms.base import PERIOD_MS_MAX, Setup
from hubbub_host.planning.algorithms.regression import LmsKeys, RegressionKeys, SteppedKeys
from hubbub_host.scenario.problem import Problem
from hubbub_node.links.tokens import TOKEN
from hubbub_node.links.walks.learned import LearnedWalk
from hubbub_node.links.walks.ring import RingWalk
from hubbub_node.maths.fixed import ONE

TOKENS_MAX = 16
_BEACON_FLOOR_MS = 250  # Hellos at the token's own pace would swamp it.
_HURRIED_MS = 2
_WALK_WORDS = {"ring": RingWalk.cargo_words, "learned": LearnedWalk.cargo_words}


class TokenKeys(RegressionKeys):
    period_ms: int = Field(default=20, ge=1, le=PERIOD_MS_MAX)
    walk: Literal["metropolis", "uniform", "ring", "learned"] = "metropolis"
    self_loops: bool = True
    tokens: int = Field(default=1, ge=1, le=TOKENS_MAX)

    @abstractmethod
    def cargo_words(self, weights: int) -> int: ...

    @abstractmethod
    def set_up_rule(self, problem: Problem) -> Setup: ...

    def set_up(self, problem: Problem) -> Setup:
        if self.walk == "learned" and not self.self_loops:
            cause = "the learned walk favours a node by staying there, so it needs self-loops."
            raise problem.source.error("algorithm.self_loops", cause, "Remove self_loops, or choose another walk.")
        is_tracker = self.chooses_memory(problem)
        cargo_words = (lambda weights: weights + 3) if is_tracker else self.cargo_words
        self.check_fits_frame(problem, TOKEN, lambda count: cargo_words(count) + _WALK_WORDS.get(self.walk, 0))
        if is_tracker:
            setup = self.self_tuning(problem, "token_tracker", "token-lms-newton", _HURRIED_MS)
        else:
            setup = self.set_up_rule(problem)
        setup.beacon_floor_ms = _BEACON_FLOOR_MS
        walk = self.walk if self.self_loops or self.walk == "ring" else "loopless"
        shared = {"walk": f"hubbub_node.links.walks.{walk}", "tokens": self.tokens, "tracks": setup.tracks}
        setup.settings |= shared | {"uniform": self.walk == "uniform"}
        planned = {}
        if self.walk == "ring":
            from hubbub_host.planning.ring import ring_configs

            planned = ring_configs(problem, setup.settings)
        for node, config in setup.overrides.items():
            own = planned.setdefault(node, {})
            own["settings"] = own.get("settings", setup.settings) | config["settings"]
        setup.overrides = planned
        return setup


class TokenLmsKeys(TokenKeys, LmsKeys):
    def cargo_words(self, weights: int) -> int:
        return weights + 3 if self.step is None else weights

    def set_up_rule(self, problem: Problem) -> Setup:
        return self.stepped(problem, "token_lms", self.normalised) or self.fitting(problem, "token_miso", "token-miso")


class TokenIagKeys(TokenKeys, SteppedKeys):
    def cargo_words(self, weights: int) -> int:
        return 2 * weights + (4 if self.step is None else 1)

    def set_up_rule(self, problem: Problem) -> Setup:
        setup = self.stepped(problem, "token_iag_step")
        if setup is None:
            return self.fitting(problem, "token_iag", "token-iag")
        setup.settings["sum_shift"] = (len(problem.names) - 1).bit_length()
        return setup


class TokenRlsKeys(TokenKeys):
    forgetting: float = Field(default=1, gt=0, le=1)

    @property
    def hand_set(self) -> str:
        return "forgetting" * ("forgetting" in self.model_fields_set)

    def cargo_words(self, weights: int) -> int:
        return weights * (weights + 3) // 2 + 2 * (self.forgetting == 1)

    def set_up_rule(self, problem: Problem) -> Setup:
        if self.forgetting == 1:
            return self.fitting(problem, "token_rls", "token-rls")
        setup = self.tracking(problem, self.fitting(problem, "token_rls_forgetting", "token-rls"))
        remembered = min(1 / (1 - self.forgetting), 1 + 1000 * problem.duration_s / self.period_ms)  # Rows.
        shift = math.ceil(math.log2(remembered) / 2) + 1
        setup.settings |= {"root_q29": round(math.sqrt(self.forgetting) * ONE), "shift": shift}
        return setup


ALGORITHMS = {"token-lms": TokenLmsKeys, "token-rls": TokenRlsKeys, "token-iag": TokenIagKeys}
