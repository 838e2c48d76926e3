"""Event logs: a row per event, read in chunks of bounded size."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from hotrank.arrays import Floats, Ints
from hotrank.data import cells
from hotrank.data.actions import outside_scale, parse_scale
from hotrank.data.batch import Batch, Table, ahead, counted, listed
from hotrank.data.codes import Codebook
from hotrank.data.columns import Roles, plural
from hotrank.data.counts import action_columns, exceeds_one
from hotrank.data.events import ANONYMOUS, Events
from hotrank.data.feedback import BARE_ROW, RATING, UNVOTE, Feedback
from hotrank.data.options import ReadOptions
from hotrank.data.profiles import Profiles, typed_attributes
from hotrank.data.resolve import ANONYMOUS_UNVOTE
from hotrank.data.times import TimeColumn
from hotrank.errors import InputError

_BLANK, _UNKNOWN = 254, 255


class EventLog:
    """Iterates over a table as checked `Events`, not yet resolved, with NaN for a blank time.

    Their codes index `items.texts` and `viewers.texts`, which grow as ids are met.
    """

    def __init__(
        self, table: Table, roles: Roles, feedback: Feedback, options: ReadOptions
    ) -> None:
        self.items, self.viewers = Codebook(), Codebook()
        self.rows = 0
        self.first_untimed: str | None = None
        self._table, self._roles, self._feedback = table, roles, feedback
        self._ends = parse_scale(options.get("scale"))
        self._words = Codebook()
        self._lifted: list[pl.DataFrame] = []
        sample = table.sample
        for role in ("viewer", "action", "rating", "time", "position", "round"):
            roles.take(role)
        self._flags = {} if "action" in roles.taken else action_columns(roles, feedback, sample)
        for action, header in list(self._flags.items()):
            # `views` that run above 1 are the item's total, and not this row's flag.
            if roles.keys[header] == plural(action) and exceeds_one(sample, header):
                del self._flags[action]
            else:
                roles.take(action, [roles.keys[header]])
        self._others = [h for h in roles.keys if sample[h].count() or not h.startswith("_")]
        roles.take("created")
        self._times = {
            role: TimeColumn(table, roles.taken[role], options.get("date_order"))
            for role in ("time", "created")
            if role in roles.taken
        }
        self._check_feedback()

    def _check_feedback(self) -> None:
        left_over = [header for header in self._others if header in self._roles.keys]
        if left_over and not (self._flags or self._roles.taken.keys() & {"action", "rating"}):
            first = left_over[0]
            raise InputError(
                f"{self._table.name} has no action, rating or counts, and these columns were not "
                f"understood: {listed(left_over)}. Give one its role, as in "
                f"--columns rating={first} (or action=, ups=), or skip each with --columns "
                f"_={first} to count every row as one approval."
            )

    def __iter__(self) -> Iterator[Events]:
        codes = self._feedback.codes
        ignored: Counter[str] = Counter()
        for batch, item in ahead(self._with_items()):
            self.rows += len(batch)
            events = self._encode(batch, item)
            self._lift(batch, events.item)
            for name in sorted(self._feedback.ignored):
                if (rows := events.action == codes[name]).any():
                    ignored[name] += int(rows.sum())
                    events, batch = events[~rows], batch.filter(pl.Series(~rows))
            if events.time is not None and not self.first_untimed and np.isnan(events.time).any():
                self.first_untimed = batch.where(int(np.isnan(events.time).argmax()))
            yield events
        for name, number in ignored.items():
            self._table.remarks[f"ignored {name}"] = f"{counted(number, f'{name} row')} ignored"

    def _with_items(self) -> Iterator[tuple[Batch, Ints]]:
        """About half of the work: parsing, and the column that is dearest to encode."""
        for batch in self._table.batches():
            yield batch, self.items.encode(cells.required_ids(batch, self._roles.taken["item"]))

    def _encode(self, batch: Batch, item: Ints) -> Events:
        header = self._roles.taken
        viewer = rating = position = round_ = None
        if "viewer" in header:
            viewer = self.viewers.encode(cells.ids(batch, header["viewer"]))
        if "rating" in header:
            rating = cells.numbers(batch, header["rating"])
            outside, complaint = outside_scale(rating, self._ends)
            batch.refuse(outside, header["rating"], complaint)
        if "position" in header:
            position = cells.whole_numbers(batch, header["position"]).astype(np.float32)
        if "round" in header:
            round_ = self._rounds(batch, header["round"])
        action = self._actions(batch, rating)
        if "action" in header and (unvote := action == self._feedback.codes[UNVOTE.name]).any():
            anonymous = unvote if viewer is None else unvote & (viewer == ANONYMOUS)
            batch.refuse(anonymous, header["action"], ANONYMOUS_UNVOTE)
        time = self._times["time"].read(batch) if "time" in header else None
        return Events(item, action, viewer, time, rating, position, round_)

    @staticmethod
    def _rounds(batch: Batch, header: str) -> Ints:
        if batch[header].dtype == pl.String:
            plain = batch[header].cast(pl.Int32, strict=False)
            if not plain.has_nulls():
                return plain.to_numpy()
        rounds = cells.whole_numbers(batch, header, signed=True)
        batch.refuse(~(np.abs(rounds) < 2**31), header, "is not a round's number. Correct it.")
        return rounds.astype(np.int32)

    def _actions(self, batch: Batch, rating: Floats | None) -> Ints:
        header, codes = self._roles.taken, self._feedback.codes
        if "action" in header:
            action = self._named_actions(batch, header["action"])
        elif self._flags:
            action = self._flagged_actions(batch)
        else:
            action = np.full(
                len(batch), codes[BARE_ROW.name] if rating is None else _BLANK, np.uint8
            )
        unrated = (action == _BLANK) | (action == codes[RATING.name])
        if rating is not None:
            rated = ~np.isnan(rating)
            if "action" in header:
                batch.refuse(
                    rated & ~unrated,
                    header["rating"],
                    "is a rating on a row that has another action. Give each a row of its own, or "
                    f"skip a column, as in --columns _={header['rating']}.",
                )
            action[rated] = codes[RATING.name]
            unrated &= ~rated
        if unrated.any():
            blamed = header.get("action") or header["rating"]
            batch.refuse(
                unrated, blamed, "gives no action or rating. Fill it in, or remove the row."
            )
        return action

    def _named_actions(self, batch: Batch, header: str) -> Ints:
        word = self._words.encode(cells.ids(batch, header))
        names = self._words.texts.str.to_lowercase()
        known = names.replace_strict(
            dict(self._feedback.codes), default=_UNKNOWN, return_dtype=pl.UInt8
        )
        action = np.append(known.to_numpy(), np.uint8(_BLANK))[word]
        if len(unknown := names.filter(known == _UNKNOWN).unique().sort()):
            example = ",".join(
                f"{name[:60]}={-1 if name[0] == '-' else 1}" for name in unknown[:10]
            )
            batch.refuse(
                action == _UNKNOWN,
                header,
                f"is not a known action (unknown here: {listed(unknown.to_list(), 10)}). Give each "
                "a grade (above 0 approves, 0 is shown only, below 0 disapproves) or ignore, as in "
                f"--actions {example}.",
            )
        return action

    def _flagged_actions(self, batch: Batch) -> Ints:
        """Each row is one showing, at the highest grade that is set."""
        codes, actions = self._feedback.codes, self._feedback.actions
        action = np.full(len(batch), codes["impression"], np.uint8)
        for name in sorted(self._flags, key=lambda name: actions[codes[name]].grade):
            header = self._flags[name]
            flag = cells.truth(batch, header)
            batch.refuse(
                ~flag.is_in([0.0, 1.0]).fill_null(False) & batch[header].is_not_null(),
                header,
                "is not 0 or 1. A log has a row for each showing; a table of counts has one row "
                "for each item.",
            )
            action[flag.to_numpy() == 1] = codes[name]
        return action

    def _lift(self, batch: Batch, item: Ints) -> None:
        """Keep each item's first value in the other columns, under their positions."""
        if not self._others:
            return
        columns = {str(index): batch[header] for index, header in enumerate(self._others)}
        if "created" in self._times:
            columns["created"] = pl.Series(self._times["created"].read(batch), nan_to_null=True)
        rows = pl.concat(
            [*self._lifted, pl.DataFrame({"item": item, **columns})], how="vertical_relaxed"
        )
        self._lifted = [rows.group_by("item").agg(pl.all().first(ignore_nulls=True))]

    def lifted(self) -> Profiles:
        """What the rows read so far say of their items."""
        if not self._lifted:
            return Profiles(pl.Series(dtype=pl.String), pl.DataFrame())
        (rows,) = self._lifted
        names = (self._roles.renamed.get(header, header) for header in self._others)
        others = pl.DataFrame([rows[str(index)].rename(name) for index, name in enumerate(names)])
        facts = rows.select("created") if "created" in self._times else pl.DataFrame()
        ids = self.items.texts.gather(rows["item"])
        return Profiles(ids, typed_attributes(others, self._table.sample.decimal_comma), facts)
