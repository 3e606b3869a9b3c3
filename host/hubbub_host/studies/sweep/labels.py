"""What a sweep calls its keys and settings."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from hubbub_host.base.names import short_names, width_of
from hubbub_host.base.wording import printable

_SPEAK_FOR_THEMSELVES = ("variant", "algorithm.name")


def value_text(value: Any) -> str:
    return printable(value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False))


def short_key(key: str, keys: Collection[str]) -> str:
    """Its last part, unless another of the keys ends in that too."""
    last = key.rpartition(".")[2]
    return key if any(other != key and other.rpartition(".")[2] == last for other in keys) else last


def label_of(columns: Mapping[str, Any], shown: Collection[str] | None = None) -> str:
    """`columns` has the variant and the swept keys' values. `shown` leaves the other keys out."""
    return ", ".join(
        value_text(value) if key in _SPEAK_FOR_THEMSELVES else f"{short_key(key, columns)} = {value_text(value)}"
        for key, value in columns.items()
        if shown is None or key in shown
    )


def brief_labels(settings: Sequence[Mapping[str, Any]], keys: Sequence[str], most: int) -> tuple[list[str], str]:
    """For a figure, with a note if they need one. Labels wider than `most` keep only their values, numbers in full."""
    labels = [label_of(columns, keys) for columns in settings]
    if max(map(width_of, labels)) <= most:
        return labels, ""
    by_key = []
    for key in keys:
        texts = [value_text(columns[key]) for columns in settings]
        if all(isinstance(columns[key], str) for columns in settings):
            names = list(dict.fromkeys(texts))
            brief = dict(zip(names, short_names(names, max(14, most // len(keys))), strict=True))
            texts = [brief[text] for text in texts]
        by_key.append(texts)
    note = f"The labels give {', '.join(keys)}." * any(key not in _SPEAK_FOR_THEMSELVES for key in keys)
    return [", ".join(texts) for texts in zip(*by_key, strict=True)], note
