"""A copy of a board that methods can read as a log, brought up to date at the cost of what changed.

Unlike a `BoardSnapshot` it keeps the board's own codes, which are not in order of id.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from hotrank.arrays import Floats, GrowingArray, Ints, Mask
from hotrank.formula.evaluate import Value
from hotrank.formula.tree import Input, Sum
from hotrank.live.launch.weights import weigh
from hotrank.live.state.board_state import BoardState
from hotrank.live.state.containers import NO_CODES, SortedIndex, distinct
from hotrank.live.state.items import OWN_FACTS
from hotrank.live.state.settings import has_no_model
from hotrank.live.state.snapshot import with_rounds
from hotrank.live.views.board_method import BoardMethod
from hotrank.log.events import ANONYMOUS, NO_EVENTS, Events, pair_keys
from hotrank.log.log import Catalog, Log
from hotrank.log.schema import Schema
from hotrank.tally.aggregates import Aggregate, ItemTotal, Sums, amended
from hotrank.tally.tallies import Tallies

_NOBODY = Catalog(pl.Series([], dtype=pl.String))


class BoardTallies(Tallies):
    """Tallies with a board's schema, whose aggregates may have been summed already."""

    def __init__(self, log: Log, now: float, schema: Schema, items: Ints | None = None) -> None:
        super().__init__(log, now, items)
        self._schema = schema
        self.sums: Mapping[Aggregate[Any], Any] = {}

    @property
    def schema(self) -> Schema:
        return self._schema

    def __getitem__(self, node: Input) -> Value:
        if isinstance(node, Sum) and (total := self.sums.get(ItemTotal(node))) is not None:
            return np.asarray(total[self.items])
        return super().__getitem__(node)

    def summed(self, aggregate: Aggregate[Sums]) -> Sums:
        sums: Sums = self.sums[aggregate] if self.sums else super().summed(aggregate)
        return sums

    def over(self, events: Events) -> "BoardTallies":
        """Tallies of the same items and viewers, over some events."""
        other = BoardTallies(replace(self.log, events=events), self.now, self._schema, self.items)
        other.viewers_as_items, other.last_event = self.viewers_as_items, self.last_event
        return other

    def of_strangers(self, ids: Sequence[str]) -> "BoardTallies":
        """Tallies of other items, which have no events."""
        items, created = Catalog(pl.Series(ids, dtype=pl.String)), np.zeros(len(ids))
        log = Log(NO_EVENTS, self.log.feedback, items, _NOBODY, created)
        return BoardTallies(log, self.now, self._schema)


@dataclass(frozen=True, eq=False)
class _Patch:
    """New rows for some codes of a catalog, which may be past its end."""

    codes: Ints
    rows: Catalog

    def onto(self, catalog: Catalog) -> Catalog:
        if not len(catalog):
            return self.rows
        if not len(self.codes):
            return catalog
        source = np.arange(max(len(catalog), self.codes[-1] + 1))
        source[self.codes] = len(catalog) + np.arange(len(self.codes))
        attributes = pl.concat([catalog.attributes, self.rows.attributes])
        ids = pl.concat([catalog.ids, self.rows.ids]).gather(source)
        patched = Catalog(ids, attributes[source] if attributes.width else attributes)
        for key, values in catalog.derived.copy().items():
            patched.derived[key] = np.append(values, self.rows.derive(*key))[source]
        return patched


@dataclass(frozen=True, eq=False)
class Update:
    """What `BoardCopy.take` found on the board."""

    tallies: BoardTallies
    items: _Patch
    viewers: _Patch
    stands: Mask
    # The rows of the events on items whose attributes have changed, or whose weights have.
    redescribed: Ints
    # By the board's viewer codes, if any viewer has a weight.
    weights: Floats | None


