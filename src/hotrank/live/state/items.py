"""A board's items and viewers in memory: each field's history, and the columns derived from it."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from hotrank.arrays import Floats, GrowingArray, Ints, Mask
from hotrank.live.select.pins import PinIndex
from hotrank.live.state.containers import NO_CODES, SortedIndex, distinct
from hotrank.live.state.terms import afford
from hotrank.live.store.change import ARRIVED, Cell, Edits
from hotrank.log.events import UNDATED

if TYPE_CHECKING:
    from hotrank.live.select.filter import Filter
    from hotrank.live.select.tags import Group
    from hotrank.live.select.words import WordIndex

# The facts that a board acts on. `item` is set once an item has been listed, and `group` and
# `parent` hold codes. Any other fact is an attribute.
OWN_FACTS = ("item", "created", "group", "hidden", "parent", ARRIVED)


class Fact:
    """One field of items or viewers. Old values are kept, so a later page can see the past."""

    def __init__(self) -> None:
        # Row 0 is the blank that items start with.
        self._items = GrowingArray(np.int32, size=1)
        self._versions = GrowingArray(np.int64, size=1)
        self._numbers = GrowingArray(np.float64, np.nan, size=1)
        self._texts = GrowingArray(object, None)
        self.newest = GrowingArray(np.int32)
        # Whether any value has been overwritten, and whether it has never had one.
        self.has_history, self.is_blank = False, True
        self._are_truths = True

    def __len__(self) -> int:
        """How many values it has been given."""
        return len(self._items) - 1

    @property
    def dtype(self) -> type[pl.DataType]:
        """The type that its column would have, once read from a file."""
        return pl.Float64 if self.is_numeric else pl.Boolean if self._are_truths else pl.String

    @property
    def is_numeric(self) -> bool:
        return not len(self._texts)

    def absorb(self, edits: Edits, after: int) -> Ints:
        """Take in the edits since a version. Returns their items."""
        versions = np.frombuffer(edits.versions, "<i8")
        known = int(versions.searchsorted(after, "right"))
        items, values = edits.codes[known:], edits.values[known:]
        start = len(self._items)
        self._are_truths = self._are_truths and {"true", "false", None}.issuperset(values)
        self.is_blank = self.is_blank and values.count(None) == len(values)
        self._items.extend(items)
        self._versions.extend(versions[known:])
        if len(self._texts) or str in map(type, values):
            texts = [value if isinstance(value, str) else None for value in values]
            self._texts.grow(start)
            self._texts.extend(np.array(texts, object))
            values = [None if isinstance(value, str) else value for value in values]
        self._numbers.extend(np.array(values, float))
        newest, rows = self.newest.values, np.arange(start, len(self._items), dtype=np.int32)
        self.has_history = self.has_history or bool(newest[items].any())
        np.maximum.at(newest, items, rows)
        self.has_history = self.has_history or bool((newest[items] != rows).any())
        return items

    def erase(self, items: Ints) -> None:
        """Blank some items' values, past ones too."""
        rows = np.flatnonzero(np.isin(self._items.values, items))
        self._numbers.values[rows] = np.nan
        self._texts.values[rows[rows < len(self._texts)]] = None

    def edited_since(self, version: int) -> Ints:
        return self._items.values[self._versions.values.searchsorted(version, "right") :]

    def numbers(self, items: Ints, version: int | None = None) -> Floats:
        """Some items' values as numbers, now or at a past version. NaN where blank."""
        return self._numbers.values[self._rows(items, version)]

    def codes(self, items: Ints, version: int | None = None) -> Ints:
        """The values of `group` or `parent`, with 0 where blank."""
        return np.fmax(self.numbers(items, version), 0).astype(np.intp)

    def cells(self, items: Ints, version: int | None = None) -> list[Cell]:
        rows = self._rows(items, version)
        numbers = self._numbers.values[rows]
        cells = np.full(len(rows), None) if self.is_numeric else self._texts.values[rows]
        cells[~np.isnan(numbers)] = numbers[~np.isnan(numbers)]
        return list(cells)

    def texts(self, items: Ints, version: int | None = None) -> list[str | None]:
        return [
            str(cell).removesuffix(".0") if isinstance(cell, float) else cell
            for cell in self.cells(items, version)
        ]

    def series(self, items: Ints, version: int | None = None) -> pl.Series:
        if self.is_numeric:
            return pl.Series(self.numbers(items, version), nan_to_null=True)
        texts = pl.Series(self.texts(items, version), dtype=pl.String)
        return texts == "true" if self._are_truths else texts

    def _rows(self, items: Ints, version: int | None) -> Ints:
        rows = self.newest.values[items]
        if version is None or not len(edited := self.edited_since(version)):
            return rows
        known = len(self._items) - len(edited)
        if len(late := np.flatnonzero(rows >= known)) and self.has_history:
            afford(known / 4)
            before, newest = self._items.values[:known], np.zeros(len(self.newest), np.int32)
            older = np.flatnonzero(np.isin(before, items[late], kind="table"))
            np.maximum.at(newest, before[older], older.astype(np.int32))
            rows[late] = newest[items[late]]
        else:
            rows[late] = 0
        return rows


