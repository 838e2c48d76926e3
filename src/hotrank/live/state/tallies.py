"""A formula's tallies for every item of a board, kept up to date as events come and time passes."""

import math
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from hotrank.arrays import Floats, GrowingArray, Ints
from hotrank.formula.bounds import Range, ceiling
from hotrank.formula.evaluate import Evaluator, Value
from hotrank.formula.tree import (
    CREATED,
    NOW,
    Apply,
    Bound,
    Expression,
    Given,
    Overall,
    Stream,
    Sum,
    Tally,
    Term,
    walk,
)
from hotrank.live.state.board_state import Effect
from hotrank.live.state.containers import NO_CODES, distinct
from hotrank.live.state.order import Scored
from hotrank.live.state.terms import afford
from hotrank.live.views.board_method import BoardMethod
from hotrank.live.views.totals import LiveTotal
from hotrank.log.events import Events
from hotrank.log.threads import answer_events
from hotrank.methods.base import Scores
from hotrank.tally.running import Running
from hotrank.tally.tallies import in_window

# Events and items are worked through in pieces of this size, to stay within the cache.
_PIECE = 2**16
_TOUCHES_KEPT = 2**18
# Bounding a score is about this many times the work of finding it.
_BOUNDING = 5
# Items with few events often tie exactly, so they are recounted to leave no rounding error.
_FEW_EVENTS = 100


@dataclass(frozen=True, eq=False)
class ItemInputs:
    """A copy of all that some items' scores depend on, so that scoring them needs no lock."""

    items: Ints
    group: Ints
    inputs: dict[Expression, Floats]


def streams_of(events: Events, thread: Ints) -> dict[Stream, Events]:
    """Credit the events on answers to their threads. `thread` is 0 for any other item."""
    own = thread[events.item]
    return {"events": events[own == 0], "answer_votes": replace(events, item=own)[own > 0]}


def replace_overalls(bound: Bound, by: Callable[[Overall, Expression], Expression]) -> Bound:
    """Rewrite each sum over all items, given the node and what it sums, itself rewritten."""
    seen: dict[int, Expression] = {}
    for node in walk(bound.score, bound.key):
        if isinstance(node, Apply):
            seen[id(node)] = replace(node, operands=tuple(seen[id(n)] for n in node.operands))
        elif isinstance(node, Term):
            seen[id(node)] = replace(node, value=seen[id(node.value)])
        else:
            seen[id(node)] = by(node, seen[id(node.value)]) if isinstance(node, Overall) else node
    return Bound(seen[id(bound.score)], seen[id(bound.key)])


