"""What every method offers: fit, score and explain."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from hotrank.arrays import Floats, Ints, Mask
from hotrank.errors import InputError
from hotrank.formula.tree import CREATED, Given
from hotrank.log.events import Pairs
from hotrank.log.log import Log
from hotrank.log.meaning import Meaning
from hotrank.log.schema import Schema
from hotrank.methods.headcount import Headcount
from hotrank.methods.params import Param, Setting
from hotrank.methods.provenance import Provenance
from hotrank.metrics.lists import Lists
from hotrank.tally.aggregates import Aggregate
from hotrank.tally.tallies import Tallies
from hotrank.wording import suggest

if TYPE_CHECKING:
    from hotrank.methods.formula import Formula

Goal: TypeAlias = Literal["best", "hot"]
Ship: TypeAlias = Literal["counts", "events"]
# What a viewer's list orders: the items that they were shown, or every item.
Against: TypeAlias = Literal["shown", "catalogue"]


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
    # For the goal "best": what the lists order, where None suits the data; and whether they are
    # for viewers who come later than all the training data.
    against: Against | None = None
    for_later: bool = False


@dataclass(frozen=True, eq=False)
class Scores:
    """Scores to show, and what orders them: the higher `key`, the higher `tie`, then the id.

    A key differs from its score only where scores would underflow to a tie.
    """

    score: Floats
    key: Floats
    tie: Floats | None = None

    @classmethod
    def plain(cls, score: ArrayLike) -> Self:
        numbers = np.asarray(score, float)
        return cls(numbers, numbers)

    @classmethod
    def concat(cls, parts: Sequence["Scores"]) -> Self:
        ties = [part.tie for part in parts if part.tie is not None]
        score, key = np.concatenate([[part.score, part.key] for part in parts], axis=1)
        return cls(score, key, np.concatenate(ties) if ties else None)

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: Ints | Mask | slice) -> Self:
        if isinstance(rows, np.ndarray) and rows.dtype != bool:
            rows = rows.astype(np.intp, copy=False)  # any other type indexes half as fast
        score, tie = self.score[rows], None if self.tie is None else self.tie[rows]
        return type(self)(score, score if self.key is self.score else self.key[rows], tie)

    def top(self, depth: int | None = None, lists: Lists | None = None) -> Ints:
        """The best rows in order, of all or of each list. Rows are taken to be in order of id."""
        if lists is None and depth is None:
            return np.lexsort([-each for each in (self.tie, self.key) if each is not None])
        lists = Lists.single(len(self)) if lists is None else lists
        return lists.top(self.key, depth or len(self), self.tie)


@dataclass(frozen=True)
class Reason:
    """One line of an explanation."""

    name: str
    value: float
    formula: str = ""
    meaning: str = ""
    # For a part that is added to the score, what it stems from: VOTES, or words like "its price".
    cause: str = ""
    # Whether it makes too little difference to this item's score to be shown to people.
    is_minor: bool = False


VOTES, TASTE = "its votes", "its appeal to viewers like this one"


@dataclass(frozen=True, kw_only=True, repr=False)
class Method(ABC):
    """A way to rank, with its settings. It is immutable: `configure` and `fit` return another.

    A subclass must give `scores`. The class variables and the properties beside them say what it
    needs and can do, and their defaults are safe for any method.
    """

    # By default, that of its class.
    name: str = ""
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
    # What it was fitted to. None if it was not, or if its ranker file does not say.
    provenance: Provenance | None = field(default=None, compare=False)
    # Whether comments count as approvals even beside real votes, as in ranker files of version 1.
    comments_vote: bool = False
    # What the user should know about how it was fitted.
    notes: tuple[str, ...] = field(default=(), compare=False)

    # Whether a key that is no parameter is taken for an action, and sets its weight.
    weighs_actions: ClassVar[bool] = False
    # Whether it must be fitted before it can score, and whether fitting picks another method.
    learns: ClassVar[bool] = False
    chooses: ClassVar[bool] = False
    # A model to serve until there are data. With one, a live board learns for itself.
    first_model: ClassVar[Mapping[str, Any] | None] = None
    # Whether it reads single events. If tallies are enough, a log can be streamed or on Spark.
    needs_events: ClassVar[bool] = True
    # Whether it can score a showing from the showing alone, with no tallies.
    scores_showings: ClassVar[bool] = False
    # Whether a score depends on the item's id, so that two items with no events may differ.
    reads_ids: ClassVar[bool] = False
    # Whether scoring even a few items for a visitor takes milliseconds.
    is_costly: ClassVar[bool] = False
    # Whether each viewer gets a random order, so that a test can take the mean over all orders.
    shuffles: ClassVar[bool] = False
    # Whether its scores come from another model, which a test cannot keep from the held-out rows.
    imported: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not self.name:
            object.__setattr__(self, "name", type(self).__name__.lower())

    @property
    def formula(self) -> "Formula | None":
        """The formula that it is, if any. A formula can be tuned, run as SQL and kept up live."""
        return None

    @property
    def headcount(self) -> Headcount | None:
        """The arithmetic on counts of viewers that it is, if any. That too can be run as SQL."""
        return None

    @property
    def ships_from_events(self) -> bool:
        """Whether SQL over a table of events can compute it, once it is fitted to that end."""
        return self.formula is not None or self.headcount is not None

    @property
    def needs_times(self) -> bool:
        """Whether it matters when each vote was cast."""
        return self.needs_events

    @property
    def tie_break(self) -> Given | None:
        """What decides between equal keys before the id does, the higher first."""
        return CREATED if self.hot else None

    def is_personal(self, log: Log) -> bool:
        """Whether two viewers may get different orders."""
        return True

    def segments(self, log: Log) -> Ints:
        """A number for each of the log's viewers. Those with the same number get the same order.

        A test over the catalogue asks `pair_scores` about just one viewer of each segment.
        """
        viewers = np.arange(len(log.viewers))
        return viewers if self.is_personal(log) else np.zeros_like(viewers)

    def offers(self, log: Log, viewers: Ints) -> Pairs | None:
        """The only items that it can list for these viewers, by viewer and item; None if any."""
        return None

    def attributes(self, schema: Schema) -> set[str]:
        """The attributes that it reads, in lower case."""
        return set()

    @property
    def viewer_attributes(self) -> set[str]:
        """Those of `attributes` that describe viewers."""
        return set()

    def aggregates(self, schema: Schema) -> Sequence[Aggregate[Any]] | None:
        """The sums that are all it reads of events, which a live board then keeps up to date.

        With None, a board gives it every event after each change. A formula needs neither.
        """
        return None

    def goal_for(self, log: Log) -> Goal:
        """What to fit it for, where the user does not say."""
        return self.goal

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
        """The method as text that names it."""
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

    def visitor_scores(
        self, tallies: Tallies, attributes: Mapping[str, object], rows: Ints | slice = slice(None)
    ) -> Scores:
        """A score for each of `tallies.items[rows]`, for a viewer known only by these attributes.

        A live board asks many times with the same tallies, so later calls should cost only `rows`.
        """
        return self.scores(tallies)[rows]

    def visitor_segment(self, tallies: Tallies, attributes: Mapping[str, object]) -> Hashable:
        """A key that is the same only for visitors who get the same `visitor_scores`."""
        return repr(attributes)

    def visitor_shortlist(
        self, tallies: Tallies, attributes: Mapping[str, object], depth: int
    ) -> tuple[Ints, float] | None:
        """Some of the log's items, and a key that no other's exceeds, if they are quick to find."""
        return None

    @property
    def reads_visitors(self) -> bool:
        """Whether `visitor_scores` can differ from `scores`."""
        return False

    def ranked(self, tallies: Tallies, pairs: Pairs | None = None) -> Scores:
        """`scores`, or `pair_scores`, with the tie-break. This is what lists are made from."""
        scores = self.scores(tallies) if pairs is None else self.pair_scores(tallies, pairs)
        size = len(tallies if pairs is None else pairs)
        if not (isinstance(scores, Scores) and scores.key.shape == (size,)):
            raise InputError(f"{self} must give Scores.plain(numbers), with one for each item.")
        rows = slice(None) if pairs is None else pairs.item
        return self.with_ties(scores, lambda node: np.asarray(tallies[node])[rows])

    def ranked_for(self, tallies: Tallies, viewer: int | None) -> Scores:
        """`ranked`, for one of the log's viewers or else for everyone. See `pair_scores`."""
        if viewer is None:
            return self.ranked(tallies)
        return self.ranked(tallies, Pairs(np.full(len(tallies), viewer), tallies.items))

    def with_ties(self, scores: Scores, inputs: Callable[[Given], Floats | float]) -> Scores:
        tie = None if self.tie_break is None else np.asarray(inputs(self.tie_break))
        return Scores(scores.score, scores.key, tie)

    def reasons(self, tallies: Tallies, index: int, viewer: int | None = None) -> list[Reason]:
        """What the score of `tallies.items[index]` is made of."""
        return []

    def model(self) -> dict[str, Any]:
        """What a ranker file must hold beyond the name and settings, as JSON."""
        return {}

    def with_model(self, model: Mapping[str, Any]) -> Self:
        """The inverse of `model`."""
        return self
