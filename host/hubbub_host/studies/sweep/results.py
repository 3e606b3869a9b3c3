"""A sweep's runs as its store has them, by setting. Tables, pages and figures read this and nothing else."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hubbub_host.studies.sweep.curves import AXES, MeanCurve, mean_curve
from hubbub_host.studies.sweep.labels import label_of, value_text
from hubbub_host.studies.sweep.released import guess_scripted_groups, recovered_layout
from hubbub_host.studies.sweep.store import Store, read_store
from hubbub_host.studies.sweep.trial import Result

STATUSES = ("ok", "split", "diverged", "failed")
Row = dict[str, Any]  # A run's line of sweep.csv, from its seed on.


@dataclass(eq=False)
class Setting:
    columns: dict[str, Any]  # The variant and the swept keys' values.
    label: str
    rows: list[Row]
    counted: list[Row]  # Those whose errors and times mean something.
    curves: dict[str, MeanCurve]  # By axis, of the counted runs.

    def count(self, status: str) -> int:
        return sum(row["status"] == status for row in self.rows)

    @property
    def rules(self) -> set[tuple[str, str]]:
        """Pairs of an algorithm's name and the rule that it ran. Version 0.1.0 kept no rule."""
        return {(row["algorithm"], row["rule"]) for row in self.rows if row.get("rule")}

    @property
    def rules_text(self) -> str:
        return " or ".join(sorted({rule for _, rule in self.rules}))

    @property
    def rule_remark(self) -> str:
        """Empty if the algorithm's name says it all."""
        return "" if all(name == rule for name, rule in self.rules) else f"ran {self.rules_text}"


@dataclass
class SweepResults:
    folder: Path
    name: str
    settings: list[Setting]
    keys: list[str]  # The columns that differ between settings.
    asked_seeds: range
    has_trackers: bool  # Some filter follows the present weights, and is not meant to come to rest.
    is_divided_alike: bool  # Every run is split in the same way, so those count after all.
    version: str  # Of this hubbub.

    @property
    def rows(self) -> Iterator[Row]:
        return (row for setting in self.settings for row in setting.rows)

    @cached_property
    def counted(self) -> list[Row]:
        return [row for setting in self.settings for row in setting.counted]

    @cached_property
    def seeds(self) -> list[int]:
        return sorted({row["seed"] for row in self.rows})

    @cached_property
    def statuses(self) -> Counter[str]:
        return Counter(row["status"] for row in self.rows)

    @property
    def runs_left(self) -> int:
        return len(self.settings) * len(self.asked_seeds) - sum(row["seed"] in self.asked_seeds for row in self.rows)


def read_sweep(folder: Path) -> SweepResults:
    with read_store(folder) as store:
        layout = store.layout() or recovered_layout(store)
        by_cell = [
            {seed: result | {"curves": None} for seed, result in store.of_cell(cell)}  # All curves may not fit at once.
            for cell in range(len(layout.settings))
        ]
        guess_scripted_groups(store, layout, by_cell)
        tables = [[_row(seed, result) for seed, result in runs.items()] for runs in by_cell]
        is_divided_alike = _is_divided_alike([row for rows in tables for row in rows])
        keys = [key for key in layout.settings[0] if len({value_text(one[key]) for one in layout.settings}) > 1]
        settings = []
        for cell, (columns, rows) in enumerate(zip(layout.settings, tables, strict=True)):
            counted = [row for row in rows if row["status"] == ("split" if is_divided_alike else "ok")]
            label = label_of(columns, keys or None) or "all runs"
            settings.append(Setting(columns, label, rows, counted, _mean_curves(store, cell, counted)))
    # Version 0.1.0 did not say, and a fit's deviation is a fair measure of either kind of filter.
    has_trackers = any(run.get("tracks", "summary" in run) for runs in by_cell for run in runs.values())
    seeds = range(*layout.seeds)
    return SweepResults(folder, layout.name, settings, keys, seeds, has_trackers, is_divided_alike, store.version)


def _row(seed: int, result: Result) -> Row:
    summary = result.get("summary", {})
    if "failure" in result:
        status = "failed"
    elif summary["diverged"]:
        status = "diverged"
    else:
        status = "split" if summary["groups"] > result["scripted_groups"] else "ok"
    of_columns = {
        f"{column}_{key}": value
        for column, figures in summary.get("statistics", {}).items()
        for key, value in figures.items()
        if key != "target"
    }
    last = {"hubbub": result["hubbub"], "failure": result.get("failure")}
    return {"seed": seed, "status": status, **summary, **of_columns, **last}


def _is_divided_alike(rows: list[Row]) -> bool:
    """As where a file's network has an island. With most nodes alone, there is no network to judge."""
    finished = [row for row in rows if row["status"] in ("ok", "split")]
    are_split = all(row["status"] == "split" and 2 * row["groups"] <= row["nodes"] for row in finished)
    return are_split and len({row["groups"] for row in finished}) == 1


def _mean_curves(store: Store, cell: int, counted: list[Row]) -> dict[str, MeanCurve]:
    seeds = {row["seed"] for row in counted}
    curves = [result["curves"] for seed, result in store.of_cell(cell) if seed in seeds]
    means = {axis: mean_curve([of_run[axis] for of_run in curves]) for axis in AXES}
    return {axis: curve for axis, curve in means.items() if curve is not None}
