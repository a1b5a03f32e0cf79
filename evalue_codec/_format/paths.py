"""Paths into a value, such as `kwargs.mask[2]` or `["layer.0.weight"]`: printed, and parsed back."""

import ast
import enum
import keyword
import math
import re
from collections.abc import Iterable
from typing import Any

Steps = tuple[Any, ...]
"""Dict keys and list indices, outermost first. A user's path may also have slices and `EACH`."""

ROOT = "."


class _Wildcard(enum.Enum):
    EACH = "*"


EACH = _Wildcard.EACH
"""The step `[*]`: every item of a list, every value of a dict, or every row of a tensor."""

# What Python's grammar lacks is given these names before it is parsed.
_ROOT_NAME = "_root_"
_EACH_NAME = "_each_"
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_NOT_PYTHON = re.compile(
    rf"""(?P<text>{_QUOTED})
    | (?P<each>\*(?=\s*[],]))
    | (?<![\w\])."'])\.(?![\d.])(?P<name>[^\W\d])?  # a dot that starts a path
    """,
    re.VERBOSE,
)


def printable(text: str) -> str:
    """`text` with whatever a terminal would act on, or not show, written as an escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quoted(text: str) -> str:
    # With no `'` in it, a path can be pasted into a shell between single quotes.
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"').replace("'", "\\x27")) + '"'


def format_path(steps: Iterable[Any]) -> str:
    path = "".join(f".{step}" if _is_name(step) else f"[{_literal(step)}]" for step in steps)
    return path.removeprefix(".") or ROOT


def parse_path(path: str) -> Steps:
    """The inverse of `format_path`. Nothing in `path` is evaluated."""
    rest = path.strip().removeprefix(".")
    if not rest:
        return ()
    try:
        return steps_of(parse_expression(ROOT + rest))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(f'{quoted(path)} is not a path; paths look like a.b[0]["c.d"][*][2:5]') from None


def parse_paths(text: str) -> list[Steps]:
    """Parse paths that have commas between them."""
    paths = []
    depth = 0
    start = 0
    for found in re.finditer(rf"{_QUOTED}|[][,]", text):
        depth += (found[0] == "[") - (found[0] == "]")
        if found[0] == "," and not depth:
            paths.append(text[start : found.start()])
            start = found.end()
    paths.append(text[start:])
    if not all(map(str.strip, paths)):
        raise ValueError(f"{quoted(text)} lacks a path; give some with commas between them, as in a,b.c")
    return list(map(parse_path, paths))


def parse_expression(text: str) -> ast.expr:
    """The syntax tree of a Python expression that may have paths in it. Nothing in it is evaluated."""
    return ast.parse(_NOT_PYTHON.sub(_as_python, text.strip()), mode="eval").body


def expression_text(node: ast.expr) -> str:
    """Spell a part of such a tree as the user would."""
    return (
        ast.unparse(node).replace(f"{_ROOT_NAME}.", ROOT).replace(_ROOT_NAME, ROOT).replace(_EACH_NAME, "*")
    )


def steps_of(node: ast.expr) -> Steps:
    """The steps of a path in such a tree. Raise a `ValueError` if the node is no path."""
    match node:
        case ast.Name(name):
            return () if name == _ROOT_NAME else (name,)
        case ast.List([key]):
            return (_step(key),)
        case ast.Attribute(parent, name):
            return (*steps_of(parent), name)
        case ast.Subscript(parent, key):
            return (*steps_of(parent), _step(key))
    raise ValueError


def is_one_place(step: Any) -> bool:
    """Whether a step is a key or an index, and no slice or wildcard."""
    parts = step if isinstance(step, tuple) else (step,)
    return not any(part is EACH or part is ... or isinstance(part, slice) for part in parts)


def _as_python(found: re.Match[str]) -> str:
    if found["text"]:
        return found["text"]
    if found["each"]:
        return _EACH_NAME
    return f"{_ROOT_NAME}.{found['name']}" if found["name"] else _ROOT_NAME


def _is_name(step: object) -> bool:
    return isinstance(step, str) and step.isascii() and step.isidentifier() and not keyword.iskeyword(step)


def _literal(key: object) -> str:
    if isinstance(key, str):
        return quoted(key)
    if isinstance(key, bytes):
        return "b" + quoted(key.decode("latin-1")).encode("ascii", "backslashreplace").decode()
    if isinstance(key, tuple) and not is_one_place(key):
        return ", ".join(map(_literal, key))
    if isinstance(key, tuple):
        return "(" + ", ".join(map(_literal, key)) + ("," if len(key) == 1 else "") + ")"
    if isinstance(key, slice):
        bounds = ("" if bound is None else str(bound) for bound in (key.start, key.stop, key.step))
        return ":".join(bounds).removesuffix(":")
    if key is EACH:
        return "*"
    return "..." if key is ... else repr(key)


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
        case ast.UnaryOp(ast.USub(), operand) if isinstance(number := _key(operand), int | float):
            return -number
    raise ValueError
