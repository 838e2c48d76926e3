"""Fitting the model in `rates` by turns: weigh the evidence, then improve one factor at a time."""

from collections.abc import Iterable

import numpy as np

from hotrank.arrays import Floats, Ints
from hotrank.learn.adjusted.attention import improve_attention
from hotrank.learn.adjusted.depth import Depth
from hotrank.learn.adjusted.factors import Factor, FactorFit, fit_shape
from hotrank.learn.adjusted.impressions import impressions_of
from hotrank.learn.adjusted.rates import (
    AUDIENCE,
    CONTEXT_VALUES,
    PLACING,
    READINESS,
    Evidence,
    Rates,
    item_values,
)
from hotrank.learn.adjusted.reciprocity import Reciprocity
from hotrank.learn.discovery import discover, find_divide
from hotrank.learn.features import Feature
from hotrank.learn.learner import profiles_of
from hotrank.log.events import Pairs
from hotrank.methods.base import Task
from hotrank.tally.tallies import Tallies

# Factors of pairs are fitted to a weighted sample, with at most this many trials without credit
# and this many with it.
_SAMPLE = (500_000, 250_000)
_VALUES_FOR_BINS = 20_000
# A long log settles in fewer turns, and each costs more.
_TURNS = (4, 40)
_TRIALS_IN_ALL_TURNS = 8_000_000
_TURNS_TO_PROVE_ITSELF = 2
_SETTLED = 2e-3


