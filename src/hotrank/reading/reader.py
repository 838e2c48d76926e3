"""From files and frames to one checked `Log`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Unpack

import numpy as np
import polars as pl

from hotrank.arrays import Floats, Ints
from hotrank.contest.jiayuan import is_contest_file
from hotrank.engines.shards import Codes, ShardedLog
from hotrank.errors import InputError
from hotrank.log.ids import positions, sorted_ids, translation
from hotrank.log.log import Catalog, Log
from hotrank.log.settling import settle, settled_rows
from hotrank.log.threads import Threads, fold_answers
from hotrank.reading.candidates import with_candidates
from hotrank.reading.columns.roles import Naming, Roles
from hotrank.reading.formats.frames import Frames
from hotrank.reading.formats.postgres import Query, query_on
from hotrank.reading.formats.sources import is_spark_frame, open_table
from hotrank.reading.options import ReadOptions, Source
from hotrank.reading.profiles import (
    FACTS,
    TOTALS,
    ProfileTable,
    merged,
    read_profiles,
    refuse_repeats,
    without_copies,
)
from hotrank.reading.rows import RowSource
from hotrank.reading.shapes import Gather, MainTable, describe, read_whole
from hotrank.reading.stats import LogStats
from hotrank.wording import counted, suggest


def read(
    data: Source | Log, *, candidates: Source | None = None, **options: Unpack[ReadOptions]
) -> Log:
    """Read an event log or a counts table, with its item and viewer tables.

    `data` is a path, a glob, `-`, a Stack Exchange dump's folder, a PostgreSQL URL with a `query`,
    or a Polars, pandas or Arrow table. A `Log` is returned as it is. `candidates` lists the items
    to rank for each viewer.
    """
    if is_spark_frame(data):
        raise InputError(
            "Only rank, compare and backtest work on a Spark DataFrame. If it fits in this "
            "machine's memory, give its toArrow() instead."
        )
    _check(options, already_read=isinstance(data, Log))
    log = data if isinstance(data, Log) else read_by(read_whole, data, options)
    return log if candidates is None else with_candidates(log, candidates, options)


def _check(options: ReadOptions, *, already_read: bool) -> None:
    for name, value in options.items():
        if name not in (known := ReadOptions.__annotations__):
            raise InputError(f"{name!r} is not an option. {suggest(name, known)}")
        is_given = not (
            value is None or value is False or (isinstance(value, tuple | list) and not value)
        )
        if already_read and is_given:
            raise InputError(f"A Log has been read already. Give {name}= to read() instead.")
    if (order := options.get("date_order")) not in (None, "dmy", "mdy"):
        raise InputError(f"--date-order: {order!r} is not an order. Choose dmy or mdy.")


@dataclass(frozen=True, eq=False)
class _Listing:
    """An item or viewer table, read."""

    profiles: ProfileTable
    note: str
    of_contest: bool


def read_by(gather: Gather, data: Source | Frames, options: ReadOptions) -> Log:
    """`read`, with the main table gathered in an engine's own way."""
    _check(options, already_read=False)
    _queries(data, options.get("query"), "--query")
    item_sources = _each(options.get("items"))
    item_sources += _queries(data, options.get("items_query"), "--items-query")
    viewer_sources = _each(options.get("viewers"))
    viewer_sources += _queries(data, options.get("viewers_query"), "--viewers-query")
    shared = [each for each in viewer_sources if any(_same(each, other) for other in item_sources)]
    item_columns = options.get("item_columns") or (
        options.get("viewer_columns") if shared else None
    )
    item_naming = Naming.parse(item_columns, "--item-columns", "item", "viewer")
    viewer_naming = Naming.parse(
        options.get("viewer_columns"), "--viewer-columns", "viewer", "item"
    )

    table, naming, items = _open(data, options)
    # --sheet is for the data if that is a workbook, and otherwise for the other tables.
    others: ReadOptions = {**options, "sheet": None} if ".xls" in table.name.lower() else options
    items += [
        _listing(open_table(source, item_naming, others), item_naming, options, FACTS)
        for source in item_sources
    ]
    viewers = [
        _listing(open_table(source, viewer_naming, others), viewer_naming, options, ())
        for source in viewer_sources
        if not any(source is each for each in shared)
    ]
    people = options.get("people") or bool(shared) or is_contest_file(table.headers)
    people = people or any(listing.of_contest for listing in items + viewers)
    main = gather(table, naming, options, bool(viewers or (people and items)))
    notes = (main.note, *(listing.note for listing in items + viewers))
    if people:
        items = viewers = items + viewers
    log = _join(main, [each.profiles for each in items], [each.profiles for each in viewers])
    return replace(log, people=people, source=table.name, notes=notes + log.notes)


def _open(data: Source | Frames, options: ReadOptions) -> tuple[RowSource, Naming, list[_Listing]]:
    """The main table, what is known of its columns, and any item table that comes with it."""
    if not (isinstance(data, str | os.PathLike) and os.fspath(data) and os.path.isdir(data)):  # noqa: PTH112
        naming = Naming.parse(options.get("columns"), "--columns", "item")
        return open_table(data, naming, options), naming, []
    from hotrank.reading.formats.stackexchange import POST_FACTS, open_dump

    votes, posts = open_dump(Path(data), options)
    listing = _listing(
        posts, Naming.parse("_=PostTypeId", "--item-columns", "item"), options, POST_FACTS
    )
    return votes, Naming.parse("action=VoteTypeId", "--columns", "item"), [listing]


