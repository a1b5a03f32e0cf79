"""From the text of a condition to its tree. Python's `ast` reads it, and all but a few nodes are refused."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from .._format.paths import Steps, quoted
from .._paths.parse import expression_text, parse_expression, steps_of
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
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "len": comparing.length,
    "shape": comparing.shape,
    "dtype": comparing.dtype,
    "abs": comparing.absolute,
    "min": comparing.least,
    "max": comparing.greatest,
    "mean": comparing.mean,
}
_EXAMPLE = 'conditions look like latency > 200 and user.name in ("a", "b")'


def parse_condition(text: str) -> tuple[Condition, list[Steps]]:
    """The condition, and the paths in it. Raise a `ValueError` that says what is wrong with the text."""
    parser = _Parser()
    try:
        return parser.condition(parse_expression(text)), parser.paths
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"{quoted(text[:200])} is no condition; {_EXAMPLE}") from None


class _Parser:
    def __init__(self) -> None:
        self.paths: list[Steps] = []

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
        # In `["a.b"] == [3]`, only the first is a path.
        first = self._lookup(node.left) if isinstance(node.left, ast.List) else self._operand(node.left)
        operands = [first, *map(self._operand, node.comparators)]
        operators = [_OPERATORS[type(sign)] for sign in node.ops]
        if all(isinstance(operand, Literal) for operand in operands):
            raise _refusal(node, "has no path")
        for operate, operand in zip(operators, operands[1:], strict=True):
            if operate in (operator.is_, operator.is_not) and operand != Literal(None):
                raise _refusal(node, "can use `is` only with None; use ==")
        return Comparison(operands, operators)

    def _operand(self, node: ast.expr) -> Operand:
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call):
            return self._lookup(node)
        return Literal(_constant(node))

    def _lookup(self, node: ast.expr) -> Path | Call:
        match node:
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return Call(_FUNCTIONS[name], self._lookup(argument))
            case ast.Call():
                values = ", ".join(_FUNCTIONS)
                tests = " and ".join(_TESTS)
                raise _refusal(node, f"cannot stand here: {values} give a value, and {tests} a condition")
            case ast.Subscript(ast.Call() as call, index):
                return Call(_item_at(_constant(index)), self._lookup(call))
        return self._path(node)

    def _path(self, node: ast.expr) -> Path:
        try:
            steps = steps_of(node)
        except ValueError:
            raise _refusal(node, f"is no path; {_EXAMPLE}") from None
        self.paths.append(steps)
        return Path(steps)


def _item_at(index: Any) -> Callable[[Any], Any]:
    """For `shape(x)[1]`. A dim that a tensor lacks is None."""
    return lambda dims: dims[index] if -len(dims) <= index < len(dims) else None


def _constant(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value) if value is not ...:
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            return list(map(_constant, items))
    raise _refusal(node, "is no number, text in quotes, or list of those")


def _refusal(node: ast.expr, cause: str) -> ValueError:
    return ValueError(f"{quoted(expression_text(node)[:200])} {cause}")
