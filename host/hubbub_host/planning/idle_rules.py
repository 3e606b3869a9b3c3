"""Where a key has no effect. A key that matters on any platform, or to `deploy`, has an effect."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from hubbub_host.inputs.keys import KeyPlace, ReadingsKeys, TableKeys, TimeKeys, as_list
from hubbub_host.inputs.paths import named_files, one_file
from hubbub_host.planning.algorithms.averaging import sums_over_tree
from hubbub_host.planning.algorithms.base import AlgorithmKeys
from hubbub_host.planning.algorithms.gossip import GossipKeys, RlGossipKeys
from hubbub_host.planning.algorithms.regression import LmsKeys, SteppedKeys
from hubbub_host.planning.algorithms.tokens import TokenKeys
from hubbub_host.scenario.keys import FaultKeys, MeasurementsKeys, ScenarioKeys
from hubbub_host.scenario.measurements import TRUTH_KEYS
from hubbub_host.scenario.problem import Problem

Subject = TypeVar("Subject")


@dataclass(frozen=True)
class Idle(Generic[Subject]):
    """While `when` holds, to give one of these keys is an error: "it has no effect, as WHY. Remove it, or MEND." """

    table: str  # "" for the top of the file.
    keys: str | Iterable[str]  # In a text, with spaces between them.
    when: Callable[[Subject], object]
    why: str
    mend: str = ""


_TIME = list(TimeKeys.model_fields)
_LAYOUT = list(TableKeys.model_fields)
_PROPAGATION = ["path_loss_db", "path_loss_exponent", "shadowing_db", "shadowing_m", "asymmetry_db"]
_ADD_THE_RADIO = 'set network.channel = "shared" or "ideal"'
_TRACE = ["trace", *_TIME]
_MODEL = ["weights", "power", "correlation", "rows"]


def _is_placed_by_file(keys: ScenarioKeys) -> bool:
    return bool(keys.network.positions and keys.network.is_linked_by_distance)


def _varying_regressors(keys: ScenarioKeys) -> int:
    return len(keys.measurements.weights or ()) - keys.measurements.intercept


# These need only the scenario's keys. Of two rules for one key, the earlier gives the message.
BY_KEYS: list[Idle[ScenarioKeys]] = [
    Idle(
        "network",
        "delivery",
        lambda keys: keys.network.is_in_rounds and keys.network.delivery != 1,
        "in rounds every message arrives",
        _ADD_THE_RADIO,
    ),
    Idle("network", "burst_ms", lambda keys: keys.network.is_in_rounds, "rounds lose nothing", _ADD_THE_RADIO),
    Idle(
        "network",
        "drift_ppm",
        lambda keys: keys.network.is_in_rounds and keys.network.drift_ppm,
        "in rounds all clocks are exact",
        _ADD_THE_RADIO,
    ),
    Idle(
        "network",
        "processing_ms",
        lambda keys: keys.network.is_in_rounds and keys.network.processing_ms,
        "in rounds a node takes no time",
        _ADD_THE_RADIO,
    ),
    Idle("", "sleep battery gateway", lambda keys: keys.network.is_in_rounds, "rounds have no radio", _ADD_THE_RADIO),
    Idle("", "outputs", lambda keys: keys.network.is_in_rounds, "rounds have no boards", _ADD_THE_RADIO),
    Idle("outputs", "led neopixel", lambda keys: keys.sleep, "a sleeping node shows no light", "remove [sleep]"),
    Idle("outputs", "span", lambda keys: not (keys.outputs and keys.outputs.has_light), "there is no light"),
    Idle(
        "network",
        ["kind", "nodes", "delivery", "probability", "range", "size_m", "environment", *_PROPAGATION],
        lambda keys: keys.network.links,
        "the links file already says who hears whom",
        "remove links to have the network generated",
    ),
    Idle(
        "network",
        "probability",
        lambda keys: keys.network.kind != "random",
        "only a random network has it",
        'set kind = "random"',
    ),
    Idle(
        "network",
        "environment size_m",
        lambda keys: keys.network.kind in ("complete", "random"),
        "the links of a complete or random network do not depend on distance",
        'set kind = "geometric"',
    ),
    Idle(
        "network",
        [*_PROPAGATION, "best_delivery"],
        lambda keys: not keys.network.links and not (keys.network.environment and keys.network.is_linked_by_distance),
        "it is for links from signal strength",
        'set environment = "indoors" or "open"',
    ),
    Idle("network", "shadowing_m", lambda keys: keys.network.shadowing_db == 0, "there is no shadowing"),
    Idle(
        "network",
        "range delivery",
        lambda keys: keys.network.environment and keys.network.is_linked_by_distance,
        "each link follows from its signal strength",
        "remove environment; path_loss_db and best_delivery say how far links reach and how good they get",
    ),
    Idle("network", "size_m", lambda keys: keys.network.positions, "the positions file says where the nodes are"),
    Idle(
        "network",
        "size_m",
        lambda keys: not keys.network.is_linked_by_distance,
        "the shape alone says who hears whom",
        "add environment or range",
    ),
    Idle(
        "network",
        "range",
        lambda keys: keys.network.kind != "geometric" and not keys.network.is_linked_by_distance,
        "a range needs nodes that are linked by their positions",
        'set kind = "geometric", give size_m, or give a positions file and no kind',
    ),
    Idle("network", "nodes kind", _is_placed_by_file, "the positions file says which nodes there are, and where"),
    Idle(
        "network",
        ["time_column", *_TIME],
        lambda keys: not keys.network.links and not keys.network.positions,
        "it is for a file of links or positions, and this network is generated",
        "name such a file in links or positions",
    ),
    Idle(
        "network",
        ["from_column", "to_column", "delivery_column", "weight_column", "trace_channels", "trace"],
        lambda keys: not keys.network.links,
        "it is for a file of links, and this network is generated",
        "name such a file in links",
    ),
    Idle(
        "network",
        "positions_sheet position_unit node_column x_column y_column latitude_column longitude_column",
        lambda keys: not keys.network.positions,
        "it is for a file of positions, and none is named",
        "name one in positions",
    ),
    Idle(
        "network",
        _LAYOUT,
        lambda keys: not keys.network.links and not keys.network.positions,
        "it describes a file, and none is named",
        "name one in links or positions",
    ),
    Idle(
        "network",
        "sheet",
        lambda keys: keys.network.positions_sheet and not keys.network.links,
        "positions_sheet already names the sheet of the only file",
    ),
    Idle(
        "network",
        "speed",
        lambda keys: keys.network.trace == "mean",
        "each link is fixed at its mean",
        'set trace = "play"',
    ),
    Idle(
        "measurements",
        [key for key in MeasurementsKeys.model_fields if key not in ("value", "regressors", "intercept")],
        lambda keys: keys.sensor,
        "the readings come from [sensor]",
        "to rehearse on recorded readings, name their run in sensor.pilot",
    ),
    Idle(
        "measurements",
        ["values", *TRUTH_KEYS, *_MODEL, "drift", "jumps", "every_ms", "noise_variance", "bias"],
        lambda keys: keys.measurements.file,
        "it is for generated data",
        "remove file",
    ),
    Idle(
        "measurements",
        list(ReadingsKeys.model_fields),
        lambda keys: not keys.measurements.file and not keys.sensor,
        "it describes a file, and none is named",
        "add file",
    ),
    Idle(
        "measurements",
        ["values", *TRUTH_KEYS],
        lambda keys: keys.measurements.weights,
        "it is for averaging",
        "remove weights",
    ),
    Idle(
        "measurements",
        "truth",
        lambda keys: keys.measurements.values is not None,
        "values already gives each node a true value",
        "remove values, and let the sensors differ by bias",
    ),
    Idle(
        "judging",
        "against tolerance",
        lambda keys: (keys.measurements.file or keys.sensor) and not keys.has_sensor_faults,
        "these readings have no hidden truth",
        "give a sensor a fault, which makes the readings without it the truth",
    ),
    Idle(
        "measurements",
        _MODEL,
        lambda keys: not (keys.measurements.weights or keys.measurements.file or keys.sensor),
        "it is for a generated regression",
        "add weights",
    ),
    Idle(
        "measurements",
        "intercept",
        lambda keys: (
            not (
                keys.measurements.weights
                or keys.measurements.file
                or keys.sensor
                or keys.measurements.position == "regressors"
            )
        ),
        "it is for a generated regression",
        "add weights",
    ),
    Idle(
        "measurements",
        "rows",
        lambda keys: keys.measurements.every_ms or keys.measurements.drift or keys.measurements.jumps,
        "rows that have times fill the whole run",
        "remove every_ms, drift and jumps",
    ),
    Idle(
        "measurements",
        "power",
        lambda keys: _varying_regressors(keys) < 1,
        "the intercept is the only regressor",
        "give more weights",
    ),
    Idle(
        "measurements",
        "correlation",
        lambda keys: _varying_regressors(keys) < 2,
        "it takes two regressors, besides an intercept, to be correlated",
        "give more weights",
    ),
    Idle(
        "measurements",
        [*_TIME, "same_time"],
        lambda keys: keys.measurements.time is None,
        "the rows have no times",
        "name the column of times in time",
    ),
    Idle(
        "measurements",
        "speed",
        lambda keys: keys.measurements.per_node,
        "each node holds one reading for the whole run",
        "remove per_node",
    ),
    Idle(
        "measurements",
        "node value regressors node_files",
        lambda keys: keys.measurements.wide,
        "in wide form each column is one node's values",
        "remove wide",
    ),
    Idle("measurements", "node_files", lambda keys: keys.measurements.node, "a column names the nodes", "remove node"),
    Idle(
        "measurements",
        "per_node",
        lambda keys: keys.measurements.regressors,
        "a regression needs all the rows",
        "remove regressors",
    ),
    Idle(
        "sensor",
        "gain offset",
        lambda keys: keys.sensor and keys.sensor.file,
        "it is for an ADC pin",
        "move it to sensor.calibration",
    ),
    Idle(
        "sensor",
        "battery_divider",
        lambda keys: keys.sensor and keys.sensor.battery_pin is None,
        "no pin measures the battery",
        "add battery_pin",
    ),
    Idle(
        "battery",
        "chip",
        lambda keys: keys.battery.model_fields_set >= {"awake_ma", "send_ma", *["sleep_ma"] * bool(keys.sleep)},
        "it only chooses the currents, and those are given",
    ),
    Idle("battery", "sleep_ma wake_ms", lambda keys: not keys.sleep, "the nodes never sleep", "add a [sleep] table"),
]

# These hold for each of [[faults]].
BY_FAULT: list[Idle[FaultKeys]] = [
    Idle("faults", "value", lambda fault: fault.kind not in ("stick", "lie"), 'it is for the kinds "stick" and "lie"'),
    Idle("faults", "rise_per_min", lambda fault: fault.kind != "drift", 'it is for the kind "drift"'),
    Idle("faults", "gain offset noise_variance", lambda fault: fault.kind != "lie", 'it is for the kind "lie"'),
    Idle(
        "faults",
        "gain offset",
        lambda fault: fault.value is not None,
        "value already says what the sensor gives",
        "remove value",
    ),
    Idle(
        "faults",
        "quantity",
        lambda fault: fault.kind not in ("stick", "drift", "silence", "lie"),
        "only a sensor's fault can befall one quantity",
    ),
]

# These hold for the algorithms whose keys are of the class, or derive from it.
BY_ALGORITHM: dict[type, list[Idle[Any]]] = {
    AlgorithmKeys: [
        Idle(
            "sleep", "close_early", lambda keys: not keys.tells_when_done, "the algorithm cannot tell when it is done"
        ),
    ],
    GossipKeys: [
        Idle("algorithm", "two_hop_share", lambda keys: keys.hops == 1, "samples take one hop", "set hops = 2"),
        Idle(
            "algorithm",
            "compensate_rates",
            lambda keys: keys.node_periods_ms is None,
            "all nodes have the same rate",
            "add node_periods_ms",
        ),
    ],
    RlGossipKeys: [
        Idle(
            "algorithm",
            "step_halved_after compensate_rates",
            lambda keys: keys.step is None,
            "there is no step for it to change",
            "add step",
        ),
        Idle(
            "algorithm",
            "sampling",
            lambda keys: keys.exchange == "broadcast",
            "a broadcast reaches all neighbours",
            'set exchange = "pull"',
        ),
    ],
    SteppedKeys: [
        Idle("algorithm", "node_steps", lambda keys: keys.step is None, "the other nodes have no step", "add step"),
    ],
    LmsKeys: [
        Idle("algorithm", "normalised", lambda keys: keys.step is None, "there is no step to normalise", "add step"),
    ],
    TokenKeys: [
        Idle(
            "algorithm",
            "self_loops",
            lambda keys: keys.walk == "ring",
            "on the ring the token moves at every hop",
            "choose another walk",
        ),
    ],
}


@dataclass(frozen=True)
class Data:
    keys: ScenarioKeys
    problem: Problem

    @property
    def loses_by_chance(self) -> bool:
        chances = np.r_[list(self.problem.delivery.values()), self.problem.link_changes.rows["delivery"]]
        return bool((chances % 1).any()) or bool(self.keys.gateway and self.keys.gateway.delivery < 1)

    @property
    def is_all_on_mains(self) -> bool:
        mains = {self.problem.number_of(name, "battery.mains") for name in self.keys.battery.mains}
        return len(mains) == len(self.problem.names)

    def formats(self, table: str) -> list[bool]:
        """For each file of the table, whether it is a workbook. Of the network's, the links file is first."""
        from hubbub_host.inputs.workbook import is_workbook

        place = KeyPlace(self.problem.source.path, table)
        if table == "measurements":
            return [is_workbook(path) for path in named_files(as_list(self.keys.measurements.file), place)]
        names = {key: getattr(self.keys.network, key) for key in ("links", "positions")}
        return [is_workbook(one_file(name, key, place)) for key, name in names.items() if name]

    def writes_dates(self, table: str) -> bool:
        keys = getattr(self.keys, table)
        return "text" in self.problem.times_as[table] or isinstance(keys.start, str) or isinstance(keys.end, str)


