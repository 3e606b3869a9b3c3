"""Each time in which the running nodes were in more than one group."""

from collections.abc import Iterator
from typing import NamedTuple

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.judging.groups import Groups
from hubbub_host.runlog.log import RunLog


class Split(NamedTuple):
    from_s: float
    until_s: float | None  # None if it lasted to the end.
    groups: list[list[int]]  # Largest first.


def splits(outcome: Outcome, log: RunLog) -> Iterator[Split]:
    """A split ends when its groups change, though another may follow at once."""
    curves = outcome.curves
    if not outcome.faults and curves.group_count.max() <= 1:
        return
    # Deployed boards start one by one, and are apart until those between them are up. Nobody sees that.
    seen_s = curves.time_s[curves.group_count > 0][:1].sum() if outcome.meta.is_collected else 0.0
    groups = Groups(log)
    groups.advance(0.0)
    from_s, members = 0.0, groups.members
    while (time_s := groups.next_change_s) <= curves.end_s:
        if groups.advance(time_s) and groups.members != members:
            if len(members) > 1 and time_s > seen_s:
                yield Split(from_s, time_s, members)
            from_s, members = time_s, groups.members
    if len(members) > 1:
        yield Split(from_s, None, members)
