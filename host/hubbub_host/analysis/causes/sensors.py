"""Causes of trouble in sensors."""

from collections.abc import Iterator

from hubbub_host.analysis.causes.cause import Cause
from hubbub_host.analysis.lapses import expiries_in_words, failures_in_words, stuck_in_words, without_reading
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.runlog.log import RunLog
from hubbub_node.field.sampler import MISSED_MAX


def silent_sensors(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    expiries, failures = expiries_in_words(outcome), failures_in_words(outcome, log)
    if expiries:
        expiries.append(
            f"A reading expires after {MISSED_MAX} missed samples, or at a reset. The target then leaves its node out."
        )
    if failures:
        failures.append("Check the wiring, and that sensor.ranges holds all that can occur.")
    if expiries or failures:
        yield Cause("Silent sensors", " ".join(expiries + failures), bool(failures and without_reading(outcome)))


def stuck_sensors(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    if sentences := stuck_in_words(outcome, log):
        mend = "Most other nodes' values moved meanwhile. A stuck reading still counts, so check or unplug the sensor."
        yield Cause("Stuck sensors", " ".join([*sentences, mend]), True)
