"""Numbers that loggers and probes write when they have no reading."""

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_host.base.wording import counted, quoted
from hubbub_host.inputs.keys import KeyPlace
from hubbub_host.inputs.numbers import MissingMarkers

_MARKERS = (-99999, -9999, -999.99, -999.9, -999, -888.88, -200, -127, -99.99, -99.9, -99, 999.9, 9999, 99999)
# These may be readings too. A DS18B20 gives 85 °C at power-on, and its library -127 °C; both also come in °F. Then
# the ends of the scales of a MAX31865, MAX31855 and SHT3x, absolute zero, and full registers, whole or in decimals.
_CODES = (
    85,
    185,
    -196.6,
    -242.02,
    988.79,
    2047.75,
    1023.75,
    -45,
    -40,
    130,
    -273.15,
    999,
    99.9,
    -128,
    127,
    255,
    1023,
    4095,
)
_FULL = tuple(full / scale for full in (-32768, -32767, 32767, 65535) for scale in (1, 10, 100))


def codes_note(columns: list[tuple[str, Floats]], markers: MissingMarkers, keys_at: KeyPlace) -> list[str]:
    found: list[tuple[str, float, int]] = []
    for name, cells in columns:
        least, most = np.nanmin(cells), np.nanmax(cells)
        is_code = np.isin(cells, [code for code in (*_MARKERS, *_CODES, *_FULL) if least <= code <= most])
        is_sound = ~is_code & ~np.isnan(cells)
        if not is_code.any() or not (is_sound.any() or np.isin(cells, _MARKERS).any()):
            continue
        sound = cells[is_sound] if is_sound.any() else np.zeros(1)
        outer = min(max(0.01, 1 / len(sound)), 0.1)  # One wild reading must not hide the codes of a short file.
        low, high = np.quantile(sound, [outer, 1 - outer], method="nearest")
        for code, rows in zip(*np.unique(cells[is_code], return_counts=True), strict=True):
            if max(low - code, code - high) > (0 if code in _MARKERS else max((high - low) / 2, abs(code) / 4)):
                found.append((name, float(code), int(rows)))
    if not found:
        return []
    listed = "; ".join(f"{quoted(name)} is {code:g} in {counted(rows, 'row')}" for name, code, rows in found)
    codes = list(dict.fromkeys(code for _, code, _ in found))
    what = "that marks a missing reading" if len(codes) == 1 else "those are a probe's error codes"
    return [f"{listed}. If {what}, set {keys_at.setting(markers.with_more(codes))}."]
