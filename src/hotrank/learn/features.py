"""Features: numbers made from an item's attributes, a viewer's, or how the two compare.

A feature is plain data, so a ranker file can hold it. NaN stands for whatever is missing.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal, TypeAlias, TypeVar

import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray

from hotrank.arrays import Floats, Ints, Mask
from hotrank.clock import DAY
from hotrank.contest.jiayuan import LAST_LOGIN
from hotrank.log.events import Pairs
from hotrank.log.log import Catalog

Side: TypeAlias = Literal["item", "viewer"]
Reading: TypeAlias = Literal["number", "category", "text", "tag", "age", "idle"]
Kind: TypeAlias = Literal["value", "difference", "same", "cross", "within", "wish"]

TAG_SEPARATOR = "|"
# Attributes are held to this, so that their squares and float32 copies stay finite.
_LARGEST = 1e18
# How far outside or inside a wished-for range it still matters to be.
_MARGINS = (-12.0, 4.0)
_MOST_CELLS = 2**20


class Attribute(Struct, frozen=True, omit_defaults=True):
    """An attribute, and how to read it as a number.

    A `category` is its place in `levels`, `text` a hash fit only to be compared, a `tag` whether
    a list such as Crime|Drama holds `levels[0]`, `age` the years since a year, and `idle` the days
    since a Unix time.
    """

    side: Side
    name: str
    reading: Reading = "number"
    levels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.reading == "tag" and len(self.levels) != 1:
            raise ValueError(f"the tag of {self.name} needs one level")

    @property
    def is_numeric(self) -> bool:
        return self.reading in ("number", "age", "idle")

    def read(self, cells: pl.Series, clock: float) -> pl.Series:
        if self.reading == "category":
            codes = range(len(self.levels))
            text = as_text(cells)
            coded = text.replace_strict(self.levels, codes, default=len(codes))
            return coded.set(text.is_null(), None)
        if self.reading == "text":
            text = as_text(cells)
            return (text.hash() // 2**12).set(text.is_null(), None)
        if self.reading == "tag":
            return tags_of(cells).list.contains(self.levels[0])
        numbers = as_numbers(cells)
        if self.reading == "age":
            return 1970 + clock // (365.25 * DAY) - numbers.set(numbers <= 0, None)
        return (clock - numbers) / DAY if self.reading == "idle" else numbers


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as trimmed text, in which 3.0 is 3 and a blank is missing."""
    if cells.dtype.is_nested():
        return pl.Series([None] * len(cells), dtype=pl.String)
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String).str.strip_chars().replace("", None)


def tags_of(cells: pl.Series) -> pl.Series:
    return as_text(cells).str.split(TAG_SEPARATOR).list.eval(pl.element().str.strip_chars())


def as_numbers(cells: pl.Series) -> pl.Series:
    if cells.dtype in (pl.Date, pl.Datetime):
        cells = cells.dt.epoch("s")
    elif not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        cells = as_text(cells)
    return cells.cast(pl.Float64, strict=False).fill_nan(None).clip(-_LARGEST, _LARGEST)


class Feature(Struct, frozen=True, omit_defaults=True):
    """A function of attributes. With no `columns`, it is a statistic of the log, known by name."""

    name: str
    kind: Kind = "value"
    columns: tuple[Attribute, ...] = ()

    def __post_init__(self) -> None:
        if len(self.columns) not in _ARITIES[self.kind]:
            raise ValueError(f"{self.name} has the wrong number of columns")

    @property
    def sides(self) -> set[Side]:
        return {column.side for column in self.columns}

    @property
    def is_ordered(self) -> bool:
        """Whether values that are close are likely to act alike."""
        if self.kind == "value":
            return all(column.reading != "category" for column in self.columns)
        return self.kind in ("difference", "within")

    def spell(self, code: int) -> str:
        """The levels that the code of a category, or of two crossed, stands for."""
        names = [(*column.levels, "other") for column in self.columns]
        places = np.unravel_index(code, [len(each) for each in names])
        return "/".join(each[place] for each, place in zip(names, places, strict=True))

    def compute(self, values: Sequence[Floats]) -> Floats:
        first, *rest = values
        if self.kind == "difference":
            return first - rest[0]
        if self.kind == "same":
            return 1 - np.abs(np.sign(first - rest[0]))
        if self.kind == "cross":
            return first * (len(self.columns[1].levels) + 1) + rest[0]
        if self.kind == "within":
            low, high = (np.where(wish == 0, np.nan, wish) for wish in rest)
            return np.clip(np.fmin(first - low, high - first), *_MARGINS)
        if self.kind == "wish":
            # Below, at or above the wish is 0, 1 or 2; and 3, 4 or 5 if "or above" was ticked.
            wish, *or_above = rest
            compared = np.sign(first - wish) + 1 + sum(3 * (ticked > 0) for ticked in or_above)
            return np.where(wish == 0, np.nan, compared)
        return first


