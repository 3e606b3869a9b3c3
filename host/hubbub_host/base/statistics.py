"""The statistics that `average` can give, by the names that scenarios use."""

import re

from hubbub_node.algorithms.statistics.percentile import WHOLE

NAMES = ("mean", "min", "max", "count", "std", "median", "trimmed_mean")
_PERCENTILE = re.compile(r"p(100|\d{1,2}(\.\d{1,3})?)", re.ASCII)


def share_of(statistic: str) -> int | None:
    """Of WHOLE, if it is a percentile."""
    found = _PERCENTILE.fullmatch("p50" if statistic == "median" else statistic)
    return found and round(float(found[1]) * WHOLE / 100)


def column_names(quantities: list[str], statistics: list[str]) -> list[str]:
    return [f"{quantity}_{statistic}" for quantity in quantities for statistic in statistics]


def named_twice(columns: list[str]) -> str | None:
    """The log's columns must differ in more than their case."""
    folded = [column.lower() for column in columns]
    return next((column for column in columns if folded.count(column.lower()) > 1), None)
