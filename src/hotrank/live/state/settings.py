"""A board's method and the meaning of its actions."""

import ast
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from hotrank import catalog
from hotrank.arrays import Floats
from hotrank.errors import InputError
from hotrank.live.messages import Setup
from hotrank.log.feedback import STOCK_ACTIONS, Feedback, Repeat, Scale
from hotrank.log.meaning import declare, infer_scale, outside_scale, parse_scale
from hotrank.log.schema import Schema
from hotrank.methods.base import Method
from hotrank.methods.baselines import Logged
from hotrank.methods.formula import Formula
from hotrank.ranker_file import from_document, to_document
from hotrank.reading.options import Meaning

if TYPE_CHECKING:
    from hotrank.learn.features import Attribute


class Settings(msgspec.Struct, frozen=True):
    """The stored form. The method is a whole ranker, so that it scores alike in later releases."""

    ranker: dict[str, Any] = {}
    label: str = ""
    fitted: bool = False
    actions: dict[str, float | str] = {}
    once: list[str] = []
    like: float | None = None
    scale: tuple[float, float] | None = None
    # Whether viewers and items share ids, so that an item's attributes are a viewer's too.
    people: bool = False

    def method(self) -> Method:
        return replace(from_document(self.ranker, catalog.blank, "The ranker"), label=self.label)

    def feedback(self) -> Feedback:
        return declare(self.actions, self.once)

    def as_options(self) -> list[str]:
        """The options with which a command reads events as this board does."""
        options = {
            "actions": ",".join(f"{name}={grade}" for name, grade in self.actions.items()),
            "once": ",".join(self.once),
            "like": "" if self.like is None else f"{self.like:g}",
            "scale": "..".join(f"{end:g}" for end in self.scale or ()),
        }
        flags = ["--people"] if self.people else []
        return [f"--{name}={value}" for name, value in options.items() if value] + flags

    def scale_for(self, ratings: Floats) -> Scale:
        outside, complaint = outside_scale(ratings, self.scale)
        if outside.any():
            raise InputError(f"The rating {ratings[outside][0]:g} {complaint}")
        return infer_scale(ratings, self.scale, self.like)


def chosen(setup: Setup) -> Method | None:
    """The method that a request names. It never opens a file."""
    ways = [way for way in (setup.method, setup.ranker, setup.formula) if way is not None]
    if len(ways) > 1 or (setup.params and setup.formula is None):
        raise InputError("Give one of `method`, `ranker` and `formula`. `params` is for a formula.")
    if setup.formula is not None:
        return replace(Formula.parse(setup.formula, setup.params), label=setup.formula.strip())
    if isinstance(setup.method, str):
        return catalog.named(setup.method)
    return from_document(ways[0], catalog.blank, "The ranker") if ways else None


def declarations(feedback: Feedback) -> tuple[dict[str, float | str], list[str]]:
    """The `actions` and `once` that would declare this feedback."""
    own = [action for action in feedback.actions if action not in STOCK_ACTIONS]
    grades: dict[str, float | str] = {action.name: action.grade for action in own}
    once = [action.name for action in own if action.repeat == Repeat.ONCE]
    return grades | dict.fromkeys(sorted(feedback.ignored), "ignore"), once


def _with_meaning(old: Settings, method: Method, setup: Setup) -> Settings:
    """The settings under what a ranker remembers. The board's other actions may be in use."""
    meaning = method.meaning_under(Meaning(scale=setup.scale))
    actions, once = declarations(declare(meaning["actions"], meaning["once"]))
    return msgspec.structs.replace(
        old,
        actions=old.actions | actions,
        once=old.once + once if setup.actions is None else old.once,
        like=old.like if meaning["like"] is None else meaning["like"],
        scale=parse_scale(meaning["scale"]) or old.scale,
    )


def revised(old: Settings, method: Method | None, setup: Setup) -> Settings:
    """The settings with whatever is given, or else the method remembers, in place of their own."""
    old = old if method is None else _with_meaning(old, method, setup)
    feedback = declare(
        old.actions if setup.actions is None else setup.actions,
        old.once if setup.once is None else setup.once,
    )
    actions, once = declarations(feedback)
    settings = Settings(
        ranker=old.ranker if method is None else to_document(method),
        label=old.label if method is None else str(method),
        fitted=old.fitted if method is None else method.fitted,
        actions=actions,
        once=once,
        like=old.like if setup.like is None else setup.like,
        scale=parse_scale(setup.scale) or old.scale,
        people=old.people if setup.people is None else setup.people,
    )
    if not settings.ranker:
        raise InputError('A new board needs a method, as in {"method": "hackernews"}.')
    return settings


def check(method: Method, settings: Settings, schema: Schema) -> None:
    """Refuse a method that cannot run here, whichever of the board's actions come to be used."""
    if not method.fitted and type(method).fit is not Method.fit:
        raise InputError(
            f"{method} has to learn first. Run `hotrank fit -m {method.name} -o ranker.json` on "
            "a log, and give the board that ranker."
        )
    if not isinstance(method, Formula):
        if schema.feedback.present or isinstance(method, Logged):
            method.check(schema)
        return
    declared = settings.feedback()
    feedback = replace(declared, present=frozenset(declared.codes) - {"unvote"})
    scale = schema.feedback.scale or infer_scale(np.empty(0), settings.scale)
    if not method.suits(replace(schema, feedback=feedback)):
        method.check(replace(schema, feedback=replace(feedback, scale=scale)))


def learned_columns(method: Method) -> list["Attribute"]:
    """The attributes that a learned ranker reads."""
    return [column for feature in getattr(method, "features", ()) for column in feature.columns]


def awaited(method: Method, fitted: bool) -> set[str]:
    """The attributes that a formula may read before any item has them.

    A bare name in a formula that someone has just typed is more likely to be a slip.
    """
    if not isinstance(method, Formula):
        return set()
    nodes = (node for term in method.program.terms.values() for node in ast.walk(term))
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    quoted = {value for value in constants if isinstance(value, str) and value}
    return quoted | method.program.names if fitted else quoted
