"""Changes in mid-season, in the emulator: what spare numbers cost, and how soon a change reaches all nodes.

python tools/field_changes.py [SEEDS]
"""

import json
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np
import tomli_w

from hubbub_host.field.merge.boots import MemoryStore
from hubbub_host.field.package import Package
from hubbub_host.field.roster import BOOTS_PER_BOARD, Board, Deployment
from hubbub_host.field.under_way import as_edited
from hubbub_host.fleets.emulated import emulator_settings
from hubbub_host.planning.load import CheckedScenario, check_scenario
from hubbub_host.planning.plan import make_plan
from hubbub_host.scenario.source import Source
from hubbub_node.core.node import Node
from hubbub_node.core.port import Frame
from hubbub_node.field.layer import AWAKE_S
from hubbub_node.field.log_records import BY_HOST
from hubbub_node.field.logging_node import LoggingNode
from hubbub_sim.emulator import Emulator
from hubbub_sim.field import FieldStation

SENSOR = {"file": "sensor.py", "ranges": {"t": [0, 1000], "read": [0, 1_000_000]}}
CYCLE_S = 300
GREENHOUSE = {"duration_s": 604_800, "network": {"kind": "grid", "nodes": 20}, "sleep": {"every_s": CYCLE_S}}


class Season:
    """A deployment whose boards come and go. They go by their places in the roster.

    Each read gives `t` = 10 times (the board's place + 1), and in `read` how many reads all boards took before it.
    """

    def __init__(self, folder: Path, delivery: float = 1.0, **tables: Any) -> None:
        (folder / "sensor.py").write_text("def read(): ...")
        self._folder, self._delivery = folder, delivery
        self.readers: list[int] = []  # The board that took each read.
        self._stores: list[MemoryStore] = []
        self._configs: list[str] = []
        self._fetched: dict[int, int] = {}  # By board: how many reads there were when it was last collected.
        plan = make_plan(self._scenario(tables))
        self.deployment = Deployment.create(Package(plan), folder / "deployments")
        self.deployment.run_time_s(time.time())
        self.emulator = Emulator([], {}, replace(emulator_settings(plan), log_receptions=True))
        self.boards = self.deployment.roster.boards
        for node in range(len(plan.configs)):
            self.load(node, [sender for sender, receiver in plan.problem.delivery if sender < receiver == node])

    @property
    def time_s(self) -> float:
        return self.emulator.events.now_us / 1e6

    def node(self, number: int) -> LoggingNode:
        return cast(LoggingNode, self.emulator.stations[number].node)

    def estimates(self, numbers: Iterable[int]) -> list[float]:
        words = [self.node(number).node.algorithm.estimate() or [np.nan] for number in numbers]
        return list(self.deployment.meta.scaling.decode(words).ravel())

    def collected_reads(self) -> list[int]:
        return [read for read, number in enumerate(self.readers) if read < self._fetched.get(number, 0)]

    def wait(self, seconds: float) -> None:
        self.emulator.run_until(self.time_s + seconds)

    def edit(self, **tables: Any) -> None:
        self.deployment.revise(*as_edited(self.deployment, self._scenario(tables)))

    def load(self, node: int, near: Iterable[int]) -> int:
        deployment, number = self.deployment, len(self.boards)
        board = Board(mac=f"#{number}", node=node, is_loaded=True, loaded_s=self.time_s, revision=deployment.revision)
        self.boards.append(board)
        config = deployment.meta.configs[node] | deployment.secrets | {"generation": deployment.generation_of(number)}
        self._configs.append(json.dumps(config))
        self._stores.append(MemoryStore())
        station = FieldStation(self.emulator, config | {"id": number}, 0, 0)
        station._boots = config["generation"] * BOOTS_PER_BOARD
        station.send = partial(self._send, station)
        self.emulator.stations.append(station)
        for other in near:
            self.emulator.set_delivery(number, other, self._delivery)
            self.emulator.set_delivery(other, number, self._delivery)
        self.power(number, is_at_host=True)
        return number

    def cut(self, number: int) -> None:
        """Just after a flush, so that no sample is lost."""
        self.node(number).flash_log.flush()
        self.emulator.stations[number].switch_off()

    def power(self, number: int, is_at_host: bool = False) -> None:
        station = cast(FieldStation, self.emulator.stations[number])

        def make_node() -> Node:
            station.set_radio(True)
            config = json.loads(self._configs[number])
            node = LoggingNode(config, station, self._stores[number], partial(self._read, number))
            if is_at_host:
                node.anchor(round(1000 * self.time_s))
            return cast(Node, node)

        station.make_node = make_node  # type: ignore[method-assign]
        station.switch_on()

    def collect(self, *numbers: int, erase: bool = False) -> None:
        for number in numbers:
            board, node = self.boards[number], self.node(number)
            node.close(BY_HOST)
            board.anchors.append((node.flash_log.boot, node.flash_log.up_ms(), self.time_s))
            board.fetched_s, board.is_erased = self.time_s, erase
            self.deployment.log_path(number).write_bytes(self._stores[number].data)
            self._fetched[number] = len(self.readers)
            self.emulator.stations[number].switch_off()
            if not erase:
                self.power(number, is_at_host=True)
        self.deployment.save()

    def _scenario(self, tables: dict[str, Any]) -> CheckedScenario:
        tables = {"measurements": {"value": "t"}} | tables | {"sensor": SENSOR | tables.get("sensor", {})}
        return check_scenario(tables, Source(self._folder / "season.toml", tomli_w.dumps(tables)))

    def _send(self, station: FieldStation, receiver: int, frame: Frame) -> None:
        """To a node's latest board, as a radio that has learnt its address would."""
        latest = {board.node: number for number, board in enumerate(self.boards)}
        station.radio.send(latest.get(receiver, receiver), frame)

    def _read(self, number: int) -> dict[str, float]:
        self.readers.append(number)
        return {"t": 10.0 * (number + 1), "read": len(self.readers) - 1}


