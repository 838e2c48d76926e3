"""The stock formulas as plain functions, from the same definitions.

Each takes numbers, arrays, Series or Polars expressions, for its parameters too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import lru_cache
from typing import Any, TypeAlias, cast

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from hotrank.api.series import columnwise
from hotrank.arrays import Floats
from hotrank.clock import HOUR
from hotrank.errors import InputError
from hotrank.formula.bind import bind
from hotrank.formula.evaluate import Evaluator, Value
from hotrank.formula.tree import Expression, Given, Input, Sum
from hotrank.log.feedback import RATING, Feedback, Scale
from hotrank.log.schema import Schema
from hotrank.methods import best, hot
from hotrank.methods.formula import Formula
from hotrank.wording import suggest

Scored: TypeAlias = float | Floats
Numbers: TypeAlias = ArrayLike | pl.Expr | timedelta
# Some events of one kind: the action, their rating if they are ratings, and how many there are.
_Votes: TypeAlias = tuple[str, Value, Floats]

_FORMULAS = {formula.name: formula for formula in (*best.BEST, *hot.HOT)}
_UP_DOWN = Feedback(present=frozenset({"up", "down"}))
_TOTALS = frozenset({"views", "answers", "answer_score", "updated"})


@columnwise
def wilson(ups: Numbers, downs: Numbers, **params: Numbers) -> Scored:
    """The lower bound of Wilson's interval for the share of ups. Takes `z` or `confidence`.

    >>> round(wilson(100, 50), 6)
    0.587896
    """
    return _score("wilson", params, _up_down(ups, downs))


@columnwise
def average(ups: Numbers, downs: Numbers) -> Scored:
    """The share of ups, and 0 with no votes."""
    return _score("average", {}, _up_down(ups, downs))


@columnwise
def net(ups: Numbers, downs: Numbers) -> Scored:
    """Ups less downs."""
    return _score("net", {}, _up_down(ups, downs))


@columnwise
def controversial(ups: Numbers, downs: Numbers) -> Scored:
    """(ups + downs) ^ (min / max), and 0 if either is 0."""
    return _score("controversial", {}, _up_down(ups, downs))


@columnwise
def bayes(votes: Numbers, mean: Numbers, **params: Numbers) -> Scored:
    """A mean rating pulled towards `prior` by `strength` votes; both default from the arrays."""
    ratings = [(RATING.name, _numbers(mean, "mean"), _numbers(votes, "votes", least=0))]
    return _score("bayes", params, ratings, scale=Scale(1, 5, 4))


def dirichlet(counts: Numbers | Sequence[pl.Expr], **params: Numbers) -> Any:
    """A cautious mean of stars, from counts of 1, 2, … stars along the last axis."""
    parts = counts if isinstance(counts, list | tuple) else [counts]
    is_lazy = len(parts) > 0 and isinstance(parts[0], pl.Expr)
    return _dirichlet(pl.concat_list(parts) if is_lazy else cast("Numbers", counts), **params)


@columnwise
def _dirichlet(counts: Numbers, **params: Numbers) -> Scored:
    by_star = np.moveaxis(np.atleast_1d(_numbers(counts, "counts", least=0)), -1, 0)
    ratings = [(RATING.name, float(star), count) for star, count in enumerate(by_star, start=1)]
    return _score("dirichlet", params, ratings, scale=Scale(1, len(by_star), len(by_star)))


@columnwise
def hackernews(points: Numbers, age: Numbers, **params: Numbers) -> Scored:
    """Hacker News's score for net `points` at `age` hours."""
    return _score("hackernews", params, _net(points), now=_numbers(age, "age") * HOUR)


@columnwise
def reddit(ups: Numbers, downs: Numbers, created: Numbers, **params: Numbers) -> Scored:
    """Reddit's hot score, for an item `created` at some Unix seconds."""
    return _score("reddit", params, _up_down(ups, downs), created=_numbers(created, "created"))


@columnwise
def cooling(initial: Numbers, age: Numbers, **params: Numbers) -> Scored:
    """What is left of some `initial` heat after `age` hours. Takes `half_life` or `rate`.

    An item's score is the sum of this over its votes, each at its own age.

    >>> round(cooling(100, 24), 6)
    1.0
    """
    now = _numbers(age, "age") * HOUR
    return _score("cooling", {**params, "initial": initial}, _net(0), now=now)


