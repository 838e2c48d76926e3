"""`explain`: why an item ranks where it does, and what it would take to rise."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches
from functools import cache, partial
from typing import Any, Unpack

import numpy as np
import polars as pl

from hotrank import catalog
from hotrank.api import inputs
from hotrank.api.inputs import Data, fit_if_needed
from hotrank.api.ranking import titles_of
from hotrank.arrays import Ints
from hotrank.errors import InputError, Option
from hotrank.log.events import Events, Pairs
from hotrank.log.feedback import RATING
from hotrank.log.log import Catalog
from hotrank.methods.base import Method, Reason
from hotrank.options import Instant, ReadOptions
from hotrank.results import Result, View
from hotrank.table import figure
from hotrank.tally.tallies import Tallies, WhatIfTallies
from hotrank.wording import counted

MOST_VOTES = 10**9
_NOUNS = {"up": "upvote", "down": "downvote", "msg": "message"}
_IDS_TO_SUGGEST_FROM = 20_000


@dataclass(frozen=True, repr=False)
class Explanation(Result):
    """An item's counts and the terms of its score, beside those of the item it is compared to."""

    item: str
    title: str | None
    rank: int
    of: int
    score: float
    method: str
    counts: Mapping[str, float]
    params: Mapping[str, str]
    terms: tuple[Reason, ...]
    formula: str = ""
    # How the lower of the two items could pass the higher, in plain words.
    advice: str = ""
    other: "Explanation | None" = None
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        fields = {key: value for key, value in asdict(self).items() if key != "notes"}
        other = self.other and self.other.to_dict()
        return fields | {"terms": list(fields["terms"]), "other": other}

    def to_polars(self) -> pl.DataFrame:
        """A row for each term."""
        kinds = {"name": pl.String, "value": pl.Float64, "formula": pl.String, "meaning": pl.String}
        return pl.DataFrame([asdict(term) for term in self.terms], kinds)

    def view(self) -> View:
        sides = [self] if self.other is None else [self, self.other]
        actions = dict.fromkeys(name for side in sides for name in side.counts)
        values = [{term.name: term.value for term in side.terms} for side in sides]
        rows: list[Sequence[object]] = [
            ["rank", *(side.rank for side in sides), ""],
            *([name, *(s.counts.get(name, 0.0) for s in sides), "counted"] for name in actions),
            *([t.name, *(each.get(t.name) for each in values), _gloss(t)] for t in self.terms),
            ["score", *(side.score for side in sides), self.formula and f"= {self.formula}"],
        ]
        title = f" ({self.title})" if self.title else ""
        settings = ", ".join(f"{name} = {value}" for name, value in self.params.items())
        heading = f"{self.item}{title} ranks {self.rank:,} of {self.of:,} under {self.method}"
        heading += f", with {settings}." if settings else "."
        return View([heading], ["", *(side.item for side in sides), ""], rows, [self.advice])


def _gloss(term: Reason) -> str:
    """A term's formula and meaning, as the last cell of its row."""
    # How a tally is summed is for the reference; its meaning is what helps here.
    formula = "" if term.meaning and term.formula.startswith("total(") else term.formula
    return ": ".join(filter(None, (formula and f"= {formula}", term.meaning)))


