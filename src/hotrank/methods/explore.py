"""Giving some of a list's slots to items that have had too few showings to be judged."""

import numpy as np

from hotrank.arrays import Floats, Ints
from hotrank.errors import InputError


def explore(evidence: Floats, slots: int, share: float, seed: int | np.random.Generator) -> Ints:
    """Which of some ranked candidates fill each of `slots`, as indices from the best at 0.

    `evidence` is each candidate's number of events. `share` of the slots, rounded at random so
    that short lists explore too, go to candidates that would have missed the list, drawn with
    weight 1 / (1 + evidence)². They take slots at random, the first only if they take them all,
    and the best of the others keep their order.

    >>> explore(np.array([90.0, 80.0, 70.0, 1e9, 0.0]), slots=2, share=0.5, seed=0).tolist()
    [0, 4]
    """
    check_share(share)
    chance = np.random.default_rng(seed)
    slots = min(slots, len(evidence))
    given = min(int(share * slots + chance.random()), slots, len(evidence) - slots)
    if not given:
        return np.arange(slots)
    # A race of exponential clocks draws by weight without replacement.
    waits = chance.standard_exponential(len(evidence) - slots) / weights_of(evidence[slots:])
    explored = np.zeros(slots, bool)
    explored[slots - 1 - chance.choice(max(slots - 1, given), given, replace=False)] = True
    filled = np.empty(slots, np.intp)
    filled[explored] = slots + np.argpartition(waits, given - 1)[:given]
    filled[~explored] = np.arange(slots - given)
    return filled


def weights_of(evidence: Floats) -> Floats:
    return 1 / (1 + evidence) ** 2


def check_share(share: float) -> None:
    if not 0 <= share <= 1:
        raise InputError(f"explore: {share!r} is not a share. Give one from 0 to 1, such as 0.1.")
