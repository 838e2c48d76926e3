"""Options that several commands share. A `bundle` hands a command several of them as one value."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, wraps
from inspect import signature
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, cast

import click

import hotrank
from hotrank.errors import InputError
from hotrank.options import ReadOptions

if TYPE_CHECKING:
    from hotrank.catalog import MethodLike
    from hotrank.engines.opening import OnSpark

Command = TypeVar("Command", bound=Callable[..., Any])

Limit: TypeAlias = int | Literal["all"] | None


class ScoringOptions(ReadOptions):
    """What every command that scores items passes straight on to the API."""

    now: str | None
    seed: int


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Combine decorators into one, in the order in which they would be stacked."""

    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def bundle(
    name: str, build: Callable[..., object], *options: Callable[[Any], Any]
) -> Callable[[Command], Command]:
    """Add options whose values go to `build`, and whose result is the command's argument `name`."""
    own = list(signature(build).parameters)

    def apply(command: Command) -> Command:
        @wraps(command)
        def run(**given: object) -> object:
            value = build(**{key: given.pop(key) for key in own if key in given})
            return command(**given, **{name: value})

        return together(*options)(cast(Command, run))

    return apply


def names_option(flag: str, metavar: str, help_: str) -> Callable[[Command], Command]:
    """An option that takes a list with commas, and adds to it if it is given again."""
    return option(
        flag,
        metavar=metavar,
        help=help_,
        multiple=True,
        callback=lambda _, __, given: ",".join(given) or None,
    )


def example(*lines: str) -> str:
    """Format example commands as an epilog that click will not rewrap."""
    return "\b\nExample:\n" + "\n".join(f"  hotrank {line}" for line in lines)


def one_of(*choices: str) -> "click.Choice[str]":
    return click.Choice(choices, case_sensitive=False)


option = click.option
COUNT = click.IntRange(1)

feedback = together(
    names_option("--actions", "GRADES", "Your own actions: met=0,yes=1,share=ignore."),
    names_option("--once", "ACTIONS", "Actions that count once per viewer and item."),
    option("--unrated", type=float, metavar="VALUE", help="A rating that means none, such as 0."),
    option("--like", type=float, help="The lowest rating that is an approval."),
    option("--scale", metavar="LOW..HIGH", help="The rating scale, such as 1..5."),
)
# Each reaches the command under the name that `hotrank.read` gives it.
reading = together(
    option(
        "--columns", metavar="NAMES", help="item=post,time=at; or viewer,item,_,time if no header."
    ),
    feedback,
    option("--items", metavar="FILE", multiple=True, help="A table of items' attributes."),
    names_option("--item-columns", "NAMES", "As --columns, for --items."),
    option("--viewers", metavar="FILE", multiple=True, help="A table of viewers' attributes."),
    names_option("--viewer-columns", "NAMES", "As --columns, for --viewers."),
    option("--trust", metavar="FILE", help="Rows of viewer,weight. Other viewers weigh 1."),
    option(
        "--duplicates",
        type=click.Choice(["sum", "last"]),
        help="For a counts table's rows that share an id.",
    ),
    option("--people", is_flag=True, help="Viewers and items share ids."),
    option("--encoding", metavar="NAME", help="The files' encoding, if it is guessed wrong."),
    option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2024."),
    option(
        "--sheet",
        metavar="NAME",
        help="The sheet of a workbook, or the array inside a JSON object.",
    ),
    option("--query", metavar="SELECT", help="The rows to read, when DATA is a PostgreSQL URL."),
    option("--items-query", metavar="SELECT", help="As --items, from that database."),
    option("--viewers-query", metavar="SELECT", help="As --viewers, from that database."),
)


def _prepare_to_read(_: click.Context, __: click.Parameter, given: str) -> str:
    from hotrank.allocator import keep_freed_memory
    from hotrank.threads import switch_threads_sooner

    keep_freed_memory()
    switch_threads_sooner()
    return given


