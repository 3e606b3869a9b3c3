"""Before a run: whether a chip can keep up with it."""

import math

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.base.wording import printable
from hubbub_host.planning.chip_time import BUSY_CHIP, chip_time, remedy, work_us
from hubbub_host.planning.plan import Plan
from hubbub_node.core.frames import FRAME_BYTES_MAX, HELLO
from hubbub_sim.chip import ChipTime


def longest_call_ms(plan: Plan) -> float:
    """0 for a user's own algorithm, since nothing is known of its calls."""
    return float(np.max(work_us(plan.problem, plan.setup, plan.configs).get("longest", 0))) / 1000


def check_period(plan: Plan) -> None:
    period_ms = min(config["period_ms"] for config in plan.configs)
    least_ms = math.ceil(longest_call_ms(plan))
    if period_ms < least_ms:
        cause = f"one update can hold a board for {least_ms} ms, which is longer than the period of {period_ms} ms."
        mend = f"Set period_ms to {least_ms} or more, or run it in the emulator."
        raise plan.scenario.source.error("algorithm.period_ms", cause, mend)


def chip_on(plan: Plan, platform: str) -> ChipTime:
    """Boards take a chip's time, whatever the scenario tells the emulator."""
    return plan.chip_time if platform == "sim" else chip_time(plan.problem, plan.setup, plan.configs)


def rows_a_second(plan: Plan) -> Floats:
    problem = plan.problem
    rows = np.bincount(problem.node, minlength=len(problem.names))
    return rows / problem.duration_s * (problem.time_s is not None)


def may_be_busy(plan: Plan, senders: int) -> bool:
    """A generous guess, in which each of the senders makes a node do its dearest work once a period."""
    chip, config = plan.chip_time, min(plan.configs, key=lambda config: config["period_ms"])
    frame_us = max([chip.other_frame_us, *chip.frame_us.values()]) + FRAME_BYTES_MAX * chip.byte_us
    timer_us = max(map(max, chip.timer_us)) + chip.send_us + FRAME_BYTES_MAX * chip.byte_us
    hellos_us = plan.problem.most_heard() * chip.frame_us.get(HELLO.kind, chip.other_frame_us)
    a_ms = (senders * (frame_us + chip.send_us) + 2 * timer_us) / config["period_ms"] + hellos_us / plan.beacon_ms
    return bool(a_ms / 1e3 + rows_a_second(plan).max() * chip.sample_us / 1e6 >= BUSY_CHIP)


def processor_note(plan: Plan, platform: str, busy: Floats | None) -> str:
    """`busy` is the share of each node's time that its work would take, unless that is known to be small."""
    if plan.chip_time == ChipTime() and platform == "sim":
        return ""
    if busy is None:
        return "The processors can keep up." * (platform == "sim")
    node = int(busy.argmax())
    share, name = float(busy[node]), printable(plan.problem.names[node])
    if share < BUSY_CHIP:
        shown = f"about {share:.0%}" if share >= 0.01 else "under 1%"
        return f"The processors can keep up: the busiest, that of node {name}, works {shown} of the time."
    effect = "it will fall behind, and lose frames" if share > 1 else "frames and timers will wait"
    others = int(np.sum(busy >= BUSY_CHIP)) - 1
    more = f" So it is with {others:,} more." * bool(others)
    rows_share = float(rows_a_second(plan)[node]) * chip_on(plan, platform).sample_us / 1e6
    mend = remedy(share, rows_share, plan.scenario.algorithm.period_ms)
    return f"Warning: node {name} needs about {share:.0%} of its processor's time, so {effect}.{more} {mend}"
