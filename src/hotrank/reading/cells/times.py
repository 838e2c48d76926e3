"""Times as Unix seconds, however they were written. Without a zone, a time is in UTC."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from hotrank.arrays import Floats, Mask
from hotrank.clock import (
    HOUR,
    SPREADSHEET_DAYS,
    YYYYMMDD,
    YYYYMMDDHHMMSS,
    counts_from_zero,
    is_within,
    seconds_of,
)
from hotrank.errors import InputError, Option
from hotrank.options import Instant
from hotrank.reading.cells.values import as_text, decimal_mark, is_blank, to_numbers
from hotrank.reading.rows import Batch, RowSource, held
from hotrank.wording import quoted

_CURE = "Write it as 2024-01-31, 2024-01-31T09:30:00Z or Unix seconds."
_WHICH_ORDER = (
    f"could have the day or the month first. Say which with {Option('date_order', 'dmy')} or mdy."
)
_REMARKS = {
    "dmy": "day first",
    "mdy": "month first",
    "days": "as spreadsheet days",
    "digits": "as YYYYMMDD",
}
_YEAR_1000, _YEAR_9999 = -30_610_224_000.0, 253_370_764_800.0
# Polars reads these far faster than the patterns below can.
_ISO_FORMATS = [
    f"%Y-%m-%d{gap}%H:%M:%S{rest}" for rest in ("", "Z", "%.f", "%.fZ", "%.f%#z") for gap in "T "
]
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = (
    r"(?:t|\b|(?P<before>上午|下午)\s*)(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?:z|utc|gmt)?"
    r"\s*(?:(?P<sign>[+-])(?P<zone_hour>[01]?\d):?(?P<zone_minute>[0-5]\d)?\b)?"
)
_FILLER = r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of)\b|(\d)(?:st|nd|rd|th)\b"
_DATE = r"^\W*(?P<a>\d{1,4}|[a-z]{3,9})\W+(?P<b>\d{1,2}|[a-z]{3,9})\W+(?P<c>\d{1,4})\W*$"


class TimeColumn:
    """Reads a column of times batch by batch, keeping one unit and date order throughout."""

    def __init__(self, table: RowSource, header: str, order: str | None) -> None:
        self._table, self._header, self._given_order = table, header, order
        # What has been inferred: the "unit" of numbers, and the "order" of days and months.
        self.conventions: dict[str, str] = {}

    def adopt(self, topic: str, convention: str) -> None:
        """Fix the column's "unit" or "order", and note it for the user."""
        self.conventions[topic] = convention
        if how := _REMARKS.get(convention):
            self._table.remarks[f"dates {self._header}"] = f"dates in {self._header} read {how}"

    @property
    def _order(self) -> str | None:
        return self._given_order or self.conventions.get("order")

    def read(self, batch: Batch) -> Floats:
        """Unix seconds, NaN where blank."""
        cells = batch[self._header]
        if cells.dtype in (pl.Date, pl.Datetime):
            seconds = _seconds(cells)
        elif cells.dtype.is_numeric():
            seconds = self._from_numbers(cells.cast(pl.Float64)).to_numpy()
            self._refuse(batch, np.isnan(seconds) & cells.is_not_null().to_numpy())
        else:
            seconds = self._from_text(batch, as_text(batch, self._header)).to_numpy()
        self._refuse(batch, (seconds < _YEAR_1000) | (seconds > _YEAR_9999))
        return seconds

    def _refuse(self, batch: Batch, bad: Mask | pl.Series) -> None:
        batch.refuse(bad, self._header, f"is not a time. {_CURE}")

    def _from_text(self, batch: Batch, cells: pl.Series) -> pl.Series:
        if not (seconds := _from_iso(cells)).count():
            seconds = self._from_numbers(cells.cast(pl.Float64, strict=False).fill_nan(None))
        if seconds.count() == cells.count():
            return seconds
        hours, past = _on_the_hour(cells)
        rest = hours.filter(seconds.is_null()).unique(maintain_order=True)
        rest = rest.filter(~is_blank(rest))
        numbers = to_numbers(rest, decimal_mark(rest) or ("," if batch.decimal_comma else "."))
        parts = _split(rest)
        self._learn_order([parts])
        if len(unsure := rest.filter(parts["unsure"])):
            column = (as_text(each, self._header) for each in self._table.batches())
            self._learn_order(
                _split(_on_the_hour(each)[0].unique(maintain_order=True)) for each in column
            )
            if not self._order:
                batch.refuse(hours == unsure[0], self._header, _WHICH_ORDER)
        spelt = _assemble(parts, self._order).fill_null(self._from_numbers(numbers))
        seconds = seconds.fill_null(hours.replace_strict(rest, spelt, default=None) + past)
        if seconds.has_nulls():
            self._refuse(batch, seconds.is_null() & ~is_blank(cells))
        return seconds

    def _learn_order(self, runs: Iterable[pl.DataFrame]) -> None:
        """Infer whether days or months come first, from the first day above 12."""
        orders = (order for run in runs for order in run["order"].drop_nulls())
        if not self._order and (order := next(orders, None)):
            self.adopt("order", order)

    def _counts_from_zero(self, batch: Batch) -> bool:
        numbers = as_text(batch, self._header).cast(pl.Float64, strict=False)
        return counts_from_zero(numbers.to_numpy())

    def _from_numbers(self, numbers: pl.Series) -> pl.Series:
        values = numbers.to_numpy()
        if "unit" not in self.conventions and numbers.count():
            unit = _unit(values)
            # One small number that is no date, wherever it is, shows that these are none either.
            if unit in ("days", "digits") and any(
                map(self._counts_from_zero, self._table.batches())
            ):
                unit = "from zero"
            self.adopt("unit", unit)
        from_zero = self.conventions.get("unit") == "from zero"
        return pl.Series(seconds_of(values, from_zero=from_zero), nan_to_null=True)