data = click.argument("data", callback=_prepare_to_read)
now = option("--now", metavar="TIME", help="The instant to work at.  [default: the newest event]")
seed = option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="Seeds all chance."
)
features = option("--features", metavar="COLUMNS", help="The attributes that methods may use.")
top = option("--top", type=COUNT, metavar="K", help="Only the best K.")
list_limits = together(
    option("--where", metavar="RULE", help='Only pairs such as "viewer.sex != item.sex".'),
    option("--cap", type=COUNT, metavar="N", help="The most lists that one item may be in."),
    option(
        "--explore",
        type=click.FloatRange(0, 1),
        default=0.0,
        metavar="SHARE",
        help="The share of slots for items with little evidence.",
    ),
)
min_votes = option(
    "--min-votes", type=click.IntRange(0), default=0, metavar="N", help="Skip items with fewer."
)


def _methods(
    method: Sequence[str], formula: Sequence[str], params: Sequence[str]
) -> list["MethodLike"]:
    if params and not formula:
        raise InputError("--param is for --formula. Set a method's own as in -m wilson:z=1.")
    return [*method, *(_formulas(formula, params) if formula else ())]


def _method(
    method: Sequence[str], formula: Sequence[str], params: Sequence[str]
) -> "MethodLike | None":
    return only(_methods(method, formula, params))


def _method_options(more: str) -> Callable[[Any], Any]:
    """-m, --formula and --param, with `more` at the end of the first two's help."""
    many = partial(option, multiple=True)
    stock = "NAME, NAME:key=value,... or a ranker file. See `hotrank methods`."
    own = 'Your own, such as "net / (age + 2) ^ gravity".'
    return together(
        many("-m", "--method", metavar="METHOD", help=stock + more),
        many("--formula", metavar="TEXT", help=own + more),
        many("--param", "params", metavar="NAME=VALUE", help="A parameter of --formula."),
    )


one_method = bundle("method", _method, _method_options(""))
method_and_baseline = bundle("methods", _methods, _method_options(""))
many_methods = bundle("methods", _methods, _method_options(" Repeatable."))


def only(methods: Sequence["MethodLike"]) -> "MethodLike | None":
    if len(methods) > 1:
        raise InputError("This command takes one method. Give one -m, or one --formula.")
    return methods[0] if methods else None


def take_baseline(
    methods: list["MethodLike"], baseline: str | None
) -> tuple[list["MethodLike"], "MethodLike | None"]:
    """Make the --formula the baseline, if --baseline says `formula`."""
    if baseline is None or baseline.strip().lower() != "formula":
        return methods, baseline
    formulas = [each for each in methods if not isinstance(each, str)]
    if len(formulas) != 1:
        raise InputError("--baseline formula means your own rule. Give it with one --formula.")
    return [each for each in methods if isinstance(each, str)], formulas[0]


def _formulas(texts: Sequence[str], pairs: Sequence[str]) -> list["hotrank.Formula"]:
    """Parse each --formula, giving it those of the --param values that it uses."""
    from hotrank.formula.parse import parse

    params = {}
    for pair in (part for each in pairs for part in each.split(",")):
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"--param: cannot read {pair!r}. Write it as in --param gravity=1.8.")
        params[name] = value
    # A name that no formula uses goes to them all, which will say what is wrong with it.
    used = {name for text in texts for name in parse(text).names}
    formulas = []
    for text in texts:
        own = {k: v for k, v in params.items() if k in parse(text).names or k not in used}
        formulas.append(replace(hotrank.Formula.parse(text, own), label=" ".join(text.split())))
    return formulas


def _limit(top: int | None, everything: bool) -> Limit:
    if top and everything:
        raise InputError("--top and --all disagree. Give one of them.")
    return "all" if everything else top


def top_of(limit: Limit, default: int | None) -> int | None:
    return None if limit == "all" else limit or default


limit = bundle(
    "limit", _limit, top, option("--all", "everything", is_flag=True, help="Every item.")
)


def _on_engine(data: str, engine: str, master: str | None) -> "str | OnSpark":
    if engine == "spark":
        from hotrank.engines.opening import OnSpark

        return OnSpark(data, master)
    if master:
        raise InputError("--master is for Spark. Add --engine spark, or leave it out.")
    return data


data_on_engine = bundle(
    "data",
    _on_engine,
    data,
    option(
        "--engine",
        type=one_of("local", "spark"),
        default="local",
        help="Spark runs formulas on files that every worker can read.",
    ),
    option("--master", metavar="URL", help="Spark's master.  [default: this machine]"),
)
