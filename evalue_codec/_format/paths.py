"""Paths into a value, such as `kwargs.mask[2]` or `["layer.0.weight"]`: printed, and parsed back."""

import ast
import keyword
import math
from collections.abc import Iterable
from typing import Any

Steps = tuple[Any, ...]
"""Dict keys and list indices, outermost first."""

ROOT = "."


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
        return _steps(ast.parse(("root" if rest[0] == "[" else "root.") + rest, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(f'{quoted(path)} is not a path; paths look like a.b[0]["c.d"]') from None


def _is_name(step: object) -> bool:
    return isinstance(step, str) and step.isascii() and step.isidentifier() and not keyword.iskeyword(step)


def _literal(key: object) -> str:
    if isinstance(key, str):
        return quoted(key)
    if isinstance(key, bytes):
        return "b" + quoted(key.decode("latin-1")).encode("ascii", "backslashreplace").decode()
    if isinstance(key, tuple):
        return "(" + ", ".join(map(_literal, key)) + ("," if len(key) == 1 else "") + ")"
    return repr(key)


def _steps(node: ast.expr) -> Steps:
    match node:
        case ast.Name("root"):
            return ()
        case ast.Attribute(parent, name):
            return (*_steps(parent), name)
        case ast.Subscript(parent, key):
            return (*_steps(parent), _key(key))
    raise ValueError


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
