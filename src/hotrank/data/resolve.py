"""Settling repeated, changed and withdrawn votes."""

from dataclasses import replace

import numpy as np

from hotrank.arrays import Ints, Mask
from hotrank.data.events import ANONYMOUS, Events
from hotrank.data.feedback import UNVOTE, Feedback, Repeat
from hotrank.errors import InputError

ANONYMOUS_UNVOTE = "names no viewer, so it is not known whose vote to withdraw. Add the viewer."


def resolve(events: Events, feedback: Feedback) -> Events:
    """Apply each action's rule for repeats. Equal or missing times go to the later row.

    With times, a vote that was replaced or withdrawn keeps its row and gets `until`, so that the
    votes standing at any instant can be told. Without, it is dropped. So are `unvote` rows, and
    all but the first of an action that counts once.
    """
    rules = [action.repeat for action in feedback.actions]
    ruled = np.array([rule != Repeat.ALL for rule in rules])
    # Most large logs hold only the first few codes, and a maximum is far cheaper than a lookup.
    if not ruled[: int(events.action.max(initial=0)) + 1].any():
        return events
    dropped = events.action == feedback.codes[UNVOTE.name]
    named = np.zeros_like(dropped) if events.viewer is None else events.viewer != ANONYMOUS
    if (dropped & ~named).any():
        raise InputError(f"An unvote {ANONYMOUS_UNVOTE}")

    once = np.array([rule == Repeat.ONCE for rule in rules])
    for code in np.flatnonzero(once):
        _, repeats = _successions(events, named & (events.action == code))
        dropped[repeats] = True

    replaced, replacing = _successions(events, named & (ruled & ~once)[events.action])
    if events.time is None:
        dropped[replaced] = True
    elif len(replaced):
        until = np.full(len(events), np.inf)
        until[replaced] = events.time[replacing]
        events = replace(events, until=until)
    return events[~dropped] if dropped.any() else events


def _successions(events: Events, among: Mask) -> tuple[Ints, Ints]:
    """Each row that another by the same viewer on the same item follows, and that next row."""
    rows = np.flatnonzero(among)
    if events.viewer is None or not len(rows):
        return rows, rows
    pair = events.viewer[rows].astype(np.int64) << 32 | events.item[rows]
    # Few pairs repeat, and finding them first spares most rows the slow, stable sort.
    order = np.argsort(pair)
    same = np.flatnonzero(np.diff(pair[order]) == 0)
    repeated = np.zeros(len(pair), dtype=bool)
    repeated[order[same]] = repeated[order[same + 1]] = True
    rows, pair = rows[repeated], pair[repeated]
    order = np.lexsort((pair,) if events.time is None else (events.time[rows], pair))
    rows, follows = rows[order], np.diff(pair[order]) == 0
    return rows[:-1][follows], rows[1:][follows]
