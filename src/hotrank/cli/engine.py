"""The options that choose where the work is done."""

from typing import TYPE_CHECKING, Any

import click

from hotrank.cli.options import option, together
from hotrank.errors import InputError

if TYPE_CHECKING:
    from hotrank.engines.opening import OnSpark

choice = together(
    option(
        "--engine",
        type=click.Choice(["local", "spark"], case_sensitive=False),
        default="local",
        help="Spark runs formulas on files that every worker can read.",
    ),
    option("--master", metavar="URL", help="Spark's master.  [default: this machine]"),
)


def take_data(data: str, options: dict[str, Any]) -> "str | OnSpark":
    """Remove --engine and --master from a command's options, and give the data to work on."""
    engine, master = options.pop("engine"), options.pop("master")
    if engine == "local":
        if master:
            raise InputError("--master is for Spark. Add --engine spark, or leave it out.")
        return data
    from hotrank.engines.opening import OnSpark

    return OnSpark(data, master)
