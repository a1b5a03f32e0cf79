"""UUIDs, decimals and paths, as text."""

import os
import re
from typing import Any

from ..._format import named
from ..._format.engine import Tagged, under
from ..._format.reading import NameContext, expect, with_attributes

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DECIMAL = re.compile(r"-?([0-9]+(\.[0-9]+)?(E[+-][0-9]{1,19})?|Infinity|s?NaN[0-9]*)")


def lower_uuid(value: Any) -> Tagged:
    return under(named.UUID, str(value))


def read_uuid(value: Any, context: NameContext) -> Any:
    expect(type(value) is str and _UUID.fullmatch(value), "a UUID in lower case, with hyphens")
    return context.library("uuid").UUID(value)


def lower_decimal(number: Any) -> Tagged:
    return under(named.DECIMAL, str(number).replace("e", "E"))  # the thread's context may ask for lower case


def read_decimal(value: Any, context: NameContext) -> Any:
    expect(type(value) is str and _DECIMAL.fullmatch(value), "a decimal number")
    decimal = context.library("decimal")
    try:
        return decimal.Decimal(value, decimal.Context(traps=[decimal.InvalidOperation]))
    except ArithmeticError:
        raise ValueError("its exponent is out of range") from None


def lower_path(path: Any) -> Tagged:
    """A name that is not Unicode, as POSIX allows, is stored as its bytes."""
    import pathlib

    text = str(path)
    content = os.fsencode(text) if re.search("[\ud800-\udfff]", text) else text
    flavor = "windows" if isinstance(path, pathlib.PureWindowsPath) else "posix"
    return under(named.PATH, (content, {"flavor": flavor, "pure": not isinstance(path, pathlib.Path)}))


def read_path(value: Any, context: NameContext) -> Any:
    """Another system's path comes back as a pure one."""
    content, flavor, is_pure = with_attributes(value, (str, bytes), flavor=str, pure=bool)
    expect(flavor in ("posix", "windows"), "posix or windows as flavor")
    pathlib = context.library("pathlib")
    is_windows = flavor == "windows"
    if not is_pure and is_windows == (os.name == "nt"):
        return pathlib.Path(os.fsdecode(content))
    return (pathlib.PureWindowsPath if is_windows else pathlib.PurePosixPath)(os.fsdecode(content))
