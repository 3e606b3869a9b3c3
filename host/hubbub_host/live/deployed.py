"""A deployed network in the live view, as its gateway hears it. No target is known, so the page shows agreement."""

import math
import threading
import time
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from hubbub_host.analysis.layout import layout
from hubbub_host.base.arrays import Floats
from hubbub_host.base.errors import InputError
from hubbub_host.base.names import short_names
from hubbub_host.field.gateway.network import Network, News
from hubbub_host.field.gateway.reports import Report
from hubbub_host.live import calls
from hubbub_host.live.history import POINTS, node_lines
from hubbub_host.live.numbers import listed
from hubbub_host.live.server import Answer, PageServer, open_server
from hubbub_host.live.session import announce
from hubbub_host.live.words import task_of
from hubbub_host.questions import question_of
from hubbub_host.runlog.log import open_log
from hubbub_host.scenario.links import HEARD_LINK

TOLERANCE = 1e-3  # Of the largest answer so far.
_MOMENTS_MAX = 2016  # A week of windows at their default distance.
_NUMBERS_MAX = 2_000_000
_MARKS_MAX = 200
_NOT_KNOWN = ("saturated", "groups", "group_of", "unaware", "empty", "cut", "cut_off", "frames", "walks")
_MARK_KINDS = {"silent": "stop", "gateway_lost": "stop", "restarted": "reboot", "sensor_fault": "silence"}


@dataclass(frozen=True)
class Moment:
    """The network after one piece of news."""

    time_s: float
    values: Floats  # By node: its estimate's columns, and then its readings. NaN if it missed the round.
    answer: Floats  # By column, with NaN for the readings.
    misfit: Floats
    silent: list[int]
    faulty: list[int]
    answering: int


@contextmanager
def showing(network: Network) -> Iterator[Callable[[News], None]]:
    with open_server() as server:
        view, ended = DeployedView(network, server), threading.Event()

        def serve() -> None:
            while not ended.is_set():
                server.serve(view.answer, 0.1)

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        announce(server)
        try:
            yield view.take
        finally:
            ended.set()
            thread.join()


