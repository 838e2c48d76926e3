"""`audit`: the viewers who seem to act in concert, and the ranks that they changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Unpack

import numpy as np
import polars as pl

from hotrank import catalog
from hotrank.api import inputs
from hotrank.api.inputs import Data
from hotrank.api.rank import rank
from hotrank.arrays import Floats, Ints
from hotrank.errors import InputError, Message, Option
from hotrank.gaming.rings import evidence, find_rings, viewers_in
from hotrank.gaming.votes import Finding, Votes
from hotrank.learn.features import as_text
from hotrank.log.events import ANONYMOUS, Events
from hotrank.log.log import Log, RawLog
from hotrank.log.settling import settle
from hotrank.log.threads import Threads
from hotrank.log.trust import trust_by_viewer, trusted
from hotrank.options import Instant, ReadOptions
from hotrank.reading.columns.layout import title_column
from hotrank.reading.columns.spellings import bare
from hotrank.results import Result, View
from hotrank.wording import counted, listed, percent, quoted, suggest

_MAKERS = "author owneruser owner poster submitter creator uploader seller vendor merchant user"
_AUTHORS = [
    *(maker + ending for maker in _MAKERS.split() for ending in ("id", "", "name", "personid")),
    *("createdby", "postedby", "submittedby", "by", "作者"),
]
_RINGS_SHOWN, _MOVES_SHOWN = 20, 10


class Move(NamedTuple):
    """An item's rank as it is, and with every ring discounted."""

    item: str
    title: str | None
    rank: int
    discounted: int


@dataclass(frozen=True)
class Ring:
    """Suspects who seem to act together, the `evidence` in words, and the ranks they changed."""

    number: int
    viewers: tuple[str, ...]
    weight: float
    evidence: tuple[str, ...]
    moves: tuple[Move, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Result):
    """A row of `viewer`, `weight`, `ring` and `reason` for each suspect. Give it as `trust`."""

    frame: pl.DataFrame
    rings: tuple[Ring, ...]
    summary: str
    # What the log did not allow to be checked, and why.
    unchecked: tuple[str, ...]
    notes: tuple[str, ...]

    def to_polars(self) -> pl.DataFrame:
        return self.frame

    def view(self) -> View:
        more = len(self.rings) - _RINGS_SHOWN
        last = [f"… and {counted(more, 'more ring')}."] * (more > 0) + [*self.unchecked]
        view = View(last, (), ()) if last else None
        for ring in reversed(self.rings[:_RINGS_SHOWN]):
            view = _ring_view(ring, view)
        return View([self.summary], (), (), then=view)


def _ring_view(ring: Ring, then: View | None) -> View:
    size, names = counted(len(ring.viewers), "suspect"), listed(ring.viewers, 8)
    above = [f"Ring {ring.number}: {size}, at weight {ring.weight:.3g}: {names}", *ring.evidence]
    if not ring.moves:
        return View([*above, "It changed the rank of none of those items."], (), (), then=then)
    titled = any(move.title for move in ring.moves)
    headers = ["rank", "once discounted", "item", *["title"] * titled]
    rows = [(m.rank, m.discounted, m.item, m.title)[: len(headers)] for m in ring.moves]
    more = len(rows) - _MOVES_SHOWN
    return View(
        above, headers, rows[:_MOVES_SHOWN], [f"… and {more:,} more"] * (more > 0), then=then
    )


