"""A board's events in memory, with repeated and withdrawn votes settled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotrank.arrays import Floats, Ints, Mask
from hotrank.live.state.containers import NO_CODES, GrowingArray, SortedIndex, distinct
from hotrank.live.store.change import DIGEST, EVENT_COLUMNS, Change
from hotrank.log.events import Events
from hotrank.log.feedback import UNVOTE, Feedback
from hotrank.log.meaning import scale_sample
from hotrank.log.settling import ruled, settle

# An event's key is its item's code, then its viewer's if repeats of its action need settling.
_VIEWER_BITS = 32
_ANY_VIEWER = 2**_VIEWER_BITS - 1


class EventStore:
    """The events as columns. `absorb` appends rows, and `settle` decides which of them stand.

    An action's code is the board's own, and never changes. An erased row has the action 0.
    """

    def __init__(self) -> None:
        self.columns = {
            name: GrowingArray(dtype)
            for name, (dtype, blank) in EVENT_COLUMNS.items()
            if blank == 0
        }
        # The digests of events' ids, to recognise an event that is sent again.
        self.digests, self.digest_count = SortedIndex(), 0
        self._new_digests: list[bytes] = []
        # Enough of the ratings to infer their scale from, and when the first one arrived.
        self.ratings: Floats = np.empty(0)
        self.first_rated = 0.0
        self.unsettle()

    def __len__(self) -> int:
        return len(self.columns["item"])

    def column(self, name: str) -> NDArray[Any]:
        return self.columns[name].values

    def unsettle(self) -> None:
        """Mark every row as unsettled, for when the meaning of actions has changed."""
        self.stands = GrowingArray(bool)
        self.action_counts = np.zeros(256, np.int64)
        self._by_key = SortedIndex()

    def absorb(self, change: Change) -> None:
        for name, run in change.events.items():
            if name not in self.columns:
                self.columns[name] = GrowingArray(*EVENT_COLUMNS[name], size=run.start)
            column = self.columns[name]
            column.extend(change.column(name)[len(column) - run.start :])
        if digests := change.digests:
            fresh = digests.data[(self.digest_count - digests.start) * DIGEST.itemsize :]
            self._new_digests.append(fresh)
            self.digest_count += len(fresh) // DIGEST.itemsize
        self.first_rated = max(self.first_rated, change.first_rated)

    def interpret(self, names: Sequence[str], feedback: Feedback) -> None:
        """Map the board's action codes to those of `feedback`. `names` are the actions, by code."""
        self._feedback = feedback
        self._feedback_codes = np.array([feedback.codes.get(name, 0) for name in names], np.uint8)
        self._is_counted = np.array([bool(name) and name not in feedback.ignored for name in names])
        self._has_repeat_rule = ruled(feedback)[self._feedback_codes] & self._is_counted
        self._unvote = names.index(UNVOTE.name) if UNVOTE.name in names else -1

    @property
    def unsettled(self) -> slice:
        return slice(len(self.stands), len(self))

    @property
    def signature(self) -> tuple[object, ...]:
        """A summary of the events that changes whenever their schema could."""
        return (self.action_counts > 0).tobytes(), self.ratings.tobytes(), len(self.columns)

    def settle(self) -> tuple[Ints, Ints]:
        """Settle the new rows. Returns those that now stand, and older ones that no longer do."""
        if self._new_digests:
            digests = np.frombuffer(b"".join(self._new_digests), DIGEST)
            self._new_digests.clear()
            self.digests.add(digests["key"], digests["check"])
            del digests
        fresh = self.unsettled
        item, viewer, action = (self.column(n)[fresh] for n in ("item", "viewer", "action"))
        self.action_counts += np.bincount(action, minlength=len(self.action_counts))
        if "rating" in self.columns:
            self.ratings = scale_sample(np.append(self.ratings, self.column("rating")[fresh]))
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

    def erase(self, viewers: Sequence[int]) -> Ints:
        """Blank some viewers' rows. Returns the items that they were on."""
        rows = np.flatnonzero(np.isin(self.column("viewer"), viewers))
        action = self.column("action")
        self.action_counts -= np.bincount(action[rows], minlength=len(self.action_counts))
        self.stands.values[rows] = False
        self.column("viewer")[rows] = action[rows] = 0
        if "rating" in self.columns:
            self.column("rating")[rows] = np.nan
            self.ratings = scale_sample(self.column("rating"))
        return distinct(self.column("item")[rows])

    def at(self, rows: Ints | slice) -> Events:
        """Some rows as `Events`, with the board's item codes and the feedback's action codes."""
        columns = {name: column.values[rows] for name, column in self.columns.items()}
        columns["action"] = self._feedback_codes[columns["action"]]
        columns["viewer"] = columns["viewer"] - 1
        if "weight" in columns:
            columns["count"] = np.nan_to_num(columns.pop("weight"), nan=1.0)
        return Events(**columns)

    def rows_of(self, items: Ints) -> Ints:
        """The events on some items, standing or not, in no order."""
        lows = items.astype(np.int64) << _VIEWER_BITS
        rows = self._by_key.between(lows, lows | _ANY_VIEWER)[1]
        return rows[self.column("action")[rows] > 0]

    def counted(self, rows: Ints | slice) -> Mask:
        """Which events are neither erased nor of an ignored action."""
        counted: Mask = self._is_counted[self.column("action")[rows]]
        return counted
