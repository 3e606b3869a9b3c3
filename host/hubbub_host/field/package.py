"""All that a scenario puts on its boards, worked out and checked before any of them is touched."""

import hashlib
import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from hubbub_host.boards.firmware import node_attributes
from hubbub_host.field.budget import Budget
from hubbub_host.field.program import program_aliases
from hubbub_host.fleets.desk.setup import named_macs
from hubbub_host.fleets.memory import HeapEstimate
from hubbub_host.planning.board_files import sensor_file
from hubbub_host.planning.plan import Plan
from hubbub_host.planning.protocol import as_stored
from hubbub_host.planning.sensing import sensor_settings, without_sensor_faults
from hubbub_host.planning.stored import log_of_plan
from hubbub_host.scenario.keys import field_config
from hubbub_host.scenario.sensor import sensing_of
from hubbub_node.field.clocks import CLOCK
from hubbub_node.field.sampler import COLUMNS_MAX

_SPARE_NODES_MIN = 4
_NODES_FOR_A_SPARE = 5


class Package:
    def __init__(self, plan: Plan, held: bool = False) -> None:
        """Nodes that are `held` wait for a gateway to start them."""
        keys, problem, source = plan.scenario.keys, plan.problem, plan.scenario.source
        if (words := max(plan.samples.shape[1], plan.setup.estimate_words)) > COLUMNS_MAX:
            cause = f"a row or an estimate has {words} numbers, but a record in a board's log holds {COLUMNS_MAX}."
            raise source.error("measurements", cause, "Use fewer regressors.")
        named_macs(plan)  # Refuses an unknown name.
        self.budget = Budget(plan)
        self.is_sensed = keys.sensor is not None
        self.sensor_source: str | None = None
        if keys.sensor:
            sensing = sensing_of(keys, source, problem.duration_s)
            self.sensor_source = file.source if (file := sensor_file(keys, source)) else None
            plan = without_sensor_faults(plan)
            sources = sensor_settings(plan, sensing)
        else:
            stored = {"feed": plan.setup.feed, "timed": int(problem.time_s is not None), "words": plan.samples.shape[1]}
            sources = [stored] * len(plan.configs)
        held = held or bool(keys.gateway and keys.gateway.held)
        field = field_config(keys.sleep, held, plan.setup.tells_when_done)
        shared: dict[str, object] = {"field": field, "deployed": self.budget.for_nodes()}
        shared |= {
            "nodes": min(len(problem.names) + _spare_nodes(plan), plan.setup.nodes_max),
            "planned": len(problem.names),
        }
        configs = [config | shared | {"source": own} for config, own in zip(plan.configs, sources, strict=True)]
        self.plan = replace(plan, configs=configs)  # Complete but for the key. With a sensor, its rows only stand in.
        self.planned_configs = configs  # As this hubbub plans them, even once `plan` has those of a run under way.

    @cached_property
    def fingerprint(self) -> str:
        """Of all that the boards get. Another version of hubbub may plan the same scenario otherwise."""
        plan, boards = self.plan, self.plan.scenario.keys.boards
        parts: list[object] = [plan.configs, plan.problem.names, plan.setup.scaling.as_json(), boards.channel]
        sensor = plan.scenario.keys.sensor
        parts += [plan.setup.module_source, self.sensor_source, sensor and sensor.pin, boards.tx_power_dbm]
        parts += [key for key, is_on in boards.protection.items() if not is_on]
        digest = hashlib.sha256(json.dumps(parts).encode())
        for node in range(0 if self.is_sensed else len(plan.configs)):
            digest.update(self.rows_file(node))
        return digest.hexdigest()[:16]

    @cached_property
    def heap_needed_kb(self) -> int:
        return HeapEstimate(self.plan).needed_kb(is_deployed=True)

    def rows_file(self, node: int) -> bytes:
        problem = self.plan.problem
        words = self.plan.samples[problem.node == node].astype("<i4", order="C").view(np.uint8)
        if problem.time_s is None:
            return bytes(words.tobytes())
        times = np.rint(1000 * problem.time_s[problem.node == node, None]).astype("<i8").view(np.uint8)
        return np.hstack([times, words]).tobytes()

    def record(self, folder: Path) -> None:
        """Leave a run log that holds the plan, which `collect` copies and fills."""
        plan = self.plan
        if self.is_sensed:  # Its rows only stand in for the sensor's.
            plan = replace(plan, problem=replace(plan.problem, time_s=np.empty(0)))
        with log_of_plan(folder, plan, "field") as log:
            meta = log.meta
            scenario = meta.scenario | {"log": {"every_ms": self.budget.estimate_ms}}
            layouts = [*meta.layouts, *as_stored([CLOCK])]
            log.set_meta(scenario=scenario, layouts=layouts, channel=plan.scenario.keys.boards.channel)
            log.set_meta(attributes=node_attributes(), aliases=program_aliases())
            if self.is_sensed:
                log.set_meta(sensor_source=self.sensor_source)


def _spare_nodes(plan: Plan) -> int:
    """Numbers for nodes that are added in mid-season. A user's own algorithm may compute with the count of nodes."""
    if (given := plan.scenario.keys.field.spare_nodes) is not None:
        return given
    return 0 if plan.setup.module_source else max(_SPARE_NODES_MIN, len(plan.configs) // _NODES_FOR_A_SPARE)
