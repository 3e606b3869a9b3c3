"""Replaying a run from the emulator, whose seed fixes the order of all inputs: it is run again from its log."""

import heapq
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import takewhile, zip_longest
from operator import itemgetter
from pathlib import Path

from hubbub_host.fleets.emulated import emulated_fleet
from hubbub_host.fleets.runner import Runner, Step
from hubbub_host.planning.plan import Plan
from hubbub_host.planning.stored import restore_plan
from hubbub_host.replay.finding import Difference, Finding, shown
from hubbub_host.runlog.log import RunLog, create_log
from hubbub_host.scenario.faults import EMPTY, FAULT_KINDS, LINK_FAULT_KINDS, Fault
from hubbub_host.scenario.link_changes import LinkChanges

# For each table: the column that names the node, and the first that holds an estimate (or else one past the last).
_COMPARED = {"frames": (1, 6), "receptions": (2, 5), "visits": (1, 5), "estimates": (1, 2)}


class _ReplayRunner(Runner):
    """What a person did during a live run came after all else at its time; but at time 0, before all else."""

    by_hand: list[Step]

    def _timeline(self) -> Iterator[Step]:
        at_start, later = ([step for step in self.by_hand if bool(step[0]) == is_later] for is_later in (False, True))
        steps = heapq.merge(at_start, super()._timeline(), later, key=itemgetter(0))
        # The log of a run that was ended early also holds the rows and sensors' faults that were still to come.
        return takewhile(lambda step: step[0] <= self.plan.problem.duration_s, steps)


def replay_emulated(recorded: RunLog, out: Path) -> Finding:
    plan = restore_plan(recorded)
    plan.problem.link_changes = LinkChanges(recorded.link_changes.rows())
    with create_log(
        out, plan.problem.regressors.shape[1], plan.setup.columns, quantities=len(plan.problem.quantities)
    ) as log:
        log.copy_inputs(recorded)
        runner = _ReplayRunner(plan, emulated_fleet(plan), log)
        runner.by_hand = _sort_events(recorded, plan, runner)
        runner.run()
        return _compare(recorded, log)


def _sort_events(recorded: RunLog, plan: Plan, runner: Runner) -> list[Step]:
    """Put the scenario's own faults into the plan, and return what was done by hand."""
    scripted: Counter[tuple[float, str]] = Counter((fault.at_s, fault.kind) for fault in plan.scenario.keys.faults)
    by_hand: list[Step] = []
    for time_s, node, kind, detail in recorded.events.of(*FAULT_KINDS, "reading", *LINK_FAULT_KINDS):
        if kind == EMPTY:  # It will run out again.
            continue
        if kind == "reading":
            by_hand.append((time_s, runner.set_reading, (node, detail["value"], detail.get("quantity", 0))))
        elif kind not in FAULT_KINDS:  # Its effect is among the link changes.
            by_hand.append((time_s, partial(runner.log.events.log, **detail), (time_s, None, kind)))
        elif scripted[time_s, kind]:
            scripted[time_s, kind] -= 1
            plan.faults.append(Fault(time_s, kind, detail["nodes"]))
        else:
            by_hand.append((time_s, runner.apply, (Fault(time_s, kind, detail["nodes"]),)))
    return by_hand


def _compare(recorded: RunLog, replayed: RunLog) -> Finding:
    """A run that was killed may lack the last rows of each table."""
    finding, scaling, is_whole = Finding(), recorded.meta.scaling, recorded.meta.ended_s is not None
    for table, (node_at, at) in _COMPARED.items():
        count = 0
        for was, now in zip_longest(getattr(recorded, table).rows(), getattr(replayed, table).rows()):
            if was != now and not (was and now and was[:at] == now[:at] and scaling.decodes_alike(was[at:], now[at:])):
                if is_whole or (was and now):
                    what = f"the log has {shown(was)}, but the replay gives {shown(now)}."
                    row = was or now
                    finding.differences.append(Difference(row[0], row[node_at], f"{table} row {count + 1}", what))
                break
            count += 1
        if table in ("frames", "estimates"):
            setattr(finding, table, count)
    finding.recorded_estimates = finding.estimates
    return finding
