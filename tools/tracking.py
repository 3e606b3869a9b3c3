"""The tracking race: how closely each method follows a rising mean, on the airtime that the default spends.

python tools/tracking.py --data FOLDER                         all cases
python tools/tracking.py --only average --cases walk-20 reboots --seed 7 --draws 3

Errors are worked out here with numpy, against the mean of the latest readings. A node that has no estimate is charged
the error of its own reading. Airtime is that of all nodes together, in milliseconds a second.
"""

import argparse
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean

import networkx as nx
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hubbub_host.planning.plan import plan_for
from hubbub_host.scenario.problem import Problem, make_problem
from trials import (
    DATA_HELP,
    GRENOBLE_LINKS,
    INTEL_LINKS,
    PERIOD_S,
    Table,
    Trial,
    good_graph,
    print_head,
    print_row,
    scenario_of,
)

READING_EVERY_S, RISE_A_S, READINGS_STD = 10.0, 1 / 60, 2.0
JUDGED_FROM_S = 300.0  # Every method is judged on the same span, and boots a warm-up before it.
WARM_UP_PERIODS = {"average": 120, "push-sum": 120, "flow-updating": 120, "flooding": 50}
LOOKS_A_S, NODE_LOOKS_A_S = 10, 1000  # Whichever is fewer.
USUAL_MS, SHORTEST_MS = 500, 50
AIRTIME_SLACK = 0.05
APART_S_MAX = 3  # Walks are drawn again until then. A network that is long apart has no one mean to follow.
# Each baseline's algorithm and channel.
BASELINES = {
    "flooding": ("flooding", "shared"),
    "ideal flooding": ("flooding", "ideal"),
    "push-sum": ("push-sum", "shared"),
    "flow-updating": ("flow-updating", "shared"),
}


@dataclass(frozen=True)
class Case:
    network: Table  # A file of links is named within the folder of data.
    judged_s: float = 120.0
    walks: bool = False
    reboot_every_s: float = 0.0
    method: str | None = None  # Of `average`.
    limit: float | None = None  # The default must stay under this error, on no more airtime than flooding at 500 ms.


CASES = {
    "intel-2s": Case({"links": INTEL_LINKS, "burst_ms": 2000}, limit=0.05),
    "intel-5s": Case({"links": INTEL_LINKS, "burst_ms": 5000}, limit=0.05),
    "walk-20": Case({"nodes": 20, "size_m": 100, "range": 40}, 240, walks=True, limit=0.05),
    "walk-50": Case({"nodes": 50, "size_m": 130, "range": 40}, walks=True, limit=0.05),
    "reboots": Case({"kind": "grid", "nodes": 25}, 600, reboot_every_s=5, limit=0.1),
    "grenoble": Case({"links": GRENOBLE_LINKS, "speed": 60}),  # At its own pace, no link would change in a run.
    "distance-20": Case({"environment": "indoors", "nodes": 20}),
    "distance-100": Case({"environment": "indoors", "nodes": 100}, 30),
    "distance-500": Case({"environment": "indoors", "nodes": 500}, 10),
}


@dataclass(frozen=True)
class Score:
    error: float
    airtime: float
    period_ms: float


def draw_problem(tables: Table) -> Problem:
    scenario = scenario_of(tables)
    return make_problem(scenario.keys, scenario.source)


def seconds_apart(problem: Problem) -> int:
    """For how long the network is in parts, from the usual warm-up on."""
    links, count = problem.history, len(problem.names)
    moments = links.at(np.arange(JUDGED_FROM_S - WARM_UP_PERIODS["average"] * PERIOD_S, problem.duration_s))
    graphs = (coo_array((up[up > 0], (links.sender[up > 0], links.receiver[up > 0])), (count, count)) for up in moments)
    return sum(connected_components(graph)[0] > 1 for graph in graphs)


