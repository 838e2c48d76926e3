"""Checking and converting the arguments that the API's functions share."""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import reduce
from typing import TypeAlias, TypeVar, cast, get_args

import numpy as np

from hotrank import catalog
from hotrank.arrays import Floats
from hotrank.clock import format_instant, parse_duration
from hotrank.engines.shards import ShardedLog
from hotrank.engines.tallies import ShardedTallies
from hotrank.errors import InputError, Message, Option
from hotrank.formula.bind import weighs_comments
from hotrank.log.events import ANONYMOUS
from hotrank.log.log import Log
from hotrank.log.settling import per_viewer
from hotrank.methods.base import Method, Task
from hotrank.options import Instant, ReadOptions, Source
from hotrank.reading.cells.times import parse_instant
from hotrank.reading.reader import read
from hotrank.reading.viewer_columns import taking_viewer_columns, with_constant_column
from hotrank.tally.tallies import Tallies
from hotrank.wording import counted, suggest

Data: TypeAlias = Source | Log
Duration: TypeAlias = str | timedelta
NameList: TypeAlias = str | Sequence[str]
T = TypeVar("T")


def instant(value: Instant | None, keyword: str) -> float | None:
    return None if value is None else parse_instant(value, Option(keyword))


def hours(value: Duration | None, keyword: str) -> float | None:
    return None if value is None else parse_duration(value, Option(keyword))


def names(value: NameList | None) -> tuple[str, ...] | None:
    """Split names that are given as a list, or as text with commas."""
    if value is None:
        return None
    listed = value.split(",") if isinstance(value, str) else value
    return tuple(name.strip() for name in listed if name.strip())


def choice(value: T, literal: object, keyword: str) -> T:
    """Check that a value is None, or one of a Literal type's values."""
    if value is not None and value not in (choices := get_args(literal)):
        raise InputError(
            f"{Option(keyword)}: {value!r} is not a choice. {suggest(str(value), choices)}"
        )
    return value


def at_least(least: int, value: T, keyword: str) -> T:
    if value is not None and not (isinstance(value, int | np.integer) and value >= least):
        raise InputError(
            f"{Option(keyword)}: {value!r} will not do. Give a whole number from {least} up."
        )
    return value


def task(
    every: Duration | None = None,
    horizon: Duration | None = None,
    target: NameList = (),
    *,
    features: NameList | None,
    seed: int,
) -> Task:
    return Task(
        every=hours(every, "every"),
        horizon=hours(horizon, "horizon"),
        target=tuple(name.lower() for name in names(target) or ()),
        features=names(features),
        seed=at_least(0, seed, "seed"),
    )


def header(log: Log, name: str, keyword: str) -> str:
    """The header of an item attribute."""
    if (found := log.items.header(name)) is None:
        log.schema.refuse_varying(name)
        raise InputError(
            f"{Option(keyword)}: the items of {log.source} have no attribute {name!r}. "
            f"{suggest(name, log.items.attributes.columns)}"
        )
    return found


def reading_for(data: object, methods: Iterable[Method | None], given: ReadOptions) -> ReadOptions:
    """Complete the reading options with the meaning of actions that fitted rankers remember."""
    options = given.copy()
    for method in () if isinstance(data, Log) else filter(None, methods):
        options.update(cast("ReadOptions", method.meaning.revised(options).as_options()))
    return options


def read_for(
    data: Data, method: Method | None, reading: ReadOptions, candidates: Source | None = None
) -> Log:
    """Read the data as a method means it. Under the default, no viewer outweighs another."""
    log = read(data, candidates=candidates, **reading_for(data, [method], reading))
    return with_attributes(log, [method]) if method else per_viewer(log)


def with_attributes(
    log: Log, methods: Iterable[Method | None], features: Sequence[str] | None = None
) -> Log:
    """Give the viewers those of the log's own columns that a ranker reads, or the user names."""
    read = {name for method in filter(None, methods) for name in method.viewer_attributes}
    log = taking_viewer_columns(log, sorted(n for n in read if not log.viewers.header(n)))
    return reduce(with_constant_column, features or (), log)


