"""What happened in a run, for people to read. Kinds of event that are not known here are shown as they are."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from hubbub_host.analysis.outcome import Outcome
from hubbub_host.base.arrays import Floats
from hubbub_host.base.wording import listed, nodes_named, printable
from hubbub_host.runlog.events import OWN_PREFIX, LoggedEvent
from hubbub_host.runlog.log import RunLog
from hubbub_host.scenario.faults import EMPTY, FAULT_KINDS, LINK_FAULT_KINDS, SENSOR_FAULT_KINDS, NetworkState

BOOKKEEPING = (
    "counts",
    "radio",
    "chip",
    "charge",
    "power",
    "token_state",
    "window",
    "output",
    "usage",
    "status",
    "gateway_traffic",
)
SCRIPTED = (*FAULT_KINDS, *LINK_FAULT_KINDS, *SENSOR_FAULT_KINDS, "reading")
_OUTAGES = ("reset", "crash", "unplugged", "silent", "interrupted")
BOARD_TROUBLES = (*_OUTAGES, "deaf", "unheard", "wrong_channel", "shared_port")
UNPLANNED_BOOT = "unplanned boot"
_NODE_KEYS = ("neighbour", "leader", "handing_to", "to")
_TITLES = {
    EMPTY: "empty battery",
    "link": "link up or down",
    "leader": "leader elected",
    "reading": "reading set",
    "stick": "stuck sensor",
    "drift": "drifting sensor",
    "silence": "silent sensor",
    "lie": "lying sensor",
    "repair": "repaired sensor",
    "stuck": "sensor found stuck",
    "output_failed": "exception in the outputs",
    "host_paused": "the computer paused",
    "replaced_board_ran": "a replaced board ran",
}
_SAME_EVENT_WITHIN_S = 30.0
_BOOT_LAG_S = (-1.0, 20.0)  # A board takes a while to start, and its clock is only matched to the host's.
_WAKING_S = 10.0  # A computer that wakes takes a while to find its USB devices again.
_KINDS_MAX = 24
_MARKS = 400


@dataclass
class NotableEvent:
    time_s: float
    kind: str
    detail: str
    nodes: list[int] = field(default_factory=list)

    def sentence(self, names: Sequence[str]) -> str:
        who = f" {'of' if self.kind in SCRIPTED else 'at'} {nodes_named(names, self.nodes)}" if self.nodes else ""
        return title_of(self.kind) + who + (f" ({self.detail})" if self.detail else "")


def title_of(kind: str) -> str:
    return _TITLES.get(kind) or printable(kind.removeprefix(OWN_PREFIX).replace("_", " "))


def describe(detail: str, names: Sequence[str], without: Collection[str] = ()) -> str:
    """An event's detail, with nodes by their names."""
    parts = []
    for key, value in json.loads(detail or "{}").items():
        if key == "nodes" and isinstance(value, list):
            value = listed((_name(node, names) for node in value), len(value))
        if key in without or value is None:
            continue
        if key == "planned" and not value:
            parts.append("not in the scenario")
        else:
            parts.append(f"{key}: {_name(value, names) if key in _NODE_KEYS else value}")
    return "; ".join(parts)


def _name(node: object, names: Sequence[str]) -> str:
    return names[node] if isinstance(node, int) and 0 <= node < len(names) else "none" if node == 0xFFFF else str(node)


def unplanned_boots(outcome: Outcome, log: RunLog) -> Floats:
    """Rows of time and node, for each boot that nothing else in the log accounts for."""
    watched = log.events.first_times(*_OUTAGES)
    planned, network = [[0.0] for _ in outcome.names], NetworkState(len(outcome.names))
    for time_s, kind, nodes in outcome.faults:
        for node in network.apply(kind, nodes).booted if kind in FAULT_KINDS else ():
            planned[node].append(time_s)
    unplanned, seen = [], set()
    for time_s, node, _, _ in log.events.of("boot"):
        due = [at_s for at_s in planned[node] if _BOOT_LAG_S[0] <= time_s - at_s <= _BOOT_LAG_S[1]]
        if due:
            planned[node].remove(due[0])
        elif node in seen and node not in watched:
            unplanned.append((time_s, node))
        seen.add(node)
    return np.array(unplanned, dtype=float).reshape(-1, 2)


