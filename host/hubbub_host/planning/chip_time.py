"""How long a chip takes over a node's work, from the instructions that tools/chip_costs.py has counted and fitted."""

import math
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.planning.algorithms.base import Setup
from hubbub_host.scenario.links import GOOD_LINK
from hubbub_host.scenario.problem import Problem
from hubbub_node.core.frames import FIRST_ALGORITHM_KIND, HANDSHAKE
from hubbub_node.core.port import Config
from hubbub_sim.chip import ChipTime

INSTRUCTIONS_A_MS = 160_000  # At best, on an ESP32-C3.
BUSY_CHIP = 0.7  # From this share of its time on, queues grow; and a real chip is slower than its instructions.
_EASY_SHARE = 0.5
COSTS_PATH = Path(__file__).with_name("chip_costs.toml")
OWN = "own"  # The table of the examples of users' own algorithms.
_SAME_WORK = {"several": "average"}


@cache
def cost_tables() -> dict[str, Any]:
    return tomllib.loads(COSTS_PATH.read_text("utf-8"))


def table_name(setup: Setup) -> str:
    name = setup.module.rpartition(".")[2]
    return OWN if setup.module_source is not None else _SAME_WORK.get(name, name)


def sizes_of(problem: Problem, configs: list[Config]) -> dict[str, Floats]:
    """By node, each size that a cost may grow with. Links count as at the start, lest later ones act early."""
    receivers = [to for (_, to), chance in problem.delivery.items() if chance >= GOOD_LINK]
    heard = np.bincount(receivers, minlength=len(configs)).astype(float)
    neighbours = np.minimum(heard, [config["neighbours_max"] for config in configs])
    weights = np.full(len(configs), float(problem.regressors.shape[1]))
    return {
        "base": np.ones(len(configs)),
        "heard": heard,
        "neighbours": neighbours,
        "weights": weights,
        "weights_squared": weights**2,
        "weights_neighbours": weights * neighbours,
    }


def work_us(problem: Problem, setup: Setup, configs: list[Config]) -> dict[str, Floats]:
    """For each item of the algorithm's table, by node. One that has not been counted yet is taken for a user's own."""
    table, sizes = cost_tables().get(table_name(setup), cost_tables()[OWN]), sizes_of(problem, configs)
    return {
        item: np.sum([cost * sizes[size] for size, cost in terms.items()], axis=0) * 1000 / INSTRUCTIONS_A_MS
        for item, terms in table.items()
    }


def chip_time(problem: Problem, setup: Setup, configs: list[Config]) -> ChipTime:
    work = work_us(problem, setup, configs)
    frames = {kind: round(float(us.mean()), 1) for kind, us in _numbered(work, "frame").items()}
    # A user's later kinds of message cost as much as the first. Frames of hubbub's services do little but arrive.
    frame_us = dict.fromkeys(range(max(*frames, FIRST_ALGORITHM_KIND), HANDSHAKE.kind), frames[max(frames)]) | frames
    timers = _numbered(work, "timer")
    if "field" in configs[0]:  # The algorithm's timers share one, and the layer's own do about as little as a frame.
        columns = [work["timer"], np.full(len(configs), min(frames.values()))]
    else:
        columns = [timers.get(timer, work["timer"]) for timer in range(max(timers, default=0) + 1)]
    return ChipTime(
        frame_us=frame_us,
        other_frame_us=min(frames.values()),
        byte_us=cost_tables()["byte"] * 1000 / INSTRUCTIONS_A_MS,
        timer_us=np.column_stack(columns).round(1).tolist(),
        send_us=cost_tables()["send"] * 1000 / INSTRUCTIONS_A_MS,
        sample_us=round(float(work["sample"].mean()), 1),
    )


def remedy(share: float, rows_share: float, period_ms: int | None = None) -> str:
    """For a chip that needs this share of its time, and the second share for its rows alone."""
    if rows_share > share / 2:
        return "Most of that is for its samples: give it fewer a second."
    enough = f" to about {math.ceil(period_ms * share / _EASY_SHARE / 10) * 10:,}" if period_ms else ""
    return f"Raise algorithm.period_ms{enough}, or give it fewer neighbours."


def _numbered(work: dict[str, Floats], word: str) -> dict[int, Floats]:
    return {int(item.partition("_")[2]): us for item, us in work.items() if item.startswith(word + "_")}
