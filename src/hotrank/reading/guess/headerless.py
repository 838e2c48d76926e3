"""A file with no header: telling that it has none, and what its columns may be."""

import re
from collections.abc import Collection, Iterable, Sequence

from hotrank.reading.columns.roles import SKIP
from hotrank.reading.columns.spellings import SPELLINGS, key
from hotrank.reading.guess import suitors
from hotrank.reading.guess.survey import Column

_FIGURES = r"-?[\d.]+_*|\d{1,4}[-/]\d\d?[-/]\d.*"
# Amazon's product codes, and titles of more than one word.
_ITEM_LIKE = r"^(B[0-9A-Z]{9}|\d{9}[\dX])$|\w \w"


def lacks_header(columns: Sequence[Column]) -> bool:
    """Whether the first row is like the rest: numbers, dates, or values that recur."""
    recurring = [column for column in columns if column.header in column.texts]
    others = [column for column in columns if column not in recurring]
    if any(key(column.header) in SPELLINGS["item"] for column in others):
        return False
    has_figures = any(re.fullmatch(_FIGURES, column.header) for column in columns)
    is_named = any(suitors.standing(c) is not None and len(c.words) < 3 for c in others)
    return not others or (has_figures and (bool(recurring) or not is_named))


def names_by_values(columns: Sequence[Column], actions: Collection[str]) -> list[str]:
    """A role for each column, or _. By custom the viewer comes before the item."""
    roles: dict[Column, str] = {}

    def first(role: str, found: Iterable[Column]) -> None:
        if column := next((c for c in found if c not in roles), None):
            roles[column] = role

    later = [column for column in columns[1:] if column.distinct > 1]
    first("time", (c for c in reversed(columns) if c.is_time and (c in later or not c.is_numeric)))
    first("action", (c for c in later if not c.is_numeric and suitors.holds_actions(c, actions)))
    ids = [c for c in columns if c not in roles and c.is_complete and not c.is_prose]
    ids = [c for c in ids if not c.is_numeric or (c.has_step(1) and c in columns[:2])]
    means = [c for c in later if c.is_within(0, 10) and not c.has_step(0.5)]
    if means and not (columns[0].is_numeric or columns[0].repeats):  # a row for each item
        first("item", columns)
        first("mean", means)
        first("votes", (c for c in later if c.is_count and not (c.is_year or c.is_serial)))
        if "votes" in roles.values():
            return [roles.get(column, SKIP) for column in columns]
        roles = {column: role for column, role in roles.items() if role not in ("item", "mean")}
    # Of a song and its singer, the song has more values.
    likely = sorted((c for c in ids if c.mostly(_ITEM_LIKE, 0.5)), key=lambda c: -c.distinct)
    first("item", [c for c in likely if not c.is_numeric] + ids[1:2] + ids)
    first("viewer", ids)
    if "action" not in roles.values():
        first("rating", (column for column in later if column.is_within(-1, 10)))
        if "rating" not in roles.values():
            first("weight", (column for column in later if column.is_count))
    return [roles.get(column, SKIP) for column in columns]
