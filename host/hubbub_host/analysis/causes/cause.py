"""A likely cause of trouble, and what several checks ask."""

from dataclasses import dataclass

import numpy as np

from hubbub_host.analysis.outcome import Outcome

_SETTLING_ROUNDS = 50


@dataclass
class Cause:
    title: str
    text: str
    serious: bool = False  # It probably harmed the final result.

    def __post_init__(self) -> None:
        self.serious = bool(self.serious)  # Checks compare arrays, and JSON does not take numpy's booleans.


def fell_short(outcome: Outcome) -> bool:
    """Nodes that track are not meant to come to rest, but to keep up."""
    if outcome.diverged or outcome.is_missing_estimates:
        return True
    if outcome.meta.tracks:
        return not outcome.question.follows(outcome.curves)
    if outcome.tracking and (outcome.tracking.lags or keeps_coming(outcome)):
        return outcome.tracking.lags and outcome.curves is outcome.agreement
    return not outcome.has_settled


def keeps_coming(outcome: Outcome) -> bool:
    """Whether the readings changed until so near the end that the nodes could not be expected to come to rest."""
    if not outcome.keeps_changing:
        return False
    quiet_s = outcome.curves.end_s - outcome.changes_s[-1]
    return bool(quiet_s <= max(2 * np.diff(outcome.changes_s).mean(), settling_s(outcome)))


def settling_s(outcome: Outcome) -> float:
    """The time in which links form, elections end and most methods settle."""
    return _SETTLING_ROUNDS * round_s(outcome)


def can_run_longer(outcome: Outcome) -> bool:
    """Whether the run's length was the user's choice, and more time could help."""
    return bool(outcome.meta.is_finished and outcome.curves.end_s and outcome.groups) and not has_failed_radio(outcome)


def round_s(outcome: Outcome) -> float:
    """The run time that a beacon takes, sleep included."""
    sleep = outcome.usage and outcome.usage.sleep
    return outcome.meta.beacon_s * (sleep["every_ms"] / sleep["awake_ms"] if sleep else 1)


def has_failed_radio(outcome: Outcome) -> bool:
    """Then neither a longer run nor better links would help."""
    return bool(outcome.event_counts["deaf"] or outcome.event_counts["unheard"])
