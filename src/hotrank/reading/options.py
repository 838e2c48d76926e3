"""The options that say how to read a site's data."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

from hotrank.files import FilePath


class ArrowTable(Protocol):
    """A Polars, pandas or Arrow table, or anything else that speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Source: TypeAlias = FilePath | ArrowTable
Instant: TypeAlias = str | float | datetime
# "item=post,time=at" or a mapping renames; "viewer,item,_,time" or a list names every column.
Columns: TypeAlias = str | Mapping[str, str] | Sequence[str]


class Meaning(TypedDict, total=False):
    """The options that say what feedback means. A fitted ranker remembers them."""

    actions: str | Mapping[str, float | Literal["ignore"]] | None
    once: str | Sequence[str] | None
    like: float | None
    scale: str | tuple[float, float] | None


class ReadOptions(Meaning, total=False):
    """Each is the command line's option of the same name. None means the default."""

    columns: Columns | None
    items: Source | Sequence[Source] | None
    item_columns: Columns | None
    viewers: Source | Sequence[Source] | None
    viewer_columns: Columns | None
    people: bool | None
    encoding: str | None
    date_order: Literal["dmy", "mdy"] | None
    sheet: str | None
    query: str | None
    items_query: str | None
    viewers_query: str | None
