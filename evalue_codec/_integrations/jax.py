"""jax arrays and pytree nodes."""

from typing import Any

import jax
import numpy as np

from .._format.dtypes import DTYPES, FLOAT4_PAIR, Array, numpy_dtype
from .._format.errors import EncodeError, UnsupportedError


def lower_array(array: Any) -> Array:
    if jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
        raise EncodeError("cannot encode a typed PRNG key; store jax.random.key_data(key)")
    return np.asarray(array)


def is_node(value: Any) -> bool:
    return not jax.tree_util.all_leaves([value])


def lower_node(node: Any) -> Any:
    """A registered pytree node's children: a dict if they have names, a tuple otherwise."""
    entries, _ = jax.tree_util.tree_flatten_with_path(node, is_leaf=lambda child: child is not node)
    names = [getattr(key, "name", getattr(key, "key", None)) for (key,), _ in entries]
    children = tuple(child for _, child in entries)
    named = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    static = jax.tree_util.tree_structure(node).node_data()[1]
    if not all(isinstance(part, str) and part in names for part in jax.tree_util.tree_leaves(static)):
        raise EncodeError(
            f"cannot encode {type(node).__name__}: its static data would be lost; register the type"
        )
    return dict(zip(names, children, strict=True)) if named else children


def wrap(array: Array, code: int) -> Any:
    name = DTYPES[code].name
    if code == FLOAT4_PAIR or not hasattr(jax.numpy, name):
        raise UnsupportedError(f"jax has no {name}; use framework='numpy'")
    try:
        return jax.numpy.asarray(_narrowed(array.view(numpy_dtype(code))))
    except (TypeError, jax.errors.JaxRuntimeError) as error:
        raise UnsupportedError(f"jax cannot hold {name} on this device; use framework='numpy'") from error


def _narrowed(array: Array) -> Array:
    """Cut 64-bit numbers to 32 bits, as jax does silently with x64 off, but only if no value changes."""
    dtype = jax.dtypes.canonicalize_dtype(array.dtype)
    if dtype == array.dtype:
        return array
    with np.errstate(all="ignore"):
        narrow = array.astype(dtype)
    if not np.array_equal(narrow, array, equal_nan=True):
        raise UnsupportedError(
            f"{array.dtype} values would change as jax's {dtype}; set jax_enable_x64, or read with numpy"
        )
    return narrow
