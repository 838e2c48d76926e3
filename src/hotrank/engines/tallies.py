"""Tallies of a sharded log. Each shard is tallied as a log is, and gives its own items' values."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

from hotrank.arrays import Ints
from hotrank.engines.shards import Shard, ShardedLog
from hotrank.formula.tree import Sum, Tally
from hotrank.log.events import Events
from hotrank.tally.running import Running
from hotrank.tally.tallies import Tallies, count_actions, needs_only_counts


class ShardedTallies(Tallies):
    """Tallies merged from all shards. `view` tallies one shard, and may hold out some events."""

    def __init__(
        self,
        log: ShardedLog,
        now: float,
        items: Ints | None = None,
        view: Callable[..., Tallies] = Tallies,
    ) -> None:
        super().__init__(log, now, items)
        self._shards, self._view = log.shards, partial(view, now=now)
        # The tallies that came with others, and so need no pass over the shards.
        self._incidental: dict[Tally, Running] = {}

    def running(self, tally: Tally) -> Running:
        if tally in self._incidental:
            return self._incidental.pop(tally)
        running, view = super().running(tally), self._view
        # An answer is an item, so those are all at hand. Counts are fetched once for all tallies.
        is_counted = tally.stream == "events" and needs_only_counts(tally, self.log)
        if tally.stream != "answers" and not is_counted:
            parts = self._shards.results(lambda s: (s.items, view(s.log).running(tally)))
            for items, part in parts:
                running.merge(part, items)
        if isinstance(tally, Sum) and tally.rate is not None and tally.window is None:
            latest = running.latest()
            self._incidental[latest.tally] = latest
        return running

    @cached_property
    def counts(self) -> Events:
        view = self._view

        def count(shard: Shard) -> Events:
            counts = view(shard.log).counts
            return replace(counts, item=counts.item * shard.items.step + shard.items.start)

        size = len(self.log.items)
        parts = [count_actions(self.events, size), *self._shards.results(count)]
        return count_actions(Events.concat(parts), size)
