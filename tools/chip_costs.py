"""Counts each algorithm's work on the rig, and fits planning/chip_costs.toml to it: `python tools/chip_costs.py`.

Given names of algorithms, it fits only their tables, which takes seconds. With --check it fits nothing, but compares
the emulator's busy time with the rig's count in other settings.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import nnls

from hubbub_host.base.arrays import Floats
from hubbub_host.base.errors import HubbubError
from hubbub_host.planning.chip_time import COSTS_PATH, INSTRUCTIONS_A_MS, OWN, cost_tables, sizes_of, table_name
from instructions import rig_firmware
from node_work import Work, count_work

Tables = dict[str, Any]

# An [algorithm] for each module of the node, and the most weights that it takes.
CASES: list[tuple[Tables, int]] = [
    ({"name": "average"}, 0),
    ({"name": "average", "method": "tree"}, 0),
    ({"name": "push-sum"}, 0),
    ({"name": "flow-updating"}, 0),
    ({"name": "flooding"}, 0),
    ({"name": "pull-gossip"}, 0),
    ({"name": "pull-gossip", "hops": 2, "noise_variance": 0.01}, 0),
    *(
        ({"name": "rl-gossip", "exchange": exchange} | keys, 0)
        for keys in ({}, {"reference": "distributed"}, {"step": 0.01})
        for exchange in ("broadcast", "pull")
    ),
    ({"name": "token-lms"}, 50),
    ({"name": "token-lms", "step": 0.01}, 50),
    ({"name": "token-lms", "track": True}, 50),
    ({"name": "token-iag"}, 24),
    ({"name": "token-iag", "step": 0.01}, 24),
    ({"name": "token-rls"}, 8),
    ({"name": "token-rls", "forgetting": 0.99}, 8),
    ({"name": "diffusion-lms"}, 56),
    ({"name": "diffusion-lms", "step": 0.01}, 56),
    ({"name": "diffusion-lms", "track": True}, 55),
    ({"name": "max-consensus/max_consensus.py"}, 0),
    ({"name": "median/median.py"}, 0),
    ({"name": "float-lms/float_lms.py", "step": 0.01}, 16),
]
ROOMS = (3, 9, 24, 50)  # Of so many nodes.
ROOMS_OF_FITS = ((3, 0.2), (3, 1), (9, 0.5), (24, 0.2), (33, 1), (50, 0.5))  # And this share of the most weights.
PERIODS, PERIOD_MS_MIN, PERIOD_MS_A_NODE = 60, 50, 6
INPUTS_MIN = 5  # Rarer items of a run are not fitted.
BYTES_APART = 5
BASE_MIN = 5000  # The cost of bytes can explain all of a long frame's, but no input is free.
TERM_WORTH = 0.02  # A term must lower the mean relative error by this much.
HEADING = """# Instructions on RISC-V. Written by tools/chip_costs.py; see "A chip's time" in docs/evidence.md.
# `send` is added for each frame sent, and `byte` for each byte heard or sent. Each table is a module of the node. Its
# items are frames by kind, timers by number, `timer` for any other, a sample, and the `longest` call with its sending.
"""


def fitted_settings(cases: list[tuple[Tables, int]]) -> Iterator[Tables]:
    for algorithm, most in cases:
        for nodes, share in ROOMS_OF_FITS if most else ((nodes, 0) for nodes in ROOMS):
            data: Tables = {"every_ms": 1000, "drift": 0.01}
            tracks = {"step", "forgetting"} & algorithm.keys()
            if most:  # A filter that tracks asks for a row an update. Any other must be sent some, to count a sample.
                data = {"weights": [1.0] * round(share * most)} | ({"rows": 30} if tracks else {"every_ms": 250})
            # The costs matter where a chip is busy. There the driver's chores of each second weigh little.
            period_ms = max(PERIOD_MS_MIN, PERIOD_MS_A_NODE * nodes, 250 * bool(most and not tracks))
            has_tokens = "token" in algorithm["name"] or "float" in algorithm["name"]
            least_s = 45 if most and not tracks else 10  # Long enough that little of it goes on finding a basis.
            yield {
                "duration_s": 40 if has_tokens else max(least_s, period_ms * PERIODS / 1000),
                "network": {"kind": "complete", "nodes": nodes, "processing_ms": 0},
                "measurements": data,
                "algorithm": algorithm if has_tokens else algorithm | {"period_ms": period_ms},
            }


def other_settings(algorithm: Tables, most: int) -> Iterator[Tables]:
    """Other graphs, losses, periods, seeds, weights and rows than those of the fit."""
    networks = [
        {"kind": "grid", "nodes": 16, "delivery": 0.7},
        {"kind": "random", "nodes": 30, "probability": 0.5, "delivery": {"low": 0.5, "high": 1.0}},
        {"kind": "complete", "nodes": 40, "delivery": 1.0},
    ]
    for network, period_ms, share in zip(networks, (50, 200, 300), (0.35, 0.75, 0.35), strict=True):
        yield {
            "seed": 7,
            "duration_s": 30,
            "network": network,
            "measurements": {"weights": [0.5] * round(share * most), "rows": 30} if most else {},
            "algorithm": algorithm | {"period_ms": period_ms},
        }


def busy_over_counted(firmware: Path, tables: Tables) -> float:
    """The first node's busy time in the emulator, over the time of its instructions on the rig."""
    work = count_work(firmware, tables)
    return work.fleet.emulator.stations[0].busy_us / 1000 * INSTRUCTIONS_A_MS / int(work.instructions.sum())


