"""The `compare` and `backtest` commands."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

import click

import hotrank
from hotrank.cli import options, output
from hotrank.cli.options import COUNT, ScoringOptions, example, one_of, option, together
from hotrank.cli.output import Output
from hotrank.cli.report import Report, report

if TYPE_CHECKING:
    from hotrank.catalog import MethodLike
    from hotrank.engines.opening import OnSpark
    from hotrank.evaluate.compare import Empty
    from hotrank.evaluate.splits import SplitName

_shared = together(
    option("--baseline", metavar="METHOD", help="Also show each method's gain over this."),
    options.features,
    options.now,
    options.seed,
    output.destination,
    report,
    options.reading,
)
timing = together(
    option("--from", "start", metavar="TIME", help="The first cut.  [default: the last 30%]"),
    option("--every", metavar="SPAN", help="The time between cuts.  [default: the site's pace]"),
    option("--horizon", metavar="SPAN", help="How far ahead votes count.  [default: the same]"),
    option("--target", metavar="ACTIONS", default="", help="Count only these actions as gain."),
)


class _TestOptions(ScoringOptions):
    start: str | None
    features: str | None


class BacktestOptions(_TestOptions):
    every: str | None
    horizon: str | None
    target: str


class _CompareOptions(_TestOptions):
    split: SplitName | None
    first: int | None
    empty: Empty


@click.command(epilog=example("compare log.csv -m wilson -m bayes -m average:click=10"))
@options.data_on_engine
@options.many_methods
@option(
    "--split",
    type=one_of("viewers", "time", "rows", "none"),
    help="What to hold out; rows and none flatter.  [default: viewers]",
)
@option("--from", "start", metavar="TIME", help="Where --split time divides the log.")
@option("--first", type=COUNT, metavar="N", help="Grade a viewer's first N showings.")
@option(
    "--empty",
    type=one_of("skip", "one", "zero"),
    default="skip",
    help="How to score a viewer with no approval.",
)
@_shared
def compare(
    data: str | OnSpark,
    methods: list[MethodLike],
    baseline: str | None,
    out: Output,
    report: str | None,
    **given: Unpack[_CompareOptions],
) -> None:
    """Score methods on viewers they have never met."""
    page = Report(report, given)
    log, given = page.read(data, methods, given)
    _show(hotrank.compare(log, methods, baseline=baseline, **given), out, page, given["now"])


@click.command(
    epilog=example("backtest votes.csv --items posts.csv -m hackernews -m auto --horizon 6h")
)
@options.data_on_engine
@options.many_methods
@timing
@_shared
def backtest(
    data: str | OnSpark,
    methods: list[MethodLike],
    baseline: str | None,
    out: Output,
    report: str | None,
    **given: Unpack[BacktestOptions],
) -> None:
    """Score hot lists against the votes that came next."""
    page = Report(report, given)
    log, given = page.read(data, methods, given)
    _show(hotrank.backtest(log, methods, baseline=baseline, **given), out, page, given["now"])


def _show(comparison: hotrank.Comparison, out: Output, page: Report, now: str | None) -> None:
    output.note(comparison.notes)
    out.result(comparison, comparison.to_dict())
    if not out.on_screen:
        output.note([comparison.verdict, comparison.protocol, *comparison.caveats])
    page.write(comparison, now)
