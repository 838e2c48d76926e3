"""A log's votes, indexed so that any viewer's or item's can be counted over any stretch of time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from hotrank.arrays import Floats, Ints, Mask
from hotrank.clock import DAY, HOUR
from hotrank.log.approvals import find
from hotrank.log.events import ANONYMOUS, Events, pair_keys
from hotrank.log.feedback import Feedback
from hotrank.metrics.lists import Lists, members

# Fewer accounts than this act alike too often, as friends do, to be suspected of it.
FEWEST = 5
# People who vote alike honestly are allowed this many times the usual chance of a vote.
TASTE = 3.0
# Votes that are this many seconds apart are as good as simultaneous.
SLACK = 600.0
ABOUT_THEN = 6 * HOUR
# An item is in its prime while more than this share of the site's votes come at about its age.
_PRIME = 0.02
# A new item draws its crowd within about this long.
_RISE = 3 * DAY
# What is usual at some time is judged from at least this many votes before it, and after it.
SURROUNDINGS = 1000
# A vote is a stray if it is this many times as far from the middle of a run as is usual.
_STRAY = 6
_AGES_SAMPLED = 100_000


@dataclass(frozen=True, eq=False)
class Finding:
    """Viewers whom one test suspects, and the votes that it rests on."""

    kind: Literal["lockstep", "burst", "author"]
    viewers: Ints
    votes: Ints
    # How many such votes the site's traffic would make likely, and the logarithm of the chance of
    # as strong a case anywhere in the log.
    expected: float
    log_chance: float


class VoteIndex:
    """Votes in order of an owner's code, and then of time."""

    def __init__(self, owner: Ints, owners: int) -> None:
        self._keys = np.sort(pair_keys(owner, np.arange(len(owner))))
        self.votes: Ints = self._keys.astype(np.int32)
        self.sizes = np.bincount(owner, minlength=owners)
        self.bounds = np.append(0, self.sizes.cumsum())

    def place(self, owner: Ints, vote: Ints) -> Ints:
        """Where in `votes` each owner's first vote from that one on is."""
        return self._keys.searchsorted(pair_keys(owner, vote))

    def count(self, owner: Ints, start: Ints, stop: Ints) -> Ints:
        return self.place(owner, stop) - self.place(owner, start)

    def of(self, owners: Ints) -> Ints:
        return self.votes[members(self.bounds, owners)[0]]

    def between(self, owners: Ints, start: Ints, stop: Ints) -> tuple[Ints, Ints]:
        """Each owner's votes from `start` up to `stop`, and for each its owner's place."""
        bounds = np.column_stack([self.place(owners, start), self.place(owners, stop)]).ravel()
        places, which = members(bounds, 2 * np.arange(len(owners)))
        return self.votes[places], which


