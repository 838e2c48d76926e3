"""The main data, in either shape, before item and viewer tables are joined to it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from hotrank.clock import format_instant
from hotrank.data.actions import declare, infer_scale, parse_scale
from hotrank.data.batch import Table, counted
from hotrank.data.columns import Naming, Roles
from hotrank.data.counts import is_counts, read_counts
from hotrank.data.event_log import EventLog
from hotrank.data.events import Events
from hotrank.data.feedback import RATING, UNVOTE, Feedback
from hotrank.data.options import ReadOptions
from hotrank.data.profiles import Profiles, read_profiles, refuse_repeats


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
    first_untimed: str | None = None


def read_evidence(table: Table, naming: Naming, options: ReadOptions) -> Evidence:
    feedback = declare(options.get("actions"), options.get("once"))
    roles = Roles(table.name, table.headers, naming, feedback.codes)
    roles.take_id()
    if is_counts(roles, feedback, table.sample):
        return _from_counts(table, roles, feedback, options)
    log = EventLog(table, roles, feedback, options)
    events = _collected(log)
    feedback = _observed(events, feedback, options)
    if feedback.scale is None:
        events = replace(events, rating=None)
    facts = [counted(log.rows, "row"), *_date_range(events), *_scale(feedback)]
    return Evidence(
        replace(events, time=None) if log.first_untimed else events,
        feedback,
        log.items.texts,
        log.lifted(),
        describe(table, "an event log", roles, facts),
        log.viewers.texts,
        first_untimed=log.first_untimed,
    )


def _collected(chunks: Iterable[Events]) -> Events:
    """The chunks end to end. Buffers that grow in place need half the memory of a concatenation."""
    buffers: defaultdict[str, bytearray] = defaultdict(bytearray)
    types = {}
    for chunk in chunks:
        for name, column in chunk.columns().items():
            buffers[name] += np.ascontiguousarray(column).data
            types[name] = column.dtype
    return Events(**{name: np.frombuffer(buffers[name], kind) for name, kind in types.items()})


def _from_counts(table: Table, roles: Roles, feedback: Feedback, options: ReadOptions) -> Evidence:
    batches = table.whole()
    events = read_counts(table, batches, roles, feedback, parse_scale(options.get("scale")))
    counts = [h for role, h in roles.taken.items() if role not in ("item", "mean", "created")]
    profiles = read_profiles(table, batches, roles, options.get("date_order"), count_headers=counts)
    refuse_repeats(profiles.ids, batches, "A table of counts has one for each item: add them up.")
    means_only = "mean" in roles.taken
    feedback = _observed(events, feedback, options, means=means_only)
    facts = [counted(len(profiles.ids), "row"), *_scale(feedback)]
    note = describe(table, "a counts table", roles, facts)
    if events.count is not None:
        events = events[events.count > 0]
    return Evidence(events, feedback, profiles.ids, profiles, note, means_only=means_only)


def _observed(
    events: Events, feedback: Feedback, options: ReadOptions, *, means: bool = False
) -> Feedback:
    """The declared feedback, with the actions that occur and the scale of any ratings."""
    highest = int(events.action.max(initial=0))
    present = {
        action.name
        for code, action in enumerate(feedback.actions[: highest + 1])
        if action != UNVOTE and (events.action == code).any()
    }
    ends, scale = parse_scale(options.get("scale")), None
    if events.rating is not None and RATING.name in present:
        scale = infer_scale(events.rating, ends, options.get("like"), means=means)
    return replace(feedback, present=frozenset(present), scale=scale)


def _date_range(events: Events) -> list[str]:
    if events.time is None or np.isnan(events.time).all():
        return []
    first, last = float(np.nanmin(events.time)), float(np.nanmax(events.time))
    return [f"from {format_instant(first)} to {format_instant(last)}"]


def _scale(feedback: Feedback) -> list[str]:
    if (scale := feedback.scale) is None:
        return []
    return [f"ratings on {scale.low:g}..{scale.high:g}, approving from {scale.like:g}"]


def describe(table: Table, shape: str, roles: Roles, facts: list[str]) -> str:
    """The note on how a table was read."""
    clauses = [", ".join(facts), *table.remarks.values()]
    return f"Read {table.name} as {shape} ({roles.describe()}): {'; '.join(clauses)}."
