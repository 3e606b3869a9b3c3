"""One column of a user's table, with the file and line of each cell for error messages."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hubbub_host.base.arrays import Ints
from hubbub_host.base.errors import InputError

_COMMON_UNITS = {
    "°C": r"[°º*] ?C\b|℃|[(\[]C[)\]]|(?i:celsius|deg[ _]?C\b)",
    "°F": r"[°º*] ?F\b|℉|[(\[]F[)\]]|(?i:fahrenheit|deg[ _]?F\b)",
    "%": r"(?<!\d)(?<!\d )%|(?i:relative.?humidity)",
    "hPa": r"\b(?:hPa|mbar)\b",
    "V": r"[(\[]V[)\]]",
}


@dataclass(frozen=True)
class Line:
    """Where a row stands. Its other cells are not kept, so they are read again if a message needs them."""

    name: str
    labels: Callable[[], dict[str, str]] = dict  # By heading, the unused cells that may say what kind of row it is.
    is_cut_off: Callable[[], bool] = bool

    def __str__(self) -> str:
        return self.name

    def seen_from(self, other: "Line") -> str:
        """Without the file, if that is the other line's too."""
        return self.name.removeprefix(other.name.rpartition(", ")[0] + ", ")


@dataclass(frozen=True)
class Column:
    """Numbers, or texts. Ten million strings would take a gigabyte, so texts are joined in batches, and numbered."""

    name: str
    cells: NDArray[Any]  # float64 with NaN where a number is missing, or each text's number.
    place: Callable[[int], Line]
    batches: tuple[str, ...] = ()  # NUL, which no file's text holds, separates the texts.
    unit: str = ""  # What follows the number in each cell.
    parts: tuple[tuple[int, str], ...] = ()  # Of a column of several files: each one's first row and heading.
    below: str = ""  # The unit or zone in a row under the header.

    @classmethod
    def of_texts(cls, name: str, cells: NDArray[Any] | list[str], place: Callable[[int], Line]) -> "Column":
        import pandas as pd

        codes, texts = pd.factorize(np.asarray(cells, dtype=object))
        return cls(name, codes.astype(np.int32), place, ("\0".join(texts.tolist()),))

    @property
    def is_text(self) -> bool:
        return bool(self.batches)

    @property
    def heading(self) -> str:
        return f"{self.name} ({self.below})" if self.below else self.name

    def stated_unit(self) -> str:
        """That in the cells, or a common one in the heading."""
        text = f"({self.unit})" if self.unit else self.heading
        return next((unit for unit, pattern in _COMMON_UNITS.items() if re.search(pattern, text)), self.unit)

    def error(self, row: int | np.integer[Any], cause: str, mend: str) -> InputError:
        return InputError(self.place(int(row)), cause, mend)

    def where(self, keep: NDArray[np.bool_]) -> "Column":
        if keep.all():
            return self
        place, parts = self.place, self.parts
        firsts = np.cumsum([0, *(keep[rows].sum() for rows, _ in self.by_file())]).tolist()
        parts = tuple((first, heading) for first, (_, heading) in zip(firsts, parts, strict=False))
        return replace(self, cells=self.cells[keep], place=lambda row: place(np.flatnonzero(keep)[row]), parts=parts)

    def by_file(self) -> list[tuple[slice, str]]:
        """Each file's rows, and its heading."""
        parts = self.parts or ((0, self.heading),)
        ends = [*(first for first, _ in parts[1:]), len(self.cells)]
        return [(slice(first, end), heading) for (first, heading), end in zip(parts, ends, strict=True)]

    def texts(self) -> Iterator[list[str]]:
        """Batch by batch, in the order of their numbers. A text may recur, or be in no row."""
        return (batch.split("\0") for batch in self.batches)

    def text(self, row: int | np.integer[Any]) -> str:
        number = self.cells[row]
        for batch in self.batches:
            if number < (count := batch.count("\0") + 1):
                return batch.split("\0")[int(number)]
            number -= count
        return f"{number:.15g}"

    def map(self, convert: Callable[[list[str]], Any]) -> NDArray[Any]:
        """For each row, what `convert` gives for its text."""
        converted: NDArray[Any] = np.concatenate([convert(texts) for texts in self.texts()])[self.cells]
        return converted

    def distinct(self) -> tuple[Ints, list[str]]:
        """Each text once, in order of appearance, and each row's index into them. Logs repeat themselves a lot."""
        import pandas as pd

        if not self.is_text:
            codes, numbers = pd.factorize(self.cells, use_na_sentinel=False)
            return codes, [f"{number:.15g}" for number in numbers.tolist()]
        merged, texts = pd.factorize(np.array([text for batch in self.texts() for text in batch], dtype=object))
        codes, used = pd.factorize(merged.astype(np.int32)[self.cells])
        return codes, texts[used].tolist()


def joined(columns: Sequence[Column]) -> Column:
    """The same column of several blocks or files, one after the other."""
    if len(columns) == 1:
        return columns[0]
    starts = np.cumsum([0] + [len(column.cells) for column in columns]).tolist()
    places = [column.place for column in columns]

    def place(row: int) -> Line:
        part = int(np.searchsorted(starts, row, side="right")) - 1
        return places[part](row - starts[part])

    cells, texts = np.concatenate([column.cells for column in columns]), 0
    for column, start in zip(columns, starts, strict=False):
        if column.is_text:
            cells[start : start + len(column.cells)] += texts
            texts += sum(batch.count("\0") + 1 for batch in column.batches)
    batches = tuple(batch for column in columns for batch in column.batches)
    unit = next((column.unit for column in columns if column.unit), "")
    parts = tuple((start, column.heading) for start, column in zip(starts, columns, strict=False))
    return Column(columns[0].name, cells, place, batches, unit, parts, columns[0].below)
