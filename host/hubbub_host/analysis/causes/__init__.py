"""Likely causes of trouble. To look for another, add a function to CHECKS."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from hubbub_host.analysis.causes import algorithm, boards, network, progress, resources, sensors
from hubbub_host.analysis.causes.cause import Cause
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.analysis.wild import WILD_TITLES
from hubbub_host.runlog.log import RunLog


@lru_cache(maxsize=1)  # The report and the terminal both ask.
def causes(outcome: Outcome) -> list[Cause]:
    """The serious ones first."""
    with outcome.read() as log:
        found = [cause for check in CHECKS for cause in check(outcome, log)]
        if not any(cause.serious and cause.title not in WILD_TITLES for cause in found):
            found += progress.standstill(outcome, log)
    return sorted(found, key=lambda cause: not cause.serious)


CHECKS: list[Callable[[Outcome, RunLog], Iterator[Cause]]] = [
    boards.paused_host,
    boards.wrong_channel,
    boards.failing_boards,
    boards.failing_outputs,
    algorithm.limits_of_algorithm,
    algorithm.saturation,
    algorithm.wild_sensors,
    algorithm.faulty_sensors,
    algorithm.drifting_data,
    sensors.silent_sensors,
    sensors.stuck_sensors,
    algorithm.unscalable_rows,
    algorithm.idle_own_algorithm,
    resources.empty_batteries,
    network.partition,
    network.divisions,
    network.weak_joins,
    network.one_way_links,
    network.busy_channel,
    resources.busy_chips,
    boards.rebooting,
    algorithm.tokens,
    resources.dropped,
    network.bursts,
    progress.gossip_step,
    progress.tracker_pace,
    progress.unsettled,
    network.flapping,
]
