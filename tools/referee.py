"""One run of the campaign: its faults, its invariants, and the deadline by which every node must be right again."""

import math
from dataclasses import dataclass, field
from random import Random

from conditions import Conditions
from hubbub_node.core.records import FORGED, MALFORMED, VISIT
from hubbub_node.links.tokens import TOKEN_STATE
from hubbub_node.maths.fixed import newer
from mishaps import Mishaps
from right_answers import Answers, Group, Reach
from trials import PERIOD_S, Trial

# A run is looked at once a beat: a period or, where nodes sleep, a cycle.
DEADLINE_PERIODS = {
    "average": 120,
    "rl-gossip": 600,
    "token-lms": 600,
    "token-rls": 600,
    "token-iag": 1200,
    "diffusion-lms": 1200,
}
STEADY_PERIODS = 70  # Longer than any node takes to notice a death, so that a run cannot pass by not noticing.
LEARNING_PERIODS = 10  # A token must have been updated so lately.
BURSTS_WAITED = 10  # Added for bursts longer than a period. One in 22,000 lasts ten times their mean.
SEARCH_CYCLES = 16  # Added where nodes sleep: the whole of their search for those that they have lost.
AVERAGE_CYCLES = 3  # It has its answer in one window, and drops a node that has missed two.
# Movement and long bursts end after so many beats if they still change the groups, since there is then no one answer.
UNREST_PERIODS, UNREST_CYCLES = 60, 4
NEED_STILL_LINKS = ("rl-gossip", "diffusion-lms")  # Their rules assume one graph, so for them the unrest always ends.
EVENTS_PER_NODE_MAX = 400


@dataclass
class Result:
    seed: int
    algorithm: str = "?"
    labels: list[str] = field(default_factory=list)
    story: list[str] = field(default_factory=list)
    failure: str | None = None
    recovery_beats: float = 0.0
    stayed_restless: bool = False  # Movement or long bursts went on to the end.
    cpu_s: float = 0.0


