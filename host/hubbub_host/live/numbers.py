"""Arrays with gaps, on their way to the page."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hubbub_host.base.arrays import Floats


def medians(rows: Floats) -> Floats:
    """The upper one, of the numbers in each row. NaN sorts last."""
    return np.asarray(np.sort(rows, axis=1)[np.arange(len(rows)), np.isfinite(rows).sum(axis=1) // 2])


def listed(numbers: ArrayLike) -> Any:
    """For JSON, which has no NaN."""
    array = np.asarray(numbers, dtype=float)
    return np.where(np.isfinite(array), array, np.array(None)).tolist()
