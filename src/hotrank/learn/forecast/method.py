"""Fitting a forecast to past cuts.

    score = (floor + Σ weight · share of a source) · factors,  with no weight below 0

The result is an ordinary `Formula`, so it is explained, exported as SQL and served like any other.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from hotrank.arrays import Floats
from hotrank.clock import format_duration
from hotrank.errors import InputError
from hotrank.learn.forecast.least_squares import LeastSquares
from hotrank.learn.forecast.sources import (
    APPROVAL,
    DEFICIT,
    FLOOR,
    Line,
    attribute_factors,
    sources,
)
from hotrank.learn.stacked_cuts import StackedCuts, recency
from hotrank.log.schema import Schema
from hotrank.methods.base import Method, Scores, Task
from hotrank.methods.formula import Formula
from hotrank.metrics.lists import Lists
from hotrank.tally.tallies import Tallies

# What is added to each source's total, as a share of its usual size.
CUSHION = 0.1
# The powers to try. An attribute's are per standard deviation of its logarithm.
APPROVAL_POWERS = (1, 0.25, 0.5, 2)
ATTRIBUTE_POWERS = (0, -1.2, -0.8, -0.5, -0.3, -0.15, 0.15, 0.3, 0.5, 0.8, 1.2)
# A factor keeps its first power unless another explains this much more.
_WORTHWHILE = 1.001


class ForecastFit:
    """Every source's share at every past cut, from which forecasts are quick to fit and to test."""

    def __init__(self, stacked: StackedCuts, task: Task) -> None:
        self._stacked, lengths = stacked, stacked.lists.lengths
        self._sources = sources(stacked.schema, stacked.plan.horizon, timed=task.ship != "counts")
        self._factors = [APPROVAL, *attribute_factors(stacked.schema)]
        lines = [*(s.part for s in self._sources), *(s.whole for s in self._sources)]
        values, totals = stacked.terms(_text(lines), [line.name for line in lines])
        values, wholes = values[: len(self._sources)], totals[len(self._sources) :]
        usual = [np.median(row[row > 0]) if row.any() else 1.0 for row in wholes]
        self._cushions = CUSHION * np.maximum(usual, 1e-9)
        self._shares = values / np.repeat(wholes + self._cushions[:, None], lengths, axis=1)
        self._shares *= stacked.evaluate(DEFICIT.text)
        self._logarithms = np.log([self._values(line) for line in self._factors])
        gained = np.array([gains.sum() for gains in stacked.all_gains])
        self._targets = 100 * stacked.gains / np.repeat(gained, lengths)
        # Where a few items took all the votes, errors are large by chance, so the cut counts less.
        self._spread = gained**2 / [gains @ gains for gains in stacked.all_gains]

    def formula(self) -> Formula:
        """The forecast that is fitted to every cut."""
        percents, powers = self._fit(len(self._stacked.lists))
        weighted = zip(self._sources, percents, self._cushions, strict=True)
        added = [
            *(s.weighted(percent, cushion) for s, percent, cushion in weighted if percent),
            FLOOR,
        ]
        raised = zip(self._factors, powers, strict=True)
        factors = [DEFICIT, *(replace(f, text=f"{f.text} ^ {p:.3g}") for f, p in raised if p)]
        span = format_duration(self._stacked.plan.horizon)
        total = Line(
            "sources",
            " + ".join(line.name for line in added),
            "the sum of the from_ terms",
            tuple(added),
        )
        product = " * ".join(line.name for line in (total, *factors))
        expected = Line(
            "expected", product, f"% of all votes in the next {span}", (total, *factors)
        )
        text = f"{_text([expected])}\nscore = expected"
        return Formula(
            name=FORECAST.name, summary=FORECAST.summary, text=text, hot=True, fitted=True
        )

    def ndcg(self, cuts: int) -> Floats:
        """NDCG@10 at every cut, of a forecast that is fitted to only the first `cuts`."""
        percents, powers = self._fit(cuts)
        keys = percents @ self._shares + self._values(FLOOR)
        return self._stacked.ndcg(keys * np.exp(powers @ self._logarithms))

    def _values(self, line: Line) -> Floats:
        return self._stacked.evaluate(f"{_text([line])}\nscore = {line.name}")

    def _fit(self, cuts: int) -> tuple[Floats, Floats]:
        """The sources' weights and the factors' powers. Each power is chosen in turn."""
        lists = Lists(self._stacked.lists.bounds[: cuts + 1])
        rows, weights = slice(lists.bounds[-1]), recency(cuts) * self._spread[:cuts]
        logarithms = self._logarithms[:, rows]

        def regression(powers: Floats) -> LeastSquares:
            scaled = self._shares[:, rows] * np.exp(powers @ logarithms)
            return LeastSquares(scaled, self._targets[rows], lists, weights)

        powers = np.eye(len(self._factors))[0]
        for index, spread in enumerate(logarithms.std(axis=1)):
            if spread < 1e-9:
                continue
            tried = np.divide(ATTRIBUTE_POWERS, spread) if index else np.array(APPROVAL_POWERS)
            # A large power of a large value, such as a time, would overflow.
            tried = tried[np.abs(tried) * np.abs(logarithms[index]).max() < 50]
            trials = np.where(np.arange(len(powers)) == index, tried[:, None], powers)
            explained = np.array([regression(trial).solve().explained for trial in trials])
            explained[0] *= _WORTHWHILE
            powers = trials[explained.argmax()]
        return regression(powers).brief(), powers


def _text(lines: Iterable[Line]) -> str:
    return "\n".join(dict.fromkeys(text for line in lines for text in line.written()))


@dataclass(frozen=True, kw_only=True, repr=False)
class Forecast(Method):
    learns: ClassVar[bool] = True

    def check(self, schema: Schema) -> None:
        if schema.untimed:
            raise InputError(
                f"{self} cannot learn from {schema.source}: {schema.untimed}. Give a log with "
                "times, or a ranker file that `hotrank fit` made from one."
            )

    def fit(self, tallies: Tallies, task: Task) -> Formula:
        return ForecastFit(StackedCuts(tallies, task), task).formula()

    def scores(self, tallies: Tallies) -> Scores:
        return self.fit(tallies, Task(goal="hot")).scores(tallies)


FORECAST = Forecast(
    name="forecast",
    summary="Predicts the next votes from age and recent votes, as a formula that you can read.",
    needs="votes with times",
    hot=True,
)
