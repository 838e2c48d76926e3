"""Training lists with out-of-fold tallies, so that no list's labels leak into its features."""

from collections.abc import Iterator

import numpy as np

from hotrank.errors import InputError
from hotrank.evaluate.showings import showings
from hotrank.evaluate.splits import FOLDS, Fold, viewer_folds
from hotrank.log.events import ANONYMOUS
from hotrank.tally.tallies import HeldOutTallies, Tallies

# In a log that names no viewers, a list is a run of this many rows.
_ANONYMOUS_RUN = 200


def out_of_fold_lists(tallies: Tallies, seed: int) -> Iterator[Fold]:
    """Yield each list in the `test` of one fold, whose `train` leaves out that list's rows."""
    events = tallies.events
    if tallies.log.is_counts:
        raise InputError(
            f"{tallies.log.source} has no lists to learn from. Give a log with a row for each "
            "showing, or use adjusted, which can learn from a table of counts."
        )
    if not len(events):
        raise _too_few(tallies)
    if events.viewer is not None and (events.viewer != ANONYMOUS).any():
        yield from viewer_folds(tallies, seed=seed)
        return
    run = np.arange(len(events)) // _ANONYMOUS_RUN
    for fold in range(FOLDS):
        if len(rows := np.flatnonzero(run % FOLDS == fold)):
            listed = showings(events[rows], tallies.log.feedback, owner=run[rows])
            yield Fold(HeldOutTallies(tallies, rows), listed)


def check_enough_lists(tallies: Tallies) -> None:
    """Refuse a log of one list, since leaving it out would leave nothing to tally."""
    events = tallies.events
    named = np.zeros(0) if events.viewer is None else events.viewer[events.viewer != ANONYMOUS]
    if len(named):
        is_alone = len(named) == len(events) and named.min() == named.max()
    else:
        is_alone = len(events) <= _ANONYMOUS_RUN
    if is_alone and not tallies.log.is_counts:
        raise _too_few(tallies)


def _too_few(tallies: Tallies) -> InputError:
    return InputError(
        f"{tallies.log.source} has too few viewers to learn from: each one's list is set against "
        "what the others did. Give a log with more viewers, or use a formula such as wilson."
    )