class Course:
    """One draw of a case: the links, readings, reboots and moments of judging that all methods share."""

    def __init__(self, case: Case, seed: int, data: Path | None = None, at_once: bool = False) -> None:
        rng, end_s = np.random.default_rng(seed), JUDGED_FROM_S + case.judged_s
        self._method = case.method
        network = case.network | (
            {"links": str(data / case.network["links"])} if data and "links" in case.network else {}
        )
        self._tables: Table = {"seed": seed, "duration_s": end_s, "network": network}
        if case.walks:
            self._tables["movement"] = {"speed_m_s": 1.4, "update_ms": 1000}
        problem = draw_problem(self._tables)
        while case.walks and seconds_apart(problem) > APART_S_MAX:
            problem = draw_problem(self._tables | {"seed": int(rng.integers(1 << 30))})
        good, count = good_graph(problem.history.best()), len(problem.names)
        self.members = sorted(max(nx.connected_components(good), key=len))  # A testbed has dead motes. They stay off.

        phases = rng.uniform(-READING_EVERY_S, 0, count) * (not at_once)
        times_s = np.arange(0, end_s + READING_EVERY_S, READING_EVERY_S)[:, None] + phases
        values = rng.normal(20, READINGS_STD, count) + RISE_A_S * times_s
        order = np.argsort(times_s, axis=None, kind="stable")
        rows = {"node": order % count, "time_s": times_s.ravel()[order].clip(0), "value": values.ravel()[order]}
        self._problem = replace(problem, regressors=np.empty((len(order), 0)), **rows)

        # One look at a random moment of each gap, so that looks keep step with nothing.
        gap_s = 1 / min(LOOKS_A_S, NODE_LOOKS_A_S / count)
        starts_s = JUDGED_FROM_S + gap_s * np.arange(int(case.judged_s / gap_s))
        self._steps: list[tuple[float, int | None]] = [(at_s, None) for at_s in rng.uniform(starts_s, starts_s + gap_s)]
        if case.reboot_every_s:
            reboots_s = np.arange(JUDGED_FROM_S + rng.uniform(0, case.reboot_every_s), end_s, case.reboot_every_s)
            self._steps += zip(reboots_s, rng.choice(self.members, len(reboots_s)).tolist(), strict=True)
        self._steps.sort(key=lambda step: step[0])

    def run(self, name: str, period_ms: float | None = None, channel: str = "shared") -> Score:
        trial = self._trial(name, period_ms, channel)
        period_ms = trial.plan.scenario.algorithm.period_ms
        trial.run_until(max(0, JUDGED_FROM_S - WARM_UP_PERIODS[name] * period_ms / 1000))
        trial.start(self.members)
        trial.run_until(JUDGED_FROM_S)
        before_s, squares = trial.airtime_s, []
        for time_s, rebooted in self._steps:
            trial.run_until(time_s)
            if rebooted is None:
                readings, estimates = trial.readings[self.members], trial.estimates()[self.members]
                squares.append(np.mean((np.where(np.isnan(estimates), readings, estimates) - readings.mean()) ** 2))
            else:
                trial.start([rebooted])
        airtime = 1000 * (trial.airtime_s - before_s) / (trial.time_s - JUDGED_FROM_S)
        return Score(float(np.sqrt(np.mean(squares))), airtime, period_ms)

    def run_on(self, airtime: float, name: str, channel: str, usual: Score | None) -> Score:
        """With the period that spends this airtime. All baselines send one frame a period, so a short run tells it."""
        cost = usual.airtime * usual.period_ms if usual else self._cost_of_a_period(name)
        for _ in range(2):
            score = self.run(name, max(cost / airtime, SHORTEST_MS), channel)
            if abs(score.airtime / airtime - 1) <= AIRTIME_SLACK or score.period_ms == SHORTEST_MS:
                break
            cost = score.airtime * score.period_ms
        return score

    def _cost_of_a_period(self, name: str) -> float:
        """In microseconds, once the nodes have found their links."""
        trial = self._trial(name, USUAL_MS, "shared")
        trial.run_until(JUDGED_FROM_S - 12)
        trial.start(self.members)
        trial.run_until(JUDGED_FROM_S)
        before_s = trial.airtime_s
        trial.run_until(JUDGED_FROM_S + 4)
        return (trial.airtime_s - before_s) * 1000 * USUAL_MS / 4

    def _trial(self, name: str, period_ms: float | None, channel: str) -> Trial:
        algorithm = {"name": name} | ({"period_ms": round(period_ms)} if period_ms else {})
        algorithm |= {"method": self._method} if self._method and name == "average" else {}
        tables = self._tables | {"algorithm": algorithm, "network": self._tables["network"] | {"channel": channel}}
        return Trial(plan_for(scenario_of(tables), self._problem))


