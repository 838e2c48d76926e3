"""What viewers can do to an item, and what each action means."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import numpy as np

from hotrank.arrays import Floats, Ints, Mask


class Repeat(StrEnum):
    """What happens when one named viewer repeats an action on one item."""

    ALL = "all"
    ONCE = "once"
    # Votes of every kind, ratings included, replace one another.
    LATEST = "latest"


@dataclass(frozen=True)
class Action:
    """Something a viewer can do. A grade above 0 approves, 0 is only shown, below 0 disapproves."""

    name: str
    grade: float
    repeat: Repeat = Repeat.ALL


# A row with a rating: its grade comes from the scale, not from here.
RATING = Action("rating", 0, Repeat.LATEST)
UNVOTE = Action("unvote", 0, Repeat.LATEST)
COMMENT = Action("comment", 1, Repeat.ONCE)
# A row of a log that has no feedback column.
BARE_ROW = Action("approval", 1)

STOCK_ACTIONS = (
    Action("rec", 0),
    Action("view", 0),
    Action("impression", 0),
    Action("click", 1),
    Action("msg", 2),
    COMMENT,
    *(Action(name, 1, Repeat.LATEST) for name in ("up", "upvote", "like")),
    *(Action(name, -1, Repeat.LATEST) for name in ("down", "downvote", "dislike")),
    BARE_ROW,
    RATING,
    UNVOTE,
)

STOCK_NAMES = frozenset(action.name for action in STOCK_ACTIONS)

# Words that sites often log, which need no declaring. Unlike a stock action, one names a column
# only if that holds a log's 0s and 1s.
FAMILIAR_ACTIONS = tuple(
    Action(name, grade)
    for grade, names in {
        0: "pv pageview page_view",
        1: "cart addtocart add_to_cart play listen watch download install share bookmark follow "
        "fav favorite favourite",
        2: "purchase buy transaction",
    }.items()
    for name in names.split()
)


_AGAINST = re.compile(
    r"^(un|dis(?!play|cuss|cover)|no\b|not|down(?!load))|remove|skip|return|refund|cancel|hide|report|block"
)
_ONLY_SHOWN = re.compile(r"view|impression|show|seen|visit|display|expos|detail")


@dataclass(frozen=True)
class Scale:
    """Ratings run from `low` to `high` in steps of `step`; `like` and above is approval."""

    low: float
    high: float
    like: float
    step: float = 1.0
    # What the data holds in place of a rating where there is none.
    unrated: float | None = None
    # Which of "scale" and "like" came from the ratings themselves, and not from the user.
    inferred: frozenset[str] = field(default=frozenset(), compare=False)

    @property
    def levels(self) -> list[float]:
        """Every rating on the scale, from the lowest."""
        steps = round((self.high - self.low) / self.step)
        return [self.low + index * self.step for index in range(steps + 1)]


@dataclass(frozen=True)
class Feedback:
    """The meaning of a log's action codes. A code is an index into `actions`.

    `actions` holds every action that could occur, so codes do not depend on the data. `present`
    names those that do occur (never `unvote`), and `scale` is set where ratings are among them.
    """

    actions: tuple[Action, ...] = STOCK_ACTIONS
    present: frozenset[str] = frozenset()
    scale: Scale | None = None
    ignored: frozenset[str] = frozenset()
    # Actions that first occur in a backtest's test period. They must not change how others weigh.
    later: frozenset[str] = frozenset()
    # The actions that the user gave a grade.
    declared: frozenset[str] = frozenset()

    @cached_property
    def codes(self) -> Mapping[str, int]:
        """Each action's code, by name."""
        return {action.name: code for code, action in enumerate(self.actions)}

    def __getitem__(self, name: str) -> Action:
        return self.actions[self.codes[name]]

    @property
    def countable(self) -> list[str]:
        """The actions that a table can count in a column of their own."""
        names = (STOCK_NAMES | self.declared) - {RATING.name, UNVOTE.name, *self.ignored}
        return [name for name in self.codes if name in names]

    @property
    def sets_comments_aside(self) -> bool:
        """Beside real votes a comment is none, unless it was given a grade. It may be a protest."""
        has_votes = self.scale is not None or any(a.repeat == Repeat.LATEST for a in self.used)
        return has_votes and COMMENT.name in self.present - self.declared

    @property
    def voting(self) -> list[Action]:
        """The actions that occur and count, ratings aside."""
        return [a for a in self.used if a.name != COMMENT.name or not self.sets_comments_aside]

    @property
    def used(self) -> list[Action]:
        """The actions that occur, ratings aside."""
        return [a for a in self.actions if a.name in self.present - self.later and a != RATING]

    @property
    def two_valued(self) -> bool:
        """Whether votes are binary: at most one grade approves, and at most one does not."""
        grades = {action.grade for action in self.used} | ({1, -1} if self.scale else set())
        approving = {grade for grade in grades if grade > 0}
        return len(approving) <= 1 and len(grades - approving) <= 1

    @property
    def only_approves(self) -> bool:
        """Whether nothing is passed over, voted down or rated, as in a log of purchases."""
        return self.scale is None and all(action.grade > 0 for action in self.voting)

    def grades(self, action: Ints, rating: Floats | None) -> Floats:
        """The grade of each event."""
        grades: Floats = np.array([each.grade for each in self.actions], dtype=float)[action]
        if self.sets_comments_aside:
            grades[action == self.codes[COMMENT.name]] = 0
        if rating is not None and self.scale is not None:
            rated = action == self.codes[RATING.name]
            grades[rated] = np.where(rating[rated] >= self.scale.like, 1, -1)
        return grades

    def is_among(self, action: Ints, names: Iterable[str]) -> Mask:
        """Which events have one of the named actions."""
        return np.isin(action, [self.codes[name] for name in names])


def likely_grade(action: str) -> str:
    """A first guess at the grade of an action that has none, for the user to check."""
    if re.fullmatch(r"-?\d{1,2}", action):
        return action
    return "-1" if _AGAINST.search(action) else "0" if _ONLY_SHOWN.search(action) else "1"
