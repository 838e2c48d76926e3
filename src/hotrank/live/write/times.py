"""The times in a batch of events or items."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from hotrank.clock import LEAST_REAL_TIME, quick_seconds
from hotrank.reading.cells.times import read_times
from hotrank.reading.rows import Batch


def posted_times(
    values: Mapping[int, object], place: str, field: str, now: float
) -> list[float | None]:
    """Unix seconds for the values at some indices of a batch, read as a file's column would be."""
    with suppress(ValueError):
        return [None if value is None else _usual(value) for value in values.values()]
    batch = Batch.of(values, place, field)
    times = read_times(batch, field, from_zero=now < LEAST_REAL_TIME).tolist()
    return [None if math.isnan(time) else time for time in times]


def _usual(value: Any) -> float:
    """The two usual spellings, which take a microsecond here and a millisecond as a column."""
    if type(value) in (int, float) and (seconds := quick_seconds(value)) is not None:
        return seconds
    if type(value) is str and value[4:8:3] == "--" and "1" <= value < "9999":
        moment = datetime.fromisoformat(value)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    raise ValueError(value)
