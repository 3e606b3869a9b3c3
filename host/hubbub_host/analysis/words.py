"""Numbers and names as the verdict, the causes and the page write them."""

import math
from collections.abc import Iterable, Sequence

from hubbub_host.errors import InputError
from hubbub_host.inputs.names import node_name
from hubbub_host.scenario.source import choose_from

_NAMES_SHOWN = 60


def listed(names: Iterable[str], most: int = _NAMES_SHOWN) -> str:
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(printable, names[:most])) + more


def nodes_named(names: Sequence[str], nodes: Iterable[int], most: int = 8) -> str:
    chosen = [names[node] for node in nodes]
    return f"node{'s' * (len(chosen) != 1)} {listed(chosen, most)}"


def printable(text: str) -> str:
    """With nothing that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in text)


def to_digits(value: float, resolution: float) -> str:
    """With enough digits to show differences of the given size."""
    digits = math.ceil(math.log10(abs(value) / resolution)) if value and 0 < resolution < math.inf else 0
    return f"{value:.{min(max(digits, 5), 17)}g}"


def rounded(value: float) -> str:
    """To three digits, but never 1.23e+03 for 1,234."""
    return f"{value:,.0f}" if 1e2 <= abs(value) < 1e9 else f"{value:.3g}"


def cost(frames: int, airtime_s: float) -> str:
    return f"{frames:,} frame{'s' * (frames != 1)} and {rounded(airtime_s)} s of airtime"


def node_number(name: str, names: list[str], left_out: Sequence[str], option: str) -> int:
    """The node that a user names on the command line."""
    name = name if name in names else node_name(name)
    if name not in names:
        why = "had no readings, so it was left out" if name in left_out else "is not in this run"
        raise InputError(option, f"node {printable(name)} {why}.", choose_from(name, names))
    return names.index(name)
