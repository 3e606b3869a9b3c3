"""One seed, in separate streams, so that two algorithms meet the same graph and the same samples."""

from zlib import crc32

import numpy as np


def stream(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, crc32(purpose.encode())])