class LiveTallies:
    """Keeps each item's tallies, scores items from them, and logs which items have changed.

    `source` is the formula. In `bound`, each sum over all items has become an input, like `now`.
    """

    def __init__(
        self, ranker: BoardMethod, bound: Bound, older: "LiveTallies | None" = None
    ) -> None:
        """Reuse any tallies that `older` has, which must be up to date. `warm` counts the rest."""
        state = self.state = ranker.state
        self._ranker, self.source = ranker, bound
        self.totals: dict[Expression, LiveTotal] = {}
        self.bound = replace_overalls(bound, self._lift)
        nodes = list(walk(bound.score, bound.key))
        # The work of scoring one item. Gathering an input costs as much as several operations.
        self._work = 1 + len(bound.tallies) + len(nodes) // 16
        self._given = list({CREATED, *(node for node in nodes if isinstance(node, Given))})
        kept = older._running if older and not older._cold else {}
        self._running: dict[Tally, Running] = {
            tally: kept.get(tally) or Running(tally, len(state.items)) for tally in bound.tallies
        }
        self._windows = {t.window for t in self._running if isinstance(t, Sum) and t.window}
        self._now = state.now
        # A log of the items whose inputs have changed. Its first `_forgotten` entries are dropped.
        self._touched, self._forgotten = GrowingArray(np.intp), 0
        self._totalled_at = -1  # `touches` when the totals were last brought up to date
        # The tallies still to be counted, the rows left for them, and the items changed meanwhile.
        self._cold: list[Running] = [r for tally, r in self._running.items() if tally not in kept]
        self._uncounted, self._missed = range(len(state.events)), list[Ints]()

    def _lift(self, _: Overall, part: Expression) -> Expression:
        """Make an input of a sum over all items, or reuse the one that sums the same thing."""
        same = (node for node, total in self.totals.items() if total.part == part)
        if (node := next(same, None)) is None:
            is_nested = any(each in self.totals for each in walk(part) if isinstance(each, Given))
            node = Given("total", f"overall {len(self.totals)}")
            self.totals[node] = LiveTotal(part, is_nested=is_nested)
        return node

    def common(self) -> dict[Expression, float]:
        """The inputs that all items share: the time, and any sums over all items."""
        values: dict[Expression, float] = {NOW: self._now}
        if not self.totals:
            return values
        ranked, touched = self.state.items.ranked.values, self.touched_since(self._totalled_at)
        changed = distinct(touched) if touched is not None and len(touched) else NO_CODES

        @cache
        def evaluator(*, of_all: bool) -> Evaluator:
            items = np.arange(len(ranked)) if of_all else changed
            afford(len(items))
            inputs = ChainMap[Expression, Any](values, self.inputs_of(items).inputs)
            return Evaluator(inputs.__getitem__, len(items))

        for node, total in self.totals.items():
            if touched is None or not total.is_kept(self._now):
                total.reset(evaluator(of_all=True).column(total.part) * ranked, self._now)
            elif len(changed):
                parts = evaluator(of_all=False).column(total.part) * ranked[changed]
                total.update(changed, parts, self._now)
            values[node] = total.at(self._now)
        self._totalled_at = self.touches
        return values

    def warm(self) -> bool:
        """Count one more piece of the events, if any is left. Returns whether all are counted."""
        if not self._cold:
            return True
        afford()
        piece, self._uncounted = self._uncounted[:_PIECE], self._uncounted[_PIECE:]
        stands = self.state.events.stands.values[piece.start : piece.stop]
        self._add(self._cold, piece.start + np.flatnonzero(stands))
        if self._uncounted:
            return False
        self._add_answers(self._cold, np.flatnonzero(self.state.items.thread.values))
        self._recount(distinct(*self._missed))
        self._cold, self._missed = [], []
        self.advance()
        return True

    def update(self, effect: Effect) -> None:
        """Apply a write. Call `advance` before reading, since it may have moved the clock."""
        items, tallies = self.state.items, list(self._running.values())
        for running in tallies:
            running.reserve(len(items))
        if self._cold:
            voted = self.state.events.column("item")[np.append(effect.added, effect.withdrawn)]
            changed = distinct(voted, effect.stale)
            self._missed += [changed, items.tops(changed)]
            return
        self._add(tallies, effect.added)
        if len(effect.withdrawn) or len(effect.stale):
            stale = (self._withdraw(effect.withdrawn), effect.stale, items.tops(effect.stale))
            self._recount(distinct(*stale))
        self._touch(effect.edited)

    def advance(self) -> None:
        """Catch up with the board's time, which takes events out of windows."""
        if self._cold:
            return
        if self._windows and self._now < self.state.now:
            self._expire(self._now, self.state.now)
        self._now = self.state.now

    def _expire(self, then: float, now: float) -> None:
        state = self.state
        stale = [state.items.tops(self._answers_leaving(then, now))]
        for window in self._windows:
            rows = self._rows_in(then - window, now - window)
            if len(rows := rows[state.events.stands.values[rows]]):
                streams = self._streams(rows)
                for tally, running in self._running.items():
                    if isinstance(tally, Sum) and tally.window == window:
                        stale.append(self._subtract(running, streams.get(tally.stream)))
        self._now = now
        self._recount(distinct(*stale))

    def _rows_in(self, after: float, upto: float) -> Ints:
        return self.state.events.dated(math.nextafter(after, math.inf), upto)

    def _answers_leaving(self, then: float, now: float) -> Ints:
        leaving, created = [], self.state.items.created.values
        for tally in self._running:
            if isinstance(tally, Sum) and tally.window and tally.stream == "answers":
                left = (created > then - tally.window) & (created <= now - tally.window)
                leaving.append(np.flatnonzero(left & (self.state.items.thread.values > 0)))
        return distinct(*leaving)

    def leaving(self, then: float, now: float) -> Ints:
        """The items with an event or answer that leaves a window between two instants."""
        rows = distinct(*(self._rows_in(then - window, now - window) for window in self._windows))
        return distinct(self.state.events.column("item")[rows], self._answers_leaving(then, now))

    def _streams(self, rows: Ints) -> dict[Stream, Events]:
        events = self.state.events.weighed(rows)
        if not self.state.items.has_answers:
            return {"events": events}
        return streams_of(events, self.state.items.thread.values)

    def _add(self, tallies: list[Running], rows: Ints) -> None:
        if len(rows):
            self._add_streams(tallies, self._streams(rows))

    def _add_answers(self, tallies: list[Running], answers: Ints) -> None:
        thread, created = self.state.items.thread.values, self.state.items.created.values
        events = answer_events(thread[answers], created[answers], self.state.schema.feedback)
        self._add_streams(tallies, {"answers": events.standing(self.state.now)})

    def _add_streams(self, tallies: list[Running], streams: Mapping[Stream, Events]) -> None:
        for running in tallies:
            if events := streams.get(running.tally.stream):
                running.add(in_window(events, running.tally, self._now))
        self._touch(*(events.item for events in streams.values()))

    def _withdraw(self, rows: Ints) -> Ints:
        """Subtract events that no longer stand. Returns the items to recount."""
        streams = self._streams(rows) if len(rows) else {}
        stale = (
            self._subtract(running, in_window(streams[tally.stream], tally, self._now))
            for tally, running in self._running.items()
            if tally.stream in streams
        )
        return distinct(*stale)

    def _subtract(self, running: Running, events: Events | None) -> Ints:
        """Subtract from one tally. Returns the items to recount, to be rid of rounding errors."""
        if not events:
            return NO_CODES
        self._touch(events.item)
        in_doubt = running.subtract(events)
        if running.reversible:
            return in_doubt
        is_small = self.state.items.event_count.values[events.item] <= _FEW_EVENTS
        return np.append(in_doubt, events.item[is_small])

    def _recount(self, items: Ints) -> None:
        """Tally some items again, from the events that stand on them and on their answers."""
        if not len(items):
            return
        self._touch(items)
        tallies = list(self._running.values())
        for running in tallies:
            running.clear(items)
        answers = self.state.items.answers(items)
        rows = self.state.events.rows_of(distinct(items, answers))
        self._add(tallies, np.sort(rows[self.state.events.stands.values[rows]]))
        self._add_answers(tallies, answers)

    def _touch(self, *items: Ints) -> None:
        for each in items:
            self._touched.extend(each)
        if len(self._touched) > 2 * _TOUCHES_KEPT:
            recent = self._touched.values[-_TOUCHES_KEPT:]
            self._forgotten += len(self._touched) - _TOUCHES_KEPT
            self._touched = GrowingArray(np.intp)
            self._touched.extend(recent)

    @property
    def touches(self) -> int:
        return self._forgotten + len(self._touched)

    def touched_since(self, touches: int) -> Ints | None:
        """The items changed since `touches` was read, or None if the log has dropped them."""
        skipped = touches - self._forgotten
        return self._touched.values[skipped:] if skipped >= 0 else None

    def inputs_of(self, items: Ints) -> ItemInputs:
        afford(len(items) * self._work)
        inputs: dict[Expression, Floats] = {
            tally: running.values(items) for tally, running in self._running.items()
        }
        for node in self._given:
            inputs[node] = self._given_values(items, node)
        return ItemInputs(items, self.state.items.group.values[items], inputs)

    def _given_values(self, items: Ints, node: Given) -> Floats:
        if node.kind == "created":
            return self.state.items.created.values[items]
        return self.state.items.inputs(node.name, items)

    def score(self, items: Ints) -> Scored:
        return self.scored(self.inputs_of(items), self.common())

    def scored(
        self, copied: ItemInputs, common: Mapping[Expression, float], bound: Bound | None = None
    ) -> Scored:
        bound = bound or self.bound
        inputs: dict[Expression, Value] = {**copied.inputs, **common}
        evaluate = Evaluator(inputs.__getitem__, len(copied.items))
        score = evaluate.column(bound.score)
        key = score if bound.key is bound.score else evaluate.column(bound.key)
        return self._scored(copied, score, key)

    def upper_bounds(self, copied: ItemInputs, ranges: Mapping[Expression, Range]) -> Scored:
        """The items, each with the highest key that it can have within the ranges."""
        afford(len(copied.items) * self._work * _BOUNDING)
        keys = np.empty(len(copied.items))
        for start in range(0, len(keys), _PIECE // 4):
            piece = slice(start, start + _PIECE // 4)
            inputs = {node: values[piece] for node, values in copied.inputs.items()}
            keys[piece] = ceiling(self.bound.key, {**inputs, **ranges})
        return self._scored(copied, keys, keys)

    def _scored(self, copied: ItemInputs, score: Floats, key: Floats) -> Scored:
        scores = self._ranker.method.with_ties(Scores(score, key), copied.inputs.__getitem__)
        ids = self.state.names["item"].texts
        return Scored(copied.items, scores, copied.group, ids.__getitem__)
