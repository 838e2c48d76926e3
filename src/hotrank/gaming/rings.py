"""Running the three tests, joining what they find into rings, and putting the evidence in words."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from hotrank.arrays import Ints
from hotrank.clock import DAY, HOUR, format_instant
from hotrank.gaming.authors import devotees
from hotrank.gaming.bursts import NEW_UNTIL, bursts
from hotrank.gaming.lockstep import lockstep
from hotrank.gaming.votes import Finding, Votes
from hotrank.log.approvals import distinct
from hotrank.metrics.lists import Lists
from hotrank.wording import counted, joined

# The chance, under each test's model of honest voting, that it names any ring in a whole log.
LEVEL = 0.001
_NAMED_ITEMS = 3


def find_rings(votes: Votes, author_of: Ints | None) -> list[list[Finding]]:
    """Each ring's findings, the strongest first. Findings that share most viewers are one ring."""
    if not len(votes):
        return []
    findings = [*lockstep(votes, LEVEL), *bursts(votes, LEVEL)]
    findings += [] if author_of is None else devotees(votes, author_of, LEVEL)
    rings: defaultdict[int, list[Finding]] = defaultdict(list)
    ring_of = np.full(len(votes.first_seen), -1)
    for number, finding in enumerate(sorted(findings, key=lambda each: -len(each.viewers))):
        known, shared = np.unique(ring_of[finding.viewers], return_counts=True)
        shared[known < 0] = 0
        ring = int(known[shared.argmax()]) if 2 * shared.max() >= len(finding.viewers) else number
        rings[ring].append(finding)
        ring_of[finding.viewers[ring_of[finding.viewers] < 0]] = ring
    ordered = (sorted(ring, key=lambda each: each.log_chance) for ring in rings.values())
    return sorted(ordered, key=lambda ring: ring[0].log_chance)


def viewers_in(findings: Iterable[Finding]) -> Ints:
    return distinct(np.concatenate([each.viewers for each in findings]))


def evidence(
    finding: Finding, votes: Votes, name: Callable[[int], str], author: Callable[[int], str]
) -> str:
    """What was seen, and what would have been usual. Each callable takes an item's code."""
    cast = finding.votes[np.lexsort((finding.votes, votes.side[finding.votes]))]
    runs, time, size = Lists.of_runs(votes.side[cast]), votes.time[cast], len(finding.viewers)
    sides = votes.side[cast[runs.starts]]
    items = distinct(sides // 2).tolist()
    more = [f"{len(items) - _NAMED_ITEMS:,} more"] if len(items) > _NAMED_ITEMS else []
    names = joined([*map(name, items[:_NAMED_ITEMS]), *more])
    way = "against" if (sides % 2).all() else "the same way on" if (sides % 2).any() else "for"
    span = _span(float(np.median(time[runs.bounds[1:] - 1] - time[runs.starts])), votes)
    match finding.kind:
        case "lockstep":
            seen = (
                f"{size:,} accounts voted {way} the same {len(items):,} items ({names}), casting "
                f"{len(cast):,} of a possible {size * len(sides):,} votes"
            ) + (f", typically within {span} on each" if votes.timed else "")
        case "burst":
            oldest = float((time - votes.first_seen[votes.viewer[cast]]).max())
            newness = f"none more than {_span(oldest, votes)} after it was first seen"
            if oldest > DAY and votes.earlier[cast].max() < max(NEW_UNTIL):
                newness = f"none with more than {counted(votes.earlier[cast].max(), 'vote')} before"
            days = (time[0] - votes.created[items[0]]) // DAY
            age = f"when the item was {days:,.0f} days old"
            if votes.is_undated(sides[:1])[0]:
                age = f"{days:,.0f} days after the item's first vote"
            seen = (
                f"{size:,} new accounts voted {way} {names} within {span} from "
                f"{format_instant(time[0])}, {newness}"
            ) + (f", {age}" if days >= 2 else "")
        case "author":
            approvals = np.count_nonzero(votes.side[votes.by_viewer.of(finding.viewers)] % 2 == 0)
            seen = (
                f"{counted(size, 'account')} gave {len(cast):,} of {approvals:,} approvals to one "
                f"author, {author(items[0])}"
            )
    usual = "less than one" if finding.expected < 1 else f"about {finding.expected:,.0f}"
    return (
        f"{seen}. The site's traffic would explain {usual} of those votes; the chance of such a "
        f"case anywhere in the log is {_odds(finding.log_chance)}."
    )


def _span(seconds: float, votes: Votes) -> str:
    """A length of time, rounded up. Between dates alone, it counts the days at both ends."""
    seconds += DAY * votes.by_day
    unit, length = next(
        (each for each in (("day", DAY), ("hour", HOUR)) if seconds >= 2 * each[1]), ("minute", 60)
    )
    return "1 day" if seconds == DAY else counted(max(math.ceil(seconds / length), 1), unit)


def _odds(log_chance: float) -> str:
    bounds = (("a billion", 1e-9), ("a million", 1e-6))
    many = next((word for word, chance in bounds if log_chance < math.log(chance)), "a thousand")
    return f"under one in {many}"