def _each(sources: Source | Sequence[Source] | None) -> list[Source | Query]:
    if sources is None:
        return []
    return (
        list(sources)
        if isinstance(sources, Sequence) and not isinstance(sources, str)
        else [sources]
    )


def _queries(data: Source | Frames, text: str | None, option: str) -> list[Query]:
    """The query that an option gives, if it does. It is an error unless `data` is a database."""
    return [] if text is None else [query_on(data, text, option)]


def _same(one: Source | Query, other: Source | Query) -> bool:
    if isinstance(one, Query) and isinstance(other, Query):
        return one.text == other.text
    if isinstance(one, str | os.PathLike) and isinstance(other, str | os.PathLike):
        return Path(one).resolve() == Path(other).resolve()
    return one is other


def _listing(
    table: RowSource, naming: Naming, options: ReadOptions, facts: Sequence[str]
) -> _Listing:
    role = naming.id_roles[0]
    roles = Roles(table.name, table.headers, naming)
    header = roles.take_id()
    batches = table.whole()
    if any(batch[header].n_unique() < len(batch) for batch in batches):
        batches = without_copies(table, batches)
    profiles = read_profiles(table, batches, roles, options.get("date_order"), facts)
    refuse_repeats(profiles.ids, batches, "Keep one of them.")
    note = describe(table, f"a table of {role}s", roles, [counted(len(profiles.ids), "row")])
    return _Listing(profiles, note, is_contest_file(table.headers))


def _join(main: MainTable, items: Sequence[ProfileTable], viewers: Sequence[ProfileTable]) -> Log:
    """Give every id its final code, attach what the tables say of it, and settle the votes."""
    is_counts = main.stats is None
    listed = {name for each in items for name in each.attributes.columns}
    own = main.profiles
    if not is_counts:
        own = replace(own, attributes=own.attributes.drop(listed, strict=False))
    lifted = frozenset(own.attributes.columns) - listed
    profiles = [own, *items] if is_counts else [*items, own]
    item_catalog = replace(_catalog(main.item_ids, profiles), from_rows=lifted)
    viewer_catalog = _catalog(main.viewer_ids, viewers)
    item_codes = translation(main.item_ids, item_catalog.ids)
    viewer_codes = translation(main.viewer_ids, viewer_catalog.ids)
    events = main.events.recoded(item_codes, viewer_codes)
    facts = merged(item_catalog.ids, [(each.ids, each.facts) for each in profiles])
    log = Log(
        events=settle(events, main.feedback),
        feedback=main.feedback,
        items=item_catalog,
        viewers=viewer_catalog,
        created=_created(main.stats, item_codes, facts, len(item_catalog)),
        totals={name: facts[name].to_numpy() for name in TOTALS if name in facts.columns},
        means_only=main.means_only,
    )
    settled, threads = settled_rows(events, log.events), None
    if "parent" in facts.columns and facts["parent"].count():
        threads = Threads.of(log, facts["parent"])
        log = replace(fold_answers(log, threads), unfolded=(log, facts["parent"]))
    if main.rest is not None and main.stats is not None:
        codes = Codes(item_catalog.ids, viewer_catalog.ids, item_codes, viewer_codes)
        log = ShardedLog.of(log, main.rest, main.stats.rows, codes, threads)
        settled += sum(log.shards.results(attrgetter("settled")))
    notes = [
        *_id_notes(main.item_ids, items, "item"),
        *_id_notes(main.viewer_ids, viewers, "viewer"),
    ]
    if settled:
        notes.append(
            f"Settled {counted(settled, 'row')}: repeats, unvotes, and votes that were replaced."
        )
    if main.stats is None:
        log = replace(log, untimed="it is a table of counts")
    elif main.stats.first_untimed:
        log = replace(log, untimed=f"{main.stats.first_untimed} has no time")
        notes.append(f"{log.untimed}, so no times are used, and the later row's vote stands.")
    return replace(log, notes=(*notes, *log.notes))


def _catalog(seen: pl.Series, profiles: Sequence[ProfileTable]) -> Catalog:
    ids = sorted_ids(seen, *(each.ids for each in profiles))
    return Catalog(ids, merged(ids, [(each.ids, each.attributes) for each in profiles]))


def _created(stats: LogStats | None, codes: Ints, facts: pl.DataFrame, size: int) -> Floats:
    first = np.full(size, np.inf)
    if stats is not None and not stats.first_untimed:
        first[codes[:-1]] = stats.items["first"].to_numpy()
    first[np.isinf(first)] = np.nan
    if "created" not in facts.columns:
        return first
    given = facts["created"].to_numpy()
    return np.where(np.isnan(given), first, given)


def _id_notes(seen: pl.Series, profiles: Sequence[ProfileTable], noun: str) -> Iterator[str]:
    """Ids are exact, so these notes are how a lost zero or a no-break space comes to light."""
    listed = sorted_ids(*(each.ids for each in profiles))
    if profiles and len(missing := seen.filter(positions(seen, listed) < 0)):
        yield f"No table lists {counted(len(missing), noun)}, such as {missing.min()!r}."
    if (seen.str.len_bytes() > seen.str.len_chars()).any():
        ids = seen.sort()
        looks = ids.str.normalize("NFKC")
        if len(repeated := looks.filter(looks.is_duplicated())):
            one, other, *_ = ids.filter(looks == repeated[0])
            yield f"The {noun}s {one!a} and {other!a} look alike, but are counted apart."
