"""The model behind `adjusted`, and the evidence that it draws from a log.

The credit of an impression has the mean

    rate × keenness(viewer) × attention(position, repeat) × match(viewer, item)
         × prior(item's attributes) × appeal(item).

Appeal has a gamma prior with mean 1 and shape k, so its posterior mean is
(observed + k) / (expected + k), where `expected` sums the other factors over its impressions.
Keenness is shrunk in the same way.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import Struct

from hotrank.arrays import Floats
from hotrank.learn.adjusted.depth import Depth
from hotrank.learn.adjusted.factors import Factor, Positive
from hotrank.learn.adjusted.impressions import UNKNOWN, Impressions
from hotrank.learn.adjusted.reciprocity import Reciprocity
from hotrank.learn.features import Attribute, Feature, Profiles
from hotrank.learn.learner import runs
from hotrank.log.events import Pairs

AUDIENCE = Feature("audience")
USUAL_POSITION = Feature("usual position")
READINESS = Feature("readiness")
FROM_THE_LOG = (AUDIENCE, USUAL_POSITION, READINESS)
CONTEXT_VALUES = np.append(np.arange(UNKNOWN, dtype=float), np.nan)

# After this many impressions, an item's own mean match counts as much as the site's.
_PRIOR_IMPRESSIONS = 5.0
# How much credit it takes for a log's own rate to half replace the model's.
_PRIOR_CREDIT = 10.0
_ALTERNATIONS = 4


class Rates(Struct, frozen=True):
    """The fitted model, as a ranker file holds it."""

    rate: Positive
    k: Positive
    viewer_k: Positive
    prior: tuple[Factor, ...] = ()
    match: tuple[Factor, ...] = ()
    attention: tuple[Factor, ...] = ()
    # The attribute that divides a two-sided site.
    divide: Attribute | None = None
    depth: Depth | None = None

    def __post_init__(self) -> None:
        for feature in (factor.feature for factor in self.prior):
            if feature.sides != {"item"} and feature not in FROM_THE_LOG:
                raise ValueError(f"{feature.name} is not a feature of items")
        if not all(factor.feature.columns for factor in self.match):
            raise ValueError("a match needs columns")

    @property
    def features(self) -> list[Feature]:
        return [factor.feature for factor in (*self.prior, *self.match)]


def item_values(
    feature: Feature, profiles: Profiles, impressions: Impressions, reciprocity: Reciprocity
) -> Floats:
    if feature == AUDIENCE:
        return impressions.relative(impressions.shown)
    if feature == USUAL_POSITION:
        return impressions.mean_position
    if feature == READINESS:
        return reciprocity.readiness
    return profiles.per_item(feature)


class Matcher:
    """The logarithms of a model's match factors, for pairs from some profiles."""

    def __init__(self, rates: Rates, profiles: Profiles) -> None:
        self.lookups = [profiles.lookup(each.feature, each, rates.divide) for each in rates.match]
        self.known = profiles.known_viewers([each.feature for each in rates.match])

    def __call__(self, pairs: Pairs) -> Floats:
        total = np.zeros(len(pairs))
        for lookup in self.lookups:
            total += lookup(pairs.viewer, pairs.item)
        return total


@dataclass(frozen=True, eq=False)
class Evidence:
    """Observed and expected credit under a model, by item and by viewer (the anonymous first)."""

    rate: float
    # The logarithm of each of the prior's factors, a row for each.
    prior: Floats
    observed: Floats
    expected: Floats
    # The logarithm of the item's mean match with those who were shown it.
    usual_match: Floats
    keenness: Floats
    expected_of_viewer: Floats

    @classmethod
    def weigh(
        cls, rates: Rates, profiles: Profiles, impressions: Impressions, reciprocity: Reciprocity
    ) -> Self:
        from scipy.sparse import csr_array

        groups = profiles.groups(rates.divide)
        logs = [
            each(item_values(each.feature, profiles, impressions, reciprocity), groups)
            for each in rates.prior
        ]
        prior_logs = np.reshape(logs, (len(logs), impressions.items))
        prior = factors_of(prior_logs.sum(axis=0))
        attended = _attention(rates, impressions)
        matched, matcher = attended.copy(), Matcher(rates, profiles)
        for rows, run in runs(Pairs(impressions.viewer, impressions.item)) if rates.match else ():
            matched[rows] *= factors_of(matcher(run))

        layout = impressions.item.astype(np.int32, copy=False), impressions.bounds.astype(np.int32)
        shape = impressions.viewers + 1, impressions.items
        matrix = csr_array((matched, *layout), shape)
        observed, appeal = impressions.received, np.ones(impressions.items)
        keenness = np.ones(shape[0])
        exposure = np.asarray(matrix.T @ keenness)
        for _ in range(_ALTERNATIONS):
            predicted = rates.rate * (exposure @ (prior * appeal))
            rate = rates.rate * (observed.sum() + _PRIOR_CREDIT) / (predicted + _PRIOR_CREDIT)
            of_viewer = rate * np.asarray(matrix @ (prior * appeal))
            keenness = (impressions.given + rates.viewer_k) / (of_viewer + rates.viewer_k)
            exposure = np.asarray(matrix.T @ keenness)
            expected = rate * prior * exposure
            appeal = (observed + rates.k) / (expected + rates.k)

        unmatched = np.asarray(csr_array((attended, *layout), shape).T @ keenness)
        usual = (exposure.sum() + 1) / (unmatched.sum() + 1)
        match = (exposure + _PRIOR_IMPRESSIONS * usual) / (unmatched + _PRIOR_IMPRESSIONS)
        return cls(float(rate), prior_logs, observed, expected, np.log(match), keenness, of_viewer)


def _attention(rates: Rates, impressions: Impressions) -> Floats:
    """Each impression's weight, after the bias of its position and of being a repeat."""
    count = impressions.count
    worth = np.ones(len(impressions)) if count is None else count.astype(float)
    for factor in rates.attention:
        if (values := impressions.context.get(factor.feature.name)) is not None:
            worth *= np.exp(factor(CONTEXT_VALUES, np.zeros(1, np.intp)))[values]
    return worth


def factors_of(logs: Floats) -> Floats:
    """Factors from their logarithms, held well short of overflow."""
    return np.exp(np.clip(logs, -50, 50))
