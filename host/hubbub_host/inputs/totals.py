"""Whether numbers are a spreadsheet's totals of other numbers."""

from typing import Any

import numpy as np
import pandas as pd

from hubbub_host.base.arrays import Floats
from hubbub_host.inputs.names import MEAN, SUM, has_word

_STATISTICS = ["median", "min", "max", "std", "count"]
_ROWS_COMPARED = 1000


def _is_rounded(written: Floats, exact: Floats) -> np.ndarray:
    """Whether each could be the other, rounded to the last digit that the first shows."""
    half_digit = np.full(np.shape(written), 1e-6)
    for digits in range(5, -1, -1):
        half_digit[np.round(written, digits) == written] = 0.5 * 10.0**-digits
    return np.asarray(np.abs(written - exact) <= np.minimum(half_digit, 0.05 * np.abs(exact)) + 1e-9 * np.abs(exact))


def summarises(name: str, own: "pd.Series[float]", others: "pd.Series[float]") -> bool:
    """Whether the numbers are the statistic that their name suggests, of all others or of those with the same index."""
    own, others = own.dropna().iloc[:_ROWS_COMPARED], others.dropna()
    if own.empty or others.empty:
        return False
    words = name.lower().replace("stdev", "std").replace("sd", "std")
    statistics: list[Any] = ["sum"] * has_word(SUM, name) + ["mean"] * has_word(MEAN, name)
    statistics = statistics or [word for word in _STATISTICS if word in words] or ["sum", "mean"]
    alongside = others[others.index.isin(own.index)].groupby(level=0).agg(statistics).reindex(own.index)
    exact = [*alongside.to_numpy(float).T, *others.agg(statistics).to_numpy(float)]
    return any(_is_rounded(np.asarray(own, np.float64), numbers).mean() >= 0.9 for numbers in exact)


def _is_telling_sum(name: str, own: Floats, others: Floats) -> bool:
    """Whether even one row shows a sum. Round or small numbers, as in a lesson, add up by chance."""
    is_made_up = (others % 1 == 0).all() and (own.max() <= 30 or (others % 5 == 0).all())
    is_word = len(name) > 2 and not any(map(str.isdecimal, name))
    has_parts = len(np.unique(others[0])) > 2 and (others > 0).all()
    return bool(is_word and has_parts and not is_made_up and np.allclose(own, others.sum(axis=1), 1e-7, 0))


def summing_columns(values: Floats, names: list[str]) -> list[str]:
    """Of the first column and the last, those that are the sum or the mean of the others, whatever their headings."""
    values = values[:_ROWS_COMPARED]
    values = np.unique(values[np.isfinite(values).all(axis=1)], axis=0)
    if not len(values) or len(names) < 3:
        return []
    found = []
    for index in (0, values.shape[1] - 1):
        own, others = values[:, index], np.delete(values, index, axis=1)
        if _is_telling_sum(names[index], own, others):
            found.append(names[index])
        # Columns that are made up by a formula, or are all alike, may add up by chance.
        elif len(own) > 2 and np.linalg.matrix_rank(others - others.mean(axis=0), tol=1e-9 * np.abs(others).max()) > 1:
            exact = (others.sum(axis=1), others.mean(axis=1))
            apart = np.median(np.abs(others - own[:, None]).min(axis=1))
            if any(_is_rounded(own, row).all() and np.abs(own - row).max() < apart / 5 for row in exact):
                found.append(names[index])
    return found
