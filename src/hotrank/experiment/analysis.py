"""`experiment analyze`: the verdict on any log that has an `arm` column."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Unpack

import polars as pl

from hotrank.api import inputs
from hotrank.api.inputs import Data, NameList
from hotrank.errors import InputError, Option
from hotrank.experiment.arms import ARMS, NO_ARM, Design
from hotrank.experiment.verdict import Verdict, judge
from hotrank.log.events import Events
from hotrank.log.log import Log
from hotrank.options import Instant, ReadOptions
from hotrank.reading.assemble import MainTable, assemble
from hotrank.reading.cells import values as cells
from hotrank.reading.columns.roles import SKIP, Naming, Roles
from hotrank.reading.columns.shape import EventLayout
from hotrank.reading.columns.spellings import key
from hotrank.reading.event_log import read_events
from hotrank.reading.reader import read, read_raw
from hotrank.reading.rows import Batch, RowSource
from hotrank.wording import listed

ARM = "arm"
_NOT_AN_ARM = (
    "is not an arm. Write current for the list that the site runs, challenger for the new one, and "
    "nothing for an event outside the experiment."
)


def analyze(
    data: Data,
    *,
    design: Design | None = None,
    target: NameList = (),
    now: Instant | None = None,
    **reading: Unpack[ReadOptions],
) -> Verdict:
    """Say which arm's viewers approve of more. It may be asked as often as you like.

    The log's `arm` column holds `current`, `challenger` or nothing. The `design` is told from the
    log unless it is given. `target` names the actions that count, by default every approval.
    """
    inputs.choice(design, Design, "design")
    moment, task = inputs.instant(now, "now"), inputs.task(target=target, features=None, seed=0)
    if isinstance(data, Log):
        log = read(data, **reading)
        codes = _kept_arms(log)
    else:
        log = assemble(read_raw(data, reading, _read_with_arms)[0])
        codes = log.event_attributes.get_column(ARM, default=pl.Series())
    events = viewers_events(log).standing(sys.float_info.max if moment is None else moment)
    arm = codes.to_numpy()[events.row]
    return replace(judge(events, arm, log.feedback, design, task.target), notes=log.notes)


def viewers_events(log: Log) -> Events:
    """All that viewers did, to replies too."""
    if log.events.viewer is None:
        raise InputError(
            f"{log.source} names no viewers, and an experiment compares viewers. Give a row for "
            f"each event; {Option('columns', 'viewer=NAME')} names the column of viewers."
        )
    return Events.concat([log.events, log.answer_votes]) if log.answer_votes else log.events


def _read_with_arms(
    table: RowSource, naming: Naming, options: ReadOptions, _: bool
) -> MainTable | None:
    """Read an event log, with the code of each row's arm as its one attribute."""
    name = next((name for name, role in naming.chosen.items() if key(role) == ARM), ARM)
    header = next((each for each in table.headers if key(each) == key(name)), None)
    if header is None:
        raise InputError(
            f"{table.name} has no column {name!r}: its columns are {listed(table.headers)}. Add "
            f"one that says current or challenger, or name it with {Option('columns', 'arm=NAME')}."
        )

    naming = replace(naming, chosen={**naming.chosen, name: SKIP})
    roles = Roles(table.name, table.headers, naming)
    # However few they are, these are viewers and not one person's own history.
    if viewer := roles.take("viewer"):
        naming = replace(naming, chosen={viewer: "viewer", **naming.chosen})
    for role in ("time", "action", "rating", "weight"):
        roles.take(role)
    # With no column left for items, each row is taken to be on one of its own.
    numbered = [] if roles.keys else ["item"]

    def batches(_: object = ()) -> Iterator[Batch]:
        rows = 0
        for batch in table.batches():
            items = (pl.int_range(rows, rows + len(batch)).alias(each) for each in numbered)
            yield replace(batch, frame=batch.frame.with_columns(arm_codes(batch, header), *items))
            rows += len(batch)

    coded = replace(table, headers=[*table.headers, *numbered], batches=batches)
    if (layout := EventLayout.of(coded, naming, options)) is None:
        return None
    main = read_events(coded, layout, options, also=[header])
    return replace(main, event_attributes=main.event_attributes[header].to_frame(ARM))


def _kept_arms(log: Log) -> pl.Series:
    """The codes of a log that was read already. It keeps a column only if it varies in an item."""
    rows = log.event_attributes
    for header in rows.columns:
        if key(header) == ARM:
            return arm_codes(Batch(rows, f"{log.source}, row", range(1, len(rows) + 1)), header)
    raise InputError(f"The Log of {log.source} has kept no arms. Give the file or frame itself.")


def arm_codes(batch: Batch, header: str) -> pl.Series:
    """Each row's place in ARMS, or NO_ARM for a blank."""
    words = cells.as_text(batch, header)
    codes = words.str.to_lowercase().replace_strict(ARMS, range(len(ARMS)), default=NO_ARM)
    batch.refuse((codes == NO_ARM) & ~cells.is_blank(words), header, _NOT_AN_ARM)
    return codes.cast(pl.Int8)
