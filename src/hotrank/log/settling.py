"""Settling votes: deciding which count when a viewer repeats, changes or withdraws one."""

from dataclasses import replace

import numpy as np

from hotrank.arrays import Floats, Ints, Mask
from hotrank.errors import InputError
from hotrank.log.events import ANONYMOUS, Events
from hotrank.log.feedback import UNVOTE, Feedback, Repeat
from hotrank.log.log import Log
from hotrank.log.meaning import Meaning
from hotrank.wording import counted

# Odd numbers whose products carry every bit of a code into the highest ones.
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64).view(np.int64)
ANONYMOUS_UNVOTE = "names no viewer, so it is not known whose vote to withdraw. Add the viewer."


def ruled(feedback: Feedback) -> Mask:
    """For each action code, whether repeats are settled: only the first or the latest counts."""
    return np.array([action.repeat != Repeat.ALL for action in feedback.actions])


def has_rules(action: Ints, feedback: Feedback) -> bool:
    """Whether any of these actions may need settling. It tests only their range, for speed."""
    lowest, highest = int(action.min(initial=255)), int(action.max(initial=0))
    return bool(ruled(feedback)[lowest : highest + 1].any())


def settled_rows(before: Events, after: Events) -> int:
    """Count the rows that `settle` dropped or marked as replaced."""
    replaced = 0 if after.until is None else int(np.isfinite(after.until).sum())
    return len(before) - len(after) + replaced


def settle(events: Events, feedback: Feedback) -> Events:
    """Apply each action's rule for repeats. Equal or missing times go to the later row.

    With times, a vote that was replaced or withdrawn keeps its row and gets `until`, so that the
    votes standing at any instant can be told. Without, it is dropped. So are `unvote` rows, and
    all but the first of an action that counts once.
    """
    if not has_rules(events.action, feedback):
        return events
    dropped = events.action == feedback.codes[UNVOTE.name]
    named = np.zeros_like(dropped) if events.viewer is None else events.viewer != ANONYMOUS
    if (dropped & ~named).any():
        raise InputError(f"An unvote {ANONYMOUS_UNVOTE}")

    once = np.array([action.repeat == Repeat.ONCE for action in feedback.actions])
    dropped |= _repeats(events, feedback)

    replaced, replacing = _successions(
        events, named & (ruled(feedback) & ~once).take(events.action)
    )
    if events.time is None:
        dropped[replaced] = True
    elif len(replaced):
        until = np.full(len(events), np.inf)
        until[replaced] = events.time[replacing]
        events = replace(events, until=until)
    return events[~dropped] if dropped.any() else events


def _successions(events: Events, among: Mask) -> tuple[Ints, Ints]:
    """Pair each row with the next one by the same viewer on the same item, if there is one."""
    rows: Ints = np.flatnonzero(among)
    if events.viewer is None or not len(rows):
        return rows, rows
    rows, hashes = _repeated(events.viewer, events.item, rows)
    viewer, item = events.viewer.take(rows), events.item.take(rows)
    keys: list[Ints | Floats] = [hashes, viewer, item]
    is_same_hash, is_same_viewer, is_same_item = (key[1:] == key[:-1] for key in keys)
    is_astray = is_same_hash & ~(is_same_viewer & is_same_item)
    if events.time is not None:
        keys.append(times := events.time[rows])
        is_astray |= is_same_hash & (times[1:] < times[:-1])
    if is_astray.any():
        # Only rows that are out of order, or whose pairs share a hash, need the slow, stable sort.
        run = np.append(0, np.cumsum(~is_same_hash))
        redone = np.flatnonzero(np.bincount(run[1:], is_astray)[run])
        rows[redone] = rows[redone[np.lexsort([key[redone] for key in keys[::-1]])]]
        viewer, item = events.viewer.take(rows), events.item.take(rows)
    follows = np.flatnonzero((viewer[1:] == viewer[:-1]) & (item[1:] == item[:-1]))
    return rows[follows], rows[follows + 1]


def _repeated(viewer: Ints, item: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Those rows whose viewer and item hash as another's do, in order of hash, and the hashes."""
    # Each hash carries its row in its lowest bits, since a sort is far quicker than an argsort.
    bits, among = len(item).bit_length(), slice(None) if len(rows) == len(item) else rows
    packed = viewer[among] * _MIXERS[0]
    packed += item[among] * _MIXERS[1]
    packed &= -1 << bits
    packed |= rows
    packed.sort()
    hashes, repeats = packed >> bits, np.zeros(len(rows) + 1, bool)
    np.equal(hashes[1:], hashes[:-1], out=repeats[1:-1])
    packed = packed.compress(repeats[1:] | repeats[:-1])
    return packed & ((1 << bits) - 1), packed >> bits


def without_repeats(events: Events, feedback: Feedback) -> Events:
    """Settled events, less the repeats of any action that `feedback` counts once."""
    repeats = _repeats(events, feedback)
    return events[~repeats] if repeats.any() else events


def _repeats(events: Events, feedback: Feedback) -> Mask:
    """Which rows repeat, for a named viewer and item, an action that counts once."""
    repeats = np.zeros(len(events), bool)
    for code in occurring(events.action) if events.viewer is not None else ():
        if feedback.actions[code].repeat == Repeat.ONCE:
            _, later = _successions(events, (events.viewer != ANONYMOUS) & (events.action == code))
            repeats[later] = True
    return repeats


def occurring(action: Ints) -> list[int]:
    """The distinct action codes. There are so few that a scan for each beats a sort."""
    codes = range(int(action.min(initial=255)), int(action.max(initial=0)) + 1)
    return [code for code in codes if (action == code).any()]


def per_viewer(log: Log) -> Log:
    """The log with each viewer counting once for each item and action, unless rows have weights."""
    if log.events.viewer is None or log.events.count is not None:
        return log
    feedback = replace(log.feedback, actions=Meaning.of(log.feedback).once_each().feedback.actions)
    events = without_repeats(log.events, feedback)
    return noting_settled(
        replace(log, feedback=feedback, events=events), len(log.events) - len(events)
    )


def noting_settled(log: Log, rows: int) -> Log:
    """The log, with a note that takes in this many more rows that do not count."""
    notes = [note for note in log.notes if note not in _settling_note(log.settled)]
    return replace(
        log, settled=log.settled + rows, notes=(*notes, *_settling_note(log.settled + rows))
    )


def _settling_note(rows: int) -> list[str]:
    note = f"Settled {counted(rows, 'row')}: repeats, unvotes, and votes that were replaced."
    return [note] if rows else []
