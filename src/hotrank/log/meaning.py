"""A site's own actions and rating scale, as declared or as its data shows them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from hotrank.arrays import Floats, Mask
from hotrank.errors import InputError
from hotrank.log.feedback import RATING, STOCK_ACTIONS, UNVOTE, Action, Feedback, Repeat, Scale
from hotrank.reading.options import Meaning
from hotrank.wording import suggest

MAX_ACTIONS = 200  # a code is one byte
MAX_GRADE = 100  # methods raise 10 to this power
MAX_LEVELS = 1000
_USUAL_SCALES = ((1, 5), (0, 1), (-1, 1), (0.5, 5), (0, 5), (1, 10), (0, 10), (0, 100))


def declare(
    actions: str | Mapping[str, float | str] | None = None, once: str | Sequence[str] | None = None
) -> Feedback:
    """The stock actions and a site's own, such as `met=0,yes=1,share=ignore`.

    A stock name takes the declared grade, and keeps its code and its rule for repeats.
    """
    known = {action.name: action for action in STOCK_ACTIONS}
    ignored = set()
    for name, grade in _declarations(actions):
        if not name or name in (RATING.name, UNVOTE.name):
            raise InputError(f"--actions: {name!r} cannot be declared. Choose another name.")
        action = known.get(name, Action(name, 0))
        if grade == "ignore":
            ignored.add(name)
        known[name] = action if grade == "ignore" else replace(action, grade=_grade(name, grade))
    for typed in once.split(",") if isinstance(once, str) else once or ():
        name = typed.strip().lower()
        if name not in known:
            raise InputError(f"--once: {typed!r} is not an action. {suggest(name, known)}")
        if known[name].repeat == Repeat.ALL:
            known[name] = replace(known[name], repeat=Repeat.ONCE)
    if len(known) > MAX_ACTIONS:
        raise InputError(f"--actions: there can be at most {MAX_ACTIONS} actions. Merge some.")
    return Feedback(tuple(known.values()), ignored=frozenset(ignored))


def meaning_of(feedback: Feedback) -> Meaning:
    """The options that would give this feedback its meaning again."""
    stock = {action.name: action for action in STOCK_ACTIONS}
    grades: dict[str, float | Literal["ignore"]] = {}
    once = []
    for action in feedback.actions:
        usual = stock.get(action.name)
        if action.name in feedback.ignored:
            grades[action.name] = "ignore"
        elif usual is None or usual.grade != action.grade:
            grades[action.name] = action.grade
        if action.repeat != (Repeat.ALL if usual is None else usual.repeat):
            once.append(action.name)
    scale = feedback.scale
    return Meaning(
        actions=grades or None,
        once=once or None,
        scale=None if scale is None else (scale.low, scale.high),
        like=None if scale is None else scale.like,
    )


def _declarations(actions: str | Mapping[str, float | str] | None) -> list[tuple[str, str]]:
    if isinstance(actions, str):
        actions = dict(part.partition("=")[::2] for part in actions.split(",") if part.strip())
    return [
        (str(name).strip().lower(), str(grade).strip().lower())
        for name, grade in (actions or {}).items()
    ]


def _grade(name: str, text: str) -> float:
    grade = _number(text)
    if not abs(grade) <= MAX_GRADE:
        raise InputError(
            f"--actions: {name!r} needs a grade from -{MAX_GRADE} to {MAX_GRADE}, or ignore, and "
            f"has {text!r}. Write it as in --actions met=0,yes=1,share=ignore."
        )
    return grade


def _number(text: object) -> float:
    try:
        return float(str(text))
    except ValueError:
        return math.nan


def parse_scale(scale: str | tuple[float, float] | None) -> tuple[float, float] | None:
    """The ends of a scale written as `1..5`."""
    if scale is None:
        return None
    ends = [_number(end) for end in (scale.split("..") if isinstance(scale, str) else scale)]
    if len(ends) != 2 or not 0 < ends[1] - ends[0] <= MAX_LEVELS:
        raise InputError(
            f"--scale: {scale!r} is not a scale. Give its lowest and highest rating, at most "
            f"{MAX_LEVELS} apart, as in --scale 1..5."
        )
    return ends[0], ends[1]


def outside_scale(ratings: Floats, ends: tuple[float, float] | None) -> tuple[Mask, str]:
    """Which ratings no scale can hold, and what to say of them."""
    low, high = ends or (-1, 100)
    scale = f"the scale {low:g}..{high:g}" if ends else "every usual scale"
    return (ratings < low) | (ratings > high), f"is outside {scale}. Correct it, or set --scale."


def infer_scale(
    ratings: Floats,
    ends: tuple[float, float] | None = None,
    like: float | None = None,
    *,
    means: bool = False,
) -> Scale:
    """The scale with the given ends, or else the smallest usual one that holds the ratings."""
    seen = np.unique(ratings[~np.isnan(ratings)])
    fitting = (pair for pair in _USUAL_SCALES if ((pair[0] <= seen) & (seen <= pair[1])).all())
    if not (ends := ends or next(fitting, None)):
        raise InputError(
            f"Ratings from {seen[0]:g} to {seen[-1]:g} fit no usual scale. Give it with --scale."
        )
    low, high = map(float, ends)
    like = low + 0.75 * (high - low) if like is None else like
    if not low <= like <= high:
        raise InputError(
            f"--like {like:g} is outside the scale {low:g}..{high:g}. Change it, or set --scale."
        )
    offsets = np.append([] if means else seen, high) - low
    steps = (step for step in (1.0, 0.5) if not (offsets % step).any())
    return Scale(low, high, float(like), next(steps, 0.1))
