"""A log too large to hold, as shards that are each a small log of some of its items.

Votes are settled within an item and tallies are sums within an item, so the code for a log in
memory runs unchanged on a shard, wherever the shard is kept: on disk, or on a cluster.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, fields, replace
from functools import partial
from operator import attrgetter
from typing import Generic, Literal, TypeVar

import numpy as np
import polars as pl

from hotrank.arrays import Floats, Ints
from hotrank.engines.quantiles import quantile_of_parts
from hotrank.log.events import ANONYMOUS, Events
from hotrank.log.feedback import Feedback
from hotrank.log.ids import translation
from hotrank.log.log import Catalog, Log, RawLog
from hotrank.log.settling import noting_settled, settle, settled_rows
from hotrank.log.threads import Threads
from hotrank.reading.assemble import MainTable, assemble

# Settling a shard of this size takes about 150 MB.
SHARD_ROWS = 1_000_000
# Items that have more rows than this between them are shared out, by viewer, among several shards.
MAX_SHARD_ROWS = 2_000_000
T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")
U = TypeVar("U")
Rows = TypeVar("Rows", bound=Sized)


class Bag(ABC, Generic[T_co]):
    """A sequence of values that is kept out of memory. This is all that an engine provides."""

    @abstractmethod
    def results(self, job: Callable[[T_co], T]) -> Iterator[T]:
        """A job's result on each value, in order."""

    @abstractmethod
    def regrouped(
        self,
        scatter: Callable[[T_co], Iterable[tuple[int, T]]],
        gather: Callable[[int, Sequence[T]], U],
        groups: int,
    ) -> "Bag[U]":
        """Shuffle: `scatter` cuts values into numbered pieces, and `gather` joins each number's."""


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rows as read. Their codes index the ids given here, or else the reader's."""

    events: Events
    item_ids: pl.Series | None = None
    viewer_ids: pl.Series | None = None


@dataclass(frozen=True, eq=False)
class Shard:
    """A slice of the items as a log of its own. `settled` counts the votes that were replaced."""

    items: slice
    log: Log
    settled: int


@dataclass(frozen=True, eq=False)
class Codes:
    """Translates the item and viewer codes of a chunk into those of the whole log."""

    item_ids: pl.Series
    viewer_ids: pl.Series  # none, if viewers are known only by their fingerprints
    items: Ints
    viewers: Ints

    def events_of(self, chunk: Chunk) -> Events:
        items, viewers = self.items, self.viewers
        if chunk.item_ids is not None:
            items = translation(chunk.item_ids, self.item_ids)
        if chunk.viewer_ids is not None:
            viewers = translation(chunk.viewer_ids, self.viewer_ids)
        if len(self.viewer_ids):
            return chunk.events.recoded(items, viewers)
        return replace(chunk.events, item=items.take(chunk.events.item))


