"""Numbers and names as messages, verdicts and pages write them."""

import math
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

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
    digits = (
        math.ceil(math.log10(abs(value) / resolution)) if 0 < abs(value) < math.inf and 0 < resolution < math.inf else 0
    )
    return f"{value:.{min(max(digits, 5), 17)}g}"


def rounded(value: float) -> str:
    """To three digits, but never 1.23e+03 for 1,234."""
    return f"{value:,.0f}" if 1e2 <= abs(value) < 1e9 else f"{value:.3g}"


def rounded_up(value: float) -> float:
    """To two digits."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1) if value else 1.0
    return math.ceil(value / unit) * unit


def cost(frames: int, airtime_s: float) -> str:
    return f"{counted(frames, 'frame')} and {rounded(airtime_s)} s of airtime"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    for unit_s, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.4g} {unit}"
    return f"{seconds:.4g} s"


def quoted(text: object) -> str:
    """A user's text, short and with nothing that a terminal would act on."""
    shown = printable(str(text).strip()[:61])
    return f'"{shown[:57]}..."' if len(shown) > 60 else f'"{shown}"'


def listed_in_quotes(texts: Iterable[object], most: int = 30) -> str:
    return listed(map(quoted, texts), most)


def choose_from(given: object, choices: Iterable[str]) -> str:
    """The mend for a word that is not among the choices."""
    choices = list(choices)
    listed = ", ".join(choices[:40]) + (", ..." if len(choices) > 40 else "")
    near = get_close_matches(str(given).lower(), choices, n=1)
    return (f'Did you mean "{near[0]}"? ' if near else "") + f"Choose from: {listed}."


def between(first: str, last: str) -> str:
    """To begin a sentence about these two times."""
    return f"At {first}" if first == last else f"Between {first} and {last}"
