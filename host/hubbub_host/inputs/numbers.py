"""Numbers as people write them: either decimal mark, grouped thousands, and markers for a missing one."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from hubbub_host.base.arrays import Ints
from hubbub_host.base.wording import quoted
from hubbub_host.inputs.column import Column
from hubbub_host.inputs.keys import KeyPlace, TableKeys, as_list, as_toml
from hubbub_host.inputs.names import KIND_HEADING, folded

_USUALLY_MISSING: tuple[str, ...] = (
    "",
    "NA",
    "N/A",
    "NaN",
    "-NaN",
    "NaT",
    "<NA>",
    "#N/A",
    "#NV",
    "Null",
    "None",
    "nan(ind)",
)
_USUALLY_MISSING += ("unavailable", "unknown", "undefined")  # Home Assistant's and Grafana's.
_TYPOGRAPHY = str.maketrans("−–－．，\u00a0\u202f\u2009’", "---.,   '")
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_WRITTEN_WITH = {
    ".": re.compile(rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}([, '])\d{{3}}(?:\1\d{{3}})*)(?:\.\d*)?|\.\d+){_EXPONENT}"),
    ",": re.compile(rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}([. '])\d{{3}}(?:\1\d{{3}})*)(?:,\d*)?|,\d+){_EXPONENT}"),
}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_MARK_NAMES = {".": "point", ",": "comma"}
NAME = re.compile(r"[^\W\d](?:[^\s=:]| (?!\d))* *[=:] *")  # Before a value, as in a=312 or Humidity: 40.
_LABELLED = re.compile(
    rf"({NAME.pattern}|)([-+]?[.,]?\d(?:[\d.,' ]*\d)?{_EXPONENT}) *"
    r"((?![xX]|[eE]$)(?:[°º%*] ?|[℃℉]|[^\W\d_])(?:[^\W\d_]|[°%/^·.]|[23](?!\d))*|)"
)


def _tidy(text: str) -> str:
    return (text if text.isascii() else text.translate(_TYPOGRAPHY)).strip()


def to_number(text: str, mark: str) -> float | None:
    text = _tidy(text)
    return float(text.translate(_TO_PYTHON[mark])) if _WRITTEN_WITH[mark].fullmatch(text) else None


def is_number(text: str) -> bool:
    text = _tidy(text).removesuffix("%").rstrip()
    return any(pattern.fullmatch(text) for pattern in _WRITTEN_WITH.values())


def labelled(text: str) -> tuple[str, str, str]:
    """The name before a number, the number, and the unit after it. Any other text is all in the middle."""
    found = _LABELLED.fullmatch(_tidy(text))
    return (found[1].rstrip(" =:"), found[2], found[3]) if found else ("", text, "")


def proven_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark of the first number that can only be read one way: 1,5 proves a comma and 1,500 nothing."""
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark in ".," if to_number(text, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None


class MissingMarkers:
    """The texts and numbers that mark a missing reading."""

    def __init__(self, keys: TableKeys) -> None:
        self._given = given = as_list(keys.missing)
        values = [to_number(m, keys.decimal or proven_mark([m]) or ".") if isinstance(m, str) else m for m in given]
        words = [*_USUALLY_MISSING, *(str(m).strip() for m, value in zip(given, values, strict=True) if value is None)]
        # Several cases of each, as the fast reader compares exactly.
        self.texts = {spelling for word in words for spelling in (word, word.lower(), word.upper())}
        self.numbers = [value for value in values if value is not None]

    def match(self, text: str) -> bool:
        return text.strip().lower() in self.texts

    def are_absent(self, texts: list[str]) -> NDArray[np.bool_]:
        markers, longest = self.texts, max(map(len, self.texts)) + 4
        return np.array([len(text) > longest or text.strip().lower() not in markers for text in texts])

    def with_more(self, markers: Iterable[str | float]) -> str:
        """The setting that adds these to the markers that the scenario has."""
        return f"missing = {as_toml([*self._given, *markers])}"


@dataclass
class NumberStyle:
    """What is known of how one file writes numbers."""

    markers: MissingMarkers
    given_mark: str | None  # The decimal mark that the scenario gives.
    seen_mark: str | None  # The one that the file's earlier rows prove.
    separator: str
    keys_at: KeyPlace
    _labels: dict[int, tuple[str, str]] = field(default_factory=dict)  # By column, its numbers' name and unit.

    def parse(self, column: Column, index: int, *, percentages: bool = False) -> Column:
        """The numbers in a block of the column `index`."""
        if not column.is_text:
            return column
        codes, texts = column.distinct()
        parts = [("", "", "") if self.markers.match(text) else labelled(text) for text in texts]
        bare = [number for _, number, _ in parts]
        proven = proven_mark(bare)
        mark = self.given_mark or proven or self._unproven_mark(column, codes, bare)
        self.seen_mark = self.seen_mark or proven
        if index not in self._labels and len(texts):
            rows = np.bincount(codes) * np.array([is_number(number) for number in bare])
            usual: Counter[tuple[str, str]] = Counter()
            for (name, _, unit), count in zip(parts, rows.tolist(), strict=True):
                usual[name, unit] += count
            self._labels |= {index: usual.most_common(1)[0][0]} if rows.any() else {}
        numbers = np.full(len(texts), np.nan)
        for code, (name, digits, unit) in enumerate(parts):
            if not digits or (
                not name and not unit and not is_number(digits) and self._is_labelled_marker(digits, index)
            ):
                continue
            number = to_number(digits, mark)
            if number is None or not math.isfinite(number):
                row = int(np.argmax(codes == code))
                cause, mend = self._cause_and_mend(texts[code], column.name, mark)
                if not row and column.name.startswith("column "):
                    mend = f"If this line is a header, set {self.keys_at.setting('header = true')}. Otherwise: {mend}"
                raise column.error(row, cause, self._other_kind(column, row) or mend)
            usual_name, usual_unit = self._labels[index]
            # A bare 900 beside 1.2 kW may be in watts. Degrees and percentages have no multiples.
            is_left_out = not (unit and usual_unit) and (not number or (unit + usual_unit)[:1] in "°%")
            if (name != usual_name or (unit != usual_unit and not is_left_out)) and number not in self.markers.numbers:
                like = quoted(f"{usual_name}{'=' * bool(usual_name)}1 {usual_unit}")
                cause = f"{quoted(texts[code])} in the column {quoted(column.name)} is not written like {like}."
                mend = "Write all of the column's numbers with one name and in one unit, or export them unformatted."
                raise column.error(np.argmax(codes == code), cause, mend)
            if unit and not usual_unit:
                self._labels[index] = (usual_name, unit) if number else (usual_name, "")
            numbers[code] = number / 100 if percentages and unit == "%" else number
        return replace(column, cells=numbers[codes], batches=(), unit=self._labels.get(index, ("", ""))[1])

    def _other_kind(self, column: Column, row: int) -> str:
        """A column of many quantities may hold some that are no numbers."""
        labels = column.place(row).labels() if self.keys_at.section == "measurements" else {}
        for name, first in column.place(0).labels().items() if labels else ():
            if KIND_HEADING.fullmatch(folded(name)) and labels.get(name, first) != first:
                where = self.keys_at.setting(f"where = {as_toml({name: first})}")
                return (
                    f"Its row has {quoted(labels[name])} in the column {quoted(name)}. Choose one kind, like {where}."
                )
        return ""

    def _is_labelled_marker(self, text: str, index: int) -> bool:
        """As in t=nan, or nan °C."""
        name, unit = self._labels.get(index, ("", ""))
        return self.markers.match((NAME.sub("", text.strip(), count=1) if name else text.strip()).removesuffix(unit))

    def _cause_and_mend(self, text: str, column: str, mark: str) -> tuple[str, str]:
        cell, digits = f"{quoted(text)} in the column {quoted(column)}", labelled(text)[1]
        if to_number(digits, mark) is None and to_number(digits, "," if mark == "." else ".") is not None:
            cause = f"{cell} does not fit the decimal {_MARK_NAMES[mark]} of the other numbers."
            return cause, "Write all of the column's numbers with one decimal mark."
        kind = "a finite number" if "inf" in text.lower() or to_number(text, mark) is not None else "a number"
        if re.search(r"\d[.,]\d|^[^\w#]*\d|[=:] *-?\d", text):  # It holds a reading, which a marker would discard.
            return (
                f"{cell} is not {kind}.",
                "Write it as one number, like -1.5, with at most a name and a unit.",
            )
        setting = self.keys_at.setting(self.markers.with_more([text.strip()]))
        return f"{cell} is not {kind}.", f"Correct it or, if it marks a missing value, set {setting}."

    def _unproven_mark(self, column: Column, codes: Ints, texts: list[str]) -> str:
        """The mark of a column in which every point or comma is followed by exactly three digits."""
        marked = [text for text in texts if ("." in text or "," in text) and is_number(text)]
        if not marked:
            return self.seen_mark or "."
        mark = "," if "," in marked[0] else "."
        # Grouped thousands look like 987 beside 1.013, where decimals would have been 987.000.
        beside_hundreds = any(re.fullmatch(r"[-+]?\d{3}", text.strip()) for text in texts)
        likely = not beside_hundreds if self.separator == ";" else mark == "."
        if self.seen_mark == mark or (self.seen_mark is None and likely):
            return mark
        cause = f"the {_MARK_NAMES[mark]} in {quoted(marked[0])} may be a decimal mark or separate thousands."
        mend = "Say which is the decimal mark: set " + self.keys_at.setting('decimal = "." or decimal = ","') + "."
        raise column.error(np.argmax(codes == texts.index(marked[0])), cause, mend)
