"""Dictionary encoding: text ids as small integer codes, and translation between such codes."""

from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hotrank.arrays import Ints
from hotrank.log.approvals import distinct
from hotrank.log.events import ANONYMOUS

Scalar = TypeVar("Scalar", bound=np.generic)
_FEW_TEXTS, _FIRST_LOOK = 8, 10_000
# Ids that are whole numbers below this index a table of their codes.
_SMALL = 10**7


class Codebook:
    """Gives each distinct text an integer code, which it keeps from one batch to the next."""

    def __init__(self) -> None:
        # Polars forgets the categories once no series has them.
        self._anchor = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
        self._size = 0
        self._by_number = np.empty(0, np.int32)

    def encode(self, ids: pl.Series) -> Ints:
        """The code of each id; a blank is ANONYMOUS. An integer stands for its digits."""
        if (numbers := small_numbers(ids)) is None:
            return self._hashed(ids)
        # Ids are often small numbers, and indexing by those is several times as fast as hashing.
        self._by_number = grown(self._by_number, int(numbers.max()) + 1, -1)
        codes = self._by_number.take(numbers)
        if len(new := np.flatnonzero(codes < 0)):
            unknown = numbers.take(new)
            first_met = distinct(unknown)
            self._by_number[first_met] = self._hashed(pl.Series(first_met))
            codes[new] = self._by_number.take(unknown)
        return codes

    def encode_few(self, texts: pl.Series) -> Ints:
        """Encode a column of few distinct texts. To compare with each is quicker than to hash."""
        if not self._size:
            self._hashed(texts.head(_FIRST_LOOK))
        if self._size > _FEW_TEXTS or texts.has_nulls():
            return self._hashed(texts)
        places = np.zeros(len(texts), np.uint8)
        for place, text in enumerate(self.texts, 1):
            places += (texts == text).to_numpy().view(np.uint8) * np.uint8(place)
        return places - np.uint8(1) if places.all() else self._hashed(texts)

    def _hashed(self, ids: pl.Series) -> Ints:
        codes = ids.cast(pl.String).cast(self._anchor.dtype).to_physical().reinterpret(signed=True)
        found: Ints = (codes.fill_null(ANONYMOUS) if codes.has_nulls() else codes).to_numpy()
        self._size = max(self._size, int(found.max(initial=ANONYMOUS)) + 1)
        return found

    @property
    def texts(self) -> pl.Series:
        """The texts met so far, by code."""
        codes = pl.int_range(self._size, dtype=pl.UInt32, eager=True)
        return codes.cat.to(self._anchor.dtype).cast(pl.String)


def plain_numbers(cells: pl.Series) -> Ints | None:
    """The cells as whole numbers, if each is its number's one plain spelling: not 007, nor +7."""
    if cells.is_empty() or cells.has_nulls():
        return None
    if not cells.dtype.is_integer():
        if cells.dtype != pl.String or not cells[0].isdigit():
            return None
        # Text that starts with a zero, a sign or a space sorts before "1".
        if (cells.filter(cells < "1") != "0").any():
            return None
    if (whole := cells.cast(pl.Int64, strict=False)).has_nulls():
        return None
    numbers: Ints = whole.to_numpy()
    return numbers if numbers.min() >= 0 else None


def small_numbers(ids: pl.Series) -> Ints | None:
    """The ids as numbers, if they are plain and small enough to index a table."""
    numbers = plain_numbers(ids)
    return None if numbers is None or numbers.max() >= _SMALL else numbers


def fingerprinted(texts: pl.Series) -> Ints:
    """Hash each text to 64 bits, to tell texts apart without keeping them. Blank is ANONYMOUS."""
    bits = texts.cast(pl.String).hash().to_numpy().view(np.int64)
    return np.where(texts.is_null().to_numpy(), ANONYMOUS, bits) if texts.has_nulls() else bits


def grown(values: NDArray[Scalar], size: int, fill: float) -> NDArray[Scalar]:
    """Pad an array with `fill` to at least `size`, with room to spare so that it seldom grows."""
    if size <= len(values):
        return values
    return np.pad(values, (0, size + size // 4 - len(values)), constant_values=fill)


def sorted_ids(*groups: pl.Series) -> pl.Series:
    """Every id once, in code-point order."""
    nothing = pl.Series("id", dtype=pl.String)
    return pl.concat([nothing, *groups]).drop_nulls().unique().sort()


def positions(texts: pl.Series, ids: pl.Series) -> Ints:
    """Where each text is among `ids`, or -1."""
    known = ids.to_frame("id").with_row_index()
    found = texts.to_frame("id").join(known, on="id", how="left", maintain_order="left")
    return found["index"].cast(pl.Int32).fill_null(-1).to_numpy()


def translation(texts: pl.Series, ids: pl.Series) -> Ints:
    """Build a lookup from codes into `texts` to codes into `ids`. ANONYMOUS maps to itself."""
    return np.append(positions(texts, ids), np.int32(ANONYMOUS))


def in_type(ids: pl.Series, kind: pl.DataType) -> pl.Series:
    """Ids as the user's table held them. They stay text if some cannot have that type."""
    if kind in (pl.Date, pl.Datetime):
        typed = ids.str.to_datetime(strict=False).cast(kind)
    else:
        typed = ids.cast(kind, strict=False) if kind.is_numeric() else ids
    return typed if typed.count() == ids.count() and typed.n_unique() == ids.n_unique() else ids
