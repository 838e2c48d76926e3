"""Moving through a log in time order, advancing tallies instead of rereading it."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from hotrank.arrays import Floats, Ints
from hotrank.formula.tree import Stream, Sum, Tally
from hotrank.log.events import Events
from hotrank.log.log import Log
from hotrank.tally.running import Running
from hotrank.tally.tallies import SuppliedTallies, Tallies, stream_of


class Timeline:
    """Events in time order, from which any span can be cut quickly."""

    def __init__(self, events: Events) -> None:
        if events.time is None:
            raise ValueError("A timeline needs events with times.")
        lean = replace(events, viewer=None, position=None, round=None, row=None)
        in_order = bool(np.all(events.time[1:] >= events.time[:-1]))
        order = slice(None) if in_order else np.argsort(events.time, kind="stable")
        self._events = lean[order]
        self._times = events.time[order]
        until = np.empty(0) if self._events.until is None else self._events.until
        withdrawn = np.flatnonzero(until < np.inf)
        self._withdrawn = withdrawn[np.argsort(until[withdrawn], kind="stable")]
        self._withdrawn_at = until[self._withdrawn]

    def arrived(self, after: float, upto: float) -> Events:
        """The events of (after, upto] that still stand at its end."""
        return self._events[_span(self._times, after, upto)].standing(upto)

    def withdrawn(self, after: float, upto: float) -> Events:
        """The events that stood at `after` and no longer do at `upto`."""
        rows = self._withdrawn[_span(self._withdrawn_at, after, upto)]
        return self._events[rows[self._times[rows] <= after]]

    def history(self, items: Ints, now: float) -> Events:
        """Every event on some items that stands at `now`."""
        rows, their_items = self._by_item
        starts = np.searchsorted(their_items, items)
        lengths = np.searchsorted(their_items, items, side="right") - starts
        offsets = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        return self._events[rows[offsets + np.arange(len(offsets))]].standing(now)

    @cached_property
    def _by_item(self) -> tuple[Ints, Ints]:
        """An index of the only items whose history is ever needed: those with a withdrawal."""
        item = self._events.item
        rows = np.flatnonzero(np.isin(item, item[self._withdrawn]))
        rows = rows[np.argsort(item[rows], kind="stable")]
        return rows, item[rows]


def _span(times: Floats, after: float, upto: float) -> slice:
    return slice(*np.searchsorted(times, [after, upto], side="right"))


class Replay:
    """Gives the tallies at a series of instants; it is quickest when they ascend."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self._timelines: dict[Stream, Timeline] = {}
        self._running: dict[Tally, tuple[Running, float]] = {}

    def at(self, now: float, items: Ints | None = None) -> Tallies:
        """The tallies at `now` of the given items, or else of all those created by then."""
        return SuppliedTallies(self.log, now, partial(self.advance, now=now), items)

    def timeline(self, stream: Stream = "events") -> Timeline:
        """A stream's events in time order, sorted on first use."""
        if stream not in self._timelines:
            self._timelines[stream] = Timeline(stream_of(self.log, stream))
        return self._timelines[stream]

    def forget(self) -> None:
        """Free the running tallies, keeping the sorted events."""
        self._running.clear()

    def advance(self, tally: Tally, now: float) -> Running:
        """Bring one tally up to `now`, adding only what has changed since it was last asked for."""
        timeline, size = self.timeline(tally.stream), len(self.log.items)
        if isinstance(tally, Sum) and tally.window is not None:
            return Running(tally, size).add(timeline.arrived(now - tally.window, now))
        if tally not in self._running or self._running[tally][1] > now:
            self._running[tally] = Running(tally, size), -np.inf
        running, reached = self._running[tally]
        running.add(timeline.arrived(reached, now))
        if withdrawn := timeline.withdrawn(reached, now):
            changed = np.unique(withdrawn.item)
            running.clear(changed)
            running.add(timeline.history(changed, now))
        self._running[tally] = running, now
        return running
