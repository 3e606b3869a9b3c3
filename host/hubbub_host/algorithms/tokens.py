"""The token algorithms: LMS, RLS and the aggregated gradient."""

from abc import abstractmethod
from typing import Literal

from pydantic import Field

from hubbub_host.algorithms.base import PERIOD_MS_MAX, Setup
from hubbub_host.algorithms.regression import RegressionKeys, SteppedKeys
from hubbub_host.algorithms.ring import ring_configs
from hubbub_host.scenario.problem import Problem
from hubbub_node.fixed import ONE
from hubbub_node.tokens import TOKEN
from hubbub_node.walks.learned import LearnedWalk
from hubbub_node.walks.ring import RingWalk

TOKENS_MAX = 16
_BEACON_FLOOR_MS = 250  # Hellos at the token's own pace would swamp it.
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
        self.check_fits_frame(problem, TOKEN, lambda count: self.cargo_words(count) + _WALK_WORDS.get(self.walk, 0))
        setup = self.set_up_rule(problem)
        setup.beacon_floor_ms = _BEACON_FLOOR_MS
        walk = self.walk if self.self_loops or self.walk == "ring" else "loopless"
        shared = {"walk": f"hubbub_node.walks.{walk}", "tokens": self.tokens, "tracks": setup.tracks}
        setup.settings |= shared | {"uniform": self.walk == "uniform"}
        planned = ring_configs(problem, setup.settings) if self.walk == "ring" else {}
        for node, config in setup.overrides.items():
            own = planned.setdefault(node, {})
            own["settings"] = own.get("settings", setup.settings) | config["settings"]
        setup.overrides = planned
        return setup


class TokenLmsKeys(TokenKeys, SteppedKeys):
    def cargo_words(self, weights: int) -> int:
        return weights + 3 if self.step is None else weights

    def set_up_rule(self, problem: Problem) -> Setup:
        return self.stepped(problem, "token_lms_paper") or self.whitened(problem, "token_lms")


class TokenIagKeys(TokenKeys, SteppedKeys):
    def cargo_words(self, weights: int) -> int:
        return 2 * weights + (4 if self.step is None else 1)

    def set_up_rule(self, problem: Problem) -> Setup:
        setup = self.stepped(problem, "token_iag_step")
        if setup is None:
            return self.whitened(problem, "token_iag")
        setup.settings["sum_shift"] = (len(problem.names) - 1).bit_length()
        return setup


class TokenRlsKeys(TokenKeys):
    forgetting: float = Field(default=1, gt=0, le=1)

    def cargo_words(self, weights: int) -> int:
        return weights * (weights + 3) // 2 + (2 if self.forgetting == 1 else 1)

    def set_up_rule(self, problem: Problem) -> Setup:
        if self.forgetting == 1:
            return self.whitened(problem, "token_rls")
        setup = self.tracking(problem, self.whitened(problem, "token_rls_forgetting"))
        setup.settings["forgetting_q29"] = round(self.forgetting * ONE)
        return setup


ALGORITHMS = {"token-lms": TokenLmsKeys, "token-rls": TokenRlsKeys, "token-iag": TokenIagKeys}
