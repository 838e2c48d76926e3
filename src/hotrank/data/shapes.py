"""The main data, in either shape, before item and viewer tables are joined to it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from hotrank.arrays import Floats
from hotrank.clock import format_instant
from hotrank.data.actions import infer_scale, parse_scale
from hotrank.data.batch import Table, counted
from hotrank.data.columns import Naming, Roles
from hotrank.data.counts import read_counts
from hotrank.data.event_log import EventLog
from hotrank.data.events import Events
from hotrank.data.feedback import RATING, UNVOTE, Feedback
from hotrank.data.layout import Layout, opening
from hotrank.data.options import ReadOptions
from hotrank.data.profiles import Profiles, read_profiles, refuse_repeats, typed_attributes
from hotrank.data.shards import Bag, Chunk
from hotrank.data.survey import Survey, occurring


@dataclass(frozen=True, eq=False)
class Evidence:
    """Events that are not yet resolved, whose codes index `item_ids` and `viewer_ids`."""

    events: Events
    feedback: Feedback
    item_ids: pl.Series
    profiles: Profiles
    note: str
    viewer_ids: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    means_only: bool = False
    # None for a counts table.
    survey: Survey | None = None
    # The rest of the events, where they are too many to hold.
    rest: Bag[Chunk] | None = None


# A way to read the main table. The flag says whether anything needs the viewers' ids.
Gather = Callable[[Table, Naming, ReadOptions, bool], Evidence]


def read_evidence(
    table: Table, naming: Naming, options: ReadOptions, _needs_viewers: bool = True
) -> Evidence:
    """Every event, in memory."""
    if (layout := Layout.of(table, naming, options)) is None:
        return from_counts(table, naming, options)
    log = EventLog(table, layout, options)
    events = _collected(log)
    return from_events(table, layout, log.survey(), events, options)


def from_events(
    table: Table, layout: Layout, survey: Survey, events: Events, options: ReadOptions
) -> Evidence:
    feedback = _observed(layout.feedback, survey.actions, survey.ratings, options)
    for name, number in survey.ignored.items():
        table.remarks[f"ignored {name}"] = f"{counted(number, f'{name} row')} ignored"
    facts = [counted(survey.rows, "row"), *_date_range(survey), *_scale(feedback)]
    return Evidence(
        replace(
            events,
            time=None if survey.first_untimed else events.time,
            rating=None if feedback.scale is None else events.rating,
        ),
        feedback,
        survey.items["id"],
        _lifted(survey.items, layout),
        describe(table, "an event log", layout.roles, facts),
        survey.viewer_ids,
        survey=survey,
    )


def _lifted(items: pl.DataFrame, layout: Layout) -> Profiles:
    """What a log's rows say of their items."""
    names = (layout.roles.renamed.get(header, header) for header in layout.others)
    others = pl.DataFrame([items[str(index)].rename(name) for index, name in enumerate(names)])
    facts = items.select("created") if "created" in items.columns else pl.DataFrame()
    return Profiles(items["id"], typed_attributes(others, layout.decimal_comma), facts)


def _collected(chunks: Iterable[Events]) -> Events:
    """The chunks end to end. Buffers that grow in place need half the memory of a concatenation."""
    buffers: defaultdict[str, bytearray] = defaultdict(bytearray)
    types = {}
    for chunk in chunks:
        for name, column in chunk.columns().items():
            buffers[name] += np.ascontiguousarray(column).data
            types[name] = column.dtype
    return Events(**{name: np.frombuffer(buffers[name], kind) for name, kind in types.items()})


def from_counts(table: Table, naming: Naming, options: ReadOptions) -> Evidence:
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
    return Evidence(events, feedback, profiles.ids, profiles, note, means_only=means_only)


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


def _date_range(survey: Survey) -> list[str]:
    if np.isinf(survey.last):
        return []
    first = float(survey.items["first"].to_numpy().min())
    return [f"from {format_instant(first)} to {format_instant(survey.last)}"]


def _scale(feedback: Feedback) -> list[str]:
    if (scale := feedback.scale) is None:
        return []
    return [f"ratings on {scale.low:g}..{scale.high:g}, approving from {scale.like:g}"]


def describe(table: Table, shape: str, roles: Roles, facts: list[str]) -> str:
    """The note on how a table was read."""
    clauses = [", ".join(facts), *(remark for _, remark in sorted(table.remarks.items()))]
    return f"Read {table.name} as {shape} ({roles.describe()}): {'; '.join(clauses)}."
