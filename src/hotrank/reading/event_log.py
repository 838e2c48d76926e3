"""Event logs: a row per event, read in chunks of bounded size."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hotrank.arrays import Floats, GrowingArray, Ints
from hotrank.clock import format_instant
from hotrank.errors import InputError, Option
from hotrank.log.events import UNDATED, Events
from hotrank.log.feedback import BARE_ROW, RATING, UNVOTE, likely_grade
from hotrank.log.ids import Codebook, fingerprinted, grown
from hotrank.log.meaning import IGNORE
from hotrank.log.settling import ANONYMOUS_UNVOTE, has_rules
from hotrank.log.trust import Trust
from hotrank.options import ReadOptions
from hotrank.reading.assemble import MainTable, describe
from hotrank.reading.attributes import LoggedAttribute
from hotrank.reading.cells import values as cells
from hotrank.reading.cells.ratings import read_ratings
from hotrank.reading.cells.times import TimeColumn
from hotrank.reading.columns.shape import EventLayout
from hotrank.reading.columns.spellings import VOTE_TYPES, key
from hotrank.reading.profiles import ProfileTable, typed_attributes
from hotrank.reading.rows import Batch, RowSource
from hotrank.reading.stats import UNDATED_ROWS, LogStats
from hotrank.reading.trust import read_trust
from hotrank.threads import ahead
from hotrank.wording import counted, listed

_UNRATED, _BLANK, _UNKNOWN = 253, 254, 255
# With more values than this in its first rows, a column is free text and could group nothing.
_MOST_GROUPS = 20_000
_MOST_ADVISED = 40


class LookAlikeViewersError(Exception):
    """A lean read met an id with two Unicode spellings, so it must be redone with the ids kept."""


class EventLog:
    """Reads a table as chunks of checked `Events`, not yet settled.

    Their codes index `items.texts` and `viewers.texts`, which grow as ids are met. A `lean` log
    keeps no viewers' ids: a chunk with votes to settle has their fingerprints, and others none.
    """

    def __init__(
        self,
        table: RowSource,
        layout: EventLayout,
        options: ReadOptions,
        *,
        lean: bool = False,
        kept: Sequence[str] = (),
    ) -> None:
        self.items, self.viewers = Codebook(), Codebook()
        self._table, self._layout, self._lean = table, layout, lean
        self._headers, self._feedback = layout.roles.taken, layout.meaning.feedback
        # The cells of the `kept` columns, which `Events.row` indexes.
        self._kept, self.kept_cells = list(kept), list[pl.DataFrame]()
        self._trust = None if (trust := options.get("trust")) is None else read_trust(trust)
        self._words = Codebook()
        self._stats = LogStats()
        self._first, self._created = np.empty(0), np.empty(0)
        self._attributes = {header: LoggedAttribute() for header in layout.others}
        self.times: dict[str, TimeColumn] = {
            role: TimeColumn(table, self._headers[role], options.get("date_order"))
            for role in ("time", "created")
            if role in self._headers
        }

    def __iter__(self) -> Iterator[Events]:
        stats, feedback = self._stats, self._feedback
        skipped = {
            feedback.codes[name]: f"of the action {name} ignored" for name in feedback.ignored
        }
        skipped |= {_UNRATED: "with no rating passed over"} if "rating" in self._headers else {}
        for batch, item in ahead(self._with_items()):
            events = self._encode(batch, item)
            self._keep_attributes(batch, events.item)
            if self._kept:
                events = replace(events, row=np.arange(stats.rows, stats.rows + len(batch)))
                self.kept_cells.append(batch.frame.select(self._kept))
            stats.rows += len(batch)
            if self._trust and "viewer" in self._headers:
                events, batch = self._weighed(events, batch, self._trust)
            for code, what in skipped.items():
                if (rows := events.action == code).any():
                    stats.note(rows, batch, what)
                    events, batch = events[~rows], batch.filter(pl.Series(~rows))
            stats.add(events)
            if events.time is not None:
                self._first = grown(self._first, int(item.max(initial=0)) + 1, np.inf)
                dated = events.time
                if (blank := np.isnan(events.time)).any():
                    stats.note(blank, batch, UNDATED_ROWS)
                    dated = np.where(blank, np.inf, dated)
                    events = replace(events, time=np.where(blank, UNDATED, events.time))
                np.minimum.at(self._first, events.item, dated)
            yield events

    def stats(self) -> LogStats:
        """Statistics of the rows read so far, with items in order of code."""
        ids = self.items.texts
        items = pl.DataFrame({"id": ids, "first": grown(self._first, len(ids), np.inf)[: len(ids)]})
        varying = set()
        for index, (header, attribute) in enumerate(self._attributes.items()):
            values = attribute.values(len(ids), self._layout.types[header])
            items = items.with_columns(values.alias(str(index)))
            varying |= {str(index)} if attribute.varies else set()
        if "created" in self.times:
            created = grown(self._created, len(ids), np.nan)[: len(ids)]
            items = items.with_columns(pl.Series("created", created, nan_to_null=True))
        return replace(self._stats, items=items, varying=varying, viewer_ids=self.viewers.texts)

    def _with_items(self) -> Iterator[tuple[Batch, Ints]]:
        """Encode each batch's items. Parsing, this and the rest each have a thread of their own."""
        integers = self._layout.integers - {*self._kept}
        if self._lean:  # a fingerprint is of text
            integers -= {self._headers.get("viewer")}
        for batch in ahead(self._table.batches(integers)):
            if self._layout.has_other_rows:
                blank = cells.ids(batch, self._headers["item"]).is_null()
                self._stats.note(blank.to_numpy(), batch, "with no item passed over")
                batch = batch.filter(~blank)
            ids = cells.ids_to_encode(batch, self._headers["item"], required=True)
            yield batch, self.items.encode(ids)

    def _encode(self, batch: Batch, item: Ints) -> Events:
        header = self._headers
        rating = position = round_ = weight = None
        names = cells.ids_to_encode(batch, header["viewer"]) if "viewer" in header else None
        if "rating" in header:
            rating = read_ratings(batch, header["rating"], self._layout.meaning, self._stats.bands)
        if "weight" in header:
            weight = cells.quantities(batch, header["weight"], are_sales=True)
            self._stats.note(np.isnan(weight), batch, "with no weight counted once")
            weight = np.nan_to_num(weight, nan=1.0)
        if "position" in header:
            position = cells.whole_numbers(batch, header["position"]).astype(np.float32)
        if "round" in header:
            round_ = self._rounds(batch, header["round"])
        action = self._actions(batch, rating)
        if "action" in header and (unvote := action == self._feedback.codes[UNVOTE.name]).any():
            anonymous = unvote if names is None else unvote & names.is_null().to_numpy()
            batch.refuse(anonymous, header["action"], ANONYMOUS_UNVOTE)
        time = self.times["time"].read(batch) if "time" in header else None
        viewer = None if names is None else self._viewers(batch, names, action)
        return Events(item, action, viewer, time, rating, position, round_, weight)

    def _weighed(self, events: Events, batch: Batch, trust: Trust) -> tuple[Events, Batch]:
        names = cells.ids(batch, self._headers["viewer"])
        weights = trust.at(rows := trust.rows(names))
        if names.count():
            self._stats.meet(np.bincount(rows + 1, minlength=len(trust.ids) + 1)[1:] > 0)
        if trust.scales:
            events = replace(events, trust=weights)
        if weights.all():
            return events, batch
        self._stats.note(weights == 0, batch, "by viewers of weight 0 left out")
        return events[weights > 0], batch.filter(pl.Series(weights > 0))

    def _viewers(self, batch: Batch, names: pl.Series, action: Ints) -> Ints | None:
        if not self._lean:
            return self.viewers.encode(names)
        if not (batch.is_ascii or names.dtype.is_integer()):
            foreign = names.filter(names.str.len_bytes() > names.str.len_chars())
            if (foreign != foreign.str.normalize("NFKC")).any():
                raise LookAlikeViewersError
        return fingerprinted(names) if has_rules(action, self._feedback) else None

    @staticmethod
    def _rounds(batch: Batch, header: str) -> Ints:
        if batch[header].dtype == pl.String or batch[header].dtype.is_integer():
            plain = batch[header].cast(pl.Int32, strict=False)
            if not plain.has_nulls():
                return plain.to_numpy()
        rounds = cells.whole_numbers(batch, header, signed=True)
        batch.refuse(~(np.abs(rounds) < 2**31), header, "is not a round's number. Correct it.")
        return rounds.astype(np.int32)

    def _actions(self, batch: Batch, rating: Floats | None) -> Ints:
        """Each row's action code, from an action column, 0/1 columns, a rating or nothing."""
        header, codes = self._headers, self._feedback.codes
        if "action" in header:
            action = self._named_actions(batch, header["action"])
        elif self._layout.flags:
            action = self._flagged_actions(batch)
        else:
            code = codes[BARE_ROW.name if rating is None else RATING.name]
            action = np.full(len(batch), code, np.uint8)
        unrated = (action == _BLANK) | (action == codes[RATING.name])
        if rating is not None:
            rated = ~np.isnan(rating)
            if "action" in header:
                batch.refuse(
                    rated & ~unrated,
                    header["rating"],
                    "is a rating on a row that has another action. Give each a row of its own, or "
                    f"skip a column, as in {Option('columns', '_=' + header['rating'])}.",
                )
            action[action == codes[RATING.name]] = _UNRATED
            action[rated] = codes[RATING.name]
            unrated = action == _BLANK
        if unrated.any():
            blamed = header.get("action") or header["rating"]
            batch.refuse(
                unrated, blamed, "gives no action or rating. Fill it in, or remove the row."
            )
        return action

    def _named_actions(self, batch: Batch, header: str) -> Ints:
        word = self._words.encode_few(cells.ids(batch, header))
        names, codes = [text.lower() for text in self._words.texts], self._feedback.codes
        known = [codes.get(name, _UNKNOWN) for name in names]
        action = np.array([*known, _BLANK], np.uint8).take(word)
        if unknown := sorted({*names} - codes.keys()):
            declared = self._layout.meaning.actions.items()
            grades = [f"{name}={grade}".removesuffix(".0") for name, grade in declared]
            grades += [
                f"{name[:60]}={self._likely_grade(name)}" for name in unknown[:_MOST_ADVISED]
            ]
            try:
                batch.refuse(
                    action == _UNKNOWN,
                    header,
                    "is not a known action. Those grades are guesses, so check each: above 0 "
                    "approves, 0 is shown only, below 0 disapproves, and ignore leaves it out.",
                )
            except InputError as error:
                raise error.advising(Option("actions", ",".join(grades))) from None
        return action

    def _likely_grade(self, action: str) -> str:
        if key(self._headers["action"]) != "votetypeid":
            return likely_grade(action)
        return likely_grade(VOTE_TYPES[action]) if action in VOTE_TYPES else IGNORE

    def _flagged_actions(self, batch: Batch) -> Ints:
        """Read actions from 0/1 columns: a row is one showing, at the highest grade set."""
        feedback, flags = self._feedback, self._layout.flags
        cure = "A log has a row for each showing; a table of counts has one row for each item."
        action = np.full(len(batch), feedback.codes["impression"], np.uint8)
        for name in sorted(flags, key=lambda name: feedback[name].grade):
            action[cells.flags(batch, flags[name], cure)] = feedback.codes[name]
        return action

    def _keep_attributes(self, batch: Batch, item: Ints) -> None:
        for header, attribute in self._attributes.items():
            # Of the columns that vary, only the title is kept.
            if not attribute.varies or self._layout.is_title(header):
                attribute.add(item, batch[header])
        if "created" in self.times:
            self._created = grown(self._created, int(item.max(initial=0)) + 1, np.nan)
            created = self.times["created"].read(batch)
            # Exports write 0 for a date that they lack.
            np.fmin.at(self._created, item, np.where(created == 0, np.nan, created))


