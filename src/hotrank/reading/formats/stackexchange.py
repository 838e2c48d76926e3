"""A Stack Exchange dump as two ordinary tables: posts with a parent, and votes on them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from xml.parsers import expat

import numpy as np
import polars as pl

from hotrank.errors import InputError
from hotrank.log.ids import Codebook
from hotrank.options import ReadOptions
from hotrank.reading.cells import values as cells
from hotrank.reading.columns.roles import Naming
from hotrank.reading.columns.spellings import VOTE_TYPES
from hotrank.reading.formats.sources import File, open_table
from hotrank.reading.formats.text import SAMPLE_BYTES, detect_encoding
from hotrank.reading.rows import Batch, RowSource, held, trimmed
from hotrank.wording import counted

# Not AnswerCount or LastActivityDate: the answers themselves tell those, as of any instant.
POST_FACTS = ("created", "views", "parent")
_QUESTION, _ANSWER = "1", "2"

_VOTE_COLUMNS = ("PostId", "VoteTypeId", "CreationDate")
_POST_COLUMNS = ("Id", "PostTypeId", "ParentId", "CreationDate")
_POST_ATTRIBUTES = (
    "Title", "Tags", "Score", "ViewCount", "AnswerCount", "CommentCount", "FavoriteCount",
    "OwnerUserId", "AcceptedAnswerId", "LastActivityDate", "ClosedDate",
)  # fmt: skip
# Since 2024, every site's dump has an invented question and answer with these ids.
_FABRICATED = ["1000000001", "1000000010"]
# Character references, less the line ends that fill every body.
_REFERENCE = re.compile(r"&#(?!x[AD];)(?:x([0-9A-Fa-f]{1,32})|([0-9]{1,32}));")
_UNFINISHED_REFERENCE = re.compile(r"&(#x?[0-9A-Fa-f]{0,32})?")


def open_dump(folder: Path, options: ReadOptions) -> tuple[RowSource, RowSource]:
    """Open a dump as two tables: the up and down votes, and the questions and answers."""
    posts = _open(folder, "posts", _POST_COLUMNS, _POST_ATTRIBUTES, options)
    # Public dumps leave the voter blank, and a site's own need not.
    votes = _open(folder, "votes", _VOTE_COLUMNS, ("UserId",), options)
    dumped = posts.whole()
    everything = [
        batch.filter(~cells.ids(batch, "Id").is_in(_FABRICATED, nulls_equal=True))
        for batch in dumped
    ]
    if fabricated := sum(map(len, dumped)) - sum(map(len, everything)):
        posts.remarks["fabricated"] = (
            f"{counted(fabricated, 'post')} that Stack Exchange fabricates for its dumps left out"
        )
    threads = [_threads(batch) for batch in everything]
    # Codes rise as ids are met: first the posts in threads, then the others, then unknown ones.
    book = Codebook()
    last_kept, last_posted = (
        max((book.encode(cells.ids(batch, "Id")).max(initial=-1) for batch in batches), default=-1)
        for batches in (threads, everything)
    )
    if others := sum(map(len, everything)) - sum(map(len, threads)):
        posts.remarks["others"] = f"{counted(others, 'post')} in no thread (wikis, mostly) left out"

    def batches(_: object = ()) -> Iterator[Batch]:
        left_out: Counter[str] = Counter()
        for batch in votes.batches():
            kind = cells.required_ids(batch, "VoteTypeId")
            post = cells.required_ids(batch, "PostId")
            code = pl.Series(book.encode(post))
            keep = pl.repeat(True, len(batch), eager=True)
            for reason, passes in (
                ("on fabricated posts", ~post.is_in(_FABRICATED)),
                ("on deleted posts", code <= last_posted),
                ("on posts in no thread", code <= last_kept),
                ("of other types than up and down", kind.is_in(list(VOTE_TYPES))),
            ):
                left_out[reason] += int((keep & ~passes).sum())
                keep &= passes
            named = batch.frame.with_columns(kind.replace(VOTE_TYPES))
            yield replace(batch, frame=named).filter(keep)
        for reason, number in (+left_out).items():
            votes.remarks[reason] = f"{counted(number, 'vote')} {reason} left out"

    voted = replace(votes, name=str(folder), batches=batches)
    return voted, replace(posts, batches=held(*threads))


def _threads(posts: Batch) -> Batch:
    """Keep the questions, and the answers whose question is in the dump."""
    kind, parent = cells.ids(posts, "PostTypeId"), cells.ids(posts, "ParentId")
    questions = cells.ids(posts, "Id").filter(kind == _QUESTION)
    is_answer = (kind == _ANSWER) & parent.is_in(questions.implode())
    return posts.filter(((kind == _QUESTION) | is_answer).fill_null(False))


def _open(
    folder: Path, stem: str, needed: Sequence[str], wanted: Sequence[str], options: ReadOptions
) -> RowSource:
    files = {path.name.lower(): path for path in folder.iterdir()}
    names = (f"{stem}.{kind}{zipped}" for kind in ("xml", "csv") for zipped in ("", ".gz"))
    path = next((files[name] for name in names if name in files), None)
    if path is None:
        raise InputError(
            f"{folder} is a folder, but not a Stack Exchange dump: it has no {stem.title()}.xml or "
            f"{stem.title()}.csv. Name a file, or several as in '{folder}/*.csv'."
        )
    if ".xml" in path.name.lower():
        return _xml_table(File(str(path)), [*needed, *wanted], options.get("encoding"))
    table = open_table(path, Naming("columns", ("item",)), options)
    if missing := [name for name in needed if name not in table.headers]:
        raise InputError(f"{path} has no column {missing[0]!r}. Export it with the dump's columns.")
    kept = [name for name in (*needed, *wanted) if name in table.headers]

    def batches(_: object = ()) -> Iterator[Batch]:
        return (replace(batch, frame=batch.frame[kept]) for batch in table.batches())

    return replace(table, headers=kept, batches=batches)


def _xml_table(file: File, headers: Sequence[str], encoding: str | None) -> RowSource:
    with file.open() as stream:
        encoding = encoding or detect_encoding(stream.read(SAMPLE_BYTES), file.name)

    def batches(_: object = ()) -> Iterator[Batch]:
        rows: list[list[str | None]] = []
        lines: list[int] = []
        parser = expat.ParserCreate()

        def on_element(name: str, attributes: dict[str, str]) -> None:
            if name == "row":
                rows.append([attributes.get(header) for header in headers])
                lines.append(parser.CurrentLineNumber)

        def on_doctype(*_: object) -> None:
            # Entities are declared in a DOCTYPE, so without one nothing can expand or be fetched.
            raise expat.ExpatError(f"a dump has no DOCTYPE: line {parser.CurrentLineNumber}")

        parser.StartElementHandler, parser.StartDoctypeDeclHandler = on_element, on_doctype
        # An empty piece tells the parser that the file has ended.
        for piece in chain(filter(None, _well_formed(file.text(encoding))), [""]):
            try:
                parser.Parse(piece, not piece)
            except expat.ExpatError as error:
                raise InputError(
                    f"{file.name} is not a dump's XML ({error}). Unpack the dump again."
                ) from error
            if rows:
                frame = pl.DataFrame(rows, dict.fromkeys(headers, pl.String), orient="row")
                yield Batch(trimmed(frame), f"{file.name}, line", np.array(lines))
                rows.clear()
                lines.clear()

    return RowSource(file.name, headers, batches)


def _well_formed(pieces: Iterable[str]) -> Iterator[str]:
    """Replace references to characters that XML 1.0 forbids. Dumps have them, and expat stops."""
    held = ""
    for piece in pieces:
        text = held + piece
        unfinished = _UNFINISHED_REFERENCE.fullmatch(text, max(text.rfind("&"), 0))
        held = unfinished[0] if unfinished else ""
        yield _REFERENCE.sub(_allowed, text.removesuffix(held))
    yield held


def _allowed(reference: re.Match[str]) -> str:
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    is_allowed = 0x20 <= code < 0xD800 or 0xE000 <= code < 0xFFFE or 0x10000 <= code < 0x110000
    return reference[0] if is_allowed or code in (0x9, 0xA, 0xD) else "\ufffd"
