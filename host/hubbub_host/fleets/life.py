"""How long each node will be awake and how long its battery will last, foreseen before a run."""

from dataclasses import replace

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.fleets.emulated import emulator_settings
from hubbub_host.fleets.feeder import Feeder
from hubbub_host.planning.plan import Plan
from hubbub_node.field.frames import WINDOW
from hubbub_node.field.naps import ATTENDED_MS
from hubbub_sim.battery import charge_mah
from hubbub_sim.emulator import Emulator
from hubbub_sim.meter import NAP_MS, listening_ms

_TRIAL_LINK_WINDOWS = 6000  # Links times windows.
_TRIAL_WINDOWS = 2, 12
_TRIAL_SHARE_OF_RUN = 0.25
# On weak links the first windows are long. The trial goes on while each is under this share of the one before.
_SHRINKING = 0.8
_SHRINKING_WINDOWS_MAX = 4
# As tools/field_cost.py finds the guards, with D for how far two clocks can part in a sleep: in shares of D.
_GUARD = 0.035
_GUARD_MS = 12
_WIDE_GUARDS = 1.0, 0.25, 0.19, 0.14, 0.1, 0.08, 0.06, 0.04, 0.03, 0.03, 0.02, 0.01  # In the cycles from the second on.


class Forecast:
    """For nodes that start together and keep in step. Arrays go by node."""

    def __init__(self, plan: Plan, sending: Floats, extra_ms: float = 0.0) -> None:
        """`sending` is each node's share of a window of fixed length, and `extra_ms` further time awake in a cycle."""
        self._battery, self._sending, self._extra_ms = plan.scenario.keys.battery, sending, extra_ms
        self._sleep = sleep = plan.configs[0].get("field", {}).get("sleep")
        if sleep:
            self._window_ms = np.full(len(sending), float(sleep["awake_ms"]))
            self._early_ms = np.zeros((0, len(sending)))  # A row for each window before they have that length.
            if "least_ms" in sleep:
                try:
                    self._early_ms, self._window_ms, self._sending = _tried_windows(plan)
                except Exception:  # Where the user's own algorithm has failed, the run will say so.
                    if plan.setup.module_source is None:
                        raise

    def awake_s(self, span_s: float) -> Floats:
        sleep, span_ms = self._sleep, 1000 * span_s
        if not sleep:
            return np.full(len(self._sending), span_s)
        cycles, apart_ms = self._windows_in(span_s), sleep["apart_ms"]
        cycle_ms = self._window_ms + self._battery.wake_ms + _GUARD * apart_ms + _GUARD_MS + NAP_MS + self._extra_ms
        start_ms = np.maximum(ATTENDED_MS - self._window_ms, 0) + self._longer_at_first_ms(span_s)
        for share in _WIDE_GUARDS[: int(span_ms / sleep["every_ms"])]:  # Before a window's opening, and after it.
            start_ms += share * apart_ms + np.maximum((share + _GUARD) * apart_ms - self._window_ms, 0)
        asleep = np.maximum(1 - cycle_ms / sleep["every_ms"], 0)
        listens_ms = listening_ms(0, span_ms) * asleep
        return np.asarray(np.minimum(cycles * cycle_ms + start_ms + listens_ms, span_ms) / 1000)

    def charge_mah(self, span_s: float) -> Floats:
        working_s: Floats | float = span_s
        if self._sleep:
            working_s = (self._windows_in(span_s) * self._window_ms + self._longer_at_first_ms(span_s)) / 1000
        awake_s = self.awake_s(span_s)
        return np.asarray(charge_mah(self._battery, span_s, awake_s, np.minimum(working_s, awake_s) * self._sending))

    def _longer_at_first_ms(self, span_s: float) -> Floats:
        early_ms = self._early_ms[: int(1000 * span_s / self._sleep["every_ms"])]
        return np.asarray(np.sum(early_ms - self._window_ms, axis=0))

    def _windows_in(self, span_s: float) -> float:
        """The cycle follows the fastest clock, so even a span of whole cycles holds some of one more window."""
        cycles = 1000 * span_s / self._sleep["every_ms"]
        begun_ms = (cycles % 1) * self._sleep["every_ms"] + cycles * self._sleep["apart_ms"] / 4
        return float(cycles // 1 + min(1, begun_ms / self._window_ms.max()))


def _tried_windows(plan: Plan) -> tuple[Floats, Floats, Floats]:
    """Emulate some windows, on exact clocks. By node: early ones and the later mean in ms, and the share sending."""
    sleep, count = plan.configs[0]["field"]["sleep"], len(plan.configs)
    delivery = plan.problem.usual_delivery()
    in_run = _TRIAL_SHARE_OF_RUN * 1000 * plan.problem.duration_s / sleep["every_ms"]
    windows = int(np.clip(min(_TRIAL_LINK_WINDOWS / (len(delivery) or 1), in_run), *_TRIAL_WINDOWS))
    every_ms = 2 * sleep["awake_ms"]
    shared = {"key": "00" * 16, "run": 0, "field": {"sleep": sleep | {"every_ms": every_ms, "apart_ms": 0}, "order": 1}}
    settings = replace(emulator_settings(plan), drift_ppm=0, sleep_drift_ppm=0, log_receptions=False)
    feeder = Feeder(plan)
    emulator = Emulator([config | shared for config in plan.configs], delivery, settings, feeder.rows_wanted)
    if plan.problem.time_s is not None:
        for node in set(plan.problem.node.tolist()):
            feeder.arrive(node)
    for node in range(count):
        started = emulator.start(node)
        for sample in feeder.rows_at_boot(node):
            started.on_sample(sample)
    emulator.run_until((every_ms - 1) / 1000)  # The first window is unlike the others.
    sent_us = np.array([station.radio.sending_us for station in emulator.stations])
    lengths_ms: list[Floats] = []

    def is_shrinking() -> bool:
        return bool(np.mean(lengths_ms[-1]) < _SHRINKING * np.mean(lengths_ms[-2]))

    while len(lengths_ms) < windows or (len(lengths_ms) < windows + _SHRINKING_WINDOWS_MAX and is_shrinking()):
        emulator.records.clear()
        emulator.run_until(((len(lengths_ms) + 2) * every_ms - 1) / 1000)
        lengths_ms.append(np.zeros(count))
        for time_s, node, layout, fields, _ in emulator.records:
            if layout is WINDOW:
                lengths_ms[-1][node] += 1000 * time_s - fields[0] * every_ms
    sending_ms = ([station.radio.sending_us for station in emulator.stations] - sent_us) / 1000
    early_ms, later_ms = np.split(np.array(lengths_ms), [len(lengths_ms) - windows])
    return early_ms, later_ms.mean(axis=0), sending_ms / np.maximum(np.sum(lengths_ms, axis=0), 1)
