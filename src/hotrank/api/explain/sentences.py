"""The sentences of an explanation."""

import math
from collections.abc import Mapping, Sequence

from hotrank.api.explain.causes import AGE
from hotrank.api.explain.explanation import GroupRank, Movement, Need
from hotrank.api.explain.facts import NO_VOTES, ItemFacts, name_of, noun_of
from hotrank.methods.base import VOTES, Method
from hotrank.wording import counted, joined, ordinal, plain

_HOURS_IN = {"year": 8766.0, "month": 730.5, "day": 24.0, "hour": 1.0, "minute": 1 / 60}
_HOURS_IN["second"] = 1 / 3600
# What works against a lead is worth telling from this share of what makes it.
_WORTH_TELLING = 0.1
_RIVALS_NAMED = 3
_USUAL_SPANS = (24.0, 7 * 24.0, 30 * 24.0)
ONCE_EACH = "Each viewer counts once."


def span(hours: float) -> str:
    """
    >>> span(0.5), span(40), span(24 * 45)
    ('30 minutes', '40 hours', '45 days')
    """
    unit = next((name for name, size in _HOURS_IN.items() if hours >= 2 * size), "second")
    return counted(round(hours / _HOURS_IN[unit]), unit)


def response(item: ItemFacts, method: Method) -> str:
    has_age = method.hot and item.age is not None
    return f"with {item.response}" + (f" at {span(item.age or 0)} old" if has_age else "")


def standing(item: ItemFacts, place: str, response: str, *, is_behind_pins: bool) -> str:
    return f"{item.name} is {place}, {response}{'; only pins are above it' * is_behind_pins}."


def hidden(name: str) -> str:
    return f"{name} is hidden, so it is in no list, whatever votes it gets."


def unlisted(item: ItemFacts, place: str, response: str) -> list[str]:
    why = hidden(item.name) if item.is_hidden else f"{item.name} is left out of this list."
    return [why, f"If it were shown it would be {place}, {response}."]


def pinned(item: ItemFacts, rank: int, place: str, response: str) -> list[str]:
    return [
        f"{item.name} is pinned in {ordinal(rank)} place, so votes do not move it.",
        f"Without the pin it would be {place}, {response}.",
    ]


def in_group(group: str | None, column: str) -> str:
    if group is None:
        return f" among those with no {column}"
    is_word = sum(map(str.isalpha, group)) > 1 and group not in ("true", "false")
    return f" in {name_of(group, None)}" if is_word else f" in {column} {name_of(group, group)}"


def in_thread(parent: str) -> str:
    return f" among the replies to {parent}"


def other_groups(groups: Sequence[GroupRank], column: str, most: int = 5) -> str:
    places = [
        f"{ordinal(each.rank)} of {each.of:,}{in_group(each.group, column)}"
        + (f" (it was {ordinal(each.was)})" if each.was and each.was != each.rank else "")
        for each in sorted(groups, key=lambda each: each.rank)[:most]
    ]
    more = [f"in {counted(len(groups) - most, 'more list')}"] if len(groups) > most else []
    return f"It is also {joined([*places, *more])}."


def tie(rival: ItemFacts, rank: int, method: Method) -> str:
    rule = "to the newer item, then by id" if method.tie_break else "by id"
    return f"{rival.name}, in {ordinal(rank)}, has the same score, and ties go {rule}."


def comparison(
    item: ItemFacts,
    rival: ItemFacts,
    rank: int,
    edges: Mapping[str, float],
    spans: Sequence[float],
    *,
    is_ahead: bool,
) -> str:
    """Why a rival is ahead or behind. An edge above 0 favours the rival."""

    def clause(cause: str) -> str:
        is_for = edges[cause] > 0
        if cause == VOTES:
            if spans:
                return _lately(item, rival, spans, is_for=is_for)
            return _in_all(item, rival, is_for=is_for)
        if cause == AGE and item.age is not None and rival.age is not None:
            older_by = rival.age - item.age
            return f"is {span(abs(older_by))} {'older' if older_by > 0 else 'newer'}"
        return f"gains {'more' if is_for else 'less'} from {cause}"

    opening = f"{rival.name}, in {ordinal(rank)}, is {'ahead' if is_ahead else 'behind'}"
    sizes = {cause: edge if is_ahead else -edge for cause, edge in edges.items()}
    causes = sorted(sizes, key=sizes.__getitem__)
    if not causes or sizes[main := causes[-1]] <= 0:
        return f"{opening}, with {rival.response}."
    if -sizes[causes[0]] < _WORTH_TELLING * sizes[main]:
        return f"{opening} because it {clause(main)}."
    return f"{opening} because it {clause(main)}, although it {clause(causes[0])}."


