"""SVM-Rank: a weighted sum of standardised features, learned from pairs of showings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, ClassVar, Self

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from hotrank.arrays import Floats, Ints
from hotrank.data.events import Pairs
from hotrank.evaluate.splits import FOLDS
from hotrank.learn.discovery import discover
from hotrank.learn.features import LAST_LOGIN, Column, Feature, Profiles
from hotrank.learn.hinge import PairwiseHinge
from hotrank.learn.learner import Learner, Scorer, profiles_of
from hotrank.learn.lessons import lessons, select
from hotrank.learn.svm import solve
from hotrank.methods.base import Reason, Task
from hotrank.methods.best import AVERAGE
from hotrank.methods.params import Param
from hotrank.metrics.lists import Lists
from hotrank.tally.tallies import Tallies

POPULARITY = Feature("popularity")
_ACTIVE_DAYS = 91.0
# With labels=popularity nearly every two rows are a pair, so a sample of the lists is plenty.
_ROWS_FOR_POPULARITY = 100_000
_PAIRS_FOR_SCALING = 100_000

Bounded = Annotated[float, Meta(ge=-1e30, le=1e30)]


class Term(Struct, frozen=True, omit_defaults=True):
    """weight × (x − mean) / spread, where x is the feature or whether it lies in `between`."""

    name: str
    feature: Feature
    between: tuple[float, float] | None = None
    absolute: bool = False
    mean: Bounded = 0.0
    spread: Annotated[float, Meta(ge=1e-30)] = 1.0
    weight: Bounded = 0.0

    def raw(self, values: Floats) -> Floats:
        if self.between is not None:
            inside = (self.between[0] <= values) & (values <= self.between[1])
            return inside.astype(float)
        return np.abs(values) if self.absolute else values

    def standard(self, values: Floats) -> Floats:
        """A missing number counts as the mean."""
        return np.nan_to_num((self.raw(values) - self.mean) / self.spread)

    def scaled_to(self, values: Floats) -> Self | None:
        known = (raw := self.raw(values))[~np.isnan(raw)]
        if not len(known) or np.ptp(known) < 1e-20:
            return None
        return replace(self, mean=float(known.mean()), spread=float(known.std()))


class Weights(Struct, frozen=True):
    terms: tuple[Term, ...]


def _of(name: str, attribute: str, between: tuple[float, float] | None = None) -> Term:
    column = Column("item", attribute, "idle" if attribute == LAST_LOGIN else "number")
    return Term(name, Feature(attribute, "value", (column,)), between)


# The four that the study of the Jiayuan contest set beside popularity.
_CONTEST_TERMS = (
    _of("active", LAST_LOGIN, (0, _ACTIVE_DAYS)),
    _of("demand", "status", (1, 1)),
    _of("login count", "login_count"),
    _of("picture", "avatar", (1, 1e30)),
)


def _terms(profiles: Profiles, asked: Sequence[str] | None, sample: Pairs) -> Iterator[Term]:
    items = profiles.catalogs["item"]
    headers = {items.header(term.feature.name) for term in _CONTEST_TERMS}
    if asked is None and None not in headers and not headers & items.from_rows:
        yield from _CONTEST_TERMS
        return
    # What is the same all down a viewer's list cannot order it.
    for feature in (each for each in discover(profiles, asked) if "item" in each.sides):
        if feature.is_ordered or feature.kind == "same":
            yield Term(feature.name, feature, absolute=feature.kind == "difference")
        elif feature.kind == "wish":
            yield from (Term(f"{feature.name}, {how}", feature, (at, at)) for at, how in _MET)
        else:
            codes = np.unique(profiles.per_pair(feature, sample))
            for code in codes[~np.isnan(codes)].tolist():
                yield Term(f"{feature.name}={feature.spell(int(code))}", feature, (code, code))


_MET = ((0, "below"), (1, "met"), (2, "above"), (3, "below the least"))


@dataclass(frozen=True, eq=False)
class _Rows:
    """A design whose items' features are held once per item, and not once per showing."""

    item: Ints
    of_items: Floats
    of_pairs: Sequence[NDArray[np.float32]]

    @property
    def width(self) -> int:
        return len(self.of_items) + len(self.of_pairs)

    def scores(self, weights: Floats) -> Floats:
        scores = (weights[len(self.of_pairs) :] @ self.of_items).take(self.item)
        for weight, column in zip(weights, self.of_pairs, strict=False):
            scores += weight * column
        return scores

    def sums(self, pulls: Floats) -> Floats:
        by_item = np.bincount(self.item, pulls, self.of_items.shape[1])
        return np.array([*(pulls @ column for column in self.of_pairs), *self.of_items @ by_item])


