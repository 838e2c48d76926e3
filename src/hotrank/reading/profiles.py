"""Tables with a row for each item or viewer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from hotrank.arrays import Floats
from hotrank.errors import InputError
from hotrank.lists.order import LAST_PIN
from hotrank.lists.tags import SEPARATOR, tag_lists
from hotrank.log.ids import positions
from hotrank.reading.cells import values as cells
from hotrank.reading.cells.times import TimeColumn
from hotrank.reading.columns.layout import deleted_column, fact_columns, may_be_tags
from hotrank.reading.columns.roles import Roles
from hotrank.reading.columns.shape import SampledContents
from hotrank.reading.rows import Batch, RowSource
from hotrank.wording import counted, listed, quoted


@dataclass(frozen=True, eq=False)
class ProfileTable:
    """The attributes and facts that one table gives. Each frame has a row per id, or no columns."""

    ids: pl.Series
    attributes: pl.DataFrame
    facts: pl.DataFrame = field(default_factory=pl.DataFrame)  # any of ITEM_FACTS, by those names
    id_type: pl.DataType = field(default_factory=pl.String)


def read_profiles(
    table: RowSource,
    batches: Sequence[Batch],
    roles: Roles,
    date_order: str | None,
    facts: Sequence[str],
    count_headers: Sequence[str] = (),
) -> ProfileTable:
    """Read a table whose id column has been taken from `roles`. All others are attributes."""
    id_header = roles.taken[roles.naming.id_roles[0]]
    ids = pl.concat([cells.required_ids(batch, id_header) for batch in batches])
    found = {
        role: _fact(role, header, batches, TimeColumn(table, header, date_order))
        for role, header in fact_columns(roles, SampledContents(batches[0]), facts).items()
    }
    if "hidden" in found and (deleted := deleted_column(roles, SampledContents(batches[0]))):
        found["hidden"] |= _fact("hidden", deleted, batches, TimeColumn(table, deleted, None))
        table.remarks["deleted"] = f"items with {deleted} set are hidden too"
    kept = {*roles.keys, *roles.taken.values()} - {id_header}
    headers = [header for header in table.headers if header in kept]
    rows = pl.concat([batch.frame.select(headers) for batch in batches], how="vertical_relaxed")
    # A count is known to be whole, which settles what 1.200 means.
    counts = [_count(batches, name) for name in count_headers]
    attributes = typed_attributes(rows.with_columns(counts), batches[0].decimal_comma)
    attributes = attributes.rename(roles.renamed, strict=False)
    return ProfileTable(ids, attributes, pl.DataFrame(found), batches[0][id_header].dtype)


def typed_attributes(rows: pl.DataFrame, decimal_comma: bool) -> pl.DataFrame:
    """Infer each column's type, and drop those with neither a header nor a value."""
    used = (column for column in rows if column.count() or not column.name.startswith("_"))
    return pl.DataFrame([cells.typed(column, decimal_comma) for column in used])


def _fact(role: str, header: str, batches: Sequence[Batch], times: TimeColumn) -> pl.Series:
    """Read the column of one of ITEM_FACTS, in the type that its role calls for."""
    if role == "parent":
        return pl.concat([cells.ids(batch, header) for batch in batches])
    if role == "hidden":
        cure = "It says which items to leave out of lists. Correct it, or skip the column."
        return pl.Series(np.concatenate([cells.flags(each, header, cure) for each in batches]))
    if role in ("created", "updated"):
        return _concat([times.read(batch) for batch in batches])
    if role == "position":
        return _concat([cells.numbers(batch, header) for batch in batches])
    signed = role == "answer_score"
    return _concat([cells.whole_numbers(batch, header, signed=signed) for batch in batches])


def pin_of(cell: object) -> int:
    """The place that a `pinned` cell gives, or 0 for none. True is 1.

    >>> [pin_of(each) for each in (2, "2.0", True, "yes", None, "", 0, "false")]
    [2, 2, 1, 1, 0, 0, 0, 0]
    """
    word = str(cell).strip().lower()
    digits = "0" if word in ("", *cells.BLANKS) else cells.TRUTHS.get(word, word.removesuffix(".0"))
    if not (digits.isdecimal() and len(digits) < 10 and int(digits) <= LAST_PIN):
        raise InputError(
            f"pinned is {quoted(cell)}. Give a place from 1 to {LAST_PIN:,}, or leave it blank."
        )
    return int(digits)