def explain(
    data: Data,
    item: str | int,
    other: str | int | None = None,
    *,
    method: catalog.MethodLike | None = None,
    viewer: str | int | None = None,
    now: Instant | None = None,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Explanation:
    """Explain an item's rank beside `other`, or else beside the item just above it.

    `viewer` explains it for one viewer, under a method that learns from their attributes.
    """
    named = None if method is None else catalog.method(method)
    log = inputs.read_for(data, named, reading)
    tallies, notes = inputs.tallies_at(log, now)
    chosen, method_notes = inputs.chosen(named, log)
    who = None if viewer is None else _code(log.viewers, str(viewer), "viewer", log.source)
    fitted = fit_if_needed(chosen, tallies, seed)
    explainer = Explainer(tallies, fitted, who, label=str(chosen))
    explanation = explainer.explain(str(item), None if other is None else str(other))
    return replace(explanation, notes=(*log.notes, *notes, *method_notes, *fitted.notes))


class Explainer:
    """Explains any number of items from one scoring of them all."""

    def __init__(
        self, tallies: Tallies, method: Method, viewer: int | None = None, label: str = ""
    ) -> None:
        self._tallies, self._method, self._viewer = tallies, method, viewer
        self._label = label or str(method)
        if viewer is None:
            self._scores = method.ranked(tallies)
        else:
            pairs = Pairs(np.full(len(tallies), viewer), tallies.items)
            self._scores = method.ranked(Tallies(tallies.log, tallies.now), pairs)
        visible = np.flatnonzero(tallies.log.is_visible(tallies.items))
        self.order: Ints = visible[self._scores[visible].top()]
        self._running = cache(tallies.running)

    def explain(self, item: str, other: str | None = None) -> Explanation:
        """Explain an item beside `other`, or else beside its neighbour in the ranking."""
        index = self._index(item)
        alone = self.alone(index)
        if other is not None:
            rival = self._index(other)
        else:
            rival = int(self.order[alone.rank - 2 if alone.rank > 1 else min(1, alone.of - 1)])
        if rival == index:
            return alone
        beside = self.alone(rival)
        behind, ahead = (index, rival) if alone.rank > beside.rank else (rival, index)
        leads = "It leads. " if alone.rank == 1 else ""
        return replace(alone, other=beside, advice=leads + self._advice(behind, ahead))

    def alone(self, index: int) -> Explanation:
        """The explanation of `tallies.items[index]`, with no comparison."""
        tallies, method = self._tallies, self._method
        titles = titles_of(tallies.log, tallies.items[[index]])
        terms = tuple(method.reasons(tallies, index, self._viewer))
        params = {param.name: param for param in method.params}
        program = method.formula and method.formula.program
        return Explanation(
            item=self._id(index),
            title=None if titles is None else titles.cast(pl.String)[0],
            rank=int(np.flatnonzero(self.order == index)[0]) + 1,
            of=len(self.order),
            score=float(self._scores.score[index]),
            method=self._label,
            counts=self._counts(index),
            params={
                name: params[name].show(value) if name in params else f"{value:.6g}"
                for name, value in method.values.items()
            },
            terms=terms,
            formula=program.text(program.terms["score"]) if program else "",
        )

    def _id(self, index: int) -> str:
        return str(self._tallies.log.items.ids[int(self._tallies.items[index])])

    def _index(self, item: str) -> int:
        log, items = self._tallies.log, self._tallies.items
        places = np.flatnonzero(items == _code(log.items, item, "item", log.source))
        if not len(places):
            raise InputError(
                f"The item {item!r} had not been created yet. Give a later {Option('now')}."
            )
        if not log.is_visible(items[places]).all():
            raise InputError(f"The item {item!r} is hidden, so it has no rank. Unhide it first.")
        return int(places[0])

    def _counts(self, index: int) -> dict[str, float]:
        events, feedback = self._tallies.events, self._tallies.log.feedback
        own = events[np.flatnonzero(events.item == self._tallies.items[index])]
        counts: dict[str, float] = {}
        for code in np.unique(own.action):
            action, rows = feedback.actions[code], own.action == code
            sizes = np.ones(rows.sum()) if own.count is None else own.count[rows]
            if action != RATING or own.rating is None:
                counts[action.name] = float(sizes.sum())
                continue
            levels, level = np.unique(own.rating[rows], return_inverse=True)
            wording = "ratings averaging" if self._tallies.schema.means_only else "rated"
            for rating, count in zip(levels, np.bincount(level, sizes), strict=True):
                counts[f"{wording} {rating:g}"] = float(count)
        return counts

    def _advice(self, behind: int, ahead: int) -> str:
        """Say in words what the lower item needs in order to pass the higher."""
        lower, higher = self._id(behind), self._id(ahead)
        tie = ""
        if self._scores.key[ahead] == self._scores.key[behind]:
            rule = "to the newer item, then by id" if self._method.tie_break else "by id"
            tie = f"They are tied, and ties go {rule}. "
        if self._method.formula is None:
            gap = float(self._scores.score[ahead] - self._scores.score[behind])
            return tie.strip() or f"To pass {higher}, {lower} needs {figure(gap)} more in score."
        if ways := list(self._ways(behind, ahead)):
            return f"{tie}To pass {higher}, {lower} needs {' or '.join(ways)}."
        return f"{tie}More approvals alone would not take {lower} past {higher}."

    def _ways(self, behind: int, ahead: int) -> Iterator[str]:
        """For each kind of approval, say how many more would close the gap if they came now."""
        feedback = self._tallies.log.feedback
        kinds = [(action, np.nan) for action in feedback.used if action.grade > 0]
        kinds += [(RATING, feedback.scale.high)] if feedback.scale else []
        for action, rating in kinds:
            one = Events(
                self._tallies.items[[behind]],
                np.array([feedback.codes[action.name]]),
                time=np.array([self._tallies.now]),
                rating=np.array([rating]),
            )
            if count := _fewest(partial(self._passes, one, behind, ahead)):
                noun = counted(count, f"more {_NOUNS.get(action.name, action.name)}")
                yield f"{noun} of {rating:g}" if action == RATING else noun

    def _passes(self, one: Events, behind: int, ahead: int, count: int) -> bool:
        """Whether `count` copies of one event would put the lower item above the higher."""
        extra = replace(one, count=np.array([float(count)]))
        scores = self._method.ranked(WhatIfTallies(self._tallies, self._running, extra))
        pair = np.sort([behind, ahead])
        return bool(pair[scores[pair].top()[0]] == behind)


def _fewest(enough: Callable[[int], bool]) -> int | None:
    """Find the least count that is enough, by doubling and then bisecting."""
    high = 1
    while not enough(high):
        if high > MOST_VOTES:
            return None
        high *= 2
    return bisect_left(range(high), True, lo=high // 2 + 1, key=enough)


def _code(catalog: Catalog, id_: str, noun: str, source: str) -> int:
    if (code := catalog.code(id_)) is not None:
        return code
    near = get_close_matches(id_, catalog.ids.head(_IDS_TO_SUGGEST_FROM).to_list(), n=1)
    cure = f"Did you mean {near[0]!r}?" if near else "Ids are exact text: 007 is not 7."
    raise InputError(f"{source} has no {noun} {id_!r}. {cure}")
