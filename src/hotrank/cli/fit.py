"""`fit`."""

from typing import Any

import click

import hotrank
from hotrank.cli import options, output
from hotrank.cli.evaluate import timing
from hotrank.cli.options import example, option
from hotrank.cli.output import Output
from hotrank.cli.report import report, reported


@click.command(
    epilog=example(
        "fit votes.csv --items posts.csv --goal hot --ship events -o ranker.json",
        "fit log.csv -m wilson -o ranker.json",
    )
)
@options.data
@options.one_method
@option("-o", "--output", "path", metavar="FILE", help="The ranker file to write.")
@option(
    "--goal",
    type=click.Choice(["best", "hot"], case_sensitive=False),
    help="Rank for new viewers, or for the next votes.  [default: what suits]",
)
@option(
    "--ship",
    type=click.Choice(["counts", "events"], case_sensitive=False),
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
def fit(data: str, path: str | None, **given: Any) -> None:
    """Tune or train a method, and save it as a ranker.

    The default method is auto. The gain is measured on data that was kept back.
    """
    out, given["method"] = Output.take(given), options.take_method(given) or "auto"
    output.refuse_overwriting(path)
    result, write_report = reported(hotrank.fit, data, given, path)
    output.note(result.notes)
    if path is not None:
        result.save(path)
    out.show(result.__repr__, result.check.frame, result.to_dict())
    output.note([f"Wrote {path}. Use it with -m {path}." if path else "Add -o FILE to save it."])
    write_report()
