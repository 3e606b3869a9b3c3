"""The emulator as a fleet."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext

from hubbub_host.fleets.emulated_gateway import EmulatedGateway
from hubbub_host.fleets.feeder import Feeder, Sample
from hubbub_host.fleets.fleet import Fleet
from hubbub_host.fleets.rounds.fleet import RoundsFleet
from hubbub_host.planning.plan import Plan
from hubbub_host.runlog.log import RunLog
from hubbub_host.runlog.records import add_records
from hubbub_host.scenario.faults import border
from hubbub_host.scenario.seeds import stream
from hubbub_node.core.node import Node
from hubbub_node.core.port import Config, Port
from hubbub_sim.emulator import Emulator, Settings


def emulator_settings(plan: Plan) -> Settings:
    keys = plan.scenario.keys
    return Settings(
        seed=plan.problem.seed,
        shared_channel=keys.network.channel == "shared",
        drift_ppm=keys.network.drift_ppm,
        sleep_drift_ppm=keys.sleep.drift_ppm if keys.sleep else 0.0,
        burst_ms=keys.network.burst_ms,
        chip_time=plan.chip_time,
        best_delivery=plan.problem.best_delivery,
        log_receptions=keys.log.receptions,
    )


class EmulatedFleet:
    platform = "sim"

    def __init__(self, plan: Plan, make_node: Callable[[Config, Port], Node] = Node) -> None:
        self.plan = plan
        keys, problem = plan.scenario.keys, plan.problem
        # Nobody else can reach this air, so the key may come from the seed, and the same run gives the same bytes.
        secrets = stream(problem.seed, "key")
        identity = {"key": secrets.bytes(16).hex(), "run": int(secrets.integers(1 << 16))}
        configs = [config | identity for config in plan.configs]
        delivery = problem.delivery
        self._gateway = keys.gateway and EmulatedGateway(plan, keys.gateway, configs[0])
        if self._gateway:
            configs, delivery = [*configs, self._gateway.config], delivery | self._gateway.delivery
        self.emulator = Emulator(configs, delivery, emulator_settings(plan), make_node=make_node)
        if any("outputs" in config for config in configs):
            from hubbub_host.fleets.emulated_outputs import attach_outputs  # Its stand-ins are slow to import.

            attach_outputs(plan, self.emulator)
        self._time_s = 0.0

    def attach(self, log: RunLog, feeder: Feeder) -> None:
        self._log, self._feeder = log, feeder
        self.emulator.rows_wanted = feeder.rows_wanted
        if self._gateway:
            self._gateway.schedule(self.emulator, log)

    def advance(self, time_s: float) -> float:
        self._time_s = time_s
        self.emulator.run_until(time_s)
        return time_s

    def start(self, node: int) -> None:
        started = self.emulator.start(node)
        for sample in self._feeder.rows_at_boot(node):
            started.on_sample(sample)

    def stop(self, node: int) -> None:
        self.emulator.stop(node)

    def set_cut(self, nodes: Collection[int], cut: bool) -> None:
        self.emulator.set_cut(border(self.emulator.links(), nodes), cut)

    def set_delivery(self, sender: int, receiver: int, delivery: float) -> None:
        self.emulator.set_delivery(sender, receiver, delivery)

    def inject(self, node: int, sample: Sample) -> None:
        self.emulator.stations[node].give_sample(sample)

    def log_estimates(self) -> None:
        records = self.emulator.records
        first = len(records)
        for node in self.emulator.running():
            node.log_estimate()
        if records and records[-1][0] != self._time_s:  # Seconds to microseconds and back can round.
            records[first:] = [(self._time_s, *record[1:]) for record in records[first:]]

    def flush(self) -> None:
        emulator = self.emulator
        if self._gateway:
            self._gateway.take_records()
        add_records(self._log, self.plan.setup.scaling, emulator.records)
        self._log.frames.add(emulator.channel.sent)
        self._log.receptions.add(emulator.receptions)
        for written in (emulator.records, emulator.channel.sent, emulator.receptions):
            written.clear()

    def finish(self) -> None:
        heard = []
        for number, station in enumerate(self.emulator.stations[: len(self.plan.configs)]):
            self.emulator.stop(number)
            radio = station.radio
            counts = {"collisions": radio.collisions, "unsent": radio.unsent, "overruns": station.overruns}
            self._log.events.log(self._time_s, number, "radio", **counts)
            if station.busy_us:
                awake_us = station.meter.times_us()[1]
                self._log.events.log(self._time_s, number, "chip", busy_s=station.busy_us / 1e6, awake_s=awake_us / 1e6)
            heard += [(link.heard - link.to.field_heard.get(number, 0), number, to) for to, link in radio.links.items()]
        self.flush()
        if self._gateway:
            self._gateway.finish(self._time_s)
        self._log.links.set_heard(heard)


def emulated_fleet(plan: Plan) -> Fleet:
    return RoundsFleet(plan) if plan.scenario.keys.network.is_in_rounds else EmulatedFleet(plan)


def open_emulator(plan: Plan) -> AbstractContextManager[Fleet]:
    return nullcontext(emulated_fleet(plan))
