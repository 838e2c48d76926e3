"""A column of ratings, or of mean ratings."""

import numpy as np
import polars as pl

from hotrank.arrays import Floats
from hotrank.log.meaning import Meaning
from hotrank.log.ratings import RatingBands
from hotrank.reading.cells import values as cells
from hotrank.reading.cells.values import TRUTHS
from hotrank.reading.rows import Batch


def read_ratings(batch: Batch, header: str, meaning: Meaning, bands: RatingBands) -> Floats:
    """Ratings, with NaN where there is none. `bands` is told of them, to judge the scale by."""
    first = batch[header].drop_nulls().head(1).cast(pl.String).str.to_lowercase()
    if first.is_in(list(TRUTHS)).any():  # recommended or not
        ratings = np.where(batch[header].is_null(), np.nan, cells.flags(batch, header))
    else:
        ratings = cells.numbers(batch, header)
    if meaning.unrated is not None:
        ratings = np.where(ratings == meaning.unrated, np.nan, ratings)
    outside, complaint = meaning.outside_scale(ratings)
    batch.refuse(outside, header, complaint)
    bands.add(ratings, lambda row: f"{batch.where(row)}, column {header!r}")
    return ratings
