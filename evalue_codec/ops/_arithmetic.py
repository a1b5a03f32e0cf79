"""`add`, `sub` and `mul`."""

import numbers
from typing import Any

import numpy as np

from .._codec.sparse_tensor import SparseTensor, parts_of, set_parts
from .._format import sparse_layouts
from .._format.dtypes import Array
from .._format.layout import Shape
from .._helpers.public import public
from .._values.arrays import dtype_code, is_complex, range_of
from .._values.coordinates import aligned, broadcast, coordinates, finish, linear, matches
from .._values.evalue import EValue
from ._operands import operand


@public
def add(a: Any, b: Any, *, alpha: complex = 1, out: Any = None) -> Any:
    """Return `a + alpha * b`. The result is sparse if both are, and dense otherwise.

    Args:
        a, b: Dense or sparse tensors, or numbers. They are broadcast, and their dtypes promoted.
        alpha: A number that the result's dtype can hold.
        out: A tensor that receives the result.

    Raises:
        ValueError: The shapes do not broadcast.
        TypeError: `alpha` or `out` is of the wrong kind for the result.

    >>> ev.ops.add(np.array([1, 2]), ev.SparseTensor.from_dense([0, 5]), alpha=2)
    array([ 1, 12])
    """
    return _add(np.add, operand(a), operand(b), alpha, out)


@public
def sub(a: Any, b: Any, *, alpha: complex = 1, out: Any = None) -> Any:
    """Return `a - alpha * b`. The arguments and errors are those of `add`, and bool is a `TypeError`."""
    a = operand(a)
    b = operand(b)
    if any(np.result_type(_typed(value)).kind == "b" for value in (a, b)):
        raise TypeError("cannot subtract with a bool tensor; use a logical operator, or convert it")
    return _add(np.subtract, a, b, alpha, out)


@public
def mul(a: Any, b: Any, *, out: Any = None) -> Any:
    """Return `a * b`. The arguments and errors are those of `add`.

    The result is sparse if either is. What is not stored stays zero, even times infinity.
    """
    a = operand(a)
    b = operand(b)
    shape, dtype = _result_of(a, b)
    if isinstance(b, SparseTensor):
        a, b = (a, b) if isinstance(a, SparseTensor) else (b, a)
    if not isinstance(a, SparseTensor):
        return np.multiply(a, b, out=_dense_out(out, shape, dtype))
    product = _mul_sparse(a, b, shape) if isinstance(b, SparseTensor) else _mul_dense(a, b, shape, dtype)
    return _into_sparse(out, finish(product, a))


def _add(combine: np.ufunc, a: Any, b: Any, alpha: complex, out: Any) -> Any:
    shape, dtype = _result_of(a, b)
    factor = _factor(alpha, dtype)

    def scaled(values: Any) -> Any:
        return values if alpha == 1 else np.multiply(values, factor, dtype=dtype)

    if isinstance(a, SparseTensor) and isinstance(b, SparseTensor):
        first, second = (broadcast(parts, shape) for parts in aligned(a, b))
        indices = np.concatenate([first.indices[0], second.indices[0]], axis=1)
        values = np.concatenate(
            [first.values.astype(dtype), combine(np.zeros((), dtype), scaled(second.values))]
        )
        return _into_sparse(out, finish(sparse_layouts.coo(shape, indices, values), a))
    # The sum is dense.
    a, b = (value.to_dense() if isinstance(value, SparseTensor) else value for value in (a, b))
    return combine(a, scaled(b), out=_dense_out(out, shape, dtype))


def _mul_dense(sparse: SparseTensor, dense: Any, shape: Shape, dtype: Any) -> Any:
    parts = broadcast(coordinates(sparse, len(shape)), shape)
    everywhere = np.broadcast_to(np.asarray(dense, dtype), shape)[None]  # the extra axis serves 0 sparse dims
    factors = everywhere[(np.zeros(len(parts.values), int), *parts.indices[0])]
    return parts._replace(values=np.multiply(parts.values, factors, dtype=dtype))


def _mul_sparse(a: SparseTensor, b: SparseTensor, shape: Shape) -> Any:
    """Pair the entries that agree on every dim along which neither is broadcast."""
    first, second = aligned(a, b)
    shared = [axis for axis in range(len(first.indices[0])) if first.shape[axis] == second.shape[axis]]
    sizes = [shape[axis] for axis in shared]
    mine, theirs = matches(*(linear(p.indices[0][shared], sizes, len(p.values)) for p in (first, second)))
    indices = np.maximum(first.indices[0][:, mine], second.indices[0][:, theirs])  # a broadcast index is 0
    return sparse_layouts.coo(shape, indices, first.values[mine] * second.values[theirs])


def _typed(value: Any) -> Any:
    return value.dtype if hasattr(value, "dtype") else value


def _result_of(a: Any, b: Any) -> tuple[Shape, np.dtype[Any]]:
    shapes = getattr(a, "shape", ()), getattr(b, "shape", ())
    rank = max(map(len, shapes))
    pairs = list(zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True))
    if any(x != y and 1 not in (x, y) for x, y in pairs):
        raise ValueError(f"shapes {shapes[0]} and {shapes[1]} do not broadcast")
    return tuple(y if x == 1 else x for x, y in pairs), np.result_type(_typed(a), _typed(b))


def _factor(alpha: Any, dtype: np.dtype[Any]) -> Array:
    code = dtype_code(dtype)
    low, high, whole, _ = range_of(code)
    fractions = numbers.Complex if is_complex(code) else numbers.Real
    allowed = numbers.Integral if whole else fractions
    if not isinstance(alpha, allowed) or (isinstance(alpha, bool) and dtype.kind != "b"):
        raise TypeError(f"alpha cannot be {type(alpha).__name__} when the result is {dtype}")
    if whole and dtype.kind != "b" and not min(low, -high) <= alpha <= high:
        raise ValueError(f"alpha is out of range for {dtype}")
    return np.asarray(alpha).astype(dtype)


def _dense_out(out: Any, shape: Shape, dtype: np.dtype[Any]) -> Array:
    if out is None:
        return np.empty(shape, dtype)
    array = out.value if isinstance(out, EValue) else out
    if not isinstance(array, np.ndarray):
        raise TypeError(f"the result is dense, so out must be a numpy array, not {type(array).__name__}")
    _check_out(array, shape, dtype)
    return array


def _into_sparse(out: Any, result: SparseTensor) -> SparseTensor:
    if out is None:
        return result
    if not isinstance(out, SparseTensor):
        raise TypeError(f"the result is sparse, so out must be a SparseTensor, not {type(out).__name__}")
    _check_out(out, result.shape, result.dtype)
    parts = sparse_layouts.to_coo(parts_of(result))
    parts = parts._replace(values=parts.values.astype(out.dtype))
    parts = parts if out.layout == "coo" else sparse_layouts.from_coo(parts, out.layout, parts_of(out).block)
    return set_parts(out, parts)


def _check_out(out: Array | SparseTensor, shape: Shape, dtype: np.dtype[Any]) -> None:
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, and the result has {shape}")
    if not np.can_cast(dtype, out.dtype, "same_kind"):
        raise TypeError(f"a result of {dtype} cannot be cast to out's {out.dtype}")
