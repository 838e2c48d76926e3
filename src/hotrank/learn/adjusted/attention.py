"""Position bias: telling the attention that a position gets from the appeal of the items there.

An item tends to keep its place, so the two are confounded, and improving each in turn would take
hundreds of turns. Here Newton's method moves the attention while allowing for how every item's
appeal would follow. It also allows that the site may put better items higher, or lower.
"""

import numpy as np

from hotrank.arrays import Floats, Ints
from hotrank.learn.adjusted.factors import FactorFit

_STEPS = 8
# The prior spread of the logarithm of appeal, per standard deviation of usual position. Items that
# move about overrule it. Where none does, a steep fall down the page is put down to attention.
_SORTING = 0.15


def improve_attention(
    estimate: FactorFit, item: Ints, credit: Floats, expected: Floats, position: Floats, k: float
) -> Floats:
    """Update the position bias in `estimate`, and return the change to its effects.

    `expected` leaves out attention and appeal, and `position` is each item's usual position.
    Credit is in units in which it is Poisson, and so is `k`.
    """
    from scipy.sparse import coo_array

    present, item = np.unique(item, return_inverse=True)
    before, width = estimate.effects, len(estimate.effects)
    table = coo_array((expected, (item, estimate.cells)), (len(present), width)).tocsr()
    by_item, by_cell = np.bincount(item, credit), estimate.totals(credit)
    # Two more effects are fitted, and then forgotten: the overall rate, and how the site sorts.
    extras = np.column_stack([np.ones(len(present)), _standardised(position[present])])
    caution, extra = np.diag([1e-6, _SORTING**-2]), np.zeros(2)
    for _ in range(_STEPS):
        attention, lift = np.exp(estimate.effects), np.exp(extras @ extra)
        appeal = (by_item + k) / (lift * (table @ attention) + k)
        means = table.multiply((lift * appeal)[:, None]).multiply(attention).tocsr()
        of_item, of_cell = means @ np.ones(width), means.T @ np.ones(len(present))
        follows = 1 / (of_item + k)
        within = np.diag(of_cell) - (means.T @ means.multiply(follows[:, None])).toarray()
        across = means.T @ (extras * (k * follows)[:, None])
        inverse = np.linalg.inv(extras.T @ (extras * (k * follows * of_item)[:, None]) + caution)
        pull = extras.T @ (by_item - of_item) - caution @ extra
        slope = by_cell - of_cell - across @ inverse @ pull
        step = estimate.improve(slope, within - across @ inverse @ across.T)
        extra = extra + np.clip(inverse @ (pull - across.T @ step), -1, 1)
    return estimate.effects - before


def _standardised(values: Floats) -> Floats:
    known = values[~np.isnan(values)]
    if not len(known) or known.std() < 1e-9:
        return np.zeros(len(values))
    return np.where(np.isnan(values), 0.0, (values - known.mean()) / known.std())
