"""The stock formulas as plain functions of numbers or arrays, from the same definitions."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from hotrank.arrays import Floats
from hotrank.clock import HOUR
from hotrank.errors import InputError
from hotrank.formula.evaluate import Evaluator, Value
from hotrank.formula.tree import Bound, Given, Input, Now, Sum
from hotrank.log.feedback import RATING, Feedback, Scale
from hotrank.log.schema import Schema
from hotrank.methods import best, hot
from hotrank.methods.params import Setting

Scored: TypeAlias = float | Floats
# Some events of one kind: the action, their rating if they are ratings, and how many there are.
_Votes: TypeAlias = tuple[str, Value, Floats]

_FORMULAS = {formula.name: formula for formula in (*best.BEST, *hot.HOT)}
_UP_DOWN = Feedback(present=frozenset({"up", "down"}))
_TOTALS = frozenset({"views", "answers", "answer_score", "updated"})


def wilson(ups: ArrayLike, downs: ArrayLike, **params: float) -> Scored:
    """The lower bound of Wilson's interval for the share of ups. Takes `z` or `confidence`.

    >>> round(wilson(100, 50), 6)
    0.587896
    """
    return _score("wilson", params, _up_down(ups, downs))


def average(ups: ArrayLike, downs: ArrayLike) -> Scored:
    """The share of ups, and 0 with no votes."""
    return _score("average", {}, _up_down(ups, downs))


def net(ups: ArrayLike, downs: ArrayLike) -> Scored:
    """Ups less downs."""
    return _score("net", {}, _up_down(ups, downs))


def controversial(ups: ArrayLike, downs: ArrayLike) -> Scored:
    """(ups + downs) ^ (min / max), and 0 if either is 0."""
    return _score("controversial", {}, _up_down(ups, downs))


def bayes(votes: ArrayLike, mean: ArrayLike, **params: float) -> Scored:
    """A mean rating pulled towards `prior` by `strength` votes; both default from the arrays."""
    ratings = [(RATING.name, _numbers(mean, "mean"), _numbers(votes, "votes", least=0))]
    return _score("bayes", params, ratings, scale=Scale(1, 5, 4))


def dirichlet(counts: ArrayLike, **params: float) -> Scored:
    """A cautious mean of stars, from counts of 1, 2, … stars along the last axis."""
    by_star = np.moveaxis(np.atleast_1d(_numbers(counts, "counts", least=0)), -1, 0)
    ratings = [(RATING.name, float(star), count) for star, count in enumerate(by_star, start=1)]
    return _score("dirichlet", params, ratings, scale=Scale(1, len(by_star), len(by_star)))


def hackernews(points: ArrayLike, age: ArrayLike, **params: float) -> Scored:
    """Hacker News's score for net `points` at `age` hours."""
    return _score("hackernews", params, _net(points), now=_numbers(age, "age") * HOUR)


def reddit(ups: ArrayLike, downs: ArrayLike, created: ArrayLike, **params: Setting) -> Scored:
    """Reddit's hot score, for an item `created` at some Unix seconds."""
    return _score("reddit", params, _up_down(ups, downs), created=_numbers(created, "created"))


def stackoverflow(
    views: ArrayLike,
    answers: ArrayLike,
    net: ArrayLike,
    answer_score: ArrayLike,
    age: ArrayLike,
    idle: ArrayLike,
    **params: float,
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


def _numbers(values: ArrayLike, name: str, least: float = -np.inf) -> Floats:
    try:
        given = np.asarray(values)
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


def _up_down(ups: ArrayLike, downs: ArrayLike) -> list[_Votes]:
    counts = {"up": _numbers(ups, "ups", least=0), "down": _numbers(downs, "downs", least=0)}
    return [(action, np.nan, count) for action, count in counts.items()]


def _net(points: ArrayLike) -> list[_Votes]:
    return [("up", np.nan, _numbers(points, "points"))]


@lru_cache(maxsize=64)
def _bound(
    name: str, params: tuple[tuple[str, Setting | timedelta], ...], scale: Scale | None
) -> Bound:
    feedback = Feedback(present=frozenset({RATING.name}), scale=scale) if scale else _UP_DOWN
    schema = Schema(feedback, source="these numbers", totals=_TOTALS)
    return _FORMULAS[name].configure(dict(params)).bound(schema)


def _score(
    name: str,
    params: Mapping[str, Setting],
    votes: Sequence[_Votes],
    scale: Scale | None = None,
    now: Value = 0.0,
    **given: Value,
) -> Scored:
    arrays = [now, *given.values(), *(part for _, *parts in votes for part in parts)]
    try:
        shape = np.broadcast_shapes(*map(np.shape, arrays))
    except ValueError:
        raise InputError(f"{name}: the arrays differ in length. Give one value per item.") from None

    def value_of(node: Input) -> Value:
        if isinstance(node, Sum):
            return sum(_each(node, action, rating) * count for action, rating, count in votes)
        return (
            now
            if isinstance(node, Now)
            else given.get(node.name, 0.0)
            if isinstance(node, Given)
            else 0.0
        )

    scores = Evaluator(value_of, shape).column(_bound(name, tuple(params.items()), scale).score)
    return scores.copy() if shape else float(scores)


def _each(tally: Sum, action: str, rating: Value) -> Value:
    if action == RATING.name:
        return Evaluator(lambda _: rating)(tally.measure.rating)
    return tally.measure.actions[_UP_DOWN.codes[action]]
