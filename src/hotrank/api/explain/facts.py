"""What can be said of an item whatever the method: its name, its age and what it has had."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from hotrank.api.ranking import titles_of
from hotrank.clock import HOUR
from hotrank.log.approvals import approvals
from hotrank.log.events import ANONYMOUS, Events
from hotrank.log.feedback import FAMILIAR_ACTIONS, RATING, STOCK_NAMES, Repeat
from hotrank.log.log import Log
from hotrank.table import printable
from hotrank.tally.tallies import Tallies
from hotrank.wording import counted, joined, plain, plural, shortened

_NOUNS = {"up": "upvote", "down": "downvote", "msg": "message", "rec": "showing", "buy": "purchase"}
_NOUNS |= dict.fromkeys(("pv", "pageview", "page_view"), "page view")
_NOUNS |= dict.fromkeys(("cart", "addtocart", "add_to_cart"), "cart addition")
_KNOWN = STOCK_NAMES | {action.name for action in FAMILIAR_ACTIONS}
_LONGEST_NAME = 60
NO_VOTES = "no votes"


def noun_of(action: str, count: float = 2) -> str:
    """What to call so many events. A site's own word for an action may be no noun."""
    noun = _NOUNS.get(action, action) if action in _KNOWN else f"“{action}” event"
    return noun if count == 1 else plural(noun)


def name_of(item: str, title: str | None) -> str:
    """An item as a sentence names it: by its title, or else by its id."""
    text = shortened(title or "", _LONGEST_NAME)
    return printable(f"“{text}”" if text else shortened(item, _LONGEST_NAME))


def id_and_title(log: Log, code: int) -> tuple[str, str | None]:
    titles = titles_of(log, np.array([code]))
    return log.items.ids[code], None if titles is None else titles.cast(pl.String)[0]


@dataclass(frozen=True)
class ItemFacts:
    item: str
    title: str | None
    is_hidden: bool
    # Events by action or rating; the same by the words for them; and those as one phrase.
    counts: dict[str, float]
    counted: dict[str, float]
    response: str
    # In hours, if it is known.
    age: float | None
    # Its approvals, and the time that they are counted back from.
    approvals: Events
    now: float
    # How many named viewers approve of it, in a log that has viewers.
    approvers: int | None

    @property
    def name(self) -> str:
        return name_of(self.item, self.title)

    def by_head(self) -> Self:
        """As a method sees it that counts each viewer once."""
        if self.approvers is None or self.approvers == self.approvals_within(math.inf):
            return self
        heads = counted(self.approvers, "named viewer") if self.approvers else "no named viewer"
        response = f"{self.response}, and {heads} approving"
        once_each = Events(*np.zeros((2, self.approvers), np.uint8))
        return replace(self, response=response, approvals=once_each)

    def approvals_within(self, hours: float) -> float:
        recent = self.approvals
        if recent.time is not None:
            recent = recent[recent.time > self.now - hours * HOUR]
        return float(len(recent) if recent.weights is None else recent.weights.sum())

    @classmethod
    def of(cls, tallies: Tallies, row: int, hours: float | None = None) -> Self:
        """With `hours`, of just the events in that time."""
        log, code = tallies.log, int(tallies.items[row])
        own = tallies.events[np.flatnonzero(tallies.events.item == code)]
        own = own if hours is None else own[own.times > tallies.now - hours * HOUR]
        sizes = np.ones(len(own)) if own.weights is None else own.weights
        actions = {log.feedback.actions[each]: own.action == each for each in np.unique(own.action)}
        counts, worded, phrases = dict[str, float](), dict[str, float](), []
        # Votes and ratings are told first, and mere showings last.
        for action in sorted(actions, key=lambda each: (each.repeat != Repeat.LATEST, -each.grade)):
            rows = actions[action]
            total = float(sizes[rows].sum())
            net = "net " * (log.shape == "net")
            phrase = f"{plain(total)} {net}{noun_of(action.name, total)}"
            if action != RATING or own.rating is None:
                counts[action.name] = worded[net + noun_of(action.name)] = total
            else:
                levels, level = np.unique(own.rating[rows], return_inverse=True)
                wording = "ratings averaging" if tallies.schema.means_only else "rated"
                for rating, count in zip(levels, np.bincount(level, sizes[rows]), strict=True):
                    counts[f"{wording} {rating:g}"] = float(count)
                mean = float(own.rating[rows] @ sizes[rows]) / (total or 1)
                worded |= {"ratings": total, "mean rating": mean}
                phrase += f" {'of' if total == 1 else 'averaging'} {plain(mean)}"
            phrases += [phrase] if total else []
        is_weighed = own.trust is not None and (own.trust != 1).any()
        response = (joined(phrases) or NO_VOTES) + ", as weighed by trust" * bool(is_weighed)
        created = log.created[code]
        age = (tallies.now - created) / HOUR if created > 0 else None
        heads = None if own.viewer is None else approvals(own.viewer, own, log.feedback)[0]
        approving = own[log.feedback.grades(own.action, own.rating) > 0]
        is_hidden = not log.is_visible(np.array([code]))[0]
        return cls(
            *id_and_title(log, code),
            is_hidden,
            counts,
            worded,
            response,
            age,
            approving,
            tallies.now,
            None if heads is None else int(np.count_nonzero(heads != ANONYMOUS)),
        )
