"""Poisson regression of the votes that each entry of a list went on to gain.

    rate = (Σ wⱼ · sourceⱼ) · exp(Σ βₖ · modifierₖ),  with every wⱼ ≥ 0

The likelihood is Poisson's with a free level for each list, so busy and quiet days weigh alike,
as they do in NDCG, and the rhythm of the week needs no model.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hotrank.arrays import Floats, Ints, Mask
from hotrank.metrics.lists import Lists

# A modifier's prior standard deviation, per standard deviation of its value.
MODIFIER_SPREAD = 0.3
# A coefficient is dropped unless it is worth this much log-likelihood per list, and in all.
WORTH_PER_LIST = 1e-3
WORTH_IN_ALL = 0.25
# The rate of whatever the sources miss. It keeps the logarithm finite.
_FLOOR = 1e-3


@dataclass(frozen=True, eq=False)
class PoissonFit:
    """The data of one regression, and the means to fit its coefficients."""

    lists: Lists
    gains: Floats
    # A row for each of the `sources` and then for each modifier, scaled to about 1.
    values: Floats
    sources: int
    # Each coefficient's least and greatest value.
    bounds: Floats

    def only(self, entries: Ints) -> Self:
        lists = Lists.of_runs(self.lists.owners(entries))
        return replace(self, lists=lists, gains=self.gains[entries], values=self.values[:, entries])

    def rates(self, point: Floats) -> Floats:
        added, factor = self._parts(point)
        return added * factor

    def fit(self, start: Floats, used: Mask) -> tuple[Floats, float]:
        """The best coefficients, with those not `used` held at 0, and their loss."""
        from scipy.optimize import minimize

        bounds = np.where(used[:, None], self.bounds, 0.0).tolist()
        found = minimize(
            self._loss,
            start * used,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options={"maxiter": 200, "ftol": 1e-8},
        )
        return found.x, float(found.fun)

    def pruned(self, point: Floats) -> Floats:
        """Drop the coefficients that hardly matter, least first, so that the rest can be read."""
        indices, loss = np.arange(len(point)), self._loss(point)[0]
        harm = [self._loss(point * (indices != index))[0] for index in indices]
        for index in np.argsort(harm, kind="stable"):
            fewer = (point != 0) & (indices != index)
            if point[index] and fewer[: self.sources].any():
                trial, trial_loss = self.fit(point, fewer)
                if trial_loss - loss < WORTH_PER_LIST + WORTH_IN_ALL / self._count:
                    point, loss = trial, trial_loss
        return point

    @cached_property
    def _totals(self) -> Floats:
        return np.add.reduceat(self.gains, self.lists.starts)

    @cached_property
    def _count(self) -> int:
        return max(1, int(np.count_nonzero(self._totals)))

    @cached_property
    def _shares(self) -> Floats:
        totals: Floats = np.repeat(np.maximum(self._totals, 1e-9), self.lists.lengths)
        return self.gains / totals

    def _parts(self, point: Floats) -> tuple[Floats, Floats]:
        split = self.sources
        exponent = np.clip(point[split:] @ self.values[split:], -30, 30)
        return point[:split] @ self.values[:split] + _FLOOR, np.exp(exponent)

    def _loss(self, point: Floats) -> tuple[float, Floats]:
        added, factor = self._parts(point)
        rates, gained, split = added * factor, self._totals > 0, self.sources
        sums = np.add.reduceat(rates, self.lists.starts)
        prior = point[split:] / MODIFIER_SPREAD**2
        loss = np.log(sums[gained]).sum() - self._shares @ np.log(rates) + prior @ point[split:] / 2
        excess = rates * np.repeat(gained / sums, self.lists.lengths) - self._shares
        slopes = [self.values[:split] @ (excess / added), self.values[split:] @ excess + prior]
        return float(loss) / self._count, np.concatenate(slopes) / self._count
