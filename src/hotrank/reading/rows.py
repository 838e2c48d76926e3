"""Batches of input rows, which keep their file and line numbers for error messages."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import polars as pl
import polars.selectors as cs

from hotrank.arrays import Ints, Mask
from hotrank.errors import InputError
from hotrank.wording import quoted

BATCH_ROWS = 1_000_000


@dataclass(frozen=True, eq=False)
class Batch:
    """A run of rows from one source. Text is trimmed, and a blank cell is null."""

    frame: pl.DataFrame
    place: str  # what a number is added to in messages: "votes.csv, line"
    lines: Ints | range
    # Spreadsheets separate cells with semicolons in the countries that write 4,5 for 4.5.
    decimal_comma: bool = False
    is_ascii: bool = False  # True only if that is known, which spares the Unicode checks
    from_workbook: bool = False
    # Whether its numbers were numbers before they were text, as in JSON, so a point marks decimals.
    decimal_point: bool = False
    # The whole file, for what these rows leave in doubt.
    file: "RowSource | None" = None

    @classmethod
    def of(cls, values: Mapping[int, object], place: str, header: str) -> Self:
        """Make a batch with one column of text from Python values, keyed by row number."""
        texts = [v if v is None else getattr(v, "isoformat", v.__str__)() for v in values.values()]
        frame = pl.DataFrame({header: texts}, {header: pl.String})
        return cls(trimmed(frame), place, np.array(list(values)))

    def __len__(self) -> int:
        return self.frame.height

    def __getitem__(self, header: str) -> pl.Series:
        return self.frame[header]

    def where(self, row: int) -> str:
        """A row's place as messages give it, such as "votes.csv, line 7"."""
        return f"{self.place} {self.lines[row]}"

    @property
    def line_numbers(self) -> Ints:
        lines = self.lines
        return np.arange(lines.start, lines.stop) if isinstance(lines, range) else lines

    def filter(self, keep: pl.Series) -> Self:
        lines = self.line_numbers[keep.to_numpy()]
        return replace(self, frame=self.frame.filter(keep), lines=lines)

    def refuse(self, bad: Mask | pl.Series, header: str, complaint: str) -> None:
        """Raise about the first bad cell, if there is one. `complaint` follows its value."""
        if bad.any():
            row = pl.Series(bad).arg_true()[0]
            value = "a blank cell" if (cell := self[header][row]) is None else quoted(cell)
            raise InputError(f"{self.where(row)}, column {header!r}: {value} {complaint}")


class Batches(Protocol):
    def __call__(self, integers: Collection[str] = (), /) -> Iterator[Batch]:
        """Read from the start. The columns in `integers` may come as such in place of text.

        That is quicker, and is done only where every number would be written back as it was.
        """


@dataclass(frozen=True, eq=False)
class RowSource:
    """A file, frame or query as headers and batches of rows. It can be read more than once."""

    name: str
    headers: Sequence[str]
    batches: Batches
    # Notes on what was inferred or skipped. They are keyed by topic, so rereading repeats none.
    remarks: dict[str, str] = field(default_factory=dict)
    # Each column's decimal mark, once that has been looked for. None if no cell shows it.
    decimal_marks: dict[str, str | None] = field(default_factory=dict, init=False)

    @cached_property
    def sample(self) -> Batch:
        """The first batch, which is what the columns' roles are judged by."""
        for batch in self.batches():
            if len(batch):
                return batch
        raise InputError(f"{self.name} has no rows of data. Give a file with at least one.")

    def whole(self) -> list[Batch]:
        """Every row, in one batch for each file."""
        files: dict[str, list[Batch]] = {}
        for batch in self.batches():
            files.setdefault(batch.place, []).append(batch)
        return [
            replace(
                run[0],
                frame=pl.concat([batch.frame for batch in run], how="vertical_relaxed"),
                lines=np.concatenate([batch.line_numbers for batch in run]),
            )
            for run in files.values()
        ] or [self.sample]


def held(*batches: Batch) -> Batches:
    """Batches that have been read already."""
    return lambda _=(): iter(batches)


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """Strip the padding from text, and turn blanks into nulls."""
    # To see that every cell starts and ends with visible ASCII is quicker than to strip them.
    ends = (cs.string().cast(pl.Binary).bin.get(place, null_on_oob=True) for place in (0, -1))
    first, last = (each.is_between(ord("!"), ord("~")).sum() for each in ends)
    are_plain = frame.select(first + last == 2 * cs.string().count())
    texts = (frame[each.name].str.strip_chars() for each in are_plain if not each.item())
    return frame.with_columns(
        each.replace("", None) if (each == "").any() else each for each in texts
    )
