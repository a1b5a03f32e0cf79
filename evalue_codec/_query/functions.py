"""The functions of a condition. Each takes a stored value, and reads no more of a tensor than it needs."""

import datetime
import decimal
import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._format import named
from .._format.dtypes import Array, code_of, dtype_name
from .._format.errors import found_text
from .._format.layout import Shape
from .._format.named import Named
from .._paths.children import Fields, Items, children_of
from .._paths.loaded import NAMESPACES, Unbuilt, as_python
from .._paths.names import bare, name_of
from .._paths.tensors import element_dtype, shape_of
from .comparing import NUMBER, Operator, compare, shown
from .elements import Dims, example_element, has_elements, pieces
from .times import NumpyTime

_REALS = frozenset({bool, int, float})
_ORDERED = int | float | decimal.Decimal | datetime.date | datetime.time | datetime.timedelta | NumpyTime
_ALWAYS_TRUE = NAMESPACES | {named.IMAGE, named.RANDOM, named.NUMPY_RANDOM, named.TORCH_RANDOM}


class Function(NamedTuple):
    """`example` gives a value of the kind that `apply` would, without reading a tensor; or else None."""

    apply: Callable[[Any], Any]
    example: Callable[[Any], Any]


def is_true(stored: Any) -> bool:
    """Return the truth of a path that stands alone as a condition."""
    value = bare(stored)
    if name_of(value) in _ALWAYS_TRUE:
        return True
    if (children := children_of(value)) and not isinstance(children, Fields):
        return bool(children.values)
    if isinstance(built := as_python(value), Unbuilt):
        built.refuse()
    return bool(built)


def length(stored: Any) -> int:
    value = bare(stored)
    if isinstance(value, str | bytes | list | tuple | dict):
        return len(value)
    if dims := _shape_or_none(value):
        return dims[0]
    if name_of(value) == named.RANGE and isinstance(numbers := as_python(value), range):
        return _length_of(numbers)
    children = children_of(value)
    if children is None or isinstance(children, Fields) or name_of(value) in NAMESPACES:
        raise TypeError(f"{_described(value)} has no length")
    return len(children.values)


def shape(stored: Any) -> Dims:
    if (dims := _shape_or_none(bare(stored))) is None:
        raise TypeError(f"{_described(stored)} is no tensor")
    return Dims(dims)


def dtype(stored: Any) -> str:
    value = bare(stored)
    if _is_sparse(value):
        value = _field(value, "values")
    if not (has_elements(value) or isinstance(value, np.generic)):
        raise TypeError(f"{_described(value)} is no tensor of numbers, text or times")
    found = value.dtype if isinstance(value, np.generic) else element_dtype(value)
    return str(found) if found.kind in "Mm" else dtype_name(found)


def absolute(stored: Any) -> Any:
    if isinstance(value := as_python(stored), Unbuilt):
        value.refuse()
    if not isinstance(value, NUMBER | datetime.timedelta | np.timedelta64):
        raise TypeError(f"{shown(value)} has no absolute value")
    return value.copy_abs() if isinstance(value, decimal.Decimal) else abs(value)


def least(stored: Any) -> Any:
    return _extreme(stored, np.min, operator.lt)


def greatest(stored: Any) -> Any:
    return _extreme(stored, np.max, operator.gt)


def mean(stored: Any) -> float | None:
    total = 0.0
    count = 0
    for part in _ordered_values(stored):
        if isinstance(part, range):
            total, count = total + (part[0] + part[-1]) / 2 * _length_of(part), count + _length_of(part)
        elif isinstance(part, np.ndarray) and part.dtype.kind not in "Mm":
            with np.errstate(all="ignore"):
                total, count = total + float(part.sum(dtype=np.float64)), count + len(part)
        elif isinstance(part, int | float | decimal.Decimal):
            total, count = total + float(part), count + 1
        else:
            raise TypeError(f"{_described(stored)} is not made of real numbers")
    return total / count if count else None


def _extreme(stored: Any, of_array: Callable[[Array], Any], is_beyond: Operator) -> Any:
    """As in numpy, a NaN wins. Of no values it is None."""
    best = None
    for part in _ordered_values(stored):
        if isinstance(part, range):
            candidates = [part[0], part[-1]]
        else:
            candidates = [as_python(of_array(part)) if isinstance(part, np.ndarray) else part]
        for value in candidates:
            if compare(operator.ne, value, value):
                return value if isinstance(value, NumpyTime) else math.nan
            if best is None or compare(is_beyond, value, best):
                best = value
    return best


def _ordered_values(stored: Any, *, is_item: bool = False) -> Iterator[Any]:
    """Yield the real numbers or the times in a value, at any depth: singly, in arrays and in ranges.

    No array or range is empty.
    """
    if type(stored) in _REALS:
        yield stored
        return
    value = bare(stored)
    if isinstance(children := children_of(value), Items):
        for item in children.values:
            yield from _ordered_values(item, is_item=True)
    elif has_elements(value) and _is_ordered(element_dtype(value)):
        yield from pieces(value)
    elif isinstance(built := as_python(value), range):
        yield from [built] if built else []
    elif isinstance(built, _ORDERED) or (is_item and isinstance(built, str | bytes)):
        yield built
    else:
        raise TypeError(f"{_described(value)} is not made of real numbers or times")


def _length_of(numbers: range) -> int:
    """`len` refuses a length of more than 63 bits."""
    return numbers.index(numbers[-1]) + 1 if numbers else 0


def _is_ordered(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "Mm" or (code_of(dtype) is not None and "complex" not in dtype_name(dtype))


def _example_item(stored: Any) -> Any:
    value = bare(stored)
    while isinstance(children := children_of(value), Items):
        value = bare(children.values[0]) if children.values else None
    if has_elements(value):
        return example_element(value)
    return 0 if isinstance(built := as_python(value), range) else built


def _example_size(stored: Any) -> Any:
    return 0 if isinstance(example := _example_item(stored), complex) else example


def _shape_or_none(value: Any) -> Shape | None:
    if _is_sparse(value):
        return tuple(_field(value, "shape"))
    return shape_of(_field(value, "values") if name_of(value) == named.QUANTIZED else value)


def _is_sparse(value: Any) -> bool:
    return isinstance(value, SparseTensor) or name_of(value) == named.SPARSE


def _field(value: Any, name: str) -> Any:
    children = children_of(value)
    return children.values.get(name) if isinstance(children, Fields) else None


def _described(stored: Any) -> str:
    return stored.name if isinstance(stored, Named) else found_text(stored)


def _always(result: Any) -> Callable[[Any], Any]:
    """Make a function with one result. Unlike a lambda, it can be pickled."""
    return functools.partial(_first, result)


def _first(result: Any, stored: Any) -> Any:
    return result


def _dim_at(axis: int, dims: Dims) -> int | None:
    return dims[axis] if -len(dims) <= axis < len(dims) else None


def dim_at(axis: int) -> Function:
    """Make the function for `shape(x)[axis]`. A dim that a tensor lacks is None."""
    return Function(functools.partial(_dim_at, axis), _always(0))


FUNCTIONS = {
    "len": Function(length, _always(0)),
    "shape": Function(shape, _always(Dims([0]))),
    "dtype": Function(dtype, _always("")),
    "abs": Function(absolute, _example_size),
    "min": Function(least, _example_item),
    "max": Function(greatest, _example_item),
    "mean": Function(mean, _always(0.0)),
}
