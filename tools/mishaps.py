"""The faults of the campaign, drawn as a run goes so that they can hit the leader or the token's holder."""

import heapq
import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from random import Random

from conditions import LinkFault
from hubbub_host.base.arrays import Pair
from hubbub_node.core.records import LEADER, VISIT
from hubbub_node.maths.fixed import COUNTER_MASK
from trials import Trial

Action = Callable[[], None]
CYCLE_UNITS = 10  # Times here are seconds or, where nodes sleep, tenths of a cycle.


class Mishaps:
    def __init__(self, trial: Trial, rng: Random, story: list[str], script: Iterable[LinkFault] = ()) -> None:
        self._trial, self._rng, self._story = trial, rng, story
        plan = trial.plan
        self._nodes, self._pairs = list(range(len(plan.configs))), list(plan.problem.delivery)
        self._unit_s = plan.scenario.keys.sleep.every_s / CYCLE_UNITS if plan.scenario.keys.sleep else 1.0
        self._dead: set[Pair] = set()
        self._cut: set[Pair] = set()
        self._leaders: list[int] = []
        self._holders: list[int] = []
        self._frames: list[tuple[int, bytes]] = []
        self._due: list[tuple[float, int, Action]] = []
        self._order = count()
        for at_s, pair, works in script:
            self._after(at_s, partial(self._set_links, [pair], works))
        kinds: list[Action] = [self._crash, self._crash, self._reboot, self._reboot_all, self._partition]
        kinds += [self._one_way, self._flap, self._blackout] * bool(self._pairs) + [self._wrap, self._replay]
        if not plan.scenario.algorithm.question.takes_rows:
            kinds.append(self._new_reading)
        delay = 0.0
        for _ in range(0 if script else rng.randint(1, 5)):
            delay += rng.choice([0.5, 2, 10, 30]) * rng.random()
            self._after(delay, rng.choice(kinds))

    @property
    def next_s(self) -> float:
        """Infinite once the last fault is past."""
        return self._due[0][0] if self._due else math.inf

    def observe(self) -> None:
        """Note from the trial's last stretch whom a fault could aim at, and what could be heard again."""
        for _, node, layout, fields, _ in self._trial.emulator.records:
            if layout is VISIT:
                self._holders = [node]
            elif layout is LEADER:
                self._leaders = [fields[LEADER.names().index("leader")]]
        self._frames += [(frame[1], frame[-1]) for frame in self._trial.emulator.channel.sent]

    def bring_on_next(self) -> None:
        action = heapq.heappop(self._due)[-1]
        action()

    def _after(self, delay: float, action: Action) -> None:
        heapq.heappush(self._due, (self._trial.time_s + delay * self._unit_s, next(self._order), action))

    def _later(self, action: Action) -> None:
        self._after(self._rng.choice([1, 10, 40]) * self._rng.random(), action)

    def _tell(self, text: str) -> None:
        self._story.append(f"{self._trial.time_s:.2f} s: {text}")

    def _set_links(self, pairs: list[Pair], work: bool) -> None:
        self._tell(f"{'all links' if pairs is self._pairs else f'links {pairs}'} {'up' if work else 'down'}")
        self._dead = self._dead.difference(pairs) if work else self._dead.union(pairs)
        self._update(pairs)

    def _set_cut(self, side: list[int], cut: bool) -> None:
        self._tell(f"{'cut' if cut else 'heal'} {side}")
        border = [(a, b) for a, b in self._pairs if (a in side) != (b in side)]
        self._cut = self._cut.union(border) if cut else self._cut.difference(border)
        self._update(border)

    def _update(self, pairs: list[Pair]) -> None:
        for pair in pairs:
            self._trial.emulator.set_cut([pair], pair in self._dead or pair in self._cut)

    def _victims(self) -> list[int]:
        some = self._rng.sample(self._nodes, self._rng.randint(1, max(1, len(self._nodes) // 3)))
        return self._rng.choice([self._holders or self._leaders or [0], self._leaders or [0], some, some[:1]])

    def _crash(self) -> None:
        victims = self._victims()
        self._tell(f"stop {victims}")
        for node in victims:
            self._trial.fleet.stop(node)
        if self._rng.random() < 0.4:
            self._later(partial(self._boot, victims))

    def _boot(self, nodes: list[int]) -> None:
        self._tell(f"boot {'all' if nodes is self._nodes else nodes}")
        self._trial.start(nodes)

    def _reboot(self) -> None:
        self._boot(self._victims())

    def _reboot_all(self) -> None:
        self._boot(self._nodes)

    def _partition(self) -> None:
        side = self._rng.choice([self._nodes[: len(self._nodes) // 2], self._victims()])
        self._set_cut(side, True)
        if self._rng.random() < 0.6:
            self._later(partial(self._set_cut, side, False))

    def _one_way(self) -> None:
        pairs, victim = self._pairs, self._victims()[0]
        deaf, mute = [pair for pair in pairs if pair[1] == victim], [pair for pair in pairs if pair[0] == victim]
        self._set_links(self._rng.choice([deaf, mute, self._rng.sample(pairs, 1 + len(pairs) // 10)]), False)

    def _flap(self) -> None:
        a, b = self._rng.choice(self._pairs)
        pairs, gap = [pair for pair in ((a, b), (b, a)) if pair in self._pairs], self._rng.choice([0.5, 3, 15])
        for turn in range(self._rng.randint(2, 6)):
            self._after(turn * gap, partial(self._set_links, pairs, turn % 2 == 1))

    def _blackout(self) -> None:
        """Every link at once, as when a microwave oven runs."""
        self._set_links(self._pairs, False)
        self._after(self._rng.uniform(1, 30), partial(self._set_links, self._pairs, True))

    def _wrap(self) -> None:
        victims = self._victims()
        self._tell(f"the sequence numbers of {victims} run out")
        for node in self._trial.nodes():
            if node.id in victims:
                node.seq = COUNTER_MASK

    def _replay(self) -> None:
        """Neighbours hear old frames again."""
        self._tell("old frames are replayed")
        for sender, payload in self._rng.sample(self._frames, min(len(self._frames), 30)):
            for link in self._trial.emulator.stations[sender].radio.links.values():
                if link.to.node and link.to.listens and link.delivery:
                    link.to.node.receive(payload)

    def _new_reading(self) -> None:
        scaling, values = self._trial.plan.setup.scaling, self._trial.plan.problem.value
        span = (values.min(), values.max()) if scaling.wide else scaling.value_range
        node, value = self._rng.choice(self._nodes), self._rng.uniform(*span)
        self._tell(f"node {node} reads {value:g}")
        self._trial.set_reading(node, value)
