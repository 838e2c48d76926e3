"""A copy of a board, or of some of its threads, as it was at a moment, for batch code to read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hotrank.arrays import Floats, Ints
from hotrank.live.state.containers import distinct
from hotrank.live.state.event_store import Ledger, Moment
from hotrank.live.state.items import ARRIVED, OWN_FACTS
from hotrank.log.events import ANONYMOUS, Events
from hotrank.log.ids import positions, sorted_ids
from hotrank.log.log import Catalog, Log
from hotrank.log.schema import Schema
from hotrank.log.settling import settle
from hotrank.log.threads import Threads, fold_answers
from hotrank.reading.profiles import merged
from hotrank.tally.tallies import NO_EVENTS


class BoardSnapshot:
    """Making one needs the board's lock, and only copies. Using it does not."""

    def __init__(
        self,
        state: Ledger,
        moment: Moment,
        threads: Ints | None = None,
        schema: Schema | None = None,
    ) -> None:
        self.moment, self.schema, self._names = moment, schema or state.schema, state.names
        self._people = state.settings.people
        if threads is None:
            codes: Ints = np.arange(len(state.items))
            rows: Ints = np.flatnonzero(state.columns["action"].values[: moment.rows])
        else:
            codes = distinct(threads, state.items.answers(threads))
            rows = state.rows_of(codes)
            rows = np.sort(rows[rows < moment.rows])
        self._events, self._heeded = state.events(rows), state.heeded(rows)
        facts = state.items.facts
        exists = facts["item"].numbers(codes, moment.version) == 1
        self._codes = codes[exists | np.isin(codes, self._events.item, kind="table")]
        self._facts: dict[str, Floats | list[str | None]] = {
            name: (fact.numbers if fact.is_numeric else fact.texts)(self._codes, moment.version)
            for name, fact in facts.items()
            if name != ARRIVED
        }
        self._arrived = facts[ARRIVED].numbers(self._codes, moment.version)

    def event_table(self) -> pl.DataFrame:
        """Every event as it came, withdrawn and ignored ones too."""
        columns = _with_rounds(self._events).columns()
        actions = pl.Series([action.name for action in self.schema.feedback.actions])
        table = {
            "item": self._texts("item", columns.pop("item")),
            "viewer": self._texts("viewer", columns.pop("viewer") + 1),
            "action": actions.gather(columns.pop("action")),
        }
        return pl.DataFrame({**table, **columns}, nan_to_null=True)

    def item_table(self) -> pl.DataFrame:
        table = {name: _series(name, values) for name, values in self._facts.items()}
        table["item"] = self._texts("item", self._codes)
        for name, kind in (("group", "group"), ("parent", "item")):
            table[name] = self._texts(kind, table[name].fill_null(0).cast(pl.Int64).to_numpy())
        table["hidden"] = table["hidden"].cast(pl.Boolean)
        table["created"] = pl.Series(self._dates(), nan_to_null=True)
        blank = [name for name, column in table.items() if not column.count() and name != "item"]
        return pl.DataFrame(table).drop(blank)

    def _dates(self) -> Floats:
        """Each item's date as given, or else its arrival if that came before all its events."""
        given = np.asarray(self._facts["created"], float)
        if np.isnan(self._arrived).all():
            return given
        columns, first = self._events.columns(), np.full(self._codes.max() + 1, np.inf)
        np.minimum.at(first, columns["item"], np.where(self._heeded, columns["time"], np.inf))
        return np.where(
            np.isnan(given) & (self._arrived < first[self._codes]), self._arrived, given
        )

    def _texts(self, kind: str, codes: Ints) -> pl.Series:
        texts = self._names[kind].texts
        if len(codes) < len(texts):
            found = pl.Series([texts[code] for code in codes.tolist()], dtype=pl.String)
        else:
            found = pl.Series(texts[:], dtype=pl.String).gather(codes)
        return found.replace("", None)

    def log(self, strangers: Sequence[str] = ()) -> tuple[Log, pl.DataFrame]:
        """The log, with some more items that have no events, and a row for each of its items.

        The rows have `code` (-1, -2 and so on for strangers), `group` and `hidden`.
        """
        own = {name: np.nan_to_num(np.asarray(self._facts[name])) for name in ("group", "hidden")}
        places = pl.DataFrame({"code": self._codes, **own}).cast(pl.Int64)
        extra = pl.DataFrame({"item": strangers}, {"item": pl.String})
        table = pl.concat([self.item_table(), extra], how="diagonal")
        order = table["item"].arg_sort()
        table = table[order]
        places = pl.concat(
            [places, pl.DataFrame({"code": -1 - np.arange(len(strangers))})], how="diagonal"
        ).fill_null(0)[order]
        log = self._joined(table, places["code"].to_numpy())
        if "parent" in table.columns:
            places = places.filter(table["parent"].is_null())
            is_undated = np.isnan(log.created) & table["parent"].is_not_null().to_numpy()
            log = replace(log, created=np.where(is_undated, 0.0, log.created))
            log = fold_answers(log, Threads.of(log, table["parent"]))
        elif self.schema.has_answers:
            log = replace(log, answers=NO_EVENTS, answer_votes=NO_EVENTS)
        return log, places

    def _joined(self, table: pl.DataFrame, codes: Ints) -> Log:
        events = _with_rounds(self._events)[self._heeded]
        columns = events.columns()
        viewers = distinct(columns["viewer"][columns["viewer"] != ANONYMOUS])
        viewer_ids = self._texts("viewer", viewers + 1).fill_null("")
        everyone = sorted_ids(viewer_ids, *([table["item"]] if self._people else []))
        viewer_codes = _inverse(viewers)
        viewer_codes[viewers] = positions(viewer_ids, everyone)
        events = events.recoded(_inverse(codes), viewer_codes)
        first = np.full(len(table), np.nan)
        np.fmin.at(first, events.item, columns["time"])
        given = _numbers(table, "created")
        absent = set(self.schema.attributes) - {*table.columns, *OWN_FACTS}
        table = table.with_columns(pl.lit(None, pl.Float64).alias(name) for name in sorted(absent))
        items = Catalog(table["item"], table.drop("item", "hidden", "parent", strict=False))
        profiles = [(items.ids, items.attributes)] if self._people else []
        return Log(
            events=settle(events, self.schema.feedback),
            feedback=self.schema.feedback,
            items=items,
            viewers=Catalog(everyone, merged(everyone, profiles)),
            created=np.where(np.isnan(given), first, given),
            totals={name: _numbers(table, name) for name in self.schema.totals},
            people=self._people,
            source=self.schema.source,
        )


