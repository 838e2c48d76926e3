"""The command line: a thin shell over the public API.

Command modules import nothing heavy until a command runs, which keeps `--help` instant.
"""

import io
import os
import sys

import click

from hotrank.cli import (
    contest,
    demo,
    evaluate,
    fit,
    letor,
    methods,
    rank,
    recommend,
    serve,
    simulate,
    sql,
)
from hotrank.errors import InputError
from hotrank.table import printable

BAD_INPUT = 2


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Start with `hotrank demo`. Every command's --help has an example.",
)
@click.version_option(package_name="hotrank")
def cli() -> None:
    """Rank things by popularity, explainably.

    Compare methods on your own log, fit the best, explain any rank, and ship it as SQL or as a
    live service.
    """


for command in (
    contest.contest,
    demo.demo,
    evaluate.backtest,
    evaluate.compare,
    fit.fit,
    letor.letor,
    methods.methods,
    rank.explain,
    rank.rank,
    recommend.recommend,
    serve.export,
    serve.import_,
    serve.serve,
    simulate.simulate,
    sql.sql,
):
    cli.add_command(command)


def main(arguments: list[str] | None = None) -> None:
    # Starting BLAS's threads costs more than they save on the small matrices here.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(arguments, prog_name="hotrank")
    except InputError as error:
        message = "\n".join(map(printable, str(error).split("\n")))
        click.echo(f"Error: {message}", err=True)
        sys.exit(BAD_INPUT)
