"""A board's events and items in memory, with repeated and withdrawn votes settled."""

from dataclasses import dataclass, replace
from typing import NamedTuple
from zlib import crc32

import msgspec
import numpy as np

from hotrank.arrays import Floats, Ints, Mask
from hotrank.live.state.containers import NO_CODES, GrowingArray, NameCodes, SortedIndex, distinct
from hotrank.live.state.items import OWN_FACTS, ItemStore
from hotrank.live.state.schema_snapshot import SchemaSnapshot
from hotrank.live.state.settings import Settings, awaited
from hotrank.live.store.change import DIGEST, EVENT_COLUMNS, NAME_KINDS, Change
from hotrank.log.events import Events
from hotrank.log.feedback import RATING, UNVOTE, Feedback, Repeat
from hotrank.log.schema import Schema
from hotrank.log.settling import settle
from hotrank.methods.base import Method
from hotrank.reading.profiles import TOTALS

# An event's key is its item's code, then its viewer's if repeats of its action need settling.
_VIEWER_BITS = 32
_ANY_VIEWER = 2**_VIEWER_BITS - 1


class Moment(NamedTuple):
    """A board as it was: the same on every replica, and after a restart."""

    version: int
    rows: int
    now: float


@dataclass(frozen=True)
class Effect:
    """The events that have come to stand, those that no longer do, and the items changed."""

    added: Ints
    withdrawn: Ints
    edited: Ints
    # Those of `edited` whose tallies must be taken again: answers, and any that lost events.
    stale: Ints