def read_events(
    table: RowSource, layout: EventLayout, options: ReadOptions, also: Sequence[str] = ()
) -> MainTable:
    """Read every event into memory. Growing arrays need half the room of a concatenation.

    The columns in `also` are kept among the events' attributes, whatever they hold.
    """
    first_rows = table.sample.frame.head(2 * _MOST_GROUPS)
    kept = [*also] + [
        h
        for h in layout.others
        if not first_rows[h].dtype.is_nested() and first_rows[h].n_unique() <= _MOST_GROUPS
    ]
    log, columns = EventLog(table, layout, options, kept=kept), dict[str, GrowingArray]()
    for chunk in log:
        for name, column in chunk.columns().items():
            columns.setdefault(name, GrowingArray(column.dtype)).extend(column)
    events = Events(**{name: column.values for name, column in columns.items()})
    main = event_table(table, layout, log.stats(), events)
    if not (varying := [header for header in kept if header in {*main.varying, *also}]):
        return replace(main, events=replace(main.events, row=None))
    attributes = pl.concat(
        [part.select(varying) for part in log.kept_cells], how="vertical_relaxed"
    )
    return replace(main, event_attributes=attributes)


def event_table(
    table: RowSource, layout: EventLayout, stats: LogStats, events: Events
) -> MainTable:
    """Finish reading a log, given its statistics and whichever `events` are held in memory."""
    meaning, items = layout.meaning, stats.items
    actions = (meaning.feedback.actions[code].name for code in stats.actions)
    stats.bands.check(meaning)
    feedback = meaning.observed(actions, stats.ratings)
    for what, number in stats.noted.items():
        table.remarks[what] = f"{counted(number, 'row')} {what} (first: {stats.first_noted[what]})"
    summary = [counted(stats.rows, "row")]
    if np.isfinite(stats.last):
        first = float(items["first"].to_numpy().min())
        summary.append(f"from {format_instant(first)} to {format_instant(stats.last)}")
    names = [layout.roles.renamed.get(header, header) for header in layout.others]
    varying = [name for index, name in enumerate(names) if str(index) in stats.varying]
    # A title that was edited is still a title.
    if layout.title in varying:
        varying.remove(layout.title)
        table.remarks["title"] = f"the last {layout.title} of each item kept"
    if (created := layout.roles.taken.get("created")) in varying:
        table.remarks["created"] = f"the earliest {created} of each item kept"
    if told := [name for name in varying if name != created]:
        table.remarks["varying"] = (
            f"not taken to describe items, as they differ between an item's rows: {listed(told, 6)}"
        )
    others = pl.DataFrame(
        [items[str(i)].rename(name) for i, name in enumerate(names) if name not in varying]
    )
    facts = items.select("created") if "created" in items.columns else pl.DataFrame()
    attributes = typed_attributes(others, layout.decimal_comma)
    time = events.time if np.isfinite(stats.last) else None
    return MainTable(
        replace(events, time=time, rating=events.rating if feedback.scale else None),
        feedback,
        ProfileTable(items["id"], attributes, facts, layout.type_of("item")),
        describe(table, "an event log", layout.roles, summary, feedback.scale),
        stats=stats,
        viewer_ids=stats.viewer_ids,
        viewer_type=layout.type_of("viewer"),
        varying=frozenset(varying),
        columns=layout.roles.taken,
    )
