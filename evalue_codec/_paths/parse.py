"""Turns the text of a path into steps. Python's `ast` reads the text, and nothing in it is evaluated."""

import ast
import keyword
import math
import re
import warnings
from typing import Any

from .._format.paths import EACH, ROOT, PrintedKey, Steps, quoted

# Python's grammar lacks `[*]`, a leading dot, and keys such as `from`. It also normalizes names that are not
# ASCII. So each of these is replaced by a placeholder before the text is parsed.
_ROOT_NAME = "_ev_root_"
_EACH_NAME = "_ev_each_"
_PLACEHOLDER = re.compile(r"_ev_root_\.?|_ev_each_|_ev_key_([0-9a-f]*)_")
_RESERVED = frozenset({"and", "or", "not", "in", "is", "None", "True", "False"})
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_NAME = r"(?:[A-Za-z_]|[^\x00-\x7f\s])(?:\w|[^\x00-\x7f\s])*"
_TOKEN = re.compile(
    rf"""(?P<literal>{_QUOTED} | [0-9][\w.]*)
    | (?P<each>\*(?=\s*[],]))
    | (?P<root>(?<![\w\])."'])\.(?![\d.]))(?P<first>{_NAME})?
    | (?P<dot>\.?)(?P<name>{_NAME})
    """,
    re.VERBOSE,
)


def parse_path(path: str) -> Steps:
    """Return the steps of a path. This is the inverse of `format_path`."""
    rest = path.strip().removeprefix(".")
    if not rest:
        return ()
    try:
        return steps_of(parse_expression(ROOT + rest))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        advice = "" if "[" in path else f". For one key with that text, write [{quoted(path)}]"
        raise ValueError(
            f'{quoted(path)} is not a path; paths look like a.b[0]["c.d"][*][2:5]{advice}'
        ) from None


def split_paths(text: str) -> list[str]:
    """Split a list of paths at the commas that are outside brackets and quotes."""
    paths = []
    depth = 0
    start = 0
    for found in re.finditer(rf"{_QUOTED}|[][,]", text):
        depth += (found[0] == "[") - (found[0] == "]")
        if found[0] == "," and not depth:
            paths.append(text[start : found.start()].strip())
            start = found.end()
    paths.append(text[start:].strip())
    if not all(paths):
        raise ValueError(f"{quoted(text)} lacks a path; give some with commas between them, as in a,b.c")
    return paths


def parse_expression(text: str) -> ast.expr:
    """Return the syntax tree of a Python expression that may contain paths."""
    with warnings.catch_warnings(action="ignore"):  # about an unknown escape, which is meant for programs
        return ast.parse(python_source(text), mode="eval").body


def python_source(text: str) -> str:
    """Return the expression as `ast` reads it. The positions in its tree refer to this text."""
    return _TOKEN.sub(_as_python, text.strip())


def expression_text(node: ast.expr) -> str:
    """Spell a part of such a tree as the user would."""
    return _PLACEHOLDER.sub(_as_typed, ast.unparse(node))


def steps_of(node: ast.expr) -> Steps:
    """Return the steps of a path in such a tree. Raise a `ValueError` if the node is not a path."""
    match node:
        case ast.Name(name) if name != _EACH_NAME:
            return () if name == _ROOT_NAME else (_PLACEHOLDER.sub(_as_typed, name),)
        case ast.List([key]):
            return (_step(key),)
        case ast.Attribute(parent, name):
            return (*steps_of(parent), _PLACEHOLDER.sub(_as_typed, name))
        case ast.Subscript(parent, key):
            return (*steps_of(parent), _step(key))
    raise ValueError


def _as_python(token: re.Match[str]) -> str:
    if token["literal"]:
        return token["literal"]
    if token["each"]:
        return _EACH_NAME
    if token["root"]:
        return f"{_ROOT_NAME}.{_identifier(token['first'])}" if token["first"] else _ROOT_NAME
    if not token["dot"] and token["name"] in _RESERVED:
        return token["name"]
    return token["dot"] + _identifier(token["name"])


def _identifier(name: str) -> str:
    if name.isascii() and not keyword.iskeyword(name) and "_ev_" not in name:
        return name
    return f"_ev_key_{name.encode(errors='surrogatepass').hex()}_"


def _as_typed(placeholder: re.Match[str]) -> str:
    if placeholder[1] is not None:
        return bytes.fromhex(placeholder[1]).decode(errors="surrogatepass")
    return "*" if placeholder[0] == _EACH_NAME else ROOT


def _step(node: ast.expr) -> Any:
    match node:
        case ast.Name(name) if name == _EACH_NAME:
            return EACH
        case ast.Slice(start, stop, stride):
            bounds = [None if bound is None else _key(bound) for bound in (start, stop, stride)]
            if bounds[2] == 0 or not all(bound is None or type(bound) is int for bound in bounds):
                raise ValueError
            return slice(*bounds)
        case ast.Tuple(items):
            return tuple(slice(None) if part is EACH else part for part in map(_step, items))
    return _key(node)


def _key(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name("inf" | "nan" as name):
            return getattr(math, name)
        case ast.Tuple(items):
            return tuple(map(_key, items))
        case ast.UnaryOp(ast.USub(), operand) if isinstance(number := _key(operand), int | float | complex):
            return -number
        case ast.BinOp(real, ast.Add() | ast.Sub(), ast.Constant(complex())) if _is_real(_key(real)):
            return complex(ast.unparse(node).replace(" ", ""))
        case ast.Call():
            return PrintedKey(expression_text(node))
    raise ValueError


def _is_real(key: object) -> bool:
    return isinstance(key, int | float)
