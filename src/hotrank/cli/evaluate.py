"""`compare` and `backtest`."""

from collections.abc import Callable
from typing import Any

import click

import hotrank
from hotrank.cli import engine, options, output
from hotrank.cli.options import example, option, together
from hotrank.cli.output import Output
from hotrank.cli.report import report, reported

_shared = together(
    option("--baseline", metavar="METHOD", help="Also show each method's gain over this."),
    options.features,
    options.now,
    options.seed,
    output.destination,
    report,
    engine.choice,
    options.reading,
)
timing = together(
    option("--from", "start", metavar="TIME", help="The first cut.  [default: the last 30%]"),
    option("--every", metavar="SPAN", help="The time between cuts.  [default: the site's pace]"),
    option("--horizon", metavar="SPAN", help="How far ahead votes count.  [default: the same]"),
    option("--target", metavar="ACTIONS", default="", help="Count only these actions as gain."),
)


@click.command(epilog=example("compare log.csv -m wilson -m bayes -m average:click=10"))
@options.data
@options.many_methods
@option(
    "--split",
    type=click.Choice(["viewers", "time", "rows", "none"], case_sensitive=False),
    help="What to hold out; rows and none flatter.  [default: viewers]",
)
@option("--from", "start", metavar="TIME", help="Where --split time divides the log.")
@option("--first", type=click.IntRange(1), metavar="N", help="Grade a viewer's first N showings.")
@option(
    "--empty",
    type=click.Choice(["skip", "one", "zero"], case_sensitive=False),
    default="skip",
    help="How to score a viewer with no approval.",
)
@_shared
def compare(data: str, **given: Any) -> None:
    """Score methods on viewers they have never met."""
    _run(hotrank.compare, data, given)


@click.command(
    epilog=example("backtest votes.csv --items posts.csv -m hackernews -m auto --horizon 6h")
)
@options.data
@options.many_methods
@timing
@_shared
def backtest(data: str, **given: Any) -> None:
    """Score hot lists against the votes that came next."""
    _run(hotrank.backtest, data, given)


def _run(verb: Callable[..., "hotrank.Comparison"], data: str, given: dict[str, Any]) -> None:
    out, given["methods"] = Output.take(given), options.take_methods(given)
    comparison, write_report = reported(verb, engine.take_data(data, given), given)
    output.note(comparison.notes)
    out.show(comparison.__repr__, comparison.frame, comparison.to_dict())
    if not out.on_screen:
        output.note([comparison.verdict, comparison.protocol, *comparison.caveats])
    write_report()
