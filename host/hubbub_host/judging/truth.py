"""The hidden truth as a log has it: which sensors were sound, and what each should have read."""

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.judging.timed_rows import TimedRows, held_values
from hubbub_host.runlog.log import RunLog
from hubbub_host.runlog.meta import Meta
from hubbub_host.scenario.faults import SensorFault, sensor_spans


def sensor_faults_of(meta: Meta) -> list[SensorFault]:
    """As they were planned, in time order."""
    return [SensorFault(**fault) for fault in meta.truth.faults] if meta.truth else []


class Health:
    def __init__(self, meta: Meta) -> None:
        self.spans = sensor_spans(sensor_faults_of(meta))
        self._count = len(meta.configs)

    def at(self, times_s: Floats) -> np.ndarray:
        """By time and node: whether its sensor has no fault. The times must not fall."""
        sound = np.ones((len(times_s), self._count), dtype=bool)
        for node, until_s, fault in self.spans:
            sound[slice(*np.searchsorted(times_s, [fault.at_s, until_s])), node] = False
        return sound

    def fault_of(self, node: int, time_s: float) -> SensorFault | None:
        return next((fault for of, until_s, fault in self.spans if of == node and fault.at_s <= time_s < until_s), None)


class TrueValues:
    """For a run that has readings. It moves forward in time only."""

    def __init__(self, log: RunLog) -> None:
        self.rows = TimedRows(log.true_values)
        self._latest = np.full((len(log.names), len(log.meta.quantities)), np.nan)
        self._trend_s, self._trend = np.ascontiguousarray(log.true_trend.array().T)

    def at(self, times_s: Floats) -> Floats:
        """By time, node and quantity; NaN before a node's first."""
        held, _, latest = held_values(self._latest, len(times_s), self.rows.by_moment(times_s))
        self._latest = held[-1].copy()
        return np.asarray(held[latest] + np.interp(times_s, self._trend_s, self._trend)[:, None, None])
