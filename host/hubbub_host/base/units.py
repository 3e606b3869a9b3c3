"""The unit of a column, as far as its name tells."""

import re

# A last word that leaves no doubt, with its unit and the kind of quantity.
_WORDS = {
    "celsius": ("°C", "temperature"),
    "degc": ("°C", "temperature"),
    "fahrenheit": ("°F", "temperature"),
    "degf": ("°F", "temperature"),
    "kelvin": ("K", "temperature"),
    "lux": ("lx", "illuminance"),
    "hpa": ("hPa", "pressure"),
    "kpa": ("kPa", "pressure"),
    "mbar": ("mbar", "pressure"),
    "volts": ("V", "voltage"),
    "ppm": ("ppm", ""),
    "percent": ("%", ""),
}
_NAMES = [  # Whole names, in lower case and with _ between their words.
    (r"(air_|relative_)?humidity(_percent|_pct)?|rh", "%", "humidity"),
    (r"co2(_ppm)?", "ppm", "carbon_dioxide"),
    (r"(\w+_)?temp(erature)?_c", "°C", "temperature"),
    (r"(\w+_)?temp(erature)?_f", "°F", "temperature"),
    (r"battery_v", "V", "voltage"),
]
_IN_BRACKETS = re.compile(r"(.*\S)(\s+\([^()]+\)|\s*\[[^\[\]]+\])")


def implied_unit(column: str) -> tuple[str, str]:
    """The unit and the kind of quantity, each empty where the name does not imply it."""
    words = re.findall(r"[a-z0-9]+", column.lower())
    found = [(unit, kind) for pattern, unit, kind in _NAMES if re.fullmatch(pattern, "_".join(words))]
    return found[0] if found else _WORDS.get(words[-1] if words else "", ("", ""))


def name_and_unit(column: str) -> tuple[str, str]:
    """A unit in brackets counts before one that the name implies."""
    if found := _IN_BRACKETS.fullmatch(column):
        return found[1], found[2].strip()[1:-1]
    return column, "" if column.endswith(")") else implied_unit(column)[0]


def with_unit(column: str, statistic: str = "") -> str:
    """As in "celsius (°C)" or "Temperature mean (K)"."""
    name, unit = name_and_unit(column)
    return f"{name} {statistic}".strip() + f" ({unit})" * bool(unit and statistic != "count")
