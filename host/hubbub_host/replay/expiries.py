"""A run's expired readings, for a scenario. A file's rows never expire, so its sensors are made to fall silent."""

from collections.abc import Iterable, Sequence
from typing import Any

from hubbub_node.field.sampler import MISSED_MAX

_MISSED_GAP_S = 1e-6


def as_silences(
    samples: Iterable[Sequence[Any]], quantities: list[str], names: list[str], end_s: float
) -> tuple[list[Sequence[Any]], list[dict[str, Any]]]:
    """The rows, with those that a silent sensor is to miss; and the faults. A fault befalls one quantity, or all."""
    rows: list[Sequence[Any]] = []
    faults, held, lacking = [], dict[int, list[Any]](), dict[int, list[str]]()
    for time_s, node, *values in samples:
        before = held.get(node, values)
        held[node] = [old if value is None else value for value, old in zip(values, before, strict=True)]
        cells = zip(quantities, values, held[node], strict=True)
        now = [name for name, value, last in cells if value is None and last is not None]
        now = quantities if now and values.count(None) == len(values) else now[:1]
        if now != lacking.get(node, []) and time_s < end_s:
            missed = range(MISSED_MAX - 1 if set(now) - set(lacking.get(node, [])) else 0, 0, -1)
            times_s = [round(time_s - count * _MISSED_GAP_S, 9) for count in missed]
            rows += [(at_s, node, *before) for at_s in times_s]
            fault = {"at_s": min([time_s, *times_s]), "kind": "silence" if now else "repair", "nodes": [names[node]]}
            faults.append(fault | ({"quantity": now[0]} if now and now != quantities else {}))
            lacking[node] = now
        rows.append((time_s, node, *held[node]))
    return sorted(rows, key=lambda row: row[0]), faults
