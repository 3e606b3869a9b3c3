"""Playing a plan's timeline on a fleet."""

import gc
import heapq
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from hubbub_host.base.errors import InputError
from hubbub_host.base.limits import MAGNITUDE_MAX
from hubbub_host.base.platforms import Platform
from hubbub_host.fleets.batteries import Batteries
from hubbub_host.fleets.emulated import EmulatedFleet, open_emulator
from hubbub_host.fleets.feeder import Feeder, Sample
from hubbub_host.fleets.fleet import Fleet, OpenFleet
from hubbub_host.fleets.own_errors import explaining_own_errors
from hubbub_host.fleets.window_ends import window_ends
from hubbub_host.planning.plan import Plan
from hubbub_host.planning.stored import log_of_plan
from hubbub_host.runlog.log import RunLog, refuse_earlier_run
from hubbub_host.scenario.faults import EMPTY, Fault, NetworkState, SensorFault
from hubbub_host.scenario.link_changes import Change
from hubbub_sim.events import nothing

# Told the run's time now and then. It may act on the runner, and ends the run early by returning True.
Watcher = Callable[["Runner"], bool | None]
Step = tuple[float, Callable[..., None], tuple[Any, ...]]

_PULSE_BEACONS = 10  # At each pulse the runner writes what has happened to the log, and calls the watcher.
_PULSE_NODES = 500  # Fewer nodes get longer pulses, since each has a fixed cost.
_COMMIT_EVERY_S = 1.0


def run_plan(
    plan: Plan,
    folder: Path,
    open_fleet: OpenFleet = open_emulator,
    watcher: Watcher | None = None,
    is_temporary: bool = False,
) -> None:
    """Run the plan and leave its log in the folder."""
    refuse_earlier_run(folder)
    with (
        open_fleet(plan) as fleet,
        log_of_plan(folder, fleet.plan, fleet.platform, is_temporary) as log,
        _rare_collections(),
    ):
        Runner(fleet.plan, fleet, log, watcher).run()


