"""`forecast`: the votes that an item can expect in the next horizon, as a fitted formula.

A source is a reason to expect votes: being new, or recent votes at one of several half-lives.
Sources add, as in a self-exciting process, so the forecast stays in proportion to the evidence
on a site of any size. A modifier scales them all, as downvotes or answers might. The result is an
ordinary `Formula`, so it is explained term by term, exported as SQL and served like any other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hotrank.arrays import Floats
from hotrank.clock import DAY, HOUR, format_duration
from hotrank.errors import InputError
from hotrank.evaluate.comparison import HEADLINE
from hotrank.evaluate.cuts import has_whole_days, vote_times
from hotrank.learn.poisson import PoissonFit
from hotrank.learn.stacked_cuts import StackedCuts
from hotrank.log.schema import Schema
from hotrank.methods.base import Method, Scores, Task
from hotrank.methods.formula import Formula
from hotrank.tally.tallies import Tallies

# Spans, in horizons.
LIFETIMES = (0.125, 0.5, 2, 8)
HALF_LIVES = (0.125, 0.25, 1, 4, 16)
# The long tail behaves unlike the head of the list, so later fits see only the head. Each round
# adds whatever the last fit lifted into it, or a fit could favour items that it was never shown.
HEAD = HEADLINE
ROUNDS = 4
_FAINT = 0.1


@dataclass(frozen=True)
class Part:
    """A source or a modifier, in the formula language, and the range of its coefficient."""

    name: str
    text: str
    meaning: str
    bounds: tuple[float, float] = (-np.inf, np.inf)


def _source(name: str, text: str, meaning: str) -> Part:
    return Part(name, text, meaning, (0.0, np.inf))


def _named(stem: str, hours: float) -> str:
    return f"{stem}_{format_duration(hours).replace('.', '_')}"


def sources(schema: Schema, horizon: float, half_lives: Sequence[float]) -> Iterator[Part]:
    for hours in (horizon * times for times in LIFETIMES):
        fading = f"being new, which fades over {format_duration(hours)}"
        yield _source(_named("new", hours), f"exp(-age / {hours:g})", fading)
    yield _source("youth", f"1 / (1 + age / {horizon:g})", "being young")
    yield _source("standing", "max(0, net)", "its net votes of all time")
    for name, power in (("pace", 1), ("early_pace", 2)):
        pace = f"max(0, net) / (1 + age / {horizon / 2:g}) ^ {power}"
        yield _source(name, pace, "its net votes for its age")
    for hours in half_lives:
        recent = f"net votes, at a half-life of {format_duration(hours)}"
        yield _source(_named("heat", hours), f"max(0, decayed(net, {hours:g}))", recent)
    for hours in half_lives[-4:][:1]:
        actions = [a.name for a in schema.feedback.used if a.grade >= 0 and a.name.isidentifier()]
        for name in actions if len(actions) > 1 else ():
            yield _source(f"recent_{name}", f"decayed({name}, {hours:g})", f"recent {name} events")
        if schema.has_answers:
            yield _source("answered", f"decayed(answers, {hours:g})", "recent answers")
            votes = f"max(0, decayed(answer_score, {hours:g}))"
            yield _source("answer_heat", votes, "recent votes on its answers")


def modifiers(schema: Schema, horizon: float, half_lives: Sequence[float]) -> Iterator[Part]:
    # Whatever the log suggests, neither age nor downvotes may ever be a way to the top.
    yield Part("by_age", f"(1 + age / {horizon:g})", "its age", (-np.inf, 0.0))
    yield Part("by_downs", "(1 + downs)", "its disapprovals", (-np.inf, 0.0))
    yield Part("by_ups", "(1 + ups)", "its approvals")
    for hours in half_lives[-4:]:
        recent = f"approvals, at a half-life of {format_duration(hours)}"
        yield Part(_named("by_heat", hours), f"(1 + decayed(ups, {hours:g}))", recent)
    if schema.has_answers:
        yield Part("by_answers", "(1 + answers)", "its answers")
    for index, header in enumerate(schema.attributes, start=1):
        value = f"attribute({header!r})"
        yield Part(f"by_feature_{index}", f"((1 + abs({value})) ^ sign({value}))", "an attribute")


def fit_forecast(stacked: StackedCuts, task: Task, cuts: int | None = None) -> Formula:
    """Fit the formula to the votes that followed past cuts, or only the first `cuts` of them."""
    horizon = stacked.plan.horizon
    # Votes dated by the day cannot support a shorter half-life.
    finest = DAY / HOUR if has_whole_days(vote_times(stacked.log)) else 0.0
    half_lives = [horizon * times for times in HALF_LIVES if horizon * times >= finest]
    if task.ship == "counts":
        half_lives = []
    adding = list(sources(stacked.schema, horizon, half_lives))
    scaling = list(modifiers(stacked.schema, horizon, half_lives))
    texts = [part.text for part in adding] + [f"ln{part.text}" for part in scaling]
    values = np.array([stacked.evaluate(text) for text in texts])
    bounds = np.array([part.bounds for part in adding + scaling])
    everything = PoissonFit(stacked.lists, stacked.gains, values, len(adding), bounds)
    coefficients = _coefficients(everything.only(np.arange(stacked.lists.bounds[cuts or -1])))
    weights, powers = np.split(coefficients, [len(adding)])
    added = {part: weight for part, weight in zip(adding, weights, strict=True) if weight}
    factors = {part: power for part, power in zip(scaling, powers, strict=True) if power}
    return _as_formula(added, factors, horizon)


def _coefficients(poisson: PoissonFit) -> Floats:
    """Fit in scaled units, and give the coefficients of the unscaled parts."""
    split = poisson.sources
    added, scaling = np.split(poisson.values, [split])
    centres = scaling.mean(axis=1)
    scales = np.concatenate([added.mean(axis=1), scaling.std(axis=1)])
    # A part that had always faded by the time of a cut would need a wild weight.
    used = np.concatenate([added.max(axis=1), np.ptp(scaling, axis=1)]) > _FAINT
    scales[~used] = 1.0
    scaling -= centres[:, None]
    poisson.values[:] /= scales[:, None]

    point, _ = poisson.fit((np.arange(len(used)) < split) / split, used)
    rows = np.empty(0, np.intp)
    for _ in range(ROUNDS):
        rows = np.union1d(rows, poisson.lists.top(poisson.rates(point), HEAD))
        head = poisson.only(rows)
        point, _ = head.fit(point, used)
    point = head.pruned(point)

    coefficients: Floats = point / scales
    level = max(head.gains.sum(), 1.0) / head.rates(point).sum()
    coefficients[:split] *= level * np.exp(-coefficients[split:] @ centres)
    return coefficients


def _as_formula(added: dict[Part, float], factors: dict[Part, float], horizon: float) -> Formula:
    lines = [
        *(f"{p.name} = {w:.4g} * {p.text}  # votes from {p.meaning}" for p, w in added.items()),
        *(f"{p.name} = {p.text} ^ {w:.4g}  # a factor for {p.meaning}" for p, w in factors.items()),
        f"sources = {' + '.join(part.name for part in added) or 1}",
        f"expected = {' * '.join(['sources', *(part.name for part in factors)])}"
        f"  # net votes in the next {format_duration(horizon)}",
        "score = expected",
    ]
    text = "\n".join(lines)
    return Formula(name=FORECAST.name, summary=FORECAST.summary, text=text, hot=True, fitted=True)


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
        return fit_forecast(StackedCuts(tallies, task), task)

    def scores(self, tallies: Tallies) -> Scores:
        return self.fit(tallies, Task(goal="hot")).scores(tallies)


FORECAST = Forecast(
    name="forecast",
    summary="Predicts the next votes from age and recent votes, as a formula that you can read.",
    needs="votes with times",
    hot=True,
)
