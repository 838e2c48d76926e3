"""Formula text, parsed by Python's own parser and never run by it.

A formula is any number of `name = expression` lines and a score: either a line `score = ...` or
a bare expression. `^` is a power, and a `# comment` after a line says what its term means.
"""

import ast
import warnings
from dataclasses import dataclass
from functools import cached_property, lru_cache
from textwrap import dedent

from hotrank.errors import InputError

MAX_CHARACTERS = 10_000
MAX_DEPTH = 120

OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_PLAIN = (ast.Name, ast.IfExp, ast.BoolOp)
_COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_SHOWN_AROUND = 50


@dataclass(frozen=True, eq=False)
class Program:
    """A parsed formula. `lines` spells `^` as `^^`, to be as wide as the `**` that is parsed."""

    lines: list[str]
    terms: dict[str, ast.expr]

    @property
    def names(self) -> set[str]:
        """Every name and function that the formula mentions."""
        return {node.id for node in self._nodes if isinstance(node, ast.Name)}

    @property
    def quoted(self) -> set[str]:
        """The headers that it names in quotes, as in attribute("unit price")."""
        constants = (node.value for node in self._nodes if isinstance(node, ast.Constant))
        return {value for value in constants if isinstance(value, str) and value}

    @cached_property
    def _nodes(self) -> set[ast.AST]:
        return {node for term in self.terms.values() for node in ast.walk(term)}

    def holds(self, node: ast.expr) -> bool:
        """Whether a node comes from this formula's own text."""
        return node in self._nodes

    def text(self, node: ast.expr) -> str:
        return ast.unparse(node).replace(" ** ", " ^ ")

    def comment(self, node: ast.expr) -> str:
        """The comment that ends a term's line, which says what the term means."""
        line = self.lines[(node.end_lineno or node.lineno) - 1]
        return line.partition("#")[2].strip().replace("^^", "^")

    def error(self, node: ast.expr | ast.stmt, problem: str) -> InputError:
        before = self.lines[node.lineno - 1].encode()[: node.col_offset].decode()
        return self.error_at(node.lineno, len(before), problem)

    def error_at(self, line: int, column: int, problem: str) -> InputError:
        """An error that quotes the line and points at the place."""
        parsed = self.lines[min(line, len(self.lines)) - 1]
        before, after = (part.replace("^^", "^") for part in (parsed[:column], parsed[column:]))
        place = f"line {line}, " * (len(self.lines) > 1) + f"column {len(before) + 1}"
        before = before[-_SHOWN_AROUND:]
        return InputError(
            f"The formula, {place}: {problem}\n"
            f"  {before}{after[:_SHOWN_AROUND]}\n  {' ' * len(before)}^"
        )


@lru_cache(maxsize=256)
def parse(text: str) -> Program:
    """Parse a formula, and refuse anything in it that is not arithmetic."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"The formula has {len(text):,} characters. Shorten it to {MAX_CHARACTERS:,}."
        )
    program = Program(dedent(text).strip().replace("^", "^^").splitlines() or [""], {})
    for statement in _statements(program):
        match statement:
            case ast.Assign(targets=[ast.Name(name)], value=value):
                pass
            case ast.Expr(value):
                name = "score"
            case _:
                raise program.error(statement, "write an expression, or `name = expression`.")
        if name in program.terms:
            raise program.error(statement, f"{name!r} is given twice. Keep one, or rename it.")
        _check(program, value, depth=1)
        program.terms[name] = value
    return program


def _statements(program: Program) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse("\n".join(program.lines).replace("^^", "**")).body
    except SyntaxError as error:
        column = error.offset - 1 if error.offset else len(program.lines[-1])
        raise program.error_at(error.lineno or 1, column, f"{error.msg}.") from None
    except (RecursionError, MemoryError, ValueError):
        raise InputError("The formula is nested too deeply, or is not text. Simplify it.") from None


def _check(program: Program, node: ast.expr, depth: int) -> None:
    """Refuse any syntax that is not part of the formula language."""
    if depth > MAX_DEPTH:
        raise program.error(node, f"it is nested over {MAX_DEPTH} deep here. Simplify it.")
    match node:
        case ast.Call(func=ast.Name("attribute"), args=[ast.Constant(str())], keywords=[]):
            return
        case ast.Constant(int() | float() as value):
            allowed = abs(value) < 1e300
        case ast.BinOp(op=operator):
            allowed = type(operator) in OPERATORS
        case ast.UnaryOp(op=operator):
            allowed = not isinstance(operator, ast.Invert)
        case ast.Compare(ops=operators):
            allowed = all(isinstance(operator, _COMPARISONS) for operator in operators)
        case ast.Call(func=ast.Name(), keywords=[]):
            allowed = True
        case _:
            allowed = isinstance(node, _PLAIN)
    if not allowed:
        raise program.error(
            node,
            "this is not allowed. Use numbers, names, + - * / ^, comparisons, "
            "`a if test else b` and the functions that `hotrank methods` lists.",
        )
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr):
            _check(program, child, depth + 1)
