"""Causes of trouble in sensors."""

from collections.abc import Iterator

import numpy as np

from hubbub_host.analysis.causes.cause import Cause
from hubbub_host.analysis.lapses import expiries_in_words, failures_in_words, stuck_in_words, without_reading
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.sensors import faults_in_words
from hubbub_host.analysis.wild import WILD_TITLES, asks_mean, wild_sentences
from hubbub_host.runlog.log import RunLog
from hubbub_node.field.sampler import MISSED_MAX


def wild_sensors(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    if sentences := wild_sentences(outcome):
        found = outcome.targets.wild.found.values()
        lasts = any(wild.last_s >= outcome.curves.end_s for wild in found)
        title = WILD_TITLES[len({wild.node for wild in found}) > 1]
        yield Cause(title, " ".join(sentences).strip(), asks_mean(outcome) and lasts)


def faulty_sensors(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    if sentences := faults_in_words(outcome, range(len(outcome.names))):
        if not outcome.meta.own and any(span.fault.kind != "silence" for span in outcome.targets.health.spans):
            sentences.append(f"This algorithm takes every {outcome.question.sample_noun} as true.")
        misleads_filter = outcome.targets.follows_truth and not outcome.targets.healthy[-1].all()
        yield Cause(
            "Faulty sensors", " ".join(sentences), outcome.is_wrong or outcome.are_all_faulty or misleads_filter
        )


def untrue_readings(outcome: Outcome, log: RunLog) -> Iterator[Cause]:
    """Sensors without a scripted fault, whose answer is off the truth all the same."""
    targets, keys = outcome.targets, outcome.meta.scenario.get("measurements", {})
    if not outcome.is_wrong or outcome.diverged or targets.health.spans:
        return
    distance = float(np.fmax.reduce(np.abs(targets.target[-1] - targets.truth[-1]), axis=None))
    if outcome.meta.truth and (distance > outcome.meta.truth.tolerance or outcome.has_settled):
        reasons = {
            "The sensors' biases do not average out.": keys.get("bias"),
            f"The {outcome.question.sample_noun}s are noisy.": keys.get("noise_variance") or outcome.meta.model,
            "The truth has moved on since they were read.": {"rise_per_min", "cycle", "jumps", "field"} & set(keys),
        }
        lead = f"The {outcome.question.answer_text} of what was read itself ends {distance:.2g} from the truth."
        text = " ".join([lead, *(reason for reason, holds in reasons.items() if holds)])
        yield Cause("What was read is not the truth", text, True)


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