class DeployedView:
    """The gateway's thread calls `take`, and the server's `answer`. Times count from when this was made."""

    def __init__(self, network: Network, server: PageServer) -> None:
        self._network, self._server = network, server
        self._lock = threading.Lock()
        self._began_at = time.monotonic()
        self._moments: deque[Moment] = deque()
        self._marks: deque[tuple[float, str, str]] = deque(maxlen=_MARKS_MAX)
        self._latest: dict[int, Report] = {}
        self._is_attached = True
        self._width = len(network.deployed.meta.columns)
        self._sizes = np.zeros(self._width)
        sleep = network.deployed.sleep_keys
        self._gap_s = sleep.every_s if sleep else 5.0
        self._set_up()

    def take(self, news: News) -> None:
        network, now_s = self._network, time.monotonic() - self._began_at
        with self._lock:
            if (self._names, self._columns) != (network.names, network.columns):
                self._set_up()
                self._server.run += 1
            self._latest, self._is_attached = dict(network.latest), network.is_attached
            self._marks += [(now_s, it.kind, it.headline) for it in news.events if it.kind != "gateway_started"]
            self._moments.append(moment := self._moment(now_s))
            while len(self._moments) > min(_MOMENTS_MAX, max(POINTS, _NUMBERS_MAX // moment.values.size)):
                self._moments.popleft()

    def answer(self, call: calls.Call) -> Answer:
        with self._lock:
            now_s = time.monotonic() - self._began_at
            if not isinstance(call, calls.Query):
                raise InputError(call.do, "a gateway only watches.", "Use `hubbub gateway start` or `stop`.")
            if isinstance(call, calls.SetupQuery):
                return self._setup
            if call.node is not None and call.node >= len(self._names):
                raise InputError(f"node number {call.node}", "there is none.", "Load the page again.")
            return self._view(call, now_s) if isinstance(call, calls.ViewQuery) else self._history(call)

    def _set_up(self) -> None:
        """Nodes and columns are only ever added. The links are the scenario's, since no status tells of them."""
        deployed = self._network.deployed
        meta, self._names, self._columns = deployed.meta, list(deployed.names), list(self._network.columns)
        with open_log(deployed.plan_folder) as log:
            links, positions, task = log.links.delivery(), log.positions(), task_of(question_of(log), meta)
        pairs = sorted({(min(pair), max(pair)) for pair, chance in links.items() if chance >= HEARD_LINK})
        self._strengths = "6" * len(pairs)
        labels = meta.regressor_names or ["answer"] * self._width
        self._symbols = [*meta.columns, *self._columns]
        kinds = [*labels, *["readings"] * len(self._columns)]
        self._setup: Answer = {
            "name": meta.name,
            "algorithm": meta.algorithm_text,
            "on": "field",
            "live": True,
            "duration_s": 0,
            "period_s": meta.period_s,
            "every_s": self._gap_s,
            "names": self._names,
            "labels": short_names(self._names),
            "places": listed(layout(len(self._names), links, positions)),
            "corners": None,
            "pairs": pairs,
            "task": task,
            "columns": [f"{symbol}: {kind}" for symbol, kind in zip(self._symbols, kinds, strict=True)],
            "answers": meta.columns,
            "quantities": [],
            "has_target": True,
            "has_sensor_faults": True,
            "misfit_is_share": True,
            "misfit_text": "over the answer",
            "worst_error_text": "Furthest off",
            "on_text": "agree",
            "target_text": "Answer",
            "tolerance": TOLERANCE,
            "truth": None,
            "speeds": calls.SPEEDS,
        }

    def _moment(self, time_s: float) -> Moment:
        network, width = self._network, self._width
        values = np.full((len(self._names), width + len(self._columns)), np.nan)
        for report in (reports := network.last_round()):
            numbers = [*report.estimate, *map(report.readings.get, self._columns)]
            values[report.status.node] = np.array(numbers, dtype=float)
        answer = np.array([*network.answer(), *[None] * len(self._columns)], dtype=float)
        self._sizes = np.fmax(self._sizes, np.abs(answer[:width]))
        sizes = self._sizes.max() if network.deployed.meta.regressor_names else self._sizes
        misfit = np.fmax.reduce(np.abs(values[:, :width] - answer[:width]) / np.where(sizes, sizes, 1), axis=1)
        faulty = [node for node in network.answering if network.latest[node].faults]
        return Moment(time_s, values, answer, misfit, sorted(network.silent), faulty, len(reports))

    def _padded(self, moment: Moment) -> tuple[Floats, Floats, Floats]:
        """Its values, answer and misfits, with NaN for the nodes and columns that have come since."""
        nodes, columns = len(self._names) - len(moment.values), len(self._symbols) - len(moment.answer)
        if not (nodes or columns):
            return moment.values, moment.answer, moment.misfit
        values = np.pad(moment.values, [(0, nodes), (0, columns)], constant_values=np.nan)
        return values, np.r_[moment.answer, [np.nan] * columns], np.r_[moment.misfit, [np.nan] * nodes]

    def _view(self, call: calls.ViewQuery, now_s: float) -> Answer:
        at_s = now_s if call.at_s is None else min(call.at_s, now_s)
        index = bisect_right(self._moments, at_s, key=attrgetter("time_s"))
        moment = self._moments[index - 1] if index else Moment(0, np.empty((0, 0)), np.empty(0), np.empty(0), [], [], 0)
        values, answer, misfit = self._padded(moment)
        marks = [(time_s, text) for time_s, _, text in reversed(self._marks) if time_s <= at_s]
        nothing: Answer = {key: [] for key in _NOT_KNOWN}
        card = None if call.node is None else self._card(call.node, values[call.node], at_s == now_s)
        return nothing | {
            "live": True,
            "pace": None,
            "finished": False,
            "now_s": now_s,
            "at_s": at_s,
            "since_s": at_s,
            "misfit": listed(misfit),
            "error": listed(np.fmax.reduce(np.abs(values - answer), axis=None)),
            "within": 0,
            "target": listed(answer),
            "stopped": moment.silent,
            "faulty": moment.faulty,
            "answering": moment.answering,
            "is_gateway_lost": at_s == now_s and not self._is_attached,
            "charge": None,
            "places": None,
            "load": None,
            "strengths": self._strengths,
            "marks": marks[:3],
            "node": card,
        }

    def _card(self, node: int, values: Floats, is_now: bool) -> Answer:
        """Only the numbers are kept for earlier times."""
        details = list(zip(self._symbols, listed(values), strict=True))
        details = details[self._width :] + details[: self._width]
        if is_now and (report := self._latest.get(node)):
            heard = time.strftime("%b %d %H:%M:%S", time.localtime(report.unix_s))
            details += [("Hops", report.status.hops), ("Last heard", heard)]
            details += [("Trouble", report.trouble)] * bool(report.trouble)
        return {"number": node, "details": details}

    def _history(self, call: calls.HistoryQuery) -> Answer:
        count, column = len(self._names), min(call.column, len(self._symbols) - 1)
        moments = [it for it in self._moments if call.from_s - self._gap_s <= it.time_s <= call.to_s]
        stride = math.ceil(len(moments) / POINTS) or 1
        moments = moments[::-stride][::-1]
        padded = [self._padded(moment) for moment in moments]
        values = np.array([it[0][:, column] for it in padded]).reshape(-1, count)
        misfits = np.array([it[2] for it in padded]).reshape(-1, count)
        time_s = [moment.time_s for moment in moments]
        return {
            "time_s": time_s,
            "gap_s": stride * self._gap_s,
            **node_lines(values, misfits, call.node),
            "targets": [listed([it[1][column] for it in padded])],
            "truth": [],
            "within": TOLERANCE * float(self._sizes[column]) / 2 if column < self._width else 0,
            "worst": listed(np.fmax.reduce(misfits, axis=1)),
            "load_s": time_s,
            "load": [moment.answering / count for moment in moments],
            "marks": [(at_s, _MARK_KINDS.get(kind, kind), text) for at_s, kind, text in self._marks],
        }
