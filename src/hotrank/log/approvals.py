"""Who approves of what, once repeats are merged and returns are taken back."""

import numpy as np

from hotrank.arrays import Floats, Ints, Mask
from hotrank.log.events import Events
from hotrank.log.feedback import Feedback

# Fractions that should cancel may leave this much, relative to their size.
ROUNDING = 1e-9


def distinct(keys: Ints) -> Ints:
    """Each key once, in ascending order. On many keys, sorting is faster than `np.unique`."""
    keys = np.sort(keys)
    is_first = np.ones(len(keys), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    return keys.compress(is_first)  # several times as fast as indexing by the mask


def find(sought: Ints, among: Ints) -> Ints:
    """The place of each key among some ascending keys, or -1."""
    if not len(among):
        return np.full(len(sought), -1)
    places = np.searchsorted(among, sought)
    return np.where(among.take(places, mode="clip") == sought, places, -1)


def approvals(keys: Ints, events: Events, feedback: Feedback) -> tuple[Ints, Floats]:
    """Of the events' `keys`, those with an approval, in ascending order, and their top grades."""
    grades = feedback.grades(events.action, events.rating)
    approving = grades > 0
    if events.count is not None:
        approving &= _not_taken_back(keys, events.action, events.count)
    if not approving.all():
        keys, grades = keys.compress(approving), grades.compress(approving)
    approved, lowest = distinct(keys), grades.min(initial=np.inf)
    best, higher = np.full(len(approved), lowest), np.flatnonzero(grades > lowest)
    np.maximum.at(best, np.searchsorted(approved, keys[higher]), grades[higher])
    return approved, best


def _not_taken_back(keys: Ints, action: Ints, count: Floats) -> Mask:
    """Which rows add to an action whose weights, for that key, sum to more than 0."""
    kept = count > 0
    place = find(keys, distinct(keys[count < 0]))
    rows = np.flatnonzero(place >= 0)
    _, cell = np.unique(place[rows] << 8 | action[rows], return_inverse=True)
    net, size = np.bincount(cell, count[rows]), np.bincount(cell, np.abs(count[rows]))
    kept[rows] &= (net > ROUNDING * size)[cell]
    return kept
