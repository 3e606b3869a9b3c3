"""A sweep's tables, as rows for its CSV files and for Python."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hubbub_host.studies.sweep.curves import decibels
from hubbub_host.studies.sweep.intervals import Interval
from hubbub_host.studies.sweep.ranking import Answer
from hubbub_host.studies.sweep.results import STATUSES, Row


def run_rows(answer: Answer) -> Iterator[Row]:
    return (setting.columns | row for setting in answer.results.settings for row in setting.rows)


def setting_rows(answer: Answer) -> Iterator[Row]:
    deciding, best = answer.deciding, set(answer.deciding.best)
    for setting in answer.results.settings:
        row = setting.columns | {"rank": deciding.ranks.get(setting), "best": setting in best}
        row |= {"ranked_by": deciding.measure.key, "rule": setting.rules_text or None, "runs": len(setting.rows)}
        row |= {status: setting.count(status) for status in STATUSES}
        for key, ranking in answer.rankings.items():
            row |= {f"{key}_{part}": value for part, value in _parts(ranking.means[setting]).items()}
        yield row


def difference_rows(answer: Answer) -> Iterator[Row]:
    """Each setting less the first, in each figure that ranks."""
    for first in answer.deciding.ranked[:1]:
        for setting in answer.results.settings:
            for key, ranking in answer.rankings.items():
                if setting is not first and ranking.measure.sign:
                    difference = ranking.difference(setting, first)
                    yield setting.columns | {"less": first.label, "figure": key} | _parts(difference)


def curve_rows(answer: Answer) -> Iterator[Row]:
    for setting in answer.results.settings:
        for axis, curve in setting.curves.items():
            fixed = {"runs": curve.runs, "diverged": setting.count("diverged")}
            columns = (curve.x, curve.mean, *map(decibels, (curve.mean, curve.low, curve.high)))
            for point in np.column_stack(columns).tolist():
                named = dict(zip(("x", "msd", "msd_db", "low_db", "high_db"), point, strict=True))
                yield setting.columns | {"axis": axis} | named | fixed


def _parts(interval: Interval) -> dict[str, Any]:
    return {part: None if math.isnan(value) else value for part, value in interval._asdict().items()}


# By file: its rows, and the columns after the swept keys that it has even without any.
ROWS: dict[str, tuple[Callable[[Answer], Iterator[Row]], tuple[str, ...]]] = {
    "sweep.csv": (run_rows, ()),
    "settings.csv": (setting_rows, ()),
    "differences.csv": (difference_rows, ("less", "figure", *Interval._fields)),
    "curves.csv": (curve_rows, ("axis", "x", "msd", "msd_db", "low_db", "high_db", "runs", "diverged")),
}


def table_of(answer: Answer, name: str) -> tuple[list[str], Iterator[Row]]:
    """Its headings and its rows."""
    rows, fixed = ROWS[name]
    found = fixed or (key for row in rows(answer) for key in row)
    headings = dict.fromkeys([*answer.results.settings[0].columns, *found])
    return sorted(headings, key=("hubbub", "failure").__contains__), rows(answer)