def cycles_until(season: Season, is_so: Callable[[], bool]) -> float:
    from_s = season.time_s
    while not is_so() and season.time_s < from_s + 100 * CYCLE_S:
        season.wait(CYCLE_S / 10)
    return (season.time_s - from_s) / CYCLE_S


def measure(folder: Path, seed: int) -> dict[str, float]:
    figures, tables = {}, GREENHOUSE | {"seed": seed}
    for spare in (0, 4):
        season = Season(folder, 0.8, **tables, field={"spare_nodes": spare})
        season.wait(24.4 * CYCLE_S)
        usages = [season.node(number).usage for number in range(20)]
        figures[f"{spare} spare: s awake, a node"] = np.mean([at[AWAKE_S] + at[AWAKE_S + 1] / 1000 for at in usages])
        figures[f"{spare} spare: kB sent, a node"] = sum(len(sent[-1]) for sent in season.emulator.channel.sent) / 20e3

    tables |= {"field": {"spare_nodes": 4}, "network": {"kind": "grid", "nodes": 21}}
    season.edit(**tables)
    numbers = [*range(20), season.load(20, near=[19])]
    is_right = lambda: np.allclose(season.estimates(numbers), 10 * np.mean(numbers) + 10, atol=0.01)  # noqa: E731
    figures["cycles until an added node counts everywhere"] = cycles_until(season, is_right)
    season.edit(**tables, sensor={"every_ms": 100_000})
    season.cut(0)
    numbers[0] = season.load(0, near=[1, 5])
    sources = [season.node(number).config["source"] for number in numbers]
    has_interval = lambda: all(source["every_ms"] == 100_000 for source in sources)  # noqa: E731
    figures["cycles until all have a replacement's interval"] = cycles_until(season, has_interval)
    season.wait(10.3 * CYCLE_S)
    season.power(0)
    figures["cycles until the replaced board is silent"] = cycles_until(season, lambda: season.node(0).is_replaced)
    figures["cycles more until all are right"] = cycles_until(season, is_right)
    return figures


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        runs = [measure(Path(scratch), seed) for seed in range(1, 1 + int((sys.argv[1:] or [10])[0]))]
    for name in runs[0]:
        values = [run[name] for run in runs]
        print(f"{name}: mean {np.mean(values):.3g}, from {min(values):.3g} to {max(values):.3g}")
