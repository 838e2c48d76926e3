"""Exact quantiles of values that are spread over shards."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotrank.arrays import Floats, Ints

# Runs a job on each part of the values.
Parts: TypeAlias = Callable[[Callable[[Floats], Ints]], Iterable[Ints]]
_DIGIT_BITS = 16
_SIGN = np.uint64(1 << 63)


def quantile_of_parts(
    parts: Parts, share: float, method: Literal["lower", "higher", "midpoint"]
) -> float:
    """As `numpy.quantile`, or NaN if there are no values.

    This is a radix selection. Each of four passes counts the values by their next 16 bits, among
    those that begin as the values on either side of the quantile do.
    """
    prefixes = [0, 0]
    ranks: list[int] = []
    for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
        counts = np.zeros((2, 1 << _DIGIT_BITS), np.int64)
        for side, digit, count in parts(partial(_count_digits, tuple(prefixes), shift)):
            counts[side, digit] += count
        if not ranks:
            if not counts.any():
                return math.nan
            place = (int(counts[0].sum()) - 1) * share
            ranks = [math.floor(place), math.ceil(place)]
        for side, row in enumerate(counts):
            digit = int(np.searchsorted(np.cumsum(row), ranks[side], side="right"))
            ranks[side] -= int(row[:digit].sum())
            prefixes[side] = prefixes[side] << _DIGIT_BITS | digit
    keys = np.array(prefixes, np.uint64)
    sides = np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(float)
    return float(np.quantile(sides, 0.5, method=method))


def _count_digits(prefixes: tuple[int, ...], shift: int, values: Floats) -> Ints:
    """Count the next digit of the values with each prefix, as rows of prefix, digit and count."""
    keys = _ordered_bits(values) >> np.uint64(shift)
    digits = keys.astype(np.uint16)
    keys >>= np.uint64(_DIGIT_BITS)
    counts = np.array(
        [np.bincount(digits[keys == p], minlength=1 << _DIGIT_BITS) for p in prefixes]
    )
    return np.array([*np.nonzero(counts), counts[counts > 0]])


def _ordered_bits(values: Floats) -> NDArray[np.uint64]:
    """Integers that sort as the floats do."""
    bits = np.ascontiguousarray(values).view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)
