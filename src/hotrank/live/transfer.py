"""A log into a board, and a board out as a log. Both go by way of two tables: events and items."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, Unpack

import msgspec
import numpy as np
import polars as pl

from hotrank.api.inputs import Data
from hotrank.arrays import Ints
from hotrank.clock import CLOCK_SKEW
from hotrank.errors import InputError
from hotrank.export import save_table
from hotrank.files import FilePath, replacing
from hotrank.live.database import Database
from hotrank.live.messages import Setup
from hotrank.live.state.engine import Engine
from hotrank.live.state.items import OWN_FACTS
from hotrank.live.state.settings import Settings, declarations, revised
from hotrank.live.state.snapshot import BoardSnapshot
from hotrank.live.write.items import add_items
from hotrank.live.write.pending import PendingWrite
from hotrank.live.write.rescaling import refuse_rescaling
from hotrank.log.feedback import UNVOTE, Repeat
from hotrank.log.log import Log
from hotrank.log.meaning import parse_scale
from hotrank.methods.base import Method
from hotrank.reading.columns.roles import key
from hotrank.reading.options import ReadOptions
from hotrank.reading.profiles import TOTALS
from hotrank.reading.reader import read
from hotrank.wording import counted

EVENTS, ITEMS, SETTINGS = "events.parquet", "items.parquet", "board.json"
_OPTIONAL = ("rating", "position", "round")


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
        save_table(_one_column_each(snapshot.item_table()), items_path)
        settings_path.write_bytes(msgspec.json.format(msgspec.json.encode(settings)) + b"\n")


def _one_column_each(items: pl.DataFrame) -> pl.DataFrame:
    """A reader could not choose between `views` and the `view_count` that it came from."""
    for total in set(TOTALS).intersection(items.columns) - {"position"}:
        if twins := [name for name in items.columns if name != total and key(name) == key(total)]:
            items = items.drop(twins).rename({total: twins[0]})
    return items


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
    if engine and len(engine.state) and not append:
        raise InputError(
            f"The board {name!r} has events already, and any that are imported again would count "
            "twice. If these are new, add --append."
        )
    old = engine.state.settings if engine else Settings()
    if method:
        old = revised(old, method, Setup(scale=reading.get("scale")))
    if isinstance(data, str | os.PathLike) and os.path.isfile(Path(data, SETTINGS)):  # noqa: PTH113
        cargo = _open_export(Path(data))
    else:
        cargo = _read_log(data, reading, old)
    new = cargo.settings
    if not (method or engine or new.ranker):
        raise InputError(f"There is no board {name!r} yet. Give its method, as in -m hackernews.")
    setup = Setup(
        actions=old.actions | new.actions,
        once=old.once + new.once,
        like=new.like,
        scale=new.scale,
        people=old.people or new.people,
    )
    with database.writing(name, create=True, slow=True) as pending:
        if "rating" in cargo.events.columns and not (new.scale or old.scale):
            refuse_rescaling(pending, cargo.events["rating"].to_numpy(), dated=True)
        # The method is checked last, since it may read attributes that the items bring.
        add_items(pending, cargo.items.iter_rows(named=True), imported=True)
        late = _put_events(pending, cargo.events)
        pending.configure(method or (None if engine else new.method()), setup)
    left_out = [f"Left out as dated in the future: {counted(late, 'event')}."] if late else []
    return [*cargo.notes, *left_out]


class _Cargo(NamedTuple):
    events: pl.DataFrame
    items: pl.DataFrame
    settings: Settings
    notes: tuple[str, ...] = ()


def _open_export(folder: Path) -> _Cargo:
    try:
        settings = msgspec.json.decode((folder / SETTINGS).read_bytes(), type=Settings)
        events, items = (pl.read_parquet(folder / name, glob=False) for name in (EVENTS, ITEMS))
    except (OSError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{folder}: the export is damaged ({error}). Make it again.") from None
    return _Cargo(events, items, settings)


def _read_log(data: Data, given: ReadOptions, board: Settings) -> _Cargo:
    """Read a log as the board would take its actions, unless the options say otherwise."""
    options = given.copy()
    if not isinstance(data, Log):
        for name in ("actions", "once", "like", "scale"):
            if given.get(name) is None and not (name == "once" and given.get("actions")):
                options[name] = getattr(board, name)
        options["people"] = given.get("people") or board.people
    log = read(data, **options)
    if log.is_counts:
        raise InputError(f"{log.source} is a table of counts. A board needs a log of events.")
    notes, people = log.notes, log.people
    if log.events.time is None:
        notes += (f"Events are dated 1970, before any to come, since {log.untimed}.",)
    if log.viewers.attributes.width and not log.people:
        notes += (
            "Left out: the viewers' attributes, which a board does not keep. A ranker that learned "
            "from them may order items otherwise than `hotrank rank` does with --viewers.",
        )
    log, parents = log.unfolded or (log, None)
    like, ends = options.get("like"), parse_scale(options.get("scale"))
    if isinstance(data, Log) and (scale := log.feedback.scale):
        like, ends = scale.like, (scale.low, scale.high)
    actions, once = declarations(log.feedback)
    settings = Settings(actions=actions, once=once, like=like, scale=ends, people=people)
    return _Cargo(_event_table(log), _item_table(log, parents), settings, notes)


def _put_events(pending: PendingWrite, table: pl.DataFrame) -> int:
    """Returns how many were left out for being in the future."""
    events = table.filter(pl.col("time") <= pending.now + CLOCK_SKEW)
    columns: dict[str, Collection[float]] = {
        name: events[name].to_numpy() for name in _OPTIONAL if name in events.columns
    }
    columns["time"] = np.minimum(events["time"].to_numpy(), pending.now)
    columns |= {kind: _codes(pending, kind, events[kind]) for kind in ("item", "viewer", "action")}
    if len(events):
        pending.put_events(columns)
    return len(table) - len(events)


def _codes(pending: PendingWrite, kind: str, texts: pl.Series) -> Ints:
    texts = texts.fill_null("")
    each = texts.unique(maintain_order=True)
    codes = pl.Series(pending.codes(kind, each.to_list()), dtype=pl.Int32)
    return texts.replace_strict(each, codes, return_dtype=pl.Int32).to_numpy()


def _event_table(log: Log) -> pl.DataFrame:
    """A log's rows, with the unvotes that reading it had taken out."""
    columns, actions = log.events.columns(), log.feedback.actions
    viewer = columns.get("viewer", np.full(len(log.events), -1))
    optional = (*_OPTIONAL, "until")
    table = pl.DataFrame(
        {
            "item": log.items.ids.gather(columns["item"]),
            "viewer": log.viewers.ids.cast(pl.String).extend_constant(None, 1).gather(viewer),
            "action": pl.Series([action.name for action in actions]).gather(columns["action"]),
            "time": columns.get("time", np.zeros(len(log.events))),
        }
    ).with_columns(pl.Series(name, columns[name]) for name in optional if name in columns)
    if "until" not in columns:
        return table
    votes = [action.name for action in actions if action.repeat == Repeat.LATEST]
    lasting = table.filter(pl.col("action").is_in(votes), pl.col("until") > pl.col("time"))
    ended = table.filter(pl.col("until").is_finite()).select("item", "viewer", time="until")
    unvotes = ended.unique(maintain_order=True).join(lasting, on=ended.columns, how="anti")
    unvotes = unvotes.with_columns(action=pl.lit(UNVOTE.name))
    return pl.concat([table.drop("until"), unvotes], how="diagonal")


