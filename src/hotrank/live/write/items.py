"""Checking a batch of items. Their fields mean what the same headers do in a table of items."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import NoneType
from typing import TypeAlias

import numpy as np

from hotrank.errors import InputError
from hotrank.lists.tags import tags_of
from hotrank.live.messages import MAX_ID, MAX_TAGS, MAX_TEXT, FieldValue, Item, TagList, id_text
from hotrank.live.select.tags import cell_of
from hotrank.live.state.items import OWN_FACTS
from hotrank.live.store.change import ARRIVED, Cell
from hotrank.live.write.pending import PendingWrite
from hotrank.live.write.times import posted_times
from hotrank.log.log import TOTALS
from hotrank.reading.cells import values as cells
from hotrank.reading.cells.values import TRUTHS
from hotrank.reading.columns.layout import NO_PARENT, Contents, fact_columns, pinned_column
from hotrank.reading.columns.roles import Naming, Roles
from hotrank.reading.columns.spellings import bare, count_key, key, stars
from hotrank.reading.profiles import pin_of
from hotrank.reading.rows import Batch
from hotrank.wording import quoted

MAX_THREAD_DEPTH = 1000
_PLACE = "The item at index"
# Values by the name of a fact or attribute, and then by an item's index or code.
_Given: TypeAlias = dict[str, dict[int, FieldValue]]
_Facts: TypeAlias = dict[str, dict[int, Cell]]


def add_items(pending: PendingWrite, items: Iterable[Item], *, imported: bool = False) -> None:
    """A field that is left out stays as it is, and null clears it.

    Items that are `imported` are not new, and their fields already have the names of their roles.
    """
    given: _Given = {name: {} for name in OWN_FACTS}
    ids = []
    for index, item in enumerate(items):
        try:
            shape = (
                None if imported else tuple((name, _kind(value)) for name, value in item.items())
            )
            for fact, name in zip(item, item, strict=True) if shape is None else _fields(shape):
                value = item[name]
                given.setdefault(fact, {})[index] = (
                    _joined(fact, value) if isinstance(value, list) else value
                )
            ids.append(id_text(given["item"].get(index), "item"))
        except InputError as error:
            raise error.at(f"{_PLACE} {index}") from None
    _gather_pins(pending, given, check=not imported)
    codes = pending.codes("item", ids)
    _drop_missing_parents(pending, given["parent"], ids)
    facts: _Facts = {
        name: dict(zip(map(codes.__getitem__, values), _cells(pending, name, values), strict=True))
        for name, values in given.items()
    }
    for code, parent in facts["parent"].items():
        if parent is not None:
            _adopt(pending, facts, code, int(parent))
    if not imported:
        _refuse_counts(pending, facts)
        _note_arrivals(pending, facts)
    pending.put_facts(facts)


def _joined(name: str, tags: TagList) -> str | None:
    if name != "group" and name in (*OWN_FACTS, *TOTALS):
        raise InputError(f"its {name} is a list. Give one value.")
    texts = [tag if tag is None or isinstance(tag, str) else _number(tag) for tag in tags]
    return _checked_tags(name, tags_of(texts))


def _number(tag: float) -> str:
    return str(tag).removesuffix(".0")


def _checked_tags(name: str, tags: Sequence[str]) -> str | None:
    """Some tags as one cell, which is blank if there are none."""
    cell = cell_of(tags)
    if len(tags) > MAX_TAGS or len(cell) > MAX_TEXT or any(len(tag) > MAX_ID for tag in tags):
        raise InputError(
            f"its {name} is {quoted(cell)}. Give up to {MAX_TAGS} tags of up to {MAX_ID} "
            f"characters, and {MAX_TEXT:,} in all."
        )
    return cell or None


def _kind(value: FieldValue | TagList) -> str:
    if type(value) is list:
        return "text"
    if type(value) is str:
        return "flag" if len(value) <= 5 and value.lower() in TRUTHS else "text"
    return "flag" if type(value) is bool else "number"


@dataclass(frozen=True)
class _Kinds(Contents):
    kinds: Mapping[str, str]

    def is_numeric(self, header: str) -> bool:
        return self.kinds[header] == "number"

    def is_yes_or_no(self, header: str) -> bool:
        return self.kinds[header] == "flag"

    def is_flag(self, header: str) -> bool:
        """Never: `deleted: false` in one request must not undo `hidden: true` in another."""
        return False


@lru_cache(maxsize=1024)
def _fields(shape: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    """What to store of an item with these fields, and the field that each comes from."""
    names = [name for name, _ in shape]
    roles = Roles("it", names, Naming("columns", ("item",)))
    if not roles.take("item", Naming("", ("item", "viewer")).id_words):
        raise InputError("its item is missing. Give the field `item`.")
    roles.take("group", ["group"])
    fact_columns(roles, _Kinds(dict(shape)))
    # As in a table, `view_count` is an attribute too. `Created` would be a twin of `created`.
    twins = {
        roles.taken["item"],
        *(name for role, name in roles.taken.items() if bare(name) == bare(role)),
    }
    return [*roles.taken.items(), *((name, name) for name in names if name not in twins)]


def _gather_pins(pending: PendingWrite, given: _Given, *, check: bool) -> None:
    """Keep pins under one name, however they are spelt. An old export may have anything there."""
    if (own := pinned_column([*pending.state.items.facts, *given])) is None:
        return
    for name in [name for name in given if name != own and pinned_column([name])]:
        given.setdefault(own, {}).update(given.pop(name))
    for index, value in given.get(own, {}).items() if check else ():
        try:
            pin_of(value)
        except InputError as error:
            raise error.at(f"{_PLACE} {index}") from None


def _drop_missing_parents(
    pending: PendingWrite, parents: dict[int, FieldValue], ids: Sequence[str]
) -> None:
    """Clear each parent that is a word for none, or the item itself."""
    listed = set(ids) if parents else set()
    for index, parent in parents.items():
        text = str(parent).strip()
        is_none = text.lower() in NO_PARENT and not (text in listed or pending.state.has_item(text))
        if is_none or text == ids[index]:
            parents[index] = None


def _cells(pending: PendingWrite, name: str, values: Mapping[int, FieldValue]) -> Sequence[Cell]:
    """One field of every item that has it, as it is stored."""
    if name == "item":
        return [1.0] * len(values)
    if name in ("created", "updated"):
        return posted_times(values, _PLACE, name, pending.now)
    kinds = set(map(type, values.values()))
    if name == "hidden" and kinds - {bool, NoneType}:
        return list(map(float, cells.flags(Batch.of(values, _PLACE, name), name)))
    if name in TOTALS and str in kinds:
        numbers = cells.numbers(Batch.of(values, _PLACE, name), name).tolist()
        return [None if math.isnan(number) else number for number in numbers]
    found: list[Cell] = []
    for index, value in values.items():
        try:
            found.append(None if value is None else _cell(pending, name, value))
        except InputError as error:
            raise error.at(f"{_PLACE} {index}") from None
    return found


def _cell(pending: PendingWrite, name: str, value: float | str) -> Cell:
    if name == "parent":
        return float(pending.codes("item", [id_text(value, name)])[0])
    if name == "group":
        cell = _group(value if isinstance(value, str) else id_text(value, name))
        return float(pending.codes(name, [cell])[0]) if cell else None
    return attribute_cell(name, value)


@lru_cache(maxsize=4096)
def _group(text: str) -> str | None:
    return _checked_tags("group", tags_of(text))


def attribute_cell(name: str, value: float | str) -> Cell:
    if not isinstance(value, str) and abs(value) > 1e300:
        raise InputError(f"its {quoted(name)} is {quoted(value)}. Give a number, up to 1e300.")
    return value if isinstance(value, str) else float(value)


def _note_arrivals(pending: PendingWrite, facts: _Facts) -> None:
    """Note the time for those that are listed with no date, or that lose theirs."""
    items, dates = pending.state.items, facts["created"]
    if not (undated := [code for code in facts["item"] if dates.get(code) is None]):
        return
    known = np.where(np.array(undated) < len(items), undated, 0)
    listed, arrived = (items.facts[name].cells(known) for name in ("item", ARRIVED))
    for code, is_listed, arrival in zip(undated, listed, arrived, strict=True):
        if arrival is None and (not is_listed or code in dates):
            facts[ARRIVED][code] = pending.now


def _refuse_counts(pending: PendingWrite, facts: _Facts) -> None:
    """Votes are counted from events, so a count of them would be passed over in silence."""
    state = pending.state
    if not (new := [name for name in facts if name not in state.items.facts]):
        return
    graded = (a.name for a in state.meaning.feedback.actions if a.grade and a.name != "comment")
    counts = {*map(count_key, graded), "votes", "ratings", "net", "netvotes"} - {*TOTALS}
    read = state.method.attributes(state.schema)
    for name in new:
        is_count = key(name) in counts or (stars(key(name)) is not None and not name.isdigit())
        if is_count and float in map(type, facts[name].values()) and name.lower() not in read:
            raise InputError(
                f"An item has the field {quoted(name)}, which {state.settings.label} would "
                "ignore: a board counts votes from events. Send each vote as an event, or give the "
                "field another name to keep it as an attribute."
            )


def _adopt(pending: PendingWrite, facts: _Facts, answer: int, parent: int) -> None:
    """A parent must be an item, and following parents must end somewhere."""
    items = pending.state.items
    if parent not in facts["item"] and not (
        parent < len(items) and items.exist(np.array([parent]))[0]
    ):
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