def race(course: Course, methods: list[str]) -> dict[str, Score]:
    scores = {"average": course.run("average")}
    if any(BASELINES[method][0] == "flooding" for method in methods):
        scores["usual"] = course.run("flooding", USUAL_MS)
    for method in methods:
        name, channel = BASELINES[method]
        usual = scores["usual"] if name == "flooding" else None
        scores[method] = course.run_on(scores["average"].airtime, name, channel, usual)
    return scores


def pooled(scores: list[Score]) -> Score:
    errors, airtimes, periods_ms = np.array([(score.error, score.airtime, score.period_ms) for score in scores]).T
    return Score(np.sqrt(np.mean(errors**2)), airtimes.mean(), periods_ms.mean())


def report(name: str, case: Case, draws: list[dict[str, Score]], methods: list[str]) -> float | None:
    """Print a case's row, and return the default's error over the best baseline's."""
    scores = {method: pooled([draw[method] for draw in draws]) for method in draws[0]}
    ours, usual = scores["average"], scores.get("usual")
    cells = [f"{score.error:.2g} on {score.airtime:.0f}" for score in (ours, usual) if score]
    cells += [f"{scores[m].error:.2g} at {scores[m].period_ms:.0f} ms" for m in methods]
    rivals = [scores[method].error for method in methods]
    if usual and usual.airtime <= ours.airtime:  # More airtime can do harm, and a rival need not use all of it.
        rivals.append(usual.error)
    ratio = ours.error / min(rivals) if rivals else None
    notes = [f"{m} spent {scores[m].airtime:.0f}" for m in methods if abs(scores[m].airtime / ours.airtime - 1) > 0.1]
    if case.limit and ours.error > case.limit:
        notes.append(f"over {case.limit}")
    if case.limit and usual and ours.airtime > usual.airtime:
        notes.append("more airtime than flooding")
    if len(draws) > 1:
        notes.append(f"worst draw {max(draw['average'].error for draw in draws):.2g}")
    print_row(name, *cells, *([f"{ratio:.2f}"] if ratio else []), "; ".join(notes))
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=CASES, help="by default, all that need no data or have it")
    parser.add_argument("--seed", type=int, default=1, help="the first draw's seed")
    parser.add_argument("--draws", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=["average", *BASELINES], help="`average` always runs")
    parser.add_argument("--method", choices=["table", "tree"], help="of `average`; by default as it chooses")
    parser.add_argument("--at-once", action="store_true", help="all nodes read at the same moments")
    parser.add_argument("--data", type=Path, help=DATA_HELP)
    options = parser.parse_args()
    possible = [name for name, case in CASES.items() if options.data or "links" not in case.network]
    if lacking := set(options.cases or ()) - set(possible):
        parser.error(f"--data is needed for {', '.join(sorted(lacking))}")
    methods = [method for method in BASELINES if method in (options.only or BASELINES)]
    usual = [f"flooding at {USUAL_MS} ms"] * any("flooding" in method for method in methods)
    print_head("case", "average: °C on ms/s", *usual, *methods, *["ratio to the best"] * bool(methods), "notes")
    ratios, data = [], options.data and options.data.resolve()
    for name in options.cases or possible:
        seeds = range(options.seed, options.seed + options.draws)
        case = replace(CASES[name], method=options.method)
        draws = [race(Course(case, seed, data, options.at_once), methods) for seed in seeds]
        if ratio := report(name, case, draws, methods):
            ratios.append(ratio)
    if ratios:
        print(f"\nRatio to the best: {geometric_mean(ratios):.2f} in the geometric mean, {max(ratios):.2f} at worst.")
    print(f"\n{time.process_time():.0f} CPU seconds.")


if __name__ == "__main__":
    main()
