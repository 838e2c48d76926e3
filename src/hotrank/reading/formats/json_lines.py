"""JSON: one object on each line, or an array of objects, which is first rewritten as such lines.

msgspec and Polars read standard JSON. What they refuse goes to `json`, which is slower, but takes
NaN and says where a fault is.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import TypeVar

import msgspec
import numpy as np
import polars as pl

from hotrank.errors import InputError, Option
from hotrank.reading.columns.roles import Naming
from hotrank.reading.formats.delimited import Blocks
from hotrank.reading.formats.header import named
from hotrank.reading.formats.text import BLOCK_BYTES
from hotrank.reading.rows import Batch, RowSource, trimmed
from hotrank.wording import listed, quoted

T = TypeVar("T")

# The second character matters, as a header may be "[item],[ups]".
LINES_START = re.compile(r"""\s*\{[\s"'}]""")
ARRAY_START = re.compile(r'\s*\[(\n|\s*[\[\]{"])')

_SECOND_OBJECT = re.compile(r"\}\s*\n\s*\{")
_DEEPEST_WRAPPING = 3
_SPACE = re.compile(r"[ \t\n\r]*")
_REFUSALS = (msgspec.DecodeError, pl.exceptions.PolarsError, RecursionError, UnicodeError)
_CURE = "Give one whole object on each line, or one array of objects."
_TOO_DEEP = "its lists or objects are nested too deeply. Flatten them, or leave them out."

_OBJECTS = msgspec.json.Decoder(dict[str, msgspec.Raw])
# Numbers that Polars cannot hold become text, which is how every value ends up anyway.
_LENIENT = json.JSONDecoder(
    parse_constant=lambda name: None if name == "NaN" else name,
    parse_int=lambda text: int(text) if len(text) < 39 else text,
    parse_float=lambda text: number if math.isfinite(number := float(text)) else text,
)


def json_lines_table(source: str, blocks: Blocks, naming: Naming, unit: str = "line") -> RowSource:
    """Open JSON Lines. The keys take a pass of their own, as one may first appear at the end."""
    place, found = f"{source}, {unit}", dict[str, None]()
    for lines, block in blocks():
        if not _has_only(tuple(found), block):
            found |= _parsed(_keys, block, lines, place)
    if not found:
        raise InputError(f"{source} has no rows of data. Give a file with at least one.")
    names = named(source, naming.every or list(found), len(found), naming)
    # Every value is read as text, because one key may hold numbers, strings and lists by turns.
    as_frame = partial(pl.read_ndjson, schema=dict.fromkeys(found, pl.String))

    def parse(numbered: tuple[range, bytes]) -> Batch:
        lines, block = numbered
        frame, numbers = _parsed(as_frame, block, lines, place), np.arange(lines.start, lines.stop)
        frame.columns = names
        if frame.height < len(lines):
            numbers = numbers[[bool(line.strip()) for line in block.split(b"\n")[:-1]]]
        return Batch(trimmed(frame), place, numbers, decimal_point=True)

    def batches(_: object = ()) -> Iterator[Batch]:
        return map(parse, (each for each in blocks() if not each[1].isspace()))

    return RowSource(source, names, batches)


def json_array_table(source: str, text: Iterable[str], naming: Naming) -> RowSource:
    """Open an array of objects. Unlike JSON Lines, it is held in memory."""
    content = bytearray()
    for piece in text:
        content += piece.encode(errors="replace")
    elements: Sequence[bytes | msgspec.Raw]
    try:
        elements = msgspec.json.decode(content, type=list[msgspec.Raw])
    except _REFUSALS:
        elements = list(_lenient_elements(content.decode(), source))
    step = max(1, BLOCK_BYTES * len(elements) // len(content))
    blocks = []
    for start in range(0, len(elements), step):
        run = elements[start : start + step]
        # Sound JSON holds no NUL, and a line end only as white space.
        block = b"\0".join([*run, b""]).replace(b"\n", b" ").replace(b"\0", b"\n")
        blocks.append((range(start + 1, start + 1 + len(run)), block))
    return json_lines_table(source, partial(iter, blocks), naming, "element")


def wrapped_arrays(text: Iterable[str], naming: Naming) -> dict[str, str]:
    """If a file is one object around its rows, as an API's reply is: its arrays, by path."""
    pieces = iter(text)
    start = next(pieces, "")
    if _SECOND_OBJECT.search(start):
        return {}
    try:
        whole = _LENIENT.decode(start + "".join(pieces))
    except (ValueError, RecursionError):
        return {}

    def arrays(value: object, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield ".".join(path), _standard(value).decode()
        elif isinstance(value, dict) and len(path) < _DEEPEST_WRAPPING:
            for name, inner in value.items():
                yield from arrays(inner, (*path, name))

    values = [name for name, value in whole.items() if not isinstance(value, list | dict)]
    return {} if naming.is_header(values) else dict(arrays(whole, ()))


def chosen_array(source: str, arrays: Mapping[str, str], path: str | None) -> str:
    """The only array, or the one that was asked for as a workbook's sheet would be."""
    if path in arrays or (path is None and len(arrays) == 1):
        return arrays[path or next(iter(arrays))]
    largest = max(arrays, key=lambda each: len(arrays[each]))
    raise InputError(f"{source} holds the arrays {listed(list(arrays))}. Choose one.").advising(
        Option("sheet", largest)
    )


def _has_only(keys: tuple[str, ...], block: bytes) -> bool:
    """Whether every line is an object with no other keys. That is quicker than to list them."""
    try:
        _decoder_of(keys).decode_lines(block)
    except (*_REFUSALS, ValueError):  # msgspec cannot name a field with a quote in it
        return False
    return True


@lru_cache(maxsize=1)
def _decoder_of(keys: tuple[str, ...]) -> msgspec.json.Decoder[msgspec.Struct]:
    names = {f"field{index}": key for index, key in enumerate(keys)}
    fields = [(name, msgspec.Raw, msgspec.Raw()) for name in names]
    row = msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(row)


def _keys(block: bytes) -> dict[str, None]:
    return dict.fromkeys(chain.from_iterable(_OBJECTS.decode_lines(block)))


def _parsed(parse: Callable[[bytes], T], block: bytes, lines: range, place: str) -> T:
    """Parse a block as it is or, failing that, once each line is rewritten as standard JSON."""
    try:
        return parse(block)
    except _REFUSALS:
        rows = {
            number: _standard_line(line.decode(), place, number)
            for number, line in zip(lines, block.split(b"\n"), strict=False)
            if line.strip()
        }
    try:
        return parse(b"\n".join(rows.values()))
    except _REFUSALS:
        # Depth is all that is left to object to: each library has a limit of its own.
        for number, row in rows.items():
            try:
                parse(row)
            except _REFUSALS:
                raise InputError(f"{place} {number}: {_TOO_DEEP}") from None
        raise


def _standard_line(line: str, place: str, number: int) -> bytes:
    fault = ""
    try:
        if isinstance(row := _LENIENT.decode(line), dict):
            return _standard(row)
    except json.JSONDecodeError as error:
        fault = f" (column {error.colno}: {_cause(error)})"
    except RecursionError:
        raise InputError(f"{place} {number}: {_TOO_DEEP}") from None
    raise InputError(f"{place} {number}: {quoted(line)} is not a JSON object{fault}. {_CURE}")


def _lenient_elements(text: str, source: str) -> Iterator[bytes]:
    """An array's elements as standard JSON, one at a time: as objects they take far more room."""

    def past_space(at: int) -> int:
        return space.end() if (space := _SPACE.match(text, at)) else at

    at, number = text.index("["), 0
    try:
        while not number or text.startswith(",", at):
            number += 1
            element, at = _LENIENT.raw_decode(text, past_space(at + 1))
            yield _standard(element)
            at = past_space(at)
        if not text.startswith("]", at):
            raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
        if (at := past_space(at + 1)) < len(text):
            raise json.JSONDecodeError("More follows the array", text, at)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source}, line {error.lineno}, column {error.colno}: this is not JSON "
            f"({_cause(error)}). Mend it, and check that the file is one whole array of objects."
        ) from None
    except RecursionError:
        raise InputError(f"{source}, element {number}: {_TOO_DEEP}") from None


def _standard(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeError:  # half of a surrogate pair, as in text that was cut inside an emoji
        return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _cause(error: json.JSONDecodeError) -> str:
    return re.sub(r"( starting)? at$", "", error.msg).lower()
