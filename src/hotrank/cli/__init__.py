"""The command line: a thin shell over the public API.

Command modules import nothing heavy until a command runs, which keeps `--help` instant.
"""

import atexit
import gc
import io
import os
import re
import signal
import sys
import threading
from contextlib import suppress

import click

from hotrank.cli import (
    audit,
    contest,
    demo,
    evaluate,
    experiment,
    explain,
    fit,
    letor,
    methods,
    rank,
    recommend,
    serve,
    simulate,
    sql,
)
from hotrank.cli.help import SectionedGroup
from hotrank.errors import InputError, Option, spell
from hotrank.files import discard_all
from hotrank.table import printable

BAD_INPUT = 2
INTERRUPTED = 130
_DATABASE_URL = re.compile(r"\w+://.*(@|password).*", re.DOTALL)


@click.group(
    cls=SectionedGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Start with `hotrank demo`. Every command's --help has an example.",
)
@click.version_option(package_name="hotrank")
def cli() -> None:
    """Rank things by popularity, explainably.

    Compare methods on your own log, fit the best, explain any rank, and ship it as SQL or as a
    live service.
    """


cli.add_section("Try it", demo.demo, simulate.simulate, methods.methods)
cli.add_section("Rank", rank.rank, explain.explain, recommend.recommend)
cli.add_section("Choose a method", evaluate.backtest, evaluate.compare, fit.fit)
cli.add_section("Ship it", sql.sql, serve.serve, serve.import_, serve.export)
cli.add_section("Launch safely", audit.audit, experiment.experiment)
cli.add_section("Research formats", contest.contest, letor.letor)


def main(arguments: list[str] | None = None) -> None:
    # Starting BLAS's threads costs more than they save on the small matrices here.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The libraries' objects live until exit, so looking through them for garbage is wasted time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows gives a pipe or a file its legacy code page. A terminal shows only its own.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    _tidy_up_on_signals()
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
    except OSError as error:  # as when click prints --help to a full disk
        click.echo(f"Error: {_without_urls(str(error), typed)}", err=True)
        with suppress(OSError):
            sys.stdout.close()
    sys.exit(BAD_INPUT)


def _tidy_up_on_signals() -> None:
    """Have the signals that end a process without unwinding remove its scratch files first."""

    def stop(number: int, _: object) -> None:
        discard_all()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # a container's first process outlives its own signal

    if threading.current_thread() is threading.main_thread():
        for each in signal.Signals:
            # One that is ignored, as under nohup, stays so.
            if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) == signal.SIG_DFL:
                signal.signal(each, stop)


def _without_urls(message: str, arguments: list[str]) -> str:
    """Hide database URLs in a message. One may hold a password, and errors quote arguments."""
    for argument in arguments:
        if url := _DATABASE_URL.search(argument):
            message = re.sub(re.escape(url[0]), "<a database URL>", message, flags=re.IGNORECASE)
    return message
