"""The command line: a thin shell over the public API.

Command modules import nothing heavy until a command runs, which keeps `--help` instant.
"""

import atexit
import gc
import io
import os
import re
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
from hotrank.errors import InputError, Option, spell
from hotrank.table import printable

BAD_INPUT = 2
INTERRUPTED = 130
_DATABASE_URL = re.compile(r"\w+://.*(@|password).*", re.DOTALL)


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
    # The libraries' objects live until exit, so looking through them for garbage is wasted time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    typed = sys.argv[1:] if arguments is None else arguments
    try:
        sys.exit(cli(typed, prog_name="hotrank", standalone_mode=False) or 0)
    except click.Abort:
        sys.exit(INTERRUPTED)
    except click.ClickException as error:
        error.show(shown := io.StringIO())
        click.echo(_without_urls(shown.getvalue(), typed), err=True, nl=False)
    except InputError as error:
        lines = _without_urls(spell(error.message, Option.as_flag), typed).split("\n")
        click.echo("Error: " + "\n".join(map(printable, lines)), err=True)
    sys.exit(BAD_INPUT)


def _without_urls(message: str, arguments: list[str]) -> str:
    """Hide database URLs in a message. One may hold a password, and errors quote arguments."""
    for argument in arguments:
        if url := _DATABASE_URL.search(argument):
            message = re.sub(re.escape(url[0]), "<a database URL>", message, flags=re.IGNORECASE)
    return message
