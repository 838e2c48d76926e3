"""What every method offers: fit, score and explain."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, ClassVar, Literal, Self, TypeAlias, TypeVar

from hotrank.arrays import Floats, Ints
from hotrank.errors import InputError
from hotrank.log.events import Pairs
from hotrank.log.schema import Schema
from hotrank.methods.params import Param, Setting
from hotrank.reading.options import Meaning
from hotrank.tally.tallies import Tallies
from hotrank.wording import suggest

T = TypeVar("T")
Goal: TypeAlias = Literal["best", "hot"]
Ship: TypeAlias = Literal["counts", "events"]


@dataclass(frozen=True)
class Task:
    """What a method is being fitted for. Spans are in hours; None follows the site's pace."""

    goal: Goal = "best"
    every: float | None = None
    horizon: float | None = None
    target: tuple[str, ...] = ()
    # The attributes that may be learned from; None is the method's own choice.
    features: tuple[str, ...] | None = None
    ship: Ship | None = None
    seed: int = 0
    # Seconds after which a search settles for the best that it has found.
    budget: float = 60.0


@dataclass(frozen=True, eq=False)
class Scores:
    """Scores to show, and keys to order by: they differ where scores would underflow to a tie."""

    score: Floats
    key: Floats

    @classmethod
    def plain(cls, score: Floats) -> Self:
        return cls(score, score)

    def __getitem__(self, rows: Ints) -> Self:
        score = self.score[rows]
        return type(self)(score, score if self.key is self.score else self.key[rows])


@dataclass(frozen=True)
class Reason:
    """One line of an explanation."""

    name: str
    value: float
    formula: str = ""
    meaning: str = ""


@dataclass(frozen=True, kw_only=True, repr=False)
class Method(ABC):
    """A way to rank, with its settings. It is immutable: `configure` and `fit` return another."""

    name: str
    summary: str = ""
    needs: str = "votes"
    # Hot methods favour what is recent, and break ties for the newer item.
    hot: bool = False
    params: tuple[Param, ...] = ()
    settings: Mapping[str, Setting] = field(default_factory=dict)
    # The text that the user named it by.
    label: str = ""
    # Fitted settings may mention actions that other data lacks; typed ones may not.
    fitted: bool = False
    # What actions and ratings meant in the data that it was fitted to.
    meaning: Meaning = field(default_factory=Meaning)

    # Whether a key that is no parameter is taken for an action, and sets its weight.
    weighs_actions: ClassVar[bool] = False

    def configure(self, given: Mapping[str, Setting | timedelta]) -> Self:
        """This method with some settings changed."""
        params = {param.name: param for param in self.params}
        changed: dict[str, Setting] = {}
        for key, text in given.items():
            if key not in params and not self.weighs_actions:
                raise InputError(f"{self.name} has no parameter {key!r}. {suggest(key, params)}")
            param = params.get(key, Param(key, None))
            name, value = key, param.read(text, self.name)
            if param.sets:
                name, value = param.sets[0], param.sets[1](float(value))
                if name in given:
                    raise InputError(f"{self.name}: {key} and {name} set one thing. Give just one.")
            changed[name] = value
        return replace(self, settings={**self.settings, **changed})

    @property
    def goal(self) -> Goal:
        return "hot" if self.hot else "best"

    @property
    def values(self) -> dict[str, Setting]:
        """The settings, over the defaults."""
        defaults = {p.name: p.default for p in self.params if p.default is not None}
        return defaults | dict(self.settings)

    @property
    def spec(self) -> str:
        """The method as `-m` would spell it."""
        params = {param.name: param for param in self.params}
        pairs = (
            f"{key}={params.get(key, Param(key, None)).show(value)}"
            for key, value in self.settings.items()
        )
        return f"{self.name}:{','.join(pairs)}".removesuffix(":")

    def __str__(self) -> str:
        return self.label or self.spec

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.spec}>"

    def meaning_under(self, given: Meaning) -> Meaning:
        """The meaning that was given, with this method's wherever that is silent."""

        def either(own: T | None, remembered: T | None) -> T | None:
            return remembered if own is None else own

        kept = self.meaning
        # A threshold means nothing on another scale, and a repeat rule nothing without its action.
        like = None if given.get("scale") else kept.get("like")
        once = None if given.get("actions") else kept.get("once")
        return Meaning(
            actions=either(given.get("actions"), kept.get("actions")),
            once=either(given.get("once"), once),
            like=either(given.get("like"), like),
            scale=either(given.get("scale"), kept.get("scale")),
        )

    def check(self, schema: Schema) -> None:  # noqa: B027 (most methods suit any data)
        """Raise an InputError if the data cannot support this method."""

    def suits(self, schema: Schema) -> bool:
        try:
            self.check(schema)
        except InputError:
            return False
        return True

    def fit(self, tallies: Tallies, task: Task) -> "Method":
        """A method that is ready to score, learning from `tallies` if it has anything to learn."""
        return self

    def freeze(self, tallies: Tallies) -> Self:
        """This method with whatever it derives from the data fixed, as a ranker file holds it."""
        return replace(self, fitted=True)

    @abstractmethod
    def scores(self, tallies: Tallies) -> Scores:
        """A score for each of `tallies.items`, for a viewer of whom nothing is known."""

    def pair_scores(self, tallies: Tallies, pairs: Pairs) -> Scores:
        """A score for each pair. `tallies` covers all the log's items."""
        return self.scores(tallies)[pairs.item]

    def reasons(self, tallies: Tallies, index: int, viewer: int | None = None) -> list[Reason]:
        """What the score of `tallies.items[index]` is made of."""
        return []

    def model(self) -> dict[str, Any]:
        """What a ranker file must hold beyond the name and settings, as JSON."""
        return {}

    def with_model(self, model: Mapping[str, Any]) -> Self:
        """The inverse of `model`."""
        return self
