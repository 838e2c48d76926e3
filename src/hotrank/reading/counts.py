"""Counts tables: a row per item, and a column per action or star."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from hotrank.arrays import Floats
from hotrank.errors import InputError
from hotrank.log.events import Events
from hotrank.log.feedback import RATING, STOCK_ACTIONS, UNVOTE, Feedback, Repeat
from hotrank.log.meaning import outside_scale
from hotrank.reading.cells import values as cells
from hotrank.reading.columns.roles import SPELLINGS, Roles, count_key, key, stars
from hotrank.reading.rows import Batch, RowSource
from hotrank.wording import counted

_MAY_BE_PROSE = ("comment", "msg")


def action_columns(roles: Roles, feedback: Feedback, sample: Batch) -> dict[str, str]:
    """The free columns named for an action, by action."""
    found = {}
    for action in feedback.actions:
        if action in (RATING, UNVOTE) or action.name in feedback.ignored:
            continue
        header = roles.find(action.name, [count_key(action.name), key(action.name)])
        if header and (action.name not in _MAY_BE_PROSE or cells.truth(sample, header).count()):
            found[action.name] = header
    return found


def exceeds_one(sample: Batch, header: str) -> bool:
    """Whether a column holds counts, and so cannot be flags."""
    return (cells.truth(sample, header) > 1).any()


def star_columns(roles: Roles) -> dict[float, str]:
    """The columns that count one rating each. A lone number as a header is not one."""
    levels = sorted({level for name in roles.keys.values() if (level := stars(name)) is not None})
    names = {level: f"{level:g} star" for level in levels if len(levels) > 1}
    return {level: header for level, name in names.items() if (header := roles.find(name, [name]))}


def is_counts(roles: Roles, feedback: Feedback, sample: Batch) -> bool:
    """Whether a table has a row per item, as against a row per event."""
    viewer, rating = roles.find("viewer"), roles.find("rating")
    if roles.find("action") or (viewer and rating):
        return False
    if star_columns(roles) or (roles.find("votes") and roles.find("mean")):
        return True
    actions = action_columns(roles, feedback, sample)
    items = sample[roles.taken["item"]]
    distinct = items.n_unique() == len(items)
    if not _has_votes(actions, feedback):
        return distinct and not rating and roles.find("net") is not None
    large = any(exceeds_one(sample, header) for header in actions.values())
    if all(roles.keys[header] == key(action) for action, header in actions.items()):
        return large and distinct and not viewer
    # Plurals are counts, unless something says that rows are events. A viewer may be an author.
    if viewer or rating:
        return large and distinct
    return large or distinct or not (roles.find("time") or roles.find("position"))


def _has_votes(actions: Iterable[str], feedback: Feedback) -> bool:
    return any(feedback.actions[feedback.codes[name]].grade for name in actions)


@dataclass(frozen=True, eq=False)
class _Tally:
    action: str
    count: Floats
    rating: Floats | float = np.nan


def read_counts(
    table: RowSource,
    batches: Sequence[Batch],
    roles: Roles,
    feedback: Feedback,
    ends: tuple[float, float] | None,
) -> Events:
    """An entry for each row and count, zeros included; an item's code is its row."""

    def count(role: str, header: str, *, signed: bool = False) -> Floats:
        roles.take(role, [roles.keys[header]])
        values = np.concatenate(
            [cells.whole_numbers(batch, header, signed=signed) for batch in batches]
        )
        if blanks := int(np.isnan(values).sum()):
            table.remarks[f"blanks {header}"] = f"{counted(blanks, 'blank')} in {header} read as 0"
        return np.nan_to_num(values)

    actions = action_columns(roles, feedback, batches[0])
    tallies = [
        _Tally(RATING.name, count(f"{level:g} star", header), level)
        for level, header in star_columns(roles).items()
    ]
    if tallies:
        _check_stars(table.name, np.array([tally.rating for tally in tallies]), ends)
    elif (header := roles.find("votes")) and roles.find("mean"):
        votes = count("votes", header)
        tallies.append(_Tally(RATING.name, votes, _means(batches, roles, votes, ends)))
    elif not _has_votes(actions.keys() - {"comment"}, feedback) and (header := roles.find("net")):
        net = count("net", header, signed=True)
        tallies = [_Tally("up", np.maximum(net, 0)), _Tally("down", np.maximum(-net, 0))]
    if tallies:  # beside ratings or points, only the site's own actions count
        actions = {n: h for n, h in actions.items() if feedback.codes[n] >= len(STOCK_ACTIONS)}
    # Beside votes, views are a total. Few who look vote, so they must not count against.
    voted = any(feedback.actions[feedback.codes[name]].repeat == Repeat.LATEST for name in actions)
    if voted and roles.keys.get(actions.get("view", "")) == "views":
        del actions["view"]
    for name, header in actions.items():
        tallies.append(_Tally(name, count(count_key(name), header)))
    if not roles.take("created"):
        roles.take("created", SPELLINGS["time"])
    return _events(tallies, feedback)


def _check_stars(source: str, levels: Floats, ends: tuple[float, float] | None) -> None:
    outside, complaint = outside_scale(levels, ends)
    if outside.any():
        raise InputError(f"{source}: the column for {levels[outside][0]:g} stars {complaint}")
    gaps = np.diff(levels)
    if gaps.min() < gaps.max():
        missing = levels[gaps.argmax()] + gaps.min()
        raise InputError(
            f"{source} counts stars, but has no column for {missing:g}. "
            f"Add one, or name it with --columns {missing:g}=HEADER."
        )


def _means(
    batches: Sequence[Batch], roles: Roles, votes: Floats, ends: tuple[float, float] | None
) -> Floats:
    """Each row's mean rating. With no votes it means nothing, and is often 0 or #DIV/0!."""
    header = roles.take("mean") or ""
    means = []
    bounds = np.cumsum([len(batch) for batch in batches[:-1]], dtype=int)
    for batch, voted in zip(batches, np.split(votes > 0, bounds), strict=True):
        mean = np.full(len(batch), np.nan)
        mean[voted] = cells.numbers(batch.filter(pl.Series(voted)), header)
        batch.refuse(
            voted & np.isnan(mean), header, "is no mean, and the row has votes. Fill it in."
        )
        outside, complaint = outside_scale(mean, ends)
        batch.refuse(outside, header, complaint)
        means.append(mean)
    return np.concatenate(means)


def _events(tallies: Sequence[_Tally], feedback: Feedback) -> Events:
    rows = len(tallies[0].count)
    codes = np.array([feedback.codes[tally.action] for tally in tallies], dtype=np.uint8)
    ratings = np.column_stack([np.broadcast_to(tally.rating, rows) for tally in tallies])
    return Events(
        item=np.repeat(np.arange(rows, dtype=np.int32), len(tallies)),
        action=np.tile(codes, rows),
        rating=ratings.ravel() if feedback.codes[RATING.name] in codes else None,
        count=np.column_stack([tally.count for tally in tallies]).ravel(),
    )
