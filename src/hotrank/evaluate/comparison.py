"""The result of comparing methods: a table with intervals and p-values, and a verdict."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, overload

import numpy as np
import polars as pl

from hotrank.arrays import Floats
from hotrank.clock import format_duration
from hotrank.evaluate.gaming import TARGETS, cheaper_to_game, show_accounts
from hotrank.methods.base import Against, Method, Task
from hotrank.metrics.names import USUAL_METRIC, Metric
from hotrank.metrics.uncertainty import CONFIDENCE, DECIMALS, Estimate, holm
from hotrank.results import Result, View

DEPTHS = (1, 2, 3, 5, 10, 15, 20)
HEADLINE = USUAL_METRIC.k
HEADLINE_COLUMN = DEPTHS.index(HEADLINE)
EVERYONE = "(all)"
_GROUPS_IN_VIEW = 20


@dataclass(frozen=True, eq=False)
class Outcome:
    """How one method did: NDCG with a row per list and a column per depth, and other measures."""

    method: Method
    # The method as it was scored; a learner's is the one from its last fit.
    fitted: Method
    ndcg: Floats
    measures: Mapping[str, float | None] = field(default_factory=dict)
    # The share of top-ten places by the item's age, where that is known.
    attention: Mapping[str, float] = field(default_factory=dict)
    # The value on each list of the metrics that were asked for. The first decides who leads.
    metrics: Mapping[Metric, Floats] = field(default_factory=dict)

    @property
    def tested(self) -> Mapping[Metric, Floats]:
        return self.metrics or {USUAL_METRIC: self.ndcg[:, HEADLINE_COLUMN]}

    @property
    def headline(self) -> Floats:
        """The deciding metric on each list."""
        return next(iter(self.tested.values()))


@dataclass(frozen=True)
class MetricResult:
    """One method's mean of one metric, which `low` and `high` bound at 95%.

    `p_value` tests it against the leader's on the same lists, corrected for the number of
    methods. `lift` is its mean less the baseline's.
    """

    metric: Metric
    mean: float
    low: float
    high: float
    p_value: float | None
    lift: Estimate | None
    # Whether it differs from the leader's by more than noise, and by enough to show in a verdict.
    differs: bool
    # The leader's mean less its own.
    gap: Estimate

    def uncertainty(self, prefix: str = "") -> dict[str, float | None]:
        row = {"low": self.low, "high": self.high, "p": self.p_value}
        if self.lift is not None:
            low, high = self.lift.interval(-self.metric.highest, self.metric.highest)
            row |= {"lift": self.lift.mean, "lift_low": low, "lift_high": high}
        return {prefix + name: value for name, value in row.items()}


@dataclass(frozen=True)
class MethodResult:
    """One method's row. `metrics` is keyed by names such as "ndcg@10", and `ndcg` by depth.

    The other figures are of the first metric, which is NDCG@10 unless others were asked for.
    """

    method: str
    ndcg: Mapping[int, float]
    metrics: Mapping[str, MetricResult]
    outcome: Outcome = field(repr=False)
    is_baseline: bool = False

    @property
    def headline(self) -> MetricResult:
        return next(iter(self.metrics.values()))

    @property
    def low(self) -> float:
        return self.headline.low

    @property
    def high(self) -> float:
        return self.headline.high

    @property
    def p_value(self) -> float | None:
        return self.headline.p_value

    @property
    def lift(self) -> Estimate | None:
        return self.headline.lift

    @property
    def trails(self) -> bool:
        """Whether it is clearly behind the leader."""
        return self.headline.differs

    @property
    def standing(self) -> str:
        """Where it stands against the leader, in words."""
        if self.p_value is None:
            return "leads"
        return "behind" if self.trails else "level" if _is_real(self.p_value) else "within noise"

    def gaming_warning(self, rival: "MethodResult") -> str:
        """A sentence to end a verdict with, if it is much cheaper to game than the rival."""
        own, theirs = dict(self.outcome.measures), dict(rival.outcome.measures)
        return cheaper_to_game(self.method, own, rival.method, theirs)

    def to_dict(self) -> dict[str, Any]:
        row: dict[str, Any] = {"method": self.method}
        row |= {name: each.mean for name, each in self.metrics.items()}
        if not self.outcome.metrics:
            row["ndcg@20"] = self.ndcg[20]
        row |= self.headline.uncertainty() | dict(self.outcome.measures)
        for name in map(str, self.outcome.metrics):
            row |= self.metrics[name].uncertainty(f"{name}_")
        return row


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """A `MethodResult` for each method, best first. Index it by a method's label or its place."""

    results: tuple[MethodResult, ...]
    # How the methods were tested, and what that cannot show.
    protocol: str
    caveats: tuple[str, ...]
    # Counts that describe the test, such as how many viewers were left out.
    facts: Mapping[str, Any]
    task: Task
    # The instant of each list, in a backtest.
    cuts: Sequence[float] = ()
    notes: tuple[str, ...] = ()
    # In `compare`: what the lists ordered, and the same test within each group `by` an attribute.
    against: Against | None = None
    by: str | None = None
    groups: Mapping[str, "Comparison"] = field(default_factory=dict)
    # Puts other methods to the very same test: `retest(log, methods)`. Its keywords say how.
    retest: "partial[Comparison] | None" = None

    def __iter__(self) -> Iterator[MethodResult]:
        return iter(self.results)

    @overload
    def __getitem__(self, index: str | int) -> MethodResult: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[MethodResult, ...]: ...
    def __getitem__(self, index: str | int | slice) -> MethodResult | tuple[MethodResult, ...]:
        if isinstance(index, str):
            return {result.method: result for result in self.results}[index]
        return self.results[index]

    @property
    def leader(self) -> MethodResult:
        return self.results[0]

    @property
    def winner(self) -> str | None:
        """The leader, if every other method trails it by more than noise."""
        others = self.results[1:]
        return self.leader.method if others and all(each.trails for each in others) else None

    @property
    def rival(self) -> MethodResult:
        """What the leader is measured against: the baseline, or else the runner-up."""
        return next((each for each in self.results if each.is_baseline), self.results[:2][-1])

    @property
    def verdict(self) -> str:
        return self._who_leads + self.leader.gaming_warning(self.rival)

    @property
    def _who_leads(self) -> str:
        leader = self.leader
        scored = f"{leader.headline.metric.title} {leader.headline.mean:.3f}"
        if len(self.results) == 1:
            return f"{leader.method} scores {scored}; add another method to compare it with."
        if self.winner:
            second = self.results[1]
            return (
                f"{leader.method} wins with {scored}, clearly ahead of {second.method} "
                f"({second.headline.mean:.3f})."
            )
        close = [each for each in self.results[1:] if not each.trails]
        *others, last = (each.method for each in close)
        who = f"{', '.join(others)} and {last} are" if others else f"{last} is"
        how = " or ".join(sorted({each.standing for each in close}))
        return f"No clear winner: {leader.method} leads with {scored}, but {who} {how}."

    def measuring(self, measure: Callable[[Method], Mapping[str, float | None]]) -> Self:
        """The comparison with further measures of each fitted method."""

        def measured(outcome: Outcome) -> Outcome:
            return replace(outcome, measures={**outcome.measures, **measure(outcome.fitted)})

        return replace(self, results=tuple(replace(r, outcome=measured(r.outcome)) for r in self))

    def to_polars(self) -> pl.DataFrame:
        """A row for each method. With groups, a row for each of those too, after the whole."""
        rows = [each.to_dict() for each in self.results]
        if self.groups:
            rows = [
                {"group": name, "lists": part.facts["lists"], **each.to_dict()}
                for name, part in [(EVERYONE, self), *self.groups.items()]
                for each in part
            ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def __len__(self) -> int:
        return len(self.results)

    frame = property(to_polars)

    def to_dict(self) -> dict[str, Any]:
        document = self._findings() | {"protocol": self.protocol, "caveats": list(self.caveats)}
        if self.against:
            document["against"] = self.against
        if self.groups:
            groups = [{"group": name, **part._findings()} for name, part in self.groups.items()]
            document |= {"by": self.by, "groups": groups}
        return document

    def _findings(self) -> dict[str, Any]:
        results = [each.to_dict() for each in self.results]
        return {"results": results, "verdict": self.verdict, "winner": self.winner, **self.facts}

    def table(self) -> tuple[list[str], list[list[str]]]:
        """Headers and cells, as a person reads them."""
        rows = [_cells(result) for result in self.results]
        return list(rows[0]), [list(row.values()) for row in rows]

    def group_table(self) -> tuple[list[str], list[list[str]]]:
        """Each method's deciding metric in each group, and who clearly wins there."""
        names = [each.method for each in self.results]
        rows = [
            [
                *(name, f"{part.facts['lists']:,}"),
                *(f"{part[method].headline.mean:.3f}" for method in names),
                part.winner or "-",
            ]
            for name, part in self.groups.items()
        ]
        return [self.by or "", "lists", *names, "winner"], rows

    @property
    def legend(self) -> str:
        """What the table's marks and least plain columns mean, if it has any."""
        marks = _MARKS if len(self.leader.metrics) > 1 else ""
        gaming = _GAMING * (TARGETS.keys() <= self.leader.outcome.measures.keys())
        is_mixed = len(self.results) > 2 and any(each.lift for each in self.results)
        return " ".join(filter(None, (marks, _CORRECTED * is_mixed, gaming)))

    def view(self) -> View:
        headers, rows = self.table()
        small_print = tuple(filter(None, (self.legend, self.protocol, *self.caveats)))
        view = View([self.verdict], headers, rows, small_print, "l" + "r" * len(headers))
        if not self.groups:
            return view
        headers, rows = self.group_table()
        above = f"{self.leader.headline.metric.title} by {self.by}"
        if len(rows) > _GROUPS_IN_VIEW:
            above += f", in the {_GROUPS_IN_VIEW} largest of {len(rows)} groups"
        by_group = View(
            [f"{above}:"], headers, rows[:_GROUPS_IN_VIEW], (), "l" + "r" * len(headers)
        )
        return view._replace(then=by_group)


_MARKS = "± is half the 95% interval, and * marks a clear difference from the leader."
_CORRECTED = "p is corrected for the number of methods, and the gain over the baseline is not."
_GAMING = (
    "“game new” and “game old” are the fresh accounts, with one approval each, that it takes to "
    "put a new item, or an old and forgotten one, into the top ten."
)
_MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "coverage": ("coverage", "{:.1%}".format),
    "median_age_hours": ("top-10 age", format_duration),
    "turnover": ("turnover", "{:.0%}".format),
    "hits_found": ("hits found", "{:.0%}".format),
    "hit_delay_hours": ("found after", format_duration),
    "accounts_new": ("game new", show_accounts),
    "accounts_old": ("game old", show_accounts),
}