def _count(batches: Sequence[Batch], header: str) -> pl.Series:
    values = _concat([cells.quantities(batch, header) for batch in batches]).alias(header)
    return values.cast(pl.Int64) if (values % 1 == 0).all() else values


def _concat(runs: Sequence[Floats]) -> pl.Series:
    return pl.Series(np.concatenate(runs), nan_to_null=True)


def refuse_repeats(ids: pl.Series, batches: Sequence[Batch], cure: str) -> None:
    """Raise if an id has two rows. `ids` runs through all the batches."""
    if ids.n_unique() == len(ids):
        return
    again = int((~ids.is_first_distinct()).arg_true()[0])

    def find(row: int) -> tuple[str, pl.DataFrame]:
        for batch in batches:
            if row < len(batch):
                break
            row -= len(batch)
        return batch.where(row), batch.frame[row]

    (first, one), (second, other) = find(ids.index_of(ids[again]) or 0), find(again)
    differing = [cell.name for cell in one if not cell.equals(other[cell.name])]
    raise InputError(
        f"{second}: {quoted(ids[again])} already has a row ({first}). {cure}"
        + f" These two differ in {listed(differing, 6)}." * bool(differing)
    )


def without_copies(table: RowSource, batches: list[Batch], id_header: str) -> list[Batch]:
    """Drop the rows that repeat an earlier row of their file exactly."""
    if all(batch[id_header].n_unique() == len(batch) for batch in batches):
        return batches
    distinct = [batch.filter(batch.frame.to_struct().is_first_distinct()) for batch in batches]
    if copies := sum(map(len, batches)) - sum(map(len, distinct)):
        table.remarks["copies"] = f"{counted(copies, 'repeated row')} passed over"
    return distinct


def with_tags_joined(
    table: RowSource, batches: list[Batch], roles: Roles, id_header: str, *, any_text: bool
) -> list[Batch]:
    """Make one row of an item's rows, if they differ only in a column of tags.

    With `any_text`, that may be any text that is not a title or a fact. Otherwise its header or
    the user must say so, as rows of counts may be parts of a total.
    """
    if all(batch[id_header].n_unique() == len(batch) for batch in batches):
        return batches
    rows = pl.concat([batch.frame for batch in batches], how="vertical_relaxed")
    items = rows[id_header].n_unique()
    others = (h for h in rows.columns if h != id_header)
    header, *more = [h for h in others if rows.select(id_header, h).n_unique() > items] or [""]
    if more or header not in roles.keys:
        return batches
    is_text = any_text and cells.typed(rows[header], False).dtype == pl.String
    if not may_be_tags(roles, header, is_text=is_text):
        return batches
    rows = rows.with_columns(tag_lists(rows[header]).list.join(SEPARATOR))
    joined = rows.select(pl.col(header).str.join(SEPARATOR).over(id_header).replace("", None))
    firsts, column = rows[id_header].is_first_distinct(), joined.to_series().alias(header)
    table.remarks["tags"] = f"an item's rows joined, with {header} as its tags"
    ends = np.cumsum([len(batch) for batch in batches])
    spans = (slice(end - len(batch), end) for batch, end in zip(batches, ends, strict=True))
    return [
        replace(batch, frame=batch.frame.with_columns(column[span])).filter(firsts[span])
        for batch, span in zip(batches, spans, strict=True)
    ]


def merged(ids: pl.Series, parts: Sequence[tuple[pl.Series, pl.DataFrame]]) -> pl.DataFrame:
    """Join frames, each keyed by its own ids, into a row per id. The first value given wins."""
    columns: dict[str, pl.Series] = {}
    for own, frame in parts:
        if not frame.width:
            continue
        rows = pl.Series(positions(ids, own)).replace(-1, None)
        for column in frame:
            values = column.gather(rows)
            if (earlier := columns.get(column.name)) is not None:
                values = pl.select(pl.coalesce(earlier, values)).to_series()
            columns[column.name] = values
    return pl.DataFrame(columns)
