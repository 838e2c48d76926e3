"""Counts tables: a row per item, and a column per action or star."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from hotrank.arrays import Floats
from hotrank.errors import InputError, Option
from hotrank.log.events import Events
from hotrank.log.meaning import Meaning
from hotrank.options import ReadOptions
from hotrank.reading.assemble import MainTable, describe
from hotrank.reading.cells import values as cells
from hotrank.reading.columns.layout import ITEM_FACTS, CountColumn, count_columns
from hotrank.reading.columns.roles import Naming
from hotrank.reading.columns.shape import SampledContents, roles_of
from hotrank.reading.profiles import read_profiles, refuse_repeats, whole_numbers
from hotrank.reading.rows import Batch, RowSource
from hotrank.wording import counted


def read_counts(table: RowSource, naming: Naming, options: ReadOptions) -> MainTable:
    """Read a counts table as one event per item and count column. An item's code is its row."""
    meaning = Meaning.parse(options)
    roles, batches = roles_of(table, naming, meaning), table.whole()
    columns = count_columns(roles, meaning.feedback, SampledContents(batches[0]))
    _check_stars(table.name, np.array([c.rating for c in columns if c.rating is not None]), meaning)
    counts = [_counts(table, batches, column) for column in columns]
    ratings = np.full((len(counts[0]), len(columns)), np.nan)
    for rated, column, count in zip(ratings.T, columns, counts, strict=True):
        rated[:] = _means(batches, column.mean, count, meaning) if column.mean else column.rating
    headers = list(dict.fromkeys(column.header for column in columns))
    profiles = read_profiles(table, batches, roles, options.get("date_order"), ITEM_FACTS, headers)
    refuse_repeats(profiles.ids, batches, "A table of counts has one for each item: add them up.")

    means_only = "mean" in roles.taken
    feedback = meaning.observed((column.action for column in columns), ratings, means=means_only)
    codes = np.array([feedback.codes[column.action] for column in columns], np.uint8)
    count = np.column_stack(counts).ravel()
    events = Events(
        item=np.repeat(np.arange(len(ratings), dtype=np.int32), len(columns)),
        action=np.tile(codes, len(ratings)),
        rating=ratings.ravel() if feedback.scale else None,
        count=count,
    )
    note = describe(table, "a counts table", roles, [counted(len(ratings), "row")], feedback.scale)
    return MainTable(events[count > 0], feedback, profiles, note, means_only=means_only)


def _counts(table: RowSource, batches: Sequence[Batch], column: CountColumn) -> Floats:
    header = column.header
    values = whole_numbers(batches, header, signed=column.sign != 0)
    if blanks := values.null_count():
        table.remarks[f"blanks {header}"] = f"{counted(blanks, 'blank')} in {header} read as 0"
    return (values.fill_null(0.0) * (column.sign or 1)).clip(0.0).to_numpy()


def _check_stars(source: str, levels: Floats, meaning: Meaning) -> None:
    """Refuse star columns that are off the scale, or that skip a level."""
    outside, complaint = meaning.outside_scale(levels)
    if outside.any():
        raise InputError(f"{source}: the column for {levels[outside][0]:g} stars {complaint}")
    gaps = np.diff(levels)
    if len(gaps) and gaps.min() < gaps.max():
        missing = levels[gaps.argmax()] + gaps.min()
        raise InputError(
            f"{source} counts stars, but has no column for {missing:g}. "
            f"Add one, or name it with {Option('columns', f'{missing:g}=HEADER')}."
        )


def _means(batches: Sequence[Batch], header: str, votes: Floats, meaning: Meaning) -> Floats:
    """Read each row's mean rating, skipping rows with no votes, where it is often 0 or #DIV/0!."""
    means = []
    bounds = np.cumsum([len(batch) for batch in batches[:-1]], dtype=int)
    for batch, voted in zip(batches, np.split(votes > 0, bounds), strict=True):
        mean = np.full(len(batch), np.nan)
        mean[voted] = cells.numbers(batch.filter(pl.Series(voted)), header)
        missing = voted & np.isnan(mean)
        batch.refuse(missing, header, "is no mean, and the row has votes. Fill it in.")
        outside, complaint = meaning.outside_scale(mean)
        batch.refuse(outside, header, complaint)
        means.append(mean)
    return np.concatenate(means)