class _LenientTimeColumn(TimeColumn):
    def _refuse(self, batch: Batch, bad: Mask | pl.Series) -> None:
        """Leave the cells blank."""


def as_moments(batch: Batch, header: str, order: str | None) -> pl.Series:
    """An attribute's text as dates and times. Text that is none, such as TBD, is missing."""
    column = _LenientTimeColumn(RowSource(batch.place, [header], held(batch)), header, order)
    microseconds = pl.Series(header, np.round(column.read(batch) * 1e6), nan_to_null=True)
    return microseconds.cast(pl.Int64, strict=False).cast(pl.Datetime("us"))


def read_times(batch: Batch, header: str, *, from_zero: bool = False) -> Floats:
    """Read a column of times from one batch. `from_zero` says that no small number is a date."""
    column = TimeColumn(RowSource(batch.place, [header], held(batch)), header, None)
    if from_zero:
        column.adopt("unit", "from zero")
    return column.read(batch)


def parse_instant(value: Instant, option: Option) -> float:
    """Parse one time given as an option. A small number is seconds, never a spreadsheet's day."""
    is_small = str(value).replace(".", "", 1).isdecimal() and float(str(value)) < YYYYMMDD[0]
    try:
        seconds = float(read_times(Batch.of({0: value}, "", "time"), "time", from_zero=is_small)[0])
    except InputError:
        seconds = np.nan
    if np.isnan(seconds):
        raise InputError(f"{option}: {quoted(value)} is not a time, or not just one. {_CURE}")
    return seconds


def _unit(numbers: Floats) -> str:
    if counts_from_zero(numbers):
        return "from zero"
    if is_within(numbers, SPREADSHEET_DAYS).any():
        return "days"
    return "digits" if is_within(numbers, YYYYMMDD, YYYYMMDDHHMMSS).any() else "Unix time"


def _seconds(moments: pl.Series) -> Floats:
    # NumPy divides exactly; Polars multiplies by the reciprocal, which can miss a whole second.
    seconds: Floats = moments.dt.epoch("us").to_numpy() / 1e6
    return seconds


