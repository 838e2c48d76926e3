"""Every method by name, and the text that names one: `wilson`, `wilson:z=1` or a ranker's path."""

import os
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import Protocol, TypeAlias, runtime_checkable

from hotrank.errors import InputError
from hotrank.files import FilePath
from hotrank.learn.adjusted.method import ADJUSTED
from hotrank.learn.forecast import FORECAST
from hotrank.learn.lambdamart.method import LAMBDAMART
from hotrank.learn.svmrank.method import SVMRANK
from hotrank.log.feedback import Repeat
from hotrank.log.schema import Schema
from hotrank.methods.base import Goal, Method
from hotrank.methods.baselines import BASELINES, COLUMN
from hotrank.methods.best import BEST
from hotrank.methods.formula import Formula
from hotrank.methods.hot import HOT
from hotrank.methods.params import Setting
from hotrank.methods.ranker_file import load_ranker
from hotrank.methods.thompson import THOMPSON
from hotrank.tune.auto import AUTO
from hotrank.wording import suggest


@runtime_checkable
class HasRanker(Protocol):
    """What `fit` returns."""

    @property
    def ranker(self) -> Method: ...


MethodLike: TypeAlias = FilePath | Method | HasRanker

FAMILIES: dict[str, tuple[Method, ...]] = {
    "Best of all time": (*BEST, THOMPSON),
    "Hot now": HOT,
    "Learned": (ADJUSTED, SVMRANK, LAMBDAMART, FORECAST, AUTO),
    "Baselines": BASELINES,
}
METHODS = {method.name: method for family in FAMILIES.values() for method in family}

_MOST_STARS = 6
_USUAL: dict[Goal, tuple[str, ...]] = {
    "best": ("votes", "average", "net", "wilson", "bayes", "dirichlet", "logged", "random"),
    "hot": (
        *("delicious:window=24h", "hackernews", "reddit", "cooling", "stackoverflow", "trending"),
        *("net", "newest"),
    ),
}


def method(spec: MethodLike, **params: Setting | timedelta) -> Method:
    """The method that `spec` names: `NAME`, `NAME:key=value,...`, a ranker file's path or a fit.

    >>> method("wilson", z=1)
    <Formula wilson:z=1>
    """
    if params:
        return replace(method(spec).configure(params), label="")
    if isinstance(spec, Method):
        return spec
    if isinstance(spec, HasRanker):
        return spec.ranker
    if not isinstance(spec, str | os.PathLike):
        raise InputError(f'{spec!r} is not a method. Give one name, such as "wilson", or a path.')
    text = os.fspath(spec)
    if isinstance(spec, os.PathLike) or (_name(text) not in METHODS and _is_path(text)):
        return replace(load_ranker(text, blank), label=text)
    return named(text)


def named(text: str) -> Method:
    """Like `method`, but it never opens a file, so the text may come from anyone."""
    name, rest = _name(text), text.partition(":")[2].strip()
    if name not in METHODS:
        raise InputError(f"{name!r} is not a method. {suggest(name, METHODS)}")
    if name == COLUMN.name:
        return replace(COLUMN.of(rest), label=text)
    settings: dict[str, str] = {}
    for pair in filter(str.strip, rest.split(",")):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or key.lower() in settings:
            raise InputError(
                f"{text}: cannot read {pair!r}. Give each key once, as in {name}:key=1,other=2."
            )
        settings[key.lower()] = value
    return replace(METHODS[name].configure(settings), label=text)


def blank(name: str) -> Method:
    """The method that a ranker file of this name is restored onto."""
    # A forecast is saved as the formula that it was fitted to.
    if name in (FORECAST.name, "formula"):
        return Formula(name=name, text="0")
    if name not in METHODS:
        raise InputError(
            f"its method {name!r} is not known. Upgrade hotrank; or, if it is a class of your own, "
            "keep it with pickle."
        )
    return METHODS[name]


def default_for(schema: Schema) -> Method:
    """A sound all-time ranking for this kind of data."""
    feedback = schema.feedback
    has_votes = any(action.repeat == Repeat.LATEST for action in feedback.used)
    if feedback.scale is not None and not has_votes:
        # An imagined vote at each of many levels would drown the real ones.
        is_stars = len(feedback.scale.levels) <= _MOST_STARS and not schema.means_only
        return METHODS["dirichlet" if is_stars else "bayes"]
    grades = {action.grade for action in feedback.used}
    # With nothing against them, approvals have no share to estimate, only a number.
    return METHODS["votes" if len(grades) > 1 and min(grades) > 0 else "wilson"]


def usual(goal: Goal, schema: Schema) -> list[Method]:
    """The quick methods that suit this data."""
    methods: Iterable[Method] = map(named, _USUAL[goal])
    return [each for each in methods if each.suits(schema)]


def _name(text: str) -> str:
    return text.partition(":")[0].strip().lower()


def _is_path(text: str) -> bool:
    return text.lower().endswith(".json") or "/" in text or os.path.isfile(text)  # noqa: PTH113
