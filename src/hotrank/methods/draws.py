"""Random numbers that belong to an id, so that they survive reordering, restarts and upgrades."""

from zlib import crc32

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hotrank.arrays import Floats


def fingerprints(ids: pl.Series, seed: int) -> NDArray[np.uint64]:
    """Hash each id, with the seed, to 64 well-mixed bits."""
    texts = ids.cast(pl.Binary).to_list()
    forwards = np.fromiter(map(crc32, texts), np.uint64, len(texts))
    backwards = np.fromiter((crc32(text[::-1]) for text in texts), np.uint64, len(texts))
    return mix(mix(forwards << np.uint64(32) | backwards) + np.uint64(seed))


def mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's output function."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(multiplier)
    return bits ^ bits >> np.uint64(31)


def uniform(bits: NDArray[np.uint64]) -> Floats:
    """A number strictly between 0 and 1 for each fingerprint."""
    fractions: Floats = ((bits >> np.uint64(12)).astype(float) + 0.5) / 2**52
    return fractions