@dataclass(frozen=True, eq=False)
class Sharding:
    """How chunks become shards."""

    count: int
    feedback: Feedback
    timed: bool
    codes: Codes
    created: Floats
    threads: Threads | None

    def by_item(self, chunks: Bag[Chunk]) -> Bag[Shard]:
        """Shards that each hold some threads' items. An oversized one is split by viewer."""

        def homes(events: Events) -> Ints:
            thread = events.item if self.threads is None else self.threads.thread[events.item]
            return thread - thread // self.count * self.count  # several times as fast as %

        def sizes(chunk: Chunk) -> Ints:
            items = np.flatnonzero(rows := np.bincount(chunk.events.item))
            one_each = replace(chunk, events=Events(items, np.zeros_like(items)))
            by_home = np.bincount(homes(self.codes.events_of(one_each)), rows[items], self.count)
            return by_home.astype(int)

        rows = sum(chunks.results(sizes), np.zeros(self.count, int))
        shares = rows // MAX_SHARD_ROWS + 1
        home_of, first_share = np.repeat(np.arange(self.count), shares), np.cumsum(shares) - shares

        def scatter(chunk: Chunk) -> Iterator[tuple[int, Events]]:
            # Only the lists of `compare` need positions and rounds.
            events = replace(self._recoded(chunk), position=None, round=None)
            home = homes(events)
            if len(home_of) > self.count:
                home = first_share[home] + _spread(events) % shares[home]
            return _pieces(events, home)

        def gather(number: int, pieces: Sequence[Events]) -> Shard:
            return self._shard(pieces, slice(int(home_of[number]), None, self.count))

        return chunks.regrouped(scatter, gather, len(home_of))

    def by_owner(self, chunks: Bag[Chunk], owner: Callable[[Events], Ints]) -> Bag[Shard]:
        """Shards of every item, each with all the rows of some viewers, or of some periods."""

        def scatter(chunk: Chunk) -> Iterator[tuple[int, Events]]:
            events = self._recoded(chunk)
            owners = owner(events)
            owned = owners != ANONYMOUS
            return _pieces(events[owned], owners[owned] % self.count)

        def gather(_: int, pieces: Sequence[Events]) -> Shard:
            return self._shard(pieces, slice(0, None, 1))

        return chunks.regrouped(scatter, gather, self.count)

    def _recoded(self, chunk: Chunk) -> Events:
        events = self.codes.events_of(chunk)
        return replace(
            events,
            time=events.time if self.timed else None,
            rating=events.rating if self.feedback.scale else None,
        )

    def _shard(self, pieces: Sequence[Events], items: slice) -> Shard:
        named = len(self.codes.viewer_ids) > 0
        rows = joined(pieces)
        events, answer_votes = settle(rows, self.feedback), None
        settled = settled_rows(rows, events)
        if not named:
            events = replace(events, viewer=None)
        if self.threads is not None:
            events, answer_votes = self.threads.divide(events)
            answer_votes = replace(answer_votes, item=answer_votes.item // items.step)
        created = self.created[items]
        events = replace(events, item=events.item // items.step)
        catalogs = _unnamed(len(created)), _unnamed(0)
        log = Log(events, self.feedback, *catalogs, created, answer_votes=answer_votes)
        return Shard(items, log, settled)


def _unnamed(size: int) -> Catalog:
    return Catalog(pl.repeat(None, size, eager=True))


def _spread(events: Events) -> Ints:
    """Numbers that vary from row to row, but not among one viewer's rows."""
    rows = np.arange(len(events))
    viewer = events.viewer
    return rows if viewer is None else np.where(viewer == ANONYMOUS, rows, viewer)


def _pieces(events: Events, numbers: Ints) -> Iterator[tuple[int, Events]]:
    sizes = np.bincount(numbers)
    # A stable sort of so small a type is a radix sort.
    order = np.argsort(numbers.astype(np.min_scalar_type(len(sizes))), kind="stable")
    for number, rows in enumerate(np.split(order, np.cumsum(sizes)[:-1])):
        if len(rows):
            yield number, events[rows]


def batched(parts: Iterable[Rows], rows: int, join: Callable[[list[Rows]], T]) -> Iterator[T]:
    """Join consecutive parts into batches, all but the last of which have at least `rows` rows."""
    waiting: list[Rows] = []
    for part in filter(len, parts):
        waiting.append(part)
        if sum(map(len, waiting)) >= rows:
            yield join(waiting)
            waiting = []
    if waiting:
        yield join(waiting)


def joined(runs: Sequence[Events]) -> Events:
    """Runs of events end to end. A run with no viewers had no votes to settle."""
    if any(run.viewer is not None for run in runs):
        runs = [
            replace(run, viewer=np.full(len(run), ANONYMOUS)) if run.viewer is None else run
            for run in runs
        ]
    return Events.concat(runs)


def with_columns_of(events: Events, roles: Container[str], time: float = 0.0) -> Events:
    """Add a blank column for each of `roles`, since a log's schema is read from its own events."""
    size = len(events)
    return replace(
        events,
        viewer=np.full(size, ANONYMOUS, np.int32) if "viewer" in roles else None,
        time=np.full(size, time) if "time" in roles else None,
        rating=np.full(size, np.nan) if "rating" in roles else None,
        position=np.full(size, np.nan, np.float32) if "position" in roles else None,
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShardedLog(Log):
    """A log whose `events` are only those that could be kept as counts. Shards hold the rest."""

    chunks: Bag[Chunk]
    sharding: Sharding
    shards: Bag[Shard]

    @classmethod
    def of(cls, raw: RawLog, main: MainTable, chunks: Bag[Chunk] | None) -> Log:
        """The log whose other events are in `chunks`. A table of counts has no others."""
        log = assemble(raw)
        if main.stats is None or chunks is None:
            return log
        item_ids, viewer_ids = raw.items.ids, raw.viewers.ids
        items = translation(main.profiles.ids, item_ids)
        codes = Codes(item_ids, viewer_ids, items, translation(main.viewer_ids, viewer_ids))
        timed = log.events.time is not None
        count = math.ceil(main.stats.rows / SHARD_ROWS)
        sharding = Sharding(count, log.feedback, timed, codes, log.created, Threads.of(raw))
        shards = sharding.by_item(chunks)
        log = noting_settled(log, sum(shards.results(attrgetter("settled"))))
        held = {field.name: getattr(log, field.name) for field in fields(log)}
        return cls(**held, chunks=chunks, sharding=sharding, shards=shards)

    def latest(self, upto: float) -> float:
        return max([super().latest(upto), *self.over(partial(Log.latest, upto=upto))])

    def over(self, job: Callable[[Log], T]) -> Iterator[T]:
        return self.shards.results(lambda shard: job(shard.log))

    def quantile(
        self,
        values: Callable[[Log], Floats],
        share: float,
        method: Literal["lower", "higher", "midpoint"],
    ) -> float:
        return quantile_of_parts(lambda job: self.over(lambda log: job(values(log))), share, method)
