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
    """A filter that tracks is not meant to come to rest."""
    return outcome.diverged or not (outcome.has_settled or outcome.meta.tracks)


def round_s(outcome: Outcome) -> float:
    """The run time that a beacon takes, sleep included."""
    sleep = outcome.usage and outcome.usage.sleep
    return outcome.meta.beacon_s * (sleep["every_ms"] / sleep["awake_ms"] if sleep else 1)


def has_failed_radio(outcome: Outcome) -> bool:
    """Then neither a longer run nor better links would help."""
    return bool(outcome.event_counts["deaf"] or outcome.event_counts["unheard"])