class BoardCopy:
    """`take` copies what has changed, under the board's lock. `apply` needs no lock.

    It holds for one `shape` of the board. Events are copied, since erasing blanks the board's own
    before their part has been subtracted.
    """

    def __init__(self, ranker: BoardMethod) -> None:
        self.shape, self._aggregates = shape_of(ranker), ranker.method.aggregates(ranker.schema)
        self._columns: dict[str, GrowingArray] = {}
        self._by_pair, self._stands = SortedIndex(), np.zeros(0, bool)
        # Each viewer's code as an item, or 0.
        self._as_item = GrowingArray(np.intp)
        self._version, self._items, self._viewers = 0, _NOBODY, _NOBODY
        self._ranked = NO_CODES
        self._tallies: BoardTallies | None = None
        self._basis: object = None
        self._weights: Floats | None = None
        self._last_event = 0.0

    def take(self, ranker: BoardMethod) -> Update:
        state, items, schema = ranker.state, ranker.state.items, ranker.schema
        for name, values in state.events.at(slice(len(self._stands), None)).columns().items():
            self._columns.setdefault(name, GrowingArray(values.dtype)).extend(values)
        stands = state.events.stands.values.copy()
        if items.has_answers:
            stands &= items.thread.values[state.events.column("item")] == 0

        read = _attributes_read(ranker)
        edits = (items.facts[name].edited_since(self._version) for name in read)
        # Erasing a member blanks their id and attributes, with no edit.
        gone = self._ranked[~items.ranked.values[self._ranked]]
        codes = distinct(np.arange(len(self._items), len(items)), gone, *edits)
        self._ranked = np.flatnonzero(items.ranked.values)
        edited = codes[codes < len(self._items)]
        ids = list(map(state.names["item"].texts.__getitem__, codes.tolist()))
        patch = _Patch(codes, Catalog(pl.Series(ids, dtype=pl.String), _cells(state, read, codes)))

        totals = schema.totals if self._aggregates is None else ()
        log = Log(
            NO_EVENTS,
            schema.feedback,
            _NOBODY,
            _NOBODY,
            items.created.values.copy(),
            totals={name: items.facts[name].numbers(np.arange(len(items))) for name in totals},
            people=state.settings.people,
            source=schema.source,
        )
        # Code 0 has no events and no attributes, and so can stand in for an unknown item.
        tallies = BoardTallies(log, state.now, schema, np.append(0, self._ranked))
        viewers = self._viewer_patch(ranker, read, codes, ids)
        redescribed, weights = state.events.rows_of(edited), None
        if held := state.events.weights:
            weights = held.of(np.arange(len(state.viewers)))
            if len(self._stands) and len(reweighted := held.history.edited_since(self._version)):
                redescribed = distinct(redescribed, state.events.naming(reweighted))
        as_item, self._version = self._as_item.values, state.version
        if log.people:
            is_top = items.exist(as_item) & (items.thread.values[as_item] == 0)
            as_item = np.where(is_top, as_item, 0)
        tallies.viewers_as_items = np.where(as_item > 0, as_item, -1)
        return Update(tallies, patch, viewers, stands, redescribed, weights)

    def _viewer_patch(
        self, ranker: BoardMethod, read: Sequence[str], items: Ints, ids: Sequence[str]
    ) -> _Patch:
        """The new and edited viewers. Among people, they are some new or edited items."""
        state = ranker.state
        names, known = state.names["viewer"], len(self._as_item)
        self._as_item.grow(len(names) - 1)
        codes: Ints = np.arange(known, len(self._as_item))
        if state.settings.people:
            as_item, code_of = self._as_item.values, state.names["item"].codes.get
            as_item[known:] = [code_of(text, 0) for text in names.texts[known + 1 :]]
            members = np.array([names.codes.get(id_, 0) - 1 for id_ in ids], np.intp)
            as_item[members[members >= 0]] = items[members >= 0]
            codes = distinct(codes, members[members >= 0])
            cells = _cells(state, read, as_item[codes])
        else:
            facts = {name: state.viewers.facts[name] for name in _viewer_attributes_read(ranker)}
            edits = (fact.edited_since(self._version) - 1 for fact in facts.values())
            codes = distinct(codes, *edits)
            cells = pl.DataFrame({name: fact.series(codes + 1) for name, fact in facts.items()})
        return _Patch(codes, Catalog(pl.repeat(None, len(codes), eager=True), cells))

    def apply(self, update: Update) -> BoardTallies:
        """Bring the copy up to date. The tallies that it returns never change afterwards."""
        older, stood, weighed = self._tallies, self._stands, self._weights
        self._items = update.items.onto(self._items)
        self._viewers = update.viewers.onto(self._viewers)
        self._stands, self._weights, tallies = update.stands, update.weights, update.tallies
        now, times = (self._stands, self._weights), self._columns["time"].values
        if self._weights is None:
            newest = times[len(stood) :].max(initial=self._last_event)
        else:
            is_heeded = (self._weights > 0)[self._columns["viewer"].values + 1]
            newest = times.max(where=is_heeded, initial=0.0)
        tallies.last_event = self._last_event = float(newest)
        tallies.log = replace(tallies.log, items=self._items, viewers=self._viewers)
        if self._aggregates is None:
            return tallies.over(self._events(slice(None), *now))

        fresh = np.arange(len(stood), len(self._stands), dtype=np.int32)
        self._by_pair.add(self._pairs(slice(len(stood), None)), fresh)
        basis, before = [each.basis(tallies) for each in self._aggregates], self._basis
        self._tallies, self._basis = tallies, basis
        if older is None or basis != before:
            tallies.sums = self._summed(tallies, slice(None), *now)
        else:
            rows = self._changed_pairs(update, stood, len(older.log.viewers))
            removed = self._summed(older, rows[rows < len(stood)], stood, weighed)
            added = self._summed(tallies, rows, *now)
            tallies.sums = {
                key: amended(older.sums[key], removed[key], added[key]) for key in added
            }
        return tallies

    def _changed_pairs(self, update: Update, stood: Mask, known_viewers: int) -> Ints:
        """All the rows of each pair of viewer and item whose events or attributes have changed."""
        changed = distinct(
            np.flatnonzero(stood != update.stands[: len(stood)]),
            np.arange(len(stood), len(update.stands)),
            update.redescribed,
        )
        pairs = distinct(self._pairs(changed[self._columns["viewer"].values[changed] != ANONYMOUS]))
        edited = update.viewers.codes[update.viewers.codes < known_viewers]
        if any(each.by_viewer for each in self._aggregates or ()):
            edited = distinct(edited, pairs >> 32)
        first, last = (pair_keys(edited, np.array(item)) for item in (0, len(self._items)))
        between = self._by_pair.between
        return distinct(changed, between(pairs, pairs)[1], between(first, last)[1])

    def _pairs(self, rows: Ints | slice) -> Ints:
        return pair_keys(*(self._columns[name].values[rows] for name in ("viewer", "item")))

    def _summed(
        self, tallies: BoardTallies, rows: Ints | slice, stands: Mask, weights: Floats | None
    ) -> dict[Aggregate[Any], Any]:
        part = tallies.over(self._events(rows, stands, weights))
        return {each: each.of(part) for each in self._aggregates or ()}

    def _events(self, rows: Ints | slice, stands: Mask, weights: Floats | None) -> Events:
        events = Events(**{name: column.values[rows] for name, column in self._columns.items()})
        events = with_rounds(events)
        events = events if stands[rows].all() else events[stands[rows]]
        return events if weights is None else weigh(events, weights[np.asarray(events.viewer) + 1])


