"""Likely causes of trouble. To look for another, add a function to one of the lists."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from hubbub_host.analysis.causes import algorithm, boards, duration, network, resources, sensors, standstill, steps
from hubbub_host.analysis.causes.cause import Cause, fell_short
from hubbub_host.analysis.outcome import Outcome
from hubbub_host.runlog.log import RunLog

Check = Callable[[Outcome, RunLog], Iterator[Cause]]


@lru_cache(maxsize=1)  # The report and the terminal both ask.
def causes(outcome: Outcome) -> list[Cause]:
    """The serious ones first."""
    with outcome.read() as log:

        def found_by(checks: list[Check]) -> list[Cause]:
            return [cause for check in checks for cause in check(outcome, log)]

        found, of_data = found_by(OBSTACLES), found_by(OF_DATA)
        is_behind = fell_short(outcome) and not outcome.diverged
        if is_behind and not _any_serious(found):
            found += next(filter(None, (found_by([check]) for check in OF_PACE)), [])
        found = found_by(EVENTS) + found
        if not _any_serious(found if is_behind else found + of_data):
            found += standstill.unexplained(outcome, log)
    return sorted(found + of_data, key=lambda cause: not cause.serious)


def _any_serious(found: list[Cause]) -> bool:
    return any(cause.serious for cause in found)


# What befell the run. Nodes may recover from it, given time.
EVENTS: list[Check] = [
    boards.paused_host,
    boards.wrong_channel,
    boards.failing_boards,
    boards.failing_outputs,
    boards.rebooting,
    resources.empty_batteries,
    network.partition,
    network.one_way_links,
    algorithm.tokens,
    duration.late_readings,
]
# What would hold the nodes back however long they ran.
OBSTACLES: list[Check] = [
    steps.too_large,
    algorithm.limits_of_algorithm,
    algorithm.saturation,
    algorithm.unscalable_rows,
    algorithm.idle_own_algorithm,
    network.busy_channel,
    resources.busy_chips,
    resources.dropped,
    network.bursts,
    network.divisions,
    network.weak_joins,
    network.flapping,
]
# What makes the target itself doubtful. It does not explain why nodes miss that target.
OF_DATA: list[Check] = [
    sensors.wild_sensors,
    sensors.faulty_sensors,
    sensors.untrue_readings,
    sensors.silent_sensors,
    sensors.stuck_sensors,
    algorithm.drifting_data,
]
# Asked only of a run that fell short with no obstacle. The first to find something has the word.
OF_PACE: list[Check] = [steps.gossip_step, steps.tracker_pace, duration.too_soon]
