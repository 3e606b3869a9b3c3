"""A board's 32-bit floats as the decimals that its sensor gave."""

import numpy as np
from numpy.typing import ArrayLike

from hubbub_host.base.arrays import Floats

_NOISE = 1.2e-7  # The last bit of a 32-bit float, at most, over its size.


def as_read(values: ArrayLike, offset: ArrayLike = 0.0) -> Floats:
    """To 7 digits, or to 6 where the seventh is only rounding. A whole number stays whole.

    If a calibration added an `offset` that is larger than the value, the digits are counted from that.
    """
    exact = np.asarray(values, dtype=float)
    size = np.maximum(np.maximum(np.abs(exact), np.abs(offset)), np.abs(exact - offset))
    first = np.floor(np.log10(np.where(size > 0, size, 1)))
    six, seven = (_rounded(exact, digits - 1 - first) for digits in (6, 7))
    is_count = (exact == np.rint(exact)) & (np.abs(exact) <= 2**24)
    return np.where(is_count, exact, np.where(np.abs(six - exact) <= _NOISE * size, six, seven)) + 0.0


def _rounded(values: Floats, decimals: Floats) -> Floats:
    """Only a positive power of ten is exact."""
    scale = 10.0 ** np.abs(decimals)
    return np.where(decimals >= 0, np.rint(values * scale) / scale, np.rint(values / scale) * scale)
