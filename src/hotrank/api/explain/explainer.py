"""Explaining the items of one list, whether that of a log or of a live board."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, cached_property, partial

from hotrank.api.explain import sentences
from hotrank.api.explain.advice import Climb
from hotrank.api.explain.causes import formula_edges, spans_of, summed_edges
from hotrank.api.explain.explanation import Explanation
from hotrank.api.explain.facts import ItemFacts
from hotrank.api.explain.lookup import row_of
from hotrank.api.explain.standings import Standings
from hotrank.api.explain.table import table_of
from hotrank.arrays import Ints
from hotrank.methods.base import Method, Reason
from hotrank.methods.what_if import WhatIf
from hotrank.tally.tallies import Tallies
from hotrank.wording import ordinal

TOP = 10


class Explainer:
    """Explains any number of items from one scoring of them all. A row is one of `tallies.items`.

    By default the list is that of every visible item, and `facts` come from the tallies. The terms
    of `private` attributes are told only as one sum.
    """

    def __init__(
        self,
        tallies: Tallies,
        method: Method,
        viewer: int | None = None,
        label: str = "",
        standings: Standings | None = None,
        facts: Callable[[int], ItemFacts] | None = None,
        private: Iterable[str] = (),
    ) -> None:
        self._private = {f"its {name}".lower() for name in private}
        self._tallies, self._method, self._viewer = tallies, method, viewer
        self._label, self._what_if = label or str(method), WhatIf(method, tallies, viewer)
        facts_of = facts or partial(ItemFacts.of, tallies)
        self._facts = cache((lambda row: facts_of(row).by_head()) if method.headcount else facts_of)
        self._standings = (
            Standings.of(tallies, self._what_if.actual) if standings is None else standings
        )
        self._what_if.actual = self._standings.scores
        self._numbers = cache(self._numbers_of)

    @cached_property
    def order(self) -> Ints:
        return self._standings.order()

    def explain(self, item: str, other: str | None = None, *, advise: bool = True) -> Explanation:
        """Explain an item beside `other`, or else beside its neighbour in the list."""
        rival = None if other is None else row_of(self._tallies, other)
        return self.at(row_of(self._tallies, item), rival, advise=advise)

    def alone(self, row: int) -> Explanation:
        """A row's explanation, with no comparison."""
        return self._beside(row, None, self._standing(row))

    def at(self, row: int, other: int | None = None, *, advise: bool = True) -> Explanation:
        standings = self._standings
        if other == row or (other is None and not self._moves(row)):
            return self.alone(row)
        if other is not None and not (self._moves(row) and self._moves(other)):
            return self._beside(row, other, [*self._standing(row), *self._standing(other)])
        above = standings.at_or_above(standings.rank(row) - 1)
        rival = next((each for each in (other, above) if each is not None), None)
        if rival is None and (rival := standings.runner_up()) is None:
            return self.alone(row)
        found = self._beside(row, rival, [*self._standing(row), self._comparison(row, rival)])
        return self._advised(found, row, rival, is_neighbour=other is None) if advise else found

    def _advised(
        self, found: Explanation, row: int, rival: int, *, is_neighbour: bool
    ) -> Explanation:
        """Add how the lower of two could pass the higher, or else how the item could rise."""
        standings, most = self._standings, self._what_if.most
        lower, higher = sorted((row, rival), key=standings.rank, reverse=True)
        climb = Climb(self._what_if, standings, lower, higher)
        needs = climb.to_pass()
        advice = told = sentences.passing(self._facts(lower), self._facts(higher), needs, most)
        if lower != row:
            needs = []
        elif is_neighbour:
            tenth = standings.at_or_above(TOP) if standings.rank(row) > TOP else None
            needs = climb.to_reach(rival)
            into_top = None if tenth is None else climb.to_reach(tenth)
            told = sentences.rising(needs, into_top, most)
            needs = list(dict.fromkeys([*needs, *(into_top or ())]))
        if self._method.headcount and self._facts(lower).approvers is not None:
            told = f"{told} {sentences.ONCE_EACH}"
        advice = f"It leads. {advice}" if found.rank == 1 else advice
        return replace(found, summary=(*found.summary, told), advice=advice, needs=tuple(needs))

    def _moves(self, row: int) -> bool:
        return row in self._standings and row not in self._standings.pinned

    def _beside(self, row: int, other: int | None, summary: list[str]) -> Explanation:
        rows = [row] if other is None else [row, other]
        sides = [self._numbers(each) for each in rows]
        table = tuple(table_of(self._method, sides, [self._facts(each) for each in rows]))
        beside = None if other is None else sides[1]
        return replace(sides[0], summary=tuple(summary), table=table, other=beside)

    def _numbers_of(self, row: int) -> Explanation:
        method, standings, facts = self._method, self._standings, self._facts(row)
        params = {param.name: param for param in method.params}
        program = method.formula and method.formula.program
        return Explanation(
            item=facts.item,
            title=facts.title,
            rank=standings.rank(row) if row in standings else None,
            of=len(standings),
            score=float(standings.scores.score[row]),
            method=self._label,
            counts=facts.counts,
            params={
                name: params[name].show(value) if name in params else f"{value:.6g}"
                for name, value in method.values.items()
            },
            terms=self._terms(row),
            formula=program.text(program.terms["score"]) if program else "",
        )

    def _terms(self, row: int) -> tuple[Reason, ...]:
        terms = self._method.reasons(self._tallies, row, self._viewer)
        told = tuple(term for term in terms if term.cause.lower() not in self._private)
        if len(told) == len(terms):
            return told
        rest = sum(term.value for term in terms if term not in told)
        return (*told, Reason("attributes", rest, "", "its attributes, together", "its attributes"))

    def _standing(self, row: int) -> list[str]:
        standings, facts = self._standings, self._facts(row)
        free = standings if self._moves(row) else standings.freeing(row)
        rank = free.rank(row)
        place = f"{ordinal(rank)} of {len(free):,}{standings.where} under {self._label}"
        response = sentences.response(facts, self._method)
        if row not in standings:
            return sentences.unlisted(facts, place, response)
        if row in standings.pinned:
            return sentences.pinned(facts, standings.pinned[row], place, response)
        is_behind_pins = rank > 1 and standings.at_or_above(rank - 1) is None
        return [sentences.standing(facts, place, response, is_behind_pins=is_behind_pins)]

    def _comparison(self, row: int, rival: int) -> str:
        method, standings, key = self._method, self._standings, self._standings.scores.key
        rank = standings.rank(rival)
        if key[row] == key[rival]:
            return sentences.tie(self._facts(rival), rank, method)
        if method.formula:
            edges = formula_edges(method.formula, self._tallies, rival, row)
        else:
            edges = summed_edges(self._numbers(rival).terms, self._numbers(row).terms)
        facts = self._facts(row), self._facts(rival)
        is_ahead, spans = bool(key[rival] > key[row]), spans_of(method, self._tallies.schema)
        return sentences.comparison(*facts, rank, edges, spans, is_ahead=is_ahead)
