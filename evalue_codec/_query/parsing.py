"""Turns the text of a condition into its tree. Python's `ast` reads it, and most nodes are refused."""

import ast
import decimal
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from .._format.paths import Steps, printable, quoted
from .._paths.loaded import has_hash
from .._paths.parse import expression_text, parse_expression, python_source, steps_of
from . import comparing
from .conditions import (
    AllOf,
    AnyOf,
    Call,
    Comparison,
    Condition,
    Has,
    HasNonfinite,
    IsTrue,
    Literal,
    Not,
    Operand,
    Path,
)
from .fitting import Fit, fit_for
from .functions import FUNCTIONS, dim_at
from .literals import Real, read_like

_OPERATORS: dict[type, comparing.Operator] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: comparing.is_in,
    ast.NotIn: comparing.is_not_in,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}
_TESTS: dict[str, Callable[[Path], Condition]] = {"has": Has, "nonfinite": HasNonfinite}
_EXAMPLE = 'conditions look like latency > 200 and user.name in ("a", "b")'


class Parsed(NamedTuple):
    """A condition, with what some record must have for it to make sense."""

    condition: Condition
    paths: list[Steps]
    fits: list[Fit]


def parse_condition(text: str) -> Parsed:
    """Parse a condition. Raise a `ValueError` that says what is wrong with the text."""
    parser = _Parser(text)
    try:
        return Parsed(parser.condition(parse_expression(text)), parser.paths, parser.fits)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"{quoted(text[:200])} is no condition; {_EXAMPLE}") from None


class _Parser:
    def __init__(self, text: str) -> None:
        self._lines = python_source(text).encode(errors="surrogatepass").splitlines()
        self.paths: list[Steps] = []
        self.fits: list[Fit] = []

    def condition(self, node: ast.expr) -> Condition:
        match node:
            case ast.BoolOp(ast.And(), parts):
                return AllOf(list(map(self.condition, parts)))
            case ast.BoolOp(ast.Or(), parts):
                return AnyOf(list(map(self.condition, parts)))
            case ast.UnaryOp(ast.Not(), part):
                return Not(self.condition(part))
            case ast.Compare():
                return self._comparison(node)
            case ast.Call(ast.Name(name), [argument], []) if name in _TESTS:
                return _TESTS[name](self._path(argument))
        return IsTrue(self._lookup(node))

    def _comparison(self, node: ast.Compare) -> Comparison:
        # In `["a.b"] == [3]`, only the first is a path. A list of another length cannot be one.
        is_key = isinstance(node.left, ast.List) and len(node.left.elts) == 1
        first = self._lookup(node.left) if is_key else self._operand(node.left)
        operands = [first, *map(self._operand, node.comparators)]
        operators = [_OPERATORS[type(sign)] for sign in node.ops]
        if all(isinstance(operand, Literal) for operand in operands):
            raise _refusal(node, "has no path")
        for left, operate, right in zip(operands, operators, operands[1:], strict=False):
            is_none = isinstance(right, Literal) and right.value is None
            if operate in (operator.is_, operator.is_not) and not is_none:
                raise _refusal(node, "can use `is` only with None; use ==")
            if fit := fit_for(left, operate, right, _shortened(node)):
                self.fits.append(fit)
        return Comparison(operands, operators)

    def _operand(self, node: ast.expr) -> Operand:
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call):
            return self._lookup(node)
        return Literal(_constant(node), self._spelled(node))

    def _spelled(self, node: ast.expr) -> Any:
        """Return a constant in which a float, alone or as an item, keeps the digits that were typed."""
        if not isinstance(node, ast.List | ast.Tuple | ast.Set):
            return self._spelled_item(node)
        items = list(map(self._spelled_item, node.elts))
        spelled = type(_constant(node))(items)
        if len(spelled) < len(items) and len(spelled) < len(set(map(_as_decimal, items))):
            raise _refusal(node, "has numbers that are equal as floats; put them in a list")
        return spelled

    def _spelled_item(self, node: ast.expr) -> Any:
        if type(value := _constant(node)) is not float:
            return value
        sign, number = ("-", node.operand) if isinstance(node, ast.UnaryOp) else ("", node)
        return Real(sign + self._lines[number.lineno - 1][number.col_offset : number.end_col_offset].decode())

    def _lookup(self, node: ast.expr) -> Path | Call:
        match node:
            case ast.Call(ast.Name(name), [argument], []) if name in FUNCTIONS:
                return Call(FUNCTIONS[name], self._lookup(argument))
            case ast.Call():
                values = ", ".join(FUNCTIONS)
                tests = " and ".join(_TESTS)
                raise _refusal(node, f"cannot stand here: {values} give a value, and {tests} a condition")
            case ast.Subscript(ast.Call(ast.Name("shape")) as call, index) if type(_constant(index)) is int:
                return Call(dim_at(_constant(index)), self._lookup(call))
        return self._path(node)

    def _path(self, node: ast.expr) -> Path:
        try:
            steps = steps_of(node)
        except ValueError:
            raise _refusal(node, f"is no path; {_EXAMPLE}") from None
        self.paths.append(steps)
        return Path(steps)


def _constant(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value) if value is not ...:
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() | complex() as number)):
            return -number
        case ast.List(items):
            return list(map(_constant, items))
        case ast.Tuple(items):
            return tuple(map(_constant, items))
        case ast.Set(items) if all(map(has_hash, values := list(map(_constant, items)))):
            return frozenset(values)
    raise _refusal(node, "is no number, text in quotes, or list of those")


def _as_decimal(item: object) -> object:
    return read_like(item, decimal.Decimal())


def _refusal(node: ast.expr, cause: str) -> ValueError:
    return ValueError(f"`{_shortened(node)}` {cause}")


def _shortened(node: ast.expr) -> str:
    text = expression_text(node)
    return printable(text if len(text) <= 200 else text[:200] + "…")
