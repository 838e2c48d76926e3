"""When new ratings may change the scale that a board has inferred from its earlier ones."""

import numpy as np

from hotrank.arrays import Floats
from hotrank.errors import InputError, Option
from hotrank.live.write.pending import PendingWrite
from hotrank.log.feedback import RATING

# With fewer ratings, a scale is only a guess.
_MIN_RATINGS = 30
# For this many seconds after its first rating, a board may be loading a log, in any order.
_LOADING = 3600.0


def refuse_rescaling(pending: PendingWrite, ratings: Floats, *, dated: bool) -> None:
    """Refuse ratings that would widen the inferred scale, and so change what all others mean.

    A log that is being loaded may widen it. That is told from a mistake by its dates, or else by
    having no gap: a 6 after ratings of 1 to 5 continues the scale, and a 10 alone does not.
    """
    state, scale = pending.state, pending.state.schema.feedback.scale
    code = state.names["action"].codes.get(RATING.name, 0)
    if scale is None or state.events.action_counts[code] < _MIN_RATINGS:
        return
    beyond = np.maximum(scale.low - ratings, ratings - scale.high)
    if not (outside := beyond > 0).any():
        return
    if pending.now < state.events.first_rated + _LOADING and (dated or beyond[outside].min() <= 1):
        return
    wider = state.meaning.scale_for(np.append(state.events.ratings, ratings))
    raise InputError(
        f"The rating {ratings[outside][0]:g} is outside {scale.low:g}..{scale.high:g}, the scale "
        "of the board's ratings so far, and would change what they all mean. Correct it, or first "
        f"give the board its scale, as in {Option('scale', f'{wider.low:g}..{wider.high:g}')}."
    )
