"""The types that the stages pass to each other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Pair = tuple[int, int]  # Two nodes. Of a directed link: the sender, then the receiver.


def finite(value: Any) -> float | None:
    """As JSON can hold it."""
    return float(value) if np.isfinite(value) else None
