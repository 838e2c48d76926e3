"""The one place where events become a tally. Scans, backtests and live boards all add to it."""

from copy import deepcopy
from functools import cached_property
from typing import Self

import numpy as np

from hotrank.arrays import Floats, Ints, Mask
from hotrank.formula.evaluate import OPERATIONS, Evaluator
from hotrank.formula.tree import Latest, Measure, Number, Sum, Tally
from hotrank.log.events import Events


def amounts(measure: Measure, events: Events) -> Floats:
    """What each event adds to a sum of the measure."""
    added: Floats = np.array(measure.actions).take(events.action)
    if events.rating is not None and measure.rating != Number(0.0):
        rated = ~np.isnan(events.rating)
        ratings = events.rating[rated]
        added[rated] = Evaluator(lambda _: ratings)(measure.rating)
    return added if (weights := events.weights) is None else added * weights


class Running:
    """One tally for every item, to which events can be added in any order and any batches.

    Unless the tally is `reversible`, subtracting a withdrawn vote leaves a trace of it in the
    rounding. To leave none, `clear` its item and add the events that still stand. The caller also
    chooses the events that fall in a window.
    """

    def __init__(self, tally: Tally, size: int) -> None:
        self.tally = tally
        self._timed = isinstance(tally, Latest) or tally.rate is not None
        self._sums, self._weighted = np.zeros(size), False
        self._latest = np.full(size if self._timed else 0, -np.inf)

    def values(self, items: Ints | slice = slice(None)) -> Floats:
        """The tally of each item: its sum, or the time of its latest event (0 if none)."""
        if isinstance(self.tally, Sum):
            return self._sums[items]
        latest = self._latest[items]
        return np.where(latest > -np.inf, latest, 0.0)

    def latest(self) -> "Running":
        """The tally of when a decayed sum last changed, which such a sum has to know anyway."""
        latest = Running(Latest(self.tally.measure, self.tally.stream), len(self._sums))
        latest._latest[:] = self._latest
        return latest

    def add(self, events: Events) -> Self:
        added = amounts(self.tally.measure, events)
        self._weighted |= events.count is not None or events.trust is not None
        if not self._timed or events.time is None:
            np.add.at(self._sums, events.item, added)
            return self
        counted = slice(None) if added.all() else np.flatnonzero(added != 0)
        item, time = events.item[counted].astype(np.intp), events.time[counted]
        # Where items come many times over, it pays to list each once.
        moved = item if len(item) < len(self._latest) else np.flatnonzero(np.bincount(item))
        before = self._latest[moved]
        np.maximum.at(self._latest, item, time)
        if isinstance(self.tally, Sum):
            self._sums[moved] = self._faded(self._sums[moved], before, self._latest[moved])
            np.add.at(self._sums, item, self._faded(added[counted], time, self._latest[item]))
        return self

    def merge(self, other: "Running", items: slice = slice(None)) -> Self:
        """Add the same tally taken over other events. `items` says which of ours it covers."""
        if not self._timed:
            self._sums[items] += other._sums
            return self
        latest = np.maximum(self._latest[items], other._latest)
        anchor = np.nan_to_num(latest, neginf=0.0)  # an item may have no events on either side
        own = self._faded(self._sums[items], self._latest[items], anchor)
        self._sums[items] = own + self._faded(other._sums, other._latest, anchor)
        self._latest[items] = latest
        return self

    def _faded(self, amounts: Floats, since: Floats, until: Floats) -> Floats:
        """Decay amounts from one time to another, if this tally decays."""
        if not (isinstance(self.tally, Sum) and self.tally.rate):
            return amounts
        faded: Floats = amounts * OPERATIONS["exp"](self.tally.rate * (since - until))
        return faded

    @property
    def reversible(self) -> bool:
        """Whether `subtract` undoes `add` exactly."""
        return self._adds_round_amounts and not self._weighted

    @cached_property
    def _adds_round_amounts(self) -> bool:
        """Whether `subtract` is exact: every amount is a small multiple of 1/256."""
        measure = self.tally.measure
        round_amounts = all(abs(each) <= 2**16 and each * 256 % 1 == 0 for each in measure.actions)
        return round_amounts and not self._timed and measure.rating == Number(0.0)

    def subtract(self, events: Events) -> Ints:
        """Undo `add`, to within rounding, and return the items that must be tallied afresh.

        Those are the items that lose their latest event, or are left with little but rounding.
        """
        removed = amounts(self.tally.measure, events)
        counted = np.flatnonzero(removed)
        item, removed = events.item[counted], removed[counted]
        in_doubt: Mask = np.zeros(len(item), bool)
        if self._timed and events.time is not None:
            in_doubt = events.time[counted] >= self._latest[item]
            removed = self._faded(removed, events.time[counted], self._latest[item])
        if isinstance(self.tally, Sum):
            np.subtract.at(self._sums, item, removed)
            if not self.reversible:
                in_doubt |= np.abs(self._sums[item]) < 1e-3 * np.abs(removed)
        return item[in_doubt]

    def reserve(self, size: int) -> None:
        """Make room for at least this many items."""
        if size > len(self._sums):
            room = (0, 2 * size - len(self._sums))
            self._sums = np.pad(self._sums, room)
            if self._timed:
                self._latest = np.pad(self._latest, room, constant_values=-np.inf)

    def clear(self, items: Ints) -> None:
        self._sums[items] = 0.0
        if self._timed:
            self._latest[items] = -np.inf

    def copy(self) -> Self:
        return deepcopy(self, {id(self.tally): self.tally})
