"""Eight statistics of two quantities against numpy, and the airtime of five beside that of one mean.

python tools/statistics_check.py --data FOLDER            in the emulator
python tools/statistics_check.py --data FOLDER --virtual  on ten virtual boards too
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hubbub
from trials import DATA_HELP, print_head, print_row

QUANTITIES = ["celsius", "humidity"]
STATISTICS: dict[str, Callable[[Any], Any]] = {
    "mean": np.mean,
    "min": np.min,
    "max": np.max,
    "count": len,
    "std": np.std,
    "median": np.median,
    "p90": lambda values: np.percentile(values, 90),
    "trimmed_mean": lambda values: np.sort(values)[len(values) // 10 : len(values) - len(values) // 10].mean(),
}
WILD_CELSIUS = 122.153


def scenario_of(motes: pd.DataFrame, network: dict[str, Any], statistics: list[str], **more: Any) -> hubbub.Scenario:
    readings = hubbub.readings({name: motes[name].to_numpy() for name in motes}, node=list(motes.index))
    return hubbub.Scenario(network, readings, {"statistics": statistics}, **{"seed": 300, "duration_s": 90} | more)


def worst_error(result: hubbub.Result, motes: pd.DataFrame) -> float:
    """At the nodes in `motes`, in interquartile ranges."""
    places = [result.index(name) for name in motes.index]
    return max(
        np.abs(result[f"{quantity}_{name}"][-1, places] - function(values.to_numpy())).max()
        / (values.quantile(0.75) - values.quantile(0.25))
        for quantity, values in motes.items()
        for name, function in STATISTICS.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help=DATA_HELP)
    parser.add_argument("--virtual", action="store_true")
    options = parser.parse_args()
    folder = options.data.resolve() / "intel-lab"
    rows = pd.read_csv(folder / "data-2004-03-04-08h-16h.txt", sep=" ", header=None, usecols=[3, 4, 5])
    motes = rows.set_axis(["node", *QUANTITIES], axis=1).groupby("node").first()
    motes.loc[7, "celsius"] = WILD_CELSIUS
    lab, many = {"links": str(folder / "connectivity.txt")}, motes.sample(300, replace=True, random_state=1)
    many.index = pd.RangeIndex(1, 301)
    stop = [{"at_s": 20, "kind": "stop", "nodes": [7, 30]}]
    cases = [
        ("the Intel lab", motes, lab, {}, []),
        ("the same, after two crashes", motes, lab, {"faults": stop}, [7, 30]),
        ("the same, asleep", motes, lab, {"faults": stop, "sleep": {"every_s": 15}}, [7, 30]),
        ("300 nodes in a grid", many, {"kind": "grid", "delivery": 0.8}, {"duration_s": 30}, []),
    ]
    print_head("network", "worst error, in interquartile ranges")
    for title, held, network, more, gone in cases:
        result = scenario_of(held, network, list(STATISTICS), **more).run()
        print_row(title, f"{worst_error(result, held.drop(gone)):.0e}")
    if options.virtual:
        few, stop = motes.iloc[:10], [{"at_s": 5, "kind": "stop", "nodes": [2]}]
        result = scenario_of(few, {"kind": "grid"}, list(STATISTICS), duration_s=30, faults=stop).run(on="virtual")
        print_row("10 virtual boards, after a crash", f"{worst_error(result, few.drop([2])):.0e}")
    print_head("network", "airtime of five statistics of two quantities, over that of one mean")
    for title, held, network, more, _ in (cases[0], cases[-1]):
        five, one = (
            scenario_of(held[names], network, statistics, **more).run().summary["airtime_s"]
            for names, statistics in ((QUANTITIES, list(STATISTICS)[:5]), (QUANTITIES[:1], ["mean"]))
        )
        print_row(title, f"{five / one:.2f}")


if __name__ == "__main__":
    main()
