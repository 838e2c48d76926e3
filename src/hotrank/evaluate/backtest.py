"""Backtesting: rank at past instants, and score each ranking by the votes that came next."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hotrank.arrays import Floats, Ints
from hotrank.clock import HOUR, format_duration, format_instant, just_before
from hotrank.errors import InputError, Message, Option
from hotrank.evaluate.comparison import DEPTHS, HEADLINE, Comparison, Outcome, rank_methods
from hotrank.evaluate.cuts import FutureVotes, Schedule
from hotrank.evaluate.gaming import Attack, Costs, typical
from hotrank.log.log import Log
from hotrank.methods.base import Method, Task
from hotrank.metrics.lists import Lists
from hotrank.metrics.ndcg import NdcgScorer
from hotrank.progress import track
from hotrank.tally.replay import Replay
from hotrank.tally.tallies import Tallies

# A hit is among this share of the items born during the test, by the votes that they gained.
HIT_SHARE = 0.05
AGE_BANDS = {"under 6h": 6, "6-24h": 24, "1-3d": 72, "3-7d": 168, "7-30d": 720, "older": np.inf}

_SHAPED = (
    "The log was shaped by the ranking that the site ran at the time: what it showed got the "
    "votes, which favours methods that resemble it."
)
_SPLITS_DAYS = Message(
    "This flatters: votes are dated by the day, so a list made within a day sees all its votes. "
    f"Give {Option('start')} and {Option('every')} in whole days."
)


@dataclass(frozen=True, eq=False)
class Cut:
    """One instant of a backtest: the tallies just before it, and the votes gained after it."""

    time: float
    tallies: Tallies
    gainers: Ints
    gains: Floats

    def candidates_gains(self) -> tuple[Ints, Floats]:
        """The rows of `tallies` that went on to gain votes, and how many."""
        items = self.tallies.items
        places = np.searchsorted(items, self.gainers)
        seen = places < len(items)
        seen[seen] = items[places[seen]] == self.gainers[seen]
        return places[seen], self.gains[seen]


def replay_cuts(log: Log, plan: Schedule, target: tuple[str, ...]) -> Iterable[Cut]:
    """The plan's cuts, each worked out when its turn comes. A bad target is refused at once."""
    replay = Replay(log)
    future = FutureVotes(replay, target)
    return (
        Cut(time, replay.at(just_before(time)), *future.gains(time, plan.horizon))
        for time in plan.cuts.tolist()
    )


def backtest_methods(
    methods: Sequence[Method],
    fitted: Sequence[Method],
    cuts: Iterable[Cut],
    plan: Schedule,
    task: Task,
    created: Floats,
    baseline: Method | None = None,
    attacks: int = 5,
) -> Comparison:
    """Score each fitted method at every cut that has a gain, and try to game it at a few."""
    by_cut: list[list[Floats]] = [[] for _ in methods]
    tops: list[list[Ints]] = [[] for _ in methods]
    times, gained, foreseeable = [], np.zeros(len(created)), 0.0
    costs: list[list[Costs]] = [[] for _ in methods]
    attacked = plan.cuts[np.linspace(0, len(plan.cuts) - 1, attacks).astype(int)]
    for cut in track(cuts, "Backtesting", len(plan.cuts)):
        if cut.time in attacked:
            attack = Attack(cut.tallies)
            for own, method in zip(costs, fitted, strict=True):
                if not method.needs_events or cut.time == attacked[-1]:
                    own.append(attack.costs(method))
        gained[cut.gainers] += cut.gains
        places, gains = cut.candidates_gains()
        if not len(places):
            continue
        times.append(cut.time)
        foreseeable += float(gains.sum())
        scorer = NdcgScorer(Lists.single(len(cut.tallies)), places, gains, DEPTHS)
        for index, method in enumerate(fitted):
            scores = method.ranked(cut.tallies)
            by_cut[index].append(scorer(scores.key))
            tops[index].append(cut.tallies.items[scores.top(HEADLINE)])
    if not times:
        raise InputError(
            "At no cut did an item that already existed go on to gain votes. Give a longer "
            f"{Option('horizon')}, or another {Option('start')} or {Option('target')}."
        )
    hits = _hits(gained, created, times[0])
    outcomes = []
    for method, final, ndcg, top, cost in zip(methods, fitted, by_cut, tops, costs, strict=True):
        measures, ages = _describe_tops(top, times, created, hits)
        measures |= typical(cost)
        outcomes.append(Outcome(method, final, np.concatenate(ndcg), measures, ages))
    unseen = 1 - foreseeable / float(gained.sum())
    return Comparison(
        rank_methods(outcomes, plan.estimate, baseline),
        f"{len(plan.cuts):,} cuts, every {format_duration(plan.every)} from "
        f"{format_instant(plan.cuts[0])}, each scored on the next {format_duration(plan.horizon)} "
        f"of votes. {unseen:.1%} of the votes fell on items that the cut had not yet seen. "
        f"Cuts left out because no approval followed: {len(plan.cuts) - len(times):,}.",
        (_SHAPED, _SPLITS_DAYS) if plan.splits_days else (_SHAPED,),
        {"cuts": len(times), "left_out": len(plan.cuts) - len(times), "unseen_share": unseen},
        task,
        times,
    )


def _hits(gained: Floats, created: Floats, start: float) -> Ints:
    born = np.flatnonzero((created >= start) & (gained > 0))
    return born[np.argsort(-gained[born], kind="stable")[: int(np.ceil(HIT_SHARE * len(born)))]]


def _describe_tops(
    tops: Sequence[Ints], times: Sequence[float], created: Floats, hits: Ints
) -> tuple[dict[str, float | None], dict[str, float]]:
    """The age, turnover and hits of a series of top tens, and each age band's share of them."""
    listed = np.concatenate(tops)
    ages = (np.repeat(times, [len(top) for top in tops]) - created[listed]) / HOUR
    changes = [len({*after} - {*before}) / len(after) for before, after in pairwise(tops)]
    items, first_listed = np.unique(listed, return_index=True)
    delays = ages[first_listed[np.isin(items, hits)]]
    bands = np.searchsorted(list(AGE_BANDS.values()), ages, side="right")
    shares = np.bincount(bands, minlength=len(AGE_BANDS)) / len(ages)
    measures = {
        "median_age_hours": float(np.median(ages)),
        "turnover": float(np.mean(changes)) if changes else None,
        "hits_found": len(delays) / len(hits) if len(hits) else None,
        "hit_delay_hours": float(np.median(delays)) if len(delays) else None,
    }
    return measures, dict(zip(AGE_BANDS, shares.tolist(), strict=True))
