"""Latitude and longitude: how people write them, and the metres that they stand for."""

import re

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.base.wording import quoted
from hubbub_host.inputs.column import Column
from hubbub_host.inputs.numbers import MissingMarkers, to_number

_PART = r"(\d+(?:[.,]\d*)?)"
_ANGLE = re.compile(rf"([NSEW+-]?)\s*{_PART}(?:[°:\s]+(?:{_PART}(?:['′’:\s]+(?:{_PART}[\"″”'′’]*)?)?)?)?\s*([NSEW]?)")
_EQUATOR_M, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3  # WGS 84


def degrees_in(column: Column, role: str, markers: MissingMarkers) -> Floats:
    limit, sides = (90, "NS") if role == "latitude" else (360, "EW")
    codes, texts = column.distinct()
    angles = np.full(len(texts), np.nan)
    for code, text in enumerate(texts):
        if markers.match(text) or (angle := _angle(text, sides)) in markers.numbers:
            continue
        if angle is None or abs(angle) > limit:
            example = "48.855 or 48°51'18\"N" if role == "latitude" else "-3.003 or 3°00'12\"W"
            mend = f'Write it like {example}. For metres, name x_column and y_column, and set position_unit = "m".'
            raise column.error(np.argmax(codes == code), f"{quoted(text)} is not a {role}.", mend)
        angles[code] = angle
    return angles[codes]


def _angle(text: str, sides: str) -> float | None:
    """Degrees, from a plain number or from degrees, minutes and seconds."""
    if " " not in text.strip() and "'" not in text and (plain := to_number(text.replace(",", "."), ".")) is not None:
        return plain
    found = _ANGLE.fullmatch(text.strip().replace("−", "-").replace("º", "°").upper())
    if found is None:
        return None
    before, *parts, after = found.groups()
    degrees, minutes, seconds = (float((part or "0").replace(",", ".")) for part in parts)
    if max(minutes, seconds) >= 60 or (before + after).strip("+-") not in ("", *sides):
        return None
    return (degrees + minutes / 60 + seconds / 3600) * (-1 if {before, after} & {"-", "S", "W"} else 1)


def projected(latitude: Floats, longitude: Floats) -> Floats:
    """Metres east and north of the nodes' centre, with distances from it kept true."""
    up = np.column_stack([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)])
    x, y, z = up.mean(axis=0)
    mid_latitude, mid_longitude = np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)
    centre = np.array([np.cos(mid_longitude), np.sin(mid_longitude), 0]) * np.cos(mid_latitude)
    centre[2] = np.sin(mid_latitude)
    east = np.array([-np.sin(mid_longitude), np.cos(mid_longitude), 0])
    scale = 1 / np.sinc(np.arccos(np.clip(up @ centre, -1, 1)) / np.pi)
    # The Earth's radius of curvature is not the same eastwards and northwards.
    flattening = 1 - _ECCENTRICITY_SQUARED * np.sin(mid_latitude) ** 2
    radii_m = _EQUATOR_M * np.array([flattening**-0.5, (1 - _ECCENTRICITY_SQUARED) * flattening**-1.5])
    points: Floats = np.column_stack([up @ east, up @ np.cross(centre, east)]) * scale[:, None] * radii_m
    return points
