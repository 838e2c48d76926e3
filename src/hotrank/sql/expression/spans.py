"""Interval analysis: the values that an expression can take, and so the guards that it needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

# Guarded products stop at these magnitudes, which leaves room to add many of them.
HUGE, TINY = 1e300, 1e-300
# A sum that is not 0 is at least this share of either of its parts.
_LAST_BIT = 2.0**-54


@dataclass(frozen=True)
class Span:
    """A value lies from `low` to `high`, and is either 0 or at least `grain` in magnitude."""

    low: float
    high: float
    grain: float

    @classmethod
    def of(cls, *values: float) -> Self:
        """The span of a value that is one of these."""
        return cls(min(values), max(values), min(filter(None, map(abs, values)), default=1.0))

    @property
    def largest(self) -> float:
        return max(-self.low, self.high)

    @property
    def smallest(self) -> float:
        """The least magnitude other than 0."""
        return max(self.grain, self.low, -self.high, math.ulp(0))

    @property
    def may_be_zero(self) -> bool:
        return self.low <= 0 <= self.high

    def __neg__(self) -> "Span":
        return Span(-self.high, -self.low, self.grain)

    def __abs__(self) -> "Span":
        return Span(max(self.low, -self.high, 0.0), self.largest, self.grain)

    def __or__(self, other: "Span") -> "Span":
        grain = min(self.smallest, other.smallest)
        return Span(min(self.low, other.low), max(self.high, other.high), grain)

    def __add__(self, other: "Span") -> "Span":
        grains = [one.smallest for one, rest in ((self, other), (other, self)) if rest.may_be_zero]
        cancels = self.low < 0 < other.high or other.low < 0 < self.high
        grains.append(max(self.smallest, other.smallest) * (_LAST_BIT if cancels else 1))
        return Span(self.low + other.low, self.high + other.high, min(grains))

    def __mul__(self, other: "Span") -> "Span":
        corners = [one * two for one in (self.low, self.high) for two in (other.low, other.high)]
        span = Span(min(corners), max(corners), self.smallest * other.smallest)
        # A product that is too small to hold is 0.
        return span.or_zero() if span.grain < TINY else span

    def or_zero(self) -> "Span":
        return Span(min(self.low, 0.0), max(self.high, 0.0), self.grain)

    def reciprocal(self) -> "Span":
        """The span of 1 / x, which is 0 at 0."""
        most = min(1 / self.smallest, 1e308)
        least = min(1 / self.largest, 1e308) if self.largest else 1.0
        low = -most if self.low < 0 else least if self.low > 0 else 0.0
        high = most if self.high > 0 else -least if self.high < 0 else 0.0
        return Span(low, high, least)

    def clamped(self) -> "Span":
        """The span once its largest values are cut to HUGE."""
        low, high = (max(-HUGE, min(end, HUGE)) for end in (self.low, self.high))
        return Span(low, high, min(self.grain, HUGE))

    def through(self, rising: Callable[[float], float], grain: float) -> "Span":
        return Span(rising(self.low), rising(self.high), grain)

    def summed(self) -> "Span":
        """The span of a sum of any number of such values."""
        total = (self + self).or_zero()
        return Span(total.low * _MOST_ROWS, total.high * _MOST_ROWS, total.grain)


_MOST_ROWS = 1e13
COUNT = Span(0.0, 1e19, 1e-9)
TIME = Span(-1e12, 1e12, 1e-9)
RATING = Span(-1e9, 1e9, 1e-20)
ATTRIBUTE = Span(-1e50, 1e50, 1e-50)
TRUTH = Span.of(0.0, 1.0)