class _Sum(Scorer):
    def __init__(self, model: Weights, popularity: Floats, profiles: Profiles) -> None:
        self._model, self._popularity, self._profiles = model, popularity, profiles
        self._of_items = np.zeros(len(popularity))
        self._lookups = []
        for term in model.terms:
            if "viewer" in term.feature.sides:
                self._lookups.append((term.weight, _lookup(term, profiles)))
            else:
                self._of_items += term.weight * term.standard(self._per_item(term.feature))

    def _per_item(self, feature: Feature) -> Floats:
        return self._profiles.per_item(feature) if feature.columns else self._popularity

    def scores(self, pairs: Pairs) -> Floats:
        scores = self._of_items[pairs.item]
        for weight, lookup in self._lookups:
            scores += weight * lookup(pairs.viewer, pairs.item)
        return scores

    def reasons(self, pair: Pairs) -> list[Reason]:
        reasons = []
        for term in self._model.terms:
            if "viewer" in term.feature.sides:
                values = self._profiles.per_pair(term.feature, pair)
            else:
                values = self._per_item(term.feature)[pair.item]
            raw, part = term.raw(values)[0], term.weight * float(term.standard(values)[0])
            formula = f"{term.weight:.4g} * ({raw:.4g} - {term.mean:.4g}) / {term.spread:.4g}"
            missing = np.isnan(raw)
            reasons.append(
                Reason(term.name, part, "" if missing else formula, "missing" if missing else "")
            )
        return reasons

    def meeting(self, profiles: Profiles) -> "_Sum":
        return _Sum(self._model, self._popularity, profiles)


def _lookup(term: Term, profiles: Profiles) -> Callable[[Ints, Ints], Floats]:
    return profiles.lookup(term.feature, lambda values, _: term.standard(values))


@dataclass(frozen=True, kw_only=True, repr=False)
class SvmRank(Learner[Weights]):
    model_type: ClassVar[type[Weights]] = Weights

    def learn(self, tallies: Tallies, task: Task) -> Weights:
        pairs, lists, labels, popularity = self._examples(tallies, task)
        profiles, some = (
            profiles_of(tallies),
            slice(None, None, len(pairs) // _PAIRS_FOR_SCALING + 1),
        )
        sample = Pairs(pairs.viewer[some], pairs.item[some])
        scaled = [
            term.scaled_to(profiles.per_pair(term.feature, sample))
            for term in _terms(profiles, task.features, sample)
        ]
        first = Term(POPULARITY.name, POPULARITY)
        first = first.scaled_to(popularity) or first
        of_pairs = [term for term in filter(None, scaled) if "viewer" in term.feature.sides]
        of_items = [term for term in filter(None, scaled) if "viewer" not in term.feature.sides]
        columns = (_lookup(term, profiles)(pairs.viewer, pairs.item) for term in of_pairs)
        by_item = [term.standard(profiles.per_item(term.feature)) for term in of_items]
        design = _Rows(
            pairs.item.astype(np.intp),
            np.reshape(by_item, (len(of_items), len(tallies.log.items))),
            [each.astype(np.float32) for each in chain([first.standard(popularity)], columns)],
        )
        weights = solve(design, PairwiseHinge(labels, lists), float(self.values["c"])).weights
        terms = zip([first, *of_pairs, *of_items], weights.tolist(), strict=True)
        return Weights(tuple(replace(term, weight=weight) for term, weight in terms))

    def _examples(self, tallies: Tallies, task: Task) -> tuple[Pairs, Lists, Floats, Floats]:
        """Every pair shown, their lists, their labels, and their items' popularity out of fold."""
        by_popularity = self.values["labels"] == "popularity"
        parts = [(np.zeros(0, np.int32),) * 3 + (np.zeros(0),) * 2]
        for fold in lessons(tallies, task.seed, str(self)):
            shown, lengths = fold.test, fold.test.lists.lengths
            if by_popularity:
                step = len(shown) * FOLDS // _ROWS_FOR_POPULARITY + 1
                kept = np.arange(len(lengths)) % step == 0
            else:
                kept = np.ones(len(lengths), bool)
            pairs, owner, grades = select(shown, np.repeat(kept, lengths))
            popularity = _popularity(fold.train)[pairs.item]
            labels = popularity if by_popularity else grades
            parts.append((pairs.viewer, pairs.item, owner, labels, popularity))
        viewer, item, owner, labels, popularity = map(np.concatenate, zip(*parts, strict=True))
        return Pairs(viewer, item), Lists.of_runs(owner), labels, popularity

    def prepare(self, model: Weights, tallies: Tallies) -> Scorer:
        return _Sum(model, _popularity(tallies), profiles_of(tallies))

    def features_of(self, model: Weights) -> Sequence[Feature]:
        return [term.feature for term in model.terms]


def _popularity(tallies: Tallies) -> Floats:
    """The `average` of each of the log's items."""
    popularity = np.zeros(len(tallies.log.items))
    popularity[tallies.items] = AVERAGE.scores(tallies).score
    return popularity


SVMRANK = SvmRank(
    name="svmrank",
    summary="A weighted sum of popularity and attributes, learned from which of two was preferred.",
    needs="a log of approvals, and of showings or disapprovals",
    params=(
        Param("c", 0.01, "how much a misordered pair costs", low=1e-9, high=1e6),
        Param(
            "labels",
            "grades",
            "what to learn: grades, or the order of popularity",
            choices=("grades", "popularity"),
        ),
    ),
)
