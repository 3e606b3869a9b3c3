"""A deployment in the emulator: the nodes keep their logs as boards do, and are collected as boards are."""

import heapq
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

import numpy as np

from hubbub_host.field.merge.boots import MemoryStore
from hubbub_host.field.package import Package
from hubbub_host.field.roster import Board, Deployment
from hubbub_host.fleets.batteries import Batteries
from hubbub_host.fleets.emulated import emulator_settings
from hubbub_host.fleets.emulated_outputs import attach_outputs
from hubbub_host.judging.truth import Health
from hubbub_host.planning.plan import Plan
from hubbub_host.planning.stored import store_truth
from hubbub_host.runlog.events import EventRow, event_row
from hubbub_host.runlog.log import edit_log
from hubbub_host.runlog.meta import EMULATED_MAC
from hubbub_host.scenario.faults import EMPTY, NetworkState, border
from hubbub_host.scenario.problem import Problem
from hubbub_node.core.node import Node
from hubbub_node.field.log_records import BY_HOST
from hubbub_node.field.logging_node import LoggingNode
from hubbub_sim.emulator import Emulator
from hubbub_sim.field import FieldStation
from hubbub_sim.meter import FLASH_WRITE_MS

_CHUNK_S = 600.0
_BATTERY_VOLTS = 3.7  # The emulator's batteries have no voltage curve.


class Rehearsal:
    """`plan` gives the links, the faults and what sensors read. A stopped node has lost its power."""

    def __init__(self, plan: Plan, package: Package, parent: Path) -> None:
        self.deployment = deployment = Deployment.create(package, parent)
        with edit_log(deployment.folder / "plan") as log:
            if package.is_sensed:  # Only here are the stand-in rows what the sensors read.
                store_truth(log, plan)
            self._health = Health(log.meta)
        self.stores = [MemoryStore() for _ in plan.configs]
        self._plan, self._package = plan, package
        settings = replace(emulator_settings(plan), log_receptions=True)  # So each node is given each frame's bytes.
        self._network = NetworkState(len(plan.configs))
        self.read_sensor: Callable[[int], object] = self._stand_in
        self._rows = [np.flatnonzero(plan.problem.node == node).tolist() for node in range(len(plan.configs))]
        self.configs = configs = [config | deployment.secrets for config in package.plan.configs]
        self.emulator = Emulator(configs, plan.problem.delivery, settings)
        attach_outputs(package.plan, self.emulator)
        for node, station in enumerate(self.emulator.stations):
            station.make_node = partial(self._make_node, node)  # type: ignore[method-assign]
        self._events: list[EventRow] = []  # Of the batteries, which no board's log can tell of.
        self._batteries = Batteries(plan, self.emulator, self._events.extend, lambda node: self._apply(EMPTY, [node]))
        deployment.roster.started = datetime.now(UTC).replace(microsecond=0)
        deployment.roster.boards = [Board(mac=EMULATED_MAC, node=node, is_loaded=True) for node in range(len(configs))]

    @property
    def time_s(self) -> float:
        return self.emulator.events.now_us / 1e6

    def run(self) -> Deployment:
        plan, emulator = self._plan, self.emulator
        steps: list[tuple[float, Callable[..., None], tuple[Any, ...]]] = [
            *((fault.at_s, self._apply, (fault.kind, fault.nodes)) for fault in plan.faults),
            *((time_s, self._forget_frames, ()) for time_s in np.arange(0, plan.problem.duration_s, _CHUNK_S).tolist()),
            (plan.problem.duration_s + self._package.budget.for_nodes()["late_ms"] / 1000, self._forget_frames, ()),
        ]
        changes = ((change[0], emulator.set_delivery, change[1:]) for change in plan.problem.link_changes)
        for node in range(len(self.stores)):
            emulator.start(node)
        for time_s, action, arguments in heapq.merge(changes, sorted(steps, key=itemgetter(0)), key=itemgetter(0)):
            emulator.run_until(time_s)
            action(*arguments)
        self._collect()
        return self.deployment

    def _forget_frames(self) -> None:
        self.emulator.receptions.clear()
        self.emulator.channel.sent.clear()

    def _apply(self, kind: str, nodes: list[int]) -> None:
        effect, emulator = self._network.apply(kind, nodes), self.emulator
        if kind == "recharge":
            self._events.append(event_row(round(self.time_s, 9), None, kind, nodes=nodes))
            self._batteries.recharge(nodes)
        if effect.cut is not None:
            emulator.set_cut(border(emulator.links(), nodes), effect.cut)
        for node in effect.stopped:
            emulator.stations[node].switch_off()
        for node in effect.booted:
            emulator.stations[node].switch_off()
            emulator.stations[node].switch_on()

    def _collect(self) -> None:
        for number, board in enumerate(self.deployment.roster.boards):
            if deployed := cast(LoggingNode | None, self.emulator.stations[number].node):
                deployed.close(BY_HOST)
                board.anchors = [(deployed.flash_log.boot, deployed.flash_log.up_ms(), self.time_s)]
            board.fetched_s = self.time_s
            self.deployment.log_path(number).write_bytes(self.stores[number].data)
        self.deployment.save()
        self._batteries.finish()
        with edit_log(self.deployment.folder / "plan") as log:
            log.events.add(self._events)

    def _make_node(self, node: int) -> Node:
        station, package = cast(FieldStation, self.emulator.stations[node]), self._package
        source = (lambda: self.read_sensor(node)) if package.is_sensed else MemoryStore(package.rows_file(node))
        station.set_radio(True)
        store = self.stores[node]

        def append(data: memoryview) -> None:
            station.meter.interrupt_sleep(1000 * FLASH_WRITE_MS)
            MemoryStore.append(store, data)

        store.append = append  # type: ignore[method-assign]
        deployed = LoggingNode(self.configs[node], station, store, source)
        if deployed.sampler and (battery := self.configs[node]["source"]["battery"]):
            deployed.sampler.read_battery = lambda: _BATTERY_VOLTS / battery[1]
        if not self.time_s:
            deployed.anchor(0)
        return cast(Node, deployed)

    def _stand_in(self, node: int) -> dict[str, float]:
        """The node's latest stand-in row, as it would be before calibration."""
        problem, source = self._plan.problem, self.configs[node]["source"]
        fault = self._health.fault_of(node, self.time_s)
        silent = fault.quantity if fault and fault.kind == "silence" else ""
        if silent is None:
            raise OSError("the sensor is silent")
        values = _latest(problem, self._rows[node], self.time_s) if self._rows[node] else [np.nan]
        if problem.fault_free and np.isnan(values).any():  # It has just been repaired, and its next row is yet to come.
            sound = problem.fault_free
            values = _latest(sound, np.flatnonzero(sound.node == node).tolist(), self.time_s)
        share = 0.5 + 0.2 * np.sin(node + 2 * np.pi * self.time_s / 86_400)
        values += [low + share * (high - low) for _, _, _, low, high, *_ in source["columns"][len(values) :]]
        columns = zip(values, source["columns"], strict=True)
        return {name: (value - offset) / (gain or 1) for value, (name, gain, offset, *_) in columns if name != silent}


def _latest(problem: Problem, rows: list[int], time_s: float) -> list[float]:
    assert problem.time_s is not None
    row = rows[max(0, bisect_right(rows, time_s, key=problem.time_s.__getitem__) - 1)]
    return [*problem.regressors[row, int(problem.intercept) :].tolist(), *np.ravel(problem.value[row]).tolist()]
