"""The merged run's common moments, at which estimates are judged, and its end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hubbub_host.base.arrays import Floats

_TIDY_S = 0.025  # A moment this near to a multiple of the gap is put on it.
_TAIL_MOMENTS_S = 3600.0
_STEP_S_MAX = 600.0
_STEP_SHARE = 0.1


class Restarts(NamedTuple):
    """Each `collect` restarts its boards, which lose their RAM, so one that follows soon finds them unsettled."""

    joined_s: Sequence[float]  # When each node first ran.
    visits_s: Sequence[float]
    settling_s: float

    def last_settled_visit(self, bound_s: float) -> float:
        """The last visit up to `bound_s` that found the network settled, or else the one after the longest gap."""
        began_s = max((time_s for time_s in self.joined_s if time_s < bound_s), default=0.0)
        visits_s = sorted({bound_s, *(time_s for time_s in self.visits_s if began_s < time_s < bound_s)})
        enough_s = max(self.settling_s, min(_STEP_S_MAX, _STEP_SHARE * bound_s))
        return max(zip(np.minimum(np.diff([began_s, *visits_s]), enough_s).tolist(), visits_s, strict=True))[1]


def gather(times_s: Floats, every_s: float, within_s: float) -> Floats:
    """Nodes log their estimates by the clock that they share, so within a few ms of each other. Give those one time."""
    order = np.argsort(times_s, kind="stable")
    rising, gathered, start = times_s[order], np.empty(len(times_s)), 0
    while start < len(rising):
        first_s = float(rising[start])
        end, tidy_s = int(np.searchsorted(rising, first_s + within_s, "right")), round(first_s / every_s) * every_s
        is_near = abs(tidy_s - first_s) <= min(_TIDY_S, within_s / 4)
        gathered[order[start:end]] = round(tidy_s if is_near else first_s, 3)
        start = end
    return gathered


def last_whole_moment(
    moments_s: Floats,
    spans_s: Sequence[tuple[float, float]],
    every_s: float,
    fetched_s: Sequence[float],
    restarts: Restarts | None = None,
    retired_s: Sequence[float] = (),
) -> float:
    """The last moment before the network was taken apart. `spans_s` say when some node ran, each.

    Once a board has been fetched its node's part is unknown, and while boards are gathered up one by one, or plugged in
    a few at a time, what they estimate is not the experiment's result. `retired_s` are the last fetches of boards that
    were erased. Their nodes are known to have stopped, so the run goes on if the others settled again without them.
    """
    moments_s = np.unique(moments_s)
    tail = moments_s[-max(2, round(_TAIL_MOMENTS_S / every_s)) :]
    bound_s = min((time_s for time_s in fetched_s if time_s >= tail[0]), default=np.inf)
    if bound_s == np.inf:
        bound_s = max((time_s for time_s in retired_s if time_s >= tail[0]), default=np.inf)
    if restarts and bound_s < np.inf:
        bound_s = max(restarts.last_settled_visit(bound_s), moments_s[0])
    moments_s = moments_s[moments_s <= bound_s]
    starts, stops = np.sort(np.array(spans_s), axis=0).T
    running = np.searchsorted(starts, moments_s, "right") - np.searchsorted(stops, moments_s)
    last = int(np.flatnonzero(2 * running > running[moments_s >= min(tail[0], moments_s[-1])].max())[-1])
    step_s = min(_STEP_S_MAX, _STEP_SHARE * every_s * last)
    while True:
        first = int(np.searchsorted(moments_s, moments_s[last] - max(step_s, 1.5 * every_s)))
        fuller = first + int(running[first : last + 1].size - 1 - running[first : last + 1][::-1].argmax())
        if fuller == last:
            return float(moments_s[last])
        last = fuller
