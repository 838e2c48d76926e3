"""Filling viewers' lists from scored candidates, under a cap and with room to explore."""

from functools import cached_property

import numpy as np

from hotrank.arrays import Floats, Ints, Mask
from hotrank.log.events import Pairs
from hotrank.methods.base import Scores
from hotrank.methods.explore import check_share, explore
from hotrank.metrics.lists import Lists
from hotrank.tally.tallies import Tallies


class Slots:
    """Each list has `top` slots, `share` of them to explore, and an item fills at most `cap`."""

    def __init__(
        self, tallies: Tallies, top: int, cap: int | None, share: float, seed: int
    ) -> None:
        check_share(share)
        self.top, self.cap, self.share = top, cap, share
        self.chance = np.random.default_rng(seed)
        self._tallies = tallies
        self._uses = np.zeros(len(tallies.log.items), np.int32)

    @cached_property
    def evidence(self) -> Floats:
        counts = self._tallies.counts
        return np.bincount(counts.item, counts.count, len(self._uses)).astype(float)

    def with_room(self, items: Ints) -> Ints:
        return items if self.cap is None else items[self._uses.take(items) < self.cap]

    def fill(self, pairs: Pairs, scores: Scores) -> tuple[Ints, Mask]:
        """The pairs that get a slot, list by list and in order, and which of them explore.

        Under a cap, viewers take their turns in a random order.
        """
        lists = Lists.of_runs(pairs.viewer)
        if not len(lists) or (self.cap is None and not self.share):
            best = scores.top(self.top, lists)
            return best, np.zeros(len(best), bool)
        chosen, explored = [], []
        for index in self.chance.permutation(len(lists)).tolist():
            rows = np.arange(lists.bounds[index], lists.bounds[index + 1])
            if self.cap is not None:
                rows = rows[self._uses[pairs.item[rows]] < self.cap]
            rows = rows[scores[rows].top()]
            places = explore(self.evidence[pairs.item[rows]], self.top, self.share, self.chance)
            self._uses[pairs.item[rows[places]]] += 1
            chosen.append(rows[places])
            explored.append(places >= self.top)
        return np.concatenate(chosen), np.concatenate(explored)
