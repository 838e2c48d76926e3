"""What a data set can tell a method, without the data itself."""

from dataclasses import dataclass

from hotrank.log.feedback import Feedback


@dataclass(frozen=True)
class Schema:
    """A log, a database table and a live board each describe themselves this way."""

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
    # Those that look numeric but are not, each with a clause that shows why.
    spoilt: tuple[tuple[str, str], ...] = ()