def _with_rounds(events: Events) -> Events:
    """Events that came after an imported log's rounds begin another whenever they repeat."""
    if events.round is None:
        return events
    table = pl.DataFrame(events.columns(), nan_to_null=True)
    repeat = pl.col("round").is_null().cum_sum().over("viewer", "item", "action")
    rounds = pl.col("round").fill_null(pl.col("round").max().fill_null(0) + repeat)
    return replace(events, round=table.select(rounds.cast(pl.Int64)).to_series().to_numpy())


def _series(name: str, values: Floats | list[str | None]) -> pl.Series:
    if isinstance(values, list):
        return pl.Series(name, values, pl.String)
    numbers = pl.Series(name, values, nan_to_null=True)
    is_whole = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
    return numbers.cast(pl.Int64) if is_whole else numbers


def _numbers(table: pl.DataFrame, name: str) -> Floats:
    if name not in table.columns:
        return np.full(len(table), np.nan)
    return table[name].cast(pl.Float64).to_numpy()


def _inverse(codes: Ints) -> Ints:
    """An array that gives each code's place. Its last entry keeps ANONYMOUS as it is."""
    places = np.full(codes.max(initial=0) + 2, ANONYMOUS, np.int32)
    places[codes[codes >= 0]] = np.flatnonzero(codes >= 0)
    return places