def _in_all(item: ItemFacts, rival: ItemFacts, *, is_for: bool) -> str:
    """Votes can favour an item by their number, their share, or only by being fewer."""
    better, worse = (rival, item) if is_for else (item, rival)
    liked, rivalled = better.approvals_within(math.inf), worse.approvals_within(math.inf)
    if not liked and sum(better.counts.values()) < sum(worse.counts.values()):
        return f"has {'less' if is_for else 'more'} counting against it ({rival.response})"
    if liked and liked <= rivalled:
        return f"has been {'better' if is_for else 'less well'} received ({rival.response})"
    return f"has had a {'stronger' if is_for else 'weaker'} response ({rival.response})"


def _lately(item: ItemFacts, rival: ItemFacts, spans: Sequence[float], *, is_for: bool) -> str:
    """Under a method that favours recent votes, show a recent span in which the two differ."""
    for hours in (*spans, *(each for each in _USUAL_SPANS if each > spans[0]), math.inf):
        own, theirs = item.approvals_within(hours), rival.approvals_within(hours)
        if own != theirs and (theirs > own) == is_for:
            if hours == math.inf:
                return _in_all(item, rival, is_for=is_for)
            figures = f"{plain(theirs)} against {plain(own)} in the last {span(hours)}"
            return f"has had {'more' if is_for else 'fewer'} approvals lately ({figures})"
    how = "more" if is_for else "less"
    return f"gains {how} from its votes and how recent they are ({rival.response})"


def _votes(needs: Sequence[Need]) -> str:
    return " or ".join(
        f"{need.count:,} more {noun_of(need.action, need.count)}"
        + ("" if need.rating is None else f" of {need.rating:g}")
        for need in needs
    )


def _no_number(most: int) -> str:
    return f"Even {'a billion' if most == 10**9 else f'{most:,}'} more approvals"


def passing(lower: ItemFacts, higher: ItemFacts, needs: Sequence[Need], most: int) -> str:
    if needs:
        return f"To pass {higher.name}, {lower.name} needs {_votes(needs)}."
    return f"{_no_number(most)} would not take {lower.name} past {higher.name}."


def rising(up: Sequence[Need], into_top: Sequence[Need] | None, most: int) -> str:
    """`into_top` is None for an item that is there already."""
    if not up:
        return f"{_no_number(most)} would not move it up."
    opening = f"It needs {_votes(up)} to move up a place"
    if into_top is None:
        return f"{opening}."
    if not into_top:
        return f"{opening}, but {_no_number(most).lower()} would not take it into the top ten."
    if [need.count for need in up] == [need.count for need in into_top]:
        return f"{opening}, which would also take it into the top ten."
    is_alike = [need.action for need in into_top] == [up[0].action] and len(up) == 1
    if is_alike:
        return f"{opening}, or {into_top[0].count:,} to reach the top ten."
    return f"{opening}; to reach the top ten, {_votes(into_top)}."


def moved(change: Movement, rank: int, hours: float, response: str, method: Method) -> list[str]:
    """`response` is what the item has had in that time."""
    ago = f"{span(hours) if hours % 24 or hours == 24 else counted(round(hours / 24), 'day')} ago"
    if change.was is None:
        return [f"It was not in this list {ago}."]
    gain = change.was - rank
    how = f"has {'risen' if gain > 0 else 'dropped'} {counted(abs(gain), 'place')}"
    told = [f"It was {ordinal(change.was)} {ago}, and {how if gain else 'has not moved'}."]
    votes = f"its own votes ({response.replace(NO_VOTES, 'none')} since then)"
    subjects = {"votes": votes, "age": "its age", "rivals": "changes among its rivals"}
    if any(change.places.values()):
        parts = [
            f"{subjects[cause]} {_effect(places)}"
            for cause, places in sorted(change.places.items(), key=lambda part: -abs(part[1]))
            if places or cause != "age" or method.hot
        ]
        sentence = joined(parts)
        told.append(f"{sentence[0].upper()}{sentence[1:]}.")
    if change.passed:
        names = [
            f"{name_of(each.item, each.title)} (now {ordinal(each.rank)}, "
            + (f"was {ordinal(each.was)})" if each.was else "new)")
            for each in change.passed_by[:_RIVALS_NAMED]
        ]
        more = change.passed - len(names)
        told.append(f"It was passed by {joined(names + [counted(more, 'other')] * (more > 0))}.")
    return told


def _effect(places: int) -> str:
    if not places:
        return "made no difference"
    return f"{'won' if places > 0 else 'cost'} it {counted(abs(places), 'place')}"
