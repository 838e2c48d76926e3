"""What the simulators share: checked settings, and ways to deal things out at random."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from hotrank.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

HOUR = 3600
DAY = 24 * HOUR


def seeded(seed: int) -> np.random.Generator:
    """The source of all of a simulation's chance."""
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed is {seed!r}. Give a whole number, 0 or more.")
    return np.random.default_rng(seed)


def check_scale(scale: float, least: float, most: float) -> None:
    """Refuse a site too small to hold anything, or too big to write."""
    if not isinstance(scale, Real) or not least <= scale <= most:
        raise InputError(
            f"The scale is {scale!r}. Give a number from {least:g} to {most:g}; 1 is full size."
        )


def pick(rng: np.random.Generator, weights: Floats | list[float], count: int) -> Integers:
    """`count` independent draws of an index, each in proportion to its weight."""
    tallies = rng.multinomial(count, np.divide(weights, np.sum(weights)))
    return rng.permutation(np.repeat(np.arange(len(weights)), tallies))


def apportion(total: int, weights: Floats | Integers) -> Integers:
    """Whole shares that add up to `total`, each within 1 of its due."""
    running = np.cumsum(weights)
    ends = np.rint(running / running[-1] * total)
    return np.asarray(np.diff(ends, prepend=0), dtype=np.int64)


def starts(sizes: Integers) -> Integers:
    """Where each run begins, when runs of these sizes lie end to end."""
    return np.cumsum(sizes) - sizes


def places(sizes: Integers) -> Integers:
    """Each element's place in its run: sizes (2, 3) give 0, 1, 0, 1, 2."""
    first: Integers = np.repeat(starts(sizes), sizes)
    return np.arange(len(first), dtype=np.int64) - first
