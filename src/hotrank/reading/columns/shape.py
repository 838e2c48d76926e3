"""Whether a file is an event log or a table of counts, as judged from its first rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from hotrank.errors import InputError
from hotrank.log.feedback import Feedback
from hotrank.log.ids import plain_numbers, small_numbers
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
from hotrank.reading.guess.roles import guess_roles
from hotrank.reading.guess.survey import SURVEYED_ROWS
from hotrank.reading.rows import Batch, RowSource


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

    def is_flag(self, header: str) -> bool:
        try:
            cells.flags(self.sample, header)
        except InputError:
            return False
        return True

    def exceeds_one(self, header: str) -> bool:
        return (cells.truth(self.sample, header) > 1).any()


def roles_of(table: RowSource, naming: Naming, meaning: Meaning) -> Roles:
    """Start assigning the main table's columns, with the item's id first."""
    roles = Roles(table.name, table.headers, naming, meaning.feedback.codes)
    guess_roles(roles, table.sample, meaning.feedback)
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
    title: str | None
    # One row with no item is a slip. Several are of another kind: searches, say, among clicks.
    has_other_rows: bool
    # The columns with a role that start as plain integers, which are quickest parsed as such.
    integers: frozenset[str]

    def type_of(self, role: str) -> pl.DataType:
        return self.types.get(self.roles.taken.get(role, ""), pl.String())

    def is_title(self, header: str) -> bool:
        return self.roles.renamed.get(header, header) == self.title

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
        title = _title(roles, others, sample)
        return cls(
            roles,
            meaning,
            flags,
            others,
            sample.decimal_comma,
            sample.frame.schema,
            title,
            sample[roles.taken["item"]].null_count() > 2,
            _integers(roles, flags.values(), sample),
        )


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
    if not has_votes(actions.keys() - {"comment"}, feedback) and (
        roles.find("net") or "comment" not in actions
    ):
        return not (rating or (viewer and not distinct)) and roles.find("net") is not None
    large = any(map(contents.exceeds_one, actions.values()))
    if all(roles.keys[header] == key(action) for action, header in actions.items()):
        return large and distinct and not viewer
    # Plurals are counts, unless something says that rows are events. A viewer may be an author.
    if viewer or rating:
        return large and distinct
    return large or distinct or not (roles.find("time") or roles.find("position"))


def _integers(roles: Roles, flags: Iterable[str], sample: Batch) -> frozenset[str]:
    rows, taken = sample.frame.head(SURVEYED_ROWS), roles.taken
    ids = [taken[role] for role in ("item", "viewer") if role in taken]
    amounts = [taken[r] for r in ("rating", "weight", "position", "round", "time") if r in taken]
    return frozenset(
        [header for header in ids if small_numbers(rows[header]) is not None]
        + [header for header in (*amounts, *flags) if plain_numbers(rows[header]) is not None]
    )


def _title(roles: Roles, headers: list[str], sample: Batch) -> str | None:
    """The item's title, which may have been edited. One that is new in most rows is a review's."""
    rows, item = sample.frame.head(SURVEYED_ROWS), roles.taken["item"]
    names = {roles.renamed.get(header, header): header for header in headers}
    while title := title_column(names):
        if rows.select(item, names.pop(title)).n_unique() <= 2 * rows[item].n_unique() + 10:
            break
    return title
