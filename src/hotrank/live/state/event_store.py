"""A board's events in memory, with repeated and withdrawn votes settled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotrank.arrays import Floats, GrowingArray, Ints, Mask
from hotrank.clock import just_before
from hotrank.live.launch.weights import ViewerWeights, weigh
from hotrank.live.state.containers import NO_CODES, SortedIndex, distinct
from hotrank.live.state.event_ids import EventIds
from hotrank.live.store.change import EVENT_COLUMNS, Change
from hotrank.log.events import Events
from hotrank.log.feedback import UNVOTE, Feedback, Repeat
from hotrank.log.meaning import scale_sample
from hotrank.log.settling import ruled, settle

# An event's key is its item's code, then its viewer's if repeats of its action need settling.
_VIEWER_BITS = 32
_ANY_VIEWER = 2**_VIEWER_BITS - 1
# The latest ratings usually show a board's whole scale, which spares a look at the rest.
_LATEST = 2**16


class EventStore:
    """The events as columns. `absorb` appends rows, and `settle` decides which of them stand.

    An action's code is the board's own, and never changes. A row that has been erased or has
    expired gets the action 0, and keeps its place until the board is compacted. One whose
    viewer weighs 0 is settled like any other, so that it can come back, but is not `heeded`.
    """

    def __init__(self) -> None:
        self.columns = {
            name: GrowingArray(dtype)
            for name, (dtype, blank) in EVENT_COLUMNS.items()
            if blank == 0
        }
        # Each row's action as it came, so that tallies can subtract an event that has expired.
        self._sent_action = GrowingArray(np.uint8)
        self.ids, self.weights = EventIds(), ViewerWeights()
        # The events before the horizon have expired. Rows are indexed by time on need.
        self.horizon, self._next_expiry = -np.inf, np.inf
        self._by_time, self._timed_rows = SortedIndex(), 0
        # Enough of the ratings to infer their scale from, and when the first one arrived.
        self.ratings: Floats = np.empty(0)
        self.first_rated = 0.0
        # Until the horizon passes this, each of those ratings is sure to have an event left.
        self._ratings_last = -np.inf
        self.unsettle()

    def __len__(self) -> int:
        return len(self.columns["item"])

    def column(self, name: str) -> NDArray[Any]:
        return self.columns[name].values

    def unsettle(self) -> None:
        """Mark every row as unsettled, for when the meaning of actions has changed."""
        self.stands = GrowingArray(bool)
        # The rows of each action, and those of them that are not heeded.
        self.action_counts, self._unheeded_counts = np.zeros((2, 256), np.int64)
        self._by_key = SortedIndex()

    def absorb(self, change: Change) -> None:
        for name, run in change.events.items():
            if name not in self.columns:
                self.columns[name] = GrowingArray(*EVENT_COLUMNS[name], size=run.start)
            column = self.columns[name]
            column.extend(change.column(name)[len(column) - run.start :])
        self._sent_action.extend(self.column("action")[len(self._sent_action) :])
        self.ids.absorb(change)
        self.first_rated = max(self.first_rated, change.first_rated)

    def interpret(self, names: Sequence[str], feedback: Feedback) -> None:
        """Map the board's action codes to those of `feedback`. `names` are the actions, by code."""
        self._feedback = feedback
        self._feedback_codes = np.array([feedback.codes.get(name, 0) for name in names], np.uint8)
        self._is_counted = np.array([bool(name) and name not in feedback.ignored for name in names])
        self._has_repeat_rule = ruled(feedback)[self._feedback_codes] & self._is_counted
        once = np.array([action.repeat == Repeat.ONCE for action in feedback.actions])
        self._counts_once = once[self._feedback_codes] & self._is_counted
        self._unvote = names.index(UNVOTE.name) if UNVOTE.name in names else -1

    @property
    def unsettled(self) -> slice:
        return slice(len(self.stands), len(self))

    @property
    def signature(self) -> tuple[object, ...]:
        """A summary of the events that changes whenever their schema could."""
        return self.used_actions.tobytes(), self.ratings.tobytes(), len(self.columns)

    @property
    def used_actions(self) -> Mask:
        return self.action_counts > self._unheeded_counts

    def heeded(self, rows: Ints | slice, version: int | None = None) -> Mask:
        """Which rows are held, and by a viewer who weighs something, now or at a past version."""
        held: Mask = self.column("action")[rows] > 0
        if not self.weights:
            return held
        return held & (self.weights.of(self.column("viewer")[rows], version) > 0)

    def _count(self, rows: Ints | slice, sign: int) -> None:
        action, size = self.column("action")[rows], len(self.action_counts)
        self.action_counts += sign * np.bincount(action, minlength=size)
        if self.weights:
            self._unheeded_counts += sign * np.bincount(action[~self.heeded(rows)], minlength=size)

    def reweigh(self) -> Ints:
        """Put viewers' new weights in force. Returns the items that they have settled events on."""
        if not len(viewers := self.weights.unsettled):
            return NO_CODES
        rows = self.naming(viewers)
        rows = rows[rows < len(self.stands)]
        self._count(rows, -1)
        self.weights.settle()
        self._count(rows, 1)
        if "rating" in self.columns and len(rows):
            latest = np.arange(max(len(self.stands) - _LATEST, 0), len(self.stands))
            ratings = self.column("rating")[(seen := np.append(rows, latest))[self.heeded(seen)]]
            if not np.array_equal(scale_sample(ratings), self.ratings):
                self._sample_ratings()
            self._ratings_last = -np.inf
        return distinct(self.column("item")[rows])

    def settle(self) -> tuple[Ints, Ints]:
        """Settle the new rows. Returns those that now stand, and older ones that no longer do."""
        self.ids.settle()
        fresh = self.unsettled
        item, viewer, action = (self.column(n)[fresh] for n in ("item", "viewer", "action"))
        self._count(fresh, 1)
        if "rating" in self.columns:
            older, ratings = self.ratings, self.column("rating")[fresh][self.heeded(fresh)]
            self.ratings = scale_sample(np.append(older, ratings))
            if not np.array_equal(older, self.ratings):
                self._ratings_last = -np.inf
        self.stands.extend(self._is_counted[action])
        rows = np.arange(fresh.start, fresh.stop, dtype=np.int32)
        keys = item.astype(np.int64) << _VIEWER_BITS
        keys |= viewer * self._has_repeat_rule[action]
        unvotes = keys[action == self._unvote]

        named = distinct(keys[keys & _ANY_VIEWER > 0]) if fresh.start else NO_CODES
        met_before, earlier = self._by_key.between(named, named)
        # A vote that has been replaced can never matter again.
        matters = self.stands.values[earlier] | (self.column("action")[earlier] == self._unvote)
        earlier = earlier[matters]
        own = self._by_key.add(keys, rows)
        del keys
        contested = np.concatenate([met_before[matters], unvotes, own.repeats()])
        withdrawn = NO_CODES
        if len(contested := contested[contested & _ANY_VIEWER > 0]):
            contested = distinct(contested)
            stood = earlier[self.stands.values[earlier]]
            self._settle_repeats(distinct(earlier, own.between(contested, contested)[1]))
            withdrawn = stood[~self.stands.values[stood]]
        return rows[self.stands.values[fresh]], withdrawn

    def _settle_repeats(self, rows: Ints) -> None:
        # `round` carries each event's row through.
        kept = settle(replace(self.at(rows), round=rows), self._feedback).columns()
        self.stands.values[rows] = False
        self.stands.values[kept["round"]] = kept["until"] == np.inf if "until" in kept else True

    def naming(self, viewers: Sequence[int] | Ints, items: Sequence[int] = ()) -> Ints:
        """The rows of some viewers or items, even those that have expired."""
        column = self.column("viewer")
        named = column == int(viewers[0]) if len(viewers) == 1 else np.isin(column, viewers)
        return np.flatnonzero(named | np.isin(self.column("item"), items) if items else named)

    def erase(self, viewers: Sequence[int], items: Sequence[int]) -> Ints:
        """Blank some viewers' and items' rows. Returns the items that they were on."""
        self._blank(rows := self.naming(viewers, items))
        self.column("viewer")[rows] = 0
        self.weights.erase(np.array(viewers, np.intp))
        if "rating" in self.columns:
            self.column("rating")[rows] = np.nan
            self._sample_ratings()
        return distinct(self.column("item")[rows])

    def _blank(self, rows: Ints) -> None:
        self._count(rows, -1)
        self.stands.values[rows], self.column("action")[rows] = False, 0

    def _sample_ratings(self) -> None:
        held = np.flatnonzero(self.heeded(slice(len(self.stands))))
        ratings, times = self.column("rating")[held], self.column("time")[held]
        self.ratings = scale_sample(ratings)
        lasts = (times[ratings == each].max() for each in self.ratings)
        self._ratings_last = min(lasts, default=np.inf)

    def index_times(self, horizon: float) -> None:
        """Prepare the latest rows to expire. Those that come too late for that never count."""
        if len(fresh := self.column("time")[(new := self.unsettled)]):
            self.column("action")[new][fresh < max(horizon, self.horizon)] = 0
        self._index_times()

    def _index_times(self) -> None:
        if len(rows := np.flatnonzero(self.column("action")[self._timed_rows :])):
            rows = (rows + self._timed_rows).astype(np.int32)
            added = self._by_time.add(self.column("time")[rows], rows)
            self._next_expiry = min(self._next_expiry, added.keys[0])
        self._timed_rows = len(self)

    def expire(self, horizon: float) -> tuple[Ints, Ints, Ints]:
        """Move the horizon on. Returns the rows that expired, those of them that stood, and any
        that stand in their place: the next of an action that counts once."""
        older, self.horizon = self.horizon, max(horizon, self.horizon)
        if horizon <= self._next_expiry:
            return NO_CODES, NO_CODES, NO_CODES
        rows = self.dated(older, just_before(horizon))
        rows = np.sort(rows[rows < len(self.stands)])
        self._next_expiry = self._by_time.least_from(horizon)
        stood = rows[self.stands.values[rows]]
        firsts = stood[self._counts_once[self.column("action")[stood]]]
        self._blank(rows)
        if "rating" in self.columns and horizon > self._ratings_last:
            self._sample_ratings()
        keys = self.column("item")[firsts].astype(np.int64) << _VIEWER_BITS
        keys |= self.column("viewer")[firsts]
        if not len(keys := distinct(keys[keys & _ANY_VIEWER > 0])):
            return rows, stood, NO_CODES
        others = distinct(self._by_key.between(keys, keys)[1])
        others = others[self._is_counted[self.column("action")[others]]]
        waiting = others[~self.stands.values[others]]
        if len(waiting):
            self._settle_repeats(others)
        return rows, stood, waiting[self.stands.values[waiting]]

    def dated(self, first: float, last: float) -> Ints:
        """The events between two times, ends included."""
        if self._timed_rows < len(self):
            self._index_times()
        rows = self._by_time.between(np.array([first]), np.array([last]))[1]
        return rows[self.column("action")[rows] > 0]

    def at(self, rows: Ints | slice) -> Events:
        """Some rows as `Events`, with the board's item codes and the feedback's action codes."""
        columns = {name: each.values[rows] for name, each in self.columns.items() if name != "arm"}
        columns["action"] = self._feedback_codes[self._sent_action.values[rows]]
        columns["viewer"] = columns["viewer"] - 1
        if "weight" in columns:
            columns["count"] = np.nan_to_num(columns.pop("weight"), nan=1.0)
        return Events(**columns)

    def weighed(self, rows: Ints, version: int | None = None) -> Events:
        """Some rows as `at` gives them, at their viewers' weights, less those that weigh 0."""
        if not self.weights:
            return self.at(rows)
        return weigh(self.at(rows), self.weights.of(self.column("viewer")[rows], version))

    def rows_of(self, items: Ints) -> Ints:
        """The events on some items, standing or not, in no order."""
        lows = items.astype(np.int64) << _VIEWER_BITS
        rows = self._by_key.between(lows, lows | _ANY_VIEWER)[1]
        return rows[self.column("action")[rows] > 0]

    def counted(self, rows: Ints | slice, version: int | None = None) -> Mask:
        """Which events are heeded, and not of an ignored action."""
        counted: Mask = self._is_counted[self.column("action")[rows]] & self.heeded(rows, version)
        return counted
