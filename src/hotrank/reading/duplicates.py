"""Rows of a counts table that share an id: parts to add up, or snapshots of a running total."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import polars.selectors as cs

from hotrank.arrays import Floats, Ints, Mask
from hotrank.errors import InputError, Option
from hotrank.log.ids import positions
from hotrank.reading.columns.vocabulary import Sense, senses_of, words_of
from hotrank.reading.profiles import ProfileTable, refuse_repeats
from hotrank.reading.rows import Batch, RowSource
from hotrank.wording import counted

_DATED = {Sense.TIME, Sense.PUBLISHED}


def one_row_each(
    rows: ProfileTable,
    counts: Floats,
    count_headers: Sequence[str],
    batches: Sequence[Batch],
    how: str | None,
) -> tuple[ProfileTable, Ints, Mask]:
    """A row for each item; and, for each of the given rows, its item and whether it counts."""
    if how not in (None, "sum", "last"):
        raise InputError(f"{Option('duplicates')}: {how!r} is not a choice. Choose sum or last.")
    size = len(rows.ids)
    if rows.ids.n_unique() == size:
        return rows, np.arange(size, dtype=np.int32), np.ones(size, bool)
    # In a table of snapshots, the date is that of the row.
    dates = rows.facts.get_column("created", default=pl.Series(np.zeros(size)))
    order = pl.DataFrame({"id": rows.ids, "date": dates, "total": counts.sum(axis=1)})
    order = order.with_row_index().sort("date", "index")
    if how is None:
        _refuse(rows.ids, order, batches)
    last = order.filter(pl.col("id").is_last_distinct())["index"].sort()
    summed = [*count_headers, "views", "answers", "answer_score"] if how == "sum" else []

    def merged(frame: pl.DataFrame, earliest: Sequence[str] = ()) -> pl.DataFrame:
        numeric = cs.numeric() & cs.by_name(summed, require_all=False)
        dated = cs.by_name(earliest, require_all=False)
        whole = frame.with_columns(numeric.sum().over(rows.ids), dated.min().over(rows.ids))
        return whole[last]

    attributes = merged(rows.attributes)
    facts = merged(rows.facts, ["created"]) if rows.facts.width else rows.facts
    profiles = replace(rows, ids=rows.ids.gather(last), attributes=attributes, facts=facts)
    return (
        profiles,
        positions(rows.ids, profiles.ids),
        np.isin(np.arange(size), last) | (how == "sum"),
    )


def _refuse(ids: pl.Series, order: pl.DataFrame, batches: Sequence[Batch]) -> None:
    """Running totals hardly ever fall by much from one row of an item to the next."""
    ratios = order.select((pl.col("total") + 1) / (pl.col("total").shift().over("id") + 1))["total"]
    is_running = (ratios < 0.9).sum() <= ratios.count() / 10
    try:
        refuse_repeats(
            ids,
            batches,
            f"If each row is a snapshot of running totals, {Option('duplicates', 'last')} keeps "
            f"the latest. If rows are parts of a total, {Option('duplicates', 'sum')} adds them "
            "up.",
        )
    except InputError as error:
        raise error.advising(Option("duplicates", "last" if is_running else "sum")) from None


def told_apart(table: RowSource, rows: ProfileTable) -> ProfileTable:
    """Number the items that share only a name, as two songs may: `Home` and `Home (2)`.

    If most names recur, the rows are rather an item's months or regions, and are left as they are.
    """
    names = rows.ids.n_unique()
    if names == len(rows.ids) or 2 * rows.ids.is_unique().sum() < names:
        return rows
    texts = rows.attributes.select(cs.string() | cs.matches("(?i)year"))
    # A date may differ between two snapshots of one item.
    dates = (h for h in texts.columns if any(senses_of(w) & _DATED for w in words_of(h)))
    if not (texts := texts.drop(list(dates))).width:
        return rows
    named = pl.DataFrame({"id": rows.ids, "what": texts.hash_rows()}).with_row_index()
    first = named.with_columns(pl.col("index").min().over("id", "what"))
    number = pl.col("index").rank("dense").over("id")
    numbered = pl.when(number > 1).then(pl.format("{} ({})", "id", number)).otherwise("id")
    ids = first.select(numbered).to_series().rename(rows.ids.name)
    if namesakes := ids.n_unique() - names:
        table.remarks["namesakes"] = f"{counted(namesakes, 'item')} with another's name numbered"
    return replace(rows, ids=ids, id_type=pl.String()) if namesakes else rows
