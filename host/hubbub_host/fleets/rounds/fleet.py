"""The fleet that runs a user's algorithm in lock step. docs/own-algorithms.md says what a round is."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Collection
from importlib import import_module
from itertools import count
from typing import Any

from hubbub_host.base.arrays import Pair
from hubbub_host.fleets.feeder import Feeder, Sample
from hubbub_host.fleets.rounds.node import RoundNode, RoundPort
from hubbub_host.fleets.rounds.tokens import Tokens
from hubbub_host.planning.plan import Plan
from hubbub_host.runlog.log import RunLog
from hubbub_host.runlog.radio import FrameRow
from hubbub_host.runlog.records import add_records
from hubbub_host.scenario.faults import border
from hubbub_host.scenario.links import groups_of
from hubbub_sim.emulator import Reception, Record

# Sender, receiver (None for a broadcast), name, fields, the list that ends them (None for none), and the frame.
Message = tuple[RoundNode, int | None, str, list[Any], list[Any] | None, bytes]

_LOGGED_AFTER_US = 1  # A round is logged this late, so that none of its frames counts toward the round before.
_NOBODY = -1


class RoundsFleet:
    platform = "sim"

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._configs = [config | {"key": "00" * 16, "run": 0} for config in plan.configs]
        self._factory = import_module(plan.setup.module).ALGORITHM
        settings = plan.setup.settings
        self._is_linked, self._is_periodic = bool(settings["service"]), settings["periodic"]
        self._tokens = Tokens(settings) if "tokens" in settings else None
        self._logs_receptions = plan.scenario.keys.log.receptions

        self.now_us, self.time_s = 0, 0.0
        self._period_us, self._next_round_us = 1000 * plan.configs[0]["period_ms"], 0
        self._alarms: list[tuple[int, int, int, RoundNode, int]] = []  # When, whose, in which order; node and timer.
        self._order = count()
        self._ports = [RoundPort(self, number) for number in range(len(plan.configs))]
        self._nodes: dict[int, RoundNode] = {}  # Those that run.
        self.rows_wanted: dict[int, int] = {}

        self._exists = {pair: chance > 0 for pair, chance in plan.problem.delivery.items()}
        self._cut: set[Pair] = set()
        self._has_changed = True
        self._hearers: dict[int, dict[int, RoundNode]] = {}  # By sender, and then by their numbers, rising.
        self._takers = self._hearers  # Those that take a sender's messages: for a linked algorithm, its neighbours.

        self._waiting: list[Message] = []  # For the next round.
        self._outbox = self._waiting  # Where the nodes' messages go at present.
        self._replies: list[Message] = []
        self._asker = _NOBODY  # The sender of the message in hand, if that may have a reply.

        self.records: list[Record] = []
        self._frames: list[FrameRow] = []
        self._receptions: list[Reception] = []
        self._heard: Counter[Pair] = Counter()
        self._broadcasts: Counter[int] = Counter()  # Since the links last changed.

    # The Fleet.

    def attach(self, log: RunLog, feeder: Feeder) -> None:
        self._log, self._feeder = log, feeder

    def advance(self, time_s: float) -> float:
        """A round that begins at this very time is left for later, so it meets the faults and rows of that time."""
        end_us = round(time_s * 1e6)
        while (due_us := min(self._next_round_us, self._alarms[0][0] if self._alarms else end_us)) < end_us:
            self.now_us, self.time_s = due_us, (due_us + _LOGGED_AFTER_US) / 1e6
            self._play_instant()
        self.now_us, self.time_s = end_us, time_s
        return time_s

    def start(self, node: int) -> None:
        self.stop(node)
        self._nodes[node] = started = RoundNode(self._configs[node], self._ports[node], self._factory.fresh_class())
        self._has_changed = True
        if self._tokens:
            self._tokens.boot(started)
        started.node.start()
        for sample in self._feeder.rows_at_boot(node):
            started.on_sample(sample)

    def stop(self, node: int) -> None:
        if stopped := self._nodes.pop(node, None):
            self._has_changed = True
            self.rows_wanted.pop(node, None)
            stopped.node.log_state()
            if self._tokens:
                self._tokens.stop(stopped)

    def set_cut(self, nodes: Collection[int], cut: bool) -> None:
        (self._cut.update if cut else self._cut.difference_update)(border(self._exists, nodes))
        self._has_changed = True

    def set_delivery(self, sender: int, receiver: int, delivery: float) -> None:
        self._has_changed |= self._exists.get((sender, receiver)) != (delivery > 0)
        self._exists[sender, receiver] = delivery > 0

    def inject(self, node: int, sample: Sample) -> None:
        if node in self._nodes:
            self._nodes[node].on_sample(sample)

    def log_estimates(self) -> None:
        for number in sorted(self._nodes):
            self._nodes[number].node.log_estimate()

    def flush(self) -> None:
        add_records(self._log, self.plan.setup.scaling, self.records)
        self._log.frames.add(self._frames)
        self._log.receptions.add(self._receptions)
        for written in (self.records, self._frames, self._receptions):
            written.clear()

    def finish(self) -> None:
        for number in sorted(self._nodes):
            self.stop(number)
        self.flush()
        self._count_broadcasts()
        self._log.links.set_heard((self._heard[pair], *pair) for pair in self._exists)

    # What the nodes call.

    def post(self, message: Message) -> None:
        (self._replies if message[1] == self._asker else self._outbox).append(message)

    def set_alarm(self, node: int, timer: int, delay_ms: int) -> None:
        heapq.heappush(self._alarms, (self.now_us + 1000 * delay_ms, node, next(self._order), self._nodes[node], timer))

    # A round.

    def _play_instant(self) -> None:
        """The start of a round, or a later moment in it for which nodes have asked with `after`."""
        begins_round = self.now_us == self._next_round_us
        if self._has_changed:
            self._relink()
        self._give_rows()
        if begins_round:
            self._next_round_us += self._period_us
            waited, self._waiting = self._waiting, []
            self._outbox = self._waiting
            self._deliver([message for message in waited if self._runs(message[0])])
        sent: list[Message] = []
        self._outbox = sent
        while self._alarms and self._alarms[0][0] == self.now_us:
            *_, node, timer = heapq.heappop(self._alarms)
            if self._runs(node):
                node.node.on_timer(timer)
        if begins_round:
            self._take_turns()
        self._outbox = self._waiting
        self._deliver(sent, may_reply=True)
        replies, self._replies = self._replies, []
        self._deliver(replies)

    def _take_turns(self) -> None:
        if self._tokens:
            for node, to in self._tokens.take_turns():
                self._log_unicast(node.number, to, node.port.frame)
        if self._is_periodic:
            for node in self._nodes.values():
                node.user.on_period()

    def _deliver(self, messages: list[Message], may_reply: bool = False) -> None:
        """Receiver by receiver, which is much faster than message by message: each node has code of its own."""
        messages.sort(key=lambda message: message[0].number)
        inboxes: defaultdict[int, list[Message]] = defaultdict(list)
        for message in messages:
            sender, to, frame = message[0].number, message[1], message[5]
            if to is None:
                self._log_broadcast(sender, frame)
                for hearer in self._takers[sender]:
                    inboxes[hearer].append(message)
            elif self._log_unicast(sender, to, frame) and to in self._takers[sender]:
                inboxes[to].append(message)
        for number in sorted(inboxes):
            handlers = self._nodes[number].handlers
            for node, _, name, fields, items, _ in inboxes[number]:
                if may_reply:
                    self._asker = node.number
                if items is None:
                    handlers[name](node.number, *fields)
                else:
                    handlers[name](node.number, *fields, items.copy())
        self._asker = _NOBODY

    def _runs(self, node: RoundNode) -> bool:
        return self._nodes.get(node.number) is node

    def _give_rows(self) -> None:
        wanted, self.rows_wanted = self.rows_wanted, {}
        for number, total in wanted.items():
            for row in self._feeder.rows_wanted(number, total):
                self._nodes[number].on_sample(row)

    def _relink(self) -> None:
        self._count_broadcasts()
        self._has_changed = False
        self._nodes = nodes = dict(sorted(self._nodes.items()))
        self._hearers = {number: {} for number in nodes}
        for (a, b), exists in sorted(self._exists.items()):
            if exists and a in nodes and b in nodes and (a, b) not in self._cut:
                self._hearers[a][b] = nodes[b]
        self._takers = self._hearers
        if self._is_linked:
            self._tell_links()

    def _tell_links(self) -> None:
        """Neighbours hear each other. Where the links have weights, they must have one between them too."""
        nodes, hearers, given = self._nodes, self._hearers, self.plan.problem.transition
        self._takers = peers = {
            a: {b: node for b, node in heard.items() if a in hearers[b] and (given is None or (a, b) in given)}
            for a, heard in hearers.items()
        }
        groups = groups_of([set(peers.get(number, ())) for number in range(len(self._ports))])
        leaders = {number: group[0] for group in groups for number in group}
        for a, own in peers.items():
            weights = {b: given[a, b] if given else 1 / (1 + max(len(own), len(peers[b]))) for b in own}
            weights[a] = max(0.0, 1 - math.fsum(weights.values()))
            nodes[a].relink(own, weights, leaders[a])
        if self._tokens:
            self._tokens.regroup([[nodes[number] for number in group] for group in groups if group[0] in nodes])

    # The log.

    def _log_broadcast(self, sender: int, frame: bytes) -> None:
        self._frames.append((self.time_s, sender, None, 1, 0, frame))
        self._broadcasts[sender] += 1
        if self._logs_receptions:
            self._receptions += [(self.time_s, sender, to, frame, None) for to in self._hearers[sender]]

    def _log_unicast(self, sender: int, to: int, frame: bytes) -> bool:
        """Return whether it arrives."""
        arrives = to in self._hearers[sender]
        self._frames.append((self.time_s, sender, to, 1, int(arrives), frame))
        if arrives:
            self._heard[sender, to] += 1
            if self._logs_receptions:
                self._receptions.append((self.time_s, sender, to, frame, None))
        return arrives

    def _count_broadcasts(self) -> None:
        for sender, sent in self._broadcasts.items():
            self._heard.update({(sender, to): sent for to in self._hearers[sender]})
        self._broadcasts.clear()
