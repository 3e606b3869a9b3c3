"""The maps from rows to integers, and from a node's integers back to estimates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hubbub_host.base.arrays import Floats
from hubbub_host.base.wide import narrowed, widened
from hubbub_node.maths.fixed import LIMIT, NO_READING

_ROUNDING = 1e-14  # Of the largest estimate. One step of a node's integers is 1e-9 of it.


@dataclass
class Scaling:
    centre: Floats  # Of a row: the regressors, then the value or the quantities.
    encoder: Floats
    decoder: Floats  # One by one where every column of the estimate is a reading.
    offset: Floats
    # Values outside it are clipped, and said to be. Each end may be a list, by quantity.
    value_range: tuple[Any, Any] = (-math.inf, math.inf)
    floats: bool = False  # For a user's algorithm: each word is the bits of a 32-bit float, in the user's units.
    exact: bool = False  # In synchronous rounds there are no words: nodes take and give the numbers themselves.
    wide: bool = False  # The words are those of maths/wide.py, and each column has its own scale.
    has_exponent: bool = False  # An estimate ends with its weights' power of two and a constant: see maths/basis.py.

    @property
    def further_words(self) -> int:
        """In an estimate, beyond one for each column."""
        return 2 * self.has_exponent

    def range_of(self, quantity: int) -> tuple[float, float]:
        low, high = (end[quantity] if isinstance(end, list) else end for end in self.value_range)
        return low, high

    def encode(self, regressors: Floats, value: Floats) -> NDArray[Any]:
        """`value` has a column for each quantity where there are several. NaN in it is no reading."""
        if self.exact:
            return np.column_stack([regressors, value])
        if self.floats:
            return np.column_stack([regressors, value]).astype(np.float32).view(np.int32)
        rows = np.column_stack([regressors, np.clip(value, *self.value_range)]) - self.centre
        lacks = np.isnan(rows)
        scaled = np.where(lacks, 0, rows) @ self.encoder
        words = narrowed(scaled) if self.wide else np.clip(np.rint(scaled), -LIMIT, LIMIT)
        return np.where(lacks, NO_READING, words).astype(np.int32)

    def clips(self, regressors: Floats, value: Floats) -> NDArray[np.bool_]:
        """Which rows of a regression lie beyond what a word holds."""
        words = (np.column_stack([regressors, value]) - self.centre) @ self.encoder
        return np.asarray(np.abs(words).max(axis=1) > LIMIT + 1)

    def decode(self, estimates: ArrayLike) -> Floats:
        integers = np.asarray(estimates, dtype=float)
        if self.exact:
            return integers
        if self.floats:
            numbers = np.nan_to_num(integers).astype(np.int32).view(np.float32)
            return np.where(np.isnan(integers), np.nan, numbers).astype(float)
        if self.wide:
            numbers = widened(np.where(integers == NO_READING, np.nan, integers))
            return np.asarray(numbers * np.diag(self.decoder) + self.offset)
        if self.has_exponent:
            constant, integers = integers[:, -1], integers[:, :-2] * np.exp2(integers[:, -2:-1])
            integers[:, 0] += 2 * constant  # The intercept's regressor is a half.
        scaled = integers * self.decoder[0, 0] if self.decoder.size == 1 else integers @ self.decoder.T
        return np.asarray(scaled + self.offset, dtype=float)

    def decodes_alike(self, one: Sequence[float | None], other: Sequence[float | None]) -> bool:
        """Whether two estimates come from the same integers. A matrix product's last bits depend on the processor."""
        if one == other or self.decoder.size == 1 or self.wide or len(one) != len(other):
            return one == other
        slack = _ROUNDING * (LIMIT * np.abs(self.decoder).sum(axis=1) + np.abs(self.offset))
        if self.has_exponent:
            slack = slack + _ROUNDING * 1e3 * np.abs(np.array(one, dtype=float))
        return bool(np.all(np.abs(np.array(one, dtype=float) - np.array(other, dtype=float)) <= slack))

    def as_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Scaling":
        try:
            arrays = [np.array(stored[name], dtype=float) for name in ("centre", "encoder", "decoder", "offset")]
            low, high = stored["value_range"]
            kinds = stored["floats"], *(stored.get(kind, False) for kind in ("exact", "wide", "has_exponent"))
            return cls(arrays[0], arrays[1], arrays[2], arrays[3], (low, high), *kinds)
        except (KeyError, TypeError) as error:
            raise ValueError(error) from None


def power_of_two_above(size: float) -> float:
    return math.ldexp(1.0, math.frexp(size)[1]) if size > 0 else 1.0


def coarse(value: float, size: float) -> float:
    """The value, rounded to a grid about as wide as `size`: enough to remove an offset, too rough to be an answer."""
    grid = power_of_two_above(size) / 2
    return round(value / grid) * grid
