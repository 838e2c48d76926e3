"""A description of a data set, from which a method can tell whether it can rank it."""

from dataclasses import dataclass

from hotrank.errors import InputError, Option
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
    # The columns that vary within an item.
    varying: frozenset[str] = frozenset()

    def refuse_varying(self, name: str) -> None:
        """Refuse to take a column that describes events for an attribute of items."""
        if name.lower() in map(str.lower, self.varying):
            raise InputError(
                f"{name!r} varies within an item in {self.source}, so it describes events or "
                f"viewers. Give one value for each item in a table, with {Option('items')}."
            )
