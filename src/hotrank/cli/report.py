"""`--report`, for the commands that compare methods."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import hotrank
from hotrank.cli import output
from hotrank.cli.options import option
from hotrank.errors import InputError
from hotrank.reading.options import ReadOptions

Result = TypeVar("Result", "hotrank.Comparison", "hotrank.Fit")

report = option("--report", metavar="FILE", help="Also write an HTML report to send to others.")


def reported(
    verb: Callable[..., Result], data: object, given: dict[str, Any], ranker: str | None = None
) -> tuple[Result, Callable[[], None]]:
    """Run a verb, and give a step that writes the report if one was asked for.

    That step is separate so that a report that cannot be written costs no result.
    """
    path = given.pop("report")
    if path is None:
        return verb(data, **given), lambda: None
    if not isinstance(data, str):
        raise InputError("--report needs the events on this machine. Leave out --engine spark.")
    from hotrank.api.inputs import reading_for

    output.refuse_overwriting(path)
    reading = {name: given.pop(name) for name in ReadOptions.__annotations__ if name in given}
    named = [hotrank.method(each) for each in given.get("methods", [given.get("method")])]
    log = hotrank.read(data, **reading_for(data, named, cast("ReadOptions", reading)))
    result = verb(log, **given)

    def write() -> None:
        hotrank.write_report(
            result,
            log,
            path,
            now=given["now"],
            reading=_words(reading),
            ranker=ranker or "ranker.json",
        )
        output.note([f"Wrote {path}."])

    return result, write


def _words(reading: dict[str, Any]) -> list[str]:
    """Reading options as they were typed, less any database's address."""
    words = []
    for name, given in reading.items():
        for value in given if isinstance(given, tuple) else [given]:
            if value is not None and value is not False:
                words.append(f"--{name.replace('_', '-')}")
                words += [] if value is True else ["URL" if "://" in str(value) else str(value)]
    return words