def shape_of(ranker: BoardMethod) -> tuple[object, ...]:
    """Whatever changes the meaning of the rows that a copy already has."""
    state = ranker.state
    kinds = [(name, state.items.facts[name].dtype) for name in _attributes_read(ranker)]
    kinds += [(name, state.viewers.facts[name].dtype) for name in _viewer_attributes_read(ranker)]
    return ranker.checksum, ranker.schema.feedback, tuple(state.events.columns), kinds


def _attributes_read(ranker: BoardMethod) -> list[str]:
    state, read = ranker.state, ranker.method.attributes(ranker.schema)
    if has_no_model(ranker.method) and state.settings.people:
        read = {name.lower() for name in state.items.facts}
    read -= {*OWN_FACTS} - {"group", "created"}
    return [name for name in state.items.facts if name.lower() in read]


def _viewer_attributes_read(ranker: BoardMethod) -> list[str]:
    read, is_open = ranker.method.viewer_attributes, has_no_model(ranker.method)
    return [name for name in ranker.state.viewers.attributes if is_open or name.lower() in read]


def _cells(state: BoardState, names: Sequence[str], items: Ints) -> pl.DataFrame:
    def column(name: str) -> pl.Series:
        fact, groups = state.items.facts[name], state.names["group"].texts
        if name == "group":
            return pl.Series([groups[code] or None for code in fact.codes(items)], dtype=pl.String)
        return fact.series(items)

    return pl.DataFrame({name: column(name) for name in names})
