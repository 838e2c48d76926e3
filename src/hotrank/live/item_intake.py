"""Checking a batch of items."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from hotrank.data.batch import quoted
from hotrank.data.columns import SPELLINGS, key
from hotrank.data.profiles import TOTALS
from hotrank.errors import InputError
from hotrank.live.change import Cell
from hotrank.live.draft import Draft
from hotrank.live.items import OWN_FACTS
from hotrank.live.messages import (
    Item,
    id_text,
    seconds,
)

MAX_THREAD_DEPTH = 1000


def add_items(draft: Draft, items: Iterable[Item]) -> None:
    """A field that is left out stays as it is, and null clears it."""
    facts: dict[str, dict[int, Cell]] = {name: {} for name in OWN_FACTS}
    for index, item in enumerate(items):
        try:
            (code,) = draft.codes("item", [id_text(item.get("item"), "item")])
            for name, value in item.items():
                cell = None if value is None else _cell(draft, name, value)
                facts.setdefault(name, {})[code] = cell
                if _means_created(name) and "created" not in item and value:
                    facts["created"][code] = seconds(value, name)
        except InputError as error:
            raise InputError(f"The item at index {index}: {error}") from None
    for code, parent in facts["parent"].items():
        if parent is not None:
            _adopt(draft, facts, code, int(parent))
    draft.put_facts(facts)


@lru_cache(maxsize=1024)
def _means_created(name: str) -> bool:
    """`created_at` and the like date an item here, as they do in a table of items."""
    return key(name) in SPELLINGS["created"]


def _cell(draft: Draft, name: str, value: float | str) -> Cell:
    if name == "item":
        return 1.0
    if name in ("created", "updated"):
        return seconds(value, name)
    if name in ("group", "parent"):
        return float(draft.codes("item" if name == "parent" else name, [id_text(value, name)])[0])
    if name == "hidden" and value not in (True, False):
        raise InputError(f"its `hidden` is {quoted(value)}. Give true or false.")
    if name != name.lower() and name.lower() in OWN_FACTS:
        raise InputError(f"it has the field {name!r}. Spell it {name.lower()!r}.")
    if isinstance(value, str) and name not in TOTALS:
        return value
    if isinstance(value, str) or abs(value) > 1e300:
        raise InputError(f"its {quoted(name)} is {quoted(value)}. Give a number, up to 1e300.")
    return float(value)


def _adopt(draft: Draft, facts: dict[str, dict[int, Cell]], answer: int, parent: int) -> None:
    """A parent must be an item, and following parents must end somewhere."""
    items = draft.ledger.items
    codes = np.array([answer, parent])
    answer_exists, parent_exists = items.exist(np.where(codes < len(items), codes, 0))
    if not parent_exists and parent not in facts["item"]:
        raise InputError(
            f"The item {quoted(draft.text('item', answer))} has the parent "
            f"{quoted(draft.text('item', parent))}, which is not an item. Add it first, or in "
            "the same batch."
        )
    # Once listed, the parent outlasts the erasure of all its events.
    facts["item"][parent] = 1.0
    if not answer_exists and facts["created"].get(answer) is None:
        facts["created"][answer] = draft.now
    for _ in range(MAX_THREAD_DEPTH):
        if parent in facts["parent"] or parent >= len(items):
            above = facts["parent"].get(parent)
        else:
            (above,) = items.facts["parent"].cells(np.array([parent]))
        if above is None:
            return
        parent = int(above)
    raise InputError(
        f"The parents of item {quoted(draft.text('item', answer))} go round in a circle, or over "
        f"{MAX_THREAD_DEPTH:,} deep. Leave out the parent of a thread's first post."
    )
