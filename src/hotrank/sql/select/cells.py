"""Reading a table's times, flags and parents by the rules that files are read by."""

from collections.abc import Iterable

from sqlglot import exp

from hotrank import clock
from hotrank.clock import DAY
from hotrank.log.feedback import Feedback
from hotrank.reading.cells.values import BLANKS, TRUTHS
from hotrank.reading.columns.layout import NO_PARENT
from hotrank.sql.dialects import Node, Times
from hotrank.sql.tables import SqlTable


def seconds(table: SqlTable, header: str, times: Times, *, indexed: bool = False) -> Node:
    """A time column as Unix seconds. With `auto`, the query tells for itself what it holds."""
    dialect, column = table.dialect, table.column(header)
    if times == "timestamp":
        return dialect.verbatim(dialect.indexed_timestamp if indexed else dialect.timestamp, column)
    if times != "auto":
        scale = " / 1000" if times == "unix-ms" else ""
        return dialect.parse(f"CAST(_column AS DOUBLE){scale}", column=column)
    # MySQL's way to write "no date" is 0000-00-00.
    return dialect.parse(
        """COALESCE(
            CASE WHEN _is_number THEN _number WHEN _is_timestamp THEN _timestamp END,
            CASE WHEN NOT _is_blank AND SUBSTR(_word, 1, 7) <> '0000-00' THEN _failure END
        )""",
        is_number=dialect.verbatim(dialect.is_number, column),
        number=_number_as_seconds(table, header),
        is_timestamp=dialect.verbatim(dialect.is_timestamp, column),
        timestamp=dialect.verbatim(dialect.if_timestamp or dialect.timestamp, column),
        is_blank=dialect.word(column).isin("", *_plain(BLANKS)),
        word=dialect.word(column),
        failure=dialect.fail("not a time", column),
    )


def _number_as_seconds(table: SqlTable, header: str) -> Node:
    """`clock.seconds_of`, with `clock.counts_from_zero` as a subquery that few rows reach."""
    dialect, column, other = table.dialect, table.column(header), table.column(header, "z")
    days, dates, moments = (
        "BETWEEN {:.0f} AND {:.0f}".format(*ends)
        for ends in (clock.SPREADSHEET_DAYS, clock.YYYYMMDD, clock.YYYYMMDDHHMMSS)
    )
    *coarser, finest = clock.UNITS_PER_SECOND
    units = (f"WHEN ABS(_n) < {clock.MAX_SECONDS * unit:g} THEN {unit:.0f}" for unit in coarser)
    small = f"_z >= 0 AND _z < {clock.LEAST_REAL_TIME:g} AND _z NOT {days} AND _z NOT {dates}"
    number = dialect.verbatim(dialect.if_number, column)
    return dialect.parse(
        f"""CASE
            WHEN _n >= {clock.LEAST_REAL_TIME:g} AND _n < {clock.MAX_SECONDS:g} THEN _n
            WHEN _n < {clock.LEAST_REAL_TIME:g}
                AND EXISTS (SELECT 1 FROM _table WHERE CASE WHEN _is_z THEN {small} END) THEN _n
            WHEN _n {days} THEN (_n - {clock.SPREADSHEET_1970:.0f}) * {DAY:.0f}
            WHEN _n {dates} OR _n {moments} THEN _digits
            ELSE _n / CASE {" ".join(units)} ELSE {finest:.0f} END
        END""",
        n=number,
        z=dialect.verbatim(dialect.if_number, other),
        is_z=dialect.verbatim(dialect.is_number, other),
        table=table.node("z"),
        digits=dialect.verbatim(dialect.from_digits, number),
    )


def rating(table: SqlTable, header: str, feedback: Feedback) -> Node:
    """A rating or a mean, which is NULL where there is none."""
    column, unrated = table.column(header), feedback.scale.unrated if feedback.scale else None
    return (
        column
        if unrated is None
        else exp.Nullif(this=column, expression=table.dialect.number(unrated))
    )


def flag(table: SqlTable, header: str) -> Node:
    """A column of true and false as 1 and 0, where blank is 0."""
    dialect, column = table.dialect, table.column(header)
    yes, no = ([n, f"{n}.0", *(word for word in TRUTHS if TRUTHS[word] == n)] for n in "10")
    return dialect.parse(
        "CASE WHEN _is_yes THEN 1 WHEN _column IS NULL OR _is_no THEN 0 ELSE _failure END",
        is_yes=dialect.word(column).isin(*yes),
        is_no=dialect.word(column).isin(*no, "", *_plain(BLANKS)),
        column=column,
        failure=dialect.fail("not true or false", column),
    )


def is_top(items: SqlTable, item: str, parent: str) -> Node:
    """Whether an item has no parent."""
    dialect, own, other = items.dialect, items.column(parent), items.column(item, "o")
    return dialect.parse(
        """_parent IS NULL OR _is_itself
        OR _means_none AND NOT EXISTS (SELECT 1 FROM _all WHERE _other_means_none AND _is_other)""",
        parent=own,
        is_itself=dialect.same(own, items.column(item)),
        means_none=dialect.word(own).isin(*_plain(NO_PARENT)),
        all=items.node("o"),
        other_means_none=dialect.word(other).isin(*_plain(NO_PARENT)),
        is_other=dialect.same(other, own),
    )


def _plain(words: Iterable[str]) -> list[str]:
    """Those that any database's character set can hold."""
    return [word for word in words if word.isascii()]
