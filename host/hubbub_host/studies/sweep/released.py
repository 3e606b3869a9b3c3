"""What a store of version 0.1.0 does not say: the names of its settings, and which of its runs were split."""

import csv
import json
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from hubbub_host.studies.sweep.splits import PARTING_FAULTS
from hubbub_host.studies.sweep.store import Layout, Store
from hubbub_host.studies.sweep.trial import Result

NUMBERED = "setting"  # The column that stands in for names which are lost.


def recovered_layout(store: Store) -> Layout:
    """The names are in sweep.csv, unless the sweep was interrupted or the table has been changed."""
    cells, named = store.cells(), None
    with suppress(OSError, ValueError, KeyError, csv.Error):
        named = _named_by_table(store, cells)
    seeds = [seed for cell in range(cells) for seed, _ in store.of_cell(cell)]
    settings = named or [{NUMBERED: cell + 1} for cell in range(cells)]
    return Layout(store.folder.resolve().name, settings, [min(seeds), max(seeds) + 1])


def _named_by_table(store: Store, cells: int) -> list[dict[str, Any]] | None:
    with (store.folder / "sweep.csv").open(encoding="utf-8-sig", newline="") as file:
        table = csv.DictReader(file, restval="")
        headings = list(table.fieldnames or ())
        keys = headings[: headings.index("seed")]
        frames: dict[tuple[str, ...], dict[int, str]] = {}
        for row in table:
            frames.setdefault(tuple(row[key] for key in keys), {})[int(row["seed"])] = row.get("frames", "")
    for cell, by_seed in enumerate(frames.values()):  # Rows that were sorted anew would give the wrong names.
        for seed, result in store.of_cell(cell):
            if by_seed.get(seed) and "summary" in result and float(by_seed[seed]) != result["summary"]["frames"]:
                return None
    named = [{key: _value(key, text) for key, text in zip(keys, texts, strict=True)} for texts in frames]
    return named if len(named) == cells else None


def _value(key: str, text: str) -> Any:
    if key != "variant":
        with suppress(ValueError):
            return json.loads(text)
    return text.removeprefix("'")


def guess_scripted_groups(store: Store, layout: Layout, by_cell: Sequence[dict[int, Result]]) -> None:
    """Fills it in where it is missing: 1 without stops or cuts, and else the fewest groups that the seed ended in."""
    finished = [(seed, run) for runs in by_cell for seed, run in runs.items() if "summary" in run]
    if all("scripted_groups" in run for _, run in finished):
        return
    faults = tomllib.loads(store.scenario_text).get("faults", [])
    may_part = any(fault.get("kind") in PARTING_FAULTS for fault in faults)
    may_part |= any(key.startswith("faults") for key in layout.settings[0])
    fewest: dict[int, int] = {}
    for seed, run in finished:
        groups = run["summary"]["groups"]
        fewest[seed] = min(groups, fewest.get(seed, groups))
    for seed, run in finished:
        run.setdefault("scripted_groups", max(1, fewest[seed]) if may_part else 1)