def audit(
    data: Data,
    method: catalog.MethodLike | None = None,
    *,
    author: str | None = None,
    now: Instant | None = None,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Audit:
    """Find rings of suspects: lockstep voters, bursts of new accounts, and one author's devotees.

    Each is judged against the site's own traffic up to `now`. A ring's weights add up to one voter,
    and its `moves` are the ranks that it changed under `method`. `author` names the items' column
    of authors, if it is not found by its header.
    """
    named = catalog.method(method) if method else None
    log = inputs.read_for(data, named, reading)
    tallies, timing = inputs.tallies_at(log, now)
    chosen, _ = inputs.chosen(named, log)
    # Here an answer is still an item, with its own author and voters.
    raw = _with_viewers(log)
    events = settle(raw.events, raw.feedback).standing(tallies.now)
    votes = Votes(events, raw.feedback, raw.created, len(raw.viewers))
    authors = _authors(raw, author)
    codes = None if authors is None else authors.rank("dense").cast(int).fill_null(0).to_numpy() - 1
    found = find_rings(votes, codes)

    weights, ring_of = np.ones(len(raw.viewers) + 1), np.zeros(len(raw.viewers), int)
    for number, viewers in reversed(list(enumerate(map(viewers_in, found), 1))):
        weights[viewers], ring_of[viewers] = _weight(len(viewers)), number
    logs = (log, _discounted(log, weights)) if found else ()
    ranks = [rank(each, chosen, now=tallies.now, seed=seed).frame for each in logs]
    header = title_column(raw.items.attributes.columns)
    titles = None if header is None else as_text(raw.items.attributes[header])
    case = _Case(raw, votes, authors, titles, Threads.of(raw))
    rings = tuple(case.ring(number, each, ranks) for number, each in enumerate(found, 1))

    suspects = np.flatnonzero(ring_of)
    suspects = suspects[np.argsort(ring_of[suspects], kind="stable")]
    reasons = pl.Series([f"Suspect: {ring.evidence[0]}" for ring in rings], dtype=pl.String)
    frame = pl.DataFrame(
        {
            "viewer": raw.viewers.ids.gather(suspects),
            "weight": (weights * trust_by_viewer(events, len(raw.viewers)))[suspects],
            "ring": ring_of[suspects],
            "reason": reasons.gather(ring_of[suspects] - 1),
        }
    )
    voters = counted(int(np.count_nonzero(votes.by_viewer.sizes)), "voter")
    summary = f"No suspects among {voters}."
    if rings:
        summary = (
            f"{counted(len(frame), 'suspect')} in {counted(len(rings), 'ring')}, among {voters}. "
            f"Ranks are by {chosen}. A suspicion is no proof, and nothing was deleted."
        )
    unchecked = tuple(map(Message, _unchecked(raw, events, votes, authors)))
    return Audit(frame, rings, summary, unchecked, tuple(map(Message, (*log.notes, *timing))))


def _weight(suspects: int) -> float:
    """A ring counts as one voter. A lone suspect is discounted as if they were one of two."""
    return 1 / max(suspects, 2)


def _with_viewers(log: Log) -> RawLog:
    viewer = None if log.raw is None or log.is_counts else log.raw.events.viewer
    if log.raw is None or viewer is None or (viewer == ANONYMOUS).all():
        raise InputError(
            f"{log.source} does not say who voted, so it has no viewers to audit. Give a log with "
            f"a row for each vote; {Option('columns', 'viewer=NAME')} names the voters' column."
        )
    return log.raw


def _authors(raw: RawLog, name: str | None) -> pl.Series | None:
    columns = raw.items.attributes.columns
    if name is None:
        known = {bare(header): header for header in columns}
        header = next((known[each] for each in _AUTHORS if each in known), None)
    elif (header := raw.items.header(name)) is None:
        raise InputError(
            f"{Option('author')}: the items of {raw.source} have no attribute {name!r}. "
            f"{suggest(name, columns)}"
        )
    return None if header is None else as_text(raw.items.attributes[header])


def _discounted(log: Log, weights: Floats) -> Log:
    def weighed(events: Events) -> Events:
        return trusted(events, weights[events.viewer])

    answer_votes = log.answer_votes and weighed(log.answer_votes)
    return replace(log, events=weighed(log.events), answer_votes=answer_votes)


def _unchecked(
    raw: RawLog, events: Events, votes: Votes, authors: pl.Series | None
) -> Iterator[str]:
    if not votes.timed:
        yield (
            f"Bursts of new accounts were not looked for, since {raw.untimed}. Lockstep was judged "
            "by the items alone, which finds only rings that hardly skip one."
        )
    elif votes.by_day:
        yield "Timing within a day was not checked, since votes are dated by the day."
    if authors is None or not authors.count():
        yield (
            "Voters who back only one author were not looked for, since no item has an author. "
            f"Give a table of items with {Option('items')}, and name the column with "
            f"{Option('author')}."
        )
    if anonymous := int(np.count_nonzero(events.viewer == ANONYMOUS)):
        yield (
            f"Events that name no viewer were not checked: {anonymous:,} "
            f"({percent(anonymous, len(events))})."
        )


@dataclass(frozen=True, eq=False)
class _Case:
    """Turns findings, which are in codes, into rings in the user's own ids and titles."""

    raw: RawLog
    votes: Votes
    authors: pl.Series | None
    titles: pl.Series | None
    threads: Threads | None

    def ring(self, number: int, findings: Sequence[Finding], ranks: Sequence[pl.DataFrame]) -> Ring:
        viewers = self.raw.viewers.ids.gather(viewers_in(findings))
        strongest = {each.kind: each for each in reversed(findings)}.values()
        words = [
            evidence(each, self.votes, self._name, self._author)
            for each in findings
            if each in strongest
        ]
        items = np.concatenate([self.votes.side[each.votes] // 2 for each in findings])
        weight = _weight(len(viewers))
        return Ring(number, tuple(viewers), weight, tuple(words), self._moves(items, *ranks))

    def _moves(
        self, items: Ints, ranked: pl.DataFrame, discounted: pl.DataFrame
    ) -> tuple[Move, ...]:
        if self.threads:  # an answer is ranked with its question
            items = np.flatnonzero(self.threads.is_top)[self.threads.thread[items]]
        titles = None if self.titles is None else self.titles.gather(items)
        own = pl.DataFrame({"item": self.raw.items.ids.gather(items), "title": titles}).unique()
        for name, frame in (("rank", ranked), ("discounted", discounted)):
            own = own.join(frame.select("item", pl.col("rank").alias(name)), on="item")
        moved = own.filter(pl.col("rank") != pl.col("discounted"))
        return tuple(
            map(Move._make, moved.sort(pl.min_horizontal("rank", "discounted"), "rank").rows())
        )

    def _name(self, item: int) -> str:
        return quoted((self.titles is not None and self.titles[item]) or self.raw.items.ids[item])

    def _author(self, item: int) -> str:
        return "" if self.authors is None else quoted(self.authors[item])
