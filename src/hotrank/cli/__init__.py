"""The command line: a thin shell over the public API.

Command modules import nothing heavy until a command runs, which keeps `--help` instant.
"""

import importlib
import io
import os
import pkgutil
import sys

import click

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


for module in pkgutil.iter_modules(__path__):
    for name, command in vars(importlib.import_module(f"{__name__}.{module.name}")).items():
        is_own = module.name not in ("contest", "letor") or name == module.name
        if isinstance(command, click.Command) and is_own:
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