def _item_table(log: Log, parents: pl.Series | None) -> pl.DataFrame:
    first = np.full(len(log.items), np.nan)
    np.fmin.at(first, log.events.item, log.events.columns().get("time", np.nan))
    table = {
        column.name.lower() if column.name.lower() in OWN_FACTS else column.name: _plain(column)
        for column in log.items.attributes
        if column.name.lower() not in ("item", "created", "parent", *TOTALS)
    }
    table["item"] = log.items.ids
    # A date that only came from the first event is left to follow the events.
    dates = np.where(log.created == first, np.nan, log.created)
    for name, values in {"created": dates, **log.totals}.items():
        table[name] = pl.Series(values, nan_to_null=True)
    if parents is not None:
        table["parent"] = parents.set(~parents.is_in(log.items.ids.implode()), None)
    return pl.DataFrame(table)


def _plain(column: pl.Series) -> pl.Series:
    """Numbers, truths or text."""
    if column.dtype.is_nested():
        return pl.Series([None if cell is None else str(cell) for cell in column.to_list()])
    if column.dtype.is_numeric() and column.name.lower() != "group":
        numbers = column.cast(pl.Float64)
        return numbers.set(~numbers.is_finite().fill_null(False), None)
    return column if column.dtype == pl.Boolean else column.cast(pl.String)
