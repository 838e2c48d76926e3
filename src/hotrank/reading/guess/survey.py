"""What a column looks like, from its header's words and its first cells."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from hotrank.errors import InputError
from hotrank.reading.cells import values as cells
from hotrank.reading.cells.ratings import VERDICTS
from hotrank.reading.cells.times import read_times
from hotrank.reading.columns.vocabulary import Sense, senses_of, singular, words_of
from hotrank.reading.rows import Batch

SURVEYED_ROWS = 20_000
# A column is of a kind if this share of its cells are. The rest are refused when they are read.
_MOSTLY = 0.8
# In no more rows than this, any pattern may be chance.
_FEW = 5
_LABELS = {Sense.ID, Sense.NAME, Sense.LINK}
_YEAR_1990, _YEAR_2100 = 631_152_000, 4_102_444_800


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a sample. Each fact is worked out when it is first asked for."""

    header: str
    sample: Batch

    @cached_property
    def words(self) -> tuple[str, ...]:
        return words_of(self.header)

    def says(self, *senses: Sense) -> bool:
        """Whether a word of the header has any of these senses."""
        return any(not senses_of(word).isdisjoint(senses) for word in self.words)

    def says_many(self, *senses: Sense) -> bool:
        """Whether the header is of a number of such things, as `num_review` and `reviews` are."""
        plurals = (word for word in self.words if singular(word) != word)
        is_plural = any(not senses_of(word).isdisjoint(senses) for word in plurals)
        return is_plural or (self.says(*senses) and self.says(Sense.COUNT))

    @property
    def is_plural(self) -> bool:
        return any(singular(word) != word for word in self.words)

    @property
    def is_plain(self) -> bool:
        """Whether every word of the header is known, so that none can change its meaning."""
        return all(map(senses_of, self.words))

    @property
    def is_constant(self) -> bool:
        return self.distinct == 1 and len(self.texts) > _FEW

    @property
    def is_serial(self) -> bool:
        """Whether it numbers the rows, as a rank or an index does."""
        is_distinct = self.has_step(1) and _FEW < len(self.numbers) == self.distinct
        return is_distinct and self.numbers.sort().diff().max() == 1

    @property
    def is_verdict(self) -> bool:
        """Whether its cells can only be for or against: 1 and -1, or words such as positive."""
        values = set(self.texts.head(500).str.to_lowercase())
        return {"1", "-1"} == values - {"0"} or (
            len(values) > 1 and values <= VERDICTS.keys() - cells.TRUTHS.keys()
        )

    @cached_property
    def subject(self) -> set[Sense] | None:
        """The senses of what the column names: a category, in `product_category_id`.

        None where the header is only a word such as `id` or `title`.
        """
        nouns = [word for word in self.words if _LABELS.isdisjoint(senses_of(word))]
        return senses_of(nouns[-1]) if nouns else None

    @cached_property
    def texts(self) -> pl.Series:
        """The cells that are filled in. Lists and the like count as none."""
        column = self.sample[self.header].drop_nulls()
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
            return pl.Series(dtype=pl.String)
        return column.cast(pl.String)

    @cached_property
    def distinct(self) -> int:
        return self.texts.n_unique()

    @property
    def is_complete(self) -> bool:
        return len(self.texts) == len(self.sample)

    @property
    def repeats(self) -> bool:
        """Whether values recur as they do in a log, and not merely by the odd duplicate."""
        return self.distinct <= _MOSTLY * len(self.texts)

    @cached_property
    def is_prose(self) -> bool:
        return self.mostly(r"(?s)^(\S+\s+){15}|^[\[{].*[\]}]$", 0.5)

    def mostly(self, pattern: str, share: float = _MOSTLY) -> bool:
        return (
            self.texts.head(500).str.contains(pattern).sum()
            >= share * min(len(self.texts), 500)
            > 0
        )

    @cached_property
    def numbers(self) -> pl.Series:
        """The cells as numbers, with yes as 1 and no as 0; none if most are something else."""
        values = self.texts.cast(pl.Float64, strict=False).drop_nans()
        if not (values.has_nulls() or self.sample.decimal_comma):
            return values
        filled = self.texts.head(2000)
        filled = filled.filter(~cells.is_blank(filled)).str.to_lowercase().replace(VERDICTS)
        values = cells.loose_numbers(filled, self.sample.decimal_comma).drop_nulls()
        return values if len(values) >= _MOSTLY * len(filled) else values.clear()

    @property
    def is_numeric(self) -> bool:
        return len(self.numbers) > 0

    def is_within(self, low: float, high: float) -> bool:
        """Whether it holds numbers in this range, but for a stray or two."""
        return self.is_numeric and self.numbers.is_between(low, high).sum() >= 0.95 * len(
            self.numbers
        )

    def has_step(self, step: float) -> bool:
        return self.is_numeric and (self.numbers % step == 0).all()

    @property
    def is_count(self) -> bool:
        return self.has_step(1) and (self.numbers >= 0).all()

    @property
    def is_flag(self) -> bool:
        return self.has_step(1) and self.is_within(0, 1)

    @property
    def is_year(self) -> bool:
        return self.has_step(1) and self.is_within(1800, 2100)

    @cached_property
    def is_time(self) -> bool:
        """Whether every cell is a date, in words or as seconds or milliseconds since 1970."""
        if self.is_numeric:
            return any(self.is_within(_YEAR_1990 * unit, _YEAR_2100 * unit) for unit in (1, 1000))
        try:
            read_times(self.sample, self.header)
        except InputError:
            return False
        return len(self.texts) > 0

    def varies_within(self, other: "Column") -> bool:
        if other is self:
            return False
        pairs = self.sample.frame.select(self.header, other.header).drop_nulls()
        return pairs.n_unique() > pairs[other.header].n_unique()


def survey(sample: Batch) -> dict[str, Column]:
    """A table's columns, by header."""
    head = replace(sample, frame=sample.frame.head(SURVEYED_ROWS))
    return {header: Column(header, head) for header in head.frame.columns}
