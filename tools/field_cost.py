"""The figures of docs/evidence.md for the field: time awake, keeping in step, finding the window, and relaying.

python tools/field_cost.py [PART ...] [--seed FIRST] [--seeds COUNT]
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import hubbub
from field_rig import Field, Links, both_ways, grid, line, room
from hubbub_host.field.package import Package
from hubbub_host.field.rehearsal import Rehearsal
from hubbub_host.planning.load import load_scenario
from hubbub_host.planning.plan import gateway_config, make_plan
from hubbub_host.runlog.records import Statuses
from hubbub_host.scenario.faults import border
from hubbub_host.scenario.keys import BatteryKeys
from hubbub_node.field.gateway import PART
from hubbub_sim.field import GatewayStation

CYCLE_S = 300
WINDOW_S = 4  # At most.
GREENHOUSE = Path(__file__).resolve().parents[1] / "examples" / "field" / "greenhouse.toml"
MERGE_CYCLES_MAX = 3000
LAYOUTS = {"a room": "complete", "a grid": "grid", "a random layout": "geometric"}
NETWORKS = {
    "20 in a room, 80%": (20, room(20)),
    "20 in a line, 80%": (20, line(20)),
    "20 in a line, 50%": (20, line(20, 0.5)),
    "10 in a line, 30%": (10, line(10, 0.3)),
}


def days_asleep(kind: str, seed: int, days: float) -> tuple[float, float, float]:
    """As a user runs it, with readings that change in each cycle: the share awake, that of exact windows, the life."""
    count, cycles = 20, round(days * 86_400 / CYCLE_S)
    with TemporaryDirectory() as folder:
        # A reading lasts three cycles, so that a stale one cannot pass for a current one.
        time_s = np.arange(0, cycles, 3) * CYCLE_S
        values = np.random.default_rng(seed).uniform(15, 25, (len(time_s), count)).round(2)
        rows = (
            f"{at},{node + 1},{value}" for at, row in zip(time_s, values, strict=True) for node, value in enumerate(row)
        )
        Path(folder, "r.csv").write_text("\n".join(["time,node,value", *rows]))
        tables: dict[str, Any] = {
            "network": {"kind": kind, "nodes": count},
            "sleep": {},
            "battery": {"chip": "ESP32-C3"},
        }
        tables["measurements"] = {"file": str(Path(folder, "r.csv")), "time": "time"}
        result = hubbub.Scenario(seed=seed, duration_s=cycles * CYCLE_S, **tables).run(out=Path(folder, "run"))
        estimates, summary = result.estimates.reshape(-1, count), result.summary
        after = np.searchsorted(result.time_s, time_s + WINDOW_S)  # The first window that began after the change.
    errors = np.abs(estimates[after] - values.mean(axis=1, keepdims=True)[: len(after)]).max(axis=1)
    return summary["awake_share"], float((errors < 1e-4).mean()), summary["life_days"]


def awake(seeds: Sequence[int], days: float) -> None:
    print("layout | worst awake | windows that end on the exact mean everywhere | least days of a C3")
    for name, kind in LAYOUTS.items():
        shares, exact, lives = np.array([days_asleep(kind, seed, days) for seed in seeds]).T
        print(f"{name} | {shares.min():.3%} to {shares.max():.3%} | {exact.mean():.1%} | {lives.min():.0f}", flush=True)


def field_of(count: int, links: Links, seed: int) -> Field:
    return Field(count, links, {"close_early": True}, seed, period_ms=125)


def step_row(count: int, links: Links, seeds: Sequence[int]) -> str:
    start_s, awake, rejoined = [], [], []
    for seed in seeds:
        field = field_of(count, links | both_ways([(0, count)]), seed).start(within_s=2 * CYCLE_S)
        field.run(28 * CYCLE_S)
        before = np.array(field.all_awake_s())
        start_s.append(before.max())
        field.run(50 * CYCLE_S)
        awake.append(max(field.all_awake_s() - before) / (50 * CYCLE_S))
        field.run(field.rng.uniform(0, CYCLE_S))
        from_s = field.time_s
        field.start([count // 2]).run(12 * CYCLE_S)
        rejoined.append(min((row[0] - from_s) / CYCLE_S for row in field.records("joined", from_s) or [(np.inf,)]))
    return f"{max(start_s):.0f} s | {max(awake):.2%} | {max(rejoined):.1f}"


def step(seeds: Sequence[int], _: float) -> None:
    print("network | awake in 30 cycles | then | cycles to rejoin")
    for name, network in NETWORKS.items():
        print(f"{name} | {step_row(*network, seeds)}", flush=True)


def awake_with_new_readings(field: Field, cycles: int, nodes: int) -> tuple[float, int, int]:
    """The worst node's seconds awake in a cycle; the statuses that arrived, and those that held the exact mean."""
    before, arrived, exact = np.array(field.all_awake_s()[:nodes]), 0, 0
    for _ in range(cycles):
        readings = [field.rng.randrange(1000) * nodes for _ in range(nodes)]
        for node, reading in enumerate(readings):
            field.layer(node).on_sample([reading])
        field.emulator.records.clear()
        field.run(CYCLE_S)
        arrived += len(statuses := field.statuses())
        exact += sum(status.raw_estimate == [sum(readings) // nodes] for status in statuses)
    return max(field.all_awake_s()[:nodes] - before) / cycles, arrived, exact


def gateway_row(count: int, links: Links, seeds: Sequence[int], dead: int = 0, rounds: int = 16) -> str:
    alone, attached, first, frames, totals = [], [], [], [], np.zeros(2)
    for seed in seeds:
        field, alive = field_of(count, both_ways([(0, count)]) | links, seed).start(), count - dead
        field.run(12.5 * CYCLE_S)
        for node in range(alive, count):
            field.emulator.set_cut([link for link in links if node in link], True)
        field.run(4 * CYCLE_S)
        alone.append(awake_with_new_readings(field, 8, alive)[0])
        field.attach()
        answered = [awake_with_new_readings(field, 1, alive)[1] for _ in range(8)]
        first.append(answered.index(alive) + 1 if alive in answered else np.inf)
        field.emulator.channel.sent.clear()
        awake_s, *counts = awake_with_new_readings(field, rounds, alive)
        attached.append(awake_s)
        totals += counts
        frames.append(sum(5 <= frame[5][1] <= 7 for frame in field.emulator.channel.sent) / rounds)
    shares = f"{totals[0] / (alive * rounds * len(seeds)):.1%} | {totals[1] / totals[0]:.1%}"
    awake = " | ".join(f"{max(it):.2f} s, {max(it) / CYCLE_S:.2%}" for it in (alone, attached))
    return f"{awake} | {max(first):.0f} | {shares} | {np.mean(frames):.0f}"


def greenhouse_row(seeds: Sequence[int], rounds: int = 16) -> str:
    """The example as it is deployed, with its sensor and its log, and the whole of each status."""
    alone, attached, samples = [], [], set()
    for seed in seeds:
        plan = make_plan(load_scenario(GREENHOUSE, {"seed": seed}))
        with TemporaryDirectory() as folder:
            rehearsal = Rehearsal(plan, Package(plan), Path(folder))
        emulator, config = rehearsal.emulator, gateway_config(rehearsal.configs[0], None)
        nodes = emulator.stations[:]
        emulator.stations += [GatewayStation(emulator, config, 0, 0) for _ in range(len(nodes), config["id"] + 1)]
        for link in both_ways([(0, config["id"])]):
            emulator.set_delivery(*link, 0.8)
        for node in range(len(nodes)):
            emulator.start(node)
        awake_s = []
        for cycle in (12, 20, 24, 24 + rounds):
            emulator.records.clear()
            emulator.run_until((cycle + 0.5) * CYCLE_S)
            awake_s.append([node.meter.awake_us(BatteryKeys().wake_ms) / 1e6 for node in nodes])
            if cycle == 20:
                emulator.start(config["id"])
        spent_s, parts = np.diff(awake_s, axis=0).max(axis=1), Statuses()
        alone.append(spent_s[0] / 8)
        attached.append(spent_s[2] / rounds)
        statuses = (parts.take(*record[3:]) for record in emulator.records if record[2] is PART)
        samples |= {(seed, status.node, status.sample[2:6]) for status in statuses if status}
    awake = " | ".join(f"{max(it):.2f} s, {max(it) / CYCLE_S:.2%}" for it in (alone, attached))
    return f"{awake} | {len(samples)} of {len(seeds) * len(nodes) * rounds} samples"


def gateway(seeds: Sequence[int], _: float) -> None:
    print("network | awake alone | with a gateway | rounds to reach all | statuses that arrive | exact | frames")
    networks = {"20 in a grid, 90%": (20, grid(5, 4, 0.9)), "20 in a room with the gateway, 90%": (20, room(21, 0.9))}
    for name, network in (networks | NETWORKS).items():
        print(f"{name} | {gateway_row(*network, seeds)}", flush=True)
    print(f"The grid, with one node lost | {gateway_row(20, grid(5, 4, 0.9), seeds, dead=1)}")
    print(f"The greenhouse example | {greenhouse_row(seeds)}")


def cycles_to_merge(seed: int, cycles_apart: int) -> float:
    field = field_of(8, line(8), seed)
    field.emulator.set_cut(border(field.emulator.links(), range(4)), True)
    field.start(range(4)).run(CYCLE_S / 2)
    field.start(range(4, 8)).run(cycles_apart * CYCLE_S)
    field.emulator.set_cut(border(field.emulator.links(), range(4)), False)
    from_s = field.time_s
    while field.estimates() != [3500] * 8 and field.time_s < from_s + MERGE_CYCLES_MAX * CYCLE_S:
        field.run(CYCLE_S)
        field.emulator.channel.sent.clear()
    return (field.time_s - from_s) / CYCLE_S


def merge(seeds: Sequence[int], _: float) -> None:
    for cycles_apart in (20, 100, 288):
        merges = [cycles_to_merge(4 * seed + more, cycles_apart) for seed in seeds for more in range(4)]
        figures = f"median {np.median(merges):.0f}, most {max(merges):.0f} of {len(merges)}"
        print(f"Cycles until two groups that were {cycles_apart} cycles apart merge over one link: {figures}")


def main() -> None:
    parts = {part.__name__: part for part in (awake, step, gateway, merge)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--days", type=float, default=3)
    given = parser.parse_args()
    for name in given.parts or parts:
        parts[name](range(given.seed, given.seed + given.seeds), given.days)


if __name__ == "__main__":
    main()
