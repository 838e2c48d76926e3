"""Per-item sums over a log as it stood at one instant, which is all that a method may see."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from hotrank.arrays import Floats, Ints
from hotrank.formula.bind import bind
from hotrank.formula.evaluate import Evaluator, Value
from hotrank.formula.parse import parse
from hotrank.formula.tree import CREATED, NOW, Expression, Given, Input, Latest, Stream, Sum, Tally
from hotrank.log.events import NO_EVENTS, Events
from hotrank.log.ids import positions
from hotrank.log.log import Log
from hotrank.log.schema import Schema
from hotrank.log.settling import occurring
from hotrank.tally.aggregates import Aggregate, Sums
from hotrank.tally.running import Running

# Events are added this many at a time, since a decayed sum needs several arrays of that length.
_BATCH = 2**20
# Arrays of this length stay in the processor's cache.
_CACHED = 2**16


def stream_of(log: Log, stream: Stream) -> Events:
    events: Events | None = getattr(log, stream)
    return NO_EVENTS if events is None else events


def in_window(events: Events, tally: Tally, now: float) -> Events:
    """Keep the events that fall in a tally's sliding window, if it has one."""
    if isinstance(tally, Latest) or tally.window is None or events.time is None:
        return events
    return events[events.time > now - tally.window]


def count_actions(events: Events, size: int) -> Events:
    """Condense events without ratings to one entry per item and action, with a count."""
    codes = np.array(occurring(events.action) or [0])
    column_of = np.searchsorted(codes, np.arange(codes[-1] + 1))
    counts = np.zeros(size * len(codes))
    for start in range(0, len(events), _CACHED):
        part = events[start : start + _CACHED]
        cells = column_of.take(part.action)
        cells += part.item * np.intp(len(codes))
        np.add.at(counts, cells, 1.0 if (weights := part.weights) is None else weights)
    items, columns = np.divmod(filled := np.flatnonzero(counts), len(codes))
    return Events(items, codes[columns], count=counts[filled])


class Tallies:
    """The inputs of formulas for some or all of a log's items at `now`, each computed on demand.

    Every array is aligned with `items`. This class scans the log; folds, backtests, streams and
    live boards have quicker ways to the same numbers, and override `running`.
    """

    def __init__(self, log: Log, now: float, items: Ints | None = None) -> None:
        self.log = log
        self.now = now
        self.items: Ints = np.arange(len(log.items)) if items is None else items
        self._values: dict[Input, Value] = {NOW: now}

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, node: Input) -> Value:
        if node not in self._values:
            if isinstance(node, Sum | Latest):
                self._values[node] = self.running(node).values(self.items)
            elif isinstance(node, Given):
                given = self._given(node)[self.items]
                self._values[node] = np.where(np.isfinite(given), given, 0.0)
        return self._values[node]

    @property
    def schema(self) -> Schema:
        return self.log.schema

    @property
    def created(self) -> Floats:
        """Creation times, with an unknown one as 0: older than anything."""
        return np.asarray(self[CREATED])

    @cached_property
    def events(self) -> Events:
        """The events that stand at `now`. Whatever learns must learn from these alone."""
        return self.log.events.standing(self.now)

    @cached_property
    def last_event(self) -> float:
        """The time of the newest of `events`, or 0."""
        return float(self.events.times.max(initial=0))

    def past(self) -> Log:
        """The log as it stood at `now`, for whatever learns from the order of events."""
        log = self.log
        return replace(
            log,
            events=_known(log.events, self.now),
            answers=log.answers and _known(log.answers, self.now),
            answer_votes=log.answer_votes and _known(log.answer_votes, self.now),
            created=np.where(log.created <= self.now, log.created, np.nan),
            raw=None,
        )

    def forget(self) -> None:
        """Free the values that have been worked out so far."""
        self._values = {NOW: self._values[NOW]}

    def evaluate(self, formula: str) -> Floats:
        """A formula's value for each item, as in `tallies.evaluate("decayed(ups, 6)")`."""
        return self.evaluator().column(_bound(formula, self.schema))

    def evaluator(self) -> Evaluator:
        return Evaluator(self.__getitem__, len(self))

    def running(self, tally: Tally) -> Running:
        """A tally for every item of the log."""
        if tally.stream != "events":
            events = stream_of(self.log, tally.stream).standing(self.now)
        elif needs_only_counts(tally, self.log):
            events = self.counts
        else:
            events = self.events
        running, events = Running(tally, len(self.log.items)), in_window(events, tally, self.now)
        for start in range(0, len(events) or 1, _BATCH):
            running.add(events[start : start + _BATCH])
        return running

    def summed(self, aggregate: Aggregate[Sums]) -> Sums:
        return aggregate.of(self)

    @cached_property
    def viewers_as_items(self) -> Ints:
        """Each viewer's code as an item, or -1. Only people are both."""
        log = self.log
        if log.people:
            return positions(log.viewers.ids, log.items.ids)
        return np.full(len(log.viewers), -1)

    @cached_property
    def counts(self) -> Events:
        """Standing events per item and action, which is all that most tallies need."""
        return count_actions(self.events, len(self.log.items))

    def _given(self, node: Given) -> Floats:
        if node.kind == "attribute":
            return self.log.items.attributes[node.name].cast(pl.Float64).to_numpy()
        return self.log.created if node.kind == "created" else self.log.totals[node.name]


@lru_cache(maxsize=64)
def _bound(formula: str, schema: Schema) -> Expression:
    return bind(parse(formula), schema, {}).score


def _known(events: Events, now: float) -> Events:
    """The events as they were known at `now`: later ones, and later withdrawals, are hidden."""
    past = events if (events.times <= now).all() else events[events.times <= now]
    if past.until is None:
        return past
    return replace(past, until=np.where(past.until <= now, past.until, np.inf))


def needs_only_counts(tally: Tally, log: Log) -> bool:
    """Whether counts per item and action are enough for a tally, with no times or ratings."""
    timeless = isinstance(tally, Sum) and tally.window is None and tally.rate is None
    return timeless and log.events.rating is None


class SuppliedTallies(Tallies):
    """Tallies that are fetched from `supply`, by default for the items created by `now`."""

    def __init__(
        self, log: Log, now: float, supply: Callable[[Tally], Running], items: Ints | None = None
    ) -> None:
        super().__init__(log, now, np.flatnonzero(log.created <= now) if items is None else items)
        self._supply = supply

    def running(self, tally: Tally) -> Running:
        return self._supply(tally)


class HeldOutTallies(Tallies):
    """Tallies with some events held out for testing. Counts are subtracted, not redone."""

    def __init__(self, whole: Tallies, rows: Ints) -> None:
        super().__init__(whole.log, whole.now, whole.items)
        self._whole, self._rows = whole, rows

    @cached_property
    def events(self) -> Events:
        kept = np.ones(len(self._whole.events), bool)
        kept[self._rows] = False
        return self._whole.events[kept]

    def past(self) -> Log:
        return replace(super().past(), events=self.events)

    @cached_property
    def counts(self) -> Events:
        if (events := self._whole.events).weights is not None:
            # Subtracting fractions would leave a trace of the held-out rows in the rounding.
            return count_actions(self.events, len(self.log.items))
        removed = Events(events.item.take(self._rows), events.action.take(self._rows))
        removed = count_actions(removed, len(self.log.items))
        negated = replace(removed, count=None if removed.count is None else -removed.count)
        return count_actions(Events.concat([self._whole.counts, negated]), len(self.log.items))
