"""`compare`: which method best orders the lists of viewers that it has not met."""

from typing import Unpack

from hotrank.api import inputs
from hotrank.api.inputs import Data, NameList
from hotrank.api.method_set import Methods, MethodSet
from hotrank.catalog import MethodLike
from hotrank.engines.compare import sharded_results
from hotrank.engines.opening import OnSpark, for_testing
from hotrank.engines.shards import ShardedLog
from hotrank.evaluate.compare import Empty, compare_methods, conclude
from hotrank.evaluate.comparison import Comparison
from hotrank.evaluate.splits import SplitName, split_log
from hotrank.options import Instant, ReadOptions
from hotrank.tally.tallies import Tallies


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
    features: NameList | None = None,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Comparison:
    """Score methods by NDCG on the lists of viewers they have not met.

    `split` defaults to "viewers", or to "time" (from `start`) in a log with no viewers. `first`
    grades only each viewer's first showings. `empty` says how to score a viewer with no approval.
    """
    method_set = MethodSet(methods, baseline)
    inputs.choice(split, SplitName, "split")
    inputs.choice(empty, Empty, "empty")
    inputs.at_least(1, first, "first")
    task = inputs.task(features=features, seed=seed)
    since = inputs.instant(start, "start")
    reading = inputs.reading_for(data, method_set.given, reading)
    with for_testing(data, method_set.given, reading, on_lists=True) as log:
        existing, notes = inputs.tallies_at(log, now)
        held_out = split_log(Tallies(log, existing.now), split, seed=seed, first=first, start=since)
        chosen, base = method_set.choose("best", log.schema)
        if isinstance(log, ShardedLog):
            fitted = [method.fit(existing, task) for method in chosen]
            results = sharded_results(fitted, log, existing.now, held_out, first)
            comparison = conclude(results, chosen, fitted, held_out, task, empty, base)
        else:
            comparison = compare_methods(chosen, held_out, task, empty=empty, baseline=base)
    return method_set.annotated(comparison, (*log.notes, *notes))
