"""When new ratings may change the scale that a board has inferred from its earlier ones."""

import numpy as np

from hotrank.arrays import Floats
from hotrank.errors import InputError, Option
from hotrank.live.state.board_state import BoardState
from hotrank.live.write.pending import PendingWrite
from hotrank.log.feedback import RATING
from hotrank.log.ratings import FEWEST_TO_JUDGE, RatingBands

# With fewer ratings, a scale is only a guess.
_MIN_RATINGS = 30
# For this many seconds after its first rating, a board may be loading a log, in any order.
_LOADING = 3600.0


def refuse_strays(state: BoardState, ratings: Floats, place: str) -> None:
    """Refuse a batch that widens the scale, if a file of the same ratings would be refused."""
    scale = state.schema.feedback.scale
    if scale is None or ((ratings < scale.low) | (ratings > scale.high)).any():
        RatingBands().add(ratings, lambda index: f"{place} {index}").check(state.meaning)


def refuse_rescaling(pending: PendingWrite, ratings: Floats, *, dated: bool) -> None:
    """Refuse ratings that would widen the inferred scale, and so change what all others mean.

    A log that is being loaded may widen it. That is told from a mistake by its dates, or else by
    having no gap: a 6 after ratings of 1 to 5 continues the scale, and a 10 alone does not. No
    log leaps from there to 55.
    """
    state, scale = pending.state, pending.state.schema.feedback.scale
    code = state.names["action"].codes.get(RATING.name, 0)
    if scale is None or (held := state.events.action_counts[code]) < FEWEST_TO_JUDGE:
        return
    beyond = np.maximum(scale.low - ratings, ratings - scale.high)
    if not (outside := beyond > 0).any():
        return
    is_loading = pending.now < state.events.first_rated + _LOADING
    is_far = beyond[outside].min() > max(scale.high, 9)
    if not is_far and (
        held < _MIN_RATINGS or (is_loading and (dated or beyond[outside].min() <= 1))
    ):
        return
    wider = state.meaning.scale_for(np.append(state.events.ratings, ratings))
    raise InputError(
        f"The rating {ratings[outside][0]:g} is outside {scale.low:g}..{scale.high:g}, the scale "
        "of the board's ratings so far, and would change what they all mean. Correct it, or first "
        f"give the board its scale, as in {Option('scale', f'{wider.low:g}..{wider.high:g}')}."
    )
