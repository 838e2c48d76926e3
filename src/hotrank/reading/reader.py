"""From files and frames to one checked `Log`."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias, Unpack, cast

from hotrank.contest.jiayuan import is_contest_file
from hotrank.errors import InputError, Option
from hotrank.log.log import Log, Origin, RawLog
from hotrank.options import ReadOptions, Source, refuse_unknown
from hotrank.reading.assemble import MainTable, assemble, describe, join
from hotrank.reading.candidates import with_candidates
from hotrank.reading.columns.layout import ITEM_FACTS
from hotrank.reading.columns.roles import Naming, Roles
from hotrank.reading.columns.shape import EventLayout
from hotrank.reading.counts import read_counts
from hotrank.reading.event_log import read_events
from hotrank.reading.formats.frames import Frames, is_spark_frame, library_of
from hotrank.reading.formats.postgres import Query, is_address, query_on, without_password
from hotrank.reading.formats.sources import open_table
from hotrank.reading.guess.roles import guess_id
from hotrank.reading.profiles import (
    ProfileTable,
    read_profiles,
    refuse_repeats,
    with_tags_joined,
    without_copies,
)
from hotrank.reading.rows import RowSource
from hotrank.reading.trust import read_trust, trust_note
from hotrank.reading.viewer_columns import with_viewer_columns
from hotrank.wording import counted

# Reads an event log, or gives None for a counts table. The flag says if viewers' ids are needed.
EventReader: TypeAlias = Callable[[RowSource, Naming, ReadOptions, bool], MainTable | None]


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
    if isinstance(data, Log):
        _refuse_any(options)
        log = data
    else:
        log = with_viewer_columns(assemble(read_raw(data, options)[0]))
    return log if candidates is None else with_candidates(log, candidates, options)


def _refuse_any(options: ReadOptions) -> None:
    """Refuse reading options that come with a Log, which they can no longer affect."""
    refuse_unknown(options, ReadOptions.__annotations__)
    for name, value in options.items():
        if not (value is None or value is False or (isinstance(value, tuple | list) and not value)):
            raise InputError(f"A Log has been read already. Give {Option(name)} to read() instead.")


@dataclass(frozen=True, eq=False)
class _Listing:
    """An item or viewer table once read, with the note on how it was read."""

    profiles: ProfileTable
    note: str
    of_contest: bool
    columns: Mapping[str, str]


def _in_memory(table: RowSource, naming: Naming, options: ReadOptions, _: bool) -> MainTable | None:
    layout = EventLayout.of(table, naming, options)
    return read_events(table, layout, options) if layout else None


def read_raw(
    data: Source | Frames, options: ReadOptions, reader: EventReader = _in_memory
) -> tuple[RawLog, MainTable]:
    """Read the data without settling it, and return its main table too."""
    refuse_unknown(options, ReadOptions.__annotations__)
    if (order := options.get("date_order")) not in (None, "dmy", "mdy"):
        raise InputError(f"{Option('date_order')}: {order!r} is not an order. Choose dmy or mdy.")
    if (query := options.get("query")) is not None:
        query_on(data, query, "query")  # raises unless the data is a database
    arguments, trust = _arguments(data, options), None
    if (weights := options.get("trust")) is not None:
        # It is read once, here, for every chunk and every executor.
        trust = read_trust(weights)
        options = cast("ReadOptions", {**options, "trust": trust})
    item_sources, viewer_sources = (
        _sources(data, options, "items"),
        _sources(data, options, "viewers"),
    )
    shared = [each for each in viewer_sources if any(_same(each, other) for other in item_sources)]
    viewer_columns = options.get("viewer_columns")
    item_columns = options.get("item_columns") or (viewer_columns if shared else None)
    item_naming = Naming.parse(item_columns, "item_columns", "item", "viewer")
    viewer_naming = Naming.parse(viewer_columns, "viewer_columns", "viewer", "item")

    table, naming, items = _open(data, options)
    # `sheet` is for the data if that can have one, and otherwise for the other tables.
    has_sheets = any(kind in table.name.lower() for kind in (".xls", ".json"))
    others: ReadOptions = {**options, "sheet": None} if has_sheets else options
    items += [
        _read_listing(open_table(source, item_naming, others), item_naming, options, ITEM_FACTS)
        for source in item_sources
    ]
    viewers = [
        _read_listing(open_table(source, viewer_naming, others), viewer_naming, options, ())
        for source in viewer_sources
        if not any(source is each for each in shared)
    ]
    people = options.get("people") or bool(shared) or is_contest_file(table.headers)
    people = people or any(listing.of_contest for listing in items + viewers)
    main = reader(table, naming, options, bool(viewers or (people and items)))
    main = main or read_counts(table, naming, options)
    notes: tuple[str, ...] = (main.note, *(listing.note for listing in items + viewers))
    if trust:
        notes += (trust_note(trust, main.stats, table.name),)
    if people:
        items = viewers = items + viewers
    raw = join(main, [each.profiles for each in items], [each.profiles for each in viewers])
    notes += raw.notes
    origin = Origin(arguments, main.columns, tuple(e.columns for e in items), order)
    raw = replace(raw, origin=origin, replies=bool(options.get("replies")))
    return replace(
        raw, people=people, source=table.name, notes=notes, library=library_of(data)
    ), main


def _arguments(data: Source | Frames, options: ReadOptions) -> dict[str, object] | None:
    """What would read the same data again, unless some of it was only in memory."""
    given: dict[str, Any] = {"data": data, **options}
    for name in ("data", "items", "viewers", "trust"):
        tables = given.get(name)
        if tables is None:
            continue
        paths = tables if isinstance(tables, list | tuple) else [tables]
        if not all(isinstance(each, str | os.PathLike) for each in paths):
            return None
        given[name] = [without_password(p) if is_address(p) else os.fspath(p) for p in paths]
    return given


def _open(data: Source | Frames, options: ReadOptions) -> tuple[RowSource, Naming, list[_Listing]]:
    """Open the main table. Also return its columns' naming, and a dump's own table of posts."""
    if not (isinstance(data, str | os.PathLike) and os.fspath(data) and os.path.isdir(data)):  # noqa: PTH112
        naming = Naming.parse(options.get("columns"), "columns", "item")
        return open_table(data, naming, options), naming, []
    from hotrank.reading.formats.stackexchange import POST_FACTS, open_dump

    votes, posts = open_dump(Path(data), options)
    naming = Naming.parse("_=PostTypeId", "item_columns", "item")
    listing = _read_listing(posts, naming, options, POST_FACTS)
    return votes, Naming.parse("action=VoteTypeId", "columns", "item"), [listing]


def _sources(
    data: Source | Frames, options: ReadOptions, of: Literal["items", "viewers"]
) -> list[Source | Query]:
    """Every file, frame and query that the options give as a table of items, or of viewers."""
    given = options.get(of)
    query = options.get("items_query") if of == "items" else options.get("viewers_query")
    sources: list[Source | Query] = []
    if given is not None:
        sources += given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    return sources if query is None else [*sources, query_on(data, query, f"{of}_query")]


def _same(one: Source | Query, other: Source | Query) -> bool:
    if isinstance(one, Query) and isinstance(other, Query):
        return one.text == other.text
    if isinstance(one, str | os.PathLike) and isinstance(other, str | os.PathLike):
        return Path(one).resolve() == Path(other).resolve()
    return one is other


def _read_listing(
    table: RowSource, naming: Naming, options: ReadOptions, facts: Sequence[str]
) -> _Listing:
    role = naming.id_roles[0]
    roles = Roles(table.name, table.headers, naming)
    if role == "item":
        guess_id(roles, table.sample)
    header = roles.take_id()
    batches, cure = without_copies(table, table.whole(), header), "Keep one of them."
    if role == "item":
        batches = with_tags_joined(table, batches, roles, header, any_text=True)
        cure += f" If they differ only in a tag, name it with {naming.option('tags=HEADER')}."
        cure = f"A table of items has one row for each. {cure}"
    profiles = read_profiles(table, batches, roles, options.get("date_order"), facts)
    refuse_repeats(profiles.ids, batches, cure)
    note = describe(table, f"a table of {role}s", roles, [counted(len(profiles.ids), "row")])
    return _Listing(profiles, note, is_contest_file(table.headers), roles.taken)
