"""The --report option, for the commands that compare methods."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar, cast

import hotrank
from hotrank.cli import output
from hotrank.cli.options import option
from hotrank.errors import InputError, Option
from hotrank.options import ReadOptions

if TYPE_CHECKING:
    from hotrank.catalog import MethodLike
    from hotrank.log.log import Log

report = option("--report", metavar="FILE", help="Also write an HTML report to send to others.")
Input = TypeVar("Input")
Options = TypeVar("Options", bound=Mapping[str, object])


class Report:
    """Writes --report. That needs the log as well as the result, so it reads the data for both."""

    def __init__(self, path: str | None, reading: Mapping[str, object]) -> None:
        self._path = output.refuse_overwriting(path)
        self._reading = {k: reading[k] for k in ReadOptions.__annotations__ if k in reading}
        self._log: Log | None = None

    def read(
        self, data: Input, methods: Sequence[MethodLike], given: Options
    ) -> tuple[Input | Log, Options]:
        """Read the data if a report is wanted. Returns it, and the options not yet applied."""
        if self._path is None:
            return data, given
        if not isinstance(data, str):
            raise InputError("--report needs the events on this machine. Leave out --engine spark.")
        from hotrank.api.inputs import reading_for

        reading = cast("ReadOptions", self._reading)
        self._log = hotrank.read(data, **reading_for(data, map(hotrank.method, methods), reading))
        return self._log, cast("Options", {k: v for k, v in given.items() if k not in reading})

    def write(
        self, result: hotrank.Comparison | hotrank.Fit, now: str | None, ranker: str | None = None
    ) -> None:
        """Write the report, if one is wanted. Call it last, so that a failure loses no result."""
        if self._path and self._log:
            words, ranker = list(self._words()), ranker or "ranker.json"
            hotrank.write_report(
                result, self._log, self._path, now=now, reading=words, ranker=ranker
            )
            output.note([f"Wrote {self._path}."])

    def _words(self) -> Iterator[str]:
        """Rebuild the reading options as command-line words, hiding any database's address."""
        for name, given in self._reading.items():
            for value in given if isinstance(given, tuple) else [given]:
                if value is not None and value is not False:
                    yield Option(name).as_flag()
                    if value is not True:
                        yield "URL" if "://" in str(value) else str(value)
