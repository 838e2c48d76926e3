"""`compare` on a sharded log. Lists are scored where they are, and only their marks come back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hotrank.arrays import Floats, Ints, Mask
from hotrank.clock import just_before
from hotrank.data.events import ANONYMOUS, Events, Pairs
from hotrank.data.log import Catalog, Log
from hotrank.data.shards import Bag, Shard, ShardedLog
from hotrank.engines.tallies import ShardedTallies
from hotrank.errors import InputError
from hotrank.evaluate.compare import Sheet
from hotrank.evaluate.showings import Showings
from hotrank.evaluate.splits import FOLDS, Divide, Split, dealt_viewers, listed, viewers_of
from hotrank.methods.base import Method
from hotrank.methods.baselines import Logged, Random
from hotrank.progress import track
from hotrank.tally.tallies import Tallies, Without

# What to learn from, and how to find the lists to test on in one shard.
_Fold = tuple[Tallies, Callable[[Tallies], Showings]]


def sharded_sheet(
    methods: Sequence[Method], log: ShardedLog, now: float, split: Split, first: int | None
) -> Sheet:
    """The marks that `compare_methods` would give."""
    if split.name == "rows":
        raise InputError(
            "--split rows shuffles the whole log, which Spark's engine does not do. "
            "Use --split viewers, which is also the fairer test."
        )
    lists = log.sharding.by_owner(log.chunks, partial(_owners, split.divide))
    sheet = Sheet(len(methods), len(log.items))
    for train, test in track(_folds(log, now, lists, split, first), "Comparing", split.count):
        scorers = [_scorer(method, train) for method in methods]
        sheet.extend(list(lists.results(partial(_marked, scorers, test, now))))
    return sheet


def _owners(divide: Divide | None, events: Events) -> Ints:
    if divide is not None and divide.period is not None:
        return np.maximum(divide.periods(events), ANONYMOUS)
    return viewers_of(events)


def _folds(
    log: ShardedLog, now: float, lists: Bag[Shard], split: Split, first: int | None
) -> Iterator[_Fold]:
    if split.divide is not None:
        before = ShardedTallies(log, just_before(split.divide.start))
        yield before, partial(split.divide.test, first=first)
    elif split.name == "none":
        yield ShardedTallies(log, now), lambda part: listed(part, slice(None), first)
    else:
        active = lists.results(lambda shard: np.unique(viewers_of(shard.log.events.standing(now))))
        fold_of = dealt_viewers(log.viewers.ids, active, split.seed)
        for fold in range(FOLDS):
            held = fold_of == fold
            train = ShardedTallies(log, now, view=partial(_without, held))
            yield train, partial(_lists_of, held, first)


def _rows_of(viewers: Mask, tallies: Tallies) -> Ints:
    return np.flatnonzero(viewers[viewers_of(tallies.events)])


def _without(viewers: Mask, log: Log, now: float) -> Tallies:
    whole = Tallies(log, now)
    return Without(whole, _rows_of(viewers, whole))


def _lists_of(viewers: Mask, first: int | None, tallies: Tallies) -> Showings:
    return listed(tallies, _rows_of(viewers, tallies), first)


def _scorer(method: Method, train: Tallies) -> Callable[[Pairs], Floats]:
    """A method's keys for any pairs, in a form that can be sent to a shard."""
    if not isinstance(method, Random | Logged):
        key = method.scores(train).key
        return lambda pairs: key[pairs.item]
    # These two go by the pair itself, and need no tallies.
    log = train.log
    ids = Catalog(log.items.ids)
    bare = Log(log.events, log.feedback, ids, replace(ids, ids=ids.ids.clear()), log.created)
    tallies = Tallies(replace(bare, totals=log.totals), train.now)
    return lambda pairs: method.pair_scores(tallies, pairs).key


def _marked(
    scorers: Sequence[Callable[[Pairs], Floats]],
    test: Callable[[Tallies], Showings],
    now: float,
    shard: Shard,
) -> Sheet:
    sheet = Sheet(len(scorers), len(shard.log.items))
    if lists := test(Tallies(shard.log, now)):
        sheet.mark(lists, (scorer(lists.pairs) for scorer in scorers))
    return sheet
