"""What a sweep leaves: the table, the mean curves and their plots."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtrit

from hubbub_host.base.arrays import Floats
from hubbub_host.base.files import as_text, write_csv
from hubbub_host.base.wording import duration
from hubbub_host.report.print_style import PAGE_WIDTH_IN, add_legend, new_figure, plain
from hubbub_host.report.style import COLOURS, short
from hubbub_host.studies.sweep.design import Cell, Design
from hubbub_host.studies.sweep.store import Store

_LIFETIMES = {"first_empty_s": "the first battery was empty", "half_empty_s": "half", "all_empty_s": "all"}
CONFIDENCE = 0.95
_POINTS = 400
AXES = {"updates": "Updates", "time_s": "Time (s)", "airtime_s": "Airtime (s)"}
PLOTTED_MAX = 24
_DASHES = ("-", "--", ":")


@dataclass
class MeanCurve:
    x: Floats
    mean: Floats
    low: Floats  # The confidence interval of the mean; NaN for one run.
    high: Floats
    runs: int


def mean_curve(curves: list[list[list[float]]]) -> MeanCurve | None:
    """Over the range that every run covers, so that each point is a mean of the same runs."""
    pairs = [(np.array(x), np.array(y)) for x, y in curves if x]
    if not pairs:
        return None
    first, last = max(x[0] for x, _ in pairs), min(x[-1] for x, _ in pairs)
    shared = pairs[0][0][(pairs[0][0] >= first) & (pairs[0][0] <= last)]
    if not all(np.isin(shared, x).all() for x, _ in pairs):
        shared = np.linspace(first, last, _POINTS if first < last else 0)
    if not len(shared):
        return None
    values = np.array([y[np.searchsorted(x, shared, side="right") - 1] for x, y in pairs])
    mean, runs = values.mean(axis=0), len(pairs)
    margin = np.full(len(shared), np.nan)
    if runs > 1:
        margin = stdtrit(runs - 1, (1 + CONFIDENCE) / 2) * values.std(axis=0, ddof=1) / np.sqrt(runs)
    return MeanCurve(shared, mean, np.maximum(mean - margin, values.min(axis=0)), mean + margin, runs)


def decibels(squares: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return 10 * np.log10(squares)


@dataclass
class SettingResults:
    cell: Cell
    rows: list[dict[str, Any]]
    curves: dict[str, MeanCurve]  # By axis, of the runs that neither failed nor diverged.

    def count(self, status: str) -> int:
        return sum(row["status"] == status for row in self.rows)

    @property
    def failures_text(self) -> str:
        counts = (
            f"{self.count(kind)} of {len(self.rows)} {kind}" for kind in ("diverged", "failed") if self.count(kind)
        )
        return ", ".join(counts)

    @property
    def rules(self) -> set[tuple[str, str]]:
        """Pairs of an algorithm's name and the rule that it ran. Version 0.1.0 kept no rule."""
        return {(row["algorithm"], row["rule"]) for row in self.rows if row.get("rule")}

    @property
    def rules_text(self) -> str:
        """Empty if the algorithm's name says it all."""
        is_plain = all(name == rule for name, rule in self.rules)
        return "" if is_plain else "ran " + " or ".join(sorted(rule for _, rule in self.rules))

    @property
    def lifetime_text(self) -> str:
        parts = []
        for key, what in _LIFETIMES.items():
            if times_s := [row[key] for row in self.rows if row.get(key) is not None]:
                runs = f" in the {len(times_s)} of {len(self.rows)} runs that got so far"
                parts.append(
                    f"{what} after {duration(float(np.mean(times_s)))}{runs * (len(times_s) < len(self.rows))}"
                )
        return "on average, " + "; ".join(parts) if parts else ""


def write_outputs(folder: Path, design: Design, store: Store) -> list[SettingResults]:
    by_setting = [_results_of(cell, store, index) for index, cell in enumerate(design.cells)]
    _write_rows(folder / "sweep.csv", [row for setting in by_setting for row in setting.rows])
    _write_rows(folder / "curves.csv", [row for setting in by_setting for row in _curve_rows(setting)])
    for axis, label in AXES.items():
        _plot(folder / f"curves-{axis.removesuffix('_s')}", by_setting[:PLOTTED_MAX], axis, label)
    return by_setting


def _results_of(cell: Cell, store: Store, index: int) -> SettingResults:
    rows, sound = [], []
    for seed, result in store.of_cell(index):
        summary = result.get("summary", {})
        status = "failed" if "failure" in result else "diverged" if summary["diverged"] else "ok"
        last = {"hubbub": result["hubbub"], "failure": result.get("failure")}
        rows.append(cell.columns | {"seed": seed, "status": status} | summary | last)
        if status == "ok":
            sound.append(result["curves"])
    means = {axis: mean_curve([curves[axis] for curves in sound]) for axis in AXES}
    return SettingResults(cell, rows, {axis: curve for axis, curve in means.items() if curve is not None})


def _curve_rows(setting: SettingResults) -> Iterable[dict[str, Any]]:
    for axis, curve in setting.curves.items():
        fixed = {"runs": curve.runs, "diverged": setting.count("diverged")}
        columns = (curve.x, curve.mean, *map(decibels, (curve.mean, curve.low, curve.high)))
        for point in np.column_stack(columns).tolist():
            named = dict(zip(("x", "msd", "msd_db", "low_db", "high_db"), point, strict=True))
            yield setting.cell.columns | {"axis": axis} | named | fixed


def _write_rows(path: Path, rows: list[dict[str, Any]]) -> None:
    headings = sorted(dict.fromkeys(key for row in rows for key in row), key=("hubbub", "failure").__contains__)
    write_csv(path, headings, ([_cell_text(row.get(heading)) for heading in headings] for row in rows))


def _cell_text(value: Any) -> Any:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str)
    return as_text(value) if isinstance(value, str) else value


def _plot(stem: Path, by_setting: list[SettingResults], axis: str, label: str) -> None:
    figure, (axes,) = new_figure(PAGE_WIDTH_IN, 4.0)
    for index, setting in enumerate(by_setting):
        colour, curve = COLOURS[index % len(COLOURS)], setting.curves.get(axis)
        remarks = "; ".join(filter(None, (setting.rules_text, setting.failures_text)))
        name = short(setting.cell.label, 50) + f" ({remarks})" * bool(remarks)
        x, mean = (curve.x, decibels(curve.mean)) if curve else (np.empty(0), np.empty(0))
        axes.plot(x, mean, _DASHES[index // len(COLOURS)], color=colour, lw=1.2, label=plain(name))
        if curve:
            axes.fill_between(curve.x, decibels(curve.low), decibels(curve.high), color=colour, alpha=0.2, lw=0)
    axes.set(xlabel=label, ylabel="Mean square deviation (dB), with its 95% band")
    axes.set_xlim(left=0)
    add_legend(figure)
    for form in ("png", "pdf"):
        figure.save(stem.with_suffix(f".{form}"), form, dpi=200)
