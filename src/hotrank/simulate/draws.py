"""What the simulators share: checked settings, and random and proportional draws."""

from numbers import Integral, Real

import numpy as np

from hotrank.arrays import Floats, Ints
from hotrank.errors import InputError


def seeded(seed: int) -> np.random.Generator:
    """The one random generator of a simulation."""
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed is {seed!r}. Give a whole number, 0 or more.")
    return np.random.default_rng(seed)


def check_scale(scale: float, least: float, most: float) -> None:
    """Refuse a site too small to hold anything, or too big to write."""
    if not isinstance(scale, Real) or not least <= scale <= most:
        raise InputError(
            f"The scale is {scale!r}. Give a number from {least:g} to {most:g}; 1 is full size."
        )


def pick(rng: np.random.Generator, weights: Floats | list[float], count: int) -> Ints:
    """`count` independent draws of an index, each in proportion to its weight."""
    tallies = rng.multinomial(count, np.divide(weights, np.sum(weights)))
    return rng.permutation(np.repeat(np.arange(len(weights)), tallies))


def apportion(total: int, weights: Floats | Ints) -> Ints:
    """Split `total` into whole numbers, each within 1 of its share of the weights."""
    running = np.cumsum(weights)
    ends = np.rint(running / running[-1] * total)
    return np.asarray(np.diff(ends, prepend=0), dtype=np.int64)


def starts(sizes: Ints) -> Ints:
    """Where each run begins, when runs of these sizes lie end to end."""
    return np.cumsum(sizes) - sizes


def places(sizes: Ints) -> Ints:
    """Each element's place in its run: sizes (2, 3) give 0, 1, 0, 1, 2."""
    first: Ints = np.repeat(starts(sizes), sizes)
    return np.arange(len(first), dtype=np.int64) - first