def _for_files_of(table: str) -> list[Idle[Data]]:
    described = slice(1 if table == "network" else None)  # The shape of a positions file is found, beside links.
    return [
        Idle(table, "sheet", lambda data: not any(data.formats(table)[described]), "a text file has no sheets"),
        Idle(table, "separator", lambda data: all(data.formats(table)[described]), "a workbook has cells"),
        Idle(table, "encoding", lambda data: all(data.formats(table)), "a workbook has no code page"),
        Idle(table, "date_order", lambda data: not data.writes_dates(table), "the file's times are numbers"),
        Idle(
            table,
            "time_unit",
            lambda data: "numbers" not in data.problem.times_as[table],
            "the file's times are dates or times of day, and not numbers",
        ),
    ]


def _sums(data: Data) -> bool:
    keys, nodes = data.keys.algorithm, len(data.problem.names)
    is_average = keys.get("name", "average") == "average" and not data.problem.regressors.shape[1]
    return is_average and sums_over_tree(keys.get("method"), keys.get("statistics", "mean"), nodes)


# These need to know what the files hold, or what was generated.
BY_DATA: list[Idle[Data]] = [
    Idle(
        "sleep",
        "close_early",
        lambda data: data.problem.transition is not None and data.keys.algorithm.get("name", "average") == "average",
        "over weighted links average runs rl-gossip, which cannot tell when it is done",
    ),
    Idle("sleep", "close_early", _sums, "over a tree average cannot tell when it is done", 'set method = "table"'),
    Idle(
        "algorithm",
        "method",
        lambda data: data.problem.transition is not None and data.keys.algorithm.get("name", "average") == "average",
        "over weighted links average runs rl-gossip",
    ),
    Idle("battery", "capacity_mah", lambda data: data.is_all_on_mains, "every node is on mains", "shorten mains"),
    Idle(
        "network",
        _TRACE,
        lambda data: not data.problem.times_as["network"],
        "the rows have no times, or only one date for each link",
        "name the column of times in time_column",
    ),
    Idle(
        "movement",
        "speed_m_s pause_s nodes",
        lambda data: data.problem.times_as["network"],
        "the positions file has times, and says how the nodes move",
    ),
    Idle(
        "movement",
        "update_ms",
        lambda data: data.problem.tracks is None or not data.keys.network.is_linked_by_distance,
        "no link follows a node that moves",
    ),
    *_for_files_of("network"),
    *_for_files_of("measurements"),
    Idle("network", "positions_sheet", lambda data: not data.formats("network")[-1], "a text file has no sheets"),
    Idle(
        "network",
        "burst_ms",
        lambda data: not data.loses_by_chance,
        "bursts only bunch the losses of a link, and no link loses anything",
        "give the links a delivery below 1",
    ),
]