class Ledger:
    """Changes are first absorbed, any number of them, and then settled together."""

    method: Method

    def __init__(self, name: str) -> None:
        self.name = name
        self.version = 0
        # It never goes back, and no event is later.
        self.now = 0.0
        self.settings, self.stored_settings = Settings(), b""
        self.checksum = 0
        self.schema = Schema(Feedback(), f"the board {name!r}")
        self.schema_snapshot = SchemaSnapshot.of(self.schema)
        self.names = {kind: NameCodes() for kind in NAME_KINDS}
        self.items = ItemStore()
        self.columns = {
            name: GrowingArray(dtype)
            for name, (dtype, blank) in EVENT_COLUMNS.items()
            if blank == 0
        }
        self.digest_count = 0
        self.digests = SortedIndex()
        self.ratings: Floats = np.empty(0)
        self.first_rated = 0.0
        self.declared = Feedback()
        self._new_digests: list[bytes] = []
        self._edited: list[Ints] = []
        self._moved: list[Ints] = []
        self._recounted: list[Ints] = []
        self._erased: list[int] = []
        self._unsettle()

    def __len__(self) -> int:
        return len(self.columns["item"])

    @property
    def moment(self) -> Moment:
        return Moment(self.version, len(self), self.now)

    def group_code(self, group: str | None) -> int | None:
        """A group that no item has ever been in gets a code that none has."""
        return None if group is None else self.names["group"].codes.get(group.strip(), -1)

    def _unsettle(self) -> None:
        """Forget all that follows from the meaning of actions."""
        self.stands = GrowingArray(bool)
        self.action_counts = np.zeros(256, np.int64)
        self._by_key = SortedIndex()
        self.items.event_count.values[:], self.items.first_event.values[:] = 0, np.inf
        self._edited.append(np.arange(len(self.items)))
        self._schema_is_stale = True

    def absorb(self, change: Change) -> None:
        if change.settings and change.settings != self.stored_settings:
            self._configure(change.settings)
        for kind, new in change.names.items():
            self.names[kind].extend(new.texts[len(self.names[kind]) - new.start :])
        if "item" in change.names:
            self.items.grow(len(self.names["item"]))
        self._schema_is_stale |= "action" in change.names or bool(change.facts)
        for name, run in change.events.items():
            if name not in self.columns:
                self.columns[name] = GrowingArray(*EVENT_COLUMNS[name], size=run.start)
                self._schema_is_stale = True
            column = self.columns[name]
            column.extend(change.column(name)[len(column) - run.start :])
        if digests := change.digests:
            fresh = digests.data[(self.digest_count - digests.start) * DIGEST.itemsize :]
            self._new_digests.append(fresh)
            self.digest_count += len(fresh) // DIGEST.itemsize
        for name, edits in change.facts.items():
            items = self.items.fact(name).absorb(edits, self.version)
            (self._moved if name == "parent" else self._edited).append(items)
        self._erased += [code for code in change.erased if self.names["viewer"].texts[code]]
        self.first_rated = max(self.first_rated, change.first_rated)
        self.version = change.version

    def _configure(self, stored: bytes) -> None:
        self.settings = msgspec.json.decode(stored, type=Settings)
        self.stored_settings, self.method = stored, self.settings.method()
        self.checksum = crc32(self.name.encode() + stored)
        self._schema_is_stale = True
        if (declared := self.settings.feedback()) != self.declared:
            self.declared = declared
            self._unsettle()

    def settle(self) -> Effect:
        """Work out what follows from the changes absorbed since the last call."""
        if self._new_digests:
            digests = np.frombuffer(b"".join(self._new_digests), DIGEST)
            self._new_digests.clear()
            self.digests.add(digests["key"], digests["check"])
            del digests
        if self._schema_is_stale:
            self._learn_actions()
        fresh = slice(len(self.stands), len(self))
        self._count(fresh)
        added, withdrawn = self._settle_repeats(fresh)
        if self._erased:
            self._erase()
        edited, stale = self._refresh_items()
        if self._schema_is_stale:
            self.schema = self.schema_under(self.settings, self.method)
            self.schema_snapshot, self._schema_is_stale = SchemaSnapshot.of(self.schema), False
        return Effect(added, withdrawn, edited, stale)

    def advance(self, now: float) -> Effect | None:
        """Let time pass, in which items may come to be created."""
        self.now = max(self.now, now)
        if not len(born := self.items.born(self.now)):
            return None
        self._edited.append(born)
        return Effect(NO_CODES, NO_CODES, *self._refresh_items())

    def events(self, rows: Ints | slice) -> Events:
        """Some rows with the board's own item codes, and actions as `schema.feedback` has them."""
        columns = {name: column.values[rows] for name, column in self.columns.items()}
        columns["action"] = self._meanings[columns["action"]]
        columns["viewer"] = columns["viewer"] - 1
        return Events(**columns)

    def rows_of(self, items: Ints) -> Ints:
        """The events on some items, standing or not, in no order."""
        lows = items.astype(np.int64) << _VIEWER_BITS
        rows = self._by_key.between(lows, lows | _ANY_VIEWER)[1]
        return rows[self.columns["action"].values[rows] > 0]

    def heeded(self, rows: Ints | slice) -> Mask:
        """Which events are neither erased nor of an ignored action."""
        heeded: Mask = self._is_heeded[self.columns["action"].values[rows]]
        return heeded

    def _learn_actions(self) -> None:
        """Tables from the board's own action codes, which never change, to what they now mean."""
        declared, names = self.declared, self.names["action"].texts
        codes = [declared.codes.get(name, 0) for name in names]
        self._meanings = np.array(codes, np.uint8)
        self._is_heeded = np.array([bool(name) and name not in declared.ignored for name in names])
        repeats = np.array([declared.actions[code].repeat != Repeat.ALL for code in codes])
        self._is_ruled = repeats & self._is_heeded

    def _count(self, rows: slice) -> None:
        """Note which actions and ratings occur, and each item's first event."""
        item, action, time = (self.columns[n].values[rows] for n in ("item", "action", "time"))
        self.now = float(time.max(initial=self.now))
        counts = np.bincount(action, minlength=len(self.action_counts))
        self._schema_is_stale |= not self.action_counts[counts > 0].all()
        self.action_counts += counts
        np.add.at(self.items.event_count.values, item[action > 0], 1)
        if "rating" in self.columns:
            ratings = scale_sample(np.append(self.ratings, self.columns["rating"].values[rows]))
            self._schema_is_stale |= not np.array_equal(ratings, self.ratings)
            self.ratings = ratings
        if len(earlier := np.flatnonzero(time < self.items.first_event.values[item])):
            self._date(item[earlier], time[earlier], self._is_heeded[action[earlier]])

    def _date(self, item: Ints, time: Floats, heeded: Mask) -> None:
        np.minimum.at(self.items.first_event.values, item, np.where(heeded, time, np.inf))
        many = len(item) > len(self.items)
        self._edited.append(np.arange(len(self.items)) if many else item)

    def _settle_repeats(self, fresh: slice) -> tuple[Ints, Ints]:
        """Index the new rows. Returns the rows that now stand, and those that no longer do."""
        item, viewer, action = (self.columns[n].values[fresh] for n in ("item", "viewer", "action"))
        self.stands.extend(self._is_heeded[action])
        rows = np.arange(fresh.start, fresh.stop, dtype=np.int32)
        keys = item.astype(np.int64) << _VIEWER_BITS
        keys |= viewer * self._is_ruled[action]
        unvote = self.names["action"].codes.get(UNVOTE.name, -1)
        unvotes = keys[action == unvote]
        ruled = distinct(keys[keys & _ANY_VIEWER > 0]) if fresh.start else NO_CODES
        met_before, earlier = self._by_key.between(ruled, ruled)
        # A vote that has been replaced can never matter again.
        matters = self.stands.values[earlier] | (self.columns["action"].values[earlier] == unvote)
        earlier = earlier[matters]
        own = self._by_key.add(keys, rows)
        del keys
        contested = np.concatenate([met_before[matters], unvotes, own.repeats()])
        withdrawn = NO_CODES
        if len(contested := contested[contested & _ANY_VIEWER > 0]):
            contested = distinct(contested)
            stood = earlier[self.stands.values[earlier]]
            self._resolve(distinct(earlier, own.between(contested, contested)[1]))
            withdrawn = stood[~self.stands.values[stood]]
        return rows[self.stands.values[fresh]], withdrawn

    def _resolve(self, rows: Ints) -> None:
        # `round` carries each event's row through.
        kept = settle(replace(self.events(rows), round=rows), self.declared).columns()
        self.stands.values[rows] = False
        self.stands.values[kept["round"]] = kept["until"] == np.inf if "until" in kept else True

    def _erase(self) -> None:
        """Blank the erased viewers' rows, and leave their items as if those had never been."""
        rows = np.flatnonzero(np.isin(self.columns["viewer"].values, self._erased))
        action, item = self.columns["action"].values, self.columns["item"].values
        self.action_counts -= np.bincount(action[rows], minlength=len(self.action_counts))
        self.stands.values[rows] = False
        self.columns["viewer"].values[rows] = action[rows] = 0
        for code in self._erased:
            self.names["viewer"].erase(code)
        self._erased.clear()
        if "rating" in self.columns:
            self.columns["rating"].values[rows] = np.nan
            self.ratings = scale_sample(self.columns["rating"].values)
        items = distinct(item[rows])
        np.subtract.at(self.items.event_count.values, item[rows], 1)
        self.items.first_event.values[items] = np.inf
        left = self.rows_of(items)
        self._date(item[left], self.columns["time"].values[left], self.heeded(left))
        self._recounted.append(items)
        self._schema_is_stale = True

    def _refresh_items(self) -> tuple[Ints, Ints]:
        if not (self._edited or self._moved or self._recounted):
            return NO_CODES, NO_CODES
        moved = self.items.rethread(distinct(*self._moved)) if self._moved else NO_CODES
        edited = distinct(moved, *self._edited, *self._recounted)
        stale = distinct(moved, edited[self.items.thread.values[edited] > 0], *self._recounted)
        self._edited, self._moved, self._recounted = [], [], []
        self.items.refresh(edited, self.now)
        return edited, stale

    def schema_under(self, settings: Settings, method: Method) -> Schema:
        """What a log of this board would say of itself, and what its method may wait for."""
        declared, facts = settings.feedback(), self.items.facts
        names = self.names["action"].codes
        used = {name for name, code in names.items() if self.action_counts[code]}
        present = frozenset(used - declared.ignored - {UNVOTE.name})
        scale = settings.scale_for(self.ratings) if RATING.name in present else None
        known = {name.lower() for name in facts if name not in OWN_FACTS}
        numeric = [name for name in facts if name not in OWN_FACTS and facts[name].is_numeric]
        waiting = (name for name in awaited(method, settings.fitted) if name.lower() not in known)
        totals = frozenset(TOTALS) & facts.keys()
        return replace(
            self.schema,
            feedback=replace(declared, present=present, scale=scale),
            has_positions="position" in self.columns or "position" in totals,
            has_answers=self.items.has_answers or not totals - {"views", "position"},
            totals=frozenset(totals),
            attributes=(*numeric, *sorted(waiting)),
        )


def scale_sample(ratings: Floats) -> Floats:
    """A few of the ratings that imply the same scale as all: the ends, and three kinds of step."""
    seen = np.unique(ratings[~np.isnan(ratings)])
    steps = np.unique(seen % 1, return_index=True)[1][:3]
    return np.unique(np.concatenate([seen[:1], seen[steps], seen[-1:]]))
