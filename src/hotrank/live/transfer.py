"""Importing a log into a board, and exporting one, as two tables: events and items."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple, Unpack, cast

import msgspec
import numpy as np
import polars as pl

from hotrank.api.inputs import Data
from hotrank.arrays import Ints
from hotrank.clock import CLOCK_SKEW
from hotrank.errors import InputError, Message, Option
from hotrank.export.tables import save_table
from hotrank.files import FilePath, replacing
from hotrank.live.database import Database
from hotrank.live.state.engine import Engine
from hotrank.live.state.settings import Settings
from hotrank.live.state.snapshot import BoardSnapshot
from hotrank.live.write.frames import event_frame, plain
from hotrank.live.write.items import add_items
from hotrank.live.write.pending import PendingWrite
from hotrank.live.write.rescaling import refuse_rescaling
from hotrank.log.events import UNDATED
from hotrank.log.log import Log, RawLog
from hotrank.log.meaning import Meaning
from hotrank.methods.base import Method
from hotrank.options import ReadOptions
from hotrank.reading.columns.layout import ITEM_FACTS, fact_columns
from hotrank.reading.columns.roles import Naming, Roles
from hotrank.reading.reader import read
from hotrank.wording import counted

EVENTS, ITEMS, SETTINGS = "events.parquet", "items.parquet", "board.json"
_OPTIONAL = ("rating", "position", "weight", "round")


def export(engine: Engine, folder: FilePath) -> None:
    with engine.lock:
        settings, snapshot = engine.state.settings, BoardSnapshot(engine.state, engine.state.moment)
    # Each file takes its place only when all three have been written.
    with (
        replacing(Path(folder, SETTINGS)) as settings_path,
        replacing(Path(folder, ITEMS)) as items_path,
        replacing(Path(folder, EVENTS)) as events_path,
    ):
        save_table(snapshot.event_table(), events_path)
        save_table(snapshot.item_table(), items_path)
        settings_path.write_bytes(msgspec.json.format(msgspec.json.encode(settings)) + b"\n")


def import_log(
    database: Database,
    name: str,
    data: Data,
    method: Method | None,
    append: bool,
    **reading: Unpack[ReadOptions],
) -> list[str]:
    """Add a log or an export to a board, which `method` or the export may create. Returns notes."""
    engine = database.boards.get(name)
    if engine and len(engine.state.events) and not append:
        raise InputError(
            f"The board {name!r} has events already, and any that are imported again would count "
            f"twice. If these are new, add {Option('append', True)}."
        )
    old = engine.state.settings if engine else Settings()
    if isinstance(data, str | os.PathLike) and os.path.isfile(Path(data, SETTINGS)):  # noqa: PTH113
        tables = _open_export(Path(data))
        method = method or (None if engine else tables.method)
    else:
        tables = _read_log(data, reading, old.revised(method, {}) if method else old)
    if not (method or engine):
        raise InputError(
            f"There is no board {name!r} yet. Give its method, as in "
            f"{Option('method', 'hackernews')}."
        )
    meaning = tables.meaning.over(old.revised(method, {}).meaning)
    settings = old.revised(method, meaning.as_options(), old.people or tables.people)
    with database.writing(name, create=True, slow=True) as pending:
        if "rating" in tables.events.columns and not meaning.scale:
            refuse_rescaling(pending, tables.events["rating"].to_numpy(), dated=True)
        # The method is checked last, since it may read attributes that the items bring.
        add_items(pending, tables.items.iter_rows(named=True), imported=True)
        late = _put_events(pending, tables.events)
        pending.configure(settings, method)
    left_out = [f"Left out as dated in the future: {counted(late, 'event')}."] if late else []
    return [*map(Message, tables.notes), *left_out]


class _Tables(NamedTuple):
    events: pl.DataFrame
    items: pl.DataFrame
    meaning: Meaning
    people: bool
    notes: Sequence[str] = ()
    method: Method | None = None


def _open_export(folder: Path) -> _Tables:
    try:
        settings = msgspec.json.decode((folder / SETTINGS).read_bytes(), type=Settings)
        events, items = (pl.read_parquet(folder / name, glob=False) for name in (EVENTS, ITEMS))
    except (OSError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{folder}: the export is damaged ({error}). Make it again.") from None
    # A total may be there only under the name that it was sent with, such as `view_count`.
    roles = Roles(str(folder), items.columns, Naming("item_columns", ("item",)))
    totals = fact_columns(roles, facts=("views", "answers", "answer_score"))
    items = items.with_columns(pl.col(name).alias(role) for role, name in totals.items())
    return _Tables(events, items, settings.meaning, settings.people, method=settings.method())


def _read_log(data: Data, given: ReadOptions, board: Settings) -> _Tables:
    """Read a log as the board would take its actions, unless the options say otherwise."""
    if isinstance(data, Log):
        log, meaning = read(data, **given), Meaning.of(data.feedback)
    else:
        meaning, people = board.meaning.revised(given), given.get("people") or board.people
        log = read(data, **cast("ReadOptions", {**given, **meaning.as_options(), "people": people}))
    if log.is_counts or (raw := log.raw) is None:
        raise InputError(f"{log.source} is a table of counts. A board needs a log of events.")
    notes = list(log.notes)
    events = event_frame(raw.events, raw.feedback, raw.items.ids, raw.viewers.ids)
    if raw.events.time is None:
        notes.append(f"Events are dated 1970, before any to come, since {raw.untimed}.")
        events = events.with_columns(time=pl.lit(0.0))
    if raw.viewers.attributes.width and not raw.people:
        notes.append(
            "Left out: the viewers' attributes, which a board does not keep. A ranker that learned "
            f"from them may order items otherwise than `rank` does with {Option('viewers')}."
        )
    return _Tables(events, _item_table(raw), meaning, raw.people, notes)


def _item_table(raw: RawLog) -> pl.DataFrame:
    """Join the items' ids, facts and attributes. A fact displaces an attribute of its name."""
    table = {"item": raw.items.ids, **{fact.name: fact for fact in raw.facts}}
    for column in raw.items.attributes:
        if column.name.lower() == "group":
            table["group"] = column.cast(pl.String)
        elif column.name.lower() not in ("item", *ITEM_FACTS):
            table[column.name] = plain(column)
    return pl.DataFrame(table)


def _put_events(pending: PendingWrite, table: pl.DataFrame) -> int:
    """Add the events to the write. Returns how many were left out for being in the future."""
    events = table.with_columns(pl.col("time").fill_null(UNDATED)).filter(
        pl.col("time") <= pending.now + CLOCK_SKEW
    )
    columns: dict[str, Collection[float]] = {
        name: events[name].to_numpy() for name in _OPTIONAL if name in events.columns
    }
    columns["time"] = np.minimum(events["time"].to_numpy(), pending.now)
    for kind in ("item", "viewer", "action"):
        columns[kind] = _codes(pending, kind, events[kind]) if kind in events else [0] * len(events)
    if len(events):
        pending.put_events(columns)
    return len(table) - len(events)


def _codes(pending: PendingWrite, kind: str, texts: pl.Series) -> Ints:
    texts = texts.fill_null("")
    each = texts.unique(maintain_order=True)
    codes = pl.Series(pending.codes(kind, each.to_list()), dtype=pl.Int32)
    return texts.replace_strict(each, codes, return_dtype=pl.Int32).to_numpy()
