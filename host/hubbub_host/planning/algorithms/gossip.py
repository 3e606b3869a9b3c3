"""Pull gossip and RL gossip."""

import math
from dataclasses import replace
from importlib import import_module
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from hubbub_host.base.scaling import Scaling, power_of_two_above
from hubbub_host.base.wording import choose_from
from hubbub_host.inputs.names import node_name
from hubbub_host.planning.algorithms.base import PERIOD_MS_MAX, AlgorithmKeys, Setup, statistics_columns
from hubbub_host.planning.algorithms.gossip_gains import (
    Gains,
    given_matrix,
    growth_of_differences,
    largest_correction,
    local_reference_gains,
)
from hubbub_host.planning.scaling.readings import scale_quantities, scale_readings
from hubbub_host.questions.means import Means
from hubbub_host.scenario.keys import Between, NodeName
from hubbub_host.scenario.problem import Problem
from hubbub_host.scenario.seeds import stream
from hubbub_node.core.frames import BODY_BYTES_MAX
from hubbub_node.core.layout import Layout
from hubbub_node.core.port import Config
from hubbub_node.maths.fixed import ONE

Period = Annotated[int, Field(ge=1, le=PERIOD_MS_MAX)]

_STEP_MIN = 1e-6
_READING_BITS = 25
_NOISE_BITS = 19  # Leaves pull gossip room to wander 250 standard deviations.
_DELAY_PERIODS_MAX = 100
_CHOSEN_MAX = 16
_NOISY_MEMORY = 8
_ROOTS_HEADROOM = 6  # p / q stays below this in a full table.
_PULL_STEPS = (0.01, 0.5)
_PULL_RISES = 120  # Of the step, by an eighth each, in a run's length. It reaches its limit after 34.
_LOCAL_RELAXATION = 3 / 4  # Two iterates that both swing need more margin.
_SLOWNESS_MAX = 1000
_LEAST_DIVISOR = 4  # Of the distributed reference, where y takes whole steps.
_DIVISOR_PER_NODE = 16
_DEFAULT_SETTINGS = ("exchange", "relaxation_q27", "hurries", "feedback_divisor")
_REFERENCES = ("elected", "distributed")
_RL = "hubbub_node.algorithms.gossip.rl"