def fit_sending(works: list[Work]) -> tuple[int, int]:
    """The costs of a send and of a byte, from how the inputs of one item in one run differ."""
    slopes, gaps = [], []
    for work in works:
        rows = np.column_stack([work.bytes, work.instructions])
        for item in sorted(set(work.items)):
            silent, sending = (rows[np.equal(work.items, item) & (work.sends == count)] for count in (0, 1))
            if len(silent) >= INPUTS_MIN and silent[:, 0].std() > BYTES_APART:
                slopes.append(np.polyfit(*silent.T, 1)[0])
            if min(len(silent), len(sending)) >= INPUTS_MIN:
                gaps.append(sending.mean(axis=0) - silent.mean(axis=0))
    byte = float(np.median(slopes))
    # A call that sends mostly does other work too, so the smallest gaps are the send's own.
    return _rounded(float(np.quantile(np.array(gaps) @ [-byte, 1], 0.1))), _rounded(byte)


def longest_call(work: Work) -> int:
    """Of the dearest kind of input. The top tenth is left out, since a garbage collection may fall in any call."""
    groups = (work.instructions[np.array(work.items) == item] for item in set(work.items))
    return max(int(np.quantile(group, 0.9, method="lower")) for group in groups if len(group) >= INPUTS_MIN)


def fit_table(works: list[Work], send: int, byte: int) -> dict[str, dict[str, int]]:
    points = defaultdict(list)  # By item: the sizes, the mean cost less its sending, and the whole mean cost.
    for work in works:
        sizes = {name: size[0] for name, size in sizes_of(work.plan.problem, work.plan.configs).items()}
        items, rest = np.array(work.items), work.instructions - send * work.sends - byte * work.bytes
        chosen = {item: items == item for item in set(work.items)} | {"timer": np.char.startswith(items, "timer")}
        if table_name(work.plan.setup) == OWN:  # Their timers' numbers depend on their base class.
            chosen = {item: chosen[item] for item in chosen if not item.startswith("timer_")}
        else:
            longest = longest_call(work)
            points["longest"].append((sizes, longest, longest))
        for item, is_chosen in chosen.items():
            if is_chosen.sum() >= INPUTS_MIN:
                points[item].append((sizes, rest[is_chosen].mean(), work.instructions[is_chosen].mean()))
    return {item: _fit_terms(*zip(*points[item], strict=True)) for item in sorted(points)}


def _fit_terms(sizes: tuple[dict[str, float], ...], costs: Floats, wholes: Floats) -> dict[str, int]:
    """The base and the few sizes that give the least relative error. There are always fewer terms than runs."""
    fits = []
    for count in range(min(4, max(len(sizes) - 1, 1))):
        for growing in combinations(list(sizes[0])[1:], count):
            names = ("base", *growing)
            matrix = np.array([[run[name] for name in names] for run in sizes]) / np.c_[list(wholes)]
            terms, error = nnls(matrix, np.divide(costs, wholes))
            fits.append((error / len(sizes) ** 0.5 + TERM_WORTH * count, dict(zip(names, terms, strict=True))))
    best = min(fits, key=lambda fit: fit[0])[1]
    best["base"] = max(best["base"], BASE_MIN * (not any(list(best.values())[1:])))
    return {name: _rounded(cost) for name, cost in best.items() if cost or name == "base"}


def _rounded(cost: float) -> int:
    return round(float(f"{cost:.2g}"))


def fit(firmware: Path, cases: list[tuple[Tables, int]]) -> str:
    """For only some of the cases, the other tables stay, and so do the costs of sending."""
    by_table = defaultdict(list)
    for tables in fitted_settings(cases):
        work = count_work(firmware, tables)
        by_table[table_name(work.plan.setup)].append(work)
    if cases == CASES:
        built_in = [work for name, works in by_table.items() if name != OWN for work in works]
        costs: dict[str, Any] = dict(zip(("send", "byte"), fit_sending(built_in), strict=True))
    else:
        costs = dict(cost_tables())
    send, byte = costs.pop("send"), costs.pop("byte")
    costs |= {name: fit_table(works, send, byte) for name, works in by_table.items()}
    text = f"{HEADING}send = {send:_}\nbyte = {byte:_}\n"
    for name, table in costs.items():
        text += f"\n[{name}]\n"
        for item, terms in table.items():
            text += f"{item} = {{ {', '.join(f'{size} = {cost:_}' for size, cost in terms.items())} }}\n"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"an algorithm in CASES, or {OWN}; by default, all")
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    names = [OWN if algorithm["name"].endswith(".py") else algorithm["name"] for algorithm, _ in CASES]
    if unknown := set(arguments.names) - set(names):
        parser.error(f"CASES lacks {', '.join(unknown)}")
    cases = [case for case, name in zip(CASES, names, strict=True) if name in (arguments.names or names)]
    with tempfile.TemporaryDirectory() as folder:
        firmware = rig_firmware(Path(folder))
        if not arguments.check:
            text = fit(firmware, cases)
            COSTS_PATH.write_text(text, "utf-8")
            print(text, end="")
            return
        print("| algorithm | grid | random graph | room |\n" + "| --- " * 4 + "|")
        for algorithm, most in cases:
            ratios = (f"{busy_over_counted(firmware, tables):.2f}" for tables in other_settings(algorithm, most))
            print(f"| {', '.join(map(str, algorithm.values()))} | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except HubbubError as error:
        sys.exit(str(error))