class ViewerStore:
    """Attributes by viewer code. Code 0 is the anonymous, who have none."""

    def __init__(self) -> None:
        self.facts = {ARRIVED: Fact()}
        self.last_event = GrowingArray(np.float64, np.nan)
        self.grow(1)

    def __len__(self) -> int:
        return len(self.last_event)

    @property
    def attributes(self) -> list[str]:
        return [name for name in self.facts if name != ARRIVED]

    def grow(self, size: int) -> None:
        for column in (self.last_event, *(fact.newest for fact in self.facts.values())):
            column.grow(size)

    def absorb(self, facts: Mapping[str, Edits], after: int) -> None:
        for name, edits in facts.items():
            _fact(self.facts, name, len(self)).absorb(edits, after)

    def are_kept(self, viewers: Ints, horizon: float) -> Mask:
        """Which viewers have acted or been described since a time. The rest are forgotten."""
        described = self.facts[ARRIVED].numbers(viewers)
        kept: Mask = np.fmax(self.last_event.values[viewers], described) >= horizon
        return kept


def _fact(facts: dict[str, Fact], name: str, size: int) -> Fact:
    """Look up a field, or begin it."""
    if name not in facts:
        facts[name] = Fact()
        facts[name].newest.grow(size)
    return facts[name]


class ItemStore:
    """Columns by item code. Code 0 is an item of which nothing is known, and is never ranked."""

    def __init__(self) -> None:
        self.facts = {name: Fact() for name in OWN_FACTS}
        self.event_count = GrowingArray(np.int64)
        self.first_event = GrowingArray(np.float64, np.inf)
        # `settle` derives the remaining columns from those.
        self.created = GrowingArray(np.float64)
        self.group = GrowingArray(np.int32)
        self.hidden = GrowingArray(bool)
        # Whether it exists and has been created by now, and whether it is also no answer. It may
        # still be hidden.
        self.present, self.ranked = GrowingArray(bool), GrowingArray(bool)
        # For an answer, the item at the top of its thread; else 0.
        self.thread = GrowingArray(np.int32)
        self.has_answers = False
        self.pins = PinIndex()
        # What recent reads have worked out from the facts, and keep up to date for themselves.
        self.filters: dict[Hashable, Filter] = {}
        self.words: WordIndex | None = None
        self._answers = SortedIndex()
        self._future = NO_CODES
        # What has yet to be settled: items with new facts, with new parents, and with fewer events.
        self._edited: list[Ints] = []
        self._moved: list[Ints] = []
        self._recounted: list[Ints] = []
        self.grow(1)

    def __len__(self) -> int:
        return len(self.created)

    def grow(self, size: int) -> None:
        own = [self.event_count, self.first_event, self.created, self.group, self.hidden]
        own += (self.present, self.ranked, self.thread)
        for column in (*own, *(fact.newest for fact in self.facts.values())):
            column.grow(size)

    def absorb(self, facts: Mapping[str, Edits], after: int) -> None:
        for name, edits in facts.items():
            items = _fact(self.facts, name, len(self)).absorb(edits, after)
            (self._moved if name == "parent" else self._edited).append(items)
        if facts:
            self.pins.catch_up(self.facts, after)

    def note_events(self, item: Ints, time: Floats, exists: Mask, counted: Mask) -> None:
        """Count the events that are not erased, and date each item by its first counted one."""
        np.add.at(self.event_count.values, item[exists], 1)
        self.note_times(item, time, counted)

    def note_times(self, item: Ints, time: Floats, counted: Mask) -> None:
        if len(earlier := np.flatnonzero(time < self.first_event.values[item])):
            times = np.where(counted[earlier] & (time[earlier] != UNDATED), time[earlier], np.inf)
            np.minimum.at(self.first_event.values, item[earlier], times)
            self._edited.append(np.arange(len(self)) if len(earlier) > len(self) else item[earlier])

    def forget_events(self, items: Ints, *, lost: bool = False) -> None:
        """Start some items' counts again. `lost` says that not all their events will come back."""
        self.event_count.values[items], self.first_event.values[items] = 0, np.inf
        (self._recounted if lost else self._edited).append(items)

    def note_expired(self, item: Ints) -> Ints:
        """Take off one event for each entry. Returns the items, which now have no first event."""
        np.subtract.at(self.event_count.values, item, 1)
        self.first_event.values[items := distinct(item)] = np.inf
        self._edited.append(items)
        return items

    def erase(self, items: Ints) -> None:
        for fact in self.facts.values():
            fact.erase(items)

    @property
    def is_unsettled(self) -> bool:
        return bool(self._edited or self._moved or self._recounted)

    @property
    def has_history(self) -> bool:
        return any(fact.has_history for fact in self.facts.values())

    def settle(self, now: float) -> tuple[Ints, Ints]:
        """Update the derived columns. Returns the items changed, and those to recount."""
        if not self.is_unsettled:
            return NO_CODES, NO_CODES
        moved = self._rethread(distinct(*self._moved)) if self._moved else NO_CODES
        edited = distinct(moved, *self._edited, *self._recounted)
        stale = distinct(moved, edited[self.thread.values[edited] > 0], *self._recounted)
        self._edited, self._moved, self._recounted = [], [], []
        self._refresh(edited, now)
        return edited, stale

    def exist(self, items: Ints) -> Mask:
        """Which items have been listed, or have an event that has not been erased."""
        listed: Mask = self.facts["item"].numbers(items) == 1
        return listed | (self.event_count.values[items] > 0)

    def dates(self, items: Ints, first_event: Floats, version: int | None = None) -> Floats:
        """Each item's date as given, or else the earlier of its arrival and first event, or 0."""
        given, arrived = (self.facts[name].numbers(items, version) for name in ("created", ARRIVED))
        first = np.fmin(first_event, arrived)
        return np.where(np.isnan(given), np.where(first < np.inf, first, 0.0), given)

    def inputs(self, name: str, items: Ints, version: int | None = None) -> Floats:
        """An attribute or total as a formula reads it, with 0 for a blank."""
        fact = self.facts.get(name)
        return np.zeros(len(items)) if fact is None else np.nan_to_num(fact.numbers(items, version))

    def roots(self, items: Ints, version: int | None = None) -> Ints:
        """Follow the items' parents to the top."""
        while (parents := self.facts["parent"].codes(items, version)).any():
            items = np.where(parents > 0, parents, items)
        return items

    def _refresh(self, items: Ints, now: float) -> None:
        self.created.values[items] = created = self.dates(items, self.first_event.values[items])
        self.group.values[items] = self.facts["group"].codes(items)
        self.hidden.values[items] = self.facts["hidden"].numbers(items) == 1
        self.present.values[items] = present = self.exist(items) & (created <= now)
        self.ranked.values[items] = present & (self.thread.values[items] == 0)
        if len(future := items[created > now]):
            self._future = distinct(self._future, future)

    def note_due(self, now: float) -> None:
        """Mark as edited any items whose creation time has now come."""
        if len(self._future) and (is_due := self.created.values[self._future] <= now).any():
            self._edited.append(self._future[is_due])
            self._future = self._future[~is_due]

    def visible(self, items: Ints | slice = slice(None), group: "Group | None" = None) -> Mask:
        shown: Mask = self.ranked.values[items] & ~self.hidden.values[items]
        return shown if group is None else shown & group.holds(self.group.values[items])

    def tops(self, items: Ints) -> Ints:
        """The item that each one's events count for: its thread, or else itself."""
        thread = self.thread.values[items]
        return np.where(thread > 0, thread, items)

    def answers(self, threads: Ints) -> Ints:
        keys = threads.astype(np.int32)
        tops, answers = self._answers.between(keys, keys)
        # The index keeps an answer under any thread that it has left, too.
        return distinct(answers[self.thread.values[answers] == tops])

    def _rethread(self, moved: Ints) -> Ints:
        """Follow new parents. Returns every item in the threads that these have left."""
        left = distinct(self.tops(moved))
        tops = self.roots(items := distinct(left, self.answers(left)))
        thread = np.where(tops == items, 0, tops).astype(np.int32)
        joined = (thread > 0) & (thread != self.thread.values[items])
        self._answers.add(thread[joined], items[joined].astype(np.int32))
        self.thread.values[items] = thread
        self.has_answers = bool(joined.any() or self.thread.values.any())
        return items
