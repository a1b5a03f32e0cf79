"""The spec's names for numbers, dicts and tensors. A `lower_` function writes one, and a `read_` reads it."""

import enum
import math
import operator
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from .._format import faults, named
from .._format.dtypes import Array
from .._format.engine import Tagged, under
from .._format.errors import EncodeError, UnsupportedError, leave_item
from .._format.layout import is_valid_shape
from .._format.named import is_map_key
from .._format.reading import NameContext, expect, expect_keys, is_list_of
from .._format.sparse import Parts, Scans, validate
from .._format.tags import is_int64

_TEXT = frozenset({str})
_first = operator.itemgetter(0)


def lower_int(number: int) -> Any:
    if is_int64(number):
        return number
    size = (number if number >= 0 else ~number).bit_length() // 8 + 1
    return under(named.BIGINT, number.to_bytes(size, "little", signed=True))


def read_bigint(value: Any) -> int:
    expect(type(value) is bytes, "Bytes")
    number = int.from_bytes(value, "little", signed=True)
    expect(lower_int(number) == under(named.BIGINT, value), "the shortest form of an int outside int64")
    return number


def lower_complex(number: complex) -> Tagged:
    return under(named.COMPLEX, [number.real, number.imag])


def read_complex(value: Any) -> complex:
    expect(is_list_of(value, float) and len(value) == 2, "two Doubles")
    return complex(*value)


def lower_scalar(array: Array) -> Tagged:
    return under(named.SCALAR, array)


def read_scalar(value: Any) -> Any:
    expect(type(value) is np.ndarray and value.ndim == 0, "a Tensor of rank 0")
    return value.copy()[()]  # a structured scalar would otherwise be a view of the input


def lower_entries(entries: Iterable[tuple[Any, Any]], keeps_its_class: Callable[[Any], bool]) -> Any:
    """A dict that an engine knows if the keys allow it, or else `ev.map`, or else `ev.dict`."""
    pairs = list(entries)
    if _TEXT.issuperset(map(type, map(_first, pairs))) and len(result := dict(pairs)) == len(pairs):
        return result
    result = {}
    are_all_text = True
    for original, item in pairs:
        if type(key := original) is not str:
            key = plain_key(original, keeps_its_class)
            are_all_text &= type(key) is str
        if key in result:
            error = EncodeError("two keys are equal once they are plain values")
            leave_item(error, key)
            raise error
        result[key] = item
    if are_all_text or all(map(is_int64, result)):
        return result
    return under(named.MAP if all(map(is_map_key, result)) else named.DICT, list(result.items()))


def read_map(value: Any, context: NameContext) -> dict[Any, Any]:
    expect(is_list_of(value, tuple) and all(len(pair) == 2 for pair in value), "a List of 2-Tuples")
    context.check_keys(len(value))
    result = {}
    for key, item in value:
        expect(is_map_key(key), "keys that are scalars, or flat Tuples of scalars")
        if key in result:
            raise faults.repeated_key(None, key)
        result[key] = item
    return result


def lower_strings(array: Array) -> Tagged:
    items = array.reshape(-1).tolist()
    if array.dtype.kind not in "US" and not _are_strings(items):
        items = list(map(plain_key, items))
        if not _are_strings(items):
            raise EncodeError(
                "cannot encode an array of objects unless all are str or all are bytes; use a list"
            )
    return under(named.STRINGS, (list(array.shape), items))


def _are_strings(items: list[object]) -> bool:
    return is_list_of(items, str) or is_list_of(items, bytes)


def lower_strings_with_dtype(array: Array) -> Tagged:
    """Lower an array of strings, under a mark unless `read_strings` alone would give its dtype back."""
    strings = lower_strings(array)
    items = strings.payload[1][1]
    if array.dtype.kind == "T" or (array.dtype.kind == "O" and items and type(items[0]) is bytes):
        return strings
    dtype = array.dtype.newbyteorder("=").str
    return under(named.TENSOR, (strings, {"type": "numpy.ndarray", "dtype": dtype, "requires_grad": False}))


def read_strings(value: Any) -> Array:
    expect(type(value) is tuple and len(value) == 2, "a Tuple of shape and items")
    shape, items = value
    expect(type(shape) is list and is_valid_shape(shape, 1), "a valid shape")
    text = is_list_of(items, str)
    expect(text or is_list_of(items, bytes), "items that are all Strings or all Bytes")
    expect(len(items) == math.prod(shape), "as many items as the shape has elements")
    dtype = np.dtypes.StringDType() if text else np.dtype(object)
    if not is_valid_shape(shape, dtype.itemsize):
        raise UnsupportedError("numpy cannot hold a string array with dims this large")
    return np.array(items, dtype).reshape(shape)


def lower_sparse(parts: Parts) -> Tagged:
    return under(named.SPARSE, parts.as_stored())


def read_sparse(value: Any, scans: Scans) -> Parts:
    expect_keys(value, Parts._fields)
    layout, shape, indices, values = (value[field] for field in Parts._fields)
    expect(type(layout) is str and type(shape) is list, "a String layout and a list as the shape")
    expect(is_list_of(indices, np.ndarray) and type(values) is np.ndarray, "Tensors as indices and values")
    parts = Parts(layout, tuple(shape), tuple(indices), values)
    validate(parts, scans)
    return parts


def plain_key(key: Any, keeps_its_class: Callable[[Any], bool] = lambda key: False) -> Any:
    """Return the built-in value for a numpy scalar, an Enum's member or a subclass's instance."""
    if key is None or type(key) in AS_BASE or type(key) is bool or keeps_its_class(key):
        return key
    if isinstance(key, tuple):
        return tuple(plain_key(part, keeps_its_class) for part in key)
    if isinstance(key, np.bool_ | np.integer | np.floating) and not isinstance(key, np.timedelta64):
        return key.item()
    for base, as_base in AS_BASE.items():
        if isinstance(key, base):
            return as_base(key)
    is_member = isinstance(key, enum.Enum) and isinstance(key._value_, Hashable)
    return plain_key(key._value_, keeps_its_class) if is_member else key


AS_BASE: dict[type, Any] = {
    int: int.__int__,
    float: float.__float__,
    str: str.__str__,
    bytes: bytes.__bytes__,
}
"""Copies an instance of a subclass into its base type, without running what the subclass overrides."""
