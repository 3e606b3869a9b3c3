"""Clocks that start again, which sorting the rows by time would hide. A series is the rows of one node or link."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.wording import quoted
from hubbub_host.inputs.column import Column
from hubbub_host.inputs.dates import DAY_S, Stamps
from hubbub_host.inputs.keys import KeyPlace, TimeKeys
from hubbub_host.inputs.where import telling_apart

_UNSET_S = 5 * 365 * DAY_S  # A calendar clock that has lost its time is at least this far behind.
_STEPS_JUDGED = 50


def _steps(seconds: Floats, series: NDArray[Any]) -> tuple[Ints, Floats]:
    """The rows by series, and the time from each to the next: 0 at the end of a series."""
    order = np.argsort(series, kind="stable")
    steps = np.diff(seconds[order])
    steps[np.diff(series[order]) != 0] = 0
    return order, steps


def _usual(steps: Floats) -> float:
    some = steps[:100_000]
    return float(np.median(some[some > 0])) if (some > 0).any() else 1.0


def run_on(stamps: Stamps, series: NDArray[Any]) -> Floats:
    """The times, with the rows after each restart moved to follow those before it, at the usual interval."""
    order, steps = _steps(stamps.seconds, series)
    shifts = np.where((steps < 0) | (steps > _UNSET_S), _usual(steps) - steps, 0)
    if not stamps.dated and not stamps.is_run_time:
        shifts[(steps < -DAY_S / 2) & (steps > -DAY_S)] = DAY_S  # Midnight.
    seconds = stamps.seconds.copy()
    seconds[order] += pd.Series(np.r_[0, shifts]).groupby(series[order]).cumsum().to_numpy(np.float64)
    return seconds


def refuse_midnight(column: Column, seconds: Floats, series: NDArray[Any], keys_at: KeyPlace) -> None:
    """Sorting times of day would put a log's second day before its first."""
    order, steps = _steps(seconds, series)
    for direction in (1, -1):  # Some exports put the newest row first.
        against = direction * steps < 0
        enough_along = max((direction * steps > 0).sum(), 2 * (direction == 1))  # A short file is read oldest first.
        if 0 < against.sum() < enough_along and (np.abs(steps[against]) > DAY_S / 2).all():
            row = order[np.argmax(against) + 1]
            cause = f"the times pass midnight at {quoted(column.text(row))}, and have no date."
            mend = 'Name the column of dates as well, like ["date", "time"].'
            run_on = f" If there is none, set {keys_at.setting('clock_restarts = true')}." * (direction == 1)
            raise column.error(row, cause, mend + run_on)


def refuse_restart(column: Column, stamps: Stamps, series: NDArray[Any], keys: TimeKeys, keys_at: KeyPlace) -> None:
    """Rows may come in any order. But where they are in order except at a few steps, the clock may have jumped."""
    seconds = stamps.seconds
    may_be_unset = stamps.dated and bool(np.ptp(seconds) > _UNSET_S)
    if not may_be_unset and (seconds[1:] >= seconds[:-1]).all():
        return
    order, steps = _steps(seconds, series)
    choice = (
        f"If the logger's clock started again, set {keys_at.setting('clock_restarts = true')}. "
        "If the times are right as they stand, set clock_restarts = false."
    )
    may_be_unset = may_be_unset and bool((np.abs(steps[steps != 0]) < _UNSET_S).any())
    if (
        may_be_unset
        and (jumps := np.abs(steps) > max(_UNSET_S, 1000 * _usual(np.where(steps < _UNSET_S, steps, 0)))).any()
    ):
        before, row = order[np.argmax(jumps) :][:2]
        cause = f"the time jumps from {stamps.show(seconds[before])} to {stamps.show(seconds[row])}."
        start = stamps.show(seconds[seconds > seconds.min() + _UNSET_S].min())
        raise column.error(
            row, cause, f"To leave out the rows of a clock that was not set, set start = {start}. {choice}"
        )
    backs = np.flatnonzero(steps < 0)
    if 2 * len(backs) > np.count_nonzero(steps > 0):
        return
    ordered = series[order]
    for step in backs[np.argsort(steps[backs], kind="stable")[:_STEPS_JUDGED]].tolist():
        first, end = (np.searchsorted(ordered, ordered[step], side) for side in ("left", "right"))
        if _is_restart(seconds[order[first : step + 1]], seconds[order[step + 1 : end]], stamps.is_run_time):
            before, row = order[step : step + 2].tolist()
            cause = f"the time goes back from {stamps.show(seconds[before])} to {stamps.show(seconds[row])}."
            raise column.error(
                row, cause, telling_apart(column.place(before), column.place(row), keys, keys_at) + choice
            )


def _is_restart(earlier: Floats, later: Floats, counts_from_zero: bool) -> bool:
    """Whether the later rows go over time that the earlier ones cover. One late row does not, nor does a copy."""
    ends = (later > earlier[-1]) | (np.diff(later, prepend=later[0]) < 0)
    behind = later[: np.argmax(ends) if ends.any() else None]
    if len(earlier) < 2 or np.isin(behind, earlier).all():
        return False
    step = _usual(np.diff(earlier))
    if counts_from_zero and behind[0] <= min(earlier.min() + step, earlier[-1] / 2):
        leads_up = np.isclose(earlier.min() - behind[-1], step)  # As where files were joined in the wrong order.
        return not leads_up and (len(behind) > 1 or len(earlier) > 3)
    return len(behind) > 1 and len(earlier) > 2 and bool(((earlier >= behind[0]) & (earlier <= behind[-1])).any())
