"""What a sweep calls its keys and settings."""

import json
from collections.abc import Collection, Mapping
from typing import Any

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