_ARITIES: dict[Kind, tuple[int, ...]] = {
    "value": (0, 1),
    "difference": (2,),
    "same": (2,),
    "cross": (2,),
    "within": (3,),
    "wish": (2, 3),
}

Number = TypeVar("Number", bound=np.generic)


class Profiles:
    """Items' and viewers' attributes as numbers. An attribute that is absent is missing for all."""

    def __init__(self, items: Catalog, viewers: Catalog, now: float) -> None:
        self.catalogs: dict[Side, Catalog] = {"item": items, "viewer": viewers}
        self._now = now
        self._read: dict[Attribute, Floats] = {}
        self._distinct: dict[tuple[Attribute, ...], tuple[Ints, Ints]] = {}

    def cells(self, side: Side, name: str) -> pl.Series | None:
        catalog = self.catalogs[side]
        header = catalog.header(name)
        return None if header is None else catalog.attributes[header]

    def mirrored(self) -> "Profiles":
        """The same people, with the items as viewers and the viewers as items."""
        mirror = Profiles(self.catalogs["viewer"], self.catalogs["item"], self._now)
        mirror.clock = self.clock
        return mirror

    @cached_property
    def clock(self) -> float:
        """When the profiles were taken: at the newest login, if they record logins."""
        logins = self.cells("item", LAST_LOGIN)
        newest = None if logins is None else as_numbers(logins).max()
        return newest if isinstance(newest, float) else self._now

    def __getitem__(self, column: Attribute) -> Floats:
        """A value for each code, then the NaN that ANONYMOUS indexes."""
        if column not in self._read:
            values = np.full(len(self.catalogs[column.side]) + 1, np.nan)
            if (cells := self.cells(column.side, column.name)) is not None and cells.count():
                values[:-1] = column.read(cells, self.clock).cast(pl.Float64).to_numpy()
            self._read[column] = values
        return self._read[column]

    def per_item(self, feature: Feature) -> Floats:
        """A feature of items alone, for each of them."""
        return feature.compute([self[column] for column in feature.columns])[:-1]

    def per_pair(self, feature: Feature, pairs: Pairs) -> Floats:
        return self.lookup(feature, lambda values, _: values)(pairs.viewer, pairs.item)

    def groups(self, divide: Attribute | None) -> Ints:
        """Which side of a two-sided site each item is on, 0 or 1."""
        if divide is None:
            return np.zeros(len(self.catalogs["item"]), np.intp)
        return np.array(self[divide][:-1] == 1, np.intp)

    def known_viewers(self, features: Sequence[Feature]) -> Mask:
        """Which viewers have any attribute that these features read. ANONYMOUS has none."""
        known = np.zeros(len(self.catalogs["viewer"]) + 1, bool)
        for column in {each for feature in features for each in feature.columns}:
            if column.side == "viewer":
                known |= ~np.isnan(self[column])
        return known

    def lookup(
        self,
        feature: Feature,
        then: Callable[[Floats, Ints], NDArray[Number]],
        divide: Attribute | None = None,
    ) -> Callable[[Ints, Ints], NDArray[Number]]:
        """Make a fast function from viewers and items to `then(feature value, item's group)`.

        Few profiles differ in the columns that one feature reads. So the work is done once for
        each kind of viewer and kind of item, and millions of pairs only look it up.
        """
        groups = self.groups(divide)

        def compute(viewer: Ints, item: Ints) -> NDArray[Number]:
            values = [self[c][viewer if c.side == "viewer" else item] for c in feature.columns]
            return then(*np.broadcast_arrays(feature.compute(values), groups[item]))

        viewers, viewer_kind = self._kinds("viewer", feature.columns)
        items, item_kind = self._kinds("item", (*feature.columns, *filter(None, [divide])))
        if len(viewers) * len(items) > _MOST_CELLS:
            return compute
        table = compute(viewers[:, None], items[None, :])
        table = np.broadcast_to(table, (len(viewers), len(items))).ravel()
        offset = viewer_kind * len(items)
        return lambda viewer, item: table.take(offset.take(viewer) + item_kind.take(item))

    def _kinds(self, side: Side, columns: Sequence[Attribute]) -> tuple[Ints, Ints]:
        """Group one side by its values in `columns`: a member of each group, and each's group."""
        size = len(self.catalogs[side]) + (side == "viewer")
        own = tuple(column for column in columns if column.side == side)
        if not own:
            return np.zeros(min(size, 1), np.intp), np.zeros(size, np.intp)
        if own not in self._distinct:
            rows = pl.DataFrame([self[column][:size] for column in own], orient="col")
            kind = rows.to_struct().rank("dense").to_numpy().astype(np.intp) - 1
            examples = np.empty(kind.max(initial=-1) + 1, np.intp)
            examples[kind] = np.arange(size)
            self._distinct[own] = examples, kind
        return self._distinct[own]
