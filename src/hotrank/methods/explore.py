"""Exploration: giving some of a list's slots to items shown too seldom to be judged."""

import numpy as np

from hotrank.arrays import Floats, Ints
from hotrank.errors import InputError


def explore(counts: Floats, slots: int, share: float, seed: int | np.random.Generator) -> Ints:
    """Choose the ranked candidates that fill a list's `slots`, as indices with the best at 0.

    `counts` is each candidate's number of events. `share` of the slots, rounded at random so
    that short lists explore too, go to candidates that would have missed the list, drawn with
    weight 1 / (1 + counts)². They take slots at random, the first only if they take them all,
    and the best of the others keep their order.

    >>> explore(np.array([90.0, 80.0, 70.0, 1e9, 0.0]), slots=2, share=0.5, seed=0).tolist()
    [0, 4]
    """
    check_share(share)
    rng = np.random.default_rng(seed)
    slots = min(slots, len(counts))
    exploring = min(int(share * slots + rng.random()), slots, len(counts) - slots)
    if not exploring:
        return np.arange(slots)
    # A race of exponential clocks draws by weight without replacement.
    waits = rng.standard_exponential(len(counts) - slots) / weights_of(counts[slots:])
    explored = np.zeros(slots, bool)
    explored[slots - 1 - rng.choice(max(slots - 1, exploring), exploring, replace=False)] = True
    filled = np.empty(slots, np.intp)
    filled[explored] = slots + np.argpartition(waits, exploring - 1)[:exploring]
    filled[~explored] = np.arange(slots - exploring)
    return filled


def weights_of(counts: Floats) -> Floats:
    """Each item's relative chance of being explored, which falls as its events add up."""
    return 1 / (1 + counts) ** 2


def check_share(share: float) -> None:
    if not 0 <= share <= 1:
        raise InputError(f"explore: {share!r} is not a share. Give one from 0 to 1, such as 0.1.")
