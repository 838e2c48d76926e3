"""A file with no header: telling that it has none, and what its columns may be."""

import re
from collections.abc import Collection, Iterable, Sequence

from hotrank.reading.columns.roles import SKIP
from hotrank.reading.columns.spellings import SPELLINGS, key
from hotrank.reading.guess import suitors
from hotrank.reading.guess.survey import Column

# Amazon's product codes, and titles of more than one word.
_ITEM_LIKE = r"^(B[0-9A-Z]{9}|\d{9}[\dX])$|\w \w"


def lacks_header(columns: Sequence[Column]) -> bool:
    """Whether the first row is like the rest: numbers above numbers, or a value that recurs."""
    if any(key(c.header) in SPELLINGS["item"] for c in columns if c.header not in c.texts):
        return False
    numbers = [c for c in columns if re.fullmatch(r"-?[\d.]+_*", c.header)]
    recurring = [c for c in columns if c.header in c.texts]
    is_named = any(
        suitors.standing(c) is not None and c not in recurring and len(c.words) < 3 for c in columns
    )
    return len(recurring) == len(columns) or (bool(numbers) and (bool(recurring) or not is_named))


def names_by_values(columns: Sequence[Column], actions: Collection[str]) -> list[str]:
    """A role for each column, or _. By custom the viewer comes before the item."""
    roles: dict[Column, str] = {}

    def first(role: str, found: Iterable[Column]) -> None:
        if column := next((c for c in found if c not in roles), None):
            roles[column] = role

    later = [c for c in columns[1:] if c.distinct > 1]
    first(
        "time",
        (c for c in reversed(columns) if c.is_time and (c is not columns[0] or not c.is_numeric)),
    )
    first("action", (c for c in later if not c.is_numeric and suitors.holds_actions(c, actions)))
    ids = [
        c
        for c in columns
        if c not in roles and not c.is_prose and (c.has_step(1) or not c.is_numeric)
    ]
    ids = [c for c in ids if c is columns[0] or not c.is_within(-1, 10)][:2]
    first("item", [c for c in ids if not c.is_numeric and c.mostly(_ITEM_LIKE, 0.5)] + ids[::-1])
    first("viewer", ids)
    if "action" not in roles.values():
        first("rating", (c for c in later if c.is_within(-1, 10)))
        if "rating" not in roles.values():
            first("weight", (c for c in later if c.is_count))
    return [roles.get(column, SKIP) for column in columns]
