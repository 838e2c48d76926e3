"""Text as small integers."""

import numpy as np
import polars as pl

from hotrank.arrays import Ints
from hotrank.data.events import ANONYMOUS


class Codebook:
    """Numbers texts as they are met. A text keeps its code from one batch to the next."""

    def __init__(self) -> None:
        self._categories = pl.Categories.random()
        # Polars forgets the categories once no series has them.
        self._anchor = pl.Series(dtype=pl.Categorical(self._categories))

    def encode(self, texts: pl.Series) -> Ints:
        """The code of each text; a blank is ANONYMOUS."""
        codes = texts.cast(self._anchor.dtype).to_physical().reinterpret(signed=True)
        return codes.fill_null(ANONYMOUS).to_numpy()

    @property
    def texts(self) -> pl.Series:
        """The texts met so far, by code."""
        return self._categories.to_series()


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
    """An array to index with codes into `texts` for codes into `ids`. ANONYMOUS stays so."""
    return np.append(positions(texts, ids), np.int32(ANONYMOUS))
