"""The two ways to find out which method works: on new viewers, and on what came next."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Unpack

from hotrank import catalog
from hotrank.api import inputs
from hotrank.api.inputs import Data, Duration, Names
from hotrank.catalog import MethodLike
from hotrank.clock import just_before
from hotrank.engines.compare import sharded_results
from hotrank.engines.opening import OnSpark, for_testing
from hotrank.engines.shards import ShardedLog
from hotrank.engines.tallies import sharded_cuts
from hotrank.evaluate.backtest import Cut, backtest_methods, replay_cuts
from hotrank.evaluate.compare import Empty, compare_methods, conclude
from hotrank.evaluate.comparison import Comparison
from hotrank.evaluate.cuts import Schedule, check_target, schedule, without_hindsight
from hotrank.evaluate.splits import SplitName, split_log
from hotrank.log.log import Log
from hotrank.log.schema import Schema
from hotrank.methods.base import Goal, Method, Task
from hotrank.reading.options import Instant, ReadOptions
from hotrank.tally.tallies import Tallies

Methods = MethodLike | Sequence[MethodLike]


def compare(
    data: Data | OnSpark,
    methods: Methods = (),
    *,
    split: SplitName | None = None,
    first: int | None = None,
    empty: Empty = "skip",
    baseline: MethodLike | None = None,
    start: Instant | None = None,
    now: Instant | None = None,
    features: Names | None = None,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Comparison:
    """Score methods by NDCG on the lists of viewers they have not met.

    `split` defaults to "viewers", or to "time" (from `start`) in a log with no viewers. `first`
    grades only each viewer's first showings. `empty` says how to score a viewer with no approval.
    """
    candidates = MethodSet(methods, baseline)
    inputs.choice(split, SplitName, "--split")
    inputs.choice(empty, Empty, "--empty")
    inputs.at_least(1, first, "--first")
    task = Task(features=inputs.names(features), seed=inputs.at_least(0, seed, "--seed"))
    since = inputs.instant(start, "--from")
    reading = inputs.reading_for(data, candidates.given, reading)
    with for_testing(data, candidates.given, reading, on_lists=True) as log:
        existing, notes = inputs.tallies_at(log, now)
        divided = split_log(Tallies(log, existing.now), split, seed=seed, first=first, start=since)
        entrants, base = candidates.entrants("best", log.schema)
        if isinstance(log, ShardedLog):
            results = sharded_results(entrants, log, existing.now, divided, first)
            comparison = conclude(results, entrants, entrants, divided, task, empty, base)
        else:
            comparison = compare_methods(entrants, divided, task, empty=empty, baseline=base)
    return candidates.annotated(comparison, (*log.notes, *notes))


def backtest(
    data: Data | OnSpark,
    methods: Methods = (),
    *,
    start: Instant | None = None,
    every: Duration | None = None,
    horizon: Duration | None = None,
    target: Names = (),
    baseline: MethodLike | None = None,
    now: Instant | None = None,
    features: Names | None = None,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Comparison:
    """Stop the clock at `start` and `every` so often, and score methods on the next `horizon`.

    Methods see only what came before each cut, and learn only from before `start`. `target`
    names the actions that count as gain, and `features` the attributes that methods may see.
    """
    candidates = MethodSet(methods, baseline)
    task = hot_task(every, horizon, target, features, seed)
    reading = inputs.reading_for(data, candidates.given, reading)
    with for_testing(data, candidates.given, reading, on_lists=False) as whole:
        existing, notes = inputs.tallies_at(whole, now)
        plan = schedule(whole, task, inputs.instant(start, "--from"), existing.now)
        log, task = without_hindsight(whole, task.features, plan.cuts[0]), plan.task(task)
        entrants, base = candidates.entrants("hot", log.schema)
        cuts = _cuts(log, plan, task.target)
        training = Tallies(log, just_before(plan.cuts[0]))
        fitted = [method.fit(training, task) for method in entrants]
        comparison = backtest_methods(entrants, fitted, cuts, plan, task, log.created, base)
    return candidates.annotated(comparison, (*log.notes, *notes))


def _cuts(log: Log, plan: Schedule, target: tuple[str, ...]) -> Iterable[Cut]:
    if not isinstance(log, ShardedLog):
        return replay_cuts(log, plan, target)
    check_target(log, target)
    return sharded_cuts(log, plan.cuts.tolist(), target, plan.horizon)


def hot_task(
    every: Duration | None,
    horizon: Duration | None,
    target: Names,
    features: Names | None,
    seed: int,
) -> Task:
    return Task(
        goal="hot",
        every=inputs.hours(every, "--every"),
        horizon=inputs.hours(horizon, "--horizon"),
        target=tuple(name.lower() for name in inputs.names(target) or ()),
        features=inputs.names(features),
        seed=inputs.at_least(0, seed, "--seed"),
    )


class MethodSet:
    """The methods to be compared. They are resolved first, so that a typo costs no reading."""

    def __init__(self, methods: Methods, baseline: MethodLike | None) -> None:
        listed = (
            methods if isinstance(methods, Sequence) and not isinstance(methods, str) else [methods]
        )
        self._named = [catalog.method(each) for each in listed]
        self._baseline = None if baseline is None else catalog.method(baseline)

    @property
    def given(self) -> list[Method]:
        return [*self._named, *filter(None, [self._baseline])]

    def entrants(self, goal: Goal, schema: Schema) -> tuple[list[Method], Method | None]:
        """Each method once, under a label of its own, and which of them is the baseline."""
        methods = list(self._named or catalog.usual(goal, schema))
        by_label: dict[str, Method] = {}
        for method in [*methods, *filter(None, [self._baseline])]:
            method.check(schema)
            label = str(method)
            while (
                by_label.setdefault(label, replace(method, label=label)).model() != method.model()
            ):
                label += "'"
        return list(by_label.values()), by_label[label] if self._baseline else None

    def annotated(self, comparison: Comparison, notes: tuple[str, ...]) -> Comparison:
        caveats = comparison.caveats + tuple(
            f"{method} was fitted beforehand. If that was on this data, its score flatters, "
            "unless the test begins after what it learned from."
            for method in self._named
            if method.fitted
        )
        return replace(comparison, notes=notes, caveats=caveats)
