"""Picking the best of some scored items, by the same rules as `hotrank.rank`."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from hotrank.arrays import Floats, Ints, Mask
from hotrank.methods.base import Scores
from hotrank.metrics.lists import Lists

# Minus the key, minus the tie-break, and the id. The less, the better the item ranks.
SortKey: TypeAlias = tuple[float, float, str]


@dataclass(frozen=True, eq=False)
class Scored:
    """Item codes with their scores and groups. The last ties are broken by id, not by code."""

    items: Ints
    scores: Scores
    group: Ints
    id_of: Callable[[int], str]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Ints | Mask | slice) -> Self:
        return type(self)(self.items[rows], self.scores[rows], self.group[rows], self.id_of)

    @cached_property
    def _order(self) -> tuple[Floats, Floats]:
        key, tie = self.scores.key, self.scores.tie
        return key, np.zeros(len(key)) if tie is None else tie

    def ids(self, rows: Ints | slice = slice(None)) -> list[str]:
        return list(map(self.id_of, self.items[rows].tolist()))

    def sort_key(self, row: int) -> SortKey:
        key, tie = self._order
        return -float(key[row]), -float(tie[row]), self.id_of(int(self.items[row]))

    def best(self, count: int) -> Ints:
        """The rows of the best `count`, in no order except that the worst of them is last."""
        rows, ahead = np.arange(len(self)), []
        if not (count := min(count, len(self))):
            return rows[:0]
        for column in self._order:
            values = column if len(rows) == len(self) else column[rows]
            cut = np.partition(values, -count)[-count]
            ahead.append(rows[values > cut])
            rows, count = rows[values == cut], count - len(ahead[-1])
            if len(rows) == 1:
                break
        else:
            ids = self.ids(rows)
            rows = rows[heapq.nsmallest(count, range(len(ids)), ids.__getitem__)]
        return np.concatenate([*ahead, rows])

    def leaders(self, count: int) -> Self:
        """The best `count`, in order."""
        rows = self.best(count)
        rows = rows[np.argsort(self.scores.key[rows])[::-1]]
        key = self.scores.key[rows]
        if (key[1:] == key[:-1]).any():
            ids = self.ids(rows)
            rows = rows[sorted(range(len(ids)), key=ids.__getitem__)]
            rows = rows[self.scores[rows].top()]
        return self[rows]

    def rank_of(self, row: int) -> int:
        (key, tie), id_ = self._order, self.sort_key(row)[2]
        level = key == key[row]
        ahead = np.count_nonzero((key > key[row]) | (level & (tie > tie[row])))
        tied = self.ids(np.flatnonzero(level & (tie == tie[row])))
        return 1 + int(ahead) + sum(other < id_ for other in tied)

    def within(self, group: int | None) -> Self:
        return self if group is None else self[self.group == group]


def within_cap(groups: Ints, cap: int) -> Mask:
    """Mark the first `cap` items of each group, and all that are in no group."""
    order = np.argsort(groups, kind="stable")
    kept: Mask = groups == 0
    kept[order[Lists.of_runs(groups[order]).places < cap]] = True
    return kept


def top_k(
    leaders: Callable[[int], Scored], count: int, cap: int | None, excluded: Ints | None = None
) -> Scored:
    """The best `count` that are left after exclusions and caps, looking as deep as that takes."""
    depth = max(count, 1)
    while True:
        found = kept = leaders(depth)
        if excluded is not None:
            kept = kept[~np.isin(kept.items, excluded)]
        if cap is not None:
            kept = kept[within_cap(kept.group, cap)]
        if len(kept) >= count or len(found) < depth:
            return kept if len(kept) <= count else kept[:count]
        depth *= 4
