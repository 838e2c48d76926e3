"""The main data, in either shape, before item and viewer tables are joined to it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from hotrank.arrays import Floats
from hotrank.clock import format_instant
from hotrank.engines.shards import Bag, Chunk
from hotrank.log.events import Events
from hotrank.log.feedback import RATING, UNVOTE, Feedback
from hotrank.log.meaning import infer_scale, parse_scale
from hotrank.reading.columns.layout import EventLayout, opening
from hotrank.reading.columns.roles import Naming, Roles
from hotrank.reading.counts import read_counts
from hotrank.reading.event_log import EventLog
from hotrank.reading.options import ReadOptions
from hotrank.reading.profiles import ProfileTable, read_profiles, refuse_repeats, typed_attributes
from hotrank.reading.rows import RowSource
from hotrank.reading.stats import LogStats, occurring
from hotrank.wording import counted


@dataclass(frozen=True, eq=False)
class MainTable:
    """Events that are not yet resolved, whose codes index `item_ids` and `viewer_ids`."""

    events: Events
    feedback: Feedback
    item_ids: pl.Series
    profiles: ProfileTable
    note: str
    viewer_ids: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    means_only: bool = False
    # None for a counts table.
    stats: LogStats | None = None
    # The rest of the events, where they are too many to hold.
    rest: Bag[Chunk] | None = None


# A way to read the main table. The flag says whether anything needs the viewers' ids.
Gather = Callable[[RowSource, Naming, ReadOptions, bool], MainTable]


def read_whole(
    table: RowSource, naming: Naming, options: ReadOptions, _needs_viewers: bool = True
) -> MainTable:
    """Every event, in memory."""
    if (layout := EventLayout.of(table, naming, options)) is None:
        return from_counts(table, naming, options)
    log = EventLog(table, layout, options)
    events = _collected(log)
    return from_events(table, layout, log.stats(), events, options)


def from_events(
    table: RowSource, layout: EventLayout, stats: LogStats, events: Events, options: ReadOptions
) -> MainTable:
    feedback = _observed(layout.feedback, stats.actions, stats.ratings, options)
    for name, number in stats.ignored.items():
        table.remarks[f"ignored {name}"] = f"{counted(number, f'{name} row')} ignored"
    facts = [counted(stats.rows, "row"), *_date_range(stats), *_scale(feedback)]
    return MainTable(
        replace(
            events,
            time=None if stats.first_untimed else events.time,
            rating=None if feedback.scale is None else events.rating,
        ),
        feedback,
        stats.items["id"],
        _lifted(stats.items, layout),
        describe(table, "an event log", layout.roles, facts),
        stats.viewer_ids,
        stats=stats,
    )


def _lifted(items: pl.DataFrame, layout: EventLayout) -> ProfileTable:
    """What a log's rows say of their items."""
    names = (layout.roles.renamed.get(header, header) for header in layout.others)
    others = pl.DataFrame([items[str(index)].rename(name) for index, name in enumerate(names)])
    facts = items.select("created") if "created" in items.columns else pl.DataFrame()
    return ProfileTable(items["id"], typed_attributes(others, layout.decimal_comma), facts)


def _collected(chunks: Iterable[Events]) -> Events:
    """The chunks end to end. Buffers that grow in place need half the memory of a concatenation."""
    buffers: defaultdict[str, bytearray] = defaultdict(bytearray)
    types = {}
    for chunk in chunks:
        for name, column in chunk.columns().items():
            buffers[name] += np.ascontiguousarray(column).data
            types[name] = column.dtype
    return Events(**{name: np.frombuffer(buffers[name], kind) for name, kind in types.items()})


def from_counts(table: RowSource, naming: Naming, options: ReadOptions) -> MainTable:
    roles, feedback = opening(table, naming, options)
    batches = table.whole()
    events = read_counts(table, batches, roles, feedback, parse_scale(options.get("scale")))
    counts = [h for role, h in roles.taken.items() if role not in ("item", "mean", "created")]
    profiles = read_profiles(table, batches, roles, options.get("date_order"), count_headers=counts)
    refuse_repeats(profiles.ids, batches, "A table of counts has one for each item: add them up.")
    means_only = "mean" in roles.taken
    ratings = np.empty(0) if events.rating is None else events.rating
    feedback = _observed(feedback, occurring(events.action), ratings, options, means=means_only)
    facts = [counted(len(profiles.ids), "row"), *_scale(feedback)]
    note = describe(table, "a counts table", roles, facts)
    if events.count is not None:
        events = events[events.count > 0]
    return MainTable(events, feedback, profiles.ids, profiles, note, means_only=means_only)


def _observed(
    feedback: Feedback,
    codes: Iterable[int],
    ratings: Floats,
    options: ReadOptions,
    *,
    means: bool = False,
) -> Feedback:
    """The declared feedback, with the actions that occur and the scale of any ratings."""
    present = frozenset(feedback.actions[code].name for code in codes) - {UNVOTE.name}
    ends, scale = parse_scale(options.get("scale")), None
    if RATING.name in present:
        scale = infer_scale(ratings, ends, options.get("like"), means=means)
    return replace(feedback, present=present, scale=scale)


def _date_range(stats: LogStats) -> list[str]:
    if np.isinf(stats.last):
        return []
    first = float(stats.items["first"].to_numpy().min())
    return [f"from {format_instant(first)} to {format_instant(stats.last)}"]


def _scale(feedback: Feedback) -> list[str]:
    if (scale := feedback.scale) is None:
        return []
    return [f"ratings on {scale.low:g}..{scale.high:g}, approving from {scale.like:g}"]


def describe(table: RowSource, shape: str, roles: Roles, facts: list[str]) -> str:
    """The note on how a table was read."""
    clauses = [", ".join(facts), *(remark for _, remark in sorted(table.remarks.items()))]
    return f"Read {table.name} as {shape} ({roles.describe()}): {'; '.join(clauses)}."