@columnwise
def stackoverflow(
    views: Numbers,
    answers: Numbers,
    net: Numbers,
    answer_score: Numbers,
    age: Numbers,
    idle: Numbers,
    **params: Numbers,
) -> Scored:
    """Stack Overflow's hot score at `age` hours, `idle` hours after the last activity."""
    now = _numbers(age, "age") * HOUR
    return _score(
        "stackoverflow",
        params,
        _net(net),
        now=now,
        views=_numbers(views, "views", least=0),
        answers=_numbers(answers, "answers", least=0),
        answer_score=_numbers(answer_score, "answer_score"),
        updated=now - _numbers(idle, "idle") * HOUR,
    )


def _numbers(values: Numbers, name: str, least: float = -np.inf) -> Floats:
    try:
        given = np.asarray(np.timedelta64(values) if isinstance(values, timedelta) else values)
        # A date becomes Unix seconds, and a span of time becomes hours.
        if given.dtype.kind == "M":
            given = (given - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        elif given.dtype.kind == "m":
            given = given / np.timedelta64(1, "h")
        numbers = given.astype(float, copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{name}: give a number, or an array of numbers.") from None
    bad = ~np.isfinite(numbers) | (numbers < least)
    if bad.any():
        row = f", row {np.argwhere(bad)[0][0]}" if numbers.ndim else ""
        wanted = "a count of 0 or more" if least == 0 else "a finite number"
        raise InputError(f"{name}{row}: {numbers[bad][0]:g} will not do. Give {wanted}.")
    return numbers


def _up_down(ups: Numbers, downs: Numbers) -> list[_Votes]:
    counts = {"up": _numbers(ups, "ups", least=0), "down": _numbers(downs, "downs", least=0)}
    return [(action, np.nan, count) for action, count in counts.items()]


def _net(points: Numbers) -> list[_Votes]:
    return [("up", np.nan, _numbers(points, "points"))]


@lru_cache(maxsize=64)
def _bound(
    name: str, fixed: tuple[tuple[str, Any], ...], varying: tuple[str, ...], scale: Scale | None
) -> Expression:
    """The score, with each parameter that varies by item as one more input."""
    feedback = Feedback(present=frozenset({RATING.name}), scale=scale) if scale else _UP_DOWN
    schema = Schema(feedback, source="these numbers", totals=_TOTALS)
    formula = _FORMULAS[name].configure(dict(fixed))
    formula.check(schema)
    # Numbers have no times of votes, so `cooling` has no `heat`, and nothing is sorted by a `key`.
    terms = {term: node for term, node in formula.program.terms.items() if term != "key"}
    settings: dict[str, float | Expression] = {**formula.numbers, "heat": 0.0}
    settings |= {param: Given("attribute", param) for param in varying}
    return bind(replace(formula.program, terms=terms), schema, settings).score


def _varying(formula: Formula, params: Mapping[str, Any]) -> dict[str, Floats]:
    """The parameters that were given as arrays, checked as single values would be."""
    arrays = {name: _numbers(value, name) for name, value in params.items() if np.ndim(value)}
    for end in (np.min, np.max) if all(map(np.size, arrays.values())) and arrays else ():
        formula.configure({**params, **{name: end(each) for name, each in arrays.items()}})
    declared, varying = {param.name: param for param in formula.params}, {}
    for name, values in arrays.items():
        if name not in declared:
            raise InputError(f"{formula} has no parameter {name!r}. {suggest(name, declared)}")
        target, convert = declared[name].sets or (name, None)
        varying[target] = np.vectorize(convert, otypes=[float])(values) if convert else values
    return varying


def _score(
    name: str,
    params: Mapping[str, Any],
    votes: Sequence[_Votes],
    scale: Scale | None = None,
    now: Value = 0.0,
    **given: Value,
) -> Scored:
    varying = _varying(_FORMULAS[name], params)
    fixed = tuple((key, value) for key, value in params.items() if not np.ndim(value))
    given |= varying
    arrays = [now, *given.values(), *(part for _, *parts in votes for part in parts)]
    try:
        shape = np.broadcast_shapes(*map(np.shape, arrays))
    except ValueError:
        raise InputError(f"{name}: the arrays differ in length. Give one value per item.") from None

    def value_of(node: Input) -> Value:
        if isinstance(node, Sum):
            return sum(_each(node, action, rating) * count for action, rating, count in votes)
        return given.get(node.name, 0.0) if isinstance(node, Given) else now

    scores = Evaluator(value_of, shape).column(_bound(name, fixed, tuple(varying), scale))
    return scores.copy() if shape else float(scores)


def _each(tally: Sum, action: str, rating: Value) -> Value:
    if action == RATING.name:
        return Evaluator(lambda _: rating)(tally.measure.rating)
    return tally.measure.actions[_UP_DOWN.codes[action]]
