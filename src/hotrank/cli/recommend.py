"""`recommend`."""

from typing import Any

import click

import hotrank
from hotrank.cli import options, output
from hotrank.cli.options import example, option
from hotrank.cli.output import Output


@click.command(epilog=example("recommend train.txt -m wilson --candidates test.txt --top 10"))
@options.data
@options.one_method
@option("--candidates", metavar="FILE", help="A table of the viewers and items to rank.")
@options.limit
@options.now
@options.seed
@output.destination
@output.keep
@options.reading
def recommend(data: str, **given: Any) -> None:
    """Rank items for each viewer: the best 10, by default."""
    out, method = Output.take(given), options.take_method(given)
    top, keep = options.take_top(given, 10), out.take_keep(given)
    out.ranking(hotrank.recommend(data, method, top=top, keep=keep, **given))
