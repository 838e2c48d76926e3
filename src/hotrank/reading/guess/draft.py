"""One table's reading, while it is being worked out."""

from collections.abc import Sequence

from hotrank.log.feedback import Feedback
from hotrank.reading.columns.layout import action_columns
from hotrank.reading.columns.roles import Roles
from hotrank.reading.columns.spellings import SPELLINGS
from hotrank.reading.guess import suitors
from hotrank.reading.guess.survey import Column

_NO_ROLE = "attribute"


class Draft:
    """Adds guesses to `roles` as if the user had made them, and keeps the doubts about them."""

    def __init__(self, roles: Roles, columns: dict[str, Column], feedback: Feedback) -> None:
        self.roles, self.feedback, self._columns = roles, feedback, columns
        self._given = {columns[header] for header in roles.chosen}
        self.guesses: dict[str, str] = {}  # role by header
        self.doubts: list[str] = []

    @property
    def free(self) -> list[Column]:
        """The columns that neither the user nor a guess has given a role."""
        return [self._columns[h] for h in self.roles.keys if h not in self.roles.chosen]

    @property
    def counted(self) -> dict[str, Column]:
        """The columns of numbers that are named for an action, by action."""
        found = {
            name: self._columns[h] for name, h in action_columns(self.roles, self.feedback).items()
        }
        return {name: c for name, c in found.items() if c.is_numeric or self.is_given(c)}

    def holder(self, role: str) -> Column | None:
        """The column that has a role so far, by its spelling or by someone's choice."""
        header = self.roles.find(role, self.roles.naming.id_words if role == "item" else ())
        return self._columns[header] if header else None

    def is_given(self, column: Column | None) -> bool:
        return column in self._given

    def was_told(self, *roles: str) -> bool:
        """Whether the user gave a column any of these roles."""
        return any(self.roles.keys.get(column.header) in roles for column in self._given)

    def is_spelt(self, column: Column, *roles: str) -> bool:
        return any(self.roles.keys[column.header] in SPELLINGS[role] for role in roles)

    def give(self, role: str, column: Column, doubt: str | None = None) -> Column:
        self.roles.choose(role, column.header)
        self.guesses[column.header] = role
        self.doubts += [doubt] if doubt else []
        return column

    def fill(self, role: str, found: Sequence[Column]) -> Column | None:
        """The column that has a role, or else the first of those found, which is given it."""
        return self.holder(role) or (self.give(role, found[0]) if found else None)

    def keep(self, column: Column) -> Column:
        """Let a column's spelling stand, so that no guess takes it for something else."""
        self.roles.chosen.add(column.header)
        return column

    def demote(self, column: Column) -> None:
        """Take away the role that a column's spelling gives it."""
        self.roles.keys[column.header] = _NO_ROLE

    @property
    def named_item(self) -> Column | None:
        """The item, if that is settled. A bare `id` may only number the rows of a log."""
        item = self.holder("item")
        is_bare = (
            item
            and item.header not in self.roles.chosen
            and suitors.standing(item) == suitors.BARE_ID
        )
        return None if is_bare else item
