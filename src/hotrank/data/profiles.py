"""Tables with a row for each item or viewer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from hotrank.arrays import Floats
from hotrank.data import cells
from hotrank.data.batch import Batch, Table, counted, quoted
from hotrank.data.codes import positions
from hotrank.data.columns import Roles
from hotrank.data.times import TimeColumn
from hotrank.errors import InputError

TOTALS = ("views", "answers", "answer_score", "updated", "position")


@dataclass(frozen=True, eq=False)
class Profiles:
    """What one table says of some ids. Each frame has a row per id, or no columns."""

    ids: pl.Series
    attributes: pl.DataFrame
    # Under their own names: `created`, `parent` and any of TOTALS.
    facts: pl.DataFrame = field(default_factory=pl.DataFrame)


def read_profiles(
    table: Table, batches: Sequence[Batch], roles: Roles, date_order: str | None, *, facts: bool
) -> Profiles:
    """Read a table whose id column has been taken from `roles`. All others are attributes."""
    id_header = roles.taken[roles.naming.id_roles[0]]
    kept = [
        h
        for h in table.headers
        if h != id_header and (h in roles.keys or h in roles.taken.values())
    ]
    ids = pl.concat([cells.required_ids(batch, id_header) for batch in batches])
    rows = pl.concat([batch.frame.select(kept) for batch in batches], how="vertical_relaxed")
    attributes = typed_attributes(rows, batches[0].decimal_comma).rename(
        roles.renamed, strict=False
    )
    return Profiles(
        ids, attributes, _facts(table, batches, roles, date_order) if facts else pl.DataFrame()
    )


def typed_attributes(rows: pl.DataFrame, decimal_comma: bool) -> pl.DataFrame:
    """Columns with their natural types, less those with neither a header nor a value."""
    used = (column for column in rows if column.count() or not column.name.startswith("_"))
    return pl.DataFrame([cells.typed(column, decimal_comma) for column in used])


def _facts(
    table: Table, batches: Sequence[Batch], roles: Roles, date_order: str | None
) -> pl.DataFrame:
    facts: dict[str, Floats | pl.Series] = {}
    for role in ("created", "updated"):
        if header := roles.taken.get(role) or roles.take(role):
            column = TimeColumn(table, header, date_order)
            facts[role] = np.concatenate([column.read(batch) for batch in batches])
    for role in ("views", "answers", "answer_score", "position"):
        header = roles.taken.get(role) or roles.take(role)
        if role == "position" and not header and _holds_numbers(batches, roles.find("rank")):
            header = roles.take("position", ["rank"])
        if header and (role != "position" or _holds_numbers(batches, header)):
            read = (
                cells.numbers(batch, header)
                if role == "position"
                else cells.whole_numbers(batch, header, signed=role == "answer_score")
                for batch in batches
            )
            facts[role] = np.concatenate(list(read))
    if header := roles.take("parent"):
        facts["parent"] = pl.concat([cells.ids(batch, header) for batch in batches])
    return pl.DataFrame(facts, nan_to_null=True)


def _holds_numbers(batches: Sequence[Batch], header: str | None) -> bool:
    """A position or a rank may also be a person's job."""
    return header is not None and cells.typed(batches[0][header], False).dtype.is_numeric()


def refuse_repeats(ids: pl.Series, batches: Sequence[Batch], cure: str) -> None:
    """Raise if an id has two rows. `ids` runs through all the batches."""
    if ids.n_unique() == len(ids):
        return
    again = int((~ids.is_first_distinct()).arg_true()[0])

    def where(row: int) -> str:
        for batch in batches:
            if row < len(batch):
                break
            row -= len(batch)
        return batch.where(row)

    first = where(ids.index_of(ids[again]) or 0)
    raise InputError(f"{where(again)}: {quoted(ids[again])} already has a row ({first}). {cure}")


def without_copies(table: Table, batches: Sequence[Batch]) -> list[Batch]:
    """An item listed twice in just the same way is listed once."""
    distinct = [
        batch.filter(batch.frame.is_duplicated().not_() | _is_first(batch)) for batch in batches
    ]
    if copies := sum(map(len, batches)) - sum(map(len, distinct)):
        table.remarks["copies"] = f"{counted(copies, 'repeated row')} passed over"
    return distinct


def _is_first(batch: Batch) -> pl.Series:
    return batch.frame.to_struct().is_first_distinct()


def merged(ids: pl.Series, parts: Sequence[tuple[pl.Series, pl.DataFrame]]) -> pl.DataFrame:
    """A row for each of `ids` from frames keyed by their own ids. The first value given stands."""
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


def without_facts(profiles: Profiles, *names: str) -> Profiles:
    return replace(profiles, facts=profiles.facts.drop(names, strict=False))