class Referee:
    def __init__(self, conditions: Conditions, result: Result) -> None:
        self._result, self._trial = result, Trial(conditions.plan())
        self._mishaps = Mishaps(self._trial, Random(f"{result.seed} faults"), result.story, conditions.script)
        self._learned_s: dict[tuple[int, int], float] = {}  # By node and token.
        keys = self._trial.plan.scenario.keys
        burst_s = keys.network.burst_ms / 1000
        burst_s *= burst_s > PERIOD_S
        self._is_restless = bool(burst_s or keys.movement)
        self._beat_s, self._unit, self._unrest = PERIOD_S, "periods", UNREST_PERIODS
        self._deadline, self._steady = DEADLINE_PERIODS[result.algorithm], STEADY_PERIODS
        self._learning = LEARNING_PERIODS
        if keys.sleep:
            self._beat_s, self._unit, self._unrest = keys.sleep.every_s, "cycles", UNREST_CYCLES
            a_window = keys.sleep.awake_s / PERIOD_S
            windows, self._steady, self._learning = (
                math.ceil(periods / a_window) for periods in (self._deadline, self._steady, self._learning)
            )
            if result.algorithm == "average":
                windows, self._steady = AVERAGE_CYCLES, AVERAGE_CYCLES + 2
            self._deadline = SEARCH_CYCLES + windows
        self._deadline += math.ceil(BURSTS_WAITED * burst_s / self._beat_s)

    def play(self) -> None:
        """Raises AssertionError, which says what went wrong."""
        trial, mishaps = self._trial, self._mishaps
        trial.start()
        while mishaps.next_s < math.inf:
            trial.run_until(min(mishaps.next_s, trial.time_s + 4 * self._beat_s))
            mishaps.observe()
            if trial.time_s == mishaps.next_s:
                mishaps.bring_on_next()
            self._check_invariants()
        self._await_recovery()

    def _await_recovery(self) -> None:
        trial, result, reach = self._trial, self._result, Reach(self._trial)
        answers = Answers(trial, reach)
        reach.update()
        beat = changed = last_wrong = 0
        while True:
            beat += 1
            self._run_a_beat()
            if self._is_restless:
                has_changed = reach.update()
                if beat >= self._unrest and (has_changed or result.algorithm in NEED_STILL_LINKS):
                    self._end_unrest()
                    has_changed |= reach.update() or result.algorithm in NEED_STILL_LINKS
                if has_changed:
                    changed = last_wrong = beat
            groups, wrong = answers.groups()
            is_steady = beat - last_wrong >= self._steady
            trouble = (
                f"{_some(wrong)} still wrong" if wrong else is_steady and self._trouble_with_tokens(answers, groups)
            )
            if trouble:
                last_wrong = beat
            result.recovery_beats = last_wrong - changed + 1
            if result.recovery_beats > self._deadline:
                result.story.append(f"{trial.time_s:.2f} s: good links join {sorted(map(sorted, reach.parts))}")
                result.story.append(f"all links join {sorted(map(sorted, reach.wholes))}")
                result.story.append(f"estimates: {trial.vectors()[:, 0].tolist()}")
                raise AssertionError(f"{trouble} after {self._deadline} {self._unit}")
            if is_steady and not trouble:
                result.stayed_restless = self._is_restless
                return

    def _run_a_beat(self) -> None:
        self._trial.run_until(self._trial.time_s + self._beat_s)
        for time_s, node, layout, fields, _ in self._trial.emulator.records:
            if layout is VISIT and fields[2]:
                self._learned_s[node, fields[0]] = time_s
        self._check_invariants()

    def _end_unrest(self) -> None:
        self._result.story.append(f"{self._trial.time_s:.2f} s: nodes stand still, and losses are independent")
        self._is_restless = False
        self._trial.end_plan()
        self._trial.emulator.end_bursts()

    def _check_invariants(self) -> None:
        emulator, links = self._trial.emulator, len(self._trial.plan.problem.delivery)
        assert len(emulator.events.heap) < EVENTS_PER_NODE_MAX * len(emulator.stations) + links, "events pile up"
        for node in self._trial.nodes():
            assert not node.counts[MALFORMED] and not node.counts[FORGED], f"node {node.id} refused a genuine frame"
            assert emulator.stations[node.id].will_wake, f"node {node.id} is stuck: it will never wake"

    def _trouble_with_tokens(self, answers: Answers, groups: list[Group]) -> str | None:
        """Each group must hold exactly its number of tokens, and each must have learned lately."""
        wanted = getattr(self._trial.plan.scenario.algorithm, "tokens", None)
        if wanted is None:
            return None
        holders, since_s = self._token_holders(), self._trial.time_s - self._learning * self._beat_s
        # Two groups whose fits are alike would also pass for one, so the tokens must settle which they are.
        counted, left_over = answers.groups(lambda group: sum(node in group for node in holders) == wanted)
        for group in groups if left_over else counted:
            if (alive := sum(node in group for node in holders)) != wanted:
                return f"{_some(sorted(group))} holding {alive} tokens, not {wanted},"
            if (
                len({token for (node, token), at_s in self._learned_s.items() if node in group and at_s > since_s})
                < wanted
            ):
                return "a token has stopped learning"
        return None

    def _token_holders(self) -> list[int]:
        """A token that has arrived, though its receipt has not, counts once."""
        records = self._trial.emulator.records
        records.clear()
        for node in self._trial.nodes():
            node.log_state()
        logged = [(node, fields) for _, node, layout, fields, _ in records if layout is TOKEN_STATE]
        states = {(node, fields[0]): dict(zip(TOKEN_STATE.names(), fields, strict=True)) for node, fields in logged}

        def has_arrived(here: dict[str, int]) -> bool:
            there = states.get((here["handing_to"], here["token"]))
            if there is None or (there["epoch"], there["leader"]) != (here["epoch"], here["leader"]):
                return False
            return not newer(here["hops"], there["hops"])

        return [node for (node, _), state in states.items() if state["held"] and not has_arrived(state)]


def _some(nodes: list[int]) -> str:
    return f"node {nodes[0]} is" if len(nodes) == 1 else f"{len(nodes)} nodes from {nodes[0]} on are"
