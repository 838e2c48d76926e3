"""A formula's sums over all items, kept up to date at the cost of only the items that change."""

import math

import numpy as np

from hotrank.arrays import Floats, GrowingArray, Ints
from hotrank.formula.fading import fading_rate
from hotrank.formula.tree import Expression

# Parts are scaled up by as much as they have faded since the anchor. This bounds the exponent.
_LONGEST_FADE = 30.0
# Once this many times the total has been taken away, summing afresh clears the rounding.
_MOST_TURNOVER = 100.0


class LiveTotal:
    """The sum of `part` over all items.

    If every item's part fades at one steady rate, so does their sum. Each part is then stored as of
    one anchor time, and passing time changes none of them.
    """

    def __init__(self, part: Expression, *, is_nested: bool) -> None:
        self.part, self.rate = part, None if is_nested else fading_rate(part)
        self._parts, self._anchor = GrowingArray(np.float64), -math.inf
        self._sum = self._turnover = 0.0

    def is_kept(self, now: float) -> bool:
        """Whether updating the items that have changed is enough."""
        if self.rate is None or self._anchor == -math.inf:
            return False
        return abs(self.rate) * (now - self._anchor) < _LONGEST_FADE

    def reset(self, parts: Floats, now: float) -> None:
        self._parts = GrowingArray(np.float64)
        self._parts.extend(parts)
        self._sum, self._turnover, self._anchor = float(parts.sum()), 0.0, now

    def update(self, items: Ints, parts: Floats, now: float) -> None:
        """Replace the parts of some items, which are distinct and in ascending order."""
        self._parts.grow(max(len(self._parts), int(items[-1]) + 1))
        stored, anchored = self._parts.values, parts / self._fade(now)
        self._sum += float((anchored - stored[items]).sum())
        self._turnover += float(np.abs(stored[items]).sum())
        stored[items] = anchored
        if self._turnover > _MOST_TURNOVER * abs(self._sum):
            self._sum, self._turnover = float(stored.sum()), 0.0

    def at(self, now: float) -> float:
        return self._sum * self._fade(now)

    def _fade(self, now: float) -> float:
        return math.exp(-(self.rate or 0) * (now - self._anchor))
