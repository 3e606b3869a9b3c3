"""What a fault does. Planning, the fleets, the rehearsal, the analysis and the live view all follow this one model."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from hubbub_host.base.arrays import Floats, Pair

FaultKind = Literal["stop", "start", "reboot", "cut", "heal", "recharge"]
EMPTY = "empty"  # A battery has run out. The log has it as a fault, but no scenario can ask for it.
FAULT_KINDS: tuple[str, ...] = (*get_args(FaultKind), EMPTY)
# Of one link, from the live view. The log has their effect as link changes.
LINK_FAULT_KINDS = ("cut_link", "heal_link")
# These change what nodes read, and leave the network alone.
SensorFaultKind = Literal["stick", "drift", "silence", "lie", "repair"]
SENSOR_FAULT_KINDS: tuple[str, ...] = get_args(SensorFaultKind)


@dataclass(frozen=True)
class Fault:
    at_s: float
    kind: str
    nodes: list[int]


class Effect(NamedTuple):
    """What a fleet must do to bring a fault about."""

    stopped: Collection[int] = ()
    booted: Collection[int] = ()  # They start with empty RAM, whether or not they were running.
    cut: bool | None = None  # Whether the links between the fault's nodes and the rest are cut or healed, if either.


def border(links: Iterable[Pair], nodes: Iterable[int]) -> list[Pair]:
    """The links that have one end among these nodes, and the other outside."""
    inside = set(nodes)
    return [(a, b) for a, b in links if (a in inside) != (b in inside)]


class NetworkState:
    """Which nodes are running and which links are cut. A node runs unless it is stopped or its battery is empty."""

    def __init__(self, nodes: int, links: Collection[Pair] = ()) -> None:
        self._links = links
        self.running = set(range(nodes))
        self.empty: set[int] = set()
        self._stopped: set[int] = set()
        self.cut: set[Pair] = set()

    def apply(self, kind: str, nodes: list[int]) -> Effect:
        if kind in ("cut", "heal"):
            links = border(self._links, nodes)
            self.cut = self.cut.union(links) if kind == "cut" else self.cut.difference(links)
            return Effect(cut=kind == "cut")
        hindered = self.empty if kind in (EMPTY, "recharge") else self._stopped
        if kind in ("stop", EMPTY):
            hindered.update(nodes)
            self.running = self.running.difference(nodes)
            return Effect(stopped=nodes)
        hindered.difference_update(nodes)
        able = [node for node in nodes if node not in self.empty and node not in self._stopped]
        booted = able if kind == "reboot" else [node for node in dict.fromkeys(able) if node not in self.running]
        self.running = self.running.union(able)
        return Effect(booted=booted)


@dataclass(frozen=True)
class SensorFault(Fault):
    parameters: dict[str, float]
    quantity: str | None = None  # The one that it befalls, if the scenario says.

    @property
    def varies(self) -> bool:
        """Whether the sensor gives ever new values of a steady truth."""
        return self.kind == "drift" or bool(self.parameters.get("noise_variance"))


class SensorSpan(NamedTuple):
    """One sensor has a fault from the fault's time until just before `until_s`."""

    node: int
    until_s: float
    fault: SensorFault


def sensor_spans(faults: list[SensorFault]) -> list[SensorSpan]:
    """A fault lasts until the sensor's repair or next fault, whatever befalls its node. Both lists go by time."""
    spans = []
    next_s: dict[int, float] = {}
    for fault in reversed(faults):
        for node in fault.nodes:
            if fault.kind != "repair":
                spans.append(SensorSpan(node, next_s.get(node, math.inf), fault))
            next_s[node] = fault.at_s
    return spans[::-1]


def misread(fault: SensorFault, time_s: Floats, values: Floats, last: float, rng: np.random.Generator) -> Floats:
    """What a faulty sensor gives in place of these values; NaN for nothing. `last` is what it gave before."""
    given = fault.parameters
    match fault.kind:
        case "stick":
            return np.full(len(values), given.get("value", last))
        case "drift":
            return values + given["rise_per_min"] * (time_s - fault.at_s) / 60
        case "lie":
            told = given.get("value", given.get("gain", 1) * values + given.get("offset", 0))
            return np.asarray(told + rng.normal(0, math.sqrt(given.get("noise_variance", 0)), len(values)))
    return np.full(len(values), np.nan)
