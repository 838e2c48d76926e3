"""Whether a file is an event log or a table of counts, as judged from its first rows."""

import re
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from hotrank.errors import InputError
from hotrank.log.feedback import Feedback
from hotrank.log.meaning import Meaning
from hotrank.options import ReadOptions
from hotrank.reading.cells import values as cells
from hotrank.reading.cells.values import TRUTHS
from hotrank.reading.columns.layout import (
    Contents,
    action_columns,
    event_columns,
    fact_columns,
    has_means,
    has_votes,
    star_columns,
    title_column,
)
from hotrank.reading.columns.roles import Naming, Roles
from hotrank.reading.columns.spellings import key
from hotrank.reading.rows import Batch, RowSource
from hotrank.wording import listed

_ID = re.compile(r"(?:[ _-](?i:id)|[a-z]I[dD])$")


@dataclass(frozen=True)
class SampledContents(Contents):
    """Answers questions about columns from a table's first batch of rows."""

    sample: Batch

    def has_numbers(self, header: str) -> bool:
        return cells.truth(self.sample, header).count() > 0

    def is_numeric(self, header: str) -> bool:
        return cells.typed(self.sample[header], False).dtype.is_numeric()

    def is_yes_or_no(self, header: str) -> bool:
        first = self.sample[header].drop_nulls().head(1).to_list()
        return bool(first) and str(first[0]).lower() in TRUTHS

    def exceeds_one(self, header: str) -> bool:
        return (cells.truth(self.sample, header) > 1).any()


def roles_of(table: RowSource, naming: Naming, meaning: Meaning) -> Roles:
    """Start assigning the main table's columns, with the item's id first."""
    roles = Roles(table.name, table.headers, naming, meaning.feedback.codes)
    roles.take_id()
    return roles


@dataclass(frozen=True, eq=False)
class EventLayout:
    """Which column of an event log holds what: enough to read any part of it independently."""

    roles: Roles
    meaning: Meaning
    flags: dict[str, str]  # the headers of 0/1 columns, by action
    others: list[str]  # the headers of columns that describe the item
    decimal_comma: bool
    types: pl.Schema

    def type_of(self, role: str) -> pl.DataType:
        return self.types.get(self.roles.taken.get(role, ""), pl.String())

    @property
    def title(self) -> str | None:
        return title_column([self.roles.renamed.get(header, header) for header in self.others])

    def per_viewer(self) -> Self:
        """This layout, with a viewer's repeats counting once. Weights say that amounts matter."""
        if "viewer" not in self.roles.taken or "weight" in self.roles.taken:
            return self
        return replace(self, meaning=self.meaning.once_each())

    @classmethod
    def of(cls, table: RowSource, naming: Naming, options: ReadOptions) -> Self | None:
        """The layout of an event log, or None if this is a counts table."""
        meaning = Meaning.parse(options)
        roles, sample = roles_of(table, naming, meaning), table.sample
        contents = SampledContents(sample)
        if _is_counts(roles, meaning.feedback, contents):
            return None
        flags = event_columns(roles, meaning.feedback, contents)
        others = [h for h in roles.keys if sample[h].count() or not h.startswith("_")]
        fact_columns(roles, contents, ["created"])
        left_over = [header for header in others if header in roles.keys]
        if left_over and not (flags or roles.taken.keys() & {"action", "rating"}):
            first = next(filter(contents.has_numbers, left_over), left_over[0])
            raise InputError(
                f"{table.name} has no action, rating or counts, and these columns were not "
                f"understood: {listed(left_over)}. Give one its role, as in "
                f"{naming.option(f'rating={first}')} (or action=, ups=, net=), or skip each with "
                f"{naming.option(f'_={first}')} to count every row as one approval."
            )
        _refuse_row_numbers(roles, sample)
        if (header := roles.find("count", ["count", "counts"])) and contents.exceeds_one(header):
            raise InputError(
                f"{roles.source}: a row of a log is one event, so {header!r} would be ignored. "
                "Give a row per item and a column per action, or skip it with "
                f"{naming.option(f'_={header}')}."
            )
        return cls(roles, meaning, flags, others, sample.decimal_comma, sample.frame.schema)


def _is_counts(roles: Roles, feedback: Feedback, contents: SampledContents) -> bool:
    """Guess whether a table has a row per item, from its headers and its first rows."""
    viewer, rating = roles.find("viewer"), roles.find("rating")
    if roles.find("action") or (viewer and rating):
        return False
    if star_columns(roles) or has_means(roles):
        return True
    actions = action_columns(roles, feedback, contents)
    items = contents.sample[roles.taken["item"]]
    distinct = items.n_unique() == len(items)
    if not has_votes(actions, feedback):
        return distinct and not rating and roles.find("net") is not None
    large = any(map(contents.exceeds_one, actions.values()))
    if all(roles.keys[header] == key(action) for action, header in actions.items()):
        return large and distinct and not viewer
    # Plurals are counts, unless something says that rows are events. A viewer may be an author.
    if viewer or rating:
        return large and distinct
    return large or distinct or not (roles.find("time") or roles.find("position"))


def _refuse_row_numbers(roles: Roles, sample: Batch) -> None:
    """Refuse to guess when `id` never repeats and another id does: it may number the rows."""
    item = roles.taken["item"]
    if key(item) != "id" or not roles.is_guessed(item) or sample[item].is_duplicated().any():
        return
    for header in roles.keys:
        if _ID.search(header) and sample[header].drop_nulls().is_duplicated().any():
            raise InputError(
                f"{roles.source}: {item!r} may number the rows, and {header!r} may be the item. "
                f"Say which it is, with {roles.naming.option(f'item={header}')} or item={item}."
            )