class Votes:
    """Each named viewer's first vote each way on each item. A vote's number is its place in time.

    A side is one way of voting on one item: twice the item's code, plus 1 for against. So the
    difference between two votes' numbers is the site's traffic between them.
    """

    def __init__(self, events: Events, feedback: Feedback, created: Floats, viewers: int) -> None:
        viewer, self.timed = np.asarray(events.viewer), events.time is not None
        time = np.zeros(len(events)) if events.time is None else events.time
        # Any event shows that an account exists. ANONYMOUS indexes the last place.
        first_seen = np.full(viewers + 1, np.inf)
        np.minimum.at(first_seen, viewer, time)
        grades = feedback.grades(events.action, events.rating)
        # Where there are only views, they are what ranks.
        counts = (viewer != ANONYMOUS) & ((grades != 0) | ~grades.any())
        rows = np.flatnonzero(counts if events.count is None else counts & (events.count > 0))
        rows = rows[np.argsort(time[rows], kind="stable")]
        side = 2 * events.item[rows].astype(np.int32) + (grades[rows] < 0)
        firsts = np.sort(np.unique(pair_keys(viewer[rows], side), return_index=True)[1])
        rows = rows[firsts]

        self.viewer: Ints = viewer[rows]
        self.side: Ints = side[firsts]
        self.time: Floats = time[rows]
        self.by_day = self.timed and not (self.time % DAY).any()
        self.first_seen: Floats = first_seen[:-1]
        self.created: Floats = np.nan_to_num(created) if self.timed else np.zeros(len(created))
        shown = (grades == 0) & (viewer != ANONYMOUS)
        self._shown = np.sort(pair_keys(viewer[shown], events.item[shown]))
        self.by_viewer = VoteIndex(self.viewer, viewers)
        self.by_side = VoteIndex(self.side, 2 * len(created))
        # An item's first vote may be what dates it, so it says nothing of when votes come.
        some = self.by_side.votes[:: len(rows) // _AGES_SAMPLED + 1]
        some = some[some != self.by_side.votes[self.by_side.bounds[self.side[some]]]]
        self._ages = np.sort(self.time[some] - self.created[self.side[some] // 2])

    def __len__(self) -> int:
        return len(self.side)

    @cached_property
    def earlier(self) -> Ints:
        """How many votes each one's viewer had cast before it."""
        index, earlier = self.by_viewer, np.empty(len(self), np.int32)
        earlier[index.votes] = np.arange(len(self)) - np.repeat(index.bounds[:-1], index.sizes)
        return earlier

    def during(self, since: Floats | float, until: Floats | float) -> tuple[Ints, Ints]:
        """The numbers at which the votes of some stretches of time start and stop."""
        start, stop = self.time.searchsorted(since), self.time.searchsorted(until, "right")
        return np.asarray(start), np.asarray(stop)

    def stretches(self, votes: Ints, runs: Lists) -> tuple[Floats, Floats]:
        """The time that each run of ascending votes covers, strays aside, with some slack."""
        times, run = self.time[votes], np.repeat(np.arange(len(runs)), runs.lengths)
        middle = runs.starts + runs.lengths // 2
        off = np.abs(times - times[middle][run])
        usual = off[np.lexsort((off, run))][middle][run]
        is_near = off <= _STRAY * usual + (DAY if self.by_day else SLACK)
        since = np.minimum.reduceat(np.where(is_near, times, np.inf), runs.starts)
        until = np.maximum.reduceat(np.where(is_near, times, -np.inf), runs.starts)
        slack = np.maximum((until - since) / 4, SLACK)
        return since - slack, until + slack

    def around(self, start: Ints, stop: Ints) -> tuple[Ints, Ints]:
        """Stretches of votes, with their surroundings."""
        reach = np.maximum(stop - start, SURROUNDINGS)
        return np.maximum(start - reach, 0), np.minimum(stop + reach, len(self))

    def were_shown(self, viewer: Ints, item: Ints) -> Mask:
        return find(pair_keys(viewer, item), self._shown) >= 0

    def in_prime(self, side: Ints, since: Floats, until: Floats) -> Mask:
        """Whether each item was then about the age at which the site's items draw crowds."""
        return self.usual_share(side, since - ABOUT_THEN, until + ABOUT_THEN) > _PRIME

    def is_taking_off(
        self, side: Ints, since: Floats, until: Floats, others: Ints | int = 0
    ) -> Mask:
        """Whether each item seems old only by stray votes, fewer than come around this stretch.

        An item with no date is as old as its first vote, which a ring's disguise may have cast.
        `others` are the votes within the stretch that are not under suspicion.
        """
        index, (start, stop) = self.by_side, self.during(since, until)
        earlier, later = self.during(since - _RISE, until + _RISE)
        around = index.count(side, earlier, start) + index.count(side, stop, later)
        strays = index.count(side, 0 * earlier, earlier)
        taking_off: Mask = self.is_undated(side) & (strays > 0) & (around + others > strays)
        return taking_off

    def is_undated(self, side: Ints) -> Mask:
        """Whether nothing but its first vote says how old each item is."""
        index = self.by_side
        undated: Mask = self.created[side // 2] >= self.time[index.votes[index.bounds[side]]]
        return undated

    def usual_share(self, side: Ints, since: Floats, until: Floats) -> Floats:
        """The share of the site's votes that come at the ages which these items then had."""
        born, ages = self.created[side // 2], self._ages
        within = ages.searchsorted(until - born, "right") - ages.searchsorted(since - born)
        return within / max(len(ages), 1)


def log_tail(observed: Floats | Ints, expected: Floats) -> Floats:
    """Chernoff's bound on the logarithm of the chance of so many rare events, or more."""
    ratio = np.clip(expected / np.maximum(observed, 1e-9), 1e-300, 1)
    bound: Floats = observed * (np.log(ratio) + 1 - ratio)
    return bound
