"""UUIDs, decimals and paths, as text."""

import os
import re
from typing import Any

from ..._format import named
from ..._format.engine import Tagged, under
from ..._format.reading import NameContext, StaysNamed, expect, keep_unless_written_as, with_attributes

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DECIMAL = re.compile(r"-?([0-9]+(\.[0-9]+)?(E[+-][0-9]{1,19})?|Infinity|s?NaN[0-9]*)")


def lower_uuid(value: Any) -> Tagged:
    return under(named.UUID, str(value))


def read_uuid(value: Any, context: NameContext) -> Any:
    expect(type(value) is str and _UUID.fullmatch(value), "a UUID in lower case, with hyphens")
    return context.library("uuid").UUID(value)


def lower_decimal(number: Any) -> Tagged:
    return under(named.DECIMAL, _decimal_text(number))


def _decimal_text(number: object) -> str:
    return str(number).replace("e", "E")  # the thread's context may ask for lower case


def read_decimal(value: Any, context: NameContext) -> Any:
    expect(type(value) is str and _DECIMAL.fullmatch(value), "a decimal number")
    decimal = context.library("decimal")
    try:
        number = decimal.Decimal(value, decimal.Context(traps=[decimal.InvalidOperation]))
    except ArithmeticError:  # the exponent is beyond this Python's range
        raise StaysNamed from None
    keep_unless_written_as(_decimal_text(number), value)
    return number


def lower_path(path: Any) -> Tagged:
    import pathlib

    flavor = "windows" if isinstance(path, pathlib.PureWindowsPath) else "posix"
    return under(
        named.PATH, (_path_content(path), {"flavor": flavor, "pure": not isinstance(path, pathlib.Path)})
    )


def _path_content(path: object) -> str | bytes:
    """Give a path's text, or its bytes if it is not Unicode, as POSIX allows."""
    text = str(path)
    return os.fsencode(text) if _SURROGATE.search(text) else text


def read_path(value: Any, context: NameContext) -> Any:
    """Another system's path comes back as a pure one."""
    content, flavor, is_pure = with_attributes(value, (str, bytes), flavor=str, pure=bool)
    expect(flavor in ("posix", "windows"), "posix or windows as flavor")
    pathlib = context.library("pathlib")
    is_windows = flavor == "windows"
    pure_kind = pathlib.PureWindowsPath if is_windows else pathlib.PurePosixPath
    is_local = not is_pure and is_windows == (os.name == "nt")
    path = (pathlib.Path if is_local else pure_kind)(os.fsdecode(content))
    keep_unless_written_as(_path_content(path), content)
    return path
