"""The wide words of hubbub_node/maths/wide.py, for arrays."""

import numpy as np

from hubbub_host.base.arrays import Floats
from hubbub_node.maths.wide import FIRST_SHIFT, FRACTION_BITS, LINEAR

STEP_SHARE = 2.0**-FRACTION_BITS  # Beyond LINEAR, the largest step between two words, as a share of their number.
_OCTAVE = 1 << FRACTION_BITS


def narrowed(numbers: Floats) -> Floats:
    size = np.abs(words := np.rint(numbers))
    if (wild := size > LINEAR).any():
        fraction, exponent = np.frexp(size[wild])
        octaves = exponent - (FRACTION_BITS + 1 + FIRST_SHIFT)
        beyond = (octaves - 1) * _OCTAVE + np.floor(fraction * 2 * _OCTAVE + 0.5)
        words[wild] = np.copysign(LINEAR + np.minimum(beyond, LINEAR - 1), words[wild])
    return words


def widened(words: Floats) -> Floats:
    numbers = words.copy()
    if (wild := np.abs(words) > LINEAR).any():
        octaves, fraction = np.divmod(np.abs(words[wild]) - LINEAR, _OCTAVE)
        numbers[wild] = np.copysign(np.ldexp(_OCTAVE + fraction, FIRST_SHIFT + octaves.astype(int)), words[wild])
    return numbers
