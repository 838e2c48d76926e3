"""The weight of each of a board's viewers, which is what `trust` is to a log."""

import numpy as np

from hotrank.arrays import Floats, GrowingArray, Ints
from hotrank.live.state.containers import NO_CODES, distinct
from hotrank.live.state.items import Fact
from hotrank.live.store.change import Edits
from hotrank.log.events import Events
from hotrank.log.trust import trusted


def weigh(events: Events, weights: Floats) -> Events:
    """Events at a weight for each. Those that all weigh 1 stay as quick to tally as ever."""
    return events if (weights == 1).all() else trusted(events, weights)


class ViewerWeights:
    """By viewer code. A weight of 1 is stored as a blank, and old ones are kept for later pages."""

    def __init__(self) -> None:
        self.history, self._current = Fact(), GrowingArray(np.float64, 1.0)
        self._edited: list[Ints] = []
        self.grow(1)

    def __bool__(self) -> bool:
        """Whether any has been set."""
        return len(self.history) > 0

    def grow(self, size: int) -> None:
        self.history.newest.grow(size)
        self._current.grow(size)

    def absorb(self, edits: Edits, after: int) -> None:
        self._edited.append(self.history.absorb(edits, after))

    @property
    def unsettled(self) -> Ints:
        """The viewers whose new weights are not yet in force."""
        return distinct(*self._edited) if self._edited else NO_CODES

    def settle(self) -> None:
        viewers, self._edited = self.unsettled, []
        self._current.values[viewers] = self._stored(viewers)

    def of(self, viewers: Ints, version: int | None = None) -> Floats:
        """Some viewers' weights, now or at a past version."""
        if version is None or not len(self.history.edited_since(version)):
            return self._current.values[viewers]
        return self._stored(viewers, version)

    def _stored(self, viewers: Ints, version: int | None = None) -> Floats:
        return np.nan_to_num(self.history.numbers(viewers, version), nan=1.0)

    def listed(self) -> Ints:
        """The viewers who do not weigh 1."""
        return np.flatnonzero(self._current.values != 1)

    def erase(self, viewers: Ints) -> None:
        self.history.erase(viewers)
        self._current.values[viewers] = 1.0