class GossipKeys(AlgorithmKeys):
    takes_quantities = True

    step: float | None = Field(default=None, ge=_STEP_MIN, le=1)
    step_halved_after: int | None = Field(default=None, ge=1, le=10**8)
    node_periods_ms: Between[Period] | list[Period] | dict[str, Period] | None = Field(
        default=None, union_mode="left_to_right"
    )
    compensate_rates: bool | None = None
    sampling: Literal["p", "sqrt"] | None = None
    hops: int = Field(default=1, ge=1, le=2)
    two_hop_share: float = Field(default=0.5, gt=0, lt=1)
    noise_variance: float = Field(default=0, ge=0)
    delay_ms: int = Field(default=0, ge=0)
    running_mean: bool = False

    def _periods_ms(self, problem: Problem) -> list[int]:
        given, count, key = self.node_periods_ms, len(problem.names), "algorithm.node_periods_ms"
        if isinstance(given, Between):
            low, high = sorted((given.low, given.high))
            return [int(period) for period in stream(problem.seed, "periods").integers(low, high + 1, count)]
        if isinstance(given, list):
            if len(given) != count:
                mend = 'Give one for each node, some by name as in { "3" = 2000 }, or { low = 200, high = 2000 }.'
                raise problem.source.error(key, f"there are {len(given)} periods for {count} nodes.", mend)
            return given
        named = {problem.number_of(name, key): period for name, period in (given or {}).items()}
        return [named.get(number, self.period_ms) for number in range(count)]

    def _scaling(self, problem: Problem, spread_units: float = math.inf) -> Scaling:
        if problem.further_names:
            return scale_quantities(problem, _READING_BITS, spread_units)
        scaling = scale_readings(problem, _READING_BITS, spread_units)
        unit = power_of_two_above(math.sqrt(self.noise_variance) / min(2**_NOISE_BITS, spread_units / 8))
        if self.noise_variance and unit > scaling.decoder[0, 0]:
            return replace(scaling, encoder=np.array([[1 / unit]]), decoder=np.array([[unit]]))
        return scaling

    def _vary(self, setup: Setup, problem: Problem, step: float | None) -> None:
        """Add the settings that both methods share, and each node's period and step."""
        periods_ms = self._periods_ms(problem)
        if self.delay_ms > _DELAY_PERIODS_MAX * min(periods_ms):
            cause = f"a node remembers enough for a mean delay of {_DELAY_PERIODS_MAX} periods."
            mend = f"Make it {_DELAY_PERIODS_MAX * min(periods_ms)} or less, or make the periods longer."
            raise problem.source.error("algorithm.delay_ms", cause, mend)
        setup.settings |= {
            "step_q29": round((step or 0) * ONE),
            "step_halved_after": self.step_halved_after or 0,
            "sampling": self.sampling,
            "two_hop_q29": round(self.two_hop_share * ONE) if self.hops == 2 else 0,
            "noise": round(math.sqrt(self.noise_variance) * float(setup.scaling.encoder[0, 0])),
            "delay_ms": self.delay_ms,
            "columns": len(setup.columns),
        }
        if self.node_periods_ms is not None:
            for number, period_ms in enumerate(periods_ms):
                own = setup.overrides.setdefault(number, {})
                own["period_ms"] = period_ms
                if step and self._compensates():
                    step_q29 = max(1, round(step * ONE * period_ms / max(periods_ms)))
                    own["settings"] = setup.settings | {"step_q29": step_q29}

    def _for_vectors(self, setup: Setup, problem: Problem) -> Setup:
        """With several quantities, each frame has its fields once for each."""
        if not problem.further_names:
            return setup
        for key in ("noise_variance", "running_mean"):
            if getattr(self, key):
                raise problem.source.error(f"algorithm.{key}", "it is for one quantity.", "Remove it, or name one.")
        lacks = np.isnan(problem.value)
        if (partial := lacks.any(axis=1) & ~lacks.all(axis=1)).any():
            row = int(partial.argmax())
            name, quantity = problem.names[problem.node[row]], problem.quantities[lacks[row].argmax()]
            cause = f"node {name} lacks {quantity}, but in gossip a node has all quantities or none."
            raise problem.source.error("algorithm.name", cause, 'Choose "average", with links that have no weights.')
        count = len(problem.quantities)
        layouts = [
            [plain.name, plain.kind, _repeated(plain.fields, count), plain.vector]
            for plain in import_module(setup.module).ALGORITHM.messages
        ]
        chosen = len(setup.settings.get("chosen", ()))
        parts_bytes = 8 * (chosen + 1) * count if chosen > 1 else 0
        name, kind, fields, vector = layouts[0]
        if Layout(str(name), int(kind), str(fields), str(vector)).fixed_bytes + parts_bytes > BODY_BYTES_MAX:
            cause = f"a frame has no room for {count} quantities from each of {chosen} nodes."
            raise problem.source.error("algorithm.reference", cause, "Name fewer of either.")
        vector = {"vector_module": "hubbub_node.algorithms.gossip.vector", "quantities": count, "layouts": layouts}
        for settings in (setup.settings, *(own.get("settings", {}) for own in setup.overrides.values())):
            settings.update(vector)
        return replace(setup, question=Means, columns=statistics_columns(problem, ["mean"]))

    def _is_studied(self) -> bool:
        return bool(self.noise_variance or self.delay_ms or self.running_mean)

    def _compensates(self) -> bool:
        """By default: in the paper's importance sampling, and wherever the step is ours to choose."""
        return self.sampling == "sqrt" or self.step is None if self.compensate_rates is None else self.compensate_rates


class PullGossipKeys(GossipKeys):
    def set_up(self, problem: Problem) -> Setup:
        setup = self.setup_for(problem, "hubbub_node.algorithms.gossip.pull", {}, self._scaling(problem))
        setup.columns += ["running_mean"] * self.running_mean
        if self._is_studied():
            setup.module += "_varied"
        largest = _PULL_STEPS[1]
        if self.sampling == "sqrt" and problem.transition is not None:  # Metropolis weights never enlarge a step.
            largest /= largest_correction(given_matrix(problem))
        self._vary(setup, problem, self.step or (largest if self.step_halved_after else min(_PULL_STEPS[0], largest)))
        if not (self.step or self.step_halved_after):
            self._grow_steps(setup, problem, largest)
        return self._for_vectors(setup, problem)

    def _grow_steps(self, setup: Setup, problem: Problem, largest: float) -> None:
        """The limit scatters with the step and with the nodes' differences, and a slow network needs large steps.

        So the step starts small and grows: each network does most of its agreeing at about the step that suits it.
        """
        rise_ms = 1000 * problem.duration_s / _PULL_RISES
        factor = largest * ONE / setup.settings["step_q29"]

        def growing(settings: Config, period_ms: int) -> Config:
            updates = min(max(round(rise_ms / period_ms), 1), ONE)
            return settings | {"growth": [updates, round(factor * settings["step_q29"])]}

        for own in setup.overrides.values():
            own["settings"] = growing(own.get("settings", setup.settings), own["period_ms"])
        setup.settings = growing(setup.settings, self.period_ms)


