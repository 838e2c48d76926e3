"""A column of ratings, or of mean ratings."""

import numpy as np
import polars as pl

from hotrank.arrays import Floats
from hotrank.log.meaning import Meaning
from hotrank.log.ratings import RatingBands
from hotrank.reading.cells import values as cells
from hotrank.reading.cells.values import TRUTHS
from hotrank.reading.rows import Batch

# Ratings in words, on the scale 0..1.
VERDICTS = {
    **TRUTHS,
    **dict.fromkeys(("positive", "recommended", "good", "fresh", "liked"), "1"),
    **dict.fromkeys(("neutral", "mixed"), "0.5"),
    **dict.fromkeys(("negative", "not recommended", "bad", "rotten", "disliked"), "0"),
}


def read_ratings(batch: Batch, header: str, meaning: Meaning, bands: RatingBands) -> Floats:
    """Ratings, with NaN where there is none. `bands` is told of them, to judge the scale by."""
    is_worded = str(batch[header].first(ignore_nulls=True)).lower() in VERDICTS
    ratings = _verdicts(batch, header) if is_worded else cells.numbers(batch, header)
    if meaning.unrated is not None:
        ratings = np.where(ratings == meaning.unrated, np.nan, ratings)
    outside, complaint = meaning.outside_scale(ratings)
    batch.refuse(outside, header, complaint)
    bands.add(ratings, lambda row: f"{batch.where(row)}, column {header!r}")
    return ratings


def _verdicts(batch: Batch, header: str) -> Floats:
    words = cells.as_text(batch, header).str.to_lowercase()
    ratings = words.replace_strict(VERDICTS, default=None).cast(pl.Float64)
    complaint = "is not a verdict such as yes or no, as the first rating is. Correct it."
    batch.refuse(ratings.is_null() & ~cells.is_blank(words), header, complaint)
    return ratings.to_numpy()
