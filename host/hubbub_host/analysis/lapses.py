"""Sensors that failed, fell silent or stuck, as the run's samples show them."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.wording import counted, listed, nodes_named, printable
from hubbub_host.runlog.log import RunLog

_NAMED = 4
_NODES_NAMED = 60


class Lapse(NamedTuple):
    """A time in which a node had no reading of some quantities."""

    node: int
    quantities: tuple[str, ...]  # Empty for all.
    from_s: float | None  # None if it had had none before.
    until_s: float  # Infinite if it lasts.


@lru_cache(maxsize=1)  # The verdict, its cautions and the causes all ask.
def lapses(outcome: Outcome) -> list[Lapse]:
    meta = outcome.meta
    if outcome.question.takes_rows or not meta.timed:
        return []
    found: dict[tuple[int, float | None, float], list[str]] = {}
    with outcome.read() as log:
        for place, name in enumerate(meta.quantities):
            for span in log.samples.lapses(place, outcome.curves.end_s):
                found.setdefault(span, []).append(name)
        for node in sorted(outcome.targets.groups.running - log.samples.nodes()):
            found[node, None, math.inf] = meta.quantities
    return [
        Lapse(node, () if names == meta.quantities else tuple(names), from_s, until_s)
        for (node, from_s, until_s), names in found.items()
    ]


def without_reading(outcome: Outcome) -> dict[int, tuple[str, ...]]:
    """What each running node lacks at the end: some quantities or, if that is empty, all."""
    lacking: dict[int, set[str]] = {}
    every = outcome.meta.quantities
    for lapse in lapses(outcome):
        if lapse.until_s == math.inf and lapse.node in outcome.targets.groups.running:
            lacking.setdefault(lapse.node, set()).update(lapse.quantities or every)
    return {
        node: () if len(names) == len(every) else tuple(name for name in every if name in names)
        for node, names in sorted(lacking.items())
    }


def sensor_cautions(outcome: Outcome) -> list[str]:
    names, lacking, notes = outcome.names, without_reading(outcome), []
    for quantities in dict.fromkeys(lacking.values()):
        who = nodes_named(names, [node for node in lacking if lacking[node] == quantities], _NODES_NAMED)
        notes.append(
            f"Without a reading{_of(quantities)} at the end, and so only relaying{' that' * bool(quantities)}: {who}."
        )
    if outcome.event_counts["stuck"] or outcome.event_counts["failed_read"]:
        with outcome.read() as log:
            stuck: dict[str, list[int]] = {}
            for from_s, node, _, detail in log.events.of("stuck"):
                if from_s <= outcome.curves.end_s < (detail["until_s"] or math.inf):
                    stuck.setdefault(detail["column"], []).append(node)
            for column, nodes in stuck.items():
                who = nodes_named(names, nodes, _NODES_NAMED)
                notes.append(f"Likely stuck at the end, with one {printable(column)} while the others' moved: {who}.")
            if failed := log.events.first_times("failed_read"):
                count, who = outcome.event_counts["failed_read"], nodes_named(names, sorted(failed), _NODES_NAMED)
                notes.append(f"Reads of a sensor that failed, wholly or in part: {count:,}, at {who}.")
    return notes


def expiries_in_words(outcome: Outcome) -> list[str]:
    """Those that last come first."""
    expired = sorted((lapse for lapse in lapses(outcome) if lapse.from_s is not None), key=lambda lapse: -lapse.until_s)
    sentences = (
        f"Node {printable(outcome.names[node])} had no reading{_of(quantities)} {_span(outcome, from_s or 0, until_s)}."
        for node, quantities, from_s, until_s in expired
    )
    return _first_few(sentences, len(expired))


def failures_in_words(outcome: Outcome, log: RunLog) -> list[str]:
    events = log.events.of("failed_read") if outcome.event_counts["failed_read"] else []
    counts, causes = Counter(event.node for event in events), {event.node: event.detail["cause"] for event in events}
    sentences = (
        f"At node {printable(outcome.names[node])}, {counted(count, 'read')} failed, the last with"
        f" {printable(causes[node]).rstrip('.')}."
        for node, count in counts.most_common()
    )
    return _first_few(sentences, len(counts))


def stuck_in_words(outcome: Outcome, log: RunLog) -> list[str]:
    events = log.events.of("stuck") if outcome.event_counts["stuck"] else []
    sentences = (
        f"Node {printable(outcome.names[node])} read {printable(detail['column'])} as {detail['value']:.7g} every time"
        f" {_span(outcome, from_s, detail['until_s'] or math.inf)}."
        for from_s, node, _, detail in sorted(events, key=lambda event: event.detail["until_s"] is not None)
    )
    return _first_few(sentences, len(events))


def _of(quantities: tuple[str, ...]) -> str:
    return f" of {listed(quantities)}" if quantities else ""


def _span(outcome: Outcome, from_s: float, until_s: float) -> str:
    show = outcome.clock.show
    return f"from {show(from_s)} {'on' if until_s == math.inf else f'to {show(until_s)}'}"


def _first_few(sentences: Iterator[str], count: int) -> list[str]:
    more = [f"The log has {count - _NAMED:,} more."] * (count > _NAMED)
    return [*islice(sentences, _NAMED), *more]
