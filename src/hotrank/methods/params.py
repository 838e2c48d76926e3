"""A method's parameters: what they allow, and how a user's text becomes one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeAlias

from hotrank.clock import format_duration, parse_duration
from hotrank.errors import InputError
from hotrank.wording import suggest

Setting: TypeAlias = float | str


@dataclass(frozen=True)
class Param:
    """One parameter of a method. A default of None is derived from the data; spans are in hours."""

    name: str
    default: Setting | None
    meaning: str = ""
    low: float = -1e12
    high: float = 1e12
    # The range that `fit` searches, on a log scale if it is above 0; None leaves it alone.
    search: tuple[float, float] | None = None
    duration: bool = False
    # A text parameter's choices; an empty tuple allows any text.
    choices: tuple[str, ...] | None = None
    # Another way to set the named parameter, and the conversion to it.
    sets: tuple[str, Callable[[float], float]] | None = None

    def read(self, value: Setting | timedelta, method: str) -> Setting:
        """Parse and check a value. `method` is the name to give in an error."""
        where = f"{method}:{self.name}"
        if self.choices is not None:
            if self.choices and value not in self.choices:
                raise InputError(
                    f"{where}: {value!r} is not a choice. {suggest(str(value), self.choices)}"
                )
            return str(value)
        if isinstance(value, timedelta) or (self.duration and isinstance(value, str)):
            return parse_duration(value, where)
        try:
            number = float(value)
        except (ValueError, OverflowError):
            number = math.nan
        if math.isnan(number):
            raise InputError(f"{where}: {value!r} is not a number. Write one such as 1.5.")
        if not self.low <= number <= self.high:
            raise InputError(
                f"{where}: {value} is out of range. Give one from {self.low:g} to {self.high:g}."
            )
        return number

    def show(self, value: Setting | None) -> str:
        if value is None:
            return "(from the data)"
        if isinstance(value, str):
            return value
        return format_duration(value) if self.duration else f"{value:.6g}"


SEED = Param("seed", 0.0, "picks the draw", low=0, high=2**32 - 1)
