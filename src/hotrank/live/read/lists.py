"""The first page of a board, and the ranking of given candidates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hotrank.arrays import Ints
from hotrank.errors import InputError, Option
from hotrank.live.messages import DEFAULT_K, Entry, Page, RankQuery, TopQuery, id_text
from hotrank.live.read.pages import Cursor, later_page
from hotrank.live.state.board_state import BoardState
from hotrank.live.state.containers import NO_CODES, distinct
from hotrank.live.state.engine import Engine
from hotrank.live.state.order import Scored, top_k
from hotrank.live.state.shortlist import Leaders
from hotrank.live.state.tallies import LiveTallies
from hotrank.methods.explore import explore
from hotrank.reading.columns.layout import title_column

# `explore: true` means this share of the slots.
USUAL_EXPLORATION = 0.1
# Without candidates, exploration draws from a random sample of the board that is this large.
_EXPLORED_FROM = 10_000
# With up to this many groups, a capped list may be merged from each group's own leaders.
_FEW_GROUPS = 200


def top(engine: Engine, query: TopQuery) -> Page:
    if query.cursor is not None:
        cursor = Cursor.decode(query.cursor, query)
        found, following = later_page(engine, cursor, query.k)
    else:
        with engine.reading() as live:
            cursor = Cursor.start(engine.state, query)
            group, cap = engine.state.group_code(query.group), query.max_per_group
            if live:
                found = _best(engine, live, query.k + 1, group, cap)
        if not live:
            visible = engine.rescore(cursor.moment)
            found = top_k(visible.within(group).leaders, query.k + 1, cap)
        following = cursor.after(found, query.k, query.k) if len(found) > query.k else None
    entries = _entries(found, query.k, cursor.served)
    if query.titles:
        _add_titles(engine, entries, found.items[: query.k])
    return Page(cursor.moment.now, entries, following.encode() if following else None)


def _entries(found: Scored, count: int, served: int = 0) -> list[Entry]:
    ranks = range(served + 1, served + count + 1)
    return list(map(Entry, ranks, found.ids(), found.scores.score.tolist()))


def _add_titles(engine: Engine, entries: list[Entry], items: Ints) -> None:
    with engine.lock:
        facts = engine.state.items.facts
        if header := title_column(facts):
            for entry, title in zip(entries, facts[header].texts(items), strict=True):
                entry.title = title


def _best(
    engine: Engine,
    live: LiveTallies,
    count: int,
    group: int | None,
    cap: int | None,
    excluded: Ints | None = None,
) -> Scored:
    """The best `count` items from the shortlists, with at most `cap` from any one group."""
    leaders, groups = engine.leaders(live, group), len(engine.state.names["group"])
    if cap is None or groups > _FEW_GROUPS:
        return top_k(leaders, count, cap, excluded)
    found = top_k(lambda depth: leaders(min(depth, Leaders.NARROW // 2)), count, cap, excluded)
    if len(found) == count:
        return found
    # A few groups fill the head of the list, so merge each group's own best instead.
    parts = [NO_CODES]
    for each in range(groups) if group is None else [group]:
        most = min(cap, count) if each else count
        parts.append(top_k(engine.leaders(live, each), most, None, excluded).items)
    return live.score(distinct(*parts)).leaders(count)


def rank(engine: Engine, query: RankQuery) -> Page:
    state, cap = engine.state, query.max_per_group
    share = USUAL_EXPLORATION if query.explore is True else float(query.explore)
    excluded_ids = set(_ids(query.exclude, "exclude"))
    wanted = [id_ for id_ in _ids(query.candidates or (), "candidates") if id_ not in excluded_ids]
    count = query.k or (DEFAULT_K if query.candidates is None else max(len(wanted), 1))
    group_name = None if query.group is None else _ids([query.group], "group")[0]
    with engine.reading() as live:
        moment, group = state.moment, state.group_code(group_name)
        excluded, _ = _look_up(state, list(excluded_ids))
        items, unknown = _look_up(state, wanted)
        if live and query.candidates is None:
            items = _best(engine, live, count, group, cap, excluded).items
            if share:
                items = distinct(items, _random_items(state, group, excluded, query.seed))
        if live:
            shown = items[state.items.visible(items)]
            # Code 0 has no events and no attributes, and so stands in for each unknown id.
            scored = live.score(np.append(shown, np.zeros(len(unknown), np.intp)))
            codes = np.append(shown, -1 - np.arange(len(unknown)))
            scored = replace(scored, items=codes, id_of=engine.id_lookup(unknown))
    if not live:
        scored = engine.rescore(moment, query.viewer, unknown)
        if query.candidates is None:
            scored = scored[~np.isin(scored.items, excluded)]
        else:
            scored = scored[np.isin(scored.items, items) | (scored.items < 0)]
    scored = scored.within(group)
    found = top_k(scored.leaders, len(scored) if share else count, cap)
    if share:
        evidence = state.items.event_count.values[np.maximum(found.items, 0)]
        found = found[
            explore(evidence.astype(float), count, share, np.random.default_rng(query.seed))
        ]
    return Page(moment.now, _entries(found, count), None)


def _ids(given: Sequence[str | int], field: str) -> list[str]:
    try:
        return list(dict.fromkeys(id_text(each, "id") for each in given))
    except InputError as error:
        raise error.at(f"{Option(field)} has an entry that will not do") from None


def _look_up(state: BoardState, ids: list[str]) -> tuple[Ints, list[str]]:
    """Split ids into the codes of the items that the board has, and the ids that it lacks."""
    known = state.names["item"].codes
    codes = np.array([known.get(id_, 0) for id_ in ids], np.intp)
    exists = state.items.exist(codes)
    return codes[exists], [ids[row] for row in np.flatnonzero(~exists)]


def _random_items(state: BoardState, group: int | None, excluded: Ints, seed: int | None) -> Ints:
    eligible = state.items.visible(group=group)
    eligible[excluded] = False
    items = np.flatnonzero(eligible)
    return np.random.default_rng(seed).choice(items, min(len(items), _EXPLORED_FROM), replace=False)
