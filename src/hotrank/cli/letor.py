"""The `letor` commands, which work on svm_rank's file formats."""

from typing import Unpack

import click

import hotrank
from hotrank.cli import options, output
from hotrank.cli.options import example, option
from hotrank.cli.output import Output
from hotrank.options import ReadOptions


@click.group(epilog=example("letor learn -c 3 train.dat model.dat"))
def letor() -> None:
    """Stand in for svm_rank, on its own file formats."""


@letor.command(epilog=example("letor export log.csv --items items.csv -o train.dat"))
@options.data
@option("--candidates", metavar="FILE", help="Export these pairs, labelled 0, to be classified.")
@output.to_file()
@options.features
@options.seed
@options.reading
def export(
    data: str,
    candidates: str | None,
    path: str | None,
    features: str | None,
    seed: int,
    **given: Unpack[ReadOptions],
) -> None:
    """Write a log as LETOR lines, a query for each viewer."""
    lines = hotrank.letor.export(data, candidates=candidates, features=features, seed=seed, **given)
    output.note(lines.notes)
    if path is None or path == "-":
        for piece in lines:
            output.echo(piece)
    else:
        lines.save(path)


@letor.command(epilog=example("letor learn -c 3 train.dat model.dat"))
@option("-c", type=float, default=0.01, show_default=True, help="The cost of training error.")
@click.argument("train")
@click.argument("model")
def learn(train: str, model: str, c: float) -> None:
    """Train a linear ranking SVM, and write its model file."""
    output.refuse_overwriting(model)
    found = hotrank.letor.learn(train, model, c=c)
    output.note(
        [f"Wrote {model}. Objective {found.objective:.8g}, within {found.gap:.1g} of the least."]
    )


@letor.command(epilog=example("letor classify test.dat model.dat predictions.txt"))
@click.argument("test")
@click.argument("model")
@click.argument("predictions")
@output.format_option
def classify(test: str, model: str, predictions: str, out: Output) -> None:
    """Write a score for each line of TEST, and print NDCG."""
    output.refuse_overwriting(predictions)
    scores = hotrank.letor.classify(test, model, predictions)
    output.note([f"Wrote {predictions}." + ("" if scores else " Its labels give no NDCG.")])
    if scores:
        out.figures(scores)