class RlGossipKeys(GossipKeys):
    exchange: Literal["broadcast", "pull"] = "broadcast"
    reference: NodeName | Annotated[list[NodeName], Field(min_length=1, max_length=_CHOSEN_MAX)] = "elected"

    def set_up(self, problem: Problem) -> Setup:
        chosen = self._chosen(problem)
        settings = self._feedback(problem, chosen)
        growth = growth_of_differences(problem)
        if self.reference == "distributed":  # Groups that are apart for a while drift 1 / kappa spreads apart.
            growth = max(growth, 2 * settings["divisors"][1])
        if self.step and self.sampling == "sqrt":
            growth *= _ROOTS_HEADROOM
        setup = self.setup_for(problem, _RL, settings, self._scaling(problem, ONE / growth))
        setup.overrides = {number: {"rank": 1} for number in chosen}
        if self.running_mean:
            setup.columns += ["running_mean", "reference"]
        draws = self.sampling and self.exchange == "pull"
        if self.step:
            setup.module += "_paper"
        elif settings["reference_module"] or draws or self.hops == 2 or self._is_studied():
            setup.module += "_varied"
        self._vary(setup, problem, self.step)
        if setup.module == _RL:  # Each key costs a node heap.
            setup.settings = {key: setup.settings[key] for key in _DEFAULT_SETTINGS}
        return self._for_vectors(setup, problem)

    def _chosen(self, problem: Problem) -> list[int]:
        if self.reference in _REFERENCES:
            return []
        if isinstance(self.reference, str) and node_name(self.reference) not in problem.names + problem.left_out:
            mend = choose_from(self.reference, [*_REFERENCES, *problem.names])
            raise problem.source.error("algorithm.reference", f"node {self.reference} is not in the network.", mend)
        names = self.reference if isinstance(self.reference, list) else [self.reference]
        return sorted({problem.number_of(name, "algorithm.reference") for name in names})

    def _feedback(self, problem: Problem, chosen: list[int]) -> Config:
        picked = Gains(divisor=(1 if self.step else Gains.divisor) * max(len(chosen), 1))
        module, tuning = "hubbub_node.algorithms.gossip.mean_reference" if len(chosen) > 1 else None, {}
        if self.reference == "distributed":
            picked, divisors = self._local_gains(problem)
            module = "hubbub_node.algorithms.gossip.local_reference"
            tuning = {"divisors": divisors, "slowness": min(round(1 / (self.step or 1)), _SLOWNESS_MAX)}
        return tuning | {
            "exchange": self.exchange,
            "relaxation_q27": round(picked.relaxation * ONE / 4),
            "hurries": problem.transition is None and self.exchange == "broadcast" and self.reference != "distributed",
            "pace_q29": round(picked.pace * ONE),
            "feedback_divisor": picked.divisor,
            "reference_module": module,
            "chosen": chosen,
            "least_memory": math.ceil(2 / self.step) if self.step else _NOISY_MEMORY * bool(self.noise_variance),
        }

    def _local_gains(self, problem: Problem) -> tuple[Gains, list[int]]:
        """The distributed reference's first gains, and the least and the most to which a node may tune its divisor."""
        if problem.transition is not None:
            picked = local_reference_gains(given_matrix(problem), self.step, self.exchange == "pull")
            return picked, [picked.divisor] * 2
        least = max(round(_LEAST_DIVISOR * (self.step or 1)), 1)
        return Gains(4 * least, _LOCAL_RELAXATION), [least, _DIVISOR_PER_NODE * len(problem.names)]


def _repeated(fields: str, count: int) -> str:
    return " ".join(field.replace(":", f"{copy + 1}:") for copy in range(count) for field in fields.split())


ALGORITHMS = {"pull-gossip": PullGossipKeys, "rl-gossip": RlGossipKeys}
