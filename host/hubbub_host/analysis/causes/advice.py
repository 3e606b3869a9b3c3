"""Advice that several causes give. It names a key and a value, so that a reader can follow it to the letter."""

from collections.abc import Iterable

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.wording import rounded_up

_LONGER_LEAST = 1.5  # Times the run's length. Less would often leave the error just short of the tolerance again.


def given_keys(outcome: Outcome) -> list[str]:
    """Those that the scenario has under [algorithm]."""
    return list(outcome.meta.scenario.get("algorithm", {}))


def run_longer(outcome: Outcome, duration_s: float) -> str:
    enough_s = rounded_up(max(duration_s, _LONGER_LEAST * outcome.curves.end_s, 2))
    if outcome.meta.is_collected and not outcome.meta.is_rehearsal:
        return "Let the boards run longer, and collect again."
    return f"Raise duration_s to {enough_s:.0f}."


def other_period(outcome: Outcome, factor: float) -> str:
    period_ms = max(1.0, rounded_up(outcome.meta.algorithm["period_ms"] * factor))
    return f"{'Raise' if factor > 1 else 'Lower'} algorithm.period_ms to {period_ms:.0f}."


def removal(outcome: Outcome, keys: Iterable[str]) -> str:
    """As "remove algorithm.step and algorithm.hops", for those of the keys that were given. Otherwise empty."""
    given = [f"algorithm.{key}" for key in keys if key in given_keys(outcome)]
    return f"remove {' and '.join(given)}" if given else ""


def use_average(outcome: Outcome) -> str:
    """Empty unless another of the built-in methods worked out the mean."""
    meta = outcome.meta
    if meta.own or outcome.question.takes_rows or meta.algorithm_name == "average":
        return ""
    idle = removal(outcome, (key for key in given_keys(outcome) if key not in ("name", "period_ms")))
    return f'Set algorithm.name = "average"{f", and {idle}" * bool(idle)}.'
