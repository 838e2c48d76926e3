"""Tallies of a sharded log. Each shard is tallied as a log is, and gives its own items' values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from hotrank.arrays import Floats, Ints
from hotrank.clock import just_before
from hotrank.data.events import Events
from hotrank.data.log import Log
from hotrank.data.shards import Shard, ShardedLog
from hotrank.evaluate.backtest import Cut
from hotrank.evaluate.cuts import Future
from hotrank.language.arithmetic import Value
from hotrank.language.expression import Input, Latest, Sum, Tally
from hotrank.tally.replay import Replay
from hotrank.tally.tallies import Tallies, count_actions, needs_only_counts

# A backtest fetches a tally for as many cuts at once as make this many values.
FETCHED_VALUES = 5_000_000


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
        view: Callable[[Log, float], Tallies] = Tallies,
    ) -> None:
        super().__init__(log, now, items)
        self._shards, self._view = log.shards, partial(_viewed, view, now)

    def _fetch(self, tally: Tally) -> Floats:
        values, view = self.running(tally).values(), self._view
        if tally.stream == "answers" or (
            tally.stream == "events" and needs_only_counts(tally, self.log)
        ):
            return values
        for items, part in self._shards.results(lambda shard: (shard.items, view(shard)[tally])):
            values[items] += part
        return values

    @cached_property
    def counts(self) -> Events:
        view = self._view

        def count(shard: Shard) -> Events:
            counts = view(shard).counts
            return replace(counts, item=counts.item * shard.items.step + shard.items.start)

        size = len(self.log.items)
        parts = [count_actions(self.events, size), *self._shards.results(count)]
        return count_actions(Events.concat(parts), size)


def _viewed(view: Callable[[Log, float], Tallies], now: float, shard: Shard) -> Tallies:
    return view(shard.log, now)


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

    def by_cut(job: Callable[[Log], Floats]) -> Floats:
        values = np.zeros((len(times), len(log.items)))
        for items, part in log.shards.results(lambda shard: (shard.items, job(shard.log))):
            values[:, items] = part
        return values

    @cache
    def history(tally: Tally) -> Floats:
        job = partial(_history, tally, instants)
        # An answer is an item, so those are all at hand.
        return job(log) if tally.stream == "answers" else by_cut(job)

    def moment(index: int) -> Tallies:
        return _AtCut(log, instants[index], lambda tally: history(tally)[index])

    for index, gains in enumerate(by_cut(partial(_gains, times, target, horizon))):
        yield Cut(times[index], moment(index), np.flatnonzero(gains), gains[gains > 0])


def _history(tally: Tally, instants: Sequence[float], log: Log) -> Floats:
    replay = Replay(log)
    return np.array([replay.advance(tally, now).values().copy() for now in instants])


def _gains(times: Sequence[float], target: tuple[str, ...], horizon: float, log: Log) -> Floats:
    future, gains = Future(Replay(log), target), np.zeros((len(times), len(log.items)))
    for row, time in zip(gains, times, strict=True):
        items, gained = future.gains(time, horizon)
        row[items] = gained
    return gains
