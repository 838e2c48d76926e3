"""Adjusted popularity: the approvals that an item won, over those that anything in its place would."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hotrank.arrays import Floats, Ints
from hotrank.data.events import Pairs
from hotrank.errors import InputError
from hotrank.learn.backfit import fit_rates
from hotrank.learn.features import Feature, Profiles
from hotrank.learn.learner import Learner, Scorer, profiles_of
from hotrank.learn.rates import AUDIENCE, RETURNS, Evidence, Habits, Matcher, Rates
from hotrank.learn.trials import trials_of
from hotrank.methods.base import Reason, Task
from hotrank.methods.params import Param
from hotrank.tally.tallies import Tallies

_MEANINGS = {
    AUDIENCE: "items shown this often",
    RETURNS: "members who approve of others this readily",
}


class RateScorer(Scorer):
    """ln(prior × match × (observed + k) / (expected + k)), so 0 is an ordinary item.

    `returned` adds that multiple of ln(readiness × match the other way round).
    """

    def __init__(self, rates: Rates, tallies: Tallies, returned: float = 0.0) -> None:
        self._rates, self._returned = rates, returned
        self.profiles, self.trials = profiles_of(tallies), trials_of(tallies)
        self._habits = Habits(tallies.log, self.trials)
        self.evidence = Evidence.weigh(rates, self.profiles, self.trials, self._habits)
        self._prior = self.evidence.prior.sum(axis=0)
        self._groups = self.profiles.groups(rates.divide)
        self._in_log = True
        self._meet(self.profiles)

    def meeting(self, profiles: Profiles) -> "RateScorer":
        other = copy(self)
        other._in_log = False
        other._meet(profiles)
        return other

    def _meet(self, profiles: Profiles) -> None:
        self.profiles, self._matcher = profiles, Matcher(self._rates, profiles)
        if self._returned:
            self._mirror = Matcher(self._rates, profiles.mirrored())

    def parts(self, pairs: Pairs) -> dict[str, Floats]:
        """The logarithms that a score is the sum of."""
        evidence, items, k = self.evidence, pairs.item, self._rates.k
        prior, expected = self._prior[items], evidence.expected[items]
        rows, change = self._without_own_reaction(pairs)
        prior[rows] += change
        expected[rows] *= np.exp(change)
        known = self._matcher.known[pairs.viewer]
        parts = {
            "prior": prior,
            "evidence": np.log((evidence.observed[items] + k) / (expected + k)),
            "match": np.where(known, self._matcher(pairs), evidence.usual_match[items]),
        }
        if self._returned:
            readiness = np.nan_to_num(self._readiness(pairs), nan=1.0)
            back = self._mirror(Pairs(items, np.maximum(pairs.viewer, 0))) if known.any() else 0.0
            parts["returned"] = self._returned * (np.log(readiness) + known * back)
        return parts

    def scores(self, pairs: Pairs) -> Floats:
        return sum(self.parts(pairs).values(), np.zeros(len(pairs)))

    def reasons(self, pair: Pairs) -> list[Reason]:
        rates, evidence, item = self._rates, self.evidence, pair.item[0]
        parts = {name: float(values[0]) for name, values in self.parts(pair).items()}
        change = parts["prior"] - self._prior[item]
        observed, expected = evidence.observed[item], evidence.expected[item] * math.exp(change)
        shrunk = f"ln(({observed:.4g} + {rates.k:.3g}) / ({expected:.4g} + {rates.k:.3g}))"
        showings = f"approvals observed over expected, in {self.trials.shown[item]:,.0f} showings"
        reasons = [_reason("evidence", parts["evidence"], showings, shrunk)]
        for factor, effect in zip(rates.prior, evidence.prior[:, item], strict=True):
            feature = factor.feature
            meaning = _MEANINGS.get(feature, "items like it in this")
            reasons.append(_reason(feature.name, effect + change * (feature == RETURNS), meaning))
        if self._matcher.known[pair.viewer[0]]:
            for factor, lookup in zip(rates.match, self._matcher.lookups, strict=True):
                effect = lookup(pair.viewer, pair.item)[0]
                reasons.append(_reason(factor.feature.name, effect, "its match with this viewer"))
        elif rates.match:
            reasons.append(_reason("match", parts["match"], "its match with its usual viewers"))
        if self._returned:
            reasons.append(_reason("returned", parts["returned"], "the chance of a yes in return"))
        return reasons

    def _readiness(self, pairs: Pairs) -> Floats:
        """How readily each item approves of others than this viewer.

        Its reaction to the viewer is left out: a viewer is new, and a match would give away theirs.
        """
        own = np.zeros(len(pairs))
        if self._in_log:
            rows, amounts = self._habits.towards(pairs)
            own[rows] = amounts
        return self._habits.readiness(pairs.item, own)

    def _without_own_reaction(self, pairs: Pairs) -> tuple[Ints, Floats]:
        """The pairs whose prior changes under `_readiness`, and by how much."""
        for factor, effects in zip(self._rates.prior, self.evidence.prior, strict=True):
            if factor.feature == RETURNS and self._in_log:
                rows, amounts = self._habits.towards(pairs)
                items = pairs.item[rows]
                without = factor(self._habits.readiness(items, amounts), self._groups[items])
                return rows, without - effects[items]
        return np.zeros(0, np.intp), np.zeros(0)


def _reason(name: str, effect: float, meaning: str, formula: str = "") -> Reason:
    return Reason(name, float(effect), formula, f"×{math.exp(min(effect, 50)):.2f} for {meaning}")


@dataclass(frozen=True, kw_only=True, repr=False)
class Adjusted(Learner[Rates]):
    model_type: ClassVar[type[Rates]] = Rates

    def learn(self, tallies: Tallies, task: Task) -> Rates:
        if self.values["returned"] and not tallies.log.people:
            raise InputError(f"{self}: only people can return interest. Add --people if they are.")
        k = self.values.get("k")
        return fit_rates(tallies, task, None if k is None else float(k))

    def prepare(self, model: Rates, tallies: Tallies) -> Scorer:
        return RateScorer(model, tallies, float(self.values["returned"]))

    def features_of(self, model: Rates) -> Sequence[Feature]:
        return model.features


ADJUSTED = Adjusted(
    name="adjusted",
    summary="Approvals over those expected from who saw it and where, times a prior from profiles.",
    needs="approvals, and showings or disapprovals",
    params=(
        Param("k", None, "how many approvals the prior is worth", low=1e-6),
        Param("returned", 0.0, "the weight of the chance that interest is returned", 0, 10),
    ),
)
