"""Ranking items, for everyone or within groups."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import polars as pl

from hotrank import catalog
from hotrank.api import inputs
from hotrank.api.inputs import Data, Names
from hotrank.arrays import Floats, Ints
from hotrank.engines.opening import OnSpark, for_ranking
from hotrank.export import save_table
from hotrank.files import FilePath
from hotrank.log.log import Log
from hotrank.methods.base import Method, Scores, Task
from hotrank.methods.formula import EVENT_COUNT
from hotrank.metrics.lists import Lists
from hotrank.reading.columns.roles import key
from hotrank.reading.options import Instant, ReadOptions
from hotrank.table import text_table
from hotrank.tally.tallies import Tallies

TITLES = ("title", "name")
_TITLE = re.compile("(item|product|post|movie|book)(name|title)|(商品)?(名称|标题)")
_SHOWN_IN_REPR = 20


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Rows of `rank`, `item` and `score`, best first, after `viewer` in recommendations.

    Iterating gives each row as a dict; `frame` is the same as a Polars table.
    """

    frame: pl.DataFrame
    method: Method
    now: float
    notes: tuple[str, ...] = ()
    # Each row's title, for people to read; it is in `frame` only if it was kept.
    titles: pl.Series | None = None

    def __len__(self) -> int:
        return self.frame.height

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self.frame.iter_rows(named=True)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.frame.row(index, named=True)

    @property
    def items(self) -> list[str]:
        return self.frame["item"].to_list()

    def save(self, path: FilePath) -> None:
        """Write the rows as CSV, TSV, JSON, JSON Lines, Parquet or xlsx, by the extension."""
        save_table(self.frame, path)

    def table(self, rows: int | None = None) -> str:
        frame = self.frame
        if self.titles is not None and self.titles.name not in frame.columns:
            frame = frame.with_columns(self.titles)
        return text_table(frame.columns, frame.slice(0, rows).iter_rows())

    def __repr__(self) -> str:
        more = len(self) - _SHOWN_IN_REPR
        return self.table(_SHOWN_IN_REPR) + (f"\n… and {more:,} more" if more > 0 else "")


def rank(
    data: Data | OnSpark,
    method: catalog.MethodLike | None = None,
    *,
    top: int | None = None,
    now: Instant | None = None,
    by: str | None = None,
    min_votes: int = 0,
    keep: Names = (),
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Ranking:
    """Rank every item, or the `top` few, as of `now`.

    `by` ranks within each value of an attribute, `min_votes` leaves out items with fewer events,
    and `keep` carries attributes along ("all" for every one). Without a `method`, one that suits
    the data is chosen, and `notes` says which.

    Under a formula, `data` is streamed and need not fit in memory. It may be a Spark DataFrame.
    """
    named = catalog.method(method) if method else None
    reading = inputs.reading_for(data, [named], reading)
    with for_ranking(data, named, inputs.instant(now, "--now"), reading) as log:
        tallies, notes = inputs.tallies_at(log, now)
        return rank_tallies(
            tallies, named, top=top, by=by, min_votes=min_votes, keep=keep, seed=seed, notes=notes
        )


def rank_tallies(
    tallies: Tallies,
    method: Method | None,
    *,
    top: int | None = None,
    by: str | None = None,
    min_votes: int = 0,
    keep: Names = (),
    seed: int = 0,
    notes: list[str] | None = None,
) -> Ranking:
    """`rank`, from tallies however they were gathered."""
    log = tallies.log
    inputs.at_least(1, top, "--top")
    inputs.at_least(0, min_votes, "--min-votes")
    method, method_notes = inputs.chosen(method, log)
    method = fit_if_needed(method, tallies, seed)
    scores = method.scores(tallies)
    rows = np.arange(len(tallies))
    if min_votes:
        rows = rows[EVENT_COUNT.scores(tallies).score >= min_votes]
        method_notes.append(f"Items left out by --min-votes: {len(tallies) - len(rows):,}.")
    group = None if by is None else inputs.header(log, by, "--by")
    lists = Lists.single(len(rows))
    if group is not None:
        groups = log.items.attributes[group].gather(tallies.items[rows]).rank("dense")
        codes = groups.fill_null(len(rows) + 1).to_numpy()
        order = np.argsort(codes, kind="stable")
        rows, lists = rows[order], Lists.of_runs(codes[order])
    best = lists.top(scores.key[rows], top or len(rows), newer_first(method, tallies, rows))
    places = Lists.of_runs(lists.owners(np.sort(best))).places
    items = tallies.items[rows[best]]
    kept = [*filter(None, [group]), *kept_headers(log, keep)]
    return Ranking(
        ranked_frame(log, items, places, scores[rows[best]], kept),
        method,
        tallies.now,
        (*log.notes, *(notes or ()), *method_notes),
        titles_of(log, items),
    )


def fit_if_needed(method: Method, tallies: Tallies, seed: int = 0) -> Method:
    """A method that can score. A learner named without a ranker file learns from the data now."""
    task = Task(goal=method.goal, seed=seed)
    return method.fit(Tallies(tallies.log, tallies.now), task)


def newer_first(method: Method, tallies: Tallies, rows: Ints) -> Floats | None:
    """What breaks ties before the id does."""
    return tallies.created[rows] if method.hot else None


def kept_headers(log: Log, keep: Names) -> list[str]:
    wanted = inputs.names(keep) or ()
    if wanted == ("all",):
        return log.items.attributes.columns
    return [inputs.header(log, name, "--keep") for name in wanted]


def ranked_frame(
    log: Log, items: Ints, places: Ints, scores: Scores, kept: list[str]
) -> pl.DataFrame:
    columns = {
        "rank": pl.Series(places + 1, dtype=pl.Int64),
        "item": log.items.ids.gather(items),
        "score": pl.Series(scores.score, dtype=pl.Float64),
    }
    for header in dict.fromkeys(kept):
        # An attribute never takes the place of the ranking's own columns, in any letter case.
        name = header
        while name.lower() in {"viewer", *map(str.lower, columns)}:
            name = f"original_{name}"
        columns[name] = log.items.attributes[header].gather(items)
    return pl.DataFrame(columns)


def titles_of(log: Log, items: Ints) -> pl.Series | None:
    likely = (header for header in log.items.attributes.columns if _TITLE.fullmatch(key(header)))
    header = next(filter(None, [*map(log.items.header, TITLES), *likely]), None)
    return None if header is None else log.items.attributes[header].gather(items)
