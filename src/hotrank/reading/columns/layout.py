"""Which column of an event log holds what, as judged from its first rows."""

import re
from dataclasses import dataclass
from typing import Self

from hotrank.errors import InputError
from hotrank.log.feedback import Feedback
from hotrank.log.meaning import declare
from hotrank.reading.cells import values as cells
from hotrank.reading.columns.roles import Naming, Roles, count_key, key
from hotrank.reading.counts import action_columns, exceeds_one, is_counts
from hotrank.reading.options import ReadOptions
from hotrank.reading.rows import Batch, RowSource
from hotrank.wording import listed

_ID = re.compile(r"(?:[ _-](?i:id)|[a-z]I[dD])$")


def opening(table: RowSource, naming: Naming, options: ReadOptions) -> tuple[Roles, Feedback]:
    """What both shapes start from: the declared actions, and roles with the item's taken."""
    feedback = declare(options.get("actions"), options.get("once"))
    roles = Roles(table.name, table.headers, naming, feedback.codes)
    roles.take_id()
    return roles, feedback


@dataclass(frozen=True, eq=False)
class EventLayout:
    roles: Roles
    feedback: Feedback
    flags: dict[str, str]  # the headers of 0/1 columns, by action
    others: list[str]  # the headers of columns that describe the item
    decimal_comma: bool

    @classmethod
    def of(cls, table: RowSource, naming: Naming, options: ReadOptions) -> Self | None:
        """The layout of an event log, or None if this is a counts table."""
        roles, feedback = opening(table, naming, options)
        sample = table.sample
        if is_counts(roles, feedback, sample):
            return None
        for role in ("viewer", "action", "rating", "time", "position", "round"):
            roles.take(role)
        flags = {} if "action" in roles.taken else action_columns(roles, feedback, sample)
        for action, header in list(flags.items()):
            # `views` that run above 1 are the item's total, and not this row's flag.
            if roles.keys[header] == count_key(action) and exceeds_one(sample, header):
                del flags[action]
            else:
                roles.take(action, [roles.keys[header]])
        others = [h for h in roles.keys if sample[h].count() or not h.startswith("_")]
        roles.take("created")
        left_over = [header for header in others if header in roles.keys]
        if left_over and not (flags or roles.taken.keys() & {"action", "rating"}):
            first = next((h for h in left_over if cells.truth(sample, h).count()), left_over[0])
            raise InputError(
                f"{table.name} has no action, rating or counts, and these columns were not "
                f"understood: {listed(left_over)}. Give one its role, as in "
                f"--columns rating={first} (or action=, ups=, net=), or skip each with --columns "
                f"_={first} to count every row as one approval."
            )
        _refuse_row_numbers(roles, sample)
        _refuse_multiples(roles, sample)
        return cls(roles, feedback, flags, others, sample.decimal_comma)


def _refuse_row_numbers(roles: Roles, sample: Batch) -> None:
    """An `id` that never repeats, beside another id that does, may be the table's own key."""
    item = roles.taken["item"]
    if key(item) != "id" or not roles.is_guessed(item) or sample[item].is_duplicated().any():
        return
    for header in roles.keys:
        if _ID.search(header) and sample[header].drop_nulls().is_duplicated().any():
            raise InputError(
                f"{roles.source}: {item!r} may number the rows, and {header!r} may be the item. "
                f"Say which it is, with --columns item={header} or item={item}."
            )


def _refuse_multiples(roles: Roles, sample: Batch) -> None:
    if (header := roles.find("count", ["count", "counts"])) and exceeds_one(sample, header):
        raise InputError(
            f"{roles.source}: a row of a log is one event, so {header!r} would be ignored. Give "
            f"a row per item and a column per action, or skip it with --columns _={header}."
        )
