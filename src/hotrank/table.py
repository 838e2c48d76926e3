"""Tables for a terminal or a notebook, which show users' text as text."""

import unicodedata
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

WIDEST_CELL = 70
_UNSAFE = {"Cc", "Cs", "Zl", "Zp"}
_REORDERING = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """Text with the characters that a terminal would obey, such as escapes, spelt out."""
    if text.isprintable():
        return text
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each) in _UNSAFE or each in _REORDERING else each
        for each in text
    )


def figure(value: float) -> str:
    """Enough digits to tell neighbours in a ranking apart."""
    if value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return f"{value:.4f}" if 100 <= abs(value) < 1e12 else f"{value:.6g}"


def text_table(headers: Sequence[str], rows: Iterable[Sequence[Any]], right: str = "") -> str:
    """Numbers align right, as do the columns marked `r` in `right`. Long text is cut short."""
    body = list(rows)
    columns = []
    for index, header in enumerate(headers):
        values = [row[index] for row in body]
        numeric = right[index : index + 1] == "r" or any(type(v) in (int, float) for v in values)
        # The last column needs no padding, so it has no reason to be cut.
        limit = None if index == len(headers) - 1 else WIDEST_CELL
        cells = [_cell(value, limit) for value in (header, *values)]
        widths = [_width(cell) for cell in cells]
        widest = max(widths)
        pads = (" " * (widest - width) for width in widths)
        columns.append([p + c if numeric else c + p for c, p in zip(cells, pads, strict=True)])
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))


def html_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def row(tag: str, values: Sequence[Any]) -> str:
        return "".join(f"<{tag}>{escape(_cell(value, None))}</{tag}>" for value in values)

    body = "".join(f"<tr>{row('td', values)}</tr>" for values in rows)
    return f"<table><thead><tr>{row('th', headers)}</tr></thead><tbody>{body}</tbody></table>"


def _cell(value: Any, limit: int | None) -> str:
    if value is None:
        return ""
    text = figure(value) if isinstance(value, float) else printable(str(value))
    return text if limit is None or len(text) <= limit else f"{text[: limit - 1]}…"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return int(wcswidth(text))
