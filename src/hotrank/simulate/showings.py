"""Whom a simulated dating site shows to its viewers, and what the viewers do about it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hotrank.arrays import Floats, Ints
from hotrank.simulate.draws import places, starts
from hotrank.simulate.members import Members

ACTIONS = pl.Series(["rec", "click", "msg"])
ROUND_SIZE = 10

# Log-odds lost for each unmet wish. A candidate's wishes are on the profile page, so they weigh
# more on writing than on clicking.
CLICK_PER_OWN_WISH = 0.2
CLICK_PER_THEIR_WISH = 0.06
MESSAGE_PER_WISH = 0.15
MESSAGE_PER_APPEAL = 0.3
TASTE_SPREAD = 0.5
REPEAT_FATIGUE = 0.5
# The published scores leave room for few viewers with no click at all, yet for many with just one
# or two: the mark of a log sampled mostly from members who had clicked.
SAMPLED_FOR_A_CLICK = 0.95


@dataclass(frozen=True)
class ShownPairs:
    """Distinct pairs of members, grouped by viewer, and how many times each was shown."""

    viewer: Ints
    candidate: Ints
    times: Ints


class Recommender:
    """Shows viewers the opposite sex, each candidate in proportion to their exposure."""

    def __init__(self, rng: np.random.Generator, members: Members, candidates: Ints) -> None:
        self._rng = rng
        self._male = members.male
        # Women, then men, each from the most exposed down.
        order = np.lexsort((-members.exposure[candidates], members.male[candidates]))
        self._queue = candidates[order]
        self._sizes = np.bincount(members.male[candidates])
        by_sex = np.split(members.exposure[self._queue], self._sizes[:1])
        self._bounds = np.concatenate(
            [sex + np.cumsum(exposure) / exposure.sum() for sex, exposure in enumerate(by_sex)]
        )
        self._unshown = np.ones(len(candidates), dtype=np.bool_)

    @property
    def smaller_pool(self) -> int:
        """How many candidates the scarcer sex has."""
        return int(self._sizes.min())

    def show(self, viewers: Ints, lengths: Ints, showings: int, *, last: bool) -> ShownPairs:
        """Lists of these lengths, with enough repeats to make `showings` in all.

        The `last` lists make room for every candidate who is still waiting to be shown.
        """
        viewer = np.repeat(viewers, lengths)
        slots = self._draw_slots(viewer, lengths)
        self._unshown[slots] = False
        if last:
            self._admit_unshown(viewer, slots)
        # Repeats fall unevenly, as the site keeps returning to some pairs.
        stickiness = self._rng.exponential(size=len(viewer))
        repeats = self._rng.multinomial(showings - len(viewer), stickiness / stickiness.sum())
        return ShownPairs(viewer, self._queue[slots], 1 + repeats)

    def _draw_slots(self, viewer: Ints, lengths: Ints) -> Ints:
        """Places in the queue, distinct for each viewer.

        A list of n takes one draw from each n-th of all exposure, so its draws ascend. One that
        lands on a candidate already taken moves on to the next, which a running maximum finds.
        """
        place, length = places(lengths), np.repeat(lengths, lengths)
        sought = (~self._male[viewer]).astype(np.int64)
        quantile = sought + (place + self._rng.random(len(viewer))) / length
        first, end = starts(self._sizes)[sought], np.cumsum(self._sizes)[sought]
        skipped = (np.searchsorted(self._bounds, quantile) - place).clip(first, end - length)
        apart = viewer * len(self._queue)
        return np.asarray(np.maximum.accumulate(skipped + apart) - apart + place, dtype=np.int64)

    def _admit_unshown(self, viewer: Ints, slots: Ints) -> None:
        """Give each unshown candidate a showing that someone of the same sex can spare."""
        spare = self._rng.permutation(np.flatnonzero(~pl.Series(slots).is_first_distinct()))
        for male in (False, True):
            waiting = np.flatnonzero(self._unshown & (self._male[self._queue] == male))
            given = spare[self._male[viewer[spare]] != male][: len(waiting)]
            slots[given] = waiting[: len(given)]


def react(
    rng: np.random.Generator, members: Members, pairs: ShownPairs, clicks: int, messages: int
) -> pl.DataFrame:
    """The log of these showings, with exactly so many clicks and messages.

    Taking the highest log-odds after logistic noise is a logistic model whose intercept is
    whatever gives the wanted total.
    """
    pair = np.repeat(np.arange(len(pairs.times)), pairs.times)
    viewer, candidate = pairs.viewer[pair], pairs.candidate[pair]
    lengths = np.unique_counts(viewer).counts
    round_number = _deal_rounds(lengths, pairs.times[pair])

    urge = _click_odds(rng, members, pairs)[pair] + rng.logistic(size=len(pair))
    urge -= REPEAT_FATIGUE * np.log1p(places(pairs.times))
    strongest = np.maximum.reduceat(urge, starts(lengths))
    sampled = rng.random(len(lengths)) < SAMPLED_FOR_A_CLICK
    urge[urge == np.repeat(np.where(sampled, strongest, np.inf), lengths)] = np.inf
    clicked = _highest(urge, clicks)
    resolve = _message_odds(members, viewer[clicked], candidate[clicked])
    written = clicked[_highest(resolve + rng.logistic(size=clicks), messages)]

    rows = np.ones(len(pair), dtype=np.int64)
    rows[clicked], rows[written] = 2, 3
    # Shuffled within each round, so that the order of rows gives nothing away.
    order = np.argsort(np.repeat(starts(lengths), lengths) + round_number + rng.random(len(pair)))
    showing = np.repeat(order, rows[order])
    return pl.DataFrame(
        {
            "USER_ID_A": members.profiles["uid"][viewer[showing]],
            "USER_ID_B": members.profiles["uid"][candidate[showing]],
            "ROUND": 1 + round_number[showing],
            "ACTION": ACTIONS.gather(places(rows[order])),
        }
    )


def _deal_rounds(lengths: Ints, times: Ints) -> Ints:
    """Deal each viewer's showings into rounds like cards, so that no round repeats a candidate."""
    most_repeated = np.maximum.reduceat(times, starts(lengths))
    rounds: Ints = np.maximum(-(-lengths // ROUND_SIZE), most_repeated)
    return places(lengths) % np.repeat(rounds, lengths)


def _click_odds(rng: np.random.Generator, members: Members, pairs: ShownPairs) -> Floats:
    return (
        members.keenness[pairs.viewer]
        + members.appeal[pairs.candidate]
        - CLICK_PER_OWN_WISH * members.unmet_wishes(pairs.viewer, pairs.candidate)
        - CLICK_PER_THEIR_WISH * members.unmet_wishes(pairs.candidate, pairs.viewer)
        + rng.normal(0, TASTE_SPREAD, len(pairs.viewer))
    )


def _message_odds(members: Members, viewer: Ints, candidate: Ints) -> Floats:
    unmet = members.unmet_wishes(viewer, candidate) + members.unmet_wishes(candidate, viewer)
    appeal = members.appeal[candidate]
    return members.boldness[viewer] + MESSAGE_PER_APPEAL * appeal - MESSAGE_PER_WISH * unmet


def _highest(values: Floats, count: int) -> Ints:
    """The indices of the `count` highest values, ascending."""
    return np.sort(np.argpartition(-values, count - 1)[:count])
