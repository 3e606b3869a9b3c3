"""A likely cause of trouble, and what several checks ask."""

from dataclasses import dataclass

from hubbub_host.analysis.outcome import Outcome

SETTLING_PERIODS = 50


@dataclass
class Cause:
    title: str
    text: str
    serious: bool = False  # It probably harmed the final result.

    def __post_init__(self) -> None:
        self.serious = bool(self.serious)  # Checks compare arrays, and JSON does not take numpy's booleans.


def fell_short(outcome: Outcome) -> bool:
    """Nodes that track are not meant to come to rest, but to keep up."""
    if outcome.diverged:
        return True
    if outcome.meta.tracks:
        return not outcome.question.follows(outcome.curves)
    if outcome.tracking and (outcome.tracking.lags or outcome.changes_to_the_end):
        return outcome.tracking.lags and outcome.curves is outcome.agreement
    return not outcome.has_settled


def round_s(outcome: Outcome) -> float:
    """The run time that a beacon takes, sleep included."""
    sleep = outcome.usage and outcome.usage.sleep
    return outcome.meta.beacon_s * (sleep["every_ms"] / sleep["awake_ms"] if sleep else 1)


def has_failed_radio(outcome: Outcome) -> bool:
    """Then neither a longer run nor better links would help."""
    return bool(outcome.event_counts["deaf"] or outcome.event_counts["unheard"])