def fit_rates(tallies: Tallies, task: Task, k: float | None = None) -> Rates:
    """The model with the highest marginal likelihood, roughly. `k` is fitted unless it is given."""
    fitting = _Fitting(tallies, task, k)
    impressions = fitting.impressions
    if not len(impressions.credited):
        return fitting.rates
    for turn in range(int(np.clip(_TRIALS_IN_ALL_TURNS // len(impressions), *_TURNS))):
        if turn == _TURNS_TO_PROVE_ITSELF:
            fitting.drop_idle()
        if fitting.take_turn() < _SETTLED and turn:
            break
    return fitting.rates


class _Fitting:
    def __init__(self, tallies: Tallies, task: Task, k: float | None) -> None:
        self.impressions = impressions = impressions_of(tallies)
        self._profiles = profiles = profiles_of(tallies)
        self._reciprocity = Reciprocity(tallies.log, impressions)
        self._chance = np.random.default_rng(task.seed)
        self._draw_sample()
        features = discover(profiles, task.features)
        self._divide = find_divide(profiles, features, self._pairs)
        self._sides = 1 if self._divide is None else 2
        self._shown = np.flatnonzero(impressions.shown)
        of_items = [each for each in features if each.sides == {"item"}]
        self._prior = {
            each: self._of_items(each) for each in (AUDIENCE, PLACING, READINESS, *of_items)
        }
        self._match = [self._of_pairs(each) for each in features if len(each.sides) == 2]
        self._attention = {name: self._of_context(name) for name in impressions.context}
        self._position = self._attention.get("position")
        self._depth = Depth.fit(impressions, self._reciprocity)
        self._fixed_k, self._k, self._viewer_k = k, k or 5.0, 5.0
        self._rate = float((impressions.credit.sum() + 1) / (impressions.shown.sum() + 1))

    @property
    def rates(self) -> Rates:
        prior, match, attention = map(
            _in_effect, (self._prior.values(), self._match, self._attention.values())
        )
        return Rates(
            self._rate, self._k, self._viewer_k, prior, match, attention, self._divide, self._depth
        )

    def drop_idle(self) -> None:
        """Stop trying the features of pairs that have shown no effect, since they cost the most."""
        self._match = [each for each in self._match if each.effects.any()]

    def take_turn(self) -> float:
        """Improve everything once, and return the largest change to an effect."""
        steps = [] if self._position is None else [self._improve_position(self._position)]
        evidence = self._weigh()
        mean = self._means(evidence, self._appeal(evidence.observed, evidence.expected))
        noise = self._noise(mean, self._weight) / self._unfitted(evidence)
        observed, expected = evidence.observed[self._shown], evidence.expected[self._shown]
        self._k = self._fixed_k or fit_shape(observed, expected, noise)
        prior_steps, expected = self._improve_prior(observed, expected, noise)
        self._k = self._fixed_k or fit_shape(observed, expected, noise)
        self._viewer_k = fit_shape(
            self.impressions.given[1:], evidence.expected_of_viewer[1:], noise
        )
        # The pairs' factors must not explain again what the prior just has.
        moved = np.ones(self.impressions.items)
        moved[self._shown] = expected / evidence.expected[self._shown]
        appeal = moved * self._appeal(evidence.observed, evidence.expected * moved)
        steps += [*prior_steps, *self._improve_pairs(self._means(evidence, appeal))]
        return max(float(np.abs(step).max()) for step in steps)

    def _weigh(self) -> Evidence:
        evidence = Evidence.weigh(self.rates, self._profiles, self.impressions, self._reciprocity)
        self._rate = evidence.rate
        return evidence

    def _appeal(self, observed: Floats, expected: Floats) -> Floats:
        return (observed + self._k) / (expected + self._k)

    def _means(self, evidence: Evidence, appeal: Floats) -> Floats:
        """The mean credit of one showing, for each row of the sample."""
        mean: Floats = (np.exp(evidence.prior.sum(axis=0)) * appeal)[self._pairs.item]
        mean *= evidence.rate * evidence.keenness[self._pairs.viewer + 1]
        for estimate in (*self._attention.values(), *self._match):
            if estimate.effects.any():
                mean *= np.exp(estimate.effects).take(estimate.cells)
        return mean

    def _improve_position(self, position: FactorFit) -> Floats:
        evidence, item = self._weigh(), self._pairs.item
        appeal = self._appeal(evidence.observed, evidence.expected)
        mean = self._means(evidence, appeal)
        noise, sampled = self._noise(mean, self._weight), self._noise(mean, self._weight**2)
        placing = self._prior[PLACING]
        appeal[self._shown] *= np.exp(placing.effects).take(placing.cells)
        plain = mean / appeal[item] / np.exp(position.effects).take(position.cells)
        credit, expected = (
            self._weight * each / sampled for each in (self._credit, self._count * plain)
        )
        return improve_attention(
            position, item, credit, expected, self.impressions.placing, self._k / noise
        )

    def _improve_prior(
        self, observed: Floats, expected: Floats, noise: float
    ) -> tuple[list[Floats], Floats]:
        """Items are the rows here, each negative binomial, so no one item can sway a factor far."""
        steps = []
        for estimate in self._prior.values():
            weight = self._k / (expected + self._k) / noise
            slope, information = weight * (observed - expected), weight * expected
            steps.append(estimate.improve(estimate.totals(slope), estimate.totals(information)))
            expected = expected * np.exp(steps[-1]).take(estimate.cells)
        return steps, expected

    def _improve_pairs(self, mean: Floats) -> list[Floats]:
        credit, expected = self._weight * self._credit, self._weight * self._count * mean
        noise = self._noise(mean, self._weight**2)
        earning, steps = np.flatnonzero(credit), []
        for estimate in (self._attention["repeat"], *self._match):
            observed, foreseen = (
                estimate.totals(credit[earning], earning),
                estimate.totals(expected),
            )
            foreseen *= observed.sum() / foreseen.sum()
            steps.append(estimate.improve((observed - foreseen) / noise, foreseen / noise))
            if steps[-1].any():
                expected *= np.exp(steps[-1]).take(estimate.cells)
        return steps

    def _noise(self, mean: Floats, weight: Floats) -> float:
        """The variance of credit over its mean, which is 1 for rare clicks.

        With the sample's weights it is the log's own. Their squares add the noise of sampling.
        """
        squares = (weight * self._count) @ (self._credit / self._count - mean) ** 2
        return max(float(squares / ((self._weight * self._count) @ mean)), 1e-3)

    def _unfitted(self, evidence: Evidence) -> float:
        """The share of the noise that is left in the residuals.

        Each appeal and keenness takes up expected / (expected + k) degrees of freedom. In a long
        tail that is much of the noise, and to miss it lowers k, which hides still more.
        """
        sides = (evidence.expected, self._k), (evidence.expected_of_viewer, self._viewer_k)
        taken = np.array([(expected / (expected + k)).sum() for expected, k in sides])
        return float(np.prod(1 - taken / (self.impressions.shown.sum() + 1)))

    def _draw_sample(self) -> None:
        impressions = self.impressions
        credit = np.zeros(len(impressions), np.float32)
        credit[impressions.credited] = impressions.credit
        sizes = np.array([len(impressions) - len(impressions.credited), len(impressions.credited)])
        shares = np.minimum(np.divide(_SAMPLE, np.maximum(sizes, 1)), 1).astype(np.float32)
        kept = np.where(credit > 0, shares[1], shares[0])
        if impressions.count is not None:
            kept[:] = 1
        draws = self._chance.random(len(impressions), np.float32)
        self._rows = rows = np.flatnonzero(draws < kept)
        self._pairs = Pairs(
            impressions.viewer[rows].astype(np.intp), impressions.item[rows].astype(np.intp)
        )
        self._credit, self._weight = credit[rows].astype(float), 1 / kept[rows].astype(float)
        self._count = np.ones(len(rows)) if impressions.count is None else impressions.count[rows]

    def _of_items(self, feature: Feature) -> FactorFit:
        values = item_values(feature, self._profiles, self.impressions, self._reciprocity)[
            self._shown
        ]
        is_divide = (
            self._divide is not None
            and feature.columns[:1]
            and (feature.columns[0].name == self._divide.name)
        )
        flat = Factor.flat(feature, values, 1 if is_divide else self._sides)
        return FactorFit(flat, flat.cells(values, self._profiles.groups(self._divide)[self._shown]))

    def _of_pairs(self, feature: Feature) -> FactorFit:
        pairs, profiles = self._pairs, self._profiles
        some: Ints | slice = slice(None, None, len(pairs) // _VALUES_FOR_BINS + 1)
        values = profiles.per_pair(feature, Pairs(pairs.viewer[some], pairs.item[some]))
        flat = Factor.flat(feature, values, 1 if feature.kind == "cross" else self._sides)
        cells = profiles.lookup(feature, flat.cells, self._divide)(pairs.viewer, pairs.item)
        return FactorFit(flat, cells)

    def _of_context(self, name: str) -> FactorFit:
        codes = self.impressions.context[name][self._rows]
        flat = Factor.flat(Feature(name), CONTEXT_VALUES[codes], 1)
        return FactorFit(flat, flat.cells(CONTEXT_VALUES, np.zeros(1, np.intp))[codes])


def _in_effect(estimates: Iterable[FactorFit]) -> tuple[Factor, ...]:
    return tuple(each.factor for each in estimates if each.effects.any())