@contextmanager
def _rare_collections() -> Iterator[None]:
    """A run makes millions of short-lived tuples, and each few hundred would have the collector search the nodes."""
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], 200_000))
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _usual_pulse_ms(plan: Plan, fleet: Fleet) -> float:
    if fleet.platform != "sim":
        return 200
    sleep = plan.scenario.keys.sleep
    if sleep:
        return 1000 * sleep.every_s
    return float(min(_PULSE_BEACONS * plan.beacon_ms, 1000) * np.clip(_PULSE_NODES // len(plan.configs), 1, 10))


class Runner:
    def __init__(self, plan: Plan, fleet: Fleet, log: RunLog, watcher: Watcher | None = None) -> None:
        self.plan, self.fleet, self.log = plan, fleet, log
        self.feeder = Feeder(plan)
        self.time_s = 0.0
        self.network = NetworkState(len(plan.configs))
        self.pulse_ms = _usual_pulse_ms(plan, fleet)
        self._delivery = dict(plan.problem.delivery)
        self._cut_links: set[tuple[int, int]] = set()
        self._watcher = watcher
        self._batteries: Batteries | None = None  # Boards on a desk have their cables' power.
        self.ended = False
        self._logged_s = -1.0
        self._committed = time.monotonic()

    def run(self) -> None:
        with explaining_own_errors(self.plan, self.fleet, self.log):
            self._play()

    def _play(self) -> None:
        fleet = self.fleet
        fleet.attach(self.log, self.feeder)
        if isinstance(fleet, EmulatedFleet) and self.plan.capacities_mah:
            self._batteries = Batteries(self.plan, fleet.emulator, self.log.events.add, self._run_out)
        for node in sorted(self.network.running):
            fleet.start(node)
        try:
            self._pulse()
            for time_s, action, arguments in self._timeline():
                if time_s > self.time_s:
                    if self.ended:
                        break
                    self.time_s = fleet.advance(time_s)
                # After a pause of the computer, faults and rows are made up for. Estimates and pulses are past.
                if time_s == self.time_s or action not in (self._log_estimates, self._pulse):
                    action(*arguments)
            self._log_estimates()
        finally:
            if self._batteries:
                self._batteries.finish()
            fleet.finish()
        self.log.set_meta(ended_s=self.time_s)

    def apply(self, fault: Fault) -> None:
        """Bring a fault about now, and log it."""
        self.log.events.log(self.time_s, None, fault.kind, nodes=fault.nodes)
        effect = self.network.apply(fault.kind, fault.nodes)
        if fault.kind == "recharge" and self._batteries:
            self._batteries.recharge(fault.nodes)
        if effect.cut is not None:
            self.fleet.set_cut(fault.nodes, effect.cut)
        for node in effect.stopped:
            self.fleet.stop(node)
        for node in effect.booted:
            self.fleet.start(node)

    def _run_out(self, node: int) -> None:
        self.network.apply(EMPTY, [node])
        self.fleet.stop(node)

    def set_reading(self, node: int, value: float, quantity: int = 0) -> None:
        """Give a node a new reading of one quantity now, and log it."""
        scaling, name = self.plan.setup.scaling, self.plan.problem.names[node]
        low, high = np.clip(scaling.range_of(quantity), -MAGNITUDE_MAX, MAGNITUDE_MAX)
        if self.plan.setup.question.takes_rows:
            raise InputError(f"node {name}", "a regression has rows, not one reading.", "Stop the node instead.")
        if not low <= value <= high:
            cause = f"{value:g} is outside what this run's nodes can hold."
            raise InputError(f"node {name}", cause, f"Choose a reading from {low:.6g} to {high:.6g}.")
        count = len(self.plan.problem.quantities)
        values: list[float | None] = [None]
        if count > 1:  # The table may be long, and has no index.
            values = self.log.samples.readings_at(node, self.time_s, count)
        values[quantity] = value
        self.log.samples.add([(self.time_s, node, *values)])
        self.log.events.log(self.time_s, node, "reading", value=value, **({"quantity": quantity} if count > 1 else {}))
        sample = scaling.encode(np.empty((1, 0)), np.array([values], dtype=float))[0].tolist()
        self.feeder.replace_reading(node, sample)
        self.fleet.inject(node, sample)

    def set_link_cut(self, a: int, b: int, cut: bool) -> None:
        """Cut or heal one link now, both ways, and log it."""
        self.log.events.log(self.time_s, None, "cut_link" if cut else "heal_link", nodes=[a, b])
        for pair in ((a, b), (b, a)):
            if pair in self._delivery:
                self._cut_links = self._cut_links | {pair} if cut else self._cut_links - {pair}
                self.set_delivery(*pair, self._delivery[pair])

    def _timeline(self) -> Iterator[Step]:
        """Of steps at one time, those that change the right answer come before the estimates that are judged by it."""
        plan = self.plan
        steps: list[Iterator[Step]] = [
            ((time_s, self._change_links, (changes,)) for time_s, changes in plan.problem.link_changes.batches()),
            ((fault.at_s, self.apply, (fault,)) for fault in plan.faults),
            ((fault.at_s, self._log_sensor_fault, (fault,)) for fault in plan.problem.sensor_faults),
            ((row[0], self._inject, row[1:]) for row in self.feeder.timed_rows()),
            iter([(0.0, self._log_estimates, ())] * plan.scenario.keys.network.is_in_rounds),  # Before round 1.
            self._logging(),
            self._every(lambda: self.pulse_ms, self._pulse),
            iter([(plan.problem.duration_s, self._pulse, ())]),
        ]
        return heapq.merge(*steps, key=itemgetter(0))

    def _logging(self) -> Iterator[Step]:
        keys, problem, fleet = self.plan.scenario.keys, self.plan.problem, self.fleet
        if self.plan.scenario.logs_by_windows and problem.time_s is not None and isinstance(fleet, EmulatedFleet):
            for time_s, logs in window_ends(fleet.emulator, keys.log.every_ms / 1000, problem.duration_s):
                yield time_s, self._log_estimates if logs else nothing, ()
        else:
            yield from self._every(lambda: keys.log.every_ms, self._log_estimates)

    def _every(self, gap_ms: Callable[[], float], action: Callable[[], None]) -> Iterator[Step]:
        time_s = 0.0
        while (time_s := round(time_s + gap_ms() / 1000, 9)) < self.plan.problem.duration_s:
            yield time_s, action, ()

    def set_delivery(self, sender: int, receiver: int, delivery: float) -> None:
        self._change_links([(self.time_s, sender, receiver, delivery)])

    def _change_links(self, changes: list[Change]) -> None:
        """A link that was cut by hand stays cut. Changes that come late are logged at the time when they are made."""
        self._delivery.update(zip(map(itemgetter(1, 2), changes), map(itemgetter(3), changes), strict=True))
        if self._cut_links or changes[0][0] != self.time_s:
            changes = [(self.time_s, a, b, 0.0 if (a, b) in self._cut_links else chance) for _, a, b, chance in changes]
        self.log.link_changes.add(changes)
        set_delivery = self.fleet.set_delivery
        for _, sender, receiver, delivery in changes:
            set_delivery(sender, receiver, delivery)

    def _log_sensor_fault(self, fault: SensorFault) -> None:
        """The rows have its effect already."""
        self.log.events.log(fault.at_s, None, fault.kind, nodes=fault.nodes, **fault.parameters)

    def _inject(self, node: int, sample: Sample) -> None:
        self.feeder.arrive(node)
        self.fleet.inject(node, sample)

    def _log_estimates(self) -> None:
        if self._logged_s != self.time_s:
            self._logged_s = self.time_s
            self.fleet.log_estimates()

    def _pulse(self) -> None:
        self.fleet.flush()
        if time.monotonic() - self._committed > _COMMIT_EVERY_S:
            self.log.commit_unless_read()
            self._committed = time.monotonic()
        if self._watcher is not None and self._watcher(self):
            self.ended = True


def fleet_for(platform: Platform, ports: Sequence[str] = ()) -> OpenFleet:
    if ports and platform != Platform.BOARDS:
        raise InputError("--port", f"ports are of no use with --on {platform}.", "Add --on boards, or name no port.")
    if platform == Platform.SIM:
        return open_emulator
    from hubbub_host.fleets.desk.opening import open_boards, open_virtual  # An emulated run starts sooner without.

    return open_virtual if platform == Platform.VIRTUAL else partial(open_boards, ports=list(ports))


@contextmanager
def kept_fleet_for(platform: Platform, ports: Sequence[str] = ()) -> Iterator[OpenFleet]:
    """As `fleet_for`, but boards stay connected from one run to the next."""
    if platform == Platform.SIM:
        yield open_emulator
        return
    from hubbub_host.fleets.desk.opening import Desk

    with closing(Desk(platform == Platform.VIRTUAL, ports)) as desk:
        yield desk.open
