"""Users' names, short enough for a label and still told apart."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from hubbub_host.base.wording import printable

_GAP = "…"
_VOWELS_AM = "\u0e33\u0eb3"  # Thai and Lao. Unicode lists them as letters, but they cannot stand alone.


def short(text: str, most: int = 24) -> str:
    """At most `most` wide, with its middle left out."""
    text = printable(text)
    if width_of(text) <= most:
        return text
    letters = _letters(text)
    start, end = "".join(_first(letters, most // 2)), "".join(_first(letters[::-1], (most - 1) // 2)[::-1])
    return f"{start.rstrip(_GAP)}{_GAP}{end.lstrip(_GAP)}"


def short_names(names: Sequence[str], most: int = 14) -> list[str]:
    """What the long names share goes first. A label is wider than `most` only if it would else be like another."""
    names = [printable(name) for name in names]
    long = [name for name in names if width_of(name) > most]
    if not long:
        return names
    trimmed = [_without_words(long, 1.0), _without_words(long, 0.8), _without_ends(long)]
    changes = (dict(zip(long, way, strict=True)) for way in (*trimmed, long))
    ways = [[change.get(name, name) for name in names] for change in changes]
    ways.sort(key=lambda way: max(map(width_of, way)) > most)
    for limit in (most, most + 4, most + 10, 2 * most + 10):
        for way in ways:
            labels = [short(label, limit) for label in way]
            if len(set(labels)) == len(set(names)) and all(label.strip(_GAP) for label in labels):
                return labels
    return names


def width_of(text: str) -> int:
    """In Latin letters. A Chinese character takes two, and a mark above or below a letter none."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(letter[0]) in "WF") for letter in _letters(text))


def _letters(text: str) -> list[str]:
    """Each with its marks."""
    letters: list[str] = []
    for character in text:
        if letters and (unicodedata.category(character).startswith("M") or character in _VOWELS_AM):
            letters[-1] += character
        else:
            letters.append(character)
    return letters


def _first(letters: list[str], room: int) -> list[str]:
    kept = []
    for letter in letters:
        if (room := room - width_of(letter)) < 0:
            break
        kept.append(letter)
    return kept


def _without_words(names: list[str], share: float) -> list[str]:
    """Without the words that at least this share of the names have."""
    parted = [re.split(r"([-_.,:/\s]+|(?<=\D)(?=\d)|(?<=\d)(?=\D)|(?<=[a-z])(?=[A-Z]))", name) for name in names]
    counts = Counter(word for parts in parted for word in set(parts[::2]))
    shared = {word for word, count in counts.items() if word and count >= max(2, share * len(names))}
    for parts in parted:
        parts[::2] = [_GAP if word in shared else word for word in parts[::2]]
    return [re.sub(rf"[-_.,:/\s]*{_GAP}[-_.,:/\s{_GAP}]*", _GAP, "".join(parts)) for parts in parted]


def _without_ends(names: list[str]) -> list[str]:
    """Without the start and the end that all have, for scripts that put nothing between their words."""
    letters = [_letters(name) for name in names]
    start = _shared_start(letters)
    end = _shared_start([one[start:][::-1] for one in letters])
    return [_GAP * bool(start) + "".join(one[start : len(one) - end]) + _GAP * bool(end) for one in letters]


def _shared_start(names: list[list[str]]) -> int:
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return len(list(alike)) if len(names) > 1 else 0
