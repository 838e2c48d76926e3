"""`contest`."""

from typing import Any

import click

import hotrank
from hotrank.cli import options, output
from hotrank.cli.options import example, option
from hotrank.cli.output import Output
from hotrank.table import text_table

_to_file = option("-o", "--output", "path", metavar="FILE", help="Write here, not to the screen.")


@click.group(epilog=example("contest ranks train.txt test.txt -m wilson -o submission.txt"))
def contest() -> None:
    """Work with the Jiayuan dating contest's files."""


@contest.command(epilog=example("contest split train.txt --fold 1 -o fold1"))
@click.argument("train")
@option("--fold", type=int, default=1, metavar="K", help="The fifth to hold out, from 1 to 5.")
@option("--split", "by", type=click.Choice(["viewers", "rows"]), default="viewers")
@option("-o", "--output", "folder", metavar="DIR", required=True, help="The folder to write to.")
@options.seed
def split(train: str, **given: Any) -> None:
    """Split a log 4:1 into train.txt, test.txt and labels.txt."""
    output.note([f"Wrote {', '.join(map(str, hotrank.contest.split(train, **given)))}."])


@contest.command(epilog=example("contest labels train.txt -o labels.txt"))
@click.argument("log")
@_to_file
@options.reading
def labels(log: str, path: str | None, **given: Any) -> None:
    """Write each viewer's grades for their candidates."""
    output.refuse_overwriting(path)
    output.write_text(hotrank.contest.labels(log, **given), path)


@contest.command(epilog=example("contest ranks train.txt test.txt -m wilson -o submission.txt"))
@click.argument("train")
@click.argument("candidates")
@options.one_method
@_to_file
@options.reading
def ranks(train: str, candidates: str, path: str | None, **given: Any) -> None:
    """Write a submission: the rank of each viewer's candidates."""
    output.refuse_overwriting(path)
    method = options.take_method(given)
    output.write_text(hotrank.contest.ranks(train, candidates, method, **given), path)


@contest.command(epilog=example("contest evaluate labels.txt submission.txt"))
@click.argument("labels")
@click.argument("ranks")
@output.destination
def evaluate(labels: str, ranks: str, **given: Any) -> None:
    """Score a submission as the contest did."""
    import polars as pl

    out, scores = Output.take(given), hotrank.contest.evaluate(labels, ranks)
    out.show(lambda: text_table([*scores], [[*scores.values()]]), pl.DataFrame([scores]), scores)


@contest.command(epilog=example("contest reproduce contest/"))
@click.argument("folder", metavar="DIR")
@options.seed
@output.destination
def reproduce(folder: str, seed: int, **given: Any) -> None:
    """Print the published table beside the same runs on these files."""
    out, table = Output.take(given), hotrank.contest.reproduce(folder, seed=seed)
    output.note(table.notes)
    out.show(table.__repr__, table.frame)
