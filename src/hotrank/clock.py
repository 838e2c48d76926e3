"""Instants are Unix seconds and durations are hours; this is how people write them."""

import math
import re
from datetime import UTC, datetime, timedelta

from hotrank.errors import InputError

HOUR = 3600.0
DAY = 24 * HOUR
# Clocks disagree, so an event this many seconds ahead is not yet "in the future".
CLOCK_SKEW = 300.0

_HOURS_PER_UNIT = {"s": 1 / 3600, "m": 1 / 60, "h": 1.0, "d": 24.0, "w": 168.0}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d*)?|\.\d+)\s*([smhdw])", re.IGNORECASE)


def parse_duration(value: str | timedelta, name: str) -> float:
    """Hours in a duration such as `90m`; `name` says in an error whose duration it was."""
    hours = 0.0
    if isinstance(value, timedelta):
        hours = value.total_seconds() / HOUR
    elif match := _DURATION.fullmatch(str(value).strip()):
        hours = float(match[1]) * _HOURS_PER_UNIT[match[2].lower()]
    if hours <= 0:
        raise InputError(
            f"{name}: {value!r} is not a duration. "
            "Give a number above 0 and a unit (s, m, h, d or w), such as 90m, 24h or 7d."
        )
    return hours


def format_duration(hours: float) -> str:
    """A duration to three or four figures, in the unit that reads best."""
    unit = "d" if hours >= 48 else "h" if hours >= 1 else "m" if hours >= 1 / 60 else "s"
    amount = hours / _HOURS_PER_UNIT[unit]
    return f"{amount:.0f}{unit}" if amount >= 100 else f"{amount:.3g}{unit}"


def format_instant(seconds: float) -> str:
    """ISO 8601 in UTC; a midnight is written as its date alone."""
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=round(seconds))
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ").removesuffix("T00:00:00Z")


def just_before(instant: float) -> float:
    """The last instant before this one, which turns "up to and including" into "before"."""
    return math.nextafter(instant, -math.inf)
