"""The one error that bad input raises, and help with wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user can mend. The message says where, what and the cure."""


def suggest(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    names = list(known)
    nearest = get_close_matches(typed.lower(), names, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none to choose from."


def missing_extra(extra: str) -> InputError:
    return InputError(
        f"This needs the extra hotrank[{extra}]. In hotrank's folder, run: pip install '.[{extra}]'"
    )
