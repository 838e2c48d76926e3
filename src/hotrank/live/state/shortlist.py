"""Finding the leaders exactly while scoring only a few items.

A shortlist holds the items with the highest upper bounds over a coming stretch of time, and a
cutoff that no other item can reach in it. Any item that changes joins the list. So if the best few
on the list clear the cutoff, they are the best of all; if not, the list is rebuilt.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hotrank.arrays import Ints
from hotrank.formula.bounds import Range
from hotrank.formula.tree import NOW, Expression, Now, walk
from hotrank.live.state.containers import NO_CODES, distinct
from hotrank.live.state.order import Scored, SortKey
from hotrank.live.state.tallies import ItemInputs, LiveTallies

# How far a sum over all items may move, as a share of itself, for each second that a list lasts.
_DRIFT = 1e-5
_SHORTEST_SPAN = 0.5


@dataclass(frozen=True, eq=False)
class Shortlist:
    members: Ints
    # Every other item ranks below this while the shared inputs are in `ranges`. None: no other.
    cutoff: SortKey | None
    ranges: Mapping[Expression, Range]
    touches: int  # how far into the log of changed items it has read

    def covers(self, common: Mapping[Expression, float]) -> bool:
        return all(low <= common[node] <= high for node, (low, high) in self.ranges.items())

    def proves(self, leaders: Scored, count: int) -> bool:
        """Whether its best `count` members are the best of all."""
        cutoff = self.cutoff
        return cutoff is None or (len(leaders) == count and leaders.sort_key(-1) <= cutoff)

    def trimmed(self, live: LiveTallies, copied: ItemInputs, size: int) -> Self:
        """Keep the `size` members with the highest upper bounds, and set the cutoff to match."""
        if len(copied.items) <= size:
            return self
        ceilings = live.upper_bounds(copied, self.ranges)
        rows = ceilings.best(size)
        last = ceilings.sort_key(int(rows[-1]))
        return replace(self, members=ceilings.items[rows], cutoff=min(last, self.cutoff or last))


@dataclass
class Tier:
    """A shortlist's size, and how many seconds it lasts: fewer while its bounds are too loose."""

    size: int
    longest_span: float
    span: float
    shortlist: Shortlist | None = None
    disabled_until: float = -np.inf


class Leaders:
    """Finds the best of a board or group from a narrow shortlist, drawn from a wide one."""

    NARROW, WIDE = 256, 16_384

    def __init__(self, live: LiveTallies, group: int | None) -> None:
        self._live, self._group = live, group
        self._narrow, self._wide = Tier(self.NARROW, 10, 10), Tier(self.WIDE, 600, 600)
        self._drifts = any(isinstance(node, Now) for node in walk(live.bound.key))

    def __call__(self, count: int) -> Scored:
        common = self._live.common()
        for tier in (self._narrow, self._wide):
            if count > tier.size // 2 or common[NOW] < tier.disabled_until:
                continue
            for afresh in (False, True):
                shortlist = self._list(tier, common, afresh=afresh)
                leaders = self._live.score(shortlist.members).leaders(count)
                if shortlist.proves(leaders, count):
                    return leaders
            if tier.span == _SHORTEST_SPAN:
                tier.disabled_until = common[NOW] + tier.longest_span / 10
            tier.span = max(tier.span / 8, _SHORTEST_SPAN)
        return self._live.score(self.everything().members).leaders(count)

    def everything(self) -> Shortlist:
        visible = self._live.state.items.visible(group=self._group)
        return Shortlist(np.flatnonzero(visible), None, {}, self._live.touches)

    def wide(self) -> Shortlist:
        return self._list(self._wide, self._live.common())

    def _list(
        self, tier: Tier, common: Mapping[Expression, float], *, afresh: bool = False
    ) -> Shortlist:
        """Bring a tier's shortlist up to date, rebuilding it if it has expired or if `afresh`."""
        shortlist = None if afresh or tier.shortlist is None else self._updated(tier.shortlist)
        if shortlist is not None and not shortlist.covers(common):
            shortlist, tier.span = None, min(2 * tier.span, tier.longest_span)
        if shortlist is None:
            shortlist = self._longlist(tier, common)
        elif len(shortlist.members) <= 2 * tier.size:
            tier.shortlist = shortlist
            return shortlist
        copied = self._live.inputs_of(shortlist.members)
        tier.shortlist = shortlist.trimmed(self._live, copied, tier.size)
        return tier.shortlist

    def _updated(self, shortlist: Shortlist) -> Shortlist | None:
        """Add the items that have changed since it was made. None if they are no longer known."""
        touched = self._live.touched_since(shortlist.touches)
        if touched is None or not len(touched):
            return None if touched is None else shortlist
        members = distinct(shortlist.members, touched)
        members = members[self._live.state.items.visible(members, self._group)]
        return Shortlist(members, shortlist.cutoff, shortlist.ranges, self._live.touches)

    def _longlist(self, tier: Tier, common: Mapping[Expression, float]) -> Shortlist:
        """The items from which a tier's list is chosen, and the ranges over which it must hold."""
        source = self.everything() if tier is self._wide else self._list(self._wide, common)
        ranges = {}
        for node, value in common.items():
            if node == NOW:
                low, high = (value, value + tier.span) if self._drifts else (-np.inf, np.inf)
            else:
                drift = abs(value) * _DRIFT * tier.span
                low, high = value - drift, value + drift
            outer = source.ranges.get(node, Range(low, high))
            ranges[node] = Range(max(low, outer.low), min(high, outer.high))
        return replace(source, ranges=ranges)

    def renewal(self) -> tuple[Shortlist, ItemInputs] | None:
        """Pick the items that could lead before the next rebuild, if one will soon be due."""
        tier, common = self._wide, self._live.common()
        current = tier.shortlist or Shortlist(NO_CODES, None, {}, -1)
        soon = common | {NOW: common[NOW] + tier.span / 4}
        if self._live.touched_since(current.touches) is not None and current.covers(soon):
            self._list(tier, common)
            return None
        if common[NOW] < tier.disabled_until:
            return None
        tier.span = min(2 * tier.span, tier.longest_span)
        longlist = self._longlist(tier, common)
        return longlist, self._live.inputs_of(longlist.members)

    def renew(self, longlist: Shortlist, copied: ItemInputs) -> None:
        """Finish what `renewal` began. It needs no lock: what changes meanwhile joins later."""
        self._wide.shortlist = longlist.trimmed(self._live, copied, self._wide.size)
