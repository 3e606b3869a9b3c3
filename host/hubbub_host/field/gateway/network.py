"""What the gateway knows of a deployed network: each node's latest report, who is silent, and the network's answer."""

import time
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import median_low
from typing import NamedTuple

import numpy as np

from hubbub_host.base.errors import HubbubError
from hubbub_host.base.wording import duration, nodes_named, printable
from hubbub_host.field.gateway.board import Arrived
from hubbub_host.field.gateway.journal import Journal
from hubbub_host.field.gateway.reports import Report, ReportReader
from hubbub_host.field.health import LOG_FULL_PERCENT
from hubbub_host.field.merge.stuck import find_stuck
from hubbub_host.field.roster import BOOTS_PER_BOARD, ROSTER_NAME, Deployment
from hubbub_node.field.sampler import BATTERY

_SAMPLES_KEPT = 288  # Of each node and column, to tell a stuck sensor by.


class Event(NamedTuple):
    unix_s: float
    kind: str
    nodes: list[int]
    headline: str
    detail: str

    @property
    def text(self) -> str:
        return f"{self.headline}. {self.detail}".rstrip()


@dataclass
class News:
    reports: list[Report] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    def tell(self, kind: str, nodes: list[int], headline: str, detail: str = "") -> None:
        self.events.append(Event(time.time(), kind, nodes, headline, detail))


