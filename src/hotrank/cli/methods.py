"""The `methods` command."""

from textwrap import dedent, fill, indent
from typing import TYPE_CHECKING

import click

import hotrank
from hotrank.cli import output
from hotrank.cli.options import example
from hotrank.cli.output import Output
from hotrank.table import text_table

if TYPE_CHECKING:
    from hotrank.methods.base import Method


@click.command(epilog=example("methods", "methods wilson"))
@click.argument("name", required=False)
@output.destination
def methods(name: str | None, out: Output) -> None:
    """List the methods, or show one in full."""
    import polars as pl

    from hotrank import catalog

    one = None if name is None else catalog.method(name)
    listed = list(hotrank.METHODS.values()) if one is None else [one]
    records = [
        {"name": each.name, "summary": each.summary, "needs": each.needs, "hot": each.hot}
        | {"params": {p.name: each.values.get(p.name) for p in each.params}}
        for each in listed
    ]
    frame = pl.DataFrame([r | {"params": _params(m)} for r, m in zip(records, listed, strict=True)])
    out.show(lambda: _overview() if one is None else _in_full(one), frame, records)


def _params(method: "Method") -> str:
    return ", ".join(
        f"{p.name}={p.show(method.values[p.name])}" if p.name in method.values else p.name
        for p in method.params
    )


def _overview() -> str:
    from hotrank.families import FAMILIES
    from hotrank.formula.vocabulary import MATHS, STOCK_TERMS, TALLYING

    lines = []
    for family, members in FAMILIES.items():
        lines.append(family)
        for each in members:
            takes = f" Takes {_params(each)}." if each.params else ""
            lines += [f"  {each.name:<15}{each.summary}", f"{'':<17}Needs {each.needs}.{takes}"]
        lines.append("")
    names = [name for name in STOCK_TERMS.terms if name != "weight"]
    closing = (
        "An action's name as a key sets its weight, as in average:click=10. --formula may use "
        f"{', '.join(names)}, created, now, actions' counts, numeric attributes, and the functions "
        f"{', '.join([*MATHS, *TALLYING])}. `hotrank methods NAME` shows a method's formula."
    )
    return "\n".join([*lines, fill(closing, 100)])


def _in_full(method: "Method") -> str:
    parts = [f"{method.name}: {method.summary}\nNeeds {method.needs}."]
    if method.params:
        rows = [
            (p.name, "-" if p.sets else p.show(method.values.get(p.name)), p.meaning)
            for p in method.params
        ]
        parts.append(text_table(["parameter", "value", "meaning"], rows))
    if method.formula:
        parts.append(indent(dedent(method.formula.text).strip(), "    "))
    return "\n\n".join(parts)
