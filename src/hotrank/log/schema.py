"""A description of a data set, from which a method can tell whether it can rank it."""

from dataclasses import dataclass

from hotrank.log.feedback import Feedback


@dataclass(frozen=True)
class Schema:
    """The actions and columns that a log, a database table or a live board has."""

    feedback: Feedback
    source: str = "the data"
    # Why votes have no times, or None where they have.
    untimed: str | None = None
    has_created: bool = True
    has_positions: bool = False
    has_answers: bool = False
    means_only: bool = False
    totals: frozenset[str] = frozenset()
    # The headers of the items' numeric attributes.
    attributes: tuple[str, ...] = ()
    # Attributes that look numeric but are not, each with a clause that quotes a bad cell.
    spoilt: tuple[tuple[str, str], ...] = ()
