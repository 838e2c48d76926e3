"""`where`: a rule over a viewer's and an item's attributes. It is parsed, and never run."""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from itertools import pairwise

import numpy as np
import polars as pl

from hotrank.arrays import Ints, Mask
from hotrank.errors import InputError, Option
from hotrank.log.log import Log
from hotrank.wording import suggest

LONGEST = 2000
_EXAMPLE = "Write one such as: viewer.sex != item.sex and item.age >= 25"
_OPERATORS: dict[type[ast.AST], Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_SQL_SPELLINGS = {"=": "==", "<>": "!=", "null": "None", "true": "True", "false": "False"}
_SQL_SPELLINGS |= {word: word for word in ("and", "or", "not", "in", "is")}
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[<>=!]+|[\w.]+|\s+""")


class Rule:
    """Comparisons, arithmetic, `abs`, `in`, `is null`, `and`, `or` and `not`.

    As in SQL, a comparison with a missing value does not hold.
    """

    def __init__(self, text: str, log: Log) -> None:
        self._log = log
        self._columns: dict[str, pl.Series] = {}
        if len(text) > LONGEST:
            raise _error(f"the rule is over {LONGEST:,} characters. Shorten it.")
        try:
            tree = ast.parse(_TOKEN.sub(_respell, text).strip(), mode="eval").body
            self._parts = [self._expression(part) for part in _conjuncts(tree)]
        except InputError:
            raise
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise _error(f"cannot read {text!r}. {_EXAMPLE}") from None

    def allows(self, viewer: Ints, item: Ints) -> Mask:
        """Which pairs of viewer and item pass the rule."""
        return self._holds(self._parts, viewer, item)

    def admits(self, viewers: Ints) -> Mask:
        """Which viewers pass the parts of the rule that say nothing of items."""
        own = [part for part in self._parts if all(map(_is_viewers, part.meta.root_names()))]
        return self._holds(own, viewers, viewers)

    def kinds(self, viewers: Ints) -> Ints:
        """Group the viewers that the rule treats alike, and return each one's group number."""
        read = [cells.gather(viewers) for name, cells in self._columns.items() if _is_viewers(name)]
        if not read:
            return np.zeros(len(viewers), np.intp)
        return pl.DataFrame(read).to_struct().rank("dense").to_numpy()

    def _holds(self, parts: list[pl.Expr], viewer: Ints, item: Ints) -> Mask:
        names = {name for part in parts for name in part.meta.root_names()}
        read = [self._columns[name].gather(viewer if _is_viewers(name) else item) for name in names]
        try:
            results = [pl.DataFrame(read).select(part).to_series() for part in parts]
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0].rstrip(".")
            cure = "Compare text with text in quotes (ids are text), and numbers with numbers."
            raise _error(f"{cause}. {cure}") from None
        holds = np.ones(len(item), bool)
        for result in results:
            if result.dtype not in (pl.Boolean, pl.Null):
                raise _error(f"the rule is not true or false. {_EXAMPLE}")
            holds &= result.cast(pl.Boolean).fill_null(False).to_numpy()
        return holds

    def _expression(self, node: ast.expr) -> pl.Expr:
        match node:
            case ast.Constant(value=str() | bool() as value):
                return pl.lit(value)
            case ast.Constant(value=int() | float() as number) if number < 1e300:
                return pl.lit(float(number))
            case (
                ast.Attribute(value=ast.Name(id=side), attr=name)
                | ast.Subscript(value=ast.Name(id=side), slice=ast.Constant(value=str(name)))
            ) if side.lower() in ("viewer", "item"):
                return self._column(side.lower(), name)
            case ast.BoolOp(op=op, values=values):
                join = operator.and_ if isinstance(op, ast.And) else operator.or_
                return reduce(join, map(self._expression, values))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return ~self._expression(operand)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -self._expression(operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self._expression(left), self._expression(right))
            case ast.Call(func=ast.Name(id="abs" | "ABS"), args=[argument], keywords=[]):
                return self._expression(argument).abs()
            case ast.Compare(left=left, ops=ops, comparators=others):
                links = zip(ops, pairwise([left, *others]), strict=True)
                return pl.all_horizontal(self._comparison(op, *sides) for op, sides in links)
        cure = "Name attributes as viewer.NAME or item.NAME, and put text in quotes."
        raise _error(f"cannot use {ast.unparse(node)!r}. {cure} {_EXAMPLE}")

    def _comparison(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> pl.Expr:
        value = self._expression(left)
        if isinstance(op, ast.In | ast.NotIn):
            listed = right.elts if isinstance(right, ast.Tuple | ast.List | ast.Set) else [right]
            among = pl.any_horizontal(False, *(value == self._expression(each) for each in listed))
            return among if isinstance(op, ast.In) else ~among
        is_equal = isinstance(op, ast.Is | ast.Eq)
        if isinstance(right, ast.Constant) and right.value is None:
            if not (is_equal or isinstance(op, ast.IsNot | ast.NotEq)):
                return pl.lit(None, pl.Boolean)
            return value.is_null() if is_equal else value.is_not_null()
        compare = _OPERATORS.get(type(op), operator.eq if is_equal else operator.ne)
        return compare(value, self._expression(right))

    def _column(self, side: str, name: str) -> pl.Expr:
        catalog = self._log.viewers if side == "viewer" else self._log.items
        if (header := catalog.header(name)) is None and name.lower() != "id":
            if side == "item":
                self._log.schema.refuse_varying(name)
            cure = suggest(name, ["id", *catalog.attributes.columns])
            if not catalog.attributes.width:
                cure = f"Give their table with {Option(f'{side}s')}."
            raise _error(f"{side}s have no attribute {name!r}. {cure}")
        cells = catalog.ids if header is None else catalog.attributes[header]
        if cells.dtype.is_numeric():
            cells = cells.cast(pl.Float64).fill_nan(None)
        elif cells.dtype != pl.Boolean and not cells.dtype.is_nested():
            cells = cells.cast(pl.String).replace("", None)
        key = f"{side}.{name.lower()}"
        self._columns[key] = cells.alias(key)
        return pl.col(key)


def _error(problem: str) -> InputError:
    return InputError(f"{Option('where')}: {problem}")


def _conjuncts(rule: ast.expr) -> list[ast.expr]:
    return rule.values if isinstance(rule, ast.BoolOp) and isinstance(rule.op, ast.And) else [rule]


def _respell(token: re.Match[str]) -> str:
    return " " if token[0].isspace() else _SQL_SPELLINGS.get(token[0].lower(), token[0])


def _is_viewers(name: str) -> bool:
    return name.startswith("viewer.")
