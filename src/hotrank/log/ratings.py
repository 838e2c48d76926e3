"""Telling a stray rating, or a number that stands for none, from the true ends of a scale."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from hotrank.arrays import Floats
from hotrank.errors import InputError, Option
from hotrank.log.meaning import Meaning
from hotrank.wording import counted

# Ratings are counted in bands: below 0, exactly 0, and up to 1, 5, 10 and beyond.
_BAND_TOPS = np.array([-1e-9, 0, 1, 5, 10])
_NEGATIVE, _ZERO, _UP_TO_1, _UP_TO_5, _UP_TO_10, _BEYOND = range(6)
# On a real scale, more than one rating in this many is in its upper half.
_RARE = 20
# With fewer ratings than this, none can be called a stray.
FEWEST_TO_JUDGE = 8


@dataclass
class RatingBands:
    """How many ratings fall in each band, and the first in each with its place."""

    counts: Counter[int] = field(default_factory=Counter)
    firsts: dict[int, tuple[str, float]] = field(default_factory=dict)

    def add(self, ratings: Floats, where: Callable[[int], str]) -> Self:
        """`where` gives the place of a row, for a message. NaN is no rating."""
        bands = np.where(np.isnan(ratings), -1, np.searchsorted(_BAND_TOPS, ratings))
        for band in range(_BEYOND + 1):
            if count := np.count_nonzero(rows := bands == band):
                self.counts[band] += int(count)
                first = int(rows.argmax())
                self.firsts.setdefault(band, (where(first), float(ratings[first])))
        return self

    def merge(self, later: Self) -> None:
        self.counts += later.counts
        self.firsts = later.firsts | self.firsts

    def check(self, meaning: Meaning) -> None:
        """Refuse a few ratings that would change the inferred scale, and so all the others."""
        if meaning.scale is None:
            self._refuse_strays()
            self._refuse_placeholders(meaning)

    def _above(self, band: int) -> int:
        return sum(count for each, count in self.counts.items() if each > band)

    def _refuse_strays(self) -> None:
        total = self.counts.total()
        is_binary = self.counts[_UP_TO_1] and self.counts[_ZERO] + self.counts[_NEGATIVE]
        for band in (_UP_TO_1, _UP_TO_5, _UP_TO_10)[0 if is_binary else 1 :]:
            if not (above := self._above(band)):
                return
            where, rating = self.firsts[max(self.counts)]
            top = _BAND_TOPS[band]
            is_alone = above == 1 and total >= FEWEST_TO_JUDGE and rating > 2 * top
            if is_alone or above <= total // _RARE:
                raise InputError(
                    f"{where}: the rating {rating:g} would change the scale of the "
                    f"{total - above:,} that are at most {top:g}. Correct it; or, if it is right, "
                    f"give {Option('scale', self._scale)}."
                )

    def _refuse_placeholders(self, meaning: Meaning) -> None:
        if not self._above(_UP_TO_1):
            return
        nearby = self._above(_ZERO) - self._above(_UP_TO_10 if self.counts[_BEYOND] else _UP_TO_1)
        is_spike = self.counts[_ZERO] >= 2 * nearby + 2 and meaning.unrated is None
        if self.counts[_NEGATIVE] or is_spike:
            band = _NEGATIVE if self.counts[_NEGATIVE] else _ZERO
            where, rating = self.firsts[band]
            scale = f"{rating:g}..{self._scale.partition('..')[2]}"
            raise InputError(
                f"Try {Option('unrated', f'{rating:g}')}. {where}: the rating {rating:g} stands "
                f"apart from the others, in {counted(self.counts[band], 'row')}, and may mean that "
                f"there is none. If it is the worst rating, give {Option('scale', scale)} instead."
            )

    @property
    def _scale(self) -> str:
        low = 0 if self.counts[_ZERO] or self.counts[_BEYOND] else 1
        return f"{low}..{100 if self.counts[_BEYOND] else 10 if self.counts[_UP_TO_10] else 5}"
