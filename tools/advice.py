"""Random runs, many of them badly set up, in which the verdict's advice is followed to the letter.

python tools/advice.py [--first 100] [--runs 60]
"""

import argparse
import re
import tomllib
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

import hubbub
from hubbub_host.analysis.verdict import standing

_KEY = r"(?:(?:algorithm|sleep)\.\w+|duration_s)"
_SET = re.compile(rf'\b(?:[Rr]aise|[Ll]ower|[Ss]et) ({_KEY}) (?:to|=) (\d[\d.e+-]*\d|\d|true|"[\w-]+")')
_REMOVE = re.compile(rf"\b[Rr]emove ({_KEY}(?: and {_KEY})*)")
_ROUNDS_MAX = 3
_MEANS = "average", "push-sum", "flow-updating", "flooding", "rl-gossip"

Pick = Callable[..., Any]  # Gives one of its arguments, at random.
Keys = dict[str, Any]


def advice_in(result: hubbub.Result) -> Keys:
    """The changes that the verdict's words ask for, as `Scenario.replace` takes them."""
    text = " ".join([result.verdict, *(cause["text"] for cause in result.causes if "drift" in cause["title"])])
    removed = dict.fromkeys(key for keys in _REMOVE.findall(text) for key in keys.split(" and "))
    return removed | {key: tomllib.loads(f"it = {value}")["it"] for key, value in _SET.findall(text)}


def succeeded(result: hubbub.Result) -> bool:
    return standing(result._outcome) == "good"


def _gossip(pick: Pick) -> Keys:
    keys = {"name": "rl-gossip", "step": pick(0.001, 0.01, 0.05, 0.3, 0.9)}
    keys |= pick({}, {}, {}, {"exchange": "pull"}, {"noise_variance": 0.01}, {"name": "pull-gossip"})
    return {"algorithm": keys, "duration_s": pick(5, 20, 60, 120)}


def _short(pick: Pick) -> Keys:
    duration_s = pick(1, 3, 10, 30)
    fault = {"at_s": 0.9 * duration_s, "kind": pick("stop", "reboot"), "nodes": [1]}
    algorithm = {"name": pick(*_MEANS), "period_ms": pick(200, 500, 3000)}
    return {"algorithm": algorithm, "duration_s": duration_s, "faults": pick([], [fault])}


def _changing(pick: Pick) -> Keys:
    change = pick({"drift": 0.1}, {"cycle": {"amplitude": 3, "period_s": pick(20, 100)}}, {"rise_per_min": 5})
    algorithm = {"name": pick(*_MEANS, "pull-gossip"), "period_ms": pick(500, 3000)}
    return {"measurements": change | {"every_ms": 1000}, "algorithm": algorithm, "duration_s": pick(30, 120)}


def _regression(pick: Pick) -> Keys:
    model = {"weights": [1, -0.5, 2, 0.3][: pick(2, 4)], "noise_variance": pick(0.001, 0.3), "power": pick(0.1, 1, 10)}
    step = {"name": pick("token-lms", "token-iag", "diffusion-lms"), "step": pick(0.0003, 0.003, 0.03, 0.3, 2)}
    return {
        "measurements": model | pick({"rows": 100}, {"rows": 100}, {"drift": pick(0.01, 0.3)}),
        "algorithm": pick(step, step, step, {"name": "token-rls", "forgetting": pick(0.5, 0.9, 0.999)}),
        "duration_s": pick(2, 5, 20, 40),
    }


FAMILIES = {"gossip": _gossip, "short runs": _short, "changing readings": _changing, "regression": _regression}


def follow(family: Callable[[Pick], Keys], seed: int) -> str:
    rng = np.random.default_rng(seed)

    def pick(*choices: Any) -> Any:
        return choices[rng.integers(len(choices))]

    network = {"kind": pick("line", "ring", "grid", "complete"), "nodes": pick(4, 6, 9), "delivery": pick(0.5, 0.9, 1)}
    scenario = hubbub.Scenario(network, **family(pick), seed=seed)
    for rounds in range(_ROUNDS_MAX + 1):
        if succeeded(result := scenario.run()):
            return f"succeeded after {rounds} rounds"
        if not (advice := advice_in(result)):
            return "had no advice" if any(cause["serious"] for cause in result.causes) else "had no cause"
        scenario = scenario.replace(advice)
    return "still failed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    parser.add_argument("--runs", type=int, default=60, help="of each family")
    options = parser.parse_args()
    for name, family in FAMILIES.items():
        ends = Counter(follow(family, seed) for seed in range(options.first, options.first + options.runs))
        print(f"{name}: {', '.join(f'{count} {end}' for end, count in sorted(ends.items()))}", flush=True)


if __name__ == "__main__":
    main()
