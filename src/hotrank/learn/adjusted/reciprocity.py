"""How readily each item approves of others, on a site where items are viewers too."""

import numpy as np

from hotrank.arrays import Floats, Ints
from hotrank.learn.adjusted.impressions import Impressions
from hotrank.log.events import Pairs
from hotrank.log.ids import positions
from hotrank.log.log import Log

# The prior's weight: after this many impressions, a member's own rate counts for half.
_PRIOR_IMPRESSIONS = 5.0


class Reciprocity:
    """Holds each item's `readiness`: its approval rate as a viewer, over the site's."""

    def __init__(self, log: Log, impressions: Impressions) -> None:
        # Each viewer's code as an item, or -1; the last place is the one that ANONYMOUS indexes.
        self._as_item = np.full(len(log.viewers) + 1, -1, np.int64)
        if log.people:
            self._as_item[:-1] = positions(log.viewers.ids, log.items.ids)
        members = np.flatnonzero(self._as_item >= 0)
        self._seen = np.zeros(len(log.items))
        self._seen[self._as_item[members]] = np.diff(impressions.bounds)[members + 1]

        approvals = impressions.approvals
        giver = self._as_item[approvals.viewer]
        known = giver >= 0
        giver, taker, credit = giver[known], approvals.item[known], impressions.credit[known]
        self._given = np.bincount(giver, credit, len(log.items)).astype(float)
        self._keys, which = np.unique(taker.astype(np.int64) << 32 | giver, return_inverse=True)
        self._amounts = np.bincount(which, credit)
        self._usual = (self._given.sum() + 1) / (self._seen.sum() + 1)
        self.readiness = self._shrunk(np.arange(len(log.items)), self._given)

    def readiness_apart_from(self, pairs: Pairs) -> tuple[Ints, Floats]:
        """The pairs whose item has approved of their viewer, and its readiness without that.

        Such a reaction must not reach the pair's score: the viewer is to be taken as new, and a
        match gives away what they did themselves.
        """
        rows = np.flatnonzero(self._given[pairs.item] > 0)
        keys = self._as_item[pairs.viewer[rows]] << 32 | pairs.item[rows]
        found = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        hits = self._keys[found] == keys
        items = pairs.item[rows[hits]]
        return rows[hits], self._shrunk(items, self._given[items] - self._amounts[found[hits]])

    def _shrunk(self, items: Ints, given: Floats) -> Floats:
        """Approvals given over the usual number; NaN for one who has been shown nothing."""
        seen = self._seen[items]
        ratio = (given / self._usual + _PRIOR_IMPRESSIONS) / (seen + _PRIOR_IMPRESSIONS)
        return np.where(seen > 0, ratio, np.nan)