def tie_note(scores: Floats, method: Method, log: Log) -> list[str]:
    """Say so if every score is the same, since the order then means nothing."""
    if len(scores) < 2 or scores.min() < scores.max():
        return []
    cure = f"Check the columns' roles, and {Option('actions')}."
    if (usual := catalog.default_for(log)).name != method.name:
        cure = f"Try {Option('method', usual.name)}, which suits this data."
    return [f"{method} gives every item the same score, so this order means nothing. {cure}"]


def tallies_at(log: Log, now: Instant | None) -> tuple[Tallies, list[str]]:
    """The tallies of the items that exist at `now`, and notes on whatever is later."""
    moment = instant(now, "now")
    moment = log.newest if moment is None else moment
    unborn = log.created > moment
    late = sum(log.over(lambda part: int(np.count_nonzero(part.events.times > moment))))
    notes = []
    if late or unborn.any():
        notes.append(
            f"Left out as later than {format_instant(moment)}: events {late:,}, "
            f"items {np.count_nonzero(unborn):,}. {Option('now')} moves that instant."
        )
        if exported := sorted(log.totals.keys() - {"position"}):
            notes.append(f"The items' {', '.join(exported)} are as given, not as they stood then.")
    items = np.flatnonzero(~unborn)
    if isinstance(log, ShardedLog):
        return ShardedTallies(log, moment, items), list(map(Message, notes))
    return Tallies(log, moment, items), list(map(Message, notes))


def stopped_at(log: Log, features: tuple[str, ...] | None, start: float) -> Log:
    """The log as a backtest from `start` may see it. A feature that knows the future is refused."""
    from hotrank.evaluate.foresight import refuse_foresight
    from hotrank.evaluate.hindsight import without_hindsight

    def tally(now: float, view: Callable[..., Tallies]) -> Tallies:
        if isinstance(log, ShardedLog):
            return ShardedTallies(log, now, view=view)
        return view(log, now)

    stopped = without_hindsight(log, features, start)
    refuse_foresight(log, stopped.items.attributes.columns, start, tally)
    return stopped


def chosen(method: catalog.MethodLike | None, log: Log) -> tuple[Method, list[str]]:
    """The method asked for, checked against the data, or else a sound default and a note."""
    used = catalog.default_for(log) if method is None else catalog.method(method)
    used.check(log.schema)
    notes = []
    if method is None:
        once = Option("once", ",".join(used.meaning.once))
        each = f", counting each viewer once ({once})" if used.meaning.once else ""
        notes.append(f"Ranked by {used}{each}. {Option('method')} chooses another method.")
    if (
        log.feedback.sets_comments_aside
        and used.formula
        and not weighs_comments(used.formula.numbers)
    ):
        notes.append(
            f"Comments are not counted as votes. {Option('actions', 'comment=1')} counts them."
        )
    if used.headcount and (unnamed := _unnamed_approvals(log)):
        notes.append(
            f"{used} counts different viewers, so it leaves out {counted(unnamed, 'approval')} "
            f"that name none. {Option('method', 'net')} counts them all."
        )
    if used.hot and log.schema.has_created and (undated := np.isnan(log.created).sum()):
        notes.append(f"Items with no creation time, and taken as oldest: {undated:,}.")
    return used, list(map(Message, notes))


def _unnamed_approvals(log: Log) -> int:
    """How many rows approve anonymously, unless all that approve do."""
    if (events := log.events).viewer is None or not (unnamed := events.viewer == ANONYMOUS).any():
        return 0
    approves = log.feedback.grades(events.action, events.rating) > 0
    return int((approves & unnamed).sum()) if (approves & ~unnamed).any() else 0


def fit_if_needed(method: Method, tallies: Tallies, seed: int = 0) -> Method:
    """Make a method ready to score. A learner named without a ranker file is trained now."""
    return method.fit(
        Tallies(tallies.log, tallies.now), Task(goal=method.goal, seed=at_least(0, seed, "seed"))
    )
