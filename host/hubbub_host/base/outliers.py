"""Telling wild readings from sound ones."""

import numpy as np

from hubbub_host.base.arrays import Floats

_WIDTHS_LEAST = 5
_ODDS = 2000  # Against a sound reading being called wild, roughly, where readings are spread evenly.
_EQUAL_SHARE = 0.1


def sound_range(readings: Floats) -> tuple[Floats, Floats]:
    """For each row, its lowest and its highest reading that is not wild. NaN is no reading.

    The core is the narrowest range that holds three quarters of the readings, or all but one of under eight. A reading
    is wild if it lies over five widths outside that, or more where so few readings often leave such a gap by chance.
    A core of equal readings counts as a tenth of their size wide. Of two readings, neither is wild.
    """
    ordered = np.sort(readings, axis=1)
    count, rows = np.count_nonzero(~np.isnan(ordered), axis=1), np.arange(len(ordered))
    core = np.maximum(np.where(count > 2, count - np.maximum(count // 4, 1), count), 1)
    firsts = np.arange(int((count - core).max(initial=0)) + 1)
    lasts = np.minimum(firsts + core[:, None] - 1, ordered.shape[1] - 1)
    widths = np.take_along_axis(ordered, lasts, axis=1) - ordered[:, firsts]
    first = np.where((firsts <= (count - core)[:, None]) & ~np.isnan(widths), widths, np.inf).argmin(axis=1)
    low, high = ordered[rows, first], ordered[rows, first + core - 1]
    width = np.where(high > low, high - low, np.where(low != 0, _EQUAL_SHARE * np.abs(low), np.inf))
    by_chance = _ODDS ** (1 / np.maximum(core - 1, 1))
    margin = width * np.maximum(by_chance * (high > low), _WIDTHS_LEAST)
    sound = np.where((ordered >= (low - margin)[:, None]) & (ordered <= (high + margin)[:, None]), ordered, np.nan)
    return np.fmin.reduce(sound, axis=1), np.fmax.reduce(sound, axis=1)
