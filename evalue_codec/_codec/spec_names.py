"""Finds the reader of each name that the specification defines, and words its errors."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._format import named
from .._format.engine import Lowerable, stands_for
from .._format.errors import DecodeError, UnsupportedError
from .._format.named import MADE_OF_TENSORS, Named
from .._format.paths import printable
from .._format.reading import NameContext, StaysNamed
from . import names
from .sparse_tensor import from_parts

BASIC_READERS: dict[str, Callable[[Any, NameContext], Any]] = {
    named.BIGINT: lambda value, context: names.read_bigint(value),
    named.COMPLEX: lambda value, context: names.read_complex(value),
    named.SCALAR: lambda value, context: names.read_scalar(value),
    named.STRINGS: lambda value, context: names.read_strings(value),
    named.MAP: names.read_map,
    named.SPARSE: lambda value, context: from_parts(names.read_sparse(value, context.scans)),
}
LITERAL_NAMES = frozenset(BASIC_READERS) - {named.MAP} | MADE_OF_TENSORS | {named.TENSOR}
"""Inside these names, an engine converts no tensor and rebuilds no name."""
_HOLD_NO_NAMES = frozenset({type(None), bool, int, float, str, bytes, np.ndarray})


def read_spec_name(name: str, value: Any, context: NameContext) -> Any:
    """Check the value of a name that starts with `ev.`, and return its object, or else a `Named`."""
    try:
        if reader := BASIC_READERS.get(name):
            return reader(value, context)
        if reader := _everyday_readers().get(name):
            if name in MADE_OF_TENSORS or (name == named.TENSOR and _starts_with_a_name(value)):
                value = _resolved(value, context)
            result = reader(value, context)
            return result if context.rebuilds else Named(name, value)
    except StaysNamed:
        pass
    except (ValueError, OverflowError) as error:
        raise DecodeError(f"malformed {name}: {printable(str(error)[:200])}") from error
    except (TypeError, RuntimeError) as error:  # from the library that was to hold it
        raise UnsupportedError(f"cannot rebuild this {name}: {printable(str(error)[:200])}") from error
    return Named(name, value)


@functools.cache
def _everyday_readers() -> dict[str, Callable[[Any, NameContext], Any]]:
    from .everyday import READERS  # which most programs never need

    return READERS


def _starts_with_a_name(value: Any) -> bool:
    return type(value) is tuple and bool(value) and isinstance(value[0], Named)


def _resolved(value: Any, context: NameContext) -> Any:
    """Read the names and the lazy tensors inside a literal name, which the engine has left as they are."""
    if type(value) in _HOLD_NO_NAMES or (type(value) is list and _HOLD_NO_NAMES.issuperset(map(type, value))):
        return value
    if isinstance(value, Named):
        resolves_itself = value.name in MADE_OF_TENSORS and value.name != named.SPARSE
        inner = value.value if resolves_itself else _resolved(value.value, context)
        return read_spec_name(value.name, inner, context)
    if type(value) is dict:
        return {
            key: item if type(item) in _HOLD_NO_NAMES else _resolved(item, context)
            for key, item in value.items()
        }
    if type(value) in (list, tuple):
        return type(value)(_resolved(item, context) for item in value)
    return stands_for(value) if isinstance(value, Lowerable) else value
