"""Checking a batch of items."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from hotrank.errors import InputError
from hotrank.live.messages import FieldValue, Item, id_text, seconds
from hotrank.live.state.items import ARRIVED, OWN_FACTS
from hotrank.live.state.settings import learned_columns
from hotrank.live.store.change import Cell
from hotrank.live.write.pending import PendingWrite
from hotrank.reading.columns.roles import SPELLINGS, count_key, key, stars
from hotrank.reading.profiles import FACTS, TOTALS
from hotrank.wording import quoted

MAX_THREAD_DEPTH = 1000
# `parent_id`, `created_at` and the like mean here what they do in a table of items.
_ROLES = {word: role for role in FACTS if role != "position" for word in SPELLINGS[role]}
_NO_PARENT = ("0", "-1")


def add_items(pending: PendingWrite, items: Iterable[Item], *, imported: bool = False) -> None:
    """A field that is left out stays as it is, and null clears it.

    Items that are `imported` are not new, and have whatever columns their table had.
    """
    facts: dict[str, dict[int, Cell]] = {name: {} for name in OWN_FACTS}
    for index, item in enumerate(items):
        try:
            (code,) = pending.codes("item", [id_text(item.get("item"), "item")])
            for name, value in item.items():
                cell = None if value is None else _cell(pending, name, value)
                facts.setdefault(name, {})[code] = cell
                if (role := _role(name)) not in item and not (imported and role == "parent"):
                    _put_alias(pending, facts.setdefault(role, {}), code, role, value)
        except InputError as error:
            raise InputError(f"The item at index {index}: {error}") from None
    for code, parent in facts["parent"].items():
        if parent is not None:
            _adopt(pending, facts, code, int(parent))
    if not imported:
        _refuse_counts(pending, facts)
    answers = (code for code, parent in facts["parent"].items() if parent)
    _note_arrivals(pending, facts, answers if imported else facts["item"])
    pending.put_facts(facts)


@lru_cache(maxsize=1024)
def _role(name: str) -> str:
    return _ROLES.get(key(name), name)


def _put_alias(
    pending: PendingWrite, fact: dict[int, Cell], code: int, role: str, value: FieldValue
) -> None:
    """`published: false` is no date, and a `parent_id` of 0 is no parent."""
    if role == "created" and not value:
        return
    if value is None or value == "" or (role == "parent" and str(value) in _NO_PARENT):
        fact[code] = None
    else:
        fact[code] = _cell(pending, role, value)


def _note_arrivals(
    pending: PendingWrite, facts: dict[str, dict[int, Cell]], codes: Iterable[int]
) -> None:
    """Note the time for those that are listed with no date, or that lose theirs."""
    items, dates = pending.state.items, facts["created"]
    if not (undated := [code for code in codes if dates.get(code) is None]):
        return
    known = np.where(np.array(undated) < len(items), undated, 0)
    listed, arrived = (items.facts[name].cells(known) for name in ("item", ARRIVED))
    for code, is_listed, arrival in zip(undated, listed, arrived, strict=True):
        if arrival is None and (not is_listed or code in dates):
            facts[ARRIVED][code] = pending.now


def _refuse_counts(pending: PendingWrite, facts: dict[str, dict[int, Cell]]) -> None:
    """Votes are counted from events, so a count of them would be passed over in silence."""
    state = pending.state
    if not (new := [name for name in facts if name not in state.items.facts]):
        return
    graded = (each.name for each in state.declared.actions if each.grade and each.name != "comment")
    counts = {*map(count_key, graded), "votes", "ratings", "net", "netvotes"} - {*TOTALS}
    read = {column.name.lower() for column in learned_columns(state.method)}
    for name in new:
        is_count = key(name) in counts or (stars(key(name)) is not None and not name.isdigit())
        is_number = float in map(type, facts[name].values())
        if is_count and is_number and name.lower() not in read | pending.read_attributes():
            raise InputError(
                f"An item has the field {quoted(name)}, which {state.settings.label} would "
                "ignore: a board counts votes from events. Send each vote as an event, or give the "
                "field another name to keep it as an attribute."
            )


def _cell(pending: PendingWrite, name: str, value: float | str) -> Cell:
    if name == "item":
        return 1.0
    if name in ("created", "updated"):
        return seconds(value, name)
    if name in ("group", "parent"):
        return float(pending.codes("item" if name == "parent" else name, [id_text(value, name)])[0])
    if name == "hidden" and value not in (True, False):
        raise InputError(f"its `hidden` is {quoted(value)}. Give true or false.")
    if name != name.lower() and name.lower() in OWN_FACTS:
        raise InputError(f"it has the field {name!r}. Spell it {name.lower()!r}.")
    if isinstance(value, str) and name not in TOTALS:
        return value
    if isinstance(value, str) or abs(value) > 1e300:
        raise InputError(f"its {quoted(name)} is {quoted(value)}. Give a number, up to 1e300.")
    return float(value)


def _adopt(
    pending: PendingWrite, facts: dict[str, dict[int, Cell]], answer: int, parent: int
) -> None:
    """A parent must be an item, and following parents must end somewhere."""
    items = pending.state.items
    (parent_exists,) = items.exist(np.array([parent if parent < len(items) else 0]))
    if not parent_exists and parent not in facts["item"]:
        raise InputError(
            f"The item {quoted(pending.text('item', answer))} has the parent "
            f"{quoted(pending.text('item', parent))}, which is not an item. Add it first, or in "
            "the same batch."
        )
    # Once listed, the parent outlasts the erasure of all its events.
    facts["item"][parent] = 1.0
    for _ in range(MAX_THREAD_DEPTH):
        if parent in facts["parent"] or parent >= len(items):
            above = facts["parent"].get(parent)
        else:
            (above,) = items.facts["parent"].cells(np.array([parent]))
        if above is None:
            return
        parent = int(above)
    raise InputError(
        f"The parents of item {quoted(pending.text('item', answer))} go round in a circle, or over "
        f"{MAX_THREAD_DEPTH:,} deep. Leave out the parent of a thread's first post."
    )