def _cells(result: MethodResult) -> dict[str, str]:
    p_value, (headline, *others) = result.p_value, result.metrics.values()
    cells = {
        "method": result.method,
        str(headline.metric): f"{headline.mean:.5f}",
        "95% interval": f"{result.low:.3f}-{result.high:.3f}",
        **({} if result.outcome.metrics else {"ndcg@20": f"{result.ndcg[20]:.5f}"}),
        "p vs leader": "" if p_value is None else "<0.001" if p_value < 1e-3 else f"{p_value:.3f}",
    }
    if lift := result.lift:
        cells["vs baseline"] = f"{lift.mean:+.4f} ±{min(lift.margin, 1):.4f}"
    for each in others:
        margin = max(each.high - each.mean, each.mean - each.low)
        cells[str(each.metric)] = f"{'*' * each.differs}{each.mean:.4f} ±{margin:.4f}"
    for name, value in result.outcome.measures.items():
        header, show = _MEASURES[name]
        cells[header] = "-" if value is None else show(value)
    return cells


def rank_methods(
    outcomes: Sequence[Outcome], estimate: Callable[[Floats], Estimate], baseline: Method | None
) -> tuple[MethodResult, ...]:
    """Sort methods, best first, with paired tests of each against the leader and the baseline."""
    ranked = sorted(outcomes, key=lambda outcome: -outcome.headline.mean())
    base = next((outcome for outcome in outcomes if outcome.method is baseline), None)

    def tested(metric: Metric) -> Iterator[MetricResult]:
        leader, *others = (outcome.tested[metric] for outcome in ranked)
        gaps = [Estimate(0.0, 0.0, 1), *(estimate(leader - other) for other in others)]
        p_values = [None, *holm([gap.p_value for gap in gaps[1:]])]
        for values, gap, p_value in zip([leader, *others], gaps, p_values, strict=True):
            own = estimate(values)
            yield MetricResult(
                metric,
                own.mean,
                *own.interval(0, metric.highest),
                p_value,
                lift=None if base is None else estimate(values - base.tested[metric]),
                differs=_is_real(p_value) and _shows(leader.mean(), own.mean),
                gap=gap,
            )

    return tuple(
        MethodResult(
            str(outcome.method),
            dict(zip(DEPTHS, np.mean(outcome.ndcg, axis=0).tolist(), strict=False)),
            {str(each.metric): each for each in results},
            outcome,
            outcome is base,
        )
        for outcome, *results in zip(ranked, *map(tested, ranked[0].tested), strict=True)
    )


def _is_real(p_value: float | None) -> bool:
    return p_value is not None and p_value < 1 - CONFIDENCE


def _shows(one: float, other: float) -> bool:
    """Whether two scores print differently, and their difference does not print as 0."""
    return bool(round(one - other, DECIMALS) and round(one, DECIMALS) != round(other, DECIMALS))
