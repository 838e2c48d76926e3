"""The `fit` command."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

import click

import hotrank
from hotrank.cli import options, output
from hotrank.cli.evaluate import BacktestOptions, timing
from hotrank.cli.options import example, one_of, option
from hotrank.cli.output import Output
from hotrank.cli.report import Report, report

if TYPE_CHECKING:
    from hotrank.catalog import MethodLike
    from hotrank.methods.base import Goal, Ship


class _Options(BacktestOptions):
    goal: Goal | None
    ship: Ship | None
    budget: str


@click.command(
    epilog=example(
        "fit votes.csv --items posts.csv --goal hot --ship events -o ranker.json",
        "fit log.csv -m wilson -o ranker.json",
    )
)
@options.data
@options.one_method
@output.to_file("The ranker file to write.")
@option(
    "--goal",
    type=one_of("best", "hot"),
    help="Rank for new viewers, or for the next votes.  [default: what suits]",
)
@option(
    "--ship",
    type=one_of("counts", "events"),
    help="Allow only what SQL over such a table can compute.",
)
@option("--budget", metavar="SPAN", default="2m", show_default=True, help="The time to search for.")
@timing
@options.features
@options.now
@options.seed
@output.format_option
@report
@options.reading
def fit(
    data: str,
    method: MethodLike | None,
    path: str | None,
    out: Output,
    report: str | None,
    **given: Unpack[_Options],
) -> None:
    """Tune or train a method, and save it as a ranker.

    The default method is auto. The gain is measured on data that was kept back.
    """
    page = Report(report, given)
    log, given = page.read(data, [method or "auto"], given)
    result = hotrank.fit(log, method or "auto", **given)
    output.note(result.notes)
    if path is not None:
        result.save(path)
    out.result(result, result.to_dict())
    output.note([f"Wrote {path}. Use it with -m {path}." if path else "Add -o FILE to save it."])
    page.write(result, given["now"], path)
