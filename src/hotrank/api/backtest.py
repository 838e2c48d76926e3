"""`backtest`: which method best predicts the votes that came next."""

from collections.abc import Iterable
from typing import Unpack

from hotrank.api import inputs
from hotrank.api.inputs import Data, Duration, NameList
from hotrank.api.method_set import Methods, MethodSet
from hotrank.catalog import MethodLike
from hotrank.clock import just_before
from hotrank.engines.opening import OnSpark, for_testing
from hotrank.engines.shards import ShardedLog
from hotrank.engines.tallies import sharded_cuts
from hotrank.evaluate.backtest import Cut, backtest_methods, replay_cuts
from hotrank.evaluate.comparison import Comparison
from hotrank.evaluate.cuts import Schedule, check_target, schedule, without_hindsight
from hotrank.log.log import Log
from hotrank.options import Instant, ReadOptions
from hotrank.tally.tallies import Tallies


def backtest(
    data: Data | OnSpark,
    methods: Methods = (),
    *,
    start: Instant | None = None,
    every: Duration | None = None,
    horizon: Duration | None = None,
    target: NameList = (),
    baseline: MethodLike | None = None,
    now: Instant | None = None,
    features: NameList | None = None,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Comparison:
    """Stop the clock at `start` and `every` so often, and score methods on the next `horizon`.

    Methods see only what came before each cut, and learn only from before `start`. `target`
    names the actions that count as gain, and `features` the attributes that methods may see.
    """
    method_set = MethodSet(methods, baseline)
    task = inputs.task(every, horizon, target, features=features, seed=seed)
    reading = inputs.reading_for(data, method_set.given, reading)
    with for_testing(data, method_set.given, reading, on_lists=False) as whole:
        existing, notes = inputs.tallies_at(whole, now)
        plan = schedule(whole, task, inputs.instant(start, "start"), existing.now)
        log, task = without_hindsight(whole, task.features, plan.cuts[0]), plan.task(task)
        chosen, base = method_set.choose("hot", log.schema)
        cuts = _cuts(log, plan, task.target)
        training = Tallies(log, just_before(plan.cuts[0]))
        fitted = [method.fit(training, task) for method in chosen]
        comparison = backtest_methods(chosen, fitted, cuts, plan, task, log.created, base)
    return method_set.annotated(comparison, (*log.notes, *notes))


def _cuts(log: Log, plan: Schedule, target: tuple[str, ...]) -> Iterable[Cut]:
    if not isinstance(log, ShardedLog):
        return replay_cuts(log, plan, target)
    check_target(log, target)
    return sharded_cuts(log, plan.cuts.tolist(), target, plan.horizon)