class Network:
    """It holds the same amount however long it runs."""

    def __init__(self, deployed: Deployment, journal: Journal) -> None:
        self.deployed, self.journal = deployed, journal
        self._reader = ReportReader(deployed)
        self._roster_stamp: tuple[int, int] | None = None
        self.columns = list(self._reader.columns)  # Of the readings. A sensor may give more than were planned.
        self.latest: dict[int, Report] = {}
        self.silent: set[int] = set()
        self.is_attached = False  # Whether the gateway's board is.
        self._listened_s = 0.0  # No node is blamed for the time in which nobody listened.
        self._heard_s: dict[int, float] = {}
        self._reached: set[int] = set()  # Since the board was attached.
        self._reached_s = 0.0  # When that last grew.
        self._recent: dict[str, dict[int, deque[tuple[float, int, float]]]] = defaultdict(dict)

    @property
    def names(self) -> list[str]:
        return self.deployed.names

    @property
    def answering(self) -> list[int]:
        return sorted(self.latest.keys() - self.silent)

    def last_round(self) -> list[Report]:
        """Without the nodes that missed it, whose numbers are older."""
        reports = [self.latest[node] for node in self.answering]
        last = max(reports, key=lambda report: (self._heard_s[report.status.node], report.unix_s), default=None)
        return [report for report in reports if last and report.status.round == last.status.round]

    def answer(self) -> list[float | None]:
        """For each column, the middle estimate of the last round."""
        estimates = [report.estimate for report in self.last_round()]
        columns = ([row[at] for row in estimates] for at in range(len(self.deployed.meta.columns)))
        known = ([value for value in column if value is not None] for column in columns)
        return [median_low(values) if values else None for values in known]

    def attach(self) -> None:
        """A sleeping network is reached bit by bit. While that goes on, the nodes beyond are not silent."""
        self.is_attached, self._reached, self._reached_s = True, set(), self._listened_s

    def follow_roster(self, news: News) -> None:
        """Take up what `deploy` and `collect` have changed. One that is at work on the folder is met next time."""
        with suppress(OSError, HubbubError):
            stat = (self.deployed.folder / ROSTER_NAME).stat()
            if (stamp := (stat.st_mtime_ns, stat.st_ino)) != self._roster_stamp:
                deployed, known = Deployment(self.deployed.folder), len(self.names)
                self._reader, self.deployed, self._roster_stamp = ReportReader(deployed), deployed, stamp
                if added := list(range(known, len(self.names))):
                    news.tell("added", added, f"The roster now has {self._named(added)}")

    def take(self, arrivals: Iterable[Arrived], news: News) -> None:
        reports = [self._reader.read(it) for it in arrivals if self._reader.is_of_a_node(it.status)]
        for report in sorted(reports, key=lambda report: report.status.node):
            report.is_new = self.journal.is_new(report)
            self.columns += [name for name in report.readings if name not in self.columns]
            self._remember(report)
            news.reports.append(report)
        stuck = self._stuck() if reports else {}
        for report in reports:
            node = report.status.node
            silent = report.sample.silent if report.sample else []
            report.faults = [f"{printable(name)} is silent" for name in silent]
            report.faults += [f"{printable(name)} is stuck" for name in stuck.get(node, ()) if name not in silent]
            self._tell_changes(self.latest.get(node), report, news)
            self.latest[node], self._heard_s[node] = report, self._listened_s
            if node not in self._reached:
                self._reached.add(node)
                self._reached_s = self._listened_s
        if back := sorted(self.silent & {report.status.node for report in reports}):
            self.silent -= set(back)
            news.tell("returned", back, f"{self._named(back, True)} returned")

    def listen(self, passed_s: float, patience_s: float, news: News) -> None:
        """Count this much more time with the board attached, and name the nodes that have now been silent too long."""
        self._listened_s += passed_s
        lost = []
        for node in range(len(self.names)):
            if node not in self._heard_s and self.deployed.board_of(node):
                self._heard_s[node] = self._listened_s
            since_s = max(self._heard_s.get(node, np.inf), 0 if node in self._reached else self._reached_s)
            if node not in self.silent and self._listened_s - since_s > patience_s:
                lost.append(node)
        if lost:
            self.silent.update(lost)
            text = f"There has been no answer for {duration(round(patience_s))}."
            if not self.answering:
                text += " No node answers. See that they have power, and that one is in the gateway's range."
            news.tell("silent", lost, f"{self._named(lost, True)} went silent", text)

    def _named(self, nodes: list[int], is_first: bool = False) -> str:
        text = nodes_named(self.names, nodes, len(nodes))
        return "N" + text[1:] if is_first else text

    def _tell_changes(self, before: Report | None, report: Report, news: News) -> None:
        nodes, health = [report.status.node], report.status.health
        node = self._named(nodes, True)
        if before and before.status.health["boot"] // BOOTS_PER_BOARD != health["boot"] // BOOTS_PER_BOARD:
            news.tell("replaced", nodes, f"{node} has a new board")
        elif before and before.status.health["boot"] != health["boot"]:
            cause = f"It has {report.status.trouble}." if report.status.trouble else ""
            news.tell("restarted", nodes, f"{node} restarted", cause)
        if report.faults != (before.faults if before else []):
            if report.faults:
                news.tell("sensor_fault", nodes, f"{node}: {', '.join(report.faults)}")
            else:
                news.tell("sensor_well", nodes, f"{node}: its sensor reads well again")
        if (before.status.health["log_percent"] if before else 0) < LOG_FULL_PERCENT <= health["log_percent"]:
            news.tell("log_full", nodes, f"{node}: its log is {health['log_percent']}% full")

    def _remember(self, report: Report) -> None:
        if report.is_new and report.sample and report.sample.unix_s is not None:
            node = report.status.node
            for name, value in report.readings.items():
                if value is not None and name in self._reader.columns and name != BATTERY:
                    recent = self._recent[name].setdefault(node, deque(maxlen=_SAMPLES_KEPT))
                    recent.append((self._listened_s, node, value))

    def _stuck(self) -> dict[int, list[str]]:
        stuck = defaultdict(list)
        for name, by_node in self._recent.items():
            rows = np.array([row for recent in by_node.values() for row in recent])
            for found in find_stuck(*rows[np.argsort(rows[:, 0], kind="stable")].T):
                if found.until_s is None:
                    stuck[found.node].append(name)
        return stuck
