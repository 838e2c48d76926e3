"""Tallies of a sharded log. Each shard is tallied as a log is, and gives its own items' values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from hotrank.arrays import Floats, Ints
from hotrank.clock import just_before
from hotrank.engines.shards import Bag, Shard, ShardedLog
from hotrank.evaluate.backtest import Cut
from hotrank.evaluate.cuts import Future
from hotrank.formula.evaluate import Value
from hotrank.formula.tree import Input, Latest, Sum, Tally
from hotrank.log.events import Events
from hotrank.log.log import Log
from hotrank.tally.replay import Replay
from hotrank.tally.tallies import Tallies, count_actions, needs_only_counts

# A backtest fetches a tally for as many cuts at once as make this many values.
FETCHED_VALUES = 5_000_000


def _gathered(
    shards: Bag[Shard], job: Callable[[Tally, Log], Floats], tally: Tally, values: Floats
) -> Floats:
    """`values`, by item along the last axis, with every shard's merged into them."""
    rate = tally.rate if isinstance(tally, Sum) else None

    def own(shard: Shard) -> tuple[slice, Floats, Floats | None]:
        # A decayed sum is as of its latest event, which may be in another shard.
        anchor = (
            job(Latest(tally.measure, tally.stream), shard.log) if rate and shard.shared else None
        )
        return shard.items, job(tally, shard.log), anchor

    anchors = np.zeros(values.shape)
    for items, part, anchor in shards.results(own):
        held, held_anchor = values[..., items], anchors[..., items]
        if isinstance(tally, Latest):
            held[:] = _later(held, part)
        elif rate and anchor is not None:
            later = _later(held_anchor, anchor)
            held *= np.exp(rate * np.minimum(held_anchor - later, 0))
            held += part * np.exp(rate * np.minimum(anchor - later, 0))
            held_anchor[:] = later
        else:
            held += part
    return values


def _later(one: Floats, other: Floats) -> Floats:
    """The later of two values of a `Latest`, in which 0 is never."""
    return np.where((one == 0) | (other == 0), one + other, np.maximum(one, other))


class _Fetched(Tallies, ABC):
    def __getitem__(self, node: Input) -> Value:
        if isinstance(node, Sum | Latest) and node not in self._values:
            self._values[node] = self._fetch(node)[self.items]
        return super().__getitem__(node)

    @abstractmethod
    def _fetch(self, tally: Tally) -> Floats:
        """A tally's value for every item of the log."""


class ShardedTallies(_Fetched):
    """`view` gives the tallies of one shard, and may leave some of its events out."""

    def __init__(
        self,
        log: ShardedLog,
        now: float,
        items: Ints | None = None,
        view: Callable[..., Tallies] = Tallies,
    ) -> None:
        super().__init__(log, now, items)
        self._shards, self._view = log.shards, partial(view, now=now)

    def _fetch(self, tally: Tally) -> Floats:
        values, view = self.running(tally).values(), self._view
        if tally.stream == "answers" or (
            tally.stream == "events" and needs_only_counts(tally, self.log)
        ):
            return values
        return _gathered(self._shards, lambda each, log: np.asarray(view(log)[each]), tally, values)

    @cached_property
    def counts(self) -> Events:
        view = self._view

        def count(shard: Shard) -> Events:
            counts = view(shard.log).counts
            return replace(counts, item=counts.item * shard.items.step + shard.items.start)

        size = len(self.log.items)
        parts = [count_actions(self.events, size), *self._shards.results(count)]
        return count_actions(Events.concat(parts), size)


class _AtCut(_Fetched):
    def __init__(self, log: Log, now: float, fetch: Callable[[Tally], Floats]) -> None:
        super().__init__(log, now, np.flatnonzero(log.created <= now))
        self._source = fetch

    def _fetch(self, tally: Tally) -> Floats:
        return self._source(tally)


def sharded_cuts(
    log: ShardedLog, times: Sequence[float], target: tuple[str, ...], horizon: float
) -> Iterator[Cut]:
    """As `replay_cuts`. Each shard replays a run of cuts at a time."""
    length = max(FETCHED_VALUES // max(len(log.items), 1), 1)
    for start in range(0, len(times), length):
        yield from _run_of_cuts(log, times[start : start + length], target, horizon)


def _run_of_cuts(
    log: ShardedLog, times: Sequence[float], target: tuple[str, ...], horizon: float
) -> Iterator[Cut]:
    instants = [just_before(time) for time in times]

    shape, job = (len(times), len(log.items)), partial(_history, instants)

    @cache
    def history(tally: Tally) -> Floats:
        if tally.stream == "answers":  # an answer is an item, so those are all at hand
            return job(tally, log)
        return _gathered(log.shards, job, tally, np.zeros(shape))

    def moment(index: int) -> Tallies:
        return _AtCut(log, instants[index], lambda tally: history(tally)[index])

    changes = np.zeros(shape)
    for items, part in log.shards.results(partial(_changes, times, target, horizon)):
        changes[:, items] += part
    for index, net in enumerate(changes):
        yield Cut(times[index], moment(index), np.flatnonzero(net > 0), net[net > 0])


def _history(instants: Sequence[float], tally: Tally, log: Log) -> Floats:
    replay = Replay(log)
    return np.array([replay.advance(tally, now).values().copy() for now in instants])


def _changes(
    times: Sequence[float], target: tuple[str, ...], horizon: float, shard: Shard
) -> tuple[slice, Floats]:
    future = Future(Replay(shard.log), target)
    changes = np.zeros((len(times), len(shard.log.items)))
    for row, time in zip(changes, times, strict=True):
        items, net = future.changes(time, horizon)
        row[items] = net
    return shard.items, changes