def _from_iso(cells: pl.Series) -> pl.Series:
    """Parse the cells that are in the same ISO form as the first, leaving the others null."""
    first = cells.drop_nulls().head(1)
    for form in _ISO_FORMATS if first.str.contains(r"^\d{4}-").any() else ():
        if first.str.to_datetime(form, strict=False).count():
            repeats = cells.head(1000).n_unique() < 500
            moments = cells.str.to_datetime(form, strict=False, cache=repeats)
            return pl.Series(_seconds(moments), nan_to_null=moments.has_nulls())
    return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)


def _on_the_hour(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Split each time into its text with minutes and seconds as 00, and the seconds removed.

    Few distinct hours remain, and only those need the slow patterns.
    """
    cells = cells.str.replace(r"^(\d{4}-\d\d-\d\d[ T]\d\d)$", "$1:00")  # an hour alone
    hour, rest = pl.col("field_0"), pl.col("field_1")
    # With no seconds, a clock is given some.
    with_seconds = rest.str.head(2) + ":00" + rest.str.slice(2)
    padded = pl.when(rest.str.slice(2, 1) == ":").then(rest).otherwise(with_seconds)
    is_clock = hour.str.contains(r"[ T]\d\d?$") & rest.str.contains(r"^[0-5]\d:[0-5]\d(?: |$)")
    minute, second = (rest.str.slice(at, 2).cast(pl.UInt8, strict=False) for at in (0, 3))
    parts = (
        cells.str.splitn(":", 2)
        .struct.unnest()
        .with_columns(cell=cells, field_1=padded)
        .with_columns(is_clock=is_clock)
        .select(
            pl.when("is_clock").then(hour + ":00:00" + rest.str.slice(5)).otherwise("cell"),
            past=pl.when("is_clock").then(minute * 60.0 + second).otherwise(0.0),
        )
    )
    return parts.to_series(0), parts["past"]


def _split(cells: pl.Series) -> pl.DataFrame:
    """Split each text into three date parts (a, b, c), a clock, and any clue to the order."""
    text = (
        pl.col("cell")
        .str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace(r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", "$1-$2-$3 $4:$5:$6")
        .str.replace_all("[年月日]", " ")
    )
    date = text.str.replace(_CLOCK, " ").str.replace_all(_FILLER, "$1")
    first, second = (pl.col(part).cast(pl.Int32, strict=False) for part in "ab")
    year_last = pl.col("a").str.len_chars() <= 2
    unsure = year_last & (first <= 12) & (second <= 12) & (first != second)
    day_first = year_last & first.is_between(13, 31) & (second <= 12)
    month_first = year_last & second.is_between(13, 31) & (first <= 12)
    order = pl.when(day_first).then(pl.lit("dmy")).when(month_first).then(pl.lit("mdy"))
    return (
        cells.to_frame("cell")
        .select(date.str.extract_groups(_DATE).alias("date"), text.str.extract_groups(_CLOCK))
        .unnest("date", "cell")
        .with_columns(unsure=unsure.fill_null(False), order=order)
    )


def _assemble(parts: pl.DataFrame, order: str | None) -> pl.Series:
    """Turn the fields that `_split` found into Unix seconds."""
    first, second, third = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = first.str.contains(r"^\d{4}$")
    month_first = first.str.contains("[a-z]") | (
        ~year_first & ~second.str.contains("[a-z]") & (order == "mdy")
    )
    year = pl.when(year_first).then(first).otherwise(third).cast(pl.Int32)
    year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    month = pl.when(month_first).then(first).otherwise(second).str.head(3)
    month = month.replace({name: str(number) for number, name in enumerate(_MONTHS, 1)})
    day = pl.when(year_first).then(third).when(month_first).then(second).otherwise(first)
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)

    def field(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    half = pl.coalesce("half", "before").is_in(["p", "下午"])
    hour = pl.when(half.is_null()).then(field("hour")).otherwise(field("hour") % 12 + 12 * half)
    zone = field("zone_hour") * HOUR + field("zone_minute") * 60
    clock = hour * HOUR + field("minute") * 60 + field("second")
    utc = pl.when(pl.col("sign") == "-").then(clock + zone).otherwise(clock - zone)
    return parts.select(pl.when(field("hour") <= 24).then(date.dt.epoch("s") + utc)).to_series()
