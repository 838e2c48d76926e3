"""`rank` and `explain`."""

from dataclasses import asdict
from typing import Any

import click

import hotrank
from hotrank.cli import engine, options, output
from hotrank.cli.options import example, option
from hotrank.cli.output import Output

SCREENFUL = 25


@click.command(
    epilog=example(
        "rank votes.csv -m hackernews:gravity=1.5 --top 10", "rank products.xlsx -o sorted.xlsx"
    )
)
@options.data
@options.one_method
@options.limit
@options.now
@option("--by", metavar="COLUMN", help="Rank within each value of this attribute.")
@option(
    "--min-votes", type=click.IntRange(0), default=0, metavar="N", help="Skip items with fewer."
)
@options.seed
@output.destination
@output.keep
@engine.choice
@options.reading
def rank(data: str, **given: Any) -> None:
    """Rank the items of a log or a table of counts.

    The screen shows the best 25; files, JSON and CSV get every item.
    """
    out = Output.take(given)
    asked = given["top"] or given["everything"]
    top = options.take_top(given, SCREENFUL if out.on_screen else None)
    method, keep = options.take_method(given), out.take_keep(given)
    source = engine.take_data(data, given)
    ranking = hotrank.rank(source, method, top=top, keep=keep, **given)
    out.ranking(ranking)
    if not asked and top and len(ranking) >= top:
        output.note([f"These are the best {top}. --top K or --all shows more."])


@click.command(epilog=example("explain votes.csv post-42 -m reddit"))
@options.data
@click.argument("item")
@click.argument("other", required=False)
@options.one_method
@option("--viewer", metavar="ID", help="Explain it for one viewer, under a learned method.")
@options.now
@options.seed
@output.destination
@options.reading
def explain(data: str, item: str, other: str | None, **given: Any) -> None:
    """Say why ITEM ranks where it does, and how it could rise.

    It is set beside OTHER, or else beside the item just above it.
    """
    import polars as pl

    out, method = Output.take(given), options.take_method(given)
    explanation = hotrank.explain(data, item, other, method=method, **given)
    output.note(explanation.notes)
    terms = pl.DataFrame([asdict(term) for term in explanation.terms])
    out.show(explanation.__repr__, terms, explanation.to_dict())