def unexplained(log: RunLog, kind: str) -> list[LoggedEvent]:
    """The troubles of one kind, less those that follow from another event in the log."""
    events = log.events.of(kind)
    if kind in ("deaf", "unheard"):
        stuck = {event.node for event in log.events.of("wrong_channel") if not event.detail["returned"]}
        return [event for event in events if event.node not in stuck]
    if kind in ("silent", "late"):
        shared = log.events.first_times("shared_port")
        return [event for event in events if event.node not in shared]
    if kind in ("unplugged", "reset"):  # A sleeping computer may switch its USB ports off.
        for from_s, _, _, pause in log.events.of("host_paused"):
            events = [event for event in events if not 0 <= event.time_s - from_s <= pause["for_s"] + _WAKING_S]
    return events


def marks(outcome: Outcome, log: RunLog, nodes: Sequence[int] | None = None) -> dict[str, Floats]:
    """For each kind of event, rows of time and count. Events closer than a picture can show are counted as one row."""
    from_s, to_s = outcome.curves.from_s, _last_s(outcome)
    bins_per_s = _MARKS / (outcome.curves.end_s - from_s or 1)
    rows = log.events.binned([*BOOKKEEPING, "boot"], nodes, from_s or -np.inf, to_s, bins_per_s)
    found: dict[str, list[tuple[float, int]]] = {}
    for kind, time_s, count in rows:
        found.setdefault(kind, []).append((time_s, count))
    for time_s, node in unplanned_boots(outcome, log):
        if from_s <= time_s <= to_s and (nodes is None or node in nodes):
            found.setdefault(UNPLANNED_BOOT, []).append((time_s, 1))
    kinds = sorted(found, key=lambda kind: (kind not in SCRIPTED, kind in ("console", "leader", "link")))
    return {kind: np.array(found[kind]) for kind in kinds[:_KINDS_MAX]}


def _last_s(outcome: Outcome) -> float:
    return np.inf if outcome.curves.end_s >= outcome.clock.end_s else outcome.curves.end_s


def notable(
    outcome: Outcome, log: RunLog, after_s: float = -np.inf, to_s: float = np.inf, most: int = 15
) -> tuple[list[NotableEvent], int]:
    """The first events of each kind in an interval, and how many more there are. What many nodes log alike is one."""
    events: list[NotableEvent] = []
    latest: dict[tuple[str, str], NotableEvent] = {}
    of_kind: dict[str, int] = {}
    left_out = 0
    unsaid = ["planned"] * outcome.meta.is_collected  # No scenario lists when deployed boards start and stop.

    def take(time_s: float, node: int | None, kind: str, detail: str) -> None:
        nonlocal left_out
        same = latest.get((kind, detail))
        if same and node is not None and node not in same.nodes and time_s - same.time_s < _SAME_EVENT_WITHIN_S:
            same.nodes.append(node)
        elif of_kind.get(kind, 0) >= most or len(events) >= most * _KINDS_MAX:
            left_out += 1
        else:
            of_kind[kind] = of_kind.get(kind, 0) + 1
            is_fault = node is None and kind in SCRIPTED
            nodes = json.loads(detail).get("nodes", []) if is_fault else [] if node is None else [node]
            text = printable(describe(detail, outcome.names, ["nodes"] * is_fault + unsaid))
            events.append(
                NotableEvent(time_s, kind, text if len(text) < 300 else f"{text[:100]} … {text[-190:]}", nodes)
            )
            latest[kind, detail] = events[-1]

    for row in log.events.other_than([*BOOKKEEPING, "boot", "link"], after_s, to_s):
        take(*row)
    for time_s, node in unplanned_boots(outcome, log):
        if after_s < time_s <= to_s:
            take(float(time_s), int(node), UNPLANNED_BOOT, "{}")
    for event in events:
        event.nodes.sort()
    return sorted(events, key=lambda event: event.time_s), left_out
